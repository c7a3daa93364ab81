//! Integer expressions in a normal form: a constant plus multiples of atoms.

use super::{Cond, Name, Names, Substitution, Values};
use serde::{Deserialize, Serialize};
use std::{fmt, ops};

/// An exact integer. Terms are sorted and have no zero coefficient, so equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Index {
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Atom {
    Var(Name),
    /// Division by a constant above 1, rounded down.
    Floor(Index, i64),
    Min(Vec<Index>),
    Max(Vec<Index>),
    Select(Box<Cond>, Index, Index),
    /// Two or more sorted factors. Not affine.
    Product(Vec<Index>),
    /// C's division, and 0 for a divisor of 0. Not affine.
    Quotient(Index, Index),
    /// With the exponent taken modulo 64. Not affine.
    PowerOfTwo(Index),
}

impl Index {
    pub fn var(name: &str) -> Index {
        Atom::Var(name.to_owned()).into()
    }

    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match (&self.terms[..], self.constant) {
            ([(atom, 1)], 0) => Some(atom),
            _ => None,
        }
    }

    pub fn as_var(&self) -> Option<&Name> {
        self.as_atom().and_then(Atom::as_var)
    }

    /// The coefficient of `name`, or `None` where it also stands inside another atom.
    pub fn coefficient(&self, name: &str) -> Option<i64> {
        self.terms.iter().try_fold(0, |found, (atom, coefficient)| match atom {
            Atom::Var(var) if var == name => Some(*coefficient),
            _ => (!atom.any_var(&|var| var == name)).then_some(found),
        })
    }

    /// The terms that `pick` accepts, then the others with the constant.
    pub fn partition(&self, pick: impl Fn(&Atom, i64) -> bool) -> (Index, Index) {
        let (picked, rest) = self.terms.iter().cloned().partition(|(atom, coefficient)| pick(atom, *coefficient));
        (Index { terms: picked, constant: 0 }, Index { terms: rest, constant: self.constant })
    }

    /// The greatest common divisor of the coefficients; 0 for a constant.
    pub fn content(&self) -> i64 {
        self.terms.iter().fold(0, |divisor, (_, coefficient)| gcd(divisor, *coefficient))
    }

    pub fn floor_div(&self, divisor: i64) -> Index {
        let common = gcd(self.content(), divisor);
        let divisor = divisor / common;
        let terms = self.terms.iter().map(|(atom, coefficient)| (atom.clone(), coefficient / common));
        let (whole, rest): (Vec<_>, Vec<_>) = terms.partition(|(_, coefficient)| coefficient % divisor == 0);
        let constant = self.constant.div_euclid(common);
        let whole = whole.into_iter().map(|(atom, coefficient)| (atom, coefficient / divisor)).collect();
        let whole = Index { terms: whole, constant: constant.div_euclid(divisor) };
        if rest.is_empty() {
            return whole;
        }
        whole + Index::from(Atom::Floor(Index { terms: rest, constant: constant.rem_euclid(divisor) }, divisor))
    }

    pub fn ceil_div(&self, divisor: i64) -> Index {
        (self.clone() + (divisor - 1)).floor_div(divisor)
    }

    /// The least of one or more values.
    pub fn least(values: impl IntoIterator<Item = Index>) -> Index {
        Index::extreme(values, true)
    }

    /// The greatest of one or more values.
    pub fn greatest(values: impl IntoIterator<Item = Index>) -> Index {
        Index::extreme(values, false)
    }

    fn extreme(values: impl IntoIterator<Item = Index>, least: bool) -> Index {
        let mut flat = Vec::new();
        for value in values {
            match (value.as_atom(), least) {
                (Some(Atom::Min(inner)), true) | (Some(Atom::Max(inner)), false) => flat.extend(inner.iter().cloned()),
                _ => flat.push(value),
            }
        }
        // Of values that differ by a constant, the winner comes first and stays.
        flat.sort();
        if !least {
            flat.reverse();
        }
        flat.dedup_by(|later, first| later.terms == first.terms);
        match (flat.len(), least) {
            (1, _) => flat.remove(0),
            (_, true) => Atom::Min(flat).into(),
            (_, false) => Atom::Max(flat).into(),
        }
    }

    pub fn select(condition: Cond, then: Index, otherwise: Index) -> Index {
        if condition.is_true() || then == otherwise {
            return then;
        }
        if condition.is_false() {
            return otherwise;
        }
        if let Cond::NonNegative(margin) = &condition {
            let lead = then.clone() - otherwise.clone();
            let says = |difference: Index| *margin == difference || *margin == difference - 1;
            if says(lead.clone()) {
                return Index::greatest([then, otherwise]);
            } else if says(-lead) {
                return Index::least([then, otherwise]);
            }
        }
        Atom::Select(Box::new(condition), then, otherwise).into()
    }

    pub fn product(factors: impl IntoIterator<Item = Index>) -> Index {
        let (mut scale, mut flat) = (1i64, Vec::new());
        for factor in factors {
            match (&factor.terms[..], factor.constant) {
                ([], constant) => scale = scale.wrapping_mul(constant),
                ([(atom, coefficient)], 0) => {
                    scale = scale.wrapping_mul(*coefficient);
                    flat.extend(atom.factors());
                }
                _ => flat.push(factor),
            }
        }
        flat.sort();
        match flat.len() {
            0 => scale.into(),
            1 => flat.remove(0) * scale,
            _ => Index::from(Atom::Product(flat)) * scale,
        }
    }

    pub fn quotient(dividend: Index, divisor: Index) -> Index {
        match (dividend.as_constant(), divisor.as_constant()) {
            (Some(dividend), Some(divisor)) => dividend.checked_div(divisor).unwrap_or(0).into(),
            _ => Atom::Quotient(dividend, divisor).into(),
        }
    }

    pub fn power_of_two(exponent: Index) -> Index {
        exponent.as_constant().map_or_else(|| Atom::PowerOfTwo(exponent).into(), |bits| (1i64 << (bits & 63)).into())
    }

    /// Rebuilds the sum with each atom replaced.
    pub fn map_atoms(&self, mut replace: impl FnMut(&Atom) -> Index) -> Index {
        self.terms.iter().fold(self.constant.into(), |sum, (atom, coefficient)| sum + replace(atom) * *coefficient)
    }

    pub fn substitute(&self, substitution: &Substitution) -> Index {
        self.map_vars(&|name| substitution.get(name).cloned())
    }

    /// Replaces each variable for which `value` has an answer, all at once.
    pub fn map_vars(&self, value: &dyn Fn(&str) -> Option<Index>) -> Index {
        self.map_atoms(|atom| match atom {
            Atom::Var(name) => value(name).unwrap_or_else(|| atom.clone().into()),
            _ => atom.map_operands(&mut |operand| operand.map_vars(value)),
        })
    }

    /// The value, if `values` has every variable that matters.
    pub fn evaluate(&self, values: &Values) -> Option<i64> {
        self.map_vars(&|name| values.get(name).map(|value| (*value).into())).as_constant()
    }

    pub fn any_var(&self, test: &dyn Fn(&Name) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| atom.any_var(test))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.any_var(&|var| var == name)
    }

    pub fn add_vars(&self, names: &mut Names) {
        for (atom, _) in &self.terms {
            names.extend(atom.as_var().cloned());
            atom.operands().into_iter().for_each(|operand| operand.add_vars(names));
        }
    }

    pub fn vars(&self) -> Names {
        let mut names = Names::new();
        self.add_vars(&mut names);
        names
    }

    /// Whether this is a sum of variables alone.
    pub fn is_linear(&self) -> bool {
        self.terms.iter().all(|(atom, _)| atom.as_var().is_some())
    }

    /// Whether isl can represent it: piecewise, with division by constants.
    pub fn is_affine(&self) -> bool {
        self.terms.iter().all(|(atom, _)| !atom.is_nonlinear() && atom.operands().into_iter().all(Index::is_affine))
    }

    /// The sum as text, positive terms first, with `spell` for the atoms.
    pub fn format(&self, spell: &dyn Fn(&Atom) -> String) -> String {
        let mut terms: Vec<(i64, String)> = Vec::new();
        for (atom, coefficient) in &self.terms {
            let size = coefficient.unsigned_abs();
            terms.push((*coefficient, if size == 1 { spell(atom) } else { format!("{size} * {}", spell(atom)) }));
        }
        if self.constant != 0 || terms.is_empty() {
            terms.push((self.constant, self.constant.unsigned_abs().to_string()));
        }
        terms.sort_by_key(|(sign, _)| *sign < 0);
        let signs = |at: usize, sign: i64| [["", "-"], [" + ", " - "]][usize::from(at > 0)][usize::from(sign < 0)];
        terms.iter().enumerate().map(|(at, (sign, text))| format!("{}{text}", signs(at, *sign))).collect()
    }
}

impl Atom {
    pub fn as_var(&self) -> Option<&Name> {
        match self {
            Atom::Var(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it is beyond isl whatever its operands are.
    pub fn is_nonlinear(&self) -> bool {
        matches!(self, Atom::Product(_) | Atom::Quotient(..) | Atom::PowerOfTwo(_))
    }

    /// The factors of a product; any other atom is its own only factor.
    pub fn factors(&self) -> Vec<Index> {
        match self {
            Atom::Product(factors) => factors.clone(),
            _ => vec![self.clone().into()],
        }
    }

    pub fn operands(&self) -> Vec<&Index> {
        match self {
            Atom::Var(_) => Vec::new(),
            Atom::Floor(only, _) | Atom::PowerOfTwo(only) => vec![only],
            Atom::Min(all) | Atom::Max(all) | Atom::Product(all) => all.iter().collect(),
            Atom::Select(condition, then, otherwise) => [condition.operands(), vec![then, otherwise]].concat(),
            Atom::Quotient(dividend, divisor) => vec![dividend, divisor],
        }
    }

    pub fn map_operands(&self, change: &mut dyn FnMut(&Index) -> Index) -> Index {
        match self {
            Atom::Var(_) => self.clone().into(),
            Atom::Floor(dividend, divisor) => change(dividend).floor_div(*divisor),
            Atom::PowerOfTwo(exponent) => Index::power_of_two(change(exponent)),
            Atom::Min(all) => Index::least(all.iter().map(change)),
            Atom::Max(all) => Index::greatest(all.iter().map(change)),
            Atom::Product(all) => Index::product(all.iter().map(change)),
            Atom::Select(test, then, otherwise) => Index::select(test.map(change), change(then), change(otherwise)),
            Atom::Quotient(dividend, divisor) => Index::quotient(change(dividend), change(divisor)),
        }
    }

    pub fn any_var(&self, test: &dyn Fn(&Name) -> bool) -> bool {
        self.as_var().is_some_and(test) || self.operands().into_iter().any(|operand| operand.any_var(test))
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.wrapping_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Index {
        Index { terms: Vec::new(), constant }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Index {
        Index { terms: vec![(atom, 1)], constant: 0 }
    }
}

impl<T: Into<Index>> ops::Add<T> for Index {
    type Output = Index;

    fn add(mut self, other: T) -> Index {
        let other = other.into();
        self.constant = self.constant.wrapping_add(other.constant);
        for (atom, coefficient) in other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(&atom)) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(coefficient),
                Err(at) => self.terms.insert(at, (atom, coefficient)),
            }
        }
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        self
    }
}

impl<T: Into<Index>> ops::Sub<T> for Index {
    type Output = Index;

    fn sub(self, other: T) -> Index {
        self + -other.into()
    }
}

impl ops::Mul<i64> for Index {
    type Output = Index;

    fn mul(mut self, factor: i64) -> Index {
        self.constant = self.constant.wrapping_mul(factor);
        self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient = coefficient.wrapping_mul(factor));
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        self
    }
}

impl ops::Neg for Index {
    type Output = Index;

    fn neg(self) -> Index {
        self * -1
    }
}

impl std::iter::Sum for Index {
    fn sum<I: Iterator<Item = Index>>(all: I) -> Index {
        all.fold(Index::default(), |sum, each| sum + each)
    }
}

impl fmt::Display for Index {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let list = |all: &[Index], between| all.iter().map(Index::to_string).collect::<Vec<_>>().join(between);
        out.write_str(&self.format(&|atom| match atom {
            Atom::Var(name) => name.clone(),
            Atom::Floor(dividend, divisor) => format!("floor(({dividend}) / {divisor})"),
            Atom::PowerOfTwo(exponent) => format!("2^({exponent})"),
            Atom::Min(all) => format!("min({})", list(all, ", ")),
            Atom::Max(all) => format!("max({})", list(all, ", ")),
            Atom::Product(all) => format!("({})", list(all, ") * (")),
            Atom::Select(condition, then, otherwise) => format!("({condition} ? {then} : {otherwise})"),
            Atom::Quotient(dividend, divisor) => format!("(({dividend}) / ({divisor}))"),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_rounds_down_whatever_the_signs() {
        for (x, y, divisor) in (-9..9).flat_map(|x| (-3..3).flat_map(move |y| (1..9).map(move |d| (x, y, d)))) {
            let sum = Index::var("x") * 6 - Index::var("y") * 4 - 7;
            let values = Values::from([("x".into(), x), ("y".into(), y)]);
            assert_eq!(sum.floor_div(divisor).evaluate(&values), Some((6 * x - 4 * y - 7).div_euclid(divisor)));
        }
    }

    #[test]
    fn a_choice_of_the_larger_operand_is_a_maximum() {
        let (x, y) = (Index::var("x"), Index::var("y"));
        let chosen = Index::select(Cond::less(y.clone(), x.clone()), x.clone(), y.clone());
        assert_eq!(chosen, Index::greatest([y, x.clone(), x - 1]));
    }
}
