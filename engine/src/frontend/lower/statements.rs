//! Statements.

use super::survey::is_jumped_to;
use super::{Lowerer, Lowering, Targets};
use crate::frontend::Edition;
use crate::frontend::reading::complaint;
use crate::ir::{BinaryOp, Block, Expr, Stmt, Type};
use crate::syntax::{ExpressionId, ExpressionKind, Loop, Statement, StatementId, StatementKind};

/// `body` as the scope of `label`. Jumps that an `else` can replace are replaced, and if none is left, so is the scope.
pub fn scoped(label: usize, body: Block) -> Block {
    fn without_final_jumps(label: usize, mut block: Block) -> Block {
        let jumps = |block: &Block| block.last() == Some(&Stmt::Leave(label));
        let ends_early =
            |stmt: &Stmt| matches!(stmt, Stmt::If { then, otherwise, .. } if jumps(then) || jumps(otherwise));
        let rest = block.iter().position(ends_early).map_or(Vec::new(), |at| block.split_off(at + 1));
        match block.pop() {
            Some(Stmt::Leave(own)) if own == label => {}
            Some(Stmt::If { test, mut then, mut otherwise }) => {
                match (jumps(&then), jumps(&otherwise)) {
                    (true, false) => otherwise.extend(rest),
                    (false, true) => then.extend(rest),
                    _ => {}
                }
                let (then, otherwise) = (without_final_jumps(label, then), without_final_jumps(label, otherwise));
                block.push(Stmt::If { test, then, otherwise });
            }
            other => block.extend(other),
        }
        block
    }
    let body = without_final_jumps(label, body);
    let is_needed = body.iter().any(|stmt| stmt.any(&|inner| *inner == Stmt::Leave(label)));
    if is_needed { vec![Stmt::Scope { label, body }] } else { body }
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn piece(&mut self, piece: &'a Statement) -> Lowering<()> {
        if self.call_depth == 0 {
            self.offset = piece.span.start;
        }
        self.governed(piece)
    }

    fn branch(&mut self, statement: &'a Statement) -> Lowering<Block> {
        Ok(self.nested(|this| this.piece(statement))?.0)
    }

    pub(super) fn statement(&mut self, statement: &'a Statement) -> Lowering<()> {
        let tree = self.tree;
        match &statement.kind {
            StatementKind::Empty => Ok(()),
            StatementKind::Block(items) => {
                self.items(items)?;
                self.trailing_directives(statement)
            }
            StatementKind::Declaration(variables) => variables.iter().try_for_each(|it| self.declare(&tree[*it])),
            StatementKind::Expression(expression) => self.effects(*expression),
            StatementKind::If { test, then, otherwise } => {
                let test = self.numeric(*test)?;
                let then = self.branch(&tree[*then])?;
                let otherwise = otherwise.map_or(Ok(Vec::new()), |it| self.branch(&tree[it]))?;
                self.block.push(Stmt::If { test, then, otherwise });
                Ok(())
            }
            StatementKind::Loop(each) => self.repeat(each),
            StatementKind::Switch { selector, body } => self.switch(*selector, *body),
            StatementKind::Break => self.leave(self.targets.on_break, "a `break` out of the region"),
            StatementKind::Continue => self.leave(self.targets.on_continue, "a `continue` out of the region"),
            StatementKind::Return(value) => {
                let target = self.targets.on_return.clone();
                match (&target, value) {
                    (Some((_, Some(result))), Some(value)) => {
                        let value = self.value(*value)?;
                        self.store(result, value)?;
                    }
                    (Some((_, None)), Some(value)) => self.effects(*value)?,
                    _ => {}
                }
                self.leave(target.map(|(label, _)| label), "a `return`")
            }
            StatementKind::Label { name, body } => {
                if self.edition == Edition::First || is_jumped_to(self.unit, tree, name, statement.span.start) {
                    return self.unsupported(&format!("the label `{name}`, which a `goto` may lead to,"));
                }
                self.piece(&tree[*body])
            }
            StatementKind::Case { .. } => self.unsupported("a `case` that is not directly in its `switch`"),
            StatementKind::Unsupported(what) => self.unsupported(what),
            StatementKind::Unread => self.refuse(complaint(tree, &statement.span)),
        }
    }

    fn leave(&mut self, label: Option<usize>, what: &str) -> Lowering<()> {
        let Some(label) = label else { return self.unsupported(what) };
        self.block.push(Stmt::Leave(label));
        Ok(())
    }

    /// An expression whose value is not used.
    fn effects(&mut self, expression: ExpressionId) -> Lowering<()> {
        match self.tree[expression].kind {
            ExpressionKind::Comma(first, second) => self.effects(first).and_then(|()| self.effects(second)),
            ExpressionKind::Step { op, operand, .. } => self.step(op, operand).map(drop),
            _ => self.value(expression).map(drop),
        }
    }

    fn repeat(&mut self, each: &Loop) -> Lowering<()> {
        let Loop { start, test, step, body, tests_first } = *each;
        let (tree, body) = (self.tree, &self.tree[body]);
        start.into_iter().try_for_each(|start| self.statement(&tree[start]))?;
        let (origin, on_break, on_continue) = (self.offset, self.number(), self.number());
        let (may_rotate, test_text) = (self.means.rotates && self.nesting == 0 && self.done.rotation.is_none(), test);
        let (head, test) = self.nested(|this| test.map_or(Ok(Expr::Int(1, Type::I32)), |test| this.numeric(test)))?;
        let inner = Targets { on_break: Some(on_break), on_continue: Some(on_continue), ..self.targets.clone() };
        let outer = std::mem::replace(&mut self.targets, inner);
        let mut body = match may_rotate && test.as_int() != Some(0) {
            true => self.rotating_body(body, on_continue, test_text)?,
            false => scoped(on_continue, self.branch(body)?),
        };
        (self.targets, self.offset) = (outer, origin);
        body.extend(self.nested(|this| step.into_iter().try_for_each(|step| this.effects(step)))?.0);
        let (head, body) = if tests_first { (head, body) } else { ([body, head].concat(), Vec::new()) };
        let whole = if test.as_int() == Some(0) { head } else { vec![Stmt::While { head, test, body, origin }] };
        self.block.extend(scoped(on_break, whole));
        Ok(())
    }

    /// Each run of statements is guarded by its own labels and those that fall through to it.
    fn switch(&mut self, selector: ExpressionId, body: StatementId) -> Lowering<()> {
        let selector = self.numeric(selector)?;
        let selector = self.snapshot("selector", selector.clone().cast(selector.ty().promoted()))?;
        let (label, outer) = (self.number(), self.targets.clone());
        self.targets.on_break = Some(label);
        let mut arms: Vec<(Option<Expr>, Block)> = Vec::new();
        let tree = self.tree;
        for mut piece in tree.items_of(&tree[body]) {
            while let StatementKind::Case { value, body } = piece.kind {
                let value = value.map(|value| self.numeric(value)).transpose()?;
                let matches = |value: Expr| Expr::binary(BinaryOp::Equal, selector.clone(), value.cast(selector.ty()));
                arms.push((value.map(matches), Vec::new()));
                piece = &tree[body];
            }
            let (false, Some(arm)) = (piece.is_declaration(), arms.len().checked_sub(1)) else {
                return self.unsupported("a declaration directly in a `switch`");
            };
            let block = self.branch(piece)?;
            arms[arm].1.extend(block);
        }
        self.targets = outer;
        let either = |left: Expr, right: Expr| Expr::binary(BinaryOp::Or, left, right);
        let any_case = arms.iter().filter_map(|(test, _)| test.clone()).fold(Expr::zero(Type::I32), either);
        let (mut reached, mut body) = (None, Vec::new());
        for (test, then) in arms {
            let test = test.unwrap_or_else(|| Expr::unary(crate::ir::UnaryOp::Not, any_case.clone()));
            let test = reached.take().into_iter().fold(test, either);
            reached = (then.last() != Some(&Stmt::Leave(label))).then(|| test.clone());
            body.push(Stmt::If { test, then, otherwise: Vec::new() });
        }
        self.block.extend(scoped(label, body));
        Ok(())
    }
}
