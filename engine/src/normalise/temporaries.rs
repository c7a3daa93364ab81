//! `t = alpha * a[i][k]; for j: c[i][j] += t * b[k][j]` ⇒ `for j: c[i][j] += alpha * a[i][k] * b[k][j]`.
//!
//! A value takes the place of its name whole, so it is rounded as before.

use super::scalars::{self, Scalar, is_unchanged, loads, reads_results};
use super::{loops, simplify};
use crate::ir::{BinaryOp, Expr, UnaryOp, map_exprs};
use crate::isl::Set;
use crate::model::{Model, Statement};

/// No substitution makes an expression with more loads than this.
const MAX_LOADS: usize = 64;

pub fn rewrite(model: &Model) -> Option<Model> {
    scalars::all(model)
        .iter()
        .find_map(|scalar| substitute(with_tested_term(model, scalar).as_ref().unwrap_or(model), scalar))
}

/// `s = x; if (i > 0) s += y` ⇒ `s = x; s += i > 0 ? y : -0.0`, which changes no sum.
fn with_tested_term(model: &Model, scalar: &Scalar) -> Option<Model> {
    let (first, at) = (&model.statements[scalar.users[0]], *scalar.users.get(1)?);
    let second = &model.statements[at];
    let (target, Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), old, term)) = second.assignment()? else {
        return None;
    };
    let is_update = *target == scalar.access && **old == scalar.load() && term.ty() == target.ty;
    let is_real = !target.ty.is_complex() && !target.ty.is_half();
    if !is_update || !is_real || second.serials != first.serials || always_assigns(second, first) {
        return None;
    }
    let test = Expr::Test(Set::new(&second.domain).given(&Set::new(&first.domain)));
    let tested = Expr::Select(Box::new(test), term.clone(), Box::new(simplify::idle_term(*op, target.ty)));
    let mut result = model.for_other_statements();
    result.statements[at].domain = first.domain.clone();
    result.statements[at].assign(target.clone(), Expr::Binary(*op, old.clone(), Box::new(tested)));
    Some(result)
}

/// Puts the first value of `scalar` in the statements that read it, up to the one that replaces it.
fn substitute(model: &Model, scalar: &Scalar) -> Option<Model> {
    let (first, later) = (scalar.users[0], &scalar.users[1..]);
    let (_, value) = model.statements[first].assignment()?;
    let next_write = later.iter().position(|at| scalar.is_written_by(&model.statements[*at]));
    let readers = &later[..next_write.map_or(later.len(), |position| position + 1)];
    if next_write.is_some() && !always_assigns(&model.statements[*readers.last()?], &model.statements[first]) {
        return None;
    }
    let sees_same = |at: &usize| is_unchanged(value, &model.statements[scalar.before(model, *at)]);
    if readers.is_empty() || !can_move(value) || !is_worth_it(model, scalar, value, readers) {
        return None;
    }
    if !readers.iter().all(sees_same) {
        return None;
    }
    let mut result = model.for_other_statements();
    for at in readers {
        map_exprs(&mut result.statements[*at].body, &mut |expr| expr.replace(&scalar.load(), value));
    }
    result.statements.remove(first);
    Some(result)
}

/// Whether `later` is one assignment, which runs once each time that `first` does.
fn always_assigns(later: &Statement, first: &Statement) -> bool {
    later.assignment().is_some() && later.serials == first.serials && Set::new(&first.domain).implies(&later.domain)
}

/// A call may set `errno`, and arithmetic in 16 bits is only sure to be rounded where it is assigned.
fn can_move(value: &Expr) -> bool {
    !value.any(&|inner| matches!(inner, Expr::Call(..))) && (!value.ty().is_half() || matches!(value, Expr::Load(_)))
}

fn is_worth_it(model: &Model, scalar: &Scalar, value: &Expr, readers: &[usize]) -> bool {
    let readers = || readers.iter().map(|at| &model.statements[*at]);
    let reads: usize = readers().map(|reader| scalar.reads_in(reader)).sum();
    let is_small = readers().all(|it| it.references().len() + loads(value).len() * scalar.reads_in(it) <= MAX_LOADS);
    let is_element = is_scaled_element(value) && loads(value).len() == 1;
    let nest_depth = loops::nest_depth(model, scalar.users[0]);
    let is_fed_back = nest_depth > 2 && reads_results(model, scalar.users[0], value);
    let gains = |reader: &Statement| {
        if reader.counters.len() == scalar.depth() {
            // A stencil is best as one statement. The C compiler finds what that repeats.
            reads == 1
                || (is_fed_back && scalar.depth() == nest_depth)
                || (is_element && matches!(value.uncast(), Expr::Load(_)))
        } else if reader.counters.len() < nest_depth && is_fed_back {
            // Something like the inverse of a pivot, which keeps the rest of a solver from being cut into blocks.
            true
        } else {
            is_element && nest_depth > 2 && is_factor_in_sum(reader, scalar)
        }
    };
    scalar.depth() > 0 && is_small && readers().all(gains)
}

/// Whether it is a product of elements with affine subscripts, of arguments and of constants.
fn is_scaled_element(value: &Expr) -> bool {
    match value {
        Expr::Load(access) => access.affine().is_some(),
        Expr::Input(..) | Expr::Float(..) | Expr::Int(..) => true,
        Expr::Cast(inner, _) | Expr::Unary(UnaryOp::Negate, inner) => is_scaled_element(inner),
        Expr::Binary(BinaryOp::Multiply, left, right) => is_scaled_element(left) && is_scaled_element(right),
        _ => false,
    }
}

fn is_factor_in_sum(statement: &Statement, scalar: &Scalar) -> bool {
    let Some((_, value)) = statement.assignment() else { return false };
    let is_own_product = |expr: &Expr| {
        matches!(expr, Expr::Binary(BinaryOp::Multiply, ..))
            && is_scaled_element(expr)
            && expr.reads(&scalar.access.array)
    };
    statement.references().iter().any(|it| it.reduction.is_some()) && value.any(&is_own_product)
}
