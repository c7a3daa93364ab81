//! A recurrence in which each row also waits for the row before, as in a Gauss-Seidel sweep or an alignment table.
//!
//! Each row starts an iteration later than the one before. The rows are then independent, and can be the lanes of
//! vectors in a transposed tile.

use super::interleaved_rows::roles;
use crate::math::Name;
use crate::plan::band::run_forwards;
use crate::plan::description::Description;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::threads::{PARALLEL, thread, wavefront};
use crate::plan::transposition::{TRANSPOSE, require_transposable, rows_across, transpose_for};
use crate::recipe::{Action, Factors};

pub static SCHEME: Scheme = Scheme {
    name: "skewed_rows",
    summary: "For a recurrence in which each row also waits for the row before. The rows start one after another, and \
              run side by side on vectors through a transposed tile.",
    keys: &[&TRANSPOSE, &TILE_INNER, &TILE_OUTER, &ROWS_IN_TIME, &LENGTH_IN_TIME, &STEPS, &PARALLEL],
    rank: Rank::Special,
    plan,
};

static TILE_INNER: Key = Key {
    name: "tile_inner",
    meaning: "Four times the length of a tile along the rows.",
    values: Values::Numbers(&[1024, 128, 256, 512, 4096]),
};
static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "Twice the size of a tile along a third axis.",
    values: Values::Numbers(&[48, 8, 16, 32, 64, 128]),
};
static ROWS_IN_TIME: Key = Key {
    name: "tile_outer",
    meaning: "With a time loop, the rows of a tile.",
    values: Values::Guessed(|_, element| 1024 / element.bytes(), &[64, 128, 256]),
};
static LENGTH_IN_TIME: Key = Key {
    name: "tile_inner",
    meaning: "With a time loop, the length of a tile along the rows.",
    values: Values::Numbers(&[128, 64, 256]),
};
static STEPS: Key =
    Key { name: "tile_other", meaning: "The time steps of a tile.", values: Values::Numbers(&[64, 16, 32, 128]) };

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let ((roles, rows_wait), shape) = (roles(planner, nest, about)?, &about.shape);
    let rows = roles.outer.as_ref().filter(|_| rows_wait).ok_or(Unfit("no row waits for the row before"))?;
    require(shape.loops.len() <= 3, "it has more than three loops")?;
    require(!planner.keys.has_tile_list() && !planner.is_tiled(nest), "it has its tiles already")?;
    require_transposable(planner, shape)?;
    let along = &roles.inner;
    // With a time loop, each tile is transposed once for many sweeps over it.
    let has_time = shape.loops.len() == 3 && shape.target.as_ref().is_some_and(|it| it.subscripts.len() == 2);
    let keys = &planner.keys;
    let [across, length] = match has_time {
        true => [keys.number(&ROWS_IN_TIME), keys.number(&LENGTH_IN_TIME)],
        false => [2 * rows_across(planner, shape)?, keys.number(&TILE_INNER) / 4],
    };
    let size = |name: &Name| match name {
        _ if name == rows => across,
        _ if name == along => length,
        _ if has_time => keys.number(&STEPS),
        _ => keys.number(&TILE_OUTER) / 2,
    };
    let sizes: Factors = shape.loops.iter().map(|name| (name.clone(), size(name).max(2))).collect();
    let order = shape.loops.iter().filter(|name| ![rows, along].contains(name)).chain([along, rows]).cloned().collect();

    run_forwards(planner, nest, shape, along);
    planner.start_at_zero(nest, rows);
    let skew = Action::Skew { r#loop: along.clone(), by: rows.clone(), factor: 1 };
    let lanes = Action::Simd { r#loop: rows.clone(), width: Some(planner.width(shape)), stream: false };
    let steps = vec![skew, Action::Tile(sizes), Action::Permute(order), lanes];
    require(planner.take(nest, steps), "its rows still depend on each other when they are skewed")?;
    let tiles: Vec<Name> = shape.loops.iter().map(|name| planner.tile_loop(nest, name)).collect();
    if !nest.is_threaded && !thread(planner, nest, &tiles[..1], true) {
        // All the steps may be in one tile, so the front goes across the grid as well.
        if has_time && planner.keys.allows(&PARALLEL) {
            planner.take(nest, vec![Action::Skew { r#loop: tiles[0].clone(), by: tiles[2].clone(), factor: 1 }]);
        }
        wavefront(planner, nest, &tiles);
    }
    require(transpose_for(planner, nest, rows, &tiles[tiles.len() - 1]), "its tiles cannot be transposed")
}
