//! Functions, variables and the other names.

use super::Translator;
use crate::clang::library::Cursor;
use clang_sys::*;
use loopsmith_engine::syntax::{CType, Declared, Function, Meaning, NameId, Variable, VariableId};

impl<'p> Translator<'p> {
    pub(super) fn function(&mut self, function: Cursor<'p>, body: Cursor<'p>) {
        let span = function.span().or(body.span()).unwrap_or_default();
        let result = self.ty(function.result_type(), &mut Vec::new());
        self.scope_end = Some(span.end);
        let parameters = function.parameters().into_iter().map(|parameter| self.variable(parameter)).collect();
        let body = self.statement(body);
        self.scope_end = None;
        let (name, is_internal) = (function.name(), function.is_static_or_inline());
        self.tree.functions.push(Function {
            name,
            span,
            is_internal,
            result,
            parameters,
            body,
            cpp: Default::default(),
        });
    }

    /// Takes note of the names that it declares, and returns the variable if it is one.
    pub(super) fn declaration(&mut self, declaration: Cursor<'p>) -> Option<VariableId> {
        match declaration.kind() {
            CXCursor_VarDecl => return Some(self.variable(declaration)),
            CXCursor_TypedefDecl => _ = self.typedef(declaration),
            CXCursor_EnumConstantDecl => _ = self.enumerator(declaration),
            CXCursor_StructDecl | CXCursor_UnionDecl | CXCursor_EnumDecl => {
                let ty = self.ty(declaration.ty(), &mut Vec::new());
                if let Some(tag) = self.tag(declaration) {
                    self.declare(tag, declaration, Meaning::Type(ty));
                }
                declaration.children().into_iter().for_each(|inner| _ = self.declaration(inner));
            }
            CXCursor_FunctionDecl if self.scope_end.is_some() => {
                self.declare(declaration.name(), declaration, Meaning::Function);
            }
            _ => {}
        }
        None
    }

    pub(super) fn declare(&mut self, name: String, declaration: Cursor, meaning: Meaning) -> NameId {
        let offset = declaration.offset();
        let (scope_end, function) = (offset.and(self.scope_end), self.cpp.function);
        self.tree.names.push(Declared { name, meaning, offset, scope_end, function });
        NameId(self.tree.names.len() - 1)
    }

    /// Such as `struct cell`. From version 16 on, a type without a tag is given the name of its typedef.
    pub(super) fn tag(&self, declaration: Cursor) -> Option<String> {
        let (text, name) = (declaration.text(), declaration.name());
        let mut words = text.split('{').next()?.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let keyword = words.next()?;
        (!name.is_empty() && words.any(|word| word == name)).then(|| format!("{keyword} {name}"))
    }

    pub(super) fn variable(&mut self, declaration: Cursor<'p>) -> VariableId {
        if let Some(known) = self.variables.get(&declaration) {
            return *known;
        } else if self.tree.is_cpp() {
            return self.cpp_variable(declaration);
        }
        let (name, offset, initializer) = (declaration.name(), declaration.offset(), declaration.initializer());
        let ty = self.declared_type(declaration);
        let (own, first) = (VariableId(self.tree.variables.len()), declaration.first_declaration());
        let is_pointer = ty.levels().iter().any(|level| matches!(level, CType::Pointer { .. }));
        let id = *self.variables.entry(first).or_insert(own);
        self.variables.insert(declaration, own);
        self.tree.variables.push(Variable {
            id,
            name: name.clone(),
            offset,
            ty,
            persists: declaration.has_static_storage(),
            is_const: !is_pointer && is_const(declaration),
            is_register: declaration.is_register(),
            is_parameter: declaration.kind() == CXCursor_ParmDecl,
            initializer: None,
            cpp: Default::default(),
        });
        self.declare(name, declaration, Meaning::Variable(own));
        // A table at file scope may be large, and no region needs its contents.
        let is_needed =
            |it: &Cursor| offset.is_some() && (self.scope_end.is_some() || it.kind() != CXCursor_InitListExpr);
        self.tree.variables[own.0].initializer = initializer.filter(is_needed).map(|it| self.expression(it));
        own
    }

    pub(super) fn enumerator(&mut self, declaration: Cursor<'p>) -> NameId {
        if let Some(known) = self.enumerators.get(&declaration) {
            return *known;
        }
        let is_fixed = !declaration.is_invalid() && !declaration.parent().is_some_and(|it| self.follows_size_macro(it));
        let is_int = declaration.ty().canonical().kind() == CXType_Int;
        let value = (is_fixed && is_int).then(|| declaration.enumerator_value());
        let id = self.declare(declaration.name(), declaration, Meaning::Enumerator(value));
        self.enumerators.insert(declaration, id);
        id
    }
}

/// Whether the variable, or each element of it, is `const`.
pub fn is_const(declaration: Cursor) -> bool {
    let is_array = |kind| matches!(kind, CXType_ConstantArray | CXType_VariableArray | CXType_IncompleteArray);
    let mut ty = declaration.ty().canonical();
    while !ty.is_const() && is_array(ty.kind()) {
        ty = ty.element();
    }
    ty.is_const()
}
