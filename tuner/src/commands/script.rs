//! `tune script`.

use crate::cli::ScriptArguments;
use crate::files::read_input;
use crate::output::{Output, write_all};
use crate::recipe_file::{self, Origin};
use crate::script::Session;
use crate::space::at_step;
use anyhow::Result;
use loopsmith_engine::{Error, Generated, MAX_BYTES, Recipe};
use serde_json::Value;
use std::path::{Path, PathBuf};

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
        return Output::typed(path, &serde_json::to_vec(&(session.into_outcome(), refusal))?).write();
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
    let extension = session.kernel.language().extension();
    let (typed, default) =
        (arguments.output.as_ref().or(session.destination.as_ref()), format!("{}.tuned.{extension}", stem.display()));
    let (typed, default) = (typed.map(PathBuf::as_path), Path::new(&default));
    let (recipe, places) = session.recipe(generation.arch()?);
    let Some(program) = session.program() else {
        return Output::typed_or(typed, default, &read_input(source, MAX_BYTES)?).write();
    };
    let Generated { code, recipe, .. } =
        program.generate(&recipe, generation.machine()?).map_err(|error| at_step(error, &places))?;
    let named = typed.unwrap_or(default);
    let mut files = vec![(named.to_owned(), &code.drop_in[..])];
    if let Some(cuda) = &code.cuda {
        files.push((named.with_extension("cu"), cuda.export.as_bytes()));
        if files[1].0 == named {
            files[0].0.set_extension(extension);
        }
    }
    let mut outputs: Vec<Output> =
        files.iter().map(|(path, bytes)| Output::typed_or(typed.filter(|it| it == path), path, bytes)).collect();
    let text = recipe_file::to_text(&recipe, &session.kernel, &Origin::of(program));
    outputs.extend(arguments.recipe.iter().map(|path| Output::typed(path, text.as_bytes())));
    write_all(&outputs)?;
    eprintln!("wrote {}", Vec::from_iter(files.iter().map(|(path, _)| path.display().to_string())).join(" and "));
    Ok(())
}
