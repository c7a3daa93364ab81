//! `for k: c -= alpha * a[k] * b[k]` ⇒ `s = 0; for k: s += a[k] * b[k]; c -= alpha * s`, for `a` and `b` of 16 bits.
//!
//! Tensor cores take such operands only as they are in memory, so the sign and the scale wait for the sum, as in BLAS.

use super::loops::{self, add_array};
use super::partial_sums::{as_update, update};
use super::simplify::condition_for;
use crate::ir::{Access, Array, BinaryOp, Expr, Storage, Type, UnaryOp};
use crate::isl::Set;
use crate::math::Index;
use crate::model::{Model, Statement};

/// Unless it `may_scale`, it takes only products that are subtracted or negated, since a sign is exact.
pub fn rewrite(model: &Model, may_scale: bool) -> Option<Model> {
    (0..model.statements.len()).find_map(|at| sum_first(model, at, may_scale))
}

/// Adds the factors of `product` to `found`, a negation as -1.
fn add_factors(product: &Expr, found: &mut Vec<Expr>) {
    match product {
        Expr::Binary(BinaryOp::Multiply, left, right) => [left, right].iter().for_each(|it| add_factors(it, found)),
        Expr::Unary(UnaryOp::Negate, inner) => {
            found.push(Expr::Int(-1, Type::I32).cast(product.ty()));
            add_factors(inner, found);
        }
        _ => found.push(product.clone()),
    }
}

fn sum_first(model: &Model, at: usize, may_scale: bool) -> Option<Model> {
    let statement = &model.statements[at];
    let ((total, _), (op, term), mut factors) = (statement.assignment()?, as_update(statement)?, Vec::new());
    add_factors(term, &mut factors);
    let (operands, scales): (Vec<Expr>, Vec<Expr>) = factors.into_iter().partition(Expr::reads_memory);
    let is_half = |it: &Expr| matches!(it.uncast(), Expr::Load(own) if own.ty.is_half() && !model.writes(&own.array));
    let is_fixed = |it: &Expr| match it.uncast() {
        Expr::Int(1 | -1, _) => true,
        Expr::Input(..) | Expr::Float(..) | Expr::Int(..) => may_scale,
        _ => false,
    };
    let [left, right] = <[Expr; 2]>::try_from(operands).ok()?;
    let is_plain = op == BinaryOp::Add && scales.is_empty();
    if is_plain || total.ty != Type::F32 || !is_half(&left) || !is_half(&right) || !scales.iter().all(is_fixed) {
        return None;
    }
    // The sum's loop moves inside the others, which must therefore be this statement's own too.
    let depth = statement.counters.iter().rposition(|name| !total.mentions(name))?;
    if loops::sharing(model, at, depth + 1).len() > 1 || statement.counters.len() < 3 || total.affine().is_none() {
        return None;
    }
    let mut sum = statement.clone();
    sum.counters[depth..].rotate_left(1);
    let mut around =
        Statement { domain: condition_for(&Set::new(&sum.domain).exists(sum.counters.last())), ..sum.clone() };
    around.remove_loop(sum.counters.len() - 1);

    let (mut result, strides) = (model.for_other_statements(), vec![Index::default(); around.counters.len()]);
    let array = |_: &Model| Array { strides: strides.clone(), ..Array::new("unscaled", total.ty, Storage::Temporary) };
    let name = add_array(&mut result, "unscaled", array);
    let own = Access::new(&name, around.counters.iter().map(|it| Index::var(it)), total.ty);
    let (mut start, mut end) = (around.clone(), around);
    start.assign(own.clone(), Expr::zero(total.ty));
    update(&mut sum, &own, BinaryOp::Add, Expr::binary(BinaryOp::Multiply, left, right));
    let scaled = scales.into_iter().fold(Expr::Load(own), |all, scale| Expr::binary(BinaryOp::Multiply, scale, all));
    update(&mut end, total, op, scaled);
    result.statements.splice(at..=at, [start, sum, end]);
    Some(result)
}
