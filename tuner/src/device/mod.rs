//! CUDA: compiling kernels with NVRTC, and running their launchers on a GPU or in the emulator.

pub mod gpu;
pub mod nvrtc;

use crate::job::{Job, Processor};
use crate::kernel::compile;
use anyhow::Result;
use loopsmith_engine::{Code, CudaCode};
use std::path::Path;
use std::process::Command;

pub const DEFAULT_ARCH: &str = "sm_90";

/// Builds `library` with the entry points of `code`, and beside it the kernels as `.cu` and `.cubin` files.
pub fn build(job: &Job, code: &Code, cuda: &CudaCode, library: &Path) -> Result<()> {
    let (kernels, guard, host) =
        (library.with_extension("cu"), library.with_extension("o"), library.with_extension("cpp"));
    std::fs::write(&kernels, &cuda.kernels)?;
    std::fs::write(library.with_extension("cubin"), nvrtc::compile(&cuda.kernels, &job.arch)?)?;
    job.kernel.compile_generated(&code.harness, job.blank.exact, &["-c"], &guard)?;
    let binding = match job.processor {
        Processor::Emulator => format!("{}{}", include_str!("emulator.h"), cuda.kernels),
        _ => include_str!("driver_calls.h").to_owned(),
    };
    std::fs::write(&host, binding + &cuda.host)?;
    // Indexing past a shared or a register array traps in the emulator.
    let flags = "-O1 -w -pipe -shared -fPIC -fopenmp -nostdinc++ -fno-exceptions -fno-strict-aliasing -ffp-contract=off -U_FORTIFY_SOURCE \
                 -fsanitize=bounds -fsanitize-undefined-trap-on-error";
    compile(Command::new("c++").args(flags.split_whitespace()).arg(host).arg(guard).arg("-o").arg(library)).map(drop)
}
