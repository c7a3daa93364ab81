//! The schemes for a GPU, by the stage of `plan::gpu` at which a nest is offered to them.

mod pivots;
mod pointwise;
mod product;
mod shared_sums;
mod tensor_product;
mod time_tiles;
mod warpgroup_product;
mod wavefront;

use crate::plan::Scheme;

/// For a nest before it is divided.
pub static FOR_WHOLE_NESTS: &[&Scheme] = &[&time_tiles::SCHEME];
/// For a part that may become one kernel.
pub static FOR_KERNELS: &[&Scheme] =
    &[&shared_sums::SCHEME, &warpgroup_product::SCHEME, &tensor_product::SCHEME, &product::SCHEME, &pointwise::SCHEME];
/// For a part in which no loop can run at once as it is.
pub static FOR_SEQUENTIAL_NESTS: &[&Scheme] = &[&pivots::SCHEME, &wavefront::SCHEME];
