//! Splits off the row and the column that all iterations of a nest read, as in `p[i][j] = f(p[i][k], p[k][j])`.
//!
//! Those few iterations, the *pivots*, are all that keeps the others from running at once.

use super::distribution::regroup;
use super::keys::{Key, Values};
use super::planner::{Fit, Nest, Planner, require};
use super::shape::Shape;
use crate::math::{Cond, Index, Name};
use crate::recipe::Action;

pub static SPLIT: Key = Key {
    name: "split",
    meaning: "Allow the row and the column that all iterations read to be split off.",
    values: Values::Switch(true),
};

const MAX_PIECES: usize = 27;

/// The loops of the nest, each with a value at which the main statement writes what it reads in all their iterations.
fn pivots(shape: &Shape) -> Vec<(Name, Index)> {
    let mut pivots = Vec::new();
    let Some(target) = &shape.target else { return pivots };
    for (read, _) in shape.accesses.iter().filter(|(access, _)| access.array == target.array) {
        for (own, theirs) in target.affine().unwrap_or_default().iter().zip(read.affine().unwrap_or_default()) {
            let Some(name) = own.as_var().filter(|name| shape.loops.contains(name)) else { continue };
            let is_outer = !shape.loops.iter().any(|name| theirs.mentions(name));
            let pivot = (name.clone(), theirs);
            if is_outer && !pivots.contains(&pivot) {
                pivots.push(pivot);
            }
        }
    }
    pivots
}

/// Splits a nest at its pivots, and orders the pieces in as few groups as their dependences allow. Returns the groups,
/// in each of which no piece depends on another.
pub fn split_at_pivots(planner: &mut Planner, nest: &Nest, shape: &Shape) -> Fit<Vec<Nest>> {
    let (pivots, loops, mut pieces) = (pivots(shape), planner.shared_loops(nest), nest.clone());
    require(!pivots.is_empty(), "it reads no row or column that it also writes")?;
    require(planner.keys.allows(&SPLIT), "`split` is off")?;
    let is_perfect = planner.leaves(nest).iter().all(|leaf| leaf.loops.len() == nest.depth + loops.len());
    require(is_perfect, "it has several inner nests")?;
    for (name, value) in &pivots {
        for test in [Cond::less(Index::var(name), value.clone()), Cond::at_most(Index::var(name), value.clone())] {
            let all = pieces.leaves.clone();
            planner.split(&mut pieces, all, &test)?;
        }
    }
    require(pieces.leaves.len() > nest.leaves.len(), "it reads no row or column that it also writes")?;
    require(pieces.leaves.len() <= MAX_PIECES, "it would fall into too many pieces")?;
    let rounds = rounds(planner, &pieces)?;
    let groups = regroup(planner, &pieces, &rounds)?;
    for group in &groups {
        planner.attempt(|planner| line_up(planner, group, &loops));
    }
    require(planner.is_legal(&pieces), "its pieces cannot be put in order")?;
    Ok(groups)
}

/// For each piece, the first round in which all that it waits for has run.
fn rounds(planner: &Planner, pieces: &Nest) -> Fit<Vec<usize>> {
    let (first, count) = (pieces.leaves.start, pieces.leaves.len());
    let waits =
        |late: usize, early: usize| late != early && !planner.can_precede(first + late, first + early, pieces.depth);
    let awaited: Vec<Vec<usize>> = (0..count).map(|late| (0..count).filter(|it| waits(late, *it)).collect()).collect();
    let mut rounds = vec![usize::MAX; count];
    for round in 0..count {
        let is_ready =
            |at: &usize| rounds[*at] == usize::MAX && awaited[*at].iter().all(|early| rounds[*early] < round);
        for at in (0..count).filter(is_ready).collect::<Vec<_>>() {
            rounds[at] = round;
        }
    }
    require(!rounds.contains(&usize::MAX), "its pieces wait for each other")?;
    Ok(rounds)
}

/// Puts the free loop of a row and that of a column under one name, so that they need no box around both.
fn line_up(planner: &mut Planner, group: &Nest, loops: &[Name]) -> Fit {
    const ROW: [bool; 2] = [true, false];
    const COLUMN: [bool; 2] = [false, true];
    require(loops.len() == 2, "it has no rows and columns")?;
    let (outer, inner) = (&loops[0], &loops[1]);
    let fixed_loops = |at: usize| [outer, inner].map(|name| planner.shape(&group.only(at)).is_fixed(name));
    let kinds: Vec<[bool; 2]> = group.leaves.clone().map(fixed_loops).collect();
    let has_both = kinds.contains(&ROW) && kinds.contains(&COLUMN) && !kinds.contains(&[false, false]);
    require(has_both, "it is not made of a row and a column")?;
    let columns = group.leaves.clone().zip(&kinds).filter(|(_, kind)| **kind == COLUMN).map(|(at, _)| at);
    planner.apply(columns, Action::Permute(vec![inner.clone(), outer.clone()]))?;
    for names in [[outer, inner], [inner, outer]] {
        let shared = planner.shared_loops(group);
        let apart = names.into_iter().filter(|name| !shared.contains(name)).cloned().collect();
        planner.attempt(|planner| planner.apply(group.leaves.clone(), Action::Fuse(apart)));
    }
    require(planner.shared_loops(group).len() == 2, "its loops cannot be fused")
}
