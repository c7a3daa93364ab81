//! Makes each region's workloads, and runs the original on them to learn the right results.

use super::data::Inputs;
use super::experiment::Experiment;
use super::probe::Probe;
use super::tolerance::Moves;
use super::{Call, Entry, Workload, path, sizes};
use crate::input::{Input, NumPyArray};
use crate::job::{Job, Processor};
use anyhow::Result;
use loopsmith_engine::syntax::Language;
use loopsmith_engine::{Action, Error, Interface, Program, Recipe, Role, Step, Target, Values};
use loopsmith_engine::{original_source, shaken_math};
use std::collections::BTreeMap;

/// How many statement instances a small check may run, compiled and in the emulator.
const SMALL_WORK: f64 = 2e7;
const EMULATED_WORK: f64 = 3e6;

/// A check is weak if its tolerances are a larger share of the results than this.
const WELL_CONDITIONED: f64 = 1e-3;
const MAX_SMALL_WORKLOADS: usize = 16;

/// How long an experiment may take, beyond a multiple of the original's time.
const EXPERIMENT_SECONDS: f64 = 20.0;
const TIMES_THE_ORIGINAL: f64 = 100.0;

/// The time for finding tolerances: at a small size, and at full size as a share of the job's patience.
const SMALL_PROBING_SECONDS: f64 = 1.0;
const PROBING_SHARE: f64 = 0.25;

const ORIGINAL: &str = "original";
const STAND_IN: &str = "stand-in";

/// The workloads of one region.
pub struct Workloads<'a> {
    job: &'a Job,
    pub interface: &'a Interface,
    pub original: Entry,
    /// `None` if results must be equal.
    probe: Option<Probe>,
    /// At the sizes to tune for; absent where the emulator would take too long.
    pub full: Option<Workload>,
    pub full_sizes: Values,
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
    /// The text does not compile apart from its function, so the engine's translation stands for it.
    pub is_translated: bool,
    pub notes: Vec<String>,
}

/// The engine's own CPU code for `steps`.
fn variant_source(job: &Job, program: &Program, steps: Vec<Step>, exact: bool) -> Result<String> {
    let recipe = Recipe { target: Target::Cpu, exact, steps, ..Recipe::default() };
    Ok(program.generate(&recipe, job.machine)?.code.harness)
}

/// The region's translation with threads on the loops that its text shares out, as far as that is legal. Against a
/// sequential one, a candidate could win that is slower than the user's own OpenMP.
fn threaded_translation(job: &Job, program: &Program, region: usize) -> Option<String> {
    let text = |steps: Vec<Step>| variant_source(job, program, steps, job.blank.exact).ok();
    let mut steps = program.regions[region].own_threading.clone();
    if steps.is_empty() {
        return None;
    }
    text(steps.clone()).or_else(|| {
        steps.retain(|step| text(vec![step.clone()]).is_some());
        text(steps)
    })
}

fn has_tolerances(job: &Job, interface: &Interface) -> bool {
    !job.blank.exact || (job.processor == Processor::Gpu && interface.calls_inexact_math())
}

/// Compiles `text` as the library `name`, and beside it as a probe if that has to differ. A probe has its math functions
/// shaken, and fuses nothing, since a candidate may round where the original has fused.
fn compile(job: &Job, interface: &Interface, name: &str, text: &str, exact: bool) -> Result<()> {
    compile_with_probe(job, interface, name, [text; 2], exact)
}

/// The same, with a text of its own for the probe.
fn compile_with_probe(
    job: &Job,
    interface: &Interface,
    name: &str,
    [text, probed]: [&str; 2],
    exact: bool,
) -> Result<()> {
    let build = |file: String, text: &str, exact: bool| {
        job.kernel.compile_generated(text, exact, &["-O3", "-shared"], &path(job, interface, &file))
    };
    let shaking = shaken_math(interface);
    let differs = has_tolerances(job, interface) && job.by_hand.is_none() && !(exact && shaking.is_empty());
    let (plain, probe) = rayon::join(
        || build(format!("{name}.so"), text, exact),
        || if differs { build(format!("{name}-probe.so"), &(shaking + probed), true) } else { Ok(()) },
    );
    plain.and(probe)
}

/// What [`compile`] has made.
fn load(job: &Job, interface: &Interface, name: &str) -> Result<(Entry, Option<Probe>)> {
    let plain = Entry::library(&path(job, interface, &format!("{name}.so")))?;
    let own = path(job, interface, &format!("{name}-probe.so"));
    let probing = if own.exists() { Entry::library(&own)? } else { plain };
    let probe = Probe::find(probing, interface, job.by_hand.is_none() || job.processor == Processor::Cpu)?;
    Ok((Entry::find(plain, interface)?, has_tolerances(job, interface).then_some(probe)))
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
        let text = original_source(&program.regions[region], &constants(interface, &full_sizes));
        let compile_own = |text: String| {
            // Shaking renames the math functions, which the headers of C++ cannot bear.
            let resists = program.language == Language::Cpp && !shaken_math(interface).is_empty();
            let probed = if resists { variant_source(job, program, Vec::new(), true)? } else { text.clone() };
            compile_with_probe(job, interface, ORIGINAL, [&text, &probed], job.blank.exact)
        };
        match text.map(compile_own) {
            Some(Ok(())) => {}
            Some(Err(error)) if job.by_hand.is_some() => return Err(error),
            _ => {
                let sequential = variant_source(job, program, Vec::new(), true)?;
                match threaded_translation(job, program, region) {
                    Some(text) => compile_with_probe(job, interface, ORIGINAL, [&text, &sequential], job.blank.exact)?,
                    None => compile(job, interface, ORIGINAL, &sequential, true)?,
                }
                prepared.is_translated = true;
            }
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
        let (original, probe) = load(job, interface, ORIGINAL)?;
        let mut this =
            Workloads { job, interface, original, probe, full: None, full_sizes, ranges, small: BTreeMap::new() };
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
        let (original, probe) = load(job, interface, ORIGINAL)?;
        let full = Some(path(job, interface, "full"))
            .filter(|directory| directory.exists())
            .map(|it| Workload::load(&it))
            .transpose()?;
        Ok(Some(Workloads { job, interface, original, probe, full, full_sizes, ranges, small: BTreeMap::new() }))
    }

    fn result_of(&self, entry: Entry, workload: &Workload) -> Result<(Call, f64)> {
        let mut call = Call::new(self.interface, workload, false)?;
        let seconds = call.run(entry).ok_or_else(|| falls_back(self.interface, &workload.sizes))?;
        Ok((call, seconds))
    }

    /// Sets the tolerances of a solved workload, and returns them as a share of the results. Without a `probe`, they
    /// come from the results alone.
    fn calibrate(&self, probe: Option<Probe>, workload: &mut Workload, seconds: f64) -> Result<f64> {
        if !has_tolerances(self.job, self.interface) {
            return Ok(0.0);
        }
        let mut moves = Moves::new(self.interface, self.job.blank.precision, workload);
        if let Some(probe) = probe {
            probe.survey(workload, &mut moves, seconds)?;
        }
        Ok(moves.settle(workload))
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
            let plan = Step {
                action: Action::Plan(Box::new(loopsmith_engine::Plan::conservative())),
                within: vec![interface.name.clone()],
            };
            compile(job, interface, STAND_IN, &variant_source(job, program, vec![plan], true).ok()?, true).ok()?;
            let ((entry, probe), small) = (load(job, interface, STAND_IN).ok()?, small.as_ref()?);
            small.fault_in(interface, &self.result_of(entry, small).ok()?.0, 1.0).is_none().then_some((entry, probe))
        };
        let stand_in = (estimate > job.patience_seconds / 16.0).then(stand_in).flatten();
        let instead = stand_in.map(|(entry, _)| entry).filter(|_| estimate > job.patience_seconds);
        let (call, seconds) = self.result_of(instead.unwrap_or(original), workload)?;
        workload.expect(interface, &call);
        if let Some(fault) = workload.fault_in(interface, &call, 1.0) {
            return Err(original_fails(job, &fault).at(interface.place.clone()).into());
        } else if job.by_hand.is_some()
            && workload.arrays.values().all(|it| it.expected.is_empty() || it.expected == it.input)
        {
            let message = "with its default values the kernel changes no output, so nothing can be checked; check the order of its `arguments`, their values and the `inputs`";
            return Err(Error::refused(message).at(interface.place.clone()).into());
        }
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
        let (probe, allowed) = (stand_in.map_or(self.probe, |(_, own)| own), PROBING_SHARE * job.patience_seconds);
        let limit = EXPERIMENT_SECONDS + 4.0 * job.patience_seconds + TIMES_THE_ORIGINAL * seconds;
        let probed = Experiment::Probing.run(job, interface, limit, || self.calibrate(probe, workload, allowed))?;
        if probed.map_or_else(|| self.calibrate(None, workload, allowed), Ok)? > 0.1 {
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
            let make = || self.make_small(&sizes);
            let Some(workload) = Experiment::SmallSizes.run(self.job, self.interface, EXPERIMENT_SECONDS, make)? else {
                return Ok(None);
            };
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
        if !is_busy
            || interface.unmet_requirement(sizes).is_some()
            || self.job.by_hand.is_some()
            || (is_given && !sizes::has_plain_subscripts(interface))
        {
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
            if workload.non_finite_output().is_some() || workload.fault_in(interface, &call, 1.0).is_some() {
                continue;
            }
            let looseness = self.calibrate(self.probe, &mut workload, SMALL_PROBING_SECONDS)?;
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

/// Why there can be no winner, when the original has this `fault` under the checks that candidates get.
pub fn original_fails(job: &Job, fault: &str) -> Error {
    if job.by_hand.is_some() {
        let advice = "check the `length` and the `access` of its arguments, and look for a race";
        return Error::refused(format!("with its default values the kernel fails the checks: {fault}; {advice}"));
    }
    let message = format!(
        "the original fails the checks, so no candidate can be judged by them: {fault}; unless its loops have a race or \
         leave their arrays, that is a fault in Loopsmith, and worth a report"
    );
    Error { message, ..Error::internal("") }
}

pub fn falls_back(interface: &Interface, sizes: &Values) -> Error {
    let otherwise =
        "a `known` step does not hold, memory is short, or a sparse matrix is empty or does not suit its format";
    let cause = interface.unmet_requirement(sizes).unwrap_or(otherwise);
    let message = format!(
        "at these sizes the generated code leaves the work to the original loops, since {cause}; check the sizes and the data"
    );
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
