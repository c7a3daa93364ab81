//! `tune report`: the page of a run, the index of a job file's runs, or a comparison.

use super::print;
use crate::jobs::JobDirectory;
use crate::output::Output;
use crate::report::{read_run, write_report};
use crate::store::{note_inputs_of, unlike_runs};
use anyhow::Result;
use loopsmith_engine::refuse;
use loopsmith_reports::Comparison;
use std::path::{Path, PathBuf};

const COMPARISON: &str = "comparison.html";

pub fn run(directories: &[PathBuf], output: Option<&Path>) -> Result<()> {
    let [path] = directories else { return compare(directories, output) };
    if let Some(jobs) = JobDirectory::read(path)? {
        jobs.started_runs(path).try_for_each(|run| write_report(&run, None).map(drop))?;
        return print(jobs.write_index(path, output)?);
    }
    print(write_report(path, output)?)?;
    unlike_runs(path).iter().try_for_each(|run| print(format!("\n{}", write_report(run, None)?)))
}

fn compare(directories: &[PathBuf], output: Option<&Path>) -> Result<()> {
    let read = |path: &PathBuf| match JobDirectory::read(path)? {
        Some(_) => refuse!("{} holds a job file's runs; to compare some, name their directories in it", path.display()),
        None => read_run(path),
    };
    let comparison = Comparison(directories.iter().map(read).collect::<Result<_>>()?);
    directories.iter().for_each(|path| note_inputs_of(path));
    let default = Path::new(COMPARISON);
    Output::typed_or(output, default, comparison.page().as_bytes()).write()?;
    print(format!("{}report: {}\n", comparison.text(), output.unwrap_or(default).display()))
}
