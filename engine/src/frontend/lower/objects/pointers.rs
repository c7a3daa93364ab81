//! Arithmetic, casts and tests on pointers, and the variables that hold them.

use super::{Path, Pointer, ZERO, add};
use crate::frontend::lower::{Lowerer, Lowering};
use crate::ir::{BinaryOp, Expr, Type};
use crate::syntax::{CType, Extent};

impl<'a> Lowerer<'a, '_> {
    pub fn advance(&mut self, mut pointer: Pointer<'a>, mut steps: Expr) -> Lowering<Pointer<'a>> {
        if let (Some(word), Some(size)) = (pointer.word, self.tree.size_of(&pointer.to)) {
            steps = Expr::binary(BinaryOp::Multiply, steps.cast(Type::I64), Expr::Int((size / word).into(), Type::I64));
        }
        for extent in &pointer.viewed_extents {
            steps = Expr::binary(BinaryOp::Multiply, steps.cast(Type::I64), extent.clone().cast(Type::I64));
        }
        match pointer.subscripts.pop() {
            Some(last) => pointer.subscripts.push(add(last, steps)),
            None if steps.as_int() == Some(0) => {}
            None => return self.unsupported("arithmetic on the address of a variable"),
        }
        Ok(pointer)
    }

    /// `(to *)pointer`, where the pointer leads to scalars and `to` is that type or arrays of it.
    pub fn cast_pointer(&mut self, mut pointer: Pointer<'a>, to: CType) -> Lowering<Pointer<'a>> {
        if pointer.to.inner().is_some()
            || !same_shape(to.leaf(), &pointer.to)
            || (to.inner().is_some() && (pointer.word.is_some() || !matches!(pointer.to, CType::Scalar(..))))
        {
            return self.unsupported("a cast of a pointer to another element type");
        }
        for level in to.levels() {
            let CType::Array { extent: Extent { text: Some(extent), .. }, .. } = level else {
                return self.unsupported("a cast to a pointer to arrays without an extent, or to pointers,");
            };
            let extent = self.numeric(*extent)?;
            pointer.viewed_extents.push(self.snapshot("extent", extent)?);
        }
        Ok(Pointer { to, ..pointer })
    }

    pub(super) fn pointer_in(&mut self, path: Path<'a>) -> Lowering<Pointer<'a>> {
        match self.pointers.get(&path.key) {
            Some(Some(pointer)) => return Ok(Pointer { is_block_scoped: false, ..pointer.clone() }),
            None if path.root.is_some() => {}
            _ => {
                return self
                    .refuse(format!("it is not known where `{}` points; set it where it is declared", path.text));
            }
        }
        let mut pointer = Pointer::start_of(path.clone());
        if path.is_plain() && self.moves(&path) {
            std::mem::swap(&mut self.block, &mut self.prologue);
            let offset = self.snapshot(&format!("{}_at", path.text), ZERO);
            std::mem::swap(&mut self.block, &mut self.prologue);
            pointer.subscripts = vec![offset?];
        }
        self.pointers.insert(path.key, Some(pointer.clone()));
        Ok(pointer)
    }

    /// Whether the subscripts in the value of the pointer `path` have to be variables.
    fn moves(&self, path: &Path) -> bool {
        if self.means.rotates { &self.stepped } else { &self.assigned }.contains(&path.text)
    }

    /// A pointer variable stays in one array, so its value is a variable for each subscript.
    pub(super) fn point(&mut self, path: &Path<'a>, mut pointer: Pointer<'a>) -> Lowering<()> {
        let (moves, is_known) = (self.moves(path), matches!(self.pointers.get(&path.key), Some(Some(_))));
        let is_in_turn = self.carried.is_some() && path.root.is_some() && pointer.subscripts == [ZERO];
        if !path.ty.inner().is_some_and(|to| same_shape(to, &pointer.to)) {
            return self.unsupported(&format!("pointing `{}` at elements of another type", path.text));
        } else if self.means.rotates && !moves && (is_known || is_in_turn) {
            return self.repoint(path, pointer);
        } else if path.root.is_some() && !path.is_plain() {
            self.wanted.rotates = true;
            return self.unsupported(&format!("an assignment to the pointer `{}`, which is a field,", path.text));
        } else if path.root.is_some() {
            self.done.moved_pointers.push(path.clone());
        }
        if pointer.base.root.is_some() && pointer.viewed_extents.is_empty() && pointer.word.is_none() {
            let levels = path.ty.levels().into_iter().skip(1).zip(pointer.to.levels());
            let rows = levels.filter(|(own, _)| matches!(own, CType::Array { .. }));
            self.done.restated_extents.extend(rows.map(|(own, declared)| (own.clone(), declared.clone())));
        }
        if let Some(Some(known)) = self.pointers.get(&path.key).cloned() {
            if !moves
                || known.base.key != pointer.base.key
                || known.viewed_extents != pointer.viewed_extents
                || known.subscripts.len() != pointer.subscripts.len()
            {
                self.wanted.rotates = true;
                return self.unsupported(&format!("pointing `{}` at another array", path.text));
            }
            for (variable, value) in known.subscripts.into_iter().zip(pointer.subscripts) {
                match variable {
                    _ if variable == value => {}
                    Expr::Load(variable) => self.assign(variable, value),
                    _ => return self.unsupported(&format!("moving `{}` here", path.text)),
                }
            }
            return Ok(());
        }
        for subscript in &mut pointer.subscripts {
            if moves || subscript.reads_memory() {
                *subscript = self.snapshot(&format!("{}_at", path.text), subscript.clone().cast(Type::I64))?;
            }
        }
        pointer.is_block_scoped = true;
        self.pointers.insert(path.key.clone(), Some(pointer));
        Ok(())
    }

    /// Whether a pointer, such as one to an optional array, is not null.
    pub fn is_set(&mut self, pointer: &Pointer<'a>) -> Lowering<Expr> {
        match pointer.base.is_pointer() {
            false if pointer.subscripts.len() < 2 => Ok(Expr::Int(1, Type::I32)),
            true if pointer.subscripts == [ZERO] => {
                self.computed(&pointer.base, format!("loopsmith_is_set({})", pointer.base.text), Type::I32, Some(1))
            }
            _ => self.unsupported("a test of this pointer"),
        }
    }

    /// A pointer that keeps the value that `pointer` has now.
    pub fn snapshot_pointer(&mut self, mut pointer: Pointer<'a>) -> Lowering<Pointer<'a>> {
        for subscript in pointer.subscripts.iter_mut().filter(|subscript| subscript.reads_memory()) {
            *subscript = self.snapshot("at", subscript.clone())?;
        }
        Ok(pointer)
    }
}

/// Whether a pointer to one type may stand for a pointer to the other, with the same subscripts.
pub fn same_shape(left: &CType, right: &CType) -> bool {
    match (left, right) {
        (CType::Scalar(left, _), CType::Scalar(right, _)) => left == right,
        (CType::Struct(left), CType::Struct(right)) => left == right,
        (CType::Pointer { to: left, .. }, CType::Pointer { to: right, .. }) => same_shape(left, right),
        (CType::Array { of: left, .. }, CType::Array { of: right, .. }) => same_shape(left, right),
        _ => false,
    }
}
