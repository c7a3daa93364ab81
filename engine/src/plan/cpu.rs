//! For the CPU: divides a region into nests, offers each to the schemes, and puts threads on the loops around the rest.
//!
//! Each function hands on to the next what its schemes do not take.

use super::description::streams;
use super::distribution::{Limits, distribute_if_wanted};
use super::fusion::{FUSE, fuse_streams};
use super::keys::{Key, Values};
use super::planner::{Carries, Nest, Planner};
use super::scheme::{choose, reject_all};
use super::schemes::cpu::{FOR_BANDS, FOR_CONSUMERS, FOR_PARTS, FOR_WHOLE_NESTS};
use super::shape::Shape;
use super::{band, threads};
use crate::math::Name;
use crate::recipe::{Action, Factors};
use crate::schedule::Leaf;

pub static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "The tile size of loops that several inner nests share.",
    values: Values::Numbers(&[48, 8, 16, 32, 128]),
};

/// The last nest goes first, since it may take in those that compute its inputs.
pub fn plan_region(planner: &mut Planner, nests: Vec<Nest>) {
    planner.unplanned = fuse_streams(planner, nests);
    while let Some(last) = planner.unplanned.pop() {
        if planner.has_loops(&last) {
            planner.enter(&last);
            choose(planner, last, FOR_CONSUMERS, plan_nest);
        }
    }
}

pub fn plan_nest(planner: &mut Planner, nest: Nest) {
    planner.enter(&nest);
    choose(planner, nest, FOR_WHOLE_NESTS, divide);
}

fn divide(planner: &mut Planner, nest: Nest) {
    let shape = planner.shape(&nest);
    if is_batch(planner, &nest, &shape)
        && planner.keys.switch(&FUSE)
        && (nest.is_threaded || threads::thread(planner, &nest, &shape.loops[..1], true))
    {
        return planner.each(planner.inner_nests(&nest.threaded(true)), plan_nest);
    }
    let (model, keys) = (planner.rules.model, planner.keys.clone());
    let belong_together = |first: &Leaf, second: &Leaf| {
        let shares_stream = || streams(model, first).iter().any(|it| streams(model, second).contains(it));
        first.loops == second.loops || (shares_stream() && keys.switch(&FUSE))
    };
    // A contraction is worth a buffer of one row for the temporaries around it.
    let is_deep_sum = shape.loops.len() > 2 && !shape.accumulators.is_empty();
    let temporary_rank = if is_deep_sum { nest.depth + 1 + nest.depth.min(1) } else { 0 };
    let parts = distribute_if_wanted(planner, &nest, Limits { belong_together: &belong_together, temporary_rank });
    planner.each(parts, plan_part);
}

/// Whether each iteration of the outermost loop is a whole contraction on data of its own, which then stays in cache.
fn is_batch(planner: &Planner, nest: &Nest, shape: &Shape) -> bool {
    let outermost = &shape.loops[0];
    shape.loops.iter().filter(|name| !shape.is_short(name)).count() > 3
        && !planner.keys.has_tile_list()
        && shape.accesses.iter().all(|(access, _)| access.mentions(outermost))
        && planner.carries(nest, std::slice::from_ref(outermost), outermost) == Carries::Nothing
}

/// For a nest that is divided as far as it will be.
pub fn plan_part(planner: &mut Planner, nest: Nest) {
    planner.enter(&nest);
    let nest = nest.threaded(nest.is_threaded || threads::is_too_little_for_threads(planner, &nest));
    choose(planner, nest, FOR_PARTS, plan_band);
}

fn plan_band(planner: &mut Planner, nest: Nest) {
    let mut banded = planner.clone();
    match band::make_band(&mut banded, &nest) {
        Ok(()) => {
            *planner = banded;
            choose(planner, nest, FOR_BANDS, plan_outer_loops);
        }
        Err(unfit) => {
            reject_all(planner, &nest, FOR_BANDS, unfit);
            plan_outer_loops(planner, nest);
        }
    }
}

/// Puts threads on the outermost loops if they allow it, and plans the nests inside.
fn plan_outer_loops(planner: &mut Planner, mut nest: Nest) {
    let (loops, shared) = (planner.shape(&nest).loops, planner.shared_loops(&nest));
    let is_deep = loops.len() > 3 && planner.carries(&nest, &loops, &shared[0]) == Carries::Nothing;
    let is_threaded = nest.is_threaded
        || (!is_deep && tile_shared_loops(planner, &mut nest, &shared))
        || threads::thread(planner, &nest, &shared[..1], false);
    planner.each(planner.inner_nests(&nest.threaded(is_threaded)), plan_nest);
}

/// Tiles the loops that several inner nests share, and moves `nest` to the last tile loop. Returns whether they run on
/// threads.
fn tile_shared_loops(planner: &mut Planner, nest: &mut Nest, shared: &[Name]) -> bool {
    if planner.is_tiled(nest) {
        return false;
    }
    let Some(length) = (2..=shared.len()).rev().find(|length| planner.is_band(nest, &shared[..*length])) else {
        return false;
    };
    let (band, keys) = (&shared[..length], &planner.keys);
    let size = |at: usize| keys.listed_tile(nest.depth, at, length).unwrap_or_else(|| keys.number(&TILE_OUTER));
    let sizes: Factors = band.iter().enumerate().map(|(at, name)| (name.clone(), size(at))).collect();
    if sizes.values().any(|size| *size <= 1) || !planner.take(nest, vec![Action::Tile(sizes)]) {
        return false;
    }
    let tiles: Vec<Name> = band.iter().map(|name| planner.tile_loop(nest, name)).collect();
    let is_threaded = threads::thread(planner, nest, &tiles, true) || threads::wavefront(planner, nest, &tiles);
    nest.depth += tiles.len() - 1;
    is_threaded
}
