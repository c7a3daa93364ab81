//! `S(in[y * stride + r])` ⇒ `if (stride == 1) S(in[y + r]) else S(in[y * stride + r])`, for a whole nest.
//!
//! Where an argument multiplies a counter, the model gives the array one dimension for `y` and one for `r`, and no plan
//! sees that neighbouring results share their operands. The usual value gets a nest of its own, in which they are one.

use super::loops::{self, Copier, Loop};
use super::raising;
use crate::ir::{Access, Array, Expr, Storage, for_each_access};
use crate::isl::Set;
use crate::math::{Cond, Index, Names, Substitution};
use crate::model::{Model, Role, Statement};

pub fn rewrite(model: &Model) -> Option<Model> {
    loops::all(model).iter().filter(|nest| nest.depth == 0).find_map(|nest| add_version(model, nest))
}

fn add_version(model: &Model, nest: &Loop) -> Option<Model> {
    let strides = strides(model, nest);
    let are_positive = Cond::all(strides.iter().map(|name| Cond::less(0, Index::var(name))));
    let excess = strides.iter().map(|name| Index::var(name) - 1).sum::<Index>();
    let (are_units, are_others) = (Cond::at_most(excess.clone(), 0), Cond::less(0, excess));
    let may_run = |test: &Cond| !Set::new(&nest.body(model)[0].domain).and(&are_positive).and(test).is_empty();
    if strides.is_empty() || !may_run(&are_units) || !may_run(&are_others) {
        return None;
    }
    let units: Substitution = strides.iter().map(|name| (name.clone(), 1.into())).collect();
    let (mut copier, mut sizes, mut statements) = (Copier::new(model, nest), raising::sizes(model), Vec::new());
    for mut statement in copier.copy(0) {
        statement.substitute(&units);
        statement.restrict(&are_units);
        for_each_access(&mut statement.body, &mut |access| {
            let array = model.arrays.get(&access.array).filter(|array| is_input(model, array));
            if let (Some(array), Some(mut subscripts)) = (array, access.affine()) {
                for (from, to) in merged(array, &units) {
                    subscripts[to] = subscripts[to].clone() + std::mem::take(&mut subscripts[from]);
                }
                access.subscripts = subscripts.into_iter().map(Expr::index).collect();
            }
        });
        statements.extend(raising::raise(&statement, &mut sizes));
    }
    for mut statement in copier.copy(0) {
        statement.restrict(&are_others);
        statements.push(statement);
    }
    sizes.assumptions.push(are_positive);
    raising::adopt(&mut copier.model, sizes)?;
    Some(copier.finish(statements))
}

/// The subscripts of any other array must tell its elements apart.
fn is_input(model: &Model, array: &Array) -> bool {
    array.storage == Storage::Outside && !model.writes(&array.name)
}

/// The arguments that bound no loop, and that as 1 would make two dimensions of an input one.
fn strides(model: &Model, nest: &Loop) -> Names {
    let references = nest.body(model).iter().flat_map(Statement::references);
    let inputs = Vec::from_iter(references.filter(|it| is_input(model, &model.arrays[&it.access.array])));
    let written = Vec::from_iter(nest.body(model).iter().flat_map(Statement::references).filter(|it| it.writes));
    // A leading dimension is no such argument: a loop over the results steps by this one, and a sum beside it by 1.
    let is_summed = |subscript: &Expr| {
        let counters = subscript.as_affine().map_or(Names::new(), Index::vars);
        counters.iter().any(|name| !model.is_size(name) && written.iter().all(|it| !it.access.mentions(name)))
    };
    let is_stride = |name: &&String| {
        let unit = Substitution::from([((*name).clone(), 1.into())]);
        let is_bound = |part: &Cond| part.mentions(name) && part.vars().iter().any(|other| !model.is_size(other));
        let slides = |access: &Access| {
            let is_window = |(from, to): &(usize, usize)| {
                !is_summed(&access.subscripts[*from]) && is_summed(&access.subscripts[*to])
            };
            merged(&model.arrays[&access.array], &unit).iter().any(is_window)
        };
        !model.statements.iter().any(|it| it.domain.clone().conjuncts().iter().any(is_bound))
            && inputs.iter().any(|it| slides(&it.access))
    };
    let integers = model.arguments.iter().filter(|it| matches!(it.role, Role::Integer { .. })).map(|it| &it.name);
    integers.filter(is_stride).cloned().collect()
}

/// The dimensions whose stride has one of `units`, each with another that then has the same stride without having one.
fn merged(array: &Array, units: &Substitution) -> Vec<(usize, usize)> {
    let without = |at: usize| array.strides[at].substitute(units);
    let changed = (0..array.rank()).filter(|at| without(*at) != array.strides[*at]);
    changed.filter_map(|from| Some((from, array.strides.iter().position(|stride| *stride == without(from))?))).collect()
}
