//! A band in which no loop can run on vectors. Each iteration of the inner loop waits for the last, so several rows are
//! interleaved to have several such chains under way.

use super::sweep::{TILE_INNER, TILE_OUTER};
use crate::plan::band::{self, Roles, multiple};
use crate::plan::description::Description;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Carries, Fit, Nest, Planner, require};
use crate::plan::register_tile::{factor, take_usual_copies};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::threads::PARALLEL;
use crate::recipe::Action;

pub static SCHEME: Scheme = Scheme {
    name: "interleaved_rows",
    summary: "For a recurrence along the inner loop. It runs on scalars, with several rows interleaved so that the \
              processor need not wait for each result.",
    keys: &[&CHAINS, &TILE_INNER, &TILE_OUTER, &PARALLEL],
    rank: Rank::General,
    plan,
};

static CHAINS: Key =
    Key { name: "chains", meaning: "The rows that are interleaved.", values: Values::Numbers(&[8, 1, 4, 12]) };

/// The roles of the loops of a recurrence, and whether each row also waits for the row before.
pub fn roles(planner: &Planner, nest: &Nest, about: &Description) -> Fit<(Roles, bool)> {
    require(band::lanes(planner, nest, about).is_empty(), "it is no recurrence")?;
    let mut roles = Roles::around(&band::ranked_loops(nest, about)[0], &about.shape);
    roles.outer = roles.results.last().cloned();
    let rows_wait = roles.outer.iter().any(|it| planner.carries(nest, &about.shape.loops, it) != Carries::Nothing);
    Ok((roles, rows_wait))
}

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let ((roles, rows_wait), shape) = (roles(planner, nest, about)?, &about.shape);
    let chains = if roles.outer.is_some() { planner.keys.number(&CHAINS) } else { 1 };
    let is_tiled = band::gains_by_tiles(planner, nest, shape, &roles.inner);
    let sizes = band::tile_sizes(planner, nest, shape, |name| match is_tiled {
        true if *name == roles.inner => planner.keys.number(&TILE_INNER),
        true => multiple(planner.keys.number(&TILE_OUTER), chains),
        false => 0,
    });
    band::run_forwards(planner, nest, shape, &roles.inner);
    let tiles = band::tile_in_order(planner, nest, shape, &roles, &sizes)?;
    if let Some(outer) = roles.outer.as_ref().filter(|_| chains > 1) {
        let mut steps = vec![Action::UnrollAndJam(factor(outer, chains))];
        // Rows that wait for the row before can run side by side if each starts a little later.
        if rows_wait {
            steps.insert(0, Action::Skew { r#loop: roles.inner.clone(), by: outer.clone(), factor: 1 });
        }
        planner.take(nest, steps);
    }
    take_usual_copies(planner, nest, &tiles);
    Ok(())
}
