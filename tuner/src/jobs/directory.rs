//! The directory of a job file: `jobs.json`, a run directory for each run, and the index that sums them up.

use super::JobFile;
use crate::files::{TEMPORARY_PREFIX, read_json, write_json};
use crate::layout::{INDEX, JOBS, JOBS_LOCK, MANIFEST, TURN_SUFFIX};
use crate::output::Output;
use crate::store::{Invocation, REPORT, Roster, Standings, export_in, summary_so_far};
use anyhow::{Context, Result};
use loopsmith_engine::refuse;
use loopsmith_reports::{Index, Listing};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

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
    path.join(format!("{run}{TURN_SUFFIX}"))
}

impl JobDirectory {
    pub fn of(file: &JobFile, command: Invocation) -> JobDirectory {
        let mut families: Vec<String> = file.runs.iter().map(|run| run.family.clone()).collect();
        families.dedup();
        JobDirectory { format: FORMAT, command, runs: file.runs.iter().map(|run| run.name.clone()).collect(), families }
    }

    /// `None` if `path` is something else.
    pub fn read(path: &Path) -> Result<Option<JobDirectory>> {
        match read_json::<JobDirectory>(&path.join(JOBS)) {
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
        if names.any(|name| name != JOBS_LOCK && !name.starts_with(TEMPORARY_PREFIX)) && Self::read(path)?.is_none() {
            refuse!("{} is not the directory of a job file: it has no readable {JOBS}", path.display());
        }
        Ok(())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_json(&path.join(JOBS), self)
    }

    pub fn started_runs(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        self.runs.iter().map(|run| path.join(run)).filter(|run| run.join(MANIFEST).exists())
    }

    pub fn table(&self, path: &Path) -> String {
        self.index(path, Path::new("")).text()
    }

    /// Writes the page to the directory, or else to `output`, and returns its table for the terminal.
    pub fn write_index(&self, path: &Path, output: Option<&Path>) -> Result<String> {
        let way_here = if output.is_some() { std::path::absolute(path)? } else { PathBuf::new() };
        let (index, page) = (self.index(path, &way_here), output.map_or(path.join(INDEX), Path::to_owned));
        self.command.note_inputs();
        Output::typed_or(output, &page, index.page().as_bytes()).write()?;
        Ok(format!("{}report: {}\n", index.text(), page.display()))
    }

    /// `way_here` leads from the page to the directory.
    fn index(&self, path: &Path, way_here: &Path) -> Index {
        let dispatchers = self
            .families
            .iter()
            .flat_map(|family| ["c", "cpp"].map(|it| path.join(format!("{family}.{it}"))))
            .filter(|it| it.exists());
        Index {
            name: path.display().to_string(),
            runs: self.runs.iter().map(|run| listing(path, run, way_here)).collect(),
            dispatchers: dispatchers.map(|file| file.display().to_string()).collect(),
        }
    }
}

fn listing(path: &Path, name: &str, way_here: &Path) -> Listing {
    let run = path.join(name);
    let summary = summary_so_far(&run, &Standings::read(&run).unwrap_or_default());
    let failure = std::fs::read_to_string(turn_file(path, name)).unwrap_or_default();
    let result = match export_in(&run) {
        _ if !Roster::peek(&run).is_empty() => "running".to_owned(),
        _ if !failure.is_empty() => format!("failed: {failure}"),
        Some(export) if !summary.interrupted => export.display().to_string(),
        Some(export) => format!("{}, before its finals", export.display()),
        None => "no result yet".to_owned(),
    };
    let page = run.join(REPORT).exists().then(|| way_here.join(name).join(REPORT));
    Listing { name: name.to_owned(), page, summary, result }
}
