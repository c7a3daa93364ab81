//! `tune FILE.c`: searches here, or sets the run directory up for workers.

use super::setup::{Setup, Site};
use super::{INTERRUPTED, devices, print, slurm};
use crate::cli::Search;
use crate::interrupt::{interrupted, stop_on_interrupt};
use crate::machine::cores;
use crate::run::{Limits, Proposals, Run, Summary};
use crate::scratch::Scratch;
use crate::store::{BEST_C, BEST_CUDA, Directory, Invocation};
use anyhow::{Result, bail};
use std::path::Path;
use std::time::{Instant, SystemTime};

pub fn run(arguments: &Search) -> Result<()> {
    let (started, scratch, placement) = (Instant::now(), Scratch::new()?, &arguments.placement);
    let command = Invocation::of_this_process(arguments.until)?;
    if placement.is_elsewhere() {
        let setup = Setup::new(arguments, &scratch, Site::Elsewhere)?;
        Directory::announce(&setup.path, &setup.identity, command)?;
        return slurm::hand_over(&setup.path, placement);
    }
    let gpus = placement.devices.as_ref().map(devices::choose).transpose()?;
    let site = gpus.as_deref().map_or(Ok(Site::Here), |gpus| devices::first_answering(gpus).map(Site::Gpu))?;
    let setup = Setup::new(arguments, &scratch, site)?;
    let directory = Directory::open(&setup.path, &setup.identity, &setup.environment, command)?;
    match gpus {
        // The directory stays open, which keeps a second command out.
        Some(gpus) => devices::search_on(&gpus, &directory.path),
        None => search(arguments, setup, directory, cores(), arguments.until, started),
    }
}

/// Searches in this process, and prints the result.
pub(super) fn search(
    arguments: &Search,
    setup: Setup,
    directory: Directory,
    builders: usize,
    until: Option<SystemTime>,
    started: Instant,
) -> Result<()> {
    let (Setup { job, space, parts, earlier, environment, .. }, options) = (setup, &arguments.strategy);
    let (file, device, path) = (&arguments.source.files[0], &environment.device, directory.path.clone());
    eprintln!("tuning {} on {device}, in {}", file.display(), path.display());
    stop_on_interrupt();
    let limits = Limits {
        budget: arguments.budget(),
        until,
        goal: options.goal(),
        timeout: arguments.timeout,
        threads: arguments.threads,
        builders,
        peers: arguments.peer.clone(),
    };
    let proposals = Proposals::new(&space, &parts, options.strategy(), options.seed ^ directory.salt(), earlier);
    let summary = Run::new(&job, &space, limits, device, directory, proposals, started)?.complete()?;
    summary.iter().try_for_each(|summary| print(describe(summary, &path)))?;
    if summary.is_none_or(|summary| summary.interrupted) && interrupted() {
        bail!(INTERRUPTED);
    }
    Ok(())
}

/// The summary of the run in `path`, and where its export is.
pub(super) fn describe(summary: &Summary, path: &Path) -> String {
    format!("{summary}{}", export_line(path))
}

pub(super) fn export_line(path: &Path) -> String {
    let export = [BEST_C, BEST_CUDA].into_iter().map(|name| path.join(name)).find(|export| export.exists());
    export.map_or(String::new(), |export| format!("export    {}\n", export.display()))
}
