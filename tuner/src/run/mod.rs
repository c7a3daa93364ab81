//! One run of the search, as the coordinator sees it: propose, build in parallel, measure one at a time, record.

mod builds;
mod candidate;
pub mod directory;
mod facts;
mod finals;
mod peers;
mod progress;
mod proposals;
mod summary;
mod trials;

pub use proposals::Proposals;
pub use summary::Summary;

use crate::by_hand::HandKernel;
use crate::job::{Job, Objective, Processor};
use crate::space::Space;
use crate::worker::{Failure, Measured, Measurement, Preparation, Reply, Request, Worker, interrupted};
use crate::workload::regions_without_small_checks;
use anyhow::{Result, bail};
use builds::Builds;
use candidate::{Cache, Candidate};
use directory::Directory;
use loopsmith_engine::Error;
use loopsmith_reports::{Estimate, Outcome, Trial};
use loopsmith_search::{Goal, Tally};
use progress::Progress;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A run in which nothing has worked stops after this many candidates that failed to build or run, or after the
/// larger number in all, since illegal ones are cheap and common.
const HOPELESS_FAILURES: usize = 8;
const HOPELESS_TRIALS: usize = 300;

/// The watchdog allows a multiple of the best call so far, or of the original's, and some slack for a busy machine.
const TIMES_THE_BEST: f64 = 5.0;
const TIMES_THE_ORIGINAL: f64 = 20.0;
const SLACK_SECONDS: f64 = 0.25;
const UNTIMED_LIMIT_SECONDS: f64 = 60.0;
const ESTIMATE_SECONDS: f64 = 10.0;

pub struct Limits {
    pub budget: Option<Duration>,
    pub goal: Goal,
    pub timeout: Option<Duration>,
    pub threads: Option<u16>,
    /// Each with its name and the command that builds it.
    pub peers: Vec<(String, String)>,
}

pub struct Run<'a> {
    job: &'a Job,
    space: &'a Space,
    limits: Limits,
    directory: Directory,
    proposals: Proposals<'a>,
    /// The time spent on proposals since the last trial.
    proposing_seconds: f64,
    tally: Tally,
    builds: Builds,
    cache: Arc<Cache>,
    runner: Worker<'a>,
    preparation: Preparation,
    /// The first trial of each code, and the fastest correct trial.
    by_code: HashMap<String, usize>,
    best: Option<usize>,
    best_by_region: BTreeMap<String, f64>,
    /// The fastest trials since the run was taken up, with their builds.
    leaders: Vec<(usize, Candidate)>,
    /// When this process took the run up, and how much time the run had used by then.
    resumed: (Instant, f64),
    progress: Progress,
}

impl<'a> Run<'a> {
    pub fn new(
        job: &'a Job,
        space: &'a Space,
        limits: Limits,
        directory: Directory,
        proposals: Proposals<'a>,
        started: Instant,
    ) -> Self {
        let cache = Arc::default();
        let mut run = Run {
            builds: Builds::new(job, &cache),
            cache,
            proposing_seconds: 0.0,
            tally: Tally::default(),
            best_by_region: BTreeMap::new(),
            leaders: Vec::new(),
            runner: Worker::new(Some(job), limits.threads),
            resumed: (started, directory.elapsed_seconds()),
            progress: Progress::new(),
            preparation: Preparation::default(),
            by_code: HashMap::new(),
            best: None,
            job,
            space,
            limits,
            directory,
            proposals,
        };
        (0..run.directory.trials.len()).for_each(|trial| run.learn(trial));
        run
    }

    /// Searches until a limit is reached, and returns the summary. A run that had reached it before only returns that.
    pub fn complete(mut self, device: &str) -> Result<Summary> {
        let first = self.next_point()?;
        let trials = self.directory.trials.len();
        if let Some(summary) = self
            .directory
            .summary()
            .filter(|it| it.trials == trials && (first.is_none() || it.has_used(self.limits.budget)))
        {
            return Ok(summary);
        }
        self.prepare()?;
        let searched = self.search(first);
        self.progress.finish();
        if interrupted() {
            bail!(
                "interrupted; {} has the best so far, and the same command goes on from here",
                self.directory.path.display()
            );
        }
        searched?;
        if self.best.is_none() {
            return Err(self.first_real_error());
        }
        self.finish(device)
    }

    fn prepare(&mut self) -> Result<()> {
        let given_up = regions_without_small_checks(self.job);
        self.preparation = match self.runner.ask(&Request::Prepare, UNTIMED_LIMIT_SECONDS, Outcome::Timeout)? {
            Ok(Reply::Prepared(preparation)) => preparation,
            Err(_) if regions_without_small_checks(self.job) > given_up => return self.prepare(),
            Err(Failure { outcome: Outcome::Timeout, error, .. }) => {
                let advice =
                    "if it needs particular data, describe that under `inputs:` in a space, or give the file a `main`";
                return Err(Error::refused(format!("{}; {advice}", error.message)).into());
            }
            Err(failure) => return Err(failure.error.into()),
            Ok(_) => unreachable!("a worker answers what it is asked"),
        };
        self.preparation.notes.iter().for_each(|note| eprintln!("note: {note}"));
        if self.job.by_hand.is_some() {
            self.preparation.sizes.values_mut().for_each(|sizes| sizes.extend(self.job.sizes.clone()));
            // Its first call was no fair time, and on a GPU it had the transfers in it.
            let measured = self.measure(None, false)?.map_err(|Failure { error, .. }| {
                Error::refused(format!(
                    "with its default values the kernel does not give the same result twice: {error}"
                ))
            })?;
            self.preparation.original_seconds = measured.map(|it| it.timing.seconds);
        }
        Ok(())
    }

    fn elapsed_seconds(&self) -> f64 {
        self.resumed.1 + self.resumed.0.elapsed().as_secs_f64()
    }

    fn best_trial(&self) -> Option<&Trial> {
        self.best.map(|at| &self.directory.trials[at])
    }

    /// Until something has worked, a spent budget does not end the search.
    fn is_out_of_time(&self) -> bool {
        self.best.is_some()
            && self
                .limits
                .budget
                .is_some_and(|budget| self.elapsed_seconds() + self.seconds_for_finals() >= budget.as_secs_f64())
    }

    fn record(&mut self, trial: Trial, candidate: Option<Candidate>) -> Result<()> {
        self.directory.append(Trial { elapsed_seconds: self.elapsed_seconds(), ..trial })?;
        let (trials, at) = (self.directory.trials.len(), self.directory.trials.len() - 1);
        self.learn(at);
        if let Some(candidate) = candidate.filter(|_| self.directory.trials[at].outcome == Outcome::Correct) {
            if self.best == Some(at) {
                self.directory.export(&candidate.generated, self.job)?;
            }
            self.keep_for_finals(at, candidate);
        }
        let by_time = self.limits.budget.map_or(0.0, |budget| self.elapsed_seconds() / budget.as_secs_f64());
        let share = by_time.max(self.limits.goal.trials.map_or(0.0, |most| trials as f64 / most as f64)).min(1.0);
        let (best, original) = (self.best_trial().and_then(|trial| trial.seconds), self.preparation.original_seconds);
        self.progress.update(trials, share, self.elapsed_seconds(), best, original);
        let failures = self
            .directory
            .trials
            .iter()
            .take(HOPELESS_TRIALS)
            .filter(|trial| trial.outcome != Outcome::Illegal)
            .count();
        if self.best.is_none() && (failures >= HOPELESS_FAILURES || trials >= HOPELESS_TRIALS) {
            return Err(self.first_real_error());
        }
        Ok(())
    }

    fn learn(&mut self, at: usize) {
        let trial = &self.directory.trials[at];
        let is_repeat = trial.code.as_ref().is_some_and(|code| *self.by_code.entry(code.clone()).or_insert(at) != at);
        trial.code.iter().for_each(|code| self.cache.note_trial(code));
        self.space.find(&trial.parameters).into_iter().for_each(|point| self.proposals.tell(point, trial, is_repeat));
        self.tally.add(trial.seconds);
        for (region, seconds) in &trial.region_seconds {
            self.best_by_region.entry(region.clone()).and_modify(|best| *best = best.min(*seconds)).or_insert(*seconds);
        }
        let rank = |trial: &Trial| trial.score().unwrap_or(f64::MAX);
        if trial.outcome == Outcome::Correct && self.best_trial().is_none_or(|best| rank(trial) < rank(best)) {
            self.best = Some(at);
        }
    }

    fn first_real_error(&self) -> anyhow::Error {
        let trials = &self.directory.trials;
        let Some(first) = trials.iter().find(|trial| trial.outcome != Outcome::Illegal).or(trials.first()) else {
            return anyhow::anyhow!("no candidate was tried");
        };
        let (count, message) = (trials.len(), first.message.as_deref().unwrap_or_default());
        let at = if first.parameters.is_empty() {
            String::new()
        } else {
            format!(" at {}", crate::yaml::flow(&first.parameters.clone().into()))
        };
        match first.outcome {
            Outcome::Illegal => {
                Error::refused(format!("{message}\nall {count} candidates tried are illegal; this is the first{at}"))
                    .into()
            }
            outcome => anyhow::anyhow!(
                "all {count} candidates tried have failed; the first is `{}`: {message}\n{at}",
                outcome.name()
            ),
        }
    }

    /// `None` outside the emulator, and where a kernel cannot run on the partial data that counting gives it.
    fn estimate(&mut self, candidate: &Candidate) -> Result<Option<Estimate>> {
        if self.job.processor != Processor::Emulator {
            return Ok(None);
        }
        let reply = self.runner.ask(&Request::Estimate(candidate.library()), ESTIMATE_SECONDS, Outcome::Runtime)?;
        Ok(if let Ok(Reply::Estimated(estimate)) = reply { Some(estimate) } else { None })
    }

    /// Checks and times a candidate, or the original. Finalists are not `on_trial`: they skip the small check, and the
    /// watchdog does not hold them to the best time.
    fn measure(&mut self, candidate: Option<&Candidate>, on_trial: bool) -> Result<Result<Option<Measured>, Failure>> {
        let best = self.best_trial().filter(|_| on_trial);
        let by_original = self
            .preparation
            .original_seconds
            .filter(|_| self.job.processor == Processor::Cpu)
            .map(|it| TIMES_THE_ORIGINAL * it + 2.0);
        let asked = self.limits.timeout.filter(|_| candidate.is_some()).map(|timeout| timeout.as_secs_f64());
        let outer = asked.or(by_original).unwrap_or(
            UNTIMED_LIMIT_SECONDS.max(TIMES_THE_ORIGINAL * self.preparation.original_seconds.unwrap_or(0.0)),
        );
        let by_best =
            best.and_then(|trial| trial.call_seconds).map_or(f64::MAX, |call| TIMES_THE_BEST * call + SLACK_SECONDS);
        let request = Measurement {
            library: candidate.map(Candidate::library).or(self
                .job
                .by_hand
                .as_ref()
                .map(|_| HandKernel::reference(self.job))),
            tile_spans: candidate
                .filter(|_| on_trial)
                .map_or(Vec::new(), |candidate| candidate.generated.tile_spans.clone()),
            limit_seconds: outer.min(by_best),
            small_limit_seconds: outer.min(by_best + 1.0),
            best_seconds: if on_trial { self.best_by_region.clone() } else { BTreeMap::new() },
        };
        // Builds go on while a GPU's kernels are timed, but would disturb what runs on the CPU.
        let is_on_device = self.job.processor == Processor::Gpu && self.job.objective == Objective::Kernel;
        let _pause = (!self.job.check_only && !is_on_device).then(|| self.builds.crew.pause());
        let reply = self.runner.ask(&Request::Measure(request), UNTIMED_LIMIT_SECONDS * 10.0, Outcome::Runtime)?;
        Ok(reply.map(|reply| if let Reply::Measured(measured) = reply { measured } else { None }))
    }
}
