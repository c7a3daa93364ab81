//! Lists the memory that a piece of IR touches, and under which conditions.

use super::{Access, BinaryOp, Expr, Reduction, Stmt, UnaryOp};
use crate::math::{Cond, Index, Name};

#[derive(Clone, Debug)]
pub struct Reference {
    pub access: Access,
    pub writes: bool,
    /// It happens only where this holds.
    pub when: Cond,
    /// The variables of the loops around it, inside the piece. `when` bounds them.
    pub inner: Vec<Name>,
    /// It happens wherever `when` holds; otherwise data decides.
    pub certain: bool,
    /// It is the accumulator of a reduction that may be reordered.
    pub reduction: Option<Reduction>,
}

impl Reference {
    /// Holds where this reference may touch the element whose subscripts are `element`.
    pub fn touches(&self, element: impl IntoIterator<Item = Index>) -> Cond {
        let pairs = self.access.subscripts.iter().zip(element);
        self.when.clone() & Cond::all(pairs.filter_map(|(own, at)| Some(Cond::equal(own.as_affine()?.clone(), at))))
    }

    /// Whether it touches exactly the elements that [`Reference::touches`] says.
    pub fn is_sure(&self) -> bool {
        self.certain && self.access.affine().is_some()
    }

    pub fn surely_writes(&self) -> bool {
        self.writes && self.is_sure()
    }
}

/// The references in `block`, in the order of its text, reads before the write that they feed.
pub fn references(block: &[Stmt]) -> Vec<Reference> {
    let mut found = Vec::new();
    Guard { when: Cond::TRUE, inner: Vec::new(), certain: true }.block(block, &mut found);
    found
}

#[derive(Clone)]
struct Guard {
    when: Cond,
    inner: Vec<Name>,
    certain: bool,
}

impl Guard {
    fn uncertain(&self) -> Guard {
        Guard { certain: false, ..self.clone() }
    }

    /// The guard of code that runs only if `test` comes out as `outcome`.
    fn given(&self, test: &Expr, outcome: bool) -> Guard {
        match test {
            Expr::Test(test) => {
                let test = if outcome { test.clone() } else { !test.clone() };
                Guard { when: self.when.clone() & test, ..self.clone() }
            }
            Expr::Unary(UnaryOp::Not, inner) => self.given(inner, !outcome),
            Expr::Binary(op, left, right) if *op == if outcome { BinaryOp::And } else { BinaryOp::Or } => {
                self.given(left, outcome).given(right, outcome)
            }
            _ => self.uncertain(),
        }
    }

    fn reference(&self, access: &Access, writes: bool) -> Reference {
        let Guard { when, inner, certain } = self.clone();
        Reference { access: access.clone(), writes, when, inner, certain, reduction: None }
    }

    fn block(&self, block: &[Stmt], found: &mut Vec<Reference>) {
        let mut guard = self.clone();
        for stmt in block {
            guard.stmt(stmt, found);
            guard.certain &= !stmt.escapes();
        }
    }

    fn stmt(&self, stmt: &Stmt, found: &mut Vec<Reference>) {
        match stmt {
            Stmt::Assign { target, value, .. } => {
                target.subscripts.iter().for_each(|subscript| self.expr(subscript, found));
                let first = found.len();
                self.expr(value, found);
                found.push(self.reference(target, true));
                if let Some((reduction, true)) = Reduction::of(target, value) {
                    let own = found[first..].iter_mut().filter(|each| each.access == *target);
                    own.for_each(|each| each.reduction = Some(reduction));
                }
            }
            Stmt::If { test, then, otherwise } => {
                self.expr(test, found);
                let first = found.len();
                self.given(test, true).block(then, found);
                let middle = found.len();
                self.given(test, false).block(otherwise, found);
                // What both branches write is written whichever runs.
                let plain = |block: &[Stmt], access: &Access| {
                    let assigns = |stmt: &Stmt| matches!(stmt, Stmt::Assign { target, .. } if target == access);
                    block.iter().any(assigns) && !block.iter().any(Stmt::escapes)
                };
                let written = found[first..middle].iter().filter(|each| each.writes && each.reduction.is_none());
                let both = written.filter(|each| plain(then, &each.access) && plain(otherwise, &each.access));
                found.extend(both.map(|each| self.reference(&each.access, true)).collect::<Vec<_>>());
            }
            Stmt::For(each) => {
                let mut guard = if stmt.escapes() { self.uncertain() } else { self.clone() };
                guard.when = guard.when & each.range();
                guard.inner.push(each.var.clone());
                guard.block(&each.body, found);
            }
            Stmt::While { head, test, body, .. } => {
                self.uncertain().block(head, found);
                self.uncertain().expr(test, found);
                self.uncertain().given(test, true).block(body, found);
            }
            _ => stmt.blocks().into_iter().for_each(|inner| self.block(inner, found)),
        }
    }

    fn expr(&self, expr: &Expr, found: &mut Vec<Reference>) {
        match expr {
            Expr::Select(test, then, otherwise) => {
                self.expr(test, found);
                self.given(test, true).expr(then, found);
                self.given(test, false).expr(otherwise, found);
            }
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.expr(left, found);
                self.given(left, *op == BinaryOp::And).expr(right, found);
            }
            _ => expr.operands().into_iter().for_each(|operand| self.expr(operand, found)),
        }
        if let Expr::Load(access) = expr {
            found.push(self.reference(access, false));
        }
    }
}
