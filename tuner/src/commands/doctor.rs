//! `tune doctor`: what works on this machine, and how to get the rest.

use super::{find_gpu, print};
use crate::device::nvrtc::{self, Nvrtc};
use crate::device::{DEFAULT_ARCH, gpu};
use crate::kernel::{compile, optimization_flags, version_of};
use crate::machine::{cores, processor_name, this_machine};
use anyhow::{Context, Result, bail};
use std::path::Path;
use std::process::Command;

const TOOLKIT: &str = "load or install the CUDA toolkit, or run: python3 -m pip install --upgrade --target \
    ~/.cache/loopsmith/cuda nvidia-cuda-{nvrtc,nvcc,runtime,crt,cccl}=='13.0.*' nvidia-nvvm=='13.0.*' \
    && ln -sfn lib ~/.cache/loopsmith/cuda/nvidia/cu13/lib64";

pub fn run(cc: &str) -> Result<()> {
    let c_compiler = c_compiler(cc);
    let libclang = crate::clang::version();
    let is_usable = c_compiler.is_ok() && libclang.is_ok();
    let gpu = find_gpu(None)?;
    let nvrtc = nvrtc_works(gpu.as_ref().ok());
    let describe = |gpu: gpu::Description| format!("{}, {}, driver for CUDA {}", gpu.name, gpu.arch, gpu.driver);
    let gpu = gpu.map(describe).map_err(anyhow::Error::msg);
    let processor = format!("{}, {} cores, {}-bit vectors", processor_name(), cores(), 8 * this_machine().vector_bytes);
    let program = |name: &str| version_of(Path::new(name), "");
    let openmp = if cc.contains("clang") {
        install("clang libomp-dev", "clang libomp-devel")
    } else {
        install("gcc libc6-dev", "gcc")
    };
    let checks = [
        ("CPU", Ok(processor), String::new()),
        ("C compiler with OpenMP", c_compiler, format!("needed for everything: {openmp}")),
        ("libclang", libclang, format!("needed to read C: {}, or set LIBCLANG_PATH", install("clang", "clang-libs"))),
        ("C++ compiler", program("c++"), format!("needed for --target cuda: {}", install("g++", "gcc-c++"))),
        ("NVRTC", nvrtc, "needed for --target cuda".to_owned()),
        ("nvcc", nvcc(), format!("needed only to build a CUDA export: {TOOLKIT}")),
        ("GPU", gpu, "without one, --target cuda --check-only uses the emulator".to_owned()),
        ("Python", program("python3"), format!("needed only for scripts in Python: {}", install("python3", "python3"))),
        ("Slurm", program("sbatch"), format!("needed only for --slurm: {}", install("slurm-client", "slurm"))),
    ];
    for (name, found, advice) in checks {
        print(match found {
            Ok(detail) => format!("ok       {name}: {detail}\n"),
            Err(why) => format!("missing  {name}: {why:#}\n         {advice}\n"),
        })?;
    }
    if !is_usable {
        bail!("nothing can be tuned without a C compiler, and no new file without libclang");
    }
    Ok(())
}

/// The command that installs packages, which have one set of names on Debian and another on Red Hat.
fn install(on_debian: &str, on_red_hat: &str) -> String {
    match Path::new("/etc/redhat-release").exists() {
        true => format!("sudo dnf install {on_red_hat}"),
        false => format!("sudo apt-get install {on_debian}"),
    }
}

fn c_compiler(cc: &str) -> Result<String> {
    let (version, scratch) = (version_of(Path::new(cc), "")?, tempfile::tempdir()?);
    std::fs::write(
        scratch.path().join("probe.c"),
        "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n",
    )?;
    let (source, program) = (scratch.path().join("probe.c"), scratch.path().join("probe"));
    compile(Command::new(cc).args(optimization_flags(false)).arg(source).arg("-o").arg(program))?;
    Ok(version)
}

/// Compiles for the GPU, or without one for the emulator's default.
fn nvrtc_works(gpu: Option<&gpu::Description>) -> Result<String> {
    let arch = gpu.map_or(DEFAULT_ARCH, |gpu| &gpu.arch);
    let nvrtc = Nvrtc::find(arch, gpu.map(|gpu| gpu.driver))?;
    nvrtc.compile("__global__ void probe() {}")?;
    Ok(format!("{}, for {arch}", nvrtc.version))
}

fn nvcc() -> Result<String> {
    let path = nvrtc::toolkits()
        .into_iter()
        .map(|toolkit| toolkit.join("bin/nvcc"))
        .find(|path| path.exists())
        .context("it is not found")?;
    Ok(format!("{}, at {}", version_of(&path, "release")?, path.display()))
}
