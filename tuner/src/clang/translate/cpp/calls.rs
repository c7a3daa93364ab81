//! Calls of functions, member functions, operators and constructors.

use super::{class_of_object, is_function, lambdas, standard};
use crate::clang::library::Cursor;
use crate::clang::translate::Translator;
use crate::clang::translate::expressions::Translated;
use clang_sys::*;
use loopsmith_engine::syntax::{Container, ExpressionId, ExpressionKind};

/// The name with its namespaces and its class, but for those that only a library's makers write.
pub fn full_name(function: Cursor) -> String {
    let names = super::scopes(function).map(Cursor::name);
    let shown = names.filter(|scope| !scope.is_empty() && !scope.starts_with("__"));
    shown.fold(function.name(), |name, scope| format!("{scope}::{name}"))
}

impl<'p> Translator<'p> {
    pub(super) fn cpp_call(&mut self, call: Cursor<'p>) -> Translated {
        let mut arguments = call.parameters();
        let Some(function) = call.referenced().filter(|it| is_function(*it)) else {
            return match (&arguments[..], &call.operands()[..]) {
                // A copy that may be left out names no constructor.
                ([original], [_]) if original.ty().is_same_but_for_const(call.ty()) => {
                    self.plain_type(call.ty())?;
                    self.expression_kind(self.unwrapped(*original))
                }
                _ => Err("a call through a pointer".to_owned()),
            };
        };
        if function.kind() == CXCursor_Constructor {
            return self.standard_construction(call).unwrap_or_else(|| self.construction(call, function));
        }
        let names_it = |it: &Cursor| {
            matches!(it.kind(), CXCursor_DeclRefExpr | CXCursor_MemberRefExpr) && it.referenced() == Some(function)
        };
        let callee = call
            .operands()
            .into_iter()
            .map(|it| self.unwrapped(it))
            .find(names_it)
            .ok_or("a call through a pointer")?;
        if function.is_virtual() {
            return Err(format!("a call of the virtual function `{}`", full_name(function)));
        }
        let object = match class_of_object(function) {
            Some(_) if callee.kind() == CXCursor_MemberRefExpr => Some(self.object_of(callee)?),
            Some(_) if !arguments.is_empty() => Some(self.expression(arguments.remove(0))),
            _ if callee.kind() == CXCursor_MemberRefExpr && !callee.operands().is_empty() => {
                return Err(format!("a call of the static `{}` on an object", full_name(function)));
            }
            _ => None,
        };
        match (object, &arguments[..]) {
            (Some(target), [value]) if function.name() == "operator=" && function.is_defaulted() => {
                let ty = self.plain_type(call.ty())?;
                if self.container_of(&ty) == Some(Container::Span) {
                    return Err("an assignment to a `std::span`".to_owned());
                }
                Ok(ExpressionKind::Assign { op: None, target, value: self.expression(*value) })
            }
            _ if standard::is_of_library(function) => self.standard_call(call, function, object, &arguments),
            _ => self.user_call(call, function, object, &arguments),
        }
    }

    pub(super) fn user_call(
        &mut self,
        call: Cursor<'p>,
        function: Cursor<'p>,
        object: Option<ExpressionId>,
        arguments: &[Cursor<'p>],
    ) -> Translated {
        let (name, definition) = (full_name(function), self.function_id(function));
        if definition.is_none() {
            return Err(format!("a call of `{name}`, which is not defined in this file or its headers,"));
        }
        let (function, mut passed, mut closure) = (function.definition().unwrap_or(function), Vec::new(), None);
        match (object, function.parent()) {
            (Some(object), Some(class)) if lambdas::is_closure(class) => closure = Some(object),
            (Some(object), Some(class)) => {
                let ty = self.ty(class.ty(), &mut Vec::new());
                passed.push(self.bound(ty, object));
            }
            _ => {}
        }
        let parameters = function.parameters();
        if parameters.len() != arguments.len() {
            return Err(format!("a call of `{name}` with other arguments than its parameters"));
        }
        for (parameter, argument) in parameters.into_iter().zip(arguments) {
            let value = self.argument(function, parameter, *argument)?;
            let ty = self.ty(parameter.ty().without_reference(), &mut Vec::new());
            passed.push(if parameter.ty().is_reference() { self.bound(ty, value) } else { value });
        }
        let mut result = ExpressionKind::Call { name, definition, arguments: passed };
        if let Some(closure) = closure {
            result = ExpressionKind::Comma(closure, self.add_expression(call, result));
        }
        if function.result_type().is_reference() {
            result = ExpressionKind::Dereference(self.add_expression(call, result));
        }
        Ok(result)
    }

    /// A default argument has no text at the call. An export tests the macros in a definition, so it must stand there.
    fn argument(
        &mut self,
        function: Cursor<'p>,
        parameter: Cursor<'p>,
        argument: Cursor<'p>,
    ) -> Result<ExpressionId, String> {
        if argument.span().is_some() {
            return Ok(self.expression(argument));
        }
        let is_inside =
            |value: &Cursor| function.span().zip(value.span()).is_some_and(|(whole, own)| whole.contains(&own.start));
        match parameter.initializer().filter(is_inside) {
            Some(value) => Ok(self.expression(value)),
            None => Err(format!("a default argument of `{}` that its definition does not give", function.name())),
        }
    }
}
