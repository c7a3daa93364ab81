//! Loads once each vector that several jammed rows of a stencil read.
//!
//! gcc loads it again for each use, even where it knows that nothing has changed it, and loads are what bounds a stencil.

use super::aliasing::are_in_different_rows;
use crate::ir::{Access, Array, Arrays, Block, Expr, Function, Reference, Stmt, Storage, map_exprs, references};
use crate::math::fresh_name;

/// A vector in memory that no statement from `first` up to `last` changes before it is read.
struct Run {
    read: Reference,
    first: usize,
    last: usize,
    reads: usize,
}

/// Rewrites the `body` of the loop `var`, if it is free of branches and loops, with at most `registers` in use at once.
pub fn share_loads(body: &mut Block, var: &str, registers: usize, arrays: &mut Arrays) {
    let is_control = |stmt: &Stmt| !matches!(stmt, Stmt::Assign { .. } | Stmt::Declare(_) | Stmt::Braces(_));
    if body.iter().any(|stmt| stmt.any(&is_control)) {
        return;
    }
    let mut loads: Vec<Block> = vec![Vec::new(); body.len()];
    for Run { read: Reference { access, .. }, first, last, .. } in shortest_runs(runs(body, var), body.len(), registers)
    {
        let Access { lanes, ty, .. } = access;
        let name = fresh_name(&format!("{lanes}x_{}_loaded", access.array), |name| arrays.contains_key(name));
        let storage = Storage::Local { size: 1, zeroed: false };
        arrays.insert(name.clone(), Array { lanes, ..Array::new(&name, ty, storage) });
        let variable = Access { lanes, ..Access::scalar(&name, ty) };
        let (old, new) = (Expr::Load(access), Expr::Load(variable.clone()));
        map_exprs(&mut body[first..=last], &mut |expr| expr.replace(&old, &new));
        let value = Expr::Call(Function::InRegister, vec![old], ty);
        loads[first].extend([Stmt::Declare(name), Stmt::assign(variable, value)]);
    }
    let statements = std::mem::take(body);
    for (before, stmt) in loads.into_iter().zip(statements) {
        body.extend(before);
        body.push(stmt);
    }
}

fn runs(body: &[Stmt], var: &str) -> Vec<Run> {
    let (mut open, mut ended): (Vec<Run>, Vec<Run>) = (Vec::new(), Vec::new());
    for (at, stmt) in body.iter().enumerate() {
        let (writes, reads): (Vec<_>, Vec<_>) =
            references(std::slice::from_ref(stmt)).into_iter().partition(|it| it.writes);
        let is_changed = |read: &Reference| writes.iter().any(|it| !are_in_different_rows(it, read, var));
        let writes_last = matches!(stmt, Stmt::Assign { .. });
        for read in reads {
            let access = &read.access;
            let is_vector_in_memory = access.lanes > 1 && access.affine().is_some_and(|all| !all.is_empty());
            if !is_vector_in_memory || (!writes_last && is_changed(&read)) {
                continue;
            }
            match open.iter_mut().find(|run| run.read.access == *access) {
                Some(run) => (run.last, run.reads) = (at, run.reads + 1),
                None => open.push(Run { read, first: at, last: at, reads: 1 }),
            }
        }
        ended.extend(open.extract_if(.., |run| is_changed(&run.read)));
    }
    ended.into_iter().chain(open).filter(|run| run.reads > 1).collect()
}

/// As many of `runs` as fit the registers at each of `count` statements.
fn shortest_runs(mut runs: Vec<Run>, count: usize, registers: usize) -> Vec<Run> {
    let mut busy = vec![0; count];
    runs.sort_by_key(|run| run.last - run.first);
    runs.retain(|run| {
        let during = &mut busy[run.first..=run.last];
        let fits = during.iter().all(|used| *used < registers);
        if fits {
            during.iter_mut().for_each(|used| *used += 1);
        }
        fits
    });
    runs
}
