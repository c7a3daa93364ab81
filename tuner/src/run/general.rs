//! Builds and checks the general versions of a CUDA candidate's kernels only when they matter: when the run's sizes
//! launch one, or before the candidate is exported. A candidate that has them is whole.

use super::candidate::Candidate;
use super::finalists::Contest;
use super::{Run, UNTIMED_LIMIT_SECONDS};
use crate::job::Job;
use crate::store::rank;
use crate::worker::{Failure, Measurement, Reply, Request, Worker};
use anyhow::Result;
use loopsmith_engine::Generated;
use loopsmith_reports::{Outcome, Trial};

impl Run<'_> {
    /// Has the runner do the `request` for a candidate, which is first made whole if it turns out to need that.
    pub(super) fn ask_runner(
        &mut self,
        candidate: Option<&Candidate>,
        request: impl Fn(&Self) -> Request,
        seconds: f64,
    ) -> Result<Result<Reply, Failure>> {
        let reply = self.runner.ask(&request(self), seconds, Outcome::Runtime)?;
        match (candidate, &reply) {
            (Some(candidate), Err(failure)) if failure.lacks_general_version() && !candidate.is_whole() => {
                self.launches_general = true;
                match candidate.make_whole(self.job)? {
                    Ok(()) => self.runner.ask(&request(self), seconds, Outcome::Runtime),
                    Err(failure) => Ok(Err(failure)),
                }
            }
            _ => Ok(reply),
        }
    }

    fn check_whole(&mut self, candidate: &Candidate) -> Result<Result<(), Failure>> {
        match candidate.make_whole(self.job)? {
            Ok(()) => Ok(self.measure(Some(candidate), true)?.map(drop)),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// For a `trial` that has passed so far. `was_whole` says whether its candidate was so in those checks.
    pub(super) fn check_whole_if_it_leads(
        &mut self,
        trial: &mut Trial,
        candidate: &Candidate,
        was_whole: bool,
    ) -> Result<Result<(), Failure>> {
        if was_whole {
            return Ok(Ok(()));
        }
        if self.standings.best().is_some_and(|best| rank(best) <= rank(trial)) {
            trial.general_unchecked = true;
            return Ok(Ok(()));
        }
        self.check_whole(candidate)
    }

    /// Drops winners until one has passed whole.
    pub(super) fn check_winner_whole(&mut self, contest: &mut Contest) -> Result<()> {
        while let Some((at, candidate)) = contest.winner().entry.clone()
            && self.journals.trial(at)?.general_unchecked
            && let Err(failure) = self.check_whole(&candidate)?
        {
            contest.notes.push(format!("trial {} failed when it was checked whole: {}", at + 1, failure.error));
            contest.field.remove(0);
        }
        Ok(())
    }
}

/// Checks the whole of CUDA code outside any run, for a `job` that is for the emulator.
pub fn check_alone(job: &Job, generated: &Generated) -> Result<Result<(), Failure>> {
    let seconds = 10.0 * UNTIMED_LIMIT_SECONDS;
    let library = job.scratch.join("exported.so");
    let measurement = Measurement {
        library: Some(library.clone()),
        tile_spans: generated.tile_spans.clone(),
        limit_seconds: seconds,
        small_limit_seconds: seconds,
        best_seconds: Default::default(),
        leniency: 1.0,
    };
    let compilation = Request::Compile { library, code: Box::new(generated.code.clone()), is_whole: true };
    let mut worker = Worker::new(Some(job), None);
    for request in [Request::Prepare, compilation, Request::Measure(measurement)] {
        if let Err(failure) = worker.ask(&request, seconds, Outcome::Runtime)? {
            return Ok(Err(failure));
        }
    }
    Ok(Ok(()))
}
