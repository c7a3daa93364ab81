//! From C's integer arithmetic to exact integers.
//!
//! Unsigned arithmetic is exact modulo a power of two, so its value is assumed to be in range wherever it is compared,
//! divided or widened. Signed arithmetic is exact, since a correct program overflows it only under `-fwrapv`. For such a
//! build the guard alone tests its range, where it is compared or divided.

use super::{Raiser, Sizes};
use crate::ir::{BinaryOp, Expr, Type, UnaryOp};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index, Name, fresh_name};

/// No size or constant in the model is larger, which leaves room for tile arithmetic in 64 bits.
pub const MAX_MAGNITUDE: i64 = 1 << 40;

/// An assumption that no sizes of at least this much can meet is no assumption: the code means to wrap.
const ORDINARY_SIZE: i64 = 8;

impl Sizes {
    /// `value` with each product and quotient of sizes as a size of its own, unless a counter is in one.
    pub fn linearized(&mut self, value: &Index) -> Option<Index> {
        let result = value.map_atoms(|atom| match atom {
            _ if atom.is_nonlinear() && atom.any_var(&|name| !self.names.contains(name)) => atom.clone().into(),
            _ if atom.is_nonlinear() => Index::var(&self.derive(atom.clone().into())),
            _ => atom.map_operands(&mut |operand| self.linearized(operand).unwrap_or_else(|| operand.clone())),
        });
        result.is_affine().then_some(result)
    }

    fn derive(&mut self, definition: Index) -> Name {
        if let Some((name, _)) = self.derived.iter().find(|(_, known)| *known == definition) {
            return name.clone();
        }
        let wanted = definition.vars().into_iter().collect::<Vec<_>>().join("_") + "_size";
        let name = fresh_name(&wanted, |name| self.names.contains(name));
        self.names.insert(name.clone());
        self.derived.push((name.clone(), definition));
        name
    }

    /// Notes the size macros in the products and quotients of `value` as being in the way.
    pub fn blame(&mut self, value: &Index) {
        for (atom, _) in value.terms() {
            match atom {
                _ if atom.is_nonlinear() => {
                    self.in_the_way.extend(Index::from(atom.clone()).vars().intersection(&self.fixable).cloned());
                }
                _ => atom.operands().into_iter().for_each(|operand| self.blame(operand)),
            }
        }
    }
}

/// Holds where `ty` can represent `value`, given that it fits in 64 signed bits.
pub fn in_range(value: &Index, ty: Type) -> Cond {
    let (low, high) = ty.range();
    match ty {
        Type::I64 => Cond::TRUE,
        Type::U64 => Cond::at_most(0, value.clone()),
        _ => Cond::between(low as i64, value.clone(), high as i64),
    }
}

impl Raiser<'_> {
    /// The result of `convert`, if what it takes for granted in the current domain can be left to the guard.
    pub(super) fn attempt<T>(&mut self, convert: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.pending.clear();
        self.signed.clear();
        let result = convert(self)?;
        let needed = Cond::all(std::mem::take(&mut self.pending));
        self.assume(needed, self.domain.clone()).then_some(result)
    }

    /// Makes the guard ensure that `needed` holds all over `domain`, unless it would then fail for all real sizes.
    pub(super) fn assume(&mut self, needed: Cond, domain: Cond) -> bool {
        let unwrapped = Cond::all(std::mem::take(&mut self.signed));
        let Some(needed) = self.ensuring(needed, &domain, ORDINARY_SIZE) else { return false };
        let Some(unwrapped) = self.ensuring(unwrapped, &domain, i32::MIN.into()) else { return false };
        self.sizes.assumptions.extend([needed].into_iter().filter(|test| !test.is_true()));
        if !self.sizes.unwrapped.contains(&unwrapped) {
            self.sizes.unwrapped.push(unwrapped);
        }
        true
    }

    /// A test on the sizes that makes `needed` hold all over `domain`, and that some sizes from `least` up can pass.
    fn ensuring(&mut self, needed: Cond, domain: &Cond, least: i64) -> Option<Cond> {
        if needed.is_true() {
            return Some(needed);
        }
        let mut affine = true;
        let needed = needed.map(&mut |value| {
            self.sizes.linearized(value).unwrap_or_else(|| {
                affine = false;
                0.into()
            })
        });
        let facts = Set::new(&Cond::all(self.sizes.facts.clone()));
        let variables = (domain.clone() & needed.clone()).vars();
        let (sizes, counters): (Vec<Name>, Vec<Name>) =
            variables.into_iter().partition(|name| self.sizes.names.contains(name));
        let reached = facts.and(domain);
        let broken = reached.and(&!needed).exists(&counters).coalesce();
        if !affine || broken.is_empty() {
            return affine.then_some(Cond::TRUE);
        }
        let ordinary = Cond::all(sizes.iter().map(|size| Cond::at_most(least, Index::var(size))));
        let is_plausible = !reached.exists(&counters).and(&ordinary).subtract(&broken).is_empty();
        is_plausible.then(|| !broken.given(&facts))
    }

    /// The value of an operand of a comparison or a division.
    fn observed(&mut self, expr: &Expr) -> Option<Index> {
        let value = self.exact(expr)?;
        let is_computed = value.as_var().is_none() && value.as_constant().is_none();
        let is_int = expr.ty() == Type::I32 || expr.uncast().ty() == Type::I32;
        let has_counter_in_product =
            |atom: &Atom| atom.is_nonlinear() && atom.any_var(&|it| !self.sizes.names.contains(it));
        if is_computed && is_int && !has_atom(&value, &has_counter_in_product) {
            self.signed.push(in_range(&value, Type::I32));
        }
        Some(value)
    }

    fn knows(&self, fact: Cond) -> bool {
        fact.is_affine() && Set::new(&(self.domain.clone() & Cond::all(self.sizes.facts.clone()))).implies(&fact)
    }

    /// A subscript, which may still have products of counters and sizes for [`super::delinearize`] to split.
    pub(super) fn subscript(&mut self, array: &str, subscript: &Expr) -> Option<Index> {
        self.attempt(|this| {
            // Addresses wrap as 64-bit integers do.
            let value = if subscript.ty().bytes() == 8 { this.congruent(subscript) } else { this.exact(subscript) }?;
            let own_range = in_range(&value, Type::U32).conjuncts();
            if !value.is_affine() && this.pending.iter().any(|it| own_range.contains(it)) {
                this.pending.retain(|it| !own_range.contains(it));
                this.sizes.narrow_subscripts.insert(array.to_owned());
            }
            let divides_a_counter = |atom: &Atom| {
                matches!(atom, Atom::Quotient(..) | Atom::PowerOfTwo(_))
                    && atom.any_var(&|name| this.counters.contains(name))
            };
            (!has_atom(&value, &divides_a_counter)).then_some(value)
        })
    }

    pub(super) fn affine(&mut self, expr: &Expr) -> Option<Index> {
        let value = self.observed(expr)?;
        self.sizes.linearized(&value).or_else(|| {
            self.sizes.blame(&value);
            None
        })
    }

    pub(super) fn condition(&mut self, test: &Expr) -> Option<Cond> {
        Some(match test {
            Expr::Test(test) => test.clone(),
            Expr::Unary(UnaryOp::Not, inner) => !self.condition(inner)?,
            Expr::Binary(BinaryOp::And, left, right) => self.condition(left)? & self.condition(right)?,
            Expr::Binary(BinaryOp::Or, left, right) => self.condition(left)? | self.condition(right)?,
            Expr::Binary(BinaryOp::Less, left, right) => Cond::less(self.affine(left)?, self.affine(right)?),
            Expr::Binary(BinaryOp::AtMost, left, right) => Cond::at_most(self.affine(left)?, self.affine(right)?),
            Expr::Binary(BinaryOp::Equal, left, right) => Cond::equal(self.affine(left)?, self.affine(right)?),
            Expr::Binary(BinaryOp::NotEqual, left, right) => !Cond::equal(self.affine(left)?, self.affine(right)?),
            _ => !Cond::equal(self.affine(test)?, 0),
        })
    }

    /// The value of `expr`.
    pub(super) fn exact(&mut self, expr: &Expr) -> Option<Index> {
        let (value, ty) = (self.congruent(expr)?, expr.ty());
        let narrows = matches!(expr, Expr::Cast(inner, _) if inner.ty() > ty);
        let is_a_size =
            matches!(expr, Expr::Index(own, _) if own.as_var().is_some_and(|name| self.sizes.names.contains(name)));
        if (narrows || ty.is_unsigned() || ty < Type::I32) && !is_a_size {
            self.pending.extend(in_range(&value, ty).conjuncts());
        }
        Some(value)
    }

    /// An integer that converts to the value of `expr`.
    fn congruent(&mut self, expr: &Expr) -> Option<Index> {
        let ty = expr.ty();
        let value = match expr {
            _ if !ty.is_integer() => return None,
            Expr::Int(value, _) => Index::from(*value as i64),
            Expr::Index(value, _) => value.clone(),
            Expr::Cast(inner, _) if inner.ty().bytes() == 8 && ty.bytes() == 8 => self.congruent(inner)?,
            Expr::Cast(inner, _) if ty >= Type::I32 => self.exact(inner)?,
            Expr::Unary(UnaryOp::Negate, inner) => -self.operand(inner, ty)?,
            Expr::Test(_) | Expr::Unary(UnaryOp::Not, _) => Index::select(self.condition(expr)?, 1.into(), 0.into()),
            Expr::Binary(op, ..) if op.is_test() => Index::select(self.condition(expr)?, 1.into(), 0.into()),
            Expr::Binary(BinaryOp::Add, left, right) => self.operand(left, ty)? + self.operand(right, ty)?,
            Expr::Binary(BinaryOp::Subtract, left, right) => self.operand(left, ty)? - self.operand(right, ty)?,
            Expr::Binary(BinaryOp::Multiply, left, right) => {
                Index::product([self.operand(left, ty)?, self.operand(right, ty)?])
            }
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.observed(left)?, self.observed(right)?);
                self.division(*op, left, right)?
            }
            Expr::Select(test, then, otherwise) => {
                let test = self.condition(test)?;
                Index::select(test.clone(), self.arm(test.clone(), then)?, self.arm(!test, otherwise)?)
            }
            Expr::Call(function, arguments, _) if function.is_one_of(&["abs", "labs", "llabs"]) => {
                let value = self.exact(&arguments[0])?;
                Index::greatest([value.clone(), -value])
            }
            _ => return None,
        };
        let is_modest = |number: i64| number.unsigned_abs() <= MAX_MAGNITUDE as u64;
        (is_modest(value.constant()) && value.terms().iter().all(|(_, factor)| factor.unsigned_abs() < 1 << 22))
            .then_some(value)
    }

    /// An operand of arithmetic in `ty`, which need not be exact where that arithmetic wraps anyway.
    fn operand(&mut self, expr: &Expr, ty: Type) -> Option<Index> {
        if ty.is_unsigned() { self.congruent(expr) } else { self.exact(expr) }
    }

    /// An arm of `?:`, whose assumptions need hold only where it is taken.
    fn arm(&mut self, taken: Cond, arm: &Expr) -> Option<Index> {
        let first = self.pending.len();
        let value = self.exact(arm)?;
        self.pending[first..].iter_mut().for_each(|needed| *needed = !taken.clone() | needed.clone());
        Some(value)
    }

    /// Division, remainder, shifts and masks.
    fn division(&mut self, op: BinaryOp, left: Index, right: Index) -> Option<Index> {
        let Some(constant) = right.as_constant() else {
            let wraps_once = Cond::between(0, left.clone(), right.clone() * 2 - 1);
            if op == BinaryOp::Remainder && self.knows(wraps_once) {
                return Some(Index::select(Cond::less(left.clone(), right.clone()), left.clone(), left - right));
            }
            let wraps_twice = Cond::between(-right.clone() + 1, left.clone(), right.clone() * 3 - 1);
            let is_short = Cond::less(right.clone(), ORDINARY_SIZE);
            if op == BinaryOp::Remainder && self.sizes.wraps_twice && self.knows(wraps_twice.clone() | is_short) {
                self.pending.push(wraps_twice);
                let wrapped = left.clone() - right.clone();
                let beyond =
                    Index::select(Cond::less(wrapped.clone(), right.clone()), wrapped.clone(), wrapped - right.clone());
                return Some(Index::select(Cond::less(left.clone(), right), left, beyond));
            } else if left.any_var(&|name| !self.sizes.names.contains(name))
                || !matches!(op, BinaryOp::Divide | BinaryOp::Remainder)
            {
                self.sizes.in_the_way.extend(right.vars().intersection(&self.sizes.fixable).cloned());
            }
            let quotient = Index::quotient(left.clone(), right.clone());
            return match op {
                BinaryOp::Divide => Some(quotient),
                BinaryOp::Remainder => Some(left - Index::product([quotient, right])),
                BinaryOp::ShiftLeft => Some(Index::product([left, Index::power_of_two(right)])),
                BinaryOp::ShiftRight => {
                    self.pending.push(Cond::at_most(0, left.clone()));
                    Some(Index::quotient(left, Index::power_of_two(right)))
                }
                _ => None,
            };
        };
        let truncated = || match Cond::at_most(0, left.clone()) {
            _ if !left.is_affine() => Index::quotient(left.clone(), right.clone()),
            positive if self.knows(positive.clone()) => left.floor_div(constant),
            positive => Index::select(positive, left.floor_div(constant), left.ceil_div(constant)),
        };
        Some(match (op, constant) {
            (BinaryOp::Divide, 1..) => truncated(),
            (BinaryOp::Remainder, 1..) => left.clone() - truncated() * constant,
            (BinaryOp::ShiftLeft, 0..22) => left * (1 << constant),
            (BinaryOp::ShiftRight, 0..40) => left.floor_div(1 << constant),
            (BinaryOp::BitAnd, 0..) if (constant + 1) & constant == 0 => {
                left.clone() - left.floor_div(constant + 1) * (constant + 1)
            }
            _ => return None,
        })
    }
}

fn has_atom(value: &Index, test: &dyn Fn(&Atom) -> bool) -> bool {
    value
        .terms()
        .iter()
        .any(|(atom, _)| test(atom) || atom.operands().into_iter().any(|operand| has_atom(operand, test)))
}
