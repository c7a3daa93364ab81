//! Checks a candidate against the original, and then times it.

use super::serve::{send, working_on};
use super::{Failure, Measured, Measurement, Message, Timing};
use crate::cli::{Cache, Objective};
use crate::device::{self, emulator, gpu};
use crate::job::{Job, Processor};
use crate::machine::cache_bytes;
use crate::workload::{Call, Entry, Workload, Workloads, falls_back};
use anyhow::{Result, anyhow};
use libloading::Library;
use loopsmith_engine::{Interface, Values};
use loopsmith_reports::{Estimate, Outcome};
use std::path::Path;
use std::time::Instant;

/// A region that sets a record is timed for this many calls, or for this long if those take longer.
const ENOUGH_CALLS: usize = 3;
const PLENTY_SECONDS: f64 = 0.15;
/// Any contender is timed for at least this long, or for the most calls.
const ENOUGH_SECONDS: f64 = 0.03;
/// More regions than this share the time that so many would get.
const FEW_REGIONS: f64 = 4.0;
/// Any other is timed for one call and this long.
const BRIEF_SECONDS: f64 = 2e-3;
const MOST_CALLS: usize = 200;

/// A region is no contender if it takes this multiple of its best time so far.
const LOSING: f64 = 1.3;
/// The first call may be slowed by cold caches, by this multiple and by these seconds.
const COLD_FACTOR: f64 = 1.5;
const COLD_SECONDS: f64 = 2e-3;
/// A longer call warms the caches itself, and is hardly slowed.
const WARM_SECONDS: f64 = 0.02;

/// A call this long is timed well enough by one measurement.
const LONG_SECONDS: f64 = 0.5;

/// For the work between calls: making data, restoring and comparing it, and starting CUDA.
const HOUSEKEEPING_SECONDS: f64 = 600.0;

const STAYS_GENERAL: &str = "loopsmith_stays_general";
const LACKED_GENERAL: &str = "loopsmith_lacked_general";
const WAS_SPECIAL: &str = "loopsmith_was_special";

/// The regions that run, each with its buffers at full size.
pub struct Bench<'a> {
    job: &'a Job,
    regions: Vec<(Workloads<'a>, Option<Call>)>,
}

/// One region of a candidate, or of the original.
struct Subject<'a> {
    job: &'a Job,
    interface: &'a Interface,
    entry: Entry,
    /// `None` for the original, which runs on the CPU whatever the target.
    library: Option<&'static Library>,
    leniency: f64,
}

fn runtime(error: anyhow::Error) -> Failure {
    Failure::new(Outcome::Runtime, error)
}

fn at_full_size<'a>(workloads: &'a Workloads) -> &'a Workload {
    workloads.full.as_ref().expect("there are buffers only for a workload")
}

/// Makes the launchers in `library`, which was loaded from `path`, use the job's processor.
pub fn bind(job: &Job, library: &Library, path: &Path) -> Result<()> {
    match job.processor {
        Processor::Gpu => gpu::bind(library, &device::modules(path)?, job.cache == Cache::Cold),
        Processor::Emulator => emulator::bind(library),
        Processor::Cpu => Ok(()),
    }
}

impl<'a> Bench<'a> {
    pub fn open(job: &'a Job) -> Result<Self> {
        let mut regions = Vec::new();
        for interface in &job.regions {
            let Some(workloads) = Workloads::open(job, interface)? else { continue };
            let call = workloads.full.as_ref().map(|full| Call::new(interface, full, false)).transpose()?;
            regions.push((workloads, call));
        }
        Ok(Bench { job, regions })
    }

    pub fn measure(&mut self, request: &Measurement) -> Result<Option<Measured>, Failure> {
        let job = self.job;
        working_on("loading the candidate", HOUSEKEEPING_SECONDS);
        let library = request.library.as_deref().map(Entry::library).transpose().map_err(runtime)?;
        library
            .zip(request.library.as_deref())
            .map_or(Ok(()), |(library, path)| bind(job, library, path))
            .map_err(runtime)?;
        let mut total = Measured::default();
        for (workloads, call) in &mut self.regions {
            let interface = workloads.interface;
            send(&Message::Entering(interface.name.clone()));
            let entry =
                library.map_or(Ok(workloads.original), |library| Entry::find(library, interface)).map_err(runtime)?;
            let (subject, mut is_checked) =
                (Subject { job, interface, entry, library, leniency: request.leniency }, false);
            let spans = job.regions.iter().zip(&request.tile_spans).find(|(region, _)| region.name == interface.name);
            // Kernels have a version of their own for aligned rows.
            for is_aligned in [false, true].into_iter().filter(|it| !it || job.processor != Processor::Cpu) {
                let small = spans.map_or(Ok(None), |(_, spans)| workloads.small(spans, is_aligned));
                if let Some(small) = small.map_err(runtime)? {
                    let mut call = Call::new(interface, small, true).map_err(runtime)?;
                    let mut check = || subject.check(small, &mut call, request.small_limit_seconds);
                    subject.swap_flag(WAS_SPECIAL, false);
                    is_checked |= check()?.is_some();
                    // Odd sizes may still have aligned rows, and the export has the general versions too.
                    if !is_aligned && subject.swap_flag(WAS_SPECIAL, false) {
                        subject.swap_flag(STAYS_GENERAL, true);
                        let checked = check();
                        subject.swap_flag(STAYS_GENERAL, false);
                        checked?;
                    }
                }
            }
            if let Some(call) = call {
                subject.keep_inspection(true);
                let first = subject.run(at_full_size(workloads), call, request.limit_seconds)?;
                let first = first.ok_or_else(|| subject.has_fallen_back(&workloads.full_sizes))?;
                subject.verify_at_full_size(workloads, call)?;
                let start = Instant::now();
                let mut own = first;
                if !job.check_only && subject.deserves_more_calls(first, request) {
                    own = subject.time(at_full_size(workloads), call, first, request)?;
                    // A race may spoil only some calls.
                    subject.verify_at_full_size(workloads, call)?;
                }
                total.timing_seconds += start.elapsed().as_secs_f64();
                total.timing.inspector_seconds += own.inspector_seconds;
                total.timing.seconds += own.seconds;
                total.timing.call_seconds += own.call_seconds;
                total.region_seconds.insert(interface.name.clone(), own.seconds);
            } else if !is_checked {
                return Err(subject.has_fallen_back(&workloads.full_sizes));
            }
        }
        Ok((!job.check_only).then_some(total))
    }

    pub fn estimate(&mut self, path: &Path) -> Result<Estimate, Failure> {
        let (job, mut kernels) = (self.job, Vec::new());
        let library = Entry::library(path).map_err(runtime)?;
        for (workloads, full) in &mut self.regions {
            let (interface, has_data) = (workloads.interface, full.is_some());
            let entry = Entry::find(library, interface).map_err(runtime)?;
            let subject = Subject { job, interface, entry, library: Some(library), leniency: 1.0 };
            let mut has_run = false;
            let call = || {
                has_run = Call::new(interface, &workloads.for_counting()?, false)?.run(entry).is_some();
                Ok(())
            };
            subject.swap_flag(LACKED_GENERAL, false);
            let usages = device::usages(path).map_err(runtime)?;
            kernels
                .extend(emulator::estimate(library, job.machine.gpu, usages, has_data, call).map_err(runtime)?.kernels);
            if !has_run {
                return Err(subject.has_fallen_back(&workloads.full_sizes));
            }
        }
        Ok(Estimate::of(kernels))
    }
}

impl Subject<'_> {
    /// The function that has a sparse matrix's inspection kept, if the candidate has an inspector.
    fn keeper(&self) -> Option<unsafe extern "C" fn(std::ffi::c_int)> {
        let name = loopsmith_engine::keep_point(&self.interface.function, &self.interface.name);
        unsafe { self.library?.get(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }

    /// Sets a flag of `calls.h`, and returns what it was. Code for the CPU has none.
    fn swap_flag(&self, name: &str, value: bool) -> bool {
        let flag =
            self.library.and_then(|library| unsafe { library.get::<*mut std::ffi::c_int>(name.as_bytes()) }.ok());
        flag.is_some_and(|flag| unsafe { flag.replace(value.into()) } != 0)
    }

    /// An inspector gives up on a matrix that does not suit its format, which is a limit and no fault.
    fn has_fallen_back(&self, sizes: &Values) -> Failure {
        if self.swap_flag(LACKED_GENERAL, false) {
            return Failure::new(Outcome::Compile, anyhow!("a launch needs a general version that is not built"));
        }
        Failure::new(
            if self.keeper().is_some() { Outcome::Illegal } else { Outcome::Runtime },
            falls_back(self.interface, sizes),
        )
    }

    /// Drops any earlier inspection, and says whether to keep the next.
    fn keep_inspection(&self, keeps: bool) {
        let mode = if keeps { loopsmith_engine::KEEP_UNCHECKED } else { 0 };
        self.keeper().into_iter().for_each(|keep| unsafe { keep(mode) });
    }

    /// One call on fresh inputs; `None` if the guard fell back.
    fn run(&self, workload: &Workload, call: &mut Call, limit_seconds: f64) -> Result<Option<Timing>, Failure> {
        let on_gpu = self.library.is_some() && self.job.processor == Processor::Gpu;
        call.restore(workload);
        if self.job.cache == Cache::Cold && !on_gpu && !self.job.check_only {
            std::hint::black_box(vec![1u8; 2 * cache_bytes(3) as usize]);
        }
        working_on("the call", limit_seconds);
        let call_seconds = call.run(self.entry);
        working_on("checking the result", HOUSEKEEPING_SECONDS);
        let kernel_seconds = on_gpu
            .then(gpu::kernel_seconds)
            .transpose()
            .map_err(runtime)?
            .filter(|_| self.job.objective == Objective::Kernel);
        Ok(call_seconds.map(|call_seconds| Timing {
            seconds: kernel_seconds.unwrap_or(call_seconds),
            call_seconds,
            inspector_seconds: 0.0,
        }))
    }

    fn verify(&self, workload: &Workload, call: &Call) -> Result<(), Failure> {
        workload
            .fault_in(self.interface, call, self.leniency)
            .map_or(Ok(()), |fault| Err(Failure::new(Outcome::Wrong, anyhow!(fault))))
    }

    /// As [`Subject::verify`], but the strict tolerances are replaced before they can fail a result.
    fn verify_at_full_size(&self, workloads: &mut Workloads, call: &Call) -> Result<(), Failure> {
        let verdict = self.verify(at_full_size(workloads), call);
        if verdict.is_ok() || !workloads.awaits_probing() {
            return verdict;
        }
        if let Some(note) = workloads.probe_late().map_err(runtime)? {
            send(&Message::Note(note));
        }
        self.verify(at_full_size(workloads), call)
    }

    /// Runs and compares.
    fn check(&self, workload: &Workload, call: &mut Call, limit_seconds: f64) -> Result<Option<Timing>, Failure> {
        self.keep_inspection(true);
        let timing = self.run(workload, call, limit_seconds)?;
        timing.map_or(Ok(()), |_| self.verify(workload, call))?;
        Ok(timing)
    }

    fn best_seconds(&self, request: &Measurement) -> f64 {
        request.best_seconds.get(&self.interface.name).copied().unwrap_or(f64::INFINITY)
    }

    /// The `first` call, which is checked, is enough if it was long or has clearly lost.
    fn deserves_more_calls(&self, first: Timing, request: &Measurement) -> bool {
        let losing = LOSING * self.best_seconds(request);
        let allowed = if first.seconds > WARM_SECONDS { losing } else { COLD_FACTOR * losing + COLD_SECONDS };
        self.keeper().is_some() || first.seconds <= allowed.min(LONG_SECONDS)
    }

    /// The fastest of some calls. `first` was the warm-up, and counts only if it was long enough to need none.
    fn time(
        &self,
        workload: &Workload,
        call: &mut Call,
        first: Timing,
        request: &Measurement,
    ) -> Result<Timing, Failure> {
        let (start, record, mut best) = (Instant::now(), self.best_seconds(request), first);
        if first.seconds <= WARM_SECONDS || self.keeper().is_some() {
            (best.seconds, best.call_seconds) = (f64::INFINITY, f64::INFINITY);
        }
        let enough_seconds = ENOUGH_SECONDS * (FEW_REGIONS / self.job.regions.len() as f64).min(1.0);
        for calls in 1..=MOST_CALLS {
            let own = self
                .run(workload, call, request.limit_seconds)?
                .ok_or_else(|| self.has_fallen_back(&workload.sizes))?;
            best = Timing {
                seconds: best.seconds.min(own.seconds),
                call_seconds: best.call_seconds.min(own.call_seconds),
                ..best
            };
            let spent = start.elapsed().as_secs_f64();
            let is_enough = if best.seconds > LOSING * record {
                spent > BRIEF_SECONDS.min(enough_seconds)
            } else if best.seconds > record {
                spent > enough_seconds
            } else {
                spent > enough_seconds && (calls >= ENOUGH_CALLS || spent > PLENTY_SECONDS)
            };
            if is_enough {
                break;
            }
        }
        if self.keeper().is_some() {
            self.verify(workload, call)?;
            self.keep_inspection(false);
            let whole =
                self.run(workload, call, request.limit_seconds)?.unwrap_or(first).call_seconds.min(first.call_seconds);
            best.inspector_seconds = (whole - best.call_seconds).max(0.0);
        }
        Ok(best)
    }
}
