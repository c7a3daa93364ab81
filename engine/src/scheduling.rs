//! What a language of commands needs to build a recipe one step at a time: the schedule so far, the model that it is
//! for, and sets to reason about both. `loopsmith-script` is its only user.
//!
//! [`Transformation::push`] applies a step and records it, so whatever is built this way ends as a plain recipe.

pub use crate::ir::{Access, Expr, Intrinsic, Reference, Stmt, substitute};
pub use crate::isl::{Answer, Set};
pub use crate::lowering::{check_copies, skeleton};
pub use crate::math::{Atom, Name, Names, Substitution, components, fresh_name};
pub use crate::model::{DependenceKind, Model, element_names, primed};
pub use crate::recipe::{Expansion, Factors, Format, Mapping, Sparse};
pub use crate::schedule::{Leaf, Loop, LoopRole, Schedule, copy_loop};
pub use crate::sparse::Rows;
pub use crate::steps::{MAX_TILE, MAX_UNROLLED_COPIES, check_peeled};
pub use crate::transform::Transformation;

/// isl's notation, and its limits on work.
pub mod isl {
    pub use crate::isl::{dataflow, limited, operate, operation_names, read_condition, read_expression, stage};
}
