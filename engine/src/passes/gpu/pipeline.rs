//! Fills tiles in shared memory some iterations ahead, so that copies overlap arithmetic.
//!
//! `for k: {fill(k); barrier; use(k); barrier}` ⇒ `fill(0 … n - 2); for k: {await; barrier; fill(k + n - 1); use(k)};
//! barrier`, where each tile has `n` stages and iteration `k` has the stage `k mod n`. A loop of any other form, such as
//! one that also fills a tile of one stage, keeps to the first stage and waits for each copy at once.

use super::{Version, call, remainder};
use crate::ir::{Block, Expr, For, Intrinsic, LoopKind, Stmt, Storage, for_each_access, references, substitute};
use crate::math::{Cond, Index, Names, Substitution};

fn commit() -> Stmt {
    call(Intrinsic::CommitCopies, [])
}

fn await_all_but(groups: i64) -> Stmt {
    call(Intrinsic::AwaitCopies { pending: groups }, [])
}

impl Version {
    fn stages(&self, array: &str) -> i64 {
        if let Storage::Shared { stages, .. } = self.arrays[array].storage { stages } else { 1 }
    }

    pub(in crate::passes) fn pipeline(&mut self, body: &mut Block) {
        let staged: Names = self.arrays.keys().filter(|name| self.stages(name) > 1).cloned().collect();
        for (name, array) in self.arrays.iter_mut().filter(|(name, _)| staged.contains(*name)) {
            let Storage::Shared { stages, .. } = array.storage else { continue };
            array.strides.insert(0, (array.shared_bytes() / stages / array.element.bytes()).into());
            for_each_access(body, &mut |access| {
                if access.array == *name {
                    access.subscripts.insert(0, Expr::index(0.into()));
                }
            });
        }
        self.overlap(body, &staged);
    }

    fn overlap(&self, block: &mut Block, staged: &Names) {
        let mut is_under_way = false;
        for mut stmt in std::mem::take(block) {
            if let Some(pipelined) = self.pipelined(&stmt, staged) {
                block.extend(pipelined);
                continue;
            } else if stmt == Stmt::Barrier && std::mem::take(&mut is_under_way) {
                block.extend([commit(), await_all_but(0)]);
            }
            is_under_way |= !stmt.any(&|it| *it == Stmt::Barrier) && staged.iter().any(|name| stmt.writes(name));
            stmt.blocks_mut().into_iter().for_each(|inner| self.overlap(inner, staged));
            block.push(stmt);
        }
    }

    fn pipelined(&self, stmt: &Stmt, staged: &Names) -> Option<Block> {
        let Stmt::For(each @ For { kind: LoopKind::Sequential, .. }) = stmt else { return None };
        let mut parts = each.body.strip_suffix(&[Stmt::Barrier])?.splitn(2, |stmt| *stmt == Stmt::Barrier);
        let (head, mut work) = (parts.next()?, parts.next()?.to_vec());
        let (declarations, fills): (Block, Block) =
            head.iter().cloned().partition(|stmt| matches!(stmt, Stmt::Declare(_)));
        let tiles: Names = references(&fills).into_iter().filter(|it| it.writes).map(|it| it.access.array).collect();
        let stages = self.stages(tiles.first()?);
        // The loop for the last, partial tile starts where the full ones end.
        let is_remainder = matches!(each.lower.as_atom(), Some(crate::math::Atom::Max(_)))
            && fills.iter().any(|it| it.any(&|it| matches!(it, Stmt::If { .. })));
        if stages == 1 || is_remainder || tiles.iter().any(|name| self.stages(name) != stages) {
            return None;
        }
        let in_stage = |block: &mut Block| {
            let stage = Expr::index(remainder(&(Index::var(&each.var) - each.lower.clone()), stages));
            for_each_access(block, &mut |access| {
                if tiles.contains(&access.array) {
                    access.subscripts[0] = stage.clone();
                }
            });
        };
        let fill = |iteration: Index| {
            let mut own = fills.clone();
            in_stage(&mut own);
            substitute(&mut own, &Substitution::from([(each.var.clone(), iteration.clone())]));
            [Stmt::when(Cond::at_most(iteration, each.upper.clone()), own), vec![commit()]].concat()
        };
        in_stage(&mut work);
        self.overlap(&mut work, staged);
        let next = fill(Index::var(&each.var) + (stages - 1));
        // The products of a warpgroup run on by themselves, so they start first.
        let both = if self.block.options.warpgroups { [work, next] } else { [next, work] };
        let body = [declarations, vec![await_all_but(stages - 2), Stmt::Barrier], both.concat()].concat();
        let first = (0..stages - 1).flat_map(|ahead| fill(each.lower.clone() + ahead));
        Some(first.chain([Stmt::For(For { body, ..each.clone() }), Stmt::Barrier]).collect())
    }
}
