//! When a search is over, the clock apart.

/// A time counts as progress if it is below this share of the last that did.
const PROGRESS: f64 = 0.99;

/// The first of these to be reached ends the search.
#[derive(Clone, Copy, Default)]
pub struct Goal {
    pub trials: Option<usize>,
    /// A time that is good enough.
    pub seconds: Option<f64>,
    /// Trials in a row without progress.
    pub patience: Option<usize>,
}

#[derive(Default)]
pub struct Tally {
    trials: usize,
    best: Option<f64>,
    /// The number of trials and the time at the last progress.
    progress: Option<(usize, f64)>,
}

impl Tally {
    pub fn add(&mut self, seconds: Option<f64>) {
        self.trials += 1;
        let Some(seconds) = seconds else { return };
        self.best = Some(self.best.map_or(seconds, |best| best.min(seconds)));
        if self.progress.is_none_or(|(_, last)| seconds < PROGRESS * last) {
            self.progress = Some((self.trials, seconds));
        }
    }
}

impl Goal {
    /// How many more trials may be started.
    pub fn room(&self, tally: &Tally) -> usize {
        let stalled = self.patience.zip(tally.progress).map(|(patience, (trials, _))| trials + patience);
        let is_met = self.seconds.zip(tally.best).is_some_and(|(wanted, best)| best <= wanted);
        let last = [self.trials, stalled, is_met.then_some(0)].into_iter().flatten().min();
        last.unwrap_or(usize::MAX).saturating_sub(tally.trials)
    }
}
