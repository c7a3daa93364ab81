//! Conditions on integers, with negation pushed down to the comparisons.

use super::{Atom, Index, Name, Names, Substitution, Values};
use serde::{Deserialize, Serialize};
use std::{fmt, ops};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Cond {
    NonNegative(Index),
    Zero(Index),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl Cond {
    pub const TRUE: Cond = Cond::All(Vec::new());
    pub const FALSE: Cond = Cond::Any(Vec::new());

    pub fn non_negative(value: Index) -> Cond {
        match value.as_constant() {
            Some(constant) => (constant >= 0).into(),
            None => Cond::NonNegative(value.floor_div(value.content())),
        }
    }

    pub fn at_most(low: impl Into<Index>, high: impl Into<Index>) -> Cond {
        Cond::non_negative(high.into() - low)
    }

    pub fn less(low: impl Into<Index>, high: impl Into<Index>) -> Cond {
        Cond::at_most(low.into() + 1, high)
    }

    pub fn equal(left: impl Into<Index>, right: impl Into<Index>) -> Cond {
        let difference = left.into() - right;
        difference.as_constant().map_or(Cond::Zero(difference), |constant| (constant == 0).into())
    }

    /// `low <= value <= high`.
    pub fn between(low: impl Into<Index>, value: Index, high: impl Into<Index>) -> Cond {
        Cond::at_most(low, value.clone()) & Cond::at_most(value, high)
    }

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::join(parts.into_iter().flat_map(Cond::conjuncts), Cond::FALSE, Cond::All)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::join(parts.into_iter().flat_map(Cond::disjuncts), Cond::TRUE, Cond::Any)
    }

    fn join(parts: impl Iterator<Item = Cond>, decisive: Cond, wrap: fn(Vec<Cond>) -> Cond) -> Cond {
        let mut kept = Vec::new();
        for part in parts {
            if part == decisive {
                return decisive;
            } else if !kept.contains(&part) {
                kept.push(part);
            }
        }
        if kept.len() == 1 { kept.remove(0) } else { wrap(kept) }
    }

    pub fn conjuncts(self) -> Vec<Cond> {
        if let Cond::All(parts) = self { parts } else { vec![self] }
    }

    pub fn disjuncts(self) -> Vec<Cond> {
        if let Cond::Any(parts) = self { parts } else { vec![self] }
    }

    /// How many disjuncts it would have at most, if it were multiplied out.
    pub fn alternatives(&self) -> usize {
        match self {
            Cond::All(parts) => parts.iter().map(Cond::alternatives).fold(1, usize::saturating_mul),
            Cond::Any(parts) => parts.iter().map(Cond::alternatives).fold(0, usize::saturating_add),
            _ => 1,
        }
    }

    pub fn is_true(&self) -> bool {
        *self == Cond::TRUE
    }

    pub fn is_false(&self) -> bool {
        *self == Cond::FALSE
    }

    /// The integers that are compared with zero.
    pub fn operands(&self) -> Vec<&Index> {
        match self {
            Cond::NonNegative(value) | Cond::Zero(value) => vec![value],
            Cond::All(parts) | Cond::Any(parts) => parts.iter().flat_map(Cond::operands).collect(),
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Index) -> Index) -> Cond {
        match self {
            Cond::NonNegative(value) => Cond::non_negative(change(value)),
            Cond::Zero(value) => Cond::equal(change(value), 0),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.map(change))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.map(change))),
        }
    }

    pub fn substitute(&self, substitution: &Substitution) -> Cond {
        self.map(&mut |value| value.substitute(substitution))
    }

    /// Whether `values` has every variable that matters, and the condition is true for them.
    pub fn holds(&self, values: &Values) -> bool {
        self.map(&mut |value| value.evaluate(values).map_or_else(|| value.clone(), Index::from)).is_true()
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.operands().into_iter().any(|value| value.mentions(name))
    }

    pub fn vars(&self) -> Names {
        let mut names = Names::new();
        self.operands().into_iter().for_each(|value| value.add_vars(&mut names));
        names
    }

    pub fn is_affine(&self) -> bool {
        self.operands().into_iter().all(Index::is_affine)
    }

    /// The same condition with `x <= min(a, b)` and its like spelt as one comparison for each operand.
    pub fn without_extremes(&self) -> Cond {
        match self {
            Cond::NonNegative(value) => {
                for (atom, coefficient) in value.terms() {
                    let (Atom::Min(operands) | Atom::Max(operands)) = atom else { continue };
                    let rest = value.clone() - Index::from(atom.clone()) * *coefficient;
                    let with = |operand: &Index| Cond::non_negative(rest.clone() + operand.clone() * *coefficient);
                    let parts = operands.iter().map(|operand| with(operand).without_extremes());
                    let needs_all = matches!(atom, Atom::Min(_)) == (*coefficient > 0);
                    return if needs_all { Cond::all(parts) } else { Cond::any(parts) };
                }
                self.clone()
            }
            Cond::Zero(_) => self.clone(),
            Cond::All(parts) => Cond::all(parts.iter().map(Cond::without_extremes)),
            Cond::Any(parts) => Cond::any(parts.iter().map(Cond::without_extremes)),
        }
    }

    /// The same condition with a new variable for each rounded quotient, which the condition then pins down. isl takes
    /// that in several times faster, where it need not be given back.
    pub fn with_named_quotients(&self) -> Cond {
        let mut quotients: Vec<(Index, i64)> = Vec::new();
        let variable = |at: usize| Index::var(&format!("#quotient{at}"));
        let named = self.map(&mut |value| {
            value.map_atoms(|atom| {
                let Atom::Floor(dividend, divisor) = atom else { return atom.clone().into() };
                let quotient = (dividend.clone(), *divisor);
                if !quotients.contains(&quotient) {
                    quotients.push(quotient.clone());
                }
                variable(quotients.iter().take_while(|known| **known != quotient).count())
            })
        });
        let remainders = quotients
            .into_iter()
            .enumerate()
            .map(|(at, (dividend, divisor))| Cond::between(0, dividend - variable(at) * divisor, divisor - 1));
        named & Cond::all(remainders)
    }

    /// The conjuncts that compare sums of variables.
    pub fn linear_part(self) -> Cond {
        let is_linear = |part: &Cond| matches!(part, Cond::NonNegative(it) | Cond::Zero(it) if it.is_linear());
        Cond::all(self.conjuncts().into_iter().filter(is_linear))
    }

    /// What makes this hold for all values of some variables, each from 0 to below its count; false if that cannot be said.
    pub fn for_all(&self, counts: &[(&Name, i64)]) -> Cond {
        match self {
            _ if !counts.iter().any(|(name, _)| self.mentions(name)) => self.clone(),
            Cond::NonNegative(value) => {
                let worst = |(name, count): &(&Name, i64)| {
                    Some(((*name).clone(), Index::from(if value.coefficient(name)? < 0 { count - 1 } else { 0 })))
                };
                counts
                    .iter()
                    .map(worst)
                    .collect::<Option<Substitution>>()
                    .map_or(Cond::FALSE, |corner| self.substitute(&corner))
            }
            Cond::Zero(_) => Cond::FALSE,
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.for_all(counts))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.for_all(counts))),
        }
    }

    /// The lower and the upper bounds that the conjuncts put on `name`, then the conjuncts that are no such bound.
    pub fn bounds_on(&self, name: &str) -> (Vec<Index>, Vec<Index>, Cond) {
        let (mut lower, mut upper, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for part in self.clone().conjuncts() {
            let sides = match &part {
                Cond::NonNegative(value) => vec![value.clone()],
                Cond::Zero(value) => vec![value.clone(), -value.clone()],
                _ => Vec::new(),
            };
            if sides.first().and_then(|side| side.coefficient(name)).unwrap_or(0) == 0 {
                rest.push(part);
                continue;
            }
            for side in sides {
                let coefficient = side.coefficient(name).unwrap_or(0);
                let others = side - Index::var(name) * coefficient;
                if coefficient > 0 {
                    lower.push((-others).ceil_div(coefficient));
                } else {
                    upper.push(others.floor_div(-coefficient));
                }
            }
        }
        (lower, upper, Cond::all(rest))
    }

    /// The condition in C's notation, with `spell` for the integers.
    pub fn format(&self, spell: &dyn Fn(&Index) -> String) -> String {
        let compare = |value: &Index, relation: &str| {
            let (mut low, mut high) = value.partition(|_, coefficient| coefficient < 0);
            if high.terms().is_empty() || high.constant() > 0 || relation == "==" {
                return format!("{} {relation} {}", spell(&-low), spell(&high));
            }
            let strict = high.constant() < 0;
            low = -low - high.constant() - i64::from(strict);
            high = high.clone() - high.constant();
            format!("{} {} {}", spell(&low), if strict { "<" } else { "<=" }, spell(&high))
        };
        let join = |parts: &[Cond], between: &str| {
            let each = parts.iter().map(|part| match part {
                Cond::All(_) | Cond::Any(_) => format!("({})", part.format(spell)),
                _ => part.format(spell),
            });
            each.collect::<Vec<_>>().join(between)
        };
        match self {
            _ if self.is_true() => "1".to_owned(),
            _ if self.is_false() => "0".to_owned(),
            Cond::NonNegative(value) => compare(value, "<="),
            Cond::Zero(value) => compare(value, "=="),
            Cond::All(parts) => join(parts, " && "),
            Cond::Any(parts) => join(parts, " || "),
        }
    }
}

impl From<bool> for Cond {
    fn from(holds: bool) -> Cond {
        if holds { Cond::TRUE } else { Cond::FALSE }
    }
}

impl ops::BitAnd for Cond {
    type Output = Cond;

    fn bitand(self, other: Cond) -> Cond {
        Cond::all([self, other])
    }
}

impl ops::BitOr for Cond {
    type Output = Cond;

    fn bitor(self, other: Cond) -> Cond {
        Cond::any([self, other])
    }
}

impl ops::Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        match self {
            Cond::NonNegative(value) => Cond::less(value, 0),
            Cond::Zero(value) => Cond::less(value.clone(), 0) | Cond::less(0, value),
            Cond::All(parts) => Cond::any(parts.into_iter().map(|part| !part)),
            Cond::Any(parts) => Cond::all(parts.into_iter().map(|part| !part)),
        }
    }
}

impl fmt::Display for Cond {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.format(&Index::to_string))
    }
}
