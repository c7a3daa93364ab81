//! Turns back into loops the unrolled ones that make much code and index no register, except where they do most of the
//! work. That halves the time that a kernel takes to compile. Those that do most of the work are left for the CUDA compiler
//! to unroll, as far as no pass needs them written out.

use super::{Version, branches};
use crate::ir::{Access, Block, For, LoopKind, Stmt, Storage, references, substitute};
use crate::machine::CUDA;
use crate::math::{Index, Substitution};

/// A loop that unrolls to at most so many assignments stays unrolled.
const LONG_STRETCH: i64 = 256;
/// The same for the loops that do most of the work.
const LONGEST_STRETCH: i64 = 2048;

impl Version {
    /// Returns the number of assignments that `block` then unrolls to.
    pub(in crate::passes) fn roll_long_sums(&self, block: &mut Block) -> i64 {
        let length = |stmt: &mut Stmt| {
            let inside: i64 = stmt.blocks_mut().into_iter().map(|inner| self.roll_long_sums(inner)).sum();
            let Stmt::For(each @ For { kind: LoopKind::Unrolled, .. }) = stmt else { return inside.max(1) };
            let is_local = |access: &Access| matches!(self.arrays[&access.array].storage, Storage::Local { .. });
            let indexes_registers =
                references(&each.body).iter().any(|it| is_local(&it.access) && it.access.mentions(&each.var));
            let unrolled = inside * each.constant_trips().unwrap_or(1);
            let is_main_loop = self.is_guarded && !branches(&each.body) && unrolled <= LONGEST_STRETCH;
            if unrolled <= LONG_STRETCH || indexes_registers {
                return unrolled;
            }
            if is_main_loop {
                if let Some(run) = self.shortest_run(each) {
                    unroll_in_runs(each, run);
                }
                return unrolled;
            }
            each.kind = LoopKind::Sequential;
            inside
        };
        block.iter_mut().map(length).sum()
    }

    /// How many iterations of `sum` the wide accesses must see together. `None` if that is all of them, as where an
    /// element is used in several, or if the sum has intrinsics.
    fn shortest_run(&self, sum: &For) -> Option<i64> {
        let mut run = 1;
        for access in references(&sum.body).into_iter().map(|reference| reference.access) {
            if matches!(self.arrays[&access.array].storage, Storage::Local { .. }) {
                continue;
            }
            let is_inner = |name: &str| {
                sum.body.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::For(each) if each.var == name)))
            };
            let subscripts = access.affine()?;
            let along = subscripts.iter().position(|subscript| subscript.mentions(&sum.var))?;
            if subscripts[along].vars().iter().any(|name| is_inner(name)) {
                return None;
            } else if along + 1 == subscripts.len() {
                run = run.max(CUDA.access_bytes / access.ty.bytes());
            }
        }
        let has_intrinsics = sum.body.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::Call(..))));
        let trips = sum.constant_trips()?;
        (!has_intrinsics && trips > run && trips % run == 0).then_some(run)
    }
}

/// `for k: S(k)` ⇒ `#pragma unroll for r: for k < run: S(run * r + k)`, of which only the inner loop is written out.
fn unroll_in_runs(sum: &mut For, run: i64) {
    let (outer, runs) = (format!("00run_of_{}", sum.var), sum.constant_trips().unwrap_or(run) / run);
    let mut inner = For { lower: 0.into(), upper: (run - 1).into(), ..sum.clone() };
    let place = sum.lower.clone() + Index::var(&outer) * run + Index::var(&sum.var);
    substitute(&mut inner.body, &Substitution::from([(sum.var.clone(), place)]));
    let body = vec![Stmt::Pragma("unroll".to_owned()), Stmt::For(inner)];
    *sum =
        For { var: outer, lower: 0.into(), upper: (runs - 1).into(), kind: LoopKind::Sequential, body, ..sum.clone() };
}
