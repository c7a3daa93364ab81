//! The points of a space that meet its constraints: listing them, sampling them, and checking that there are any.

use super::Space;
use loopsmith_engine::{Error, Result};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// For each parameter, the position of its value.
pub type Point = Vec<usize>;

/// How many partial points one call may look at before it gives up on finding the next.
const MAX_VISITS: usize = 20_000_000;
const MAX_DRAWS: usize = 100_000;

impl Space {
    /// Tests the constraints for which the last parameter of `prefix` is the last one needed.
    fn allows_last(&self, prefix: &[usize]) -> Result<bool> {
        for constraint in self.constraints.iter().filter(|constraint| constraint.needs == prefix.len()) {
            let holds = constraint.test.holds(&|name| self.value_of(prefix, name));
            if !holds
                .map_err(|why| Error::refused(format!("this constraint fails: {why}")).at(constraint.place.clone()))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn allows(&self, point: &Point) -> Result<bool> {
        (0..=point.len()).try_fold(true, |so_far, length| Ok(so_far && self.allows_last(&point[..length])?))
    }

    /// The number of points, constraints apart.
    pub fn volume(&self) -> f64 {
        self.parameters.iter().map(|parameter| parameter.values.len() as f64).product()
    }

    /// The allowed point that follows `after` in lexicographic order, or the first. A constraint prunes as soon as its
    /// parameters have values.
    pub fn next_point(&self, after: Option<&Point>) -> Result<Option<Point>> {
        let (mut prefix, mut is_dead_end) = (after.cloned().unwrap_or_default(), after.is_some());
        for _ in 0..MAX_VISITS {
            if is_dead_end || !self.allows_last(&prefix)? {
                while prefix.last().is_some_and(|choice| choice + 1 == self.parameters[prefix.len() - 1].values.len()) {
                    prefix.pop();
                }
                let Some(choice) = prefix.last_mut() else { return Ok(None) };
                (*choice, is_dead_end) = (*choice + 1, false);
            } else if prefix.len() == self.parameters.len() {
                return Ok(Some(prefix));
            } else {
                prefix.push(0);
            }
        }
        Ok(None)
    }

    /// An allowed point that `is_new` accepts, each with the same chance; `None` if many draws find none.
    pub fn draw(&self, random: &mut ChaCha8Rng, is_new: impl Fn(&Point) -> bool) -> Result<Option<Point>> {
        for _ in 0..MAX_DRAWS.min((20.0 * self.volume()) as usize) {
            let point =
                self.parameters.iter().map(|parameter| random.random_range(0..parameter.values.len())).collect();
            if is_new(&point) && self.allows(&point)? {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }

    /// Some allowed point. An empty space is refused, at the first constraint that leaves nothing.
    pub fn any_point(&mut self, random: &mut ChaCha8Rng) -> Result<Point> {
        if let Some(point) =
            self.draw(random, |_| true)?.map_or_else(|| self.next_point(None), |point| Ok(Some(point)))?
        {
            return Ok(point);
        }
        let mut place = self.place.clone();
        while let Some(last) = self.constraints.pop() {
            place = last.place;
            if self.draw(random, |_| true)?.is_some() {
                break;
            }
        }
        Err(Error::refused("the space is empty: no point meets this constraint and those before it; loosen one")
            .at(place))
    }
}
