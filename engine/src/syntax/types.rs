//! C's types without their typedefs, as far as memory layout and arithmetic need them.

use super::{CppField, CppRecord, ExpressionId, RecordId, Tree};
use crate::ir::Type;
use serde::{Deserialize, Serialize};

/// An array in a struct is not listed element by element beyond this length.
const MAX_LISTED_ELEMENTS: i64 = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub enum CType {
    Void,
    /// With its exact C spelling, which tells `long` from `long long`.
    Scalar(Type, String),
    Pointer {
        to: Box<CType>,
        restrict: bool,
    },
    Array {
        of: Box<CType>,
        extent: Extent,
    },
    Struct(RecordId),
    /// No region may touch it; the text completes "it is …".
    Unsupported(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Extent {
    pub text: Option<ExpressionId>,
    /// Known where the extent is a constant that names no size macro.
    pub value: Option<i64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// How to name the type at file scope.
    pub spelling: Option<String>,
    pub fields: Vec<Field>,
    /// Unknown if it follows a size macro, if the struct ends in an array of any length, or if it is packed.
    pub bytes: Option<i64>,
    pub cpp: CppRecord,
}

#[derive(Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: CType,
    /// Holds where the struct's size is known.
    pub offset: i64,
    pub cpp: CppField,
}

impl CType {
    pub fn scalar(ty: Type) -> CType {
        CType::Scalar(ty, ty.c_name().to_owned())
    }

    /// What a pointer points to, or an array holds.
    pub fn inner(&self) -> Option<&CType> {
        match self {
            CType::Pointer { to: inner, .. } | CType::Array { of: inner, .. } => Some(inner),
            _ => None,
        }
    }

    /// What is left when all pointers and arrays are peeled off.
    pub fn leaf(&self) -> &CType {
        self.inner().map_or(self, CType::leaf)
    }

    /// What is left when arrays are peeled off, but not pointers.
    pub fn without_extents(&self) -> &CType {
        if let CType::Array { of, .. } = self { of.without_extents() } else { self }
    }

    /// This type and those inside it, as far as they are pointers or arrays.
    pub fn levels(&self) -> Vec<&CType> {
        std::iter::successors(Some(self), |ty| ty.inner()).filter(|ty| ty.inner().is_some()).collect()
    }
}

impl Tree {
    pub fn size_of(&self, ty: &CType) -> Option<i64> {
        match ty {
            CType::Scalar(ty, _) => Some(ty.bytes()),
            CType::Pointer { .. } => Some(8),
            CType::Array { of, extent } => self.size_of(of)?.checked_mul(extent.value?),
            CType::Struct(record) => self[*record].bytes,
            _ => None,
        }
    }

    /// Whether `ty` is, or ends in, an array whose length is left out, 0 or 1: at the end of a struct, any length.
    pub fn ends_in_placeholder(&self, ty: &CType) -> bool {
        match ty {
            CType::Array { extent, .. } => extent.value.map_or(extent.text.is_none(), |length| length <= 1),
            CType::Struct(record) => self[*record].fields.last().is_some_and(|it| self.ends_in_placeholder(&it.ty)),
            _ => false,
        }
    }

    /// The scalars inside `ty`: the byte offset, the type, and the designator that leads there. Arrays are left at
    /// their first element unless `every_element` is set.
    pub fn scalars(&self, ty: &CType, every_element: bool) -> Option<Vec<(i64, CType, String)>> {
        let nested = |ty: &CType, offset: i64, step: String| {
            let inside = self.scalars(ty, every_element)?.into_iter();
            Some(inside.map(|(at, ty, path)| (offset + at, ty, format!("{step}{path}"))).collect::<Vec<_>>())
        };
        let parts: Option<Vec<_>> = match ty {
            CType::Scalar(..) => return Some(vec![(0, ty.clone(), String::new())]),
            CType::Array { of, extent } => {
                let count = if every_element { extent.value.filter(|it| *it <= MAX_LISTED_ELEMENTS)? } else { 1 };
                (0..count).map(|at| nested(of, at * self.size_of(of)?, format!("[{at}]"))).collect()
            }
            CType::Struct(record) if self[*record].bytes.is_none() => None,
            CType::Struct(record) => {
                self[*record].fields.iter().map(|it| nested(&it.ty, it.offset, format!(".{}", it.name))).collect()
            }
            _ => return Some(Vec::new()),
        };
        parts.map(|parts| parts.concat())
    }
}
