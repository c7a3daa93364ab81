//! Worker processes, which do all that can crash or hang: isl, compilers, candidates and CUDA.
//!
//! The coordinator sends a [`Request`] as a line of JSON, and gets [`Message`]s back until one is final.

mod compile;
mod crew;
mod handle;
mod measure;
mod prepare;
mod serve;

pub use crew::Crew;
pub use handle::Worker;
pub use serve::serve;

use crate::device::gpu;
use crate::device::roofline::Probe;
use crate::job::Job;
use loopsmith_engine::{Code, Error, Generated, Recipe, Values};
use loopsmith_reports::{Estimate, Outcome};
use loopsmith_search::Facts;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Comes first, except before `CountGpus` and `FindGpu`.
    Start(Box<Job>),
    CountGpus,
    FindGpu,
    /// Has the GPU do some trivial work.
    ProbeGpu,
    /// Makes the inputs and the expected results.
    Prepare,
    /// Chooses and applies the steps of a recipe.
    Resolve(Recipe),
    /// Generates the code for the last `Resolve`.
    Generate,
    /// Generates a kernel that is parameterised by hand, with these values.
    Substitute(Map<String, Value>),
    /// Unless it `is_whole`, CUDA code is built without the general versions of its kernels.
    Compile {
        library: PathBuf,
        code: Box<Code>,
        is_whole: bool,
    },
    /// Runs a shell command in a folder.
    BuildPeer(PathBuf, String),
    Measure(Measurement),
    /// Counts in the emulator what a checked candidate would do at full size.
    Estimate(PathBuf),
    /// Measures one limit of the device's roofline.
    MeasurePeak(Probe),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    /// `None` for the original.
    pub library: Option<PathBuf>,
    /// For each region, to size the small check; none skips it.
    pub tile_spans: Vec<Values>,
    /// For one call at full size.
    pub limit_seconds: f64,
    /// For one call at a small size.
    pub small_limit_seconds: f64,
    /// For each region that has one, its best time so far.
    pub best_seconds: BTreeMap<String, f64>,
    /// Multiplies the tolerances.
    pub leniency: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The next message is due within this time.
    Working {
        seconds: f64,
        on: String,
    },
    /// What goes wrong from now on is the fault of this region.
    Entering(String),
    /// Something for the summary.
    Note(String),
    Done(Result<Reply, Failure>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Nothing,
    Gpus(usize),
    Gpu(gpu::Description),
    Prepared(Preparation),
    /// The fingerprint of the recipe in plain steps.
    Resolved(u64),
    Generated(Box<Generated>),
    Compiled(Facts),
    /// `None` when only checking.
    Measured(Option<Measured>),
    Estimated(Estimate),
    /// Operations or bytes a second.
    Rate(f64),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Preparation {
    /// For each region that runs, its sizes.
    pub sizes: BTreeMap<String, Values>,
    /// One call of the original, if it was run at full size.
    pub original_seconds: Option<f64>,
    pub region_seconds: BTreeMap<String, f64>,
    /// The regions for other compilers, if they can be lifted out.
    pub peer_source: Option<String>,
    /// The size of the arrays.
    pub data_bytes: u64,
    /// Of the widest element.
    pub element_bytes: i64,
    /// The arithmetic on data that the text asks for; 0 for a kernel that the engine has not read.
    pub operations: f64,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Timing {
    pub seconds: f64,
    pub call_seconds: f64,
    /// What a call takes beyond that if it has to inspect a sparse matrix.
    pub inspector_seconds: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Measured {
    pub timing: Timing,
    pub region_seconds: BTreeMap<String, f64>,
    /// What the timing cost beyond the checks.
    pub timing_seconds: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub outcome: Outcome,
    pub error: Error,
    /// The region or the statement at fault, where that is known.
    pub blamed: Option<String>,
}

impl Failure {
    /// For a failure to measure or to estimate: whether a launch has needed a general version that was not built.
    pub fn lacks_general_version(&self) -> bool {
        self.outcome == Outcome::Compile
    }

    /// A refusal keeps its place and its cause.
    pub fn new(outcome: Outcome, error: impl Into<anyhow::Error>) -> Failure {
        let other = |error: anyhow::Error| Error { message: format!("{error:#}"), ..Error::internal("") };
        Failure { outcome, error: error.into().downcast().unwrap_or_else(other), blamed: None }
    }
}
