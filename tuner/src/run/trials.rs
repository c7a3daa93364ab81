//! The loop of a run: keeps the builders busy, measures what they finish, and records it.

use super::builds::Builds;
use super::candidate::{Built, Candidate, Product};
use super::{Run, facts};
use crate::interrupt;
use crate::job::Processor;
use crate::worker::Failure;
use anyhow::Result;
use loopsmith_engine::{Action, Cause};
use loopsmith_reports::{Outcome, Trial};
use loopsmith_search::Point;
use std::time::{Duration, Instant};

/// A run in which nothing has worked stops after this many candidates that failed to build or run, or after the
/// larger number in all, since illegal ones are cheap and common.
const HOPELESS_FAILURES: usize = 8;
const HOPELESS_TRIALS: usize = 300;

/// How often a worker with nothing to do looks whether the others have finished or died, and for how long once the
/// run is over.
const IDLE_POLL: Duration = Duration::from_millis(200);
const LAST_CALL: Duration = Duration::from_secs(10);

/// How often the clock is read while a build is awaited.
const POLL: Duration = Duration::from_millis(50);

/// For each builder, how many points are ordered ahead where no result can change them.
const ORDERS_AHEAD: usize = 6;

impl Run<'_> {
    /// Claims the next point to build, unless a limit is reached or results have to come in first.
    pub(super) fn next_point(&mut self) -> Result<Option<Point>> {
        let (start, roster) = (Instant::now(), self.catch_up()?);
        let outstanding = self.claims.len() + self.claims_of_others.len();
        let room = self.limits.goal.room(&self.tally).saturating_sub(outstanding);
        // The last trial of parts that are searched side by side is for their best points together.
        let is_last = room == 1 && self.proposals.has_several_parts();
        let point = match outstanding {
            _ if room == 0 => None,
            0 if self.is_out_of_time() => self.proposals.union_of_best(),
            0 if is_last => self.proposals.union_of_best().map_or_else(|| self.proposals.ask(), |it| Ok(Some(it)))?,
            0 => self.proposals.ask()?.or_else(|| self.proposals.union_of_best()),
            _ if is_last || self.is_out_of_time() => None,
            _ => self.proposals.ask()?,
        };
        self.claims.extend(point.clone());
        self.publish(roster)?;
        self.proposing_seconds += start.elapsed().as_secs_f64();
        Ok(point)
    }

    pub(super) fn start_build(&mut self, point: Point) {
        let before = self.standings.trials + self.claims_of_others.len() + self.builds.outstanding();
        let mut order = self.order(point, self.job.faults.get(before).copied());
        // The first trial takes the lead if it passes.
        order.is_whole |= before == 0;
        self.builds.order(order);
    }

    pub(super) fn search(&mut self, mut first: Option<Point>) -> Result<()> {
        // A strategy that learns gets each result as soon as it can. Otherwise trials keep the order of their points.
        let learns = self.proposals.learns() && self.job.faults.is_empty();
        let in_order = !learns || self.job.check_only;
        let is_on_gpu = self.job.processor == Processor::Gpu;
        let ahead = if learns {
            self.builds.builders() + usize::from(is_on_gpu)
        } else {
            self.builds.builders() * ORDERS_AHEAD
        };
        let mut closing_since = self.is_out_of_time().then(Instant::now);
        loop {
            let is_over = self.is_out_of_time() || self.limits.goal.room(&self.tally) == 0;
            if is_over && closing_since.is_none() {
                self.builds = Builds::new(self.job, &self.cache, self.limits.builders);
                (closing_since, first, self.claims) = (Some(Instant::now()), None, Vec::new());
            }
            while self.builds.outstanding() < ahead
                && let Some(point) = first.take().map_or_else(|| self.next_point(), |it| Ok(Some(it)))?
            {
                self.start_build(point);
            }
            interrupt::check()?;
            if self.builds.outstanding() > 0 {
                // There may be time for only one trial, which must then be the first guess.
                let awaits_first_guess = self.standings.trials == 0;
                self.builds.take(in_order || awaits_first_guess, POLL)?.map_or(Ok(()), |built| self.try_out(built))?;
            } else if self.claims_of_others.is_empty() || closing_since.is_some_and(|it| it.elapsed() > LAST_CALL) {
                return Ok(());
            } else {
                std::thread::sleep(IDLE_POLL);
            }
        }
    }

    fn try_out(&mut self, Built { point, product, costs }: Built) -> Result<()> {
        let twin = match &product {
            Product::Candidate(candidate) => self.standings.first_with_code(&candidate.hash),
            Product::Repeat(hash) => self.standings.first_with_code(hash),
            Product::Failed(_) => None,
        };
        let mut trial = twin.map_or_else(|| Ok(Trial::default()), |twin| self.journals.trial(twin))?;
        (trial.parameters, trial.costs) = (self.space.describe(&point), costs);
        trial.inactive = self.proposals.inactive_at(&point, |name| self.preparation.sizes.contains_key(name));
        trial.costs.propose = std::mem::take(&mut self.proposing_seconds);
        let (result, candidate) = match product {
            Product::Candidate(candidate) if twin.is_none() => {
                (self.run_for(&mut trial, &candidate)?, Some(*candidate))
            }
            Product::Candidate(_) | Product::Repeat(_) => (Ok(()), None),
            Product::Failed(failure) => (Err(failure), None),
        };
        match result {
            Ok(()) => {}
            // The sizes are at fault, not the candidate.
            Err(Failure { outcome: Outcome::Runtime, error, .. })
                if error.cause == Cause::Refused && self.standings.best().is_none() =>
            {
                return Err(error.into());
            }
            Err(Failure { outcome, error, blamed }) => {
                (trial.outcome, trial.message, trial.blamed) = (outcome, Some(error.to_string()), blamed)
            }
        }
        self.record(&point, trial, candidate)?;
        self.show_progress();
        let failures = self.standings.trials - self.standings.outcomes()[&Outcome::Illegal];
        if self.standings.best().is_none()
            && (failures >= HOPELESS_FAILURES || self.standings.trials >= HOPELESS_TRIALS)
        {
            return Err(self.first_real_error());
        }
        Ok(())
    }

    /// Puts the trial in the journal, and exports its candidate if that is the best so far.
    fn record(&mut self, point: &Point, trial: Trial, candidate: Option<Candidate>) -> Result<()> {
        // The signal may have reached the candidate's process too.
        if trial.outcome != Outcome::Correct {
            interrupt::check()?;
        }
        let roster = self.catch_up()?;
        self.claims.retain(|claim| claim != point);
        // Another worker may have given this one up for lost, and tried the point itself.
        if !self.proposals.was_told(point) {
            let at = self.standings.trials;
            self.directory.append(&Trial { elapsed_seconds: self.elapsed_seconds(), ..trial }, &roster)?;
            self.read_journals()?;
            let leaders = &self.standings.leaders;
            if let Some(candidate) = candidate {
                if leaders.first().is_some_and(|(best, _)| *best == at) {
                    self.directory.export(&candidate.generated, self.job, &roster)?;
                }
                self.leading_builds.insert(at, candidate);
            }
            let kept =
                leaders.iter().map(|(at, _)| at).chain(self.standings.best_by_threading.values().map(|(at, _)| at));
            self.leading_builds.retain(|own, _| kept.clone().any(|at| at == own));
        }
        self.publish(roster)
    }

    fn show_progress(&mut self) {
        let (trials, elapsed) = (self.standings.trials, self.elapsed_seconds());
        let by_time = self.budget_seconds().map_or(0.0, |budget| elapsed / budget);
        let share = by_time.max(self.limits.goal.trials.map_or(0.0, |most| trials as f64 / most as f64)).min(1.0);
        let best = self.standings.best().and_then(|trial| trial.seconds);
        self.progress.update(trials, share, elapsed, best, self.preparation.original_seconds);
    }

    /// Measures new code, and fills `trial` in.
    fn run_for(&mut self, trial: &mut Trial, candidate: &Candidate) -> Result<Result<(), Failure>> {
        trial.code = Some(candidate.hash.clone());
        let steps = candidate.generated.recipe.steps.iter().map(|step| serde_json::json!(step));
        trial.steps = self.space.script.is_some().then(|| steps.collect());
        trial.threaded = candidate.generated.recipe.steps.iter().any(|it| matches!(it.action, Action::Parallel { .. }));
        match candidate.compiled() {
            Ok(known) => trial.facts = facts::of(self.job, &candidate.generated, &self.preparation.sizes, known),
            Err(failure) => return Ok(Err(failure)),
        }
        let start = Instant::now();
        let result = self.measure(Some(candidate), true)?;
        let was_whole = candidate.is_whole();
        if let Ok(Some(measured)) = &result {
            (trial.seconds, trial.call_seconds) = (Some(measured.timing.seconds), Some(measured.timing.call_seconds));
            (trial.region_seconds, trial.costs.time) = (measured.region_seconds.clone(), measured.timing_seconds);
        }
        trial.estimate = if result.is_ok() { self.estimate(candidate)? } else { None };
        let (cost, mut result) = (start.elapsed(), result.map(drop));
        self.note_drift(trial, cost)?;
        let after_drift = Instant::now();
        if result.is_ok() {
            result = self.check_whole_if_it_leads(trial, candidate, was_whole)?;
        }
        if result.is_err() {
            (trial.seconds, trial.call_seconds, trial.estimate) = (None, None, None);
            trial.region_seconds.clear();
        }
        trial.costs.check = (cost + after_drift.elapsed()).as_secs_f64() - trial.costs.time;
        Ok(result)
    }
}
