//! The loop of a run: keeps the builders busy, measures what they finish, and records it.

use super::builds::Builds;
use super::candidate::{Built, Candidate};
use super::{Run, facts};
use crate::job::Processor;
use crate::worker::{Failure, interrupted};
use anyhow::{Result, bail};
use loopsmith_engine::Cause;
use loopsmith_reports::{Outcome, Trial};
use loopsmith_search::Point;
use std::time::{Duration, Instant};

/// How often the clock is read while a build is awaited.
const POLL: Duration = Duration::from_millis(50);

/// For each builder, how many points are ordered ahead where no result can change them.
const ORDERS_AHEAD: usize = 6;

impl Run<'_> {
    /// The next point to build, unless a limit is reached or results have to come in first.
    pub(super) fn next_point(&mut self) -> Result<Option<Point>> {
        let (start, outstanding) = (Instant::now(), self.builds.outstanding());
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
        self.proposing_seconds += start.elapsed().as_secs_f64();
        Ok(point)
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
        let mut is_closing = self.is_out_of_time();
        loop {
            let is_over = self.is_out_of_time() || self.limits.goal.room(&self.tally) == 0;
            if is_over && !std::mem::replace(&mut is_closing, true) {
                self.builds = Builds::new(self.job, &self.cache);
            }
            while self.builds.outstanding() < ahead
                && let Some(point) = first.take().map_or_else(|| self.next_point(), |it| Ok(Some(it)))?
            {
                let fault = self.job.faults.get(self.directory.trials.len() + self.builds.outstanding()).copied();
                let order = self.order(point, fault);
                self.builds.order(order);
            }
            if interrupted() {
                bail!("interrupted");
            } else if self.builds.outstanding() == 0 {
                return Ok(());
            } else if let Some(built) = self.builds.take(in_order, POLL)? {
                self.try_out(built)?;
            }
        }
    }

    fn try_out(&mut self, Built { point, candidate, costs }: Built) -> Result<()> {
        let twin = candidate.as_ref().ok().and_then(|candidate| self.by_code.get(&candidate.hash));
        let is_twin = twin.is_some();
        let mut trial = twin.map_or_else(Trial::default, |twin| self.directory.trials[*twin].clone());
        (trial.parameters, trial.costs) = (self.space.describe(&point), costs);
        trial.costs.propose = std::mem::take(&mut self.proposing_seconds);
        let result = match &candidate {
            Ok(_) if is_twin => Ok(()),
            Ok(candidate) => self.run_for(&mut trial, candidate)?,
            Err(failure) => Err(failure.clone()),
        };
        match result {
            Ok(()) => {}
            // The sizes are at fault, not the candidate.
            Err(Failure { outcome: Outcome::Runtime, error, .. })
                if error.cause == Cause::Refused && self.best.is_none() =>
            {
                return Err(error.into());
            }
            Err(Failure { outcome, error, blamed }) => {
                (trial.outcome, trial.message, trial.blamed) = (outcome, Some(error.to_string()), blamed)
            }
        }
        self.record(trial, candidate.ok().filter(|_| !is_twin))
    }

    /// Measures new code, and fills `trial` in.
    fn run_for(&mut self, trial: &mut Trial, candidate: &Candidate) -> Result<Result<(), Failure>> {
        trial.code = Some(candidate.hash.clone());
        match candidate.compiled() {
            Ok(known) => trial.facts = facts::of(self.job, &candidate.generated, &self.preparation.sizes, known),
            Err(failure) => return Ok(Err(failure)),
        }
        let start = Instant::now();
        let result = self.measure(Some(candidate), true)?;
        if let Ok(Some(measured)) = &result {
            (trial.seconds, trial.call_seconds) = (Some(measured.timing.seconds), Some(measured.timing.call_seconds));
            (trial.region_seconds, trial.costs.time) = (measured.region_seconds.clone(), measured.timing_seconds);
        }
        trial.estimate = if result.is_ok() { self.estimate(candidate)? } else { None };
        trial.costs.check = start.elapsed().as_secs_f64() - trial.costs.time;
        Ok(result.map(drop))
    }
}
