//! A loop over independent rows, around any number of recurrences along each, as in a recursive filter or a
//! tridiagonal solver. The lanes of the vectors go across the rows, through a transposed tile.

use crate::ir::Access;
use crate::math::{Name, Names};
use crate::plan::description::Description;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Carries, Fit, Nest, Planner, Unfit, require};
use crate::plan::register_tile::factor;
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::threads::{PARALLEL, thread};
use crate::plan::transposition::{TRANSPOSE, rows_across, transpose_for};
use crate::recipe::Action;

pub static SCHEME: Scheme = Scheme {
    name: "transposed_rows",
    summary: "For independent rows with recurrences along each. The rows run side by side on vectors, through a \
              transposed tile.",
    keys: &[&TRANSPOSE, &PREFETCH, &PARALLEL],
    rank: Rank::WithOwnTiles(&TRANSPOSE),
    plan,
};

static PREFETCH: Key = Key {
    name: "prefetch",
    meaning: "Fetch ahead in the arrays that are walked down their columns.",
    values: Values::Switch(true),
};

/// Enough to cover the wait for memory.
const ROWS_AHEAD: i64 = 16;

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let shape = &about.shape;
    let [rows, _] = &shape.loops[..] else { return Err(Unfit("it does not have two loops")) };
    let is_recurrence = |sweep: &Nest| {
        let own = planner.shape(sweep);
        let is_across_rows = |at: usize| own.accesses[at].1 && own.stride(at, rows).is_none();
        (0..own.accesses.len()).any(is_across_rows)
            && planner.carries(sweep, &own.loops, &own.loops[0]) == Carries::Dependences
    };
    require(!shape.is_short(rows), "it has only a few rows")?;
    require(planner.inner_nests(nest).iter().any(is_recurrence), "it has no recurrence along its rows")?;
    let are_independent = planner.carries(nest, std::slice::from_ref(rows), rows) == Carries::Nothing;
    require(are_independent, "its rows depend on each other")?;

    let (count, width) = (rows_across(planner, shape)?, planner.width(shape));
    planner.start_at_zero(nest, rows);
    require(planner.take(nest, vec![Action::Tile(factor(rows, count))]), "its rows cannot be tiled")?;
    let tile = planner.tile_loop(nest, rows);
    if !nest.is_threaded {
        thread(planner, nest, std::slice::from_ref(&tile), false);
    }
    let lanes = Action::Vectorize { r#loop: rows.clone(), width: Some(width) };
    let side_by_side = Action::UnrollAndJam(factor(rows, count / width));
    require(planner.take(nest, vec![lanes, side_by_side]), "its rows cannot run on vectors")?;
    require(transpose_for(planner, nest, rows, &tile), "its tiles cannot be transposed")?;
    let depth = planner.leaves(nest)[0].position(rows).ok_or(Unfit("its rows cannot be tiled"))?;
    for sweep in planner.inner_nests(&Nest { depth, ..nest.clone() }) {
        prefetch_columns(planner, &sweep, rows);
    }
    Ok(())
}

/// An array that needs no transposing is walked down its columns, where the processor fetches nothing ahead by itself.
fn prefetch_columns(planner: &mut Planner, sweep: &Nest, rows: &Name) {
    let along = planner.leaves(sweep)[0].loops[sweep.depth].clone();
    let is_column = |access: &Access| match &access.subscripts[..] {
        [outer @ .., last] => last.mentions(rows) && outer.iter().any(|it| it.mentions(&along.name)),
        [] => false,
    };
    let columns = planner.references(sweep).map(|it| it.access).filter(is_column);
    let arrays: Names = columns.map(|access| planner.origin(&access.array).clone()).collect();
    if arrays.is_empty() || along.is_in_register_tile() || !planner.keys.switch(&PREFETCH) {
        return;
    }
    let prefetch = |array| Action::Prefetch { array, at: along.name.clone(), ahead: ROWS_AHEAD, locality: None };
    planner.take_with_storage(sweep, arrays.into_iter().map(prefetch).collect());
}
