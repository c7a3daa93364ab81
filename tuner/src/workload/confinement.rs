//! Starts the user's program so that it reads the user's files and changes none of them.
//!
//! `overlay.c` leads what the program writes through the C library to copies in the scratch folder. Where the kernel has
//! Landlock, any other write outside that folder fails. Neither needs privileges or namespaces.

use crate::job::Job;
use crate::kernel::compile;
use anyhow::{Context, Result};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use std::env::{join_paths, split_paths, var_os};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};

const LIBRARY: &str = "libloopsmith-overlay.so";

/// The flags under which a program would not load the overlay.
pub const STATIC_FLAGS: [&str; 3] = ["-static", "--static", "-static-pie"];

pub fn spawn_confined(job: &Job, command: &mut Command) -> Result<Child> {
    let scratch = job.scratch.canonicalize()?;
    // It is empty for each start of the program.
    let overlay = tempfile::tempdir_in(&scratch)?.keep();
    let (source, libraries) = (scratch.join("overlay.c"), scratch.join("preloaded"));
    std::fs::write(&source, include_str!("overlay.c"))?;
    std::fs::create_dir_all(&libraries)?;
    let mut build = Command::new(&job.kernel.cc);
    compile(
        build
            .args(["-shared", "-fPIC", "-w", "-x", "c"])
            .arg(source)
            .arg("-o")
            .arg(libraries.join(LIBRARY))
            .arg("-ldl"),
    )?;

    // The folder goes in the search path, since LD_PRELOAD cannot hold a space.
    let inherited = var_os("LD_LIBRARY_PATH").filter(|folders| !folders.is_empty());
    let folders = [libraries].into_iter().chain(inherited.iter().flat_map(split_paths));
    command.env("LD_LIBRARY_PATH", join_paths(folders).context("set TMPDIR to a folder without a colon in its name")?);
    let preloaded: Vec<OsString> = [LIBRARY.into()].into_iter().chain(var_os("LD_PRELOAD")).collect();
    command.env("LD_PRELOAD", preloaded.join(" ".as_ref())).env("LOOPSMITH_OVERLAY", overlay);

    // Landlock binds a thread and what it starts.
    std::thread::scope(|scope| {
        let start = scope.spawn(|| forbid_writes_outside(&scratch).and_then(|()| Ok(command.spawn()?)));
        start.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Devices stay open to the program. On a kernel without Landlock this does nothing.
fn forbid_writes_outside(scratch: &Path) -> Result<()> {
    let writes = AccessFs::from_write(ABI::V3);
    let allowed = path_beneath_rules([scratch, Path::new("/dev"), Path::new("/proc")], writes);
    Ruleset::default().handle_access(writes)?.create()?.add_rules(allowed)?.restrict_self()?;
    Ok(())
}
