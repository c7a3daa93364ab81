//! A nest in a sequential loop that reads one of its own rows and columns everywhere, as Floyd and Warshall's does.

use crate::plan::cpu::plan_part;
use crate::plan::description::Description;
use crate::plan::distribution::{Limits, distribute};
use crate::plan::pivots::{SPLIT, split_at_pivots};
use crate::plan::planner::{Fit, Nest, Planner, require};
use crate::plan::scheme::{Rank, Scheme};

pub static SCHEME: Scheme = Scheme {
    name: "pivots",
    summary: "For a nest that reads one of its own rows and columns everywhere, as a step of Floyd and Warshall's \
              algorithm does. These are split off, and each piece is planned as a `sweep`.",
    keys: &[&SPLIT],
    rank: Rank::Special,
    plan,
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    require(nest.depth > 0, "no loop around it chooses a row or a column")?;
    let groups = split_at_pivots(planner, nest, &about.shape)?;
    planner.each(groups, |planner, group| {
        let pieces = distribute(planner, &group, Limits { belong_together: &|_, _| false, temporary_rank: 0 });
        planner.each(pieces, plan_part);
    });
    Ok(())
}
