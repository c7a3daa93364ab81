//! Numbers in raw bytes, and buffers with a fence around them.

use anyhow::Result;
use loopsmith_engine::Type;
use memmap2::MmapMut;
use num_traits::AsPrimitive;

/// A NaN in every floating type, so that reading what was never written shows.
pub const POISON: u8 = 0xFF;
const CANARY: u8 = 0xA5;

/// A multiple of every page size in use.
const FENCE_BYTES: usize = 1 << 16;

macro_rules! for_type {
    ($ty:expr, $native:ident => $body:expr) => {
        match $ty {
            Type::I8 => {
                type $native = i8;
                $body
            }
            Type::Bool | Type::U8 => {
                type $native = u8;
                $body
            }
            Type::I16 => {
                type $native = i16;
                $body
            }
            Type::U16 => {
                type $native = u16;
                $body
            }
            Type::I32 => {
                type $native = i32;
                $body
            }
            Type::U32 => {
                type $native = u32;
                $body
            }
            Type::I64 => {
                type $native = i64;
                $body
            }
            Type::U64 => {
                type $native = u64;
                $body
            }
            Type::F16 => {
                type $native = half::f16;
                $body
            }
            Type::BF16 => {
                type $native = half::bf16;
                $body
            }
            Type::F32 | Type::Complex32 => {
                type $native = f32;
                $body
            }
            Type::F64 | Type::Complex64 => {
                type $native = f64;
                $body
            }
        }
    };
}

/// The number at the start of `bytes`; of a complex number, the real part.
pub fn read(bytes: &[u8], ty: Type) -> f64 {
    for_type!(ty, Native => bytes.first_chunk().map_or(0.0, |own| AsPrimitive::as_(Native::from_ne_bytes(*own))))
}

pub fn write(bytes: &mut [u8], ty: Type, value: f64) {
    for_type!(ty, Native => bytes[..size_of::<Native>()].copy_from_slice(&AsPrimitive::<Native>::as_(value).to_ne_bytes()))
}

/// Fills `numbers` with those that lie `step` bytes apart.
pub fn read_all(bytes: &[u8], step: usize, ty: Type, numbers: &mut [f64]) {
    for_type!(ty, Native => if step == size_of::<Native>() {
        // With a constant step the compiler uses vectors.
        for (number, own) in numbers.iter_mut().zip(bytes.as_chunks().0) {
            *number = AsPrimitive::as_(Native::from_ne_bytes(*own));
        }
    } else {
        numbers.iter_mut().zip(bytes.chunks(step)).for_each(|(number, own)| *number = read(own, ty));
    })
}

pub fn write_all(bytes: &mut [u8], step: usize, ty: Type, numbers: &[f64]) {
    for_type!(ty, Native => if step == size_of::<Native>() {
        for (number, own) in numbers.iter().zip(bytes.as_chunks_mut().0) {
            *own = AsPrimitive::<Native>::as_(*number).to_ne_bytes();
        }
    } else {
        numbers.iter().zip(bytes.chunks_mut(step)).for_each(|(number, own)| write(own, ty, *number));
    })
}

/// Memory between two pages that fault when touched. The slack up to them is filled with a known byte.
pub struct Fenced {
    map: MmapMut,
    start: usize,
    length: usize,
}

impl Fenced {
    /// The data ends as near the upper fence as it can with its start `phase` bytes past a multiple of `alignment`, and
    /// at least `gap` bytes before it.
    pub fn new(length: usize, alignment: usize, phase: usize, gap: usize) -> Result<Fenced> {
        let inside = (length + gap + alignment).next_multiple_of(FENCE_BYTES);
        let mut map = MmapMut::map_anon(inside + 2 * FENCE_BYTES)?;
        let start = (FENCE_BYTES + inside - gap - length - phase) / alignment * alignment + phase;
        map[FENCE_BYTES..start].fill(CANARY);
        map[start + length..FENCE_BYTES + inside].fill(CANARY);
        for fence in [0, FENCE_BYTES + inside] {
            if unsafe { libc::mprotect(map.as_mut_ptr().add(fence).cast(), FENCE_BYTES, libc::PROT_NONE) } != 0 {
                return Err(std::io::Error::last_os_error().into());
            }
        }
        Ok(Fenced { map, start, length })
    }

    pub fn data(&self) -> &[u8] {
        &self.map[self.start..self.start + self.length]
    }

    pub fn data_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..self.start + self.length]
    }

    pub fn slack_is_untouched(&self) -> bool {
        let slack = [FENCE_BYTES..self.start, self.start + self.length..self.map.len() - FENCE_BYTES];
        slack.into_iter().all(|part| self.map[part].iter().all(|byte| *byte == CANARY))
    }
}
