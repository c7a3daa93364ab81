//! Compiles a candidate, in a worker.

use crate::device;
use crate::files::directory_of;
use crate::job::Job;
use anyhow::Result;
use loopsmith_engine::Code;
use loopsmith_search::Facts;
use std::path::Path;

/// Builds `library`, and returns what the compiler has found out.
pub fn compile(job: &Job, code: &Code, library: &Path) -> Result<Facts> {
    let Some(cuda) = &code.cuda else {
        let folder = directory_of(job.by_hand.as_ref().map_or(&job.kernel.file, |kernel| &kernel.file));
        let flags = ["-shared", "-iquote", &folder.to_string_lossy()];
        return job.kernel.compile_generated(&code.harness, job.blank.exact, &flags, library).map(|()| Facts::new());
    };
    device::build(job, code, cuda, library)?;
    let registers = device::usages(library)?.values().map(|usage| usage.registers).max();
    Ok(Facts::from_iter(registers.map(|most| ("registers".to_owned(), most.into()))))
}
