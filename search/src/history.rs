//! What has been asked and told so far, which is all that a strategy learns from.

use crate::domain::{Domain, Point, Random};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

const MAX_DRAWS: usize = 200;
/// A few points with the same code show which parameters have no effect. More would crowd out the others.
const MAX_RANKED_REPEATS: usize = 3;

/// Positive figures about a candidate that may explain its time, such as the bytes of a tile or its registers.
pub type Facts = BTreeMap<String, f64>;

#[derive(Clone, Default)]
pub struct Observation {
    /// `None` for a candidate that failed or was not timed.
    pub seconds: Option<f64>,
    pub facts: Facts,
    /// The point gave the same code as an earlier one, and has its time.
    pub is_repeat: bool,
}

pub struct History<'a> {
    pub domain: &'a dyn Domain,
    /// In the order in which they were told.
    pub told: Vec<(Point, Observation)>,
    /// Asked for, and not yet told.
    pub pending: Vec<Point>,
    /// Positions in `told`, the fastest first and the failures last.
    ranking: Vec<usize>,
    seen: FxHashSet<Point>,
    /// Whether points count as the same when they differ only in parameters without effect.
    merges: bool,
}

impl<'a> History<'a> {
    pub fn new(domain: &'a dyn Domain, merges: bool) -> Self {
        let (told, pending, ranking, seen) = Default::default();
        History { domain, told, pending, ranking, seen, merges }
    }

    fn key(&self, point: &Point) -> Point {
        if self.merges { self.domain.canonical(point) } else { point.clone() }
    }

    pub fn is_new(&self, point: &Point) -> bool {
        !self.has_seen(&self.key(point))
    }

    pub fn has_seen(&self, canonical: &Point) -> bool {
        self.seen.contains(canonical)
    }

    pub fn is_open(&self, point: &Point) -> bool {
        self.domain.allows(point) && self.is_new(point)
    }

    pub fn draw_new(&self, random: &mut Random) -> Option<Point> {
        (0..MAX_DRAWS).map_while(|_| self.domain.draw(random)).find(|point| self.is_new(point))
    }

    pub fn begin(&mut self, point: &Point) {
        self.seen.insert(self.key(point));
        self.pending.push(point.clone());
    }

    pub fn forget(&mut self, point: &Point) {
        self.seen.remove(&self.key(point));
        self.pending.retain(|other| other != point);
    }

    pub fn end(&mut self, point: Point, observation: Observation) {
        self.pending.retain(|other| *other != point);
        self.seen.insert(self.key(&point));
        let seconds = |observation: &Observation| observation.seconds.unwrap_or(f64::MAX);
        let rank = self.ranking.partition_point(|at| seconds(&self.told[*at].1) <= seconds(&observation));
        let is_alike = |at: &&usize| self.told[**at].1.seconds == observation.seconds;
        if !observation.is_repeat
            || self.ranking[..rank].iter().rev().take_while(is_alike).count() <= MAX_RANKED_REPEATS
        {
            self.ranking.insert(rank, self.told.len());
        }
        self.told.push((point, observation));
    }

    /// The fastest first, and the failures last.
    pub fn ranked(&self) -> impl Iterator<Item = &(Point, Observation)> {
        self.ranking.iter().map(|at| &self.told[*at])
    }
}
