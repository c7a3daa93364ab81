//! Nests that only compute temporaries for a later one, which reads them nearby. These *producers* run in the tiles of
//! that *consumer*, so that the temporaries stay in the cache.

use super::FOR_BANDS;
use crate::ir::Reference;
use crate::math::{Name, Names};
use crate::plan::band::VECTORIZE;
use crate::plan::description::Description;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Carries, Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme, first_of};
use crate::plan::shape::Shape;
use crate::recipe::{Action, Memory};

pub static SCHEME: Scheme = Scheme {
    name: "pipeline",
    summary: "For a nest that reads temporaries of earlier nests nearby. Those are computed in its tiles, and it is \
              planned as a `sweep`.",
    keys: &[&RECOMPUTE, &TILE_INNER, &TILE_OUTER],
    rank: Rank::Special,
    plan,
};

static RECOMPUTE: Key = Key {
    name: "recompute",
    meaning: "Allow temporaries to be computed in the tiles that read them.",
    values: Values::Switch(true),
};
static TILE_INNER: Key = Key {
    name: "tile_inner",
    meaning: "Four times the length of a tile along the vectors, or that length where there is only one loop.",
    values: Values::Numbers(&[1024, 128, 256, 512, 4096]),
};
static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "Twice the size of a tile along the other loops.",
    values: Values::Numbers(&[48, 8, 16, 32, 64, 128]),
};

fn plan(planner: &mut Planner, consumer: &Nest, about: &Description) -> Fit {
    let shape = &about.shape;
    require(is_pointwise(shape), "it has a long sum")?;
    let (mut stages, mut arrays) = (vec![consumer.clone()], Vec::new());
    for nest in planner.unplanned.iter().rev() {
        let passed = passed_arrays(planner, nest, &stages);
        if !passed.is_empty() {
            stages.push(nest.clone());
            arrays.extend(passed);
        }
    }
    require(!arrays.is_empty(), "no earlier nest computes a temporary for it alone")?;
    require(planner.keys.allows(&RECOMPUTE), "`recompute` is off")?;
    require(!planner.keys.has_tile_list(), "it has its tiles already")?;
    let long: Vec<&Name> = shape.loops.iter().filter(|name| !shape.is_short(name)).collect();
    let is_free = |name: &&Name| planner.carries(consumer, &shape.loops, name) == Carries::Nothing;
    require(long.iter().all(is_free), "its iterations depend on each other")?;

    let inner = shape.by_contiguity().remove(0);
    let size = |name: &Name| match long.contains(&name) {
        true if *name == inner => planner.keys.number(&TILE_INNER) / if long.len() > 1 { 4 } else { 1 },
        true => planner.keys.number(&TILE_OUTER) / 2,
        false => 0,
    };
    planner.keys.given_mut().tile = shape.loops.iter().map(size).collect();
    first_of(planner, consumer, FOR_BANDS)?;
    let tiles: Vec<Name> = long.iter().map(|name| planner.tile_loop(consumer, name)).collect();
    let at = planner.shared_loops(consumer).into_iter().rfind(|name| tiles.contains(name) && !long.contains(&name));
    let at = at.ok_or(Unfit("its statements share no tile"))?;
    if planner.keys.allows(&VECTORIZE) {
        for producer in &stages[1..] {
            let own = planner.shape(producer);
            let (name, width) = (own.by_contiguity().remove(0), Some(planner.width(&own)));
            planner.take(producer, vec![Action::Simd { r#loop: name, width, stream: false }]);
        }
    }
    let whole = consumer.with_leaves(stages[stages.len() - 1].leaves.start..consumer.leaves.end);
    let copies = arrays.iter().map(|array| Action::copy(array, &at, Memory::Recomputed)).collect();
    require(planner.take_with_storage(&whole, copies), "its temporaries cannot be computed again")?;
    planner.unplanned.retain(|nest| stages.iter().all(|stage| stage.leaves != nest.leaves));
    Ok(())
}

/// The arrays that `nest` passes to `stages`. There are none if it is no producer for them alone.
fn passed_arrays(planner: &Planner, nest: &Nest, stages: &[Nest]) -> Vec<Name> {
    let model = planner.rules.model;
    let written: Names = planner.references(nest).filter(|it| it.writes).map(|it| it.access.array).collect();
    let uses = |at: usize| -> Vec<Reference> {
        planner.references(&nest.only(at)).filter(|it| written.contains(&it.access.array)).collect()
    };
    let is_inside = |at: &usize| stages.iter().chain([nest]).any(|it| it.leaves.contains(at));
    let is_dead =
        written.is_disjoint(&model.live) && planner.schedule.all().all(|at| is_inside(&at) || uses(at).is_empty());
    if !is_dead || !planner.has_loops(nest) || !is_pointwise(&planner.shape(nest)) {
        return Vec::new();
    }
    let passed: Names =
        stages.iter().flat_map(|it| it.leaves.clone()).flat_map(uses).map(|it| it.access.array).collect();
    let has_rank = |name: &Name| model.arrays[name].rank() >= planner.shared_loops(nest).len().min(2);
    // An element that a whole row of the consumer reads would be computed again for each tile of that row.
    let is_local = |stage: &Nest| {
        let shape = planner.shape(stage);
        let mut reads = stage.leaves.clone().flat_map(uses);
        reads.all(|read| shape.loops.iter().all(|name| shape.is_short(name) || read.access.mentions(name)))
    };
    if !passed.iter().all(has_rank) || !stages.iter().all(is_local) {
        return Vec::new();
    }
    passed.iter().map(|name| planner.origin(name).clone()).collect()
}

/// Whether each result takes a fixed amount of work.
pub fn is_pointwise(shape: &Shape) -> bool {
    shape.loops.iter().all(|name| !shape.sums_over(name) || shape.is_short(name))
}
