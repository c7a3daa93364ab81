//! Searches the independent parts of a space side by side. Each trial tries a new point of every part, and each part's
//! search is told the time of its own regions. Now and then the best points of all parts are tried together.

use crate::space::{Part, Space};
use loopsmith_engine::Result;
use loopsmith_reports::{Outcome, Trial};
use loopsmith_search::{Domain, Earlier, Observation, Point, Search, Strategy};
use rustc_hash::FxHashSet;

/// The best points are put together once this many trials have passed, if that promises this share of the best time.
const TRIALS_BETWEEN_UNIONS: usize = 10;
const WORTHWHILE: f64 = 0.95;

pub struct Proposals<'a> {
    sides: Vec<Side<'a>>,
    strategy: Strategy,
    /// The whole points that have been asked for or told.
    tried: FxHashSet<Point>,
    /// How many those were when the best points were last put together.
    united_at: usize,
    best_seconds: f64,
}

struct Side<'a> {
    part: &'a Part,
    search: Search<'a>,
    told: FxHashSet<Point>,
    /// A point of the part that has passed, timed or not.
    passed: Option<Point>,
}

impl Side<'_> {
    /// A part has no times if its regions never run.
    fn best(&self) -> Option<Point> {
        self.search.best().map(|(point, _)| point).or(self.passed.as_ref()).cloned()
    }
}

impl<'a> Proposals<'a> {
    /// `earlier` has, for each part, what another run says about its points.
    pub fn new(space: &Space, parts: &'a [Part], strategy: Strategy, seed: u64, earlier: Vec<Earlier>) -> Self {
        let side = |((part, earlier), number): ((&'a Part, _), u64)| {
            let starts = space.starts.iter().map(|start| part.of(start)).collect();
            let search = Search::new(strategy, &part.points, seed ^ (number << 48), starts, earlier);
            Side { part, search, told: FxHashSet::default(), passed: None }
        };
        let sides = parts.iter().zip(earlier).zip(0..).map(side).collect();
        Proposals { sides, strategy, tried: FxHashSet::default(), united_at: 0, best_seconds: f64::MAX }
    }

    pub fn learns(&self) -> bool {
        self.strategy.learns()
    }

    pub fn has_several_parts(&self) -> bool {
        self.sides.len() > 1
    }

    fn join(&self, shares: Vec<Point>) -> Point {
        let mut point = vec![0; shares.iter().map(Vec::len).sum()];
        for (side, share) in self.sides.iter().zip(shares) {
            side.part.parameters.iter().zip(share).for_each(|(at, choice)| point[*at] = choice);
        }
        point
    }

    /// `None` when no part has a new point.
    pub fn ask(&mut self) -> Result<Option<Point>> {
        let promised: f64 = self.sides.iter().filter_map(|side| Some(side.search.best()?.1)).sum();
        if self.tried.len() >= self.united_at + TRIALS_BETWEEN_UNIONS
            && promised < WORTHWHILE * self.best_seconds
            && let Some(point) = self.union_of_best()
        {
            return Ok(Some(point));
        }
        let fresh: Vec<Option<Point>> = self.sides.iter_mut().map(|side| side.search.ask()).collect();
        self.sides.iter().try_for_each(|side| side.part.points.check())?;
        if fresh.iter().all(Option::is_none) {
            return Ok(None);
        }
        let known = |side: &Side| side.best().or_else(|| side.part.points.after(None));
        let shares = fresh.into_iter().zip(&self.sides).map(|(fresh, side)| fresh.or_else(|| known(side)));
        let point = shares.collect::<Option<_>>().map(|shares| self.join(shares));
        self.tried.extend(point.clone());
        Ok(point)
    }

    /// The fastest point of each part, unless they have been tried together.
    pub fn union_of_best(&mut self) -> Option<Point> {
        self.sides.iter().find_map(|side| side.search.best())?;
        let point = self.join(self.sides.iter().map(Side::best).collect::<Option<_>>()?);
        self.united_at = self.tried.len();
        self.tried.insert(point.clone()).then_some(point)
    }

    /// `is_repeat` says that an earlier trial had the same code.
    pub fn tell(&mut self, point: Point, trial: &Trial, is_repeat: bool) {
        let is_whole = !self.has_several_parts();
        let owner = |name: &str| self.sides.iter().position(|side| side.part.names.iter().any(|own| own == name));
        let culprit = trial.blamed.as_deref().and_then(owner);
        for (at, Side { part, search, told, passed }) in self.sides.iter_mut().enumerate() {
            let share = part.of(&point);
            if told.contains(&share) {
                continue;
            } else if culprit.is_some_and(|culprit| culprit != at) {
                search.postpone(share);
                continue;
            }
            let is_own =
                |name: &str| is_whole || part.names.iter().any(|own| Some(own.as_str()) == name.split('.').next());
            let facts = trial.facts.iter().filter(|(name, _)| is_own(name)).map(|(name, it)| (name.clone(), *it));
            let seconds = if is_whole { trial.score() } else { trial.score_in(&part.names) };
            *passed = passed.take().or((trial.outcome == Outcome::Correct).then(|| share.clone()));
            told.insert(share.clone());
            search.tell(share, Observation { seconds, facts: facts.collect(), is_repeat });
        }
        self.best_seconds = self.best_seconds.min(trial.score().unwrap_or(f64::MAX));
        self.tried.insert(point);
    }
}
