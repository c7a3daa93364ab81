//! One file for each thing that `tune` can be asked to do.

mod apply;
mod count;
mod devices;
mod doctor;
mod export;
mod inspect;
mod jobs;
mod regenerate;
mod replay;
mod report;
mod script;
mod search;
mod setup;
mod slurm;
mod status;
mod worker;

use crate::cli::{Cli, Command, Generation, Source, TargetChoice};
use crate::deadline::watch_this_thread;
use crate::device::{DEFAULT_ARCH, gpu};
use crate::files::is_disk_full;
use crate::kernel::Kernel;
use crate::machine::this_machine;
use crate::space::automatic::Automatic;
use crate::store::Invocation;
use crate::worker::{Reply, Request, Worker, serve};
use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use loopsmith_engine::{Error, Gpu, Machine, Program, Recipe, Target};
use loopsmith_reports::Outcome;
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

const GPU_PROBE_SECONDS: f64 = 60.0;
const INTERRUPTED: &str = "interrupted; the same command goes on from here";

pub fn run(cli: Cli) -> Result<()> {
    let advice = "the disk is full; make room, and the same command goes on with every trial so far";
    let searches = matches!(cli.command, None | Some(Command::Jobs(_) | Command::Worker { .. }));
    if !matches!(cli.command, Some(Command::Sweep)) {
        watch_this_thread(matches!(cli.command, Some(Command::Serve)))?;
    }
    dispatch(cli).map_err(|error| if searches && is_disk_full(&error) { error.context(advice) } else { error })
}

fn dispatch(cli: Cli) -> Result<()> {
    match cli.command {
        None => refuse_misspelt_command(&cli.search.source.files[0]).and_then(|()| search::run(&cli.search)),
        Some(Command::Apply(arguments)) => apply::run(&arguments),
        Some(Command::Script(arguments)) => script::run(&arguments),
        Some(Command::Inspect { source, json, target, portable }) => {
            inspect::run(&source, json, target, if portable { Machine::default() } else { this_machine() })
        }
        Some(Command::Space { source, target }) => print_space(&source, target),
        Some(Command::Export(arguments)) => export::run(&arguments),
        Some(Command::Report { directories, output }) => report::run(&directories, output.as_deref()),
        Some(Command::Count { space, size }) => count::run(&space, &size),
        Some(Command::Replay(arguments)) => replay::run(&arguments),
        Some(Command::Doctor { cc }) => doctor::run(&cc),
        Some(Command::Schema { file }) => print(format!("{:#}\n", file.whole())),
        Some(Command::Completions { shell }) => print_completions(shell),
        Some(Command::Jobs(arguments)) => jobs::run(&arguments),
        Some(Command::Status { directory }) => status::run(&directory),
        Some(Command::Worker { directory, builders }) => worker::run(&directory, builders),
        Some(Command::Serve) => serve(),
        Some(Command::Emulate { library }) => crate::device::emulator::run_library(&library),
        Some(Command::Read) => crate::clang::serve(),
        Some(Command::Sweep) => crate::scratch::sweep(),
    }
}

fn print(text: impl AsRef<[u8]>) -> Result<()> {
    Ok(std::io::stdout().write_all(text.as_ref())?)
}

/// A first word that is no file and has no ending was meant as a command.
fn refuse_misspelt_command(word: &Path) -> Result<()> {
    let Some(name) = word.to_str().filter(|name| !word.exists() && !name.contains(['.', '/'])) else { return Ok(()) };
    let command = Cli::command();
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name());
    Err(Error::unknown("command", name, shown).into())
}

/// The command that was given for the directory `path`, read where it was given.
fn follow(command: &Invocation, path: &Path) -> Result<Cli> {
    std::env::set_current_dir(&command.directory)
        .with_context(|| format!("cannot enter {}, where the command was given", command.directory.display()))?;
    let unreadable = |why| Error::refused(format!("{}: its command cannot be followed: {why}", path.display()));
    let mut cli = Cli::try_parse_from(&command.arguments).map_err(unreadable)?;
    cli.search.edition = command.edition;
    Ok(cli)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tune", &mut text);
    print(text)
}

fn print_space(source: &Source, target: TargetChoice) -> Result<()> {
    let blank = Recipe { target: target.fixed().map_or_else(automatic_target, Ok)?, ..Recipe::default() };
    print(Automatic::of(&load(&source.kernel()?)?, &blank, this_machine(), false)?.to_string())
}

/// Reads the kernel, and tells the user which of its loops are left alone.
fn load(kernel: &Kernel) -> Result<Program> {
    let program = kernel.load().map_err(|error| match error.downcast::<Error>() {
        Ok(error) if kernel.more_files.is_empty() => error.into(),
        Ok(error) => {
            Error { message: format!("{}\nonly the first file is searched for loops", error.message), ..error }.into()
        }
        Err(other) => other,
    })?;
    program.notes.iter().for_each(|note| eprintln!("note: {note}"));
    Ok(program)
}

/// A worker asks, since a sick driver can hang. `gpu` is the only one that it is to see.
fn ask_driver(request: &Request, gpu: Option<&str>) -> Result<Result<Reply, String>> {
    let mut worker = Worker::new(None, None);
    worker.gpu = gpu;
    Ok(worker.ask(request, GPU_PROBE_SECONDS, Outcome::Runtime)?.map_err(|failure| failure.error.message))
}

/// That GPU or else the first, or why there is none.
fn find_gpu(gpu: Option<&str>) -> Result<Result<gpu::Description, String>> {
    Ok(ask_driver(&Request::FindGpu, gpu)?.map(|reply| match reply {
        Reply::Gpu(description) => description,
        _ => unreachable!("a worker answers what it is asked"),
    }))
}

fn automatic_target() -> Result<Target> {
    Ok(if find_gpu(None)?.is_ok() { Target::Cuda } else { Target::Cpu })
}

impl Generation {
    fn arch(&self) -> Result<&str> {
        let arch = self.arch.as_deref().unwrap_or(DEFAULT_ARCH);
        Gpu::of_architecture(arch)?;
        Ok(arch)
    }

    /// A recipe without steps.
    fn blank(&self, kernel: &Kernel, target: Target, arch: &str) -> Recipe {
        let (exact, context, sizes) = (self.exact, self.ctx.clone(), self.sizes.clone());
        Recipe { target, exact, build: kernel.build_line(target, exact, arch), context, sizes, ..Recipe::default() }
    }

    /// This machine, with the limits of `--arch` for its GPU.
    fn machine(&self) -> Result<Machine> {
        Ok(Machine { gpu: Gpu::of_architecture(self.arch()?)?, ..this_machine() })
    }

    fn isl_options(&self) -> Result<BTreeMap<String, Value>> {
        let options = self.isl.iter().map(|(name, value)| (name.clone(), Value::from(value.as_str()))).collect();
        loopsmith_engine::check_isl_options(&options)?;
        Ok(options)
    }
}
