//! What the trials so far add up to, in a few bytes for each.

use super::journal::{Journals, Record, in_full};
use crate::hashes::fingerprint;
use anyhow::Result;
use loopsmith_reports::{Outcome, Trial};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::path::Path;

pub const LEADERS: usize = 4;

#[derive(Default)]
pub struct Standings {
    pub trials: usize,
    counts: [usize; Outcome::ALL.len()],
    pub elapsed_seconds: f64,
    /// The fastest correct trials, each with a code of its own, and their positions in the run. The best is first.
    pub leaders: Vec<(usize, Trial)>,
    /// The position and the seconds of the fastest as it was measured. A disturbance that slows only some candidates,
    /// such as those with threads, is taken for drift and flatters the others, so this need not be among the leaders.
    pub fastest: Option<(usize, f64)>,
    /// The position and the score of each correct trial that has a time and a code of its own.
    pub timed: Vec<(usize, f64)>,
    /// The best of those with threads, and of those without.
    pub best_by_threading: BTreeMap<bool, (usize, f64)>,
    /// Corrected for drift.
    pub best_by_region: BTreeMap<String, f64>,
    /// The run's time and the score, for each trial that was the best when it ended.
    pub records: Vec<(f64, f64)>,
    /// The first trial that was not illegal, or else the first of all.
    pub first: Option<Trial>,
    first_by_code: FxHashMap<u64, usize>,
}

/// The less, the better.
pub fn rank<Parameters>(trial: &Trial<Parameters>) -> f64 {
    trial.score().unwrap_or(f64::MAX)
}

impl Standings {
    pub fn read(path: &Path) -> Result<Standings> {
        Standings::read_with(path, |_| {})
    }

    /// Shows each trial to `visit` on the way.
    pub fn read_with(path: &Path, mut visit: impl FnMut(&Record)) -> Result<Standings> {
        let (mut journals, mut standings) = (Journals::open(path)?, Standings::default());
        while let Some(trial) = journals.next_trial()? {
            visit(&trial);
            standings.add(&trial);
        }
        Ok(standings)
    }

    /// Returns whether an earlier trial had the same code.
    pub fn add(&mut self, trial: &Record) -> bool {
        let at = self.trials;
        (self.trials, self.elapsed_seconds) = (at + 1, self.elapsed_seconds.max(trial.elapsed_seconds));
        self.counts[trial.outcome as usize] += 1;
        if self
            .first
            .as_ref()
            .is_none_or(|first| first.outcome == Outcome::Illegal && trial.outcome != Outcome::Illegal)
        {
            self.first = Some(in_full(trial));
        }
        let first_of_code = trial.code.as_ref().map(|code| *self.first_by_code.entry(fingerprint(code)).or_insert(at));
        let is_repeat = first_of_code.is_some_and(|first| first != at);
        if trial.outcome == Outcome::Correct && !is_repeat {
            self.add_correct(at, trial);
        }
        is_repeat
    }

    fn add_correct(&mut self, at: usize, trial: &Record) {
        for (region, seconds) in &trial.region_seconds {
            let seconds = seconds / trial.drift();
            if self.best_by_region.get(region).is_none_or(|best| seconds < *best) {
                self.best_by_region.insert(region.clone(), seconds);
            }
        }
        let own = trial.seconds.filter(|seconds| self.fastest.is_none_or(|(_, least)| *seconds < least));
        self.fastest = own.map(|seconds| (at, seconds)).or(self.fastest);
        if trial.seconds.is_some() {
            self.timed.push((at, rank(trial)));
            if self.best_by_threading.get(&trial.threaded).is_none_or(|(_, best)| rank(trial) < *best) {
                self.best_by_threading.insert(trial.threaded, (at, rank(trial)));
            }
        }
        let place = self.leaders.partition_point(|(_, other)| rank(other) <= rank(trial));
        if place < LEADERS {
            self.leaders.insert(place, (at, in_full(trial)));
            self.leaders.truncate(LEADERS);
        }
        self.records.extend(trial.score().filter(|_| place == 0).map(|score| (trial.elapsed_seconds, score)));
    }

    pub fn best(&self) -> Option<&Trial> {
        self.leaders.first().map(|(_, trial)| trial)
    }

    pub fn first_with_code(&self, code: &str) -> Option<usize> {
        self.first_by_code.get(&fingerprint(code)).copied()
    }

    pub fn outcomes(&self) -> BTreeMap<Outcome, usize> {
        Outcome::ALL.into_iter().zip(self.counts).collect()
    }
}
