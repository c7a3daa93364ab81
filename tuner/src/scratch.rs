//! The folder for all of a process's temporary files, which goes away however the process ends.
//!
//! A helper, `tune sweep`, makes the folder and removes it once its input closes. If both are killed at once, as by a
//! power cut, the next helper on that host removes it.

use crate::children::tune;
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

/// Locked while the helper lives.
const MARKER: &str = "in-use";

/// Workers need a moment to die, in which they may still write.
const PAUSE: Duration = Duration::from_millis(50);
const MOST_SWEEPS: usize = 200;

pub struct Scratch {
    pub path: PathBuf,
    helper: Child,
}

impl Scratch {
    /// Becomes the place of this process's other temporary files too.
    pub fn new() -> Result<Scratch> {
        let mut command = tune("sweep");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut helper, mut answer) = (command.spawn().context("cannot start a helper")?, Vec::new());
        BufReader::new(helper.stdout.take().expect("it is piped")).read_until(0, &mut answer)?;
        let has_folder = answer.pop_if(|last| *last == 0).is_some();
        if !has_folder {
            helper.wait()?;
            let (parent, why) = (std::env::temp_dir(), String::from_utf8_lossy(&answer));
            bail!("cannot make a scratch folder in {}: {why}; set TMPDIR to another place", parent.display());
        }
        let path = PathBuf::from(OsString::from_vec(answer));
        let _ = tempfile::env::override_temp_dir(&path);
        Ok(Scratch { path, helper })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.path);
        // Waiting closes its input first.
        let _ = self.helper.wait();
    }
}

/// The helper. It prints the folder's path and a NUL, or why there is none.
pub fn sweep() -> Result<()> {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let (parent, prefix) = (std::env::temp_dir(), format!("loopsmith-scratch-{}-", crate::host::name()));
    let (path, _marker) = match make(&parent, &prefix) {
        Ok(made) => made,
        Err(error) => return Ok(write!(std::io::stdout(), "{}", error.kind())?),
    };
    let mut out = std::io::stdout();
    let _ = out.write_all(&[path.as_os_str().as_bytes(), &[0]].concat()).and_then(|()| out.flush());
    remove_abandoned(&parent, &prefix);
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    for _ in (0..MOST_SWEEPS).take_while(|_| path.exists()) {
        let _ = std::fs::remove_dir_all(&path);
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

fn make(parent: &Path, prefix: &str) -> std::io::Result<(PathBuf, File)> {
    let folder =
        tempfile::Builder::new().prefix(prefix).permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent)?;
    // The marker gets its name only once it is locked.
    let marker = tempfile::NamedTempFile::new_in(&folder)?;
    let _ = marker.as_file().try_lock();
    let marker = marker.persist(folder.path().join(MARKER))?;
    Ok((folder.keep(), marker))
}

fn remove_abandoned(parent: &Path, prefix: &str) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_bytes().starts_with(prefix.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == unsafe { libc::geteuid() });
        if is_ours && File::open(entry.path().join(MARKER)).is_ok_and(|marker| marker.try_lock_shared().is_ok()) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
