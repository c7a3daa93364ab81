//! Passes on the loop IR. None changes the order in which dependent statements run.

mod errno;
pub mod gpu;
mod scalar_replacement;
mod transposes;
mod unroll;
mod vectorize;
mod widen;

pub use errno::carry_errno;
pub use scalar_replacement::replace_by_scalars;
pub use transposes::use_transposes;
pub use unroll::unroll;
pub use vectorize::vectorize;
