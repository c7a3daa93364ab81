//! Has a worker measure the limits of the device, unless this machine's cache has them.

use super::{Run, UNTIMED_LIMIT_SECONDS};
use crate::cli::Cache;
use crate::device::roofline::Probe;
use crate::files::{cache_folder, read_json, write_json};
use crate::hashes::hash;
use crate::machine::cores;
use crate::worker::{Reply, Request, Worker};
use anyhow::Result;
use loopsmith_engine::Type;
use loopsmith_reports::{Outcome, Roofline};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A rate that is older is measured again, and so is one from a busy machine once that is quiet. The higher one stays,
/// since a disturbance only ever takes some away.
const FRESH: Duration = Duration::from_secs(3600);

/// The sizes at which reading is measured. The largest stands for main memory.
const FEWEST_BYTES: u64 = 16 << 10;
const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cached {
    rate: f64,
    was_busy: bool,
}

/// Whether anything but this thread wants a core, in most of a few looks.
fn is_machine_busy() -> bool {
    let runnable = || std::fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(3)?.parse::<u32>().ok();
    let look = |_: &u32| {
        std::thread::sleep(Duration::from_millis(1));
        runnable() > Some(1)
    };
    (0..5).filter(look).count() > 2
}

/// Rounds down to three binary digits, so that similar sizes share a measurement.
fn size_class(bytes: u64) -> u64 {
    let bytes = bytes.clamp(FEWEST_BYTES, MOST_BYTES);
    bytes >> (bytes.ilog2() - 2) << (bytes.ilog2() - 2)
}

impl Run<'_> {
    /// `None` where nothing is timed, or if the measurement fails.
    pub(super) fn measure_roofline(&self) -> Result<Option<Roofline>> {
        if self.job.check_only {
            return Ok(None);
        }
        let is_single_precision =
            self.preparation.element_bytes < 8 || self.job.regions.iter().any(|it| it.precision == Type::F32);
        let bytes = if self.job.cache == Cache::Cold { MOST_BYTES } else { size_class(self.preparation.data_bytes) };
        let _pause = self.builds.crew.pause();
        let mut worker = Worker::new(Some(self.job), self.limits.threads);
        let Some(operations_per_second) = self.rate(&mut worker, Probe::Arithmetic { is_single_precision })? else {
            return Ok(None);
        };
        let roofline =
            |bytes_per_second| Roofline { operations_per_second, is_single_precision, bytes_per_second, bytes };
        Ok(self.rate(&mut worker, Probe::Reading { bytes })?.map(roofline))
    }

    fn rate(&self, worker: &mut Worker, probe: Probe) -> Result<Option<f64>> {
        let key = serde_json::to_vec(&(crate::host::name(), self.device, cores(), &self.job.kernel.cc, probe))?;
        let file = cache_folder("roofline").map(|folder| folder.join(hash(&[&key])));
        let (cached, is_busy) = (file.as_deref().and_then(read_json::<Cached>), is_machine_busy());
        let (known, age) =
            (cached.map(|it| it.rate), || file.as_ref()?.metadata().ok()?.modified().ok()?.elapsed().ok());
        if cached.is_some_and(|it| is_busy || !it.was_busy) && age().is_some_and(|age| age < FRESH) {
            return Ok(known);
        }
        let rate = match worker.ask(&Request::MeasurePeak(probe), UNTIMED_LIMIT_SECONDS, Outcome::Runtime)? {
            Ok(Reply::Rate(rate)) => rate.max(known.unwrap_or(0.0)),
            Ok(_) => unreachable!("a worker answers what it is asked"),
            Err(failure) => {
                eprintln!("note: the device's roofline cannot be measured: {}", failure.error);
                return Ok(known);
            }
        };
        // Without a cache, the next run measures again.
        if let Some(file) = file.filter(|file| file.parent().is_some_and(|it| std::fs::create_dir_all(it).is_ok())) {
            let _ = write_json(&file, &Cached { rate, was_busy: is_busy });
        }
        Ok(Some(rate))
    }
}
