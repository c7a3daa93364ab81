//! A pointer that is declared as one of two, as in `double *from = t % 2 ? b : a;`. A pointer stays in one array, so
//! the rest of its block is lowered once for each.

use super::rotation::take_common;
use crate::frontend::Edition;
use crate::frontend::lower::survey::may_store;
use crate::frontend::lower::{Lowerer, Lowering};
use crate::ir::Stmt;
use crate::syntax::{CType, ExpressionId, ExpressionKind, Statement, StatementId, StatementKind};

/// Each open choice doubles the statements.
const MOST_OPEN_CHOICES: usize = 3;

impl<'a> Lowerer<'a, '_> {
    /// The items of a block.
    pub fn items(&mut self, items: &[StatementId]) -> Lowering<()> {
        let tree = self.tree;
        for (at, item) in items.iter().map(|item| &tree[*item]).enumerate() {
            let Some((choice, test, arms)) = self.open_choice(item) else {
                self.piece(item)?;
                continue;
            };
            if self.call_depth == 0 {
                self.offset = item.span.start;
            }
            let (test, mut bodies) = (self.numeric(test)?, [Vec::new(), Vec::new()]);
            for (arm, body) in arms.into_iter().zip(&mut bodies) {
                self.chosen_arms.insert(choice, arm);
                *body = self.nested(|this| this.items(&items[at..]))?.0;
            }
            self.chosen_arms.remove(&choice);
            let can_jump = bodies.iter().flatten().any(Stmt::escapes);
            let last = if can_jump { Vec::new() } else { take_common(&mut bodies, true) };
            let [then, otherwise] = bodies;
            self.block.push(Stmt::If { test, then, otherwise });
            self.block.extend(last);
            break;
        }
        Ok(())
    }

    /// The first `?:` that initialises a pointer in `item` and is not decided yet, with its test and its arms.
    fn open_choice(&self, item: &Statement) -> Option<(ExpressionId, ExpressionId, [ExpressionId; 2])> {
        let StatementKind::Declaration(variables) = &item.kind else { return None };
        if self.edition == Edition::First || self.chosen_arms.len() == MOST_OPEN_CHOICES || may_store(self.tree, item) {
            return None;
        }
        let pointers = variables.iter().map(|it| &self.tree[*it]).filter(|it| matches!(it.ty, CType::Pointer { .. }));
        let mut open = pointers.filter_map(|it| it.initializer).filter(|value| !self.chosen_arms.contains_key(value));
        open.find_map(|value| match self.tree[value].kind {
            ExpressionKind::Conditional { test, then: Some(then), otherwise } => Some((value, test, [then, otherwise])),
            _ => None,
        })
    }
}
