//! A CSV table: a column for each parameter, and `time_ms`.

use super::{Row, TIME_COLUMN, Table};
use crate::expression::number;
use crate::files::refusal;
use csv::StringRecord;
use loopsmith_engine::Result;
use loopsmith_reports::{FIXED_COLUMNS, parameter_of_column, text_of_cell};
use serde_json::Value;
use std::path::Path;

const SEPARATORS: [u8; 3] = *b",;\t";
/// Above the header.
const MAX_TITLE_ROWS: usize = 20;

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

/// The rows that are not blank.
fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator);
    let all = reader.from_reader(text.as_bytes()).into_records().flatten();
    all.filter(|record| record.iter().any(|cell| !cell.is_empty()))
}

fn time_column(header: &StringRecord) -> Option<usize> {
    let exact = header.iter().position(|name| name == TIME_COLUMN);
    exact.or_else(|| header.iter().position(|name| name.eq_ignore_ascii_case(TIME_COLUMN)))
}

/// `cell` with a point in place of its decimal comma, if it is such a number.
fn with_point(cell: &str) -> Option<String> {
    Some(cell.replacen(',', ".", 1)).filter(|number| number != cell && number.parse::<f64>().is_ok())
}

/// Whether the comma in a number could also set thousands apart, as in `1,250`.
fn may_be_grouped(number: &str) -> bool {
    number.split_once(',').is_some_and(|(high, low)| high.len() <= 3 && !high.starts_with('0') && low.len() == 3)
}

pub fn read(path: &Path, text: &str) -> Result<Table> {
    let refusal = |record: &StringRecord, message: String| {
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let before = text.len() - text[start..].trim_start().len();
        refusal(path, 1 + text[..before].matches('\n').count(), message)
    };
    let header_with = |separator: u8| {
        let mut first = records(text, separator).take(MAX_TITLE_ROWS + 1).enumerate();
        first.find_map(|(titles, header)| Some((separator, titles, time_column(&header)?, header)))
    };
    let Some((separator, titles, time, header)) = SEPARATORS.into_iter().find_map(header_with) else {
        let message = format!(
            "the first row must name the columns, `{TIME_COLUMN}` among them, with commas, semicolons or tabs in between"
        );
        return Err(refusal(&records(text, b',').next().unwrap_or_default(), message));
    };
    let body = || records(text, separator).skip(titles + 1);
    let has_comma = |record: &StringRecord| {
        let number = record.get(time).filter(|cell| with_point(cell).is_some());
        number.is_some_and(|cell| separator == b';' || !may_be_grouped(cell))
    };
    let has_decimal_commas = separator != b',' && body().any(|record| has_comma(&record));
    let is_parameter = |at: &usize| *at != time && !header[*at].is_empty() && !FIXED_COLUMNS.contains(&&header[*at]);
    let columns: Vec<usize> = (0..header.len()).filter(is_parameter).collect();
    let names: Vec<String> = columns.iter().map(|at| parameter_of_column(&header[*at]).to_owned()).collect();
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = header.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(refusal(&header, format!("two columns are named `{name}`")));
    }
    let row = |record: StringRecord| {
        if record.len() != header.len() {
            let message = format!("this row has {} cells, and the header has {}", record.len(), header.len());
            return Err(refusal(&record, message));
        } else if let Some(at) = columns.iter().find(|at| record[**at].is_empty()) {
            return Err(refusal(&record, format!("this row has no value for `{}`", &header[*at])));
        } else if has_decimal_commas && record[time].contains('.') {
            let message = format!("`{}` has a point, and other times have decimal commas; use one", &record[time]);
            return Err(refusal(&record, message));
        }
        let plain =
            |cell: &str| has_decimal_commas.then(|| with_point(cell)).flatten().unwrap_or_else(|| cell.to_owned());
        let cells: Vec<String> = record.iter().map(plain).collect();
        let seconds = match &cells[time] {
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
        let values = columns.iter().map(|at| value(text_of_cell(&cells[*at]))).collect();
        Ok(Row { values, seconds, trial: None, cells })
    };
    Ok(Table {
        rows: body().map(row).collect::<Result<_>>()?,
        header: header.iter().map(str::to_owned).collect(),
        names,
    })
}
