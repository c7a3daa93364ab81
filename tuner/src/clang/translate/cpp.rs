//! C++, in the terms of C wherever the meaning is the same. This file has scopes and functions.
//!
//! libclang lists no instances of templates. So a function gets its number when it is first met, in the text or as the
//! target of a call, and is translated later.

mod calls;
mod classes;
mod expressions;
mod lambdas;
mod spelling;
mod standard;
mod statements;
mod uses;
mod variables;

pub use expressions::converts_enum;

use super::{Translator, body_of};
use crate::clang::library::Cursor;
use clang_sys::*;
use loopsmith_engine::syntax::{CType, CppFunction, Function, FunctionId, StatementKind, VariableId};
use std::collections::{HashMap, VecDeque};

#[derive(Default)]
pub struct State<'p> {
    /// The functions that have a number and no translation yet.
    pending: VecDeque<Cursor<'p>>,
    /// The function under way.
    pub function: Option<FunctionId>,
    context: Context<'p>,
    /// If that function returns a reference, to what.
    result: Option<CType>,
    /// For the class of each lambda, what its body sees.
    closures: HashMap<Cursor<'p>, Context<'p>>,
    uses: uses::Uses<'p>,
}

/// What a body has beside its parameters and the variables in scope.
#[derive(Clone, Default)]
struct Context<'p> {
    this: Option<VariableId>,
    /// The variables that lambdas have copied, each with its copy.
    copies: HashMap<Cursor<'p>, VariableId>,
}

fn is_function(cursor: Cursor) -> bool {
    matches!(
        cursor.kind(),
        CXCursor_FunctionDecl
            | CXCursor_CXXMethod
            | CXCursor_Constructor
            | CXCursor_Destructor
            | CXCursor_ConversionFunction
    )
}

fn is_class(cursor: Cursor) -> bool {
    matches!(cursor.kind(), CXCursor_StructDecl | CXCursor_ClassDecl | CXCursor_UnionDecl)
}

/// A namespace, or `extern "C"`, which older versions do not expose.
fn is_open_scope(cursor: Cursor) -> bool {
    matches!(cursor.kind(), CXCursor_Namespace | CXCursor_LinkageSpec | CXCursor_UnexposedDecl)
}

/// What `declaration` is a member of, from the inside out, but for the file. The kind of that differs by version.
fn scopes(declaration: Cursor) -> impl Iterator<Item = Cursor> {
    std::iter::successors(declaration.parent(), |it| it.parent()).filter(|it| it.parent().is_some())
}

fn is_local(declaration: Cursor) -> bool {
    scopes(declaration).any(|scope| is_function(scope) || scope.kind() == CXCursor_FunctionTemplate)
}

/// The class of a member function that has an object.
fn class_of_object(function: Cursor) -> Option<Cursor> {
    function.parent().filter(|parent| is_class(*parent) && !function.is_static_method())
}

impl<'p> Translator<'p> {
    /// `own` has the user's declarations at file scope.
    pub(super) fn cpp_file(&mut self, own: &[Cursor<'p>]) {
        own.iter().for_each(|declaration| self.scope_member(*declaration));
        while let Some(function) = self.cpp.pending.pop_front() {
            self.cpp_function(function);
        }
    }

    fn scope_member(&mut self, declaration: Cursor<'p>) {
        self.define(declaration);
        if is_function(declaration) {
            self.function_id(declaration);
        } else if declaration.kind() == CXCursor_VarDecl {
            self.survey_uses(declaration);
            self.variable(declaration);
        } else if is_open_scope(declaration) || is_class(declaration) || declaration.kind() == CXCursor_FriendDecl {
            declaration.children().into_iter().for_each(|member| self.scope_member(member));
        }
    }

    /// The number of a function whose body is in the user's text.
    fn function_id(&mut self, function: Cursor<'p>) -> Option<FunctionId> {
        let definition = function.definition()?;
        if !self.functions.contains_key(&definition) {
            if definition.is_defaulted() || body_of(definition).is_none() {
                return None;
            }
            self.functions.insert(definition, FunctionId(self.functions.len()));
            self.cpp.pending.push_back(definition);
        }
        Some(self.functions[&definition])
    }

    fn cpp_function(&mut self, function: Cursor<'p>) {
        let body = body_of(function).expect("only a function with a body has a number");
        let class = function.parent().filter(|parent| is_class(*parent));
        let closure = class.filter(|class| lambdas::is_closure(*class));
        let span = if closure.is_some() { body.span() } else { function.span().or(body.span()) }.unwrap_or_default();
        let captured = closure.map(|class| self.cpp.closures.get(&class).cloned());
        let is_understood = !matches!(captured, Some(None));
        self.cpp.context = captured.flatten().unwrap_or_default();
        self.cpp.function = Some(self.functions[&function]);
        self.scope_end = Some(span.end);
        self.survey_uses(function);

        let mut parameters = Vec::new();
        if let (Some(class), None) = (class_of_object(function), closure) {
            self.cpp.context.this = Some(self.this_variable(class));
            parameters.extend(self.cpp.context.this);
        }
        parameters.extend(function.parameters().into_iter().map(|parameter| self.variable(parameter)));
        let returned = self.ty(function.result_type().without_reference(), &mut Vec::new());
        self.cpp.result = function.result_type().is_reference().then(|| returned.clone());
        let result = match self.cpp.result {
            Some(_) => CType::Pointer { to: Box::new(returned), restrict: false },
            None => returned,
        };
        let body = if !is_understood {
            self.made_statement(&span, |_| StatementKind::Unsupported(lambdas::UNREAD.to_owned()))
        } else if function.kind() == CXCursor_Constructor {
            self.constructor_body(function, body)
        } else {
            self.statement(body)
        };
        let mut cpp = CppFunction { class: class.and_then(|class| self.record_id(class)), ..CppFunction::default() };
        match self.instance_tests(function) {
            _ if closure.is_some() => cpp.obstacle = Some(lambdas::HOLDS_NO_REGION.to_owned()),
            _ if self.is_constexpr(function, self.tree[body].span.start) => {
                cpp.obstacle = Some("a `constexpr` function cannot call tuned code; remove `constexpr`".to_owned());
            }
            Ok(tests) => cpp.instance_tests = tests,
            Err(why) => cpp.obstacle = Some(why),
        }
        (self.scope_end, self.cpp.function) = (None, None);
        // Another file may have an overload, or a member of another class, of the same name.
        let (name, is_internal) = (function.name(), true);
        self.tree.functions.push(Function { name, span, is_internal, result, parameters, body, cpp });
    }

    fn is_constexpr(&self, function: Cursor, body_start: usize) -> bool {
        let head = self.slice(function.span().unwrap_or_default().start..body_start);
        super::statements::words(head).any(|word| word == "constexpr" || word == "consteval")
    }
}
