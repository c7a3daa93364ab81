//! `--devices`: a worker for each GPU, which sees only that one.

use super::{INTERRUPTED, ask_driver, find_gpu, print};
use crate::children::{Search, tune};
use crate::cli::Devices;
use crate::device::gpu::Description;
use crate::interrupt::{interrupted, stop_on_interrupt};
use crate::machine::cores;
use crate::report::write_report;
use crate::store::{summary_in, unlike_runs};
use crate::worker::{Reply, Request};
use anyhow::{Result, bail};
use loopsmith_engine::refuse;
use std::path::Path;

pub struct Device {
    /// Among the visible ones.
    number: usize,
    /// As `CUDA_VISIBLE_DEVICES` names it.
    id: String,
}

pub fn choose(wanted: &Devices) -> Result<Vec<Device>> {
    let count = match ask_driver(&Request::CountGpus, None)? {
        Ok(Reply::Gpus(count)) if count > 0 => count,
        Ok(_) => refuse!("--devices finds no GPU"),
        Err(why) => refuse!("--devices finds no GPU: {why}"),
    };
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
    let device = |number: usize| {
        if number >= count {
            let setting = visible.as_ref().map_or(String::new(), |ids| format!(" under CUDA_VISIBLE_DEVICES={ids}"));
            refuse!("there is no device {number}: --devices counts from 0, and {count} are visible{setting}");
        }
        let id = visible.as_ref().and_then(|ids| ids.split(',').nth(number));
        Ok(Device { number, id: id.map_or(number.to_string(), |id| id.trim().to_owned()) })
    };
    match wanted {
        Devices::All => (0..count).map(device).collect(),
        Devices::Listed(numbers) => numbers.iter().copied().map(device).collect(),
    }
}

/// The run directory is for this kind of GPU.
pub fn first_answering(devices: &[Device]) -> Result<Description> {
    let mut reasons = Vec::new();
    for Device { number, id } in devices {
        match find_gpu(Some(id))? {
            Ok(description) => return Ok(description),
            Err(why) => reasons.push(format!("device {number}: {why}")),
        }
    }
    bail!("no GPU answers: {}", reasons.join("; "))
}

/// Runs the workers, and prints a summary for each kind of GPU. It is enough that one of them succeeds.
pub fn search_on(devices: &[Device], path: &Path) -> Result<()> {
    stop_on_interrupt();
    let start = |Device { number, id }: &Device| {
        let mut command = tune("worker");
        command.arg(format!("--builders={}", cores().div_ceil(devices.len()))).arg("--").arg(path);
        command.env("CUDA_VISIBLE_DEVICES", id);
        Search::start(&format!("device {number}"), command, None)
    };
    let failures = Search::finish_all(devices.iter().map(start).collect::<Result<_>>()?)?;
    if !interrupted() && failures.iter().all(Option::is_some) {
        return Err(failures.into_iter().flatten().next().expect("there is a device"));
    }
    for run in [path.to_owned()].into_iter().chain(unlike_runs(path)) {
        let Some(summary) = summary_in(&run) else { continue };
        print(format!("device    {}\n{}", summary.device, write_report(&run, None)?))?;
    }
    if interrupted() {
        bail!(INTERRUPTED);
    }
    let mut failed = devices.iter().zip(failures).filter_map(|(device, failure)| Some((device.number, failure?)));
    failed.try_for_each(|(number, why)| print(format!("note      device {number} left the search: {why}\n")))
}
