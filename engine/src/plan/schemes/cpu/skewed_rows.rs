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
use crate::plan::transposition::{TRANSPOSE, rows_across, transpose_for};
use crate::recipe::{Action, Factors};

pub static SCHEME: Scheme = Scheme {
    name: "skewed_rows",
    summary: "For a recurrence in which each row also waits for the row before. The rows start one after another, and \
              run side by side on vectors through a transposed tile.",
    keys: &[&TRANSPOSE, &TILE_INNER, &TILE_OUTER, &PARALLEL],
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
    meaning: "Twice the size of a tile along a third loop, such as time.",
    values: Values::Numbers(&[48, 8, 16, 32, 64, 128]),
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let ((roles, rows_wait), shape) = (roles(planner, nest, about)?, &about.shape);
    let rows = roles.outer.as_ref().filter(|_| rows_wait).ok_or(Unfit("no row waits for the row before"))?;
    require(shape.loops.len() <= 3, "it has more than three loops")?;
    require(!planner.keys.has_tile_list() && !planner.is_tiled(nest), "it has its tiles already")?;
    let (along, count) = (&roles.inner, rows_across(planner, shape)?);
    let size = |name: &Name| match name {
        _ if name == rows => 2 * count,
        _ if name == along => planner.keys.number(&TILE_INNER) / 4,
        _ => planner.keys.number(&TILE_OUTER) / 2,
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
        wavefront(planner, nest, &tiles);
    }
    require(transpose_for(planner, nest, rows, &tiles[tiles.len() - 1]), "its tiles cannot be transposed")
}
