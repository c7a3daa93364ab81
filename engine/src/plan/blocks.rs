//! Factorisations, solvers and tables, in which each element is a sum over others of the same array.
//!
//! Statements go by the block of the element that they write. The terms of a sum that come from other blocks are
//! nearly all of the work, and depend on nothing in their own block, so they are split off and become a contraction.
//! What is left is blocked in the same way once more, by one vector.

use super::{Nest, Planner};

use crate::isl::Set;
use crate::math::{Cond, Index, Name, fresh_name};
use crate::recipe::{Action, Memory, Plan};
use std::rc::Rc;

const MAX_STATEMENTS: usize = 8;

/// The loops over the rows and the columns of blocks. Each counts up with the subscript, times its sign.
struct Blocks {
    loops: [Name; 2],
    signs: [i64; 2],
    side: i64,
}

impl Planner<'_> {
    /// Changes nothing if the nest is not of this kind.
    pub(super) fn plan_in_blocks(&mut self, nest: &Nest, is_threaded: bool) -> Option<()> {
        let (lead, mut next) = (self.lead(nest), self.clone());
        let width = self.width(&lead);
        let written: Vec<Name> = self.references(nest).filter(|it| it.writes).map(|it| it.access.array).collect();
        let feeds_itself = lead.accesses.iter().any(|(access, writes)| !writes && written.contains(&access.array));
        let is_sum = lead.loops.len() == 3 && !lead.accumulators.is_empty();
        (self.plan.block_side > 0 && is_sum && feeds_itself && nest.leaves.len() <= MAX_STATEMENTS).then_some(())?;
        let tile = self.plan.rows.clamp(1, 16) * self.plan.columns.clamp(1, 16) * width;
        let common = (1..=tile)
            .find(|side| side % self.plan.rows.max(1) == 0 && side % (self.plan.columns.max(1) * width) == 0)?;
        let side = (self.plan.block_side.min(1 << 16) + common / 2).max(common) / common * common;
        let blocks = next.add_blocks(nest, side)?;
        let is_column_free = |this: &mut Self| {
            let order = Action::Permute(vec![blocks.loops[1].clone(), blocks.loops[0].clone()]);
            this.plan.parallel
                && this.take(nest, vec![order, Action::Parallel { r#loop: blocks.loops[1].clone(), dynamic: true }])
        };
        let is_skewed = !is_threaded && !is_column_free(&mut next) && !next.thread(nest, &blocks.loops[..1], true);
        let count = next.schedule.leaves.len();
        next.split_blocks(&Nest { depth: nest.depth + 2, ..nest.clone() }, &blocks, Some(width.max(4)))?;
        if is_skewed {
            let pieces = nest.leaves.start..nest.leaves.end + next.schedule.leaves.len() - count;
            next.wavefront(&Nest { leaves: pieces, ..nest.clone() }, &blocks.loops);
        }
        *self = next;
        Some(())
    }

    /// Puts two loops over blocks around the nest, if that is legal.
    fn add_blocks(&mut self, nest: &Nest, side: i64) -> Option<Blocks> {
        let subscripts =
            |at: usize| <[Index; 2]>::try_from(self.lead(&Nest::leaf(at, nest.depth)).target?.affine()?).ok();
        let targets: Vec<[Index; 2]> = nest.leaves.clone().map(subscripts).collect::<Option<_>>()?;
        let signs = [0, 1].map(|axis| {
            targets.iter().flat_map(|it| it[axis].terms().first()).map(|(_, it)| it.signum()).next().unwrap_or(1)
        });
        let loops = ["row_block", "column_block"].map(|stem| self.unused_name(nest, stem));
        let around = self.leaves(nest)[0].loops[nest.depth].name.clone();
        for (at, target) in nest.leaves.clone().zip(targets) {
            for axis in [0, 1] {
                let of = (target[axis].clone() * signs[axis]).to_string();
                self.apply(
                    [at],
                    Action::Block { r#loop: loops[axis].clone(), of, size: side, around: around.clone() },
                )?;
            }
        }
        self.is_legal(nest).then_some(Blocks { loops, signs, side })
    }

    /// Applies a split to the leaves of `nest`, and extends it over their pieces.
    fn split(&mut self, nest: &mut Nest, chosen: std::ops::Range<usize>, test: &Cond) -> Option<usize> {
        let before = self.schedule.leaves.len();
        self.apply(chosen, Action::Split(test.to_string()))?;
        let added = self.schedule.leaves.len() - before;
        self.steps.truncate(self.steps.len() - usize::from(added == 0));
        nest.leaves.end += added;
        Some(added)
    }

    /// Plans the inside of a block. `inner` is the side of the blocks for what is left, if there are to be any.
    fn split_blocks(&mut self, nest: &Nest, blocks: &Blocks, inner: Option<i64>) -> Option<()> {
        // Which terms are outside may differ above and below the diagonal, so there each side gets code of its own.
        let (mut pieces, [row, column]) = (nest.clone(), blocks.loops.each_ref().map(|name| Index::var(name)));
        let sides = [
            Cond::less(column.clone(), row.clone()),
            Cond::equal(column.clone(), row.clone()),
            Cond::less(row, column),
        ];
        let has_two_tests =
            |this: &Self, at: usize| this.outside(nest, at, blocks).is_some_and(|test| test.conjuncts().len() > 1);
        let mut groups = vec![nest.clone()];
        if blocks.signs[0] == blocks.signs[1] && nest.leaves.clone().any(|at| has_two_tests(self, at)) {
            for side in [&sides[0], &sides[2]] {
                let all = pieces.leaves.clone();
                self.split(&mut pieces, all, side)?;
            }
            let side_of = |at: usize| sides.iter().position(|side| self.domain(at).implies(side));
            let ranks: Vec<usize> = pieces.leaves.clone().map(side_of).collect::<Option<_>>()?;
            groups = self.regroup(&pieces, &ranks)?;
        }
        let mut is_whole = true;
        self.each(groups, |this, group| is_whole &= this.split_off_bulk(group, blocks, inner).is_some());
        is_whole.then_some(())
    }

    fn domain(&self, at: usize) -> Set {
        Set::new(&self.schedule.leaves[at].domain(self.rules.model))
    }

    /// Where the sum at `at` reads nothing of its own block that `nest` writes; `None` if it is no sum, or if those
    /// terms are not one range.
    fn outside(&self, nest: &Nest, at: usize, blocks: &Blocks) -> Option<Cond> {
        let (lead, domain) = (self.lead(&Nest::leaf(at, nest.depth)), self.domain(at));
        let sum = lead.loops.iter().find(|name| lead.sums_over(name) && !lead.accumulators.is_empty())?;
        let origin = |array: &Name| &self.rules.model.arrays[array].origin;
        let is_written =
            |array: &Name| self.rules.model.writes(array) && self.rules.model.arrays[origin(array)].rank() == 2;
        let mut tests = Vec::new();
        for (access, _) in lead.accesses.iter().filter(|(access, writes)| !writes && is_written(&access.array)) {
            let (axis, subscript) = access.affine()?.into_iter().enumerate().find(|(_, it)| it.mentions(sum))?;
            let (place, start) = (subscript * blocks.signs[axis], Index::var(&blocks.loops[axis]) * blocks.side);
            let sides = [Cond::less(place.clone(), start.clone()), Cond::at_most(start + blocks.side, place)];
            let possible: Vec<Cond> = sides.into_iter().filter(|side| !domain.and(side).is_empty()).collect();
            tests.push(<[Cond; 1]>::try_from(possible).ok()?[0].clone());
        }
        let test = Cond::all(tests);
        (!domain.and(&test).is_empty()).then(|| Set::new(&test).given(&domain))
    }

    /// Orders the leaves by their ranks, and gives those of each rank loops of their own.
    fn regroup(&mut self, nest: &Nest, ranks: &[usize]) -> Option<Vec<Nest>> {
        let mut ranked: Vec<(usize, Name)> =
            ranks.iter().copied().zip(self.leaves(nest).iter().map(|it| it.name.clone())).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        self.apply(nest.leaves.clone(), Action::Order(ranked.iter().map(|(_, name)| name.clone()).collect()))?;
        let (mut groups, mut start) = (Vec::new(), nest.leaves.start);
        for group in ranked.chunk_by(|first, second| first.0 == second.0) {
            if start > nest.leaves.start {
                self.apply(
                    start..nest.leaves.end,
                    Action::Distribute(self.schedule.leaves[start].loops[nest.depth].name.clone()),
                )?;
            }
            groups.push(Nest { leaves: start..start + group.len(), depth: nest.depth });
            start += group.len();
        }
        Some(groups)
    }

    fn split_off_bulk(&mut self, mut nest: Nest, blocks: &Blocks, inner: Option<i64>) -> Option<()> {
        let mut bulk: Vec<Name> = Vec::new();
        for at in nest.leaves.clone().rev() {
            if let Some(test) = self.outside(&nest, at, blocks) {
                let pieces: usize =
                    test.conjuncts().iter().map(|part| self.split(&mut nest, at..at + 1, part)).sum::<Option<_>>()?;
                bulk.push(self.schedule.leaves[at].name.clone());
                // What is left at either end of the sum needs a loop of its own, or that would span the middle too.
                if pieces > 1 {
                    self.apply(
                        at + 2..at + 1 + pieces,
                        Action::Distribute(self.schedule.leaves[at].loops.last()?.name.clone()),
                    )?;
                }
            }
        }
        let is_bulk = |at: &usize| bulk.contains(&self.schedule.leaves[*at].name);
        let comes_first =
            |at: usize| nest.leaves.clone().filter(is_bulk).any(|sum| !self.can_precede(sum, at, nest.depth));
        // What the bulk must follow, each piece of it, and then the rest.
        let rank = |at: usize| {
            if is_bulk(&at) {
                1 + at
            } else if comes_first(at) {
                0
            } else {
                usize::MAX
            }
        };
        let ranks: Vec<usize> = nest.leaves.clone().map(rank).collect();
        let groups = self.regroup(&nest, &ranks)?;
        self.is_legal(&nest).then_some(())?;
        let usual = self.plan.clone();
        self.each(groups, |this, group| {
            let is_bulk = bulk.contains(&this.leaves(&group)[0].name);
            this.plan = Rc::new(match inner {
                Some(_) => {
                    Plan { tile_inner: blocks.side, tile_outer: blocks.side, outer_first: false, ..(*usual).clone() }
                }
                None => Plan {
                    tile_inner: blocks.side,
                    tile_outer: blocks.side,
                    tile_sum: 0,
                    rows: 8.min(blocks.side),
                    columns: 1,
                    unroll: 1,
                    pack: false,
                    ..(*usual).clone()
                },
            });
            if is_bulk && this.band(&group, &this.lead(&group), true) {
                return;
            }
            let mut next = this.clone();
            let is_deep = next.lead(&group).loops.len() == 3;
            let smaller =
                inner.filter(|side| is_deep && *side < blocks.side).and_then(|side| next.add_blocks(&group, side));
            match smaller.and_then(|smaller| {
                next.split_blocks(&Nest { depth: group.depth + 2, ..group.clone() }, &smaller, None)
            }) {
                Some(()) => *this = next,
                None => this.keep_sums_in_registers(&group),
            }
        });
        self.plan = usual;
        Some(())
    }

    /// A sum in memory would wait for each of its own stores.
    fn keep_sums_in_registers(&mut self, nest: &Nest) {
        for at in nest.leaves.clone() {
            let lead = self.lead(&Nest::leaf(at, nest.depth));
            let ([.., around, sum], [total]) = (&lead.loops[..], &lead.accumulators[..]) else { continue };
            // A loop of one iteration around the sum alone gives the copy a place.
            let (mut next, once) = (self.clone(), fresh_name("once", |name| lead.leaf.position(name).is_some()));
            let is_wrapped =
                next.apply([at], Action::Wrap { r#loop: once.clone(), inside: around.clone(), value: 0 }).is_some();
            let copy = Action::copy(&self.rules.model.arrays[&total.array].origin, &once, Memory::Registers);
            if is_wrapped
                && !total.mentions(sum)
                && next.is_legal(nest)
                && next.take_with_storage(&Nest::leaf(at, nest.depth), copy)
            {
                *self = next;
            }
        }
    }
}
