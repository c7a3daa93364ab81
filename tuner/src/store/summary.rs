//! `summary.json`, which the finals and an interrupt write, and `start.json`, which is there from the first trial on.

use super::{Roster, Standings};
use crate::files::{read_json, write_json};
use crate::layout::{START, SUMMARY};
use anyhow::Result;
use loopsmith_reports::{Spread, Subject, Summary};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// What is known of a run before any trial.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub subject: Subject,
    /// It has the original's one measurement, and no winner.
    pub summary: Summary,
}

impl Start {
    pub fn read(path: &Path) -> Option<Start> {
        read_json(&path.join(START))
    }

    pub fn write(&self, path: &Path, _locked: &Roster) -> Result<()> {
        write_json(&path.join(START), self)
    }
}

pub fn summary_in(path: &Path) -> Option<Summary> {
    read_json(&path.join(SUMMARY))
}

pub fn write_summary(path: &Path, summary: &Summary, _locked: &Roster) -> Result<()> {
    write_json(&path.join(SUMMARY), summary)
}

/// The stored summary, if the export is still the one that it describes.
pub fn standing_summary(path: &Path, standings: &Standings) -> Option<Summary> {
    let (best, _) = standings.leaders.first()?;
    summary_in(path).filter(|it| *best < it.trials && it.trials <= standings.trials)
}

/// That of the finals or, if trials have come since, one that describes the export as it is now.
pub fn summary_so_far(path: &Path, standings: &Standings) -> Summary {
    let of_leader = || {
        let known = Start::read(path).map(|start| start.summary).or_else(|| summary_in(path)).unwrap_or_default();
        let (winner, trial) = standings.leaders.first().cloned().unzip();
        let trial = trial.unwrap_or_default();
        Summary {
            winner: winner.map(|at| at + 1),
            best_seconds: trial.seconds,
            best_spread: Spread::of(Vec::from_iter(trial.seconds)),
            best_call_seconds: trial.call_seconds,
            estimate: trial.estimate,
            parameters: trial.parameters,
            interrupted: true,
            ..known
        }
    };
    let summary = standing_summary(path, standings).unwrap_or_else(of_leader);
    if summary.is_final(standings.trials) {
        return summary;
    }
    Summary {
        trials: standings.trials,
        outcomes: standings.outcomes(),
        elapsed_seconds: standings.elapsed_seconds.max(summary_in(path).map_or(0.0, |it| it.elapsed_seconds)),
        budget_seconds: None,
        interrupted: true,
        ..summary
    }
}
