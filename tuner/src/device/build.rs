//! Builds a CUDA candidate in pieces, so that what it shares with an earlier candidate is not compiled again.
//!
//! The library has the guards and the launchers. The kernels are in modules, which are files beside it. For the
//! emulator, each module is also compiled as C++ and linked into the library.

use super::cache::Cache;
use super::emulator;
use super::nvrtc::{Nvrtc, Usage};
use crate::job::{Job, Processor};
use crate::kernel::compile;
use anyhow::Result;
use loopsmith_engine::syntax::Language;
use loopsmith_engine::{Code, CudaCode, CudaKernel};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Starting the compilers takes longer than a kernel with less text, so such kernels share a module.
const SMALL_KERNEL_BYTES: usize = 8 << 10;

const CPP_FLAGS: &str = "-c -O1 -w -pipe -fPIC -std=c++17 -nostdinc++ -fno-exceptions -fno-strict-aliasing";
/// The twins take the place of the sanitizer's library. Indexing past a shared or a register array traps.
const EMULATOR_FLAGS: &str = "-ffp-contract=off -fsanitize=thread,bounds -fsanitize-undefined-trap-on-error";

/// Kernels that are compiled together.
#[derive(Serialize, Deserialize)]
pub struct Module {
    /// The `.cu` file. What is made of it has the same name with another extension.
    pub source: PathBuf,
    pub kernels: Vec<String>,
}

impl Module {
    pub fn cubin(&self) -> PathBuf {
        self.source.with_extension("cubin")
    }

    fn usages(&self) -> PathBuf {
        self.source.with_extension("usage")
    }
}

/// Builds `library` with the entry points of `code`, and its modules. Unless it `is_whole`, it lacks the general
/// versions of the kernels.
pub fn build(job: &Job, code: &Code, cuda: &CudaCode, library: &Path, is_whole: bool) -> Result<()> {
    let (cache, is_emulated) = (Cache::within(&job.scratch), job.processor == Processor::Emulator);
    let arch = if cuda.needs_90a { "sm_90a" } else { &job.arch };
    let (mut modules, mut objects) = (Vec::new(), Vec::new());
    let (built, others): (Vec<_>, Vec<_>) = cuda.kernels.iter().partition(|kernel| is_whole || !kernel.is_general);
    for (number, group) in groups(&built).iter().enumerate() {
        let module = Module {
            source: library.with_extension(format!("{number}.cu")),
            kernels: group.iter().map(|kernel| kernel.name.clone()).collect(),
        };
        let text = cuda.text_of(group.iter().copied());
        fs::write(&module.source, &text)?;
        cache.provide(&[arch, &text], &[&module.cubin(), &module.usages()], || {
            let compiled = Nvrtc::find(arch, job.driver)?.compile(&text)?;
            fs::write(module.usages(), serde_json::to_vec(&compiled.kernels)?)?;
            Ok(fs::write(module.cubin(), compiled.cubin)?)
        })?;
        if is_emulated {
            let text = emulator::module_source(&text, &module.kernels);
            objects.push(compile_cpp(&cache, &text, EMULATOR_FLAGS, &module.source.with_extension("cpp"))?);
        }
        modules.push(module);
    }
    fs::write(library.with_extension("modules"), serde_json::to_vec(&modules)?)?;

    let guards = library.with_extension("o");
    let compile_guards = || job.toolchain().compile_generated(&code.harness, job.blank.exact, &["-c"], &guards);
    cache.provide(&[&code.harness], &[&guards], compile_guards)?;
    let declarations = if is_emulated { emulator::declarations(&built, &others) } else { String::new() };
    let lack = if others.is_empty() { "" } else { "#define LOOPSMITH_DO_WITHOUT_GENERAL 1\n" };
    let launchers = [&declarations, lack, include_str!("calls.h"), &cuda.host].concat();
    objects.extend([compile_cpp(&cache, &launchers, "", &library.with_extension("host.cpp"))?, guards]);
    cache.trim();
    link(job, &objects, library)
}

/// The kernels of each module. General versions share none with the others, which are then not compiled again for
/// them. There is always one module, since the emulator finds its hooks there.
fn groups<'a>(kernels: &[&'a CudaKernel]) -> Vec<Vec<&'a CudaKernel>> {
    let (small, large): (Vec<_>, Vec<_>) = kernels.iter().partition(|kernel| kernel.text.len() < SMALL_KERNEL_BYTES);
    let (general, others): (Vec<&CudaKernel>, Vec<_>) =
        small.into_iter().partition(|kernel: &&CudaKernel| kernel.is_general);
    let mut groups: Vec<_> = large.into_iter().map(|kernel| vec![kernel]).collect();
    groups.extend([others, general].into_iter().filter(|group| !group.is_empty()));
    if groups.is_empty() {
        groups.push(Vec::new());
    }
    groups
}

/// Returns the object file. `source` is the place for the `text`.
fn compile_cpp(cache: &Cache, text: &str, flags: &str, source: &Path) -> Result<PathBuf> {
    let object = source.with_extension("o");
    cache.provide(&[flags, text], &[&object], || {
        fs::write(source, text)?;
        let flags = CPP_FLAGS.split_whitespace().chain(flags.split_whitespace());
        compile(Command::new("c++").args(flags).arg(source).arg("-o").arg(&object)).map(drop)
    })?;
    Ok(object)
}

fn link(job: &Job, objects: &[PathBuf], library: &Path) -> Result<()> {
    let mut command = Command::new(if job.kernel.language() == Language::Cpp { "c++" } else { "cc" });
    compile(command.args(["-shared", "-fopenmp"]).args(objects).arg("-o").arg(library).arg("-lm")).map(drop)
}

/// Those of a built `library`.
pub fn modules(library: &Path) -> Result<Vec<Module>> {
    Ok(serde_json::from_slice(&fs::read(library.with_extension("modules"))?)?)
}

/// Of each kernel of a built `library`.
pub fn usages(library: &Path) -> Result<BTreeMap<String, Usage>> {
    let mut all = BTreeMap::new();
    for module in modules(library)? {
        all.append(&mut serde_json::from_slice(&fs::read(module.usages())?)?);
    }
    Ok(all)
}
