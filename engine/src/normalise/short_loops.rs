//! `s = 0; for a from -1 to 1: s += u[i + a]; v[i] = s` ⇒ `v[i] = 0 + u[i - 1] + u[i] + u[i + 1]`.
//!
//! In a stencil with a time loop, the loops over a point's neighbours are written out, so that each sweep is one
//! statement. The terms keep their order.

use super::loops::{self, Copier, Loop};
use super::parity::in_phase;
use super::scalars::reads_results;
use super::temporaries;
use crate::isl::Set;
use crate::math::Cond;
use crate::model::{Model, Statement};

/// The most statements that one loop may become.
const MAX_COPIES: usize = 27;

pub fn rewrite(model: &Model) -> Option<Model> {
    let mut candidates = loops::all(model).into_iter().filter(|each| is_in_sweep(model, each));
    candidates.find_map(|each| {
        let mut result = written_out(model, &each)?;
        while let Some(next) = temporaries::rewrite(&result) {
            result = next;
        }
        if result.statements.len() < model.statements.len() { Some(result) } else { None }
    })
}

/// Whether the loop only computes scalars from what its nest writes, in a sweep that the outermost loop repeats.
fn is_in_sweep(model: &Model, each: &Loop) -> bool {
    let (at, body) = (each.statements.start, each.body(model));
    let writes = || body.iter().flat_map(|it| it.references()).filter(|it| it.writes);
    let is_direct = |statement: &Statement| statement.counters.len() == each.depth;
    each.depth > 1
        && writes().all(|it| !model.arrays[&it.access.array].is_outside())
        && body.iter().filter_map(|it| it.assignment()).any(|(_, value)| reads_results(model, at, value))
        && model.statements[loops::sharing(model, at, each.depth)].iter().any(is_direct)
}

/// The model without the loop and those inside it, if all of them are short.
fn written_out(model: &Model, outermost: &Loop) -> Option<Model> {
    let mut result = model.for_other_statements();
    loop {
        let added = result.statements.len().saturating_sub(model.statements.len());
        let inside = outermost.statements.start..outermost.statements.end + added;
        let is_inside = |each: &Loop| each.depth >= outermost.depth && inside.contains(&each.statements.start);
        let Some(each) = loops::all(&result).into_iter().find(is_inside) else { return Some(result) };
        let values = Set::union_of(each.body(&result).iter().map(|it| Set::new(&it.domain)));
        let (first, last) = values.constant_range(&each.var())?;
        if added + each.statements.len().checked_mul(usize::try_from(last - first).ok()?)? >= MAX_COPIES {
            return None;
        }
        let (mut copier, mut statements) = (Copier::new(&result, &each), Vec::new());
        for value in first..=last {
            statements.extend(in_phase(copier.copy(each.depth + 1), &each, value.into(), &Cond::TRUE));
        }
        statements.iter_mut().for_each(|statement| statement.remove_loop(each.depth));
        result = copier.finish(statements);
    }
}
