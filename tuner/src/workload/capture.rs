//! Runs the user's program to record what it passes to each region.

use super::confinement::{STATIC_FLAGS, spawn_confined};
use super::memory::{self, POISON};
use super::{ArrayData, Shape, Workload, sizes};
use crate::job::Job;
use crate::kernel::{Kernel, compile};
use anyhow::{Context, Result};
use loopsmith_engine::syntax::Language;
use loopsmith_engine::{Error, Interface, Program, Role, Values};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const HOW_TO_FEED: &str = "pass its arguments after `--`, and what it reads as --stdin FILE";

/// A program that has nothing more to show is given this long, so that a quick one is seen to end.
const GRACE_SECONDS: f64 = 0.25;

/// Whether to wait for a program that is slow to reach its regions, where generated data could do.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Limited,
    Unlimited,
}

/// Whether the program was stopped before it reached the region, which then has its settled sizes and generated data.
pub fn was_not_awaited(job: &Job, region: &Interface) -> bool {
    not_awaited(job).exists() && !is_captured(job, region)
}

fn not_awaited(job: &Job) -> PathBuf {
    directory(job).join("not-awaited")
}

fn is_captured(job: &Job, region: &Interface) -> bool {
    directory(job).join(&region.name).exists()
}

fn directory(job: &Job) -> PathBuf {
    job.scratch.join("captured")
}

/// For a region of which nothing was captured: that the program did call it, and why no call could run tuned code.
pub fn guard_failure(job: &Job, region: &Interface) -> Option<String> {
    let cause = std::fs::read(directory(job).join(format!("{}.refused", region.name))).ok()?;
    let cause = String::from_utf8_lossy(&cause);
    Some(format!("none of the program's calls of these loops can run tuned code; in the first, {cause}"))
}

/// Builds the program with `source` in place of the kernel's file.
fn build(kernel: &Kernel, source: &Path, binary: &Path) -> Result<()> {
    const FLAGS: [&str; 4] = ["-O2", "-march=native", "-fopenmp", "-w"];
    let (mut files, mut for_c) = (kernel.more_files.clone(), kernel.clone());
    for_c.flags.retain(|flag| !flag.starts_with("-std="));
    for (at, file) in files.iter_mut().enumerate() {
        // A compiler of C++ would take a C file for C++.
        if kernel.language() == Language::Cpp && file.extension().is_some_and(|it| it == "c") {
            let object = binary.with_extension(format!("{at}.o"));
            compile(for_c.compiler(&FLAGS).args(["-c", "-x", "c"]).arg(&file).arg("-o").arg(&object))?;
            *file = object;
        }
    }
    let mut link = kernel.compiler(&FLAGS);
    link.arg(source).args(files).arg("-o").arg(binary).args(&kernel.libraries).args(kernel.system_libraries());
    compile(&mut link).map(drop)
}

/// Why the program is stopped.
enum Stop {
    /// It has reached every region, and no later call can be larger.
    Complete,
    /// It has reached every region, and used up its time.
    Long,
    /// It has used up the job's patience, and the sizes of the regions that it has not reached are settled.
    Slow,
}

/// `are_settled` says for each region whether its sizes are known without the program.
fn reason_to_stop(job: &Job, are_settled: &[bool], patience: Patience, seconds: f64) -> Option<Stop> {
    if seconds < GRACE_SECONDS {
        return None;
    }
    let mut missing = job.regions.iter().zip(are_settled).filter(|(region, _)| !is_captured(job, region)).peekable();
    if missing.peek().is_some() {
        let is_overdue = patience == Patience::Limited && seconds > job.patience_seconds;
        let can_do_without = missing.all(|(region, is_settled)| *is_settled && guard_failure(job, region).is_none());
        (is_overdue && can_do_without).then_some(Stop::Slow)
    } else if !are_settled.contains(&false) {
        Some(Stop::Complete)
    } else {
        (seconds > (job.patience_seconds / 4.0).max(1.0)).then_some(Stop::Long)
    }
}

/// Builds and runs the program, until it ends or there is a reason to stop it. Returns a note if it did not end well.
pub fn capture(job: &Job, program: &Program, arguments: &[String], patience: Patience) -> Result<Option<String>> {
    let mut kernel = job.kernel.clone();
    kernel.flags.retain(|flag| !STATIC_FLAGS.contains(&flag.as_str()));
    let (source, binary) =
        (job.scratch.join("capturing").with_extension(kernel.language().extension()), job.scratch.join("capturing"));
    let refusal = |what: String| {
        let advice = "name the program's other files and libraries, or give --size to tune on generated data";
        Error::refused(format!("{what}; {advice}")).at(job.regions[0].place.clone())
    };
    std::fs::create_dir_all(directory(job))?;
    let _ = std::fs::remove_file(not_awaited(job));
    std::fs::write(&source, program.capture_source()?)?;
    build(&kernel, &source, &binary)
        .map_err(|error| refusal(format!("the program, whose `main` gives the inputs, does not build: {error:#}")))?;
    let errors = job.scratch.join("capturing.stderr");
    let mut command = Command::new(&binary);
    let input = job.stdin.as_ref().map(std::fs::File::open).transpose()?.map_or(Stdio::null(), Stdio::from);
    command.args(arguments).env("LOOPSMITH_CAPTURE", directory(job)).stdin(input).stdout(Stdio::null());
    command.stderr(std::fs::File::create(&errors)?);
    let (mut child, start) = (spawn_confined(job, &mut command).context("cannot run the program")?, Instant::now());
    let regions = program.regions.iter().zip(&job.regions);
    let are_settled: Vec<bool> = regions.map(|(own, region)| sizes::settled(own, region).is_some()).collect();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        } else if let Some(stop) = reason_to_stop(job, &are_settled, patience, start.elapsed().as_secs_f64()) {
            child.kill()?;
            child.wait()?;
            let inputs = match stop {
                Stop::Complete => return Ok(None),
                Stop::Long => "the inputs are those of its largest call until then",
                Stop::Slow => {
                    std::fs::write(not_awaited(job), "")?;
                    "the loops that it had not reached are tuned on generated data, at the sizes of their one call"
                }
            };
            return Ok(Some(format!("the program was stopped after {:.0?}; {inputs}", start.elapsed())));
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    let last_words = String::from_utf8_lossy(&std::fs::read(errors)?)
        .lines()
        .next_back()
        .map_or(String::new(), |line| format!(" ({line:.200})"));
    if !job.regions.iter().any(|region| is_captured(job, region)) {
        let refused = job.regions.iter().find_map(|region| Some((region, guard_failure(job, region)?)));
        return Err(match refused {
            Some((region, cause)) => Error::refused(cause).at(region.place.clone()),
            None => {
                refusal(format!("the program ended with {status}{last_words} before it ran a region; {HOW_TO_FEED}"))
            }
        }
        .into());
    }
    Ok((!status.success()).then(|| format!("the program ended with {status}{last_words}; {HOW_TO_FEED}")))
}

impl Workload {
    /// An element that steers subscripts or loops and that no array is long enough for, as C would write it.
    /// `starts` is the array of a sparse matrix's row starts.
    pub(super) fn wild_index(&self, interface: &Interface, starts: Option<&String>) -> Option<String> {
        let reach = self.arrays.values().map(|it| it.shape.first.abs().saturating_add(it.shape.count)).max()? as f64;
        let mut steering =
            self.arrays.iter().filter(|(name, _)| interface.arrays[*name].steers.is_some() || starts == Some(name));
        steering.find_map(|(name, ArrayData { shape, input, .. })| {
            let mut numbers = shape.numbers().map(|(place, ty)| (place, memory::read(&input[place..], ty)));
            let (place, value) = numbers.find(|(_, value)| value.abs() > reach)?;
            Some(format!("{name}{} = {value}", shape.subscripts_at(place)))
        })
    }

    /// `None` if the program never ran the region. The engine's `capture_source` describes the file.
    pub(super) fn captured(job: &Job, interface: &Interface) -> Result<Option<Workload>> {
        let path = directory(job).join(&interface.name);
        if !path.exists() {
            return Ok(None);
        }
        let bytes = std::fs::read(&path)?;
        let mut rest = &bytes[..];
        let mut take = |length: usize| rest.split_off(..length).context("the captured inputs are cut short");
        let mut workload = Workload { sizes: Values::new(), reals: BTreeMap::new(), arrays: BTreeMap::new() };
        for argument in &interface.arguments {
            match argument.role {
                Role::Integer { .. } | Role::Extent { .. } => {
                    workload.sizes.insert(argument.name.clone(), i64::from_ne_bytes(take(8)?.try_into()?));
                }
                Role::Real(ty) => {
                    drop(workload.reals.insert(argument.name.clone(), take(ty.bytes() as usize)?.to_vec()))
                }
                _ => {}
            }
        }
        for name in interface.derived.iter().map(|(name, _)| name).chain(&interface.measured) {
            workload.sizes.insert(name.clone(), i64::from_ne_bytes(take(8)?.try_into()?));
        }
        for name in interface
            .arguments
            .iter()
            .map(|argument| &argument.name)
            .filter(|name| interface.arrays.contains_key(*name))
        {
            let Some(shape) = Shape::of(interface, name, &workload.sizes) else { continue };
            let mut input = take(shape.bytes())?.to_vec();
            if !interface.arrays[name].is_input {
                input.fill(POISON);
            }
            workload.arrays.insert(name.clone(), ArrayData::new(shape, input));
        }
        Ok(Some(workload))
    }
}
