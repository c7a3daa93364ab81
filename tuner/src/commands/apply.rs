//! `tune apply`: transforms a file by a stored, written or random recipe, and runs nothing.

use super::{automatic_target, load};
use crate::cli::{Apply, TargetChoice};
use crate::files::{is_same_file, read_input, write_atomically};
use crate::recipe_file;
use crate::space::{Space, automatic};
use anyhow::Result;
use loopsmith_engine::{Action, Cause, Code, Generated, Recipe, Target, refuse};
use loopsmith_search::Random;
use rand::SeedableRng;
use std::path::Path;

const MAX_DRAWS: usize = 100;

pub fn run(arguments: &Apply) -> Result<()> {
    let output = &arguments.output;
    if is_same_file(output, &arguments.source.files[0]) {
        refuse!("{} is the input; write the result to another file", output.display());
    }
    let code = match &arguments.recipe {
        Some(path) => from_file(arguments, path)?.code,
        None => at_random(arguments, arguments.random.unwrap_or(0))?.code,
    };
    arguments.header.iter().try_for_each(|path| write_header(code.header.as_bytes(), path))?;
    write_code(&code, output)
}

/// Refuses to replace a header of the user's own.
pub fn write_header(text: &[u8], path: &Path) -> Result<()> {
    let first_line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if path.is_file()
        && !read_input(path, first_line.len()).is_ok_and(|old| old.is_empty() || old.starts_with(first_line))
    {
        refuse!("{} is not a header that `tune` wrote; give --header another name", path.display());
    }
    write_atomically(path, text)
}

/// Writes the drop-in, and its kernels beside it.
pub fn write_code(code: &Code, output: &Path) -> Result<()> {
    let device_output = output.with_extension("cu");
    match &code.cuda {
        Some(_) if *output == device_output => {
            refuse!("-o names the C file, and the .cu file is written beside it; end the name in .c")
        }
        Some(cuda) => write_atomically(&device_output, cuda.export.as_bytes())?,
        None => {}
    }
    write_atomically(output, &code.drop_in)
}

fn asked_target(arguments: &Apply) -> Result<Option<Target>> {
    arguments.generation.target.map(|choice| TargetChoice::fixed(choice).map_or_else(automatic_target, Ok)).transpose()
}

fn from_file(arguments: &Apply, path: &Path) -> Result<Generated> {
    let (file, given, generation) = (recipe_file::load(path)?, arguments.source.kernel()?, &arguments.generation);
    let has_new_flags =
        given.flags.iter().any(|flag| !file.build.as_ref().is_some_and(|build| build.contains(flag.as_str())));
    let (kernel, mut recipe) = (file.adopt(given), file.recipe());
    recipe.target = asked_target(arguments)?.unwrap_or(recipe.target);
    recipe.exact |= generation.exact;
    let is_as_stored = file.target == Some(recipe.target) && recipe.exact == file.exact && generation.arch.is_none();
    if file.build.is_none() || has_new_flags || !is_as_stored {
        recipe.build = kernel.build_line(recipe.target, recipe.exact, generation.arch()?);
    }
    for step in &mut recipe.steps {
        if let Action::Schedule { isl, .. } = &mut step.action {
            isl.extend(generation.isl_options()?);
        }
    }
    (recipe.context, recipe.sizes) = (generation.ctx.clone().or(recipe.context), generation.sizes.clone());
    let mut program = load(&kernel)?;
    if let Some(narrowed) = file.without_new_functions(&kernel, &program) {
        eprintln!(
            "note: the recipe is for {}, and the loops of other functions are left as they are",
            narrowed.function.as_deref().unwrap_or_default()
        );
        program = narrowed.load()?;
    }
    Ok(file.generate(&program, &recipe, generation.machine()?)?)
}

fn at_random(arguments: &Apply, seed: u64) -> Result<Generated> {
    let (kernel, generation) = (arguments.source.kernel()?, &arguments.generation);
    let (program, target) = (load(&kernel)?, asked_target(arguments)?.map_or_else(automatic_target, Ok)?);
    let (root, blank) = (automatic::node(&program, target)?, generation.blank(&kernel, target, generation.arch()?));
    let (mut space, mut random) = (Space::read(&root, &root, target)?, Random::seed_from_u64(seed));
    space.isl = generation.isl_options()?;
    let mut draws = 0;
    loop {
        let point = space.any_point(&mut random)?;
        draws += 1;
        match program
            .generate(&Recipe { steps: space.instantiate(&point)?.steps, ..blank.clone() }, generation.machine()?)
        {
            Err(error) if error.cause != Cause::Internal && draws < MAX_DRAWS => {}
            result => return Ok(result?),
        }
    }
}
