//! All that is fixed for one run, as the workers get it.

use crate::by_hand::HandKernel;
use crate::fault::Fault;
use crate::kernel::Kernel;
use crate::workload::Input;
use clap::ValueEnum;
use loopsmith_engine::{Interface, Machine, Recipe, Values};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    Kernel,
    Call,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    Cold,
    Warm,
}

/// What candidates run on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Processor {
    Cpu,
    Gpu,
    Emulator,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub kernel: Kernel,
    /// If this is given, `kernel` has its stand-in.
    pub by_hand: Option<HandKernel>,
    /// A recipe without steps.
    pub blank: Recipe,
    pub machine: Machine,
    pub processor: Processor,
    pub arch: String,
    pub regions: Vec<Interface>,
    pub sizes: Values,
    pub inputs: BTreeMap<String, Input>,
    /// If the inputs come from running the program, the arguments for its `main`.
    pub capture: Option<Vec<String>>,
    pub check_only: bool,
    pub objective: Objective,
    pub cache: Cache,
    /// How long one call of the original may take before a faster stand-in makes the reference.
    pub patience_seconds: f64,
    /// For the first trials, one each.
    pub faults: Vec<Fault>,
    pub scratch: PathBuf,
}
