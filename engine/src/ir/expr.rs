//! Expressions.

use super::{Function, Type};
use crate::math::{Cond, Index, Name, Names, Substitution};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Int(i128, Type),
    /// A floating constant in C's spelling, without a suffix. With a complex type it is imaginary.
    Float(String, Type),
    /// An exact integer, converted to the type.
    Index(Index, Type),
    /// 1 or 0, as an `int`.
    Test(Cond),
    /// A floating scalar that the region reads and never writes.
    Input(Name, Type),
    Load(Access),
    Unary(UnaryOp, Box<Expr>),
    /// The operands have one type, except for shifts, logic, and a real beside a complex number.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>, Type),
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    Call(Function, Vec<Expr>, Type),
    /// A vector from one scalar for each lane.
    Lanes(Vec<Expr>),
    /// A vector whose every lane is the first expression, of that lane of the vectors that follow.
    Lanewise(Box<Expr>, Vec<Expr>),
    /// Within that first expression, the lane of the vector at this position.
    Lane(usize, Type),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub array: Name,
    /// An affine subscript is an [`Expr::Index`]; any other is only known at run time.
    pub subscripts: Vec<Expr>,
    /// Differs from the array's element for a field in a struct of mixed types.
    pub ty: Type,
    /// Above 1, a vector of that many consecutive elements.
    pub lanes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Less,
    AtMost,
    Equal,
    NotEqual,
    And,
    Or,
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", "<=", "==", "!=", "&&", "||"][self as usize]
    }

    pub fn from_symbol(symbol: &str) -> Option<BinaryOp> {
        use BinaryOp::*;
        let arithmetic = [Add, Subtract, Multiply, Divide, Remainder, ShiftLeft, ShiftRight, BitAnd, BitOr, BitXor];
        arithmetic.into_iter().chain([Less, AtMost, Equal, NotEqual, And, Or]).find(|op| op.symbol() == symbol)
    }

    /// Whether the result is 0 or 1.
    pub fn is_test(self) -> bool {
        self as usize >= BinaryOp::Less as usize
    }
}

impl Access {
    pub fn new(array: &str, subscripts: impl IntoIterator<Item = Index>, ty: Type) -> Access {
        Access { array: array.to_owned(), subscripts: subscripts.into_iter().map(Expr::index).collect(), ty, lanes: 1 }
    }

    pub fn scalar(name: &str, ty: Type) -> Access {
        Access::new(name, [], ty)
    }

    /// The subscripts, if all of them are affine.
    pub fn affine(&self) -> Option<Vec<Index>> {
        self.subscripts.iter().map(|subscript| subscript.as_affine().cloned()).collect()
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.subscripts.iter().any(|subscript| subscript.mentions(name))
    }
}

impl Expr {
    pub fn index(value: Index) -> Expr {
        Expr::Index(value, Type::I64)
    }

    pub fn zero(ty: Type) -> Expr {
        Expr::Int(0, Type::I32).cast(ty)
    }

    /// A call of the function `name` of C's library.
    pub fn math(name: impl Into<String>, arguments: Vec<Expr>, result: Type) -> Expr {
        Expr::Call(Function::Math(name.into()), arguments, result)
    }

    pub fn ty(&self) -> Type {
        match self {
            Expr::Int(_, ty) | Expr::Float(_, ty) | Expr::Index(_, ty) | Expr::Input(_, ty) => *ty,
            Expr::Cast(_, ty) | Expr::Call(_, _, ty) => *ty,
            Expr::Load(access) => access.ty,
            Expr::Test(_) | Expr::Unary(UnaryOp::Not, _) => Type::I32,
            Expr::Binary(op, ..) if op.is_test() => Type::I32,
            Expr::Binary(_, _, right) if right.ty().is_complex() => right.ty(),
            Expr::Unary(_, operand) | Expr::Binary(_, operand, _) | Expr::Select(_, operand, _) => operand.ty(),
            Expr::Lanes(lanes) => lanes[0].ty(),
            Expr::Lanewise(each, _) => each.ty(),
            Expr::Lane(_, ty) => *ty,
        }
    }

    /// The width of the vector that this yields; 1 for a scalar.
    pub fn lanes(&self) -> i64 {
        match self {
            Expr::Load(access) => access.lanes,
            Expr::Lanes(lanes) => lanes.len() as i64,
            _ => self.operands().into_iter().map(Expr::lanes).max().unwrap_or(1),
        }
    }

    pub fn as_affine(&self) -> Option<&Index> {
        match self {
            Expr::Index(value, _) if value.is_affine() => Some(value),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Expr::Int(value, _) => Some(*value),
            Expr::Index(value, ty) => value.as_constant().map(|value| ty.wrap(value.into())),
            _ => None,
        }
    }

    pub fn cast(self, ty: Type) -> Expr {
        match self {
            _ if self.ty() == ty => self,
            Expr::Int(value, _) if ty.is_integer() => Expr::Int(ty.wrap(value), ty),
            _ => Expr::Cast(Box::new(self), ty),
        }
    }

    /// Without the conversions around it.
    pub fn uncast(&self) -> &Expr {
        if let Expr::Cast(inner, _) = self { inner.uncast() } else { self }
    }

    pub fn unary(op: UnaryOp, operand: Expr) -> Expr {
        let operand = if op == UnaryOp::Not { operand } else { operand.clone().cast(operand.ty().promoted()) };
        match (op, &operand) {
            (UnaryOp::Negate, Expr::Int(value, ty)) => Expr::Int(ty.wrap(-value), *ty),
            (UnaryOp::Complement, Expr::Int(value, ty)) => Expr::Int(ty.wrap(!value), *ty),
            (UnaryOp::Not, Expr::Int(value, _)) => Expr::Int((*value == 0).into(), Type::I32),
            _ => Expr::Unary(op, Box::new(operand)),
        }
    }

    /// `left op right` as C means it, with the conversions made explicit and integer constants folded.
    pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let (left_type, right_type) = (left.ty(), right.ty());
        let common = left_type.common(right_type);
        let keep_real = |ty: Type| if ty.is_complex() { common } else { common.part() };
        let (left, right) = match op {
            BinaryOp::And | BinaryOp::Or => (left, right),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => (left.cast(left_type.promoted()), right),
            _ => (left.cast(keep_real(left_type)), right.cast(keep_real(right_type))),
        };
        match (&left, &right) {
            (Expr::Int(a, ty), Expr::Int(b, _)) => {
                let ty = if op.is_test() { Type::I32 } else { *ty };
                fold(op, *a, *b).map(|value| Expr::Int(ty.wrap(value), ty))
            }
            _ => None,
        }
        .unwrap_or_else(|| Expr::Binary(op, Box::new(left), Box::new(right)))
    }

    pub fn select(test: Expr, then: Expr, otherwise: Expr) -> Expr {
        let ty = then.ty().common(otherwise.ty());
        match test {
            Expr::Int(value, _) => if value != 0 { then } else { otherwise }.cast(ty),
            _ => Expr::Select(Box::new(test), Box::new(then.cast(ty)), Box::new(otherwise.cast(ty))),
        }
    }

    /// The expressions directly inside, subscripts included.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Expr::Int(..) | Expr::Float(..) | Expr::Index(..) | Expr::Test(_) | Expr::Input(..) | Expr::Lane(..) => {
                Vec::new()
            }
            Expr::Load(access) => access.subscripts.iter().collect(),
            Expr::Unary(_, operand) | Expr::Cast(operand, _) => vec![operand],
            Expr::Binary(_, left, right) => vec![left, right],
            Expr::Select(test, then, otherwise) => vec![test, then, otherwise],
            Expr::Call(_, all, _) | Expr::Lanes(all) => all.iter().collect(),
            Expr::Lanewise(each, all) => all.iter().chain([&**each]).collect(),
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Expr::Int(..) | Expr::Float(..) | Expr::Index(..) | Expr::Test(_) | Expr::Input(..) | Expr::Lane(..) => {
                Vec::new()
            }
            Expr::Load(access) => access.subscripts.iter_mut().collect(),
            Expr::Unary(_, operand) | Expr::Cast(operand, _) => vec![operand],
            Expr::Binary(_, left, right) => vec![left, right],
            Expr::Select(test, then, otherwise) => vec![test, then, otherwise],
            Expr::Call(_, all, _) | Expr::Lanes(all) => all.iter_mut().collect(),
            Expr::Lanewise(each, all) => all.iter_mut().chain([&mut **each]).collect(),
        }
    }

    /// Whether `test` holds for this expression or any inside it.
    pub fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.any(test))
    }

    /// Calls `visit` on every expression, the inner ones first.
    pub fn for_each(&self, visit: &mut dyn FnMut(&Expr)) {
        self.operands().into_iter().for_each(|operand| operand.for_each(visit));
        visit(self);
    }

    /// Calls `change` on every expression, the inner ones first.
    pub fn rewrite(&mut self, change: &mut dyn FnMut(&mut Expr)) {
        self.operands_mut().into_iter().for_each(|operand| operand.rewrite(change));
        change(self);
    }

    pub fn replace(&mut self, old: &Expr, new: &Expr) {
        self.rewrite(&mut |expr| {
            if expr == old {
                *expr = new.clone();
            }
        });
    }

    pub fn substitute(&mut self, substitution: &Substitution) {
        self.rewrite(&mut |expr| match expr {
            Expr::Index(value, _) => *value = value.substitute(substitution),
            Expr::Test(test) => *test = test.substitute(substitution),
            _ => {}
        });
    }

    /// Whether the value depends directly on the integer variable `name`.
    pub fn mentions(&self, name: &str) -> bool {
        self.any(&|expr| match expr {
            Expr::Index(value, _) => value.mentions(name),
            Expr::Test(test) => test.mentions(name),
            _ => false,
        })
    }

    pub fn reads(&self, array: &str) -> bool {
        self.any(&|expr| matches!(expr, Expr::Load(access) if access.array == array))
    }

    pub fn arrays_read(&self) -> Names {
        let mut read = Names::new();
        self.for_each(&mut |expr| {
            if let Expr::Load(access) = expr {
                read.insert(access.array.clone());
            }
        });
        read
    }

    pub fn reads_memory(&self) -> bool {
        self.any(&|expr| matches!(expr, Expr::Load(_)))
    }
}

fn fold(op: BinaryOp, a: i128, b: i128) -> Option<i128> {
    let shift = u32::try_from(b).ok().filter(|bits| *bits < 64);
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a.wrapping_mul(b),
        BinaryOp::Divide => a.checked_div(b)?,
        BinaryOp::Remainder => a.checked_rem(b)?,
        BinaryOp::ShiftLeft => a << shift?,
        BinaryOp::ShiftRight => a >> shift?,
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        BinaryOp::BitXor => a ^ b,
        BinaryOp::Less => (a < b).into(),
        BinaryOp::AtMost => (a <= b).into(),
        BinaryOp::Equal => (a == b).into(),
        BinaryOp::NotEqual => (a != b).into(),
        BinaryOp::And => (a != 0 && b != 0).into(),
        BinaryOp::Or => (a != 0 || b != 0).into(),
    })
}
