//! Times the fastest candidates and the original again, in turns and in fresh processes, and exports the winner.

use super::Run;
use super::candidate::{Candidate, build};
use super::summary::{Spread, Summary};
use crate::job::Processor;
use crate::worker::{Timing, Worker};
use anyhow::{Result, bail};
use loopsmith_engine::{Action, Target};
use loopsmith_reports::{Outcome, Trial};

const FINALISTS: usize = 4;
const MOST_ROUNDS: usize = 5;

/// What a measurement costs beyond its calls: starting a worker and loading the data.
const OVERHEAD_SECONDS: f64 = 0.08;

struct Finalist {
    /// `None` for the original.
    entry: Option<(usize, Candidate)>,
    timings: Vec<Timing>,
    has_failed: bool,
}

impl Finalist {
    fn has_parallel_kernel(&self) -> bool {
        let mut steps = self.entry.iter().flat_map(|(_, candidate)| &candidate.generated.recipe.steps);
        steps.any(|step| matches!(step.action, Action::Map { .. }))
    }

    fn spread(&self, of: fn(&Timing) -> f64) -> Option<Spread> {
        Spread::of(self.timings.iter().map(of).collect()).filter(|_| !self.has_failed)
    }
}

impl Run<'_> {
    /// The rounds that fit a sixth of the budget, and their expected time.
    fn rounds(&self) -> (usize, f64) {
        let measurement = |call: f64| OVERHEAD_SECONDS + if call > 0.5 { call } else { 4.0 * call };
        let best = self.best_trial().and_then(|trial| trial.call_seconds).unwrap_or(0.0);
        let round = FINALISTS as f64 * measurement(best) + self.affordable_original().map_or(0.0, measurement);
        let rounds = self
            .limits
            .budget
            .map_or(MOST_ROUNDS, |budget| (budget.as_secs_f64() / 6.0 / round) as usize)
            .clamp(1, MOST_ROUNDS);
        (rounds, rounds as f64 * round)
    }

    /// The original's time, unless it is both long and far behind, when its one measurement is enough.
    fn affordable_original(&self) -> Option<f64> {
        let best = self.best_trial()?.seconds?;
        self.preparation.original_seconds.filter(|seconds| *seconds < 1.0 || *seconds < 2.0 * best)
    }

    pub(super) fn seconds_for_finals(&self) -> f64 {
        if self.job.check_only { 0.0 } else { self.rounds().1 + 1.0 }
    }

    /// Keeps the builds of the fastest trials, so that the finals need not make them again.
    pub(super) fn keep_for_finals(&mut self, at: usize, candidate: Candidate) {
        let rank = |at: usize| self.directory.trials[at].score().unwrap_or(f64::MAX);
        self.leaders.insert(self.leaders.partition_point(|(other, _)| rank(*other) <= rank(at)), (at, candidate));
        self.leaders.truncate(FINALISTS);
    }

    /// The candidate of a trial, which is built again if it is from before the run was resumed.
    fn candidate_of(&self, at: usize, builder: &mut Worker) -> Result<Option<Candidate>> {
        if let Some((_, kept)) = self.leaders.iter().find(|(own, _)| *own == at) {
            return Ok(Some(kept.clone()));
        }
        let Some(point) = self.space.find(&self.directory.trials[at].parameters) else { return Ok(None) };
        let mut order = self.order(point, None);
        order.is_final = !self.job.check_only;
        Ok(build(builder, self.job, &self.cache, order)?.candidate.ok().filter(|it| it.compiled().is_ok()))
    }

    fn finalists(&self) -> Result<Vec<Finalist>> {
        let trials = &self.directory.trials;
        let mut ranked: Vec<usize> =
            self.by_code.values().copied().filter(|at| trials[*at].outcome == Outcome::Correct).collect();
        let rank = |at: &usize| trials[*at].score().unwrap_or(f64::MAX);
        ranked.sort_by(|a, b| rank(a).total_cmp(&rank(b)).then(a.cmp(b)));
        let is_close =
            |trial: &Trial| trial.seconds <= self.best_trial().and_then(|best| best.seconds).map(|best| 1.5 * best);
        ranked.retain(|at| is_close(&trials[*at]));
        ranked.truncate(FINALISTS);
        let (mut builder, mut field) = (Worker::new(Some(self.job), None), Vec::new());
        for at in ranked {
            let entry = self.candidate_of(at, &mut builder)?.map(|candidate| Some((at, candidate)));
            field.extend(entry.map(|entry| Finalist { entry, timings: Vec::new(), has_failed: false }));
        }
        Ok(field)
    }

    pub(super) fn finish(mut self, device: &str) -> Result<Summary> {
        let (mut field, mut notes) = (self.finalists()?, self.preparation.notes.clone());
        let mut original = Finalist { entry: None, timings: Vec::new(), has_failed: false };
        let (rounds, times_original) =
            (if self.job.check_only { 0 } else { self.rounds().0 }, self.affordable_original().is_some());
        for _ in 0..rounds {
            self.runner.retire();
            for finalist in field.iter_mut().chain(times_original.then_some(&mut original)).filter(|it| !it.has_failed)
            {
                match self.measure(finalist.entry.as_ref().map(|(_, candidate)| candidate), false)? {
                    Ok(measured) => finalist.timings.extend(measured.map(|it| it.timing)),
                    Err(failure) => {
                        finalist.has_failed = true;
                        let who = finalist
                            .entry
                            .as_ref()
                            .map_or("the original".to_owned(), |(at, _)| format!("trial {}", at + 1));
                        notes.push(format!("{who} failed when it was timed again, and is out: {}", failure.error));
                    }
                }
            }
        }
        if original.timings.is_empty() && !self.job.check_only {
            original
                .timings
                .extend(self.preparation.original_seconds.map(|seconds| Timing { seconds, call_seconds: seconds }));
        }
        let median =
            |finalist: &Finalist| finalist.spread(|timing| timing.seconds).map_or(f64::MAX, |spread| spread.median);
        field.retain(|finalist| !finalist.has_failed);
        field.sort_by(|a, b| {
            median(a).total_cmp(&median(b)).then(b.has_parallel_kernel().cmp(&a.has_parallel_kernel()))
        });
        let Some(fastest) = field.first() else {
            bail!("no finalist could be built and run again: {}", notes.join("; "))
        };
        let winner = if median(&original) < median(fastest) { &original } else { fastest };
        match &winner.entry {
            Some((_, candidate)) => self.directory.export(&candidate.generated, self.job)?,
            None => self.export_original()?,
        }
        let (baseline, call) = (original.spread(|timing| timing.seconds), winner.spread(|timing| timing.call_seconds));
        notes.extend(
            self.device_notes(winner, baseline.zip(call).is_some_and(|(original, call)| call.median > original.median)),
        );
        let (best, elapsed_seconds, peers) =
            (winner.spread(|timing| timing.seconds), self.elapsed_seconds(), self.measure_peers()?);
        let trials = &self.directory.trials;
        let summary = Summary {
            target: self.job.blank.target,
            device: device.to_owned(),
            sizes: self.preparation.sizes.clone(),
            baseline_seconds: baseline.map(|spread| spread.median),
            best_seconds: best.map(|spread| spread.median),
            best_call_seconds: call.map(|spread| spread.median),
            baseline_spread: baseline,
            best_spread: best,
            estimate: winner.entry.as_ref().and_then(|(at, _)| trials[*at].estimate.clone()),
            winner: winner.entry.as_ref().map(|(at, _)| at + 1),
            parameters: winner.entry.as_ref().map(|(at, _)| trials[*at].parameters.clone()).unwrap_or_default(),
            trials: trials.len(),
            outcomes: Outcome::ALL
                .into_iter()
                .map(|outcome| (outcome, trials.iter().filter(|trial| trial.outcome == outcome).count()))
                .collect(),
            elapsed_seconds,
            peers,
            budget_seconds: self.limits.budget.filter(|_| self.is_out_of_time()).map(|budget| budget.as_secs_f64()),
            notes,
        };
        self.directory.write_summary(&summary)?;
        Ok(summary)
    }

    fn export_original(&mut self) -> Result<()> {
        let original = self.generate_original()?;
        self.directory.export(&original, self.job)
    }

    fn device_notes(&self, winner: &Finalist, call_is_slower: bool) -> Vec<String> {
        let (job, is_serial) = (self.job, winner.entry.is_some() && !winner.has_parallel_kernel());
        let transforms = job.by_hand.is_none();
        let notes = [
            (
                is_serial && transforms,
                "no loop of the export runs in parallel, so there is nothing for a GPU to do but run one thread; use --target cpu",
            ),
            (call_is_slower && transforms, "with its transfers, the whole call is slower than the original on the CPU"),
            (
                job.processor == Processor::Emulator,
                "the kernels were compiled by NVRTC and checked in the emulator, not on a GPU",
            ),
            (
                job.blank.exact && job.regions.iter().any(|region| region.calls_math),
                "a GPU's math functions round differently, even with --exact",
            ),
        ];
        notes
            .into_iter()
            .filter(|(applies, _)| *applies && job.blank.target == Target::Cuda)
            .map(|(_, note)| note.to_owned())
            .collect()
    }
}
