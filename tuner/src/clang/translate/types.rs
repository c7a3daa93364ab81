//! Types. libclang has the expression of an array's extent not in the type, but among the children of what spells it.

use super::Translator;
use crate::clang::library::{ClangType, Cursor};
use clang_sys::*;
use loopsmith_engine::Type;
use loopsmith_engine::syntax::{CType, Extent, Field, Meaning, Record, RecordId};

/// What `dialect.h` puts before the name of a type that it stands in for.
const STAND_IN: &str = "__loopsmith_";

fn unsupported(what: &str) -> CType {
    CType::Unsupported(what.to_owned())
}

/// The arithmetic type that `ty` is, if the IR has it.
pub fn scalar(ty: ClangType) -> Option<CType> {
    let ty = ty.canonical();
    let spelt = |ty: Type, spelling: &str| Some(CType::Scalar(ty, spelling.to_owned()));
    Some(CType::scalar(match ty.kind() {
        CXType_Bool => Type::Bool,
        CXType_Char_S => return spelt(Type::I8, "char"),
        CXType_Char_U => return spelt(Type::U8, "char"),
        CXType_SChar => Type::I8,
        CXType_UChar => Type::U8,
        CXType_Short => Type::I16,
        CXType_UShort => Type::U16,
        CXType_Int => Type::I32,
        CXType_UInt => Type::U32,
        CXType_Long => Type::I64,
        CXType_ULong => Type::U64,
        CXType_LongLong => return spelt(Type::I64, "long long"),
        CXType_ULongLong => return spelt(Type::U64, "unsigned long long"),
        CXType_Float => Type::F32,
        CXType_Double => Type::F64,
        CXType_Complex if ty.element().kind() == CXType_Float => Type::Complex32,
        CXType_Complex if ty.element().kind() == CXType_Double => Type::Complex64,
        CXType_Enum => return scalar(ty.declaration()?.enum_type()),
        _ => return None,
    }))
}

impl<'p> Translator<'p> {
    /// The type of a variable, a field or a typedef.
    pub(super) fn declared_type(&mut self, declaration: Cursor<'p>) -> CType {
        if declaration.is_invalid() {
            return unsupported("of a type that clang cannot read");
        } else if declaration.is_bit_field() {
            return unsupported("a bit-field");
        }
        let (mut operands, initializer) = (declaration.operands(), declaration.initializer());
        if initializer.is_some() {
            operands.pop();
        }
        if self.tree.is_cpp() && declaration.kind() == CXCursor_FieldDecl {
            operands.clear();
        }
        let mut extents: Vec<Option<Cursor>> = operands.into_iter().map(|it| it.span().and(Some(it))).collect();
        // In `table[] = {…}` the length is the initializer's.
        let after_name =
            declaration.offset().map_or("", |at| self.slice(at + declaration.name().len()..self.text.len()));
        if initializer.is_some() && has_empty_brackets(after_name) {
            extents.push(None);
        }
        let is_typedef = declaration.kind() == CXCursor_TypedefDecl;
        self.ty(
            if is_typedef { declaration.underlying_type() } else { declaration.ty().without_reference() },
            &mut extents,
        )
    }

    /// The type of a cast or of a compound literal, whose `operands` are its extents.
    pub(super) fn spelt_type(&mut self, expression: Cursor<'p>, operands: &[Cursor<'p>]) -> CType {
        let mut extents: Vec<Option<Cursor>> = operands.iter().copied().map(Some).collect();
        let text = self.slice(expression.span().unwrap_or_default());
        if expression.kind() == CXCursor_CompoundLiteralExpr
            && text.find('[').is_some_and(|at| has_empty_brackets(&text[at..]))
        {
            extents.push(None);
        }
        self.ty(expression.ty(), &mut extents)
    }

    /// `extents` has the outermost last, and loses those that `ty` uses.
    pub(super) fn ty(&mut self, ty: ClangType<'p>, extents: &mut Vec<Option<Cursor<'p>>>) -> CType {
        if ty.is_volatile() || ty.canonical().kind() == CXType_Atomic {
            return unsupported("volatile or atomic, so each access is a side effect");
        }
        match (ty.kind(), ty.declaration()) {
            (CXType_Pointer, _) => {
                CType::Pointer { to: Box::new(self.ty(ty.pointee(), extents)), restrict: ty.is_restrict() }
            }
            (CXType_IncompleteArray, _) => {
                CType::Array { of: Box::new(self.ty(ty.element(), extents)), extent: Extent::default() }
            }
            (CXType_ConstantArray | CXType_VariableArray, _) => {
                let text = extents.pop().flatten();
                let value = ty.length().filter(|_| !text.is_some_and(|it| self.follows_size_macro(it)));
                let extent = Extent { text: text.map(|it| self.expression(it)), value };
                CType::Array { of: Box::new(self.ty(ty.element(), extents)), extent }
            }
            (CXType_Float16, _) => CType::scalar(Type::F16),
            (_, Some(named)) if named.kind() == CXCursor_TypedefDecl && !self.tree.is_cpp() => {
                match self.typedef(named) {
                    CType::Pointer { to, .. } => CType::Pointer { to, restrict: ty.is_restrict() },
                    other => other,
                }
            }
            _ => self.canonical_type(ty.canonical()),
        }
    }

    fn canonical_type(&mut self, ty: ClangType<'p>) -> CType {
        match (ty.kind(), ty.declaration()) {
            (CXType_Void, _) => CType::Void,
            (CXType_Pointer | CXType_IncompleteArray | CXType_ConstantArray | CXType_VariableArray, _) => {
                self.ty(ty, &mut Vec::new())
            }
            (CXType_Record, Some(record)) if record.kind() == CXCursor_UnionDecl => unsupported("a union"),
            (CXType_Record, Some(class)) if self.tree.is_cpp() => self.class(class),
            (CXType_Record, Some(record)) => self.record(record),
            (CXType_LongDouble, _) => unsupported("a long double"),
            (CXType_Vector | CXType_ExtVector, _) => unsupported("of a vector type"),
            (CXType_FunctionProto | CXType_FunctionNoProto, _) => unsupported("a function"),
            // Here `_Float16` cannot be told from the stand-in for `__bf16`.
            (CXType_Float16, _) => unsupported("a 16-bit float whose type is inferred"),
            _ => scalar(ty).unwrap_or_else(|| CType::Unsupported(format!("of the type `{}`", ty.spelling()))),
        }
    }

    pub(super) fn typedef(&mut self, declaration: Cursor<'p>) -> CType {
        if let Some(known) = self.typedefs.get(&declaration) {
            return known.clone();
        }
        let (name, ty) = (declaration.name(), self.declared_type(declaration));
        if let (Some(spelling), CType::Scalar(own, _)) = (name.strip_prefix(STAND_IN), &ty) {
            return CType::Scalar(if *own == Type::F16 { Type::BF16 } else { *own }, spelling.to_owned());
        }
        if let (CType::Struct(record), true) = (&ty, is_at_file_scope(declaration)) {
            self.tree.records[record.0].spelling.get_or_insert(name.clone());
        }
        if !matches!(ty.leaf(), CType::Unsupported(_)) {
            self.rely_on(declaration);
        }
        self.declare(name, declaration, Meaning::Type(ty.clone()));
        self.typedefs.insert(declaration, ty.clone());
        ty
    }

    fn record(&mut self, declaration: Cursor<'p>) -> CType {
        let (declaration, tag) = (declaration.definition().unwrap_or(declaration), self.tag(declaration));
        if let Some(known) = self.records.get(&declaration) {
            return CType::Struct(*known);
        } else if declaration.offset().is_none() && tag.as_ref().is_some_and(|tag| tag.starts_with("struct _IO")) {
            // The inside of `FILE` changes with each C library, and would keep a reading from being carried.
            return unsupported("a stream");
        }
        let id = RecordId(self.tree.records.len());
        self.records.insert(declaration, id);
        self.tree
            .records
            .push(Record { spelling: tag.clone().filter(|_| is_at_file_scope(declaration)), ..Record::default() });
        self.rely_on(declaration);
        if let (Some(tag), None) = (tag, declaration.offset()) {
            self.declare(tag, declaration, Meaning::Type(CType::Struct(id)));
        }
        self.add_fields(id, declaration);
        CType::Struct(id)
    }

    /// Gives the record its fields and its size.
    pub(super) fn add_fields(&mut self, id: RecordId, declaration: Cursor<'p>) {
        let mut layout = declaration.ty().layout().filter(|_| !declaration.is_invalid());
        for field in declaration.ty().fields() {
            let (name, offset) = (field.name(), field.field_offset_in_bits() / 8);
            let is_named = !name.is_empty() && !name.contains('(');
            let ty = if is_named { self.declared_type(field) } else { unsupported("an unnamed member") };
            let needed = field.ty().canonical().layout().map_or(1, |(_, alignment)| alignment);
            let is_placed = |(_, alignment): &(i64, i64)| offset % needed == 0 && alignment % needed == 0;
            if !matches!(ty.leaf(), CType::Unsupported(_)) {
                layout = layout.filter(|it| is_placed(it) && self.tree.size_of(&ty).is_some());
            }
            self.tree.records[id.0].fields.push(Field { name, ty, offset, cpp: Default::default() });
        }
        self.tree.records[id.0].bytes = layout.map(|(size, _)| size);
    }
}

fn is_at_file_scope(declaration: Cursor) -> bool {
    !std::iter::successors(declaration.parent(), |it| it.parent()).any(|it| it.kind() == CXCursor_FunctionDecl)
}

fn has_empty_brackets(text: &str) -> bool {
    text.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(']'))
}
