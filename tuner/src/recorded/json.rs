//! Kernel Tuner's cache files, and T4 results.

use super::Table;
use crate::files::parse_json;
use loopsmith_engine::{Result, refuse};
use rayon::prelude::*;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::path::Path;

type Record = (Map<String, Value>, Option<f64>);

#[derive(Deserialize)]
struct File {
    tune_params_keys: Option<Vec<String>>,
    cache: Option<Map<String, Value>>,
    results: Option<Vec<Outcome>>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct Outcome {
    configuration: Map<String, Value>,
    invalidity: String,
    #[serde(default)]
    measurements: Vec<Measurement>,
    #[serde(default)]
    times: Times,
    objectives: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Measurement {
    name: String,
    value: Value,
    unit: Option<String>,
}

#[derive(Default, Deserialize)]
struct Times {
    #[serde(default)]
    runtimes: Value,
}

pub fn read(path: &Path, text: &str) -> Result<Table> {
    let text = with_nulls(text);
    // A cache file is written a line at a time, and stays open if its run is interrupted.
    let closed = text.trim_end().strip_suffix(',').map(|open| format!("{open}}}}}"));
    let file: File = parse_json(path, closed.as_deref().unwrap_or(&text))?;
    let records: Result<Vec<Record>> = match (file.cache, file.tune_params_keys, file.results) {
        (Some(cache), Some(names), _) => cache.iter().map(|(key, entry)| cached(path, &names, key, entry)).collect(),
        (.., Some(results)) => {
            let unit = file.metadata["timeunit"].as_str().unwrap_or("ms");
            results.into_iter().zip(1..).map(|(result, number)| outcome(path, number, result, unit)).collect()
        }
        _ => refuse!(
            "{}: this is neither a Kernel Tuner cache, with `tune_params_keys` and `cache`, nor T4, with `results`",
            path.display()
        ),
    };
    let records = records?;
    let names = |record: &Record| record.0.keys().cloned().collect::<std::collections::BTreeSet<_>>();
    if let Some(at) = records.iter().position(|record| names(record) != names(&records[0])) {
        refuse!("{}: result {} has other parameters than the first", path.display(), at + 1);
    }
    Ok(Table::of_records(records.par_iter().cloned()))
}

/// Python writes `NaN` and `Infinity`, which JSON does not have. They become `null`, except in strings.
fn with_nulls(text: &str) -> Cow<'_, str> {
    let pattern = Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("the pattern is valid");
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    pattern.replace_all(text, |found: &Captures| if found[0].starts_with('"') { &found[0] } else { "null" }.to_owned())
}

/// Whether a time that is there says that the candidate failed.
fn is_failure(time: &Value) -> bool {
    match time {
        Value::String(name) => name.ends_with("Config"),
        Value::Array(all) => all.iter().any(Value::is_null),
        other => other.is_null(),
    }
}

/// A number, or the mean of a list of them.
fn mean(value: &Value) -> Option<f64> {
    let of_list = |all: &Vec<Value>| Some(all.iter().map(Value::as_f64).sum::<Option<f64>>()? / all.len() as f64);
    value.as_f64().or_else(|| of_list(value.as_array()?)).filter(|time| *time > 0.0)
}

fn cached(path: &Path, names: &[String], key: &str, entry: &Value) -> Result<Record> {
    let has_failed = entry.get("__error__").is_some() || entry.get("time").is_some_and(is_failure);
    let (milliseconds, mut values) = (mean(&entry["time"]).filter(|_| !has_failed), Map::new());
    for name in names {
        let Some(value) = entry.get(name) else { refuse!("{}: the entry \"{key}\" has no `{name}`", path.display()) };
        values.insert(name.clone(), value.clone());
    }
    if milliseconds.is_none() && !has_failed {
        refuse!("{}: the entry \"{key}\" has neither a number above 0 nor a failure as its `time`", path.display());
    }
    Ok((values, milliseconds))
}

fn outcome(path: &Path, number: usize, result: Outcome, usual_unit: &str) -> Result<Record> {
    let measured = result.measurements.iter().find(|measurement| measurement.name == "time");
    let time = measured.map_or(&result.times.runtimes, |measurement| &measurement.value);
    let was_only_checked = mean(time).is_none() && result.objectives.is_some_and(|all| !all.contains(&"time".into()));
    let has_failed = (measured.is_some() || !time.is_null()) && is_failure(time);
    if result.invalidity != "correct" || was_only_checked || has_failed {
        return Ok((result.configuration, None));
    }
    let unit = measured.and_then(|it| it.unit.as_deref()).filter(|unit| !unit.is_empty()).unwrap_or(usual_unit);
    let milliseconds = match unit.to_lowercase().as_str() {
        "s" | "seconds" => 1e3,
        "ms" | "milliseconds" | "miliseconds" => 1.0,
        "us" | "µs" | "microseconds" => 1e-3,
        "ns" | "nanoseconds" => 1e-6,
        _ => refuse!("{}: result {number} has its time in `{unit}`; use s, ms, us or ns", path.display()),
    };
    match mean(time) {
        Some(time) => Ok((result.configuration, Some(time * milliseconds))),
        None => refuse!("{}: result {number} is correct, and has no number above 0 as its `time`", path.display()),
    }
}
