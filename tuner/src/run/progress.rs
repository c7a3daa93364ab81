//! Progress on standard error: a bar on a terminal, and elsewhere a line now and then.

use indicatif::{ProgressBar, ProgressStyle};
use loopsmith_reports::duration;
use std::time::{Duration, Instant};

const STEPS: f64 = 1000.0;
const QUIET_TIME: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    /// When the last plain line was printed, and the best time that it showed.
    printed: Option<(Instant, Option<f64>)>,
}

impl Progress {
    pub fn new() -> Progress {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}").expect("the template is valid");
        Progress { bar: ProgressBar::new(STEPS as u64).with_style(style), printed: None }
    }

    /// `share` is how much of the run is done, after `elapsed` seconds.
    pub fn update(&mut self, trials: usize, share: f64, elapsed: f64, best: Option<f64>, original: Option<f64>) {
        let gain = best.zip(original).map_or(String::new(), |(best, original)| format!(" ({:.1}x)", original / best));
        let best_text = best.map_or(String::new(), |best| format!(", best {}{gain}", duration(best)));
        let left = (share > 0.0).then(|| Duration::from_secs((elapsed * (1.0 - share) / share) as u64));
        let left = left.map_or(String::new(), |left| format!(", {} left", humantime::format_duration(left)));
        let message = format!("trial {trials}{best_text}{left}");
        if !self.bar.is_hidden() {
            self.bar.set_position((share * STEPS) as u64);
            self.bar.set_message(message);
        } else if self.printed.is_none_or(|(when, shown)| shown != best || when.elapsed() > QUIET_TIME) {
            eprintln!("{message}");
            self.printed = Some((Instant::now(), best));
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
