//! The table of trials. The page carries its columns as JSON, and `page.js` shows a few rows of them at a time.

use super::parts::{Measure, absent};
use crate::trials::{Parameter, Row, spelling};
use crate::units::shortened;
use crate::{Analysis, Outcome, Run};
use maud::{Markup, PreEscaped, html};
use serde::Serialize;

const MOST_LETTERS: usize = 300;

#[derive(Serialize)]
struct Column<'a> {
    name: &'a str,
    #[serde(flatten)]
    cells: Cells,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Cells {
    /// Each row's own number.
    Count,
    Seconds {
        keys: Vec<Option<f32>>,
    },
    Cost {
        keys: Vec<Option<f32>>,
    },
    /// The keys are positions among the labels, which are sorted. `None` is a value that had no effect.
    Value {
        keys: Vec<Option<u32>>,
        labels: Vec<String>,
    },
    Outcome {
        keys: Vec<u8>,
        labels: [&'static str; Outcome::ALL.len()],
    },
    Message {
        keys: Vec<Option<u32>>,
        labels: Vec<String>,
    },
}

/// `order` has the positions of `label`'s values as they are to be sorted.
fn sorted(
    order: Vec<usize>,
    choices: impl Iterator<Item = Option<u32>>,
    label: impl Fn(usize) -> String,
) -> (Vec<Option<u32>>, Vec<String>) {
    let mut places = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(at, place)| places[*at] = place);
    let labels = order.into_iter().map(|at| shortened(&label(at), MOST_LETTERS)).collect();
    (choices.map(|choice| Some(places[choice? as usize])).collect(), labels)
}

fn of_parameter(parameter: &Parameter) -> Column<'_> {
    let choices = parameter.choices.iter().zip(&parameter.is_active).map(|(choice, is_on)| is_on.then_some(*choice));
    let (keys, labels) = sorted(parameter.order(), choices, |at| spelling(&parameter.values[at]));
    Column { name: &parameter.name, cells: Cells::Value { keys, labels } }
}

fn columns<'a>(run: &'a Run, analysis: &Analysis) -> Vec<Column<'a>> {
    let (trials, column) = (&run.trials, |name, cells| Column { name, cells });
    let numbers = |of: fn(&Row) -> Option<f64>| trials.rows.iter().map(|row| Some(of(row)? as f32)).collect();
    let outcomes = trials.rows.iter().map(|row| row.outcome as u8).collect();
    let mut columns = vec![
        column("trial", Cells::Count),
        column("outcome", Cells::Outcome { keys: outcomes, labels: Outcome::ALL.map(Outcome::name) }),
    ];
    columns.extend(Measure::of(trials).map(|measure| match measure {
        Measure::Time => column("time", Cells::Seconds { keys: numbers(|row| row.seconds) }),
        Measure::Cost => column("estimated cost", Cells::Cost { keys: numbers(|row| row.estimated_cost) }),
    }));
    if trials.rows.iter().any(|row| row.call_seconds != row.seconds) {
        columns.push(column("whole call", Cells::Seconds { keys: numbers(|row| row.call_seconds) }));
    }
    let mut parameters: Vec<&Parameter> = trials.parameters.iter().collect();
    let place = |name: &str| analysis.effects.iter().position(|effect| effect.levels.parameter.name == name);
    parameters.sort_by_cached_key(|parameter| place(&parameter.name).unwrap_or(usize::MAX));
    columns.extend(parameters.into_iter().map(of_parameter));
    if !trials.messages.is_empty() {
        let mut order: Vec<usize> = (0..trials.messages.len()).collect();
        order.sort_by_key(|at| &trials.messages[*at]);
        let (keys, labels) = sorted(order, trials.rows.iter().map(|row| row.message), |at| trials.messages[at].clone());
        columns.push(column("message", Cells::Message { keys, labels }));
    }
    columns
}

pub fn section(run: &Run, analysis: &Analysis) -> Markup {
    if run.trials.rows.is_empty() {
        return absent("There is no trial yet.");
    }
    // In JSON a `<` stands only inside strings. Without it, no text can end the element or open a comment.
    let json = serde_json::to_string(&columns(run, analysis)).expect("it is plain data").replace('<', "\\u003c");
    html! {
        .card {
            .controls {
                input #filter type="search" aria-label="Filter" placeholder="Filter by words, or by NAME=VALUE";
                span #shown role="status" {}
                button #previous type="button" { "Previous" }
                button #next type="button" { "Next" }
            }
            .scroll { table #table .rows data-winner=[run.summary.winner] { thead { tr {} } tbody {} } }
            p.remark {
                "Click a heading to sort. A dash is a parameter whose step is off. "
                noscript { "The table needs JavaScript. " }
                code { "tune export --format csv" } " gives all rows."
            }
        }
        script #columns type="application/json" { (PreEscaped(json)) }
    }
}
