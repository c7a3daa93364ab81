//! Variables, enumerators, and the definitions that types depend on.

use super::spelling::{class_spelling, qualified_name, type_spelling};
use super::{is_class, is_local, lambdas, scopes};
use crate::clang::library::{Cursor, Number};
use crate::clang::translate::Translator;
use crate::clang::translate::declarations::is_const;
use crate::clang::translate::expressions::{Translated, integer};
use crate::clang::translate::types::scalar;
use clang_sys::*;
use loopsmith_engine::syntax::{
    CType, CppVariable, Definition, ExpressionId, ExpressionKind, Meaning, THIS, Variable, VariableId, has_type,
};

/// That of an enumerator, or of a constant integer.
fn constant_value(declaration: Cursor) -> Option<i64> {
    match declaration.kind() {
        _ if declaration.is_invalid() || declaration.ty().is_volatile() => None,
        CXCursor_EnumConstantDecl => match scalar(declaration.ty())? {
            CType::Scalar(ty, _) if ty.is_unsigned() => declaration.enumerator_as_unsigned().try_into().ok(),
            _ => Some(declaration.enumerator_value()),
        },
        CXCursor_VarDecl if declaration.ty().is_const() => integer(declaration)?.try_into().ok(),
        _ => None,
    }
}

fn is_constant(initializer: Cursor) -> bool {
    match initializer.kind() {
        CXCursor_InitListExpr => initializer.operands().into_iter().all(is_constant),
        _ => initializer.evaluate().is_some(),
    }
}

/// A spelling that needs no scope, and that is a number even for an `enum class`.
fn spelling_as_number(declaration: Cursor) -> Option<String> {
    let name = qualified_name(declaration)?;
    Some(match scalar(declaration.ty()) {
        Some(CType::Scalar(_, ty))
            if declaration.ty().canonical().kind() == CXType_Enum && constant_value(declaration).is_some() =>
        {
            format!("({ty}){name}")
        }
        _ => name,
    })
}

impl<'p> Translator<'p> {
    /// A variable that the text does not declare, and that no name finds.
    pub(super) fn made_variable(&mut self, name: &str, ty: CType, initializer: Option<ExpressionId>) -> VariableId {
        let id = VariableId(self.tree.variables.len());
        let (offset, persists, is_const, is_register, is_parameter, cpp) = Default::default();
        let name = name.to_owned();
        self.tree.variables.push(Variable {
            id,
            name,
            offset,
            ty,
            persists,
            is_const,
            is_register,
            is_parameter,
            initializer,
            cpp,
        });
        id
    }

    pub(super) fn made_reference(&mut self, name: &str, ty: CType, object: ExpressionId) -> VariableId {
        let address = self.bound(ty.clone(), object);
        let id = self.made_variable(name, ty, Some(address));
        self.tree.variables[id.0].cpp.is_reference = true;
        id
    }

    pub(super) fn this_variable(&mut self, class: Cursor<'p>) -> VariableId {
        let ty = self.ty(class.ty(), &mut Vec::new());
        let id = self.made_variable(THIS, ty, None);
        let qualified = Some(format!("(*{THIS})"));
        self.tree.variables[id.0].cpp =
            CppVariable { qualified, is_reference: true, is_exposed: true, ..CppVariable::default() };
        id
    }

    /// An enumerator is a constant variable here.
    pub(in crate::clang::translate) fn cpp_variable(&mut self, declaration: Cursor<'p>) -> VariableId {
        let (is_reference, is_local) = (declaration.ty().is_reference(), is_local(declaration));
        let ty = if is_local {
            self.declared_type(declaration)
        } else {
            self.ty(declaration.ty().without_reference(), &mut Vec::new())
        };
        let is_scalar =
            matches!(ty.leaf(), CType::Scalar(..)) && ty.levels().iter().all(|it| matches!(it, CType::Array { .. }));
        let member = declaration.parent().filter(|it| it.kind() == CXCursor_EnumDecl).unwrap_or(declaration);
        let class = member.parent().filter(|it| is_class(*it));
        let mut qualified = spelling_as_number(declaration).filter(|spelling| *spelling != declaration.name());
        let private = qualified.clone().filter(|_| member.is_private());
        // In a template, the other instances may not name this one's private members, even where they discard them.
        if let (Some(spelling), Some(class)) = (&private, class) {
            qualified = class_spelling(class).map(|whole| spelling.replacen(&whole, &class.name(), 1));
        }
        let cpp = CppVariable {
            qualified,
            is_reference,
            is_exposed: is_reference
                || self.cpp.uses.exposed.contains(&declaration)
                || !declaration.ty().is_plain_data(),
            value: constant_value(declaration),
            class: class.and_then(|it| self.record_id(it)),
            private,
        };
        let own = self.made_variable(&declaration.name(), ty.clone(), None);
        let id = *self.variables.entry(declaration.first_declaration()).or_insert(own);
        self.variables.insert(declaration, own);
        let variable = &mut self.tree.variables[own.0];
        (variable.id, variable.offset, variable.cpp) = (id, declaration.offset(), cpp);
        variable.persists = declaration.has_static_storage();
        variable.is_const = is_scalar && !is_reference && is_const(declaration);
        variable.is_parameter = declaration.kind() == CXCursor_ParmDecl && !is_reference;
        let name = self.declare(declaration.name(), declaration, Meaning::Variable(own));
        if !is_local {
            self.tree.names[name.0].scope_end = None;
        }
        let is_needed = declaration.kind() == CXCursor_VarDecl
            && declaration.offset().is_some()
            && (is_local
                || matches!(ty, CType::Scalar(..))
                || declaration.ty().declaration().is_some_and(lambdas::is_closure));
        // That of a static local runs only the first time.
        let runs_once = is_local && declaration.has_static_storage();
        let initializer = declaration.initializer().filter(|it| !runs_once || is_constant(*it));
        if let (Some(initializer), true) = (initializer, is_needed) {
            self.tree.variables[own.0].initializer = self.initial_value(ty, is_reference, initializer);
        }
        own
    }

    fn initial_value(&mut self, ty: CType, is_reference: bool, initializer: Cursor<'p>) -> Option<ExpressionId> {
        let is_left_out = initializer.kind() == CXCursor_CallExpr && !self.text_of(initializer).ends_with([')', '}']);
        if is_left_out
            && initializer.parameters().is_empty()
            && initializer.ty().is_plain_data()
            && matches!(ty, CType::Struct(_))
        {
            return None;
        }
        let value = self.expression(initializer);
        Some(if is_reference { self.bound(ty, value) } else { self.as_initializer(value) })
    }

    /// What the name of a variable or an enumerator stands for.
    pub(super) fn named_variable(&mut self, name: Cursor<'p>, declaration: Cursor<'p>) -> Translated {
        let is_closure = declaration.ty().canonical().declaration().is_some_and(lambdas::is_closure);
        let is_settled = match declaration.kind() {
            CXCursor_EnumConstantDecl => declaration.offset().is_none() || is_local(declaration),
            _ => declaration.offset().is_none() && declaration.ty().is_const(),
        };
        if let Some(copy) = self.cpp.context.copies.get(&declaration) {
            return Ok(ExpressionKind::Variable(*copy));
        } else if is_settled {
            return self.evaluated(name);
        } else if self.text_of(name).ends_with('>') {
            return Err(format!("the variable template `{}`", declaration.name()));
        } else if is_closure && declaration.has_static_storage() && is_local(declaration) {
            return Err(format!("the static lambda `{}`", declaration.name()));
        } else if qualified_name(declaration).is_none() {
            return Err(format!("`{}`, as a static member of a local or private class,", declaration.name()));
        }
        Ok(ExpressionKind::Variable(self.variable(declaration)))
    }

    /// A constant as a literal. The export tests the names in its text.
    pub(super) fn evaluated(&self, cursor: Cursor) -> Translated {
        match (cursor.evaluate(), scalar(cursor.ty())) {
            (Some(Number::Integer(value)), Some(CType::Scalar(ty, _))) => Ok(ExpressionKind::Integer(value, ty)),
            (Some(Number::Real(value)), Some(CType::Scalar(ty, _))) => {
                Ok(ExpressionKind::Float(format!("{value:e}").to_lowercase(), ty))
            }
            _ => Err(format!("`{}`", self.text_of(cursor))),
        }
    }

    /// Notes `declaration` if types can depend on it, and so for the members of an enum or a template.
    pub(super) fn define(&mut self, declaration: Cursor<'p>) {
        // An enumerator counts on from those before it.
        let whole = declaration.parent().filter(|it| it.kind() == CXCursor_EnumDecl).unwrap_or(declaration);
        let Some(span) = whole.span() else { return };
        let is_public = !is_local(whole) && !whole.is_private() && !scopes(whole).any(Cursor::is_private);
        let test = match declaration.kind() {
            CXCursor_TypedefDecl | CXCursor_TypeAliasDecl => {
                let (name, ty) = (qualified_name(declaration), declaration.underlying_type());
                // The definition of a class counts too, so the search goes on to its name.
                let spelling = type_spelling(ty).filter(|_| scalar(ty).is_some());
                name.zip(spelling).map(|(name, spelling)| has_type(&name, &spelling))
            }
            CXCursor_VarDecl | CXCursor_EnumConstantDecl => {
                if !declaration.ty().is_const() && declaration.kind() == CXCursor_VarDecl {
                    return;
                }
                let (name, value) = (spelling_as_number(declaration), constant_value(declaration));
                name.zip(value).map(|(name, value)| format!("({name}) == {value}"))
            }
            CXCursor_TypeAliasTemplateDecl => None,
            CXCursor_EnumDecl | CXCursor_ClassTemplate | CXCursor_ClassTemplatePartialSpecialization => {
                declaration.children().into_iter().for_each(|member| self.define(member));
                None
            }
            _ if is_class(declaration) => None,
            _ => return,
        };
        let is_known =
            self.tree.definitions.iter().rev().any(|known| known.span == span && known.name == declaration.name());
        if !is_known {
            self.tree.definitions.push(Definition { name: declaration.name(), span, test: test.filter(|_| is_public) });
        }
    }
}
