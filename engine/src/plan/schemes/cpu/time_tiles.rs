//! A stencil with a time loop: diamonds on threads, strips within each, and jammed rows of vectors within those.
//!
//! A diamond is wide, so that memory is passed over seldom. A *strip* is a few of its rows, which move back by the slope
//! in each step. It takes all steps of the diamond while it is in the second cache.

use crate::Machine;
use crate::ir::Type;
use crate::math::Name;
use crate::plan::band::VECTORIZE;
use crate::plan::cpu::plan_nest;
use crate::plan::description::Description;
use crate::plan::diamonds::{Dependences, make_diamonds, skew_forwards, tile_around_time};
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::register_tile::factor;
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::stencil::{Stencil, is_long};
use crate::plan::threads::PARALLEL;
use crate::recipe::Action;
use crate::schedule::Leaf;
use std::collections::BTreeMap;

pub static SCHEME: Scheme = Scheme {
    name: "time_tiles",
    summary: "For a stencil with a time loop, with any edges, periodic ones too. A tile takes many steps while it is in \
              the cache, and tiles in the shape of diamonds run at once.",
    keys: &[&DIAMOND, &TILE_OUTER, &TILE_OTHER, &TILE_INNER, &ROWS, &PLANES, &PARALLEL],
    rank: Rank::WithOwnTiles(&DIAMOND),
    plan,
};

static DIAMOND: Key = Key {
    name: "diamond",
    meaning: "The width of a diamond: in cache lines for one axis, in rows for two, and three times its planes for more. \
              0 turns the scheme off.",
    values: Values::Numbers(&[96, 24, 48, 192]),
};
static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "The rows or planes of a diamond that take all its steps together.",
    values: Values::Numbers(&[8, 4, 16]),
};
static TILE_OTHER: Key = Key {
    name: "tile_other",
    meaning: "The size of a tile along the middle one of three axes.",
    values: Values::Numbers(&[12, 4, 8, 24]),
};
static TILE_INNER: Key = Key {
    name: "tile_inner",
    meaning: "The length of a tile along the second of two axes.",
    values: Values::Guessed(longest_row, &[256, 1024, 8192]),
};
static ROWS: Key = Key {
    name: "stream",
    meaning: "With two axes, how many rows are computed together, sharing their loads.",
    values: Values::Numbers(&[4, 1, 2, 8]),
};
static PLANES: Key = Key {
    name: "stream",
    meaning: "With three axes, how many planes are computed together.",
    values: Values::Numbers(&[2, 1, 4]),
};

const CACHE_LINE: i64 = 64;

/// A strip with the row on each side of it, of three arrays, then just fits the second cache.
fn longest_row(machine: &Machine, element: Type) -> i64 {
    machine.cache_bytes[1] / 32 / element.bytes()
}

/// For each leaf by its name, the axes along which it is long. They all look short once they are tiled.
type LongAxes = BTreeMap<String, Vec<Name>>;

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let stencil = about.stencil.as_ref().ok_or(Unfit("it has no time loop"))?;
    require(!nest.is_threaded, "a loop around it has the threads")?;
    require(!planner.keys.is_zero(&DIAMOND), "`diamond` is 0")?;
    let mut nest = nest.clone();
    let mut dependences = Dependences::of_stencil(planner, &nest, stencil)?;
    if stencil.mirror().is_some_and(|mirror| dependences.wrap_around(&stencil.axes[0], &mirror)) {
        stencil.fold(planner, &mut nest)?;
        dependences = Dependences::of_stencil(planner, &nest, stencil)?;
    }
    let long_axes = long_axes(planner, &nest, &stencil.axes);
    let side_by_side = make_tiles(planner, &nest, stencil, &dependences)?;
    if planner.keys.switch(&PARALLEL) {
        planner.apply(nest.leaves.clone(), Action::Parallel { r#loop: side_by_side, dynamic: true })?;
    }
    // With many edges this takes most of the planner's time, so it is done only once.
    let carried = planner.rules.check_dependences(&planner.schedule, nest.leaves.clone());
    require(carried.is_ok_and(|sums| sums.is_empty()), "its dependences do not allow diamonds")?;

    let depth = planner.leaves(&nest)[0].position(&stencil.time).ok_or(Unfit("it has no time loop"))?;
    plan_step(planner, &Nest { depth, ..nest.threaded(true) }, &stencil.axes, &long_axes);
    Ok(())
}

fn long_axes(planner: &Planner, nest: &Nest, axes: &[Name]) -> LongAxes {
    let of = |leaf: &Leaf| axes.iter().filter(|axis| is_long(planner.rules.model, leaf, axis)).cloned().collect();
    planner.leaves(nest).iter().map(|leaf| (leaf.name.clone(), of(leaf))).collect()
}

/// Returns the loop over the diamonds that can run at once.
fn make_tiles(planner: &mut Planner, nest: &Nest, stencil: &Stencil, dependences: &Dependences) -> Fit<Name> {
    let Stencil { time, axes, .. } = stencil;
    let diamond = planner.keys.number(&DIAMOND);
    let width = match axes.len() {
        1 => diamond * CACHE_LINE / planner.shape(nest).element.bytes(),
        2 => diamond,
        _ => diamond / 3,
    };
    let side_by_side = make_diamonds(planner, nest, stencil, dependences, width, 1)?;
    let Some(second) = axes.get(1) else { return Ok(side_by_side) };
    // A periodic axis stays whole, and so do the later axes, whose rows are short.
    if dependences.are_near(second) {
        let size = planner.keys.number(if axes.len() == 2 { &TILE_INNER } else { &TILE_OTHER });
        if size > 0 {
            skew_forwards(planner, nest, time, second, dependences)?;
            tile_around_time(planner, nest, stencil, second, size)?;
        }
    }
    let strip = planner.keys.number(&TILE_OUTER);
    if strip > 0 {
        tile_around_time(planner, nest, stencil, &axes[0], strip)?;
    }
    Ok(side_by_side)
}

/// Plans the sweeps in one iteration of the time loop, which is the outermost of `step`.
fn plan_step(planner: &mut Planner, step: &Nest, axes: &[Name], long_axes: &LongAxes) {
    // The interior gets loops of its own, but keeps the edges at the ends of its rows, which use the same cache lines.
    let across = &axes[..axes.len() - 1];
    for sweep in planner.inner_nests(step) {
        if across.len() > 1 && planner.shared_loops(&sweep).len() < across.len() {
            planner.take(&sweep, across.iter().rev().skip(1).cloned().map(Action::Distribute).collect());
        }
    }
    // Other schemes get the interiors that are more than plain rows, and must not tile them again.
    planner.keys.fix(&TILE_INNER, 0);
    planner.keys.fix(&TILE_OUTER, 0);
    planner.keys.given_mut().tile.clear();
    let most = long_axes.values().map(Vec::len).max().unwrap_or(0);
    planner.each(planner.inner_nests(step), |planner, sweep| {
        let is_interior = planner.leaves(&sweep).iter().any(|leaf| long_axes[&leaf.name].len() == most);
        let has_vectors = planner.attempt(|planner| put_rows_on_vectors(planner, &sweep, axes, long_axes));
        if is_interior && has_vectors {
            jam_rows(planner, &sweep, axes);
        } else if is_interior {
            plan_nest(planner, sweep);
        }
    });
}

fn put_rows_on_vectors(planner: &mut Planner, sweep: &Nest, axes: &[Name], long_axes: &LongAxes) -> Fit {
    let (across, along) = (&axes[..axes.len() - 1], &axes[axes.len() - 1]);
    require(planner.keys.allows(&VECTORIZE), "`vectorize` is off")?;
    require(planner.shared_loops(sweep).starts_with(across), "its statements are in different rows")?;
    let inside = sweep.inside(across.len());
    let mut rows = planner.schedule.children(sweep.leaves.clone(), inside.depth);
    rows.retain(|row| planner.schedule.leaves[row.clone()].iter().any(|leaf| long_axes[&leaf.name].contains(along)));
    require(!rows.is_empty(), "its rows are short")?;
    for row in rows.into_iter().map(|leaves| inside.with_leaves(leaves)) {
        let shape = planner.shape(&row);
        let mut steps = Vec::from_iter(shape.runs_backwards(along).then(|| Action::Reverse(along.clone())));
        steps.push(Action::Simd { r#loop: along.clone(), width: Some(planner.width(&shape)), stream: false });
        require(!shape.scatters(along) && planner.take(&row, steps), "its rows cannot run on vectors")?;
    }
    Ok(())
}

/// Along the outermost axis alone, so that with three axes each plane remains one stream for the prefetcher.
fn jam_rows(planner: &mut Planner, sweep: &Nest, axes: &[Name]) {
    if axes.len() == 1 || planner.shape(sweep).loops != axes {
        return;
    }
    let rows = planner.keys.number(if axes.len() == 2 { &ROWS } else { &PLANES });
    if rows > 1 {
        planner.take(sweep, vec![Action::UnrollAndJam(factor(&axes[0], rows))]);
    }
}
