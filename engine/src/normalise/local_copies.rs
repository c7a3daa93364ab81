//! `for k: column[k] = b[k][j]`, then `S(column[k])` ⇒ `S(b[k][j])`, for an array of the region's own.
//!
//! A plan packs the operands that need it, in the shape of its own tiles.

use super::scalars::loads;
use crate::ir::{Expr, Storage, map_exprs};
use crate::math::{Name, Substitution};
use crate::model::Model;

pub fn rewrite(model: &Model) -> Option<Model> {
    (0..model.statements.len()).find_map(|at| read_source(model, at))
}

/// Removes the statement `at`, if it alone fills a temporary, with elements of an array that the region only reads.
fn read_source(model: &Model, at: usize) -> Option<Model> {
    let copy = &model.statements[at];
    let (target, value @ Expr::Load(source)) = copy.assignment()? else { return None };
    let name = &target.array;
    let counters: Vec<Name> = target.affine()?.iter().map(|it| it.as_var().cloned()).collect::<Option<_>>()?;
    let has_all_counters =
        counters.len() == copy.counters.len() && copy.counters.iter().all(|it| counters.contains(it));
    let others =
        || model.statements.iter().enumerate().filter(|(other, _)| *other != at).map(|(_, statement)| statement);
    let is_copy = model.arrays[name].storage == Storage::Temporary
        && model.arrays[&source.array].is_outside()
        && !model.writes(&source.array)
        && loads(value).len() == 1
        && has_all_counters
        && others().flat_map(|it| &it.body).all(|stmt| !stmt.writes(name));
    // The scalars are for another rewrite. Each element that is read must have been filled, or the source may lack it.
    let mut readers = others().filter(|it| it.body.iter().any(|stmt| stmt.reads(name)));
    let is_array = readers.clone().any(|reader| reader.common_depth(copy) < copy.counters.len());
    let is_affine =
        readers.all(|it| it.references().iter().all(|own| own.access.array != *name || own.access.affine().is_some()));
    if !is_copy || !is_array || !is_affine || model.is_live_in(name) {
        return None;
    }
    let mut result = model.for_other_statements();
    result.statements.remove(at);
    for statement in &mut result.statements {
        map_exprs(&mut statement.body, &mut |outermost| {
            outermost.rewrite(&mut |expr| {
                if let Expr::Load(read) = expr
                    && read.array == *name
                {
                    let element: Substitution =
                        counters.iter().cloned().zip(read.affine().into_iter().flatten()).collect();
                    *expr = value.clone();
                    expr.substitute(&element);
                }
            });
        });
    }
    Some(result)
}
