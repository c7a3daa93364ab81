//! `s += w[0] * in[x] + w[1] * in[x + 1] + w[2] * in[x + 2]` ⇒ `for tap < 3: s += w[tap] * in[x + tap]`.
//!
//! The terms may also go through a square of taps, row by row. With loops for them, a plan can keep a tile of results in
//! registers while it takes one term at a time.

use super::loops;
use super::partial_sums::{as_update, terms, update};
use super::scalars::loads;
use crate::ir::{BinaryOp, Expr};
use crate::math::{Cond, Index, Name, fresh_name};
use crate::model::Model;

const MIN_TERMS: usize = 3;

pub fn rewrite(model: &Model) -> Option<Model> {
    (0..model.statements.len()).find_map(|at| in_loops(model, at))
}

fn in_loops(model: &Model, at: usize) -> Option<Model> {
    let statement = &model.statements[at];
    let ((total, _), (op, sum)) = (statement.assignment()?, as_update(statement)?);
    let all = terms(sum);
    let Expr::Binary(BinaryOp::Multiply, left, right) = all[0] else { return None };
    let is_shared =
        |factor: &Expr| statement.counters.iter().any(|name| total.mentions(name) && !factor.mentions(name));
    let is_in_sum = statement.counters.iter().any(|name| !total.mentions(name));
    let reads_inputs = loads(sum).iter().all(|it| it.affine().is_some() && !model.writes(&it.array));
    if all.len() < MIN_TERMS || !is_in_sum || !is_shared(left) || !is_shared(right) || !reads_inputs {
        return None;
    }
    let is_taken = |name: &str| model.is_size(name) || statement.counters.iter().any(|it| it == name);
    let names = ["tap_row", "tap"].map(|wanted| fresh_name(wanted, is_taken));
    let mut widths = (2..=all.len()).rev().filter(|width| all.len().is_multiple_of(*width));
    let (width, term) = widths.find_map(|width| Some((width, general_term(&all, width, &names)?)))?;

    let mut result = model.for_other_statements();
    let rolled = &mut result.statements[at];
    update(rolled, total, op, term);
    let trips = names.into_iter().zip([all.len() / width, width]).filter(|(_, trips)| *trips > 1);
    for ((name, trips), serial) in trips.zip(loops::unused_serial(model)..) {
        rolled.restrict(&Cond::between(0, Index::var(&name), trips as i64 - 1));
        rolled.counters.push(name);
        rolled.serials.push(serial);
    }
    Some(result)
}

/// An expression of the `row` and the `column` of a term, if there is one that gives `all` in rows of `width`.
fn general_term(all: &[&Expr], width: usize, [row, column]: &[Name; 2]) -> Option<Expr> {
    let indices = |term: &Expr| {
        let mut found = Vec::new();
        term.for_each(&mut |inner| found.extend(inner.as_affine().cloned()));
        found
    };
    let (first, across, down) = (indices(all[0]), indices(all[1]), indices(all[width % all.len()]));
    let mut values = Vec::new();
    for (at, start) in first.iter().enumerate() {
        let step = |next: &[Index]| (next.get(at)?.clone() - start.clone()).as_constant();
        values.push(start.clone() + Index::var(row) * step(&down)? + Index::var(column) * step(&across)?);
    }
    let (mut term, mut values) = (all[0].clone(), values.into_iter());
    term.rewrite(&mut |inner| {
        if let Expr::Index(value, _) = inner
            && value.is_affine()
        {
            *value = values.next().unwrap_or_default();
        }
    });
    let gives = |(at, wanted): (usize, &&Expr)| {
        let mut own = term.clone();
        own.substitute(
            &[(row.clone(), ((at / width) as i64).into()), (column.clone(), ((at % width) as i64).into())].into(),
        );
        own == **wanted
    };
    if all.iter().enumerate().all(gives) { Some(term) } else { None }
}
