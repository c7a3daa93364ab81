//! The one way to write a result for the user. It never replaces an input or a run's own file, nor, under a name that
//! the user did not type, a file that `tune` did not write.

use crate::files::{inputs, is_same_file, link_target, write_atomically};
use crate::layout::is_reserved;
use anyhow::{Context, Result};
use loopsmith_engine::refuse;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// A drop-in, a CUDA file, a header or a page has one of these within its first [`HEAD_BYTES`]. Those that earlier
/// releases wrote must stay in the list.
const MARKS: [&str; 4] =
    ["/* Tuned by Loopsmith;", "/* Kernels and launchers by Loopsmith.", HEADER_MARK, " · Loopsmith</title><style>"];
const HEADER_MARK: &str = "/* The functions of a file that Loopsmith has tuned.";
const HEAD_BYTES: u64 = 4096;

pub struct Output<'a> {
    path: PathBuf,
    bytes: &'a [u8],
    naming: Naming,
}

#[derive(PartialEq)]
enum Naming {
    Typed,
    Implied,
    Header,
}

impl<'a> Output<'a> {
    /// The user has typed this name.
    pub fn typed(path: &Path, bytes: &'a [u8]) -> Self {
        Output { path: path.to_owned(), bytes, naming: Naming::Typed }
    }

    /// The name is a default, or follows from another.
    pub fn implied(path: &Path, bytes: &'a [u8]) -> Self {
        Output { naming: Naming::Implied, ..Output::typed(path, bytes) }
    }

    pub fn typed_or(typed: Option<&Path>, default: &Path, bytes: &'a [u8]) -> Self {
        typed.map_or_else(|| Output::implied(default, bytes), |path| Output::typed(path, bytes))
    }

    /// It replaces only an earlier header of `tune`, and that even where a caller includes it.
    pub fn header(path: &Path, bytes: &'a [u8]) -> Self {
        Output { naming: Naming::Header, ..Output::typed(path, bytes) }
    }

    pub fn write(self) -> Result<()> {
        write_all(&[self])
    }

    /// Refuses to do harm.
    pub fn check(&self) -> Result<()> {
        let (path, shown) = (&self.path, self.path.display());
        if is_reserved(path) || is_reserved(&link_target(path)) {
            refuse!("{shown} is one of a run's own files; write the result to another file");
        }
        let Some(old) = path.metadata().ok().filter(|old| old.is_file()) else { return Ok(()) };
        let is_our_header = self.naming == Naming::Header && has_mark(path, &[HEADER_MARK]);
        if self.naming == Naming::Header && old.len() > 0 && !is_our_header {
            refuse!("{shown} is not a header that `tune` wrote; give --header another name");
        } else if !is_our_header && inputs().iter().any(|input| is_same_file(input, path)) {
            refuse!("{shown} is an input; write the result to another file");
        } else if self.naming == Naming::Implied && old.len() > 0 && !has_mark(path, &MARKS) && !is_copy_of_input(path)
        {
            refuse!("{shown} would be replaced, and `tune` did not write it; move it, or write the result elsewhere");
        }
        Ok(())
    }

    fn put(&self) -> Result<()> {
        let failure = || format!("cannot write {}", self.path.display());
        if self.path.starts_with("/dev/fd") || is_standard_stream(&self.path) {
            // The shell has opened this file, perhaps to append to it.
            File::options()
                .append(true)
                .open(&self.path)
                .and_then(|mut it| it.write_all(self.bytes))
                .with_context(failure)
        } else if self.path.metadata().is_ok_and(|known| !known.is_file()) {
            std::fs::write(&self.path, self.bytes).with_context(failure)
        } else {
            write_atomically(&link_target(&self.path), self.bytes)
        }
    }
}

/// Writes none of `outputs` unless all may be written.
pub fn write_all(outputs: &[Output]) -> Result<()> {
    for (at, output) in outputs.iter().enumerate() {
        output.check()?;
        let is_device = output.path.metadata().is_ok_and(|known| !known.is_file());
        if !is_device && outputs[..at].iter().any(|other| link_target(&other.path) == link_target(&output.path)) {
            refuse!("{} is named for two results; give each a file of its own", output.path.display());
        }
    }
    outputs.iter().try_for_each(Output::put)
}

fn is_standard_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr"].iter().any(|stream| path == Path::new(stream))
}

fn has_mark(path: &Path, marks: &[&str]) -> bool {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head);
    marks.iter().any(|mark| head.contains(mark))
}

/// Where nothing is transformed, the result is the source as it is, and so has no mark.
fn is_copy_of_input(path: &Path) -> bool {
    let length = |file: &Path| file.metadata().ok().map(|known| known.len());
    let mut as_long = inputs().into_iter().filter(|input| length(input) == length(path));
    as_long.any(|input| std::fs::read(input).is_ok_and(|own| std::fs::read(path).is_ok_and(|old| old == own)))
}
