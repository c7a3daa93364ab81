//! `for k: S(2 * k); S(2 * k + 1)`, and then `for k: S(k)` over what is left ⇒ `for k: S(k)`.
//!
//! The copies of a statement need not be neighbours, so loops that were unrolled and jammed are rolled up too, if that
//! is legal.

use super::loops::{self, Loop};
use super::simplify::condition_for;
use crate::ir::{Access, Expr, Stmt, map_exprs};
use crate::isl::Set;
use crate::math::{Cond, Index, Substitution, gcd};
use crate::model::{Model, Statement, primed};
use crate::schedule::{Leaf, Schedule};

pub fn rewrite(model: &Model) -> Option<Model> {
    for each in loops::all(model).iter().rev() {
        let step = step(model, each);
        for factor in (2..=step.min(each.statements.len() as i64)).rev().filter(|factor| step % factor == 0) {
            if let Some((rolled, each)) = roll(model, each, factor) {
                return Some(with_remainder(&rolled, &each).unwrap_or(rolled));
            }
        }
    }
    None
}

/// What the counter's factors in all subscripts are multiples of.
pub fn step(model: &Model, each: &Loop) -> i64 {
    let references = each.body(model).iter().flat_map(Statement::references);
    let subscripts = references.filter_map(|it| it.access.affine()).flatten();
    subscripts.fold(0, |all, subscript| gcd(all, subscript.coefficient(&each.counter).unwrap_or(1)))
}

/// `expr` in terms of a new counter that is `factor` times the old one plus `copy`, if it needs no division for that.
pub fn rolled(expr: &Expr, each: &Loop, factor: i64, copy: i64) -> Option<Expr> {
    let (mut expr, mut is_whole) = (expr.clone(), true);
    expr.rewrite(&mut |inner| match inner {
        Expr::Index(value, _) => match value.coefficient(&each.counter) {
            Some(own) if own % factor == 0 => {
                *value = value.clone() - each.var() * own + (each.var() - copy) * (own / factor);
            }
            _ => is_whole = false,
        },
        Expr::Test(test) => is_whole &= !test.mentions(&each.counter),
        _ => {}
    });
    if is_whole { Some(expr) } else { None }
}

/// The target and the value of an assignment, in terms of the new counter.
fn rolled_assignment(statement: &Statement, each: &Loop, factor: i64, copy: i64) -> Option<(Access, Expr)> {
    let (target, value) = statement.assignment()?;
    let Expr::Load(target) = rolled(&Expr::Load(target.clone()), each, factor, copy)? else { return None };
    Some((target, rolled(value, each, factor, copy)?))
}

/// The model with the loop rolled up, and that loop in it.
fn roll(model: &Model, each: &Loop, factor: i64) -> Option<(Model, Loop)> {
    let mut left: Vec<usize> = each.statements.clone().collect();
    let (mut statements, mut leaves) = (Vec::new(), Vec::new());
    while let Some(first) = left.first().map(|at| &model.statements[*at]) {
        let (target, value) = rolled_assignment(first, each, factor, 0)?;
        for copy in 0..factor {
            let is_copy = |at: &usize| {
                let other = &model.statements[*at];
                (&other.counters, &other.domain) == (&first.counters, &first.domain)
                    && rolled_assignment(other, each, factor, copy)
                        .is_some_and(|it| (&it.0, &it.1) == (&target, &value))
            };
            let at = left.remove(left.iter().position(is_copy)?);
            let (mut leaf, old) =
                (Leaf::plain(at, &first.name, &first.counters, &first.serials), each.var().floor_div(factor));
            leaf.constraints = Cond::equal(each.var(), old.clone() * factor + copy);
            leaf.counters.extend(each.at(old));
            leaves.push(leaf);
        }
        let (lower, upper, rest) = first.domain.bounds_on(&each.counter);
        let lower = lower.into_iter().map(|bound| Cond::at_most(bound * factor, each.var()));
        let upper = upper.into_iter().map(|bound| Cond::less(each.var(), (bound + 1) * factor));
        let domain = Cond::all(lower.chain(upper)) & rest.substitute(&each.at(each.var().floor_div(factor)));
        statements.push(Statement { domain, body: vec![Stmt::assign(target, value)], ..first.clone() });
    }
    let schedule = Schedule { leaves };
    if !super::is_legal(model, &schedule, schedule.all()) {
        return None;
    }
    let (mut result, start) = (model.for_other_statements(), each.statements.start);
    let rolled = Loop { statements: start..start + statements.len(), ..each.clone() };
    result.statements.splice(each.statements.clone(), statements);
    Some((result, rolled))
}

/// Joins the loop `main` and the next one, if that has the same statements and goes on where `main` ends.
fn with_remainder(model: &Model, main: &Loop) -> Option<Model> {
    let is_next = |it: &Loop| it.statements.start == main.statements.end && it.depth == main.depth;
    let rest = loops::all(model).into_iter().find(is_next)?;
    let (own, theirs) = (main.body(model), rest.body(model));
    let shape = |body: &[Statement]| Vec::from_iter(body.windows(2).map(|pair| pair[0].common_depth(&pair[1])));
    if own[0].common_depth(&theirs[0]) != main.depth || shape(own) != shape(theirs) {
        return None;
    }
    let mut result = model.for_other_statements();
    let mut later_values = Vec::new();
    for (joined, other) in result.statements[main.statements.clone()].iter_mut().zip(theirs) {
        let renaming: Substitution =
            other.counters.iter().cloned().zip(joined.counters.iter().map(|it| Index::var(it))).collect();
        let mut body = other.body.clone();
        map_exprs(&mut body, &mut |expr| expr.substitute(&renaming));
        let renamed = Statement { body, ..other.clone() };
        if other.counters.len() != joined.counters.len() || renamed.assignment() != joined.assignment() {
            return None;
        }
        let domain = Set::new(&other.domain.substitute(&renaming));
        later_values.push(domain.exists(&joined.counters[main.depth + 1..]));
        joined.domain = condition_for(&Set::union_of([Set::new(&joined.domain), domain]));
    }
    let later = Index::var(&primed(&main.counter));
    let overlap =
        Set::union_of(later_values).to_cond().substitute(&main.at(later.clone())) & Cond::at_most(later, main.var());
    result.statements.drain(rest.statements);
    if main.values(model).and(&overlap).is_empty() { Some(result) } else { None }
}
