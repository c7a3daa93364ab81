//! The ends of a row on processors without masks: a whole vector that overlaps the aligned ones, of which the lanes
//! that those cover store back what was there. It touches only what the loop's own iterations touch.

use super::aliasing::are_in_different_rows;
use crate::ir::{Arrays, BinaryOp, Expr, For, Function, Reference, Stmt, Storage, references};
use crate::math::Index;

/// Which lanes of a vector count.
pub enum Counted {
    Below(Index),
    From(Index),
}

/// Whether lanes that do not count can run on whatever values they find, without any effect.
pub fn can_overlap(lanes: &For, arrays: &Arrays) -> bool {
    let has_effect = |expr: &Expr| match expr {
        Expr::Call(function, ..) => function.may_set_errno(),
        Expr::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..) => expr.ty().is_integer(),
        _ => false,
    };
    let computes_with_effect = |stmt: &Stmt| stmt.exprs().into_iter().any(|expr| expr.any(&has_effect));
    let is_plain = |Reference { access, writes, .. }: &Reference| {
        let array = &arrays[&access.array];
        let is_in_memory = !matches!(array.storage, Storage::Local { .. }) && access.affine().is_some();
        access.subscripts.is_empty() || (is_in_memory && (!writes || array.step(access, &lanes.var) == Some(1)))
    };
    references(&lanes.body).iter().all(is_plain) && !lanes.body.iter().any(|stmt| stmt.any(&computes_with_effect))
}

/// Whether no iteration touches what another writes.
pub fn has_any_order(lanes: &For) -> bool {
    let all = references(&lanes.body);
    let is_own = |write: &Reference| {
        let stays = !write.inner.iter().any(|name| write.access.subscripts.last().is_some_and(|it| it.mentions(name)));
        let has_same_column = |it: &Reference| stays && it.access.subscripts.last() == write.access.subscripts.last();
        all.iter().all(|it| has_same_column(it) || are_in_different_rows(it, write, &lanes.var))
    };
    all.iter().filter(|it| it.writes).all(is_own)
}

/// Makes the stores of `vectors` change only the lanes that count.
pub fn keep_other_lanes(vectors: &mut [Stmt], counted: &Counted) {
    for stmt in vectors {
        if let Stmt::Assign { target, value, .. } = stmt
            && !target.subscripts.is_empty()
        {
            let (old, new) = (Expr::Load(target.clone()), value.clone());
            let arguments = match counted {
                Counted::Below(lane) => vec![new, old, Expr::index(lane.clone())],
                Counted::From(lane) => vec![old, new, Expr::index(lane.clone())],
            };
            *value = Expr::Call(Function::Joined, arguments, target.ty);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| keep_other_lanes(inner, counted));
    }
}
