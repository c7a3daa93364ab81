//! What `math.h` and `complex.h` have beside functions from numbers to a number: the built-ins behind their macros,
//! and functions with two results.

use super::builtins::call as call_of;
use super::objects::{Object, Value};
use super::{Lowerer, Lowering};
use crate::ir::{BinaryOp, Expr, Function, Type, UnaryOp};
use crate::syntax::{CType, ExpressionId};

const COMPARISONS: [&str; 6] = ["isgreater", "isgreaterequal", "isless", "islessequal", "islessgreater", "isunordered"];

/// The function `stem` of `math.h`, in the precision of its first argument.
fn call(stem: &str, arguments: &[&Expr]) -> Expr {
    let ty = arguments[0].ty();
    call_of(stem, arguments.iter().copied().cloned().collect(), ty)
}

fn int(value: i128) -> Expr {
    Expr::Int(value, Type::I32)
}

fn compare(op: BinaryOp, left: &Expr, right: &Expr) -> Expr {
    Expr::binary(op, left.clone(), right.clone())
}

fn is_nan(value: &Expr) -> Expr {
    compare(BinaryOp::NotEqual, value, value)
}

fn infinity(ty: Type) -> Expr {
    Expr::Float("inf".to_owned(), ty)
}

fn is_infinite(value: &Expr) -> Expr {
    compare(BinaryOp::Equal, &call("fabs", &[value]), &infinity(value.ty()))
}

fn is_finite(value: &Expr) -> Expr {
    compare(BinaryOp::Less, &call("fabs", &[value]), &infinity(value.ty()))
}

fn is_normal(value: &Expr) -> Expr {
    let least = if value.ty() == Type::F32 { "0x1p-126" } else { "0x1p-1022" };
    let is_large = compare(BinaryOp::AtMost, &Expr::Float(least.to_owned(), value.ty()), &call("fabs", &[value]));
    Expr::binary(BinaryOp::And, is_large, is_finite(value))
}

fn has_sign(value: &Expr) -> Expr {
    compare(BinaryOp::Less, &call("copysign", &[&int(1).cast(value.ty()), value]), &int(0))
}

pub fn conjugate(value: &Expr) -> Expr {
    call("conj", &[value])
}

impl<'a> Lowerer<'a, '_> {
    /// `None` if `name` is nothing that this file knows.
    pub(super) fn math_built_in(&mut self, name: &str, arguments: &[ExpressionId]) -> Lowering<Option<Expr>> {
        let precision = if name.ends_with('f') && name != "modf" { Type::F32 } else { Type::F64 };
        Ok(Some(match (name, arguments) {
            ("isinf", [value]) => is_infinite(&self.classified(*value)?),
            ("isinf_sign", [value]) => {
                let value = self.classified(*value)?;
                Expr::select(is_infinite(&value), Expr::select(has_sign(&value), int(-1), int(1)), int(0))
            }
            ("isnormal", [value]) => is_normal(&self.classified(*value)?),
            ("signbit" | "signbitf", [value]) => has_sign(&self.classified(*value)?),
            ("fpclassify", [nan, infinite, normal, subnormal, zero, value]) => {
                let value = self.classified(*value)?;
                let is_zero = compare(BinaryOp::Equal, &value, &int(0));
                let tests = [(is_zero, zero), (is_normal(&value), normal), (is_infinite(&value), infinite)];
                let mut class = self.numeric(*subnormal)?;
                for (test, own) in tests.into_iter().chain([(is_nan(&value), nan)]) {
                    class = Expr::select(test, self.numeric(*own)?, class);
                }
                class
            }
            (_, [left, right]) if COMPARISONS.contains(&name) => self.quiet_comparison(name, *left, *right)?,
            ("complex", [real, imaginary]) => {
                let parts = vec![self.classified(*real)?, self.classified(*imaginary)?];
                let ty = parts[0].ty().complex();
                Expr::Call(Function::Pair, parts, ty)
            }
            ("modf" | "modff", [value, whole]) => {
                let value = self.argument(*value, precision)?;
                let rest = compare(BinaryOp::Subtract, &value, &call("trunc", &[&value]));
                let rest = Expr::select(is_infinite(&value), Expr::zero(precision), rest);
                self.store_result(*whole, call("trunc", &[&value]))?;
                call("copysign", &[&rest, &value])
            }
            ("frexp" | "frexpf", [value, exponent]) => {
                let value = self.argument(*value, precision)?;
                let is_plain =
                    Expr::binary(BinaryOp::And, is_finite(&value), compare(BinaryOp::NotEqual, &value, &int(0)));
                let ilogb = Expr::math(name.replace("frexp", "ilogb"), vec![value.clone()], Type::I32);
                let power = Expr::binary(BinaryOp::Add, ilogb, int(1));
                let power = self.snapshot("exponent", Expr::select(is_plain, power, int(0)))?;
                self.store_result(*exponent, power.clone())?;
                call("ldexp", &[&value, &Expr::unary(UnaryOp::Negate, power)])
            }
            ("sincos" | "sincosf", [angle, sine, cosine]) => {
                let angle = self.argument(*angle, precision)?;
                self.store_result(*sine, call("sin", &[&angle]))?;
                self.store_result(*cosine, call("cos", &[&angle]))?;
                int(0)
            }
            ("remquo" | "remquof", _) => {
                return self.unsupported("`remquo`, whose quotient differs from one library to the next,");
            }
            _ => return Ok(None),
        }))
    }

    /// The operand of a macro that takes any floating type.
    fn classified(&mut self, value: ExpressionId) -> Lowering<Expr> {
        let value = self.numeric(value)?;
        match value.ty() {
            Type::F32 | Type::F64 => Ok(value),
            _ => self.unsupported("a macro of `math.h` on what is neither `float` nor `double`"),
        }
    }

    /// A value that a store through another argument cannot change.
    fn argument(&mut self, value: ExpressionId, ty: Type) -> Lowering<Expr> {
        let value = self.numeric(value)?.cast(ty);
        self.snapshot("argument", value)
    }

    fn store_result(&mut self, pointer: ExpressionId, value: Expr) -> Lowering<()> {
        let Value::Pointer(pointer) = self.value(pointer)? else {
            return self.unsupported("a null pointer for the result of a math function");
        };
        let target: Object = pointer.target();
        if !matches!(target.ty(), CType::Scalar(ty, _) if *ty == value.ty()) {
            return self.unsupported("a pointer of another type for the result of a math function");
        }
        self.store(&target, Value::Number(value))
    }

    /// They differ from the operators only in floating exceptions, for which the guard tests.
    fn quiet_comparison(&mut self, name: &str, left: ExpressionId, right: ExpressionId) -> Lowering<Expr> {
        let (left, right) = (self.numeric(left)?, self.numeric(right)?);
        let either = |first: Expr, second: Expr| Expr::binary(BinaryOp::Or, first, second);
        Ok(match name {
            "isgreater" => compare(BinaryOp::Less, &right, &left),
            "isgreaterequal" => compare(BinaryOp::AtMost, &right, &left),
            "isless" => compare(BinaryOp::Less, &left, &right),
            "islessequal" => compare(BinaryOp::AtMost, &left, &right),
            "islessgreater" => either(compare(BinaryOp::Less, &left, &right), compare(BinaryOp::Less, &right, &left)),
            _ => either(is_nan(&left), is_nan(&right)),
        })
    }
}
