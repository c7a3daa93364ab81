//! `tune export`.

use crate::cli::Format;
use crate::files::write_atomically;
use crate::recipe_file;
use crate::store::{BEST_C, BEST_CUDA, BEST_RECIPE, trials_in};
use anyhow::Result;
use loopsmith_engine::{ppcg_sizes, refuse};
use std::path::Path;

pub fn run(directory: &Path, format: Format, output: Option<&Path>) -> Result<()> {
    let trials = trials_in(directory)?;
    let stored = |name: &str| -> Result<Vec<u8>> {
        if !directory.join(name).exists() {
            refuse!(
                "{} has no {name}: no candidate has passed yet, or the run is for another target",
                directory.display()
            );
        }
        Ok(std::fs::read(directory.join(name))?)
    };
    let bytes = match format {
        Format::Csv => {
            let mut table = Vec::new();
            loopsmith_reports::write_csv(&trials, &mut table)?;
            table
        }
        Format::C => stored(BEST_C)?,
        Format::Cuda => stored(BEST_CUDA)?,
        Format::Recipe => stored(BEST_RECIPE)?,
        Format::Ppcg => {
            stored(BEST_CUDA)?;
            (ppcg_sizes(&recipe_file::load(&directory.join(BEST_RECIPE))?.steps)? + "\n").into_bytes()
        }
    };
    output.map_or_else(|| super::print(&bytes), |path| write_atomically(path, &bytes))
}
