//! Expressions. Their side effects become statements in front of them.

use super::objects::{Object, Value};
use super::{Lowerer, Lowering};
use crate::ir::{BinaryOp, Expr, Stmt, Type, UnaryOp};
use crate::syntax::{CType, ExpressionId, ExpressionKind, Statement, StatementKind};

/// All later stages recur over expressions, and some take the square of their depth.
const MAX_EXPRESSION_DEPTH: usize = 2000;
const ONE: Expr = Expr::Int(1, Type::I32);

impl<'a> Lowerer<'a, '_> {
    pub(super) fn value(&mut self, expression: ExpressionId) -> Lowering<Value<'a>> {
        let value = self.expression(expression)?;
        self.load(value)
    }

    /// The value as a number, which for a pointer is whether it is set.
    pub(super) fn numeric(&mut self, expression: ExpressionId) -> Lowering<Expr> {
        match self.value(expression)? {
            Value::Number(number) => Ok(number),
            Value::Pointer(pointer) => self.is_set(&pointer),
            _ => self.unsupported("a struct in the place of a number"),
        }
    }

    fn arm(&mut self, expression: ExpressionId) -> Lowering<Expr> {
        match self.value(expression)? {
            Value::Number(number) => Ok(number),
            _ => self.unsupported("a choice between structs, or between pointers other than where one is declared,"),
        }
    }

    pub(super) fn object(&mut self, expression: ExpressionId) -> Lowering<Object<'a>> {
        match self.expression(expression)? {
            Value::Object(object) => Ok(object),
            _ => self.unsupported("the address of, or a change to, a value that is no object"),
        }
    }

    pub(super) fn expression(&mut self, expression: ExpressionId) -> Lowering<Value<'a>> {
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

    fn expression_by_kind(&mut self, expression: ExpressionId) -> Lowering<Value<'a>> {
        let tree = self.tree;
        if let ExpressionKind::SizeMacro { .. } | ExpressionKind::Variable(_) | ExpressionKind::Member(..) =
            tree[expression].kind
        {
            self.note_lowered_name(&tree[expression].span);
        }
        match &tree[expression].kind {
            ExpressionKind::Integer(value, ty) => Ok(Value::Number(Expr::Int(*value, *ty))),
            ExpressionKind::Float(text, ty) => Ok(Value::Number(Expr::Float(text.clone(), *ty))),
            ExpressionKind::SizeMacro { name, value, ty } => self.size_macro(name, *value, *ty),
            ExpressionKind::OfTypes(value, ty) => self.of_types(&tree[expression].span, *value, *ty),
            ExpressionKind::Enumerator(declared) => self.enumerator(&tree[*declared]),
            ExpressionKind::Variable(variable) => self.variable(&tree[*variable]),
            ExpressionKind::Member(whole, name) => {
                let object = match self.value(*whole)? {
                    Value::Pointer(pointer) => pointer.target(),
                    Value::Object(object) => object,
                    _ => return self.unsupported(&format!("the member `{name}` of a null pointer")),
                };
                self.member(object, name).map(Value::Object)
            }
            ExpressionKind::Subscript(left, right) => match (self.value(*left)?, self.value(*right)?) {
                (Value::Pointer(pointer), Value::Number(at)) | (Value::Number(at), Value::Pointer(pointer)) => {
                    let element = self.advance(pointer, at)?.target();
                    Ok(Value::Object(self.as_size(element)))
                }
                _ => self.unsupported("a subscript of a vector, or of a null pointer,"),
            },
            ExpressionKind::Call { name, definition, arguments } => self.call(name, *definition, arguments),
            ExpressionKind::Address(operand) => Ok(Value::Pointer(self.object(*operand)?.address())),
            ExpressionKind::Dereference(operand) => match self.value(*operand)? {
                Value::Pointer(pointer) => Ok(Value::Object(pointer.target())),
                _ => self.unsupported("a dereference of a null pointer"),
            },
            ExpressionKind::Plus(operand) => {
                let number = self.numeric(*operand)?;
                Ok(Value::Number(number.clone().cast(number.ty().promoted())))
            }
            ExpressionKind::Unary(op, operand) => match self.numeric(*operand)? {
                number if *op == UnaryOp::Complement && number.ty().is_complex() => {
                    Ok(Value::Number(super::library::conjugate(&number)))
                }
                number => Ok(Value::Number(Expr::unary(*op, number))),
            },
            ExpressionKind::RealPart(operand) => self.complex_part("creal", *operand),
            ExpressionKind::ImaginaryPart(operand) => self.complex_part("cimag", *operand),
            ExpressionKind::Step { op, operand, is_postfix: false } => self.step(*op, *operand),
            ExpressionKind::Step { op, operand, is_postfix: true } => self.postfix_step(*op, *operand),
            ExpressionKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right, .. } => {
                self.logic(*op, *left, *right).map(Value::Number)
            }
            ExpressionKind::Binary { op, left, right, is_flipped } => {
                let (left, right) = (self.value(*left)?, self.value(*right)?);
                if *is_flipped { self.arithmetic(*op, right, left) } else { self.arithmetic(*op, left, right) }
            }
            ExpressionKind::Assign { op, target, value } => {
                let (value, earlier) = (self.value(*value)?, self.block.len());
                let target = self.object(*target)?;
                // C leaves this order open, and C++ does not.
                if let (Value::Number(value), true) = (&value, tree.is_cpp())
                    && self.block[earlier..]
                        .iter()
                        .any(|stmt| value.any(&|it| matches!(it, Expr::Load(read) if stmt.writes(&read.array))))
                {
                    return self.unsupported("an assignment whose left side changes what its right side reads");
                }
                self.update(target, *op, value)
            }
            ExpressionKind::Comma(first, second) => self.expression(*first).and_then(|_| self.expression(*second)),
            ExpressionKind::Conditional { .. } if self.chosen_arms.contains_key(&expression) => {
                self.expression(self.chosen_arms[&expression])
            }
            ExpressionKind::Conditional { test, then, otherwise } => {
                let test = if then.is_some() { self.numeric(*test)? } else { self.arm(*test)? };
                let then = self.nested(|this| then.map_or(Ok(test.clone()), |then| this.arm(then)))?;
                let otherwise = self.nested(|this| this.arm(*otherwise))?;
                self.choose(test, then, otherwise).map(Value::Number)
            }
            ExpressionKind::Cast(ty, operand) => self.cast(ty, *operand),
            ExpressionKind::SizeOf(operand) => {
                let (_, operand) = self.nested(|this| this.expression(*operand))?;
                self.size_of(operand).map(Value::Number)
            }
            ExpressionKind::CompoundLiteral(ty, list) => {
                let object = self.local("literal", ty.clone())?;
                self.initialize(&object, *list)?;
                Ok(Value::Object(object))
            }
            ExpressionKind::Reference(ty, operand) => self.reference(ty, *operand, false).map(Value::Pointer),
            ExpressionKind::Builtin(builtin, operands) => self.builtin(*builtin, operands),
            ExpressionKind::Block(body) => self.block_value(&tree[*body]),
            ExpressionKind::List(_) => self.unsupported("a list in braces in the place of a value"),
            ExpressionKind::Unsupported(what) => self.unsupported(what),
        }
    }

    fn cast(&mut self, ty: &CType, operand: ExpressionId) -> Lowering<Value<'a>> {
        match (ty, self.value(operand)?) {
            (CType::Void, _) => Ok(Value::Nothing),
            (CType::Pointer { .. }, Value::Number(null)) if null.as_int() == Some(0) => Ok(Value::Number(null)),
            (CType::Scalar(ty, _), Value::Number(number)) => Ok(Value::Number(number.cast(*ty))),
            (CType::Pointer { to, .. }, Value::Pointer(pointer)) => {
                self.cast_pointer(pointer, (**to).clone()).map(Value::Pointer)
            }
            (CType::Unsupported(what), _) => self.unsupported(&format!("a cast to something that is {what}")),
            _ => self.unsupported("a cast between a pointer and a number"),
        }
    }

    /// `function` is `creal` or `cimag`.
    fn complex_part(&mut self, function: &str, operand: ExpressionId) -> Lowering<Value<'a>> {
        let number = self.numeric(operand)?;
        let (suffix, part) = match number.ty() {
            Type::Complex32 => ("f", Type::F32),
            Type::Complex64 => ("", Type::F64),
            _ => return self.unsupported("`__real__` or `__imag__` of a number that is not complex"),
        };
        Ok(Value::Number(Expr::math(format!("{function}{suffix}"), vec![number], part)))
    }

    /// `({ …; value; })`.
    fn block_value(&mut self, body: &'a Statement) -> Lowering<Value<'a>> {
        let (offset, mut value) = (self.offset, Value::Nothing);
        let items = self.tree.items_of(body);
        for (at, item) in items.iter().enumerate() {
            match item.kind {
                StatementKind::Expression(last) if at + 1 == items.len() => value = self.value(last)?,
                _ => self.piece(item)?,
            }
        }
        self.offset = offset;
        Ok(value)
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

    fn postfix_step(&mut self, op: BinaryOp, operand: ExpressionId) -> Lowering<Value<'a>> {
        let object = self.object(operand)?;
        let before = match self.load(Value::Object(object.clone()))? {
            Value::Number(number) => Value::Number(self.snapshot("before", number)?),
            Value::Pointer(pointer) => Value::Pointer(self.snapshot_pointer(pointer)?),
            other => other,
        };
        self.update(object, Some(op), Value::Number(ONE))?;
        Ok(before)
    }

    /// `++operand` or `--operand`, which also serve for the postfix forms where the value is not used.
    pub(super) fn step(&mut self, op: BinaryOp, operand: ExpressionId) -> Lowering<Value<'a>> {
        let object = self.object(operand)?;
        self.update(object, Some(op), Value::Number(ONE))
    }

    fn update(&mut self, target: Object<'a>, op: Option<BinaryOp>, operand: Value<'a>) -> Lowering<Value<'a>> {
        let value = match op {
            None => operand,
            Some(op) => {
                let current = self.load(Value::Object(target.clone()))?;
                self.arithmetic(op, current, operand)?
            }
        };
        self.store(&target, value.clone())?;
        Ok(match (value, target.ty()) {
            (Value::Number(value), CType::Scalar(ty, _)) if !value.reads_memory() => Value::Number(value.cast(*ty)),
            _ => Value::Object(target),
        })
    }

    /// `&&` or `||`.
    fn logic(&mut self, op: BinaryOp, left: ExpressionId, right: ExpressionId) -> Lowering<Expr> {
        let (left, (effects, right)) = (self.numeric(left)?, self.nested(|this| this.numeric(right))?);
        if effects.is_empty() {
            return Ok(Expr::binary(op, left, right));
        }
        let rest = (effects, Expr::binary(BinaryOp::NotEqual, right, Expr::zero(Type::I32)));
        match op {
            BinaryOp::And => self.choose(left, rest, (Vec::new(), Expr::zero(Type::I32))),
            _ => self.choose(left, (Vec::new(), ONE), rest),
        }
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: Value<'a>, right: Value<'a>) -> Lowering<Value<'a>> {
        match (left, right) {
            (Value::Number(left), Value::Number(right)) => Ok(Value::Number(Expr::binary(op, left, right))),
            (Value::Pointer(left), Value::Pointer(right)) => match left.minus(&right) {
                Some(distance) => Ok(Value::Number(Expr::binary(op, distance, Expr::zero(Type::I64)))),
                None => self.unsupported("a comparison or a difference of pointers into different arrays"),
            },
            (Value::Pointer(pointer), Value::Number(steps)) | (Value::Number(steps), Value::Pointer(pointer)) => {
                match op {
                    BinaryOp::Equal | BinaryOp::NotEqual => {
                        Ok(Value::Number(Expr::binary(op, self.is_set(&pointer)?, steps)))
                    }
                    BinaryOp::Add => self.advance(pointer, steps).map(Value::Pointer),
                    BinaryOp::Subtract => {
                        let back = Expr::binary(BinaryOp::Subtract, Expr::zero(Type::I64), steps.cast(Type::I64));
                        self.advance(pointer, back).map(Value::Pointer)
                    }
                    _ => self.unsupported("an ordering of a pointer and a number"),
                }
            }
            _ => self.unsupported("arithmetic on structs"),
        }
    }
}
