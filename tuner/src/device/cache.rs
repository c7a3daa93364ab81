//! Compiled files, kept in the scratch folder by what they were made of, for all candidates and workers of a run.
//!
//! A file comes and goes as a hard link. So an entry is whole or absent, and a candidate keeps its files when their
//! entries are dropped. Where the cache fails, files are simply compiled again.

use crate::hashes::hash;
use anyhow::Result;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MOST_BYTES: u64 = 64 << 20;
/// A file counts for at least this much, which limits their number too.
const LEAST_FILE_BYTES: u64 = 32 << 10;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn within(scratch: &Path) -> Cache {
        let folder = scratch.join("compiled");
        let _ = fs::create_dir(&folder);
        Cache { folder }
    }

    /// Has `make` write the `outputs`, unless it has done so before for the same `inputs`. Those must hold all that
    /// `make` depends on and that may change within a run.
    pub fn provide(&self, inputs: &[&str], outputs: &[&Path], make: impl FnOnce() -> Result<()>) -> Result<()> {
        let key = hash(&inputs.iter().map(|input| input.as_bytes()).collect::<Vec<_>>());
        let entry = |output: &Path| self.folder.join(&key).with_extension(output.extension().unwrap_or_default());
        // To write over a link would spoil its entry.
        let remove_outputs = || outputs.iter().for_each(|output| _ = fs::remove_file(output));
        remove_outputs();
        if outputs.iter().all(|output| fs::hard_link(entry(output), output).is_ok()) {
            outputs.iter().for_each(|output| mark_as_used(output));
            return Ok(());
        }
        remove_outputs();
        make()?;
        outputs.iter().for_each(|output| _ = fs::hard_link(output, entry(output)));
        Ok(())
    }

    /// Drops the entries that have gone unused for longest, until the others fit.
    pub fn trim(&self) {
        let mut entries = Vec::new();
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            if let Ok(about) = entry.metadata() {
                entries.push((about.modified().ok(), about.len(), entry.path()));
            }
        }
        entries.sort();
        let mut total_bytes = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total_bytes += bytes.max(LEAST_FILE_BYTES);
            if total_bytes > MOST_BYTES {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn mark_as_used(path: &Path) {
    if let Ok(file) = File::open(path) {
        let _ = file.set_modified(SystemTime::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the file, of so many `bytes`, had to be made.
    fn is_made(cache: &Cache, input: &str, output: &Path, bytes: u64) -> bool {
        let mut was_called = false;
        let make = || {
            was_called = true;
            Ok(File::create(output)?.set_len(bytes)?)
        };
        cache.provide(&[input], &[output], make).unwrap();
        was_called
    }

    #[test]
    fn a_file_is_made_once_for_each_input_and_a_failure_leaves_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let (cache, output) = (Cache::within(scratch.path()), scratch.path().join("kernel.o"));
        assert!(is_made(&cache, "first", &output, 1));
        let fail_halfway = || {
            fs::write(&output, "half")?;
            anyhow::bail!("the compiler failed")
        };
        assert!(cache.provide(&["second"], &[&output], fail_halfway).is_err());
        assert!(is_made(&cache, "second", &output, 2));
        assert!(!is_made(&cache, "first", &output, 0));
        assert_eq!(output.metadata().unwrap().len(), 1);
    }

    #[test]
    fn a_full_cache_drops_what_has_gone_unused_for_longest() {
        let scratch = tempfile::tempdir().unwrap();
        let (cache, output) = (Cache::within(scratch.path()), scratch.path().join("kernel.o"));
        for (seconds, input) in [(1, "first"), (2, "second"), (3, "third")] {
            assert!(is_made(&cache, input, &output, MOST_BYTES / 2));
            let long_ago = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            File::open(&output).unwrap().set_modified(long_ago).unwrap();
        }
        assert!(!is_made(&cache, "first", &output, 0));
        cache.trim();
        assert_eq!(["first", "second", "third"].map(|input| is_made(&cache, input, &output, 0)), [false, true, false]);
    }
}
