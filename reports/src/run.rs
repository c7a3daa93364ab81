//! All that the pages know of a run.

use crate::{Part, Summary, Trials};
use serde::{Deserialize, Serialize};

/// What is being tuned. It is part of a stored format.
#[derive(Default, Serialize, Deserialize)]
pub struct Subject {
    pub functions: Vec<String>,
    pub original: SourceFile,
    /// Where each region starts in it, from 1.
    pub lines: Vec<usize>,
    pub parts: Vec<Part>,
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
