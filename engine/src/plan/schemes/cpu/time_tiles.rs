//! A stencil with a time loop: diamonds on threads, and within each a plan for every sweep.

use crate::math::Name;
use crate::plan::cpu::plan_nest;
use crate::plan::description::Description;
use crate::plan::diamonds::tile_time;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::threads::{PARALLEL, thread};
use std::collections::BTreeMap;

pub static SCHEME: Scheme = Scheme {
    name: "time_tiles",
    summary: "For a stencil with a time loop. A tile takes many steps while it is in the cache, and tiles in the shape \
              of diamonds run at once. Each sweep in a tile is planned as a `sweep`.",
    keys: &[&DIAMOND, &TILE_INNER, &TILE_OUTER, &PARALLEL],
    rank: Rank::Special,
    plan,
};

static DIAMOND: Key = Key {
    name: "diamond",
    meaning: "The width of a diamond for two axes and two arrays of doubles; 0 turns the scheme off. It is 8 times that \
              for one axis and a quarter for three, and narrower where each point has more bytes.",
    values: Values::Numbers(&[32, 16, 24, 48, 96, 192]),
};
static TILE_INNER: Key = Key {
    name: "tile_inner",
    meaning: "Half the length of a tile along the last axis.",
    values: Values::Numbers(&[1024, 64, 128, 256, 512, 4096]),
};
static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "Twice the size of a tile along the middle one of three axes.",
    values: Values::Numbers(&[48, 8, 16, 32, 64, 128]),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let stencil = about.stencil.as_ref().ok_or(Unfit("it has no time loop"))?;
    require(!nest.is_threaded, "a loop around it has the threads")?;
    require(!planner.keys.is_zero(&DIAMOND), "`diamond` is 0")?;
    let keys = planner.keys.clone();
    let width = keys.number(&DIAMOND) * [128, 16, 4][stencil.axes.len().min(3) - 1] / bytes_at_point(planner, nest);
    let size = |after: usize| if after > 0 { keys.number(&TILE_OUTER) / 2 } else { 2 * keys.number(&TILE_INNER) };
    let tiles = tile_time(planner, nest, stencil, width, size)?;
    thread(planner, nest, &[tiles.side_by_side], true);

    let depth = planner.leaves(nest)[0].position(&stencil.time).ok_or(Unfit("it has no time loop"))?;
    planner.keys.fix(&TILE_INNER, 0);
    planner.keys.fix(&TILE_OUTER, 0);
    planner.keys.given_mut().tile.clear();
    planner.each(planner.inner_nests(&Nest { depth, ..nest.threaded(true) }), plan_nest);
    Ok(())
}

/// The bytes of all arrays at one point of the grid. A tile takes as much of the cache whatever they are.
fn bytes_at_point(planner: &Planner, nest: &Nest) -> i64 {
    let grids = planner.references(nest).map(|it| it.access).filter(|access| access.subscripts.len() > 1);
    let arrays: BTreeMap<Name, i64> = grids.map(|access| (access.array, access.ty.bytes())).collect();
    if arrays.is_empty() { 16 } else { arrays.values().sum() }
}
