//! `tune script`.

use super::apply::write_code;
use crate::cli::ScriptArguments;
use crate::files::{is_same_file, read_input, write_atomically};
use crate::recipe_file::{self, Origin};
use crate::script::Session;
use crate::space::at_step;
use anyhow::Result;
use loopsmith_engine::{Error, MAX_BYTES, Recipe, refuse};
use serde_json::Value;
use std::path::PathBuf;

pub fn run(arguments: &ScriptArguments) -> Result<()> {
    let (generation, kernel) =
        (&arguments.generation, arguments.compiler.kernel(arguments.kernel.as_slice(), arguments.function.clone())?);
    let target = generation.target.and_then(|choice| choice.fixed()).unwrap_or_default();
    let settings = Recipe { build: String::new(), ..generation.blank(&kernel, target, "") };
    let mut session = Session::new(kernel, settings, generation.machine()?);
    let value = |text: &str| serde_json::from_str(text).unwrap_or(Value::from(text));
    session.values = arguments.set.iter().map(|(name, text)| (name.clone(), value(text))).collect();
    session.is_space = arguments.kernel.is_some();
    let ended = session.run(arguments.script.as_deref());
    if let Some(path) = &arguments.report {
        let refusal = ended.err().map(|error| error.downcast::<Error>()).transpose()?;
        return Ok(std::fs::write(path, serde_json::to_vec(&(session.into_outcome(), refusal))?)?);
    }
    ended?;
    let declared = || session.outcome.parameters.iter().map(|(name, ..)| name);
    if let Some(name) = session.values.keys().find(|name| !declared().any(|own| own == *name)) {
        return Err(Error::unknown("parameter", name, declared()).into());
    }
    write(arguments, &session)
}

fn write(arguments: &ScriptArguments, session: &Session) -> Result<()> {
    let (source, generation) = (&session.kernel.file, &arguments.generation);
    let Some(stem) = source.file_stem() else { return Ok(()) };
    let default = || PathBuf::from(format!("{}.tuned.c", stem.display()));
    let mut output = arguments.output.clone().or(session.destination.clone()).unwrap_or_else(default);
    let (recipe, places) = session.recipe(generation.arch()?);
    let Some(program) = session.program() else {
        return write_atomically(&output, &read_input(source, MAX_BYTES)?);
    };
    let generated = program.generate(&recipe, generation.machine()?).map_err(|error| at_step(error, &places))?;
    if generated.code.cuda.is_some() && output.extension().is_some_and(|it| it == "cu") {
        output.set_extension("c");
    }
    if is_same_file(&output, source) {
        refuse!("{} is the source; give another `destination`, or -o", output.display());
    }
    write_code(&generated.code, &output)?;
    let kernels = generated
        .code
        .cuda
        .as_ref()
        .map_or(String::new(), |_| format!(" and {}", output.with_extension("cu").display()));
    eprintln!("wrote {}{kernels}", output.display());
    let text = recipe_file::to_text(&generated.recipe, &session.kernel, &Origin::of(program));
    arguments.recipe.iter().try_for_each(|path| write_atomically(path, text.as_bytes()))
}
