//! `(unsigned)row < (unsigned)n` ⇒ `0 <= row && row < n`, where `n` is not negative.

use super::raising;
use crate::ir::{BinaryOp, Expr, Type, UnaryOp, map_exprs};
use crate::model::Model;

pub fn rewrite(model: &Model) -> Option<Model> {
    let (at, changed) = model.statements.iter().enumerate().find_map(|(at, statement)| {
        let mut changed = statement.clone();
        map_exprs(&mut changed.body, &mut |outermost| outermost.rewrite(&mut compare_with_signs));
        if changed.body == statement.body { None } else { Some((at, changed)) }
    })?;
    let (mut result, mut sizes) = (model.for_other_statements(), raising::sizes(model));
    result.statements.splice(at..=at, raising::raise(&changed, &mut sizes));
    raising::adopt(&mut result, sizes)?;
    Some(result)
}

fn compare_with_signs(expr: &mut Expr) {
    let Expr::Binary(op @ (BinaryOp::Less | BinaryOp::AtMost), left, right) = &*expr else { return };
    let (Some(left), Some(right)) = (signed(left), signed(right)) else { return };
    *expr =
        if *op == BinaryOp::Less { is_below(left, right) } else { Expr::unary(UnaryOp::Not, is_below(right, left)) };
}

/// The `int` that `expr` converts to `unsigned`, if it does not depend on data.
fn signed(expr: &Expr) -> Option<Expr> {
    match expr {
        Expr::Cast(inner, Type::U32) if inner.ty() == Type::I32 && !inner.reads_memory() => Some((**inner).clone()),
        Expr::Int(value, Type::U32) if i32::try_from(*value).is_ok() => Some(Expr::Int(*value, Type::I32)),
        _ => None,
    }
}

/// Whether `low` is less than `high` once both are unsigned.
fn is_below(low: Expr, high: Expr) -> Expr {
    let (zero, both) = (Expr::zero(Type::I32), |first, second| Expr::binary(BinaryOp::And, first, second));
    let is_small = Expr::binary(BinaryOp::AtMost, zero.clone(), low.clone());
    let (is_less, is_huge) =
        (Expr::binary(BinaryOp::Less, low, high.clone()), Expr::binary(BinaryOp::Less, high, zero));
    let is_below_huge = both(is_huge, Expr::binary(BinaryOp::Or, is_small.clone(), is_less.clone()));
    Expr::binary(BinaryOp::Or, both(is_small, is_less), is_below_huge)
}
