//! Statements and declarations.

use super::objects::{Object, Path, Value};
use super::{Lowerer, Lowering, Targets};
use crate::frontend::constants::is_assignment;
use crate::frontend::ctype::{CType, Extent};
use crate::frontend::scope::Symbol;
use crate::ir::{BinaryOp, Block, Expr, Stmt, Type};
use lang_c::ast::*;
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};
use std::collections::BTreeSet;
use std::ops::Range;

const MAX_INITIALIZED_ELEMENTS: i64 = 128;

/// An item of a block, or the unbraced body of a statement.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Statement(&'a Node<Statement>),
    Declaration(&'a Node<Declaration>),
}

/// What the syntax alone says about a piece.
#[derive(Default)]
struct Survey {
    assigned: BTreeSet<String>,
    may_store: bool,
    has_loop: bool,
}

impl Survey {
    fn assigns(&mut self, target: &Expression) {
        self.may_store = true;
        if let Expression::Identifier(identifier) = target {
            self.assigned.insert(identifier.node.name.clone());
        }
    }
}

impl<'a> Visit<'a> for Survey {
    fn visit_expression(&mut self, expression: &'a Expression, span: &'a Span) {
        use UnaryOperator::*;
        match expression {
            Expression::BinaryOperator(it) if is_assignment(&it.node.operator.node) => self.assigns(&it.node.lhs.node),
            Expression::UnaryOperator(it) => {
                let leaks =
                    it.node.operator.node == Address && matches!(it.node.operand.node, Expression::Identifier(_));
                if leaks || matches!(it.node.operator.node, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
                {
                    self.assigns(&it.node.operand.node);
                }
            }
            Expression::Call(call) => {
                let is_math = |name: &str| crate::ir::math_signature(name).is_some();
                self.may_store |=
                    !matches!(&call.node.callee.node, Expression::Identifier(it) if is_math(&it.node.name));
            }
            _ => {}
        }
        visit::visit_expression(self, expression, span);
    }

    fn visit_statement(&mut self, statement: &'a Statement, span: &'a Span) {
        self.has_loop |= matches!(statement, Statement::For(_) | Statement::While(_));
        visit::visit_statement(self, statement, span);
    }
}

impl<'a> Piece<'a> {
    /// The items of a block; any other statement is its own only item.
    pub fn items_of(statement: &'a Node<Statement>) -> Vec<Piece<'a>> {
        let Statement::Compound(items) = &statement.node else { return vec![Piece::Statement(statement)] };
        let piece = |item: &'a Node<BlockItem>| match &item.node {
            BlockItem::Declaration(declaration) => Some(Piece::Declaration(declaration)),
            BlockItem::Statement(statement) => Some(Piece::Statement(statement)),
            BlockItem::StaticAssert(_) => None,
        };
        items.iter().filter_map(piece).collect()
    }

    pub fn span(self) -> Range<usize> {
        let (Piece::Statement(Node { span, .. }) | Piece::Declaration(Node { span, .. })) = self;
        span.start..span.end
    }

    fn survey(self) -> Survey {
        let mut survey = Survey::default();
        match self {
            Piece::Statement(statement) => survey.visit_statement(&statement.node, &statement.span),
            Piece::Declaration(declaration) => survey.visit_declaration(&declaration.node, &declaration.span),
        }
        survey
    }

    pub fn assigned_names(self) -> BTreeSet<String> {
        self.survey().assigned
    }

    pub fn may_store(self) -> bool {
        self.survey().may_store
    }

    pub fn has_loop(self) -> bool {
        self.survey().has_loop
    }
}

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
    pub(super) fn piece(&mut self, piece: Piece<'a>) -> Lowering<()> {
        if self.call_depth == 0 {
            self.offset = piece.span().start;
        }
        match piece {
            Piece::Declaration(declaration) => self.declaration(&declaration.node),
            Piece::Statement(statement) => {
                let shadowed = self.make_private(statement)?;
                self.scopes.enter();
                self.statement(statement)?;
                self.scopes.leave();
                for (declaration, path) in shadowed {
                    self.locals.remove(&declaration);
                    self.locals.extend(path.map(|path| (declaration, path)));
                }
                Ok(())
            }
        }
    }

    /// Gives an OpenMP loop its own copy of each variable that is private to it, so that the original keeps its value.
    /// Returns the bindings to put back.
    fn make_private(&mut self, statement: &'a Node<Statement>) -> Lowering<Vec<(usize, Option<Path<'a>>)>> {
        let Statement::For(each) = &statement.node else { return Ok(Vec::new()) };
        let before = self.unit.tokens_in(statement.span.start..statement.span.end).start - 1;
        if !self.unit.pragma(before).starts_with(&["omp".to_owned()]) {
            return Ok(Vec::new());
        }
        let mut names = self.unit.clause(before, "private");
        if let (ForInitializer::Expression(start), true) =
            (&each.node.initializer.node, !self.unit.pragma(before).contains(&"simd".to_owned()))
        {
            let mut survey = Survey::default();
            survey.visit_expression(&start.node, &start.span);
            names.extend(
                survey.assigned.into_iter().filter(|name| !self.unit.clause(before, "lastprivate").contains(name)),
            );
        }
        let mut shadowed = Vec::new();
        for name in names.into_iter().collect::<BTreeSet<_>>() {
            let Some((Symbol::Variable(variable), _)) = self.scopes.find(&name) else { continue };
            let variable = variable.clone();
            if !self.locals.contains_key(&variable.offset) {
                self.done.named.insert(variable.offset, Path::outside(&variable));
            }
            shadowed.push((variable.offset, self.locals.get(&variable.offset).cloned()));
            let own = self.local(&name, variable.ty.clone())?;
            self.bind(variable.offset, &own);
        }
        Ok(shadowed)
    }

    fn branch(&mut self, statement: &'a Node<Statement>) -> Lowering<Block> {
        Ok(self.nested(|this| this.piece(Piece::Statement(statement)))?.0)
    }

    fn statement(&mut self, statement: &'a Node<Statement>) -> Lowering<()> {
        match &statement.node {
            Statement::Compound(_) => Piece::items_of(statement).into_iter().try_for_each(|item| self.piece(item)),
            Statement::Expression(expression) => expression.iter().try_for_each(|it| self.effects(&it.node)),
            Statement::If(choice) => {
                let test = self.numeric(&choice.node.condition.node)?;
                let then = self.branch(&choice.node.then_statement)?;
                let otherwise = choice.node.else_statement.as_ref().map_or(Ok(Vec::new()), |it| self.branch(it))?;
                self.block.push(Stmt::If { test, then, otherwise });
                Ok(())
            }
            Statement::For(each) => {
                match &each.node.initializer.node {
                    ForInitializer::Expression(expression) => self.effects(&expression.node)?,
                    ForInitializer::Declaration(declaration) => self.declaration(&declaration.node)?,
                    _ => {}
                }
                self.repeat(each.node.condition.as_deref(), &each.node.statement, each.node.step.as_deref(), true)
            }
            Statement::While(each) => self.repeat(Some(&each.node.expression), &each.node.statement, None, true),
            Statement::DoWhile(each) => self.repeat(Some(&each.node.expression), &each.node.statement, None, false),
            Statement::Switch(switch) => self.switch(&switch.node),
            Statement::Break => self.leave(self.targets.on_break, "a `break` out of the region"),
            Statement::Continue => self.leave(self.targets.on_continue, "a `continue` out of the region"),
            Statement::Return(value) => {
                let target = self.targets.on_return.clone();
                if let (Some((_, Some(result))), Some(value)) = (&target, value) {
                    let value = self.value(&value.node)?;
                    self.store(result, value)?;
                }
                self.leave(target.map(|(label, _)| label), "a `return`")
            }
            Statement::Labeled(_) | Statement::Goto(_) => self.unsupported("a label or a `goto`"),
            Statement::Asm(_) => self.unsupported("inline assembly"),
        }
    }

    fn leave(&mut self, label: Option<usize>, what: &str) -> Lowering<()> {
        let Some(label) = label else { return self.unsupported(what) };
        self.block.push(Stmt::Leave(label));
        Ok(())
    }

    /// An expression whose value is not used.
    fn effects(&mut self, expression: &'a Expression) -> Lowering<()> {
        match expression {
            Expression::Comma(all) => all.iter().try_for_each(|each| self.effects(&each.node)),
            Expression::UnaryOperator(it)
                if matches!(it.node.operator.node, UnaryOperator::PostIncrement | UnaryOperator::PostDecrement) =>
            {
                self.step(&it.node.operator.node, &it.node.operand.node).map(drop)
            }
            _ => self.value(expression).map(drop),
        }
    }

    fn repeat(
        &mut self,
        test: Option<&'a Node<Expression>>,
        body: &'a Node<Statement>,
        step: Option<&'a Node<Expression>>,
        tests_first: bool,
    ) -> Lowering<()> {
        let (origin, on_break, on_continue) = (self.offset, self.number(), self.number());
        let (head, test) =
            self.nested(|this| test.map_or(Ok(Expr::Int(1, Type::I32)), |test| this.numeric(&test.node)))?;
        let inner = Targets { on_break: Some(on_break), on_continue: Some(on_continue), ..self.targets.clone() };
        let outer = std::mem::replace(&mut self.targets, inner);
        let mut body = scoped(on_continue, self.branch(body)?);
        (self.targets, self.offset) = (outer, origin);
        body.extend(self.nested(|this| step.iter().try_for_each(|step| this.effects(&step.node)))?.0);
        let (head, body) = if tests_first { (head, body) } else { ([body, head].concat(), Vec::new()) };
        let whole = if test.as_int() == Some(0) { head } else { vec![Stmt::While { head, test, body, origin }] };
        self.block.extend(scoped(on_break, whole));
        Ok(())
    }

    /// Each run of statements is guarded by its own labels and those that fall through to it.
    fn switch(&mut self, switch: &'a SwitchStatement) -> Lowering<()> {
        let selector = self.numeric(&switch.expression.node)?;
        let selector = self.snapshot("selector", selector.clone().cast(selector.ty().promoted()))?;
        let (label, outer) = (self.number(), self.targets.clone());
        self.targets.on_break = Some(label);
        let mut arms: Vec<(Option<Expr>, Block)> = Vec::new();
        for mut piece in Piece::items_of(&switch.statement) {
            while let Piece::Statement(Node { node: Statement::Labeled(labeled), .. }) = piece {
                let matches = match &labeled.node.label.node {
                    Label::Case(value) => Some(self.numeric(&value.node)?.cast(selector.ty())),
                    Label::Default => None,
                    _ => return self.unsupported("a label of this kind"),
                };
                arms.push((matches.map(|value| Expr::binary(BinaryOp::Equal, selector.clone(), value)), Vec::new()));
                piece = Piece::Statement(&labeled.node.statement);
            }
            let (Piece::Statement(statement), Some(arm)) = (piece, arms.len().checked_sub(1)) else {
                return self.unsupported("a declaration directly in a `switch`");
            };
            let block = self.branch(statement)?;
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

    pub(super) fn bind(&mut self, declaration: usize, object: &Object<'a>) {
        if let Object::Named(path) = object {
            self.locals.insert(declaration, path.clone());
        }
    }

    fn declaration(&mut self, declaration: &'a Declaration) -> Lowering<()> {
        for variable in self.scopes.declare(declaration) {
            if variable.persists && !(variable.is_const && variable.initializer.is_some()) {
                return self.refuse(format!("the static variable `{}` keeps state; declare it outside", variable.name));
            }
            let mut ty = variable.ty.clone();
            if let (CType::Array { extent, .. }, Some(Initializer::List(items))) = (&mut ty, variable.initializer) {
                extent.value = extent.value.or(extent.text.is_none().then_some(items.len() as i64));
            }
            // What an extent names belongs to the region, even if nothing else there does.
            for level in variable.ty.levels() {
                if let CType::Array { extent: Extent { text: Some(text), value: None }, .. } = level {
                    self.numeric(text)?;
                }
            }
            let object = self.local(&variable.name, ty)?;
            self.bind(variable.offset, &object);
            variable.initializer.iter().try_for_each(|initializer| self.initialize(&object, Some(initializer)))?;
        }
        Ok(())
    }

    /// With no initializer, as for the parts that a list leaves out, it is zero.
    fn initialize(&mut self, object: &Object<'a>, initializer: Option<&'a Initializer>) -> Lowering<()> {
        match initializer {
            Some(Initializer::Expression(expression)) => {
                let value = self.value(&expression.node)?;
                match (&value, object.ty()) {
                    (Value::Number(zero), CType::Array { .. } | CType::Struct(_)) if zero.as_int() == Some(0) => {
                        self.initialize(object, None)
                    }
                    _ => self.store(object, value),
                }
            }
            Some(Initializer::List(items)) => self.initialize_from_list(object, items),
            None => self.initialize_from_list(object, &[]),
        }
    }

    pub(super) fn initialize_from_list(
        &mut self,
        object: &Object<'a>,
        items: &'a [Node<InitializerListItem>],
    ) -> Lowering<()> {
        let (mut parts, mut names) = (Vec::new(), Vec::new());
        match object.ty() {
            CType::Struct(record) => {
                names = record.fields.borrow().iter().map(|(name, _)| name.clone()).collect();
                parts = names.iter().map(|name| self.member(object.clone(), name)).collect::<Lowering<_>>()?;
            }
            CType::Array { extent, .. } => {
                let (Some(count @ ..=MAX_INITIALIZED_ELEMENTS), Value::Pointer(start)) =
                    (extent.value, self.load(Value::Object(object.clone()))?)
                else {
                    return self.unsupported("an initializer for an array of this size");
                };
                for at in 0..count {
                    parts.push(self.advance(start.clone(), Expr::Int(at.into(), Type::I32))?.target());
                }
            }
            _ if items.is_empty() => return self.store(object, Value::Number(Expr::zero(Type::I32))),
            _ => parts.push(object.clone()),
        }
        let (mut initializers, mut next) = (vec![None; parts.len()], Some(0));
        for item in items {
            next = match &item.node.designation[..] {
                [] => next,
                [Node { node: Designator::Member(field), .. }] => {
                    names.iter().position(|name| *name == field.node.name)
                }
                _ => None,
            };
            let Some(slot) = next.and_then(|at| initializers.get_mut(at)) else {
                return self.unsupported("this initializer");
            };
            *slot = Some(&item.node.initializer.node);
            next = next.map(|at| at + 1);
        }
        parts.iter().zip(initializers).try_for_each(|(part, initializer)| self.initialize(part, initializer))
    }
}
