//! `memset`, `memcpy` and `memmove`, which become loops over elements.

use super::{Object, Pointer, Value, ZERO};
use crate::frontend::lower::{Lowerer, Lowering};
use crate::frontend::raise::BLOCK_COUNTER;
use crate::ir::{BinaryOp, Expr, Intrinsic, Stmt, Type, UnaryOp};
use crate::syntax::{CType, ExpressionId, ExpressionKind, Extent};

/// A number of bytes or elements, as a product.
#[derive(Clone)]
struct Count {
    constant: i128,
    factors: Vec<Expr>,
}

impl Count {
    const ONE: Count = Count { constant: 1, factors: Vec::new() };

    fn times(mut self, value: Expr) -> Count {
        // Narrower unsigned products wrap.
        let is_exact = |ty: Type| matches!(ty, Type::I32 | Type::I64 | Type::U64);
        match value {
            Expr::Int(constant @ 0..0x1_0000_0000, _) if self.constant < 1 << 32 => self.constant *= constant,
            Expr::Cast(inner, Type::I64 | Type::U64) if inner.ty().is_integer() => return self.times(*inner),
            Expr::Binary(BinaryOp::Multiply, left, right) if is_exact(left.ty()) => {
                return self.times(*left).times(*right);
            }
            other => self.factors.push(other),
        }
        self
    }

    /// The quotient, if each factor of `divisor` is one of these.
    fn over(&self, divisor: &Count) -> Option<Count> {
        let mut factors = self.factors.clone();
        for factor in &divisor.factors {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        let divides = divisor.constant > 0 && self.constant % divisor.constant == 0;
        divides.then(|| Count { constant: self.constant / divisor.constant, factors })
    }

    fn value(&self) -> Expr {
        let times =
            |product: Expr, factor: &Expr| Expr::binary(BinaryOp::Multiply, product, factor.clone().cast(Type::I64));
        self.factors.iter().fold(Expr::Int(self.constant, Type::I64), times)
    }
}

/// The elements that one argument stands for.
struct Block<'a> {
    start: Pointer<'a>,
    /// How many there are along each dimension.
    shape: Vec<Expr>,
}

impl<'a> Lowerer<'a, '_> {
    /// Returns the target, as these functions do.
    pub fn block_operation(&mut self, name: &str, arguments: [ExpressionId; 3]) -> Lowering<Value<'a>> {
        let [target, source, bytes] = arguments;
        let start = self.block_address(name, target)?;
        let bytes = self.byte_count(bytes, Count::ONE)?;
        let target = self.block_of(name, start.clone(), &bytes)?;
        if name == "memset" {
            let byte = self.numeric(source)?.cast(Type::U8);
            let byte = if byte.reads_memory() { self.snapshot("byte", byte)? } else { byte };
            self.for_each_element(&target.shape, &[&target.start], &|this, at| this.fill(&at[0], &byte))?;
            return Ok(Value::Pointer(start));
        }
        let source = self.block_address(name, source)?;
        let source = self.block_of(name, source, &bytes)?;
        if !super::pointers::same_shape(&target.start.to, &source.start.to) || target.shape != source.shape {
            return self.unsupported(&format!("`{name}` between arrays of different types or shapes"));
        }
        let copy = |this: &mut Self, at: &[Object<'a>]| this.copy_element(&at[0], &at[1]);
        let shape = self.fixed_shape(&target.shape)?;
        let mut from = source.start;
        if name == "memmove" && from.base.key == target.start.base.key {
            let row_of = |of: CType, _| CType::Array { of: Box::new(of), extent: Extent::default() };
            let buffer = self.local("moved", shape.iter().fold(from.to.leaf().clone(), row_of))?;
            let buffer = Pointer::start_of(buffer.address().base);
            self.for_each_element(&shape, &[&buffer, &from], &copy)?;
            from = buffer;
        }
        self.for_each_element(&shape, &[&target.start, &from], &copy)?;
        Ok(Value::Pointer(start))
    }

    fn block_address(&mut self, name: &str, argument: ExpressionId) -> Lowering<Pointer<'a>> {
        if let ExpressionKind::Cast(CType::Pointer { .. }, inner) = &self.tree[argument].kind {
            return self.block_address(name, *inner);
        }
        let Value::Pointer(pointer) = self.value(argument)? else {
            return self.unsupported(&format!("`{name}` on a null pointer"));
        };
        if pointer.word.is_some() || !pointer.viewed_extents.is_empty() {
            return self.unsupported(&format!("`{name}` inside an array of structs, or through a cast to rows,"));
        } else if pointer.subscripts.is_empty() && pointer.to.inner().is_some() && !pointer.base.is_pointer() {
            return Ok(Pointer::start_of(pointer.base));
        }
        self.snapshot_pointer(pointer)
    }

    /// `known` times the value of `bytes`.
    fn byte_count(&mut self, bytes: ExpressionId, known: Count) -> Lowering<Count> {
        let is_size = |operand: ExpressionId| matches!(self.tree[operand].kind, ExpressionKind::SizeOf(_));
        match self.tree[bytes].kind {
            ExpressionKind::Binary { op: BinaryOp::Multiply, left, right, .. } if is_size(left) || is_size(right) => {
                let known = self.byte_count(left, known)?;
                self.byte_count(right, known)
            }
            ExpressionKind::SizeOf(operand) => match self.nested(|this| this.expression(operand))?.1 {
                Value::Object(object) if matches!(object.ty(), CType::Array { .. } | CType::Struct(_)) => {
                    let whole = object.address();
                    // Apart from its function, the text would have a pointer in the place of the array.
                    self.done.needs_its_context |= whole.subscripts.is_empty() && whole.base.root.is_some();
                    let (mut count, size) = (known, self.element_size("sizeof", &whole)?);
                    for extent in self.extents_in(&whole)? {
                        count = count.times(extent);
                    }
                    Ok(count.times(Expr::Int(size.into(), Type::I64)))
                }
                other => Ok(known.times(self.size_of(other)?)),
            },
            _ => Ok(known.times(self.numeric(bytes)?)),
        }
    }

    fn element_size(&mut self, name: &str, pointer: &Pointer<'a>) -> Lowering<i64> {
        let leaf = pointer.to.leaf();
        let scalars = self.tree.scalars(leaf, true).unwrap_or_default();
        let filled: i64 = scalars.iter().filter_map(|(_, ty, _)| self.tree.size_of(ty)).sum();
        let is_flat = pointer.to.levels().iter().all(|level| matches!(level, CType::Array { .. }));
        if !is_flat
            || (pointer.subscripts.is_empty() && pointer.base.is_pointer())
            || self.tree.size_of(leaf) != Some(filled)
        {
            let text = &pointer.base.text;
            return self.unsupported(&format!("`{name}` on `{text}`, which has pointers, padding or no element type,"));
        }
        Ok(filled)
    }

    /// The declared extents of what `pointer` points to, outermost first.
    fn extents_in(&mut self, pointer: &Pointer<'a>) -> Lowering<Vec<Expr>> {
        let (base, mut extents) = (&pointer.base, Vec::new());
        for (depth, level) in base.ty.levels().into_iter().enumerate().skip(pointer.subscripts.len()) {
            let (text, value) = match level {
                CType::Array { extent: Extent { value: Some(value), .. }, .. } => {
                    (value.to_string(), Expr::Int((*value).into(), Type::I64))
                }
                CType::Array { extent: Extent { text: Some(text), .. }, .. } => {
                    (self.unit.text[self.tree[*text].span.clone()].to_owned(), self.numeric(*text)?)
                }
                _ => return self.unsupported(&format!("the size of `{}`, which has no extent,", base.text)),
            };
            if !self.is_invariant(&value) || (base.root.is_none() && value.reads_memory()) {
                return self.unsupported(&format!("the size of `{}`, whose extent may have changed,", base.text));
            } else if base.root.is_some() {
                let row = format!("{}{}", base.text, "[0]".repeat(depth));
                self.done.tests.push(format!("sizeof {row} == (unsigned long)({text}) * sizeof {row}[0]"));
                self.done.restated_extents.extend((depth > 0).then(|| (level.clone(), level.clone())));
            }
            extents.push(value);
        }
        Ok(extents)
    }

    /// The model has a subscript for each declared dimension, so a block must be whole rows, or stay within one.
    fn block_of(&mut self, name: &str, mut start: Pointer<'a>, bytes: &Count) -> Lowering<Block<'a>> {
        let size = Expr::Int(self.element_size(name, &start)?.into(), Type::I64);
        let count = bytes.over(&Count::ONE.times(size.clone())).unwrap_or_else(|| {
            self.assume(Expr::unary(UnaryOp::Not, Expr::binary(BinaryOp::Remainder, bytes.value(), size.clone())));
            Count::ONE.times(Expr::binary(BinaryOp::Divide, bytes.value(), size))
        });
        let rows_in = |extents: &[Expr]| count.over(&extents.iter().cloned().fold(Count::ONE, Count::times));
        let mut extents = self.extents_in(&start)?;
        let Some(mut rows) = rows_in(&extents) else {
            return self
                .unsupported(&format!("`{name}` of what is no product of the extents of `{}`", start.base.text));
        };
        while let Some(outer) = start.row() {
            let (wider, first) = (self.extents_in(&outer)?, start.subscripts[start.subscripts.len() - 1].clone());
            match rows_in(&wider) {
                Some(fewer) if first.as_int() == Some(0) && fewer.value().as_int() != Some(1) => {
                    (start, extents, rows) = (outer, wider, fewer);
                }
                _ if rows.factors.len() > 1 => {
                    return self.unsupported(&format!("`{name}` across the rows of `{}`", start.base.text));
                }
                _ => {
                    let end = Expr::binary(BinaryOp::Add, first, rows.value());
                    self.assume(Expr::binary(BinaryOp::AtMost, end, wider[0].clone().cast(Type::I64)));
                    break;
                }
            }
        }
        Ok(Block { start, shape: [vec![rows.value()], extents].concat() })
    }

    /// Leaves it to the guard to test that `test` holds here.
    fn assume(&mut self, test: Expr) {
        self.block.push(Stmt::Call(Intrinsic::Assume, vec![test, Expr::Int(self.offset as i128, Type::I64)]));
    }

    /// A shape that no store changes.
    fn fixed_shape(&mut self, shape: &[Expr]) -> Lowering<Vec<Expr>> {
        let fixed =
            |count: &Expr| if count.reads_memory() { self.snapshot("count", count.clone()) } else { Ok(count.clone()) };
        shape.iter().map(fixed).collect()
    }

    /// Loops over `shape`, around what `action` does with the elements of the blocks at `starts`.
    fn for_each_element(
        &mut self,
        shape: &[Expr],
        starts: &[&Pointer<'a>],
        action: &dyn Fn(&mut Self, &[Object<'a>]) -> Lowering<()>,
    ) -> Lowering<()> {
        let count = self.fixed_shape(&shape[..1])?.remove(0).cast(Type::I64);
        let at_index = |this: &mut Self, index: Expr| {
            let mut parts = Vec::new();
            for start in starts {
                parts.push(this.advance((*start).clone(), index.clone())?.target());
            }
            if shape.len() == 1 {
                return action(this, &parts);
            }
            let rows = parts.into_iter().map(|part| this.first_element(part)).collect::<Lowering<Vec<_>>>()?;
            this.for_each_element(&shape[1..], &Vec::from_iter(&rows), action)
        };
        if count.as_int() == Some(1) {
            return at_index(self, ZERO);
        }
        let counter = self.temporary(BLOCK_COUNTER, Type::I64)?;
        self.assign(counter.clone(), ZERO);
        let index = Expr::Load(counter.clone());
        let (body, ()) = self.nested(|this| {
            at_index(this, index.clone())?;
            this.assign(counter, Expr::binary(BinaryOp::Add, index.clone(), Expr::Int(1, Type::I64)));
            Ok(())
        })?;
        let test = Expr::binary(BinaryOp::Less, index, count);
        self.block.push(Stmt::While { head: Vec::new(), test, body, origin: self.offset });
        Ok(())
    }

    fn first_element(&mut self, array: Object<'a>) -> Lowering<Pointer<'a>> {
        match self.load(Value::Object(array))? {
            Value::Pointer(first) => Ok(first),
            _ => unreachable!("an array decays to a pointer"),
        }
    }

    /// The scalars in `object`, whose size is known.
    fn scalars_of(&mut self, object: &Object<'a>) -> Lowering<Vec<Object<'a>>> {
        let mut parts = Vec::new();
        match object.ty() {
            CType::Struct(record) => {
                for field in &self.tree[*record].fields {
                    parts.push(self.member(object.clone(), &field.name)?);
                }
            }
            CType::Array { extent, .. } => {
                let first = self.first_element(object.clone())?;
                for at in 0..extent.value.unwrap_or(0) {
                    parts.push(self.advance(first.clone(), Expr::Int(at.into(), Type::I32))?.target());
                }
            }
            _ => return Ok(vec![object.clone()]),
        }
        Ok(parts.iter().map(|part| self.scalars_of(part)).collect::<Lowering<Vec<_>>>()?.concat())
    }

    fn copy_element(&mut self, target: &Object<'a>, source: &Object<'a>) -> Lowering<()> {
        let mut pairs = self.scalars_of(target)?.into_iter().zip(self.scalars_of(source)?);
        pairs.try_for_each(|(to, from)| self.store(&to, Value::Object(from)))
    }

    fn fill(&mut self, target: &Object<'a>, byte: &Expr) -> Lowering<()> {
        for scalar in self.scalars_of(target)? {
            let access = self.access(&scalar)?;
            if byte.as_int() != Some(0) && (!access.ty.is_integer() || access.ty == Type::Bool) {
                return self.unsupported("`memset` of what is no integer to another byte than 0");
            }
            let ones = Expr::Int((u64::MAX / 255).into(), Type::U64);
            self.assign(access, Expr::binary(BinaryOp::Multiply, byte.clone().cast(Type::U64), ones));
        }
        Ok(())
    }
}

impl<'a> Pointer<'a> {
    /// The address of the row of a declared array that this points into.
    fn row(&self) -> Option<Pointer<'a>> {
        let depth = self.subscripts.len().checked_sub(1).filter(|depth| *depth > 0)?;
        let row = *self.base.ty.levels().get(depth)?;
        let outer = Pointer { subscripts: self.subscripts[..depth].to_vec(), to: row.clone(), ..self.clone() };
        matches!(row, CType::Array { .. }).then_some(outer)
    }
}
