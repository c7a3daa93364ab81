//! Shows the progress of a long analysis, and stops a stage of it that takes too long.
//!
//! It counts the thread's own processor time, so neither a busy machine nor a suspended worker runs out of it.

use anyhow::Result;
use loopsmith_engine::{Error, Stage, Watch, refuse};
use std::time::Duration;

const VARIABLE: &str = "LOOPSMITH_ANALYSIS_SECONDS";
const USUAL_SECONDS: f64 = 30.0;
const REPORTS_BEFORE_DEADLINE: f64 = 10.0;
const POLL: Duration = Duration::from_millis(50);

/// Watches the calling thread from now on. Progress goes to standard error unless `is_quiet`.
pub fn watch_this_thread(is_quiet: bool) -> Result<()> {
    let deadline = match std::env::var(VARIABLE).map(|text| text.parse::<f64>()) {
        Err(_) => USUAL_SECONDS,
        Ok(Ok(seconds)) if seconds > 0.0 => seconds,
        Ok(_) => refuse!("{VARIABLE} must be a number of seconds above 0"),
    };
    let (watch, mut clock) = (Watch::of_this_thread(), 0);
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    std::thread::Builder::new().spawn(move || keep_watch(&watch, clock, deadline, is_quiet))?;
    Ok(())
}

/// `None` once the thread has ended.
fn seconds_on(clock: libc::clockid_t) -> Option<f64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0).then(|| time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

fn keep_watch(watch: &Watch, clock: libc::clockid_t, deadline: f64, is_quiet: bool) {
    // The time in all stages, and its value at the last report.
    let (mut analysed, mut reported) = (0.0, 0.0);
    // The latest stage that was seen, and the clock when it first was.
    let (mut number, mut since) = (0, 0.0);
    let mut before = 0.0;
    while let Some(now) = seconds_on(clock) {
        if let Some(stage) = watch.stage() {
            let Stage { activity, place, .. } = &stage;
            if stage.number != number {
                (number, since) = (stage.number, now);
            }
            analysed += now - before;
            if !is_quiet && analysed - reported >= deadline / REPORTS_BEFORE_DEADLINE {
                eprintln!("{place}: still {activity}, after {analysed:.0} s of analysis");
                reported = analysed;
            }
            if now - since > deadline {
                let advice = format!("mark a smaller region or simplify its conditions, or raise {VARIABLE}");
                watch.stop(&stage, Error::refused(format!("{activity} was stopped after {deadline} s; {advice}")));
            }
        }
        before = now;
        std::thread::sleep(POLL);
    }
}
