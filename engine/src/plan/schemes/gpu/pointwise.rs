//! Each thread computes whole results of its own.

use crate::math::Name;
use crate::plan::band::INNER;
use crate::plan::description::Description;
use crate::plan::kernel::{
    self, Axis, BLOCK, SPLIT_SUM, TILE_SUM, VECTORIZE, axes_among, listed_tile, sum_tiles, threads, with_x_first,
};
use crate::plan::keys::{Key, Values};
use crate::plan::placement::{BROADCAST, PACK, STAGES};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::shape::Shape;
use crate::recipe::{Factors, Mapping};

pub static SCHEME: Scheme = Scheme {
    name: "pointwise",
    summary: "For any nest with a parallel loop. Each thread computes whole results of its own.",
    keys: &[&INNER, &BLOCK, &STREAM, &TILE_SUM, &STAGES, &SPLIT_SUM, &VECTORIZE, &PACK, &BROADCAST],
    rank: Rank::LastResort,
    plan,
};

static STREAM: Key = Key {
    name: "stream",
    meaning: "The neighbouring rows that a thread takes, which share their neighbours in registers.",
    values: Values::Numbers(&[4, 1, 2, 8]),
};

/// The most rows that are unrolled together.
const LONGEST_RUN: i64 = 16;

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    let (shape, parallel) = (&about.shape, about.parallel_loops(planner, nest));
    require(!parallel.is_empty(), "none of its loops can run at once")?;
    let parallel = with_x_first(planner, parallel);
    for count in (1..=parallel.len().min(3)).rev() {
        let mapped = axes_among(shape, &parallel, count);
        let axes = axes(planner, nest, shape, &mapped);
        let mut ways = vec![sum_tiles(planner, nest, shape, &mapped), Factors::new()];
        ways.dedup();
        for sums in ways {
            if planner.attempt(|planner| kernel::map(planner, nest, shape, &axes, &sums, Mapping::default())) {
                return Ok(());
            }
        }
    }
    Err(Unfit("its loops cannot be mapped"))
}

/// Where there are no further loops, a thread takes a vector along x, and some rows along the last axis.
fn axes(planner: &Planner, nest: &Nest, shape: &Shape, mapped: &[Name]) -> Vec<Axis> {
    let is_all_mapped = shape.loops.len() == mapped.len();
    let axis = |(at, threads): (usize, i64)| {
        let (own, longest_run) = match at {
            0 if is_all_mapped => [kernel::vector(planner, shape, &mapped[0]); 2].into(),
            _ if is_all_mapped && at + 1 == mapped.len() => {
                let rows = planner.keys.number(&STREAM);
                (rows, if rows > 1 { LONGEST_RUN } else { 1 })
            }
            _ => (1, 1),
        };
        Axis::new(listed_tile(planner, nest, shape, &mapped[at]), &mapped[at], threads, own, longest_run)
    };
    threads(planner, mapped.len()).into_iter().enumerate().map(axis).collect()
}
