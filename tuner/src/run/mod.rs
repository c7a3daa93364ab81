//! One run of the search, as the coordinator sees it: propose, build in parallel, measure one at a time, record.

mod builds;
mod candidate;
mod drift;
mod facts;
mod finalists;
mod finals;
mod general;
mod interruption;
mod measuring;
mod peers;
mod progress;
mod proposals;
mod roofline;
mod sharing;
mod spellings;
mod start;
mod trials;

pub use candidate::code_hash;
pub use general::check_alone;
pub use proposals::Proposals;

use crate::interrupt::interrupted;
use crate::job::Job;
use crate::space::Space;
use crate::store::{Directory, Journals, Standings, summary_in};
use crate::worker::{Failure, Preparation, Reply, Request, Worker};
use crate::workload::{abandoned_experiments, original_fails};
use anyhow::Result;
use builds::Builds;
use candidate::{Cache, Candidate};
use drift::Drift;
use loopsmith_engine::Error;
use loopsmith_reports::{Outcome, Roofline, Summary};
use loopsmith_search::{Goal, Point, Tally};
use progress::Progress;
use spellings::Spellings;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// What the watchdog allows for a busy machine, and where there is no time to go by.
const SLACK_SECONDS: f64 = 0.25;
const UNTIMED_LIMIT_SECONDS: f64 = 60.0;

pub struct Limits {
    pub budget: Option<Duration>,
    pub until: Option<SystemTime>,
    pub goal: Goal,
    pub timeout: Option<Duration>,
    pub threads: Option<u16>,
    /// How many candidates are built at once.
    pub builders: usize,
    /// Each with its name and the command that builds it.
    pub peers: Vec<(String, String)>,
}

pub struct Run<'a> {
    job: &'a Job,
    space: &'a Space,
    spellings: Spellings<'a>,
    limits: Limits,
    device: &'a str,
    directory: Directory,
    journals: Journals,
    standings: Standings,
    proposals: Proposals<'a>,
    /// The points that this process has taken and not finished, and those that other workers have.
    claims: Vec<Point>,
    claims_of_others: Vec<Point>,
    /// The time spent on proposals since the last trial.
    proposing_seconds: f64,
    tally: Tally,
    builds: Builds,
    cache: Arc<Cache>,
    runner: Worker<'a>,
    preparation: Preparation,
    roofline: Option<Roofline>,
    /// The builds of those among the leading trials that this process has had, by their positions in the run.
    leading_builds: BTreeMap<usize, Candidate>,
    /// The run's sizes have launched the general version of some CUDA kernel.
    launches_general: bool,
    drift: Drift,
    /// Whether the export is known to be the best so far.
    is_export_current: bool,
    /// When this process took the run up, and how much time the run had used by then.
    resumed: (Instant, f64),
    progress: Progress,
}

impl<'a> Run<'a> {
    pub fn new(
        job: &'a Job,
        space: &'a Space,
        limits: Limits,
        device: &'a str,
        directory: Directory,
        proposals: Proposals<'a>,
        started: Instant,
    ) -> Result<Self> {
        let cache = Arc::default();
        let mut run = Run {
            builds: Builds::new(job, &cache, limits.builders),
            cache,
            spellings: Spellings::of(space),
            journals: Journals::open(&directory.path)?,
            standings: Standings::default(),
            claims: Vec::new(),
            claims_of_others: Vec::new(),
            proposing_seconds: 0.0,
            tally: Tally::default(),
            leading_builds: BTreeMap::new(),
            runner: Worker::new(Some(job), limits.threads),
            launches_general: false,
            drift: Drift::new(false),
            is_export_current: false,
            resumed: (started, summary_in(&directory.path).map_or(0.0, |summary| summary.elapsed_seconds)),
            progress: Progress::new(),
            preparation: Preparation::default(),
            roofline: None,
            job,
            space,
            limits,
            device,
            directory,
            proposals,
        };
        run.catch_up()?;
        run.resumed.1 = run.resumed.1.max(run.standings.elapsed_seconds);
        run.drift = Drift::new(run.standings.best().is_some());
        Ok(run)
    }

    /// Searches until a limit is reached, unless it had been before. Returns whether the finals have been held, which
    /// only an interrupt prevents.
    pub fn complete(mut self) -> Result<bool> {
        let result = self.search_and_finish();
        self.progress.finish();
        match result {
            Err(_) if interrupted() => self.sum_up_so_far(),
            result => result.map(|()| true),
        }
    }

    fn search_and_finish(&mut self) -> Result<()> {
        let mut first = self.next_point()?;
        let is_over = first.is_none() && self.claims_of_others.is_empty();
        let is_spent = |summary: &Summary| summary.has_used(self.budget_seconds());
        if self.final_summary().is_some_and(|summary| is_over || is_spent(&summary)) {
            return Ok(());
        }
        if self.standings.trials > 0 {
            eprintln!("going on after trial {}", self.standings.trials);
        }
        if self.can_build_while_preparing()
            && let Some(point) = first.take()
        {
            self.start_build(point);
        }
        self.prepare()?;
        self.record_start()?;
        self.export_best_so_far()?;
        self.is_export_current = true;
        self.search(first)?;
        self.progress.finish();
        if self.standings.best().is_none() {
            return Err(self.first_real_error());
        }
        self.finish()
    }

    /// Building needs to know which regions run, and a core on which it does not slow the original.
    fn can_build_while_preparing(&self) -> bool {
        let job = self.job;
        let all_run = job.capture.is_none() || job.regions.len() == 1;
        let has_free_core = self.builds.builders() > 1 && !job.has_threaded_original;
        all_run && job.by_hand.is_none() && (has_free_core || job.check_only)
    }

    fn prepare(&mut self) -> Result<()> {
        let given_up = abandoned_experiments(self.job);
        self.preparation = match self.runner.ask(&Request::Prepare, UNTIMED_LIMIT_SECONDS, Outcome::Timeout)? {
            Ok(Reply::Prepared(preparation)) => preparation,
            Err(_) if abandoned_experiments(self.job) > given_up => return self.prepare(),
            Err(Failure { outcome: Outcome::Timeout, error, .. }) => {
                let advice =
                    "if it needs particular data, describe that under `inputs:` in a space, or give the file a `main`";
                return Err(Error::refused(format!("{}; {advice}", error.message)).into());
            }
            Err(failure) => {
                self.job.check_scratch(&failure.error.message)?;
                return Err(failure.error.into());
            }
            Ok(_) => unreachable!("a worker answers what it is asked"),
        };
        self.runner.memory_bytes = self.job.memory_for_running(Some(self.preparation.data_bytes));
        self.preparation.notes.iter().for_each(|note| eprintln!("note: {note}"));
        if self.job.by_hand.is_some() {
            self.preparation.sizes.values_mut().for_each(|sizes| sizes.extend(self.job.sizes.clone()));
            // Its first call was no fair time, and on a GPU it had the transfers in it.
            let measured = self.measure(None, false)?.map_err(|it| original_fails(self.job, &it.error.to_string()))?;
            self.preparation.original_seconds = measured.map(|it| it.timing.seconds);
        }
        Ok(())
    }

    fn elapsed_seconds(&self) -> f64 {
        self.resumed.1 + self.resumed.0.elapsed().as_secs_f64()
    }

    /// The run's total time when it has to end.
    fn budget_seconds(&self) -> Option<f64> {
        let left = self.limits.until.map(|until| until.duration_since(SystemTime::now()).unwrap_or_default());
        let by_clock = left.map(|left| self.elapsed_seconds() + left.as_secs_f64());
        by_clock.into_iter().chain(self.limits.budget.map(|budget| budget.as_secs_f64())).reduce(f64::min)
    }

    /// Until something has worked, a spent budget does not end the search.
    fn is_out_of_time(&self) -> bool {
        self.standings.best().is_some()
            && self.budget_seconds().is_some_and(|budget| self.elapsed_seconds() + self.seconds_for_finals() >= budget)
    }

    fn first_real_error(&self) -> anyhow::Error {
        let Some(first) = &self.standings.first else { return anyhow::anyhow!("no candidate was tried") };
        let (count, message) = (self.standings.trials, first.message.as_deref().unwrap_or_default());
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
}
