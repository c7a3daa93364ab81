//! Times the best candidate again now and then. How much slower it has become is the machine's drift, by which the
//! times of new trials are divided before they are ranked.

use super::Run;
use super::candidate::Candidate;
use crate::store::rank;
use anyhow::Result;
use loopsmith_reports::Trial;
use std::time::{Duration, Instant};

/// The least time between two routine checks, and that as a multiple of what the last one cost.
const INTERVAL: Duration = Duration::from_secs(5);
const TIMES_THE_COST: u32 = 100;
/// Before a trial takes the lead, a check is due sooner.
const TIMES_THE_COST_FOR_A_LEAD: u32 = 20;
/// A change by less than this factor is noise.
const NOISE: f64 = 1.15;

pub struct Drift {
    /// `None` while the machine is as fast as it was.
    pub factor: Option<f64>,
    /// `None` if the times so far are from another process.
    checked: Option<Instant>,
    cost: Duration,
}

impl Drift {
    pub fn new(has_earlier_times: bool) -> Drift {
        Drift { factor: None, checked: (!has_earlier_times).then(Instant::now), cost: INTERVAL / TIMES_THE_COST }
    }

    fn is_due(&self, takes_lead: bool) -> bool {
        let wait = match takes_lead {
            // The drift may have passed, and then the trial only seems fast.
            true if self.factor.is_some() => Duration::ZERO,
            true => self.cost * TIMES_THE_COST_FOR_A_LEAD,
            false => INTERVAL.max(self.cost * TIMES_THE_COST),
        };
        self.checked.is_none_or(|checked| checked.elapsed() >= wait)
    }
}

impl Run<'_> {
    /// Notes the drift in a trial that has just been measured, which took `cost`.
    pub(super) fn note_drift(&mut self, trial: &mut Trial, cost: Duration) -> Result<()> {
        if trial.seconds.is_none() {
            return Ok(());
        }
        trial.drift = self.drift.factor;
        match self.standings.leaders.first() {
            Some((at, best)) if self.drift.is_due(rank(trial) < rank(best)) => {
                let (before, start) = (rank(best), Instant::now());
                let now = self.leader(*at)?.map_or(Ok(None), |best| self.seconds_of(&best))?;
                if let Some(factor) = now.map(|now| now / before).filter(|factor| factor.is_normal()) {
                    self.drift.factor = (!(1.0 / NOISE..NOISE).contains(&factor)).then_some(factor);
                }
                (self.drift.checked, self.drift.cost) = (Some(Instant::now()), start.elapsed());
                trial.drift = self.drift.factor;
            }
            Some(_) => {}
            None => self.drift.cost = cost,
        }
        Ok(())
    }

    fn seconds_of(&mut self, candidate: &Candidate) -> Result<Option<f64>> {
        Ok(self.measure(Some(candidate), false)?.ok().flatten().map(|measured| measured.timing.seconds))
    }
}
