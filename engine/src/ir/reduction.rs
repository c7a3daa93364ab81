//! Recognises assignments that accumulate into their target.

use super::{Access, BinaryOp, Expr, Type};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
    /// By `fmin` and `fmax`, which pass over a NaN on either side.
    #[serde(rename = "min")]
    Fmin,
    #[serde(rename = "max")]
    Fmax,
}

impl Reduction {
    /// The reduction that `target = value` performs, and whether its result is the same in any order, rounding
    /// apart. It is not for `m = m > x ? m : x` on floating values, where a NaN makes `m` start again.
    pub fn of(target: &Access, value: &Expr) -> Option<(Reduction, bool)> {
        let mut value = value;
        if let Expr::Cast(wide, _) = value {
            value = wide;
        }
        // An integer accumulator truncates every floating partial result, and a Boolean one saturates.
        if value.ty().is_integer() != target.ty.is_integer() || target.ty == Type::Bool {
            return None;
        }
        let own = Operand(target);
        match value {
            Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, ..) => own.is_term_of(value).then_some(Reduction::Sum),
            Expr::Binary(BinaryOp::Multiply, ..) => own.is_factor_of(value).then_some(Reduction::Product),
            Expr::Call(function, arguments, ty) if arguments.len() == 2 && *ty == target.ty => {
                match own.in_exactly_one(&arguments[0], &arguments[1], Operand::is) {
                    true if function.is_one_of(&["fmin"]) => Some(Reduction::Fmin),
                    true if function.is_one_of(&["fmax"]) => Some(Reduction::Fmax),
                    _ => None,
                }
            }
            Expr::Select(test, then, otherwise) => return own.extreme(test, then, otherwise),
            _ => None,
        }
        .map(|reduction| (reduction, true))
    }

    /// Whether `target = value` is a floating minimum or maximum of what may be either zero, as a magnitude cannot.
    pub fn may_meet_both_zeros(target: &Access, value: &Expr) -> bool {
        let is_magnitude =
            |expr: &&Expr| matches!(expr.uncast(), Expr::Call(function, ..) if function.is_one_of(&["fabs"]));
        let is_extreme = Reduction::of(target, value).is_some_and(|(reduction, _)| !reduction.rounds());
        // The first value may be the other zero, which a tie replaces in the original and not in a partial result.
        let takes_ties =
            matches!(value.uncast(), Expr::Select(test, ..) if matches!(**test, Expr::Binary(BinaryOp::AtMost, ..)));
        is_extreme && !target.ty.is_integer() && (takes_ties || !value.uncast().operands().iter().any(is_magnitude))
    }

    /// Whether the order of the operands changes the rounding.
    pub fn rounds(self) -> bool {
        matches!(self, Reduction::Sum | Reduction::Product)
    }

    /// The value that changes no accumulator. A build that assumes finite numbers gets the greatest or the least.
    pub fn identity(self, ty: Type) -> Expr {
        let real = |text: &str| Expr::Float(text.to_owned(), ty.part().promoted()).cast(ty);
        match (self, ty.is_integer()) {
            (Reduction::Sum, true) => Expr::Int(0, ty),
            (Reduction::Product, true) => Expr::Int(1, ty),
            (Reduction::Min, true) => Expr::Int(ty.range().1, ty),
            (Reduction::Max, true) => Expr::Int(ty.range().0, ty),
            (Reduction::Sum, false) => real("-0.0"),
            (Reduction::Product, false) => real("1.0"),
            (Reduction::Min, false) => real("inf_or_greatest"),
            (Reduction::Max, false) => real("-inf_or_greatest"),
            (Reduction::Fmin, _) => real("nan_or_greatest"),
            (Reduction::Fmax, _) => real("-nan_or_greatest"),
        }
    }

    /// What the update `target = value` folds into its target.
    pub fn part(self, target: &Access, value: &Expr) -> Expr {
        let mut part = value.clone();
        part.replace(&Expr::Load(target.clone()), &self.identity(target.ty));
        Expr::Cast(Box::new(part), target.ty)
    }

    /// `total` with the partial result `part` folded in.
    pub fn combine(self, total: Expr, part: Expr) -> Expr {
        let less = |low: &Expr, high: &Expr| Expr::binary(BinaryOp::Less, low.clone(), high.clone());
        match self {
            Reduction::Sum => Expr::binary(BinaryOp::Add, total, part),
            Reduction::Product => Expr::binary(BinaryOp::Multiply, total, part),
            Reduction::Min => Expr::select(less(&part, &total), part, total),
            Reduction::Max => Expr::select(less(&total, &part), part, total),
            Reduction::Fmin | Reduction::Fmax => {
                let (stem, ty) = (if self == Reduction::Fmin { "fmin" } else { "fmax" }, total.ty());
                Expr::math(format!("{stem}{}", if ty == Type::F32 { "f" } else { "" }), vec![total, part], ty)
            }
        }
    }
}

/// The target of an assignment, as looked for in its value.
struct Operand<'a>(&'a Access);

impl Operand<'_> {
    fn is(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Load(access) => access == self.0,
            Expr::Cast(inner, wide) => {
                *wide > inner.ty() && wide.is_integer() == inner.ty().is_integer() && self.is(inner)
            }
            _ => false,
        }
    }

    fn is_absent(&self, expr: &Expr) -> bool {
        !expr.any(&|inner| matches!(inner, Expr::Load(access) if access == self.0))
    }

    fn in_exactly_one(&self, left: &Expr, right: &Expr, is_in: fn(&Self, &Expr) -> bool) -> bool {
        (is_in(self, left) && self.is_absent(right)) || (is_in(self, right) && self.is_absent(left))
    }

    fn is_term_of(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Binary(BinaryOp::Add, left, right) => self.in_exactly_one(left, right, Self::is_term_of),
            Expr::Binary(BinaryOp::Subtract, left, right) => self.is_term_of(left) && self.is_absent(right),
            _ => self.is(expr),
        }
    }

    fn is_factor_of(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Binary(BinaryOp::Multiply, left, right) => self.in_exactly_one(left, right, Self::is_factor_of),
            _ => self.is(expr),
        }
    }

    fn extreme(&self, test: &Expr, then: &Expr, otherwise: &Expr) -> Option<(Reduction, bool)> {
        let Expr::Binary(BinaryOp::Less | BinaryOp::AtMost, low, high) = test else { return None };
        let reduction = match (then, otherwise) {
            _ if (then, otherwise) == (&**low, &**high) => Reduction::Min,
            _ if (then, otherwise) == (&**high, &**low) => Reduction::Max,
            _ => return None,
        };
        // Storing a wider candidate would round or wrap it after the comparison.
        let fits =
            |side: &Expr| side.ty() == self.0.ty || matches!(side, Expr::Cast(inner, _) if inner.ty() == self.0.ty);
        (fits(then) && fits(otherwise) && self.in_exactly_one(then, otherwise, Self::is))
            .then_some((reduction, self.0.ty.is_integer() || self.is(otherwise)))
    }
}
