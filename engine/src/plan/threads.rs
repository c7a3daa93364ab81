//! Puts the threads of the CPU on a loop.

use super::keys::{Key, Values};
use super::planner::{Carries, Nest, Planner, require};
use crate::math::Name;
use crate::recipe::Action;

pub static PARALLEL: Key = Key { name: "parallel", meaning: "Use threads.", values: Values::Switch(true) };

/// Runs the first of `candidates` on threads that can, preferring one that needs no private accumulators.
pub fn thread(planner: &mut Planner, nest: &Nest, candidates: &[Name], dynamic: bool) -> bool {
    let step = |name: &Name| vec![Action::Parallel { r#loop: name.clone(), dynamic }];
    let is_free = |name: &&Name| planner.after(nest, step(name)).is_some_and(|(_, it)| it == Carries::Nothing);
    let free = candidates.iter().find(is_free);
    planner.attempt(|planner| {
        let is_taken = match free {
            Some(name) => planner.take(nest, step(name)),
            None => candidates.iter().any(|name| planner.take_with_storage(nest, step(name))),
        };
        require(is_taken && planner.keys.switch(&PARALLEL), "no loop runs on threads")
    })
}

/// Runs the tiles on each anti-diagonal of a band on threads, since they are independent.
pub fn wavefront(planner: &mut Planner, nest: &Nest, tiles: &[Name]) -> bool {
    let [first, second, ..] = tiles else { return false };
    let skew = Action::Skew { r#loop: first.clone(), by: second.clone(), factor: 1 };
    planner.attempt(|planner| {
        let is_parallel = planner.take(nest, vec![skew]) && thread(planner, nest, std::slice::from_ref(second), true);
        require(is_parallel, "the tiles form no wavefront")
    })
}
