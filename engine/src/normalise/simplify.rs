//! Takes out of a statement the choices that its domain decides.

use crate::ir::{BinaryOp, Block, Expr, Reduction, Stmt, Type, UnaryOp, map_exprs};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index};
use crate::model::Statement;

pub fn statement(statement: &mut Statement) {
    let domain = Set::new(&statement.domain);
    if domain.is_empty() {
        return;
    }
    map_exprs(&mut statement.body, &mut |outermost| outermost.rewrite(&mut |inner| expr(inner, &domain)));
    statement.body = without_dead_branches(&statement.body);
    let is_conjunction =
        statement.domain.alternatives() == 1 && statement.domain.operands().iter().all(|it| it.is_linear());
    statement.domain = if is_conjunction { without_implied(&statement.domain) } else { condition_for(&domain) };
}

/// Unlike isl, this leaves each bound in terms of its own counter.
fn without_implied(test: &Cond) -> Cond {
    let mut parts = test.clone().conjuncts();
    for at in (0..parts.len()).rev() {
        let part = parts.remove(at);
        if !Set::new(&Cond::all(parts.clone())).implies(&part) {
            parts.insert(at, part);
        }
    }
    Cond::all(parts)
}

/// A condition that holds on `set` alone, and is one conjunction of linear comparisons if that is possible.
pub fn condition_for(set: &Set) -> Cond {
    let hull = set.coalesce().hull();
    if hull.is_subset(set) { hull.to_cond() } else { set.coalesce().to_cond() }
}

fn without_dead_branches(block: &[Stmt]) -> Block {
    let mut kept = Vec::new();
    for stmt in block {
        let mut stmt = stmt.clone();
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = without_dead_branches(inner));
        match stmt {
            Stmt::If { test: Expr::Int(0, _), otherwise, .. } => kept.extend(otherwise),
            Stmt::If { test: Expr::Int(..), then, .. } => kept.extend(then),
            other => kept.push(other),
        }
    }
    kept
}

/// What leaves every value of `ty` as it is when `op` adds or subtracts it, both zeros too.
pub fn idle_term(op: BinaryOp, ty: Type) -> Expr {
    if op == BinaryOp::Add { Reduction::Sum.identity(ty) } else { Expr::zero(ty) }
}

fn is_idle(op: BinaryOp, sum: &Expr, term: &Expr) -> bool {
    !sum.ty().is_complex() && *term == idle_term(op, sum.ty())
}

/// Its operands are simple already.
fn expr(expr: &mut Expr, domain: &Set) {
    let truth = |holds: bool| Expr::Int(holds.into(), Type::I32);
    *expr = match &*expr {
        Expr::Index(value, ty) => Expr::Index(index(value, domain), *ty),
        Expr::Test(test) => match condition(test, domain) {
            decided if decided.is_true() || decided.is_false() => truth(decided.is_true()),
            open => Expr::Test(open),
        },
        Expr::Unary(UnaryOp::Not, inner) => Expr::unary(UnaryOp::Not, (**inner).clone()),
        Expr::Binary(BinaryOp::And, left, _) if left.as_int() == Some(0) => truth(false),
        Expr::Binary(BinaryOp::Or, left, _) if left.as_int().is_some_and(|value| value != 0) => truth(true),
        Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sum, term) if is_idle(*op, sum, term) => {
            (**sum).clone()
        }
        Expr::Select(test, then, otherwise) => match test.as_int() {
            Some(0) => (**otherwise).clone(),
            Some(_) => (**then).clone(),
            None => return,
        },
        _ => return,
    };
}

fn condition(test: &Cond, domain: &Set) -> Cond {
    match test {
        Cond::All(parts) => Cond::all(parts.iter().map(|part| condition(part, domain))),
        Cond::Any(parts) => Cond::any(parts.iter().map(|part| condition(part, domain))),
        _ if !test.is_affine() => test.clone(),
        _ if domain.implies(test) => Cond::TRUE,
        _ if domain.and(test).is_empty() => Cond::FALSE,
        _ => test.map(&mut |value| index(value, domain)),
    }
}

fn index(value: &Index, domain: &Set) -> Index {
    // An operand that none of the others passes, upwards for `sign` 1.
    let extreme = |all: &[Index], sign: i64| {
        let is_extreme = |own: &&Index| {
            all.iter().all(|other| domain.implies(&Cond::at_most(other.clone() * sign, (*own).clone() * sign)))
        };
        all.iter().find(is_extreme).map(|own| index(own, domain))
    };
    value.map_atoms(|atom| {
        let decided = match atom {
            _ if !Index::from(atom.clone()).is_affine() => None,
            Atom::Min(all) => extreme(all, -1),
            Atom::Max(all) => extreme(all, 1),
            Atom::Select(test, then, otherwise) => {
                Some(Index::select(condition(test, domain), index(then, domain), index(otherwise, domain)))
            }
            Atom::Floor(..) => match domain.constant_range(&atom.clone().into()) {
                Some((low, high)) if low == high => Some(low.into()),
                _ => None,
            },
            _ => None,
        };
        decided.unwrap_or_else(|| atom.map_operands(&mut |operand| index(operand, domain)))
    })
}
