//! The ways into a run directory, which keep other runs out of it, and the results that are written there.

use super::journal::Journal;
use super::{Environment, Invocation, Manifest, Roster, Start};
use crate::files::{TEMPORARY_PREFIX, directory_of, note_input, write_atomically};
use crate::hashes::{fingerprint, hash};
use crate::job::Job;
use crate::layout::{
    BEST_C, BEST_CPP, BEST_CUDA, BEST_HEADER, BEST_RECIPE, JOURNAL, MANIFEST, REPORT, ROSTER, START, drop_in_name,
    is_journal,
};
use crate::locks::wait_for;
use crate::output::Output;
use crate::recipe_file;
use anyhow::{Context, Result};
use loopsmith_engine::syntax::Language;
use loopsmith_engine::{Generated, refuse};
use loopsmith_reports::Trial;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What the names of the folders for other kinds of device start with.
const UNLIKE_PREFIX: &str = "on-";

/// A command that has just been killed may take this long to let go of its journal.
const LINGERING: Duration = Duration::from_millis(500);

/// A run directory, for one of its writers.
pub struct Directory {
    pub path: PathBuf,
    journal: Journal,
}

fn name_of(entry: &DirEntry) -> String {
    entry.file_name().to_string_lossy().into_owned()
}

fn is_temporary(entry: &DirEntry) -> bool {
    name_of(entry).starts_with(TEMPORARY_PREFIX)
}

/// Whether the folder holds nothing that a run or the user would miss.
fn is_blank(path: &Path) -> Result<bool> {
    let manifest = Manifest::read(path).ok();
    let is_unused = |entry: DirEntry| match name_of(&entry).as_str() {
        MANIFEST => manifest.as_ref().is_some_and(|it| it.submitted.is_none()),
        START | REPORT => manifest.is_some(),
        ROSTER => manifest.is_some() || std::fs::read(entry.path()).is_ok_and(|it| it.is_empty() || it == b"[]"),
        name => is_temporary(&entry) || (is_journal(name) && entry.metadata().is_ok_and(|it| it.len() == 0)),
    };
    Ok(path.read_dir()?.flatten().all(is_unused))
}

/// Creates and locks the directory, and clears away what a crash has left. A folder of other files stays untouched.
fn enter(path: &Path) -> Result<(Roster, Manifest)> {
    std::fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
    if !is_blank(path)? {
        Manifest::read(path)?;
    }
    Output::implied(&path.join(REPORT), &[]).check()?;
    let roster = Roster::lock(path)?;
    path.read_dir()?.flatten().filter(is_temporary).for_each(|entry| _ = std::fs::remove_file(entry.path()));
    let manifest = if path.join(MANIFEST).exists() { Manifest::read(path)? } else { Manifest::default() };
    Ok((roster, manifest))
}

/// `None` if it is in use. Its last writer is struck off the roster, where the new lock would make it seem alive.
fn take_journal(path: &Path, name: &str, roster: &mut Roster) -> Result<Option<Journal>> {
    let Some(journal) = Journal::take(path, name)? else { return Ok(None) };
    roster.members.retain(|member| member.journal != name);
    roster.publish().map(|()| Some(journal))
}

/// Enters for a command, which has the main journal to itself. A run that `is_own` denies is refused, unless it has
/// come to nothing.
fn enter_alone(path: &Path, is_own: impl Fn(&Manifest) -> bool) -> Result<(Roster, Manifest, Journal)> {
    let (mut roster, mut manifest) = enter(path)?;
    if !is_own(&manifest) {
        if !is_blank(path)? || !roster.members.is_empty() {
            refuse!("{} holds a run for another kernel, space, size or device; choose another --out", path.display());
        }
        manifest = Manifest::default();
        [START, REPORT].iter().for_each(|name| _ = std::fs::remove_file(path.join(name)));
    }
    let mut taken = Ok(None);
    wait_for(LINGERING, || {
        taken = take_journal(path, JOURNAL, &mut roster);
        !matches!(taken, Ok(None))
    });
    let Some(journal) = taken? else {
        refuse!("another `tune` is using {}; wait for it, or choose another --out", path.display());
    };
    Ok((roster, manifest, journal))
}

/// The runs inside `path` of workers whose device is of another kind.
pub fn unlike_runs(path: &Path) -> Vec<PathBuf> {
    let entries = path.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.filter(|it| name_of(it).starts_with(UNLIKE_PREFIX)).map(|it| it.path()).collect();
    paths.retain(|path| path.join(MANIFEST).exists());
    paths.sort();
    paths
}

/// Keeps results from replacing what the run in `path` was made from.
pub fn note_inputs_of(path: &Path) {
    Manifest::command_of(path).iter().for_each(Invocation::note_inputs);
    // In a project that has been moved or copied, the source is known by its name and its text.
    let Some(Start { subject, .. }) = Start::read(path) else { return };
    for folder in [Path::new("."), directory_of(path)] {
        let file = folder.join(&subject.original.name);
        if file.is_file() && std::fs::read(&file).is_ok_and(|it| String::from_utf8_lossy(&it) == subject.original.text)
        {
            note_input(&file);
        }
    }
}

/// The file to ship, once a candidate has passed.
pub fn export_in(path: &Path) -> Option<PathBuf> {
    [drop_in_name(path), BEST_CUDA].into_iter().map(|name| path.join(name)).find(|export| export.exists())
}

impl Directory {
    /// Creates the directory, or takes up the run with this `identity` in it.
    pub fn open(path: &Path, identity: &str, environment: &Environment, command: Invocation) -> Result<Directory> {
        let is_own = |it: &Manifest| it.identity.as_deref().or(it.submitted.as_deref()) == Some(identity);
        let (_roster, mut manifest, journal) = enter_alone(path, is_own)?;
        manifest.bind(identity, environment);
        manifest.command = Some(command);
        manifest.write(path)?;
        Ok(Directory { path: path.to_owned(), journal })
    }

    /// Sets the directory up for workers elsewhere, whose device is not known yet.
    pub fn announce(path: &Path, identity: &str, command: Invocation) -> Result<()> {
        let is_own = |it: &Manifest| [&it.identity, &it.submitted].iter().any(|own| own.as_deref() == Some(identity));
        let (_roster, mut manifest, _) = enter_alone(path, is_own)?;
        (manifest.submitted, manifest.command) = (Some(identity.to_owned()), Some(command));
        manifest.write(path)
    }

    /// Joins as a worker. One whose device is unlike the run's gets a run of its own inside it.
    pub fn join(path: &Path, identity: &str, environment: &Environment) -> Result<Directory> {
        let (mut roster, mut manifest) = enter(path)?;
        let (device, shown) = (&environment.device, path.display());
        if !roster.is_locked() {
            refuse!("the file system of {shown} has no locks, which workers need; choose another --out");
        } else if manifest.device().is_some_and(|own| own != device) {
            drop(roster);
            return Directory::join(&path.join(folder_for(device)), identity, environment);
        } else if manifest.identity.as_ref().is_some_and(|own| own != identity) {
            refuse!("the kernel, its headers, the space or the compiler here differs from that of the run in {shown}");
        }
        manifest.bind(identity, environment);
        manifest.write(path)?;
        // With the host in the name, no two write to one file even where locks do not reach other hosts.
        let host = words_of(&environment.host);
        let mut free =
            (1..).filter_map(|at| take_journal(path, &format!("journal-{host}-{at}.jsonl"), &mut roster).transpose());
        Ok(Directory { path: path.to_owned(), journal: free.next().expect("there is no end to the names")? })
    }

    /// Varies the seed, so that a process does not draw the points again that others have drawn. It is 0 for the
    /// command that starts a run.
    pub fn salt(&self) -> u64 {
        let journals = self.path.read_dir().into_iter().flatten().flatten().filter(|it| is_journal(&name_of(it)));
        let bytes: u64 = journals.filter_map(|it| Some(it.metadata().ok()?.len())).sum();
        if bytes == 0 && self.journal.name == JOURNAL { 0 } else { fingerprint((bytes, &self.journal.name)) }
    }

    pub fn journal_name(&self) -> &str {
        &self.journal.name
    }

    pub fn append(&mut self, trial: &Trial, _locked: &Roster) -> Result<()> {
        let written = self.journal.append(trial);
        written.with_context(|| format!("cannot write to {}", self.path.join(&self.journal.name).display()))
    }

    pub fn export(&self, generated: &Generated, job: &Job, _locked: &Roster) -> Result<()> {
        if let Some(cuda) = &generated.code.cuda {
            write_atomically(&self.path.join(BEST_CUDA), cuda.export.as_bytes())?;
        }
        if !generated.code.drop_in.is_empty() {
            let name = if job.kernel.language() == Language::Cpp { BEST_CPP } else { BEST_C };
            write_atomically(&self.path.join(name), &generated.code.drop_in)?;
        }
        if !generated.code.header.is_empty() {
            write_atomically(&self.path.join(BEST_HEADER), generated.code.header.as_bytes())?;
        }
        match job.by_hand {
            Some(_) => Ok(()),
            None => write_atomically(
                &self.path.join(BEST_RECIPE),
                recipe_file::to_text(&generated.recipe, &job.kernel, &job.origin).as_bytes(),
            ),
        }
    }
}

/// `text` as part of a file's name.
fn words_of(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

fn folder_for(device: &str) -> String {
    let model = device.split_once('(').map_or(device, |(_, model)| model);
    format!("{UNLIKE_PREFIX}{:.60}-{:.4}", words_of(model), hash(&[device.as_bytes()]))
}
