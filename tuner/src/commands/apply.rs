//! `tune apply`: transforms a file by a stored, written or random recipe, and runs nothing.

use super::{automatic_target, load};
use crate::cli::{Apply, TargetChoice};
use crate::files::write_atomically;

use crate::recipe_file;
use crate::space::{Space, at_step, automatic};
use anyhow::Result;
use loopsmith_engine::{Action, Cause, Code, Generated, Recipe, Target, refuse};
use loopsmith_search::Random;
use rand::SeedableRng;
use std::path::Path;

const MAX_DRAWS: usize = 100;

pub fn run(arguments: &Apply) -> Result<()> {
    let output = &arguments.output;
    if output
        .canonicalize()
        .is_ok_and(|output| arguments.source.files[0].canonicalize().is_ok_and(|input| input == output))
    {
        refuse!("{} is the input; write the result to another file", output.display());
    }
    let code = match &arguments.recipe {
        Some(path) => from_file(arguments, path)?.code,
        None => at_random(arguments, arguments.random.unwrap_or(0))?.code,
    };
    write_code(&code, output)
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
    let (mut file, mut kernel, generation) =
        (recipe_file::load(path)?, arguments.source.kernel()?, &arguments.generation);
    let has_new_flags =
        kernel.flags.iter().any(|flag| !file.build.as_ref().is_some_and(|build| build.contains(flag.as_str())));
    file.flags.retain(|flag| !kernel.flags.contains(flag));
    kernel.flags.splice(0..0, file.flags);
    (kernel.function, kernel.loops) = (kernel.function.or(file.function), file.loops);
    let maps = file.steps.iter().any(|step| matches!(step.action, Action::Map { .. }));
    let target = asked_target(arguments)?.or(file.target).unwrap_or(if maps { Target::Cuda } else { Target::Cpu });
    let exact = file.exact || generation.exact;
    let is_as_stored =
        !has_new_flags && file.target == Some(target) && exact == file.exact && generation.arch.is_none();
    let build = file.build.filter(|_| is_as_stored).unwrap_or(kernel.build_line(target, exact, generation.arch()?));
    for step in &mut file.steps {
        if let Action::Schedule { isl, .. } = &mut step.action {
            isl.extend(generation.isl_options()?);
        }
    }
    let (context, sizes) = (generation.ctx.clone().or(file.context), generation.sizes.clone());
    let recipe = Recipe { target, exact, precision: file.precision, context, sizes, build, steps: file.steps };
    let generated = load(&kernel)?.generate(&recipe, generation.machine()?);
    Ok(generated.map_err(|error| at_step(error, &file.places))?)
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
