//! The passes on one version of a CUDA kernel, in the order in which they run.

mod alignment;
mod atomics;
mod barriers;
mod cooperative;
mod named_registers;
mod pipeline;
mod tensor_cores;
mod warpgroups;
mod whole_runs;
mod wide_accesses;

pub use alignment::Need;
pub use tensor_cores::{factors, tensor_types};

use super::unroll::unroll_where;
use crate::ir::{
    Access, Array, Arrays, Block, BlockOptions, Expr, For, Intrinsic, LoopKind, Stmt, Storage, Type, for_each_stmt,
    references,
};
use crate::math::{Cond, Index, Name, Names};
use crate::{Result, refuse};
use std::collections::BTreeSet;

/// The variable that numbers the threads of a block.
pub const THREAD: &str = "00thread";

const LONG_STRETCH: i64 = 256;
const LONGEST_STRETCH: i64 = 2048;

#[derive(Clone, Copy, PartialEq)]
pub struct BlockShape {
    /// Along x, y and z.
    pub threads: [i64; 3],
    pub options: BlockOptions,
}

impl BlockShape {
    pub fn of(body: &[Stmt]) -> BlockShape {
        let mut shape = BlockShape { threads: [1; 3], options: BlockOptions::default() };
        for_each_stmt(body, &mut |stmt| {
            if let Stmt::For(each @ For { kind: LoopKind::Thread { axis, options }, .. }) = stmt {
                (shape.threads[*axis], shape.options) = (each.constant_trips().unwrap_or(1), *options);
            }
        });
        shape
    }

    pub fn count(&self) -> i64 {
        self.threads.iter().product()
    }
}

pub struct Version {
    pub arrays: Arrays,
    pub block: BlockShape,
    /// It may take for granted what it notes in `needs`, and that the grid covers its loops.
    pub is_guarded: bool,
    pub needs: BTreeSet<Need>,
    /// The arrays that it gets by value.
    pub constants: Names,
    /// The types of operand that tensor cores may take.
    pub tensor_types: Vec<Type>,
}

impl Version {
    /// The version of the kernel `body` that takes nothing for granted.
    pub fn general(body: &[Stmt], arrays: Arrays, tensor_types: Vec<Type>) -> Version {
        let (needs, constants) = Default::default();
        Version { arrays, block: BlockShape::of(body), is_guarded: false, needs, constants, tensor_types }
    }

    /// Whether tensor cores could take some of the work of `body`.
    pub fn suits_tensor_cores(mut self, mut body: Block) -> bool {
        self.use_tensor_cores(&mut body, &mut Vec::new()) > 0
    }

    pub fn optimize(&mut self, body: &mut Block) -> Result<()> {
        if !self.is_guarded {
            distrust_grid(body);
        }
        self.pipeline(body);
        self.share_out(body);
        if self.block.options.tensor_cores && self.use_tensor_cores(body, &mut Vec::new()) == 0 {
            refuse!(
                "tensor cores take a sum of products of two tiles in shared memory, into registers, on sm_80 or later and not \
                 under --exact. The operands are `double`, 16-bit with a `float` sum, or `float` under `precision: tf32`. Unroll the \
                 sum by a multiple of 16, and give each thread an even number of rows, and of columns in runs of 2. `warpgroups` also needs \
                 16-bit tiles without `pad`, whose rows have a multiple of 64 elements"
            );
        }
        self.roll_long_sums(body);
        if self.is_guarded {
            whole_runs::set_whole_runs_apart(body);
        }
        unroll_where(body, &|each| !branches(&each.body));
        self.widen_accesses(body, &Cond::TRUE);
        atomics::call_atomics(body);
        self.name_registers(body);
        barriers::remove_needless(body);
        if self.block.options.warpgroups {
            warpgroups::fence_barriers(body);
        }
        Ok(())
    }

    /// Turns back into loops the unrolled ones that make much code and index no register, except where they do most
    /// of the work. That halves the time that a kernel takes to compile. Returns the assignments that `block` then unrolls to.
    fn roll_long_sums(&self, block: &mut Block) -> i64 {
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

    /// A new array in registers, whose declaration is added to `block`.
    fn declare(&mut self, stem: &str, ty: Type, size: i64, block: &mut Block) -> Name {
        let name = format!("{}_{stem}", self.arrays.len());
        let array = Array { strides: vec![1.into()], ..Array::new(&name, ty, Storage::Local { size, zeroed: false }) };
        self.arrays.insert(name.clone(), array);
        block.push(Stmt::Declare(name.clone()));
        name
    }
}

/// Has the grid loops stride, so that any positive number of blocks is right.
pub fn distrust_grid(block: &mut Block) {
    for stmt in block {
        if let Stmt::For(For { kind: LoopKind::Grid { covers, .. }, .. }) = stmt {
            *covers = false;
        }
        stmt.blocks_mut().into_iter().for_each(distrust_grid);
    }
}

fn branches(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::If { .. } | Stmt::While { .. } | Stmt::Barrier)))
}

fn call(intrinsic: Intrinsic, arguments: impl IntoIterator<Item = Access>) -> Stmt {
    Stmt::Call(intrinsic, arguments.into_iter().map(Expr::Load).collect())
}

/// Copies `width` consecutive elements in one access on each side.
fn wide_move(to: Access, from: Access, width: i64) -> Stmt {
    if width == 1 { Stmt::assign(to, Expr::Load(from)) } else { call(Intrinsic::Move { width }, [to, from]) }
}

fn remainder(value: &Index, divisor: i64) -> Index {
    value.clone() - value.floor_div(divisor) * divisor
}
