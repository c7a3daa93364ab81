//! Descriptions of the targets: widths, instructions and limits. No other module of the engine tests which
//! architecture it is.
//!
//! A [`Machine`] is what an unresolved recipe may depend on. A resolved one must give the same code anywhere, so steps,
//! lowering and passes go by what all machines share ([`CUDA`], [`CACHE_LINE`]) or by the recipe's own vectors
//! ([`VectorUnit`]). They read a [`Gpu`] only to refuse what it cannot run.

use crate::ir::Type;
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

/// In bytes, on a CPU.
pub const CACHE_LINE: i64 = 64;

/// What a processor can do with vectors of some width.
pub struct VectorUnit {
    /// It loads and stores under a mask at full speed.
    pub has_masks: bool,
}

impl VectorUnit {
    /// In bytes, the widest vectors of a processor without masks.
    pub const WIDEST_UNMASKED: i64 = 32;

    pub fn of_bytes(bytes: i64) -> VectorUnit {
        VectorUnit { has_masks: bytes == 64 }
    }
}

/// What all CUDA devices have in common.
pub struct Cuda {
    /// The threads that run in step.
    pub warp: i64,
    /// The threads that run one `wgmma` together.
    pub warpgroup: i64,
    /// The widest access of a thread, to which buffers are aligned.
    pub access_bytes: i64,
    /// The least that an asynchronous copy moves.
    pub least_async_bytes: i64,
    /// The most threads in a block.
    pub block_threads: i64,
    /// The most blocks in a grid along x, y and z.
    pub grid_blocks: [i64; 3],
    /// What arrays may take of the 4 KiB of a kernel's arguments.
    pub constant_bytes: i64,
}

pub const CUDA: Cuda = Cuda {
    warp: 32,
    warpgroup: 128,
    access_bytes: 16,
    least_async_bytes: 4,
    block_threads: 1024,
    grid_blocks: [i32::MAX as i64, 65535, 65535],
    constant_bytes: 3072,
};

/// The instructions that only some GPUs have.
#[derive(Clone, Copy)]
pub struct Instructions {
    /// The types that `mma.sync` multiplies in the shapes that are generated. `float` is rounded to TF32 for it.
    pub mma_operands: &'static [Type],
    pub has_wgmma: bool,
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

    pub fn instructions(&self) -> Instructions {
        const OPERANDS: &[Type] = &[Type::F16, Type::BF16, Type::F64, Type::F32];
        match self.capability {
            ..=79 => Instructions { mma_operands: &[], has_wgmma: false },
            90 => Instructions { mma_operands: OPERANDS, has_wgmma: true },
            // Later architectures have dropped `wgmma` again.
            _ => Instructions { mma_operands: OPERANDS, has_wgmma: false },
        }
    }
}
