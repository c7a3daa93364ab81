//! The arguments of one call of a region, in memory.

use super::memory::Fenced;
use super::{Shape, Workload};
use anyhow::Result;
use libloading::Library;
use loopsmith_engine::{Interface, Role, entry_point};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::path::Path;
use std::time::Instant;

/// A region's entry point in a compiled library. It returns 0 if its guard left the work to the original loops.
#[derive(Clone, Copy)]
pub struct Entry(unsafe extern "C" fn(*const *mut c_void) -> c_int);

impl Entry {
    /// Libraries stay loaded, since OpenMP's threads may still be in their code.
    pub fn library(path: &Path) -> Result<&'static Library> {
        Ok(Box::leak(Box::new(unsafe { Library::new(path) }?)))
    }

    pub fn find(library: &'static Library, region: &Interface) -> Result<Entry> {
        Ok(Entry(*unsafe { library.get(entry_point(&region.name).as_bytes()) }?))
    }
}

pub struct Call {
    pub(super) buffers: BTreeMap<String, Fenced>,
    /// The arrays that a call may change.
    written: Vec<String>,
    arguments: Vec<*mut c_void>,
    /// What the other arguments point to: numbers, and tables of row pointers.
    cells: Vec<Vec<u64>>,
}

// Its pointers are to memory that it owns.
unsafe impl Send for Call {}

impl Call {
    /// With `is_tight`, each array ends right at its fence; otherwise element zero starts a cache line, and a line
    /// is left free at the end, since a masked vector that reaches into a fence takes hundreds of cycles.
    pub fn new(interface: &Interface, workload: &Workload, is_tight: bool) -> Result<Call> {
        let written =
            interface.arrays.iter().filter(|(_, array)| array.is_written).map(|(name, _)| name.clone()).collect();
        let mut call = Call { buffers: BTreeMap::new(), written, arguments: Vec::new(), cells: Vec::new() };
        for argument in &interface.arguments {
            let address = match (&argument.role, workload.arrays.get(&argument.name)) {
                (Role::Integer { .. } | Role::Extent { .. }, _) => {
                    call.cell(vec![workload.sizes[&argument.name] as u64])
                }
                (Role::Real(_), _) => {
                    let word =
                        |part: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| part.get(at).copied().unwrap_or(0)));
                    call.cell(workload.reals[&argument.name].chunks(8).map(word).collect())
                }
                (Role::Array(_), Some(array)) => {
                    let (shape, skipped) = (&array.shape, array.shape.first * array.shape.element.bytes());
                    let alignment = if is_tight {
                        shape
                            .element
                            .bytes()
                            .max(shape.contents.fields.iter().map(|(_, ty)| ty.bytes()).max().unwrap_or(1))
                    } else {
                        64
                    };
                    let gap = if is_tight { 0 } else { 64 };
                    let mut buffer =
                        Fenced::new(shape.bytes(), alignment as usize, skipped.rem_euclid(alignment) as usize, gap)?;
                    buffer.data_mut()[..array.input.len()].copy_from_slice(&array.input);
                    let zero = (buffer.data_mut().as_mut_ptr() as u64).wrapping_sub(skipped as u64);
                    call.buffers.insert(argument.name.clone(), buffer);
                    if interface.arrays[&argument.name].has_row_pointers { call.table(shape, zero, 0) } else { zero }
                }
                _ => call.cell(vec![0; 2]),
            };
            call.arguments.push(address as *mut c_void);
        }
        Ok(call)
    }

    fn cell(&mut self, words: Vec<u64>) -> u64 {
        let address = words.as_ptr() as u64;
        self.cells.push(words);
        address
    }

    /// The pointer whose subscript is that of `dimension`, for the part of the array that starts at `zero`.
    fn table(&mut self, shape: &Shape, zero: u64, dimension: usize) -> u64 {
        if dimension + 1 == shape.lower.len() {
            return zero;
        }
        let step = shape.strides[dimension] * shape.element.bytes();
        let rows = (shape.lower[dimension]..=shape.upper[dimension])
            .map(|at| self.table(shape, zero.wrapping_add_signed(at * step), dimension + 1))
            .collect();
        self.cell(rows).wrapping_add_signed(-8 * shape.lower[dimension])
    }

    /// Puts back the inputs that an earlier call has overwritten.
    pub fn restore(&mut self, workload: &Workload) {
        for (name, buffer) in self.buffers.iter_mut().filter(|(name, _)| self.written.contains(name)) {
            buffer.data_mut().copy_from_slice(&workload.arrays[name].input);
        }
    }

    /// The seconds that the call took; `None` if the guard fell back.
    pub fn run(&mut self, entry: Entry) -> Option<f64> {
        let start = Instant::now();
        let has_run = unsafe { entry.0(self.arguments.as_ptr()) } != 0;
        has_run.then(|| start.elapsed().as_secs_f64())
    }
}
