//! Memory that statements read and write. A scalar variable is an array of rank 0.

use super::{Access, Type};
use crate::machine::{CACHE_LINE, CUDA};
use crate::math::{Index, Name};
use std::collections::BTreeMap;

/// The 16-bit elements in a row of a swizzled tile. A wider tile is stored as strips of such rows.
pub const SWIZZLED_ROW: i64 = 64;
/// The pattern repeats after eight rows, and such a tile starts at a multiple of that.
pub const SWIZZLED_BYTES: i64 = 1024;

pub type Arrays = BTreeMap<Name, Array>;

#[derive(Clone, Debug)]
pub struct Array {
    pub name: Name,
    /// The name that recipes use: the variable in the user's text that this array is, or is a copy of.
    pub origin: Name,
    pub element: Type,
    /// The distance in elements between neighbours in each dimension.
    pub strides: Vec<Index>,
    /// For each dimension with a subscript that is not affine, the least and the greatest that it can be.
    pub limits: BTreeMap<usize, (Index, Index)>,
    pub storage: Storage,
    /// Above 1, the variable holds a vector.
    pub lanes: i64,
    /// It is a tile in the layout that `wgmma` reads. Subscripts and strides are as if it were not.
    pub is_swizzled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// The caller's memory, behind one pointer.
    Outside,
    /// The caller's memory, behind a table of pointers for each dimension but the last.
    RowPointers,
    /// Dead outside the region. Lowering gives it a place once the schedule is known.
    Temporary,
    /// An automatic variable of this many elements.
    Local { size: i64, zeroed: bool },
    /// Allocated once for each call; on a GPU, in its global memory.
    Heap { size: Index, per_thread: bool },
    /// In the shared memory of a CUDA block, once for each stage of a pipeline.
    Shared { size: i64, stages: i64 },
}

impl Array {
    pub fn new(name: &str, element: Type, storage: Storage) -> Array {
        Array {
            name: name.to_owned(),
            origin: name.to_owned(),
            element,
            strides: Vec::new(),
            limits: BTreeMap::new(),
            storage,
            lanes: 1,
            is_swizzled: false,
        }
    }

    pub fn rank(&self) -> usize {
        self.strides.len()
    }

    pub fn shared_bytes(&self) -> i64 {
        let Storage::Shared { size, stages } = self.storage else { return 0 };
        (size * self.element.bytes() + CUDA.access_bytes - 1) / CUDA.access_bytes * CUDA.access_bytes * stages
    }

    /// The elements in a cache line.
    pub fn line(&self) -> i64 {
        CACHE_LINE / self.element.bytes()
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.storage, Storage::Outside | Storage::RowPointers)
    }

    /// The distance in elements from element zero.
    pub fn offset(&self, subscripts: impl IntoIterator<Item = Index>) -> Index {
        subscripts.into_iter().zip(&self.strides).map(|(at, stride)| Index::product([at, stride.clone()])).sum()
    }

    /// For a swizzled tile, the distance in its strips: a multiple of the pattern's length, and the rest, to which the
    /// pattern applies.
    pub fn offset_in_strips(&self, subscripts: &[Index]) -> (Index, Index) {
        let (Storage::Shared { size, .. }, [outer @ .., row, column]) = (&self.storage, subscripts) else {
            unreachable!("a swizzled array is a tile in shared memory")
        };
        let rows = size / self.strides[outer.len()].constant();
        let (strip, period) = (column.floor_div(SWIZZLED_ROW), SWIZZLED_BYTES / self.element.bytes());
        let offset =
            self.offset(outer.iter().cloned()) + (strip * (rows - 1) + row.clone()) * SWIZZLED_ROW + column.clone();
        let (whole, rest) = offset.partition(|_, coefficient| coefficient % period == 0);
        let periods = rest.constant().div_euclid(period) * period;
        (whole + periods, rest - periods)
    }

    /// How many elements `access` moves in one iteration of the loop `var`, if it moves only along a dense last dimension.
    pub fn step(&self, access: &Access, var: &str) -> Option<i64> {
        if !access.mentions(var) {
            return Some(0);
        }
        let (last, others) = access.subscripts.split_last()?;
        if self.strides.last() != Some(&1.into()) || others.iter().any(|it| it.mentions(var)) {
            return None;
        }
        last.as_affine()?.coefficient(var)
    }

    /// The strides and the size of a dense row-major array.
    pub fn dense(extents: &[Index]) -> (Vec<Index>, Index) {
        let from = |first: usize| Index::product(extents[first..].iter().cloned());
        ((1..=extents.len()).map(from).collect(), from(0))
    }
}
