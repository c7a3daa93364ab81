//! Lets another thread see which stage of analysis this one is in, and stop it.

use super::ffi::{self, Raw, isl_ctx_abort, isl_ctx_resume};
use crate::{Error, Place};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One piece of analysis, for the region at `place`.
#[derive(Clone)]
pub struct Stage {
    /// Counts the stages of a thread.
    pub number: u64,
    /// As in "finding the dependences".
    pub activity: &'static str,
    pub place: Place,
}

#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    begun: u64,
    stage: Option<Stage>,
    /// The address of the isl context that the stage is using, which is not freed while it is here.
    context: usize,
    /// Why the stage has been stopped.
    verdict: Option<Error>,
}

thread_local!(static WATCH: Watch = Watch::default());

impl Watch {
    pub fn of_this_thread() -> Watch {
        WATCH.with(Watch::clone)
    }

    pub fn stage(&self) -> Option<Stage> {
        self.state().stage.clone()
    }

    /// Makes `stage` fail with `verdict` at isl's next operation, unless it has ended.
    pub fn stop(&self, stage: &Stage, verdict: Error) {
        let mut state = self.state();
        if state.stage.as_ref().is_some_and(|current| current.number == stage.number) {
            state.verdict = Some(verdict);
            // It only sets a flag, and is meant to be called while isl is at work.
            unsafe { isl_ctx_abort(state.context as Raw) };
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false inside another stage, which then goes on.
    pub(super) fn begin(&self, activity: &'static str, place: &Place) -> bool {
        let mut state = self.state();
        if state.stage.is_some() {
            return false;
        }
        state.begun += 1;
        state.stage = Some(Stage { number: state.begun, activity, place: place.clone() });
        state.context = ffi::context() as usize;
        true
    }

    /// Returns why the stage was stopped, if it was.
    pub(super) fn end(&self) -> Option<Error> {
        let mut state = self.state();
        state.stage = None;
        unsafe { isl_ctx_resume(ffi::context()) };
        state.verdict.take()
    }

    /// To be called when the thread has changed its context, and before it frees the old one.
    pub(super) fn follow_context(&self) {
        let mut state = self.state();
        state.context = ffi::context() as usize;
        if state.verdict.is_some() {
            unsafe { isl_ctx_abort(ffi::context()) };
        }
    }
}
