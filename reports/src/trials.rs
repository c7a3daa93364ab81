//! The trials of a run by column, in a few bytes for each value.

use crate::{Costs, Outcome, Trial};
use rustc_hash::FxHashMap;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::cmp::Ordering;

/// Some regions, with the parameters that decide their code and no other's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub regions: Vec<String>,
    pub parameters: Vec<String>,
}

#[derive(Default)]
pub struct Trials {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) rows: Vec<Row>,
    pub(crate) messages: Vec<String>,
    message_positions: FxHashMap<String, u32>,
    /// Each with its own score in each trial. There are none unless there are several.
    pub(crate) parts: Vec<(Part, Vec<Option<f64>>)>,
}

pub(crate) struct Parameter {
    pub name: String,
    /// Each once. `Null` stands for a trial that lacks the parameter.
    pub values: Vec<Value>,
    /// For each trial, the position of its value, and whether that had an effect.
    pub choices: Vec<u32>,
    pub is_active: Vec<bool>,
    positions: FxHashMap<Box<str>, u32>,
}

pub(crate) struct Row {
    pub outcome: Outcome,
    pub seconds: Option<f64>,
    pub call_seconds: Option<f64>,
    pub estimated_cost: Option<f64>,
    /// The time as it was measured, with no correction for drift, or else the estimated cost.
    pub score: Option<f64>,
    pub drift: f64,
    pub elapsed_seconds: f64,
    pub costs: Costs,
    pub message: Option<u32>,
}

/// A value as a table shows it.
pub(crate) fn spelling(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spelling).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

fn compare(a: &Value, b: &Value) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::MAX);
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.iter().zip(b).map(|(a, b)| compare(a, b)).find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
        }
        _ if a.is_array() != b.is_array() => a.is_array().cmp(&b.is_array()),
        _ => number(a).total_cmp(&number(b)).then_with(|| spelling(a).cmp(&spelling(b))),
    }
}

impl Parameter {
    fn choose(&mut self, json: &str, is_active: bool) {
        let choice = self.positions.get(json).copied().unwrap_or_else(|| {
            self.positions.insert(json.into(), self.values.len() as u32);
            self.values.push(serde_json::from_str(json).unwrap_or_default());
            self.values.len() as u32 - 1
        });
        self.choices.push(choice);
        self.is_active.push(is_active);
    }

    fn pad_to(&mut self, trials: usize) {
        (self.choices.len()..trials).for_each(|_| self.choose("null", false));
    }

    pub fn value_in(&self, trial: usize) -> &Value {
        &self.values[self.choices[trial] as usize]
    }

    /// The positions of the values, with numbers first and rising.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|a, b| compare(&self.values[*a], &self.values[*b]));
        order
    }
}

/// Adds the parameters of the next trial, and parses only the values that are new.
struct NextTrial<'a> {
    trials: &'a mut Trials,
    inactive: &'a [String],
}

impl<'de> Visitor<'de> for NextTrial<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<Entries: MapAccess<'de>>(self, mut entries: Entries) -> Result<(), Entries::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
        let (all, before, mut at) = (&mut self.trials.parameters, self.trials.rows.len(), 0);
        while let Some((Name(name), value)) = entries.next_entry::<Name, &RawValue>()? {
            if all.get(at).is_none_or(|usual| usual.name != name) {
                at = all.iter().position(|it| it.name == name).unwrap_or(all.len());
            }
            if at == all.len() {
                let (values, choices, is_active, positions) = Default::default();
                all.push(Parameter { name: name.to_string(), values, choices, is_active, positions });
                all[at].pad_to(before);
            }
            if all[at].choices.len() == before {
                all[at].choose(value.get(), !self.inactive.iter().any(|it| *it == name));
            }
            at += 1;
        }
        Ok(())
    }
}

impl Trials {
    pub fn of_parts(parts: &[Part]) -> Trials {
        let parts = parts.iter().filter(|_| parts.len() > 1).map(|part| (part.clone(), Vec::new())).collect();
        Trials { parts, ..Trials::default() }
    }

    pub fn push(&mut self, trial: &Trial<Box<RawValue>>) {
        // What cannot be read counts as absent.
        let _ = trial.parameters.deserialize_map(NextTrial { trials: self, inactive: &trial.inactive });
        let message = trial.message.as_ref().map(|text| {
            self.message_positions.get(text).copied().unwrap_or_else(|| {
                self.message_positions.insert(text.clone(), self.messages.len() as u32);
                self.messages.push(text.clone());
                self.messages.len() as u32 - 1
            })
        });
        let is_usable = |score: &f64| *score > 0.0 && score.is_finite() && trial.outcome == Outcome::Correct;
        let own = |score: Option<f64>| score.map(|score| score * trial.drift()).filter(is_usable);
        self.rows.push(Row {
            outcome: trial.outcome,
            seconds: trial.seconds,
            call_seconds: trial.call_seconds,
            estimated_cost: trial.estimate.as_ref().map(|estimate| estimate.cost),
            score: own(trial.score()),
            drift: trial.drift(),
            elapsed_seconds: trial.elapsed_seconds,
            costs: trial.costs,
            message,
        });
        self.parameters.iter_mut().for_each(|parameter| parameter.pad_to(self.rows.len()));
        self.parts.iter_mut().for_each(|(part, scores)| scores.push(own(trial.score_in(&part.regions))));
    }

    pub(crate) fn message_of(&self, row: &Row) -> Option<&str> {
        row.message.map(|at| self.messages[at as usize].as_str())
    }
}
