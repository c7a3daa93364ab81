//! Writes out unrolled loops that have a constant number of iterations.

use crate::ir::{Block, Expr, For, LoopKind, Stmt, substitute};
use crate::math::Substitution;

pub fn unroll(block: &mut Block) {
    unroll_where(block, &|_| true);
}

/// Leaves the loops that `wanted` does not accept to the compiler.
pub fn unroll_where(block: &mut Block, wanted: &dyn Fn(&For) -> bool) {
    *block = std::mem::take(block).into_iter().flat_map(|stmt| unrolled(stmt, wanted)).collect();
}

fn unrolled(mut stmt: Stmt, wanted: &dyn Fn(&For) -> bool) -> Block {
    match &stmt {
        Stmt::For(each) if each.kind == LoopKind::Unrolled && wanted(each) => {
            let copy = |iteration: i64| {
                let mut body = each.body.clone();
                substitute(&mut body, &Substitution::from([(each.var.clone(), each.lower.clone() + iteration)]));
                unroll_where(&mut body, wanted);
                Stmt::braced(body)
            };
            if let Some(trips) = each.constant_trips() {
                return (0..trips).flat_map(copy).collect();
            }
        }
        Stmt::If { test: Expr::Test(test), then, otherwise } if test.is_true() || test.is_false() => {
            let mut taken = if test.is_true() { then.clone() } else { otherwise.clone() };
            unroll_where(&mut taken, wanted);
            return Stmt::braced(taken);
        }
        _ => {}
    }
    stmt.blocks_mut().into_iter().for_each(|inner| unroll_where(inner, wanted));
    vec![stmt]
}
