//! A domain that is given as a list of its points.

use crate::domain::{Domain, Parameter, Point, Random};
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

pub struct Rows {
    parameters: Vec<Parameter>,
    points: Vec<Point>,
    positions: FxHashMap<Point, usize>,
}

impl Rows {
    /// No two of `points` may be equal.
    pub fn new(parameters: Vec<Parameter>, points: Vec<Point>) -> Rows {
        let positions = points.iter().cloned().zip(0..).collect();
        Rows { parameters, points, positions }
    }

    pub fn position(&self, point: &Point) -> Option<usize> {
        self.positions.get(point).copied()
    }
}

impl Domain for Rows {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn allows(&self, point: &Point) -> bool {
        self.positions.contains_key(point)
    }

    fn draw(&self, random: &mut Random) -> Option<Point> {
        self.points.choose(random).cloned()
    }

    fn after(&self, point: Option<&Point>) -> Option<Point> {
        self.points.get(point.map_or(Some(0), |point| Some(self.position(point)? + 1))?).cloned()
    }
}
