//! CHiLL's commands, as steps of a recipe. `docs/scripts.md` describes them for users.
//!
//! A statement's levels are the loops around its leaves, with the values that CHiLL gives them. What would change those
//! (rebasing, unrolling, mapping and copying) is noted on the levels, and becomes steps only in `finish`.

mod arguments;
mod commands;
mod copies;
mod copy_loops;
mod cuda;
mod finish;
mod grouping;
mod levels;
mod listing;
mod loops;
mod marks;
mod objects;
mod reductions;
mod sparse;
mod spelling;
mod tiling;
mod unrolling;

pub use arguments::Arguments;
pub use spelling::as_commands;

use commands::Check;
use loopsmith_engine::scheduling::{Leaf, Model, Name, Schedule, Transformation, isl};
use loopsmith_engine::{Action, Error, Machine, Memory, Program, Recipe, Result, Step};
use serde_json::Value;
use std::collections::BTreeMap;

/// A script's work on one region. Each step has the script's line as its origin.
#[derive(Clone)]
pub struct Script<'a> {
    program: &'a Program,
    done: Transformation<'a>,
    region: usize,
    /// By the name of its leaf.
    parts: BTreeMap<String, Part>,
    /// How many statement numbers have been given out. One that no part has stands for generated code, or for none.
    count: usize,
    /// The numbers of unrolled bodies, each with that of the statement that it repeats.
    repeats: BTreeMap<usize, usize>,
    /// By number, the copy statements that commands have changed.
    transfers: BTreeMap<usize, copy_loops::Transfer>,
    /// The copies that have become steps, each with the loop that it is at.
    copies_made: Vec<(Name, copies::Staging)>,
    /// The read-only arrays that kernels take from other memory, each with its line.
    placed: Vec<(usize, Name, Memory)>,
    /// Whether the loops between blocks and threads stay around the threads, with barriers.
    has_inner_threads: bool,
    /// Why the schedule has been illegal since some line, whose number is the error's `step`.
    illegal: Option<Error>,
    line: usize,
    /// How many of the steps are those for other regions.
    inherited_steps: usize,
    /// The script is for CUDA-CHiLL.
    pub has_named_levels: bool,
    /// A `step` that names no statement is for this region alone.
    pub is_selected: bool,
    /// What commands have printed, and their remarks, since the caller took them.
    pub output: String,
    pub notes: Vec<String>,
}

/// What a script knows of one leaf.
#[derive(Clone, Default)]
struct Part {
    number: usize,
    /// One for each loop of the leaf.
    levels: Vec<Level>,
    copies: Vec<copies::Staging>,
    /// The statement whose temporary it fills.
    fills: Option<usize>,
}

#[derive(Clone, Default)]
struct Level {
    /// Its name in CUDA-CHiLL; empty for a dummy level.
    label: String,
    is_control: bool,
    /// In the code it counts from 0 in steps of 1.
    is_rebased: bool,
    /// Each with its line.
    marks: Vec<(usize, Mark)>,
}

#[derive(Clone, PartialEq)]
enum Mark {
    Unroll {
        factor: i64,
        jams: bool,
    },
    Parallel {
        dynamic: bool,
    },
    Pragma(String),
    Prefetch {
        array: Name,
        ahead: i64,
        locality: Option<i64>,
    },
    /// Neighbouring threads combine their updates of one element.
    Segmented,
    /// The level has the name of a block or thread index.
    Mapped,
}

impl<'a> Script<'a> {
    /// `settings` is a recipe without steps, and `earlier` has the steps for other regions, each with its line.
    pub fn new(
        program: &'a Program,
        region: usize,
        settings: &Recipe,
        machine: Machine,
        earlier: &[(usize, Step)],
    ) -> Result<Self> {
        isl::stage("applying the script", &program.regions[region].place, || {
            let mut done = Transformation::new(program, settings, machine)?;
            earlier.iter().try_for_each(|(line, step)| done.push(*line, step))?;
            let (parts, repeats, transfers, copies_made, placed, output, notes) = Default::default();
            let (has_inner_threads, has_named_levels, is_selected) = Default::default();
            let mut script = Script {
                program,
                done,
                region,
                parts,
                count: 0,
                repeats,
                transfers,
                copies_made,
                placed,
                has_inner_threads,
                illegal: None,
                line: 0,
                inherited_steps: earlier.len(),
                has_named_levels,
                is_selected,
                output,
                notes,
            };
            script.number_statements();
            Ok(script)
        })
    }

    /// Those of the commands that work on a region.
    pub fn command_names() -> impl Iterator<Item = &'static str> {
        commands::COMMANDS.iter().map(|command| command.name)
    }

    /// Whether the command asks for no change, so that a script can go on without it.
    pub fn is_optional(name: &str) -> bool {
        name.starts_with("print_") || ["original", "known", "effort"].contains(&name)
    }

    /// Runs a command. If it fails, nothing has changed.
    pub fn call(&mut self, name: &str, arguments: Arguments, line: usize) -> Result<Value> {
        let Some(command) = commands::COMMANDS.iter().find(|command| command.name == name) else {
            return Err(Error::unknown("command", name, Script::command_names()));
        };
        let (mut arguments, mut next) = (arguments.bind(command.parameters)?, Script { line, ..self.clone() });
        let value = self.in_stage(|| {
            let value = if next.change_copy_statement(name, &mut arguments)? {
                Value::Null
            } else if command.check != Check::Never && arguments.get("s").is_ok_and(|it| next.is_generated(it)) {
                next.notes.push("that statement is empty, or is code that this command cannot change".to_owned());
                return Ok(Value::Null);
            } else {
                if command.check != Check::Never && name != "step" {
                    next.restore_strides()?;
                }
                (command.run)(&mut next, &arguments)?
            };
            if command.check != Check::Never {
                next.check(command.check == Check::Now)?;
            }
            Ok(value)
        })?;
        *self = next;
        Ok(value)
    }

    /// All steps so far, each with its line. An error has the line to blame as its `step`.
    pub fn steps(&self) -> Result<Vec<(usize, Step)>> {
        self.illegal.clone().map_or_else(|| self.in_stage(|| Ok(self.finish()?.done.resolved)), Err)
    }

    fn in_stage<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        isl::stage("applying the script", &self.program.regions[self.region].place, work)
    }

    fn model(&self) -> &Model {
        self.done.rules(self.region).model
    }

    fn schedule(&self) -> &Schedule {
        &self.done.schedules[self.region]
    }

    /// Applies a step to `leaves`. Pieces that it makes inherit what is known of their statement.
    fn apply(&mut self, action: Action, leaves: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut within: Vec<String> = leaves.into_iter().map(|at| self.schedule().leaves[at].name.clone()).collect();
        if within.is_empty() {
            return Ok(());
        } else if within.len() == self.schedule().leaves.len() {
            within = vec![self.program.regions[self.region].name.clone()];
        }
        let line = self.line;
        self.done.push(line, &Step { action, within }).map_err(|error| error.in_step(line))?;
        self.adopt_pieces();
        Ok(())
    }

    fn adopt_pieces(&mut self) {
        let part = |leaf: &Leaf| {
            let whole = self
                .parts
                .iter()
                .find(|(name, _)| leaf.is_called(name) || name.trim_end_matches(['a', 'b']) == leaf.name);
            (leaf.name.clone(), whole.map(|(_, part)| part.clone()).unwrap_or_default())
        };
        self.parts = self.schedule().leaves.iter().map(part).collect();
    }
}

/// Runs one of the commands on sets and maps that need no region; `None` if `name` is none of them.
pub fn call_on_objects(name: &str, arguments: &Arguments) -> Option<Result<Value>> {
    objects::call(name, arguments.clone())
}

/// The names for [`call_on_objects`].
pub const OBJECT_COMMANDS: [&str; 3] = ["isl", "isl_operation", "dependences"];

/// The methods of a set or a map.
pub fn object_operations() -> Vec<&'static str> {
    isl::operation_names()
}
