//! Reads the trials of stored runs that searched the automatic space of release 0.1.0.

use super::{region_prefix, scheduler_options, upper_case};
use loopsmith_engine::Program;
use serde_json::{Map, Value, json};

/// The steps of a trial. That space had one `plan` for each region. Its parameters
/// were the keys of that, the options of isl and the sparse format, in capitals.
pub fn released_steps(program: &Program, trial: &Map<String, Value>) -> Vec<Value> {
    let mut steps = Vec::new();
    for region in &program.regions {
        let prefix = region_prefix(program, region);
        let own =
            trial.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?.to_lowercase(), value.clone())));
        let mut keys: Map<String, Value> = own.collect();
        let [format, rows, columns] = ["format", "block_rows", "block_columns"].map(|key| keys.shift_remove(key));
        if let Some(format) = format.filter(|format| format != "none") {
            let block = if format == "bcsr" { json!([rows, columns]) } else { json!([1, 1]) };
            steps.push(json!({"sparse": {"format": format, "block": block, "only_kept": true}, "in": region.name}));
        }
        let mut options = Map::new();
        for (option, ..) in scheduler_options() {
            options
                .extend(keys.shift_remove(&upper_case(option).to_lowercase()).map(|value| (option.to_owned(), value)));
        }
        if keys.shift_remove("reschedule") == Some(json!(true)) {
            steps.push(json!({"schedule": {"isl": options}, "in": region.name}));
        }
        // The space left out the keys of these schemes where it had no use for them, and they were then off.
        for key in ["diamond", "block_side", "transpose"] {
            keys.entry(key).or_insert(json!(0));
        }
        steps.push(json!({"plan": keys, "in": region.name}));
    }
    steps
}
