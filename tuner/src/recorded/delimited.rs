//! A CSV table: a column for each parameter, and `time_ms`.

use super::{Row, TIME_COLUMN, Table};
use crate::expression::number;
use loopsmith_engine::{Error, Place, Result};
use loopsmith_reports::{FIXED_COLUMNS, parameter_of_column, text_of_cell};
use serde_json::Value;
use std::path::Path;

/// What data tools write for a missing number.
const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "inf"];

fn value(cell: &str) -> Value {
    match (cell.parse::<f64>().ok().filter(|it| it.is_finite()), cell.to_lowercase().parse::<bool>()) {
        (Some(own), _) => number(own),
        (_, Ok(truth)) => truth.into(),
        _ if cell.contains(' ') => cell.split(' ').map(value).collect(),
        _ => cell.into(),
    }
}

pub fn read(path: &Path, text: &str) -> Result<Table> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let refusal = |record: &csv::StringRecord, message: String| {
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let before = text.len() - text[start..].trim_start().len();
        Error::refused(message)
            .at(Place { file: path.display().to_string(), line: 1 + text[..before].matches('\n').count() })
    };
    let mut records = reader.into_records().flatten().filter(|record| record.iter().any(|cell| !cell.is_empty()));
    let header = records.next().unwrap_or_default();
    let exact = header.iter().position(|name| name == TIME_COLUMN);
    let Some(time) = exact.or_else(|| header.iter().position(|name| name.eq_ignore_ascii_case(TIME_COLUMN))) else {
        let message =
            format!("the first row must name the columns, `{TIME_COLUMN}` among them, with commas in between");
        return Err(refusal(&header, message));
    };
    let is_parameter = |at: &usize| *at != time && !header[*at].is_empty() && !FIXED_COLUMNS.contains(&&header[*at]);
    let columns: Vec<usize> = (0..header.len()).filter(is_parameter).collect();
    let names: Vec<String> = columns.iter().map(|at| parameter_of_column(&header[*at]).to_owned()).collect();
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = header.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(refusal(&header, format!("two columns are named `{name}`")));
    }
    let row = |record: csv::StringRecord| {
        if record.len() != header.len() {
            let message = format!("this row has {} cells, and the header has {}", record.len(), header.len());
            return Err(refusal(&record, message));
        } else if let Some(at) = columns.iter().find(|at| record[**at].is_empty()) {
            return Err(refusal(&record, format!("this row has no value for `{}`", &header[*at])));
        }
        let seconds = match &record[time] {
            cell if MISSING.contains(&cell.to_lowercase().as_str()) => None,
            cell => Some(
                cell.parse::<f64>().ok().filter(|it| it.is_finite() && *it > 0.0).ok_or_else(|| {
                    refusal(
                        &record,
                        format!("`{cell}` is not a time; write it as 1.25, or leave it empty for a failure"),
                    )
                })? / 1e3,
            ),
        };
        let values = columns.iter().map(|at| value(text_of_cell(&record[*at]))).collect();
        Ok(Row { values, seconds, trial: None, cells: record.iter().map(str::to_owned).collect() })
    };
    Ok(Table {
        rows: records.map(row).collect::<Result<_>>()?,
        header: header.iter().map(str::to_owned).collect(),
        names,
    })
}
