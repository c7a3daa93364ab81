//! Deals out the iterations of each cooperative copy to the threads of the block, a vector at a time where it can.

use super::alignment::widths;
use super::{THREAD, Version, call, remainder, wide_move};
use crate::ir::{Access, Block, Expr, For, Intrinsic, LoopKind, Stmt, Storage, references, substitute};
use crate::machine::CUDA;
use crate::math::{Cond, Index, Name, Substitution};

/// Copies with more stay loops.
const MAX_UNROLLED_TESTS: usize = 8;
const MAX_UNROLLED_ROUNDS: i64 = 32;

impl Version {
    pub(in crate::passes) fn share_out(&mut self, block: &mut Block) {
        for stmt in block {
            match stmt {
                Stmt::For(each) if each.kind == LoopKind::Cooperative => *stmt = self.rounds(each),
                _ => stmt.blocks_mut().into_iter().for_each(|inner| self.share_out(inner)),
            }
        }
    }

    fn rounds(&mut self, outermost: &For) -> Stmt {
        let (mut nest, mut test, mut body) = (vec![outermost], Cond::TRUE, &outermost.body);
        loop {
            body = match &body[..] {
                [Stmt::For(inner)] if inner.kind == LoopKind::Cooperative => {
                    nest.push(inner);
                    &inner.body
                }
                [Stmt::If { test: Expr::Test(own), then, otherwise }] if otherwise.is_empty() => {
                    test = test & own.clone();
                    then
                }
                _ => break,
            }
        }
        let mut loops: Vec<(&Name, i64)> =
            nest.iter().map(|each| (&each.var, each.constant_trips().unwrap_or(1))).collect();
        let (along, length) = loops.last_mut().expect("a nest has a loop");
        let (width, body) = self.by_vectors(body, along, if test.mentions(along) { 1 } else { *length });
        *length /= width;
        let (round, threads) = ("00round".to_owned(), self.block.count());
        let (cell, mut inside, mut places) =
            (Index::var(&round) * threads + Index::var(THREAD), 1, Substitution::new());
        for (at, (var, length)) in loops.into_iter().enumerate().rev() {
            let place = cell.floor_div(inside);
            places.insert(var.clone(), if at == 0 { place } else { remainder(&place, length) });
            inside *= length;
        }
        let is_simple = test.operands().len() <= MAX_UNROLLED_TESTS;
        let mut body = Stmt::when(if inside % threads == 0 { test } else { Cond::less(cell, inside) & test }, body);
        substitute(&mut body, &places);
        let rounds = (inside + threads - 1) / threads;
        let kind = if rounds > MAX_UNROLLED_ROUNDS || !is_simple { LoopKind::Sequential } else { LoopKind::Unrolled };
        Stmt::For(For { var: round, lower: 0.into(), upper: (rounds - 1).into(), kind, is_run: false, body })
    }

    /// The widest vectors that divide `length`, and `body` for one of them, which the variable `along` now counts.
    fn by_vectors(&mut self, body: &Block, along: &Name, length: i64) -> (i64, Block) {
        let [Stmt::Assign { target, .. }] = &body[..] else { return (1, body.clone()) };
        let lane = |width: i64, at: i64| {
            let mut own = body.clone();
            substitute(&mut own, &Substitution::from([(along.clone(), Index::var(along) * width + at)]));
            own
        };
        let is_along_rows = |access: &Access| {
            let steps: Option<Vec<i64>> =
                access.subscripts.iter().map(|it| it.as_affine()?.coefficient(along)).collect();
            steps.is_some_and(|steps| {
                steps.split_last().is_some_and(|(last, rest)| *last == 1 && rest.iter().all(|it| *it == 0))
            })
        };
        let is_contiguous = references(body).iter().all(|each| is_along_rows(&each.access));
        let needs = |width: i64| -> Option<Vec<_>> {
            references(&lane(width, 0)).iter().map(|each| self.aligned(&each.access, width)).collect()
        };
        let mut possible = widths(target.ty).filter(|width| is_contiguous && length % width == 0);
        let found = possible.find_map(|width| Some((width, needs(width)?)));
        let (width, needs) = found.unwrap_or((1, Vec::new()));
        self.needs.extend(needs.into_iter().flatten());
        let Some(Stmt::Assign { target, value: Expr::Load(source), .. }) = lane(width, 0).pop() else {
            return (width, (0..width).flat_map(|at| lane(width, at)).collect());
        };
        let is_ahead = matches!(self.arrays[&target.array].storage, Storage::Shared { stages: 2.., .. });
        let suits_async_copy = width * target.ty.bytes() >= CUDA.least_async_bytes
            && !target.ty.is_complex()
            && !self.constants.contains(&source.array);
        if is_ahead && suits_async_copy {
            return (width, vec![call(Intrinsic::CopyAsync { width }, [target, source])]);
        }
        (width, vec![wide_move(target, source, width)])
    }
}
