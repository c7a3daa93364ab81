//! Loads each row of a stencil once for each vector, and gets the neighbours along it by shuffling with the load before.
//!
//! A vector that straddles two cache lines costs two loads, so this is what bounds a stencil whose data is in cache.

use super::aliasing::are_in_different_rows;
use crate::ir::{Access, Array, Arrays, Block, Expr, Function, Reference, Stmt, Storage, Type, references};
use crate::math::{Index, Substitution, fresh_name};
use std::collections::BTreeSet;

/// Each keeps two registers busy.
const MAX_WINDOWS: usize = 10;

/// Loads that differ only by a constant in their last subscript.
struct Window {
    /// With that constant at 0.
    row: Access,
    offsets: BTreeSet<i64>,
}

fn shifted(access: &Access, by: i64) -> Access {
    let mut moved = access.clone();
    if let Some(Expr::Index(last, _)) = moved.subscripts.last_mut() {
        *last = last.clone() + by;
    }
    moved
}

/// The row and the offset of a load that moves on by its own width in each iteration of the loop `var`.
fn place(expr: &Expr, var: &str, arrays: &Arrays) -> Option<(Access, i64)> {
    let Expr::Load(access) = expr else { return None };
    let offset = access.affine()?.last()?.constant();
    (access.lanes > 1 && arrays[&access.array].step(access, var) == Some(access.lanes))
        .then(|| (shifted(access, -offset), offset))
}

/// Calls `change` on the expressions that are evaluated exactly once when `block` runs.
fn for_each_sure(block: &mut [Stmt], change: &mut dyn FnMut(&mut Expr)) {
    for stmt in block {
        match stmt {
            Stmt::Assign { value, .. } => value.rewrite(change),
            Stmt::Braces(inner) => for_each_sure(inner, change),
            _ => {}
        }
    }
}

/// Rewrites the `body` of the loop `var`, which counts from 0. Returns what must run before its first iteration.
pub fn slide_windows(body: &mut Block, var: &str, arrays: &mut Arrays) -> Block {
    let mut windows: Vec<Window> = Vec::new();
    for_each_sure(body, &mut |expr| {
        let Some((row, offset)) = place(expr, var, arrays) else { return };
        match windows.iter_mut().find(|known| known.row == row) {
            Some(known) => drop(known.offsets.insert(offset)),
            None => windows.push(Window { row, offsets: [offset].into() }),
        }
    });
    let all = references(body);
    let is_unchanged = |row: &Access| {
        let is_in_row =
            |it: &&Reference| place(&Expr::Load(it.access.clone()), var, arrays).is_some_and(|(own, _)| own == *row);
        let is_apart = |read: &Reference| all.iter().all(|it| !it.writes || are_in_different_rows(it, read, var));
        all.iter().find(is_in_row).is_some_and(is_apart)
    };
    windows.retain(|it| it.offsets.len() > 1 && is_unchanged(&it.row));
    let mut prologue = Vec::new();
    for Window { row, offsets } in windows.into_iter().take(MAX_WINDOWS) {
        let (Some(first), Some(last)) = (offsets.first(), offsets.last()) else { continue };
        let (span, lanes, ty) = (last - first, row.lanes, row.ty);
        if span > lanes {
            continue;
        }
        let [before, now] = ["before", "now"].map(|role| {
            let name = fresh_name(&format!("{lanes}x_{}_{role}", row.array), |name| arrays.contains_key(name));
            arrays.insert(
                name.clone(),
                Array { lanes, ..Array::new(&name, ty, Storage::Local { size: 1, zeroed: false }) },
            );
            Access { lanes, ..Access::scalar(&name, ty) }
        });
        for_each_sure(body, &mut |expr| {
            if let Some((_, offset)) = place(expr, var, arrays).filter(|(own, _)| *own == row) {
                let picks = (0..lanes).map(|lane| Expr::Int((lanes + offset - last + lane).into(), Type::I32));
                let both = [&before, &now].map(|it| Expr::Load(it.clone()));
                *expr = Expr::Call(Function::Shuffled, both.into_iter().chain(picks).collect(), ty);
            }
        });
        let mut earlier = Expr::Load(shifted(&row, *last));
        body.splice(0..0, [Stmt::Declare(now.array.clone()), Stmt::assign(now.clone(), earlier.clone())]);
        body.push(Stmt::assign(before.clone(), Expr::Load(now)));
        earlier.substitute(&Substitution::from([(var.to_owned(), Index::from(-1))]));
        let needed = vec![earlier, Expr::index((lanes - span).into()), Expr::index(span.into())];
        prologue.push(Stmt::Declare(before.array.clone()));
        prologue.push(Stmt::assign(before, Expr::Call(Function::LoadLanes, needed, ty)));
    }
    prologue
}
