//! The run directory. Its files are a stored format: later releases must go on reading each version.
//!
//! Several processes, on several hosts, may share one. Each appends to a journal of its own, and holds the
//! [`Roster`]'s lock while it reads the others' or changes any file.

mod directory;
mod journal;
mod manifest;
mod roster;
mod standings;
mod summary;

pub use crate::layout::{BEST_CUDA, BEST_HEADER, BEST_RECIPE, REPORT, drop_in_name};
pub use directory::{Directory, export_in, note_inputs_of, unlike_runs};
pub use journal::{Journals, Record, trials_in};
pub use manifest::{Environment, Invocation, Manifest, Tailoring};
pub use roster::{Member, Roster};
pub use standings::{LEADERS, Standings, rank};
pub use summary::{Start, standing_summary, summary_in, summary_so_far, write_summary};
