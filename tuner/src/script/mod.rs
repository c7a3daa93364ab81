//! Runs a CHiLL script. The commands that name files and loops are here, and those that transform are the engine's.

pub mod export;
mod lua;
mod python;

use crate::files::{directory_of, read_text};
use crate::kernel::Kernel;
use crate::output::Output;
use loopsmith_engine::{
    Action, Cause, Error, Machine, Place, Precision, Program, Recipe, Result, Step, Target, refuse,
};
use loopsmith_script::{Arguments, Script};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

pub const MAX_MEBIBYTES: usize = 16;
const PROMPT: &str = "<prompt>";
const OWN_COMMANDS: [&str; 9] =
    ["source", "procedure", "destination", "loop", "read_IR", "init", "settings", "parameter", "data"];

/// What a script has come to.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Each with its line.
    pub steps: Vec<(usize, Step)>,
    pub function: Option<String>,
    pub loops: Vec<[usize; 2]>,
    pub is_for_cuda: bool,
    /// For each parameter, its choices and its line.
    pub parameters: Vec<(String, Value, usize)>,
    /// Keys of a space that describe the data, each with its line.
    pub data: Vec<(String, Value, usize)>,
}

pub struct Session {
    /// Its `file` is empty until a command names the source.
    pub kernel: Kernel,
    /// The source is the one to tune, whatever the script says.
    pub is_space: bool,
    pub values: Map<String, Value>,
    /// A recipe without steps. Its `build` is empty unless the script gives one.
    pub settings: Recipe,
    pub destination: Option<PathBuf>,
    pub outcome: Outcome,
    file: String,
    machine: Machine,
    /// The selected loops, or why they cannot be transformed.
    current: Option<Result<Script<'static>>>,
    program: Option<&'static Program>,
    has_named_levels: bool,
}

pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "py" || it == "lua")
}

fn command_names() -> impl Iterator<Item = &'static str> {
    OWN_COMMANDS.into_iter().chain(loopsmith_script::OBJECT_COMMANDS).chain(Script::command_names())
}

fn constants() -> Value {
    json!({"strided": 0, "counted": 1, "global": 0, "shared": 1, "textured": 2, "sync": 1, "C": "C", "dest": "C", "VERSION": env!("CARGO_PKG_VERSION")})
}

fn as_engine_error(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|other| Error::internal(format!("{other:#}")))
}

impl Session {
    pub fn new(kernel: Kernel, settings: Recipe, machine: Machine) -> Session {
        let (values, destination, outcome, current, program, is_space, has_named_levels) = Default::default();
        Session {
            kernel,
            is_space,
            values,
            settings,
            destination,
            outcome,
            file: PROMPT.to_owned(),
            machine,
            current,
            program,
            has_named_levels,
        }
    }

    /// Runs the script at `path`, or else a prompt, and leaves all steps in `outcome`.
    pub fn run(&mut self, path: Option<&Path>) -> anyhow::Result<()> {
        self.file = path.map_or(PROMPT.to_owned(), |path| path.display().to_string());
        match path.map(|path| read_text(path, MAX_MEBIBYTES)).transpose()? {
            Some(text) if self.file.ends_with(".lua") => lua::run(self, &text)?,
            _ => python::run(self, path)?,
        }
        Ok(self.commit()?)
    }

    /// The outcome, also of a script that has failed.
    pub fn into_outcome(self) -> Outcome {
        let is_for_cuda = self.has_named_levels || self.settings.target == Target::Cuda;
        Outcome { function: self.kernel.function, loops: self.kernel.loops, is_for_cuda, ..self.outcome }
    }

    pub fn place(&self, line: usize) -> Place {
        Place { file: self.file.clone(), line }
    }

    /// The program that the steps are for; `None` if no loop can be transformed or has been asked for.
    pub fn program(&self) -> Option<&'static Program> {
        self.program
    }

    /// The recipe of all steps, with the place of each.
    pub fn recipe(&self, arch: &str) -> (Recipe, Vec<Place>) {
        let (places, steps): (Vec<Place>, Vec<Step>) =
            self.outcome.steps.iter().map(|(line, step)| (self.place(*line), step.clone())).unzip();
        let target = if steps.iter().any(|step| matches!(step.action, Action::Map(_))) {
            Target::Cuda
        } else {
            self.settings.target
        };
        let own = Some(self.settings.build.clone()).filter(|it| !it.is_empty());
        let build = own.unwrap_or_else(|| self.kernel.build_line(target, self.settings.exact, arch));
        (Recipe { target, build, steps, ..self.settings.clone() }, places)
    }

    /// Runs a command of the script's `line`. Returns its value and what it prints.
    fn call(&mut self, name: &str, arguments: Arguments, line: usize) -> Result<(Value, String)> {
        let value = self.dispatch(name, arguments, line).map_err(|error| {
            let cause = error
                .place
                .as_ref()
                .filter(|place| place.file != self.file)
                .map_or(String::new(), |it| format!("{it}: "));
            match error.place.clone().filter(|_| cause.is_empty()) {
                Some(_) => error,
                None => Error {
                    message: format!("{name}: {cause}{}", error.message),
                    place: Some(self.place(line)),
                    ..error
                },
            }
        })?;
        let place = self.place(line);
        let Some(Ok(script)) = &mut self.current else { return Ok((value, String::new())) };
        script.notes.drain(..).for_each(|note| eprintln!("note: {place}: {name}: {note}"));
        Ok((value, std::mem::take(&mut script.output)))
    }

    fn dispatch(&mut self, name: &str, given: Arguments, line: usize) -> Result<Value> {
        if let Some(result) = loopsmith_script::call_on_objects(name, &given) {
            return result;
        }
        match name {
            "source" => self.set_source(given.bind("file")?.get("file")?)?,
            "procedure" => self.set_procedure(given.bind("name")?.get("name")?)?,
            "destination" => self.destination = Some(given.bind("file")?.get("file")?),
            "loop" => {
                let given = given.bind("n m=null")?;
                let first = given.get("n")?;
                self.select([first, given.get::<Option<usize>>("m")?.unwrap_or(first)])?;
            }
            "read_IR" | "init" => {
                let given = given.bind("file procedure n=null")?;
                self.set_source(given.get("file")?)?;
                self.set_procedure(given.get("procedure")?)?;
                self.has_named_levels = true;
                let loops = given.get::<Option<usize>>("n")?.map_or([0, Program::LAST_LOOP], |only| [only, only]);
                self.select(loops)?;
                self.transform("original", Arguments::default(), line)?;
            }
            "settings" => {
                self.set(given.bind("target=null exact=false precision=null context=null flags=[] build=\"\"")?)?
            }
            "parameter" => return self.parameter(given.bind("name choices")?, line),
            "data" => {
                let table = given.listed.first().and_then(Value::as_object).unwrap_or(&given.named);
                self.outcome.data.extend(table.iter().map(|(key, value)| (key.clone(), value.clone(), line)));
            }
            "print_dep_ufs" => {
                let file: PathBuf = given.clone().bind("file private=\"\" reductions=\"\"")?.get("file")?;
                if let (Value::String(text), false) = (self.transform(name, given, line)?, self.is_space) {
                    Output::typed(&file, text.as_bytes())
                        .write()
                        .map_err(|error| Error::refused(format!("{error:#}")))?;
                }
            }
            _ => return self.transform(name, given, line),
        }
        Ok(Value::Null)
    }

    fn transform(&mut self, name: &str, given: Arguments, line: usize) -> Result<Value> {
        if self.current.is_none() {
            self.current = Some(self.open(self.kernel.clone()));
        }
        let place = self.place(line);
        match &mut self.current {
            Some(Ok(script)) => script.call(name, given, line),
            Some(Err(error)) if !Script::is_optional(name) || self.kernel.file.as_os_str().is_empty() => {
                Err(error.clone())
            }
            other => {
                other
                    .iter()
                    .filter_map(|it| it.as_ref().err())
                    .for_each(|why| eprintln!("note: {place}: {name} is skipped: {why}"));
                Ok(Value::Null)
            }
        }
    }

    /// A file is looked for from the working directory, as CHiLL does, and then beside the script.
    fn locate(&self, file: &Path) -> PathBuf {
        Some(directory_of(Path::new(&self.file)).join(file))
            .filter(|beside| !file.exists() && beside.exists())
            .unwrap_or(file.to_owned())
    }

    fn require_no_loops(&mut self) -> Result<()> {
        if self.program.is_some() {
            refuse!("this must come before the first `loop` and the first transformation");
        }
        self.current = None;
        Ok(())
    }

    fn set_source(&mut self, file: PathBuf) -> Result<()> {
        self.require_no_loops()?;
        if !self.is_space {
            crate::files::read_input(&self.locate(&file), 0)?;
            self.kernel.file = self.locate(&file);
        }
        Ok(())
    }

    fn set_procedure(&mut self, name: String) -> Result<()> {
        self.require_no_loops().map(|()| self.kernel.function = Some(name))
    }

    fn set(&mut self, given: Arguments) -> Result<()> {
        self.require_no_loops()?;
        let flags: Vec<String> = given.get("flags")?;
        if let Some(flag) = flags.iter().find(|flag| !crate::kernel::affects_text(flag)) {
            refuse!("`{flag}` is not a -D, -U, -I or -std flag; pass it with --cflags");
        }
        let (exact, precision): (bool, Option<Precision>) = (given.get("exact")?, given.get("precision")?);
        let context = self.settings.context.clone().or(given.get("context")?);
        let (target, build) =
            (given.get::<Option<Target>>("target")?.unwrap_or(self.settings.target), given.get("build")?);
        self.settings =
            Recipe { target, exact: exact || self.settings.exact, precision, context, build, ..self.settings.clone() };
        self.kernel.flags.splice(0..0, flags);
        Ok(())
    }

    /// The first of the choices, unless a value has been set.
    fn parameter(&mut self, given: Arguments, line: usize) -> Result<Value> {
        let (name, choices): (String, Vec<Value>) = (given.get("name")?, given.get("choices")?);
        let Some(first) = choices.first() else { refuse!("`{name}` has no choices") };
        let value = self.values.get(&name).unwrap_or(first).clone();
        match self.outcome.parameters.iter().find(|(own, ..)| *own == name) {
            Some((_, known, _)) if *known != json!(choices) => refuse!("`{name}` has been declared with other choices"),
            Some(_) => {}
            None => self.outcome.parameters.push((name, choices.into(), line)),
        }
        Ok(value)
    }

    fn select(&mut self, loops: [usize; 2]) -> Result<()> {
        self.commit()?;
        let mut kernel = self.kernel.clone();
        kernel.loops.push(loops);
        match self.open(kernel) {
            // Loops that cannot be modelled matter only once a command would change them.
            Err(error) if error.cause != Cause::Refused || error.place.is_none() => Err(error),
            opened => {
                self.current = Some(opened);
                Ok(())
            }
        }
    }

    /// Reads `kernel` for work on the last of its selections, or without any on the first region that it has.
    fn open(&mut self, kernel: Kernel) -> Result<Script<'static>> {
        if kernel.file.as_os_str().is_empty() {
            refuse!("there is no source yet; start with source(\"FILE.c\")");
        }
        // A script selects few loops, and its process ends with it.
        let program: &'static Program = Box::leak(Box::new(kernel.load().map_err(as_engine_error)?));
        let region = kernel.loops.len().saturating_sub(1);
        let mut script = Script::new(program, region, &self.settings, self.machine, &self.outcome.steps)?;
        (script.has_named_levels, script.is_selected) = (self.has_named_levels, !kernel.loops.is_empty());
        (self.kernel, self.program) = (kernel, Some(program));
        Ok(script)
    }

    fn commit(&mut self) -> Result<()> {
        if let Some(Ok(script)) = &self.current {
            self.outcome.steps =
                script.steps().map_err(|error| Error { place: Some(self.place(error.step.unwrap_or(1))), ..error })?;
        }
        Ok(())
    }
}
