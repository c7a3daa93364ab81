//! Reading the user's files, and writing results so that they appear whole or not at all.

use anyhow::{Context, Result};
use loopsmith_engine::{Error, Place};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// What a file's name starts with until it is whole.
pub const TEMPORARY_PREFIX: &str = ".loopsmith-";

/// At most `limit` bytes and one more, so that the caller can tell that there were too many.
pub fn read_input(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Error::refused(format!("{}: cannot be read: {error}", path.display())))
}

/// A file of UTF-8 text, without its byte order mark.
pub fn read_text(path: &Path, mebibytes: usize) -> Result<String, Error> {
    let refusal =
        |line: usize, message: &str| Error::refused(message).at(Place { file: path.display().to_string(), line });
    let too_large = || refusal(1, &format!("the file is over the limit of {mebibytes} MiB"));
    if path.metadata().is_ok_and(|known| known.len() > (mebibytes as u64) << 20) {
        return Err(too_large());
    }
    let bytes = read_input(path, mebibytes << 20)?;
    match std::str::from_utf8(&bytes) {
        _ if bytes.len() > mebibytes << 20 => Err(too_large()),
        _ if bytes.contains(&0) => {
            Err(refusal(1, "the file has NUL bytes, as UTF-16 and compressed files have; save it as UTF-8"))
        }
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => {
            let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
            Err(refusal(line, "this is not UTF-8; save the file as UTF-8"))
        }
    }
}

pub fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| {
        let place = Place { file: path.display().to_string(), line: error.line() };
        Error::refused(format!("this JSON cannot be read: {error}")).at(place)
    })
}

pub fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether both exist, and are one file once links are followed.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        // A device or a pipe, such as /dev/stdout, must be written to and not replaced.
        if path.metadata().is_ok_and(|known| !known.is_file()) || path.is_symlink() {
            return std::fs::write(path, bytes);
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY_PREFIX).permissions(PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(directory_of(path))?;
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
