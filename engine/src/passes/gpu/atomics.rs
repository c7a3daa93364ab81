//! Spells each update that must not be interrupted as a call: `s = s + x` ⇒ `atomic<sum>(s, identity + x)`.

use crate::ir::{Block, Expr, Intrinsic, Reduction, Stmt};

pub fn call_atomics(block: &mut Block) {
    for stmt in block {
        if let Stmt::Critical(body) = stmt
            && let [Stmt::Assign { target, value, .. }] = &body[..]
            && let Some((reduction, _)) = Reduction::of(target, value)
        {
            let (total, part) = (Expr::Load(target.clone()), reduction.part(target, value));
            *stmt = Stmt::Call(Intrinsic::Atomic(reduction), vec![total, part]);
        }
        stmt.blocks_mut().into_iter().for_each(call_atomics);
    }
}
