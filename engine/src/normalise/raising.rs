//! Looks for affine subscripts and tests again, as the front end did, in statements that a rewrite has changed.

use super::simplify;
use crate::frontend::{Edition, Sizes, delinearize, raise_statement};
use crate::ir::{Block, Expr, Stmt, Storage};
use crate::math::{Cond, Index};
use crate::model::{Model, Role, Statement};

/// What is known of the sizes of `model`.
pub fn sizes(model: &Model) -> Sizes {
    let given = model.arguments.iter().map(|it| &it.name).filter(|name| model.is_size(name));
    let facts = model.arguments.iter().filter_map(|argument| match argument.role {
        Role::Integer { ty, .. } => Some(crate::frontend::in_range(&Index::var(&argument.name), ty)),
        _ => None,
    });
    Sizes {
        edition: Edition::Second,
        names: given.chain(model.computed_sizes()).cloned().collect(),
        facts: facts.collect(),
        derived: model.derived.clone(),
        wraps_twice: true,
        ..Sizes::default()
    }
}

/// `statement` with what is affine in it as such. A test that is becomes a domain, so there may be several.
pub fn raise(statement: &Statement, sizes: &mut Sizes) -> Vec<Statement> {
    let mut pieces = Vec::new();
    let body = raise_statement(&statement.body, &statement.domain, &statement.counters, sizes);
    add_pieces(statement, &body, &mut pieces);
    pieces
}

fn add_pieces(around: &Statement, block: &[Stmt], pieces: &mut Vec<Statement>) {
    for stmt in block {
        if let Stmt::If { test: Expr::Test(test), then, otherwise } = stmt {
            for (test, branch) in [(test.clone(), then), (!test.clone(), otherwise)] {
                let domain = around.domain.clone() & test.without_extremes();
                add_pieces(&Statement { domain, ..around.clone() }, branch, pieces);
            }
            continue;
        }
        let mut piece = Statement { body: vec![stmt.clone()], ..around.clone() };
        simplify::statement(&mut piece);
        if piece.can_run() {
            pieces.push(piece);
        }
    }
}

/// Has the guard of `model` compute and test what raising has added to `sizes`. Fails where it could not.
pub fn adopt(model: &mut Model, sizes: Sizes) -> Option<()> {
    if !sizes.narrow_subscripts.is_empty() {
        return None;
    }
    model.derived = sizes.derived;
    model.assumptions = model.assumptions.clone() & Cond::all(sizes.assumptions);
    model.unwrapped = model.unwrapped.clone() & Cond::all(sizes.unwrapped);
    Some(())
}

/// `model` raised again, with rows for its flat arrays, if all of its subscripts are then affine.
pub fn all_affine(mut model: Model, mut sizes: Sizes) -> Option<Model> {
    model.statements = model.statements.iter().flat_map(|statement| raise(statement, &mut sizes)).collect();
    let under_domain =
        |it: &Statement| Stmt::If { test: Expr::Test(it.domain.clone()), then: it.body.clone(), otherwise: Vec::new() };
    let mut all: Block = model.statements.iter().map(under_domain).collect();
    for array in model.arrays.values_mut().filter(|array| array.storage == Storage::Outside && array.rank() > 0) {
        delinearize(array, &mut all, &mut sizes, false);
    }
    for (statement, stmt) in model.statements.iter_mut().zip(all) {
        statement.body = stmt.blocks()[0].clone();
    }
    adopt(&mut model, sizes)?;
    let is_affine = model.statements.iter().flat_map(Statement::references).all(|it| it.access.affine().is_some());
    let is_assumed = |name: &String| model.assumptions.mentions(name);
    if !is_affine || model.inspector.iter().flat_map(|inspector| &inspector.results).any(is_assumed) {
        return None;
    }
    let model = model.with_affine_subscripts();
    // Rows may have been found that the subscripts run across.
    if model.hopeless_layout().is_none() { Some(model) } else { None }
}
