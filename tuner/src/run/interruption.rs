//! Leaves a run before its finals, and takes it up again, with the best so far exported and described.

use super::Run;
use crate::store::{standing_summary, summary_so_far, write_summary};
use anyhow::Result;
use loopsmith_reports::Summary;

impl Run<'_> {
    /// An earlier process may have been killed between the best trial and its export.
    pub(super) fn export_best_so_far(&mut self) -> Result<()> {
        let best = |run: &Self| {
            run.standings
                .leaders
                .first()
                .filter(|(_, trial)| !trial.general_unchecked)
                .map(|(at, _)| *at)
                .filter(|_| standing_summary(&run.directory.path, &run.standings).is_none())
        };
        let Some(at) = best(self) else { return Ok(()) };
        let (candidate, roster) = (self.rebuild(at, false)?, self.catch_up()?);
        candidate
            .filter(|_| best(self) == Some(at))
            .map_or(Ok(()), |it| self.directory.export(&it.generated, self.job, &roster))
    }

    /// Leaves an interrupted run, and returns whether its finals have been held. The last worker to go sums it up.
    pub(super) fn sum_up_so_far(&mut self) -> Result<bool> {
        let roster = self.catch_up()?;
        roster.publish()?;
        let summary = summary_so_far(&self.directory.path, &self.standings);
        let is_final = !summary.interrupted;
        if !is_final && summary.has_passed() && roster.members.is_empty() && self.is_export_current {
            let summary = Summary { elapsed_seconds: self.elapsed_seconds(), ..summary };
            write_summary(&self.directory.path, &summary, &roster)?;
        }
        Ok(is_final)
    }
}
