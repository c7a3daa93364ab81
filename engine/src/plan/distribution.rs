//! Splits a loop around several statements into as many loops as their dependences allow.

use super::keys::{Key, Values};
use super::planner::{Fit, Nest, Planner, require};
use crate::ir::Storage;
use crate::math::{Name, components};
use crate::recipe::Action;
use crate::schedule::Leaf;
use std::ops::Range;

pub static DISTRIBUTE: Key = Key {
    name: "distribute",
    meaning: "Split a loop around several statements, so that each part gets its own scheme.",
    values: Values::Switch(true),
};

/// Sorting takes a test for each pair of statements.
const MAX_SORTED: usize = 10;

/// Where a loop is not to be split, although that would be legal.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// Whether two neighbours are better off in one loop.
    pub belong_together: &'a dyn Fn(&Leaf, &Leaf) -> bool,
    /// A temporary that is passed from one part to another gains a dimension. It may have this many before.
    pub temporary_rank: usize,
}

/// As [`distribute`], unless the key `distribute` is off.
pub fn distribute_if_wanted(planner: &mut Planner, nest: &Nest, limits: Limits) -> Vec<Nest> {
    let mut next = planner.clone();
    let parts = distribute(&mut next, nest, limits);
    if next.steps.len() == planner.steps.len() || !planner.keys.switch(&DISTRIBUTE) {
        return vec![nest.clone()];
    }
    *planner = next;
    parts
}

/// Splits the outermost loop of `nest` wherever that is legal and within `limits`. Returns the parts.
pub fn distribute(planner: &mut Planner, nest: &Nest, limits: Limits) -> Vec<Nest> {
    let is_sorted_first = planner.attempt(|planner| {
        sort_by_dependences(planner, nest)?;
        cut(planner, nest, limits);
        require(planner.is_legal(nest), "its statements cannot change places")
    });
    if !is_sorted_first {
        cut(planner, nest, limits);
    }
    let parts = planner.schedule.children(nest.leaves.clone(), nest.depth);
    parts.into_iter().map(|leaves| nest.with_leaves(leaves)).collect()
}

/// Moves each statement behind those that must precede it.
fn sort_by_dependences(planner: &mut Planner, nest: &Nest) -> Fit {
    require((3..=MAX_SORTED).contains(&nest.leaves.len()), "it has too few or too many statements to sort")?;
    let must_precede = |early: usize, late: usize| !planner.can_precede(late, early, nest.depth);
    let order = components(nest.leaves.clone().map(|at| vec![at]).collect(), must_precede).concat();
    require(!order.is_sorted(), "its statements are in order")?;
    let names = order.iter().map(|at| planner.schedule.leaves[*at].name.clone()).collect();
    planner.apply(nest.leaves.clone(), Action::Order(names))
}

fn cut(planner: &mut Planner, nest: &Nest, limits: Limits) {
    let name = planner.leaves(nest)[0].loops[nest.depth].name.clone();
    let mut start = nest.leaves.start;
    for cut in nest.leaves.clone().skip(1) {
        let (before, after) = (start..cut, cut..nest.leaves.end);
        let leaves = &planner.schedule.leaves;
        if (limits.belong_together)(&leaves[cut - 1], &leaves[cut]) {
            continue;
        }
        let used_later = temporaries(planner, after.clone());
        let grows_too_much = |array: &Name| {
            used_later.contains(array) && planner.rules.model.arrays[array].rank() > limits.temporary_rank
        };
        let is_forward = |early: usize| after.clone().all(|late| planner.can_precede(early, late, nest.depth));
        if !temporaries(planner, before.clone()).iter().any(grows_too_much) && before.clone().all(is_forward) {
            planner.attempt(|planner| planner.apply(after, Action::Distribute(name.clone())));
            start = cut;
        }
    }
}

fn temporaries(planner: &Planner, leaves: Range<usize>) -> Vec<Name> {
    let model = planner.rules.model;
    let references = planner.schedule.leaves[leaves].iter().flat_map(|it| model.statements[it.statement].references());
    references.map(|it| it.access.array).filter(|array| model.arrays[array].storage == Storage::Temporary).collect()
}

/// Orders the leaves of `nest` by their `ranks`, and gives those of each rank loops of their own. Returns these groups.
pub fn regroup(planner: &mut Planner, nest: &Nest, ranks: &[usize]) -> Fit<Vec<Nest>> {
    let names = planner.leaves(nest).iter().map(|leaf| leaf.name.clone());
    let mut ranked: Vec<(usize, Name)> = ranks.iter().copied().zip(names).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    planner.apply(nest.leaves.clone(), Action::Order(ranked.iter().map(|(_, name)| name.clone()).collect()))?;
    let (mut groups, mut start) = (Vec::new(), nest.leaves.start);
    for group in ranked.chunk_by(|first, second| first.0 == second.0) {
        if start > nest.leaves.start {
            let outermost = planner.schedule.leaves[start].loops[nest.depth].name.clone();
            planner.apply(start..nest.leaves.end, Action::Distribute(outermost))?;
        }
        groups.push(nest.with_leaves(start..start + group.len()));
        start += group.len();
    }
    Ok(groups)
}
