//! Expressions.

use super::Translator;
use super::cpp::converts_enum;
use super::types::scalar;
use crate::clang::library::{Cursor, Number};
use clang_sys::*;
use loopsmith_engine::Type;
use loopsmith_engine::syntax::{BinaryOp, CType, Designator, Expression, ExpressionId, ExpressionKind, Input, UnaryOp};

/// What is not supported, by name.
pub type Translated = Result<ExpressionKind, String>;

const UNREAD: &str = "an expression that clang cannot read";

pub fn number_type(cursor: Cursor) -> Result<Type, String> {
    match scalar(cursor.ty()) {
        Some(CType::Scalar(ty, _)) => Ok(ty),
        _ => Err(format!("a constant of the type `{}`", cursor.ty().spelling())),
    }
}

pub fn integer(cursor: Cursor) -> Option<i128> {
    if let Some(Number::Integer(value)) = cursor.evaluate() { Some(value) } else { None }
}

impl<'p> Translator<'p> {
    pub(super) fn expression(&mut self, cursor: Cursor<'p>) -> ExpressionId {
        let cursor = self.unwrapped(cursor);
        let kind = self.expression_kind(cursor).unwrap_or_else(ExpressionKind::Unsupported);
        self.add_expression(cursor, kind)
    }

    pub(super) fn unsupported(&mut self, cursor: Cursor, what: &str) -> ExpressionId {
        self.add_expression(cursor, ExpressionKind::Unsupported(what.to_owned()))
    }

    pub(super) fn add_expression(&mut self, cursor: Cursor, kind: ExpressionKind) -> ExpressionId {
        self.tree.expressions.push(Expression { kind, span: cursor.span().unwrap_or_default() });
        ExpressionId(self.tree.expressions.len() - 1)
    }

    pub(super) fn text_of(&self, cursor: Cursor) -> &'p str {
        self.slice(cursor.span().unwrap_or_default())
    }

    fn between(&self, left: Cursor, right: Cursor) -> &'p str {
        self.slice(left.span().unwrap_or_default().end..right.span().unwrap_or_default().start).trim()
    }

    /// What is left without parentheses, implicit conversions, and the choices that are made at compile time.
    pub(super) fn unwrapped(&self, cursor: Cursor<'p>) -> Cursor<'p> {
        let kind = cursor.kind();
        if !matches!(
            kind,
            CXCursor_ParenExpr | CXCursor_UnexposedExpr | CXCursor_UnaryOperator | CXCursor_GenericSelectionExpr
        ) {
            return cursor;
        }
        let text = self.text_of(cursor);
        let inner = match (kind, &cursor.operands()[..]) {
            _ if cursor.ty().kind() == CXType_Dependent => None,
            (CXCursor_ParenExpr, [inner]) if !self.is_size_macro(cursor) => Some(*inner),
            (CXCursor_UnexposedExpr, [inner]) if self.tree.is_cpp() && converts_enum(cursor, *inner) => None,
            (CXCursor_UnexposedExpr, [inner]) if inner.span() == cursor.span() => Some(*inner),
            (CXCursor_UnaryOperator, [inner])
                if text.starts_with("__extension__")
                    && inner.span().map(|it| it.start) > cursor.span().map(|it| it.start) =>
            {
                Some(*inner)
            }
            (CXCursor_UnexposedExpr, [test, then, otherwise]) if text.starts_with("__builtin_choose_expr") => {
                integer(*test).map(|truth| if truth != 0 { *then } else { *otherwise })
            }
            // libclang does not tell the choice, but its type may.
            (CXCursor_GenericSelectionExpr, [_, choices @ ..]) => {
                let mut fitting = choices.iter().filter(|choice| choice.ty().is_same(cursor.ty()));
                fitting.next().copied().filter(|_| fitting.next().is_none())
            }
            _ => None,
        };
        inner.map_or(cursor, |inner| self.unwrapped(inner))
    }

    fn is_size_macro(&self, parentheses: Cursor) -> bool {
        self.text_of(parentheses).starts_with(Input::SIZE_MARK)
    }

    pub(super) fn expression_kind(&mut self, cursor: Cursor<'p>) -> Translated {
        let (text, operands) = (self.text_of(cursor), cursor.operands());
        if cursor.ty().kind() == CXType_Dependent {
            return Err(UNREAD.to_owned());
        } else if self.tree.is_cpp()
            && let Some(own) = self.cpp_expression(cursor, &operands)
        {
            return own;
        }
        Ok(match (cursor.kind(), &operands[..]) {
            (CXCursor_IntegerLiteral | CXCursor_CharacterLiteral, _) => {
                ExpressionKind::Integer(integer(cursor).ok_or(UNREAD)?, number_type(cursor)?)
            }
            (CXCursor_FloatingLiteral | CXCursor_ImaginaryLiteral, _) => {
                let digits = text.trim_end_matches(['f', 'F', 'i', 'I', 'j', 'J']);
                ExpressionKind::Float(digits.to_owned(), number_type(cursor)?)
            }
            (CXCursor_ParenExpr, _) if self.is_size_macro(cursor) => ExpressionKind::SizeMacro {
                name: text[Input::SIZE_MARK.len()..].split('*').next().unwrap_or_default().to_owned(),
                value: integer(cursor).ok_or(UNREAD)? as i64,
                ty: number_type(cursor)?,
            },
            (CXCursor_DeclRefExpr, _) => self.name(cursor.referenced().ok_or(UNREAD)?)?,
            (CXCursor_MemberRefExpr, [whole]) => ExpressionKind::Member(self.expression(*whole), cursor.name()),
            (CXCursor_ArraySubscriptExpr, [left, right]) => {
                ExpressionKind::Subscript(self.expression(*left), self.expression(*right))
            }
            (CXCursor_CallExpr, [callee, arguments @ ..]) => self.call(*callee, arguments)?,
            (CXCursor_UnaryOperator, [operand]) => self.unary(cursor, *operand)?,
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, [left, right]) => self.binary(*left, *right)?,
            (CXCursor_ConditionalOperator, [test, then, otherwise]) => ExpressionKind::Conditional {
                test: self.expression(*test),
                then: Some(self.expression(*then)),
                otherwise: self.expression(*otherwise),
            },
            (CXCursor_UnexposedExpr, [test, _, _, otherwise]) if self.between(*test, *otherwise).starts_with('?') => {
                ExpressionKind::Conditional {
                    test: self.expression(*test),
                    then: None,
                    otherwise: self.expression(*otherwise),
                }
            }
            (CXCursor_CStyleCastExpr, [extents @ .., operand]) => self.cast(cursor, extents, *operand)?,
            (CXCursor_CompoundLiteralExpr, [extents @ .., list]) => {
                ExpressionKind::CompoundLiteral(self.spelt_type(cursor, extents), self.expression(*list))
            }
            (CXCursor_InitListExpr, items) => {
                ExpressionKind::List(items.iter().map(|item| self.item(*item)).collect::<Result<_, _>>()?)
            }
            (CXCursor_StmtExpr, _) => ExpressionKind::Block(self.statement(cursor.children().pop().ok_or(UNREAD)?)),
            (CXCursor_UnaryExpr, [operand])
                if text.starts_with("sizeof") && operand.span().map(|it| it.end) == cursor.span().map(|it| it.end) =>
            {
                ExpressionKind::SizeOf(self.expression(*operand))
            }
            (CXCursor_UnaryExpr, _) => self.of_types(cursor)?,
            (CXCursor_UnexposedExpr, _)
                if text.starts_with("__builtin_offsetof") || text.starts_with("__builtin_types_compatible_p") =>
            {
                self.of_types(cursor)?
            }
            (CXCursor_StringLiteral, _) => return Err("a string".to_owned()),
            (CXCursor_AddrLabelExpr, _) => return Err("the address of a label".to_owned()),
            (CXCursor_GenericSelectionExpr, _) => {
                return Err("a `_Generic` with several choices of one type".to_owned());
            }
            _ => return Err(format!("`{}`", text.split('(').next().unwrap_or_default().trim())),
        })
    }

    fn name(&mut self, declaration: Cursor<'p>) -> Translated {
        match declaration.kind() {
            CXCursor_VarDecl | CXCursor_ParmDecl => Ok(ExpressionKind::Variable(self.variable(declaration))),
            CXCursor_EnumConstantDecl => Ok(ExpressionKind::Enumerator(self.enumerator(declaration))),
            _ => Err(format!("the address of the function `{}`", declaration.name())),
        }
    }

    fn of_types(&mut self, cursor: Cursor<'p>) -> Translated {
        let named = cursor.children().into_iter().filter(|child| child.kind() == CXCursor_TypeRef);
        named.for_each(|name| _ = self.ty(name.ty(), &mut Vec::new()));
        let value = integer(cursor).ok_or_else(|| format!("`{}`, which is no constant,", self.text_of(cursor)))?;
        Ok(ExpressionKind::OfTypes(value, number_type(cursor)?))
    }

    fn call(&mut self, callee: Cursor<'p>, arguments: &[Cursor<'p>]) -> Translated {
        let callee = self.unwrapped(callee);
        let is_function = |it: &Cursor| callee.kind() == CXCursor_DeclRefExpr && it.kind() == CXCursor_FunctionDecl;
        let function = callee.referenced().filter(is_function).ok_or("a call through a pointer")?;
        Ok(ExpressionKind::Call {
            name: function.name(),
            definition: function.definition().and_then(|it| self.functions.get(&it).copied()),
            arguments: arguments.iter().map(|argument| self.expression(*argument)).collect(),
        })
    }

    pub(super) fn cast(&mut self, cursor: Cursor<'p>, extents: &[Cursor<'p>], operand: Cursor<'p>) -> Translated {
        // The limits of `float.h` are spelt `(double)1.79e308L` by gcc.
        let constant = self.unwrapped(operand);
        if constant.kind() == CXCursor_FloatingLiteral
            && constant.ty().kind() == CXType_LongDouble
            && let Some(Number::Real(value)) = cursor.evaluate()
        {
            return Ok(ExpressionKind::Float(format!("{value:e}"), number_type(cursor)?));
        }
        Ok(ExpressionKind::Cast(self.spelt_type(cursor, extents), self.expression(operand)))
    }

    fn unary(&mut self, cursor: Cursor<'p>, operand: Cursor<'p>) -> Translated {
        let (whole, inner) = (cursor.span().ok_or(UNREAD)?, operand.span().ok_or(UNREAD)?);
        let is_postfix = whole.start == inner.start;
        let symbol = self.slice(if is_postfix { inner.end..whole.end } else { whole.start..inner.start }).trim();
        let operand = self.expression(operand);
        Ok(match symbol {
            "++" => ExpressionKind::Step { op: BinaryOp::Add, operand, is_postfix },
            "--" => ExpressionKind::Step { op: BinaryOp::Subtract, operand, is_postfix },
            "&" => ExpressionKind::Address(operand),
            "*" => ExpressionKind::Dereference(operand),
            "+" => ExpressionKind::Plus(operand),
            "-" => ExpressionKind::Unary(UnaryOp::Negate, operand),
            "~" => ExpressionKind::Unary(UnaryOp::Complement, operand),
            "!" | "not" => ExpressionKind::Unary(UnaryOp::Not, operand),
            "__real__" | "__real" => ExpressionKind::RealPart(operand),
            "__imag__" | "__imag" => ExpressionKind::ImaginaryPart(operand),
            _ => return Err(format!("the operator `{symbol}`")),
        })
    }

    fn binary(&mut self, left: Cursor<'p>, right: Cursor<'p>) -> Translated {
        let symbol = match self.between(left, right) {
            "and" => "&&",
            "or" => "||",
            other => other,
        };
        let (left, right) = (self.expression(left), self.expression(right));
        let assign = |op: Option<BinaryOp>| ExpressionKind::Assign { op, target: left, value: right };
        let compound = symbol.strip_suffix('=').and_then(BinaryOp::from_symbol);
        Ok(match (symbol, BinaryOp::from_symbol(symbol)) {
            (_, Some(op)) => ExpressionKind::Binary { op, left, right, is_flipped: false },
            (">", _) => ExpressionKind::Binary { op: BinaryOp::Less, left, right, is_flipped: true },
            (">=", _) => ExpressionKind::Binary { op: BinaryOp::AtMost, left, right, is_flipped: true },
            (",", _) => ExpressionKind::Comma(left, right),
            ("=", _) => assign(None),
            _ if compound.is_some() => assign(compound),
            _ => return Err(format!("the operator `{symbol}`")),
        })
    }

    /// An item of an initializer in braces.
    pub(super) fn item(&mut self, item: Cursor<'p>) -> Result<(Designator, ExpressionId), String> {
        if item.kind() != CXCursor_UnexposedExpr || item.ty().kind() != CXType_Void {
            return Ok((Designator::Next, self.expression(item)));
        }
        let refusal = "a designator that is a path, a range or a size";
        let [place, value] = item.children()[..] else { return Err(refusal.to_owned()) };
        let designator = match integer(place) {
            _ if place.kind() == CXCursor_MemberRef => Designator::Member(place.name()),
            Some(at) if !self.follows_size_macro(place) => Designator::Element(at as usize),
            _ => return Err(refusal.to_owned()),
        };
        Ok((designator, self.expression(value)))
    }
}
