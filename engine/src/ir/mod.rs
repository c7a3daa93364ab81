//! The loop IR: typed expressions and structured statements, as plain data.
//!
//! The front end lowers C to it, the statements of the model are pieces of it, and the scanner builds the
//! transformed loops in it. Every conversion is explicit, and expressions have no side effects.

mod array;
mod expr;
mod intrinsics;
mod math_functions;
mod reduction;
mod references;
mod slice;
mod stmt;
mod types;
mod work;

pub use array::{Array, Arrays, SWIZZLED_BYTES, SWIZZLED_ROW, Storage};
pub use expr::{Access, BinaryOp, Expr, UnaryOp};
pub use intrinsics::{Function, Intrinsic};
pub use math_functions::{has_vector_version, is_correctly_rounded, is_rare_math, math_signature, may_set_errno};
pub use reduction::Reduction;
pub use references::{Reference, references};
pub use slice::{arrays_read, is_set_first, remove_dead_stores, slice, split_off_final_values};
pub use stmt::{Block, BlockOptions, For, LoopKind, Stmt, for_each_access, for_each_stmt, map_exprs, substitute};
pub use types::Type;
pub use work::work;
