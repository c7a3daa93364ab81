//! `tune worker DIR`: takes part in the search that the directory was set up for.

use super::setup::{Setup, Site};
use super::{devices, jobs, search};
use crate::cli::Command;
use crate::jobs::JobDirectory;
use crate::machine::cores;
use crate::scratch::Scratch;
use crate::store::{Directory, Manifest};
use anyhow::Result;
use loopsmith_engine::refuse;
use std::path::Path;
use std::time::Instant;

/// `builders` is given to the workers that `--devices` starts, which have one GPU each.
pub fn run(path: &Path, builders: Option<usize>) -> Result<()> {
    let (started, path) = (Instant::now(), std::path::absolute(path)?);
    let command = match JobDirectory::read(&path)? {
        Some(directory) => Some(directory.command),
        None => Manifest::read(&path)?.command,
    };
    let Some(command) = command else {
        refuse!("{} has no command for workers to follow; run that command again with --prepare", path.display());
    };
    let cli = super::follow(&command, &path)?;
    let arguments = match cli.command {
        None => cli.search,
        Some(Command::Jobs(arguments)) => return jobs::work(&arguments, &path, command.until),
        Some(_) => refuse!("{}: its command cannot be followed: it is not a search", path.display()),
    };
    if let (Some(wanted), None) = (&arguments.placement.devices, builders) {
        return devices::search_on(&devices::choose(wanted)?, &path);
    }
    let scratch = Scratch::new()?;
    let setup = Setup::new(&arguments, &scratch, Site::Here)?;
    let directory = Directory::join(&path, &setup.identity, &setup.environment)?;
    search::search(&arguments, setup, directory, builders.unwrap_or_else(cores), command.until, started)
}
