//! `tune apply`: transforms a file by a stored, written or random recipe, and runs nothing.

use super::{automatic_target, load};
use crate::cli::{Apply, TargetChoice};
use crate::output::{Output, write_all};
use crate::recipe_file;
use crate::space::automatic::Automatic;
use anyhow::Result;
use loopsmith_engine::{Action, Cause, Generated, Program, Recipe, Target, refuse};
use loopsmith_search::Random;
use rand::SeedableRng;
use std::path::Path;

const MAX_DRAWS: usize = 100;

pub fn run(arguments: &Apply) -> Result<()> {
    let code = match &arguments.recipe {
        Some(path) => from_file(arguments, path)?.code,
        None => at_random(arguments, arguments.random.unwrap_or(0))?.code,
    };
    let mut outputs = vec![Output::typed(&arguments.output, &code.drop_in)];
    if let Some(cuda) = &code.cuda {
        let beside = arguments.output.with_extension("cu");
        if beside == arguments.output {
            refuse!("-o names the C file, and the .cu file is written beside it; end the name in .c or .cpp");
        }
        outputs.insert(0, Output::implied(&beside, cuda.export.as_bytes()));
    }
    outputs.extend(arguments.header.iter().map(|path| Output::header(path, code.header.as_bytes())));
    write_all(&outputs)
}

fn warn_of_hopeless_guards(program: &Program) {
    for region in &program.regions {
        if let Some(cause) = region.hopeless_guard() {
            eprintln!(
                "warning: {}: at any but the smallest sizes the original loops will run, since {cause}; keep each \
                 subscript within its row, or mark only the loops inside",
                region.place
            );
        }
    }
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
    warn_of_hopeless_guards(&program);
    if let Some(complaint) = kernel.complaint_about_standard() {
        eprintln!("warning: {complaint}");
    }
    match (file.generate(&program, &recipe, generation.machine()?), kernel.without_main(&program)) {
        (Err(error), Some(narrowed)) if file.regions.is_none() => {
            let generated = file.generate(&narrowed.load()?, &recipe, generation.machine()?).map_err(|_| error)?;
            eprintln!("note: the recipe does not suit the loops of `main`, which are left as they are");
            Ok(generated)
        }
        (result, _) => Ok(result?),
    }
}

fn at_random(arguments: &Apply, seed: u64) -> Result<Generated> {
    let (kernel, generation) = (arguments.source.kernel()?, &arguments.generation);
    let (program, target) = (load(&kernel)?, asked_target(arguments)?.map_or_else(automatic_target, Ok)?);
    warn_of_hopeless_guards(&program);
    let blank = generation.blank(&kernel, target, generation.arch()?);
    let mut space = Automatic::of(&program, &blank, generation.machine()?, false)?.read(None, &blank)?;
    let mut random = Random::seed_from_u64(seed);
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
