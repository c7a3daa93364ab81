//! `s = a[i][j]; for k: s -= …; a[i][j] = s / d` ⇒ `for k: a[i][j] -= …; a[i][j] = a[i][j] / d`.
//!
//! A scalar that ends in an element lives there from the start. That also suits a multiplier which is named and stored.

use super::scalars::{self, Scalar, is_unchanged, reads_results};
use super::{loops, tiling};
use crate::ir::{Access, Expr};
use crate::isl::Set;
use crate::math::{Cond, Index};
use crate::model::{Model, Statement};

pub fn rewrite(model: &Model) -> Option<Model> {
    for scalar in scalars::all(model) {
        for home in homes(model, &scalar) {
            if is_worth_it(model, &scalar, &home)
                && let Some(result) = move_in(model, &scalar, &home)
            {
                return Some(result);
            }
        }
    }
    None
}

/// The elements of the caller's that are assigned something of `scalar` directly in its loops. Those with the most
/// counters come first, as `a[i][j]` does before the `a[i][i]` of the same iteration.
pub fn homes(model: &Model, scalar: &Scalar) -> Vec<Access> {
    let direct = scalar.users.iter().map(|at| &model.statements[*at]).filter(|it| it.counters.len() == scalar.depth());
    let targets = direct.filter_map(Statement::assignment).map(|(target, _)| target.clone());
    let is_home = |target: &Access| {
        let array = &model.arrays[&target.array];
        array.is_outside() && array.rank() > 0 && target.affine().is_some() && model.overhang(&array.name) == 0
    };
    let mut found: Vec<Access> = targets.filter(is_home).collect();
    let counters = &model.statements[scalar.users[0]].counters;
    found.sort_by_key(|home| counters.iter().filter(|counter| !home.mentions(counter)).count());
    found
}

/// A plan keeps the sum of a plain product in registers as it is. A scalar is in its way in a solver, and in loops that
/// were tiled or unrolled by hand.
pub fn is_worth_it(model: &Model, scalar: &Scalar, home: &Access) -> bool {
    let (at, first) = (scalar.users[0], &model.statements[scalar.users[0]]);
    let users = || scalar.users.iter().map(|at| &model.statements[*at]);
    let has_long_loop = |user: &Statement| match &user.counters[scalar.depth()..] {
        [inner] => Set::new(&user.domain).constant_range(&Index::var(inner)).is_none(),
        _ => false,
    };
    let is_in_solver = home.subscripts.len() == 2
        && users().any(has_long_loop)
        && users().filter_map(Statement::assignment).any(|(_, value)| reads_results(model, at, value));
    let strides =
        |subscript: &Index| first.counters.iter().any(|it| subscript.coefficient(it).is_some_and(|by| by.abs() > 1));
    let is_strided = home.subscripts.len() > 1 && home.affine().iter().flatten().any(strides);
    let is_tiled = first.counters.iter().any(|name| !home.mentions(name) && tiling::is_tile_loop(first, name));
    is_in_bulk(model, scalar) && (is_in_solver || is_strided || is_tiled)
}

/// Whether a loop inside its own uses it, at the bottom of a nest that is deep enough for a contraction.
pub fn is_in_bulk(model: &Model, scalar: &Scalar) -> bool {
    let nest_depth = loops::nest_depth(model, scalar.users[0]);
    nest_depth > scalar.depth().max(2)
        && scalar.users.iter().any(|at| model.statements[*at].counters.len() == nest_depth)
}

pub fn move_in(model: &Model, scalar: &Scalar, home: &Access) -> Option<Model> {
    let (first, last) = (scalar.users[0], *scalar.users.last()?);
    let is_store = |at: &usize| {
        let statement = &model.statements[*at];
        statement.counters.len() == scalar.depth()
            && statement.assignment().is_some_and(|(target, _)| statement.is_same_element(target, home, &Cond::TRUE))
    };
    // Each iteration must overwrite the element anyway, and once.
    let stores: Vec<usize> = scalar.users.iter().copied().filter(is_store).collect();
    let mut uncovered = Set::new(&model.statements[first].domain);
    for at in &stores {
        let own = Set::new(&model.statements[*at].domain);
        if !own.is_subset(&uncovered) {
            return None;
        }
        uncovered = uncovered.subtract(&own);
    }
    let last_store = *stores.last()?;
    if home.ty != scalar.access.ty || !uncovered.is_empty() {
        return None;
    }
    // Until then nothing else may use the element.
    let is_undisturbed =
        |at: usize| model.statements[at].references_to(home).len() == usize::from(stores.contains(&at));
    if !(first + 1..=last_store).all(is_undisturbed) {
        return None;
    }
    // From then on the two must stay equal, if the scalar is still used.
    let later: Vec<usize> = scalar.users.iter().copied().filter(|at| *at > stores[0] && !stores.contains(at)).collect();
    if !later.is_empty() {
        let is_copy = model.statements[last_store].assignment().is_some_and(|(_, value)| *value == scalar.load());
        let rest = &model.statements[last_store + 1..scalar.before(model, last).end.max(last + 1)];
        let stay = is_unchanged(&Expr::Load(home.clone()), rest) && is_unchanged(&scalar.load(), rest);
        if stores.len() > 1 || !is_copy || !stay {
            return None;
        }
    }

    let mut result = model.for_other_statements();
    scalar.replace(&mut result, home);
    for at in stores {
        let value = result.statements[at].assignment()?.1.clone();
        result.statements[at].assign(home.clone(), value);
    }
    let is_idle = |statement: &Statement| statement.assignment() == Some((home, &Expr::Load(home.clone())));
    result.statements.retain(|statement| !is_idle(statement));
    Some(result)
}
