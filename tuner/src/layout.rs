//! The names of the files in a run directory, and in that of a job file.

use crate::files::directory_of;
use std::path::Path;

pub const MANIFEST: &str = "run.json";
pub const START: &str = "start.json";
pub const SUMMARY: &str = "summary.json";
pub const ROSTER: &str = "workers.json";
pub const FINALS_LOCK: &str = "finals.lock";
/// That of the command itself. Workers have `journal-HOST-N.jsonl`.
pub const JOURNAL: &str = "journal.jsonl";
pub const BEST_C: &str = "best.c";
pub const BEST_CPP: &str = "best.cpp";
pub const BEST_CUDA: &str = "best.cu";
pub const BEST_HEADER: &str = "best.h";
pub const BEST_RECIPE: &str = "best.recipe.yaml";
pub const REPORT: &str = "report.html";

pub const JOBS: &str = "jobs.json";
pub const JOBS_LOCK: &str = "jobs.lock";
pub const TURN_SUFFIX: &str = ".turn";
pub const INDEX: &str = "index.html";

/// The name of the drop-in of the run in `folder`.
pub fn drop_in_name(folder: &Path) -> &'static str {
    if folder.join(BEST_CPP).exists() { BEST_CPP } else { BEST_C }
}

pub fn is_journal(name: &str) -> bool {
    name == JOURNAL || (name.starts_with("journal-") && name.ends_with(".jsonl"))
}

/// Whether `path` has a name that the run or the job in its folder keeps for itself. Pages are not among those, since
/// they can be made again.
pub fn is_reserved(path: &Path) -> bool {
    let (name, folder) = (path.file_name().unwrap_or_default().to_string_lossy(), directory_of(path));
    let of_run = [MANIFEST, START, SUMMARY, ROSTER, FINALS_LOCK, BEST_C, BEST_CPP, BEST_CUDA, BEST_HEADER, BEST_RECIPE];
    if of_run.contains(&&*name) || is_journal(&name) {
        folder.join(MANIFEST).exists()
    } else {
        (name == JOBS || name == JOBS_LOCK || name.ends_with(TURN_SUFFIX)) && folder.join(JOBS).exists()
    }
}
