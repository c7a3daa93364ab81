//! Strides and reuse in the main statement of a nest.

use super::planner::Nest;
use crate::ir::{Access, Array, Storage, Type};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names};
use crate::model::{Model, Statement, primed, priming};
use crate::schedule::{Leaf, Schedule};
use std::cmp::Reverse;

/// The main statement is the deepest; of those, one with a reduction, one in the interior and not at an edge,
/// and then the one with most references.
pub struct Shape {
    /// Its loops inside the nest, outermost first.
    pub loops: Vec<Name>,
    /// The distinct accesses to arrays of the statements in those loops, and whether each is written.
    pub accesses: Vec<(Access, bool)>,
    /// What it writes.
    pub target: Option<Access>,
    /// The widest type among the accesses.
    pub element: Type,
    /// The targets of the reductions in those loops.
    pub accumulators: Vec<Access>,
    pub leaf: Leaf,
    domain: Set,
    /// That of each access.
    arrays: Vec<Array>,
}

/// Whether the bounds of `statement` plainly leave this counter one or two values.
fn is_at_edge(statement: &Statement, counter: &Name) -> bool {
    let (lower, upper, _) = statement.domain.bounds_on(counter);
    let is_near =
        |low: &Index| upper.iter().any(|high| (high.clone() - low.clone()).as_constant().is_some_and(|it| it < 2));
    lower.iter().any(is_near)
}

impl Shape {
    pub fn of(model: &Model, schedule: &Schedule, nest: &Nest) -> Shape {
        let leaves = &schedule.leaves[nest.leaves.clone()];
        let weight = |leaf: &&Leaf| {
            let (statement, depth) = (&model.statements[leaf.statement], leaf.loops.len());
            let references = statement.references();
            let edges = statement.counters.iter().filter(|counter| is_at_edge(statement, counter)).count();
            (depth, references.iter().any(|it| it.reduction.is_some()), Reverse(edges), references.len())
        };
        let main = leaves.iter().rev().max_by_key(weight).expect("a nest has a leaf");
        let (mut accesses, mut accumulators): (Vec<(Access, bool)>, Vec<Access>) = (Vec::new(), Vec::new());
        for reference in leaves.iter().filter(|leaf| leaf.loops == main.loops).flat_map(|leaf| leaf.references(model)) {
            if reference.writes && reference.reduction.is_some() {
                accumulators.push(reference.access.clone());
            }
            match accesses.iter_mut().find(|(known, _)| *known == reference.access) {
                Some((_, is_written)) => *is_written |= reference.writes,
                None => accesses.push((reference.access, reference.writes)),
            }
        }
        let element = accesses.iter().map(|(access, _)| access.ty).max_by_key(|ty| ty.bytes()).unwrap_or(Type::F64);
        accesses.retain(|(access, _)| model.arrays[&access.array].storage != Storage::Temporary);
        let arrays = accesses.iter().map(|(access, _)| model.arrays[&access.array].clone()).collect();
        let target =
            main.references(model).into_iter().rfind(|reference| reference.writes).map(|reference| reference.access);
        Shape {
            loops: main.names()[nest.depth..].to_vec(),
            accesses,
            target,
            element,
            accumulators,
            leaf: main.clone(),
            domain: Set::new(&main.domain(model)),
            arrays,
        }
    }

    /// The step in elements of the access at `at` along the loop `name`, if it is a constant.
    pub fn stride(&self, at: usize, name: &str) -> Option<i64> {
        self.arrays[at].step(&self.accesses[at].0, name)
    }

    /// The loops, those first along which vector lanes or neighbouring threads would touch neighbouring elements.
    pub fn by_contiguity(&self) -> Vec<Name> {
        let score = |name: &Name| -> i64 {
            let of = |(at, (_, is_written)): (usize, &(Access, bool))| match self.stride(at, name) {
                Some(0) => 0,
                Some(1 | -1) => 2 + i64::from(*is_written),
                _ => -2 - i64::from(*is_written),
            };
            self.accesses.iter().enumerate().map(of).sum::<i64>() - if self.is_short(name) { 100 } else { 0 }
        };
        let mut ranked: Vec<Name> = self.loops.iter().rev().cloned().collect();
        ranked.sort_by_cached_key(|name| -score(name));
        ranked
    }

    /// Whether some access moves along the loop by other than a constant.
    pub fn gathers(&self, name: &str) -> bool {
        (0..self.accesses.len()).any(|at| self.stride(at, name).is_none())
    }

    /// Whether lanes along the loop would have to be stored one by one.
    pub fn scatters(&self, name: &str) -> bool {
        let is_spread = |at: usize| self.stride(at, name).is_none_or(|stride| stride.abs() > 1);
        (0..self.accesses.len()).any(|at| self.accesses[at].1 && is_spread(at))
    }

    /// Whether it reads some array at more than two places, as a stencil does.
    pub fn has_neighbours(&self, array: &Name) -> bool {
        self.accesses.iter().filter(|(access, _)| access.array == *array).count() > 2
    }

    pub fn runs_backwards(&self, name: &str) -> bool {
        (0..self.accesses.len()).filter_map(|at| self.stride(at, name)).map(i64::signum).sum::<i64>() < 0
    }

    /// Whether the statement writes the same element all along the loop.
    pub fn sums_over(&self, name: &str) -> bool {
        self.target.as_ref().is_some_and(|target| !target.mentions(name))
    }

    /// How many of the accesses that move along `inner` stay put along `name`.
    pub fn reuse(&self, name: &str, inner: &str) -> usize {
        self.accesses.iter().filter(|(access, _)| access.mentions(inner) && !access.mentions(name)).count()
    }

    /// Whether each access moves along both loops or along neither.
    pub fn move_together(&self, first: &str, second: &str) -> bool {
        self.accesses.iter().all(|(access, _)| access.mentions(first) == access.mentions(second))
    }

    /// The constant range of a loop, if it has one.
    pub fn range(&self, name: &str) -> Option<(i64, i64)> {
        self.domain.constant_range(&Index::var(name))
    }

    /// Whether the loop has only a few iterations at any size, as over a filter's taps.
    pub fn is_short(&self, name: &str) -> bool {
        self.range(name).is_some_and(|(low, high)| high - low < 8)
    }

    /// Whether the loop has at most `count` iterations wherever the other loops are.
    pub fn has_at_most(&self, name: &Name, count: i64) -> bool {
        let another = self.domain.to_cond().substitute(&priming([name]));
        let is_far = Cond::at_most(Index::var(name) + count, Index::var(&primed(name)));
        self.domain.and(&(another & is_far)).is_empty()
    }

    /// The sizes and the other loops in the bounds of a loop.
    pub fn bounded_by(&self, name: &Name) -> Names {
        let inner = &self.leaf.names()[self.leaf.position(name).map_or(0, |at| at + 1)..];
        let bounds = self.domain.shadow(inner).hull().to_cond().conjuncts().into_iter().filter(|it| it.mentions(name));
        bounds.flat_map(|bound| bound.vars()).filter(|other| other != name).collect()
    }

    /// Whether the bounds of one of its loops move with another.
    pub fn is_triangular(&self) -> bool {
        let bounds = self.domain.hull().to_cond().conjuncts();
        bounds.iter().any(|bound| self.loops.iter().filter(|name| bound.mentions(name)).count() > 1)
    }

    /// Whether the loops outside the nest leave the loop only one value.
    pub fn is_fixed(&self, name: &Name) -> bool {
        let alone = self.domain.shadow(self.loops.iter().filter(|other| *other != name));
        alone.solve(std::slice::from_ref(name)).is_some()
    }

    /// The loop's first value, if that is a constant.
    pub fn start(&self, name: &str) -> Option<i64> {
        match &self.domain.hull().to_cond().bounds_on(name).0[..] {
            [only] => only.as_constant(),
            _ => None,
        }
    }
}
