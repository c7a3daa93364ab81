//! Locks on files, and waiting for other processes.

use anyhow::{Context, Result};
use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// False if another holds the lock. A file system without locks grants them all.
pub fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

pub fn try_lock_shared(file: &File) -> bool {
    !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// Creates the file if need be, and follows no link. Over NFS only a file that is open for writing can be locked.
pub fn open_for_locking(path: &Path) -> Result<File> {
    let mut options = File::options();
    let file = options.create(true).truncate(false).read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// Waits until the file is locked, or for a moment longer after an interrupt.
pub fn lock(path: &Path) -> Result<File> {
    let file = open_for_locking(path)?;
    while !wait_for(Duration::from_millis(500), || try_lock(&file)) {
        crate::interrupt::check()?;
    }
    Ok(file)
}

/// Tries `condition` at growing intervals, and returns whether it has held within `patience`.
pub fn wait_for(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() >= patience {
            return false;
        }
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_micros(100), Duration::from_millis(20)));
    }
    true
}
