//! All that is fixed for one run, as the workers get it.

use crate::by_hand::{HandKernel, Setting};
use crate::cli::{Cache, Objective};
use crate::device::nvrtc::{Nvrtc, Version};
use crate::fault::Fault;
use crate::input::Input;
use crate::kernel::Kernel;
use crate::machine::memory_bytes;
use crate::recipe_file::Origin;
use anyhow::{Context, Result};
use loopsmith_engine::{Interface, Machine, Recipe, Values};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{Error, ErrorKind, Write};
use std::path::PathBuf;

/// The default cap of a build, and of a run beside this multiple of its arrays.
const BASE_MEMORY_BYTES: u64 = 4 << 30;
const COPIES_OF_DATA: u64 = 8;

/// A scratch folder with less room than this is taken for the cause of a failure.
const ROOM_BYTES: usize = 1 << 20;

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
    /// The latest CUDA that the GPU's driver supports.
    pub driver: Option<Version>,
    pub regions: Vec<Interface>,
    pub origin: Origin,
    pub sizes: Values,
    pub inputs: BTreeMap<String, Input>,
    /// If the inputs come from running the program, the arguments for its `main`.
    pub capture: Option<Vec<String>>,
    /// The file that it reads as its standard input.
    pub stdin: Option<PathBuf>,
    pub check_only: bool,
    pub objective: Objective,
    pub cache: Cache,
    /// How long the program may take to reach its regions, and one call of the original at full size.
    pub patience_seconds: f64,
    /// Whether the user's own text may be compiled and run. Otherwise only what the engine makes of it is.
    pub trusts_text: bool,
    /// Some original runs on several threads.
    pub has_threaded_original: bool,
    /// For the first trials, one each.
    pub faults: Vec<Fault>,
    pub scratch: PathBuf,
    /// The user's cap on the memory of each worker.
    pub memory_bytes: Option<u64>,
}

impl Job {
    /// What the code of a kernel that is parameterised by hand is written for.
    pub fn hand_setting(&self) -> Setting<'_> {
        let (blank, flags, sizes, scratch) = (&self.blank, &self.kernel.flags, &self.sizes, &self.scratch);
        Setting { blank, flags, stand_in: &self.regions[0], sizes, scratch }
    }

    /// The compiler and the flags for generated code. A flag can bring in the user's text, so it needs trust too.
    pub fn toolchain(&self) -> Kernel {
        let flags = if self.trusts_text { self.kernel.flags.clone() } else { Vec::new() };
        Kernel { flags, ..self.kernel.clone() }
    }

    pub fn nvrtc(&self) -> Result<Nvrtc> {
        Nvrtc::find(&self.arch, self.driver)
    }

    pub fn memory_for_building(&self) -> u64 {
        self.memory_for_running(Some(0))
    }

    /// `data_bytes` is the size of the arrays, once that is known.
    pub fn memory_for_running(&self, data_bytes: Option<u64>) -> u64 {
        let wanted =
            data_bytes.map_or(u64::MAX, |it| BASE_MEMORY_BYTES.saturating_add(it.saturating_mul(COPIES_OF_DATA)));
        self.memory_bytes.unwrap_or(wanted.min(memory_bytes() as u64 / 10 * 9))
    }

    /// Fails if the disk, and not a candidate, is to blame for the failure with this `message`.
    pub fn check_scratch(&self, message: &str) -> Result<()> {
        let probe = || tempfile::tempfile_in(&self.scratch)?.write_all(&vec![1; ROOM_BYTES]);
        let is_full = ["No space left on device", "Disk quota exceeded"].iter().any(|it| message.contains(it));
        let room = if is_full { Err(Error::from(ErrorKind::StorageFull)) } else { probe() };
        room.with_context(|| format!("cannot write in {}, which TMPDIR can move", self.scratch.display()))
    }
}
