//! The run directory. Its files are a stored format: later releases must go on reading each version.

use super::Summary;
use crate::files::write_atomically;
use crate::job::Job;
use crate::recipe_file;
use anyhow::{Context, Result};
use loopsmith_engine::{Error, Generated, Place, refuse};
use loopsmith_reports::Trial;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
const MANIFEST: &str = "run.json";
const JOURNAL: &str = "journal.jsonl";
const SUMMARY: &str = "summary.json";
pub const BEST_C: &str = "best.c";
pub const BEST_CUDA: &str = "best.cu";
pub const BEST_RECIPE: &str = "best.recipe.yaml";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// A hash of all that makes trials comparable: source, space, sizes, flags and device.
    identity: String,
}

pub struct Directory {
    pub path: PathBuf,
    pub trials: Vec<Trial>,
    /// Locked for as long as the run goes on.
    journal: File,
}

fn manifest(path: &Path) -> Result<Manifest> {
    let read =
        std::fs::read(path.join(MANIFEST)).ok().and_then(|bytes| serde_json::from_slice::<Manifest>(&bytes).ok());
    match read {
        Some(manifest) if manifest.format == FORMAT => Ok(manifest),
        Some(manifest) => {
            refuse!("{} has format {}, and this `tune` reads {FORMAT}; upgrade it", path.display(), manifest.format)
        }
        None => refuse!("{} is not a run directory: it has no readable {MANIFEST}", path.display()),
    }
}

/// The whole lines of the journal as trials, and their length in bytes. A last line that a crash has torn is left out.
fn read_journal(path: &Path) -> Result<(Vec<Trial>, u64)> {
    let file = path.join(JOURNAL);
    let bytes = if file.exists() { std::fs::read(&file)? } else { Vec::new() };
    let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")).collect();
    let parse = |(at, line): (usize, &&[u8])| {
        let place = Place { file: file.display().to_string(), line: at + 1 };
        serde_json::from_slice(line)
            .map_err(|error| Error::refused(format!("this trial is damaged ({error}); delete the line")).at(place))
    };
    Ok((
        lines.iter().enumerate().map(parse).collect::<Result<_, _>>()?,
        lines.iter().map(|line| line.len() as u64).sum(),
    ))
}

/// The trials so far of a run that may still be going on.
pub fn trials_in(path: &Path) -> Result<Vec<Trial>> {
    manifest(path)?;
    Ok(read_journal(path)?.0)
}

impl Directory {
    /// Creates the directory, or takes up the run with this `identity` in it.
    pub fn open(path: PathBuf, identity: &str) -> Result<Directory> {
        std::fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        let is_unused = |entry: std::fs::DirEntry| {
            entry.file_name() == MANIFEST
                || (entry.file_name() == JOURNAL && entry.metadata().is_ok_and(|it| it.len() == 0))
        };
        let is_blank = path.read_dir()?.flatten().all(is_unused);
        if !is_blank && manifest(&path)?.identity != identity {
            refuse!("{} holds a run for another kernel, space, size or device; choose another --out", path.display());
        }
        let journal = File::options().create(true).append(true).open(path.join(JOURNAL))?;
        if matches!(journal.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            refuse!("another `tune` is using {}; wait for it, or choose another --out", path.display());
        } else if is_blank {
            write_atomically(
                &path.join(MANIFEST),
                &serde_json::to_vec_pretty(&Manifest { format: FORMAT, identity: identity.to_owned() })?,
            )?;
        }
        let (trials, length) = read_journal(&path)?;
        journal.set_len(length)?;
        Ok(Directory { path, trials, journal })
    }

    pub fn elapsed_seconds(&self) -> f64 {
        self.trials
            .last()
            .map_or(0.0, |trial| trial.elapsed_seconds)
            .max(self.summary().map_or(0.0, |summary| summary.elapsed_seconds))
    }

    pub fn append(&mut self, trial: Trial) -> Result<()> {
        let line = serde_json::to_string(&trial)? + "\n";
        let written = self.journal.write_all(line.as_bytes()).and_then(|()| self.journal.sync_data());
        written.with_context(|| format!("cannot write to the journal in {}", self.path.display()))?;
        self.trials.push(trial);
        Ok(())
    }

    pub fn export(&self, generated: &Generated, job: &Job) -> Result<()> {
        generated
            .code
            .cuda
            .iter()
            .try_for_each(|cuda| write_atomically(&self.path.join(BEST_CUDA), cuda.export.as_bytes()))?;
        if !generated.code.drop_in.is_empty() {
            write_atomically(&self.path.join(BEST_C), &generated.code.drop_in)?;
        }
        match job.by_hand {
            Some(_) => Ok(()),
            None => write_atomically(
                &self.path.join(BEST_RECIPE),
                recipe_file::to_text(&generated.recipe, &job.kernel).as_bytes(),
            ),
        }
    }

    pub fn summary(&self) -> Option<Summary> {
        serde_json::from_slice(&std::fs::read(self.path.join(SUMMARY)).ok()?).ok()
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<()> {
        write_atomically(&self.path.join(SUMMARY), (serde_json::to_string_pretty(summary)? + "\n").as_bytes())
    }
}
