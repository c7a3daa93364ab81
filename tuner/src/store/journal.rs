//! The journals of a run: a file for each writer, with a line of JSON for each trial.

use super::Manifest;
use crate::files::sync_directory;
use crate::layout::is_journal;
use crate::locks::try_lock;
use anyhow::{Context, Result};
use loopsmith_reports::Trial;
use rayon::prelude::*;
use serde::de::Error;
use serde_json::value::RawValue;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};

/// Lines are parsed this many at a time, on all cores if there are that many.
const BATCH: usize = 1024;
const MOST_WARNINGS: usize = 10;
const RECORD_START: &[u8] = b"{\"parameters\":";

/// A trial whose parameters are still text, which is several times quicker to read.
pub type Record = Trial<Box<RawValue>>;

pub fn in_full(record: &Record) -> Trial {
    let text = serde_json::to_string(record).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

/// The writer's end of a journal. It is locked for as long as the writer lives.
pub struct Journal {
    pub name: String,
    file: File,
}

impl Journal {
    /// `None` if another process has it.
    pub fn take(folder: &Path, name: &str) -> Result<Option<Journal>> {
        let take = || {
            let mut options = File::options();
            options.create(true).read(true).append(true).custom_flags(libc::O_NOFOLLOW);
            let file = options.open(folder.join(name))?;
            if !try_lock(&file) {
                return Ok(None);
            }
            sync_directory(folder);
            let mut journal = Journal { name: name.to_owned(), file };
            journal.mend_end().map(|()| Some(journal))
        };
        take().with_context(|| format!("cannot open {}", folder.join(name).display()))
    }

    /// Drops a last record that a crash has torn, and ends one that lacks only its newline.
    fn mend_end(&mut self) -> std::io::Result<()> {
        let (mut start, mut tail) = (self.file.metadata()?.len(), Vec::new());
        while start > 0 && !tail.contains(&b'\n') {
            let mut block = vec![0; start.min(4096 + tail.len() as u64) as usize];
            start -= block.len() as u64;
            self.file.read_exact_at(&mut block, start)?;
            tail.splice(0..0, block);
        }
        let whole = tail.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        match &tail[whole..] {
            [] => Ok(()),
            last if serde_json::from_slice::<Trial>(last).is_ok() => self.file.write_all(b"\n"),
            _ => self.file.set_len(start + whole as u64),
        }
    }

    /// Returns once the trial is on the disk.
    pub fn append(&mut self, trial: &Trial) -> std::io::Result<()> {
        self.file.write_all((serde_json::to_string(trial)? + "\n").as_bytes())?;
        self.file.sync_data()
    }
}

/// Reads all journals as one, in the order in which their trials ended. It keeps only where each trial is.
pub struct Journals {
    folder: PathBuf,
    readers: Vec<Reader>,
    /// For each trial that has been read, its reader and its offset.
    places: Vec<(usize, u64)>,
    damaged_lines: usize,
}

struct Reader {
    path: PathBuf,
    /// Just after the last whole line that has been parsed.
    offset: u64,
    lines: usize,
    parsed: VecDeque<(u64, Record)>,
    may_have_more: bool,
    ahead: Option<Receiver<std::io::Result<Vec<Line>>>>,
}

fn lines_from(path: &Path, offset: u64) -> std::io::Result<impl Iterator<Item = std::io::Result<Vec<u8>>> + use<>> {
    // Opened afresh, since a network file system shows what others have written only then.
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut file = BufReader::with_capacity(1 << 16, file);
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).map(|_| line.ends_with(b"\n").then_some(line)).transpose()
    }))
}

struct Line {
    length: usize,
    /// With its offset in the line.
    record: Option<(usize, Record)>,
    damage: Option<serde_json::Error>,
}

impl Line {
    /// Damage that has taken a newline away spares the record after it.
    fn parse(line: &[u8]) -> Line {
        let read = |bytes| match serde_json::from_str::<Record>(str::from_utf8(bytes).map_err(Error::custom)?)? {
            record if record.parameters.get().starts_with('{') => Ok(record),
            _ => Err(Error::custom("`parameters` is not an object")),
        };
        let (record, damage) = match read(line) {
            Ok(record) => (Some((0, record)), None),
            Err(_) if line.trim_ascii().is_empty() => (None, None),
            Err(error) => {
                let start = line.windows(RECORD_START.len()).rposition(|part| part == RECORD_START);
                (start.and_then(|at| Some((at, read(&line[at..]).ok()?))), Some(error))
            }
        };
        Line { length: line.len(), record, damage }
    }
}

fn read_batch(path: &Path, offset: u64) -> std::io::Result<Vec<Line>> {
    let lines: Vec<Vec<u8>> = lines_from(path, offset)?.take(BATCH).collect::<Result<_, _>>()?;
    Ok(match lines.len() {
        BATCH => lines.par_iter().map(|line| Line::parse(line)).collect(),
        _ => lines.iter().map(|line| Line::parse(line)).collect(),
    })
}

impl Reader {
    /// After a full batch, the next is read in the background.
    fn next_batch(&mut self) -> std::io::Result<Vec<Line>> {
        let ahead = self.ahead.take().and_then(|batch| batch.recv().ok());
        let lines = ahead.unwrap_or_else(|| read_batch(&self.path, self.offset))?;
        self.may_have_more = lines.len() == BATCH;
        if self.may_have_more {
            let next = self.offset + lines.iter().map(|line| line.length as u64).sum::<u64>();
            let (path, (sender, receiver)) = (self.path.clone(), channel());
            rayon::spawn(move || _ = sender.send(read_batch(&path, next)));
            self.ahead = Some(receiver);
        }
        Ok(lines)
    }

    fn refill(&mut self, damaged_lines: &mut usize) -> std::io::Result<()> {
        while self.parsed.is_empty() && self.may_have_more {
            for Line { length, record, damage } in self.next_batch()? {
                self.parsed.extend(record.map(|(start, trial)| (self.offset + start as u64, trial)));
                (self.offset, self.lines) = (self.offset + length as u64, self.lines + 1);
                let Some(error) = damage else { continue };
                *damaged_lines += 1;
                if *damaged_lines <= MOST_WARNINGS {
                    let more = if *damaged_lines == MOST_WARNINGS { "; no further damage is listed" } else { "" };
                    let (path, line) = (self.path.display(), self.lines);
                    eprintln!("warning: {path}:{line}: a damaged trial is left out ({error}){more}");
                }
            }
        }
        Ok(())
    }
}

impl Journals {
    pub fn open(folder: &Path) -> Result<Journals> {
        let mut journals =
            Journals { folder: folder.to_owned(), readers: Vec::new(), places: Vec::new(), damaged_lines: 0 };
        journals.refresh()?;
        Ok(journals)
    }

    /// Lets [`Journals::next_trial`] go on to what has been written since it came to the end.
    pub fn refresh(&mut self) -> Result<()> {
        let entries = self.folder.read_dir().with_context(|| format!("cannot read {}", self.folder.display()))?;
        let mut paths: Vec<PathBuf> =
            entries.flatten().filter(|it| is_journal(&it.file_name().to_string_lossy())).map(|it| it.path()).collect();
        paths.retain(|path| self.readers.iter().all(|reader| reader.path != *path));
        paths.sort();
        let start =
            |path| Reader { path, offset: 0, lines: 0, parsed: VecDeque::new(), may_have_more: true, ahead: None };
        self.readers.extend(paths.into_iter().map(start));
        self.readers.iter_mut().for_each(|reader| reader.may_have_more = true);
        Ok(())
    }

    /// Damaged lines are reported and skipped. A last line without its end is torn, or still being written.
    pub fn next_trial(&mut self) -> Result<Option<Record>> {
        for reader in &mut self.readers {
            reader.refill(&mut self.damaged_lines).with_context(|| format!("cannot read {}", reader.path.display()))?;
        }
        let ends = self.readers.iter().zip(0..).filter_map(|(it, at)| Some((it.parsed.front()?.1.elapsed_seconds, at)));
        let Some((_, first)) = ends.min_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(None) };
        let (offset, trial) = self.readers[first].parsed.pop_front().expect("it has a trial");
        self.places.push((first, offset));
        Ok(Some(trial))
    }

    /// Reads again the trial that was the `at`th, from 0.
    pub fn trial(&self, at: usize) -> Result<Trial> {
        let (reader, offset) = self.places[at];
        let path = &self.readers[reader].path;
        let read = || anyhow::Ok(serde_json::from_slice(&lines_from(path, offset)?.next().unwrap_or(Ok(Vec::new()))?)?);
        read().with_context(|| format!("{} has been changed during the run", path.display()))
    }
}

/// The trials so far of a run that may still be going on.
pub fn trials_in(path: &Path) -> Result<Vec<Record>> {
    Manifest::read(path)?;
    let mut journals = Journals::open(path)?;
    std::iter::from_fn(|| journals.next_trial().transpose()).collect()
}
