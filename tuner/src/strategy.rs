//! Which point to try next.

use crate::space::{Point, Space};
use clap::ValueEnum;
use loopsmith_engine::Result;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum StrategyName {
    /// Random points, and small changes to the fastest so far
    Local,
    /// Random points, none twice
    Random,
    /// Every point, in order
    Exhaustive,
}

/// How many of the fastest points `local` changes.
const LEADERS: usize = 4;
const RANDOM_STARTS: usize = 8;

pub struct Strategy<'a> {
    name: StrategyName,
    space: &'a Space,
    random: ChaCha8Rng,
    seen: HashSet<Point>,
    /// The fastest points, the best first.
    leaders: Vec<(f64, Point)>,
    /// How far listing the space has come.
    cursor: Option<Point>,
}

impl<'a> Strategy<'a> {
    pub fn new(name: StrategyName, space: &'a Space, seed: u64) -> Self {
        Strategy {
            name,
            space,
            random: ChaCha8Rng::seed_from_u64(seed),
            seen: HashSet::new(),
            leaders: Vec::new(),
            cursor: None,
        }
    }

    /// A point that has been neither asked for nor told; `None` when there is none left.
    pub fn ask(&mut self) -> Result<Option<Point>> {
        let mut point = None;
        if self.name != StrategyName::Exhaustive {
            point = self.first_new(self.space.starts.clone())?;
            let explores =
                self.name == StrategyName::Random || self.seen.len() < RANDOM_STARTS || self.random.random_ratio(1, 5);
            if point.is_none() && !explores && !self.leaders.is_empty() {
                let neighbours: Vec<Point> = (0..64).map(|_| self.neighbour()).collect();
                point = self.first_new(neighbours)?;
            }
            if point.is_none() {
                point = self.space.draw(&mut self.random, |point| !self.seen.contains(point))?;
            }
        }
        while point.is_none() {
            let Some(next) = self.space.next_point(self.cursor.as_ref())? else { return Ok(None) };
            self.cursor = Some(next.clone());
            point = (!self.seen.contains(&next)).then_some(next);
        }
        self.seen.extend(point.clone());
        Ok(point)
    }

    /// `seconds` is `None` for a candidate that failed or was not timed.
    pub fn tell(&mut self, point: Point, seconds: Option<f64>) {
        // Points that give the same code have the same time, and one of them is enough.
        if let Some(seconds) = seconds.filter(|seconds| !self.leaders.iter().any(|(known, _)| known == seconds)) {
            self.leaders.insert(self.leaders.partition_point(|(known, _)| *known < seconds), (seconds, point.clone()));
            self.leaders.truncate(LEADERS);
        }
        self.seen.insert(point);
    }

    fn first_new(&self, points: Vec<Point>) -> Result<Option<Point>> {
        for point in points {
            if !self.seen.contains(&point) && self.space.allows(&point)? {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }

    /// A leader, more often a better one, with one parameter changed or a few.
    fn neighbour(&mut self) -> Point {
        let rank = self.random.random_range(0..self.leaders.len()).min(self.random.random_range(0..self.leaders.len()));
        let mut point = self.leaders[rank].1.clone();
        for _ in 0..self.random.random_range(1..=3).min(point.len()) {
            let at = self.random.random_range(0..point.len());
            point[at] = self.random.random_range(0..self.space.parameters[at].values.len());
        }
        point
    }
}
