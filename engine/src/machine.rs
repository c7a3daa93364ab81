//! What an unresolved recipe may depend on, and the limits that code must keep.

use crate::{Result, refuse};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub vector_bytes: i64,
    pub vector_registers: i64,
    /// The data caches of one core, the first level first.
    pub cache_bytes: [i64; 2],
    pub gpu: Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// 90 for sm_90.
    pub capability: i64,
    pub multiprocessors: i64,
    /// The most that one block may ask for.
    pub shared_bytes: i64,
    /// What one multiprocessor holds at once.
    pub resident_shared_bytes: i64,
    pub resident_threads: i64,
    pub resident_blocks: i64,
}

impl Default for Machine {
    fn default() -> Machine {
        Machine {
            vector_bytes: 16,
            vector_registers: 16,
            cache_bytes: [32 << 10, 1 << 20],
            gpu: Gpu::of_capability(90),
        }
    }
}

impl Gpu {
    /// `name` is as in `sm_90`.
    pub fn of_architecture(name: &str) -> Result<Gpu> {
        match name.strip_prefix("sm_").and_then(|number| number.trim_end_matches(['a', 'f']).parse::<u8>().ok()) {
            Some(capability) => Ok(Gpu::of_capability(capability.into())),
            None => refuse!("--arch {name} is not an architecture; write it as sm_90"),
        }
    }

    /// The limits of the architecture, with the multiprocessors of a large device of it.
    fn of_capability(capability: i64) -> Gpu {
        let (multiprocessors, shared, resident_shared, resident_threads, resident_blocks) = match capability {
            61 => (28, 48, 96, 2048, 32),
            ..=69 => (56, 48, 64, 2048, 32),
            70..=74 => (80, 96, 96, 2048, 32),
            75..=79 => (40, 64, 64, 1024, 16),
            80..=85 => (108, 163, 164, 2048, 32),
            86 | 88 => (84, 99, 100, 1536, 16),
            87 => (16, 163, 164, 1536, 16),
            // CUDA 13 has renamed sm_101 to sm_110.
            101 | 110 => (20, 227, 228, 1536, 24),
            90..=99 => (132, 227, 228, 2048, 32),
            100..=109 => (148, 227, 228, 2048, 32),
            _ => (128, 99, 100, 1536, 24),
        };
        let (shared_bytes, resident_shared_bytes) = (shared << 10, resident_shared << 10);
        Gpu { capability, multiprocessors, shared_bytes, resident_shared_bytes, resident_threads, resident_blocks }
    }

    /// For all operands and shapes that are generated.
    pub fn has_tensor_cores(&self) -> bool {
        self.capability >= 80
    }

    /// Later architectures have dropped `wgmma` again.
    pub fn has_warpgroups(&self) -> bool {
        self.capability == 90
    }
}
