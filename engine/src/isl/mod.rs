//! The integer set library, and all of the engine's `unsafe`.
//!
//! Every variable is an isl parameter, found by name, so the rest of the engine never counts dimensions. Objects
//! belong to the context of the thread that made them. A call that fails unwinds to the nearest [`limited`].

mod algebra;
mod convert;
mod ffi;
mod notation;
mod scheduler;
mod set;
mod watch;

pub use algebra::{Answer, dataflow, operate, operation_names};
pub use notation::{read_condition, read_expression, read_lists};
pub use scheduler::{Dependence, Instances, Placement, compute_schedule, read_schedule, read_schedule_map};
pub use set::Set;
pub use watch::{Stage, Watch};

use crate::{Error, Place, Result};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// isl counts allocations and pivots. This many take some ten seconds.
const OPERATION_LIMIT: u64 = 60_000_000;

/// Runs `work` with a fresh allowance of isl operations, and turns a failure inside isl into an error.
pub fn limited<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    ffi::allow_operations(OPERATION_LIMIT);
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(explain(payload)))
}

/// As [`limited`], for work on the region at `place` that a [`Watch`] can see and stop.
pub fn stage<T>(activity: &'static str, place: &Place, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let watch = Watch::of_this_thread();
    let is_outermost = watch.begin(activity, place);
    let result = limited(|| Ok(work())).unwrap_or_else(|failure| Err(failure.at(place.clone())));
    match is_outermost.then(|| watch.end()).flatten() {
        Some(verdict) => Err(verdict.at(place.clone())),
        None => result,
    }
}

fn explain(payload: Box<dyn Any + Send>) -> Error {
    match payload.downcast::<ffi::Failure>() {
        Ok(failure) if failure.over_limit => {
            Error::refused("isl passed its limit of operations; use a smaller region or a simpler recipe")
        }
        Ok(failure) => Error::internal(format!("isl: {}", failure.message)),
        Err(panic) => resume_unwind(panic),
    }
}

/// Here a failure of isl is due to what the user gave it.
fn refusing<T>(what: &str, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<ffi::Failure>() {
        Ok(failure) => Error::refused(format!("{what}: {}", failure.message)),
        Err(panic) => resume_unwind(panic),
    })
}
