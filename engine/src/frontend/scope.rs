//! Names in scope, and the reading of declarations into them.

use super::constants::evaluate;
use super::ctype::{CType, Extent, Struct};
use crate::ir::{Expr, Type};
use lang_c::ast::*;
use lang_c::span::Node;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone)]
pub enum Symbol<'a> {
    /// A typedef, or a tag under the key `struct NAME`.
    Type(CType<'a>),
    Enumerator(Option<i64>),
    Variable(Rc<Variable<'a>>),
    Function(&'a Node<FunctionDefinition>),
}

pub struct Variable<'a> {
    pub name: String,
    pub ty: CType<'a>,
    /// It outlives a call of the function: it is `static`, `extern` or at file scope.
    pub persists: bool,
    pub is_const: bool,
    pub is_register: bool,
    pub is_parameter: bool,
    pub initializer: Option<&'a Initializer>,
    /// Its place in the preprocessed text, which identifies it.
    pub offset: usize,
}

/// The innermost scope is last. Cloning is cheap.
#[derive(Clone)]
pub struct Scopes<'a>(Vec<Rc<HashMap<String, Symbol<'a>>>>);

/// What the specifiers of a declaration say.
#[derive(Default)]
struct Specifiers<'a> {
    types: Vec<&'a TypeSpecifier>,
    qualifiers: Vec<&'a TypeQualifier>,
    storage: Vec<&'a StorageClassSpecifier>,
    extensions: Vec<&'a Node<Extension>>,
}

impl<'a> Specifiers<'a> {
    fn of_declaration(specifiers: &'a [Node<DeclarationSpecifier>]) -> Self {
        let mut all = Specifiers::default();
        for specifier in specifiers {
            match &specifier.node {
                DeclarationSpecifier::TypeSpecifier(ty) => all.types.push(&ty.node),
                DeclarationSpecifier::TypeQualifier(qualifier) => all.qualifiers.push(&qualifier.node),
                DeclarationSpecifier::StorageClass(storage) => all.storage.push(&storage.node),
                DeclarationSpecifier::Extension(extensions) => all.extensions.extend(extensions),
                _ => {}
            }
        }
        all
    }

    fn of_type(specifiers: &'a [Node<SpecifierQualifier>]) -> Self {
        let mut all = Specifiers::default();
        for specifier in specifiers {
            match &specifier.node {
                SpecifierQualifier::TypeSpecifier(ty) => all.types.push(&ty.node),
                SpecifierQualifier::TypeQualifier(qualifier) => all.qualifiers.push(&qualifier.node),
                SpecifierQualifier::Extension(extensions) => all.extensions.extend(extensions),
            }
        }
        all
    }
}

fn changes_type<'a>(extensions: impl IntoIterator<Item = &'a Node<Extension>>) -> bool {
    extensions.into_iter().any(|extension| match &extension.node {
        Extension::Attribute(it) => {
            matches!(it.name.node.trim_matches('_'), "vector_size" | "ext_vector_type" | "mode")
        }
        _ => false,
    })
}

pub fn declared_name(declarator: &Declarator) -> Option<&str> {
    match &declarator.kind.node {
        DeclaratorKind::Abstract => None,
        DeclaratorKind::Identifier(identifier) => Some(&identifier.node.name),
        DeclaratorKind::Declarator(inner) => declared_name(&inner.node),
    }
}

impl<'a> Scopes<'a> {
    pub fn new() -> Self {
        Scopes(vec![Rc::default()])
    }

    pub fn file_scope(&self) -> Self {
        Scopes(vec![self.0[0].clone()])
    }

    pub fn enter(&mut self) {
        self.0.push(Rc::default());
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The symbol, and the depth of its scope, where file scope is 0.
    pub fn find(&self, name: &str) -> Option<(&Symbol<'a>, usize)> {
        self.0.iter().enumerate().rev().find_map(|(depth, scope)| Some((scope.get(name)?, depth)))
    }

    fn insert(&mut self, name: &str, symbol: Symbol<'a>) {
        Rc::make_mut(self.0.last_mut().expect("file scope is never left")).insert(name.to_owned(), symbol);
    }

    fn constant(&self, expression: &Expression) -> Option<i64> {
        let enumerator = |name: &str| match self.find(name)?.0 {
            Symbol::Enumerator(value) => Some(Expr::Int((*value)?.into(), Type::I32)),
            _ => None,
        };
        evaluate(expression, &enumerator)?.as_int()?.try_into().ok()
    }

    /// Brings the names of `declaration` into scope, and returns the variables among them.
    pub fn declare(&mut self, declaration: &'a Declaration) -> Vec<Rc<Variable<'a>>> {
        let specifiers = Specifiers::of_declaration(&declaration.specifiers);
        let base = self.base_type(&specifiers);
        let mut variables = Vec::new();
        for each in &declaration.declarators {
            let declarator = &each.node.declarator;
            let Some(name) = declared_name(&declarator.node) else { continue };
            let ty = self.derive(base.clone(), &declarator.node);
            if specifiers.storage.contains(&&StorageClassSpecifier::Typedef) {
                if let (CType::Struct(record), 1) = (&ty, self.depth()) {
                    record.spelling.borrow_mut().get_or_insert(name.to_owned());
                }
                self.insert(name, Symbol::Type(ty));
            } else if !matches!(ty, CType::Function(_)) {
                let initializer = each.node.initializer.as_ref().map(|initializer| &initializer.node);
                variables.push(self.add(Variable { initializer, ..self.variable(name, ty, &specifiers, declarator) }));
            }
        }
        variables
    }

    fn variable(&self, name: &str, ty: CType<'a>, specifiers: &Specifiers, at: &Node<Declarator>) -> Variable<'a> {
        use StorageClassSpecifier::{Auto, Register};
        let is_pointer = ty.levels().iter().any(|level| matches!(level, CType::Pointer { .. }));
        Variable {
            name: name.to_owned(),
            ty,
            persists: self.depth() == 1 || specifiers.storage.iter().any(|class| !matches!(class, Auto | Register)),
            is_const: !is_pointer && specifiers.qualifiers.contains(&&TypeQualifier::Const),
            is_register: specifiers.storage.contains(&&Register),
            is_parameter: false,
            initializer: None,
            offset: at.span.start,
        }
    }

    fn add(&mut self, variable: Variable<'a>) -> Rc<Variable<'a>> {
        let variable = Rc::new(variable);
        self.insert(&variable.name, Symbol::Variable(variable.clone()));
        variable
    }

    pub fn define_function(&mut self, function: &'a Node<FunctionDefinition>) {
        if let Some(name) = declared_name(&function.node.declarator.node) {
            self.insert(name, Symbol::Function(function));
        }
    }

    /// Opens the function's scope, and returns its result type and its parameters.
    pub fn enter_function(&mut self, function: &'a FunctionDefinition) -> (CType<'a>, Vec<Rc<Variable<'a>>>) {
        self.enter();
        let base = self.base_type(&Specifiers::of_declaration(&function.specifiers));
        let result = match self.derive(base, &function.declarator.node) {
            CType::Function(result) => *result,
            other => other,
        };
        let list = function.declarator.node.derived.iter().find_map(|derived| match &derived.node {
            DerivedDeclarator::Function(list) => Some(&list.node.parameters[..]),
            _ => None,
        });
        let mut parameters = Vec::new();
        for parameter in list.unwrap_or_default() {
            let Some(declarator) = &parameter.node.declarator else { continue };
            let Some(name) = declared_name(&declarator.node) else { continue };
            let specifiers = Specifiers::of_declaration(&parameter.node.specifiers);
            let base = self.base_type(&specifiers);
            let variable = self.variable(name, self.derive(base, &declarator.node), &specifiers, declarator);
            parameters.push(self.add(Variable { is_parameter: true, ..variable }));
        }
        (result, parameters)
    }

    pub fn type_name(&mut self, name: &'a TypeName) -> CType<'a> {
        let base = self.base_type(&Specifiers::of_type(&name.specifiers));
        name.declarator.iter().fold(base, |base, declarator| self.derive(base, &declarator.node))
    }

    fn base_type(&mut self, specifiers: &Specifiers<'a>) -> CType<'a> {
        use TypeSpecifier as T;
        let count = |wanted: T| specifiers.types.iter().filter(|ty| ***ty == wanted).count();
        let (unsigned, complex) = (count(T::Unsigned) > 0, count(T::Complex) > 0);
        let integer = |signed: Type, otherwise: Type| CType::scalar(if unsigned { otherwise } else { signed });
        let real = |ty: Type| CType::scalar(if complex { ty.complex() } else { ty });
        let named = specifiers.types.iter().find_map(|ty| match ty {
            T::Void => Some(CType::Void),
            T::Bool => Some(CType::scalar(Type::Bool)),
            T::Struct(record) => Some(self.struct_type(&record.node)),
            T::Enum(list) => Some(self.enum_type(&list.node)),
            T::TypedefName(name) if name.node.name == Type::BF16.c_name() => Some(CType::scalar(Type::BF16)),
            T::TypedefName(name) => Some(self.named_type(&name.node.name)),
            T::TS18661Float(float) if float.width == 16 && !complex => Some(CType::scalar(Type::F16)),
            T::Atomic(_) | T::TypeOf(_) | T::TS18661Float(_) => {
                Some(CType::Unsupported("of a type that is not supported"))
            }
            _ => None,
        });
        if specifiers.qualifiers.iter().any(|it| matches!(it, TypeQualifier::Volatile | TypeQualifier::Atomic)) {
            return CType::Unsupported("volatile or atomic, so each access is a side effect");
        } else if changes_type(specifiers.extensions.iter().copied()) {
            return CType::Unsupported("of a vector type");
        }
        named.unwrap_or_else(|| match count(T::Long) {
            1.. if count(T::Double) > 0 => CType::Unsupported("a long double"),
            _ if count(T::Float) > 0 => real(Type::F32),
            _ if count(T::Double) > 0 || complex => real(Type::F64),
            _ if count(T::Char) > count(T::Signed) + count(T::Unsigned) => {
                CType::Scalar(if std::ffi::c_char::MIN == 0 { Type::U8 } else { Type::I8 }, "char")
            }
            _ if count(T::Char) > 0 => integer(Type::I8, Type::U8),
            _ if count(T::Short) > 0 => integer(Type::I16, Type::U16),
            0 => integer(Type::I32, Type::U32),
            1 => integer(Type::I64, Type::U64),
            _ if unsigned => CType::Scalar(Type::U64, "unsigned long long"),
            _ => CType::Scalar(Type::I64, "long long"),
        })
    }

    fn named_type(&self, name: &str) -> CType<'a> {
        match self.find(name) {
            Some((Symbol::Type(ty), _)) => ty.clone(),
            _ => CType::Unsupported("of an unknown type"),
        }
    }

    fn struct_type(&mut self, record: &'a StructType) -> CType<'a> {
        if record.kind.node == StructKind::Union {
            return CType::Unsupported("a union");
        }
        let tag = record.identifier.as_ref().map(|tag| format!("struct {}", tag.node.name));
        let is_new_here = |depth: usize| record.declarations.is_some() && depth + 1 < self.depth();
        let ty = match tag.as_ref().and_then(|tag| self.find(tag)) {
            Some((Symbol::Type(CType::Struct(known)), depth)) if !is_new_here(depth) => known.clone(),
            _ => Rc::new(Struct { spelling: tag.clone().filter(|_| self.depth() == 1).into(), ..Struct::default() }),
        };
        tag.iter().for_each(|tag| self.insert(tag, Symbol::Type(CType::Struct(ty.clone()))));
        for declaration in record.declarations.iter().flatten() {
            let StructDeclaration::Field(field) = &declaration.node else { continue };
            let base = self.base_type(&Specifiers::of_type(&field.node.specifiers));
            if field.node.declarators.is_empty() {
                ty.fields.borrow_mut().push((String::new(), CType::Unsupported("an unnamed member")));
            }
            for each in &field.node.declarators {
                let declarator = each.node.declarator.as_ref().map(|declarator| &declarator.node);
                let own = match (declarator, &each.node.bit_width) {
                    (Some(declarator), None) => self.derive(base.clone(), declarator),
                    _ => CType::Unsupported("a bit-field"),
                };
                ty.fields.borrow_mut().push((declarator.and_then(declared_name).unwrap_or("").to_owned(), own));
            }
        }
        CType::Struct(ty)
    }

    fn enum_type(&mut self, list: &'a EnumType) -> CType<'a> {
        let tag = list.identifier.as_ref().map(|tag| format!("enum {}", tag.node.name));
        if let (Some(tag), true) = (&tag, list.enumerators.is_empty()) {
            return self.named_type(tag);
        }
        let (mut next, mut ty) = (Some(0), Type::U32);
        for each in &list.enumerators {
            let value = each.node.expression.as_ref().map_or(next, |value| self.constant(&value.node));
            ty = if value.is_some_and(|value| value < 0) { Type::I32 } else { ty };
            self.insert(
                &each.node.identifier.node.name,
                Symbol::Enumerator(value.filter(|it| i32::try_from(*it).is_ok())),
            );
            next = value.and_then(|value| value.checked_add(1));
        }
        tag.iter().for_each(|tag| self.insert(tag, Symbol::Type(CType::scalar(ty))));
        CType::scalar(ty)
    }

    /// The type that `declarator` makes of `base`: pointers bind first, then suffixes from the right.
    fn derive(&self, base: CType<'a>, declarator: &'a Declarator) -> CType<'a> {
        let is_pointer = |derived: &&Node<DerivedDeclarator>| matches!(derived.node, DerivedDeclarator::Pointer(_));
        let (pointers, suffixes): (Vec<_>, Vec<_>) = declarator.derived.iter().partition(is_pointer);
        let mut ty = if changes_type(&declarator.extensions) { CType::Unsupported("of a vector type") } else { base };
        for derived in pointers.into_iter().chain(suffixes.into_iter().rev()) {
            ty = match &derived.node {
                DerivedDeclarator::Pointer(qualifiers) => {
                    let has = |wanted: TypeQualifier| {
                        qualifiers
                            .iter()
                            .any(|it| matches!(&it.node, PointerQualifier::TypeQualifier(it) if it.node == wanted))
                    };
                    match has(TypeQualifier::Volatile) {
                        true => CType::Unsupported("volatile, so each access is a side effect"),
                        false => CType::Pointer { to: Box::new(ty), restrict: has(TypeQualifier::Restrict) },
                    }
                }
                DerivedDeclarator::Array(array) => {
                    let text = match &array.node.size {
                        ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size) => Some(&size.node),
                        _ => None,
                    };
                    CType::Array {
                        of: Box::new(ty),
                        extent: Extent { text, value: text.and_then(|it| self.constant(it)) },
                    }
                }
                _ => CType::Function(Box::new(ty)),
            };
        }
        match &declarator.kind.node {
            DeclaratorKind::Declarator(inner) => self.derive(ty, &inner.node),
            _ => ty,
        }
    }
}
