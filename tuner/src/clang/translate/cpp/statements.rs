//! The statements that C does not have, or has with another meaning.

use crate::clang::library::Cursor;
use crate::clang::translate::Translator;
use crate::clang::translate::expressions::integer;
use crate::clang::translate::statements::words;
use clang_sys::*;
use loopsmith_engine::Type;
use loopsmith_engine::syntax::{
    BinaryOp, Builtin, CType, Container, ExpressionKind, Loop, Statement, StatementId, StatementKind,
};
use std::ops::Range;

/// The length of the `if` statement that `text` starts with, all of its `else` included.
fn length_of_if(text: &str) -> usize {
    let (mut depth, mut open_ifs, mut word_start) = (0, 0, 0);
    for (at, letter) in text.char_indices().filter(|(_, letter)| !letter.is_alphanumeric() && *letter != '_') {
        if depth == 0 {
            open_ifs += i32::from(&text[word_start..at] == "if") - i32::from(&text[word_start..at] == "else");
        }
        word_start = at + letter.len_utf8();
        depth += i32::from("({[".contains(letter)) - i32::from(")}]".contains(letter));
        let rest = text[word_start..].trim_start();
        let goes_on = open_ifs > 0 && rest.starts_with("else") && words(rest).next() == Some("else");
        if depth == 0 && (letter == ';' || (letter == '}' && !rest.starts_with(';'))) && !goes_on {
            return word_start;
        }
    }
    text.len()
}

impl<'p> Translator<'p> {
    /// A statement that the text does not have, with the expressions that `build` adds.
    pub(super) fn made_statement(
        &mut self,
        span: &Range<usize>,
        build: impl FnOnce(&mut Self) -> StatementKind,
    ) -> StatementId {
        let (first, loops) = (self.tree.expressions.len(), self.loops);
        let kind = build(self);
        let expressions = first..self.tree.expressions.len();
        self.add(Statement { kind, span: span.clone(), expressions, has_loop: self.loops > loops })
    }

    /// `({ steps })`.
    pub(super) fn made_block(&mut self, span: &Range<usize>, steps: Vec<StatementKind>) -> ExpressionKind {
        let items = steps.into_iter().map(|step| self.made_statement(span, |_| step)).collect();
        ExpressionKind::Block(self.made_statement(span, |_| StatementKind::Block(items)))
    }

    /// Where a statement ends. An instance of a template lacks the branches that `if constexpr` has discarded.
    pub(in crate::clang::translate) fn end_with_discarded(&self, span: &Range<usize>) -> usize {
        let mut first = words(self.slice(span.clone()));
        let is_constant = first.next() == Some("if") && first.next() == Some("constexpr");
        if is_constant { span.start + length_of_if(self.slice(span.start..self.text.len())) } else { span.end }
    }

    /// `None` where C's rules serve.
    pub(in crate::clang::translate) fn cpp_statement(
        &mut self,
        cursor: Cursor<'p>,
        children: &[Cursor<'p>],
    ) -> Option<StatementKind> {
        let declares = children.iter().any(|it| it.kind() == CXCursor_VarDecl);
        Some(match (cursor.kind(), children) {
            (CXCursor_CXXForRangeStmt, [variable, range, body]) if variable.kind() == CXCursor_VarDecl => {
                self.range_for(cursor, *variable, *range, *body)
            }
            (CXCursor_CXXForRangeStmt, [.., body]) => {
                self.loops += 1;
                self.unsupported_around(cursor, "a range-for with a structured binding or an initializer", &[*body])
            }
            (CXCursor_CXXTryStmt, _) => self.unsupported_around(cursor, "a `try` block", &children[..1]),
            (CXCursor_IfStmt | CXCursor_SwitchStmt | CXCursor_WhileStmt, [first, ..])
                if declares || self.is_initializer(*first) =>
            {
                let is_body = |it: &&Cursor| it.is_statement() && it.kind() != CXCursor_DeclStmt;
                children.iter().filter(|it| it.kind() == CXCursor_DeclStmt).for_each(|it| _ = self.statement(*it));
                let bodies: Vec<Cursor> = children[1..].iter().filter(is_body).copied().collect();
                self.unsupported_around(cursor, "a declaration or an initializer in a condition", &bodies)
            }
            (CXCursor_ForStmt, [.., body]) if declares => {
                self.unsupported_around(cursor, "a declaration in a condition", &[*body])
            }
            (CXCursor_IfStmt, [test, then, otherwise @ ..])
                if words(self.text_of(cursor)).nth(1) == Some("constexpr") =>
            {
                let chosen = if integer(*test)? != 0 { Some(then) } else { otherwise.first() };
                let test = self.add_expression(*test, ExpressionKind::Integer(1, Type::I32));
                match chosen {
                    Some(chosen) if chosen.kind() == CXCursor_ReturnStmt => {
                        self.statement_kind(*chosen, &chosen.children())?
                    }
                    Some(chosen) => StatementKind::If { test, then: self.statement(*chosen), otherwise: None },
                    None => StatementKind::Empty,
                }
            }
            (CXCursor_DeclStmt, _) if children.iter().any(|it| it.kind() == CXCursor_UnexposedDecl) => {
                StatementKind::Unsupported("a structured binding".to_owned())
            }
            (CXCursor_DeclStmt, _) => {
                let classes = children.iter().filter(|it| super::is_class(**it));
                classes
                    .flat_map(|class| class.children())
                    .filter(|it| super::is_function(*it))
                    .for_each(|it| _ = self.function_id(it));
                let variables = children.iter().filter(|it| it.kind() == CXCursor_VarDecl);
                StatementKind::Declaration(variables.map(|it| self.variable(*it)).collect())
            }
            (CXCursor_ReturnStmt, [value]) => {
                let (ty, value) = (self.cpp.result.clone()?, self.expression(*value));
                StatementKind::Return(Some(self.bound(ty, value)))
            }
            _ => return None,
        })
    }

    /// Whether the first child of an `if` or a `switch` is not its condition.
    fn is_initializer(&self, first: Cursor) -> bool {
        let after = self.slice(first.span().unwrap_or_default().end..self.text.len());
        !first.is_expression() || after.trim_start().starts_with(';')
    }

    /// No region may hold it, but one may stand in its `bodies`. It counts as a loop, since they may repeat.
    fn unsupported_around(&mut self, cursor: Cursor<'p>, what: &str, bodies: &[Cursor<'p>]) -> StatementKind {
        let test = self.unsupported(cursor, what);
        let bodies: Vec<StatementId> = bodies.iter().take(2).map(|body| self.statement(*body)).collect();
        match (cursor.kind(), &bodies[..]) {
            (CXCursor_IfStmt | CXCursor_CXXTryStmt, [then, rest @ ..]) => {
                StatementKind::If { test, then: *then, otherwise: rest.first().copied() }
            }
            (CXCursor_SwitchStmt, [body]) => StatementKind::Switch { selector: test, body: *body },
            (_, [body]) => {
                StatementKind::Loop(Loop { start: None, test: Some(test), step: None, body: *body, tests_first: true })
            }
            _ => StatementKind::Unsupported(what.to_owned()),
        }
    }

    /// `for (auto &range = …, at = 0; at < length; ++at) { variable = range[at]; body }`.
    fn range_for(
        &mut self,
        cursor: Cursor<'p>,
        variable: Cursor<'p>,
        range: Cursor<'p>,
        body: Cursor<'p>,
    ) -> StatementKind {
        self.loops += 1;
        let (ty, head) = (self.ty(range.ty(), &mut Vec::new()), range.span().unwrap_or_default());
        let own = self.variable(variable);
        let is_sequence = matches!(ty, CType::Array { .. })
            || self.container_of(&ty).is_some_and(|it| it != Container::UniquePointer);
        let copying = if variable.ty().is_reference() { Ok(()) } else { self.plain_type(variable.ty()).map(drop) };
        if !is_sequence {
            return self.unsupported_around(
                cursor,
                &format!("a range-for over a `{}`", range.ty().spelling()),
                &[body],
            );
        } else if let Err(what) = copying {
            return self.unsupported_around(cursor, &what, &[body]);
        }
        let object = self.expression(range);
        let whole = self.made_reference("range", ty, object);
        let zero = self.add_expression(range, ExpressionKind::Integer(0, Type::I64));
        let counter = self.made_variable(&format!("{}_at", variable.name()), CType::scalar(Type::I64), Some(zero));
        let start = self.made_statement(&head, |_| StatementKind::Declaration(vec![whole, counter]));
        let [whole, counter] = [whole, counter].map(|it| self.add_expression(range, ExpressionKind::Variable(it)));
        let [first, length] = [Builtin::Elements, Builtin::Length]
            .map(|it| self.add_expression(range, ExpressionKind::Builtin(it, vec![whole])));
        let length = self.add_expression(range, ExpressionKind::Cast(CType::scalar(Type::I64), length));
        let test = self.add_expression(
            range,
            ExpressionKind::Binary { op: BinaryOp::Less, left: counter, right: length, is_flipped: false },
        );
        let step =
            self.add_expression(range, ExpressionKind::Step { op: BinaryOp::Add, operand: counter, is_postfix: false });
        let element = self.add_expression(range, ExpressionKind::Subscript(first, counter));
        let (own_type, is_reference) = (self.tree[own].ty.clone(), self.tree[own].cpp.is_reference);
        self.tree.variables[own.0].initializer =
            Some(if is_reference { self.bound(own_type, element) } else { element });
        let both = self.made_statement(&head, |this| {
            let declaration = this.made_statement(&head, |_| StatementKind::Declaration(vec![own]));
            StatementKind::Block(vec![declaration, this.statement(body)])
        });
        self.tree.statements[both.0].span.end = self.tree.statements[both.0 - 1].span.end;
        StatementKind::Loop(Loop {
            start: Some(start),
            test: Some(test),
            step: Some(step),
            body: both,
            tests_first: true,
        })
    }
}
