//! `s = 0; for k: s += x[k]; a -= s` ⇒ `s = a; for k: s -= x[k]; a = s`.
//!
//! Makes one sum of the parts that the text keeps apart: a sum and the element that it is added to, several sums over
//! one unrolled loop, and several terms in one assignment. All of them reorder the sum.

use super::loops::{self, Loop};
use super::scalars::{self, Scalar, is_unchanged, reads_results};
use super::{accumulators, unrolling};
use crate::ir::{Access, BinaryOp, Expr, map_exprs};
use crate::math::Cond;
use crate::model::{Model, Statement};

pub fn rewrite(model: &Model) -> Option<Model> {
    let sums: Vec<Sum> = scalars::all(model).into_iter().filter_map(|scalar| Sum::of(model, scalar)).collect();
    for (at, sum) in sums.iter().enumerate() {
        let joined = sums[..at].iter().find_map(|earlier| join(model, earlier, sum));
        if let Some(result) = joined.or_else(|| start_from_element(model, sum)) {
            return Some(result);
        }
    }
    loops::all(model).iter().find_map(|each| part_terms(model, each))
}

/// A floating scalar that starts as zero, has terms added, and only then is read.
struct Sum {
    scalar: Scalar,
    updates: Vec<usize>,
    readers: Vec<usize>,
}

/// The operation and the term, if `statement` is `total += term` or `total -= term` in a floating type.
pub fn as_update(statement: &Statement) -> Option<(BinaryOp, &Expr)> {
    let (total, Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), old, term)) = statement.assignment()? else {
        return None;
    };
    let own = Expr::Load(total.clone());
    let is_update = **old == own && !term.any(&|it| *it == own) && term.ty() == total.ty && !total.ty.is_integer();
    if is_update && !total.ty.is_half() { Some((*op, term)) } else { None }
}

pub fn update(statement: &mut Statement, total: &Access, op: BinaryOp, term: Expr) {
    statement.assign(total.clone(), Expr::binary(op, Expr::Load(total.clone()), term));
}

pub fn is_zero(value: &Expr) -> bool {
    match value.uncast() {
        Expr::Float(text, _) => text.parse::<f64>() == Ok(0.0),
        other => other.as_int() == Some(0),
    }
}

impl Sum {
    fn of(model: &Model, scalar: Scalar) -> Option<Sum> {
        let (updates, readers): (Vec<usize>, Vec<usize>) =
            scalar.users[1..].iter().partition(|at| scalar.is_written_by(&model.statements[**at]));
        let is_direct = |at: &usize| {
            model.statements[*at].counters.len() == scalar.depth() && model.statements[*at].assignment().is_some()
        };
        let is_sum = is_zero(model.statements[scalar.users[0]].assignment()?.1)
            && updates.last()? < readers.first()?
            && updates.iter().all(|at| as_update(&model.statements[*at]).is_some())
            && readers.iter().all(is_direct);
        if is_sum { Some(Sum { scalar, updates, readers }) } else { None }
    }
}

/// Whether `sum` is a chain of additions that has both `first` and `second` as terms.
fn has_terms(sum: &Expr, first: &Expr, second: &Expr) -> bool {
    let all = terms(sum);
    all.contains(&first) && all.contains(&second)
}

pub fn terms(sum: &Expr) -> Vec<&Expr> {
    match sum {
        Expr::Binary(BinaryOp::Add, left, right) => [terms(left), terms(right)].concat(),
        _ => vec![sum],
    }
}

/// Adds the terms of `later` to `earlier`, if both run over one loop and all that is used is their sum.
fn join(model: &Model, earlier: &Sum, later: &Sum) -> Option<Model> {
    let (&[reader], statements) = (&later.readers[..], &model.statements) else { return None };
    let (first, second) = (&statements[earlier.scalar.users[0]], &statements[later.scalar.users[0]]);
    let (kept, gone) = (earlier.scalar.load(), later.scalar.load());
    let is_one_sum = earlier.readers == [reader]
        && (&first.serials, &first.domain) == (&second.serials, &second.domain)
        && statements[earlier.updates[0]].serials == statements[later.updates[0]].serials
        && [earlier, later].iter().all(|sum| sum.scalar.reads_in(&statements[reader]) == 1)
        && statements[reader].assignment()?.1.any(&|expr| has_terms(expr, &kept, &gone));
    if !is_one_sum || kept.ty() != gone.ty() {
        return None;
    }
    let mut result = model.for_other_statements();
    map_exprs(&mut result.statements[reader].body, &mut |outermost| {
        outermost.rewrite(&mut |expr| match expr {
            Expr::Binary(BinaryOp::Add, other, own) | Expr::Binary(BinaryOp::Add, own, other) if **own == gone => {
                *expr = (**other).clone();
            }
            _ => {}
        });
    });
    later.scalar.replace(&mut result, &earlier.scalar.access);
    result.statements.remove(later.scalar.users[0]);
    Some(result)
}

/// Starts `sum` from the element that it ends in, if each read adds it to that element, or each subtracts it.
fn start_from_element(model: &Model, sum: &Sum) -> Option<Model> {
    let (scalar, first) = (&sum.scalar, sum.scalar.users[0]);
    let home = accumulators::homes(model, scalar).into_iter().next()?;
    let last = *sum.readers.last()?;
    // The element is itself a sum along a loop that it does not move with, unless that is a loop over time.
    let is_part = model.statements[first].counters.iter().any(|name| !home.mentions(name))
        && accumulators::is_in_bulk(model, scalar)
        && sum
            .updates
            .iter()
            .filter_map(|at| as_update(&model.statements[*at]))
            .all(|(_, term)| !reads_results(model, first, term));
    if home.ty != scalar.access.ty || !(is_part || accumulators::is_worth_it(model, scalar, &home)) {
        return None;
    }
    if !is_unchanged(&Expr::Load(home.clone()), &model.statements[first..sum.readers[0]]) {
        return None;
    }
    let (mut result, mut ops) = (model.for_other_statements(), Vec::new());
    for at in &sum.readers {
        let (reader, before) = (&model.statements[*at], ops.len());
        let references = reader.references();
        let is_home = |expr: &Expr| {
            let mut own = references.iter().filter(|it| !it.writes && Expr::Load(it.access.clone()) == *expr);
            matches!(expr, Expr::Load(_)) && own.all(|it| reader.is_same_element(&it.access, &home, &it.when))
        };
        map_exprs(&mut result.statements[*at].body, &mut |outermost| {
            outermost.rewrite(&mut |expr| {
                if let Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), old, part) = expr
                    && **part == scalar.load()
                    && is_home(old)
                {
                    ops.push(*op);
                    *expr = scalar.load();
                }
            });
        });
        let stores = reader.is_same_element(reader.assignment()?.0, &home, &Cond::TRUE);
        if ops.len() - before != scalar.reads_in(reader) || !stores {
            return None;
        }
    }
    if ops.iter().any(|op| *op != ops[0]) || last + 1 - sum.readers[0] != sum.readers.len() {
        return None;
    }
    result.statements[first].assign(scalar.access.clone(), Expr::Load(home.clone()));
    for at in &sum.updates {
        let (op, term) = as_update(&model.statements[*at])?;
        let op = if op == ops[0] { BinaryOp::Add } else { BinaryOp::Subtract };
        update(&mut result.statements[*at], &scalar.access, op, term.clone());
    }
    // This also shows that each iteration has just one reader, and so reads the element in the original too.
    accumulators::move_in(&result, scalar, &home)
}

/// `for k: s += x[2 * k] + x[2 * k + 1]` ⇒ `for k: s += x[2 * k]; s += x[2 * k + 1]`, which can then be rolled up.
fn part_terms(model: &Model, each: &Loop) -> Option<Model> {
    let [statement] = each.body(model) else { return None };
    let ((total, _), (op, sum)) = (statement.assignment()?, as_update(statement)?);
    let all = terms(sum);
    let rolled = |copy: usize| unrolling::rolled(all[copy], each, all.len() as i64, copy as i64);
    let are_copies = rolled(0).is_some() && (1..all.len()).all(|copy| rolled(copy) == rolled(0));
    if all.len() < 2
        || !sum.mentions(&each.counter)
        || sum.reads(&total.array)
        || total.mentions(&each.counter)
        || !are_copies
    {
        return None;
    }
    let mut parts = vec![statement.clone(); all.len()];
    parts.iter_mut().zip(all).for_each(|(part, term)| update(part, total, op, term.clone()));
    let mut result = model.for_other_statements();
    result.statements.splice(each.statements.clone(), parts);
    Some(result)
}
