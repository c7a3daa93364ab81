//! `u[(i + 1 + n) % n]` ⇒ `u[i + 1 < n ? i + 1 : i + 1 - n]`, where the front end could not tell how often that wraps.
//!
//! Arrays so short that a subscript would go round them more than twice are left to the original loops.

use super::raising;
use crate::ir::{BinaryOp, Expr};
use crate::model::{Model, Statement};

pub fn rewrite(model: &Model) -> Option<Model> {
    let wraps = |subscript: &Expr| subscript.any(&|it| matches!(it, Expr::Binary(BinaryOp::Remainder, ..)));
    let mut references = model.statements.iter().flat_map(Statement::references);
    if !references.any(|it| it.access.subscripts.iter().any(wraps)) {
        return None;
    }
    raising::all_affine(model.for_other_statements(), raising::sizes(model))
}
