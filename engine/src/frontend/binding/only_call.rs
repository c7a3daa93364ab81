//! The sizes that a program is sure to pass, which are known without running it.

use super::Binding;
use crate::ir::BinaryOp;
use crate::math::Values;
use crate::model::Role;
use crate::syntax::{CType, ExpressionId, ExpressionKind, FunctionId, StatementKind, Tree, Variable};

/// How many initialisers and calls are followed from one variable to the next.
const MAX_DEPTH: usize = 8;

impl Binding<'_, '_> {
    /// The value of each integer variable that the region takes, if all are constants: variables that never change,
    /// and parameters of functions that the file calls in one place.
    pub fn settled_sizes(&self) -> Option<Values> {
        let (tree, mut sizes) = (self.site.tree, Values::new());
        if tree.statements.iter().any(|it| matches!(it.kind, StatementKind::Unread)) {
            return None;
        }
        for argument in &self.arguments {
            if matches!(argument.role, Role::Integer { .. }) && !self.lowered.constants.contains_key(&argument.name) {
                let variable = tree.visible_variable(&argument.text, self.site.offset)?;
                sizes.insert(argument.text.clone(), value_of_variable(tree, variable, 0)?);
            }
        }
        Some(sizes)
    }
}

fn value_of_variable(tree: &Tree, variable: &Variable, depth: usize) -> Option<i64> {
    if depth == MAX_DEPTH || may_change(tree, variable) {
        return None;
    }
    let source = if variable.is_parameter { only_argument(tree, variable) } else { variable.initializer };
    value_of(tree, source?, depth + 1)
}

fn may_change(tree: &Tree, variable: &Variable) -> bool {
    let changes_it = |kind: &ExpressionKind| match kind {
        ExpressionKind::Assign { target: operand, .. }
        | ExpressionKind::Step { operand, .. }
        | ExpressionKind::Address(operand)
        | ExpressionKind::Reference(_, operand) => {
            matches!(tree[*operand].kind, ExpressionKind::Variable(id) if tree[id].id == variable.id)
        }
        _ => false,
    };
    // Another file may change a variable that persists.
    !variable.is_const && (variable.persists || tree.expressions.iter().any(|it| changes_it(&it.kind)))
}

/// What the one call of its function passes for `parameter`.
fn only_argument(tree: &Tree, parameter: &Variable) -> Option<ExpressionId> {
    let position_in = |function: FunctionId| tree[function].parameters.iter().position(|it| *it == parameter.id);
    let mut passed = Vec::new();
    for expression in &tree.expressions {
        if let ExpressionKind::Call { definition: Some(function), arguments, .. } = &expression.kind
            && let Some(position) = position_in(*function)
        {
            passed.push(arguments.get(position).copied());
        }
    }
    if let [only] = passed[..] { only } else { None }
}

fn value_of(tree: &Tree, expression: ExpressionId, depth: usize) -> Option<i64> {
    match &tree[expression].kind {
        ExpressionKind::Integer(value, _) => i64::try_from(*value).ok(),
        ExpressionKind::SizeMacro { value, .. } => Some(*value),
        ExpressionKind::Cast(CType::Scalar(ty, _), inner) if ty.is_integer() => value_of(tree, *inner, depth),
        ExpressionKind::Variable(id) => value_of_variable(tree, &tree[*id], depth),
        ExpressionKind::Binary { op, left, right, .. } => {
            let (left, right) = (value_of(tree, *left, depth)?, value_of(tree, *right, depth)?);
            match op {
                BinaryOp::Add => left.checked_add(right),
                BinaryOp::Subtract => left.checked_sub(right),
                BinaryOp::Multiply => left.checked_mul(right),
                _ => None,
            }
        }
        _ => None,
    }
}
