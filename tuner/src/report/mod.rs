//! From run directories to what `loopsmith_reports` makes of them: pages, tables and the terminal's summary.

mod reading;
pub mod tables;
mod terminal;

pub use reading::{read_run, read_run_without_trials};
pub use terminal::summary_lines;

use crate::output::Output;
use crate::store::{REPORT, Roster, note_inputs_of};
use anyhow::{Context, Result};
use loopsmith_reports::{Analysis, run_page};
use std::path::Path;

/// Writes the page of the run in `path` there, or else to `output`, and returns its summary for the terminal.
pub fn write_report(path: &Path, output: Option<&Path>) -> Result<String> {
    let (run, own) = (read_run(path)?, path.join(REPORT));
    let analysis = Analysis::of(&run.trials);
    let page = run_page(&run, &analysis);
    // A worker that joins clears temporary files away, unless the directory is locked.
    let roster = output.is_none().then(|| Roster::lock(path)).transpose();
    let _roster =
        roster.context("the page cannot be written to the run directory; `tune report -o` puts it elsewhere")?;
    note_inputs_of(path);
    Output::typed_or(output, &own, page.as_bytes()).write()?;
    Ok(summary_lines(&run, path, &analysis.leaders(), Some(output.unwrap_or(&own))))
}
