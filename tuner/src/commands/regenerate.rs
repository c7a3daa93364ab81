//! Generates the code of a finished trial again, from the run's command and the files that it names.
//!
//! A run directory may come from anybody, so no compiler, compiler plug-in or script that it names is started.

use super::setup::{Setup, Site};
use crate::cli::Search;
use crate::job::{Job, Processor};
use crate::kernel::{Kernel, harmless_flags};
use crate::recipe_file::{self, Origin};
use crate::run::{check_alone, code_hash};
use crate::scratch::Scratch;
use crate::script::is_script;
use crate::space::{Instance, at_step, automatic::released_steps};
use crate::store::{BEST_RECIPE, Journals, Manifest, Start, Tailoring, summary_in};
use crate::workload::sizes::has_plain_subscripts;
use anyhow::{Context, Result};
use loopsmith_engine::{Edition, Generated, Machine, Recipe, Step, refuse};
use loopsmith_reports::{Outcome, Trial};
use std::path::{Path, PathBuf, absolute};

pub struct Variant {
    pub kernel: Kernel,
    pub origin: Origin,
    pub machine: Machine,
    pub generated: Generated,
    /// It has neither a recipe nor a header.
    pub is_by_hand: bool,
    /// That of the run, if it has been set up again.
    job: Option<Job>,
}

/// What the user of this command has named, and so may be run. The paths hold in any working directory.
pub struct Trusted {
    cc: Option<PathBuf>,
    script: Option<PathBuf>,
}

impl Trusted {
    pub fn new(cc: &str, script: Option<&Path>) -> Result<Trusted> {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let on_path = || std::env::split_paths(&folders).map(|folder| folder.join(cc)).find(|it| it.is_file());
        let cc = if cc.contains('/') { Some(cc.into()) } else { on_path() };
        Ok(Trusted { cc: cc.map(absolute).transpose()?, script: script.map(absolute).transpose()? })
    }

    /// The run's command with the trusted compiler and only harmless flags, and its kernel as it was given, which is
    /// not to be loaded. Changes the working directory to that of the command.
    fn search_of(&self, directory: &Path) -> Result<(Search, Kernel)> {
        let Some(command) = Manifest::command_of(directory) else {
            refuse!(
                "{} does not record its kernel; run its command again, which finds it finished",
                directory.display()
            );
        };
        let mut search = super::follow(&command, directory)?.search;
        let given = search.source.kernel()?;
        let cc = self.cc.as_ref().context("cannot find the C compiler; name one with --cc")?;
        let compiler = &mut search.source.compiler;
        compiler.cc = cc.to_string_lossy().into_owned();
        compiler.cflags = Some(shlex::try_join(harmless_flags(&given.flags))?);
        (compiler.defines, compiler.includes, search.strategy.warm_start) = Default::default();
        Ok((search, given))
    }
}

/// `directory` is absolute, and has a recipe.
pub fn winner(directory: &Path, trusted: &Trusted) -> Result<Variant> {
    let (search, _) = trusted.search_of(directory)?;
    from_recipe(directory, &search, None, search.generation.machine()?)
}

/// By the winner's recipe, or by other `steps` under its settings.
fn from_recipe(directory: &Path, search: &Search, steps: Option<Vec<Step>>, machine: Machine) -> Result<Variant> {
    let mut file = recipe_file::load(&directory.join(BEST_RECIPE))?;
    if let Some(steps) = steps {
        (file.steps, file.places, file.regions) = (steps, Vec::new(), None);
    }
    let kernel = file.adopt(search.source.kernel()?);
    let program = kernel.load()?;
    let generated = file.generate(&program, &file.recipe(), machine)?;
    Ok(Variant { kernel, origin: Origin::of(&program), machine, generated, is_by_hand: false, job: None })
}

/// `directory` is absolute, and trials count from 1. Code that is not what the trial ran is refused, unless the run
/// is from a release that generated other code for the same loops.
pub fn trial(directory: &Path, number: usize, trusted: &Trusted, scratch: &Scratch) -> Result<Variant> {
    let (manifest, trial) = (Manifest::read(directory)?, read_trial(directory, number)?);
    let (outcome, message) = (trial.outcome.name(), trial.message.as_deref().unwrap_or_default());
    let Some(tried) = &trial.code else { refuse!("trial {number} has no code, and ended as `{outcome}`: {message}") };
    let (mut search, given) = trusted.search_of(directory)?;
    let tailoring = manifest.environments.into_iter().find_map(|environment| environment.tailoring);
    let variant = match (search.space.as_ref().filter(|path| is_script(path)), &trial.steps, &tailoring) {
        (Some(_), Some(steps), Some(past)) if trusted.script.is_none() && directory.join(BEST_RECIPE).exists() => {
            let steps = steps.iter().cloned().map(Step::from_value).collect::<Result<_, _>>()?;
            from_recipe(directory, &search, Some(steps), past.machine)?
        }
        (Some(script), ..) if trusted.script.is_none() => refuse!(
            "trial {number} needs the script {} to be run again; if you trust it, name it with --space",
            absolute(script)?.display()
        ),
        _ => {
            search.space = trusted.script.clone().or(search.space);
            from_space(directory, &search, given, &trial, tailoring, scratch)?
        }
    };
    let is_as_it_ran = code_hash(&variant.generated.code, None) == *tried;
    if !is_as_it_ran && search.edition < Edition::default() && has_same_loops(directory, &variant) {
        eprintln!(
            "note: an earlier `tune` ran trial {number}; its code is generated anew, and has not been timed or checked"
        );
    } else if !is_as_it_ran {
        refuse!(
            "trial {number} does not give the code that it ran: {}, its headers, the space or `tune` has changed since, \
             or it needs the run's compiler, which --cc names",
            search.source.files[0].display()
        );
    }
    if trial.outcome != Outcome::Correct {
        eprintln!("warning: do not ship this code, since trial {number} ended as `{outcome}`: {message}");
    } else if trial.general_unchecked
        && summary_in(directory).is_none_or(|summary| summary.winner != Some(number))
        && let Err(error) = check_whole(directory, &variant)
    {
        eprintln!(
            "warning: do not ship this code: trial {number} did not lead, so its run left the general versions of its \
             kernels unchecked, and the check in the emulator now says: {error:#}"
        );
    }
    Ok(variant)
}

/// Checks CUDA code in the emulator. Of the run's text only the engine's translation runs, on generated data.
fn check_whole(directory: &Path, variant: &Variant) -> Result<()> {
    let mut job = variant.job.clone().context("the run's space is a script")?;
    anyhow::ensure!(job.regions.iter().all(has_plain_subscripts), "its subscripts depend on data");
    if job.capture.take().is_some() {
        let start = Start::read(directory).context("the run does not record its sizes")?;
        job.sizes = start.summary.sizes.into_values().flatten().collect();
    }
    let job = Job { processor: Processor::Emulator, check_only: true, trusts_text: false, ..job };
    Ok(check_alone(&job, &variant.generated)?.map_err(|failure| failure.error)?)
}

/// A kernel that is parameterised by hand stores no recipe, so the text that it had cannot be told.
fn has_same_loops(directory: &Path, variant: &Variant) -> bool {
    recipe_file::load(&directory.join(BEST_RECIPE)).is_ok_and(|stored| stored.is_for(&variant.origin))
}

/// By the trial's parameters. The build line is that of the kernel as it was `given`.
fn from_space(
    directory: &Path,
    search: &Search,
    given: Kernel,
    trial: &Trial,
    tailoring: Option<Tailoring>,
    scratch: &Scratch,
) -> Result<Variant> {
    let Setup { mut job, mut space, .. } = Setup::new(search, scratch, tailoring.map_or(Site::Here, Site::Past))?;
    let of_space = &job.kernel.flags[..job.kernel.flags.len() - search.source.kernel()?.flags.len()];
    let given = Kernel { flags: [of_space, &given.flags].concat(), ..given };
    job.blank.build = given.build_line(job.blank.target, job.blank.exact, &job.arch);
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
            let program = job.kernel.load()?;
            let instance = if space.is_automatic && search.edition == Edition::First {
                let steps = released_steps(&program, &trial.parameters).into_iter().map(Step::from_value);
                Instance { steps: steps.collect::<Result<_, _>>()?, places: Vec::new() }
            } else {
                space.instantiate(&point)?
            };
            let instance = instance.confined_to(&running, &job.regions);
            let recipe = Recipe { steps: instance.steps, ..job.blank.clone() };
            program.generate(&recipe, job.machine).map_err(|error| at_step(error, &instance.places))?
        }
    };
    Ok(Variant {
        is_by_hand: job.by_hand.is_some(),
        kernel: job.kernel.clone(),
        origin: job.origin.clone(),
        machine: job.machine,
        generated,
        job: Some(job),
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
