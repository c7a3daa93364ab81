//! CHiLL's `unroll`, which splits off the remainder and numbers the extra bodies.

use super::levels::{level_name, level_value};
use super::{Mark, Script};
use loopsmith_engine::scheduling::{Format, MAX_TILE, Set, Substitution};
use loopsmith_engine::{Cond, Index, Result, refuse};
use std::collections::BTreeSet;
use std::ops::Range;

/// How many `values` the variable `name` has, if that does not depend on the others.
pub fn constant_count(values: &Set, name: &str) -> Option<i64> {
    let (lower, upper) = values.bounds(name);
    Some((Index::least(upper) - Index::greatest(lower)).as_constant()? / values.stride(name).0 + 1)
}

/// How many copies of the body `unroll` makes when it is asked for `factor`, which may be 0 for all.
pub fn unrolled_copies(factor: i64, trips: Option<i64>) -> i64 {
    if factor == 0 { trips.unwrap_or(1) } else { factor.min(trips.unwrap_or(factor)) }
}

impl Script<'_> {
    /// The constant number of iterations of a loop, if it has one.
    pub(super) fn trips(&self, leaves: Range<usize>, level: usize) -> Option<i64> {
        constant_count(&self.space(leaves, |it| it <= level, &self.macros()), &level_name(level))
    }

    /// Holds in the whole runs of `length` iterations that a loop starts with.
    pub(super) fn in_whole_runs(&self, leaves: Range<usize>, level: usize, length: i64) -> Cond {
        let (values, name) = (self.space(leaves, |it| it <= level, &[].into()), level_name(level));
        let ((lower, upper), stride) = (values.bounds(&name), values.stride(&name).0);
        let (first, span) = (Index::greatest(lower), length * stride);
        let end = |last: Index| first.clone() + (last - first.clone() + stride).floor_div(span) * span;
        Cond::all(
            upper
                .into_iter()
                .map(|last| Cond::less(level_value(level), end(last)))
                .filter(|test| !values.implies(test)),
        )
    }

    pub(super) fn unroll(
        &mut self,
        number: usize,
        mut level: usize,
        factor: i64,
        cleanup: usize,
        extra: bool,
    ) -> Result<()> {
        // The levels of a block are unrolled already.
        if level > self.depth() && self.storage() == Some(Format::Bcsr) {
            return Ok(());
        }
        self.check_level(level)?;
        if self.has_named_levels {
            level += self.labels(number)?.iter().skip(level - 1).position(|label| !label.is_empty()).unwrap_or(0);
        }
        if !(0..=MAX_TILE).contains(&factor) || cleanup > level {
            refuse!("the factor is from 0 to {MAX_TILE}, and the level of the remainder from 0 to {level}");
        }
        let leaves = self.loop_of(number, level)?;
        let trips = self.trips(leaves.clone(), level);
        let (is_whole, factor) = (factor == 0, unrolled_copies(factor, trips));
        if factor <= 1 {
            return Ok(());
        }
        let (jams, whole) = (self.can_jam(leaves.clone(), level), self.in_whole_runs(leaves.clone(), level, factor));
        let macros = self.macros();
        if !self.space(leaves.clone(), |it| it <= level, &macros).implies(&whole.substitute(&macros)) {
            if cleanup > 0 && (cleanup..level).any(|it| whole.mentions(&level_name(it))) {
                refuse!("the size of the remainder changes inside level {cleanup}, so it cannot be split off there");
            }
            self.count += usize::from(trips.is_none());
            let rest = self.cut(number, if cleanup == 0 { level } else { cleanup }, &whole, true)?;
            let left = trips.map_or(factor - 1, |trips| trips % factor);
            for first in rest.take(usize::from(extra && left > 1)) {
                let leaves = self.loop_of(first, level)?;
                self.repeat(leaves, level, left, jams);
            }
        }
        let leaves = self.loop_of(number, level)?;
        if is_whole && self.has_named_levels {
            leaves.clone().for_each(|at| self.part_mut(at).levels[level - 1].label.clear());
        }
        self.repeat(leaves, level, factor, jams);
        Ok(())
    }

    /// Whether all statements of a loop have the same inner loops and domain, and no inner bound uses its level.
    fn can_jam(&self, leaves: Range<usize>, level: usize) -> bool {
        let (all, depth) = (Set::new(&self.instances(leaves.start)), self.schedule().shared_depth(leaves.clone()));
        let space = |keeps: &dyn Fn(usize) -> bool| self.space([leaves.start], keeps, &Substitution::new());
        let is_alike = |at: usize| {
            let own = Set::new(&self.instances(at));
            self.leaf(at).loops.len() == depth && own.is_subset(&all) && all.is_subset(&own)
        };
        leaves.clone().all(is_alike) && space(&|it| it <= level).intersect(&space(&|it| it != level)).is_subset(&all)
    }

    /// Notes the unrolling, and gives numbers to the extra bodies.
    fn repeat(&mut self, leaves: Range<usize>, level: usize, factor: i64, jams: bool) {
        let numbers = BTreeSet::from_iter(leaves.clone().map(|at| self.part(at).number));
        for number in numbers.iter().cycle().take(if jams { 1 } else { numbers.len() * (factor as usize - 1) }) {
            self.repeats.insert(self.count, *number);
            self.count += 1;
        }
        self.rebase(leaves.clone(), level);
        self.mark(leaves, level, Mark::Unroll { factor, jams });
    }
}
