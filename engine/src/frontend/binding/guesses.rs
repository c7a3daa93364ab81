//! What declarations suggest for the sizes that the user does not give.

use super::Binding;
use crate::frontend::constants::evaluate;
use crate::frontend::ctype::CType;
use crate::frontend::scope::Symbol;
use crate::ir::{BinaryOp, Expr};
use crate::math::Index;
use lang_c::ast::{Expression, Initializer};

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

    /// What a variable was initialised to, in terms of the function's parameters.
    pub(super) fn guess_variable(&self, name: &str) -> Option<Index> {
        self.guess_name(name, 0).filter(|value| value.as_var().is_none_or(|own| own != name))
    }

    fn guess_name(&self, name: &str, depth: usize) -> Option<Index> {
        match self.site.scopes.find(name).map(|(symbol, _)| symbol) {
            Some(Symbol::Enumerator(value)) if !self.lowered.constants.contains_key(name) => value.map(Index::from),
            Some(Symbol::Variable(variable)) if depth < MAX_DEPTH => match variable.initializer {
                Some(Initializer::Expression(value)) => self.guess(&value.node, depth + 1).or(Some(Index::var(name))),
                _ => Some(Index::var(name)),
            },
            _ => Some(Index::var(name)),
        }
    }

    fn guess(&self, expression: &Expression, depth: usize) -> Option<Index> {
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
        as_index(&evaluate(expression, &|name| self.guess_name(name, depth).map(Expr::index))?)
    }
}
