//! A sum whose neighbouring results share operands: matrix products, convolutions, filters and all-pairs sums.
//!
//! A *register tile* of results, some rows by some vectors, stays in registers all through the sum. Around it are cache
//! tiles, for which the operands are packed into buffers in the order of their use.

use crate::Machine;
use crate::ir::{Access, Expr};
use crate::math::Name;
use crate::plan::band::{self, INNER, Roles, VECTORIZE, multiple};
use crate::plan::description::Description;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::register_tile::{self, factor, jam, packed_operands, place_for_results, take_copies};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::shape::Shape;
use crate::plan::threads::{PARALLEL, thread, wavefront};
use crate::recipe::{Action, Factors, Memory};

pub static SCHEME: Scheme = Scheme {
    name: "product",
    summary: "For a sum whose neighbouring results share operands, such as a matrix product or a convolution. A tile \
              of results stays in vector registers all through the sum, and the operands are packed in cache tiles.",
    keys: &[
        &INNER,
        &ROWS,
        &COLUMNS,
        &UNROLL,
        &TILE_INNER,
        &TILE_OUTER,
        &TILE_SUM,
        &TILE_OTHER,
        &PACK,
        &OUTER_FIRST,
        &PREFETCH,
        &VECTORIZE,
        &PARALLEL,
    ],
    rank: Rank::General,
    plan,
};

const FIRST_ROWS: i64 = 6;

pub static ROWS: Key =
    Key { name: "rows", meaning: "The rows of the register tile.", values: Values::Numbers(&[FIRST_ROWS, 1, 2, 4, 8]) };
pub static COLUMNS: Key = Key {
    name: "columns",
    meaning: "The vectors in each row of the register tile.",
    values: Values::Guessed(|machine, _| columns_that_fit(machine), &[1, 2, 3, 4]),
};
pub static UNROLL: Key =
    Key { name: "unroll", meaning: "How far the sum is unrolled.", values: Values::Numbers(&[1, 2, 4]) };
pub static TILE_INNER: Key = Key {
    name: "tile_inner",
    meaning: "The size of a cache tile along the vectors.",
    values: Values::Numbers(&[1024, 32, 64, 128, 256, 512, 4096]),
};
pub static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "The size of a cache tile along the rows.",
    values: Values::Guessed(|machine, _| height_that_fits(machine), &[4, 8, 16, 32, 64, 128]),
};
pub static TILE_SUM: Key = Key {
    name: "tile_sum",
    meaning: "The size of a cache tile along the sum.",
    values: Values::Guessed(|machine, _| depth_that_fits(machine), &[16, 64, 128, 256, 512]),
};
static TILE_OTHER: Key = Key {
    name: "tile_other",
    meaning: "The size of a cache tile along the further loops of a contraction in many dimensions.",
    values: Values::Numbers(&[8, 2, 4, 16, 64]),
};
pub static PACK: Key =
    Key { name: "pack", meaning: "Copy the operands into packed buffers.", values: Values::Switch(true) };
pub static OUTER_FIRST: Key = Key {
    name: "outer_first",
    meaning: "Put the tiles along the rows outermost, so that each thread packs its own operands.",
    values: Values::Switch(false),
};
static PREFETCH: Key = Key {
    name: "prefetch",
    meaning: "Fetch the results of a register tile while its sum runs.",
    values: Values::Switch(true),
};

/// Rows that only so many register tiles read do not repay their packing.
const FEW_USES: i64 = 4;

/// The results, one vector for each column and a broadcast must fit the registers.
fn columns_that_fit(machine: &Machine) -> i64 {
    machine.vector_registers / 8
}

/// A panel of the operand along the vectors stays in half the first cache.
fn depth_that_fits(machine: &Machine) -> i64 {
    (machine.cache_bytes[0] / 2 / (columns_that_fit(machine) * machine.vector_bytes)).clamp(128, 256)
}

/// A block of the operand along the rows stays in half the second cache.
fn height_that_fits(machine: &Machine) -> i64 {
    (machine.cache_bytes[1] / 2 / (depth_that_fits(machine) * 8) / FIRST_ROWS * FIRST_ROWS).clamp(24, 48)
}

/// The size of the register tile.
struct Registers {
    rows: i64,
    /// In vectors.
    columns: i64,
}

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let shape = &about.shape;
    require(about.sum.is_some(), "it has no sum")?;
    let lanes = band::lanes(planner, nest, about);
    require(!lanes.is_empty(), "no loop can run on vectors")?;
    let suited = lanes.iter().take_while(|inner| roles(about, inner).is_ok()).count();
    let roles = roles(about, &lanes[planner.keys.position(&INNER, suited) % lanes.len()])?;
    let registers = Registers {
        rows: if roles.outer.is_some() { planner.keys.number(&ROWS) } else { 1 },
        columns: planner.keys.number(&COLUMNS) * if roles.outer.is_none() && slides(shape, &roles) { 2 } else { 1 },
    };
    band::run_forwards(planner, nest, shape, &roles.inner);
    let tiles = tile_for_caches(planner, nest, shape, &roles, &registers)?;
    tile_for_registers(planner, nest, shape, &roles, &registers);
    copy_operands_and_results(planner, nest, shape, &roles, &registers, &tiles);
    Ok(())
}

/// The roles of the loops when `inner` has the lanes.
fn roles(about: &Description, inner: &Name) -> Fit<Roles> {
    let (shape, mut roles) = (&about.shape, Roles::around(inner, &about.shape));
    require(!shape.sums_over(inner), "its best loop for vectors runs along the sum")?;
    let first_sum = roles.sums.first().ok_or(Unfit("it has no sum"))?;
    let has_shared_operand = roles.results.iter().any(|name| shape.reuse(name, inner) > 0);
    require(has_shared_operand || roles.sums.iter().any(|sum| !shape.is_short(sum)), "its sum has only a few terms")?;
    let meets_all = band::is_all_pairs(about) && shape.reuse(first_sum, inner) > 0;
    roles.outer = roles.most_reused(shape, &roles.results);
    require(roles.outer.is_some() || slides(shape, &roles) || meets_all, "its results share no operands")?;
    Ok(roles)
}

/// In a filter's `in[i + k]`, neighbouring results share their operands although no loop leaves those in place.
fn slides(shape: &Shape, roles: &Roles) -> bool {
    let is_window = |it: &Expr| it.mentions(&roles.inner) && roles.sums.iter().any(|sum| it.mentions(sum));
    shape.accesses.iter().any(|(access, _)| access.subscripts.iter().any(is_window))
}

/// Tiles the loops, and runs a loop over tiles on threads. Returns the loops over tiles, outermost first.
fn tile_for_caches(
    planner: &mut Planner,
    nest: &Nest,
    shape: &Shape,
    roles: &Roles,
    registers: &Registers,
) -> Fit<Vec<Name>> {
    let Roles { inner, outer, sums, results } = roles;
    let others: Vec<&Name> = results.iter().filter(|name| Some(*name) != outer.as_ref()).collect();
    let points: Vec<Name> = others.iter().copied().chain([inner]).chain(outer).chain(sums).cloned().collect();
    let sizes = tile_sizes(planner, nest, shape, roles, registers);
    band::tile(planner, nest, roles, &points, &sizes)?;

    // Further loops of the results belong to one operand, as `inner` and `outer` do, or to all of them.
    let is_beside = |other: &Name, name: Option<&Name>| name.is_some_and(|name| shape.move_together(other, name));
    let columns: Vec<&Name> = others.iter().copied().filter(|it| is_beside(it, Some(inner))).chain([inner]).collect();
    let rows: Vec<&Name> = others.iter().copied().filter(|it| is_beside(it, outer.as_ref())).chain(outer).collect();
    let batch: Vec<&Name> = others.iter().copied().filter(|it| !columns.contains(it) && !rows.contains(it)).collect();
    let long_sums: Vec<&Name> = sums.iter().filter(|name| !shape.is_short(name)).collect();
    let has_tiled_rows = outer.iter().any(|name| sizes.contains_key(name));
    let mut order = if has_tiled_rows && planner.keys.switch(&OUTER_FIRST) {
        [batch, rows, columns, long_sums].concat()
    } else {
        [batch, columns, long_sums, rows].concat()
    };
    order.retain(|name| sizes.contains_key(*name) || others.contains(name));
    let tiles = band::order_tiles(planner, nest, &order, &points);

    if !nest.is_threaded {
        let mut candidates = if tiles.is_empty() { points[..1].to_vec() } else { tiles.clone() };
        // Threads that share the outer loop's tiles also share the panel packed for the inner one.
        candidates.sort_by_key(|name| results.iter().all(|it| *name != planner.tile_loop(nest, it)));
        if !thread(planner, nest, &candidates, true) {
            wavefront(planner, nest, &tiles);
        }
    }
    Ok(tiles)
}

fn tile_sizes(planner: &Planner, nest: &Nest, shape: &Shape, roles: &Roles, registers: &Registers) -> Factors {
    let (keys, last_sum) = (&planner.keys, roles.sums.iter().rfind(|name| !shape.is_short(name)));
    band::tile_sizes(planner, nest, shape, |name| {
        if band::needs_tiles_for_threads(planner, nest, shape, &roles.inner) {
            4 * keys.number(&TILE_INNER)
        } else if *name == roles.inner {
            multiple(keys.number(&TILE_INNER), planner.width(shape) * registers.columns)
        } else if Some(name) == roles.outer.as_ref() {
            multiple(keys.number(&TILE_OUTER), registers.rows)
        } else if Some(name) == last_sum {
            keys.number(&TILE_SUM)
        } else if roles.sums.contains(name) || shape.move_together(name, &roles.inner) {
            keys.number(&TILE_OTHER)
        } else {
            0
        }
    })
}

fn tile_for_registers(planner: &mut Planner, nest: &Nest, shape: &Shape, roles: &Roles, registers: &Registers) {
    let lanes = Action::Vectorize { r#loop: roles.inner.clone(), width: Some(planner.width(shape)) };
    let is_vectorized = planner.keys.allows(&VECTORIZE) && register_tile::vectorize(planner, nest, &roles.inner, lanes);
    if let Some(outer) = &roles.outer {
        jam(planner, nest, outer, registers.rows);
    }
    if is_vectorized {
        jam(planner, nest, &roles.inner, registers.columns);
    }
    let copies = planner.keys.number(&UNROLL);
    if let Some(sum) = roles.sums.last().filter(|_| copies > 1) {
        planner.take(nest, vec![Action::Unroll(factor(sum, copies))]);
    }
}

/// `before` is the shape that the nest had before it was tiled.
fn copy_operands_and_results(
    planner: &mut Planner,
    nest: &Nest,
    before: &Shape,
    roles: &Roles,
    registers: &Registers,
    tiles: &[Name],
) {
    let (keys, now) = (&planner.keys, planner.shape(nest));
    let few_uses = 1..=FEW_USES * registers.columns * planner.width(before);
    let is_narrow = !keys.has_tile_list() && few_uses.contains(&keys.peek(&TILE_INNER));
    let is_worth_packing = |at: usize, access: &Access| {
        let is_along_lanes = access.mentions(&roles.inner);
        let is_reused = roles.outer.iter().any(|outer| !access.mentions(outer) || !is_along_lanes);
        let is_large = roles.sums.iter().any(|name| access.mentions(name) && !before.is_short(name));
        let is_gathered = at < before.accesses.len() && before.stride(at, &roles.inner).is_none();
        let runs_along_sum = roles.sums.last().is_some_and(|sum| now.stride(at, sum) == Some(1));
        let is_fine_in_place = is_narrow && !is_along_lanes && runs_along_sum;
        !is_fine_in_place && is_large && (is_reused || is_gathered) && keys.switch(&PACK)
    };
    let mut copies = packed_operands(planner, nest, tiles, is_worth_packing);
    if let Some((array, at)) = place_for_results(planner, nest) {
        copies.push(Action::copy(&array, &at, Memory::Registers));
        if planner.rules.model.arrays.get(&array).is_some_and(|it| it.is_outside()) && keys.switch(&PREFETCH) {
            copies.push(Action::Prefetch { array, at, ahead: 0, locality: None });
        }
    }
    take_copies(planner, nest, copies);
}
