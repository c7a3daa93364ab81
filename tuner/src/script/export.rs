//! Writes a recipe as a Python script.

use crate::kernel::Kernel;
use anyhow::Result;
use loopsmith_engine::{Machine, Recipe};
use loopsmith_script::as_commands;
use serde_json::{Value, json};

fn literal(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
        Value::Array(items) => format!("[{}]", list(items.iter().map(literal).collect())),
        Value::Object(entries) => format!(
            "{{{}}}",
            list(entries.iter().map(|(key, it)| format!("{}: {}", json!(key), literal(it))).collect())
        ),
        other => other.to_string(),
    }
}

/// A script that gives the code of `recipe`.
pub fn text(kernel: &Kernel, recipe: &Recipe, machine: Machine) -> Result<String> {
    let settings = json!({
        "target": recipe.target, "exact": recipe.exact, "precision": recipe.precision, "context": recipe.context,
        "flags": kernel.text_flags(), "build": recipe.build,
    });
    let settings = settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let settings: Vec<String> = settings.map(|(key, value)| format!("{key}={}", literal(value))).collect();
    let mut calls = vec![("source", vec![json!(std::path::absolute(&kernel.file)?)])];
    calls.extend(kernel.function.iter().map(|name| ("procedure", vec![json!(name)])));
    calls.extend(kernel.loops.iter().map(|[first, last]| ("loop", vec![json!(first), json!(last)])));
    calls.extend(as_commands(&kernel.load()?, kernel.loops.len().saturating_sub(1), recipe, machine)?);
    let lines =
        calls.iter().map(|(name, all)| format!("{name}({})\n", all.iter().map(literal).collect::<Vec<_>>().join(", ")));
    Ok(format!("from chill import *\n\nsettings({})\n{}", settings.join(", "), lines.collect::<String>()))
}
