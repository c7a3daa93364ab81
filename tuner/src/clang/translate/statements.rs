//! Statements. Where clang cannot read something it leaves it out, at times without a word, so all text of a statement
//! must be accounted for by its keywords and its children.

use super::Translator;
use crate::clang::library::Cursor;
use clang_sys::*;
use loopsmith_engine::syntax::{Loop, Statement, StatementId, StatementKind};
use std::ops::Range;

const KEYWORDS: [&str; 12] =
    ["break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return", "switch", "while"];

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn is_only_syntax(text: &str) -> bool {
    words(text).all(|word| KEYWORDS.contains(&word))
}

impl<'p> Translator<'p> {
    pub(super) fn statement(&mut self, cursor: Cursor<'p>) -> StatementId {
        let (expressions, statements, loops) = (self.tree.expressions.len(), self.tree.statements.len(), self.loops);
        let (mut span, outer_scope) = (cursor.span().unwrap_or_default(), self.scope_end);
        if matches!(cursor.kind(), CXCursor_CompoundStmt | CXCursor_ForStmt | CXCursor_CXXForRangeStmt) {
            self.scope_end = Some(span.end);
        }
        let children = cursor.children();
        if self.tree.is_cpp() && cursor.kind() == CXCursor_IfStmt {
            span.end = self.end_with_discarded(&span);
        }
        let kind = self.statement_kind(cursor, &children).unwrap_or(StatementKind::Unread);
        self.scope_end = outer_scope;
        let inner = &self.tree.statements[statements..];
        span.end = inner.iter().rev().take(1).fold(span.end, |end, last| end.max(last.span.end));
        let lacks_semicolon = cursor.is_expression() || !self.slice(span.clone()).ends_with([';', '}']);
        let rest = self.slice(span.end..self.text.len());
        if let (Some(after), true) =
            (rest.trim_start().strip_prefix(';'), lacks_semicolon || cursor.kind() == CXCursor_ReturnStmt)
        {
            span.end = self.text.len() - after.len();
        }
        let is_own = |offset: &usize| span.contains(offset) && !inner.iter().any(|it| it.span.contains(offset));
        let has_error = cursor.kind() != CXCursor_CompoundStmt && self.tree.errors.iter().any(|(at, _)| is_own(at));
        if has_error || matches!(kind, StatementKind::Unread) || !self.is_accounted_for(cursor, &children) {
            return self.unread(span);
        }
        let expressions = expressions..self.tree.expressions.len();
        self.add(Statement { kind, span, expressions, has_loop: self.loops > loops })
    }

    pub(super) fn add(&mut self, statement: Statement) -> StatementId {
        self.tree.statements.push(statement);
        StatementId(self.tree.statements.len() - 1)
    }

    fn unread(&mut self, span: Range<usize>) -> StatementId {
        let has_loop = words(self.slice(span.clone())).any(|word| word == "for" || word == "while");
        self.loops += usize::from(has_loop);
        self.add(Statement { kind: StatementKind::Unread, span, expressions: 0..0, has_loop })
    }

    /// The texts of `cursor` before, between and after its children.
    fn gaps(&self, cursor: Cursor, children: &[Cursor]) -> Vec<&'p str> {
        let whole = cursor.span().unwrap_or_default();
        let (mut gaps, mut reached) = (Vec::new(), whole.start);
        for span in children.iter().map(|child| child.span().unwrap_or_default()) {
            gaps.push(self.slice(reached..span.start));
            reached = reached.max(span.end);
        }
        gaps.push(self.slice(reached..whole.end));
        gaps
    }

    fn is_accounted_for(&self, cursor: Cursor, children: &[Cursor]) -> bool {
        let gaps = || self.gaps(cursor, children).into_iter();
        match cursor.kind() {
            // An initializer that is left out leaves its `=`.
            CXCursor_DeclStmt => gaps().all(|gap| !gap.contains('=')),
            CXCursor_CXXForRangeStmt | CXCursor_CXXTryStmt => true,
            CXCursor_IfStmt if self.tree.is_cpp() && words(self.text_of(cursor)).nth(1) == Some("constexpr") => true,
            CXCursor_NullStmt => gaps().all(|gap| gap == ";"),
            CXCursor_LabelStmt | CXCursor_CompoundStmt | CXCursor_UnexposedStmt | CXCursor_AsmStmt => true,
            _ => cursor.is_expression() || gaps().all(is_only_syntax),
        }
    }

    /// `None` if a part is missing.
    pub(super) fn statement_kind(&mut self, cursor: Cursor<'p>, children: &[Cursor<'p>]) -> Option<StatementKind> {
        if self.tree.is_cpp()
            && let Some(own) = self.cpp_statement(cursor, children)
        {
            return Some(own);
        }
        let unsupported = |what: &str| StatementKind::Unsupported(what.to_owned());
        Some(match (cursor.kind(), children) {
            _ if cursor.is_expression() => StatementKind::Expression(self.expression(cursor)),
            (CXCursor_NullStmt, _) => StatementKind::Empty,
            (CXCursor_CompoundStmt, _) => StatementKind::Block(self.block(cursor.span()?, children)),
            (CXCursor_DeclStmt, _) => {
                StatementKind::Declaration(children.iter().filter_map(|it| self.declaration(*it)).collect())
            }
            (CXCursor_IfStmt, [test, then, otherwise @ ..]) => StatementKind::If {
                test: self.expression(*test),
                then: self.statement(*then),
                otherwise: otherwise.first().map(|it| self.statement(*it)),
            },
            (CXCursor_ForStmt, [head @ .., body]) => StatementKind::Loop(self.for_loop(cursor, head, *body)?),
            (CXCursor_WhileStmt, [test, body]) | (CXCursor_DoStmt, [body, test]) => {
                let (test, tests_first) = (Some(self.expression(*test)), cursor.kind() == CXCursor_WhileStmt);
                self.loops += usize::from(tests_first);
                StatementKind::Loop(Loop { start: None, test, step: None, body: self.statement(*body), tests_first })
            }
            (CXCursor_SwitchStmt, [selector, body]) => {
                StatementKind::Switch { selector: self.expression(*selector), body: self.statement(*body) }
            }
            (CXCursor_CaseStmt, [value, body]) => {
                StatementKind::Case { value: Some(self.expression(*value)), body: self.statement(*body) }
            }
            (CXCursor_CaseStmt, [low, _, body]) => {
                let range = self.unsupported(*low, "a `case` with a range");
                StatementKind::Case { value: Some(range), body: self.statement(*body) }
            }
            (CXCursor_DefaultStmt, [body]) => StatementKind::Case { value: None, body: self.statement(*body) },
            (CXCursor_LabelStmt, [.., body]) => {
                StatementKind::Label { name: cursor.name(), body: self.statement(*body) }
            }
            (CXCursor_BreakStmt, _) => StatementKind::Break,
            (CXCursor_ContinueStmt, _) => StatementKind::Continue,
            (CXCursor_ReturnStmt, _) => StatementKind::Return(children.first().map(|it| self.expression(*it))),
            (CXCursor_GotoStmt | CXCursor_IndirectGotoStmt, _) => unsupported("a `goto`"),
            (CXCursor_AsmStmt, _) => unsupported("inline assembly"),
            // Such as `[[fallthrough]];`.
            (CXCursor_UnexposedStmt, [attributed]) if attributed.kind() == CXCursor_NullStmt => StatementKind::Empty,
            (CXCursor_UnexposedStmt, [attributed]) => self.statement_kind(*attributed, &attributed.children())?,
            _ => return None,
        })
    }

    /// Text that no child covers becomes a statement that is unread.
    fn block(&mut self, whole: Range<usize>, children: &[Cursor<'p>]) -> Vec<StatementId> {
        let (mut items, mut reached) = (Vec::new(), whole.start + 1);
        for child in children.iter().map(Some).chain([None]) {
            let next = child.and_then(|child| child.span()).map_or(whole.end - 1, |span| span.start);
            let gap = self.slice(reached..next);
            if words(gap).next().is_some() {
                let start = next - gap.trim_start().len();
                items.push(self.unread(start..start + gap.trim().len()));
            }
            if let Some(child) = child {
                items.push(self.statement(*child));
                reached = self.tree.statements.last().map_or(reached, |last| last.span.end);
            }
        }
        items
    }

    /// libclang skips the empty parts of the head, so the semicolons before a part tell which it is.
    fn for_loop(&mut self, cursor: Cursor<'p>, head: &[Cursor<'p>], body: Cursor<'p>) -> Option<Loop> {
        let (mut parts, mut semicolons) = ([None; 3], 0);
        for (part, gap) in head.iter().zip(self.gaps(cursor, head)) {
            semicolons += gap.matches(';').count();
            *parts.get_mut(semicolons)? = Some(*part);
            semicolons += usize::from(part.kind() == CXCursor_DeclStmt);
        }
        self.loops += 1;
        let start = parts[0].map(|it| self.statement(it));
        let [test, step] = [parts[1], parts[2]].map(|part| part.map(|it| self.expression(it)));
        Some(Loop { start, test, step, body: self.statement(body), tests_first: true })
    }
}
