//! Global and shared memory, with a record of who last touched each word. Fresh memory holds NaNs.
//!
//! Time is divided into phases by barriers. Two accesses race if they come from different blocks of one launch, or
//! from different threads in one phase, unless both read or both are atomic.

use memmap2::{MmapMut, MmapOptions};
use std::ops::Range;

/// An access this near to an allocation is an overrun of it.
const MARGIN: usize = 1 << 20;
const MAX_SHARED_BYTES: usize = 256 << 10;
const WORD: usize = 4;

#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
#[allow(dead_code, reason = "the hooks in C++ make them")]
pub enum Kind {
    Read,
    Write,
    Atomic,
    /// A read that may race.
    Peek,
}

/// The phase, whether the access was atomic, its bytes within the word, and the thread, in 49, 1, 4 and 10 bits.
type Stamp = u64;

struct Area {
    bytes: Range<usize>,
    /// With the margins.
    around: Range<usize>,
    is_shared: bool,
    /// For each word, the last write and a read that later writes may race with. Empty if nothing is checked.
    stamps: Vec<[Stamp; 2]>,
    _mapping: Option<MmapMut>,
}

pub struct Memory {
    /// Dynamic shared memory, static shared memory, then the allocations.
    areas: Vec<Area>,
    is_checked: bool,
    /// The one that is running.
    pub thread: usize,
    phase: u64,
    block_start: u64,
    launch_start: u64,
}

impl Area {
    fn new(bytes: usize, is_shared: bool, is_checked: bool) -> Option<Area> {
        let mapping = MmapOptions::new().len(bytes + 2 * MARGIN).no_reserve_swap().map_anon().ok()?;
        let start = mapping.as_ptr() as usize + MARGIN;
        let stamps = vec![[0; 2]; if is_checked { bytes.div_ceil(WORD) } else { 0 }];
        let around = start - MARGIN..start + bytes + MARGIN;
        Some(Area { bytes: start..start + bytes, around, is_shared, stamps, _mapping: Some(mapping) })
    }

    fn poison(&self) {
        unsafe { (self.bytes.start as *mut u8).write_bytes(0xff, self.bytes.len()) };
    }
}

impl Memory {
    pub fn new(static_shared: Range<usize>, is_checked: bool) -> Memory {
        let (around, stamps) = (static_shared.clone(), vec![[0; 2]; static_shared.len().div_ceil(WORD)]);
        let fixed = Area { bytes: static_shared, around, is_shared: true, stamps, _mapping: None };
        let dynamic = Area::new(MAX_SHARED_BYTES, true, is_checked).expect("there is memory for one block");
        Memory { areas: vec![dynamic, fixed], is_checked, thread: 0, phase: 0, block_start: 0, launch_start: 0 }
    }

    pub fn allocate(&mut self, bytes: usize) -> Option<usize> {
        let area = Area::new(bytes, false, self.is_checked)?;
        if self.is_checked {
            area.poison();
        }
        let start = area.bytes.start;
        self.areas.push(area);
        Some(start)
    }

    pub fn release(&mut self, start: usize) {
        self.areas.retain(|area| area.bytes.start != start);
    }

    /// Returns the address of the dynamic shared memory.
    pub fn begin_launch(&mut self, shared_bytes: usize) -> usize {
        self.launch_start = self.phase + 1;
        let shared = &mut self.areas[0].bytes;
        shared.end = shared.start + shared_bytes.min(MAX_SHARED_BYTES);
        shared.start
    }

    pub fn begin_block(&mut self) {
        self.pass_barrier();
        self.block_start = self.phase;
        self.areas[..2].iter().for_each(Area::poison);
    }

    pub fn pass_barrier(&mut self) {
        self.phase += 1;
    }

    /// Whether the access is to shared memory; `None` if it is to the thread's own. The error describes a fault.
    pub fn touch(
        &mut self,
        address: usize,
        bytes: usize,
        kind: Kind,
        is_aligned: bool,
    ) -> Result<Option<bool>, String> {
        let Some(area) = self.areas.iter_mut().find(|area| area.around.contains(&address)) else { return Ok(None) };
        let (is_shared, offset) = (area.is_shared, address.wrapping_sub(area.bytes.start));
        let access = |thread: usize| {
            let (verb, memory) =
                (["reads", "writes", "updates", "reads"][kind as usize], ["global", "shared"][usize::from(is_shared)]);
            format!("thread {thread} {verb} {bytes} bytes at offset {} in {memory} memory", offset as isize)
        };
        if address < area.bytes.start || address + bytes > area.bytes.end {
            return Err(format!("an overrun: {}, of which there are {}", access(self.thread), area.bytes.len()));
        } else if is_aligned && !address.is_multiple_of(bytes) {
            return Err(format!("a misaligned access: {}", access(self.thread)));
        } else if !self.is_checked || kind == Kind::Peek {
            return Ok(Some(is_shared));
        }
        let (mask, is_atomic) = (((1 << bytes.min(WORD)) - 1) << (offset % WORD) & 15, kind == Kind::Atomic);
        let own: Stamp = self.phase << 15 | u64::from(is_atomic) << 14 | mask << 10 | self.thread as u64;
        let is_other_block =
            |stamp: Stamp| !is_shared && (self.launch_start..self.block_start).contains(&(stamp >> 15));
        let races = |stamp: Stamp| {
            let is_other_thread = stamp >> 15 == self.phase && (stamp ^ own) & 1023 != 0;
            (is_other_thread || is_other_block(stamp)) && (stamp & own) >> 10 & 15 != 0 && (stamp & own) >> 14 & 1 == 0
        };
        for [write, read] in &mut area.stamps[offset / WORD..(offset + bytes).div_ceil(WORD)] {
            let rival = [(*write, "written"), (if kind == Kind::Read { 0 } else { *read }, "read")];
            if let Some((stamp, verb)) = rival.into_iter().find(|(stamp, _)| races(*stamp)) {
                let who = match is_other_block(stamp) {
                    true => "another block".to_owned(),
                    false => format!("thread {} since the last barrier", stamp & 1023),
                };
                return Err(format!("a race: {}, {verb} by {who}", access(self.thread)));
            } else if kind != Kind::Read {
                *write = own;
            } else if !races(*read) {
                *read = own;
            }
        }
        Ok(Some(is_shared))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first fault in accesses given as block, thread, offset, size and kind. A thread of 99 is a barrier.
    fn fault(accesses: &[(usize, usize, usize, usize, Kind)]) -> String {
        let (mut memory, mut running) = (Memory::new(1..1, true), usize::MAX);
        let start = memory.allocate(64).unwrap();
        memory.begin_launch(0);
        let outcome = accesses.iter().try_for_each(|(block, thread, offset, bytes, kind)| {
            if std::mem::replace(&mut running, *block) != *block {
                memory.begin_block();
            } else if *thread == 99 {
                memory.pass_barrier();
                return Ok(());
            }
            memory.thread = *thread;
            memory.touch(start + offset, *bytes, *kind, true).map(drop)
        });
        outcome.err().unwrap_or_default().split(':').next().unwrap().to_owned()
    }

    #[test]
    fn accesses_race_unless_a_barrier_parts_them_or_both_read_or_both_are_atomic() {
        use Kind::*;
        assert_eq!(fault(&[(0, 0, 16, 16, Read), (0, 1, 24, 4, Read), (0, 1, 24, 4, Write)]), "a race");
        assert_eq!(fault(&[(0, 0, 0, 4, Write), (0, 99, 0, 0, Read), (0, 1, 0, 4, Read)]), "");
        assert_eq!(fault(&[(0, 0, 0, 4, Write), (0, 99, 0, 0, Read), (1, 0, 0, 4, Read)]), "a race");
        assert_eq!(fault(&[(0, 0, 0, 4, Atomic), (1, 1, 0, 4, Atomic), (1, 2, 4, 1, Write), (1, 3, 5, 1, Write)]), "");
        assert_eq!(fault(&[(0, 0, 0, 4, Atomic), (0, 1, 0, 4, Read)]), "a race");
    }

    #[test]
    fn a_vector_must_be_aligned_and_inside_its_allocation() {
        assert_eq!(fault(&[(0, 0, 8, 16, Kind::Read)]), "a misaligned access");
        assert_eq!(fault(&[(0, 0, 64, 4, Kind::Read)]), "an overrun");
    }
}
