//! Readings on disk, so that workers and later commands need not run libclang, nor even have it.
//!
//! A reading's name is a hash of the user's own preprocessed text, and not of the system headers or of any path. So it
//! can be carried to a machine whose headers differ, where it holds if the types that it took from them are the same.

use super::{Reading, Request};
use crate::files::{cache_folder, directory_of, read_json};
use crate::hashes::hash;
use anyhow::Result;
use loopsmith_engine::syntax::Input;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// A build of `tune` in which one of these differs would read the same text otherwise.
const READER: &[&str] = &[
    include_str!("dialect.h"),
    include_str!("library.rs"),
    include_str!("parse.rs"),
    include_str!("translate.rs"),
    include_str!("library/cpp.rs"),
    include_str!("translate/cpp.rs"),
    include_str!("translate/cpp/calls.rs"),
    include_str!("translate/cpp/classes.rs"),
    include_str!("translate/cpp/expressions.rs"),
    include_str!("translate/cpp/lambdas.rs"),
    include_str!("translate/cpp/spelling.rs"),
    include_str!("translate/cpp/standard.rs"),
    include_str!("translate/cpp/statements.rs"),
    include_str!("translate/cpp/uses.rs"),
    include_str!("translate/cpp/variables.rs"),
    include_str!("translate/declarations.rs"),
    include_str!("translate/expressions.rs"),
    include_str!("translate/statements.rs"),
    include_str!("translate/types.rs"),
];

pub struct Entry {
    pub path: PathBuf,
    /// A hash of the system headers here.
    system: String,
}

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub reading: Reading,
    /// A hash of the system headers and the libclang that it was made with.
    made_with: String,
}

impl Entry {
    pub fn of(request: &Request<&Input>) -> Result<Entry> {
        let Input { text, system_parts, dialect } = request.input;
        let settings = serde_json::to_string(&(dialect, &request.flags, std::env::consts::ARCH))?;
        let name = hash(&Vec::from_iter(READER.iter().copied().chain([text.as_str(), &settings]).map(str::as_bytes)));
        let chosen = std::env::var_os("LOOPSMITH_READINGS").filter(|it| !it.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| cache_folder("readings")).unwrap_or_else(|| "/nonexistent".into());
        let system = hash(&Vec::from_iter(system_parts.iter().map(String::as_bytes)));
        Ok(Entry { path: folder.join(name + ".json"), system })
    }

    pub fn load(&self) -> Option<Stored> {
        read_json(&self.path)
    }

    fn made_with(&self, reading: &Reading) -> String {
        let file = reading.library.metadata().ok().map(|known| (known.len(), known.modified().ok()));
        hash(&[self.system.as_bytes(), format!("{file:?} {:?}", std::env::var_os("LIBCLANG_PATH")).as_bytes()])
    }

    /// Whether libclang would give the same again.
    pub fn is_current(&self, stored: &Stored) -> bool {
        stored.made_with == self.made_with(&stored.reading)
    }

    /// A folder that cannot be written only costs time.
    pub fn store(&self, reading: Reading) -> Reading {
        let (folder, stored) = (directory_of(&self.path), Stored { made_with: self.made_with(&reading), reading });
        let write = || -> Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(&stored)?)?;
            file.persist(&self.path)?;
            Ok(())
        };
        if write().is_ok() && cache_folder("readings").is_some_and(|own| own == folder) {
            remove_old_files(folder);
        }
        stored.reading
    }
}

impl Stored {
    /// Whether a reading from other system headers holds for those of `input`.
    pub fn suits(&self, input: &Input) -> bool {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let here = squeezed(&input.system_parts.concat());
        self.reading.system_types.iter().all(|declaration| here.contains(&squeezed(declaration)))
    }
}

fn remove_old_files(folder: &Path) {
    for file in folder.read_dir().into_iter().flatten().flatten() {
        let age = file.metadata().and_then(|known| known.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(KEPT_FOR) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}
