//! Writes out each unrolled loop that has a constant number of iterations.

use crate::ir::{Block, Expr, LoopKind, Stmt, substitute};
use crate::math::Substitution;

pub fn unroll(block: &mut Block) {
    *block = std::mem::take(block).into_iter().flat_map(unrolled).collect();
}

fn unrolled(mut stmt: Stmt) -> Block {
    match &stmt {
        Stmt::For(each) if each.kind == LoopKind::Unrolled => {
            let copy = |iteration: i64| {
                let mut body = each.body.clone();
                substitute(&mut body, &Substitution::from([(each.var.clone(), each.lower.clone() + iteration)]));
                unroll(&mut body);
                Stmt::braced(body)
            };
            if let Some(trips) = each.constant_trips() {
                return (0..trips).flat_map(copy).collect();
            }
        }
        Stmt::If { test: Expr::Test(test), then, otherwise } if test.is_true() || test.is_false() => {
            let mut taken = if test.is_true() { then.clone() } else { otherwise.clone() };
            unroll(&mut taken);
            return Stmt::braced(taken);
        }
        _ => {}
    }
    stmt.blocks_mut().into_iter().for_each(unroll);
    vec![stmt]
}
