//! Leaves a run before its finals, and takes it up again, with the best so far exported and described.

use super::Run;
use super::summary::{Spread, Summary};
use anyhow::Result;

impl Run<'_> {
    /// The stored summary, if the export is still the one that it describes.
    fn standing_summary(&self) -> Option<Summary> {
        let (best, _) = self.standings.leaders.first()?;
        Summary::read(&self.directory.path).filter(|it| *best < it.trials && it.trials <= self.standings.trials)
    }

    /// An earlier process may have been killed between the best trial and its export.
    pub(super) fn export_best_so_far(&mut self) -> Result<()> {
        let best =
            |run: &Self| run.standings.leaders.first().map(|(at, _)| *at).filter(|_| run.standing_summary().is_none());
        let Some(at) = best(self) else { return Ok(()) };
        let (candidate, roster) = (self.rebuild(at, false)?, self.catch_up()?);
        candidate
            .filter(|_| best(self) == Some(at))
            .map_or(Ok(()), |it| self.directory.export(&it.generated, self.job, &roster))
    }

    /// Leaves an interrupted run. The last worker to go stores what it returns.
    pub(super) fn sum_up_so_far(&mut self) -> Result<Option<Summary>> {
        let roster = self.catch_up()?;
        roster.publish()?;
        if let Some(summary) = self.final_summary() {
            return Ok(Some(summary));
        }
        let Some((at, best)) = self.standings.leaders.first() else { return Ok(None) };
        let once = |seconds: Option<f64>| Spread::of(Vec::from_iter(seconds)).filter(|_| !self.job.check_only);
        let mut summary = match self.standing_summary() {
            Some(earlier) => earlier,
            None => {
                let (baseline, own) = (once(self.preparation.original_seconds), once(best.seconds));
                self.summary(Some(*at), baseline, own, best.call_seconds)?
            }
        };
        (summary.trials, summary.outcomes) = (self.standings.trials, self.standings.outcomes());
        (summary.elapsed_seconds, summary.budget_seconds, summary.interrupted) = (self.elapsed_seconds(), None, true);
        if roster.members.is_empty() && self.is_export_current {
            summary.write(&self.directory.path, &roster)?;
        }
        Ok(Some(summary))
    }
}
