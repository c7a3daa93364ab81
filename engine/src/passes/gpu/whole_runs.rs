//! Lets a thread of a partial tile use vectors for those of its runs that are whole:
//! `for r: if (t(r)) S(r)` ⇒ `if (t for all r) {for r: S(r)} else {for r: if (t(r)) S(r)}`.

use crate::ir::{Block, Expr, For, LoopKind, Stmt};
use crate::math::Cond;

const MAX_BRANCHES: usize = 4;

pub fn set_whole_runs_apart(block: &mut Block) {
    for stmt in block {
        stmt.blocks_mut().into_iter().for_each(set_whole_runs_apart);
        if let Some(versions) = versions(stmt) {
            *stmt = versions;
        }
    }
}

/// The tests of a run's statements, each with what it guards; `None` unless the run consists of those alone.
fn branches(run: &For) -> Option<Vec<(&Cond, &Block)>> {
    let is_plain = |it: &Stmt| !it.any(&|inner| !matches!(inner, Stmt::Assign { .. } | Stmt::Declare(_)));
    let mut all = Vec::new();
    for stmt in &run.body {
        let Stmt::If { test: Expr::Test(test), then, otherwise } = stmt else { return None };
        if !otherwise.is_empty() || !then.iter().all(is_plain) {
            return None;
        }
        all.push((test, then));
    }
    Some(all)
}

/// The run `stmt`, behind a loop without tests for each case in which all of its iterations take the same one branch.
fn versions(stmt: &Stmt) -> Option<Stmt> {
    let Stmt::For(each @ For { kind: LoopKind::Unrolled, is_run: true, .. }) = stmt else { return None };
    let branches = branches(each)?;
    if each.lower != 0.into() || branches.len() > MAX_BRANCHES {
        return None;
    }
    let run = [(&each.var, each.constant_trips()?)];
    let mut result = stmt.clone();
    for (taken, (_, body)) in branches.iter().enumerate() {
        let side = |(at, (test, _)): (usize, &(&Cond, _))| if at == taken { (*test).clone() } else { !(*test).clone() };
        let is_whole = Cond::all(branches.iter().enumerate().map(side)).for_all(&run);
        if !is_whole.is_false() {
            let then = vec![Stmt::For(For { body: (*body).clone(), ..each.clone() })];
            result = Stmt::If { test: Expr::Test(is_whole), then, otherwise: vec![result] };
        }
    }
    Some(result)
}
