//! Recognises accumulations in lowered IR, by the operators of OpenMP's `reduction`.

use crate::frontend::raise::as_extreme;
use crate::ir::{Access, BinaryOp, Block, Expr, Reduction, Stmt, Type};
use crate::math::Name;

#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Sum,
    Product,
    Min,
    Max,
    /// `&`, `|` or `^`.
    Bits(BinaryOp),
    /// `&&` or `||`.
    Logic(BinaryOp),
}

/// A statement that folds `operand` into `target`.
pub struct Update {
    pub target: Access,
    pub fold: Fold,
    pub operand: Expr,
}

impl Fold {
    pub fn named(operator: &str) -> Option<Fold> {
        match (operator, BinaryOp::from_symbol(operator)) {
            ("+" | "-", _) => Some(Fold::Sum),
            ("*", _) => Some(Fold::Product),
            ("min", _) => Some(Fold::Min),
            ("max", _) => Some(Fold::Max),
            (_, op) => Fold::of_operator(op?),
        }
    }

    fn of_operator(op: BinaryOp) -> Option<Fold> {
        match op {
            BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => Some(Fold::Bits(op)),
            BinaryOp::And | BinaryOp::Or => Some(Fold::Logic(op)),
            _ => None,
        }
    }

    /// Whether a value that is folded in once for each thread counts as if it were folded in once.
    pub fn ignores_repeats(self) -> bool {
        !matches!(self, Fold::Sum | Fold::Product | Fold::Bits(BinaryOp::BitXor))
    }

    /// Whether each thread may start from `value`, however many threads there are.
    pub fn may_start_from(self, value: &Expr) -> bool {
        let number = match value.uncast() {
            Expr::Int(number, _) => Some(*number as f64),
            Expr::Float(text, ty) if !ty.is_complex() => text.parse().ok(),
            _ => None,
        };
        self.ignores_repeats() || number == Some(if self == Fold::Product { 1.0 } else { 0.0 })
    }
}

impl Update {
    pub fn of(stmt: &Stmt) -> Option<Update> {
        let is_candidate = match stmt {
            Stmt::If { then, otherwise, .. } => matches!(then[..], [Stmt::Assign { .. }]) && otherwise.is_empty(),
            _ => matches!(stmt, Stmt::Assign { .. }),
        };
        if !is_candidate {
            return None;
        }
        let Stmt::Assign { target, value, .. } = as_extreme(stmt.clone()) else { return None };
        let own = Expr::Load(target.clone());
        let (fold, operand) = match Reduction::of(&target, &value) {
            Some((Reduction::Sum, _)) => (Fold::Sum, Reduction::Sum.part(&target, &value)),
            Some((Reduction::Product, _)) => (Fold::Product, Reduction::Product.part(&target, &value)),
            Some((Reduction::Min | Reduction::Fmin, _)) => (Fold::Min, other_operand(&value, &own)?),
            Some((Reduction::Max | Reduction::Fmax, _)) => (Fold::Max, other_operand(&value, &own)?),
            None => match value.uncast() {
                Expr::Binary(op, ..) => (Fold::of_operator(*op)?, other_operand(&value, &own)?),
                Expr::Int(1, _) => (Fold::Logic(BinaryOp::Or), value),
                Expr::Int(0, _) => (Fold::Logic(BinaryOp::And), value),
                _ => return None,
            },
        };
        let reads_itself = target.subscripts.iter().chain([&operand]).any(|expr| expr.reads(&target.array));
        if reads_itself { None } else { Some(Update { target, fold, operand }) }
    }

    /// Whether the update does with the sum, or the extreme, of several `part`s what it does with one after the other.
    pub fn distributes_over(&self, part: &str) -> bool {
        fn is_linear(expr: &Expr, part: &str) -> bool {
            let scales = |own: &Expr, factor: &Expr| is_linear(own, part) && !factor.reads(part);
            let adds_nothing = |other: &Expr| Fold::Sum.may_start_from(other);
            match expr {
                Expr::Load(access) => access.array == part && !access.subscripts.iter().any(|it| it.reads(part)),
                Expr::Cast(inner, ty) => (inner.ty().is_integer() || !ty.is_integer()) && is_linear(inner, part),
                Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, left, right) => {
                    [left, right].iter().all(|side| adds_nothing(side) || is_linear(side, part))
                }
                Expr::Binary(BinaryOp::Multiply, left, right) => scales(left, right) || scales(right, left),
                Expr::Binary(BinaryOp::Divide, left, right) => !expr.ty().is_integer() && scales(left, right),
                _ => false,
            }
        }
        let is_part = |expr: &Expr| matches!(expr.uncast(), Expr::Load(access) if access.array == part);
        let is_one = |expr: &Expr| Fold::Product.may_start_from(expr);
        !self.target.subscripts.iter().any(|subscript| subscript.reads(part))
            && match (self.fold, self.operand.uncast()) {
                (Fold::Sum, _) => is_linear(&self.operand, part),
                (Fold::Product, Expr::Binary(_, left, right)) => {
                    (is_one(left) && is_part(right)) || (is_part(left) && is_one(right))
                }
                _ => is_part(&self.operand),
            }
    }
}

/// Of the last two operands of `value`, the one that is not `own`.
fn other_operand(value: &Expr, own: &Expr) -> Option<Expr> {
    match value.uncast().operands()[..] {
        [.., first, other] | [.., other, first] if first.uncast() == own => Some(other.clone()),
        _ => None,
    }
}

/// The updates of `array` in `block`, unless anything else there reads or writes it.
pub fn updates_of(block: &[Stmt], array: &str) -> Option<Vec<Update>> {
    let mut found = Vec::new();
    for stmt in block.iter().filter(|stmt| stmt.reads(array) || stmt.writes(array)) {
        if let Some(update) = Update::of(stmt).filter(|update| update.target.array == array) {
            found.push(update);
        } else if stmt.blocks().is_empty() || stmt.exprs().iter().any(|expr| expr.reads(array)) {
            return None;
        } else {
            for inner in stmt.blocks() {
                found.extend(updates_of(inner, array)?);
            }
        }
    }
    Some(found)
}

/// Whether all that `block` does with `array` is to fold values into it by `fold`.
pub fn only_folds(block: &[Stmt], array: &str, fold: Fold) -> bool {
    updates_of(block, array).is_some_and(|updates| updates.iter().all(|update| update.fold == fold))
}

/// `block`, with its updates of `target` by `&&` or `||` as the extreme of truth values in the new variable `truth`.
/// That is a reduction which later stages can share among threads.
pub fn with_logic_as_extreme(mut block: Block, target: &Access, op: BinaryOp, truth: &Name) -> Block {
    fn redirect(block: &mut Block, array: &str, extreme: Reduction, truth: &Access) {
        for stmt in block {
            let update = Update::of(stmt).filter(|update| update.target.array == array);
            if let (Some(update), Stmt::Assign { target, value, .. }) = (update, &mut *stmt) {
                let operand = Expr::binary(BinaryOp::NotEqual, update.operand, Expr::zero(Type::I32));
                (*target, *value) = (truth.clone(), extreme.combine(Expr::Load(truth.clone()), operand));
            }
            stmt.blocks_mut().into_iter().for_each(|inner| redirect(inner, array, extreme, truth));
        }
    }
    let (extreme, start) = if op == BinaryOp::Or { (Reduction::Max, 0) } else { (Reduction::Min, 1) };
    let own = Access::scalar(truth, Type::I32);
    redirect(&mut block, &target.array, extreme, &own);
    block.splice(0..0, [Stmt::Declare(truth.clone()), Stmt::assign(own.clone(), Expr::Int(start, Type::I32))]);
    block.push(Stmt::assign(target.clone(), Expr::binary(op, Expr::Load(target.clone()), Expr::Load(own))));
    block
}
