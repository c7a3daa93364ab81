//! Flat subscripts with a part that only the run can tell, as in `table[token[t] * width + i]`. While such a subscript
//! is split, that part is a variable like a counter, so the other dimensions stay affine.

use super::Sizes;
use crate::ir::{BinaryOp, Expr, Type};
use crate::math::{Index, Name};

/// The parts that have become variables, by position.
#[derive(Default)]
pub struct Unknowns(Vec<Expr>);

fn name(at: usize) -> Name {
    format!("#unknown{at}")
}

impl Unknowns {
    /// An integer that gives the same address as `subscript`.
    pub fn polynomial(&mut self, subscript: &Expr) -> Index {
        // Signed arithmetic does not overflow, and that in 64 bits wraps as addresses do.
        let is_exact = matches!(subscript.ty(), Type::I32 | Type::I64 | Type::U64);
        match subscript {
            Expr::Int(value, _) if is_exact && value.unsigned_abs() < 1 << 22 => (*value as i64).into(),
            Expr::Index(value, _) if is_exact => value.clone(),
            Expr::Cast(inner, Type::I64 | Type::U64) if inner.ty().is_integer() => self.polynomial(inner),
            Expr::Binary(BinaryOp::Add, left, right) if is_exact => self.polynomial(left) + self.polynomial(right),
            Expr::Binary(BinaryOp::Subtract, left, right) if is_exact => self.polynomial(left) - self.polynomial(right),
            Expr::Binary(BinaryOp::Multiply, left, right) if is_exact => {
                Index::product([self.polynomial(left), self.polynomial(right)])
            }
            _ => {
                if !self.0.contains(subscript) {
                    self.0.push(subscript.clone());
                }
                Index::var(&name(self.0.iter().take_while(|known| *known != subscript).count()))
            }
        }
    }

    fn has(&self, variable: &Name) -> bool {
        (0..self.0.len()).any(|at| name(at) == *variable)
    }

    /// Whether each unknown in `split` stands for a position along one dimension. Beside a counter, or as the whole
    /// subscript, it may well be an offset into the whole array.
    pub fn are_positions(&self, split: &[Index], sizes: &Sizes) -> bool {
        let is_counter = |variable: &Name| !self.has(variable) && !sizes.names.contains(variable);
        let is_unknown = |subscript: &Index| subscript.any_var(&|variable| self.has(variable));
        let Some((last, outer)) = split.split_last() else { return true };
        let is_offset = last.any_var(&is_counter) || outer.iter().all(|subscript| *subscript == 0.into());
        !(is_unknown(last) && is_offset) && split.iter().filter(|it| is_unknown(it)).all(Index::is_linear)
    }

    /// The subscript that `value` stands for.
    pub fn subscript(&self, value: &Index) -> Expr {
        let known = value.partition(|atom, _| atom.as_var().is_some_and(|variable| self.has(variable))).1;
        let mut sum = Expr::index(known);
        for (at, part) in self.0.iter().enumerate() {
            let Some(factor) = value.coefficient(&name(at)).filter(|factor| *factor != 0) else { continue };
            // The cast keeps a bare counter that may wrap from passing as affine.
            let mut term = Expr::Cast(Box::new(part.clone()), Type::I64);
            if factor != 1 {
                term = Expr::binary(BinaryOp::Multiply, term, Expr::Int(factor.into(), Type::I64));
            }
            sum = if sum.as_int() == Some(0) { term } else { Expr::binary(BinaryOp::Add, sum, term) };
        }
        sum
    }
}
