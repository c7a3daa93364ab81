//! A nest that reads one of its own rows and columns everywhere, as a step of Floyd and Warshall's algorithm does.

use crate::plan::description::Description;
use crate::plan::gpu::plan_kernel;
use crate::plan::pivots::{SPLIT, split_at_pivots};
use crate::plan::planner::{Fit, Nest, Planner, require};
use crate::plan::scheme::{Rank, Scheme};

pub static SCHEME: Scheme = Scheme {
    name: "pivots",
    summary: "For a nest that reads one of its own rows and columns everywhere, as a step of Floyd and Warshall's \
              algorithm does. These are split off, and each group of pieces becomes a `pointwise` kernel.",
    keys: &[&SPLIT],
    rank: Rank::Special,
    plan,
};

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let groups = split_at_pivots(planner, nest, &about.shape)?;
    let mut has_kernel = false;
    planner.each(groups, |planner, group| has_kernel |= plan_kernel(planner, &group).is_ok());
    require(has_kernel, "none of its pieces can run at once")
}
