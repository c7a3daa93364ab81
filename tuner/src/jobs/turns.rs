//! Shares a job file's time out. Each turn extends one run, and ends with that run's finals, so a job that is cut
//! short still has confirmed winners. The next turn goes to the run that has lately gained most for its time.

use super::directory::turn_file;
use super::file::{JobFile, PlannedRun};
use crate::children::{Search, tune};
use crate::interrupt::interrupted;
use crate::locks::{open_for_locking, try_lock};
use crate::store::{Standings, summary_in};
use anyhow::Result;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

/// A turn is as long as if every run got this many, but no shorter than it takes to do anything.
const TURNS_FOR_EACH: f64 = 4.0;
const SHORTEST_TURN_SECONDS: f64 = 3.0;

/// A run that has gained nothing lately counts as having gained this share, so that it still gets a turn at times.
const HOPE: f64 = 0.02;

/// A turn is stopped once it has taken this multiple of its time, and these seconds.
const OVERRUN: f64 = 2.0;
const OVERRUN_SECONDS: f64 = 120.0;

pub struct Allowance {
    pub budget: Option<Duration>,
    pub until: Option<SystemTime>,
    /// How many processes take turns at once, each for the whole budget.
    pub workers: u32,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    trials: usize,
    spent_seconds: f64,
    /// The logarithm of the speed-up in the later half of that time.
    recent_gain: f64,
}

impl Progress {
    fn of(standings: &Standings, spent_seconds: f64) -> Progress {
        let records = &standings.records;
        let halfway = records.iter().rfind(|(when, _)| *when <= spent_seconds / 2.0).or(records.first());
        let recent_gain = halfway.zip(records.last()).map_or(0.0, |((_, then), (_, now))| (then / now).ln());
        Progress { trials: standings.trials, spent_seconds, recent_gain }
    }

    fn read(run: &Path) -> Progress {
        let standings = Standings::read(run).unwrap_or_default();
        let finished = summary_in(run).map_or(0.0, |summary| summary.elapsed_seconds);
        Progress::of(&standings, standings.elapsed_seconds.max(finished))
    }

    /// Infinite before the first turn.
    fn promise(&self) -> f64 {
        (self.recent_gain + HOPE) / self.spent_seconds
    }
}

struct Entry<'a> {
    run: &'a PlannedRun,
    progress: Progress,
    /// It doubles whenever a turn is too short for a trial and the finals.
    turn_seconds: f64,
    is_over: bool,
}

/// Returns how many runs have failed.
pub fn take_turns(file: &JobFile, path: &Path, allowance: Allowance) -> Result<usize> {
    let (path, mut failures) = (std::path::absolute(path)?, 0);
    let entry = |run| Entry { run, progress: Progress::default(), turn_seconds: 0.0, is_over: false };
    let mut entries: Vec<Entry> = file.runs.iter().map(entry).collect();
    let workers = entries.len().min(allowance.workers as usize) as f64;
    let before_clock = || allowance.until.map(|until| until.duration_since(SystemTime::now()).unwrap_or_default());
    let (mut usual_turn, mut wasted_seconds) = (None, 0.0);
    while !interrupted() && before_clock().is_none_or(|left| !left.is_zero()) {
        entries.iter_mut().for_each(|entry| entry.progress = Progress::read(&path.join(&entry.run.name)));
        let spent = entries.iter().map(|entry| entry.progress.spent_seconds).sum::<f64>() / workers + wasted_seconds;
        let by_budget = allowance.budget.map(|budget| budget.as_secs_f64() - spent);
        let left = by_budget.into_iter().chain(before_clock().map(|it| it.as_secs_f64())).fold(f64::MAX, f64::min);
        let usual = *usual_turn.get_or_insert(left * workers / entries.len() as f64 / TURNS_FOR_EACH);

        let Some((entry, mut turn)) = next_turn(&mut entries, &path, left >= SHORTEST_TURN_SECONDS)? else { break };
        let (run, before, start) = (path.join(&entry.run.name), entry.progress, Instant::now());
        let seconds = entry.turn_seconds.max(usual).min(left).max(SHORTEST_TURN_SECONDS);
        let mut command = tune(&format!("--budget={}", before.spent_seconds + seconds));
        command.arg("--out").arg(&run).args(&entry.run.arguments).current_dir(&file.folder);
        let longest = Duration::from_secs_f64(OVERRUN * seconds + OVERRUN_SECONDS);
        let deadline = start + before_clock().map_or(longest, |left| left.min(longest));
        turn.set_len(0)?;
        let failure = Search::finish_all(vec![Search::start(&entry.run.name, command, Some(deadline))?])?.remove(0);

        let after = Progress::read(&run);
        wasted_seconds += (start.elapsed().as_secs_f64() - (after.spent_seconds - before.spent_seconds)).max(0.0);
        // One that was only late has its best so far, and may go on.
        let is_late = Instant::now() >= deadline && after.trials > before.trials;
        if let Some(why) = failure.filter(|_| !interrupted() && !is_late) {
            write!(turn, "{}", why.to_string().lines().next().unwrap_or_default())?;
            (entry.is_over, failures) = (true, failures + 1);
        } else if summary_in(&run).is_some_and(|it| it.is_final(after.trials) && it.budget_seconds.is_none()) {
            entry.is_over = true;
        } else if after.trials == before.trials {
            (entry.is_over, entry.turn_seconds) = (seconds >= left, 2.0 * seconds);
        }
    }
    Ok(failures)
}

/// The most promising run that no other worker is busy with, and its lock. Without time, only first turns are given.
fn next_turn<'e, 'a>(
    entries: &'e mut [Entry<'a>],
    path: &Path,
    has_time: bool,
) -> Result<Option<(&'e mut Entry<'a>, File)>> {
    let mut open: Vec<_> =
        entries.iter_mut().filter(|it| !it.is_over && (has_time || it.progress.trials == 0)).collect();
    open.sort_by(|a, b| b.progress.promise().total_cmp(&a.progress.promise()));
    for entry in open {
        let turn = open_for_locking(&turn_file(path, &entry.run.name))?;
        if try_lock(&turn) {
            return Ok(Some((entry, turn)));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn promise(records: &[(f64, f64)], spent_seconds: f64) -> f64 {
        let mut standings = Standings::default();
        standings.records = records.to_vec();
        Progress::of(&standings, spent_seconds).promise()
    }

    #[test]
    fn a_new_run_comes_first_then_one_that_still_gains_then_the_one_that_has_had_least() {
        let (gained_early, gains_still) = ([(1.0, 9.0), (2.0, 1.0)], [(1.0, 9.0), (90.0, 6.0)]);
        let order = [
            promise(&[], 0.0),
            promise(&gains_still, 100.0),
            promise(&gained_early, 20.0),
            promise(&gained_early, 30.0),
        ];
        assert!(order.is_sorted_by(|a, b| a > b), "{order:?}");
    }
}
