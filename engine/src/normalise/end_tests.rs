//! `for k: { if (k == 0) c = 0; c += x[k]; }` ⇒ `c = 0; for k: c += x[k]`.
//!
//! A statement that begins a loop's body and runs only in its first iteration moves in front of the loop. One that ends
//! it and runs only in the last moves behind.

use super::loops::{self, Loop};
use super::simplify;
use crate::isl::Set;
use crate::math::Cond;
use crate::model::Model;

pub fn rewrite(model: &Model) -> Option<Model> {
    let loops = loops::all(model);
    let mut shared = loops.iter().filter(|each| each.statements.len() > 1);
    shared.find_map(|each| {
        move_out(model, each, each.statements.start, 1).or_else(|| move_out(model, each, each.statements.end - 1, -1))
    })
}

/// `sign` is 1 for the front.
fn move_out(model: &Model, each: &Loop, at: usize, sign: i64) -> Option<Model> {
    let mut statement = model.statements[at].clone();
    let is_equation = |part: &Cond| matches!(part, Cond::Zero(value) if value.coefficient(&each.counter).is_some_and(|it| it.abs() == 1));
    let value = statement.domain.clone().conjuncts().into_iter().find(is_equation)?.bounds_on(&each.counter).0.pop()?;
    let only = Set::new(&statement.domain).exists(&statement.counters[each.depth..]);
    let is_beyond = Cond::less(each.var() * sign, value.clone() * sign);
    let private = each.private_temporaries(model);
    let can_move = statement.counters.len() == each.depth + 1
        && statement.references().iter().all(|it| !private.contains(&it.access.array))
        && each.values(model).intersect(&only).and(&is_beyond).is_empty();
    // Among the edges of a sweep it is better off where it is.
    let is_beside_sum = each
        .body(model)
        .iter()
        .flat_map(|it| it.references())
        .any(|it| it.reduction.is_some() && !it.access.mentions(&each.counter));
    if !can_move || !is_beside_sum {
        return None;
    }
    statement.substitute(&each.at(value));
    statement.remove_loop(each.depth);
    simplify::statement(&mut statement);
    let mut result = model.for_other_statements();
    result.statements[at] = statement;
    Some(result)
}
