//! Calls: math functions stay calls, and functions defined in the unit are inlined.

use super::objects::{Object, Value};
use super::statements::{Piece, scoped};
use super::{Lowerer, Lowering, Targets};
use crate::frontend::ctype::CType;
use crate::frontend::scope::Symbol;
use crate::ir::{BinaryOp, Expr, Type, math_signature};
use lang_c::ast::{BlockItem, CallExpression, Expression, FunctionDefinition, Statement};
use lang_c::span::Node;

const MAX_CALL_DEPTH: usize = 8;
const MAX_INLINED_CALLS: usize = 2000;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn call(&mut self, call: &'a CallExpression) -> Lowering<Value<'a>> {
        let Expression::Identifier(callee) = &call.callee.node else {
            return self.unsupported("a call through a pointer");
        };
        let name = callee.node.name.as_str();
        let known = match self.scopes.find(name) {
            Some((Symbol::Function(function), _)) => return self.inline(name, function, call),
            Some(_) => None,
            None => self.library_call(name.trim_start_matches("__builtin_"), call)?,
        };
        match known {
            Some(number) => Ok(Value::Number(number)),
            None => self.refuse(format!(
                "`{name}` may have side effects; move the call out of the region, or define the function in this file"
            )),
        }
    }

    fn library_call(&mut self, name: &str, call: &'a CallExpression) -> Lowering<Option<Expr>> {
        let first = call.arguments.first().map(|argument| &argument.node);
        Ok(match (name, first) {
            ("inf" | "huge_val", _) => Some(Expr::Float("inf".to_owned(), Type::F64)),
            ("inff" | "huge_valf", _) => Some(Expr::Float("inf".to_owned(), Type::F32)),
            ("nan", _) => Some(Expr::Float("nan".to_owned(), Type::F64)),
            ("nanf", _) => Some(Expr::Float("nan".to_owned(), Type::F32)),
            ("expect", Some(value)) => Some(self.numeric(value)?.cast(Type::I64)),
            ("isnan", Some(value)) => {
                let value = self.numeric(value)?;
                Some(Expr::binary(BinaryOp::NotEqual, value.clone(), value))
            }
            ("isfinite", Some(value)) => {
                let value = self.numeric(value)?;
                let difference = Expr::binary(BinaryOp::Subtract, value.clone(), value);
                Some(Expr::binary(BinaryOp::Equal, difference, Expr::zero(Type::I32)))
            }
            _ => match math_signature(name).filter(|(parameters, _)| parameters.len() == call.arguments.len()) {
                Some((parameters, result)) => {
                    let pairs = call.arguments.iter().zip(parameters);
                    let arguments = pairs.map(|(argument, ty)| Ok(self.numeric(&argument.node)?.cast(ty)));
                    Some(Expr::Call(name.to_owned(), arguments.collect::<Lowering<_>>()?, result))
                }
                None => None,
            },
        })
    }

    fn inline(
        &mut self,
        name: &str,
        function: &'a Node<FunctionDefinition>,
        call: &'a CallExpression,
    ) -> Lowering<Value<'a>> {
        if self.call_depth == MAX_CALL_DEPTH || self.done.inlined.len() == MAX_INLINED_CALLS {
            return self
                .refuse(format!("`{name}` is recursive, or calls nest more than {MAX_CALL_DEPTH} deep; move it out"));
        }
        let arguments =
            call.arguments.iter().map(|argument| self.value(&argument.node)).collect::<Lowering<Vec<_>>>()?;
        self.done.inlined.push(function);
        let file_scope = self.scopes.file_scope();
        let (scopes, targets) = (std::mem::replace(&mut self.scopes, file_scope), std::mem::take(&mut self.targets));
        let (locals, aliases) = (self.locals.clone(), self.aliases.clone());
        self.call_depth += 1;
        let result = self.run_function(name, &function.node, arguments);
        self.call_depth -= 1;
        (self.scopes, self.targets, self.locals, self.aliases) = (scopes, targets, locals, aliases);
        result
    }

    fn run_function(
        &mut self,
        name: &str,
        function: &'a FunctionDefinition,
        arguments: Vec<Value<'a>>,
    ) -> Lowering<Value<'a>> {
        let (result_type, parameters) = self.scopes.enter_function(function);
        if parameters.len() != arguments.len() {
            return self.unsupported(&format!("a call of `{name}` with other arguments than its parameters"));
        }
        let body = Piece::Statement(&function.statement);
        let assigned = body.assigned_names();
        let formula = only_result(&function.statement.node).filter(|_| assigned.is_empty() && !body.may_store());
        self.assigned.extend(assigned);
        for (parameter, argument) in parameters.iter().zip(arguments) {
            self.aliases.remove(&parameter.offset);
            match (&parameter.ty, argument) {
                (CType::Scalar(ty, _), Value::Number(value)) if formula.is_some() && is_cheap(&value) => {
                    self.aliases.insert(parameter.offset, value.cast(*ty));
                }
                (ty, argument) => {
                    let ty = ty
                        .inner()
                        .map_or(ty.clone(), |to| CType::Pointer { to: Box::new(to.clone()), restrict: false });
                    let object = self.local(&parameter.name, ty)?;
                    self.store(&object, argument)?;
                    self.bind(parameter.offset, &object);
                }
            }
        }
        match (formula, &result_type) {
            (Some(formula), CType::Scalar(ty, _)) => return Ok(Value::Number(self.numeric(formula)?.cast(*ty))),
            (Some(formula), CType::Pointer { .. }) => return self.value(formula),
            _ => {}
        }
        let result: Option<Object> =
            if matches!(result_type, CType::Void) { None } else { Some(self.local(name, result_type)?) };
        let label = self.number();
        self.targets = Targets { on_return: Some((label, result.clone())), ..Targets::default() };
        let (block, ()) = self.nested(|this| this.piece(body))?;
        self.block.extend(scoped(label, block));
        Ok(result.map_or(Value::Nothing, Value::Object))
    }
}

/// The expression of a body that is one `return`.
fn only_result(body: &Statement) -> Option<&Expression> {
    let Statement::Compound(items) = body else { return None };
    let [Node { node: BlockItem::Statement(only), .. }] = &items[..] else { return None };
    let Statement::Return(Some(result)) = &only.node else { return None };
    Some(&result.node)
}

/// Whether evaluating it at each use costs no more than a variable would.
fn is_cheap(value: &Expr) -> bool {
    let mut size = 0;
    value.for_each(&mut |_| size += 1);
    size < 40 && (value.ty().is_integer() || matches!(value, Expr::Load(_)) || value.operands().is_empty())
}
