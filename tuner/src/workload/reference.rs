//! Makes each region's workloads, and runs the original on them to learn the right results.

use super::data::Inputs;
use super::{Call, Entry, Workload, sizes};
use crate::input::{Input, NumPyArray};
use crate::job::{Job, Processor};
use anyhow::{Context, Result};
use loopsmith_engine::{Action, Error, Interface, Program, Recipe, Role, Step, Target, Values, original_source};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// How many statement instances a small check may run, compiled and in the emulator.
const SMALL_WORK: f64 = 2e7;
const EMULATED_WORK: f64 = 3e6;

/// A check is weak if its tolerance is a larger share of the results than this.
const WELL_CONDITIONED: f64 = 1e-3;
const MAX_SMALL_WORKLOADS: usize = 16;

const SMALL_MARKER: &str = "small.running";
const SMALL_SECONDS: u32 = 20;

/// The workloads of one region.
pub struct Workloads<'a> {
    job: &'a Job,
    pub interface: &'a Interface,
    pub original: Entry,
    /// At the sizes to tune for; absent where the emulator would take too long.
    pub full: Option<Workload>,
    full_sizes: Values,
    /// What random data in small checks should look like.
    ranges: Inputs,
    small: BTreeMap<Values, Option<Workload>>,
}

/// What preparing a region found.
#[derive(Default)]
pub struct Prepared {
    pub sizes: Values,
    /// For one call of the original at full size.
    pub seconds: Option<f64>,
    /// With the extents and the integers that are plain data.
    pub integers: Values,
    pub reals: BTreeMap<String, f64>,
    pub notes: Vec<String>,
}

fn path(job: &Job, interface: &Interface, name: &str) -> PathBuf {
    job.scratch.join(format!("{}-{name}", interface.name))
}

/// For how many regions a worker has died while the original ran on random data at small sizes.
pub fn regions_without_small_checks(job: &Job) -> usize {
    job.regions.iter().filter(|region| path(job, region, SMALL_MARKER).exists()).count()
}

/// Compiles the engine's own exact CPU code for `steps`.
fn compile_variant(job: &Job, program: &Program, steps: Vec<Step>, library: &std::path::Path) -> Result<()> {
    let generated =
        program.generate(&Recipe { target: Target::Cpu, exact: true, steps, ..Recipe::default() }, job.machine)?;
    job.kernel.compile_generated(&generated.code.harness, true, &["-O3", "-shared"], library)
}

impl<'a> Workloads<'a> {
    /// Does all that needs doing once, and leaves the results in the scratch directory for [`Workloads::open`].
    /// `None` if the program was run and never reached the region.
    pub fn prepare(job: &'a Job, program: &Program, region: usize) -> Result<Option<Prepared>> {
        let (interface, mut prepared) = (&job.regions[region], Prepared::default());
        let captured = if job.capture.is_some() { Workload::captured(job, interface)? } else { None };
        let starts = program.regions[region].matrix_names().map(|names| names.starts);
        if let Some(element) = captured.as_ref().and_then(|workload| workload.wild_index(interface, starts.as_ref())) {
            // The coordinator shows this only if the worker dies.
            eprintln!(
                "on the data from `main`, where {element} points outside every array and may never have been set"
            );
        }
        let full_sizes = match &captured {
            Some(workload) => workload.sizes.clone(),
            None if job.capture.is_some() => return Ok(None),
            None => sizes::full(interface, &with_file_lengths(job, interface)?)?,
        };
        let library = path(job, interface, "original.so");
        match original_source(&program.regions[region], &constants(interface, &full_sizes)) {
            Some(text) => job
                .kernel
                .compile_generated(&text, job.blank.exact, &["-O3", "-shared"], &library)
                .context("the original does not compile on its own")?,
            None => compile_variant(job, program, Vec::new(), &library)?,
        }
        let is_too_large = job.processor == Processor::Emulator
            && interface.work(&full_sizes) > EMULATED_WORK
            && sizes::has_plain_subscripts(interface);
        let full = match captured {
            Some(workload) => Some(workload),
            None if is_too_large => None,
            None => Some(Workload::generate(interface, &full_sizes, &job.inputs)?),
        };
        prepared.reals = full.as_ref().map(|workload| workload.real_values(interface)).unwrap_or_default();
        let ranges = full.as_ref().map(|workload| workload.ranges(interface)).unwrap_or_default();
        let original = Entry::find(Entry::library(&library)?, interface)?;
        let mut this = Workloads { job, interface, original, full: None, full_sizes, ranges, small: BTreeMap::new() };
        std::fs::write(path(job, interface, "sizes.json"), serde_json::to_vec(&(&this.full_sizes, &this.ranges))?)?;
        match full.filter(|_| !is_too_large || this.small(&Values::new(), false).is_ok_and(|small| small.is_none())) {
            Some(mut workload) => {
                this.solve_full(program, &mut workload, &mut prepared)?;
                workload.save(&path(job, interface, "full"))?;
            }
            None if this.small(&Values::new(), false)?.is_none() => {
                return Err(not_finite(interface, "an infinity or a NaN").into());
            }
            None => {}
        }
        (prepared.integers, prepared.sizes) = (this.full_sizes.clone(), this.full_sizes);
        prepared.sizes.retain(|name, _| interface.arguments.iter().any(|it| it.name == *name && it.role.is_size()));
        Ok(Some(prepared))
    }

    /// `None` if the region was not prepared.
    pub fn open(job: &'a Job, interface: &'a Interface) -> Result<Option<Self>> {
        let Ok(stored) = std::fs::read(path(job, interface, "sizes.json")) else { return Ok(None) };
        let (full_sizes, ranges) = serde_json::from_slice(&stored)?;
        let original = Entry::find(Entry::library(&path(job, interface, "original.so"))?, interface)?;
        let full = Some(path(job, interface, "full"))
            .filter(|directory| directory.exists())
            .map(|it| Workload::load(&it))
            .transpose()?;
        Ok(Some(Workloads { job, interface, original, full, full_sizes, ranges, small: BTreeMap::new() }))
    }

    fn result_of(&self, entry: Entry, workload: &Workload) -> Result<(Call, f64)> {
        let mut call = Call::new(self.interface, workload, false)?;
        let seconds = call.run(entry).ok_or_else(|| falls_back(self.interface))?;
        Ok((call, seconds))
    }

    /// Sets the tolerances of a solved workload, using `entry`, and returns the loosest as a share of the results.
    fn calibrate(&self, entry: Entry, workload: &mut Workload) -> Result<f64> {
        let must_be_equal =
            self.job.blank.exact && (self.job.processor != Processor::Gpu || !self.interface.calls_math);
        if must_be_equal {
            return Ok(0.0);
        }
        let (moved, _) = self.result_of(entry, &workload.perturbed(self.job.blank.precision))?;
        Ok(workload.derive_tolerances(self.interface, &moved))
    }

    fn solve_full(&mut self, program: &Program, workload: &mut Workload, prepared: &mut Prepared) -> Result<()> {
        let (job, interface, original) = (self.job, self.interface, self.original);
        let small =
            self.small(&Values::from_iter(interface.loop_sizes.iter().map(|name| (name.clone(), 64))), false)?.cloned();
        let mut estimate = 0.0;
        if let Some(small) = &small {
            // The second call, since the first also starts threads and loads pages.
            let seconds = self.result_of(original, small).and_then(|_| self.result_of(original, small))?.1;
            estimate = seconds * interface.work(&workload.sizes) / interface.work(&small.sizes);
        }
        let stand_in = || {
            let (library, plan) = (
                path(job, interface, "stand-in.so"),
                Step { action: Action::Plan(Box::default()), within: vec![interface.name.clone()] },
            );
            compile_variant(job, program, vec![plan], &library).ok()?;
            let (entry, small) = (Entry::find(Entry::library(&library).ok()?, interface).ok()?, small.as_ref()?);
            small.fault_in(interface, &self.result_of(entry, small).ok()?.0, 1.0).is_none().then_some(entry)
        };
        let stand_in = (estimate > job.patience_seconds / 16.0).then(stand_in).flatten();
        let instead = stand_in.filter(|_| estimate > job.patience_seconds);
        let (call, seconds) = self.result_of(instead.unwrap_or(original), workload)?;
        workload.expect(interface, &call);
        drop(call);
        match instead {
            Some(_) => prepared.notes.push(format!(
                "{}: the original is too slow to run at full size within the budget, so it is not timed, and the reference there is a \
                 variant with the same rounding that passed at small sizes",
                interface.place
            )),
            None => prepared.seconds = Some(seconds),
        }
        match workload.non_finite_output() {
            Some(element) if job.capture.is_none() => return Err(not_finite(interface, &element).into()),
            Some(element) => prepared.notes.push(format!(
                "{}: the program's own data gives {element}; fix its inputs, or give `inputs:` in a space",
                interface.place
            )),
            None => {}
        }
        if self.calibrate(stand_in.unwrap_or(original), workload)? > 0.1 {
            prepared.notes.push(format!("{}: on these inputs the result is mostly rounding error, so the check at full size is weak; --exact compares bit for bit", interface.place));
        }
        Ok(())
    }

    /// The full sizes, with their data if the emulator can hold it.
    pub fn for_counting(&self) -> Result<Workload> {
        self.full.clone().map_or_else(|| Workload::hollow(self.interface, &self.full_sizes), Ok)
    }

    /// A small workload of random data for tiles with these spans; `None` if no such data suits the region.
    pub fn small(&mut self, spans: &Values, is_aligned: bool) -> Result<Option<&Workload>> {
        let most_work = if self.job.processor == Processor::Emulator { EMULATED_WORK } else { SMALL_WORK };
        let sizes = sizes::small(self.interface, &self.full_sizes, spans, most_work, is_aligned);
        if !self.small.contains_key(&sizes) {
            if self.small.len() == MAX_SMALL_WORKLOADS {
                self.small.pop_first();
            }
            // Random data may make the original crash or loop. The marker then outlives this process, and tells the next.
            let marker = path(self.job, self.interface, SMALL_MARKER);
            if std::fs::File::create_new(&marker).is_err() {
                return Ok(None);
            }
            unsafe { libc::alarm(SMALL_SECONDS) };
            let workload = self.make_small(&sizes);
            unsafe { libc::alarm(0) };
            std::fs::remove_file(marker)?;
            let workload = workload?;
            self.small.insert(sizes.clone(), workload);
        }
        Ok(self.small[&sizes].as_ref())
    }

    /// Tries data like the real data but random, then with dominant diagonals, then as the space describes it.
    fn make_small(&self, sizes: &Values) -> Result<Option<Workload>> {
        let (interface, asked) = (self.interface, &self.job.inputs);
        let is_given = self.job.capture.is_some()
            || interface.arrays.iter().any(|(name, it)| it.steers.is_some() && asked.contains_key(name));
        let is_busy = interface.arrays.values().any(|array| array.is_output && array.footprint.is_used.holds(sizes));
        if !is_busy || (is_given && !sizes::has_plain_subscripts(interface)) {
            return Ok(None);
        }
        let mut random = self.ranges.clone();
        random.retain(|name, _| interface.arrays[name].steers.is_none());
        let is_random = |name: &String, input: &Input| {
            !matches!(input, Input::File(_) | Input::Expression(_)) || !interface.arrays.contains_key(name)
        };
        random.extend(
            asked
                .iter()
                .filter(|(name, input)| is_random(name, input))
                .map(|(name, input)| (name.clone(), input.clone())),
        );
        let matrices = interface.arrays.iter().filter(|(_, array)| array.strides.len() == 2 && array.element.is_real());
        let dominant = random
            .clone()
            .into_iter()
            .chain(matrices.map(|(name, _)| (name.clone(), Input::PositiveDefinite)))
            .collect();
        let mut best: Option<(f64, Workload)> = None;
        for inputs in [random, dominant, asked.clone()] {
            let Ok(mut workload) = Workload::generate(interface, sizes, &inputs) else { continue };
            let Ok((call, _)) = self.result_of(self.original, &workload) else { continue };
            workload.expect(interface, &call);
            if workload.non_finite_output().is_some() {
                continue;
            }
            let looseness = self.calibrate(self.original, &mut workload)?;
            best = best.filter(|(known, _)| *known <= looseness).or(Some((looseness, workload)));
            if looseness < WELL_CONDITIONED {
                break;
            }
        }
        Ok(best.map(|(_, workload)| workload))
    }
}

fn not_finite(interface: &Interface, result: &str) -> Error {
    let example =
        interface.arrays.iter().filter(|(_, array)| array.is_input).max_by_key(|(_, array)| array.strides.len());
    let (name, property) = example.map_or(("a", "positive"), |(name, array)| {
        (name, if array.strides.len() > 1 { "positive_definite" } else { "positive" })
    });
    let remedy = format!(
        "describe data that suits the kernel in a space, as in `inputs: {{{name}: {property}}}`, or give the file a `main`"
    );
    Error::refused(format!("on these inputs the original gives {result}, so nothing can be checked; {remedy}"))
        .at(interface.place.clone())
}

pub fn falls_back(interface: &Interface) -> Error {
    let message = "at these sizes the generated code leaves the work to the original loops, since rows overlap, a counter wraps, memory is short, or a sparse matrix is empty or does not suit its format; check the sizes and the data";
    Error::refused(message).at(interface.place.clone())
}

/// The sizes that are constants in the user's program.
fn constants(interface: &Interface, sizes: &Values) -> Values {
    let mut known = Values::new();
    for argument in &interface.arguments {
        if let Role::Integer { guess: Some(guess), .. } | Role::Extent { guess: Some(guess), .. } = &argument.role {
            known.extend(
                sizes
                    .get(&argument.name)
                    .filter(|_| guess.evaluate(&known).is_some())
                    .map(|size| (argument.name.clone(), *size)),
            );
        }
    }
    known
}

/// The sizes that the user gave, with the length of each file as the reach of the subscripts that data chooses in it.
fn with_file_lengths(job: &Job, interface: &Interface) -> Result<Values> {
    let mut sizes = job.sizes.clone();
    for (name, array) in &interface.arrays {
        let greatest = interface
            .measured
            .iter()
            .skip(1)
            .step_by(2)
            .find(|it| array.footprint.upper.first().is_some_and(|bound| bound.mentions(it)));
        if let (Some(Input::File(path)), Some(greatest)) = (job.inputs.get(name), greatest) {
            sizes
                .insert(greatest.clone(), NumPyArray::load(path)?.shape.first().map_or(0, |length| *length as i64 - 1));
        }
    }
    Ok(sizes)
}
