//! The points that meet a space's constraints: counting, sampling and listing them without ever storing them.

use super::circuit::{Circuit, Wires, used_by};
use super::{Constraint, Space};
use crate::expression::{Expression, UNDEFINED};
use loopsmith_engine::{Error, Result, Values};
use loopsmith_search::{Domain, Parameter, Point, Random};
use rand::RngExt;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};

/// How many values may be tried for a count that makes sampling exact, for one that the user has asked for, in
/// listing the next point, and in one search for a point from a random start.
const STEPS_TO_SAMPLE: u64 = 1 << 20;
const STEPS_TO_COUNT: u64 = 1 << 31;
const STEPS_TO_LIST: u64 = 1 << 28;
const STEPS_TO_SOLVE: u64 = 1 << 12;
const RESTARTS: u32 = 12;
const REJECTIONS: usize = 300;
/// For the counts that are remembered.
const MEMORY_BYTES: usize = 48 << 20;

/// Some or all of the parameters of a space, with the constraints among them.
pub struct Points {
    parameters: Vec<Parameter>,
    constraints: Vec<Constraint>,
    circuit: Circuit,
    /// The parameters in no constraint.
    free: Vec<usize>,
    /// The parameters that have an effect only where one of some conditions holds.
    conditional: Vec<(usize, Vec<Expression>)>,
    known: Values,
    counts: RefCell<Counts>,
    is_countable: OnceCell<bool>,
    failure: OnceCell<Error>,
}

/// For a level followed by the results that later levels read, how many ways there are to go on.
#[derive(Default)]
struct Counts {
    known: FxHashMap<Box<[u64]>, f64>,
    bytes: usize,
}

/// A walk through the tree of prefixes, in the order of the circuit.
struct Walk<'a> {
    points: &'a Points,
    point: Point,
    wires: Wires,
    steps_left: u64,
}

impl Space {
    pub fn points(&self) -> Points {
        self.points_of(&(0..self.parameters.len()).collect::<Vec<_>>())
    }

    /// No constraint or condition may join `chosen` to the other parameters.
    pub fn points_of(&self, chosen: &[usize]) -> Points {
        let parameters: Vec<Parameter> = chosen.iter().map(|at| self.parameters[*at].clone()).collect();
        let is_own = |it: &&Constraint| used_by(&it.test, &self.parameters).iter().all(|at| chosen.contains(at));
        let conditional = chosen.iter().enumerate().filter_map(|(own, at)| Some((own, self.conditions_of(*at)?)));
        let constraints = self.constraints.iter().filter(is_own).cloned().collect();
        Points::new(parameters, constraints, conditional.collect(), &self.known)
    }

    /// Refuses an empty space, at the first constraint that leaves nothing.
    pub fn any_point(&self, random: &mut Random) -> Result<Point> {
        let mut find = |constraints: &[Constraint]| {
            let points = Points::new(self.parameters.clone(), constraints.to_vec(), Vec::new(), &self.known);
            let point = points.draw(random);
            points.check().map(|()| point.ok_or(points.is_countable()))
        };
        let is_certain = match find(&self.constraints)? {
            Ok(point) => return Ok(point),
            Err(is_certain) => is_certain,
        };
        let counts: Vec<usize> = (1..self.constraints.len()).collect();
        let first = counts.partition_point(|count| matches!(find(&self.constraints[..*count]), Ok(Ok(_))));
        let verdict =
            if is_certain { "is empty: no point meets" } else { "seems empty: no point was found that meets" };
        let message = format!("the space {verdict} this constraint and those before it; loosen one");
        Err(Error::refused(message).at(self.constraints[first].place.clone()))
    }
}

impl Points {
    fn new(
        parameters: Vec<Parameter>,
        constraints: Vec<Constraint>,
        conditional: Vec<(usize, Vec<Expression>)>,
        known: &Values,
    ) -> Points {
        let circuit = Circuit::new(&parameters, &constraints.iter().map(|it| &it.test).collect::<Vec<_>>(), known);
        let free = (0..parameters.len()).filter(|at| !circuit.order.contains(at)).collect();
        let ((counts, is_countable, failure), known) = (Default::default(), known.clone());
        Points { parameters, constraints, circuit, free, conditional, known, counts, is_countable, failure }
    }

    /// The first constraint that could not be computed at some point. Such a point counts as not allowed.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The number of points, constraints apart.
    pub fn volume(&self) -> f64 {
        self.volume_of(&self.free) * self.volume_of(&self.circuit.order)
    }

    fn volume_of(&self, parameters: &[usize]) -> f64 {
        parameters.iter().map(|at| self.parameters[*at].values.len() as f64).product()
    }

    /// The number of allowed points, exact up to 2^53; `None` if counting them would take minutes.
    pub fn count(&self) -> Option<f64> {
        Some(self.count_within(STEPS_TO_COUNT)? * self.volume_of(&self.free))
    }

    fn count_within(&self, steps: u64) -> Option<f64> {
        self.walk(vec![0; self.parameters.len()], steps).map_or(Some(0.0), |mut walk| walk.count(0))
    }

    fn is_countable(&self) -> bool {
        let fits = || self.counts.borrow().bytes < MEMORY_BYTES;
        *self.is_countable.get_or_init(|| self.count_within(STEPS_TO_SAMPLE).is_some() && fits())
    }

    /// `None` if a constraint on the sizes alone is false.
    fn walk(&self, point: Point, steps_left: u64) -> Option<Walk<'_>> {
        let mut walk = Walk { points: self, point, wires: self.circuit.wires(), steps_left };
        walk.test(0, 0).then_some(walk)
    }

    fn any(&self, random: &mut Random) -> Point {
        self.parameters.iter().map(|parameter| random.random_range(0..parameter.values.len())).collect()
    }

    fn value_of(&self, point: &Point, name: &str) -> Option<serde_json::Value> {
        super::value_of(&self.parameters, &self.known, point, name)
    }

    #[cold]
    fn fail(&self, constraint: usize, point: &Point) {
        self.failure.get_or_init(|| {
            let Constraint { test, place } = &self.constraints[constraint];
            let why = test.holds(&|name| self.value_of(point, name)).err().unwrap_or(UNDEFINED.to_owned());
            Error::refused(format!("this constraint fails: {why}")).at(place.clone())
        });
    }
}

impl Walk<'_> {
    /// The parameter that follows `level`, and its number of values.
    fn next(&self, level: usize) -> Option<(usize, usize)> {
        self.points.circuit.order.get(level).map(|at| (*at, self.points.parameters[*at].values.len()))
    }

    #[inline]
    fn test(&mut self, level: usize, choice: usize) -> bool {
        self.points.circuit.set(level, choice, &mut self.wires).unwrap_or_else(|constraint| {
            self.points.fail(constraint, &self.point);
            false
        })
    }

    /// Gives the parameter that follows `level` a value, and tells whether the constraints so far hold.
    #[inline]
    fn choose(&mut self, level: usize, choice: usize) -> bool {
        self.point[self.points.circuit.order[level]] = choice;
        self.test(level + 1, choice)
    }

    fn state(&self, level: usize) -> Box<[u64]> {
        let live = self.points.circuit.levels[level].live.iter();
        // The hash needs the low bits to differ, and those of small whole numbers are all 0.
        [level as u64].into_iter().chain(live.map(|gate| self.wires[*gate].to_bits().swap_bytes())).collect()
    }

    fn remember(&self, state: Box<[u64]>, count: f64) {
        let mut counts = self.points.counts.borrow_mut();
        if counts.bytes < MEMORY_BYTES {
            counts.bytes += 64 + size_of_val(&*state);
            counts.known.insert(state, count);
        }
    }

    /// The ways to complete the prefix that ends at `level`; `None` when the steps run out.
    fn count(&mut self, level: usize) -> Option<f64> {
        let Some((_, values)) = self.next(level) else { return Some(1.0) };
        let (points, mut count) = (self.points, 0.0);
        self.steps_left = self.steps_left.checked_sub(values as u64)?;
        // Trying the few values of the last parameter is quicker than looking them up.
        if level + 1 == points.circuit.order.len() && values <= 32 {
            return Some((0..values).filter(|choice| self.choose(level, *choice)).count() as f64);
        }
        let state = self.state(level);
        if let Some(count) = points.counts.borrow().known.get(&state) {
            return Some(*count);
        } else if let Some(holds) = points.circuit.foresee(level, &self.wires) {
            return Some(f64::from(holds) * points.volume_of(&points.circuit.order[level..]));
        }
        for choice in 0..values {
            count += if self.choose(level, choice) { self.count(level + 1)? } else { 0.0 };
        }
        self.remember(state, count);
        Some(count)
    }

    /// Completes the point so that each allowed one has the same chance.
    fn sample(mut self, random: &mut Random) -> Option<Point> {
        for level in 0..self.points.circuit.order.len() {
            let mut left = random.random::<f64>() * self.count(level)?;
            (0..self.next(level)?.1).find(|choice| {
                left -= if self.choose(level, *choice) { self.count(level + 1).unwrap_or(0.0) } else { 0.0 };
                left < 0.0
            })?;
        }
        Some(self.point)
    }

    /// Finds the first allowed completion. Each parameter tries its value in `wanted` first, and then the later ones
    /// and the earlier ones by turns. `None` when the steps run out.
    fn solve(&mut self, level: usize, wanted: &Point, kept: Option<usize>) -> Option<bool> {
        let Some((parameter, values)) = self.next(level) else { return Some(true) };
        let (state, from) = (self.state(level), wanted[parameter]);
        let is_dead_end = self.points.counts.borrow().known.get(&state) == Some(&0.0);
        if is_dead_end || self.points.circuit.foresee(level, &self.wires) == Some(false) {
            return Some(false);
        }
        let outward = (1..values).flat_map(|by| [from + by, from.wrapping_sub(by)]).filter(|it| *it < values);
        for choice in [from].into_iter().chain(outward.take_while(|_| kept != Some(parameter))) {
            self.steps_left = self.steps_left.checked_sub(1)?;
            if self.choose(level, choice) && self.solve(level + 1, wanted, kept)? {
                return Some(true);
            }
        }
        if kept.is_none() {
            self.remember(state, 0.0);
        }
        Some(false)
    }

    /// Moves the constrained parameters from `level` on to the next allowed values.
    fn advance(&mut self, level: usize, first: &Point) -> Option<bool> {
        let Some((parameter, values)) = self.next(level) else { return Some(false) };
        let now = self.point[parameter];
        if self.choose(level, now) && self.advance(level + 1, first)? {
            return Some(true);
        }
        for choice in now + 1..values {
            if self.choose(level, choice) && self.solve(level + 1, first, None)? {
                return Some(true);
            }
        }
        Some(false)
    }
}

impl Domain for Points {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn allows(&self, point: &Point) -> bool {
        let mut levels = self.circuit.order.iter().enumerate();
        self.walk(point.clone(), 0).is_some_and(|mut walk| levels.all(|(level, at)| walk.choose(level, point[*at])))
    }

    /// Each point has the same chance, unless the allowed ones are both rare and too entangled to count.
    fn draw(&self, random: &mut Random) -> Option<Point> {
        if let Some(point) = (0..REJECTIONS / 10).map(|_| self.any(random)).find(|point| self.allows(point)) {
            return Some(point);
        } else if self.is_countable() {
            return self.walk(self.any(random), u64::MAX)?.sample(random);
        }
        let lucky = (0..REJECTIONS).map(|_| self.any(random)).find(|point| self.allows(point));
        lucky.or_else(|| {
            (0..RESTARTS).find_map(|restart| {
                let wanted = self.any(random);
                let mut walk = self.walk(wanted.clone(), STEPS_TO_SOLVE << restart)?;
                walk.solve(0, &wanted, None)?.then_some(walk.point)
            })
        })
    }

    /// The parameters in no constraint change fastest, and of those the last.
    fn after(&self, point: Option<&Point>) -> Option<Point> {
        let first = vec![0; self.parameters.len()];
        let mut walk = self.walk(point.unwrap_or(&first).clone(), STEPS_TO_LIST)?;
        if point.is_none() {
            return walk.solve(0, &first, None)?.then_some(walk.point);
        }
        for at in self.free.iter().rev() {
            walk.point[*at] = (walk.point[*at] + 1) % self.parameters[*at].values.len();
            if walk.point[*at] != 0 {
                return Some(walk.point);
            }
        }
        walk.advance(0, &first)?.then_some(walk.point)
    }

    fn canonical(&self, point: &Point) -> Point {
        let (mut canonical, mut last) = (point.clone(), None);
        let holds = |condition: &Expression| condition.holds(&|name| self.value_of(point, name)).unwrap_or(true);
        for (at, conditions) in &self.conditional {
            // The parameters of one step stand together and share its condition.
            let known = last.filter(|(own, _)| *own == conditions);
            if !last.insert(known.unwrap_or_else(|| (conditions, conditions.iter().any(holds)))).1 {
                canonical[*at] = 0;
            }
        }
        canonical
    }

    fn mend(&self, point: &Point, kept: usize, _: &mut Random) -> Option<Point> {
        let mut walk = self.walk(point.clone(), STEPS_TO_SOLVE / 16)?;
        walk.solve(0, point, Some(kept))?.then_some(walk.point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use std::collections::{HashMap, HashSet};

    fn space(parameters: &str, constraints: &str, recipe: &str) -> Space {
        let text = format!("parameters: {{{parameters}}}\nconstraints: [{constraints}]\nrecipe: [{recipe}]");
        let root = crate::yaml::parse("space.yaml", &text).unwrap();
        Space::read(&root, &root, loopsmith_engine::Target::Cpu).unwrap()
    }

    fn alike(count: usize, last: usize) -> String {
        (0..count).map(|at| format!("P{at}: {{from: 1, to: {last}}}, ")).collect()
    }

    fn joined(count: usize, operator: &str) -> String {
        (0..count).map(|at| format!("P{at}")).collect::<Vec<_>>().join(operator)
    }

    #[test]
    fn counting_and_listing_agree_with_evaluating_every_point() {
        let parameters =
            "A: {from: -3, to: 4}, F: [x, y], B: [0, 1, 2, 5], O: {permutations: [i, j, k]}, C: [0.5, 2, 40]";
        let constraints = [
            "A * B <= C",
            "B != 0 and A % B == 1",
            "B == 0 or A // B > -1, not A + C < 0",
            "\"O[B % 3] == 'i' or F == 'y'\"",
            "\"max(A, B, C) - abs(A - B) > 1\", C ** B < 100",
            "\"A in [B, C]\", \"O != ['i', 'j', 'k']\"",
            "A - B / C >= 1, A != B",
            "A + B > 100",
            "1 > 2",
        ];
        for constraints in constraints {
            let (all, space) = (space(parameters, "", "").points(), space(parameters, constraints, ""));
            let (points, list) = (space.points(), |points: &Points| {
                std::iter::successors(points.after(None), |last| points.after(Some(last))).collect::<Vec<_>>()
            });
            let holds = |point: &Point| {
                space.constraints.iter().all(|it| it.test.holds(&|name| all.value_of(point, name)).unwrap())
            };
            let (wanted, mut listed) = (list(&all).into_iter().filter(holds).collect::<Vec<_>>(), list(&points));
            listed.sort();
            assert_eq!(listed, wanted, "{constraints}");
            assert_eq!(space.points().count(), Some(wanted.len() as f64), "{constraints}");
        }
    }

    #[test]
    fn thirty_points_among_a_quadrillion_are_drawn_evenly() {
        let points = space(&alike(15, 10), &format!("{} == 16 or {0} == 149", joined(15, " + ")), "").points();
        assert_eq!((points.volume(), points.count()), (1e15, Some(30.0)));
        let (mut random, mut hits) = (Random::seed_from_u64(1), HashMap::new());
        (0..1500).for_each(|_| *hits.entry(points.draw(&mut random).unwrap()).or_insert(0) += 1);
        assert_eq!(hits.len(), 30);
        assert!(hits.iter().all(|(point, hits)| points.allows(point) && (25..80).contains(hits)));
    }

    #[test]
    fn a_space_too_entangled_to_count_is_still_sampled_and_mended() {
        let constraints = format!("{} == 40 * 16, {} % 1009 == 7", joined(16, " + "), joined(6, " * "));
        let points = space(&alike(16, 64), &constraints, "").points();
        let mut random = Random::seed_from_u64(1);
        let drawn: HashSet<Point> = (0..20).map(|_| points.draw(&mut random).unwrap()).collect();
        assert!(!points.is_countable() && drawn.len() == 20 && drawn.iter().all(|point| points.allows(point)));
        let mut moved = drawn.into_iter().min().unwrap();
        moved[7] ^= 1;
        assert!(points.mend(&moved, 7, &mut random).is_some_and(|it| it[..8] == moved[..8] && points.allows(&it)));
    }

    #[test]
    fn a_parameter_of_a_step_that_is_off_has_no_effect() {
        let recipe = "{tile: {i: T}, when: ON}, {unroll: {j: U}}";
        let points = space("ON: [true, false], T: [4, 8], U: [1, 2]", "", recipe).points();
        assert_eq!(points.canonical(&vec![1, 1, 1]), [1, 0, 1]);
        assert_eq!(points.canonical(&vec![0, 1, 1]), [0, 1, 1]);
    }
}
