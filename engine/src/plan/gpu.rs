//! For the GPU: divides a nest into kernels, offers each to the schemes, and leaves the loops around them to the host.
//!
//! Each function hands on to the next what its schemes do not take.

use super::distribution::{Limits, distribute, distribute_if_wanted};
use super::kernel::{REDUCE, SPLIT_SUM, parallel_loops};
use super::keys::{Key, Values};
use super::planner::{Carries, Fit, Nest, Planner, require};
use super::scheme::{choose, first_of};
use super::schemes::gpu::{FOR_KERNELS, FOR_SEQUENTIAL_NESTS, FOR_WHOLE_NESTS};
use crate::ppcg;
use crate::recipe::{Action, count_kernels};
use crate::schedule::{Leaf, Loop};

pub static GRAPH: Key = Key {
    name: "graph",
    meaning: "The iterations of a host loop that are launched as one CUDA graph; 0 launches each kernel by itself.",
    values: Values::Numbers(&[0, 16, 64]),
};

pub fn plan_nest(planner: &mut Planner, nest: Nest) {
    if planner.has_loops(&nest) {
        planner.enter(&nest);
        choose(planner, nest, FOR_WHOLE_NESTS, divide);
    }
}

fn divide(planner: &mut Planner, nest: Nest) {
    let count_parallel = |nest: &Nest| parallel_loops(planner, nest, Carries::Nothing).len();
    let (shape, parallel) = (planner.shape(&nest), count_parallel(&nest));
    // More threads are worth a buffer for a temporary. A sum gets threads only when it is alone in its kernel.
    let shares_sums = planner.keys.allows(&REDUCE) && parallel < 2 && !shape.accumulators.is_empty();
    let gains_threads = || nest.leaves.clone().any(|at| count_parallel(&nest.only(at)) > parallel);
    let may_grow = shares_sums || (nest.leaves.len() > 1 && parallel < 3 && gains_threads());
    // What starts or ends a sum over a tile of results stays in its kernel.
    let splits_sums = !planner.keys.is_zero(&SPLIT_SUM);
    let belong_together = |first: &Leaf, second: &Leaf| {
        let shared = first.loops.iter().zip(&second.loops).take_while(|(own, theirs)| own == theirs).count();
        let is_around_sum = shared == first.loops.len().min(second.loops.len()) && shared >= nest.depth + 2;
        parallel > 0 && (first.loops == second.loops || (is_around_sum && !splits_sums))
    };
    let limits = Limits { belong_together: &belong_together, temporary_rank: if may_grow { usize::MAX } else { 0 } };
    let parts =
        if parallel == 0 { distribute(planner, &nest, limits) } else { distribute_if_wanted(planner, &nest, limits) };
    planner.each(parts, plan_part);
}

fn plan_part(planner: &mut Planner, nest: Nest) {
    planner.enter(&nest);
    let usual = planner.keys.clone();
    take_listed_sizes(planner);
    choose(planner, nest, FOR_KERNELS, plan_sequential_nest);
    planner.keys = usual;
}

/// Makes one kernel of `nest`.
pub fn plan_kernel(planner: &mut Planner, nest: &Nest) -> Fit {
    let usual = planner.keys.clone();
    take_listed_sizes(planner);
    let outcome = first_of(planner, nest, FOR_KERNELS);
    planner.keys = usual;
    outcome
}

/// Adds to the keys what the recipe's `sizes` say of the next kernel.
fn take_listed_sizes(planner: &mut Planner) {
    let number = planner.setting.first_kernel + count_kernels(&planner.steps);
    if let Some(sizes) = &planner.setting.recipe.sizes
        && let Ok(own) = ppcg::with_sizes(planner.keys.given(), sizes, number)
    {
        *planner.keys.given_mut() = own;
    }
}

fn plan_sequential_nest(planner: &mut Planner, nest: Nest) {
    planner.enter(&nest);
    choose(planner, nest, FOR_SEQUENTIAL_NESTS, |planner, nest| {
        planner.attempt(|planner| plan_host_loop(planner, &nest));
    });
}

/// Leaves the outermost loop on the host, and makes kernels of what is inside.
pub fn plan_host_loop(planner: &mut Planner, nest: &Nest) -> Fit {
    let (steps, leaves) = (planner.steps.len(), planner.schedule.leaves.len());
    planner.each(planner.inner_nests(nest), plan_nest);
    require(count_kernels(&planner.steps[steps..]) > 0, "nothing in it can run at once")?;
    let whole = nest.with_leaves(nest.leaves.start..nest.leaves.end + planner.schedule.leaves.len() - leaves);
    planner.enter(&whole);
    record_as_graph(planner, &whole);
    Ok(())
}

/// Makes the outermost loop of `nest` a graph, if kernels stand directly in it.
pub fn record_as_graph(planner: &mut Planner, nest: &Nest) {
    let is_in_reach = |leaf: &Leaf| leaf.loops.iter().position(Loop::is_grid).is_none_or(|at| at == nest.depth + 1);
    if !planner.leaves(nest).iter().all(is_in_reach) {
        return;
    }
    let (name, iterations) = (planner.leaves(nest)[0].loops[nest.depth].name.clone(), planner.keys.number(&GRAPH));
    if iterations > 0 {
        planner.take(nest, vec![Action::Graph { r#loop: name, iterations }]);
    }
}
