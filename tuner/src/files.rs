//! Reading the user's files, and writing results so that they appear whole or not at all.

use anyhow::{Context, Result};
use loopsmith_engine::{Error, Place};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf, absolute};
use std::sync::{Mutex, PoisonError};

/// What a file's name starts with until it is whole.
pub const TEMPORARY_PREFIX: &str = ".loopsmith-partial-";

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

static INPUTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// From now on, no result of this process replaces the file. Those that are read here need no such call.
pub fn note_input(path: &Path) {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).extend(absolute(path));
}

/// The absolute paths of all that have been noted.
pub fn inputs() -> Vec<PathBuf> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
}

/// At most `limit` bytes and one more, so that the caller can tell that there were too many.
pub fn read_input(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    note_input(path);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Error::refused(format!("{}: cannot be read: {error}", path.display())))
}

/// The bytes of a file of text, without a byte order mark.
pub fn read_text_bytes(path: &Path, mebibytes: usize) -> Result<Vec<u8>, Error> {
    let too_large = || refusal(path, 1, format!("the file is over the limit of {mebibytes} MiB"));
    if path.metadata().is_ok_and(|known| known.len() > (mebibytes as u64) << 20) {
        return Err(too_large());
    }
    let mut bytes = read_input(path, mebibytes << 20)?;
    if bytes.len() > mebibytes << 20 {
        return Err(too_large());
    } else if bytes.contains(&0) {
        return Err(refusal(path, 1, "the file has NUL bytes, as UTF-16 and compressed files have; save it as UTF-8"));
    } else if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    Ok(bytes)
}

/// The same, which must be UTF-8.
pub fn read_text(path: &Path, mebibytes: usize) -> Result<String, Error> {
    String::from_utf8(read_text_bytes(path, mebibytes)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|byte| **byte == b'\n').count();
        refusal(path, line, "this is not UTF-8; save the file as UTF-8")
    })
}

pub fn refusal(path: &Path, line: usize, message: impl Into<String>) -> Error {
    Error::refused(message).at(Place { file: path.display().to_string(), line })
}

pub fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    serde_json::from_str(text)
        .map_err(|error| refusal(path, error.line(), format!("this JSON cannot be read: {error}")))
}

pub fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The folder `name` in this user's cache.
pub fn cache_folder(name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("loopsmith").join(name))
}

/// Whether both exist and are one file, through symbolic or hard links.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|known| (known.dev(), known.ino()));
    identity(a).is_ok_and(|a| identity(b).is_ok_and(|b| a == b))
}

/// Where `path` leads, in one spelling, whether or not a file is there yet.
pub fn link_target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(directory_of(link).join(link.read_link().ok()?));
    let last = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default();
    match (directory_of(&last).canonicalize(), last.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => last,
    }
}

/// Replaces the name `path`, so what a link of that name leads to stays as it is. This is for the files of a run, and
/// all others go through `output`.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY_PREFIX).permissions(PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(directory_of(path))?;
        if let Some(old) = path.symlink_metadata().ok().filter(|old| old.is_file()) {
            // Not every file system has permissions.
            let _ = file.as_file().set_permissions(old.permissions());
        }
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// `None` if the file is absent or not a `T`.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())?;
    sync_directory(directory_of(path));
    Ok(())
}

/// Makes new names last through a power cut, on the file systems that can.
pub fn sync_directory(path: &Path) {
    let _ = File::open(path).and_then(|directory| directory.sync_all());
}

/// Whether `error` comes of a full disk or a spent quota.
pub fn is_disk_full(error: &anyhow::Error) -> bool {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded))
}
