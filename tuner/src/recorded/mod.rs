//! Times that were recorded before: a CSV table, a Kernel Tuner cache file, a T4 file or a run directory.

mod delimited;
mod json;

use crate::expression::as_number;
use crate::files::read_text;
use crate::hashes::fingerprint;
use crate::store::{Record, trials_in};
use anyhow::Result;
use loopsmith_engine::refuse;

use loopsmith_search::{Earlier, Parameter, Point, Rows};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};
use std::path::Path;

const MAX_MEBIBYTES: usize = 256;
const TIME_COLUMN: &str = "time_ms";

pub struct Table {
    /// The parameters.
    pub names: Vec<String>,
    /// The header and each row's cells, as they are printed.
    pub header: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub values: Vec<Value>,
    /// `None` if it failed.
    pub seconds: Option<f64>,
    pub cells: Vec<String>,
    /// For a row of a run directory.
    trial: Option<Record>,
}

/// A value as a table shows it, which is the same for all spellings of one value.
fn spelling(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spelling).collect::<Vec<_>>().join(" "),
        Value::Number(whole) if whole.is_i64() => whole.to_string(),
        other => as_number(other).map_or(String::new(), |number| number.to_string()),
    }
}

impl Table {
    /// Of rows with the same parameters, the first counts.
    pub fn load(path: &Path) -> Result<Table> {
        let mut table = if path.is_dir() {
            let trials = trials_in(path)?;
            let record = |it: &Record| {
                (serde_json::from_str(it.parameters.get()).unwrap_or_default(), it.seconds.map(|it| it * 1e3))
            };
            let mut table = Table::of_records(trials.par_iter().map(record));
            table.rows.iter_mut().zip(trials).for_each(|(row, trial)| row.trial = Some(trial));
            table
        } else {
            let text = read_text(path, MAX_MEBIBYTES)?;
            if text.trim_start().starts_with('{') { json::read(path, &text)? } else { delimited::read(path, &text)? }
        };
        if table.rows.is_empty() || table.names.is_empty() {
            refuse!("{}: there is no row with a parameter and a time", path.display());
        }
        let (mut seen, count) = (FxHashSet::default(), table.rows.len());
        let key = |row: &Row| fingerprint(row.values.iter().map(spelling).collect::<Vec<_>>());
        let mut keys = table.rows.par_iter().map(key).collect::<Vec<_>>().into_iter();
        table.rows.retain(|_| seen.insert(keys.next()));
        if table.rows.len() < count {
            eprintln!(
                "note: {}: {} rows repeat an earlier one, and are left out",
                path.display(),
                count - table.rows.len()
            );
        }
        Ok(table)
    }

    /// Each record has the parameters of the first, and its milliseconds.
    fn of_records(records: impl IndexedParallelIterator<Item = (Map<String, Value>, Option<f64>)> + Clone) -> Table {
        let names: Vec<String> =
            records.clone().take(1).flat_map_iter(|(first, _)| first.into_iter().map(|it| it.0)).collect();
        let row = |(mut record, milliseconds): (Map<String, Value>, Option<f64>)| {
            let values: Vec<Value> = names.iter().map(|name| record.swap_remove(name).unwrap_or_default()).collect();
            let cell = |value: &Value| if value.is_boolean() { value.to_string() } else { spelling(value) };
            let cells = values.iter().map(cell).chain([milliseconds.map_or(String::new(), |it| it.to_string())]);
            Row { trial: None, cells: cells.collect(), values, seconds: milliseconds.map(|it| it / 1e3) }
        };
        let rows = records.map(row).collect();
        Table { header: [&names[..], &[TIME_COLUMN.to_owned()]].concat(), names, rows }
    }

    /// The rows as a space, in their order. It shows nothing of the times.
    pub fn domain(&self) -> Rows {
        let parameter = |(at, name): (usize, &String)| {
            let mut seen = FxHashSet::default();
            let all = self.rows.iter().map(|row| &row.values[at]);
            let mut values: Vec<Value> = all.filter(|value| seen.insert(spelling(value))).cloned().collect();
            let number = |value: &Value| as_number(value).unwrap_or(f64::MAX);
            values.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| spelling(a).cmp(&spelling(b))));
            Parameter { name: name.clone(), values }
        };
        let parameters: Vec<Parameter> = self.names.par_iter().enumerate().map(parameter).collect();
        let points = self.as_points(&parameters, &[]).into_iter().map(|(point, _)| point).collect();
        Rows::new(parameters, points)
    }

    /// The rows as points of another space, matched by name. A parameter that the table lacks takes its first value.
    /// A number that the space lacks becomes the nearest, unless another row is there; other such rows are left out.
    /// A run gives the score of `regions` where it has one.
    fn as_points(&self, parameters: &[Parameter], regions: &[String]) -> Earlier {
        let column = |parameter: &Parameter| {
            let positions: FxHashMap<String, usize> = parameter.values.iter().map(spelling).zip(0..).collect();
            (self.names.iter().position(|name| *name == parameter.name), positions)
        };
        let columns: Vec<_> = parameters.iter().map(column).collect();
        let place = |row: &Row| {
            let mut is_moved = false;
            let choices = columns.iter().zip(parameters).map(|((column, positions), parameter)| {
                let Some(value) = column.map(|at| &row.values[at]) else { return Some(0) };
                positions.get(&spelling(value)).copied().or_else(|| {
                    is_moved = true;
                    let number = value.as_f64()?;
                    let gaps =
                        parameter.values.iter().zip(0..).filter_map(|(it, at)| Some((it.as_f64()? - number, at)));
                    gaps.min_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).map(|(_, at)| at)
                })
            });
            let point: Point = choices.collect::<Option<_>>()?;
            Some((is_moved, point, row.trial.as_ref().map_or(row.seconds, |it| it.score_in(regions).or(it.score()))))
        };
        let (mut placed, mut taken): (Vec<_>, FxHashSet<Point>) =
            (self.rows.par_iter().filter_map(place).collect(), FxHashSet::default());
        placed.sort_by_key(|(is_moved, ..)| *is_moved);
        placed.retain(|(is_moved, point, _)| taken.insert(point.clone()) || !is_moved);
        placed.into_iter().map(|(_, point, seconds)| (point, seconds)).collect()
    }
}

/// What the run or table at `path` says about each of some spaces that are searched side by side, given as
/// their parameters and their regions.
pub fn warm_start<'a>(
    path: Option<&Path>,
    spaces: impl Iterator<Item = (&'a [Parameter], &'a [String])>,
) -> Result<Vec<Earlier>> {
    let Some(path) = path else { return Ok(spaces.map(|_| Vec::new()).collect()) };
    let table = Table::load(path)?;
    let of_space = |(parameters, regions): (&[Parameter], &[String])| {
        let is_related = parameters.iter().any(|parameter| table.names.contains(&parameter.name));
        if is_related { table.as_points(parameters, regions) } else { Vec::new() }
    };
    let all: Vec<Earlier> = spaces.map(of_space).collect();
    if all.iter().flatten().all(|(_, seconds)| seconds.is_none()) {
        let names = table.names.join(", ");
        refuse!("{}: it has no time for any point of the space to search; its parameters are {names}", path.display());
    }
    Ok(all)
}
