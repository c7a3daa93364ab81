//! Neighbouring nests, or *stages*, of which each reads nearby rows of what an earlier one has written. They go down
//! the rows together, so that those rows come from the cache although they must also be stored.
//!
//! Each thread takes a block of rows. The first few rows of a later stage need the block before, so they are left over
//! until all blocks are done.

use super::pipeline::is_pointwise;
use crate::math::{Cond, Index, Name, Names};
use crate::plan::band::VECTORIZE;
use crate::plan::description::Description;
use crate::plan::diamonds::{Dependences, shift};
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Carries, Fit, Nest, Planner, Unfit, require};
use crate::plan::register_tile::factor;
use crate::plan::scheme::{Rank, Scheme};
use crate::plan::threads::{PARALLEL, thread};
use crate::recipe::Action;

pub static SCHEME: Scheme = Scheme {
    name: "fused_stages",
    summary: "For a nest that reads nearby rows of what the nests before it have written, where that must be stored too. \
              They go down the rows together.",
    keys: &[&TILE_OUTER, &BYPASS, &PARALLEL],
    rank: Rank::Special,
    plan,
};

static TILE_OUTER: Key = Key {
    name: "tile_outer",
    meaning: "The rows that a thread takes at once.",
    values: Values::Numbers(&[64, 32, 256]),
};
static BYPASS: Key =
    Key { name: "bypass", meaning: "Store the last nest's results past the caches.", values: Values::Switch(false) };

const MAX_STAGES: usize = 6;
/// The most rows of a block that may be left over.
const MAX_REACH: i64 = 16;

const TOO_FAR: Unfit = Unfit("it reads distant rows of the nests before it");

fn plan(planner: &mut Planner, last: &Nest, about: &Description) -> Fit {
    require(planner.keys.allows(&VECTORIZE), "`vectorize` is off")?;
    require(!planner.keys.has_tile_list(), "it has its tiles already")?;
    let stages = stages(planner, last)?;
    let rows = &about.shape.loops[0];
    let mut whole = last.with_leaves(stages[0].leaves.start..last.leaves.end);
    let reaches = line_up(planner, &whole, &stages, rows)?;

    let size = planner.keys.number(&TILE_OUTER).max(2 * MAX_REACH);
    planner.apply(whole.leaves.clone(), Action::Tile(factor(rows, size)))?;
    let (block, together) = (planner.tile_loop(&whole, rows), whole.clone());
    leave_over(planner, &mut whole, &stages, &reaches, rows)?;
    if whole.leaves.end > together.leaves.end {
        planner.apply(together.leaves.end..whole.leaves.end, Action::Distribute(block.clone()))?;
    }
    for name in [&block, rows] {
        planner.apply(together.leaves.clone(), Action::Fuse(vec![name.clone()]))?;
    }
    require(planner.is_legal(&whole), "its dependences do not let the nests go together")?;
    fuse_equal_rows(planner, &together);

    let bypasses = planner.keys.switch(&BYPASS);
    for leaves in planner.schedule.children(whole.leaves.clone(), 0) {
        let nest = whole.with_leaves(leaves);
        thread(planner, &nest, std::slice::from_ref(&block), true);
        for row in planner.inner_nests(&nest.inside(1)) {
            put_on_vectors(planner, &row, bypasses && row.leaves.end == together.leaves.end)?;
        }
    }
    planner.unplanned.retain(|nest| nest.leaves.end <= whole.leaves.start);
    Ok(())
}

/// In their order, up to `last`.
fn stages(planner: &Planner, last: &Nest) -> Fit<Vec<Nest>> {
    let mut stages = vec![last.clone()];
    for nest in planner.unplanned.iter().rev().take(MAX_STAGES - 1) {
        let written: Names = planner.references(nest).filter(|it| it.writes).map(|it| it.access.array).collect();
        let mut later = stages.iter().flat_map(|stage| planner.references(stage));
        let is_read =
            later.any(|it| !it.writes && it.access.subscripts.len() > 1 && written.contains(&it.access.array));
        drop(later);
        if nest.leaves.end != stages[0].leaves.start || !is_read || !is_stage(planner, nest) {
            break;
        }
        stages.insert(0, nest.clone());
    }
    require(stages.len() > 1, "no nest before it computes its input row by row")?;
    require(is_stage(planner, last), "it does not compute its results row by row")?;
    Ok(stages)
}

/// Whether it has independent results in long rows, each from a fixed amount of work.
fn is_stage(planner: &Planner, nest: &Nest) -> bool {
    if !planner.has_loops(nest) {
        return false;
    }
    let (shape, shared) = (planner.shape(nest), planner.shared_loops(nest));
    let along = shape.by_contiguity().remove(0);
    let is_free = |name: &Name| planner.carries(nest, &shared, name) == Carries::Nothing;
    is_pointwise(&shape)
        && shared[1..].contains(&along)
        && !shape.is_short(&shared[0])
        && !shape.gathers(&along)
        && [&shared[0], &along].into_iter().all(is_free)
}

/// Calls each stage's outermost loop `rows`, and delays it until the rows that it needs are there. Returns how many
/// rows each stage then reaches back, through all those before it.
fn line_up(planner: &mut Planner, whole: &Nest, stages: &[Nest], rows: &Name) -> Fit<Vec<i64>> {
    for stage in stages {
        let own = planner.leaves(stage)[0].loops[0].name.clone();
        if own != *rows {
            planner.apply(stage.leaves.clone(), Action::Rename([(own, rows.clone())].into()))?;
        }
    }
    let owners: Vec<usize> =
        stages.iter().enumerate().flat_map(|(at, it)| it.leaves.clone().map(move |_| at)).collect();
    let dependences = Dependences::of(planner, whole).between_groups(&owners);
    let delays = dependences.offsets(Index::var(rows)).ok_or(TOO_FAR)?;
    let behind = dependences.offsets(-Index::var(rows)).ok_or(TOO_FAR)?;
    for (at, stage) in whole.leaves.clone().zip(owners) {
        shift(planner, at, rows, delays[stage])?;
    }
    let reaches: Vec<i64> = delays.iter().zip(behind).map(|(delay, behind)| delay + behind).collect();
    require(reaches.iter().all(|reach| *reach <= MAX_REACH), TOO_FAR.0)?;
    Ok(reaches)
}

/// Splits off the first rows of each block that reach into the block before, and moves them behind all stages.
fn leave_over(planner: &mut Planner, whole: &mut Nest, stages: &[Nest], reaches: &[i64], rows: &Name) -> Fit {
    let (mut left_over, count) = (Vec::new(), whole.leaves.len());
    for (stage, reach) in stages.iter().zip(reaches).rev().filter(|(_, reach)| **reach > 0) {
        let added = planner.split(whole, stage.leaves.clone(), &Cond::at_most(*reach, Index::var(rows)))?;
        require(added == stage.leaves.len(), "it has only a few rows")?;
        let pieces = &planner.schedule.leaves[stage.leaves.start..stage.leaves.end + added];
        left_over.splice(0..0, pieces.iter().skip(1).step_by(2).map(|piece| piece.name.clone()));
    }
    if whole.leaves.len() == count {
        return Ok(());
    }
    let mut order: Vec<String> = planner.leaves(whole).iter().map(|leaf| leaf.name.clone()).collect();
    order.sort_by_key(|name| left_over.contains(name));
    planner.apply(whole.leaves.clone(), Action::Order(order))
}

/// Rows of one length go in one loop, where all their arrays stream at once. Others would need tests in it.
fn fuse_equal_rows(planner: &mut Planner, together: &Nest) {
    let rows = planner.inner_nests(&together.inside(1));
    let range = |row: &Nest| {
        let shape = planner.shape(row);
        let (lower, upper, _) = shape.leaf.domain(planner.rules.model).bounds_on(&shape.loops[0]);
        (shape.loops, lower, upper)
    };
    let first = range(&rows[0]);
    if first.0.len() == 1 && rows.iter().all(|row| range(row) == first) {
        let (mut fused, along) = (planner.clone(), first.0[0].clone());
        let lanes = Action::Simd { r#loop: along.clone(), width: Some(2), stream: false };
        if fused.take(together, vec![Action::Fuse(vec![along])]) && fused.after(together, vec![lanes]).is_some() {
            *planner = fused;
        }
    }
}

fn put_on_vectors(planner: &mut Planner, row: &Nest, bypasses: bool) -> Fit {
    let shape = planner.shape(row);
    let (along, width) = (shape.by_contiguity().remove(0), Some(planner.width(&shape)));
    let lanes = Action::Simd { r#loop: along, width, stream: bypasses };
    require(planner.take(row, vec![lanes]), "its rows cannot run on vectors")
}
