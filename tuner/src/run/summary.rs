//! `summary.json`, and the same in a few lines for the terminal.

use super::progress::duration;
use crate::files::{read_json, write_json};
use crate::store::{Environment, Roster};
use crate::yaml::flow;
use loopsmith_engine::{Target, Values};
use loopsmith_reports::{Estimate, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

const FILE: &str = "summary.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub target: Target,
    pub device: String,
    /// For each region that runs.
    pub sizes: BTreeMap<String, Values>,
    /// An estimate of the arithmetic on data that the text asks for, and the size of the arrays: the axes of a roofline.
    #[serde(default)]
    pub operations: f64,
    #[serde(default)]
    pub data_bytes: u64,
    /// Of the widest element.
    #[serde(default)]
    pub element_bytes: i64,
    pub baseline_seconds: Option<f64>,
    pub best_seconds: Option<f64>,
    pub best_call_seconds: Option<f64>,
    /// For a sparse format: the time that the others leave out, and after how many calls the gain has made up for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspector_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls_to_repay: Option<u64>,
    pub baseline_spread: Option<Spread>,
    pub best_spread: Option<Spread>,
    /// For a winner that ran in the emulator.
    pub estimate: Option<Estimate>,
    /// The number of the winning trial, from 1; `None` if the original wins.
    pub winner: Option<usize>,
    pub parameters: Map<String, Value>,
    pub trials: usize,
    pub outcomes: BTreeMap<Outcome, usize>,
    pub elapsed_seconds: f64,
    /// The budget, if that is what ended the run.
    pub budget_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<Peer>,
    pub notes: Vec<String>,
    /// The run was stopped before its finals, and goes on with the same command.
    #[serde(default)]
    pub interrupted: bool,
    #[serde(default)]
    pub environments: Vec<Environment>,
}

/// The original as another compiler builds it.
#[derive(Serialize, Deserialize)]
pub struct Peer {
    pub name: String,
    pub seconds: Option<f64>,
    /// Why there is no time.
    pub message: Option<String>,
}

/// Seconds over the rounds of the finals.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
    pub rounds: usize,
}

impl Spread {
    pub fn of(mut seconds: Vec<f64>) -> Option<Spread> {
        seconds.sort_by(f64::total_cmp);
        let (least, most, rounds) = (*seconds.first()?, *seconds.last()?, seconds.len());
        Some(Spread { least, median: seconds[rounds / 2].midpoint(seconds[(rounds - 1) / 2]), most, rounds })
    }
}

impl Summary {
    pub fn read(directory: &Path) -> Option<Summary> {
        read_json(&directory.join(FILE))
    }

    pub(super) fn write(&self, directory: &Path, _locked: &Roster) -> anyhow::Result<()> {
        write_json(&directory.join(FILE), self)
    }

    /// Whether the finals have been held, in a run that has this many trials.
    pub fn is_final(&self, trials: usize) -> bool {
        !self.interrupted && self.trials == trials
    }

    pub(super) fn has_used(&self, budget_seconds: Option<f64>) -> bool {
        budget_seconds.zip(self.budget_seconds).is_some_and(|(now, then)| now <= then)
    }
}

pub fn tally_line(outcomes: &BTreeMap<Outcome, usize>, elapsed_seconds: f64) -> String {
    let counts = outcomes.iter().filter(|(_, count)| **count > 0).map(|(it, count)| format!("{count} {}", it.name()));
    let (trials, counts) = (outcomes.values().sum::<usize>(), counts.collect::<Vec<_>>().join(", "));
    format!("trials    {trials} in {elapsed_seconds:.0} s{}{counts}", if trials > 0 { ": " } else { "" })
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.rounds {
            1 => write!(out, "{} (one measurement)", duration(self.median)),
            rounds => write!(
                out,
                "{} ({} to {} over {rounds} rounds)",
                duration(self.median),
                duration(self.least),
                duration(self.most)
            ),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", tally_line(&self.outcomes, self.elapsed_seconds))?;
        if let Some(baseline) = self.baseline_spread {
            writeln!(out, "original  {baseline}")?;
        }
        if let (Some(best), Some(_)) = (self.best_spread, self.winner) {
            let gain = self
                .baseline_seconds
                .map_or(String::new(), |baseline| format!(", {:.2}x the original's speed", baseline / best.median));
            writeln!(out, "best      {best}{gain}")?;
        }
        if let (Some(call), Target::Cuda, Some(_)) = (self.best_call_seconds, self.target, self.winner) {
            writeln!(out, "call      {} with transfers", duration(call))?;
        }
        if let Some(seconds) = self.inspector_seconds {
            let repaid =
                self.calls_to_repay.map_or("never repaid".to_owned(), |calls| format!("repaid after {calls} calls"));
            writeln!(
                out,
                "inspector {}, {repaid}; it runs in every call unless you call the export's `…_keep(1)`",
                duration(seconds)
            )?;
        }
        match (self.winner, self.best_seconds) {
            (Some(trial), Some(_)) => {
                writeln!(out, "winner    trial {trial}: {}", flow(&self.parameters.clone().into()))?
            }
            (Some(trial), None) => {
                writeln!(out, "checked   trial {trial}, not timed: {}", flow(&self.parameters.clone().into()))?
            }
            (None, _) => writeln!(out, "winner    the original: no candidate is faster")?,
        }
        for Peer { name, seconds, message } in &self.peers {
            writeln!(
                out,
                "peer      {name}: {}",
                message.clone().or(seconds.map(duration)).unwrap_or("correct".to_owned())
            )?;
        }
        self.estimate.iter().try_for_each(|estimate| writeln!(out, "estimate  {estimate}"))?;
        if self.interrupted {
            writeln!(out, "note      this is the best so far: the run was interrupted before its finals")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "note      {note}"))
    }
}
