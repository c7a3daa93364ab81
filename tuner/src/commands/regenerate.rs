//! Generates the code of a finished trial again, from the run's command and the files that it names.

use super::setup::{Setup, Site};
use crate::cli::Search;
use crate::files::directory_of;
use crate::kernel::Kernel;
use crate::recipe_file::{self, Origin};
use crate::run::code_hash;
use crate::scratch::Scratch;
use crate::space::at_step;
use crate::store::{BEST_RECIPE, Journals, Manifest, summary_in};
use anyhow::Result;
use loopsmith_engine::{Generated, Machine, Recipe, refuse};
use loopsmith_reports::{Outcome, Trial};
use std::path::Path;

pub struct Variant {
    pub kernel: Kernel,
    pub origin: Origin,
    pub machine: Machine,
    pub generated: Generated,
    /// It has neither a recipe nor a header.
    pub is_by_hand: bool,
}

/// Changes the working directory to that of the command. The run of an unlike device has its parent's command.
fn search_of(directory: &Path) -> Result<Search> {
    let of_parent = || Manifest::read(directory_of(directory)).ok()?.command;
    let Some(command) = Manifest::read(directory)?.command.or_else(of_parent) else {
        refuse!("{} does not record its kernel; run its command again, which finds it finished", directory.display());
    };
    Ok(super::follow(&command, directory)?.search)
}

/// `directory` is absolute, and has a recipe.
pub fn winner(directory: &Path) -> Result<Variant> {
    let (file, search) = (recipe_file::load(&directory.join(BEST_RECIPE))?, search_of(directory)?);
    let (kernel, machine) = (file.adopt(search.source.kernel()?), search.generation.machine()?);
    let program = kernel.load()?;
    let generated = file.generate(&program, &file.recipe(), machine)?;
    Ok(Variant { kernel, origin: Origin::of(&program), machine, generated, is_by_hand: false })
}

/// `directory` is absolute, and trials count from 1. Code that is not what the trial ran is refused.
pub fn trial(directory: &Path, number: usize, scratch: &Scratch) -> Result<Variant> {
    let (manifest, trial) = (Manifest::read(directory)?, read_trial(directory, number)?);
    let (outcome, message) = (trial.outcome.name(), trial.message.as_deref().unwrap_or_default());
    let Some(tried) = &trial.code else { refuse!("trial {number} has no code, and ended as `{outcome}`: {message}") };
    let mut search = search_of(directory)?;
    search.strategy.warm_start = None;
    let tailoring = manifest.environments.into_iter().find_map(|environment| environment.tailoring);
    let Setup { job, mut space, .. } = Setup::new(&search, scratch, tailoring.map_or(Site::Here, Site::Past))?;
    // The automatic space has other values on another host.
    for parameter in &mut space.parameters {
        parameter.values.splice(0..0, trial.parameters.get(&parameter.name).cloned());
    }
    let point = vec![0; space.parameters.len()];
    let generated = match &job.by_hand {
        Some(kernel) => kernel.generate(&job.hand_setting(), &space.describe(&point))?,
        None => {
            let running = summary_in(directory).map(|summary| Vec::from_iter(summary.sizes.into_keys()));
            let timed = Some(Vec::from_iter(trial.region_seconds.keys().cloned())).filter(|all| !all.is_empty());
            let running = running.or(timed).unwrap_or_else(|| job.regions.iter().map(|it| it.name.clone()).collect());
            let instance = space.instantiate(&point)?.confined_to(&running, &job.regions);
            let recipe = Recipe { steps: instance.steps, ..job.blank.clone() };
            job.kernel.load()?.generate(&recipe, job.machine).map_err(|error| at_step(error, &instance.places))?
        }
    };
    if code_hash(&generated.code, None) != *tried {
        refuse!(
            "trial {number} does not give the code that it ran: {}, its headers, the space or `tune` has changed since",
            search.source.files[0].display()
        );
    } else if trial.outcome != Outcome::Correct {
        eprintln!("warning: do not ship this code, since trial {number} ended as `{outcome}`: {message}");
    }
    Ok(Variant {
        is_by_hand: job.by_hand.is_some(),
        kernel: job.kernel,
        origin: job.origin,
        machine: job.machine,
        generated,
    })
}

fn read_trial(directory: &Path, number: usize) -> Result<Trial> {
    let mut journals = Journals::open(directory)?;
    for count in 0..number {
        if journals.next_trial()?.is_none() {
            refuse!("{} has {count} trials, so it has no trial {number}", directory.display());
        }
    }
    journals.trial(number - 1)
}
