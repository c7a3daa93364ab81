//! Finds the loops over compressed rows: `for r: {…; p = start; while (p < end) {body; p++}; …}`.

use crate::ir::{Access, BinaryOp, Block, Expr, For, Reduction, Reference, Stmt, UnaryOp, for_each_stmt, references};
use crate::math::Index;
use crate::model::Model;
use crate::{Result, refuse};

pub struct Rows {
    /// The whole loop over the rows.
    pub each: For,
    pub before: Block,
    pub after: Block,
    /// The variable `p`.
    pub position: Access,
    pub start: Expr,
    pub end: Expr,
    pub body: Block,
}

/// A body `target += term`, whose term has an entry of the matrix as a factor.
pub struct Product {
    pub target: Access,
    pub term: Expr,
    pub value: Expr,
    pub column: Expr,
    origin: usize,
}

impl Rows {
    /// The first such loop in `block` whose rows, starts and ends are the same whenever it runs.
    pub fn find(block: &[Stmt], model: &Model) -> Option<Rows> {
        let mut found = None;
        for_each_stmt(block, &mut |stmt| {
            if let (Stmt::For(each), None) = (stmt, &found) {
                found = (0..each.body.len().saturating_sub(1)).find_map(|at| Rows::at(each, at, model));
            }
        });
        found
    }

    fn at(each: &For, at: usize, model: &Model) -> Option<Rows> {
        let [Stmt::Assign { target: position, value: start, .. }, Stmt::While { head, test, body, .. }] =
            &each.body[at..at + 2]
        else {
            return None;
        };
        let (Expr::Binary(BinaryOp::Less, tested, end), (Stmt::Assign { target, value, .. }, body)) =
            (test, body.split_last()?)
        else {
            return None;
        };
        let (own, name) = (Expr::Load(position.clone()), &position.array);
        let is_step = matches!(value.uncast(), Expr::Binary(BinaryOp::Add, old, step) if *old.uncast() == own && step.uncast().as_int() == Some(1));
        let (before, after) = (each.body[..at].to_vec(), each.body[at + 2..].to_vec());
        let is_copied_out = |it: &crate::model::Statement| matches!(&it.body[..], [Stmt::Assign { target, origin: 0, .. }] if target == position);
        let is_private = (model.argument(name).is_none() || !model.writes(name))
            && !model.statements.iter().any(is_copied_out)
            && !before.iter().chain(&after).any(|it| it.reads(name));
        let is_counted = head.is_empty()
            && *tested.uncast() == own
            && target == position
            && is_step
            && !body.iter().any(|it| it.writes(name) || it.escapes());
        let rows = Rows {
            each: each.clone(),
            before,
            after,
            position: position.clone(),
            start: start.clone(),
            end: (**end).clone(),
            body: body.to_vec(),
        };
        let has_fixed_rows = [&each.lower, &each.upper]
            .iter()
            .all(|bound| bound.is_affine() && bound.vars().iter().all(|it| model.is_size(it)));
        let are_bounds_fixed = [start, end]
            .iter()
            .all(|bound| rows.is_fixed(bound, model) && !bound.reads(name) && bound.ty().is_integer());
        (position.subscripts.is_empty() && is_private && is_counted && has_fixed_rows && are_bounds_fixed)
            .then_some(rows)
    }

    /// Whether `expr` depends only on the row, the position, sizes, and arrays that the region does not write.
    fn is_fixed(&self, expr: &Expr, model: &Model) -> bool {
        let is_known = |value: &Index| value.vars().iter().all(|name| *name == self.each.var || model.is_size(name));
        !expr.any(&|inner| match inner {
            Expr::Load(access) => {
                *access != self.position && (model.argument(&access.array).is_none() || model.writes(&access.array))
            }
            Expr::Index(value, _) => !is_known(value),
            Expr::Test(test) => !test.operands().into_iter().all(is_known),
            Expr::Input(..) => true,
            _ => false,
        })
    }

    pub fn product(&self, model: &Model) -> Result<Product> {
        const WANTED: &str =
            "this format needs an inner loop that is one sum of products, as in `y[r] += value[p] * x[column[p]]`";
        let [Stmt::Assign { target, value, origin }] = &self.body[..] else { refuse!("{WANTED}") };
        let (own, position) = (Expr::Load(target.clone()), &self.position.array);
        let term = match (value.uncast(), Reduction::of(target, value)) {
            (Expr::Binary(BinaryOp::Add, old, term) | Expr::Binary(BinaryOp::Add, term, old), Some(_))
                if *old.uncast() == own =>
            {
                (**term).clone()
            }
            (Expr::Binary(BinaryOp::Subtract, old, term), Some(_)) if *old.uncast() == own => {
                Expr::unary(UnaryOp::Negate, (**term).clone())
            }
            _ => refuse!("{WANTED}"),
        };
        let is_entry = |expr: &Expr| {
            matches!(expr, Expr::Load(it) if matches!(&it.subscripts[..], [only] if only.reads(position) && only.arrays_read().len() == 1))
                && self.is_fixed(expr, model)
        };
        let mut entries: Vec<Expr> = Vec::new();
        term.for_each(&mut |it| entries.extend((is_entry(it) && !entries.contains(it)).then(|| it.clone())));
        let (values, columns): (Vec<Expr>, Vec<Expr>) = entries.into_iter().partition(|it| is_factor(it, &term));
        let ([value], [column]) = (&values[..], &columns[..]) else { refuse!("{WANTED}") };
        let product =
            Product { target: target.clone(), term, value: value.clone(), column: column.clone(), origin: *origin };
        let rest = product.term_with(Expr::zero(value.ty()), Expr::zero(column.ty()));
        let is_written =
            |it: &Expr| matches!(it, Expr::Load(read) if self.each.body.iter().any(|stmt| stmt.writes(&read.array)));
        if own.reads(position)
            || rest.reads(position)
            || !column.ty().is_integer()
            || value.ty().is_complex()
            || product.term.ty().is_complex()
        {
            refuse!("{WANTED}");
        } else if rest.any(&is_written) {
            refuse!("the product reads what the loop over the rows writes, so its terms cannot be reordered");
        }
        Ok(product)
    }

    /// Whether the rest of each row only sets or uses the one element that the row adds to.
    pub fn are_apart(&self) -> bool {
        let all = references(&[&self.before[..], &self.body, &self.after].concat());
        let is_own = |write: &Reference| {
            let tells_row = |it: &Index| {
                it.coefficient(&self.each.var).is_some_and(|factor| factor != 0)
                    && !write.inner.iter().any(|name| it.mentions(name))
            };
            write.access.affine().is_some_and(|all| all.iter().any(tells_row))
        };
        let is_alone =
            |access: &Access| all.iter().all(|other| other.access.array != access.array || other.access == *access);
        all.iter().filter(|it| it.writes).all(|write| is_own(write) && is_alone(&write.access))
    }
}

fn is_factor(wanted: &Expr, term: &Expr) -> bool {
    match term {
        Expr::Binary(BinaryOp::Multiply, left, right) => is_factor(wanted, left) || is_factor(wanted, right),
        Expr::Unary(UnaryOp::Negate, inner) | Expr::Cast(inner, _) => is_factor(wanted, inner),
        _ => term == wanted,
    }
}

impl Product {
    pub fn term_with(&self, value: Expr, column: Expr) -> Expr {
        let mut term = self.term.clone();
        term.replace(&self.value, &value.cast(self.value.ty()));
        term.replace(&self.column, &column.cast(self.column.ty()));
        term
    }

    pub fn add(&self, to: &Access, amount: Expr) -> Stmt {
        let value = Expr::binary(BinaryOp::Add, Expr::Load(to.clone()), amount).cast(to.ty);
        Stmt::Assign { target: to.clone(), value, origin: self.origin }
    }

    /// Whether two entries in one cell can be stored as their sum, which they cannot if the term converts them first.
    pub fn may_merge(&self) -> bool {
        !self.term.any(&|it| matches!(it, Expr::Cast(inner, _) if is_factor(&self.value, inner)))
    }

    /// Whether a zero in any column between two others adds nothing or a NaN, and touches only what lies between theirs.
    pub fn may_pad(&self) -> bool {
        let mut copies = 0;
        self.term.for_each(&mut |it| copies += usize::from(*it == self.value));
        let is_monotonic = |subscript: &Expr| match subscript.uncast() {
            Expr::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, column, other) => {
                *column.uncast() == self.column && !other.reads_memory()
            }
            other => *other == self.column,
        };
        let is_unsafe = |expr: &Expr| match expr {
            Expr::Load(access) => access.subscripts.iter().any(|it| {
                it.any(&|inner| *inner == self.column) && !(access.subscripts.len() == 1 && is_monotonic(it))
            }),
            Expr::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..) => expr.ty().is_integer(),
            Expr::Select(..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..) => true,
            _ => false,
        };
        copies == 1 && !self.term.any(&is_unsafe)
    }
}
