//! `run.json`: what a run directory is for.

use crate::files::{directory_of, inputs, note_input, read_json, write_json};
use crate::layout::MANIFEST;
use anyhow::{Context, Result};
use loopsmith_engine::{Edition, Machine, Target, refuse};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const FORMAT: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    format: u32,
    /// A hash of all that makes trials comparable: source, space, sizes, flags and device. The first to search sets it.
    pub identity: Option<String>,
    /// The same hash on the machine that set the directory up for workers elsewhere.
    pub submitted: Option<String>,
    /// The latest command, which workers follow.
    pub command: Option<Invocation>,
    /// Each setting in which trials were made. All have the same device.
    pub environments: Vec<Environment>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub directory: PathBuf,
    pub arguments: Vec<String>,
    /// The moment that `--until` meant when the command was given.
    pub until: Option<SystemTime>,
    /// The files that it had read by then, among them those that only other files name.
    #[serde(default)]
    inputs: Vec<PathBuf>,
    #[serde(default = "Edition::first")]
    pub edition: Edition,
}

pub type Environment = loopsmith_reports::Environment<Tailoring>;

/// What the code of a trial owes to the device, so that it can be generated again on any host.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tailoring {
    pub target: Target,
    pub arch: String,
    pub machine: Machine,
}

impl Invocation {
    pub fn of_this_process(until: Option<SystemTime>, scratch: Option<&Path>, edition: Edition) -> Result<Invocation> {
        let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let directory = std::env::current_dir().context("cannot find the working directory")?;
        let as_text = |path: &PathBuf| PathBuf::from(path.to_string_lossy().into_owned());
        let lasting = inputs().into_iter().filter(|input| scratch.is_none_or(|folder| !input.starts_with(folder)));
        Ok(Invocation {
            directory: as_text(&directory),
            arguments,
            until,
            edition,
            inputs: lasting.map(|it| as_text(&it)).collect(),
        })
    }

    /// Notes the files that it has read, and any that one of its arguments names.
    pub fn note_inputs(&self) {
        let values = self.arguments.iter().filter_map(|word| Some(word.strip_prefix("--")?.split_once('=')?.1));
        let words = self.arguments.iter().skip(1).map(String::as_str).chain(values);
        words.for_each(|word| note_input(&self.directory.join(word)));
        self.inputs.iter().for_each(|input| note_input(input));
    }
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let file = path.join(MANIFEST);
        match (read_json::<Version>(&file), read_json(&file)) {
            (Some(Version { format }), _) if format > FORMAT => {
                refuse!("{} has format {format}, and this `tune` reads up to {FORMAT}; upgrade it", path.display())
            }
            (Some(Version { format: FORMAT }), Some(manifest)) => Ok(manifest),
            _ => refuse!("{} is not a run directory: it has no readable {}", path.display(), MANIFEST),
        }
    }

    /// The latest command of the run in `path`. The run of an unlike device has its parent's.
    pub fn command_of(path: &Path) -> Option<Invocation> {
        Manifest::read(path).ok()?.command.or_else(|| Manifest::read(directory_of(path)).ok()?.command)
    }

    pub(super) fn write(self, path: &Path) -> Result<()> {
        write_json(&path.join(MANIFEST), &Manifest { format: FORMAT, ..self })
    }

    pub fn device(&self) -> Option<&str> {
        self.environments.first().map(|environment| environment.device.as_str())
    }

    /// As a summary lists them.
    pub fn plain_environments(&self) -> Vec<loopsmith_reports::Environment> {
        let plain = |Environment { host, device, driver, compiler, flags, .. }| loopsmith_reports::Environment {
            host,
            device,
            driver,
            compiler,
            flags,
            tailoring: None,
        };
        self.environments.iter().cloned().map(plain).collect()
    }

    pub(super) fn bind(&mut self, identity: &str, environment: &Environment) {
        self.identity = Some(identity.to_owned());
        if !self.environments.contains(environment) {
            self.environments.push(environment.clone());
        }
    }
}
