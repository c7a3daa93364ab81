//! `tune doctor`: what works on this machine, and how to get the rest.

use super::{find_gpu, print};
use crate::device::{DEFAULT_ARCH, nvrtc};
use crate::kernel::{compile, optimization_flags, version_of};
use crate::machine::{cores, processor_name, this_machine};
use anyhow::{Context, Result, bail};
use std::path::Path;
use std::process::Command;

pub fn run() -> Result<()> {
    let c_compiler = c_compiler();
    let is_usable = c_compiler.is_ok();
    let gpu = find_gpu(None)?.map(|gpu| format!("{}, {}", gpu.name, gpu.arch)).map_err(anyhow::Error::msg);
    let checks = [
        (
            "CPU",
            Ok(format!("{}, {} cores, {}-bit vectors", processor_name(), cores(), 8 * this_machine().vector_bytes)),
            "",
        ),
        ("C compiler with OpenMP", c_compiler, "needed for everything: sudo apt-get install gcc"),
        ("C++ compiler", version_of(Path::new("c++"), ""), "needed for --target cuda: sudo apt-get install g++"),
        ("NVRTC", nvrtc_works(), "needed for --target cuda"),
        (
            "nvcc",
            nvcc(),
            "needed only to build a CUDA export: install the CUDA toolkit, or run scripts/install-deps.sh test",
        ),
        ("GPU", gpu, "without one, --target cuda --check-only uses the emulator"),
    ];
    for (name, found, advice) in checks {
        print(match found {
            Ok(detail) => format!("ok       {name}: {detail}\n"),
            Err(why) => format!("missing  {name}: {why:#}\n         {advice}\n"),
        })?;
    }
    if !is_usable {
        bail!("nothing can be tuned without a C compiler");
    }
    Ok(())
}

fn c_compiler() -> Result<String> {
    let (version, scratch) = (version_of(Path::new("cc"), "")?, tempfile::tempdir()?);
    std::fs::write(
        scratch.path().join("probe.c"),
        "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n",
    )?;
    compile(Command::new("cc").args(optimization_flags(false)).arg("probe.c").current_dir(scratch.path()))?;
    Ok(version)
}

fn nvrtc_works() -> Result<String> {
    nvrtc::compile("__global__ void probe() {}", DEFAULT_ARCH)?;
    nvrtc::version()
}

fn nvcc() -> Result<String> {
    let path = nvrtc::toolkits()
        .into_iter()
        .map(|toolkit| toolkit.join("bin/nvcc"))
        .find(|path| path.exists())
        .context("it is not found")?;
    Ok(format!("{}, at {}", version_of(&path, "release")?, path.display()))
}
