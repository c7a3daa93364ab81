//! Searches the independent parts of a space side by side. Each trial tries a new point of every part, and each part's
//! search is told the time of its own regions. Now and then the best points of all parts are tried together.

use crate::hashes::fingerprint;
use crate::space::{Part, Space};
use crate::store::Record;
use loopsmith_engine::Result;
use loopsmith_reports::Outcome;
use loopsmith_search::{Domain, Earlier, Observation, Point, Search, Strategy};
use rustc_hash::FxHashMap;

/// The best points are put together once this many trials have passed, if that promises this share of the best time.
const TRIALS_BETWEEN_UNIONS: usize = 10;
const WORTHWHILE: f64 = 0.95;

/// Facts take more memory than all else about a trial, and a sample is enough to predict them. After this many trials
/// only one in so many keeps them.
const TRIALS_WITH_FACTS: usize = 2048;
const SPARSE_FACTS: usize = 8;

/// When a search has this many trials yet to hear of, they are thinned to [`KEPT`] of the fastest, as many of the
/// latest, and as many of the rest. It hears of any other when it asks for that point.
const MOST_NEWS: usize = 12_000;
const KEPT: usize = 2000;

pub struct Proposals<'a> {
    sides: Vec<Side<'a>>,
    strategy: Strategy,
    /// For the fingerprint of each whole point that has been asked for or told, whether it has been told.
    tried: FxHashMap<u64, bool>,
    /// How many those were when the best points were last put together.
    united_at: usize,
    best_seconds: f64,
}

struct Side<'a> {
    part: &'a Part,
    search: Search<'a>,
    /// By the fingerprint of each point that has been told, its seconds.
    told: FxHashMap<u64, Option<f32>>,
    /// What the search has yet to hear of those.
    news: Vec<(Point, Observation)>,
    /// A point of the part that has passed, timed or not.
    passed: Option<Point>,
}

impl Side<'_> {
    /// A part has no times if its regions never run.
    fn best(&self) -> Option<Point> {
        self.search.best().map(|(point, _)| point).or(self.passed.as_ref()).cloned()
    }

    /// A point that has not been told. Times are kept from a search that has no use for them, since it ranks them.
    fn ask(&mut self, learns: bool) -> Option<Point> {
        loop {
            let point = self.search.ask()?;
            let Some(seconds) = self.told.get(&fingerprint(&point)) else { return Some(point) };
            let seconds = seconds.filter(|_| learns).map(f64::from);
            self.search.tell(point, Observation { seconds, ..Observation::default() });
        }
    }

    /// Puts this part's share of a whole point first in line, and returns true, unless that share has been told.
    fn postpone(&mut self, point: &Point) -> bool {
        let share = self.part.of(point);
        let is_open = !self.told.contains_key(&fingerprint(&share));
        if is_open {
            self.search.postpone(share);
        }
        is_open
    }
}

fn thin(news: &mut Vec<(Point, Observation)>) {
    let latest = news.split_off(news.len() - KEPT);
    let seconds = |(_, observation): &(Point, Observation)| observation.seconds.unwrap_or(f64::MAX);
    news.select_nth_unstable_by(KEPT, |a, b| seconds(a).total_cmp(&seconds(b)));
    let rest = news.split_off(KEPT);
    let stride = rest.len() / KEPT;
    news.extend(rest.into_iter().step_by(stride).chain(latest));
}

impl<'a> Proposals<'a> {
    /// `earlier` has, for each part, what another run says about its points.
    pub fn new(space: &Space, parts: &'a [Part], strategy: Strategy, seed: u64, earlier: Vec<Earlier>) -> Self {
        let side = |((part, earlier), number): ((&'a Part, _), u64)| {
            let starts = space.starts.iter().map(|start| part.of(start)).collect();
            let search = Search::new(strategy, &part.points, seed ^ (number << 48), starts, earlier);
            Side { part, search, told: FxHashMap::default(), news: Vec::new(), passed: None }
        };
        let sides = parts.iter().zip(earlier).zip(0..).map(side).collect();
        Proposals { sides, strategy, tried: FxHashMap::default(), united_at: 0, best_seconds: f64::MAX }
    }

    pub fn learns(&self) -> bool {
        self.strategy.learns()
    }

    pub fn has_several_parts(&self) -> bool {
        self.sides.len() > 1
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.sides.iter().map(|side| side.part)
    }

    /// The names of the parameters that only fill steps which are off at `point`, or are for regions that never run.
    pub fn inactive_at(&self, point: &Point, runs: impl Fn(&String) -> bool) -> Vec<String> {
        let mut names = Vec::new();
        for part in self.parts() {
            if !part.names.iter().any(&runs) {
                names.extend(part.points.parameters().iter().map(|it| it.name.clone()));
                continue;
            }
            for (at, parameter) in part.points.parameters().iter().enumerate().filter(|(_, it)| it.values.len() > 1) {
                let mut other = part.of(point);
                other[at] = 1;
                names.extend((part.points.canonical(&other)[at] == 0).then(|| parameter.name.clone()));
            }
        }
        names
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
        let learns = self.learns();
        let fresh: Vec<Option<Point>> = self.sides.iter_mut().map(|side| side.ask(learns)).collect();
        self.sides.iter().try_for_each(|side| side.part.points.check())?;
        if fresh.iter().all(Option::is_none) {
            return Ok(None);
        }
        let known = |side: &Side| side.best().or_else(|| side.part.points.after(None));
        let shares = fresh.into_iter().zip(&self.sides).map(|(fresh, side)| fresh.or_else(|| known(side)));
        let point = shares.collect::<Option<_>>().map(|shares| self.join(shares));
        point.iter().for_each(|point| _ = self.note_asked(point));
        Ok(point)
    }

    /// The fastest point of each part, unless they have been tried together.
    pub fn union_of_best(&mut self) -> Option<Point> {
        self.sides.iter().find_map(|side| side.search.best())?;
        let point = self.join(self.sides.iter().map(Side::best).collect::<Option<_>>()?);
        self.united_at = self.tried.len();
        self.note_asked(&point).then_some(point)
    }

    /// Returns whether the point is new.
    fn note_asked(&mut self, point: &Point) -> bool {
        let before = self.tried.len();
        self.tried.entry(fingerprint(point)).or_insert(false);
        self.tried.len() > before
    }

    pub fn was_told(&self, point: &Point) -> bool {
        self.tried.get(&fingerprint(point)) == Some(&true)
    }

    /// Counts a point that another worker has taken as asked for.
    pub fn leave_to_others(&mut self, point: &Point) {
        self.note_asked(point);
        for side in &mut self.sides {
            if side.postpone(point) {
                side.search.ask();
            }
        }
    }

    /// Makes a point that another worker has let go of the next to be asked for, unless it has had its trial.
    pub fn take_back(&mut self, point: &Point) {
        if !self.was_told(point) {
            self.tried.remove(&fingerprint(point));
            self.sides.iter_mut().for_each(|side| _ = side.postpone(point));
        }
    }

    /// Hands what has been told to the searches.
    pub fn digest(&mut self) {
        for Side { search, news, .. } in &mut self.sides {
            std::mem::take(news).into_iter().for_each(|(point, observation)| search.tell(point, observation));
        }
    }

    /// `is_repeat` says that an earlier trial had the same code. [`Proposals::digest`] has to follow.
    pub fn tell(&mut self, mut point: Point, trial: &Record, is_repeat: bool) {
        let (is_whole, whole_key) = (!self.has_several_parts(), fingerprint(&point));
        let owner = |name: &str| self.sides.iter().position(|side| side.part.names.iter().any(|own| own == name));
        let culprit = trial.blamed.as_deref().and_then(owner);
        for (at, Side { part, search, told, news, passed }) in self.sides.iter_mut().enumerate() {
            let share = if is_whole { std::mem::take(&mut point) } else { part.of(&point) };
            let key = if is_whole { whole_key } else { fingerprint(&share) };
            if told.contains_key(&key) {
                continue;
            } else if culprit.is_some_and(|culprit| culprit != at) {
                search.postpone(share);
                continue;
            }
            let is_own =
                |name: &str| is_whole || part.names.iter().any(|own| Some(own.as_str()) == name.split('.').next());
            let has_facts = told.len() < TRIALS_WITH_FACTS || told.len() % SPARSE_FACTS == 0;
            let facts = trial.facts.iter().filter(|(name, _)| has_facts && is_own(name));
            let facts = facts.map(|(name, value)| (name.clone(), *value)).collect();
            let seconds = if is_whole { trial.score() } else { trial.score_in(&part.names) };
            *passed = passed.take().or_else(|| (trial.outcome == Outcome::Correct).then(|| share.clone()));
            told.insert(key, seconds.map(|it| it as f32));
            news.push((share, Observation { seconds, facts, is_repeat }));
            if news.len() == MOST_NEWS {
                thin(news);
            }
        }
        self.best_seconds = self.best_seconds.min(trial.score().unwrap_or(f64::MAX));
        self.tried.insert(whole_key, true);
    }
}
