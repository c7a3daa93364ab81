//! What declarations suggest for the sizes that the user does not give.

use super::Binding;
use crate::frontend::lower::Path;
use crate::ir::{BinaryOp, Expr};
use crate::math::{Index, Substitution};
use crate::model::{Argument, Role};
use crate::syntax::{CType, ExpressionId, ExpressionKind, Meaning, Variable};

/// How many initialisers are followed from one variable to the next.
const MAX_DEPTH: usize = 8;

impl Binding<'_, '_> {
    pub fn guess_extent(&self, level: &CType) -> Option<Index> {
        let CType::Array { extent, .. } = level else { return None };
        extent.value.map(Index::from).or_else(|| self.guess(extent.text?, 0))
    }

    /// The extent in terms of the variables that it names.
    pub fn written_extent(&self, level: &CType) -> Option<Index> {
        let CType::Array { extent, .. } = level else { return None };
        extent.value.map(Index::from).or_else(|| self.guess(extent.text?, MAX_DEPTH))
    }

    /// For each size that was initialised from others which the region also has, that value.
    pub fn suggested_sizes(&self) -> Substitution {
        let is_size = |name: &String| {
            self.arguments
                .iter()
                .any(|it| it.name == *name && it.text == *name && matches!(it.role, Role::Integer { .. }))
        };
        let suggestion = |argument: &Argument| match &argument.role {
            Role::Integer { guess: Some(guess), .. } if !guess.is_affine() && guess.vars().iter().all(is_size) => {
                Some((argument.name.clone(), guess.clone()))
            }
            _ => None,
        };
        self.arguments.iter().filter_map(suggestion).collect()
    }

    /// What a variable was initialised to, in terms of the function's parameters.
    pub(super) fn guess_variable(&self, path: &Path) -> Option<Index> {
        Some(self.initial_value(path.root?, 0)).filter(|value| value.as_var().is_none_or(|own| *own != path.text))
    }

    fn initial_value(&self, variable: &Variable, depth: usize) -> Index {
        // A later declaration may be the one with the initializer.
        let visible = self.site.tree.visible_variable(&variable.name, self.site.offset);
        let initializer = visible.filter(|it| it.id == variable.id).unwrap_or(variable).initializer;
        let value = initializer.filter(|_| depth < MAX_DEPTH).and_then(|value| self.guess(value, depth + 1));
        value.unwrap_or_else(|| Index::var(&variable.name))
    }

    /// Arithmetic on constants and on the guesses for variables.
    fn evaluate(&self, expression: ExpressionId, depth: usize) -> Option<Expr> {
        let (tree, operand) = (self.site.tree, |operand: &ExpressionId| self.evaluate(*operand, depth));
        Some(match &tree[expression].kind {
            ExpressionKind::Integer(value, ty) => Expr::Int(*value, *ty),
            ExpressionKind::OfTypes(value, ty) => Expr::Int(*value, *ty),
            ExpressionKind::Cast(CType::Scalar(ty, _), inner) if ty.is_integer() => operand(inner)?,
            ExpressionKind::SizeMacro { name, .. } => Expr::index(Index::var(name)),
            ExpressionKind::Enumerator(id) => match tree[*id].meaning {
                _ if self.lowered.constants.contains_key(&tree[*id].name) => Expr::index(Index::var(&tree[*id].name)),
                Meaning::Enumerator(value) => Expr::index(value?.into()),
                _ => return None,
            },
            ExpressionKind::Variable(id) => Expr::index(self.initial_value(&tree[*id], depth)),
            ExpressionKind::Plus(inner) => operand(inner)?,
            ExpressionKind::Unary(op, inner) => Expr::unary(*op, operand(inner)?),
            ExpressionKind::Binary { op, left, right, is_flipped: false } => {
                Expr::binary(*op, operand(left)?, operand(right)?)
            }
            _ => return None,
        })
    }

    fn guess(&self, expression: ExpressionId, depth: usize) -> Option<Index> {
        fn as_index(expr: &Expr) -> Option<Index> {
            match expr {
                Expr::Int(value, _) => i64::try_from(*value).ok().map(Index::from),
                Expr::Index(value, _) => Some(value.clone()),
                Expr::Cast(inner, _) => as_index(inner),
                Expr::Binary(BinaryOp::Add, left, right) => Some(as_index(left)? + as_index(right)?),
                Expr::Binary(BinaryOp::Subtract, left, right) => Some(as_index(left)? - as_index(right)?),
                Expr::Binary(BinaryOp::Multiply, left, right) => {
                    Some(Index::product([as_index(left)?, as_index(right)?]))
                }
                Expr::Binary(BinaryOp::Divide, left, right) => Some(Index::quotient(as_index(left)?, as_index(right)?)),
                _ => None,
            }
        }
        as_index(&self.evaluate(expression, depth)?)
    }
}
