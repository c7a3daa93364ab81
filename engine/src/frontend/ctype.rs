//! C's types, as far as memory layout and arithmetic need them.

use crate::ir::Type;
use std::cell::RefCell;
use std::rc::Rc;

#[derive(Clone)]
pub enum CType<'a> {
    Void,
    /// With its exact C spelling, which tells `long` from `long long`.
    Scalar(Type, &'static str),
    Pointer {
        to: Box<CType<'a>>,
        restrict: bool,
    },
    Array {
        of: Box<CType<'a>>,
        extent: Extent<'a>,
    },
    Struct(Rc<Struct<'a>>),
    Function(Box<CType<'a>>),
    /// No region may touch it; the text completes "it is …".
    Unsupported(&'static str),
}

#[derive(Clone, Default)]
pub struct Extent<'a> {
    pub text: Option<&'a lang_c::ast::Expression>,
    /// Known where the extent is a constant that names no size macro.
    pub value: Option<i64>,
}

#[derive(Default)]
pub struct Struct<'a> {
    /// How to name the type at file scope.
    pub spelling: RefCell<Option<String>>,
    pub fields: RefCell<Vec<(String, CType<'a>)>>,
}

impl<'a> CType<'a> {
    pub fn scalar(ty: Type) -> CType<'a> {
        CType::Scalar(ty, ty.c_name())
    }

    /// What a pointer points to, or an array holds.
    pub fn inner(&self) -> Option<&CType<'a>> {
        match self {
            CType::Pointer { to: inner, .. } | CType::Array { of: inner, .. } => Some(inner),
            _ => None,
        }
    }

    /// What is left when all pointers and arrays are peeled off.
    pub fn leaf(&self) -> &CType<'a> {
        self.inner().map_or(self, CType::leaf)
    }

    /// This type and those inside it, as far as they are pointers or arrays.
    pub fn levels(&self) -> Vec<&CType<'a>> {
        std::iter::successors(Some(self), |ty| ty.inner()).filter(|ty| ty.inner().is_some()).collect()
    }

    /// Whether it is, or ends in, an array whose length is left out, 0 or 1: at the end of a struct, any length.
    pub fn ends_in_placeholder(&self) -> bool {
        match self {
            CType::Array { extent, .. } => extent.value.map_or(extent.text.is_none(), |length| length <= 1),
            CType::Struct(record) => record.fields.borrow().last().is_some_and(|(_, ty)| ty.ends_in_placeholder()),
            _ => false,
        }
    }

    /// The size and the alignment in bytes.
    pub fn layout(&self) -> Option<(i64, i64)> {
        match self {
            CType::Scalar(ty, _) => Some((ty.bytes(), ty.part().bytes())),
            CType::Pointer { .. } => Some((8, 8)),
            CType::Array { of, extent } => {
                of.layout().and_then(|(size, align)| Some((size.checked_mul(extent.value?)?, align)))
            }
            CType::Struct(record) => record.layout().map(|(_, size, align)| (size, align)),
            _ => None,
        }
    }

    /// The scalars inside: the byte offset, the type, and the designator that leads there. Arrays are left at their
    /// first element unless `every_element` is set.
    pub fn scalars(&self, every_element: bool) -> Option<Vec<(i64, CType<'a>, String)>> {
        let nested = |ty: &CType<'a>, offset: i64, step: String| {
            let inside = ty.scalars(every_element)?.into_iter();
            Some(inside.map(|(at, ty, path)| (offset + at, ty, format!("{step}{path}"))).collect::<Vec<_>>())
        };
        let parts: Option<Vec<_>> = match self {
            CType::Scalar(..) => return Some(vec![(0, self.clone(), String::new())]),
            CType::Array { of, extent } => {
                let count = if every_element { extent.value.filter(|count| *count <= 4096)? } else { 1 };
                (0..count).map(|at| nested(of, at * of.layout()?.0, format!("[{at}]"))).collect()
            }
            CType::Struct(record) => {
                let (offsets, fields) = (record.layout()?.0, record.fields.borrow());
                fields.iter().zip(offsets).map(|((name, ty), offset)| nested(ty, offset, format!(".{name}"))).collect()
            }
            _ => return Some(Vec::new()),
        };
        parts.map(|parts| parts.concat())
    }
}

impl<'a> Struct<'a> {
    /// The offset of each field, the size and the alignment, without packing.
    fn layout(&self) -> Option<(Vec<i64>, i64, i64)> {
        let round_up = |size: i64, align: i64| (size + align - 1) / align * align;
        let (mut offsets, mut end, mut widest) = (Vec::new(), 0, 1);
        for (_, ty) in self.fields.borrow().iter() {
            let (size, align) = ty.layout()?;
            offsets.push(round_up(end, align));
            (end, widest) = (round_up(end, align) + size, widest.max(align));
        }
        Some((offsets, round_up(end, widest), widest))
    }

    pub fn ends_with(&self, field: &str) -> bool {
        self.fields.borrow().last().is_some_and(|(own, _)| own == field)
    }

    /// The type of a field, and its offset if the layout is known.
    pub fn field(&self, name: &str) -> Option<(CType<'a>, Option<i64>)> {
        let fields = self.fields.borrow();
        let at = fields.iter().position(|(own, _)| own == name)?;
        Some((fields[at].1.clone(), self.layout().map(|(offsets, ..)| offsets[at])))
    }
}
