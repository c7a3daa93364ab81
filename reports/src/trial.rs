//! One line of a run's journal. This is a stored format: later releases must go on reading it.

use crate::Estimate;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Correct,
    /// The engine refused the recipe, or the code is past the device's limits.
    Illegal,
    Compile,
    /// It crashed, or the device reported an error.
    Runtime,
    Timeout,
    Wrong,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub parameters: Map<String, Value>,
    pub outcome: Outcome,
    /// The objective, for a correct candidate that was timed.
    pub seconds: Option<f64>,
    /// The whole call, which on a GPU includes the transfers.
    pub call_seconds: Option<f64>,
    /// For a correct candidate that ran in the emulator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// Why it failed.
    pub message: Option<String>,
    /// A hash of the generated code.
    pub code: Option<String>,
    /// The run's total time when the trial ended.
    pub elapsed_seconds: f64,
}

impl Trial {
    /// What the search minimises: the time, or else the estimated cost.
    pub fn score(&self) -> Option<f64> {
        self.seconds.or(self.estimate.as_ref().map(|estimate| estimate.cost))
    }
}

impl Outcome {
    pub const ALL: [Outcome; 6] =
        [Outcome::Correct, Outcome::Illegal, Outcome::Compile, Outcome::Runtime, Outcome::Timeout, Outcome::Wrong];

    pub fn name(self) -> &'static str {
        ["correct", "illegal", "compile", "runtime", "timeout", "wrong"][self as usize]
    }
}
