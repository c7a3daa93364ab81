//! What the IR can call, and what each call does. `emit` knows how each is spelt, and which header defines it.

use super::{Reduction, Type, may_set_errno};
use std::ops::Range;

/// The callee of an expression. It writes to none of its arguments.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    /// A function of C's library that [`super::math_signature`] knows, by its name there.
    Math(String),
    /// The same in a version that the C compiler may run on vectors, and that may round differently.
    VectorMath(String),
    /// `(real, imaginary)`: a complex number from its parts.
    Pair,
    /// `(element, element)`: whether their bytes differ.
    Differs,

    /// `(vector, lanes…)`: those lanes of the vector.
    Permuted,
    /// `(vector, vector, lanes…)`: those lanes of the two, counting on through the second.
    Shuffled,
    /// `(vector, vector, count)`: so many lanes of the first, and the others of the second.
    Joined,
    /// `(vector)`: the same, which the C compiler must keep rather than load again.
    InRegister,
    /// `(place, first, count)`: a vector of which only those lanes are read from memory.
    LoadLanes,
    /// `(vector, first, count)`: as the whole value of an assignment, which then stores only those lanes.
    StoreLanes,
    /// `(vector)`: as the whole value of an assignment, which then bypasses the caches.
    StorePastCaches,

    /// `(element)`: a load on a GPU whose value goes unused if another block is writing it.
    Peek,
    /// `(value)`: folded over each `width` neighbouring lanes of a warp.
    AcrossLanes { reduction: Reduction, width: i64 },
    /// `(key, value)`: folded over the neighbouring lanes of a warp that have the same key.
    AcrossSegment(Reduction),
    /// `(key)`: the key in the last of the neighbouring lanes that have it, and 0 in the others.
    IfLast,
    /// `(value)`: the bits of a `float` after rounding to TF32.
    ToTf32,
}

/// The callee of a statement. It takes the arguments that are loads by reference, and may go on from such an element to
/// those after it.
#[derive(Clone, Debug, PartialEq)]
pub enum Intrinsic {
    /// `(to, step, from, step, rows, columns)`: copies rows to columns.
    Transpose,
    /// `(element, locality)`: asks the caches for it.
    Prefetch,
    /// Waits for the stores that bypass the caches.
    FinishStores,
    /// Before threads start: remembers the caller's `errno`.
    WatchErrno,
    /// In each thread, before its work.
    ClearErrno,
    /// In each thread, after its work: notes whether a math function has failed.
    CollectErrno,
    /// After threads end: sets the caller's `errno` to that of a failure, or back to what it was.
    PublishErrno,

    /// The lanes of a warp wait for each other.
    WarpBarrier,
    /// `(total, part)`: an update that no other thread can interrupt.
    Atomic(Reduction),
    /// `(to, from)`: copies so many elements in one access on each side.
    Move { width: i64 },
    /// The same where the load is a [`Function::Peek`].
    PeekInto { width: i64 },
    /// The same from global to shared memory, without waiting for it.
    CopyAsync { width: i64 },
    /// Closes a group of those copies.
    CommitCopies,
    /// Waits for all groups but the latest `pending`.
    AwaitCopies { pending: i64 },

    /// `(registers, row)`: a warp loads four 8 by 8 matrices from shared memory.
    LoadMatrices { transposes: bool },
    /// `(four results, left, right)`: a warp adds a product of operands of this type on a tensor core.
    Mma(Type),
    /// `(row of results, next row, left, right)`: four warps start to add a product with a strip of a shared tile. The
    /// sum runs down the strip's rows, or else along them from the column `skipped`.
    MmaStrip { operands: Type, sum_runs_down: bool, skipped: i64 },
    /// `(results)`: hands so many registers to the products that follow.
    BeginProducts { results: i64 },
    /// Closes a group of those products.
    CommitProducts,
    /// `(results)`: waits until the products are in those registers.
    AwaitProducts { results: i64 },
    /// Lets tensor cores see what this thread has put in shared memory.
    ShowTiles,

    /// `(offset, bytes)`: on the host, notes a part of an array that must be copied to or from a GPU.
    Visit,
    /// `(test, origin)`: the test must hold here. The front end removes it if the guard can see to that.
    Assume,
    /// A pointer is given another array here. The front end removes it if that happens in every turn of a loop.
    Repointed,
    /// `(counters…)`: stands for the statement of this name in a listing of loops, which is never compiled.
    Listed(String),
}

impl Function {
    /// Its name in C's library, if it is a function of that.
    pub fn math_name(&self) -> Option<&str> {
        match self {
            Function::Math(name) | Function::VectorMath(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it is one of these functions of C's library, for `double` or for `float`.
    pub fn is_one_of(&self, names: &[&str]) -> bool {
        self.math_name().is_some_and(|own| names.iter().any(|name| own == *name || own.strip_suffix('f') == Some(name)))
    }

    pub fn may_set_errno(&self) -> bool {
        self.math_name().is_some_and(may_set_errno)
    }

    /// Whether it carries out the assignment whose value it is.
    pub fn is_store(&self) -> bool {
        matches!(self, Function::StoreLanes | Function::StorePastCaches)
    }
}

impl Intrinsic {
    /// The positions of the arguments that it writes to.
    pub fn written(&self) -> Range<usize> {
        use Intrinsic::*;
        match self {
            Transpose | Atomic(_) | Move { .. } | PeekInto { .. } | CopyAsync { .. } | LoadMatrices { .. } => 0..1,
            BeginProducts { .. } | AwaitProducts { .. } => 0..1,
            MmaStrip { .. } => 0..2,
            Mma(_) => 0..4,
            Prefetch | FinishStores | WatchErrno | ClearErrno | CollectErrno | PublishErrno => 0..0,
            WarpBarrier | CommitCopies | AwaitCopies { .. } | CommitProducts | ShowTiles => 0..0,
            Visit | Assume | Repointed | Listed(_) => 0..0,
        }
    }

    /// Whether it only orders the work of other statements, and so has no purpose without them.
    pub fn only_orders(&self) -> bool {
        use Intrinsic::*;
        matches!(self, FinishStores | WarpBarrier | CommitCopies | AwaitCopies { .. } | CommitProducts | ShowTiles)
    }
}
