//! What a strategy may know of a space, which it never has to list.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;

/// For each parameter, the position of its value.
pub type Point = Vec<usize>;
pub type Random = rand_chacha::ChaCha8Rng;

/// How many further parameters are changed at random to make a point allowed again.
const MENDING_TRIES: usize = 6;

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub values: Vec<Value>,
}

pub trait Domain {
    fn parameters(&self) -> &[Parameter];

    fn allows(&self, point: &Point) -> bool;

    /// A random allowed point; `None` if none is found.
    fn draw(&self, random: &mut Random) -> Option<Point>;

    /// The allowed point that follows `point` in a fixed order, or the first.
    fn after(&self, point: Option<&Point>) -> Option<Point>;

    /// `point` with the first value for each parameter that has no effect there. It need not be allowed.
    fn canonical(&self, point: &Point) -> Point {
        point.clone()
    }

    /// An allowed point that is much like `point`, and has the same value for the parameter `kept`.
    fn mend(&self, point: &Point, kept: usize, random: &mut Random) -> Option<Point> {
        let attempt = |_| {
            let (mut other, at) = (point.clone(), random.random_range(0..point.len()));
            other[at] = self.parameters()[at].other_than(point[at], random);
            (at != kept && self.allows(&other)).then_some(other)
        };
        (0..MENDING_TRIES).find_map(attempt)
    }
}

impl Parameter {
    /// Another value, if there is one: half of the time one that is like the value at `choice`.
    pub(crate) fn other_than(&self, choice: usize, random: &mut Random) -> usize {
        let count = self.values.len();
        let mut any = || (choice + random.random_range(1..count.max(2))) % count;
        let (far, rivals) = (any(), [(); 4].map(|()| any()));
        if random.random() {
            return far;
        }
        // Long lists are series or permutations, in which neighbours are alike.
        let beside = [choice.saturating_sub(1), (choice + 1).min(count - 1)];
        let beside = beside.choose(random).copied().filter(|other| *other != choice && random.random());
        let distance = |other: &usize| difference(&self.values[choice], &self.values[*other]);
        beside.or(rivals.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))).unwrap_or(far)
    }
}

fn difference(a: &Value, b: &Value) -> f64 {
    match (a, b, a.as_f64().zip(b.as_f64())) {
        (Value::Array(a), Value::Array(b), _) => a.iter().zip(b).map(|(a, b)| difference(a, b)).sum(),
        (.., Some((a, b))) => (a - b).abs(),
        _ => f64::from(a != b),
    }
}

/// An allowed point that differs from `point` in about `changes` parameters.
pub(crate) fn mutate(domain: &dyn Domain, point: &Point, changes: usize, random: &mut Random) -> Option<Point> {
    let parameters = domain.parameters();
    let free: Vec<usize> = (0..point.len()).filter(|at| parameters[*at].values.len() > 1).collect();
    let (mut other, mut last) = (point.clone(), 0);
    for _ in 0..changes {
        last = *free.choose(random)?;
        other[last] = parameters[last].other_than(point[last], random);
    }
    if domain.allows(&other) { Some(other) } else { domain.mend(&other, last, random) }
}
