//! The expressions that C does not have, or has with another meaning.

use super::is_function;
use crate::clang::library::Cursor;
use crate::clang::translate::Translator;
use crate::clang::translate::expressions::Translated;
use clang_sys::*;
use loopsmith_engine::Type;
use loopsmith_engine::syntax::{CType, Expression, ExpressionId, ExpressionKind};

impl<'p> Translator<'p> {
    /// `None` where C's rules serve.
    pub(in crate::clang::translate) fn cpp_expression(
        &mut self,
        cursor: Cursor<'p>,
        operands: &[Cursor<'p>],
    ) -> Option<Translated> {
        let text = self.text_of(cursor);
        Some(match (cursor.kind(), operands) {
            (CXCursor_CallExpr, _) => self.cpp_call(cursor),
            (CXCursor_DeclRefExpr | CXCursor_MemberRefExpr, _) => self.cpp_name(cursor),
            (CXCursor_CXXThisExpr, _) => self.this_object(cursor).map(ExpressionKind::Address),
            (CXCursor_InitListExpr, items) => self.list(cursor, items),
            (CXCursor_LambdaExpr, _) => self.lambda(cursor),
            (CXCursor_CXXBoolLiteralExpr | CXCursor_SizeOfPackExpr, _) => self.evaluated(cursor),
            (CXCursor_CXXNullPtrLiteralExpr | CXCursor_GNUNullExpr, _) => Ok(ExpressionKind::Integer(0, Type::I32)),
            // In C, a comparison is an `int`.
            (CXCursor_UnaryExpr, [operand]) if operand.ty().kind() == CXType_Bool => self.evaluated(cursor),
            (CXCursor_CXXConstCastExpr | CXCursor_CXXStaticCastExpr | CXCursor_CStyleCastExpr, _)
                if casts_to_reference(text) =>
            {
                Err("a cast to a reference".to_owned())
            }
            (CXCursor_CXXFunctionalCastExpr | CXCursor_CXXStaticCastExpr | CXCursor_CStyleCastExpr, [.., operand])
                if cursor.ty().canonical().kind() == CXType_Record
                    && cursor.ty().is_same_but_for_const(operand.ty()) =>
            {
                self.expression_kind(self.unwrapped(*operand))
            }
            (
                CXCursor_CXXFunctionalCastExpr
                | CXCursor_CXXStaticCastExpr
                | CXCursor_CXXConstCastExpr
                | CXCursor_CXXReinterpretCastExpr,
                [extents @ .., operand],
            ) if !casts_to_reference(text) => self.cast(cursor, extents, *operand),
            // An enum has an unsigned type, and yet is promoted to `int`.
            (CXCursor_UnexposedExpr, [operand]) if converts_enum(cursor, *operand) => self.cast(cursor, &[], *operand),
            // Such as `double()`.
            (CXCursor_UnexposedExpr, []) if text.ends_with("()") => self.evaluated(cursor),
            // An `assert` is a choice between nothing and this call.
            (CXCursor_ConditionalOperator, [_, _, failure]) if failure.name().starts_with("__assert") => {
                Ok(ExpressionKind::Call { name: failure.name(), definition: None, arguments: Vec::new() })
            }
            (CXCursor_CXXThrowExpr, _) => Err("`throw`".to_owned()),
            (CXCursor_CXXNewExpr, _) => Err("`new`".to_owned()),
            (CXCursor_CXXDeleteExpr, _) => Err("`delete`".to_owned()),
            _ => return None,
        })
    }

    fn cpp_name(&mut self, name: Cursor<'p>) -> Translated {
        // What stands for a parameter of a template names nothing.
        let Some(declaration) = name.referenced().filter(|it| it.kind() != CXCursor_NonTypeTemplateParameter) else {
            return self.evaluated(name);
        };
        let has_effects = self.written_object(name).is_some_and(|object| !self.unwrapped(object).operands().is_empty());
        match declaration.kind() {
            CXCursor_FieldDecl => {
                let (mut object, class) = (self.object_of(name)?, declaration.parent().ok_or("a field of no class")?);
                let ty = self.ty(class.ty(), &mut Vec::new());
                if self.class_of_object(name) != self.record_id(class) {
                    let base = self.bound(ty, object);
                    object = self.add_expression(name, ExpressionKind::Dereference(base));
                }
                Ok(ExpressionKind::Member(object, declaration.name()))
            }
            CXCursor_VarDecl | CXCursor_ParmDecl | CXCursor_EnumConstantDecl if !has_effects => {
                self.named_variable(name, declaration)
            }
            _ if is_function(declaration) => Err(format!("the address of the function `{}`", declaration.name())),
            _ => Err(format!(
                "`{}`, as a structured binding, a template or a static member of a result,",
                declaration.name()
            )),
        }
    }

    /// What stands before the `.` or the `->` of a member.
    fn written_object(&self, member: Cursor<'p>) -> Option<Cursor<'p>> {
        let start = |cursor: Cursor| cursor.span().map(|span| span.start);
        member.operands().into_iter().find(|it| member.kind() == CXCursor_MemberRefExpr && start(*it) == start(member))
    }

    /// The class of the object of `member`, before any conversion to a base.
    fn class_of_object(&mut self, member: Cursor<'p>) -> Option<loopsmith_engine::syntax::RecordId> {
        let ty = match self.written_object(member) {
            Some(object) => self.ty(self.unwrapped(object).ty(), &mut Vec::new()),
            None => self.tree[self.cpp.context.this?].ty.clone(),
        };
        if let CType::Struct(record) = ty.leaf() { Some(*record) } else { None }
    }

    /// The object that `member` is of, as an lvalue.
    pub(super) fn object_of(&mut self, member: Cursor<'p>) -> Result<ExpressionId, String> {
        let Some(written) = self.written_object(member) else { return self.this_object(member) };
        let object = self.expression(written);
        let is_arrow = written.ty().canonical().kind() == CXType_Pointer;
        Ok(if is_arrow { self.add_expression(member, ExpressionKind::Dereference(object)) } else { object })
    }

    /// `*this`.
    pub(super) fn this_object(&mut self, place: Cursor) -> Result<ExpressionId, String> {
        let this = self.cpp.context.this.ok_or("`this` outside a member function")?;
        Ok(self.add_expression(place, ExpressionKind::Variable(this)))
    }

    /// The address that a reference to `ty` is given for `value`.
    pub(super) fn bound(&mut self, ty: CType, value: ExpressionId) -> ExpressionId {
        let span = self.tree[value].span.clone();
        self.tree.expressions.push(Expression { kind: ExpressionKind::Reference(ty, value), span });
        ExpressionId(self.tree.expressions.len() - 1)
    }
}

pub fn converts_enum(conversion: Cursor, operand: Cursor) -> bool {
    operand.ty().canonical().kind() == CXType_Enum && conversion.ty().canonical().kind() != CXType_Enum
}

/// libclang gives such a cast the type that is referred to, so only its text tells.
fn casts_to_reference(text: &str) -> bool {
    let end = if text.starts_with('(') { text.find(')') } else { text.find('(') };
    text[..end.unwrap_or(0)].contains('&')
}
