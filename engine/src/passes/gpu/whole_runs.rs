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

fn versions(stmt: &Stmt) -> Option<Stmt> {
    let Stmt::For(each @ For { kind: LoopKind::Unrolled, is_run: true, .. }) = stmt else { return None };
    let is_plain = |it: &Stmt| !it.any(&|inner| !matches!(inner, Stmt::Assign { .. } | Stmt::Declare(_)));
    let branches: Vec<(&Cond, &Block)> = (each.body.iter())
        .map(|inner| match inner {
            Stmt::If { test: Expr::Test(test), then, otherwise }
                if otherwise.is_empty() && then.iter().all(is_plain) =>
            {
                Some((test, then))
            }
            _ => None,
        })
        .collect::<Option<_>>()?;
    if each.lower != 0.into() || branches.len() > MAX_BRANCHES {
        return None;
    }
    let run = [(&each.var, each.constant_trips()?)];
    Some((0..branches.len()).fold(stmt.clone(), |otherwise, taken| {
        let side = |(at, (test, _)): (usize, &(&Cond, _))| if at == taken { (*test).clone() } else { !(*test).clone() };
        let is_whole = Cond::all(branches.iter().enumerate().map(side)).for_all(&run);
        let then = vec![Stmt::For(For { body: branches[taken].1.clone(), ..each.clone() })];
        if is_whole.is_false() {
            otherwise
        } else {
            Stmt::If { test: Expr::Test(is_whole), then, otherwise: vec![otherwise] }
        }
    }))
}
