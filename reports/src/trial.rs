//! One line of a run's journal. This is a stored format: later releases must go on reading it.

use crate::Estimate;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Correct,
    /// The engine refused the recipe, or the code is past the device's limits.
    Illegal,
    Compile,
    /// It crashed, or the device reported an error.
    Runtime,
    Timeout,
    Wrong,
}

/// A reader of many trials may leave the parameters as text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial<Parameters = Map<String, Value>> {
    pub parameters: Parameters,
    /// Those of them that only fill steps which are off here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inactive: Vec<String>,
    pub outcome: Outcome,
    /// The objective, for a correct candidate that was timed.
    pub seconds: Option<f64>,
    /// The whole call, which on a GPU includes the transfers.
    pub call_seconds: Option<f64>,
    /// For a correct candidate that ran in the emulator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// The share of `seconds` that each region takes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub region_seconds: BTreeMap<String, f64>,
    /// How many times slower than at first the machine ran the best candidate, where that was beyond noise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<f64>,
    /// Whether its recipe has a loop run on several of the CPU's threads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub threaded: bool,
    /// The general versions of its CUDA kernels were neither built nor checked, since it did not lead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub general_unchecked: bool,
    /// Why it failed.
    pub message: Option<String>,
    /// The region or the statement that it failed in, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blamed: Option<String>,
    /// What was known of the code before it ran, such as the bytes of a tile and the registers of a thread.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub facts: BTreeMap<String, f64>,
    #[serde(default)]
    pub costs: Costs,
    /// A hash of the generated code.
    pub code: Option<String>,
    /// The recipe's steps, where the space is a script, so that the code can be had again without running that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Value>>,
    /// The run's total time when the trial ended.
    pub elapsed_seconds: f64,
}

/// The seconds that each stage of a trial took. The builds of several trials overlap.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Costs {
    pub propose: f64,
    pub generate: f64,
    pub compile: f64,
    pub check: f64,
    pub time: f64,
}

impl<Parameters> Trial<Parameters> {
    /// The share of the score that falls to those among `names` that are regions; `None` if there is none.
    pub fn score_in(&self, names: &[String]) -> Option<f64> {
        let times = names.iter().filter_map(|name| self.region_seconds.get(name)).map(|it| it / self.drift());
        let kernels = self.estimate.iter().flat_map(|estimate| &estimate.kernels);
        let own = kernels.filter(|kernel| names.iter().any(|name| kernel.name.contains(&format!("_{name}_kernel"))));
        times.chain(own.map(|kernel| kernel.cost)).reduce(|sum, own| sum + own)
    }

    /// What the search minimises: the time without the machine's drift, or else the estimated cost.
    pub fn score(&self) -> Option<f64> {
        self.seconds.map(|seconds| seconds / self.drift()).or(self.estimate.as_ref().map(|estimate| estimate.cost))
    }

    pub fn drift(&self) -> f64 {
        self.drift.unwrap_or(1.0)
    }
}

impl Outcome {
    pub const ALL: [Outcome; 6] =
        [Outcome::Correct, Outcome::Illegal, Outcome::Compile, Outcome::Runtime, Outcome::Timeout, Outcome::Wrong];

    pub fn name(self) -> &'static str {
        ["correct", "illegal", "compile", "runtime", "timeout", "wrong"][self as usize]
    }
}
