//! The table of trials.

use crate::Trial;
use serde_json::Value;
use std::io::{self, Write};

/// A row for each trial: its number, its parameters, `outcome`, `time_ms`, `call_time_ms`, `estimated_cost` and `message`.
pub fn write_csv(trials: &[Trial], out: impl Write) -> io::Result<()> {
    let names: Vec<&String> = trials.first().map_or(Vec::new(), |trial| trial.parameters.keys().collect());
    let mut writer = csv::Writer::from_writer(out);
    let parameters = names.iter().map(|name| as_text(name));
    let results = ["outcome", "time_ms", "call_time_ms", "estimated_cost", "message"].map(str::to_owned);
    writer.write_record(["trial".to_owned()].into_iter().chain(parameters).chain(results))?;
    for (number, trial) in trials.iter().enumerate() {
        let parameters = names.iter().map(|name| trial.parameters.get(*name).map_or(String::new(), cell));
        let [time, call_time] =
            [trial.seconds, trial.call_seconds].map(|it| it.map_or(String::new(), |it| format!("{:.6}", it * 1e3)));
        let cost = trial.estimate.as_ref().map_or(String::new(), |estimate| estimate.cost.to_string());
        let results =
            [trial.outcome.name().to_owned(), time, call_time, cost, as_text(trial.message.as_deref().unwrap_or(""))];
        writer.write_record([(number + 1).to_string()].into_iter().chain(parameters).chain(results))?;
    }
    writer.flush()
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => as_text(text),
        Value::Array(items) => as_text(&items.iter().map(cell).collect::<Vec<_>>().join(" ")),
        other => other.to_string(),
    }
}

/// Keeps a spreadsheet from reading `text` as a formula.
fn as_text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn text_that_looks_like_a_formula_stays_text() {
        let trial = json!({"parameters": {"ORDER": ["j", "i"], "NOTE": "=1+1", "BY": -1}, "outcome": "correct",
            "seconds": 0.0015, "elapsed_seconds": 1.0});
        let mut out = Vec::new();
        write_csv(&[serde_json::from_value(trial).unwrap()], &mut out).unwrap();
        let wanted = "trial,ORDER,NOTE,BY,outcome,time_ms,call_time_ms,estimated_cost,message\n1,j i,'=1+1,-1,correct,1.500000,,,\n";
        assert_eq!(String::from_utf8(out).unwrap(), wanted);
    }
}
