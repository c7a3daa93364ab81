//! Cuts a block down to the statements that bear on some of its variables.

use super::{Block, Expr, Stmt, for_each_stmt};
use crate::math::{Name, Names};

/// The statements of `block` that `keep` accepts, with the control flow that leads to them.
pub fn slice(block: &[Stmt], keep: &dyn Fn(&Stmt) -> bool) -> Block {
    let mut kept = Vec::new();
    for stmt in block {
        let mut stmt = stmt.clone();
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = slice(inner, keep));
        let has_effect = stmt.escapes() || stmt.any(&|inner| matches!(inner, Stmt::Assign { .. }));
        let is_kept = if matches!(stmt, Stmt::Assign { .. } | Stmt::Declare(_)) { keep(&stmt) } else { has_effect };
        if is_kept {
            kept.push(stmt);
        }
    }
    kept
}

/// The variable that a statement assigns or declares.
fn subject(stmt: &Stmt) -> Option<&Name> {
    match stmt {
        Stmt::Assign { target, .. } => Some(&target.array),
        Stmt::Declare(name) => Some(name),
        _ => None,
    }
}

pub fn arrays_read(block: &[Stmt]) -> Names {
    let mut read = Names::new();
    for_each_stmt(block, &mut |stmt| read.extend(stmt.exprs().into_iter().flat_map(Expr::arrays_read)));
    read
}

/// Whether every read of the scalar `name` in `block` comes after an assignment to it in a block around that read.
pub fn is_set_first(block: &[Stmt], name: &str) -> bool {
    fn sets(stmt: &Stmt, name: &str) -> bool {
        match stmt {
            Stmt::Assign { target, .. } => target.array == name,
            Stmt::If { .. } => stmt.blocks().iter().all(|branch| branch.iter().any(|inner| sets(inner, name))),
            _ => false,
        }
    }
    block[..block.iter().position(|stmt| sets(stmt, name)).map_or(block.len(), |at| at + 1)].iter().all(|stmt| {
        !stmt.exprs().iter().any(|expr| expr.reads(name)) && stmt.blocks().iter().all(|inner| is_set_first(inner, name))
    })
}

/// `body` without the stores that have no bearing on the arrays in `needed`.
pub fn remove_dead_stores(body: &[Stmt], mut needed: Names) -> Block {
    loop {
        let kept = slice(body, &|stmt| subject(stmt).is_some_and(|name| needed.contains(name)));
        let read = arrays_read(&kept);
        if read.is_subset(&needed) {
            return kept;
        }
        needed.extend(read);
    }
}

/// Takes out of `body` the stores to integer scalars, such as counters, that it never reads and that do not depend
/// on data. They come back as loops of their own, to be run after the region.
pub fn split_off_final_values(body: &mut Block) -> Block {
    let (read, mut chosen) = (arrays_read(body), Names::new());
    for_each_stmt(body, &mut |stmt| {
        if let Stmt::Assign { target, .. } = stmt
            && target.subscripts.is_empty()
            && target.ty.is_integer()
            && !read.contains(&target.array)
        {
            chosen.insert(target.array.clone());
        }
    });
    chosen.retain(|name| arrays_read(&slice(body, &|stmt| subject(stmt) == Some(name))).is_empty());
    let is_chosen = |stmt: &Stmt| subject(stmt).is_some_and(|name| chosen.contains(name));
    let finals = slice(body, &is_chosen);
    *body = slice(body, &|stmt| !is_chosen(stmt));
    finals
}
