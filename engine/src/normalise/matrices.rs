//! `f = a[i][k] / a[k][k]; for j: a[i][j] -= f * a[k][j]` ⇒ `m[i][k] = …; for j: a[i][j] -= m[i][k] * a[k][j]`.
//!
//! A solver is cut into blocks by the elements that its statements write. So a multiplier or a sum that cannot live in
//! an element of the caller's gets a matrix of its own, in the place of the element that it comes from or ends in.

use super::accumulators;
use super::loops::{self, add_array};
use super::scalars::{self, Scalar, loads, reads_results};
use crate::ir::{Access, Array, Expr, Storage};
use crate::isl::Set;
use crate::math::{Index, Name};
use crate::model::Model;

pub fn rewrite(model: &Model) -> Option<Model> {
    scalars::all(model).iter().find_map(|scalar| give_matrix(model, scalar))
}

fn give_matrix(model: &Model, scalar: &Scalar) -> Option<Model> {
    let (at, first) = (scalar.users[0], &model.statements[scalar.users[0]]);
    let is_solving = |user: &usize| {
        let statement = &model.statements[*user];
        let is_sum = statement.counters.len() == 3 && statement.references().iter().any(|it| it.reduction.is_some());
        let Some((target, value)) = statement.assignment().filter(|_| is_sum) else { return false };
        loads(value).into_iter().any(|it| it != *target && reads_results(model, at, &Expr::Load(it)))
    };
    let nest = &model.statements[loops::sharing(model, at, 1)];
    let is_affine = nest.iter().flat_map(|it| it.references()).all(|it| it.access.affine().is_some());
    if scalar.depth() != 2 || loops::nest_depth(model, at) != 3 || !is_affine || !scalar.users.iter().any(is_solving) {
        return None;
    }
    let has_own_element = |element: &Access| {
        let counters = element.affine().into_iter().flatten().filter_map(|it| it.as_var().cloned());
        let mut counters: Vec<Name> = counters.filter(|name| first.counters.contains(name)).collect();
        counters.dedup();
        element.subscripts.len() == 2 && counters.len() == 2
    };
    let homes = accumulators::homes(model, scalar).into_iter();
    let like = homes.chain(loads(first.assignment()?.1)).find(has_own_element)?.affine()?;
    let extent = |subscript: &Index| {
        let counter = subscript.as_var()?;
        let values = Set::new(&first.domain).shadow(first.counters.iter().filter(|other| *other != counter));
        let (_, upper, _) = values.hull().to_cond().bounds_on(counter);
        let starts_at_zero = values.greatest(&-subscript.clone())? <= 0;
        if starts_at_zero { Some(Index::greatest([upper.first()?.clone() + 1, 0.into()])) } else { None }
    };
    let (strides, size) = Array::dense(&[extent(&like[0])?, extent(&like[1])?]);
    let (mut result, wanted) = (model.for_other_statements(), format!("{}_matrix", scalar.access.array));
    let storage = Storage::Heap { size, per_thread: false };
    let matrix =
        |_: &Model| Array { strides: strides.clone(), ..Array::new(&wanted, scalar.access.ty, storage.clone()) };
    let name = add_array(&mut result, &wanted, matrix);
    scalar.replace(&mut result, &Access::new(&name, like, scalar.access.ty));
    Some(result)
}
