//! A band that runs on vectors and is no product: pointwise work, one sweep of a stencil, a transpose, or a sum that
//! uses each operand once.

use crate::math::Name;
use crate::plan::band::{self, INNER, Roles, VECTORIZE, multiple};
use crate::plan::description::Description;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, require};
use crate::plan::register_tile::{factor, jam, packed_operands, take_copies, take_usual_copies, vectorize};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::shape::Shape;
use crate::plan::threads::PARALLEL;
use crate::plan::transposition::{TRANSPOSE, transpose_for};
use crate::recipe::{Action, Factors};
use crate::schedule::LoopRole;

pub static SCHEME: Scheme = Scheme {
    name: "sweep",
    summary: "For pointwise work, one sweep of a stencil, a transpose, or a sum that uses each operand once. The loop \
              with the best strides runs on vectors, and a few rows go side by side if they share loads.",
    keys: &[&INNER, &ROWS, &STREAM, &COLUMNS, &TILE_INNER, &TILE_OUTER, &TRANSPOSE, &BYPASS, &VECTORIZE, &PARALLEL],
    rank: Rank::General,
    plan,
};

static ROWS: Key = Key {
    name: "rows",
    meaning: "The rows that go side by side because they use the same vector, as in a matrix times a vector.",
    values: Values::Numbers(&[6, 1, 2, 4, 8]),
};
static STREAM: Key = Key {
    name: "stream",
    meaning: "The rows of a stencil that go side by side, and share their neighbours in registers.",
    values: Values::Numbers(&[2, 1, 4]),
};
static COLUMNS: Key = Key {
    name: "columns",
    meaning: "The vectors of partial sums, where the lanes run along a sum.",
    values: Values::Numbers(&[4, 1, 2]),
};
pub static TILE_INNER: Key = Key {
    name: "tile_inner",
    meaning: "The size of a tile along the vectors. A transposed tile takes an eighth, and a thread's share of a single \
              loop four times as much.",
    values: Values::Numbers(&[1024, 32, 64, 128, 256, 512, 4096]),
};
pub static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "The size of a tile along the other loops. A transposed tile takes twice as much.",
    values: Values::Numbers(&[48, 4, 8, 16, 32, 64, 128]),
};
static BYPASS: Key = Key {
    name: "bypass",
    meaning: "Store past the caches, where the nest only writes its results.",
    values: Values::Switch(false),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let (shape, lanes) = (&about.shape, band::lanes(planner, nest, about));
    require(!lanes.is_empty(), "no loop can run on vectors")?;
    let mut roles = Roles::around(&lanes[planner.keys.position(&INNER, lanes.len()) % lanes.len()], shape);
    let rows_key = choose_outer(shape, &mut roles);
    band::run_forwards(planner, nest, shape, &roles.inner);
    let sizes = tile_sizes(planner, nest, shape, &roles, rows_key);
    let tiles = band::tile_in_order(planner, nest, shape, &roles, &sizes)?;

    let has_vectors = planner.keys.switch(&VECTORIZE);
    if has_vectors && planner.attempt(|planner| aligned_rows(planner, nest, shape, &roles, rows_key, &tiles)) {
        return Ok(());
    }
    let lanes = Action::Vectorize { r#loop: roles.inner.clone(), width: Some(planner.width(shape)) };
    let is_vectorized = has_vectors && vectorize(planner, nest, &roles.inner, lanes);
    let has_rows = roles.outer.iter().any(|outer| jam(planner, nest, outer, planner.keys.number(rows_key)));
    if is_vectorized && shape.sums_over(&roles.inner) && !has_rows {
        jam(planner, nest, &roles.inner, planner.keys.number(&COLUMNS));
    }
    take_usual_copies(planner, nest, &tiles);
    Ok(())
}

/// Finds the loop whose iterations share loads, if there is one. Returns the key that says how many go side by side.
fn choose_outer(shape: &Shape, roles: &mut Roles) -> &'static Key {
    roles.outer = roles.most_reused(shape, &shape.loops).filter(|name| shape.reuse(name, &roles.inner) > 0);
    let has_neighbours = shape.accesses.iter().any(|(access, _)| shape.has_neighbours(&access.array));
    if roles.outer.is_none() && has_neighbours && shape.accumulators.iter().all(|it| it.mentions(&roles.inner)) {
        roles.outer = roles.results.last().cloned();
        return &STREAM;
    }
    &ROWS
}

/// A single row or column is not worth a transposed tile.
fn may_transpose(planner: &Planner, shape: &Shape, inner: &Name) -> bool {
    !planner.keys.is_zero(&TRANSPOSE) && shape.loops.iter().any(|name| name != inner && !shape.is_fixed(name))
}

fn tile_sizes(planner: &Planner, nest: &Nest, shape: &Shape, roles: &Roles, rows_key: &Key) -> Factors {
    let (keys, inner, width) = (&planner.keys, &roles.inner, planner.width(shape));
    let is_for_threads = band::needs_tiles_for_threads(planner, nest, shape, inner);
    let is_for_caches = band::gains_by_tiles(planner, nest, shape, inner);
    let is_transposed = shape.gathers(inner) && may_transpose(planner, shape, inner);
    band::tile_sizes(planner, nest, shape, |name| match (name == inner, is_transposed) {
        _ if is_for_threads => 4 * keys.number(&TILE_INNER),
        _ if !is_for_caches => 0,
        (true, true) => keys.number(&TILE_INNER) / 8,
        (true, false) => multiple(keys.number(&TILE_INNER), width),
        (false, true) => multiple(2 * keys.number(&TILE_OUTER), width),
        (false, false) => multiple(keys.number(&TILE_OUTER), keys.peek(rows_key)),
    })
}

/// Where no iteration along the lanes needs another, vectors can start wherever the stores are aligned.
fn aligned_rows(
    planner: &mut Planner,
    nest: &Nest,
    shape: &Shape,
    roles: &Roles,
    rows_key: &Key,
    tiles: &[Name],
) -> Fit {
    let inner = &roles.inner;
    let is_read = |array: &Name| planner.references(nest).any(|it| !it.writes && it.access.array == *array);
    let only_writes = nest.depth == 0 && shape.target.as_ref().is_some_and(|target| !is_read(&target.array));
    let bypasses = only_writes && planner.keys.switch(&BYPASS);
    let lanes = Action::Simd { r#loop: inner.clone(), width: Some(planner.width(shape)), stream: bypasses };
    require(vectorize(planner, nest, inner, lanes), "its lanes depend on each other")?;
    let is_transposed = match tiles {
        [_, .., last] => may_transpose(planner, shape, inner) && transpose_for(planner, nest, inner, last),
        _ => false,
    };
    if let Some(outer) = roles.outer.as_ref().filter(|_| !(bypasses || is_transposed && shape.gathers(inner))) {
        let rows = planner.keys.number(rows_key);
        planner.attempt(|planner| {
            require(rows > 1, "one row is asked for")?;
            planner.apply(nest.leaves.clone(), Action::UnrollAndJam(factor(outer, rows)))?;
            // Each copy keeps its own short loops, and so its own scalars.
            let copies = planner.loop_with_role(nest, &LoopRole::JamOf(outer.clone()));
            let short = roles.sums.iter().filter(|name| shape.is_short(name)).cloned();
            let order = Action::Permute(copies.into_iter().chain(short).collect());
            require(planner.take(nest, vec![order]), "its rows depend on each other")
        });
    }
    take_copies(planner, nest, packed_operands(planner, nest, tiles, |_, _| false));
    Ok(())
}
