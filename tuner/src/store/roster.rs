//! `workers.json`: who is searching now, and which points each has taken. Its lock is that of the whole directory.
//!
//! Nothing in it outlives the processes, so it is written in place, and counts as empty if it is torn.

use crate::layout::ROSTER;
use crate::locks::{lock, try_lock_shared};
use anyhow::{Context, Result};
use loopsmith_search::Point;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A member that has been silent this long is suspended or cut off, and others take its points.
const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// The name of its journal, which it keeps locked while it lives.
    pub journal: String,
    pub host: String,
    pub process: u32,
    /// Its `CUDA_VISIBLE_DEVICES`.
    pub gpu: Option<String>,
    pub claims: Vec<Point>,
    /// The run's total time when it was `seen`.
    pub elapsed_seconds: f64,
    pub seen: SystemTime,
}

/// The lock is held until this is dropped.
pub struct Roster {
    path: PathBuf,
    file: File,
    /// Those that are alive.
    pub members: Vec<Member>,
}

impl Roster {
    pub fn lock(folder: &Path) -> Result<Roster> {
        let path = folder.join(ROSTER);
        let file = lock(&path)?;
        let members = living_members(&file, folder);
        Ok(Roster { path, file, members })
    }

    /// The members, for a reader that may have no right to write.
    pub fn peek(folder: &Path) -> Vec<Member> {
        let Ok(file) = File::open(folder.join(ROSTER)) else { return Vec::new() };
        crate::locks::wait_for(Duration::from_secs(2), || try_lock_shared(&file));
        living_members(&file, folder)
    }

    /// Writes `members` back.
    pub fn publish(&self) -> Result<()> {
        let text = serde_json::to_vec(&self.members)?;
        let written = self.file.write_all_at(&text, 0).and_then(|()| self.file.set_len(text.len() as u64));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Whether the file system has locks at all.
    pub(super) fn is_locked(&self) -> bool {
        self.file.try_lock().is_ok()
    }
}

impl Drop for Roster {
    /// Closing would not do, if another thread has just forked.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn living_members(mut file: &File, folder: &Path) -> Vec<Member> {
    let mut text = Vec::new();
    let _ = file.read_to_end(&mut text);
    let first = serde_json::Deserializer::from_slice(&text).into_iter::<Vec<Member>>().next();
    let mut members = first.and_then(Result::ok).unwrap_or_default();
    members.retain(|member| File::open(folder.join(&member.journal)).is_ok_and(|journal| !try_lock_shared(&journal)));
    for member in members.iter_mut().filter(|it| it.seen.elapsed().is_ok_and(|silence| silence > LONGEST_SILENCE)) {
        member.claims.clear();
    }
    members
}
