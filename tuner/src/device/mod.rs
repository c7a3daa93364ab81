//! CUDA: compiling kernels with NVRTC, and running their launchers on a GPU or in the emulator. Also
//! the peaks of a CPU or a GPU.

mod build;
mod cache;
mod calls;
pub mod emulator;
pub mod gpu;
pub mod nvrtc;
pub mod roofline;

pub use build::{build, modules, usages};

pub const DEFAULT_ARCH: &str = "sm_90";
