//! Turns back into loops the unrolled ones that make much code and index no register, except where they do most of the
//! work. That halves the time that a kernel takes to compile.

use super::{Version, branches};
use crate::ir::{Access, Block, For, LoopKind, Stmt, Storage, references};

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
            if unrolled <= LONG_STRETCH || indexes_registers || is_main_loop {
                return unrolled;
            }
            each.kind = LoopKind::Sequential;
            inside
        };
        block.iter_mut().map(length).sum()
    }
}
