//! Keeps a run in step with its journals, and with the other workers that share its directory.

use super::Run;
use crate::host;
use crate::store::{Member, Roster};
use anyhow::Result;
use loopsmith_search::Point;
use std::time::SystemTime;

impl Run<'_> {
    /// Locks the directory, and learns what has happened in it. The roster then lists only the others.
    pub(super) fn catch_up(&mut self) -> Result<Roster> {
        let mut roster = Roster::lock(&self.directory.path)?;
        roster.members.retain(|member| member.journal != self.directory.journal_name());
        self.read_journals()?;
        // All workers keep one clock, so that the budget is the time for which any of them has run.
        let latest = roster.members.iter().map(|it| it.elapsed_seconds).fold(self.standings.elapsed_seconds, f64::max);
        self.resumed.1 += (latest - self.elapsed_seconds()).max(0.0);

        let claimed: Vec<Point> = roster.members.iter().flat_map(|member| member.claims.clone()).collect();
        let before = std::mem::replace(&mut self.claims_of_others, claimed);
        let now = &self.claims_of_others;
        before.iter().filter(|it| !now.contains(it)).for_each(|point| self.proposals.take_back(point));
        now.iter().filter(|it| !before.contains(it)).for_each(|point| self.proposals.leave_to_others(point));
        Ok(roster)
    }

    /// Learns from each new trial, this process's own too.
    pub(super) fn read_journals(&mut self) -> Result<()> {
        self.journals.refresh()?;
        while let Some(trial) = self.journals.next_trial()? {
            let is_repeat = self.standings.add(&trial);
            trial.code.iter().filter(|_| !is_repeat).for_each(|code| self.cache.note_trial(code));
            self.tally.add(trial.seconds);
            if let Some(point) = self.spellings.find(trial.parameters.get()) {
                self.proposals.tell(point, &trial, is_repeat);
            }
        }
        self.proposals.digest();
        Ok(())
    }

    /// Tells the others which points this process has taken, and unlocks the directory.
    pub(super) fn publish(&self, mut roster: Roster) -> Result<()> {
        roster.members.push(Member {
            journal: self.directory.journal_name().to_owned(),
            host: host::name(),
            process: std::process::id(),
            gpu: std::env::var("CUDA_VISIBLE_DEVICES").ok(),
            claims: self.claims.clone(),
            elapsed_seconds: self.elapsed_seconds(),
            seen: SystemTime::now(),
        });
        roster.publish()
    }
}
