//! Expressions. Their side effects become statements in front of them.

use super::objects::{Object, Path, Value};
use super::{Constant, Lowerer, Lowering};
use crate::frontend::constants::{apply_binary, apply_unary, is_assignment, literal};
use crate::frontend::ctype::CType;
use crate::frontend::scope::Symbol;
use crate::ir::{BinaryOp, Expr, Stmt, Type};
use crate::math::Index;
use lang_c::ast::{self, BinaryOperator as Binary, Expression, UnaryOperator as Unary};

/// All later stages recur over expressions, and some take the square of their depth.
const MAX_EXPRESSION_DEPTH: usize = 2000;
const ONE: Expr = Expr::Int(1, Type::I32);

impl<'a> Lowerer<'a, '_> {
    pub(super) fn value(&mut self, expression: &'a Expression) -> Lowering<Value<'a>> {
        let value = self.expression(expression)?;
        self.load(value)
    }

    /// The value as a number, which for a pointer is whether it is set.
    pub(super) fn numeric(&mut self, expression: &'a Expression) -> Lowering<Expr> {
        match self.value(expression)? {
            Value::Number(number) => Ok(number),
            Value::Pointer(pointer) => self.is_set(&pointer),
            _ => self.unsupported("a struct in the place of a number"),
        }
    }

    fn arm(&mut self, expression: &'a Expression) -> Lowering<Expr> {
        match self.value(expression)? {
            Value::Number(number) => Ok(number),
            _ => self.unsupported("a choice between pointers or structs"),
        }
    }

    fn object(&mut self, expression: &'a Expression) -> Lowering<Object<'a>> {
        match self.expression(expression)? {
            Value::Object(object) => Ok(object),
            _ => self.unsupported("this operand"),
        }
    }

    pub(super) fn expression(&mut self, expression: &'a Expression) -> Lowering<Value<'a>> {
        if self.expression_depth == MAX_EXPRESSION_DEPTH {
            return self.refuse(format!(
                "an expression here has a chain of over {MAX_EXPRESSION_DEPTH} operations; write it as a loop, or in parts"
            ));
        }
        self.expression_depth += 1;
        let value = self.expression_by_kind(expression);
        self.expression_depth -= 1;
        value
    }

    fn expression_by_kind(&mut self, expression: &'a Expression) -> Lowering<Value<'a>> {
        match expression {
            Expression::Identifier(identifier) => self.identifier(&identifier.node.name),
            Expression::Constant(constant) => match literal(&constant.node) {
                Some(number) => Ok(Value::Number(number)),
                None => self.unsupported("a constant of this type"),
            },
            Expression::Member(member) => {
                let ast::MemberExpression { operator, expression, identifier } = &member.node;
                let object = match (&operator.node, self.value(&expression.node)?) {
                    (ast::MemberOperator::Indirect, Value::Pointer(pointer)) => pointer.target(),
                    (_, Value::Object(object)) => object,
                    _ => return self.unsupported("this member access"),
                };
                self.member(object, &identifier.node.name).map(Value::Object)
            }
            Expression::Call(call) => self.call(&call.node),
            Expression::UnaryOperator(unary) => self.unary(&unary.node.operator.node, &unary.node.operand.node),
            Expression::BinaryOperator(binary) => {
                self.binary(&binary.node.operator.node, &binary.node.lhs.node, &binary.node.rhs.node)
            }
            Expression::Cast(cast) => {
                match (self.scopes.type_name(&cast.node.type_name.node), self.value(&cast.node.expression.node)?) {
                    (CType::Void, _) => Ok(Value::Nothing),
                    (CType::Pointer { .. }, Value::Number(null)) if null.as_int() == Some(0) => Ok(Value::Number(null)),
                    (CType::Scalar(ty, _), Value::Number(number)) => Ok(Value::Number(number.cast(ty))),
                    (CType::Pointer { to, .. }, Value::Pointer(pointer))
                        => self.cast_pointer(pointer, *to).map(Value::Pointer),
                    _ => self.unsupported("this cast"),
                }
            }
            Expression::Conditional(choice) => {
                let test = self.numeric(&choice.node.condition.node)?;
                let then = self.nested(|this| this.arm(&choice.node.then_expression.node))?;
                let otherwise = self.nested(|this| this.arm(&choice.node.else_expression.node))?;
                self.choose(test, then, otherwise).map(Value::Number)
            }
            Expression::Comma(all) => all.iter().try_fold(Value::Nothing, |_, each| self.expression(&each.node)),
            Expression::CompoundLiteral(literal) => {
                let ty = self.scopes.type_name(&literal.node.type_name.node);
                let object = self.local("literal", ty)?;
                self.initialize_from_list(&object, &literal.node.initializer_list)?;
                Ok(Value::Object(object))
            }
            Expression::SizeOfTy(size) => match self.scopes.type_name(&size.node.0.node) {
                CType::Scalar(ty, _) => Ok(Value::Number(Expr::Int(ty.bytes().into(), Type::U64))),
                _ => self.unsupported("sizeof of this type"),
            },
            Expression::SizeOfVal(size) => {
                let (_, operand) = self.nested(|this| this.expression(&size.node.0.node))?;
                self.size_of(operand).map(Value::Number)
            }
            Expression::Statement(_) => self.refuse("an `assert`, or another statement in an expression, may have side effects; remove it, or pass -DNDEBUG"),
_ => self.unsupported("an expression of this kind"),
        }
    }

    fn identifier(&mut self, name: &str) -> Lowering<Value<'a>> {
        let constant = match self.scopes.find(name).map(|(symbol, depth)| (symbol.clone(), depth)) {
            Some((Symbol::Variable(variable), _)) => {
                if let Some(value) = self.aliases.get(&variable.offset) {
                    return Ok(Value::Number(value.clone()));
                } else if let Some(path) = self.locals.get(&variable.offset) {
                    return Ok(Value::Object(Object::Named(path.clone())));
                } else if !matches!(self.outside.find(name), Some((Symbol::Variable(seen), _)) if seen.offset == variable.offset)
                {
                    return self.refuse(format!(
                        "a called function uses the global `{name}`, which is hidden here; rename one"
                    ));
                }
                self.done.needs_its_context |= self.call_depth > 0;
                self.done.named.insert(variable.offset, Path::outside(&variable));
                return Ok(Value::Object(Object::Named(Path::outside(&variable))));
            }
            Some((Symbol::Enumerator(Some(value)), depth))
                if depth >= self.outside.depth() || (depth > 0 && self.call_depth > 0) =>
            {
                return Ok(Value::Number(Expr::Int(value.into(), Type::I32)));
            }
            Some((Symbol::Enumerator(value), _)) => value.map(|value| (value, Type::I32)),
            Some(_) => None,
            None => self.unit.macros.integer(name, self.source_token),
        };
        let Some((value, ty)) = constant else { return self.unsupported(&format!("this use of `{name}`")) };
        self.done.needs_its_context |= self.call_depth > 0;
        let own = self.name(&format!("={name}"), name);
        self.done.constants.insert(own.clone(), Constant { spelling: name.to_owned(), value, ty });
        Ok(Value::Number(Expr::Index(Index::var(&own), ty)))
    }

    /// `test ? then : otherwise`, where each arm comes with the statements that only it needs.
    fn choose(&mut self, test: Expr, then: (Vec<Stmt>, Expr), otherwise: (Vec<Stmt>, Expr)) -> Lowering<Expr> {
        if then.0.is_empty() && otherwise.0.is_empty() {
            return Ok(Expr::select(test, then.1, otherwise.1));
        }
        let (result, origin) = (self.temporary("chosen", then.1.ty().common(otherwise.1.ty()))?, self.offset);
        let finish = |(mut block, value): (Vec<Stmt>, Expr)| {
            block.push(Stmt::Assign { target: result.clone(), value: value.cast(result.ty), origin });
            block
        };
        self.block.push(Stmt::If { test, then: finish(then), otherwise: finish(otherwise) });
        Ok(Expr::Load(result))
    }

    fn unary(&mut self, operator: &Unary, operand: &'a Expression) -> Lowering<Value<'a>> {
        match operator {
            Unary::Address => Ok(Value::Pointer(self.object(operand)?.address())),
            Unary::Indirection => match self.value(operand)? {
                Value::Pointer(pointer) => Ok(Value::Object(pointer.target())),
                _ => self.unsupported("this dereference"),
            },
            Unary::PreIncrement | Unary::PreDecrement => self.step(operator, operand),
            Unary::PostIncrement | Unary::PostDecrement => {
                let object = self.object(operand)?;
                let before = match self.load(Value::Object(object.clone()))? {
                    Value::Number(number) => Value::Number(self.snapshot("before", number)?),
                    Value::Pointer(pointer) => Value::Pointer(self.snapshot_pointer(pointer)?),
                    other => other,
                };
                self.update(object, step_operator(operator), Value::Number(ONE))?;
                Ok(before)
            }
            _ => match apply_unary(operator, self.numeric(operand)?) {
                Some(number) => Ok(Value::Number(number)),
                None => self.unsupported("this operator"),
            },
        }
    }

    /// `++operand` or `--operand`, which also serve for the postfix forms where the value is not used.
    pub(super) fn step(&mut self, operator: &Unary, operand: &'a Expression) -> Lowering<Value<'a>> {
        let object = self.object(operand)?;
        self.update(object, step_operator(operator), Value::Number(ONE))
    }

    fn update(&mut self, target: Object<'a>, operator: &Binary, operand: Value<'a>) -> Lowering<Value<'a>> {
        let value = match operator {
            Binary::Assign => operand,
            _ => {
                let current = self.load(Value::Object(target.clone()))?;
                self.arithmetic(operator, current, operand)?
            }
        };
        self.store(&target, value.clone())?;
        Ok(match (value, target.ty()) {
            (Value::Number(value), CType::Scalar(ty, _)) if !value.reads_memory() => Value::Number(value.cast(*ty)),
            _ => Value::Object(target),
        })
    }

    fn binary(&mut self, operator: &Binary, left: &'a Expression, right: &'a Expression) -> Lowering<Value<'a>> {
        if is_assignment(operator) {
            let (value, target) = (self.value(right)?, self.object(left)?);
            return self.update(target, operator, value);
        } else if !matches!(operator, Binary::LogicalAnd | Binary::LogicalOr) {
            let (left, right) = (self.value(left)?, self.value(right)?);
            return self.arithmetic(operator, left, right);
        }
        let (left, (effects, right)) = (self.numeric(left)?, self.nested(|this| this.numeric(right))?);
        if effects.is_empty() {
            return self.arithmetic(operator, Value::Number(left), Value::Number(right));
        }
        let rest = (effects, Expr::binary(BinaryOp::NotEqual, right, Expr::zero(Type::I32)));
        match operator {
            Binary::LogicalAnd => self.choose(left, rest, (Vec::new(), Expr::zero(Type::I32))),
            _ => self.choose(left, (Vec::new(), ONE), rest),
        }
        .map(Value::Number)
    }

    fn arithmetic(&mut self, operator: &Binary, left: Value<'a>, right: Value<'a>) -> Lowering<Value<'a>> {
        let number = match (left, right) {
            (Value::Number(left), Value::Number(right)) => apply_binary(operator, left, right),
            (Value::Pointer(left), Value::Pointer(right)) => {
                left.minus(&right).and_then(|distance| apply_binary(operator, distance, Expr::zero(Type::I64)))
            }
            (Value::Pointer(pointer), Value::Number(steps)) | (Value::Number(steps), Value::Pointer(pointer)) => {
                return Ok(match operator {
                    Binary::Index => Value::Object(self.advance(pointer, steps)?.target()),
                    Binary::Equals | Binary::NotEquals => {
                        let is_set = Value::Number(self.is_set(&pointer)?);
                        self.arithmetic(operator, is_set, Value::Number(steps))?
                    }
                    Binary::Plus | Binary::AssignPlus => Value::Pointer(self.advance(pointer, steps)?),
                    Binary::Minus | Binary::AssignMinus => {
                        let back = Expr::binary(BinaryOp::Subtract, Expr::zero(Type::I64), steps.cast(Type::I64));
                        Value::Pointer(self.advance(pointer, back)?)
                    }
                    _ => return self.unsupported("this operation on a pointer"),
                });
            }
            _ => None,
        };
        number.map_or_else(
            || self.unsupported("this operation on pointers or structs"),
            |number| Ok(Value::Number(number)),
        )
    }
}

fn step_operator(operator: &Unary) -> &'static Binary {
    if matches!(operator, Unary::PreIncrement | Unary::PostIncrement) {
        &Binary::AssignPlus
    } else {
        &Binary::AssignMinus
    }
}
