//! Runs a candidate under the watchdog, and makes sure that a failure is the candidate's before it is blamed.

use super::candidate::Candidate;
use super::{Run, SLACK_SECONDS, UNTIMED_LIMIT_SECONDS};

use crate::cli::Objective;
use crate::job::Processor;
use crate::worker::{Failure, Measured, Measurement, Reply, Request};
use anyhow::{Result, bail};
use loopsmith_engine::Cause;
use loopsmith_reports::{Estimate, Outcome};

/// The watchdog allows a multiple of the best call so far, or of the original's, and some slack for a busy machine.
const TIMES_THE_BEST: f64 = 5.0;
/// A long call is hardly disturbed, so for it a smaller multiple with more slack is enough.
const TIMES_A_LONG_BEST: f64 = 2.0;
const LONG_SLACK_SECONDS: f64 = 1.0;
const TIMES_THE_ORIGINAL: f64 = 20.0;
const ESTIMATE_SECONDS: f64 = 10.0;

type Verdict = Result<Option<Measured>, Failure>;

impl Run<'_> {
    /// `None` outside the emulator, and where a kernel cannot run on the partial data that counting gives it.
    pub(super) fn estimate(&mut self, candidate: &Candidate) -> Result<Option<Estimate>> {
        if self.job.processor != Processor::Emulator {
            return Ok(None);
        }
        let reply = self.ask_runner(Some(candidate), |_| Request::Estimate(candidate.library()), ESTIMATE_SECONDS)?;
        Ok(if let Ok(Reply::Estimated(estimate)) = reply { Some(estimate) } else { None })
    }

    /// Checks and times a candidate, or the original. Finalists are not `on_trial`: they skip the small check, and the
    /// watchdog does not hold them to the best time. A failure has cost the worker its life, so the second attempt is
    /// in a fresh process.
    pub(super) fn measure(&mut self, candidate: Option<&Candidate>, on_trial: bool) -> Result<Verdict> {
        let (_, is_held_to_best) = self.measurement(candidate, on_trial);
        let mut first = match self.attempt(candidate, on_trial)? {
            Err(failure) => failure,
            passed => return Ok(passed),
        };
        // A candidate that had the processor and is far behind the best has simply lost.
        let has_lost = first.outcome == Outcome::Timeout && is_held_to_best && self.runner.was_busy;
        self.check_device()?;
        if has_lost || first.error.cause == Cause::Refused {
            return Ok(Err(first));
        }
        match self.attempt(candidate, on_trial)? {
            Ok(_) if first.outcome == Outcome::Wrong => {
                first.error.message += "; it was right in a fresh process, so it may have a race";
                Ok(Err(first))
            }
            Err(second) => {
                self.check_device()?;
                self.job.check_scratch(&second.error.message)?;
                Ok(Err(if first.outcome == Outcome::Wrong { first } else { second }))
            }
            passed => Ok(passed),
        }
    }

    fn attempt(&mut self, candidate: Option<&Candidate>, on_trial: bool) -> Result<Verdict> {
        // Builds go on while a GPU's kernels are timed, but would disturb what runs on the CPU.
        let is_on_device = self.job.processor == Processor::Gpu && self.job.objective == Objective::Kernel;
        let crew = self.builds.crew.clone();
        let _pause = (!self.job.check_only && !is_on_device).then(|| crew.pause());
        let request = |run: &Self| Request::Measure(run.measurement(candidate, on_trial).0);
        let reply = self.ask_runner(candidate, request, UNTIMED_LIMIT_SECONDS * 10.0)?;
        Ok(reply.map(|reply| if let Reply::Measured(measured) = reply { measured } else { None }))
    }

    /// Ends this process's search if its GPU no longer does the simplest work.
    fn check_device(&mut self) -> Result<()> {
        if self.job.processor == Processor::Gpu
            && let Err(Failure { error, .. }) =
                self.runner.ask(&Request::ProbeGpu, UNTIMED_LIMIT_SECONDS, Outcome::Runtime)?
        {
            bail!("the GPU has stopped answering, and is set aside with no candidate blamed: {error}");
        }
        Ok(())
    }

    /// The request, and whether its limit comes from the best time so far.
    fn measurement(&self, candidate: Option<&Candidate>, on_trial: bool) -> (Measurement, bool) {
        let (original, drift) = (self.preparation.original_seconds, self.drift.factor.unwrap_or(1.0));
        let by_original = original.filter(|_| self.job.processor == Processor::Cpu);
        let asked = self.limits.timeout.filter(|_| candidate.is_some()).map(|timeout| timeout.as_secs_f64());
        let outer = asked
            .or(by_original.map(|it| TIMES_THE_ORIGINAL * it + 2.0))
            .unwrap_or(UNTIMED_LIMIT_SECONDS.max(TIMES_THE_ORIGINAL * original.unwrap_or(0.0)));
        let best = self.standings.best().filter(|_| on_trial);
        let best_call = best.and_then(|best| Some(best.call_seconds? / best.drift() * drift));
        let by_best = best_call.map_or(f64::MAX, |call| {
            (TIMES_THE_BEST * call + SLACK_SECONDS).min(TIMES_A_LONG_BEST * call + LONG_SLACK_SECONDS)
        });
        let reference = self.job.by_hand.as_ref().map(|_| self.job.hand_setting().reference());
        let best_by_region = self.standings.best_by_region.iter().filter(|_| on_trial);
        let request = Measurement {
            leniency: 1.0,
            library: candidate.map(Candidate::library).or(reference),
            tile_spans: candidate.filter(|_| on_trial).map_or(Vec::new(), |it| it.generated.tile_spans.clone()),
            limit_seconds: outer.min(by_best),
            small_limit_seconds: outer.min(by_best + 1.0),
            best_seconds: best_by_region.map(|(region, seconds)| (region.clone(), seconds * drift)).collect(),
        };
        (request, by_best < outer)
    }
}
