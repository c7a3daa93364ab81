//! A loop over independent rows, around any number of recurrences along each, as in a recursive filter or a
//! tridiagonal solver. The lanes of the vectors go across the rows, through a transposed tile.

use crate::plan::description::Description;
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
    keys: &[&TRANSPOSE, &PARALLEL],
    rank: Rank::Special,
    plan,
};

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
    require(transpose_for(planner, nest, rows, &tile), "its tiles cannot be transposed")
}
