//! Clang's reading of a preprocessed file. libclang runs in a process of its own, and once for each text.

// The names of libclang's constants are C's.
#![allow(non_upper_case_globals)]

mod cache;
mod library;
mod parse;
mod translate;

pub use parse::serve;

use crate::children;
use crate::kernel::limit_reading;
use anyhow::{Context, Result, bail};
use loopsmith_engine::syntax::{Input, Tree};
use serde::{Deserialize, Serialize};
use std::io::{Seek, Write};
use std::path::PathBuf;

/// The user's flags that change types, and that no macro tells of.
const TYPE_FLAGS: [&str; 3] = ["-fshort-enums", "-fshort-wchar", "-fms-extensions"];

#[derive(Serialize, Deserialize)]
struct Request<I> {
    input: I,
    flags: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    tree: Tree,
    /// The text of each declaration in a system header that a type of the tree comes from.
    system_types: Vec<String>,
    library: PathBuf,
    version: String,
}

/// `flags` are the user's.
pub fn read(input: &Input, flags: &[String]) -> Result<Tree> {
    let flags = flags.iter().filter(|flag| TYPE_FLAGS.contains(&flag.as_str())).cloned().collect();
    let request = Request { input, flags };
    let entry = cache::Entry::of(&request)?;
    let mut stored = entry.load();
    if let Some(current) = stored.take_if(|it| entry.is_current(it)) {
        return Ok(current.reading.tree);
    }
    match (run(&request)?, stored) {
        (Ok(reading), _) => Ok(entry.store(reading).tree),
        (Err(_), Some(carried)) if carried.suits(input) => Ok(carried.reading.tree),
        (Err(why), carried) => {
            let differs = if carried.is_some() { ", where the system's types are as they are here," } else { "" };
            bail!(
                "libclang is needed to read C and C++, and {why}; `tune doctor` says what to install. Or run `tune inspect` \
                 with the same file and flags on a machine that has it{differs} and copy {} from there",
                entry.path.display()
            )
        }
    }
}

/// The version and the place of libclang, which has read a probe.
pub fn version() -> Result<String> {
    let reading = run(&Request { input: &Input::default(), flags: Vec::new() })?.map_err(anyhow::Error::msg)?;
    Ok(format!("{}, at {}", reading.version, reading.library.display()))
}

/// The inner error says why there is no libclang.
fn run(request: &Request<&Input>) -> Result<Result<Reading, String>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(&serde_json::to_vec(request)?)?;
    file.rewind()?;
    let mut command = children::tune("read");
    // Without a thread of its own, libclang has the large stack that long expressions need.
    command.stdin(file).env("LIBCLANG_NOTHREADS", "1");
    limit_reading(&mut command);
    children::signal_when_orphaned(&mut command, libc::SIGKILL);
    let output = command.output().context("cannot start the process that runs libclang")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("libclang has ended with {}: {}", output.status, said.lines().next().unwrap_or("it gave no reason"));
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
