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
use loopsmith_engine::{Code, CudaCode, FALLBACK_SUFFIX, refuse};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

pub const DEFAULT_ARCH: &str = "sm_90";

/// Builds `library` with the entry points of `code`, and beside it the kernels as `.cu` and `.cubin` files.
/// Generated kernels that spill are refused.
pub fn build(job: &Job, code: &Code, cuda: &CudaCode, library: &Path) -> Result<()> {
    let compiled = nvrtc::compile(&cuda.kernels, &job.arch)?;
    let spills = |(name, usage): &(&String, &nvrtc::Usage)| usage.spilled_bytes > 0 && !name.ends_with(FALLBACK_SUFFIX);
    if let Some((name, usage)) = compiled.kernels.iter().find(spills).filter(|_| job.by_hand.is_none()) {
        let nvrtc::Usage { spilled_bytes, registers } = usage;
        refuse!(
            "{name} spills {spilled_bytes} bytes from its {registers} registers; use a smaller register tile or block"
        );
    }
    let registers: BTreeMap<_, _> = compiled.kernels.iter().map(|(name, usage)| (name, usage.registers)).collect();
    std::fs::write(library.with_extension("registers"), serde_json::to_vec(&registers)?)?;
    std::fs::write(library.with_extension("cu"), &cuda.kernels)?;
    std::fs::write(library.with_extension("cubin"), compiled.cubin)?;
    let guard = library.with_extension("o");
    job.kernel.compile_generated(&code.harness, job.blank.exact, &["-c"], &guard)?;
    link(job, &cuda.kernels, &cuda.host, &guard, library)
}

/// Makes `library` from the object file `entry` and the C++ launchers `host`, which use the calls of calls.h.
pub fn link(job: &Job, kernels: &str, host: &str, entry: &Path, library: &Path) -> Result<()> {
    let (source, object) = (library.with_extension("cpp"), library.with_extension("cpp.o"));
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
    compile(Command::new("cc").args(["-shared", "-fopenmp"]).arg(object).arg(entry).arg("-o").arg(library).arg("-lm"))
        .map(drop)
}

/// The registers that each thread of each kernel in a built `library` takes.
pub fn registers(library: &Path) -> Result<BTreeMap<String, u32>> {
    Ok(serde_json::from_slice(&std::fs::read(library.with_extension("registers"))?)?)
}
