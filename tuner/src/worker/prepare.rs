//! Makes the inputs and the expected results of all regions, in a worker.
//!
//! A worker that dies of an experiment is replaced, so what is done is kept in the scratch folder and not done again.

use super::Preparation;
use super::serve::working_on;
use crate::device::gpu;
use crate::files::read_json;
use crate::job::{Job, Processor};
use crate::workload::{
    Patience, Prepared, Workloads, capture, compile_in_batches, guard_failure, sizes, was_not_awaited,
};
use anyhow::{Context, Result};
use loopsmith_engine::{Program, peer_source};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::PathBuf;

/// The least time allowed for running the user's program, or the original on one region's inputs.
const PREPARATION_SECONDS: f64 = 600.0;

fn allowed_seconds(job: &Job) -> f64 {
    PREPARATION_SECONDS.max(4.0 * job.patience_seconds)
}

fn record_of(job: &Job, name: &str) -> PathBuf {
    job.scratch.join(format!("{name}-prepared.json"))
}

/// What `work` gives, or what it has given an earlier worker under this `name`.
fn once<T: Serialize + DeserializeOwned>(job: &Job, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(known) = read_json(&record_of(job, name)) {
        return Ok(known);
    }
    let result = work()?;
    std::fs::write(record_of(job, name), serde_json::to_vec(&result)?)?;
    Ok(result)
}

/// Returns a note on how the program ended, if there is one.
fn run_program(job: &Job, program: &Program, patience: Patience) -> Result<Option<String>> {
    let Some(arguments) = &job.capture else { return Ok(None) };
    working_on("the program", allowed_seconds(job));
    once(job, "program", || capture(job, program, arguments, patience))
}

/// For each region, `None` if it never runs.
fn prepare_regions(job: &Job, program: &Program) -> Result<Vec<Option<Prepared>>> {
    let mut with_sizes = Vec::new();
    for (at, region) in job.regions.iter().enumerate() {
        if job.capture.is_none() && !record_of(job, &region.name).exists() {
            with_sizes.push((at, sizes::given(job, region)?));
        }
    }
    working_on("compiling the originals", allowed_seconds(job));
    let compiled = compile_in_batches(job, program, &with_sizes);
    let mut all = Vec::new();
    for (at, region) in job.regions.iter().enumerate() {
        working_on(&format!("{}: the original", region.place), allowed_seconds(job));
        let prepared = once(job, &region.name, || Workloads::prepare(job, program, at, compiled.contains(&at)));
        if job.by_hand.is_some() && job.processor == Processor::Gpu {
            gpu::kernel_seconds().context("the kernel fails with its default values")?;
        }
        all.push(prepared?);
    }
    Ok(all)
}

pub fn prepare(job: &Job, program: &Program) -> Result<Preparation> {
    let mut note = run_program(job, program, Patience::Limited)?;
    let mut regions = prepare_regions(job, program);
    // Generated data does not suit every kernel.
    if regions.is_err() && job.regions.iter().any(|region| was_not_awaited(job, region)) {
        let names = job.regions.iter().map(|region| region.name.as_str()).chain(["program"]);
        names.for_each(|name| _ = std::fs::remove_file(record_of(job, name)));
        note = run_program(job, program, Patience::Unlimited)?;
        regions = prepare_regions(job, program);
    }
    Ok(sum_up(job, program, note, regions?))
}

fn sum_up(job: &Job, program: &Program, note: Option<String>, regions: Vec<Option<Prepared>>) -> Preparation {
    let mut whole = Preparation { original_seconds: Some(0.0), notes: Vec::from_iter(note), ..Preparation::default() };
    let (mut running, mut idle, mut translated) = (Vec::new(), Vec::new(), Vec::new());
    for ((region, own), prepared) in job.regions.iter().zip(&program.regions).zip(regions) {
        let Some(prepared) = prepared else {
            match guard_failure(job, region) {
                Some(cause) => whole.notes.push(format!("{}: {cause}", region.place)),
                None => idle.push(region.place.line.to_string()),
            }
            continue;
        };
        whole.sizes.insert(region.name.clone(), prepared.sizes);
        whole.data_bytes += sizes::bytes(region, &prepared.integers) as u64;
        whole.element_bytes = whole.element_bytes.max(own.element_bytes());
        whole.operations += if job.by_hand.is_none() { region.operations(&prepared.integers) } else { 0.0 };
        running.push((own, prepared.integers, prepared.reals));
        whole.original_seconds = whole.original_seconds.zip(prepared.seconds).map(|(sum, own)| sum + own);
        whole.region_seconds.extend(prepared.seconds.map(|seconds| (region.name.clone(), seconds)));
        whole.notes.extend(prepared.notes);
        if prepared.is_translated {
            translated.push(region.place.line.to_string());
        }
    }
    let of_idle = "the program never ran these loops, so they are left as they are";
    let of_translated = "these loops cannot be compiled apart from their function, so candidates are compared with \
                         Loopsmith's own untransformed translation of them";
    for (lines, note) in [(idle, of_idle), (translated, of_translated)] {
        if !lines.is_empty() {
            whole.notes.push(format!("{}:{}: {note}", job.regions[0].place.file, lines.join(", ")));
        }
    }
    whole.peer_source = peer_source(&running);
    whole
}
