//! Times the fastest candidates and the original again, in turns and in fresh processes, and exports the winner.

use super::Run;
use super::candidate::{Candidate, build};
use crate::job::Processor;
use crate::layout::FINALS_LOCK;
use crate::locks::lock;
use crate::store::{LEADERS, Manifest, Roster, rank, summary_in, write_summary};
use crate::worker::{Measured, Timing, Worker};
use anyhow::{Result, bail};
use loopsmith_engine::{Action, Interface, Target};
use loopsmith_reports::{RegionTimes, Spread, Summary};
use std::collections::BTreeMap;

/// Locked by the one worker that holds the finals.

/// A finalist's time is at most this multiple of the best.
const CLOSE: f64 = 1.5;
const MOST_ROUNDS: usize = 5;

/// A candidate beats the original by this factor between the medians, or by the smaller one in every round. Anything
/// less is within the noise, and not worth the threads and the code that it brings.
const CLEAR_GAIN: f64 = 1.1;
const STEADY_GAIN: f64 = 1.02;

/// A search that the budget has ended sooner has seen little of its space.
const FEW_TRIALS: usize = 50;

/// What a measurement costs beyond its calls: starting a worker and loading the data.
const OVERHEAD_SECONDS: f64 = 0.08;

#[derive(Default)]
struct Finalist {
    /// `None` for the original.
    entry: Option<(usize, Candidate)>,
    timings: Vec<Timing>,
    /// For each region, its seconds in each round.
    regions: BTreeMap<String, Vec<f64>>,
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

    fn add(&mut self, measured: Measured) {
        self.timings.push(measured.timing);
        measured
            .region_seconds
            .into_iter()
            .for_each(|(name, seconds)| self.regions.entry(name).or_default().push(seconds));
    }

    fn median(&self) -> f64 {
        self.spread(|timing| timing.seconds).map_or(f64::MAX, |spread| spread.median)
    }

    fn median_in(&self, region: &str) -> Option<f64> {
        Spread::of(self.regions.get(region)?.clone()).map(|spread| spread.median)
    }

    /// An original that has no time is beaten.
    fn beats(&self, original: &Finalist) -> bool {
        let mut rounds = self.timings.iter().zip(original.timings.iter().cycle());
        let is_steady = rounds.all(|(own, other)| STEADY_GAIN * own.seconds < other.seconds);
        original.has_failed || is_steady || CLEAR_GAIN * self.median() < original.median()
    }
}

impl Run<'_> {
    /// The rounds that fit a sixth of the budget, and their expected time.
    fn rounds(&self) -> (usize, f64) {
        let measurement = |call: f64| OVERHEAD_SECONDS + if call > 0.5 { call } else { 4.0 * call };
        let best = self.standings.best().and_then(|trial| trial.call_seconds).unwrap_or(0.0);
        let round = LEADERS as f64 * measurement(best) + self.affordable_original().map_or(0.0, measurement);
        let rounds =
            self.budget_seconds().map_or(MOST_ROUNDS, |budget| (budget / 6.0 / round) as usize).clamp(1, MOST_ROUNDS);
        (rounds, rounds as f64 * round)
    }

    /// The original's time, unless it is both long and far behind, when its one measurement is enough.
    fn affordable_original(&self) -> Option<f64> {
        let best = self.standings.best()?.seconds?;
        self.preparation.original_seconds.filter(|seconds| *seconds < 1.0 || *seconds < 2.0 * best)
    }

    pub(super) fn seconds_for_finals(&self) -> f64 {
        if self.job.check_only { 0.0 } else { self.rounds().1 + 1.0 }
    }

    /// Generates the code of an earlier trial again, and compiles it if asked to.
    pub(super) fn rebuild(&self, at: usize, compiles: bool) -> Result<Option<Candidate>> {
        let Some(point) = self.space.find(&self.journals.trial(at)?.parameters) else { return Ok(None) };
        let mut order = self.order(point, None);
        order.is_final = compiles;
        let built = build(&mut Worker::builder(self.job, None), self.job, &self.cache, order)?;
        Ok(built.candidate.ok().filter(|it| it.compiled().is_ok()))
    }

    /// The candidate of a leading trial, which is built again if another process has made it.
    pub(super) fn leader(&mut self, at: usize) -> Result<Option<Candidate>> {
        if !self.leading_builds.contains_key(&at) {
            let built = self.rebuild(at, !self.job.check_only)?;
            self.leading_builds.extend(built.map(|candidate| (at, candidate)));
        }
        Ok(self.leading_builds.get(&at).cloned())
    }

    /// The summary of finals that no trial has come after.
    pub(super) fn final_summary(&self) -> Option<Summary> {
        summary_in(&self.directory.path).filter(|summary| summary.is_final(self.standings.trials))
    }

    /// `winner` is the position of a trial, or `None` for the original.
    pub(super) fn summary(
        &self,
        winner: Option<usize>,
        baseline: Option<Spread>,
        best: Option<Spread>,
        call: Option<f64>,
    ) -> Result<Summary> {
        let trial = winner.map(|at| self.journals.trial(at)).transpose()?.unwrap_or_default();
        Ok(Summary {
            target: serde_json::from_value(serde_json::to_value(self.job.blank.target)?)?,
            device: self.device.to_owned(),
            sizes: self.preparation.sizes.clone(),
            operations: self.preparation.operations,
            data_bytes: self.preparation.data_bytes,
            element_bytes: self.preparation.element_bytes,
            roofline: self.roofline,
            baseline_seconds: baseline.map(|spread| spread.median),
            best_seconds: best.map(|spread| spread.median),
            best_call_seconds: call,
            baseline_spread: baseline,
            best_spread: best,
            estimate: trial.estimate,
            winner: winner.map(|at| at + 1),
            parameters: trial.parameters,
            trials: self.standings.trials,
            outcomes: self.standings.outcomes(),
            elapsed_seconds: self.elapsed_seconds(),
            budget_seconds: self.budget_seconds().filter(|_| self.is_out_of_time()),
            notes: self.preparation.notes.clone(),
            environments: Manifest::read(&self.directory.path)?.plain_environments(),
            ..Summary::default()
        })
    }

    fn finalists(&mut self) -> Result<Vec<Finalist>> {
        let bound = self.standings.best().filter(|best| best.seconds.is_some()).map(|best| CLOSE * rank(best));
        let close = self.standings.leaders.iter().filter(|(_, trial)| bound.is_none_or(|bound| rank(trial) <= bound));
        let (mut field, mut chosen) = (Vec::new(), close.map(|(at, _)| *at).collect::<Vec<_>>());
        chosen.extend(self.standings.fastest.map(|(at, _)| at).filter(|at| !chosen.contains(at)));
        for at in chosen {
            let entry = self.leader(at)?.map(|candidate| Some((at, candidate)));
            field.extend(entry.map(|entry| Finalist { entry, ..Finalist::default() }));
        }
        Ok(field)
    }

    /// Of several workers, the first to come holds the finals, and the others wait for its summary.
    pub(super) fn finish(&mut self) -> Result<()> {
        let _finals = lock(&self.directory.path.join(FINALS_LOCK))?;
        self.catch_up()?;
        if self.final_summary().is_none() { self.hold_finals() } else { Ok(()) }
    }

    fn hold_finals(&mut self) -> Result<()> {
        let (mut field, mut notes) = (self.finalists()?, Vec::new());
        let mut original = Finalist::default();
        let (rounds, times_original) =
            (if self.job.check_only { 0 } else { self.rounds().0 }, self.affordable_original().is_some());
        for _ in 0..rounds {
            self.runner.retire();
            for finalist in field.iter_mut().chain(times_original.then_some(&mut original)).filter(|it| !it.has_failed)
            {
                match self.measure(finalist.entry.as_ref().map(|(_, candidate)| candidate), false)? {
                    Ok(measured) => measured.into_iter().for_each(|it| finalist.add(it)),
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
            original.timings.extend(self.preparation.original_seconds.map(|seconds| Timing {
                seconds,
                call_seconds: seconds,
                inspector_seconds: 0.0,
            }));
        }
        field.retain(|finalist| !finalist.has_failed);
        field.sort_by(|a, b| {
            a.median().total_cmp(&b.median()).then(b.has_parallel_kernel().cmp(&a.has_parallel_kernel()))
        });
        let Some(fastest) = field.first() else {
            bail!("no finalist could be built and run again: {}", notes.join("; "))
        };
        let winner = if fastest.beats(&original) { fastest } else { &original };
        if winner.entry.is_none() && self.is_out_of_time() && self.standings.trials < FEW_TRIALS {
            notes.push(
                "the budget allowed few trials; a larger one goes on from here, and --function narrows the search"
                    .to_owned(),
            );
        }
        let generated = match &winner.entry {
            Some((_, candidate)) => candidate.generated.clone(),
            None => self.generate_original()?,
        };
        let (baseline, call) = (original.spread(|timing| timing.seconds), winner.spread(|timing| timing.call_seconds));
        notes.extend(
            self.device_notes(winner, baseline.zip(call).is_some_and(|(original, call)| call.median > original.median)),
        );
        let (at, best) = (winner.entry.as_ref().map(|(at, _)| *at), winner.spread(|timing| timing.seconds));
        let mut summary = self.summary(at, baseline, best, call.map(|spread| spread.median))?;
        summary.inspector_seconds =
            winner.spread(|timing| timing.inspector_seconds).map(|it| it.median).filter(|it| *it > 0.0);
        let saving = baseline.zip(call).map(|(original, call)| original.median - call.median).filter(|it| *it > 0.0);
        summary.calls_to_repay =
            summary.inspector_seconds.zip(saving).map(|(cost, saving)| (cost / saving).ceil() as u64);
        summary.notes.extend(notes);
        summary.regions = self.region_times(&original, winner);
        summary.peers = self.measure_peers()?;
        let roster = Roster::lock(&self.directory.path)?;
        self.directory.export(&generated, self.job, &roster)?;
        write_summary(&self.directory.path, &summary, &roster)
    }

    fn region_times(&self, original: &Finalist, winner: &Finalist) -> Vec<RegionTimes> {
        let times = |Interface { name, function, place, .. }: &Interface| {
            let original_seconds = original.median_in(name).or(self.preparation.region_seconds.get(name).copied());
            let best_seconds = winner.median_in(name).or(original_seconds.filter(|_| winner.entry.is_none()))?;
            Some(RegionTimes {
                name: name.clone(),
                function: function.clone(),
                line: place.line,
                original_seconds,
                best_seconds,
            })
        };
        self.job
            .regions
            .iter()
            .filter(|_| !self.job.check_only && self.job.by_hand.is_none())
            .filter_map(times)
            .collect()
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
                job.blank.exact && job.regions.iter().any(Interface::calls_inexact_math),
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
