//! What the GPU's schemes have in common: dealing the loops of a kernel out to blocks and threads.

use super::band::INNER;
use super::keys::{Key, Values};
use super::placement::place_arrays;
use super::planner::{Carries, Fit, Nest, Planner, require};
use super::register_tile::factor;
use super::shape::Shape;
use crate::ir::SWIZZLED_ROW;
use crate::machine::CUDA;
use crate::math::Name;
use crate::recipe::{Action, Factors, Mapping};

pub static BLOCK: Key = Key {
    name: "block",
    meaning: "The threads of a block along each axis, x last. A kernel with fewer axes keeps their number.",
    values: Values::Pairs(&[[16, 16], [8, 32], [4, 32], [8, 16], [16, 8], [16, 32], [2, 64], [1, 128], [8, 8]]),
};
pub static TILE_SUM: Key = Key {
    name: "tile_sum",
    meaning: "The terms of a sum in one tile, up to 64.",
    values: Values::Numbers(&[16, 8, 32, 64]),
};
pub static VECTORIZE: Key =
    Key { name: "vectorize", meaning: "Load and store 16 bytes at a time.", values: Values::Switch(true) };
pub static REDUCE: Key =
    Key { name: "reduce", meaning: "Allow a sum to be spread over threads and blocks.", values: Values::Switch(true) };
pub static SPLIT_SUM: Key = Key {
    name: "split_sum",
    meaning: "The terms of the sum that one block takes; 0 gives it all of them.",
    values: Values::Numbers(&[0, 256, 1024]),
};

pub const MOST_TERMS: i64 = 64;
pub const MOST_ITERATIONS: i64 = 1 << 20;

/// How a loop is dealt out in a block: each thread takes `own` iterations, in runs of `run` neighbouring ones.
#[derive(Clone)]
pub struct Axis {
    pub name: Name,
    pub threads: i64,
    pub own: i64,
    pub run: i64,
}

impl Axis {
    /// A thread takes `own` iterations, unless the plan's `tile` list says otherwise, in runs of up to `longest_run`.
    pub fn new(listed_tile: Option<i64>, name: &Name, threads: i64, own: i64, longest_run: i64) -> Axis {
        let listed = listed_tile.filter(|size| *size > 0).map(|size| (size + threads - 1) / threads);
        let own = listed.unwrap_or(own).clamp(1, MOST_ITERATIONS);
        let run = longest_run.min(own);
        Axis { name: name.clone(), threads, own, run: if own % run == 0 { run } else { 1 } }
    }
}

/// The loops that every statement of the nest has and that carry no more than `most`, the best for x first.
pub fn parallel_loops(planner: &Planner, nest: &Nest, most: Carries) -> Vec<Name> {
    let shape = planner.shape(nest);
    let is_common = |name: &Name| planner.leaves(nest).iter().all(|leaf| leaf.position(name).is_some());
    let is_fixed = |name: &Name| nest.leaves.clone().all(|at| planner.shape(&nest.only(at)).is_fixed(name));
    let can_run_at_once = |name: &Name| [Carries::Nothing, most].contains(&planner.carries(nest, &shape.loops, name));
    let mut loops = shape.by_contiguity();
    loops.retain(|name| is_common(name) && !is_fixed(name) && can_run_at_once(name));
    loops
}

/// `loops`, starting with the one that the key `inner` puts along x.
pub fn with_x_first(planner: &Planner, loops: &[Name]) -> Vec<Name> {
    let mut loops = loops.to_vec();
    let preferred = planner.keys.position(&INNER, loops.len().min(2)) % loops.len().max(1);
    loops.rotate_left(preferred);
    loops
}

/// The first `count` of `loops`, x first. The one that shares most operands with x comes next.
pub fn axes_among(shape: &Shape, loops: &[Name], count: usize) -> Vec<Name> {
    let mut mapped = loops[..count].to_vec();
    mapped[1..].sort_by_key(|name| std::cmp::Reverse(shape.reuse(name, &loops[0])));
    mapped
}

/// The threads along each of `count` axes, x first. A block with more axes than that keeps its number of threads.
pub fn threads(planner: &Planner, count: usize) -> Vec<i64> {
    let block: Vec<i64> = planner.keys.read(&BLOCK);
    let mut threads: Vec<i64> = block.iter().rev().map(|count| (*count).clamp(1, MOST_ITERATIONS)).collect();
    let spare: i64 = threads.split_off(count.min(threads.len())).into_iter().fold(1, i64::saturating_mul);
    threads.resize(count, 1);
    threads[0] = threads[0].saturating_mul(spare).min(MOST_ITERATIONS);
    threads
}

/// What the plan's `tile` list says of the loop `name`, if there is such a list.
pub fn listed_tile(planner: &Planner, nest: &Nest, shape: &Shape, name: &Name) -> Option<i64> {
    planner.keys.listed_tile(nest.depth, shape.loops.iter().position(|own| own == name)?, shape.loops.len())
}

/// The elements in the widest access along `name`, if some access is contiguous there.
pub fn vector(planner: &Planner, shape: &Shape, name: &Name) -> i64 {
    let is_contiguous = (0..shape.accesses.len()).any(|at| shape.stride(at, name) == Some(1));
    if is_contiguous && !shape.is_short(name) && planner.keys.switch(&VECTORIZE) {
        CUDA.access_bytes / shape.element.bytes()
    } else {
        1
    }
}

/// The tiles of the sums inside the loops `mapped`. They run outside a thread's own iterations, which lets the block
/// share operands and the thread keep results in registers.
pub fn sum_tiles(planner: &Planner, nest: &Nest, shape: &Shape, mapped: &[Name]) -> Factors {
    let sums: Vec<&Name> = shape.loops.iter().filter(|name| !mapped.contains(name) && shape.sums_over(name)).collect();
    // Of several sums, only the innermost long one is worth a tile.
    let tiled = sums.iter().rfind(|name| !shape.is_short(name)).copied();
    let size = |name: &Name| match listed_tile(planner, nest, shape, name) {
        Some(size) => size,
        None if Some(name) == tiled => planner.keys.number(&TILE_SUM).min(MOST_TERMS),
        None => 0,
    };
    sums.iter().map(|name| ((*name).clone(), size(name))).filter(|(_, size)| *size > 1).collect()
}

/// Tiles the `axes`, x first, and the `sums`, maps them, and places the arrays. `mapping` has the options.
pub fn map(
    planner: &mut Planner,
    nest: &Nest,
    shape: &Shape,
    axes: &[Axis],
    sums: &Factors,
    mut mapping: Mapping,
) -> Fit {
    let mapped: Vec<Name> = axes.iter().rev().map(|axis| axis.name.clone()).collect();
    let rest: Vec<Name> = shape.loops.iter().filter(|name| !mapped.contains(name)).cloned().collect();
    let size = |axis: &Axis| {
        let listed = listed_tile(planner, nest, shape, &axis.name).filter(|size| *size > 0);
        (axis.name.clone(), listed.unwrap_or(axis.threads * axis.own))
    };
    let sizes: Factors = axes.iter().map(size).chain(sums.clone()).collect();
    let steps = vec![Action::Permute([&mapped[..], &rest].concat()), Action::Tile(sizes)];
    require(planner.take(nest, steps), "its loops cannot be tiled")?;
    if !sums.is_empty() && rest.iter().all(|name| shape.sums_over(name)) {
        planner.take(nest, vec![Action::Permute([&rest[..], &mapped].concat())]);
    }

    mapping.grid = mapped.iter().map(|name| planner.tile_loop(nest, name)).collect();
    mapping.block = axes.iter().map(|axis| (axis.name.clone(), axis.threads)).collect();
    mapping.run = axes.iter().filter(|axis| axis.run > 1).map(|axis| (axis.name.clone(), axis.run)).collect();
    let grid = &planner.keys.given().grid;
    if !grid.is_empty() {
        mapping.blocks = (0..axes.len()).rev().map(|axis| grid.iter().rev().nth(axis).copied().unwrap_or(1)).collect();
    }
    let last_sum = shape.loops.iter().rev().find_map(|name| Some((name, *sums.get(name)?)));
    let most_unrolled = if mapping.warpgroups { SWIZZLED_ROW } else { 32 };
    let is_split = last_sum
        .is_some_and(|(name, size)| planner.attempt(|planner| map_with_split_sum(planner, nest, name, size, &mapping)));
    if !is_split {
        take_mapping(planner, nest, mapping)?;
    }
    if let Some((name, size)) = last_sum {
        planner.take(nest, vec![Action::Unroll(factor(name, size.min(most_unrolled)))]);
    }
    place_arrays(planner, nest);
    Ok(())
}

/// Maps with one more axis in the grid, over stretches of the sum `name`, whose tiles have `size`.
fn map_with_split_sum(planner: &mut Planner, nest: &Nest, name: &Name, size: i64, mapping: &Mapping) -> Fit {
    require(mapping.grid.len() < 3 && mapping.blocks.is_empty(), "the grid has no axis to spare")?;
    require(!planner.rules.exact, "sums may not be reordered")?;
    let (tiles, terms) = (planner.tile_loop(nest, name), planner.keys.number(&SPLIT_SUM));
    require(terms >= size, "each block takes the whole sum")?;
    require(planner.take(nest, vec![Action::Tile(factor(&tiles, terms / size))]), "the sum cannot be tiled")?;
    let grid: Vec<Name> = std::iter::once(planner.tile_loop(nest, &tiles)).chain(mapping.grid.clone()).collect();
    require(planner.take(nest, vec![Action::Permute(grid.clone())]), "the sum cannot go outermost")?;
    take_mapping(planner, nest, Mapping { grid, reduce: true, ..mapping.clone() })
}

fn take_mapping(planner: &mut Planner, nest: &Nest, mapping: Mapping) -> Fit {
    let (needs_accumulators, steps) = (mapping.reduce, vec![Action::Map(mapping)]);
    let is_taken = if needs_accumulators { planner.take_with_storage(nest, steps) } else { planner.take(nest, steps) };
    require(is_taken, "its loops cannot be mapped")?;
    require_one_kernel(planner, nest)
}

/// Loops of one name that were not one loop make kernels of their own, which must each be whole.
pub fn require_one_kernel(planner: &Planner, nest: &Nest) -> Fit {
    let is_whole = planner.rules.check_mapping(&planner.schedule, nest.leaves.clone()).is_ok();
    require(is_whole, "its statements do not fit one kernel")
}
