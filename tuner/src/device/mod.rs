//! CUDA: compiling kernels with NVRTC, and running their launchers on a GPU or in the emulator. Also
//! the peaks of a CPU or a GPU.

mod calls;
pub mod emulator;
pub mod gpu;
pub mod nvrtc;
pub mod roofline;

use crate::job::{Job, Processor};
use crate::kernel::compile;
use anyhow::Result;
use loopsmith_engine::syntax::Language;
use loopsmith_engine::{Code, CudaCode};
use nvrtc::Nvrtc;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

pub const DEFAULT_ARCH: &str = "sm_90";

/// Builds `library` with the entry points of `code`, and beside it the kernels as `.cu` and `.cubin` files.
pub fn build(job: &Job, code: &Code, cuda: &CudaCode, library: &Path) -> Result<()> {
    let compiled =
        Nvrtc::find(if cuda.needs_90a { "sm_90a" } else { &job.arch }, job.driver)?.compile(&cuda.kernels)?;
    std::fs::write(library.with_extension("usage"), serde_json::to_vec(&compiled.kernels)?)?;
    std::fs::write(library.with_extension("cu"), &cuda.kernels)?;
    std::fs::write(library.with_extension("cubin"), compiled.cubin)?;
    let guard = library.with_extension("o");
    job.kernel.compile_generated(&code.harness, job.blank.exact, &["-c"], &guard)?;
    link(job, &cuda.kernels, &cuda.host, &guard, library)
}

/// Makes `library` from the object file `entry` and the C++ launchers `host`, which use the calls of calls.h.
pub fn link(job: &Job, kernels: &str, host: &str, entry: &Path, library: &Path) -> Result<()> {
    let (source, object) = (library.with_extension("host.cpp"), library.with_extension("cpp.o"));
    let mut command = Command::new("c++");
    command.args("-c -O1 -w -pipe -fPIC -std=c++17 -nostdinc++ -fno-exceptions -fno-strict-aliasing".split(' '));
    let mut text = format!("{}{host}", include_str!("calls.h"));
    if job.processor == Processor::Emulator {
        text = format!("{}{kernels}{text}", emulator::TWINS);
        // The twins take the place of the sanitizer's library. Indexing past a shared or a register array traps.
        command.args(["-ffp-contract=off", "-fsanitize=thread,bounds", "-fsanitize-undefined-trap-on-error"]);
    }
    std::fs::write(&source, text)?;
    compile(command.arg(source).arg("-o").arg(&object))?;
    compile(
        Command::new(if job.kernel.language() == Language::Cpp { "c++" } else { "cc" })
            .args(["-shared", "-fopenmp"])
            .arg(object)
            .arg(entry)
            .arg("-o")
            .arg(library)
            .arg("-lm"),
    )
    .map(drop)
}

/// Of each kernel in a built `library`.
pub fn usages(library: &Path) -> Result<BTreeMap<String, nvrtc::Usage>> {
    Ok(serde_json::from_slice(&std::fs::read(library.with_extension("usage"))?)?)
}
