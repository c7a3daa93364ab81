//! Times the fastest candidates and the original again, in turns and in fresh processes.
//!
//! A heat is some rounds of that. If its candidates do not hold their times, as those with threads do not on a machine
//! that has become busy, the next heat goes further down the list.

use super::Run;
use super::candidate::Candidate;
use crate::store::{LEADERS, rank};
use crate::worker::{Failure, Measured, Timing};
use anyhow::Result;
use loopsmith_engine::Action;
use loopsmith_reports::{Outcome, Spread};
use std::collections::BTreeMap;

/// The time of a leader in the first heat is at most this multiple of the best.
const CLOSE: f64 = 1.5;
/// A trial gets into a later heat if it was this much faster than all that has held.
const PROMISING: f64 = 1.25;

const MOST_HEATS: usize = 4;
const MOST_ROUNDS: usize = 5;
const MOST_LATER_ROUNDS: usize = 3;

/// A candidate beats the original by this factor between the medians, or by the smaller one in every round. Anything
/// less is within the noise, and not worth the threads and the code that it brings.
const CLEAR_GAIN: f64 = 1.1;
const STEADY_GAIN: f64 = 1.02;

/// What a measurement costs beyond its calls: starting a worker and loading the data.
const OVERHEAD_SECONDS: f64 = 0.08;
/// For the trial that is under way, and for the export.
const CLOSING_SECONDS: f64 = 0.5;

#[derive(Default)]
pub struct Finalist {
    /// `None` for the original.
    pub entry: Option<(usize, Candidate)>,
    timings: Vec<Timing>,
    /// For each region, its seconds in each round.
    regions: BTreeMap<String, Vec<f64>>,
    failure: Option<Failure>,
}

#[derive(Default)]
pub struct Contest {
    pub original: Finalist,
    /// The candidates that have not failed, the fastest first.
    pub field: Vec<Finalist>,
    pub notes: Vec<String>,
}

impl Finalist {
    pub fn has_parallel_kernel(&self) -> bool {
        let mut steps = self.entry.iter().flat_map(|(_, candidate)| &candidate.generated.recipe.steps);
        steps.any(|step| matches!(step.action, Action::Map { .. }))
    }

    pub fn position(&self) -> Option<usize> {
        self.entry.as_ref().map(|(at, _)| *at)
    }

    pub fn spread(&self, of: fn(&Timing) -> f64) -> Option<Spread> {
        Spread::of(self.timings.iter().map(of).collect())
    }

    fn add(&mut self, measured: Measured) {
        self.timings.push(measured.timing);
        for (name, seconds) in measured.region_seconds {
            self.regions.entry(name).or_default().push(seconds);
        }
    }

    fn median(&self) -> f64 {
        self.spread(|timing| timing.seconds).map_or(f64::INFINITY, |spread| spread.median)
    }

    pub fn median_in(&self, region: &str) -> Option<f64> {
        Spread::of(self.regions.get(region)?.clone()).map(|spread| spread.median)
    }

    /// An original that has no time is beaten. The rounds that both have had are their last.
    fn beats(&self, original: &Finalist) -> bool {
        let mut rounds = self.timings.iter().rev().zip(original.timings.iter().rev().cycle());
        let is_steady = rounds.all(|(own, other)| STEADY_GAIN * own.seconds < other.seconds);
        is_steady || CLEAR_GAIN * self.median() < original.median()
    }
}

impl Contest {
    /// The check that the original has failed. Being late on a busy machine is no such failure.
    pub fn fault_of_original(&self) -> Option<&Failure> {
        self.original.failure.as_ref().filter(|failure| failure.outcome != Outcome::Timeout)
    }

    /// A check that the original fails says nothing about a candidate either, so then none wins.
    pub fn winner(&self) -> &Finalist {
        match self.field.first() {
            Some(fastest) if self.fault_of_original().is_none() && fastest.beats(&self.original) => fastest,
            _ => &self.original,
        }
    }

    fn leader(&self) -> Option<usize> {
        self.field.first().and_then(Finalist::position)
    }
}

impl Run<'_> {
    /// The rounds that fit a sixth of the budget, and their expected time.
    fn rounds(&self) -> (usize, f64) {
        let measurement =
            |call: f64| OVERHEAD_SECONDS + if call > 0.5 { call } else { (4.0 * call).min(2.0 * call + 0.15) };
        let best = self.standings.best().and_then(|trial| trial.call_seconds).unwrap_or(0.0);
        let others =
            self.best_of_other_kind().map(|(_, seconds)| seconds).into_iter().chain(self.affordable_original());
        let round = self.close_leaders().len() as f64 * measurement(best) + others.map(measurement).sum::<f64>();
        let rounds =
            self.budget_seconds().map_or(MOST_ROUNDS, |budget| (budget / 6.0 / round) as usize).clamp(1, MOST_ROUNDS);
        (rounds, rounds as f64 * round)
    }

    /// The original's time, unless it is both long and far behind, when its one measurement is enough.
    fn affordable_original(&self) -> Option<f64> {
        self.preparation.original_seconds.filter(|seconds| self.is_affordable(*seconds))
    }

    fn is_affordable(&self, seconds: f64) -> bool {
        self.standings.best().and_then(|best| best.seconds).is_some_and(|best| seconds < 1.0 || seconds < 2.0 * best)
    }

    pub(super) fn seconds_for_finals(&self) -> f64 {
        if self.job.check_only { 0.0 } else { self.rounds().1 + CLOSING_SECONDS }
    }

    /// The best trial without threads if the best of all has some, and the other way round, unless it has no chance.
    fn best_of_other_kind(&self) -> Option<(usize, f64)> {
        let (at, seconds) = *self.standings.best_by_threading.get(&!self.standings.best()?.threaded)?;
        let has_chance = self.preparation.original_seconds.is_none_or(|original| seconds < original);
        (has_chance && self.is_affordable(seconds)).then_some((at, seconds))
    }

    fn close_leaders(&self) -> Vec<usize> {
        let bound = self.standings.best().filter(|best| best.seconds.is_some()).map(|best| CLOSE * rank(best));
        let close = self.standings.leaders.iter().filter(|(_, trial)| bound.is_none_or(|bound| rank(trial) <= bound));
        close.map(|(at, _)| *at).collect()
    }

    fn first_heat(&self) -> Vec<usize> {
        let mut chosen = self.close_leaders();
        for (at, _) in self.standings.fastest.into_iter().chain(self.best_of_other_kind()) {
            if !chosen.contains(&at) {
                chosen.push(at);
            }
        }
        chosen
    }

    /// Trials from the whole length of the list of those that promise more than has held, since its top may be all of
    /// the kind that has not.
    fn later_heat(&self, contest: &Contest, entered: &[usize]) -> Vec<usize> {
        let original = contest.original.median();
        let held = contest.field.first().map_or(original, |fastest| fastest.median().min(original));
        // What has slowed the original has slowed them all.
        let slowing = self.preparation.original_seconds.map_or(1.0, |before| (original / before).max(1.0));
        let promises = |(at, seconds): &(usize, f64)| PROMISING * slowing * seconds < held && !entered.contains(at);
        let mut list: Vec<(usize, f64)> = self.standings.timed.iter().copied().filter(promises).collect();
        list.sort_by(|a, b| a.1.total_cmp(&b.1));
        let count = list.len().min(LEADERS);
        (0..count).map(|nth| list[nth * (list.len() - 1) / (count - 1).max(1)].0).collect()
    }

    pub(super) fn hold_contest(&mut self) -> Result<Contest> {
        let (mut contest, mut entered) = (Contest::default(), self.first_heat());
        let rounds = if self.job.check_only { 0 } else { self.rounds().0 };
        self.hold_heat(&mut contest, &entered, rounds)?;
        for _ in 1..MOST_HEATS {
            let (entrants, leader) = (self.later_heat(&contest, &entered), contest.leader());
            if entrants.is_empty() || contest.fault_of_original().is_some() {
                break;
            }
            contest.field.truncate(1);
            self.hold_heat(&mut contest, &entrants, rounds.min(MOST_LATER_ROUNDS))?;
            entered.extend(entrants);
            if leader.is_some() && contest.leader() == leader {
                break;
            }
        }
        if contest.fault_of_original().is_none() && self.has_passed_over_faster_trials(contest.winner()) {
            let note = "the fastest trials did not hold their times in the finals, as happens on a busy machine";
            contest.notes.push(note.to_owned());
        }
        Ok(contest)
    }

    fn has_passed_over_faster_trials(&self, winner: &Finalist) -> bool {
        let timed = &self.standings.timed;
        let in_trial = timed.iter().find(|(at, _)| Some(*at) == winner.position()).map(|(_, seconds)| *seconds);
        let own = in_trial.unwrap_or(winner.median());
        timed.iter().any(|(_, seconds)| CLOSE * seconds < own)
    }

    fn hold_heat(&mut self, contest: &mut Contest, entrants: &[usize], rounds: usize) -> Result<()> {
        let Contest { original, field, notes } = contest;
        for at in entrants {
            let entry = self.leader(*at)?.map(|candidate| Some((*at, candidate)));
            field.extend(entry.map(|entry| Finalist { entry, ..Finalist::default() }));
        }
        let times_original = self.affordable_original().is_some();
        for _ in 0..rounds {
            self.runner.retire();
            let all = field.iter_mut().chain(times_original.then_some(&mut *original));
            for finalist in all.filter(|it| it.failure.is_none()) {
                match self.measure(finalist.entry.as_ref().map(|(_, candidate)| candidate), false)? {
                    Ok(measured) => measured.into_iter().for_each(|it| finalist.add(it)),
                    Err(failure) => {
                        let who =
                            finalist.position().map_or("the original".to_owned(), |at| format!("trial {}", at + 1));
                        notes.push(format!("{who} failed when it was timed again: {}", failure.error));
                        finalist.failure = Some(failure);
                    }
                }
            }
        }
        if original.timings.is_empty() && !self.job.check_only {
            let once = |seconds| Timing { seconds, call_seconds: seconds, inspector_seconds: 0.0 };
            original.timings.extend(self.preparation.original_seconds.map(once));
        }
        field.retain(|finalist| finalist.failure.is_none());
        field.sort_by(|a, b| {
            a.median().total_cmp(&b.median()).then(b.has_parallel_kernel().cmp(&a.has_parallel_kernel()))
        });
        Ok(())
    }
}
