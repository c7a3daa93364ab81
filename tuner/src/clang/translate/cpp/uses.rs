//! What a function does with its variables, in all of its text, whether or not the tree can express that. In C++ a
//! call, a reference or a lambda takes an address without any `&`.

use super::{is_function, lambdas, standard};
use crate::clang::library::Cursor;
use crate::clang::translate::Translator;
use clang_sys::*;
use std::collections::HashSet;

#[derive(Default)]
pub struct Uses<'p> {
    /// Code that does not name them may reach them.
    pub exposed: HashSet<Cursor<'p>>,
    /// They may change after their initializers.
    pub changed: HashSet<Cursor<'p>>,
}

/// What becomes of an expression that may be an lvalue.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Written,
    BoundAsConst,
    Bound,
}

fn is_array(cursor: Cursor) -> bool {
    matches!(cursor.ty().canonical().kind(), CXType_ConstantArray | CXType_VariableArray | CXType_IncompleteArray)
}

impl<'p> Translator<'p> {
    /// Also numbers the functions that `declaration` names, and notes what it defines.
    pub(super) fn survey_uses(&mut self, declaration: Cursor<'p>) {
        self.survey(declaration, Use::Read, None);
    }

    /// `lambda` is where the innermost lambda around `cursor` starts.
    fn survey(&mut self, cursor: Cursor<'p>, usage: Use, mut lambda: Option<usize>) {
        let (kind, mut children) = (cursor.kind(), cursor.children());
        if matches!(kind, CXCursor_DeclRefExpr | CXCursor_MemberRefExpr | CXCursor_CallExpr) {
            cursor.referenced().into_iter().for_each(|named| self.note_use(cursor, named, usage, lambda));
        }
        let as_operand = if matches!(usage, Use::Read | Use::Written) { Use::Written } else { Use::Bound };
        let inner = match kind {
            CXCursor_ParenExpr | CXCursor_ConditionalOperator => usage,
            CXCursor_MemberRefExpr if cursor.referenced().is_some_and(|it| it.kind() == CXCursor_FieldDecl) => usage,
            CXCursor_UnaryOperator if self.text_of(cursor).starts_with('&') => Use::Bound,
            // An operand that is only read is inside a conversion.
            CXCursor_UnaryOperator | CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator => as_operand,
            CXCursor_ArraySubscriptExpr => {
                for child in &mut children {
                    if let (CXCursor_UnexposedExpr, [array]) = (child.kind(), &child.children()[..])
                        && is_array(*array)
                    {
                        *child = *array;
                    }
                }
                usage
            }
            CXCursor_UnexposedExpr if children.len() != 1 || is_array(children[0]) => Use::Bound,
            CXCursor_UnexposedExpr if cursor.ty().is_const() && usage != Use::Read => Use::BoundAsConst,
            CXCursor_UnexposedExpr if cursor.ty().is_const() || cursor.ty().is_number_or_pointer() => Use::Read,
            CXCursor_CallExpr
                if usage == Use::Read && cursor.referenced().is_some_and(standard::chooses_an_argument) =>
            {
                Use::Read
            }
            CXCursor_VarDecl if cursor.ty().is_reference() => {
                // This is no conversion to a value, but the end of the temporaries in the initializer.
                if let Some(last) =
                    children.last_mut().filter(|it| it.kind() == CXCursor_UnexposedExpr && !it.ty().is_const())
                {
                    *last = last.children().pop().unwrap_or(*last);
                }
                Use::Bound
            }
            CXCursor_LambdaExpr => {
                lambda = cursor.span().map(|span| span.start);
                // What it does with a variable that it captures shows in its body, unless it gives that a new name.
                let captures = self.text_of(cursor).split(']').next().unwrap_or_default();
                if captures.trim_start_matches(['[', ' ', '=']).contains('=') { Use::Bound } else { Use::BoundAsConst }
            }
            CXCursor_DeclStmt => {
                children.iter().for_each(|declaration| self.define(*declaration));
                Use::Read
            }
            CXCursor_CXXForRangeStmt => {
                children.pop().into_iter().for_each(|body| self.survey(body, Use::Read, lambda));
                Use::Bound
            }
            CXCursor_ReturnStmt | CXCursor_AsmStmt => Use::Bound,
            _ if cursor.is_statement() => Use::Read,
            _ => Use::Bound,
        };
        if let (CXCursor_ForStmt | CXCursor_CXXForRangeStmt, Some(_), Some(span)) = (kind, lambda, cursor.span()) {
            self.tree.passed_over.push((span, lambdas::HOLDS_NO_REGION.to_owned()));
        }
        children.into_iter().for_each(|child| self.survey(child, inner, lambda));
    }

    fn note_use(&mut self, name: Cursor<'p>, declaration: Cursor<'p>, usage: Use, lambda: Option<usize>) {
        if is_function(declaration) {
            self.function_id(declaration);
            return;
        }
        if matches!(usage, Use::Bound | Use::BoundAsConst) || (lambda.is_some() && declaration.offset() < lambda) {
            self.cpp.uses.exposed.insert(declaration);
        }
        if matches!(usage, Use::Bound | Use::Written) && !name.ty().is_const() {
            self.cpp.uses.changed.insert(declaration);
        }
    }
}
