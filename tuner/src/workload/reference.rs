//! Makes each region's workloads, and runs the original on them to learn the right results.

use super::capture::was_not_awaited;
use super::data::Inputs;
use super::experiment::Experiment;
use super::originals::{Reference, compile_original, compile_stand_in, has_tolerances};
use super::probe::Probe;
use super::tolerance::{MOSTLY_NOISE, Moves};
use super::{Call, Entry, Workload, path, sizes};
use crate::files::read_json;
use crate::input::Input;
use crate::job::{Job, Processor};
use anyhow::{Context, Result};
use loopsmith_engine::{Error, Interface, Program, Values};
use serde::{Deserialize, Serialize};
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

/// The time for finding tolerances: this long, or at full size this share of the job's patience if that is more.
const PROBING_SECONDS: f64 = 1.0;
const PROBING_SHARE: f64 = 0.25;
/// If a call takes longer, the tolerances at full size are strict until some result needs more.
const PROBED_AT_ONCE_SECONDS: f64 = 0.02;
/// If the original takes longer, its stand-in is probed.
const SLOW_SECONDS: f64 = 0.5;

/// A time that is scaled up from a size that fits the caches is too low, by about these factors at least and at most.
const LEAST_UNDERESTIMATE: f64 = 2.0;
const MOST_UNDERESTIMATE: f64 = 32.0;

/// The files of a region's workload at full size, and, while that awaits its probing, of the seconds of a call and
/// whether that was the stand-in's.
const FULL: &str = "full";
const UNPROBED: &str = "unprobed.json";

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
#[derive(Default, Serialize, Deserialize)]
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

impl<'a> Workloads<'a> {
    /// Does all that needs doing once, and leaves the results in the scratch directory for [`Workloads::open`].
    /// `None` if the program was run and never reached the region. `is_compiled` says that its own text is.
    pub fn prepare(job: &'a Job, program: &Program, region: usize, is_compiled: bool) -> Result<Option<Prepared>> {
        let (interface, mut prepared) = (&job.regions[region], Prepared::default());
        let captured = if job.capture.is_some() { Workload::captured(job, interface)? } else { None };
        let starts = program.regions[region].matrix_names().map(|names| names.starts);
        if let Some(element) = captured.as_ref().and_then(|workload| workload.wild_index(interface, starts.as_ref())) {
            // The coordinator shows this only if the worker dies.
            eprintln!(
                "on the data from `main`, where {element} points outside every array and may never have been set"
            );
        }
        let is_made_up = was_not_awaited(job, interface);
        let full_sizes = match &captured {
            Some(workload) => workload.sizes.clone(),
            None if is_made_up => sizes::settled(&program.regions[region], interface).context("no size is settled")?,
            None if job.capture.is_some() => return Ok(None),
            None => sizes::given(job, interface)?,
        };
        if !is_compiled {
            prepared.is_translated = compile_original(job, program, region, &full_sizes)?;
        }
        let is_too_large = job.processor == Processor::Emulator
            && interface.work(&full_sizes) > EMULATED_WORK
            && sizes::has_plain_subscripts(interface);
        let (original, probe) = Reference::Original.load(job, interface)?;
        let (ranges, small) = Default::default();
        let mut this = Workloads { job, interface, original, probe, full: None, full_sizes, ranges, small };
        let full = match captured {
            Some(workload) => Some(workload),
            None if is_too_large => None,
            None if is_made_up => Some(Workload::generate(interface, &this.full_sizes, &this.suitable_inputs()?)?),
            None => Some(Workload::generate(interface, &this.full_sizes, &job.inputs)?),
        };
        if let Some(workload) = &full {
            prepared.reals = workload.real_values(interface);
            if !is_made_up {
                this.ranges = workload.ranges(interface);
            }
        }
        std::fs::write(path(job, interface, "sizes.json"), serde_json::to_vec(&(&this.full_sizes, &this.ranges))?)?;
        match full.filter(|_| !is_too_large || this.small(&Values::new(), false).is_ok_and(|small| small.is_none())) {
            Some(mut workload) => {
                this.solve_full(program, &mut workload, &mut prepared)?;
                workload.save(&path(job, interface, FULL))?;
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
        let (original, probe) = Reference::Original.load(job, interface)?;
        let full = Some(path(job, interface, FULL))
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
    fn calibrate(&self, probe: Option<Probe>, workload: &mut Workload, seconds: f64, is_full: bool) -> Result<f64> {
        if !has_tolerances(self.job, self.interface) {
            return Ok(0.0);
        }
        let mut moves = Moves::new(self.interface, self.job.blank.precision, workload);
        if let Some(probe) = probe.filter(|_| !moves.is_empty()) {
            probe.survey(workload, &mut moves, seconds)?;
        }
        Ok(moves.settle(workload, is_full && self.small.values().any(Option::is_some)))
    }

    /// The sizes of the small workload by which the original's time is estimated, and a stand-in is checked.
    fn sample_spans(&self) -> Values {
        self.interface.loop_sizes.iter().map(|name| (name.clone(), 64)).collect()
    }

    /// About how long the original would take at full size if its data stayed in the caches; 0 if that is not known.
    fn estimate_seconds(&mut self) -> Result<f64> {
        let Some(small) = self.small(&self.sample_spans(), false)?.cloned() else { return Ok(0.0) };
        // The second call counts, since the first also starts threads and loads pages.
        self.result_of(self.original, &small)?;
        let (_, seconds) = self.result_of(self.original, &small)?;
        Ok(seconds * self.interface.work(&self.full_sizes) / self.interface.work(&small.sizes))
    }

    /// Whether `entry` gives the original's results at a small size.
    fn passes_when_small(&mut self, entry: Entry) -> bool {
        let Ok(Some(small)) = self.small(&self.sample_spans(), false).map(|it| it.cloned()) else { return false };
        self.result_of(entry, &small).is_ok_and(|(call, _)| small.fault_in(self.interface, &call, 1.0).is_none())
    }

    /// `None` unless it can be built, and passes.
    fn stand_in(&mut self, program: &Program) -> Option<Entry> {
        compile_stand_in(Reference::StandIn, self.job, self.interface, || Ok(program)).ok()?;
        let (entry, _) = Reference::StandIn.load(self.job, self.interface).ok()?;
        self.passes_when_small(entry).then_some(entry)
    }

    /// Likewise. Its math functions are shaken, so it need not pass again what the stand-in has.
    fn probe_of_stand_in(&mut self, has_passed: bool) -> Option<Probe> {
        let (job, interface) = (self.job, self.interface);
        compile_stand_in(Reference::StandInProbe, job, interface, || job.kernel.load()).ok()?;
        let (entry, probe) = Reference::StandInProbe.load(job, interface).ok()?;
        if has_passed || self.passes_when_small(entry) { probe } else { None }
    }

    /// The original's result and its time, unless that is over the job's patience.
    fn result_in_time(&mut self, workload: &Workload) -> Result<Option<(Call, f64)>> {
        let (estimate, patience) = (self.estimate_seconds()?, self.job.patience_seconds);
        let run = || self.result_of(self.original, workload);
        if LEAST_UNDERESTIMATE * estimate > patience {
            Ok(None)
        } else if MOST_UNDERESTIMATE * estimate > patience {
            Experiment::FullSize.run(self.job, self.interface, patience, run)
        } else {
            run().map(Some)
        }
    }

    fn solve_full(&mut self, program: &Program, workload: &mut Workload, prepared: &mut Prepared) -> Result<()> {
        let (job, interface) = (self.job, self.interface);
        let in_time = self.result_in_time(workload)?;
        let instead = if in_time.is_none() { self.stand_in(program) } else { None };
        let (call, seconds) = match in_time {
            Some(result) => result,
            None => self.result_of(instead.unwrap_or(self.original), workload)?,
        };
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
            Some(element) if job.capture.is_none() || was_not_awaited(job, interface) => {
                return Err(not_finite(interface, &element).into());
            }
            Some(element) => prepared.notes.push(format!(
                "{}: the program's own data gives {element}; fix its inputs, or give `inputs:` in a space",
                interface.place
            )),
            None => {}
        }
        let is_costly = seconds > PROBED_AT_ONCE_SECONDS || instead.is_some();
        if is_costly && self.probe.is_some() && job.by_hand.is_none() && sizes::has_plain_subscripts(interface) {
            Moves::new(interface, job.blank.precision, workload).settle_strictly(workload);
            std::fs::write(path(job, interface, UNPROBED), serde_json::to_vec(&(seconds, instead.is_some()))?)?;
        } else {
            let probe = if instead.is_some() && self.probe.is_some() { self.probe_of_stand_in(true) } else { None };
            prepared.notes.extend(self.probe_at_full_size(probe.or(self.probe), workload, seconds)?);
        }
        Ok(())
    }

    /// Sets the tolerances of the full `workload`, for which a call takes `seconds`. Returns a note if they are wide.
    fn probe_at_full_size(
        &self,
        probe: Option<Probe>,
        workload: &mut Workload,
        seconds: f64,
    ) -> Result<Option<String>> {
        let (job, interface) = (self.job, self.interface);
        let allowed = PROBING_SECONDS.max(PROBING_SHARE * job.patience_seconds);
        let limit = EXPERIMENT_SECONDS + 4.0 * job.patience_seconds + TIMES_THE_ORIGINAL * seconds;
        let looseness =
            match Experiment::Probing.run(job, interface, limit, || self.calibrate(probe, workload, allowed, true))? {
                Some(looseness) => looseness,
                None => self.calibrate(None, workload, allowed, true)?,
            };
        let note = "on these inputs the result is mostly rounding error, so the check at full size is weak; --exact compares bit for bit";
        Ok((looseness > MOSTLY_NOISE).then(|| format!("{}: {note}", interface.place)))
    }

    /// Whether the tolerances at full size are still the strict ones.
    pub fn awaits_probing(&self) -> bool {
        path(self.job, self.interface, UNPROBED).exists()
    }

    /// Replaces the strict tolerances, for this worker and for later ones. Returns a note if the new ones are wide.
    pub fn probe_late(&mut self) -> Result<Option<String>> {
        let (job, interface) = (self.job, self.interface);
        let marker = path(job, interface, UNPROBED);
        let (seconds, is_of_stand_in): (f64, bool) =
            read_json(&marker).context("the tolerances are not the strict ones")?;
        let mut probe = self.probe;
        if seconds > SLOW_SECONDS || is_of_stand_in {
            probe = self.probe_of_stand_in(is_of_stand_in).or(probe);
        }
        let mut workload = self.full.take().context("there is no workload at full size")?;
        let note = self.probe_at_full_size(probe, &mut workload, seconds)?;
        self.full.insert(workload).save_tolerances(&path(job, interface, FULL))?;
        std::fs::remove_file(marker)?;
        Ok(note)
    }

    /// The kind of generated data on which the original is best conditioned, for a program that has given none.
    fn suitable_inputs(&self) -> Result<Inputs> {
        let sizes = sizes::small(self.interface, &self.full_sizes, &self.sample_spans(), SMALL_WORK, false);
        let found = Experiment::SmallSizes
            .run(self.job, self.interface, EXPERIMENT_SECONDS, || self.make_small(&sizes, 0.0))?;
        Ok(found.flatten().context("no generated data suits the region")?.1)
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
            let make = || self.make_small(&sizes, WELL_CONDITIONED);
            let Some(workload) = Experiment::SmallSizes.run(self.job, self.interface, EXPERIMENT_SECONDS, make)? else {
                return Ok(None);
            };
            self.small.insert(sizes.clone(), workload.map(|(workload, _)| workload));
        }
        Ok(self.small[&sizes].as_ref())
    }

    /// Tries data like the real data but random, then with dominant diagonals, then as the space describes it.
    /// Returns the best conditioned, with its description, or the first whose tolerances are under the share `enough`.
    fn make_small(&self, sizes: &Values, enough: f64) -> Result<Option<(Workload, Inputs)>> {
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
        let mut best: Option<(f64, (Workload, Inputs))> = None;
        for inputs in [random, dominant, asked.clone()] {
            let Ok(mut workload) = Workload::generate(interface, sizes, &inputs) else { continue };
            let Ok((call, _)) = self.result_of(self.original, &workload) else { continue };
            workload.expect(interface, &call);
            if workload.non_finite_output().is_some() || workload.fault_in(interface, &call, 1.0).is_some() {
                continue;
            }
            let looseness = self.calibrate(self.probe, &mut workload, PROBING_SECONDS, false)?;
            best = best.filter(|(known, _)| *known <= looseness).or(Some((looseness, (workload, inputs))));
            if looseness < enough {
                break;
            }
        }
        Ok(best.map(|(_, found)| found))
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
