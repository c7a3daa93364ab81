//! Where the parallel loops are too few, or would leave a sum along the rows to each thread, threads share the sums.

use crate::machine::CUDA;
use crate::math::Name;
use crate::plan::band::INNER;
use crate::plan::description::Description;
use crate::plan::kernel::{self, Axis, BLOCK, MOST_TERMS, REDUCE, VECTORIZE, parallel_loops, threads, with_x_first};
use crate::plan::keys::{Key, Values};
use crate::plan::placement::{BROADCAST, PACK};
use crate::plan::planner::{Carries, Fit, Nest, Planner, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::recipe::{Factors, Mapping};

pub static SCHEME: Scheme = Scheme {
    name: "shared_sums",
    summary: "For a sum with too few results to fill the device, or one along the rows of a matrix. Threads and blocks \
              each take some terms, and combine their parts.",
    keys: &[&INNER, &BLOCK, &TILE_SUM, &VECTORIZE, &PACK, &BROADCAST, &REDUCE],
    rank: Rank::Special,
    plan,
};

static TILE_SUM: Key = Key {
    name: "tile_sum",
    meaning: "The terms that one thread takes along each loop of the sum, up to 64.",
    values: Values::Numbers(&[16, 8, 32, 64]),
};

/// The most results of a sum that one thread keeps along an axis while it also sums along the other.
const MAX_KEPT: i64 = 8;

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let shape = &about.shape;
    require(about.sum.is_some(), "it has no sum")?;
    require(planner.keys.allows(&REDUCE), "`reduce` is off")?;
    require(!planner.keys.has_tile_list(), "it has its tiles already")?;
    let parallel = about.parallel_loops(planner, nest);
    let shares_operands = |name: &&Name| parallel.iter().any(|other| shape.reuse(name, other) > 0);
    require(parallel.iter().filter(shares_operands).count() < 2, "its results are enough for all threads")?;
    let mut loops = parallel_loops(planner, nest, Carries::Reductions);
    loops.retain(|name| !shape.is_short(name));
    loops = with_x_first(planner, &loops);
    loops.truncate(3);
    require(loops.iter().any(|name| !parallel.contains(name)), "it has no long sum that may be reordered")?;
    require(parallel.len() < 2 || !parallel.contains(&loops[0]), "its results are enough for all threads")?;

    let count = threads(planner, 1)[0];
    let across = if loops.len() == 1 { count } else { threads(planner, 2)[0].max(CUDA.warp).min(count) };
    let axis = |(at, name): (usize, &Name)| {
        let mut affine = shape.accumulators.iter().filter(|it| it.affine().is_some());
        let has_results = affine.clone().any(|it| it.mentions(name));
        let has_terms = affine.any(|it| !it.mentions(name));
        // Atomics have no vectors, so runs along the results would leave gaps between those of neighbouring threads.
        let run = if at == 0 && !has_results { kernel::vector(planner, shape, name) } else { 1 };
        let most = if has_results { MAX_KEPT } else { MOST_TERMS };
        let own = if has_terms { planner.keys.number(&TILE_SUM).min(most) } else { 1 };
        Axis { name: name.clone(), threads: [across, count / across, 1][at], own: (own / run).max(1) * run, run }
    };
    let axes: Vec<Axis> = loops.iter().enumerate().map(axis).collect();
    kernel::map(planner, nest, shape, &axes, &Factors::new(), Mapping { reduce: true, ..Mapping::default() })
}
