//! Lambdas. Their objects have no fields: the body names the variables around it, or copies of them.

use super::{Context, is_local};
use crate::clang::library::Cursor;
use crate::clang::translate::Translator;
use crate::clang::translate::expressions::Translated;
use crate::clang::translate::statements::words;
use clang_sys::*;
use loopsmith_engine::syntax::{CType, Container, ExpressionKind, StatementKind};

pub const UNREAD: &str = "a lambda that is `mutable`, that captures `*this`, with an initializer or a copy of a container, or that a library has been given,";
pub const HOLDS_NO_REGION: &str =
    "a loop in a lambda is tuned only as part of a loop that calls the lambda; move it to a function";

pub fn is_closure(class: Cursor) -> bool {
    let spelling = class.ty().spelling();
    spelling.rsplit("::").next().is_some_and(|last| last.starts_with("(lambda") && last.ends_with(')'))
}

/// The local variables from before `start` that `cursor` names.
fn add_captured<'p>(cursor: Cursor<'p>, start: usize, captured: &mut Vec<Cursor<'p>>) {
    if let (CXCursor_DeclRefExpr, Some(named)) = (cursor.kind(), cursor.referenced())
        && matches!(named.kind(), CXCursor_VarDecl | CXCursor_ParmDecl)
        && named.offset() < Some(start)
        && is_local(named)
        && !named.has_static_storage()
        && !captured.contains(&named)
    {
        captured.push(named);
    }
    cursor.children().into_iter().for_each(|child| add_captured(child, start, captured));
}

impl<'p> Translator<'p> {
    pub(super) fn lambda(&mut self, lambda: Cursor<'p>) -> Translated {
        let (span, body) = (lambda.span().ok_or(UNREAD)?, lambda.children().pop().ok_or(UNREAD)?);
        let head = self.slice(span.start + 1..body.span().ok_or(UNREAD)?.start);
        let (list, rest) = head.split_once(']').ok_or(UNREAD)?;
        let captures: Vec<String> = list.split(',').map(|capture| capture.replace(' ', "")).collect();
        let is_plain = |capture: &String| capture == "=" || !capture.contains(['=', '*', '(', '{', '.']);
        if !captures.iter().all(is_plain) || words(rest).any(|word| word == "mutable") {
            return Err(UNREAD.to_owned());
        }
        let (mut context, mut captured, mut copies) = (Context::clone(&self.cpp.context), Vec::new(), Vec::new());
        add_captured(lambda, span.start, &mut captured);
        for variable in captured {
            let name = variable.name();
            let is_copied = captures.contains(&name) || (captures[0] == "=" && !captures.contains(&format!("&{name}")));
            if !is_copied {
                continue;
            }
            let ty = self.plain_type(variable.ty().without_reference()).map_err(|_| UNREAD)?;
            let is_simple = matches!(ty.without_extents(), CType::Scalar(..) | CType::Pointer { .. })
                || self.container_of(&ty) == Some(Container::Span)
                || variable.ty().canonical().declaration().is_some_and(is_closure);
            // A copy of what never changes is as good as the original.
            if is_simple && !variable.ty().is_reference() && !self.cpp.uses.changed.contains(&variable) {
                continue;
            }
            let original = self.named_variable(lambda, variable)?;
            let original = self.add_expression(lambda, original);
            let copy = self.made_variable(&name, ty, Some(original));
            context.copies.insert(variable, copy);
            copies.push(copy);
        }
        self.cpp.closures.insert(lambda.ty().declaration().ok_or(UNREAD)?, context);
        let ty = self.ty(lambda.ty(), &mut Vec::new());
        let object = self.made_variable("lambda", ty, None);
        copies.push(object);
        let value = self.add_expression(lambda, ExpressionKind::Variable(object));
        Ok(self.made_block(&span, vec![StatementKind::Declaration(copies), StatementKind::Expression(value)]))
    }
}
