//! The operations of C++ that C has no word for.

use super::objects::Value;
use super::{Lowerer, Lowering};
use crate::ir::{BinaryOp, Expr, Function, Type};
use crate::syntax::{Builtin, ExpressionId};

/// A call of the version of `name` that suits the precision of `result`.
pub fn call(name: &str, arguments: Vec<Expr>, result: Type) -> Expr {
    Expr::math(format!("{name}{}", if result.part() == Type::F32 { "f" } else { "" }), arguments, result)
}

/// As the standard defines them, which decides the result for a NaN and for equal values.
fn min(a: Expr, b: Expr) -> Expr {
    Expr::select(Expr::binary(BinaryOp::Less, b.clone(), a.clone()), b, a)
}

fn max(a: Expr, b: Expr) -> Expr {
    Expr::select(Expr::binary(BinaryOp::Less, a.clone(), b.clone()), b, a)
}

fn size(expr: &Expr) -> usize {
    1 + expr.operands().into_iter().map(size).sum::<usize>()
}

/// An operand that is used twice gets a variable from this size on, so that nested calls do not double it each time.
const LARGE_OPERAND: usize = 60;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn builtin(&mut self, builtin: Builtin, operands: &[ExpressionId]) -> Lowering<Value<'a>> {
        let product = |left: Expr, right: Expr| Expr::binary(BinaryOp::Multiply, left, right);
        let number = match builtin {
            Builtin::Elements => return self.object(operands[0]).and_then(|object| self.elements(object)),
            Builtin::Length => return self.object(operands[0]).and_then(|object| self.element_count(object)),
            Builtin::Initialize => {
                let field = self.object(operands[0])?;
                return self.initialize(&field, operands[1]).map(|()| Value::Nothing);
            }
            Builtin::Exchange => {
                let pair = [self.object(operands[0])?, self.object(operands[1])?];
                return self.exchange(pair).map(|()| Value::Nothing);
            }
            Builtin::Min(ty) | Builtin::Max(ty) => {
                let choose = if matches!(builtin, Builtin::Min(_)) { min } else { max };
                let Some(chosen) = self.operands(operands, ty)?.into_iter().reduce(choose) else {
                    return self.unsupported("`std::min` or `std::max` of an empty list");
                };
                chosen.cast(ty)
            }
            Builtin::Clamp(ty) => {
                let all = self.operands(operands, ty)?;
                min(max(all[0].clone(), all[1].clone()), all[2].clone()).cast(ty)
            }
            Builtin::Pair(ty) => Expr::Call(Function::Pair, self.operands(operands, ty.part())?, ty),
            Builtin::Polar(ty) => {
                let all = self.operands(operands, ty.part())?;
                let parts =
                    ["cos", "sin"].map(|name| product(all[0].clone(), call(name, vec![all[1].clone()], ty.part())));
                Expr::Call(Function::Pair, parts.into(), ty)
            }
            Builtin::Norm => {
                let number = self.numeric(operands[0])?;
                let [real, imaginary] =
                    ["creal", "cimag"].map(|name| call(name, vec![number.clone()], number.ty().part()));
                Expr::binary(BinaryOp::Add, product(real.clone(), real), product(imaginary.clone(), imaginary))
            }
        };
        Ok(Value::Number(number))
    }

    fn operands(&mut self, operands: &[ExpressionId], ty: Type) -> Lowering<Vec<Expr>> {
        let mut values = Vec::new();
        for operand in operands {
            let value = self.numeric(*operand)?.cast(ty);
            values.push(if size(&value) >= LARGE_OPERAND { self.snapshot("operand", value)? } else { value });
        }
        Ok(values)
    }
}
