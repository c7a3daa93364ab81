//! Rewrites the body of a loop over lanes as statements on one vector, of which only the first lanes may count.

use super::errno::make_idle_calls_harmless;
use crate::ir::{Access, Array, Arrays, BinaryOp, Block, Expr, For, Function, Stmt, Storage, Type, UnaryOp};
use crate::ir::{Reference, has_vector_version, references};
use crate::math::{Cond, Index, Name, Substitution};

pub struct Widener<'a> {
    /// The first lane is its lower bound.
    pub lanes: &'a For,
    pub width: i64,
    /// How many lanes count, at least one, if not all do. The others touch no memory.
    pub count: Option<Index>,
    /// Stores to what the body does not read bypass the caches.
    pub streams: bool,
    pub arrays: &'a mut Arrays,
    /// Math functions must round as the scalar ones do.
    pub exact: bool,
    /// The scalars declared in the loop, which become vectors.
    pub private: Vec<Name>,
}

fn has_vectors(ty: Type) -> bool {
    ty != Type::Bool && !ty.is_complex() && !ty.is_half()
}

fn may_fail(expr: &Expr) -> bool {
    matches!(expr, Expr::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..)) && expr.ty().is_integer()
}

/// Vectors evaluate both sides of a choice, so neither may touch memory, or fail, where the original would not.
fn is_safe_to_speculate(stmt: &Stmt) -> bool {
    let all = references(std::slice::from_ref(stmt));
    let is_sure = |each: &&Reference| each.certain && each.when.is_true();

    let chooses = |expr: &Expr| matches!(expr, Expr::Select(..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..));
    all.iter().all(|each| {
        each.access.subscripts.is_empty() || all.iter().filter(is_sure).any(|sure| sure.access == each.access)
    }) && !stmt.exprs().into_iter().any(|expr| expr.any(&|inner| chooses(inner) && inner.any(&may_fail)))
}

fn call(function: Function, vector: Expr, rest: Vec<Expr>) -> Expr {
    let ty = vector.ty();
    Expr::Call(function, [vec![vector], rest].concat(), ty)
}

impl Widener<'_> {
    fn vector_name(&self, scalar: &str) -> Name {
        format!("{}x_{scalar}", self.width)
    }

    /// `None` if vectors cannot express it: it branches, or scatters its stores.
    pub fn block(&mut self, block: &[Stmt]) -> Option<Block> {
        block.iter().map(|stmt| self.stmt(stmt)).collect()
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<Stmt> {
        let var = &self.lanes.var;
        Some(match stmt {
            Stmt::Assign { target, value, origin } => {
                if !is_safe_to_speculate(stmt) || (self.count.is_some() && value.any(&may_fail)) {
                    return None;
                }
                let mut value = value.clone();
                make_idle_calls_harmless(&mut value, self.lane_counts().as_ref());
                let ((target, step), value) = (self.contiguous(target)?, self.expr(&value)?);
                let value = if value.lanes() == 1 { Expr::Lanes(vec![value; self.width as usize]) } else { value };
                let value = self.in_order(value, step);
                let bypasses = self.streams
                    && self.arrays[&target.array].is_outside()
                    && !self.lanes.body.iter().any(|it| it.reads(&target.array));
                let value = match self.mask(&target, step) {
                    Some(mask) => call(Function::StoreLanes, value, mask),
                    None if bypasses => call(Function::StorePastCaches, value, Vec::new()),
                    None => value,
                };
                Stmt::Assign { target, value, origin: *origin }
            }
            Stmt::Declare(name) => {
                let scalar =
                    self.arrays.get(name).filter(|it| it.rank() == 0 && matches!(it.storage, Storage::Local { .. }))?;
                let vector = Array { name: self.vector_name(name), lanes: self.width, ..scalar.clone() };
                if !has_vectors(vector.element) {
                    return None;
                }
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

    /// The test that a lane counts, if not all do.
    fn lane_counts(&self) -> Option<Expr> {
        let end = self.lanes.lower.clone() + self.count.clone()?;
        Some(Expr::Test(Cond::less(Index::var(&self.lanes.var), end)))
    }

    fn varies(&self, expr: &Expr) -> bool {
        expr.mentions(&self.lanes.var) || self.private.iter().any(|name| expr.reads(name))
    }

    /// A lane that does not count repeats the last that does.
    fn in_lane(&self, expr: &Expr, lane: i64) -> Expr {
        let lane = self.count.iter().fold(lane.into(), |lane, count| Index::least([lane, count.clone() - 1]));
        self.at(expr, lane)
    }

    fn at(&self, expr: &Expr, lane: Index) -> Expr {
        let mut own = expr.clone();
        own.substitute(&Substitution::from([(self.lanes.var.clone(), self.lanes.lower.clone() + lane)]));
        own
    }

    /// The access for all lanes at once, if they are consecutive elements, and their step: 1, or -1.
    fn contiguous(&self, access: &Access) -> Option<(Access, i64)> {
        if self.private.contains(&access.array) {
            return Some((Access { array: self.vector_name(&access.array), lanes: self.width, ..access.clone() }, 1));
        }
        let step = self.arrays[&access.array].step(access, &self.lanes.var).filter(|step| step.abs() == 1)?;
        let lowest = if step > 0 { 0 } else { self.width - 1 };
        let subscripts = access.subscripts.iter().map(|subscript| self.at(subscript, lowest.into())).collect();
        let is_plain = access.ty == self.arrays[&access.array].element
            && has_vectors(access.ty)
            && !access.subscripts.iter().any(|it| self.private.iter().any(|name| it.reads(name)));
        is_plain.then(|| (Access { subscripts, lanes: self.width, ..access.clone() }, step))
    }

    /// The first of the elements of a contiguous access that count, and how many do.
    fn mask(&self, access: &Access, step: i64) -> Option<Vec<Expr>> {
        let count = self.count.clone().filter(|_| !access.subscripts.is_empty())?;
        let first = if step > 0 { 0.into() } else { -count.clone() + self.width };
        Some(vec![Expr::index(first), Expr::index(count)])
    }

    /// From the order of the lanes to that of memory, or back.
    fn in_order(&self, vector: Expr, step: i64) -> Expr {
        let backwards = (0..self.width).rev().map(|lane| Expr::Int(lane.into(), Type::I32));
        if step > 0 { vector } else { call(Function::Permuted, vector, backwards.collect()) }
    }

    fn load(&self, access: &Access) -> Option<Expr> {
        let (access, step) = self.contiguous(access)?;
        let masks = self.mask(&access, step).into_iter();
        Some(self.in_order(masks.fold(Expr::Load(access), |all, mask| call(Function::LoadLanes, all, mask)), step))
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
            Expr::Load(access) => self.load(access).or_else(gathered),
            Expr::Index(..) => gathered(),
            Expr::Test(_) => Some(Expr::Lanes((0..self.width).map(|lane| self.at(expr, lane.into())).collect())),
            Expr::Cast(operand, ty) => Some(Expr::Cast(widen(operand)?, *ty)),
            Expr::Unary(op @ (UnaryOp::Negate | UnaryOp::Complement), operand) => {
                Some(Expr::Unary(*op, widen(operand)?))
            }
            Expr::Binary(BinaryOp::ShiftLeft | BinaryOp::ShiftRight, left, right) if left.ty() != right.ty() => None,
            Expr::Binary(op, left, right) if !op.is_test() => Some(Expr::Binary(*op, widen(left)?, widen(right)?)),
            _ => {
                let mut vectors = Vec::new();
                let each = self.in_any_lane(expr, &mut vectors)?;
                Some(Expr::Lanewise(Box::new(each), vectors))
            }
        }
    }

    /// A call, choice or test for one lane, with what else varies in it added to `vectors`.
    fn in_any_lane(&self, expr: &Expr, vectors: &mut Vec<Expr>) -> Option<Expr> {
        let mut own = expr.clone();
        for operand in own.operands_mut().into_iter().filter(|operand| self.varies(operand)) {
            if matches!(operand, Expr::Binary(op, ..) if op.is_test()) {
                *operand = self.in_any_lane(operand, vectors)?;
                continue;
            }
            let vector = self.expr(operand)?;
            let at = vectors.iter().position(|known| *known == vector).unwrap_or(vectors.len());
            vectors.extend((at == vectors.len()).then_some(vector));
            *operand = Expr::Lane(at, operand.ty());
        }
        if let Expr::Call(function, ..) = &mut own
            && let Function::Math(name) = function
            && has_vector_version(name)
            && !self.exact
        {
            *function = Function::VectorMath(name.clone());
        }
        Some(own)
    }
}
