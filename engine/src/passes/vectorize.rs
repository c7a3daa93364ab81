//! Turns each full loop over lanes into statements on vectors.
//!
//! What it cannot express (branches, scattered stores) stays a loop, which the printer marks `omp simd`.

use crate::ir::{Access, Array, Arrays, BinaryOp, Block, Expr, For, LoopKind, Stmt, Storage, Type, UnaryOp};
use crate::ir::{Reference, has_vector_version, references};
use crate::math::{Cond, Index, Name, Substitution};

/// The first and widest of the vectors for the lanes of a partial one.
const PARTIAL_BYTES: i64 = 32;

/// Unless `exact`, math functions may be vector versions that round differently.
pub fn vectorize(block: &mut Block, arrays: &mut Arrays, exact: bool) {
    for mut stmt in std::mem::take(block) {
        match &mut stmt {
            Stmt::For(each) if each.kind == LoopKind::Vector => {
                let width = each.constant_trips().filter(|trips| trips.count_ones() == 1);
                let widened = width.and_then(|width| widen(each, width, arrays, exact));
                if let Some(body) =
                    widened.or_else(|| width.is_none().then(|| narrower_vectors(each, arrays, exact))?)
                {
                    block.extend(body);
                    continue;
                } else if width.is_none() || may_pass_values(each) {
                    each.kind = LoopKind::Sequential;
                }
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| vectorize(inner, arrays, exact)),
        }
        block.push(stmt);
    }
}

/// Vectors keep a dependence from one statement to a later one, but `omp simd` says that there is none.
fn may_pass_values(lanes: &For) -> bool {
    let all = references(&lanes.body);
    let is_near =
        |write: &Reference| all.iter().any(|it| it.access.array == write.access.array && it.access != write.access);
    all.iter().any(|each| each.writes && (is_near(each) || each.access.affine().is_none() || !each.inner.is_empty()))
}

/// The first `width` iterations of `lanes`, on vectors.
fn widen(lanes: &For, width: i64, arrays: &mut Arrays, exact: bool) -> Option<Block> {
    Widener { lanes, width, arrays, exact, private: Vec::new() }.block(&lanes.body).map(Stmt::braced)
}

/// A partial vector as narrower ones, and then single lanes. Registers hold whole vectors, so they rule that out.
fn narrower_vectors(lanes: &For, arrays: &mut Arrays, exact: bool) -> Option<Block> {
    let accesses = references(&lanes.body);
    let in_registers = |access: &Access| {
        matches!(arrays[&access.array].storage, Storage::Local { .. }) && !access.subscripts.is_empty()
    };
    let width = PARTIAL_BYTES / accesses.iter().map(|each| each.access.ty.bytes()).max()?;
    (width >= 4 && !accesses.iter().any(|each| in_registers(&each.access))).then_some(())?;
    let (count, part) =
        (Index::greatest([lanes.upper.clone() - lanes.lower.clone() + 1, 0.into()]), format!("{}_part", lanes.var));
    let after = |width: i64| lanes.lower.clone() + count.floor_div(width) * width;
    let mut from = |lower: Index, width: i64| widen(&For { lower, ..lanes.clone() }, width, arrays, exact);
    let (wide, half) = (from(lanes.lower.clone() + Index::var(&part) * width, width)?, from(after(width), width / 2)?);
    let wide =
        For { var: part, lower: 0.into(), upper: count.floor_div(width) - 1, kind: LoopKind::Sequential, body: wide };
    let single = For { lower: after(width / 2), kind: LoopKind::Sequential, ..lanes.clone() };
    Some(
        [vec![Stmt::For(wide)], Stmt::when(Cond::less(after(width), after(width / 2)), half), vec![Stmt::For(single)]]
            .concat(),
    )
}

struct Widener<'a> {
    lanes: &'a For,
    width: i64,
    arrays: &'a mut Arrays,
    exact: bool,
    /// The scalars declared in the loop, which become vectors.
    private: Vec<Name>,
}

fn has_vectors(ty: Type) -> bool {
    ty != Type::Bool && !ty.is_complex() && !ty.is_half()
}

/// Vectors evaluate both sides of a choice, so neither may touch memory, or fail, where the original would not.
fn is_safe_to_speculate(stmt: &Stmt) -> bool {
    let all = references(std::slice::from_ref(stmt));
    let is_sure = |each: &&Reference| each.certain && each.when.is_true();
    let may_fail = |expr: &Expr| {
        matches!(expr, Expr::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..)) && expr.ty().is_integer()
    };
    let chooses = |expr: &Expr| matches!(expr, Expr::Select(..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..));
    all.iter().all(|each| {
        each.access.subscripts.is_empty() || all.iter().filter(is_sure).any(|sure| sure.access == each.access)
    }) && !stmt.exprs().into_iter().any(|expr| expr.any(&|inner| chooses(inner) && inner.any(&may_fail)))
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
                is_safe_to_speculate(stmt).then_some(())?;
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
            Expr::Index(..) | Expr::Test(_) => gathered(),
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
        match &mut own {
            Expr::Call(name, ..) if has_vector_version(name) && !self.exact => *name = format!("loopsmith_{name}"),
            _ => {}
        }
        Some(own)
    }
}
