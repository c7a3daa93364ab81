//! Finds the affine structure in lowered IR: counted loops, affine conditions and affine subscripts.
//!
//! It executes the body symbolically. An integer variable whose value is a function of sizes and counters is
//! replaced by that function wherever it is read; the stores that are left without a reader go afterwards.

mod affine;
mod delinearize;
mod loops;
mod reshape;
mod unknowns;

pub use affine::{MAX_MAGNITUDE, in_range};
pub use delinearize::delinearize;
pub use reshape::{BLOCK_COUNTER, reshape, uses_without_rows};

use super::Edition;
use crate::ir::{Access, BinaryOp, Block, Expr, Intrinsic, Stmt, Type, UnaryOp};
use crate::math::{Cond, Index, Name, Names};
use std::collections::BTreeMap;

const MAX_SUBSTITUTED_NODES: usize = 200;

/// What holds for the sizes of a region, and what its model takes for granted.
#[derive(Clone, Default)]
pub struct Sizes {
    pub edition: Edition,
    /// The integers that do not change in the region.
    pub names: Names,
    /// What their types say.
    pub facts: Vec<Cond>,
    /// Those that are size macros, and so could be fixed at their values.
    pub fixable: Names,
    /// The fixable ones that keep something from being affine.
    pub in_the_way: Names,
    /// New sizes, which stand for products and quotients of the others.
    pub derived: Vec<(Name, Index)>,
    /// Under these no unsigned or narrow arithmetic wraps around, and every `!=` loop ends.
    pub assumptions: Vec<Cond>,
    /// Under these no `int` wraps where that would show. The analysis does not need them.
    pub unwrapped: Vec<Cond>,
    /// The arrays that have a subscript which is only exact below 2^32.
    pub narrow_subscripts: Names,
    /// A remainder is a choice wherever only a short divisor could go into its dividend more than twice.
    pub wraps_twice: bool,
    /// For each counted loop: its place, its variable, and the counter of the text in terms of that.
    pub counters: BTreeMap<usize, (Name, Index)>,
}

struct Raiser<'a> {
    region: &'a [Stmt],
    sizes: &'a mut Sizes,
    /// The user's name for each scalar.
    spelling: &'a dyn Fn(&str) -> String,
    values: BTreeMap<Name, Expr>,
    counters: Vec<Name>,
    domain: Cond,
    /// What the conversion under way has taken for granted so far.
    pending: Vec<Cond>,
    /// The same about the range of signed arithmetic.
    signed: Vec<Cond>,
}

pub fn raise(body: &[Stmt], sizes: &mut Sizes, spelling: &dyn Fn(&str) -> String) -> Block {
    Raiser {
        region: body,
        sizes,
        spelling,
        values: BTreeMap::new(),
        counters: Vec::new(),
        domain: Cond::TRUE,
        pending: Vec::new(),
        signed: Vec::new(),
    }
    .block(body)
}

/// Raises again the `body` of a statement that runs in `domain`.
pub fn raise_statement(body: &[Stmt], domain: &Cond, counters: &[Name], sizes: &mut Sizes) -> Block {
    let (values, pending, signed) = Default::default();
    let (domain, counters) = (domain.clone(), counters.to_vec());
    Raiser { region: body, sizes, spelling: &str::to_owned, values, counters, domain, pending, signed }.block(body)
}

impl Raiser<'_> {
    fn block(&mut self, block: &[Stmt]) -> Block {
        block.iter().flat_map(|stmt| self.stmt(stmt)).collect()
    }

    fn block_where(&mut self, test: Cond, block: &[Stmt]) -> Block {
        self.assuming(test, |this| this.block(block))
    }

    fn forget_written_by(&mut self, stmt: &Stmt) {
        self.values.retain(|name, _| !stmt.writes(name));
    }

    fn stmt(&mut self, stmt: &Stmt) -> Block {
        match stmt {
            Stmt::Assign { target, value, origin } => {
                let value = self.expr(value);
                let Expr::Load(target) = self.with_affine_parts(self.substituted_subscripts(target)) else {
                    unreachable!("an access stays one")
                };
                if target.subscripts.is_empty() {
                    self.remember(&target.array, Some(value.clone()));
                }
                vec![Stmt::Assign { target, value, origin: *origin }]
            }
            Stmt::If { test, then, otherwise } => self.choice(test, then, otherwise),
            Stmt::While { head, test, body, origin } => self.counted_loop(stmt).unwrap_or_else(|| {
                self.forget_written_by(stmt);
                let (head, test, body) = (self.block(head), self.test(test), self.block(body));
                self.forget_written_by(stmt);
                vec![Stmt::While { head, test, body, origin: *origin }]
            }),
            Stmt::Scope { label, body } => {
                let body = self.block(body);
                self.forget_written_by(stmt);
                vec![Stmt::Scope { label: *label, body }]
            }
            Stmt::Declare(name) => {
                self.values.remove(name);
                vec![stmt.clone()]
            }
            Stmt::Call(Intrinsic::Assume, arguments) => {
                let test = self.substituted(&arguments[0]);
                let assumed = self.attempt(|this| this.condition(&test).map(|test| this.pending.push(test)));
                if assumed.is_some() { Vec::new() } else { vec![stmt.clone()] }
            }
            _ => vec![stmt.clone()],
        }
    }

    fn remember(&mut self, name: &str, value: Option<Expr>) {
        let mut nodes = 0;
        value.iter().for_each(|value| value.for_each(&mut |_| nodes += 1));
        match value.filter(|value| value.ty().is_integer() && !value.reads_memory() && nodes < MAX_SUBSTITUTED_NODES) {
            Some(value) => self.values.insert(name.to_owned(), value),
            None => self.values.remove(name),
        };
    }

    fn choice(&mut self, test: &Expr, then: &[Stmt], otherwise: &[Stmt]) -> Block {
        let (test, has_loop) = (self.substituted(test), |stmt: &Stmt| stmt.any(&|it| matches!(it, Stmt::While { .. })));
        let is_on_values = self.sizes.edition > Edition::First
            && !self.counters.iter().any(|counter| test.mentions(counter))
            && !then.iter().chain(otherwise).any(has_loop);
        let test = if is_on_values && self.may_wrap(&test) {
            self.with_affine_parts(test)
        } else {
            self.with_affine_tests(test)
        };
        if let Some(truth) = test.as_int() {
            return self.block(if truth != 0 { then } else { otherwise });
        }
        let before = self.values.clone();
        let then = self.block_where(implied_by(&test, true), then);
        let after_then = std::mem::replace(&mut self.values, before);
        let otherwise = self.block_where(implied_by(&test, false), otherwise);
        for (name, second) in std::mem::take(&mut self.values) {
            let merged = after_then.get(&name).cloned().map(|first| match first == second {
                true => first,
                false => Expr::select(test.clone(), first, second.clone()).cast(second.ty()),
            });
            self.remember(&name, merged);
        }
        let is_accumulated =
            matches!(&then[..], [Stmt::Assign { target, value, .. }] if self.accumulates(target, value));
        let stmt = Stmt::If { test, then, otherwise };
        vec![if is_accumulated { as_extreme(stmt) } else { stmt }]
    }

    /// Whether `target` may be offered many different values. If not, as in a clamp, it is no reduction, and must not
    /// be stored to where the original leaves it alone.
    fn accumulates(&self, target: &Access, value: &Expr) -> bool {
        let changes =
            |expr: &Expr| matches!(expr, Expr::Load(it) if self.region.iter().any(|stmt| stmt.writes(&it.array)));
        let is_fixed = |counter: &&Name| target.affine().is_none() || !target.mentions(counter);
        let varies = |counter: &Name| value.mentions(counter) || value.any(&changes);
        target.subscripts.is_empty() || self.counters.iter().filter(is_fixed).any(varies)
    }

    fn substituted(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.rewrite(&mut |inner| {
            let known = if let Expr::Load(access) = inner { self.values.get(&access.array) } else { None };
            known.into_iter().for_each(|value| *inner = value.clone());
        });
        expr
    }

    fn substituted_subscripts(&self, access: &Access) -> Expr {
        let subscripts = access.subscripts.iter().map(|subscript| self.substituted(subscript)).collect();
        Expr::Load(Access { subscripts, ..access.clone() })
    }

    fn expr(&mut self, expr: &Expr) -> Expr {
        self.with_affine_parts(self.substituted(expr))
    }

    fn test(&mut self, test: &Expr) -> Expr {
        self.with_affine_tests(self.substituted(test))
    }

    /// `test`, with each operand of its logic that is affine as an [`Expr::Test`].
    fn with_affine_tests(&mut self, test: Expr) -> Expr {
        match self.attempt(|this| this.condition(&test)) {
            Some(truth) if truth.is_true() || truth.is_false() => return Expr::Int(truth.is_true().into(), Type::I32),
            Some(condition) => return Expr::Test(condition),
            None => {}
        }
        match test {
            Expr::Unary(UnaryOp::Not, inner) => Expr::unary(UnaryOp::Not, self.with_affine_tests(*inner)),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.with_affine_tests(*left);
                let right =
                    self.assuming(implied_by(&left, op == BinaryOp::And), |this| this.with_affine_tests(*right));
                Expr::binary(op, left, right)
            }
            other => self.with_affine_parts(other),
        }
    }

    /// Whether `test` converts a size that may be negative to an unsigned type. Where it decides only values, it had
    /// better stay as it is than have the guard rule that out.
    fn may_wrap(&self, test: &Expr) -> bool {
        test.any(&|expr| match expr {
            Expr::Cast(inner, ty) if ty.is_unsigned() && !inner.ty().is_unsigned() => {
                inner.as_affine().and_then(Index::as_var).is_some_and(|name| self.sizes.names.contains(name))
            }
            _ => false,
        })
    }

    fn assuming<T>(&mut self, test: Cond, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.domain.clone();
        self.domain = outer.clone() & test;
        let result = work(self);
        self.domain = outer;
        result
    }

    /// `expr`, with the subscripts and the tests in it made affine where they can be.
    fn with_affine_parts(&mut self, mut expr: Expr) -> Expr {
        match expr {
            Expr::Select(test, then, otherwise) => {
                let is_on_values = !self.counters.iter().any(|counter| test.mentions(counter)) && self.may_wrap(&test);
                let test = if is_on_values { self.with_affine_parts(*test) } else { self.with_affine_tests(*test) };
                let then = self.assuming(implied_by(&test, true), |this| this.with_affine_parts(*then));
                let otherwise = self.assuming(implied_by(&test, false), |this| this.with_affine_parts(*otherwise));
                return Expr::select(test, then, otherwise);
            }
            Expr::Binary(BinaryOp::And | BinaryOp::Or, ..) => return self.with_affine_tests(expr),
            Expr::Load(ref mut access) => {
                for subscript in &mut access.subscripts {
                    *subscript = match self.subscript(&access.array, subscript) {
                        Some(value) => Expr::index(value),
                        // The cast keeps a bare counter that may wrap from passing as affine.
                        None => Expr::Cast(Box::new(self.with_affine_parts(subscript.clone())), Type::I64),
                    };
                }
            }
            _ => {
                // Moved out, since a copy at each level of a long sum would take the square of its length.
                for operand in expr.operands_mut() {
                    *operand = self.with_affine_parts(std::mem::replace(operand, Expr::Int(0, Type::I32)));
                }
            }
        }
        expr
    }
}

/// The affine part of what is known when `test` comes out as `outcome`.
fn implied_by(test: &Expr, outcome: bool) -> Cond {
    match test {
        Expr::Test(test) if outcome => test.clone(),
        Expr::Test(test) => !test.clone(),
        Expr::Unary(UnaryOp::Not, inner) => implied_by(inner, !outcome),
        Expr::Binary(op, left, right) if *op == if outcome { BinaryOp::And } else { BinaryOp::Or } => {
            implied_by(left, outcome) & implied_by(right, outcome)
        }
        _ => Cond::TRUE,
    }
}

/// Rewrites `if (m < x) m = x;` as `m = m < x ? x : m;`, the one spelling in which extremes are recognised.
pub fn as_extreme(stmt: Stmt) -> Stmt {
    let Stmt::If { test: test @ Expr::Binary(BinaryOp::Less | BinaryOp::AtMost, low, high), then, otherwise } = &stmt
    else {
        return stmt;
    };
    let ([Stmt::Assign { target, value, origin }], []) = (&then[..], &otherwise[..]) else { return stmt };
    let (current, candidate) = (Expr::Load(target.clone()).cast(low.ty()), value.clone().cast(low.ty()));
    let is_extreme = [(low, high), (high, low)].iter().any(|(left, right)| ***left == current && ***right == candidate);
    if !is_extreme || target.ty.is_complex() {
        return stmt;
    }
    let value = Expr::select(test.clone(), candidate, current).cast(target.ty);
    Stmt::Assign { target: target.clone(), value, origin: *origin }
}
