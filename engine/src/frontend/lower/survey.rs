//! What the syntax alone says about a statement.

use crate::ir::math_signature;
use crate::syntax::{ExpressionKind, Statement, Tree};
use std::collections::BTreeSet;

/// The variables that it assigns to, or takes the address of.
pub fn assigned_names(tree: &Tree, statement: &Statement) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for expression in tree.expressions_in(statement) {
        if let ExpressionKind::Assign { target, .. }
        | ExpressionKind::Step { operand: target, .. }
        | ExpressionKind::Address(target) = expression
            && let ExpressionKind::Variable(variable) = tree[*target].kind
        {
            names.insert(tree[variable].name.clone());
        }
    }
    names
}

pub fn may_store(tree: &Tree, statement: &Statement) -> bool {
    tree.expressions_in(statement).any(|expression| match expression {
        ExpressionKind::Assign { .. } | ExpressionKind::Step { .. } => true,
        ExpressionKind::Call { name, .. } => math_signature(name).is_none(),
        _ => false,
    })
}
