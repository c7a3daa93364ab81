//! `tune jobs`: the runs of a job file, in turns.

use super::{INTERRUPTED, print, slurm};
use crate::cli::Jobs;
use crate::interrupt::{interrupted, stop_on_interrupt};
use crate::jobs::{Allowance, JobDirectory, JobFile, export_dispatchers, take_turns};
use crate::layout::JOBS_LOCK;
use crate::locks::{open_for_locking, try_lock, wait_for};
use crate::store::Invocation;
use anyhow::{Result, bail};
use loopsmith_engine::refuse;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub fn run(arguments: &Jobs) -> Result<()> {
    let file = JobFile::load(&arguments.file, arguments.placement.devices.as_ref())?;
    let path =
        arguments.out.clone().unwrap_or(arguments.file.with_extension("tune").file_name().unwrap_or_default().into());
    let Allowance { budget, until, .. } = allowance(arguments, &file, arguments.until);
    if budget.is_none() && until.is_none() {
        refuse!(
            "{}:1: the job has no end; give `budget:` or `until:`, or --budget or --until",
            arguments.file.display()
        );
    }
    JobDirectory::create(&path)?;
    let lock = open_for_locking(&path.join(JOBS_LOCK))?;
    if !wait_for(Duration::from_millis(500), || try_lock(&lock)) {
        refuse!("another `tune` is using {}; wait for it, or choose another --out", path.display());
    }
    JobDirectory::of(&file, Invocation::of_this_process(until, None, Default::default())?).write(&path)?;
    match arguments.placement.is_elsewhere() {
        true => slurm::hand_over(&path, &arguments.placement),
        false => work(arguments, &path, until),
    }
}

/// The command line's limits replace those of the file.
fn allowance(arguments: &Jobs, file: &JobFile, until: Option<SystemTime>) -> Allowance {
    let workers = arguments.placement.slurm.unwrap_or(1);
    match arguments.budget.is_some() || arguments.until.is_some() {
        true => Allowance { budget: arguments.budget, until, workers },
        false => Allowance { budget: file.budget, until: until.or(file.until), workers },
    }
}

/// Takes turns at the runs in `path` until the time is spent, then writes the index and prints its table.
pub fn work(arguments: &Jobs, path: &Path, until: Option<SystemTime>) -> Result<()> {
    let file = JobFile::load(&arguments.file, arguments.placement.devices.as_ref())?;
    stop_on_interrupt();
    let failures = take_turns(&file, path, allowance(arguments, &file, until))?;
    export_dispatchers(&file, path)?;
    JobDirectory::read(path)?.map_or(Ok(()), |directory| print(directory.write_index(path, None)?))?;
    if interrupted() {
        bail!(INTERRUPTED);
    } else if failures > 0 {
        bail!("{failures} of {} runs failed", file.runs.len());
    }
    Ok(())
}
