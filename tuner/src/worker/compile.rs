//! Compiles a candidate, in a worker.

use crate::device;
use crate::files::directory_of;
use crate::job::Job;
use anyhow::Result;
use loopsmith_engine::Code;
use loopsmith_search::Facts;
use std::path::Path;

/// Builds `library`, and returns what the compiler has found out.
pub fn compile(job: &Job, code: &Code, library: &Path, is_whole: bool) -> Result<Facts> {
    let Some(cuda) = &code.cuda else {
        let folder = directory_of(job.by_hand.as_ref().map_or(&job.kernel.file, |kernel| &kernel.file));
        let flags = ["-shared", "-iquote", &folder.to_string_lossy()];
        return job
            .toolchain()
            .compile_generated(&code.harness, job.blank.exact, &flags, library)
            .map(|()| Facts::new());
    };
    device::build(job, code, cuda, library, is_whole)?;
    let usages = device::usages(library)?;
    let first_versions = cuda.kernels.iter().filter(|kernel| !kernel.is_general);
    let registers = first_versions.filter_map(|kernel| usages.get(&kernel.name)).map(|usage| usage.registers).max();
    Ok(Facts::from_iter(registers.map(|most| ("registers".to_owned(), most.into()))))
}
