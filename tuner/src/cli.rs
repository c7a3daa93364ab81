//! The command line.

mod examples;
mod strategy;
mod values;

pub use values::{Cache, Devices, Objective, clock_time, duration};

use crate::fault::Fault;

use crate::kernel::{Kernel, language_of};
use crate::schema::Schema;
use loopsmith_engine::syntax::Language;

use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand, ValueEnum};
use loopsmith_engine::Target;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use strategy::StrategyOptions;
use values::{Words, devices, memory, pair, words};

pub const DEFAULT_BUDGET: Duration = Duration::from_secs(60);

/// Searches transformations of a C loop nest, and exports the fastest correct one as C or CUDA.
#[derive(Parser)]
#[command(name = "tune", version, after_help = examples::SEARCH)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub search: Search,
}

#[derive(Subcommand)]
pub enum Command {
    /// Transform a file by a recipe, without running it
    #[command(after_help = examples::APPLY)]
    Apply(Apply),
    /// Run a CHiLL or CUDA-CHiLL script, in Python or Lua, or without one a prompt
    #[command(after_help = examples::SCRIPT)]
    Script(ScriptArguments),
    /// Show the regions of a file: loops, accesses, dependences, and the scheme of each nest
    #[command(after_help = examples::INSPECT)]
    Inspect {
        #[command(flatten)]
        source: Source,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// The target for which each nest's scheme is shown; `auto` takes the GPU if there is one
        #[arg(long, value_enum, default_value = "auto")]
        target: TargetChoice,
        /// Plan for a default processor and not for this one, so that tests get the same plans anywhere
        #[arg(long, hide = true)]
        portable: bool,
    },
    /// Print the automatic space as YAML, ready to edit
    #[command(after_help = examples::SPACE)]
    Space {
        #[command(flatten)]
        source: Source,
        /// `auto` takes the GPU if there is one
        #[arg(long, value_enum, default_value = "auto")]
        target: TargetChoice,
    },
    /// Count the points of a space that meet its constraints
    #[command(after_help = examples::COUNT)]
    Count {
        /// A space, or a T1 file
        #[arg(value_name = "S.yaml")]
        space: PathBuf,
        /// The value of a size that the constraints use
        #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = pair::<i64>)]
        size: Vec<(String, i64)>,
    },
    /// Run a strategy against recorded times, and print the rows that it visits
    #[command(after_help = examples::REPLAY)]
    Replay(Replay),
    /// Print the table of trials, or the code or the recipe of one
    #[command(after_help = examples::EXPORT)]
    Export(Export),
    /// Write the page of a run or of a job file's runs, or one that compares several runs
    #[command(after_help = examples::REPORT)]
    Report {
        /// The directory of a run or a job file, or those of several runs
        #[arg(required = true, value_name = "DIR")]
        directories: Vec<PathBuf>,
        /// The page to write [default: DIR/report.html, DIR/index.html for a job file, comparison.html for several]
        #[arg(short, value_name = "OUT.html")]
        output: Option<PathBuf>,
    },
    /// Tune the kernels, sizes and targets that a YAML file lists, under one budget
    #[command(after_help = examples::JOBS)]
    Jobs(Jobs),
    /// Show a running or finished run, or the runs of a job file
    #[command(after_help = examples::STATUS)]
    Status {
        /// The directory of a run or a job file
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Take part in the search that a directory was set up for
    #[command(after_help = examples::WORKER)]
    Worker {
        /// The directory of a run or a job file
        #[arg(value_name = "DIR")]
        directory: PathBuf,
        /// Use one GPU, and build this many candidates at once
        #[arg(long, hide = true)]
        builders: Option<usize>,
    },
    /// Check the compilers, NVRTC and the GPU, and say how to install what is missing
    #[command(after_help = examples::DOCTOR)]
    Doctor {
        /// The C compiler
        #[arg(long, default_value = "cc")]
        cc: String,
    },
    /// Print the JSON Schema of spaces, recipes or job files, for an editor
    #[command(after_help = examples::SCHEMA)]
    Schema { file: Schema },
    /// Print the completions for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Serve a coordinator on standard input and output
    #[command(hide = true)]
    Serve,
    /// Run `loopsmith_main` of a library of kernels, with the emulator as its device
    #[command(hide = true)]
    Emulate { library: PathBuf },
    /// Make a scratch folder, and remove it when standard input ends
    #[command(hide = true)]
    Sweep,
    /// Have libclang parse the text on standard input
    #[command(hide = true)]
    Read,
}

/// The C to read, and how to compile it.
#[derive(Args, Clone)]
pub struct Source {
    /// The file with the loops, then any others that its program needs
    #[arg(required = true, value_name = "FILE.c")]
    pub files: Vec<PathBuf>,
    /// Look for regions in these functions alone
    #[arg(long, value_name = "NAME[,…]")]
    pub function: Option<String>,
    #[command(flatten)]
    pub compiler: Compiler,
}

#[derive(Args, Clone)]
pub struct Compiler {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Search this directory for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<String>,
    /// Link the program with this library
    #[arg(short = 'l', value_name = "LIBRARY")]
    pub libraries: Vec<String>,
    /// The compiler; for a C++ file, `cc` stands for `c++`
    #[arg(long, default_value = "cc")]
    pub cc: String,
    /// More flags for the compiler, after Loopsmith's own
    #[arg(long, allow_hyphen_values = true, value_name = "FLAGS")]
    pub cflags: Option<String>,
}

/// How to generate code.
#[derive(Args)]
pub struct Generation {
    /// `auto` takes the GPU if there is one
    #[arg(long, value_enum)]
    pub target: Option<TargetChoice>,
    /// Keep the original's rounding: no reordered sums and no fused multiply-adds
    #[arg(long)]
    pub exact: bool,
    /// The GPU architecture when there is no GPU to ask [default: sm_90]
    #[arg(long, value_name = "sm_NN")]
    pub arch: Option<String>,
    /// Set an option of isl's scheduler in every `schedule` step
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair::<String>)]
    pub isl: Vec<(String, String)>,
    /// Tile, block and grid sizes in PPCG's notation, such as '{kernel[0]->tile[64,64,16]; kernel[i]->block[16,16]}'
    #[arg(long, value_name = "MAP")]
    pub sizes: Option<String>,
    /// Sizes to specialise the code for, in PPCG's notation, such as '[n] -> {: n mod 128 = 0}'
    #[arg(long, value_name = "SET")]
    pub ctx: Option<String>,
}

#[derive(Args)]
pub struct Search {
    /// That of the run whose command this is.
    #[arg(skip)]
    pub edition: loopsmith_engine::Edition,
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub generation: Generation,
    /// The space to search: YAML, a T1 file, or a script in Python or Lua [default: the automatic space]
    #[arg(long, value_name = "S.yaml")]
    pub space: Option<PathBuf>,
    /// The value of a size to tune for
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = pair::<i64>)]
    pub size: Vec<(String, i64)>,
    /// A Matrix Market file, as the input of loops over compressed rows
    #[arg(long, value_name = "FILE.mtx")]
    pub matrix: Option<PathBuf>,
    /// The run's total time, such as 90s or 8h [default: 60s, unless --trials or --until is given]
    #[arg(long, value_parser = duration)]
    pub budget: Option<Duration>,
    /// Be done when the local time next is this, such as 07:00
    #[arg(long, value_name = "HH:MM", value_parser = clock_time)]
    pub until: Option<SystemTime>,
    #[command(flatten)]
    pub strategy: StrategyOptions,
    /// The longest that one call of a candidate may take [default: from the first times measured]
    #[arg(long, value_parser = duration)]
    pub timeout: Option<Duration>,
    /// The most memory that a build or a candidate may take, such as 8G [default: 4G, and more for large arrays]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    pub memory: Option<u64>,
    /// The CPU threads that candidates run on [default: OMP_NUM_THREADS, or all that this process may use]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// On a GPU, minimise the time of the kernels or of the whole call with its transfers
    #[arg(long, value_enum, default_value = "kernel")]
    pub objective: Objective,
    /// Whether caches are emptied before each timed call
    #[arg(long, value_enum, default_value = "warm")]
    pub cache: Cache,
    /// Build and check candidates without timing them; CUDA runs in the emulator if there is no GPU
    #[arg(long)]
    pub check_only: bool,
    /// After the finals, check and time what this shell command makes of the original: from peer.c, a library peer.so
    #[arg(long, value_name = "NAME=COMMAND", value_parser = pair::<String>)]
    pub peer: Vec<(String, String)>,
    /// The run directory [default: NAME-TARGET-HASH.tune]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub placement: Placement,
    /// Plant these faults in the first candidates, one each
    #[arg(long, hide = true, value_enum, value_delimiter = ',')]
    pub inject: Vec<Fault>,
    /// What the program's `main` reads from standard input
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// Arguments for the program's `main`, which is run to capture the inputs
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<String>,
}

/// Where the search runs.
#[derive(Args)]
pub struct Placement {
    /// A worker for each of these GPUs, counted among the visible ones: 0,1,2,3 or all
    #[arg(long, value_name = "LIST", value_parser = devices)]
    pub devices: Option<Devices>,
    /// Submit this many workers to Slurm, and return
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub slurm: Option<u32>,
    /// Options for sbatch, such as '--gres=gpu:1 --time=8:00:00'
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, requires = "slurm", value_parser = words)]
    pub sbatch: Vec<Words>,
    /// Only set the directory up, for `tune worker` under another launcher
    #[arg(long, conflicts_with = "slurm")]
    pub prepare: bool,
}

#[derive(Args)]
pub struct Jobs {
    /// The job file
    #[arg(value_name = "JOBS.yaml")]
    pub file: PathBuf,
    /// The total time, in place of the file's
    #[arg(long, value_parser = duration)]
    pub budget: Option<Duration>,
    /// Be done when the local time next is this, such as 07:00
    #[arg(long, value_name = "HH:MM", value_parser = clock_time)]
    pub until: Option<SystemTime>,
    /// The directory for all runs [default: JOBS.tune]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub placement: Placement,
}

#[derive(Args)]
pub struct Replay {
    /// A CSV file with a `time_ms` column, a Kernel Tuner cache file, a T4 file or a run directory
    pub table: PathBuf,
    #[command(flatten)]
    pub strategy: StrategyOptions,
    /// How many rows are chosen before their times are seen, as by that many workers
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    pub batch: u8,
}

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub generation: Generation,
    /// The recipe, such as the best.recipe.yaml of a run
    #[arg(long, value_name = "R.yaml", required_unless_present = "random", conflicts_with = "random")]
    pub recipe: Option<PathBuf>,
    /// Draw a legal recipe from the automatic space
    #[arg(long, value_name = "SEED")]
    pub random: Option<u64>,
    /// The C file to write; for CUDA a .cu file is written beside it
    #[arg(short, value_name = "OUT.c")]
    pub output: PathBuf,
    /// Also write a header for callers in C and C++
    #[arg(long, value_name = "OUT.h")]
    pub header: Option<PathBuf>,
}

#[derive(Args)]
pub struct Export {
    /// The run directory
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,
    /// What to print
    #[arg(long, value_enum)]
    pub format: Format,
    /// Take this trial, as numbered in the tables, instead of the winner
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub trial: Option<u32>,
    /// Write to this file instead of standard output
    #[arg(short, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Also write a header for callers in C and C++
    #[arg(long, value_name = "OUT.h")]
    pub header: Option<PathBuf>,
    /// The C compiler that reads the kernel where code is generated again; that of the run is never started
    #[arg(long, default_value = "cc")]
    pub cc: String,
    /// The script that was the run's space, to run it again for a trial whose steps are not in the journal
    #[arg(long, value_name = "SCRIPT", requires = "trial")]
    pub space: Option<PathBuf>,
}

#[derive(Args)]
pub struct ScriptArguments {
    /// Lua if its name ends in .lua, and else Python
    pub script: Option<PathBuf>,
    /// The file to write, in place of the script's `destination` [default: SOURCE.tuned.c]
    #[arg(short, value_name = "OUT.c")]
    pub output: Option<PathBuf>,
    /// Also write the steps that the script has come to, for `tune apply`
    #[arg(long, value_name = "R.yaml")]
    pub recipe: Option<PathBuf>,
    /// The value of a `parameter` [default: its first choice]
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair::<String>)]
    pub set: Vec<(String, String)>,
    /// The C file to transform, in place of the script's `source`
    #[arg(long, value_name = "FILE.c")]
    pub kernel: Option<PathBuf>,
    /// The function, if the script names no `procedure`
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Write what the script has come to as JSON, and no code
    #[arg(long, hide = true)]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub compiler: Compiler,
    #[command(flatten)]
    pub generation: Generation,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TargetChoice {
    Auto,
    Cpu,
    #[value(alias = "gpu")]
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A row for each trial
    Csv,
    /// The same table, with typed columns
    Parquet,
    /// The trials as T4 JSON, which Kernel Tuner and others read
    T4,
    /// The drop-in for your file, in C or C++
    #[value(alias = "cpp")]
    C,
    /// The kernels that the drop-in of a CUDA run calls
    Cuda,
    /// The declarations of both
    Header,
    /// The steps, for `tune apply`
    Recipe,
    /// A Python script for `tune script`
    Chill,
    /// The tile, block and grid sizes, for `--sizes`
    Ppcg,
}

impl Cli {
    /// Ends the process if the command line is wrong, or asks for help.
    pub fn read() -> Cli {
        Cli::try_parse().unwrap_or_else(|mut error| {
            let is_for_compiler = |flag: &str| ["-O", "-f", "-m", "-W", "-s", "-g", "-U", "-L"].contains(&flag);
            if matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::String(flag)) if is_for_compiler(flag)) {
                let tip = "the compiler's flags go in --cflags, as in --cflags '-O3 -std=c99'";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        })
    }
}

impl TargetChoice {
    /// `None` for `auto`.
    pub fn fixed(self) -> Option<Target> {
        [None, Some(Target::Cpu), Some(Target::Cuda)][self as usize]
    }
}

impl Search {
    pub fn budget(&self) -> Option<Duration> {
        let has_end = self.strategy.trials.or(self.strategy.patience).is_some() || self.until.is_some();
        self.budget.or((!has_end).then_some(DEFAULT_BUDGET))
    }
}

impl Placement {
    pub fn is_elsewhere(&self) -> bool {
        self.slurm.is_some() || self.prepare
    }
}

impl Source {
    pub fn kernel(&self) -> anyhow::Result<Kernel> {
        self.compiler.kernel(&self.files, self.function.clone())
    }
}

impl Compiler {
    /// The first of `files`, if there is one, has the loops.
    pub fn kernel(&self, files: &[PathBuf], function: Option<String>) -> anyhow::Result<Kernel> {
        let Some(cflags) = shlex::split(self.cflags.as_deref().unwrap_or("")) else {
            loopsmith_engine::refuse!("--cflags has a quote that is never closed");
        };
        let prefixed =
            |prefix: &str, all: &[String]| all.iter().map(|each| format!("{prefix}{each}")).collect::<Vec<_>>();
        let is_cpp = files.first().is_some_and(|file| language_of(file) == Language::Cpp);
        Ok(Kernel {
            file: files.first().cloned().unwrap_or_default(),
            more_files: files.iter().skip(1).cloned().collect(),
            function,
            loops: Vec::new(),
            edition: Default::default(),
            cc: if self.cc == "cc" && is_cpp { "c++".to_owned() } else { self.cc.clone() },
            flags: [prefixed("-D", &self.defines), prefixed("-I", &self.includes), cflags].concat(),
            libraries: prefixed("-l", &self.libraries),
        })
    }
}
