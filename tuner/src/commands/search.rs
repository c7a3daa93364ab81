//! `tune FILE.c`: settles the job, refusing what is wrong with it before anything runs, and runs the search.

use super::{find_gpu, load, print};
use crate::cli::{Search, TargetChoice};
use crate::device::{gpu, nvrtc};
use crate::files::{hash, read_input};
use crate::job::{Job, Processor};
use crate::machine::{cores, processor_name};
use crate::run::directory::{BEST_C, Directory};
use crate::run::{Limits, Run};
use crate::space::{Space, automatic};
use crate::strategy::Strategy;
use crate::workload::{Input, sizes};
use crate::{worker, yaml};
use anyhow::Result;
use loopsmith_engine::{Error, Interface, Program, Recipe, Role, Target, Values, refuse};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);

pub fn run(arguments: &Search) -> Result<()> {
    let started = Instant::now();
    let (kernel, mut machine) = (arguments.source.kernel()?, arguments.generation.machine()?);
    let written = arguments.space.as_deref().map(yaml::load).transpose()?;
    let program = load(&kernel)?;
    let regions = program.interfaces()?;
    let (processor, gpu) = choose_processor(arguments)?;
    let target = if processor == Processor::Cpu { Target::Cpu } else { Target::Cuda };
    let arch = gpu.as_ref().map_or(arguments.generation.arch()?, |gpu| &gpu.arch).to_owned();
    machine.gpu = gpu.as_ref().map_or(machine.gpu, |gpu| gpu.limits);

    let automatic = automatic::node(&program, target)?;
    let root = written.as_ref().filter(|root| Space::has_recipe(root)).unwrap_or(&automatic);
    let mut space = Space::read(root, written.as_ref().unwrap_or(root), target)?;
    space.isl = arguments.generation.isl_options()?;
    let blank = Recipe { precision: space.precision, ..arguments.generation.blank(&kernel, target, &arch) };
    program.check_steps(&blank, machine)?;
    space.known = given_sizes(arguments, &space, &regions)?;
    let inputs = given_inputs(&space, &regions)?;
    let captures = program.has_main && space.known.is_empty() && inputs.is_empty();
    if !captures {
        regions.iter().try_for_each(|region| sizes::full(region, &space.known).map(drop))?;
    }
    if !captures && !arguments.arguments.is_empty() {
        refuse!(
            "arguments after `--` are for the file's `main`, which is run only if it exists and no sizes or inputs are given"
        );
    }
    space.validate(&program, &blank, machine)?;

    let budget = arguments.budget.or(arguments.trials.is_none().then_some(DEFAULT_BUDGET));
    let scratch = tempfile::Builder::new().prefix("loopsmith-").tempdir()?;
    let job = Job {
        kernel,
        blank,
        machine,
        processor,
        arch,
        regions,
        sizes: space.known.clone(),
        inputs,
        capture: captures.then(|| arguments.arguments.clone()),
        check_only: arguments.check_only,
        objective: arguments.objective,
        cache: arguments.cache,
        patience_seconds: (budget.unwrap_or(DEFAULT_BUDGET).as_secs_f64() / 4.0).max(4.0),
        faults: arguments.inject.clone(),
        scratch: scratch.path().to_owned(),
    };
    let device = describe_device(arguments, &job, gpu);
    let identity = identity(&job, &program, &space, &device)?;
    let name = format!(
        "{}-{}-{}.tune",
        job.kernel.file.file_stem().unwrap_or_default().display(),
        json!(target).as_str().unwrap_or_default(),
        &identity[..8]
    );
    let path = arguments.out.clone().unwrap_or(name.into());
    let directory = Directory::open(path.clone(), &identity)?;
    eprintln!("tuning {} on {device}, in {}", job.kernel.file.display(), path.display());

    worker::stop_on_interrupt();
    let limits = Limits {
        budget,
        trials: arguments.trials.map(|most| most as usize),
        timeout: arguments.timeout,
        threads: arguments.threads,
    };
    let strategy = Strategy::new(arguments.strategy, &space, arguments.seed);
    let summary = Run::new(&job, &space, limits, directory, strategy, started).complete(&device)?;
    print(format!("{summary}export    {}\n", path.join(BEST_C).display()))
}

fn choose_processor(arguments: &Search) -> Result<(Processor, Option<gpu::Description>)> {
    let choice = arguments.generation.target.unwrap_or(TargetChoice::Auto);
    if choice == TargetChoice::Cpu {
        return Ok((Processor::Cpu, None));
    }
    let chosen = match find_gpu()? {
        Ok(gpu) => (Processor::Gpu, Some(gpu)),
        Err(_) if choice == TargetChoice::Auto => return Ok((Processor::Cpu, None)),
        Err(_) if arguments.check_only => (Processor::Emulator, None),
        Err(why) => {
            refuse!("there is no GPU: {why}; add --check-only to compile the candidates and check them in the emulator")
        }
    };
    nvrtc::version()?;
    Ok(chosen)
}

fn describe_device(arguments: &Search, job: &Job, gpu: Option<gpu::Description>) -> String {
    let from_environment = || std::env::var("OMP_NUM_THREADS").ok()?.parse().ok();
    match gpu {
        Some(gpu) => format!("the GPU ({}, {})", gpu.name, gpu.arch),
        None if job.processor == Processor::Emulator => format!("the CUDA emulator ({})", job.arch),
        None => format!(
            "the CPU ({}, {} threads)",
            processor_name(),
            arguments.threads.map(usize::from).or_else(from_environment).unwrap_or_else(cores)
        ),
    }
}

/// The sizes of the space, overridden by those of the command line.
fn given_sizes(arguments: &Search, space: &Space, regions: &[Interface]) -> Result<Values> {
    let known: Vec<String> = regions.iter().flat_map(sizes::names).collect();
    let from_flags = arguments.size.iter().map(|(name, value)| (name, value, &regions[0].place));
    let all = space.sizes.iter().map(|(name, value, place)| (name, value, place)).chain(from_flags);
    let checked = all.map(|(name, value, place)| match known.contains(name) {
        true => Ok((name.clone(), *value)),
        false => Err(Error::unknown("size", name, &known).at(place.clone()).into()),
    });
    checked.collect()
}

fn given_inputs(space: &Space, regions: &[Interface]) -> Result<BTreeMap<String, Input>> {
    let arguments = regions.iter().flat_map(|region| &region.arguments);
    let known: Vec<&String> =
        arguments.filter(|it| matches!(it.role, Role::Array(_) | Role::Real(_))).map(|it| &it.name).collect();
    let size_names: Vec<String> = regions.iter().flat_map(sizes::names).collect();
    for (name, input, place) in &space.inputs {
        let checked = if known.contains(&name) {
            input.validate(&size_names.iter().map(String::as_str).collect::<Vec<_>>())
        } else {
            Err(Error::unknown("array or floating scalar", name, &known))
        };
        checked.map_err(|error| error.at(place.clone()))?;
    }
    Ok(space.inputs.iter().map(|(name, input, _)| (name.clone(), input.clone())).collect())
}

/// A hash of all that decides whether two trials can be compared.
fn identity(job: &Job, program: &Program, space: &Space, device: &str) -> Result<String> {
    let settings = json!([
        job.blank,
        job.kernel.function,
        job.sizes,
        job.capture,
        job.check_only,
        job.objective,
        job.cache,
        space.content,
        space.isl,
        device
    ]);
    let data = job.inputs.values().filter_map(|input| if let Input::File(path) = input { Some(path) } else { None });
    let files = job
        .kernel
        .more_files
        .iter()
        .chain(data)
        .map(|path| read_input(path, usize::MAX - 1))
        .collect::<Result<Vec<_>, _>>()?;
    let settings = settings.to_string();
    let own = [&program.source[..], program.expanded.as_bytes(), settings.as_bytes()];
    Ok(hash(&own.into_iter().chain(files.iter().map(Vec::as_slice)).collect::<Vec<_>>()))
}
