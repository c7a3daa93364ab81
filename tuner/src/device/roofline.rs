//! Measures the peak rates of arithmetic and of reading, on the CPU or a GPU, in a worker.

use super::build::Module;
use super::gpu;
use crate::job::{Job, Processor};
use crate::kernel::{compile, optimization_flags};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::process::Command;

/// For each thread on a GPU: its independent chains of multiply-adds, their length, and its loads of 16 bytes.
const CHAINS: u64 = 8;
const STEPS: u64 = 512;
const LOADS: u64 = 4;
const THREADS: u64 = 256;

/// The grid is doubled until a launch takes this long, and the best of some launches after that counts.
const LAUNCH_SECONDS: f64 = 0.01;
const LAUNCHES: usize = 8;
const MOST_BLOCKS: u32 = 1 << 30;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Probe {
    Arithmetic { is_single_precision: bool },
    Reading { bytes: u64 },
}

impl Probe {
    /// Operations or bytes a second. On a GPU, `on_start` is called once the slow setting up is done.
    pub fn measure(self, job: &Job, on_start: impl FnOnce()) -> Result<f64> {
        let folder = tempfile::tempdir_in(&job.scratch)?;
        let rate = match job.processor {
            Processor::Gpu => self.on_gpu(job, &folder.path().join("roofline.cu"), on_start)?,
            _ => self.on_cpu(job, &folder.path().join("roofline.c"))?,
        };
        ensure!(rate.is_finite() && rate > 0.0, "its rate is {rate}");
        Ok(rate)
    }

    /// `body`, after the macros `REAL` and `numbers`.
    fn source(self, numbers: &[(&str, u64)], body: &str) -> String {
        let real = if matches!(self, Probe::Arithmetic { is_single_precision: true }) { "float" } else { "double" };
        let macros: String = numbers.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        format!("#define REAL {real}\n{macros}{body}")
    }

    fn on_cpu(self, job: &Job, file: &Path) -> Result<f64> {
        let bytes = if let Probe::Reading { bytes } = self { bytes } else { 0 };
        let numbers = [("BYTES", bytes), ("VECTOR_BYTES", job.machine.vector_bytes as u64)];
        std::fs::write(file, self.source(&numbers, include_str!("roofline.c")))?;
        let program = file.with_extension("");
        compile(
            Command::new(&job.kernel.cc)
                .args(optimization_flags(false))
                .args(["-x", "c"])
                .arg(file)
                .arg("-o")
                .arg(&program),
        )?;
        Ok(String::from_utf8(compile(&mut Command::new(program))?)?.trim().parse()?)
    }

    fn on_gpu(self, job: &Job, file: &Path, on_start: impl FnOnce()) -> Result<f64> {
        let numbers = [("CHAINS", CHAINS), ("STEPS", STEPS), ("LOADS", LOADS), ("THREADS", THREADS)];
        let source = self.source(&numbers, include_str!("roofline.cu"));
        let module = Module { source: file.to_owned(), kernels: vec!["compute".to_owned(), "read_all".to_owned()] };
        std::fs::write(module.cubin(), job.nvrtc()?.compile(&source)?.cubin)?;
        std::fs::write(file, source)?;
        gpu::load(&[module], false)?;
        on_start();
        let chunk_bytes = 16 * LOADS * THREADS;
        let (kernel, work_of_block, chunks) = match self {
            Probe::Arithmetic { .. } => (c"compute", 2 * CHAINS * STEPS * THREADS, 0),
            Probe::Reading { bytes } => (c"read_all", chunk_bytes, bytes.div_ceil(chunk_bytes)),
        };
        let mut arguments = [gpu::filled_memory((chunks.max(1) * chunk_bytes) as usize)?, chunks];
        let (mut blocks, mut best, mut launches) = (chunks.max(1) as u32, 0.0_f64, 0);
        // The first launch also loads the kernel.
        gpu::time_kernel(kernel, blocks, THREADS as u32, &mut arguments)?;
        while launches < LAUNCHES {
            let seconds = gpu::time_kernel(kernel, blocks, THREADS as u32, &mut arguments)?;
            if seconds < LAUNCH_SECONDS && blocks < MOST_BLOCKS {
                blocks *= 2;
            } else {
                (best, launches) = (best.max(f64::from(blocks) * work_of_block as f64 / seconds), launches + 1);
            }
        }
        Ok(best)
    }
}
