//! `tune FILE.c`: searches here, or sets the run directory up for workers.

use super::setup::{Setup, Site};
use super::{INTERRUPTED, devices, print, slurm};
use crate::cli::Search;
use crate::interrupt::stop_on_interrupt;
use crate::machine::{cores, threads};
use crate::report::write_report;
use crate::run::{Limits, Proposals, Run};
use crate::scratch::Scratch;
use crate::store::{Directory, Invocation, REPORT, Standings};
use anyhow::{Result, bail};
use std::time::{Instant, SystemTime};

pub fn run(arguments: &Search) -> Result<()> {
    let (started, scratch, placement) = (Instant::now(), Scratch::new()?, &arguments.placement);
    let command =
        |setup: &Setup| Invocation::of_this_process(arguments.until, Some(&scratch.path), setup.job.kernel.edition);
    if placement.is_elsewhere() {
        let setup = Setup::new(arguments, &scratch, Site::Elsewhere)?;
        Directory::announce(&setup.path, &setup.identity, command(&setup)?)?;
        return slurm::hand_over(&setup.path, placement);
    }
    let gpus = placement.devices.as_ref().map(devices::choose).transpose()?;
    let site = gpus.as_deref().map_or(Ok(Site::Here), |gpus| devices::first_answering(gpus).map(Site::Gpu))?;
    let setup = Setup::new(arguments, &scratch, site)?;
    let directory = Directory::open(&setup.path, &setup.identity, &setup.environment, command(&setup)?)?;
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
        threads: Some(threads(arguments.threads)),
        builders,
        peers: arguments.peer.clone(),
    };
    let proposals = Proposals::new(&space, &parts, options.strategy(), options.seed ^ directory.salt(), earlier);
    match Run::new(&job, &space, limits, device, directory, proposals, started)?.complete() {
        Ok(is_final) => {
            print(write_report(&path, None)?)?;
            if is_final { Ok(()) } else { bail!(INTERRUPTED) }
        }
        Err(error) => {
            if Standings::read(&path).is_ok_and(|it| it.trials > 0) && write_report(&path, None).is_ok() {
                eprintln!("note: the trials so far are in {}", path.join(REPORT).display());
            }
            Err(error)
        }
    }
}
