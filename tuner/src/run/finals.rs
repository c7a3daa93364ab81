//! Holds the finals, exports the winner and sums the run up.

use super::Run;
use super::candidate::{Candidate, Product, Purpose, build};
use super::finalists::Finalist;
use crate::job::Processor;
use crate::layout::FINALS_LOCK;
use crate::locks::lock;
use crate::store::{Manifest, Roster, summary_in, write_summary};
use crate::worker::Worker;
use crate::workload::original_fails;
use anyhow::{Result, bail};
use loopsmith_engine::{Interface, Target};
use loopsmith_reports::{RegionTimes, Spread, Summary};

/// A search that the budget has ended sooner has seen little of its space.
const FEW_TRIALS: usize = 50;

impl Run<'_> {
    /// Generates the code of an earlier trial again, and compiles it if asked to.
    pub(super) fn rebuild(&self, at: usize, compiles: bool) -> Result<Option<Candidate>> {
        let Some(point) = self.space.find(&self.journals.trial(at)?.parameters) else { return Ok(None) };
        let mut order = self.order(point, None);
        order.purpose = if compiles { Purpose::Finals } else { Purpose::Export };
        let built = build(&mut Worker::builder(self.job, None), self.job, &self.cache, order)?;
        Ok(match built.product {
            Product::Candidate(candidate) if candidate.compiled().is_ok() => Some(*candidate),
            _ => None,
        })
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
            notes: [&self.preparation.notes[..], &self.runner.notes].concat(),
            environments: Manifest::read(&self.directory.path)?.plain_environments(),
            ..Summary::default()
        })
    }

    /// Of several workers, the first to come holds the finals, and the others wait for its summary.
    pub(super) fn finish(&mut self) -> Result<()> {
        let _finals = lock(&self.directory.path.join(FINALS_LOCK))?;
        self.catch_up()?;
        if self.final_summary().is_none() { self.hold_finals() } else { Ok(()) }
    }

    fn hold_finals(&mut self) -> Result<()> {
        let mut contest = self.hold_contest()?;
        self.check_winner_whole(&mut contest)?;
        let (original, winner, mut notes) = (&contest.original, contest.winner(), contest.notes.clone());
        if contest.field.is_empty() && original.spread(|timing| timing.seconds).is_none() {
            bail!("no finalist could be built and run again: {}", notes.join("; "));
        }
        let fault = contest.fault_of_original().map(|failure| original_fails(self.job, &failure.error.to_string()));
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
        let (at, best) = (winner.position(), winner.spread(|timing| timing.seconds));
        let mut summary = self.summary(at, baseline, best, call.map(|spread| spread.median))?;
        summary.inspector_seconds =
            winner.spread(|timing| timing.inspector_seconds).map(|it| it.median).filter(|it| *it > 0.0);
        let saving = baseline.zip(call).map(|(original, call)| original.median - call.median).filter(|it| *it > 0.0);
        summary.calls_to_repay =
            summary.inspector_seconds.zip(saving).map(|(cost, saving)| (cost / saving).ceil() as u64);
        summary.notes.extend(notes);
        summary.regions = self.region_times(original, winner);
        summary.peers = self.measure_peers()?;
        let roster = Roster::lock(&self.directory.path)?;
        self.directory.export(&generated, self.job, &roster)?;
        write_summary(&self.directory.path, &summary, &roster)?;
        fault.map_or(Ok(()), |fault| Err(fault.into()))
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
