//! Proves that a kernel's integers fit 32 bits, given a test that the host makes on the sizes.
//!
//! Each integer and each part of one is bounded by a polynomial in the magnitudes of the sizes, with no negative
//! coefficient. So the greatest coefficients of all these make one polynomial that bounds them all.

use super::{HostLoop, THREAD};
use crate::ir::{Access, Arrays, Expr, LoopKind, Stmt, for_each_stmt};
use crate::machine::CUDA;
use crate::math::{Atom, Index, Name};
use std::collections::BTreeMap;

/// The most that a kernel's integers may reach if they are `int`. It is half the range, since
/// a loop's variable passes its bound by up to a whole grid.
pub const MAX_NARROW: f64 = (1 << 30) as f64;

/// A polynomial in the magnitudes of the sizes: the coefficient of each term, by its sorted factors.
#[derive(Clone, Default)]
pub struct Bound(BTreeMap<Vec<Name>, f64>);

impl Bound {
    pub fn terms(&self) -> impl Iterator<Item = (&Vec<Name>, &f64)> {
        self.0.iter()
    }

    fn constant(value: f64) -> Bound {
        Bound([(Vec::new(), value)].into())
    }

    fn merge(mut self, other: &Bound, combine: impl Fn(f64, f64) -> f64) -> Bound {
        for (factors, theirs) in &other.0 {
            let own = self.0.entry(factors.clone()).or_default();
            *own = combine(*own, *theirs);
        }
        self
    }

    fn times(&self, other: &Bound) -> Bound {
        let mut product = Bound::default();
        for (own, theirs) in self.0.iter().flat_map(|own| other.0.iter().map(move |theirs| (own, theirs))) {
            let mut factors = [&own.0[..], theirs.0].concat();
            factors.sort();
            *product.0.entry(factors).or_default() += own.1 * theirs.1;
        }
        product
    }
}

struct Survey<'a> {
    arrays: &'a Arrays,
    loops: BTreeMap<Name, Bound>,
    all: Bound,
}

/// A bound on all integers in `body`, if there is one. A loop of the host that the kernel counts on by itself is
/// `counted`.
pub fn bound_integers(body: &[Stmt], arrays: &Arrays, counted: Option<&HostLoop>) -> Option<Bound> {
    let loops = [(THREAD.to_owned(), Bound::constant(CUDA.block_threads as f64))].into();
    let mut survey = Survey { arrays, loops, all: Bound::constant(1.0) };
    if let Some(each) = counted {
        survey.enter(&each.var, &each.lower, &each.upper)?;
    }
    let mut is_bounded = true;
    for_each_stmt(body, &mut |stmt| is_bounded &= survey.stmt(stmt).is_some());
    is_bounded.then_some(survey.all)
}

/// Each method returns `None` if it meets an integer that has no bound.
impl Survey<'_> {
    fn enter(&mut self, var: &Name, lower: &Index, upper: &Index) -> Option<()> {
        let bound = self.index(lower)?.merge(&self.index(upper)?, f64::max);
        self.loops.insert(var.clone(), bound);
        Some(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<()> {
        match stmt {
            Stmt::For(each) => {
                if let LoopKind::Grid { blocks: Some(count), covers: false, .. } = &each.kind {
                    self.index(count)?;
                }
                self.enter(&each.var, &each.lower, &each.upper)?;
            }
            Stmt::Assign { target, .. } => self.access(target)?,
            _ => {}
        }
        stmt.exprs().into_iter().try_for_each(|expr| self.expr(expr))
    }

    fn expr(&mut self, expr: &Expr) -> Option<()> {
        match expr {
            Expr::Index(value, _) => drop(self.index(value)?),
            Expr::Test(test) => test.operands().into_iter().try_for_each(|value| self.index(value).map(drop))?,
            Expr::Load(access) => self.access(access)?,
            _ => {}
        }
        expr.operands().into_iter().try_for_each(|operand| self.expr(operand))
    }

    fn access(&mut self, access: &Access) -> Option<()> {
        let known =
            access.subscripts.iter().map(|it| if let Expr::Index(value, _) = it { value.clone() } else { 1.into() });
        self.index(&self.arrays[&access.array].offset(known)).map(drop)
    }

    fn index(&mut self, value: &Index) -> Option<Bound> {
        let mut sum = Bound::constant(value.constant().unsigned_abs() as f64);
        for (atom, coefficient) in value.terms() {
            let term = self.atom(atom)?.times(&Bound::constant(coefficient.unsigned_abs() as f64));
            sum = sum.merge(&term, |own, theirs| own + theirs);
        }
        self.all = std::mem::take(&mut self.all).merge(&sum, f64::max);
        Some(sum)
    }

    fn atom(&mut self, atom: &Atom) -> Option<Bound> {
        let operands = atom.operands().into_iter().map(|operand| self.index(operand)).collect::<Option<Vec<_>>>()?;
        // No factor counts as less than 1, or a zero would hide the overflow of the others.
        let at_least_one = |bound: &Bound| bound.clone().merge(&Bound::constant(1.0), f64::max);
        Some(match atom {
            Atom::Var(name) => {
                self.loops.get(name).cloned().unwrap_or_else(|| Bound([(vec![name.clone()], 1.0)].into()))
            }
            Atom::Floor(_, divisor) => {
                operands[0].times(&Bound::constant(1.0 / *divisor as f64)).merge(&Bound::constant(1.0), |a, b| a + b)
            }
            Atom::Product(_) => {
                operands.iter().fold(Bound::constant(1.0), |all, factor| all.times(&at_least_one(factor)))
            }
            Atom::Min(_) | Atom::Max(_) | Atom::Select(..) => {
                operands.iter().fold(Bound::default(), |all, it| all.merge(it, f64::max))
            }
            Atom::Quotient(..) | Atom::PowerOfTwo(_) => return None,
        })
    }
}
