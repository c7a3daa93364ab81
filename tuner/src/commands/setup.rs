//! Settles what a search command asks for, and refuses what is wrong with it before anything runs.

use super::{find_gpu, load};
use crate::by_hand::{self, HandKernel, t1};
use crate::cli::{DEFAULT_BUDGET, Search, TargetChoice};
use crate::device::gpu;
use crate::device::nvrtc::Nvrtc;
use crate::files::read_input;
use crate::hashes::hash;
use crate::input::Input;
use crate::job::{Job, Processor};
use crate::kernel::{Kernel, version_of};
use crate::machine::{processor_name, threads};
use crate::recipe_file::Origin;
use crate::recorded::warm_start;
use crate::scratch::Scratch;
use crate::script::is_script;
use crate::space::{Part, Scripted, Space, automatic::Automatic};
use crate::store::{Environment, Manifest, Tailoring};
use crate::workload::{add_matrix, sizes};
use crate::yaml::Node;
use crate::{host, yaml};
use anyhow::Result;
use loopsmith_engine::{Edition, Error, Interface, Program, Recipe, Role, Target, Values, refuse};
use loopsmith_search::{Domain, Earlier, Random};
use rand::SeedableRng;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Where the candidates will run.
#[derive(Clone)]
pub enum Site {
    Here,
    Gpu(gpu::Description),
    /// On other hosts, so this one needs neither a GPU nor NVRTC.
    Elsewhere,
    /// They have run, and their code is wanted again.
    Past(Tailoring),
}

pub struct Setup {
    pub job: Job,
    pub space: Space,
    pub parts: Vec<Part>,
    /// For each part, from `--warm-start`.
    pub earlier: Vec<Earlier>,
    pub environment: Environment,
    pub identity: String,
    /// The run directory.
    pub path: PathBuf,
}

impl Setup {
    /// A run that is there already keeps the edition by which its regions were chosen.
    pub fn new(arguments: &Search, scratch: &Scratch, site: Site) -> Result<Setup> {
        let edition_of = |run: &Path| Manifest::command_of(run).map_or(arguments.edition, |command| command.edition);
        let edition = arguments.out.as_deref().map_or(arguments.edition, edition_of);
        let setup = Setup::by_edition(arguments, scratch, site.clone(), edition)?;
        match edition_of(&setup.path) {
            earlier if earlier < edition => Setup::by_edition(arguments, scratch, site, earlier),
            _ => Ok(setup),
        }
    }

    fn by_edition(arguments: &Search, scratch: &Scratch, site: Site, edition: Edition) -> Result<Setup> {
        let (mut kernel, mut machine) =
            (Kernel { edition, ..arguments.source.kernel()? }, arguments.generation.machine()?);
        let script = arguments.space.as_deref().filter(|path| is_script(path));
        let (script, declared) =
            script.map(|path| Scripted::open(path, &mut kernel, &arguments.generation)).transpose()?.unzip();
        let written = declared.map_or_else(|| written_space(arguments, &mut kernel), |root| Ok(Some(root)))?;
        let (file, is_elsewhere) = (kernel.file.clone(), matches!(site, Site::Elsewhere));
        let by_hand =
            written.as_ref().map_or(Ok(None), |root| hand_kernel(arguments, root, &mut kernel, &scratch.path))?;
        if let Some(complaint) = kernel.complaint_about_standard().filter(|_| by_hand.is_none()) {
            refuse!("{complaint}");
        }
        let mut program = load(&kernel)?;
        if let Some(narrowed) = kernel.without_main(&program)
            && is_for_other_functions(arguments, written.as_ref(), &program)
        {
            eprintln!("note: the loops of `main` are left as they are, unless --function names it");
            (program, kernel) = (narrowed.load()?, narrowed);
        }
        let mut regions = program.interfaces()?;
        by_hand.iter().for_each(|own| regions[0].place = own.place.clone());
        let choice = by_hand.as_ref().map(|own| if own.is_cuda() { TargetChoice::Cuda } else { TargetChoice::Cpu });
        let of_script =
            |own: &Scripted| if own.target == Some(Target::Cuda) { TargetChoice::Cuda } else { TargetChoice::Cpu };
        let choice = choice.or(script.as_ref().map(of_script));
        let (processor, gpu) = choose_processor(arguments, choice.or(arguments.generation.target), &site)?;
        let target = if processor == Processor::Cpu { Target::Cpu } else { Target::Cuda };
        if target != Target::Cpu && !arguments.peer.is_empty() {
            refuse!("--peer compares compilers for the CPU; add --target cpu");
        }
        let mut arch = gpu.as_ref().map_or(arguments.generation.arch()?, |gpu| &gpu.arch).to_owned();
        machine.gpu = gpu.as_ref().map_or(machine.gpu, |gpu| gpu.limits);
        if let Site::Past(past) = site {
            (arch, machine) = (past.arch, past.machine);
        }

        let precision = written.as_ref().map(Space::precision_in).transpose()?.flatten();
        let blank = Recipe { precision, ..arguments.generation.blank(&kernel, target, &arch) };
        program.check_steps(&blank, machine)?;
        let mut space = match written.as_ref().filter(|root| Space::has_recipe(root)) {
            Some(root) => Space::read(root, root, target)?,
            None => {
                Automatic::of(&program, &blank, machine, arguments.matrix.is_some())?.read(written.as_ref(), &blank)?
            }
        };
        space.content.as_array_mut().into_iter().for_each(|all| all.extend(script.iter().map(|own| json!(own.text))));
        space.script = script;
        space.isl = arguments.generation.isl_options()?;
        space.known = if by_hand.is_some() {
            space.sizes_with(&arguments.size)
        } else {
            given_sizes(arguments, &space, &regions)?
        };
        let mut inputs = given_inputs(&space, &regions)?;
        if let Some(path) = &arguments.matrix {
            add_matrix(path, &program, &regions, &scratch.path, &mut space.known, &mut inputs)?;
        }
        let captures = space.known.is_empty() && inputs.is_empty() && (program.has_main || kernel.has_main_elsewhere());
        if !captures && (!arguments.arguments.is_empty() || arguments.stdin.is_some()) {
            refuse!(
                "--stdin and arguments after `--` are for the program's `main`, which is run only if one of the files \
                 has it and no sizes or inputs are given"
            );
        } else if !captures {
            regions.iter().try_for_each(|region| sizes::full(region, &space.known).map(drop))?;
        }
        space.validate(&program, &blank, machine)?;

        let (options, parts) = (&arguments.strategy, space.parts(&program));
        let earlier = warm_start(
            options.warm_start.as_deref(),
            parts.iter().map(|part| (part.points.parameters(), &part.names[..])),
        )?;
        let before_clock = arguments.until.and_then(|until| until.duration_since(SystemTime::now()).ok());
        let budget = arguments.budget().into_iter().chain(before_clock).min();
        let job = Job {
            kernel,
            by_hand,
            blank,
            machine,
            processor,
            arch,
            driver: gpu.as_ref().map(|gpu| gpu.driver),
            regions,
            origin: Origin::of(&program),
            sizes: space.known.clone(),
            inputs,
            capture: captures.then(|| arguments.arguments.clone()),
            stdin: arguments.stdin.clone(),
            check_only: arguments.check_only,
            objective: arguments.objective,
            cache: arguments.cache,
            patience_seconds: patience_seconds(budget.unwrap_or(DEFAULT_BUDGET)),
            trusts_text: true,
            has_threaded_original: program.regions.iter().any(|region| !region.own_threading.is_empty()),
            faults: arguments.inject.clone(),
            scratch: scratch.path.clone(),
            memory_bytes: arguments.memory,
        };
        let driver = gpu
            .as_ref()
            .map(|gpu| anyhow::Ok(format!("driver for CUDA {}, NVRTC {}", gpu.driver, job.nvrtc()?.version)));
        let environment = Environment {
            host: host::name(),
            driver: driver.transpose()?,
            device: describe_device(arguments, &job, gpu),
            compiler: version_of(Path::new(&job.kernel.cc), "").unwrap_or_else(|_| job.kernel.cc.clone()),
            flags: job.blank.build.clone(),
            tailoring: Some(Tailoring { target, arch: job.arch.clone(), machine }),
        };
        let identity = identity(&job, &program, &space, &environment.device)?;
        let place = if is_elsewhere { json!("cluster") } else { json!(target) };
        let (stem, place) = (file.file_stem().unwrap_or_default().display(), place.as_str().unwrap_or_default());
        let path = arguments.out.clone().unwrap_or(format!("{stem}-{place}-{}.tune", &identity[..8]).into());
        Ok(Setup { job, space, parts, earlier, environment, identity, path })
    }
}

/// A quarter of what the budget has beyond the ten seconds that any search needs for itself, and at least two.
fn patience_seconds(budget: Duration) -> f64 {
    ((budget.as_secs_f64() - 10.0) / 4.0).max(2.0)
}

/// Sizes, a matrix and a written space are taken to be for other functions than `main`, unless the space names a region there.
fn is_for_other_functions(arguments: &Search, written: Option<&Node>, program: &Program) -> bool {
    let Some(space) = written.map(|root| root.value().to_string()) else {
        return !arguments.size.is_empty() || arguments.matrix.is_some();
    };
    !program.regions.iter().any(|region| region.function == "main" && space.contains(&format!("\"{}\"", region.name)))
}

/// The user's space, if there is one. A T1 file may stand in place of the kernel's file, which it names.
fn written_space(arguments: &Search, kernel: &mut Kernel) -> Result<Option<Node>> {
    let is_alone = arguments.space.is_none() && kernel.file.extension().is_some_and(|it| it == "json");
    let root =
        arguments.space.as_ref().or(is_alone.then_some(&kernel.file)).map(|path| yaml::load(path)).transpose()?;
    let Some(root) = root.as_ref().filter(|root| is_alone || t1::is_t1(root)) else { return Ok(root) };
    let translation = t1::translate(root)?;
    kernel.flags.splice(0..0, translation.defines);
    if is_alone {
        kernel.file = translation.kernel_file;
    }
    Ok(Some(translation.space))
}

/// If the space has a `kernel`, reads it, and puts its stand-in in the place of the user's file.
fn hand_kernel(arguments: &Search, root: &Node, kernel: &mut Kernel, scratch: &Path) -> Result<Option<HandKernel>> {
    let Some(node) = root.get("kernel") else { return Ok(None) };
    let target = by_hand::target_of(node);
    if arguments.generation.target.and_then(TargetChoice::fixed).is_some_and(|asked| asked != target) {
        return Err(node
            .error("this kernel is for the other --target: one with `block` and `grid` is CUDA, and any other C")
            .into());
    } else if !kernel.more_files.is_empty() || !kernel.libraries.is_empty() || kernel.function.is_some() {
        return Err(node.error("a `kernel` is built from one file, and takes neither -l nor --function").into());
    }
    let mut space = Space::read(root, root, target)?;
    space.known = space.sizes_with(&arguments.size);
    space.check_names()?;
    let (any, points) = (space.any_point(&mut Random::seed_from_u64(0))?, space.points());
    let defaults = space.starts.iter().find(|start| points.allows(start)).cloned().or_else(|| points.after(None));
    let own = HandKernel::read(&kernel.file, node, &space, space.describe(&defaults.unwrap_or(any)))?;
    kernel.file = scratch.join("stand-in.c");
    std::fs::write(&kernel.file, own.stand_in())?;
    Ok(Some(own))
}

fn choose_processor(
    arguments: &Search,
    choice: Option<TargetChoice>,
    site: &Site,
) -> Result<(Processor, Option<gpu::Description>)> {
    let choice = match (choice.unwrap_or(TargetChoice::Auto), &arguments.placement.devices) {
        (TargetChoice::Cpu, Some(_)) => refuse!("--devices is for GPUs, and this search is for the CPU"),
        (_, Some(_)) => TargetChoice::Cuda,
        (choice, None) => choice,
    };
    let found = match site {
        _ if choice == TargetChoice::Cpu => return Ok((Processor::Cpu, None)),
        Site::Elsewhere if choice == TargetChoice::Auto => return Ok((Processor::Cpu, None)),
        Site::Past(past) if past.target == Target::Cpu => return Ok((Processor::Cpu, None)),
        Site::Elsewhere | Site::Past(_) => return Ok((Processor::Emulator, None)),
        Site::Gpu(gpu) => Ok(gpu.clone()),
        Site::Here => find_gpu(None)?,
    };
    let chosen = match found {
        Ok(gpu) => (Processor::Gpu, Some(gpu)),
        Err(_) if choice == TargetChoice::Auto => return Ok((Processor::Cpu, None)),
        Err(_) if arguments.check_only && arguments.placement.devices.is_none() => (Processor::Emulator, None),
        Err(why) => {
            refuse!("there is no GPU: {why}; add --check-only to compile the candidates and check them in the emulator")
        }
    };
    match &chosen.1 {
        Some(gpu) => Nvrtc::find(&gpu.arch, Some(gpu.driver))?,
        None => Nvrtc::find(arguments.generation.arch()?, None)?,
    };
    Ok(chosen)
}

fn describe_device(arguments: &Search, job: &Job, gpu: Option<gpu::Description>) -> String {
    match gpu {
        Some(gpu) => format!("the GPU ({}, {})", gpu.name, gpu.arch),
        None if job.processor == Processor::Emulator => format!("the CUDA emulator ({})", job.arch),
        None => format!("the CPU ({}, {} threads)", processor_name(), threads(arguments.threads)),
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
    let size_names: Vec<String> = regions.iter().flat_map(sizes::names).chain(space.known.keys().cloned()).collect();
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
        job.by_hand.as_ref().map(|own| &own.source),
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
        .chain(&job.stdin)
        .map(|path| read_input(path, usize::MAX - 1))
        .collect::<Result<Vec<_>, _>>()?;
    let settings = settings.to_string();
    // The first release began the text with this line, and its runs must keep their identities.
    let expanded = format!("typedef short __bf16;\n{}", program.expanded);
    let own = [&program.source[..], expanded.as_bytes(), settings.as_bytes()];
    Ok(hash(&own.into_iter().chain(files.iter().map(Vec::as_slice)).collect::<Vec<_>>()))
}
