//! The schemes for the CPU, by the stage of `plan::cpu` at which a nest is offered to them.

mod blocked_solver;
mod fused_stages;
mod interleaved_rows;
mod panels;
mod pipeline;
mod pivots;
mod product;
mod skewed_rows;
mod sweep;
mod time_tiles;
mod transposed_rows;

use crate::plan::Scheme;

/// For an outermost nest, with those before it.
pub static FOR_CONSUMERS: &[&Scheme] = &[&pipeline::SCHEME, &fused_stages::SCHEME];
/// For a nest before it is divided.
pub static FOR_WHOLE_NESTS: &[&Scheme] = &[&time_tiles::SCHEME, &transposed_rows::SCHEME];
/// For each part that it is divided into.
pub static FOR_PARTS: &[&Scheme] = &[&blocked_solver::SCHEME, &panels::SCHEME, &pivots::SCHEME];
/// For a part whose loops can go in any order.
pub static FOR_BANDS: &[&Scheme] = &[&product::SCHEME, &sweep::SCHEME, &skewed_rows::SCHEME, &interleaved_rows::SCHEME];
