//! Calls: math functions stay calls, and functions defined in the unit are inlined.

use super::objects::{Object, Value};
use super::statements::scoped;
use super::survey::{assigned_names, may_store, stepped_pointers};
use super::{Lowerer, Lowering, Targets};
use crate::frontend::Edition;
use crate::frontend::attributes::is_weak;
use crate::ir::{BinaryOp, Expr, Type, is_rare_math, math_signature};
use crate::syntax::{CType, ExpressionId, ExpressionKind, Function, FunctionId, Statement, StatementKind, Tree};

const MAX_CALL_DEPTH: usize = 8;
const MAX_INLINED_CALLS: usize = 2000;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn call(
        &mut self,
        name: &str,
        definition: Option<FunctionId>,
        arguments: &[ExpressionId],
    ) -> Lowering<Value<'a>> {
        if let Some(function) = definition {
            return self.inline(function, arguments);
        } else if name.starts_with("__assert") {
            return self.refuse("an `assert` may end the program; remove it, or pass -DNDEBUG");
        }
        let stem = name.trim_start_matches("__builtin_");
        if let ("memset" | "memcpy" | "memmove", Ok(arguments)) = (stem, arguments.try_into())
            && self.edition > Edition::First
        {
            return self.block_operation(stem, arguments);
        }
        let is_for_long_double = stem.strip_suffix('l').is_some_and(|it| math_signature(it).is_some());
        match self.library_call(stem, arguments)? {
            Some(number) => Ok(Value::Number(number)),
            None if is_for_long_double => self.unsupported(&format!("`{name}`, which computes in `long double`,")),
            None => self.refuse(format!(
                "`{name}` may have side effects; move the call out of the region, or define the function in this file"
            )),
        }
    }

    fn library_call(&mut self, name: &str, arguments: &[ExpressionId]) -> Lowering<Option<Expr>> {
        let first = arguments.first().copied();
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
            _ if is_rare_math(name) && self.edition == Edition::First => None,
            ("lgamma" | "lgammaf", _) if self.tree.variables.iter().any(|it| it.name == "signgam") => {
                return self.refuse("`lgamma` sets `signgam`, which this file uses; take the sign from `tgamma`");
            }
            _ => match math_signature(name).filter(|(parameters, _)| parameters.len() == arguments.len()) {
                Some((parameters, result)) => {
                    let pairs = arguments.iter().zip(parameters);
                    let arguments = pairs.map(|(argument, ty)| Ok(self.numeric(*argument)?.cast(ty)));
                    Some(Expr::math(name, arguments.collect::<Lowering<_>>()?, result))
                }
                None if self.edition == Edition::First => None,
                None => self.math_built_in(name, arguments)?,
            },
        })
    }

    fn inline(&mut self, id: FunctionId, arguments: &[ExpressionId]) -> Lowering<Value<'a>> {
        let function = &self.tree[id];
        let name = &function.name;
        if self.call_depth == MAX_CALL_DEPTH || self.done.inlined.len() == MAX_INLINED_CALLS {
            return self
                .refuse(format!("`{name}` is recursive, or calls nest more than {MAX_CALL_DEPTH} deep; move it out"));
        }
        if !self.done.inlined.iter().any(|known| std::ptr::eq(*known, function)) && is_weak(self.unit, function) {
            return self.refuse(format!("`{name}` is weak, so another file may replace it; move the call out"));
        }
        let tree = self.tree;
        let only_reads = !may_store(tree, &tree[function.body]) && matches!(function.result, CType::Scalar(..));
        let pass = |argument: &ExpressionId| match &tree[*argument].kind {
            ExpressionKind::Reference(ty, operand) if only_reads => {
                self.reference(ty, *operand, true).map(Value::Pointer)
            }
            _ => self.value(*argument),
        };
        let arguments = arguments.iter().map(pass).collect::<Lowering<Vec<_>>>()?;
        self.done.inlined.push(function);
        let targets = std::mem::take(&mut self.targets);
        let (locals, aliases, references) = (self.locals.clone(), self.aliases.clone(), self.references.clone());
        self.call_depth += 1;
        self.tree.enter(id);
        let result = self.run_function(function, arguments);
        self.tree.leave();
        self.call_depth -= 1;
        (self.targets, self.locals, self.aliases, self.references) = (targets, locals, aliases, references);
        result.map_err(|mut obstacle| {
            // The place is that of the outermost call, so the reason names the innermost function.
            if let Some(reason) = obstacle.reason.as_mut().filter(|reason| !reason.ends_with("`)")) {
                *reason += &format!(" (in `{name}`)");
            }
            obstacle
        })
    }

    fn run_function(&mut self, function: &'a Function, arguments: Vec<Value<'a>>) -> Lowering<Value<'a>> {
        let (tree, Function { name, parameters, result: result_type, .. }) = (self.tree, function);
        if parameters.len() != arguments.len() {
            return self.unsupported(&format!("a call of `{name}` with other arguments than its parameters"));
        }
        let body = &tree[function.body];
        let assigned = assigned_names(tree, body);
        let formula = only_result(tree, body).filter(|_| assigned.is_empty() && !may_store(tree, body));
        self.assigned.extend(assigned);
        self.stepped.extend(stepped_pointers(tree, body));
        for (parameter, argument) in parameters.iter().map(|it| &tree[*it]).zip(arguments) {
            self.aliases.remove(&parameter.id);
            match (&parameter.ty, argument) {
                (_, address) if parameter.cpp.is_reference => self.refer(parameter, address)?,
                (CType::Scalar(ty, _), Value::Number(value)) if formula.is_some() && is_cheap(&value) => {
                    self.aliases.insert(parameter.id, value.cast(*ty));
                }
                (ty, argument) => {
                    let ty = ty
                        .inner()
                        .map_or(ty.clone(), |to| CType::Pointer { to: Box::new(to.clone()), restrict: false });
                    let object = self.local(&parameter.name, ty)?;
                    self.store(&object, argument)?;
                    self.bind(parameter, &object);
                }
            }
        }
        match (formula, result_type) {
            (Some(formula), CType::Scalar(ty, _)) => return Ok(Value::Number(self.numeric(formula)?.cast(*ty))),
            (Some(formula), CType::Pointer { .. }) => return self.value(formula),
            _ => {}
        }
        // A pointer that is set in a block would not be known after it.
        if let (Some((before, last)), CType::Pointer { .. } | CType::Struct(_), true) =
            (final_result(tree, body), result_type, tree.is_cpp())
        {
            before.into_iter().try_for_each(|piece| self.piece(piece))?;
            let value = self.value(last)?;
            if let CType::Struct(_) = result_type {
                let copy = self.local(name, result_type.clone())?;
                return self.store(&copy, value).map(|()| Value::Object(copy));
            }
            return Ok(value);
        }
        let result: Option<Object> =
            if matches!(result_type, CType::Void) { None } else { Some(self.local(name, result_type.clone())?) };
        let label = self.number();
        self.targets = Targets { on_return: Some((label, result.clone())), ..Targets::default() };
        let (block, ()) = self.nested(|this| this.piece(body))?;
        self.block.extend(scoped(label, block));
        Ok(result.map_or(Value::Nothing, Value::Object))
    }
}

/// The expression of a body that is one `return`.
fn only_result(tree: &Tree, body: &Statement) -> Option<ExpressionId> {
    match tree.items_of(body)[..] {
        [Statement { kind: StatementKind::Return(result), .. }] => *result,
        _ => None,
    }
}

/// For a body that returns only at its end, the statements before that and the result.
fn final_result<'t>(tree: &'t Tree, body: &'t Statement) -> Option<(Vec<&'t Statement>, ExpressionId)> {
    fn returns(tree: &Tree, statement: &Statement) -> bool {
        matches!(statement.kind, StatementKind::Return(_))
            || statement.bodies().into_iter().any(|it| returns(tree, &tree[it]))
    }
    let mut items = tree.items_of(body);
    match items.pop()?.kind {
        StatementKind::Return(Some(result)) if !items.iter().any(|item| returns(tree, item)) => Some((items, result)),
        _ => None,
    }
}

/// Whether evaluating it at each use costs no more than a variable would.
fn is_cheap(value: &Expr) -> bool {
    let mut size = 0;
    value.for_each(&mut |_| size += 1);
    size < 40 && (value.ty().is_integer() || matches!(value, Expr::Load(_)) || value.operands().is_empty())
}
