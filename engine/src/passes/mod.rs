//! Passes on the loop IR. None changes the order in which dependent statements run.

pub mod gpu;
mod scalar_replacement;
mod unroll;
mod vectorize;

pub use scalar_replacement::replace_by_scalars;
pub use unroll::unroll;
pub use vectorize::vectorize;
