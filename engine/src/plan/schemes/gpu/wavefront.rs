//! In a band with no parallel loop, the iterations whose counters have the same sum are independent. Each such *front*
//! is one launch.

use crate::plan::description::Description;
use crate::plan::gpu::{GRAPH, plan_host_loop, plan_kernel, record_as_graph};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::recipe::Action;

pub static SCHEME: Scheme = Scheme {
    name: "wavefront",
    summary: "For loops that can be tiled although none is parallel, as in an alignment table. The iterations on each \
              anti-diagonal are one kernel.",
    keys: &[&GRAPH],
    rank: Rank::General,
    plan,
};

fn plan(planner: &mut Planner, nest: &Nest, _: &Description) -> Fit {
    let shared = planner.shared_loops(nest);
    let length = (2..=shared.len().min(3)).rev().find(|length| planner.is_band(nest, &shared[..*length]));
    let length = length.ok_or(Unfit("its outer loops cannot be reordered"))?;
    // One launch for each front is fewer than one for each iteration of two loops, but not of one.
    let mut plain = planner.clone();
    plain.keys.readings = Default::default();
    let has_kernels_inside = plan_host_loop(&mut plain, nest).is_ok()
        && plain.shape(nest).leaf.loops.get(nest.depth + 1).is_some_and(|each| each.is_grid());
    require(!has_kernels_inside, "each iteration of its outermost loop is a kernel already")?;

    let skew = |by: &String| Action::Skew { r#loop: shared[0].clone(), by: by.clone(), factor: 1 };
    require(planner.take(nest, shared[1..length].iter().map(skew).collect()), "its loops cannot be skewed")?;
    plan_kernel(planner, &nest.inside(1))?;
    record_as_graph(planner, nest);
    Ok(())
}
