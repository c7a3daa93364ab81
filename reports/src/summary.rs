//! `summary.json`. This is a stored format: later releases must go on reading it.

use crate::units::with_prefix;
use crate::{Estimate, Outcome, Roofline, duration};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub target: String,
    pub device: String,
    /// For each region that runs.
    pub sizes: BTreeMap<String, BTreeMap<String, i64>>,
    /// An estimate of the arithmetic on data that the text asks for, and the size of the arrays: the axes of a roofline.
    #[serde(default)]
    pub operations: f64,
    #[serde(default)]
    pub data_bytes: u64,
    /// Of the widest element.
    #[serde(default)]
    pub element_bytes: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roofline: Option<Roofline>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<RegionTimes>,
    pub notes: Vec<String>,
    /// The run was stopped before its finals, and goes on with the same command.
    #[serde(default)]
    pub interrupted: bool,
    #[serde(default)]
    pub environments: Vec<Environment>,
}

/// A region's share of the finals.
#[derive(Clone, Serialize, Deserialize)]
pub struct RegionTimes {
    pub name: String,
    pub function: String,
    pub line: usize,
    pub original_seconds: Option<f64>,
    pub best_seconds: f64,
}

/// The original as another compiler builds it.
#[derive(Clone, Serialize, Deserialize)]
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Environment<Tailoring = Value> {
    pub host: String,
    pub device: String,
    pub driver: Option<String>,
    pub compiler: String,
    /// The build line.
    pub flags: String,
    /// What the engine was told of the device, which no report reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tailoring: Option<Tailoring>,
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

impl Summary {
    /// Whether the finals have been held, in a run that has this many trials.
    pub fn is_final(&self, trials: usize) -> bool {
        !self.interrupted && self.trials == trials
    }

    pub fn has_used(&self, budget_seconds: Option<f64>) -> bool {
        budget_seconds.zip(self.budget_seconds).is_some_and(|(now, then)| now <= then)
    }

    pub fn has_passed(&self) -> bool {
        self.outcomes.get(&Outcome::Correct).is_some_and(|count| *count > 0)
    }

    /// The original's time over the winning trial's. Its ends pair the best round of one with the worst of the other.
    pub fn speed_up(&self) -> Option<Spread> {
        let (original, best) = self.winner.and(self.baseline_spread.zip(self.best_spread))?;
        let (least, most) = (original.least / best.most, original.most / best.least);
        Some(Spread { least, median: original.median / best.median, most, rounds: best.rounds.max(original.rounds) })
    }

    /// The time of the whole call, where that has transfers in it.
    pub fn call_with_transfers(&self) -> Option<f64> {
        self.winner.and(self.best_call_seconds).filter(|_| self.is_cuda())
    }

    pub fn is_cuda(&self) -> bool {
        self.target == "cuda"
    }

    /// The least time for the arithmetic, and for reading the arrays once.
    pub(crate) fn roofline_seconds(&self) -> Option<[f64; 2]> {
        let roof = self.roofline.filter(|_| self.data_bytes > 0)?;
        Some([self.operations / roof.operations_per_second, self.data_bytes as f64 / roof.bytes_per_second])
    }

    /// The winner's share of the limit that binds it, and its rate in words.
    pub fn roofline_share(&self) -> Option<(f64, String)> {
        // An original that wins runs on the CPU, whatever the device.
        let best = self.best_seconds.filter(|_| self.winner.is_some() || !self.is_cuda())?;
        let [computing, reading] = self.roofline_seconds()?;
        Some(match computing > reading {
            true => (computing / best, format!("arithmetic, at {}", with_prefix(self.operations / best, "FLOP/s"))),
            false => (reading / best, format!("bandwidth, at {}", with_prefix(self.data_bytes as f64 / best, "B/s"))),
        })
    }

    /// What the inspector of a sparse format costs, in words.
    pub fn inspector(&self) -> Option<String> {
        let time = duration(self.inspector_seconds?);
        let repaid =
            self.calls_to_repay.map_or("never repaid".to_owned(), |calls| format!("repaid after {calls} calls"));
        Some(format!(
            "{time}, {repaid}; there is no gain unless the matrix stays the same and you call the export's `…_keep(2)`"
        ))
    }

    /// As in `m = 100, n = 200`, with the regions' names where they differ.
    pub fn sizes_in_words(&self) -> String {
        let of_region = |sizes: &BTreeMap<String, i64>| {
            sizes.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
        };
        let all: Vec<String> = self.sizes.values().map(of_region).collect();
        if all.iter().all(|own| *own == all[0]) {
            return all.into_iter().next().unwrap_or_default();
        }
        self.sizes.keys().zip(all).map(|(region, own)| format!("{region}: {own}")).collect::<Vec<_>>().join("; ")
    }
}

impl Peer {
    pub fn verdict(&self) -> String {
        self.message.clone().or(self.seconds.map(duration)).unwrap_or("correct".to_owned())
    }
}
