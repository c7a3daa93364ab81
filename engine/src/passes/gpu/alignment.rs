//! Whether an access can be the start of a vector, and what the host must test for that.

use super::Version;
use crate::ir::{Access, Storage, Type};
use crate::machine::CUDA;
use crate::math::{Index, Name};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// The array's element zero is at a multiple of so many bytes.
    Address(Name, i64),
    Multiple(Index, i64),
}

/// The widths of vectors of `ty`, the widest first.
pub fn widths(ty: Type) -> impl Iterator<Item = i64> {
    [CUDA.access_bytes, 8, 4].into_iter().map(move |bytes| bytes / ty.bytes()).filter(|width| *width > 1)
}

impl Version {
    /// What must hold for `access` to be at a multiple of `width` elements, with its neighbours in the last subscript
    /// after it; `None` if this version cannot count on that.
    pub(super) fn aligned(&self, access: &Access, width: i64) -> Option<Vec<Need>> {
        let (array, mut needs) = (&self.arrays[&access.array], Vec::new());
        let is_multiple = |value: &Index| value.content() % width == 0 && value.constant() % width == 0;
        if access.ty != array.element || array.strides.last() != Some(&1.into()) || self.constants.contains(&array.name)
        {
            return None;
        }
        for (subscript, stride) in access.affine()?.into_iter().zip(&array.strides) {
            if is_multiple(&Index::product([subscript, stride.clone()])) {
                continue;
            }
            if stride.as_constant().is_some() {
                return None;
            }
            needs.push(Need::Multiple(stride.clone(), width));
        }
        if array.storage == Storage::Outside {
            needs.push(Need::Address(array.name.clone(), width * access.ty.bytes()));
        }
        if self.is_guarded || needs.is_empty() { Some(needs) } else { None }
    }
}
