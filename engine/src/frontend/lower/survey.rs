//! What the syntax alone says about a statement.

use crate::frontend::unit::Unit;
use crate::ir::math_signature;
use crate::syntax::{Builtin, ExpressionId, ExpressionKind, Statement, Tree};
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

/// The pointer variables that it gives another value than that of a variable or a field.
pub fn stepped_pointers(tree: &Tree, statement: &Statement) -> BTreeSet<String> {
    fn is_copy(tree: &Tree, value: ExpressionId) -> bool {
        match tree[value].kind {
            ExpressionKind::Cast(_, inner) => is_copy(tree, inner),
            ExpressionKind::Variable(_) | ExpressionKind::Member(..) | ExpressionKind::Dereference(_) => true,
            _ => false,
        }
    }
    let mut names = BTreeSet::new();
    for expression in tree.expressions_in(statement) {
        let target = match expression {
            ExpressionKind::Assign { op: None, value, .. } if is_copy(tree, *value) => continue,
            ExpressionKind::Assign { target, .. } | ExpressionKind::Step { operand: target, .. } => target,
            _ => continue,
        };
        if let ExpressionKind::Variable(variable) = tree[*target].kind
            && tree[variable].ty.inner().is_some()
        {
            names.insert(tree[variable].name.clone());
        }
    }
    names
}

/// Whether the function around `offset` may jump to its label `name`.
pub fn is_jumped_to(unit: &Unit, tree: &Tree, name: &str, offset: usize) -> bool {
    let Some(function) = tree.functions.iter().find(|function| function.span.contains(&offset)) else { return true };
    let tokens = unit.tokens_in(tree[function.body].span.clone());
    // `asm goto` lists its labels after colons and commas.
    let may_jump = |before: &str| matches!(before, "goto" | "&" | ":" | ",");
    let is_use = |at: usize| unit.spelling(at) == name && unit.tokens[at].span.start != offset;
    tokens.into_iter().any(|at| is_use(at) && may_jump(unit.spelling(at - 1)))
}

pub fn may_store(tree: &Tree, statement: &Statement) -> bool {
    tree.expressions_in(statement).any(|expression| match expression {
        ExpressionKind::Assign { .. } | ExpressionKind::Step { .. } => true,
        ExpressionKind::Builtin(builtin, _) => matches!(builtin, Builtin::Initialize | Builtin::Exchange),
        ExpressionKind::Call { name, .. } => math_signature(name).is_none(),
        _ => false,
    })
}
