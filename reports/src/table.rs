//! The table of trials as CSV and as Parquet.

use crate::trials::{Row, Trials, spelling};
use polars::prelude::*;
use serde_json::Value;

/// The columns of the CSV that are no parameters. The first comes before those, and the rest after.
pub const FIXED_COLUMNS: [&str; 6] = ["trial", "outcome", "time_ms", "call_time_ms", "estimated_cost", "message"];

/// Put before the name of a parameter that another column has.
const RENAMED: &str = "parameter.";

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

impl Trials {
    pub fn to_csv(&self) -> PolarsResult<Vec<u8>> {
        let texts = |values: &[Value]| Series::new("".into(), values.iter().map(cell).collect::<Vec<_>>());
        let costs: Vec<_> = self.rows.iter().map(|row| row.estimated_cost.map(|cost| cost.to_string())).collect();
        let mut frame = self.frame(as_text, &texts, Series::new("".into(), costs), Vec::new())?;
        let mut bytes = Vec::new();
        CsvWriter::new(&mut bytes)
            .with_float_precision(Some(6))
            .with_float_scientific(Some(false))
            .finish(&mut frame)?;
        Ok(bytes)
    }

    pub fn to_parquet(&self) -> PolarsResult<Vec<u8>> {
        let more = vec![
            self.numbers(|row| Some(row.drift)).with_name("drift".into()),
            self.numbers(|row| Some(row.elapsed_seconds)).with_name("elapsed_seconds".into()),
        ];
        let mut frame = self.frame(str::to_owned, &typed, self.numbers(|row| row.estimated_cost), more)?;
        let mut bytes = Vec::new();
        ParquetWriter::new(&mut bytes).finish(&mut frame)?;
        Ok(bytes)
    }

    fn numbers(&self, of: impl Fn(&Row) -> Option<f64>) -> Series {
        Series::new("".into(), self.rows.iter().map(of).collect::<Vec<_>>())
    }

    /// `text` is applied to names and messages, and `series` to the values that a parameter takes.
    fn frame(
        &self,
        text: fn(&str) -> String,
        series: &dyn Fn(&[Value]) -> Series,
        costs: Series,
        more: Vec<Series>,
    ) -> PolarsResult<DataFrame> {
        let messages = self.rows.iter().map(|row| self.message_of(row).filter(|it| !it.is_empty()).map(text));
        let fixed = [
            Series::new("".into(), (1..=self.rows.len() as i64).collect::<Vec<_>>()),
            Series::new("".into(), self.rows.iter().map(|row| row.outcome.name()).collect::<Vec<_>>()),
            self.numbers(|row| Some(row.seconds? * 1e3)),
            self.numbers(|row| Some(row.call_seconds? * 1e3)),
            costs,
            Series::new("".into(), messages.collect::<Vec<_>>()),
        ];
        let named = fixed.into_iter().zip(FIXED_COLUMNS).map(|(column, name)| column.with_name(name.into()));
        let mut columns: Vec<Series> = named.chain(more).collect();
        for (at, parameter) in self.parameters.iter().enumerate() {
            let mut name = text(&parameter.name);
            while columns.iter().any(|column| column.name() == name.as_str()) {
                name.insert_str(0, RENAMED);
            }
            columns.insert(1 + at, series(&parameter.values).take_slice(&parameter.choices)?.with_name(name.into()));
        }
        DataFrame::new(self.rows.len(), columns.into_iter().map(Column::from).collect())
    }
}

/// Booleans, integers, reals or lists of one of these, where all of `values` are; and else text.
fn typed(values: &[Value]) -> Series {
    fn all<'a, T>(values: &'a [Value], read: impl Fn(&'a Value) -> Option<T>) -> Option<Vec<Option<T>>> {
        values.iter().map(|value| if value.is_null() { Some(None) } else { read(value).map(Some) }).collect()
    }
    let name = PlSmallStr::EMPTY;
    if let Some(truths) = all(values, Value::as_bool) {
        Series::new(name, truths)
    } else if let Some(integers) = all(values, Value::as_i64) {
        Series::new(name, integers)
    } else if let Some(reals) = all(values, Value::as_f64) {
        Series::new(name, reals)
    } else if let Some(lists) = values.iter().map(Value::as_array).collect::<Option<Vec<_>>>() {
        let (items, mut end) = (typed(&lists.iter().copied().flatten().cloned().collect::<Vec<_>>()), 0);
        let own = |list: &&Vec<Value>| {
            end += list.len();
            items.slice((end - list.len()) as i64, list.len())
        };
        Series::new(name, lists.iter().map(own).collect::<Vec<_>>())
    } else {
        Series::new(name, values.iter().map(|it| (!it.is_null()).then(|| spelling(it))).collect::<Vec<_>>())
    }
}

fn cell(value: &Value) -> Option<String> {
    let text = if value.is_number() { value.to_string() } else { as_text(&spelling(value)) };
    Some(text).filter(|text| !text.is_empty())
}

/// Keeps a spreadsheet from reading `text` as a formula.
fn as_text(text: &str) -> String {
    if text.trim_start_matches(' ').starts_with(FORMULA_STARTS) { format!("'{text}") } else { text.to_owned() }
}

/// The text that a cell of the CSV stands for.
pub fn text_of_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| as_text(text) == cell).unwrap_or(cell)
}

/// The parameter that a column of the CSV is for.
pub fn parameter_of_column(column: &str) -> &str {
    column.strip_prefix(RENAMED).filter(|name| FIXED_COLUMNS.contains(name)).unwrap_or(text_of_cell(column))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn text_that_looks_like_a_formula_stays_text() {
        let trial = json!({"parameters": {"ORDER": ["j", "i"], "NOTE": "=1+1", "BY": -1, "trial": 7}, "outcome": "correct",
            "seconds": 0.0015, "elapsed_seconds": 1.0});
        let mut trials = Trials::default();
        trials.push(&serde_json::from_str(&trial.to_string()).unwrap());
        let wanted = "trial,ORDER,NOTE,BY,parameter.trial,outcome,time_ms,call_time_ms,estimated_cost,message\n\
            1,j i,'=1+1,-1,7,correct,1.500000,,,\n";
        assert_eq!(String::from_utf8(trials.to_csv().unwrap()).unwrap(), wanted);
    }
}
