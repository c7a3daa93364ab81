//! Passes on the loop IR. None changes the order in which dependent statements run.

pub mod gpu;
mod scalar_replacement;
mod transposes;
mod unroll;
mod vectorize;
mod widen;

pub use scalar_replacement::replace_by_scalars;
pub use transposes::use_transposes;
pub use unroll::unroll;
pub use vectorize::vectorize;
pub use widen::SPECIAL_STORE;
