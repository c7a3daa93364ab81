//! Runs the original on data that its author has not given, which may make it crash or loop, or for longer than
//! the run can wait.
//!
//! A marker file then outlives the process, and tells the next one to do without that experiment.

use super::path;
use crate::job::Job;
use anyhow::Result;
use loopsmith_engine::Interface;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug)]
pub enum Experiment {
    /// Random data at small sizes.
    SmallSizes,
    /// The data at full size, for which it may take too long.
    FullSize,
    /// The data at full size, moved a little.
    Probing,
}

impl Experiment {
    fn marker(self, job: &Job, region: &Interface) -> PathBuf {
        path(job, region, &format!("{self:?}.running"))
    }

    /// `None` if a worker has died of it before. This one dies if `work` takes over `seconds`.
    pub fn run<T>(
        self,
        job: &Job,
        region: &Interface,
        seconds: f64,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let marker = self.marker(job, region);
        if std::fs::File::create_new(&marker).is_err() {
            return Ok(None);
        }
        set_alarm(seconds);
        let result = work();
        set_alarm(0.0);
        std::fs::remove_file(marker)?;
        result.map(Some)
    }
}

/// Ends this process after so many `seconds`, or with 0 calls that off.
fn set_alarm(seconds: f64) {
    let never = libc::timeval { tv_sec: 0, tv_usec: 0 };
    let it_value = libc::timeval { tv_sec: seconds as _, tv_usec: (seconds.fract() * 1e6) as _ };
    unsafe {
        libc::setitimer(libc::ITIMER_REAL, &libc::itimerval { it_interval: never, it_value }, std::ptr::null_mut())
    };
}

/// How many experiments have cost a worker its life.
pub fn abandoned_experiments(job: &Job) -> usize {
    let markers =
        |region| [Experiment::SmallSizes, Experiment::FullSize, Experiment::Probing].map(|it| it.marker(job, region));
    job.regions.iter().flat_map(markers).filter(|marker| marker.exists()).count()
}
