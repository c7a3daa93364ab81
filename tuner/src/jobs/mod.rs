//! Job files: many runs under one budget. Each run has a directory and a process of its own.

mod directory;
mod dispatch;
mod file;
mod joining;
mod turns;

pub use directory::JobDirectory;
pub use dispatch::export_dispatchers;
pub use file::JobFile;
pub use turns::{Allowance, take_turns};
