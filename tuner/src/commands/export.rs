//! `tune export`.

use crate::cli::{Cli, Format};
use crate::files::write_atomically;
use crate::kernel::Kernel;
use crate::recipe_file;
use crate::script;
use crate::store::{BEST_C, BEST_CUDA, BEST_RECIPE, Manifest, trials_in};
use anyhow::Result;
use clap::Parser;
use loopsmith_engine::{Recipe, ppcg_sizes, refuse};
use std::path::Path;

pub fn run(directory: &Path, format: Format, output: Option<&Path>) -> Result<()> {
    let (trials, output) = (trials_in(directory)?, output.map(std::path::absolute).transpose()?);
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
        Format::Chill => {
            stored(BEST_RECIPE)?;
            as_script(directory)?.into_bytes()
        }
        Format::Ppcg => {
            stored(BEST_CUDA)?;
            (ppcg_sizes(&recipe_file::load(&directory.join(BEST_RECIPE))?.steps)? + "\n").into_bytes()
        }
    };
    output.map_or_else(|| super::print(&bytes), |path| write_atomically(&path, &bytes))
}

/// The kernel is read again, from where the run's command had it.
fn as_script(directory: &Path) -> Result<String> {
    let file = recipe_file::load(&directory.join(BEST_RECIPE))?;
    let Some(command) = Manifest::read(directory)?.command else {
        refuse!("{} does not record its kernel; run its command again, which finds it finished", directory.display());
    };
    std::env::set_current_dir(&command.directory)?;
    let search = Cli::try_parse_from(command.arguments)?.search;
    let kernel = search.source.kernel()?;
    let kernel =
        Kernel { file: std::path::absolute(&kernel.file)?, function: file.function, loops: file.loops, ..kernel };
    let (target, build) = (file.target.unwrap_or_default(), file.build.unwrap_or_default());
    let recipe = Recipe {
        target,
        exact: file.exact,
        precision: file.precision,
        context: file.context,
        sizes: None,
        build,
        steps: file.steps,
    };
    script::export::text(&kernel, &file.flags, &recipe, search.generation.machine()?)
}
