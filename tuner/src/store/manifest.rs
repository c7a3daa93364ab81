//! `run.json`: what a run directory is for.

use crate::files::{read_json, write_json};
use anyhow::{Context, Result};
use loopsmith_engine::{Machine, Target, refuse};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Format 1 had one journal, and only `identity` here.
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
    pub fn of_this_process(until: Option<SystemTime>) -> Result<Invocation> {
        let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let directory = std::env::current_dir().context("cannot find the working directory")?;
        Ok(Invocation { directory: directory.to_string_lossy().into_owned().into(), arguments, until })
    }
}

impl Manifest {
    pub const FILE: &str = "run.json";

    pub fn read(path: &Path) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let file = path.join(Self::FILE);
        match (read_json::<Version>(&file), read_json(&file)) {
            (Some(Version { format }), _) if format > FORMAT => {
                refuse!("{} has format {format}, and this `tune` reads up to {FORMAT}; upgrade it", path.display())
            }
            (Some(_), Some(manifest)) => Ok(manifest),
            _ => refuse!("{} is not a run directory: it has no readable {}", path.display(), Self::FILE),
        }
    }

    pub(super) fn write(self, path: &Path) -> Result<()> {
        write_json(&path.join(Self::FILE), &Manifest { format: FORMAT, ..self })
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
