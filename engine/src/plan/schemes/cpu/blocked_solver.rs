//! Factorisations, solvers and tables, in which each element is a sum over others of the same array.
//!
//! Statements go by the block of the element that they write. The terms of a sum that come from other blocks, the
//! *bulk*, are nearly all of the work, and depend on nothing in their own block. So they are split off and become a
//! product. What is left is blocked in the same way once more, by one vector.

use super::FOR_BANDS;
use super::product::{COLUMNS, OUTER_FIRST, PACK, ROWS, TILE_INNER, TILE_OUTER, TILE_SUM, UNROLL};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::plan::band::INNER;
use crate::plan::description::Description;
use crate::plan::distribution::regroup;
use crate::plan::keys::{Key, Values};
use crate::plan::planner::{Fit, Nest, Planner, Unfit, require};
use crate::plan::scheme::{Rank, Scheme, first_of};
use crate::plan::threads::{PARALLEL, thread, wavefront};
use crate::recipe::{Action, Memory};

pub static SCHEME: Scheme = Scheme {
    name: "blocked_solver",
    summary: "For a factorisation, a triangular solver or a table, where each element is a sum over others of the same \
              array. The results go block by block, and the terms from other blocks are planned as a `product`.",
    keys: &[&BLOCK_SIDE, &PARALLEL],
    rank: Rank::WithOwnTiles(&BLOCK_SIDE),
    plan,
};

static BLOCK_SIDE: Key = Key {
    name: "block_side",
    meaning: "The side of a block, rounded to whole register tiles; 0 turns the scheme off.",
    values: Values::Numbers(&[192, 96, 288]),
};

const MAX_STATEMENTS: usize = 8;
/// With a loop no longer than this, as within one panel of a larger solver, few terms would come from other blocks.
const THIN: i64 = 48;

/// The loops over the rows and the columns of blocks. Each counts up with the subscript, times its sign.
struct Blocks {
    loops: [Name; 2],
    signs: [i64; 2],
    side: i64,
}

fn plan(planner: &mut Planner, nest: &Nest, about: &Description) -> Fit {
    require(about.shape.loops.len() == 3 && about.sum.is_some(), "it is no sum in three loops")?;
    require(about.feeds_itself, "its terms need none of its results")?;
    let is_thin = about.shape.loops.iter().any(|name| about.shape.has_at_most(name, THIN));
    require(!is_thin, "one of its loops is too short for blocks")?;
    require(nest.leaves.len() <= MAX_STATEMENTS, "it has too many statements")?;
    require(!planner.keys.is_zero(&BLOCK_SIDE), "`block_side` is 0")?;
    let width = planner.width(&about.shape);
    let blocks = add_blocks(planner, nest, block_side(planner, width))?;
    let needs_wavefront = !nest.is_threaded
        && !planner.attempt(|planner| thread_columns(planner, nest, &blocks))
        && !thread(planner, nest, &blocks.loops[..1], true);
    // A wavefront depends only on the order of the blocks, which is far quicker to check before they are in pieces.
    let mut whole = planner.clone();
    let has_wavefront = needs_wavefront && wavefront(&mut whole, nest, &blocks.loops);
    let wavefront_steps = if has_wavefront { whole.steps.split_off(planner.steps.len()) } else { Vec::new() };
    plan_block(planner, &nest.inside(2).threaded(true), &blocks, Some(width.max(4)))?;
    let pieces = nest.leaves.start..nest.leaves.end + planner.schedule.leaves.len() - whole.schedule.leaves.len();
    for step in wavefront_steps {
        planner.apply(pieces.clone(), step.action)?;
    }
    Ok(())
}

/// The nearest to `block_side` that both the rows and the columns of a register tile divide.
fn block_side(planner: &Planner, width: i64) -> i64 {
    let rows = planner.keys.number(&ROWS).clamp(1, 16);
    let columns = planner.keys.number(&COLUMNS).clamp(1, 16) * width;
    let common = (1..=rows).map(|times| times * columns).find(|side| side % rows == 0).unwrap_or(rows * columns);
    (planner.keys.number(&BLOCK_SIDE).min(1 << 16) + common / 2).max(common) / common * common
}

/// Puts two loops over blocks around the nest.
fn add_blocks(planner: &mut Planner, nest: &Nest, side: i64) -> Fit<Blocks> {
    let subscripts = |at: usize| <[Index; 2]>::try_from(planner.shape(&nest.only(at)).target?.affine()?).ok();
    let targets: Option<Vec<[Index; 2]>> = nest.leaves.clone().map(subscripts).collect();
    let targets = targets.ok_or(Unfit("one of its statements writes no element of a matrix"))?;
    let signs = [0, 1].map(|axis| {
        targets.iter().flat_map(|it| it[axis].terms().first()).map(|(_, it)| it.signum()).next().unwrap_or(1)
    });
    let loops = ["row_block", "column_block"].map(|stem| planner.unused_name(nest, stem));
    let around = planner.leaves(nest)[0].loops[nest.depth].name.clone();
    for (at, target) in nest.leaves.clone().zip(targets) {
        for axis in [0, 1] {
            let of = (target[axis].clone() * signs[axis]).to_string();
            planner
                .apply([at], Action::Block { r#loop: loops[axis].clone(), of, size: side, around: around.clone() })?;
        }
    }
    require(planner.is_legal(nest), "its dependences do not allow blocks")?;
    Ok(Blocks { loops, signs, side })
}

fn thread_columns(planner: &mut Planner, nest: &Nest, blocks: &Blocks) -> Fit {
    let [rows, columns] = blocks.loops.clone();
    let steps = vec![Action::Permute(vec![columns.clone(), rows]), Action::Parallel { r#loop: columns, dynamic: true }];
    require(planner.take(nest, steps) && planner.keys.switch(&PARALLEL), "its columns depend on each other")
}

/// Plans the inside of a block. `smaller` is the side of the blocks for what is left, if there are to be any.
fn plan_block(planner: &mut Planner, nest: &Nest, blocks: &Blocks, smaller: Option<i64>) -> Fit {
    // Which terms are outside may differ above and below the diagonal, so there each side gets code of its own.
    let has_two_tests =
        |at: usize| bulk(planner, &nest.only(at), blocks).is_some_and(|test| test.conjuncts().len() > 1);
    let is_divided = blocks.signs[0] == blocks.signs[1] && nest.leaves.clone().any(has_two_tests);
    let groups = if is_divided { divide_at_diagonal(planner, nest, blocks)? } else { vec![nest.clone()] };
    let mut outcome = Ok(());
    planner.each(groups, |planner, group| {
        outcome = outcome.and_then(|()| split_off_bulk(planner, group, blocks, smaller));
    });
    outcome
}

/// Returns the pieces in blocks below the diagonal, on it and above it.
fn divide_at_diagonal(planner: &mut Planner, nest: &Nest, blocks: &Blocks) -> Fit<Vec<Nest>> {
    let (mut pieces, [row, column]) = (nest.clone(), blocks.loops.each_ref().map(|name| Index::var(name)));
    let sides =
        [Cond::less(column.clone(), row.clone()), Cond::equal(column.clone(), row.clone()), Cond::less(row, column)];
    for side in [&sides[0], &sides[2]] {
        let all = pieces.leaves.clone();
        planner.split(&mut pieces, all, side)?;
    }
    let side_of = |at: usize| sides.iter().position(|side| planner.domain(at).implies(side));
    let ranks: Option<Vec<usize>> = pieces.leaves.clone().map(side_of).collect();
    regroup(planner, &pieces, &ranks.ok_or(Unfit("its blocks do not divide at the diagonal"))?)
}

/// Where the sum `leaf` reads nothing of its own block that is written. `None` if it is no sum, or if those terms are
/// not one range.
fn bulk(planner: &Planner, leaf: &Nest, blocks: &Blocks) -> Option<Cond> {
    let (model, shape, domain) = (planner.rules.model, planner.shape(leaf), planner.domain(leaf.leaves.start));
    let sum = shape.loops.iter().find(|name| shape.sums_over(name) && !shape.accumulators.is_empty())?;
    let is_result = |array: &Name| model.writes(array) && model.arrays[planner.origin(array)].rank() == 2;
    let mut tests = Vec::new();
    for (access, _) in shape.accesses.iter().filter(|(access, writes)| !writes && is_result(&access.array)) {
        let (axis, subscript) = access.affine()?.into_iter().enumerate().find(|(_, it)| it.mentions(sum))?;
        let (place, start) = (subscript * blocks.signs[axis], Index::var(&blocks.loops[axis]) * blocks.side);
        let sides = [Cond::less(place.clone(), start.clone()), Cond::at_most(start + blocks.side, place)];
        let possible: Vec<Cond> = sides.into_iter().filter(|side| !domain.and(side).is_empty()).collect();
        let [only] = <[Cond; 1]>::try_from(possible).ok()?;
        tests.push(only);
    }
    let test = Cond::all(tests);
    if domain.and(&test).is_empty() { None } else { Some(Set::new(&test).given(&domain)) }
}

fn split_off_bulk(planner: &mut Planner, mut nest: Nest, blocks: &Blocks, smaller: Option<i64>) -> Fit {
    let mut bulk_names: Vec<Name> = Vec::new();
    for at in nest.leaves.clone().rev() {
        let Some(test) = bulk(planner, &nest.only(at), blocks) else { continue };
        let mut pieces = 0;
        for part in test.conjuncts() {
            pieces += planner.split(&mut nest, at..at + 1, &part)?;
        }
        let leaf = &planner.schedule.leaves[at];
        bulk_names.push(leaf.name.clone());
        // What is left at either end of the sum needs a loop of its own, or that would span the middle too.
        if pieces > 1 {
            let innermost = leaf.loops[leaf.loops.len() - 1].name.clone();
            planner.apply(at + 2..at + 1 + pieces, Action::Distribute(innermost))?;
        }
    }
    let is_bulk = |at: &usize| bulk_names.contains(&planner.schedule.leaves[*at].name);
    let precedes_bulk = |at| nest.leaves.clone().filter(is_bulk).any(|sum| !planner.can_precede(sum, at, nest.depth));
    // What the bulk must follow, each piece of it, and then the rest.
    let rank = |at: usize| match is_bulk(&at) {
        true => 1 + at,
        false if precedes_bulk(at) => 0,
        false => usize::MAX,
    };
    let ranks: Vec<usize> = nest.leaves.clone().map(rank).collect();
    let groups = regroup(planner, &nest, &ranks)?;
    require(planner.is_legal(&nest), "the terms from other blocks cannot go first")?;
    planner.each(groups, |planner, group| {
        let is_bulk = bulk_names.contains(&planner.leaves(&group)[0].name);
        if !(is_bulk && planner.attempt(|planner| plan_bulk(planner, &group, blocks.side, smaller.is_some()))) {
            plan_rest(planner, &group, smaller.filter(|side| *side < blocks.side));
        }
    });
    Ok(())
}

/// A block is one cache tile of the product, and a small block is one register tile.
fn plan_bulk(planner: &mut Planner, nest: &Nest, side: i64, is_large: bool) -> Fit {
    let usual = planner.keys.clone();
    let keys = &mut planner.keys;
    keys.fix(&TILE_INNER, side);
    keys.fix(&TILE_OUTER, side);
    keys.fix(&OUTER_FIRST, false);
    keys.fix(&INNER, usual.peek::<i64>(&INNER));
    if !is_large {
        for (key, value) in [(&TILE_SUM, 0), (&ROWS, side.min(8)), (&COLUMNS, 1), (&UNROLL, 1)] {
            keys.fix(key, value);
        }
        keys.fix(&PACK, false);
    }
    first_of(planner, nest, FOR_BANDS)?;
    planner.keys = usual;
    Ok(())
}

fn plan_rest(planner: &mut Planner, nest: &Nest, smaller: Option<i64>) {
    if planner.setting.is_sketch {
        return;
    }
    let is_blocked = planner.attempt(|planner| {
        let side = smaller.ok_or(Unfit("its blocks are small already"))?;
        require(planner.shape(nest).loops.len() == 3, "it is no sum in three loops")?;
        let blocks = add_blocks(planner, nest, side)?;
        plan_block(planner, &nest.inside(2), &blocks, None)
    });
    if !is_blocked {
        for at in nest.leaves.clone() {
            planner.attempt(|planner| keep_sum_in_register(planner, nest, at));
        }
    }
}

/// A sum in memory would wait for each of its own stores.
fn keep_sum_in_register(planner: &mut Planner, nest: &Nest, at: usize) -> Fit {
    let (leaf, shape) = (nest.only(at), planner.shape(&nest.only(at)));
    let ([.., around, sum], [total]) = (&shape.loops[..], &shape.accumulators[..]) else {
        return Err(Unfit("it has no sum"));
    };
    require(!total.mentions(sum), "its innermost loop is no sum")?;
    // A loop of one iteration around the sum alone gives the copy a place.
    let once = planner.unused_name(&leaf, "once");
    planner.apply([at], Action::Wrap { r#loop: once.clone(), inside: around.clone(), value: 0 })?;
    let copy = Action::copy(planner.origin(&total.array), &once, Memory::Registers);
    require(planner.is_legal(nest) && planner.take_with_storage(&leaf, vec![copy]), "its sum cannot be kept")
}
