//! Turns each full loop over lanes into statements on vectors.
//!
//! What it cannot express (calls, conditions, scattered stores) stays a loop, which the printer marks `omp simd`.

use crate::ir::{Access, Array, Arrays, BinaryOp, Block, Expr, For, LoopKind, Stmt, Storage, Type, UnaryOp};
use crate::math::{Index, Name, Substitution};

pub fn vectorize(block: &mut Block, arrays: &mut Arrays) {
    for mut stmt in std::mem::take(block) {
        match &mut stmt {
            Stmt::For(each) if each.kind == LoopKind::Vector => {
                let width = each.constant_trips().filter(|trips| trips.count_ones() == 1);
                let widened = width
                    .and_then(|width| Widener { lanes: each, width, arrays, private: Vec::new() }.block(&each.body));
                if let Some(body) = widened {
                    block.extend(Stmt::braced(body));
                    continue;
                } else if width.is_none() {
                    each.kind = LoopKind::Sequential;
                }
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| vectorize(inner, arrays)),
        }
        block.push(stmt);
    }
}

struct Widener<'a> {
    lanes: &'a For,
    width: i64,
    arrays: &'a mut Arrays,
    /// The scalars declared in the loop, which become vectors.
    private: Vec<Name>,
}

fn has_vectors(ty: Type) -> bool {
    ty != Type::Bool && !ty.is_complex() && !ty.is_half()
}

impl Widener<'_> {
    fn vector_name(&self, scalar: &str) -> Name {
        format!("{}x_{scalar}", self.width)
    }

    fn block(&mut self, block: &[Stmt]) -> Option<Block> {
        block.iter().map(|stmt| self.stmt(stmt)).collect()
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<Stmt> {
        let var = &self.lanes.var;
        Some(match stmt {
            Stmt::Assign { target, value, origin } => {
                let (target, value) = (self.contiguous(target)?, self.expr(value)?);
                let value = if value.lanes() == 1 { Expr::Lanes(vec![value; self.width as usize]) } else { value };
                Stmt::Assign { target, value, origin: *origin }
            }
            Stmt::Declare(name) => {
                let scalar =
                    self.arrays.get(name).filter(|it| it.rank() == 0 && matches!(it.storage, Storage::Local { .. }))?;
                let vector = Array { name: self.vector_name(name), lanes: self.width, ..scalar.clone() };
                has_vectors(vector.element).then_some(())?;
                self.private.push(name.clone());
                self.arrays.insert(vector.name.clone(), vector);
                Stmt::Declare(self.vector_name(name))
            }
            Stmt::If { test, then, otherwise } if !self.varies(test) => {
                Stmt::If { test: test.clone(), then: self.block(then)?, otherwise: self.block(otherwise)? }
            }
            Stmt::For(inner) if !inner.lower.mentions(var) && !inner.upper.mentions(var) => {
                Stmt::For(For { body: self.block(&inner.body)?, ..inner.clone() })
            }

            Stmt::Braces(body) => Stmt::Braces(self.block(body)?),
            _ => return None,
        })
    }

    fn varies(&self, expr: &Expr) -> bool {
        expr.mentions(&self.lanes.var) || self.private.iter().any(|name| expr.reads(name))
    }

    fn in_lane(&self, expr: &Expr, lane: i64) -> Expr {
        let mut own = expr.clone();
        own.substitute(&Substitution::from([(self.lanes.var.clone(), self.lanes.lower.clone() + lane)]));
        own
    }

    /// The access for all lanes at once, if they are consecutive elements.
    fn contiguous(&self, access: &Access) -> Option<Access> {
        if self.private.contains(&access.array) {
            return Some(Access { array: self.vector_name(&access.array), lanes: self.width, ..access.clone() });
        }
        let (array, (last, others)) = (&self.arrays[&access.array], access.subscripts.split_last()?);
        let is_contiguous = last.as_affine()?.coefficient(&self.lanes.var) == Some(1)
            && array.strides.last() == Some(&Index::from(1))
            && !others.iter().any(|subscript| self.varies(subscript));
        let subscripts = access.subscripts.iter().map(|subscript| self.in_lane(subscript, 0)).collect();
        (is_contiguous && access.ty == array.element && has_vectors(access.ty)).then(|| Access {
            subscripts,
            lanes: self.width,
            ..access.clone()
        })
    }

    /// What does not vary stays a scalar, which C's vector operators broadcast.
    fn expr(&self, expr: &Expr) -> Option<Expr> {
        let gathered = || {
            let reads_vectors = self.private.iter().any(|name| expr.reads(name));
            (!reads_vectors).then(|| Expr::Lanes((0..self.width).map(|lane| self.in_lane(expr, lane)).collect()))
        };
        let widen = |operand: &Expr| self.expr(operand).map(Box::new);
        match expr {
            _ if !self.varies(expr) => Some(expr.clone()),
            _ if !has_vectors(expr.ty()) => None,
            Expr::Load(access) => self.contiguous(access).map(Expr::Load).or_else(gathered),
            Expr::Index(..) => gathered(),
            Expr::Cast(operand, ty) => Some(Expr::Cast(widen(operand)?, *ty)),
            Expr::Unary(op @ (UnaryOp::Negate | UnaryOp::Complement), operand) => {
                Some(Expr::Unary(*op, widen(operand)?))
            }
            Expr::Binary(BinaryOp::ShiftLeft | BinaryOp::ShiftRight, left, right) if left.ty() != right.ty() => None,
            Expr::Binary(op, left, right) if !op.is_test() => Some(Expr::Binary(*op, widen(left)?, widen(right)?)),
            _ => None,
        }
    }
}
