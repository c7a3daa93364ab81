//! The directory of a job file: `jobs.json`, a run directory for each run, and the table that sums them up.

use super::JobFile;
use crate::files::{TEMPORARY_PREFIX, read_json, write_json};
use crate::run::{Summary, duration};
use crate::store::{BEST_C, BEST_CUDA, Invocation, Roster, Standings};
use anyhow::{Context, Result};
use loopsmith_engine::refuse;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const FILE: &str = "jobs.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct JobDirectory {
    format: u32,
    /// The latest, which workers follow.
    pub command: Invocation,
    runs: Vec<String>,
    /// The names of the exports that may dispatch on size.
    families: Vec<String>,
}

/// Locked during a turn of the run. It holds why the last turn failed, if it did.
pub fn turn_file(path: &Path, run: &str) -> PathBuf {
    path.join(format!("{run}.turn"))
}

impl JobDirectory {
    pub const LOCK: &str = "jobs.lock";

    pub fn of(file: &JobFile, command: Invocation) -> JobDirectory {
        let mut families: Vec<String> = file.runs.iter().map(|run| run.family.clone()).collect();
        families.dedup();
        JobDirectory { format: FORMAT, command, runs: file.runs.iter().map(|run| run.name.clone()).collect(), families }
    }

    /// `None` if `path` is something else.
    pub fn read(path: &Path) -> Result<Option<JobDirectory>> {
        match read_json::<JobDirectory>(&path.join(FILE)) {
            Some(JobDirectory { format: format @ 2.., .. }) => {
                refuse!("{} has format {format}, and this `tune` reads {FORMAT}; upgrade it", path.display())
            }
            read => Ok(read),
        }
    }

    /// Refuses a folder that has other files.
    pub fn create(path: &Path) -> Result<()> {
        std::fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
        let mut names = path.read_dir()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        if names.any(|name| name != Self::LOCK && !name.starts_with(TEMPORARY_PREFIX)) && Self::read(path)?.is_none() {
            refuse!("{} is not the directory of a job file: it has no readable {FILE}", path.display());
        }
        Ok(())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_json(&path.join(FILE), self)
    }

    pub fn table(&self, path: &Path) -> String {
        let header = ["run", "trials", "spent", "original", "best", "speed", "result"].map(str::to_owned);
        let rows: Vec<[String; 7]> = [header].into_iter().chain(self.runs.iter().map(|run| row(path, run))).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &[String; 7]| {
            let figures: String = (1..6).map(|at| format!("  {:>1$}", row[at], width(at))).collect();
            format!("{:1$}{figures}  {2}\n", row[0], width(0), row[6])
        };
        let dispatchers = self.families.iter().map(|family| path.join(format!("{family}.c"))).filter(|it| it.exists());
        rows.iter().map(line).chain(dispatchers.map(|file| format!("all sizes: {}\n", file.display()))).collect()
    }
}

fn row(path: &Path, name: &str) -> [String; 7] {
    let run = path.join(name);
    let (standings, summary) = (Standings::read(&run).unwrap_or_default(), Summary::read(&run).unwrap_or_default());
    let is_final = standings.trials > 0 && summary.is_final(standings.trials);
    let best = if is_final { summary.best_seconds } else { standings.best().and_then(|trial| trial.seconds) };
    let failure = std::fs::read_to_string(turn_file(path, name)).unwrap_or_default();
    let export = [BEST_C, BEST_CUDA].into_iter().map(|file| run.join(file)).find(|file| file.exists());
    let result = match export {
        _ if !Roster::peek(&run).is_empty() => "running".to_owned(),
        _ if !failure.is_empty() => format!("failed: {failure}"),
        Some(export) if is_final => export.display().to_string(),
        Some(export) => format!("{}, before its finals", export.display()),
        None => "no result yet".to_owned(),
    };
    let speed = summary.baseline_seconds.zip(best).map(|(original, best)| format!("{:.2}x", original / best));
    let [original, best, speed] =
        [summary.baseline_seconds.map(duration), best.map(duration), speed].map(|it| it.unwrap_or("-".to_owned()));
    let spent = format!("{:.0} s", standings.elapsed_seconds.max(summary.elapsed_seconds));
    [name.to_owned(), standings.trials.to_string(), spent, original, best, speed, result]
}
