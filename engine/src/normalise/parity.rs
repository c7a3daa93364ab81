//! `for t: if (t % 2 == 0) A(t) else B(t)` ⇒ `for t: A(2 * t); B(2 * t + 1)`.
//!
//! That is how a loop that swaps or rotates its buffers reaches the model. Each turn of the cycle is a phase.

use super::loops::{self, Copier, Loop};
use super::simplify;
use crate::isl::Set;
use crate::math::{Cond, Index};
use crate::model::{Model, Statement};

const MAX_PHASES: i64 = 4;

pub fn rewrite(model: &Model) -> Option<Model> {
    loops::all(model).iter().find_map(|each| {
        // The text counts phases from 0, and a swap from the first iteration.
        let firsts = each.body(model).iter().flat_map(|statement| statement.domain.bounds_on(&each.counter).0);
        let mut origins = [0.into()].into_iter().chain(
            firsts.filter(|first| first.as_constant().is_none() && !first.any_var(&|name| !model.is_size(name))),
        );
        origins.find_map(|origin| Some(unroll(model, each, &origin, phases(model, each, &origin)?)))
    })
}

/// The length of the cycle, if the loop has whole nests that each run in one phase, counted from `origin`.
fn phases(model: &Model, each: &Loop, origin: &Index) -> Option<i64> {
    let is_nest = |statement: &&Statement| statement.counters.len() > each.depth + 1;
    let nests: Vec<&Statement> = each.body(model).iter().filter(is_nest).collect();
    let tests_counter = |statement: &&Statement| {
        statement.domain.operands().iter().any(|value| value.coefficient(&each.counter).is_none())
    };
    if nests.is_empty() || !nests.iter().all(tests_counter) {
        return None;
    }
    let runs_in = |statement: &Statement, phase: i64, phases: i64| {
        !Set::new(&statement.domain.substitute(&each.at(each.var() * phases + phase + origin.clone()))).is_empty()
    };
    (2..=MAX_PHASES).find(|phases| {
        nests.iter().all(|statement| (0..*phases).filter(|phase| runs_in(statement, *phase, *phases)).count() == 1)
    })
}

fn unroll(model: &Model, each: &Loop, origin: &Index, phases: i64) -> Model {
    let (mut copier, mut statements) = (Copier::new(model, each), Vec::new());
    for phase in 0..phases {
        statements.extend(in_phase(
            copier.copy(each.depth + 1),
            each,
            each.var() * phases + phase + origin.clone(),
            &Cond::TRUE,
        ));
    }
    copier.finish(statements)
}

/// `statements` where `test` holds, with the old counter of their loop as `value` of the new one.
pub fn in_phase(mut statements: Vec<Statement>, each: &Loop, value: Index, test: &Cond) -> Vec<Statement> {
    for statement in &mut statements {
        statement.restrict(test);
        statement.substitute(&each.at(value.clone()));
        simplify::statement(statement);
    }
    statements
}
