//! The space that is searched when the user gives none: for each region, isl's scheduler under its options, and the
//! choices of a `plan` step, and for a given sparse matrix its formats. The first values are guesses from the machine.

use super::Space;
use crate::machine::{cache_bytes, this_machine, vector_registers};

use crate::yaml::{self, Node, flow};
use loopsmith_engine::{Program, Region, Result, Target};
use serde_json::{Map, Value, json};

/// isl's scheduler takes too long on regions with more statements.
const MAX_STATEMENTS_TO_RESCHEDULE: usize = 30;

/// In statement instances.
const LARGE_WORK: f64 = 5e8;

/// Each option of isl's scheduler that is searched, with its values.
fn scheduler_choices() -> Value {
    json!({
        "schedule-algorithm": ["isl", "feautrier"],
        "schedule-serialize-sccs": [false, true],
        "schedule-outer-coincidence": [false, true],
        "schedule-maximize-band-depth": [true, false],
        "schedule-max-coefficient": [4, 1],
    })
}

/// `best` first, and then the `others` that differ from it.
fn around(best: i64, others: &[i64]) -> Vec<i64> {
    std::iter::once(best).chain(others.iter().copied().filter(|other| *other != best)).collect()
}

fn cpu_choices(region: &Region) -> Value {
    // The accumulators, one vector for each column and a broadcast must fit the registers.
    let (rows, columns) = (6, vector_registers() / 8);
    // A panel of the inner operand stays in half the first cache, and a block of the outer one in half the second.
    let depth = (cache_bytes(1) / 2 / (columns * this_machine().vector_bytes)).clamp(128, 256);
    let height = (cache_bytes(2) / 2 / (depth * 8) / rows * rows).clamp(24, 48);
    let mut choices = json!({
        "distribute": [true, false],
        "inner": [0, 1, 2],
        "tile_inner": around(1024, &[32, 64, 128, 256, 512, 1024, 4096]),
        "tile_outer": around(height, &[4, 8, 16, 32, 64, 128]),
        "tile_sum": around(depth, &[16, 64, 128, 256, 512]),
        "rows": around(rows, &[1, 2, 4, 8]),
        "columns": around(columns, &[1, 2, 3, 4]),
        "unroll": [1, 2, 4],
        "vectorize": [true, false],
        "parallel": [true, false],
        "pack": [true, false],
        "outer_first": [false, true],
        "fuse": [true, false],
        "block_side": [192, 0, 96, 288],
        "diamond": [32, 0, 16, 24, 48, 96, 192],
        "stream": [2, 1, 4],
        "chains": [8, 1, 4, 12],
        "tile_other": [8, 2, 4, 16, 64],
        "transpose": [2, 0, 1, 4],
        "recompute": [true, false],
        "prefetch": [true, false],
        "bypass": [false, true],
    });
    let idle = region.idle_plan_keys();
    choices.as_object_mut().into_iter().for_each(|all| all.retain(|key, _| !idle.contains(&key.as_str())));
    choices
}

fn gpu_choices(region: &Region) -> Value {
    let mut choices = json!({
        "distribute": [true, false],
        "inner": [0, 1],
        "block": [[16, 16], [8, 32], [4, 32], [8, 16], [16, 8], [16, 32], [2, 64], [1, 128], [8, 8]],
        "tile_sum": [16, 8, 32, 64],
        "rows": [8, 1, 2, 4],
        "columns": around((32 / region.element_bytes()).min(8), &[1, 2, 4, 8]),
        "warp": [8, 0, 4],
        "stages": [3, 1, 2, 4],
        "resident": [0, 2, 3],
        "vectorize": [true, false],
        "pack": [true, false],
        "reduce": [true, false],
        "split_sum": [0, 256, 1024],
        "stream": [4, 1, 2, 8],
        "tensor_cores": [true, false],
        "broadcast": ["global", "constant", "texture"],
        "graph": [0, 16, 64],
        "diamond": [0, 16, 32, 64],
    });
    if region.has_16_bit_floats() {
        choices["columns"] = json!([16, 2, 4, 8]);
        choices["stages"] = json!([4, 1, 2, 3]);
        choices["warpgroups"] = json!([true, false]);
    }
    choices
}

/// The first guess, one that is quick to compile and suits small sizes, and then other kinds of plan.
fn starts(target: Target) -> Value {
    let (rescheduled, serialized) = (json!({"RESCHEDULE": true}), json!({"RESCHEDULE": true, "SERIALIZE_SCCS": true}));
    match target {
        Target::Cpu => {
            let quick = json!({"BLOCK_SIDE": 0, "ROWS": 4, "COLUMNS": 2});
            json!([{}, quick, rescheduled, serialized, {"PARALLEL": false, "DIAMOND": 0}])
        }
        Target::Cuda => json!([
            {},
            {"ROWS": 4, "COLUMNS": 4, "TILE_SUM": 8},
            {"RESIDENT": 2},
            {"COLUMNS": 8, "STAGES": 4, "GRAPH": 64},
            {"BLOCK": [8, 32], "TILE_SUM": 64, "ROWS": 4, "STREAM": 2, "GRAPH": 64},
            rescheduled,
            serialized,
            {"ROWS": 4, "COLUMNS": 4, "DIAMOND": 32},
        ]),
    }
}

fn format_choices() -> Value {
    json!({"format": ["none", "csr", "bcsr", "ell", "dia"], "block_rows": [1, 2, 3, 4, 6, 8], "block_columns": [1, 2, 3, 4, 6, 8]})
}

/// Square blocks, and each other format. Rows are much work each, so their tiles are short.
fn format_starts() -> Vec<Value> {
    let block = |side: i64| json!({"FORMAT": "bcsr", "BLOCK_ROWS": side, "BLOCK_COLUMNS": side, "VECTORIZE": false, "TILE_INNER": 32});
    let others = [
        json!({"FORMAT": "csr", "VECTORIZE": false, "TILE_INNER": 32}),
        json!({"FORMAT": "ell"}),
        json!({"FORMAT": "dia"}),
    ];
    [3, 2, 4, 6].map(block).into_iter().chain(others).collect()
}

/// An export that inspected the matrix in every call would be far slower than the original, hence `only_kept`.
fn format_steps(region: &str, prefix: &str) -> String {
    format!(
        "  - sparse: {{format: bcsr, block: [{prefix}BLOCK_ROWS, {prefix}BLOCK_COLUMNS], only_kept: true}}\n    \
         in: {region}\n    when: {prefix}FORMAT == 'bcsr'\n  \
         - sparse: {{format: {prefix}FORMAT, only_kept: true}}\n    \
         in: {region}\n    when: {prefix}FORMAT != 'bcsr' and {prefix}FORMAT != 'none'\n"
    )
}

/// Puts the quick start first, unless some region is known to have enough statement instances to repay the first guess.
pub fn order_starts(space: &mut Space, instances: &[f64]) {
    if instances.iter().all(|count| *count <= LARGE_WORK) {
        space.starts.swap(0, 1);
    }
}

pub fn text(program: &Program, target: Target) -> String {
    text_with(program, target, None)
}

/// `sparse` names the region whose formats are searched too.
fn text_with(program: &Program, target: Target, sparse: Option<&str>) -> String {
    let (guesses, formats) = (starts(target), sparse.map(|_| format_starts()).unwrap_or_default());
    let guesses: Vec<&Map<String, Value>> =
        guesses.as_array().into_iter().flatten().chain(&formats).filter_map(Value::as_object).collect();
    let (mut parameters, mut recipe, mut starts) = (String::new(), String::new(), vec![Map::new(); guesses.len()]);
    for region in &program.regions {
        let prefix = if program.regions.len() > 1 { format!("{}_", region.name) } else { String::new() };
        parameters +=
            &format!("  # {}: {} at line {}\n", region.name, flow(&region.function.as_str().into()), region.place.line);
        let mut holes = |choices: Value| {
            let entries = choices.as_object().into_iter().flatten().map(|(key, values)| {
                let name = format!("{prefix}{}", key.trim_start_matches("schedule-").replace('-', "_").to_uppercase());
                parameters += &format!("  {name}: {}\n", flow(values));
                format!("        {key}: {name}\n")
            });
            entries.collect::<String>()
        };
        if sparse == Some(&region.name) {
            holes(format_choices());
            recipe += &format_steps(&region.name, &prefix);
        }
        if region.statement_count() <= MAX_STATEMENTS_TO_RESCHEDULE {
            holes(json!({"reschedule": [false, true]}));
            recipe += &format!(
                "  - schedule:\n      isl:\n{}    in: {}\n    when: {prefix}RESCHEDULE\n",
                holes(scheduler_choices()),
                region.name
            );
        }
        let plan = holes(if target == Target::Cpu { cpu_choices(region) } else { gpu_choices(region) });
        recipe += &format!("  - plan:\n{}    in: {}\n", plan.replace("        ", "      "), region.name);
        for (start, guess) in starts.iter_mut().zip(&guesses) {
            let named = guess.iter().map(|(name, value)| (format!("{prefix}{name}"), value.clone()));
            start.extend(named.filter(|(name, _)| parameters.contains(&format!("  {name}: "))));
        }
    }

    let starts: String = starts.into_iter().map(|start| format!("  - {}\n", flow(&start.into()))).collect();
    format!(
        "parameters:\n{parameters}recipe:\n{recipe}# Tried first. A parameter that is left out takes its first value.\nstart:\n{starts}"
    )
}

pub fn node(program: &Program, target: Target) -> Result<Node> {
    yaml::parse("the automatic space", &text(program, target))
}

/// For a search with `--matrix`.
pub fn node_for_matrix(program: &Program, target: Target) -> Result<Node> {
    let sparse = program.regions.iter().find(|region| region.matrix_names().is_some());
    yaml::parse("the automatic space", &text_with(program, target, sparse.map(|region| region.name.as_str())))
}
