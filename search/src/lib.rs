//! Which point of a space to try next. This crate does no I/O and knows nothing of loops or compilers, so a live run
//! and the replay of a table use the very same code.

mod annealing;
mod domain;
mod genetic;
mod goal;
mod history;
mod model;
mod table;

pub use domain::{Domain, Parameter, Point, Random};
pub use goal::{Goal, Tally};
pub use history::{Facts, Observation};
pub use table::Rows;

use history::History;
use rand::SeedableRng;
use std::collections::VecDeque;

/// The seconds of points on another device or at another size, or `None` where they failed.
pub type Earlier = Vec<(Point, Option<f64>)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Model,
    Exhaustive,
    Random,
    Genetic,
    Annealing,
}

/// The part in which strategies differ.
trait Proposer {
    /// An allowed point that is new to `history`; `None` leaves the choice to chance.
    fn propose(&mut self, history: &History, random: &mut Random) -> Option<Point>;
}

/// The ask-and-tell interface. Several points may be asked for before any is told, and they may be told in any order.
pub struct Search<'a> {
    strategy: Strategy,
    proposer: Option<Box<dyn Proposer + 'a>>,
    history: History<'a>,
    random: Random,
    starts: VecDeque<Point>,
    /// How far listing the domain has come.
    cursor: Option<Point>,
}

/// How many of an earlier run's fastest points a strategy without a model starts from.
const WARM_STARTS: usize = 8;

impl Strategy {
    /// Whether what it proposes depends on what it has been told.
    pub fn learns(self) -> bool {
        !matches!(self, Strategy::Exhaustive | Strategy::Random)
    }
}

impl<'a> Search<'a> {
    /// `starts` are tried first.
    pub fn new(
        strategy: Strategy,
        domain: &'a dyn Domain,
        seed: u64,
        starts: Vec<Point>,
        mut earlier: Earlier,
    ) -> Self {
        let (mut random, has_starts) = (Random::seed_from_u64(seed), !starts.is_empty());
        earlier.sort_by(|a, b| a.1.unwrap_or(f64::MAX).total_cmp(&b.1.unwrap_or(f64::MAX)));
        let fastest = earlier.iter().filter(|(point, seconds)| seconds.is_some() && domain.allows(point));
        let warm = fastest.take(if strategy == Strategy::Model { 1 } else { WARM_STARTS });
        let starts = warm.map(|(point, _)| point.clone()).chain(starts).filter(|_| strategy != Strategy::Exhaustive);
        let starts = starts.collect();
        let proposer: Option<Box<dyn Proposer>> = match strategy {
            Strategy::Model => Some(Box::new(model::Model::new(domain, has_starts, &earlier, &mut random))),
            Strategy::Genetic => Some(Box::new(genetic::Genetic)),
            Strategy::Annealing => Some(Box::<annealing::Annealing>::default()),
            Strategy::Exhaustive | Strategy::Random => None,
        };
        let history = History::new(domain, strategy != Strategy::Exhaustive);
        Search { strategy, proposer, history, random, starts, cursor: None }
    }

    /// A point that has been neither asked for nor told; `None` when there is none left.
    pub fn ask(&mut self) -> Option<Point> {
        let start = std::iter::from_fn(|| self.starts.pop_front()).find(|point| self.history.is_open(point));
        let point = start.or_else(|| self.choose()).or_else(|| self.next_listed())?;
        self.history.begin(&point);
        Some(point)
    }

    pub fn tell(&mut self, point: Point, observation: Observation) {
        self.history.end(point, observation);
    }

    /// Takes back a point that was asked for and not tried, so that it is the next to be asked for.
    pub fn postpone(&mut self, point: Point) {
        self.history.forget(&point);
        self.starts.push_front(point);
    }

    /// The fastest point so far, with its seconds.
    pub fn best(&self) -> Option<(&Point, f64)> {
        let (point, observation) = self.history.ranked().next()?;
        Some((point, observation.seconds?))
    }

    fn choose(&mut self) -> Option<Point> {
        // Once the listing has begun, so few points are left that neither chance nor a model finds them.
        if self.strategy == Strategy::Exhaustive || self.cursor.is_some() {
            return None;
        }
        let proposed = self.proposer.as_mut().and_then(|it| it.propose(&self.history, &mut self.random));
        proposed.or_else(|| self.history.draw_new(&mut self.random))
    }

    fn next_listed(&mut self) -> Option<Point> {
        loop {
            let point = self.cursor.insert(self.history.domain.after(self.cursor.as_ref())?);
            if self.history.is_new(point) {
                return Some(point.clone());
            }
        }
    }
}
