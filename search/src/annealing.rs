//! Simulated annealing on the logarithm of the time. It cools in cycles, so it need not know the length of the run.

use crate::Proposer;
use crate::domain::{Point, Random, mutate};
use crate::history::History;
use rand::RngExt;

const RANDOM_STARTS: usize = 10;
/// At the start of a cycle, a point that is this share slower is accepted about one time in three.
const HOT: f64 = 0.3;
const COLD: f64 = 0.01;
const TRIALS_PER_CYCLE: usize = 80;
const TRIES: usize = 60;

#[derive(Default)]
pub struct Annealing {
    current: Option<(Point, f64)>,
    /// How many of the told points have had their chance to become the current one.
    judged: usize,
}

impl Proposer for Annealing {
    fn propose(&mut self, history: &History, random: &mut Random) -> Option<Point> {
        for (at, (point, observation)) in history.told.iter().enumerate().skip(self.judged) {
            let Some(seconds) = observation.seconds else { continue };
            let cooled = (at % TRIALS_PER_CYCLE) as f64 / TRIALS_PER_CYCLE as f64;
            let temperature = if at < RANDOM_STARTS { COLD } else { HOT * (COLD / HOT).powf(cooled) };
            let chance = self.current.as_ref().map_or(1.0, |(_, now)| (now / seconds).powf(1.0 / temperature));
            if random.random::<f64>() < chance {
                self.current = Some((point.clone(), seconds));
            }
        }
        self.judged = history.told.len();
        let (current, _) = self.current.as_ref().filter(|_| self.judged >= RANDOM_STARTS)?;
        (0..TRIES)
            .find_map(|tries| mutate(history.domain, current, 1 + tries / 20, random).filter(|it| history.is_new(it)))
    }
}
