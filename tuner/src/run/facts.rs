//! What is known of a candidate before it runs, for the model of the search.

use crate::job::Job;
use loopsmith_engine::{Action, ArrayUse, Generated, Index, Interface, Values};
use loopsmith_search::Facts;
use std::collections::BTreeMap;

const RESIDENT_REGISTERS: f64 = 65536.0;

/// Adds to the `facts` that the compiler has given. The name of a fact about one region starts with that of the region and a dot.
pub fn of(job: &Job, generated: &Generated, sizes: &BTreeMap<String, Values>, mut facts: Facts) -> Facts {
    let device_code = generated.code.cuda.as_ref().map_or(0, |cuda| cuda.device_text().len());
    facts.insert("code_bytes".to_owned(), (generated.code.harness.len() + device_code) as f64);
    let threads = generated.recipe.steps.iter().filter_map(|step| match &step.action {
        Action::Map(mapping) => Some(mapping.block.values().product::<i64>()),
        _ => None,
    });
    if let Some((threads, registers)) = threads.max().map(|it| it as f64).zip(facts.get("registers").copied()) {
        let (most, gpu) = (job.machine.gpu.resident_threads as f64, job.machine.gpu);
        let blocks = (most.min(RESIDENT_REGISTERS / registers) / threads).floor().min(gpu.resident_blocks as f64);
        facts.extend([("threads".to_owned(), threads), ("occupancy".to_owned(), blocks * threads / most)]);
    }
    for (region, spans) in job.regions.iter().zip(&generated.tile_spans) {
        let bytes = sizes.get(&region.name).map(|sizes| tile_bytes(region, sizes, spans)).filter(|bytes| *bytes > 0.0);
        facts.extend(bytes.map(|bytes| (format!("{}.tile_bytes", region.name), bytes)));
    }
    facts
}

/// The footprint of the region if each tiled size were that of one tile.
fn tile_bytes(region: &Interface, sizes: &Values, spans: &Values) -> f64 {
    let mut sizes = sizes.clone();
    for (name, span) in spans.iter().filter(|(_, span)| **span > 1) {
        sizes.entry(name.clone()).and_modify(|size| *size = *span.min(size));
    }
    region.derive(&mut sizes);
    let width = |(low, high): (&Index, &Index)| {
        Some((high.evaluate(&sizes)? as f64 - low.evaluate(&sizes)? as f64 + 1.0).max(1.0))
    };
    let of_array = |ArrayUse { footprint, element, .. }: &ArrayUse| {
        Some(footprint.lower.iter().zip(&footprint.upper).map(width).product::<Option<f64>>()? * element.bytes() as f64)
    };
    region.arrays.values().filter_map(of_array).sum()
}
