//! All that the pages know of a run.

use crate::{Part, Summary, Trials};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What is being tuned. It is part of a stored format.
#[derive(Default, Serialize, Deserialize)]
pub struct Subject {
    pub functions: Vec<String>,
    pub original: SourceFile,
    /// Where each region starts in it, from 1.
    pub lines: Vec<usize>,
    pub parts: Vec<Part>,
    /// What each parameter of the automatic space does.
    #[serde(default)]
    pub meanings: std::collections::BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Waiting,
    Running,
    Stopped,
    Finished,
}

pub struct Run {
    /// Its directory.
    pub name: String,
    pub state: State,
    /// Before the finals, it describes the best trial so far.
    pub summary: Summary,
    /// Runs of earlier releases have none.
    pub subject: Option<Subject>,
    pub command: Option<String>,
    /// The one with the loops first.
    pub exports: Vec<SourceFile>,
    pub recipe: Option<SourceFile>,
    pub trials: Trials,
}

impl Run {
    /// The winner's parameters but those that are off, with `leaders` first.
    pub fn winning_values(&self, leaders: &[(&str, f64)]) -> Vec<(&String, &Value)> {
        let trial = self.summary.winner.unwrap_or(0).wrapping_sub(1);
        let off = self.trials.parameters.iter().filter(|parameter| parameter.is_active.get(trial) == Some(&false));
        let mut values: Vec<_> = self.summary.parameters.iter().collect();
        values.retain(|(name, _)| off.clone().all(|parameter| parameter.name != **name));
        values.sort_by_key(|(name, _)| leaders.iter().position(|(leader, _)| leader == name).unwrap_or(usize::MAX));
        values
    }

    /// What a parameter does, if its space says so.
    pub(crate) fn meaning_of(&self, parameter: &str) -> Option<&str> {
        self.subject.as_ref()?.meanings.get(parameter).map(String::as_str)
    }

    /// The function that is tuned or, where that is not one, the file.
    pub(crate) fn title(&self) -> String {
        match &self.subject {
            Some(Subject { functions, .. }) if functions.len() == 1 => functions[0].clone(),
            Some(Subject { original, .. }) => original.name.rsplit('/').next().unwrap_or_default().to_owned(),
            None => self.name.clone(),
        }
    }
}

impl State {
    pub fn in_words(self) -> &'static str {
        ["waiting for its first worker", "running", "stopped; the same command goes on from here", "finished"]
            [self as usize]
    }

    /// What a reader has to know about a result in this state.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            State::Running => Some("this is the best so far: the run is still going"),
            State::Stopped => Some("this is the best so far: the run was interrupted before its finals"),
            State::Waiting | State::Finished => None,
        }
    }
}
