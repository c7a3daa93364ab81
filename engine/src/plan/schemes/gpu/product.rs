//! A sum inside at least two parallel loops. Each thread keeps a tile of results in registers, and the block shares the
//! operands through shared memory.

use crate::machine::CUDA;
use crate::math::Name;
use crate::plan::band::INNER;
use crate::plan::description::Description;
use crate::plan::kernel::{
    self, Axis, BLOCK, SPLIT_SUM, TILE_SUM, VECTORIZE, axes_among, listed_tile, sum_tiles, threads, with_x_first,
};
use crate::plan::keys::{Key, Values};
use crate::plan::placement::{BROADCAST, PACK, STAGES};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::shape::Shape;
use crate::recipe::{Factors, Mapping};

pub static SCHEME: Scheme = Scheme {
    name: "product",
    summary: "For a sum inside at least two parallel loops, such as a matrix product or a convolution. Each thread \
              keeps a tile of results in registers, and the block shares the operands through shared memory.",
    keys: &[
        &INNER,
        &BLOCK,
        &ROWS,
        &COLUMNS,
        &TILE_SUM,
        &WARP_WIDTH,
        &RESIDENT,
        &STAGES,
        &SPLIT_SUM,
        &VECTORIZE,
        &PACK,
        &BROADCAST,
    ],
    rank: Rank::General,
    plan,
};

pub static ROWS: Key =
    Key { name: "rows", meaning: "The rows of results that a thread keeps.", values: Values::Numbers(&[8, 1, 2, 4]) };
pub static COLUMNS: Key = Key {
    name: "columns",
    meaning: "The columns of results that a thread keeps.",
    values: Values::Guessed(|_, element| (32 / element.bytes()).min(8), &[1, 2, 4, 8]),
};
static WARP_WIDTH: Key = Key {
    name: "warp",
    meaning: "The lanes of a warp along x; with 0 a warp takes the threads row by row.",
    values: Values::Numbers(&[8, 0, 4]),
};
pub static RESIDENT: Key = Key {
    name: "resident",
    meaning: "The blocks that a multiprocessor must have registers for; 0 leaves that to the compiler.",
    values: Values::Numbers(&[0, 2, 3]),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let (shape, parallel) = (&about.shape, result_loops(planner, nest, about)?);
    for count in (2..=parallel.len().min(3)).rev() {
        let mapped = axes_among(shape, &parallel, count);
        let axes = axes(planner, nest, shape, &mapped);
        let tiled =
            (sum_tiles(planner, nest, shape, &mapped), Mapping { warp: warp(planner, &axes), ..options(planner) });
        for (sums, mapping) in [tiled, (Factors::new(), Mapping::default())] {
            if planner.attempt(|planner| kernel::map(planner, nest, shape, &axes, &sums, mapping)) {
                return Ok(());
            }
        }
    }
    Err(Unfit("its loops cannot be mapped"))
}

/// The parallel loops around the sum, x first.
pub fn result_loops(planner: &Planner, nest: &Nest, about: &Description) -> Fit<Vec<Name>> {
    let (shape, parallel) = (&about.shape, about.parallel_loops(planner, nest));
    require(shape.loops.iter().any(|name| shape.sums_over(name) && !parallel.contains(name)), "it has no sum")?;
    require(parallel.len() > 1, "it has fewer than two parallel loops")?;
    Ok(with_x_first(planner, parallel))
}

/// How the loops `mapped` are dealt out, x first.
pub fn axes(planner: &Planner, nest: &Nest, shape: &Shape, mapped: &[Name]) -> Vec<Axis> {
    // The register tile holds each of the sums.
    let rows = (planner.keys.number(&ROWS) / shape.accumulators.len().max(1) as i64).max(1);
    let own = [planner.keys.number(&COLUMNS), rows, 1];
    let runs = [kernel::vector(planner, shape, &mapped[0]), 1, 1];
    let axis = |(at, threads): (usize, i64)| {
        Axis::new(listed_tile(planner, nest, shape, &mapped[at]), &mapped[at], threads, own[at], runs[at])
    };
    threads(planner, mapped.len()).into_iter().enumerate().map(axis).collect()
}

/// Those of the `map` step that every kind of product has.
pub fn options(planner: &Planner) -> Mapping {
    Mapping { resident: Some(planner.keys.number(&RESIDENT)).filter(|blocks| *blocks > 0), ..Mapping::default() }
}

/// The lanes of a warp along x, if the block is made of whole warps of that shape.
fn warp(planner: &Planner, axes: &[Axis]) -> Option<i64> {
    let is_whole = |lanes: &i64| {
        *lanes > 0
            && CUDA.warp % lanes == 0
            && axes[0].threads % lanes == 0
            && axes[1].threads % (CUDA.warp / lanes) == 0
    };
    Some(planner.keys.number(&WARP_WIDTH)).filter(is_whole)
}
