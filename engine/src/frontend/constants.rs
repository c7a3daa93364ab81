//! Constants and operators of the syntax tree, in the IR's terms.

use crate::ir::{BinaryOp, Expr, Type, UnaryOp};
use lang_c::ast::{
    self, BinaryOperator as Binary, Constant, FloatFormat, IntegerBase, IntegerSize, UnaryOperator as Unary,
};

pub fn literal(constant: &Constant) -> Option<Expr> {
    match constant {
        Constant::Integer(integer) if !integer.suffix.imaginary => {
            let radix = match integer.base {
                IntegerBase::Decimal => 10,
                IntegerBase::Octal => 8,
                IntegerBase::Hexadecimal => 16,
                IntegerBase::Binary => 2,
            };
            let value = i128::from_str_radix(&integer.number, radix).ok()?;
            let allowed = |ty: &Type| {
                let sign =
                    if ty.is_unsigned() { integer.suffix.unsigned || radix != 10 } else { !integer.suffix.unsigned };
                sign && (ty.bytes() == 8 || integer.suffix.size == IntegerSize::Int) && value <= ty.range().1
            };
            [Type::I32, Type::U32, Type::I64, Type::U64].into_iter().find(allowed).map(|ty| Expr::Int(value, ty))
        }
        Constant::Integer(_) => None,
        Constant::Float(float) => {
            let ty = match float.suffix.format {
                FloatFormat::Float => Type::F32,
                FloatFormat::Double => Type::F64,
                _ => return None,
            };
            let prefix = if float.base == ast::FloatBase::Hexadecimal { "0x" } else { "" };
            Some(Expr::Float(
                format!("{prefix}{}", float.number),
                if float.suffix.imaginary { ty.complex() } else { ty },
            ))
        }
        Constant::Character(text) => {
            let value = match text.strip_prefix('\'')?.strip_suffix('\'')?.as_bytes() {
                [plain] | [b'\\', plain @ (b'\\' | b'\'' | b'"')] => *plain,
                [b'\\', b'n'] => b'\n',
                [b'\\', b't'] => b'\t',
                [b'\\', b'r'] => b'\r',
                [b'\\', b'0'] => 0,
                _ => return None,
            };
            Some(Expr::Int(value.into(), Type::I32))
        }
    }
}

/// `operator` applied to a number, unless it has side effects or deals in addresses.
pub fn apply_unary(operator: &Unary, operand: Expr) -> Option<Expr> {
    match operator {
        Unary::Plus => Some(operand.clone().cast(operand.ty().promoted())),
        Unary::Minus => Some(Expr::unary(UnaryOp::Negate, operand)),
        Unary::Complement if operand.ty().is_integer() => Some(Expr::unary(UnaryOp::Complement, operand)),
        Unary::Negate => Some(Expr::unary(UnaryOp::Not, operand)),
        _ => None,
    }
}

/// `operator` applied to numbers; for a compound assignment, the value to store.
pub fn apply_binary(operator: &Binary, left: Expr, right: Expr) -> Option<Expr> {
    let op = match operator {
        Binary::Index | Binary::Assign => return None,
        Binary::Greater => return Some(Expr::binary(BinaryOp::Less, right, left)),
        Binary::GreaterOrEqual => return Some(Expr::binary(BinaryOp::AtMost, right, left)),
        Binary::Multiply | Binary::AssignMultiply => BinaryOp::Multiply,
        Binary::Divide | Binary::AssignDivide => BinaryOp::Divide,
        Binary::Modulo | Binary::AssignModulo => BinaryOp::Remainder,
        Binary::Plus | Binary::AssignPlus => BinaryOp::Add,
        Binary::Minus | Binary::AssignMinus => BinaryOp::Subtract,
        Binary::ShiftLeft | Binary::AssignShiftLeft => BinaryOp::ShiftLeft,
        Binary::ShiftRight | Binary::AssignShiftRight => BinaryOp::ShiftRight,
        Binary::BitwiseAnd | Binary::AssignBitwiseAnd => BinaryOp::BitAnd,
        Binary::BitwiseXor | Binary::AssignBitwiseXor => BinaryOp::BitXor,
        Binary::BitwiseOr | Binary::AssignBitwiseOr => BinaryOp::BitOr,
        Binary::Less => BinaryOp::Less,
        Binary::LessOrEqual => BinaryOp::AtMost,
        Binary::Equals => BinaryOp::Equal,
        Binary::NotEquals => BinaryOp::NotEqual,
        Binary::LogicalAnd => BinaryOp::And,
        Binary::LogicalOr => BinaryOp::Or,
    };
    Some(Expr::binary(op, left, right))
}

pub fn is_assignment(operator: &Binary) -> bool {
    use Binary::*;
    matches!(
        operator,
        Assign
            | AssignMultiply
            | AssignDivide
            | AssignModulo
            | AssignPlus
            | AssignMinus
            | AssignShiftLeft
            | AssignShiftRight
            | AssignBitwiseAnd
            | AssignBitwiseXor
            | AssignBitwiseOr
    )
}

/// Arithmetic on literals and on the names that `name` can resolve.
pub fn evaluate(expression: &ast::Expression, name: &dyn Fn(&str) -> Option<Expr>) -> Option<Expr> {
    match expression {
        ast::Expression::Identifier(identifier) => name(&identifier.node.name),
        ast::Expression::Constant(constant) => literal(&constant.node),
        ast::Expression::UnaryOperator(unary) => {
            apply_unary(&unary.node.operator.node, evaluate(&unary.node.operand.node, name)?)
        }
        ast::Expression::BinaryOperator(binary) if !is_assignment(&binary.node.operator.node) => {
            let ast::BinaryOperatorExpression { operator, lhs, rhs } = &binary.node;
            apply_binary(&operator.node, evaluate(&lhs.node, name)?, evaluate(&rhs.node, name)?)
        }
        _ => None,
    }
}
