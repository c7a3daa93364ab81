//! Workers that are paused together, so that builds stand still while a candidate is timed on the same cores.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Crew(Mutex<State>);

#[derive(Default)]
struct State {
    /// The process groups.
    members: Vec<u32>,
    paused_since: Option<Instant>,
    paused_before: Duration,
    is_dismissed: bool,
}

/// The crew goes on when this is dropped.
pub struct Pause<'a>(&'a Crew);

fn signal(groups: &[u32], signal: libc::c_int) {
    groups.iter().for_each(|group| _ = unsafe { libc::killpg(*group as libc::pid_t, signal) });
}

impl Crew {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn join(&self, group: u32) {
        let mut state = self.state();
        state.members.push(group);
        if state.is_dismissed || state.paused_since.is_some() {
            signal(&[group], if state.is_dismissed { libc::SIGKILL } else { libc::SIGSTOP });
        }
    }

    pub(super) fn leave(&self, group: u32) {
        self.state().members.retain(|member| *member != group);
    }

    /// A clock that stands still during pauses.
    pub(super) fn now(&self) -> Instant {
        let state = self.state();
        state.paused_since.unwrap_or_else(Instant::now) - state.paused_before
    }

    pub fn pause(&self) -> Pause<'_> {
        let mut state = self.state();
        state.paused_since = Some(Instant::now());
        signal(&state.members, libc::SIGSTOP);
        Pause(self)
    }

    pub fn is_dismissed(&self) -> bool {
        self.state().is_dismissed
    }

    /// Kills the members, and any that join later.
    pub fn dismiss(&self) {
        let mut state = self.state();
        state.is_dismissed = true;
        signal(&state.members, libc::SIGKILL);
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        let since = state.paused_since.take();
        state.paused_before += since.map_or(Duration::ZERO, |since| since.elapsed());
        signal(&state.members, libc::SIGCONT);
    }
}
