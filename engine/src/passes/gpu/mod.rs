//! The passes for a GPU, and what they make. [`super::run`] has their order.
//!
//! A kernel has up to two *versions*. The *guarded* one counts on what the host has tested: aligned rows, integers that
//! fit 32 bits, a grid that covers its loops, and constants that fit among the arguments. The *general* one is right
//! whatever the sizes and addresses.

mod alignment;
mod atomics;
mod barriers;
mod cooperative;
mod kernels;
mod long_sums;
mod magnitudes;
mod named_registers;
mod pipeline;
mod resources;
mod tensor_cores;
mod warpgroups;
mod whole_runs;
mod wide_accesses;

pub use alignment::Need;
pub use kernels::{Host, HostLoop, Launch};
pub use magnitudes::{Bound, MAX_NARROW};
pub use resources::SharedLayout;
pub use tensor_cores::{factors, tensor_types};

pub(super) use atomics::call_atomics;
pub(super) use barriers::remove_needless_barriers;
pub(super) use kernels::{distrust_grid, split_into_kernels};
pub(super) use magnitudes::bound_integers;
pub(super) use resources::{
    check_limits, check_rounding, lay_out_shared_memory, make_rows_dense, room_for_each_constant,
};
pub(super) use warpgroups::fence_barriers;
pub(super) use whole_runs::set_whole_runs_apart;

use crate::ir::{
    Access, Array, Arrays, Block, BlockOptions, Expr, For, Intrinsic, LoopKind, Stmt, Storage, Type, for_each_stmt,
};
use crate::math::{Cond, Index, Name, Names};
use std::collections::BTreeSet;

/// The variable that numbers the threads of a block.
pub const THREAD: &str = "00thread";

/// A region on a GPU.
pub struct DeviceCode {
    pub host: Vec<Host>,
    pub kernels: Vec<Kernel>,
    /// As the device sees them.
    pub arrays: Arrays,
    /// The room for each array that a kernel takes by value.
    pub constant_bytes: i64,
    /// It is right only for the sizes that meet this.
    pub assumed: Cond,
}

pub struct Kernel {
    pub launch: Launch,
    /// A kernel of one thread has none, and nor has one whose integers cannot be bounded.
    pub guarded: Option<Guarded>,
    pub general: Finished,
}

pub struct Guarded {
    pub code: Finished,
    /// None of its integers is greater. The host must test that this is below [`MAX_NARROW`].
    pub magnitude: Bound,
}

/// A version of a kernel after all passes.
pub struct Finished {
    pub version: Version,
    pub body: Block,
    pub shared: SharedLayout,
    /// The user's names for the arrays that it loads through the read-only cache.
    pub textures: Names,
}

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

/// What the passes know and note about one version of a kernel.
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

    /// The version that counts on the host's tests. It takes by value those of the `constants` that `body` reads.
    pub(super) fn guarded(self, body: &[Stmt], constants: &Names) -> Version {
        let is_read = |name: &&Name| body.iter().any(|stmt| stmt.reads(name));
        Version { is_guarded: true, constants: constants.iter().filter(is_read).cloned().collect(), ..self }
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

/// Whether `block` is more than straight code and counted loops.
pub(super) fn branches(block: &[Stmt]) -> bool {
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
