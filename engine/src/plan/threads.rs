//! Puts the threads of the CPU on a loop.

use super::keys::{Key, Values};
use super::planner::{Carries, Nest, Planner, require};
use crate::math::Name;
use crate::recipe::Action;

pub static PARALLEL: Key = Key { name: "parallel", meaning: "Use threads.", values: Values::Switch(true) };

/// A loop with no more iterations than this adds little to the work of the loop around it.
const FEW_ITERATIONS: i64 = 64;

/// Whether the nest is one long loop that a loop around it repeats about as often as it is long, as along a row in a
/// step of a solver. The whole work then grows with the square of that length, so the loop is never long enough to repay
/// the start of threads.
pub fn is_too_little_for_threads(planner: &Planner, nest: &Nest) -> bool {
    if nest.depth == 0 {
        return false;
    }
    let shape = planner.shape(nest);
    let mut long = shape.loops.iter().filter(|name| !shape.has_at_most(name, FEW_ITERATIONS));
    let only = match (long.next(), long.next()) {
        (Some(only), None) => only,
        (first, _) => return first.is_none() && shape.loops.len() < 3,
    };
    let own = shape.bounded_by(only);
    let mut outer = shape.leaf.loops[..nest.depth].iter().map(|each| &each.name);
    outer.any(|name| own.contains(name) || !shape.bounded_by(name).is_disjoint(&own))
}

/// Runs the first of `candidates` on threads that can, preferring one that needs no private accumulators.
pub fn thread(planner: &mut Planner, nest: &Nest, candidates: &[Name], dynamic: bool) -> bool {
    let step = |name: &Name| vec![Action::Parallel { r#loop: name.clone(), dynamic }];
    planner.attempt(|planner| {
        let mut reducing = Vec::new();
        for name in candidates {
            match planner.after(nest, step(name)) {
                Some((next, Carries::Nothing)) => {
                    *planner = next;
                    return require(planner.keys.switch(&PARALLEL), "`parallel` is off");
                }
                Some(_) => reducing.push(name),
                None => {}
            }
        }
        let is_taken = reducing.into_iter().any(|name| planner.take_with_storage(nest, step(name)));
        require(is_taken && planner.keys.switch(&PARALLEL), "no loop runs on threads")
    })
}

/// Runs the tiles on each anti-diagonal of a band on threads, since they are independent.
pub fn wavefront(planner: &mut Planner, nest: &Nest, tiles: &[Name]) -> bool {
    let [first, second, ..] = tiles else { return false };
    planner.attempt(|planner| {
        planner.apply(nest.leaves.clone(), Action::Skew { r#loop: first.clone(), by: second.clone(), factor: 1 })?;
        require(thread(planner, nest, std::slice::from_ref(second), true), "the tiles form no wavefront")
    })
}
