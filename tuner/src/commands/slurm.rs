//! `--slurm` and `--prepare`: leaves a directory that has been set up to workers elsewhere.

use super::print;
use crate::cli::Placement;
use anyhow::{Context, Result, bail};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

pub fn hand_over(path: &Path, placement: &Placement) -> Result<()> {
    let (absolute, shown) = (std::path::absolute(path)?, path.to_string_lossy());
    let shown = shlex::try_quote(&shown)?;
    let Some(workers) = placement.slurm else {
        return print(format!("start     tune worker {shown}\nwatch     tune status {shown}\n"));
    };
    let own: Vec<String> = placement.sbatch.iter().flat_map(|options| options.0.clone()).collect();
    let job = submit(&absolute, workers, &own)?;
    print(format!("job       {job}\nwatch     tune status {shown}\n"))
}

/// Returns the job's number. The user's `options` come last, so they override the others.
fn submit(directory: &Path, workers: u32, options: &[String]) -> Result<String> {
    let program = std::env::current_exe()?;
    let words = [program.as_os_str(), OsStr::new("worker"), directory.as_os_str()];
    // With `exec`, Slurm's signals reach the worker itself.
    let script = [b"#!/bin/sh\nexec ", &shlex::bytes::try_join(words.map(OsStr::as_bytes))?[..], b"\n"].concat();
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--parsable", "--job-name=tune", "--requeue", "--open-mode=append"]);
    sbatch.arg(format!("--array=1-{workers}")).arg(log_option(directory)).args(options);
    let spawned = sbatch.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut sbatch = spawned.context("cannot run `sbatch`; for another launcher, use --prepare in place of --slurm")?;
    // If it has refused its options and gone, its status says so.
    let _ = sbatch.stdin.take().expect("it is piped").write_all(&script);
    let output = sbatch.wait_with_output()?;
    if !output.status.success() {
        bail!("`sbatch` ended with {}", output.status);
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// A log for each worker in `directory`. In Slurm's patterns `%%` is a percent sign, and a backslash turns all
/// replacement off, so a directory with one gets its logs where the command was given.
fn log_option(directory: &Path) -> String {
    let folder = directory.to_str().filter(|folder| !folder.contains('\\')).unwrap_or(".");
    format!("--output={}/slurm-%A_%a.log", folder.replace('%', "%%"))
}
