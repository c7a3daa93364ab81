//! Keeps `errno` as the original would leave it: set if a math function has failed, and otherwise unchanged.
//!
//! Each thread has an `errno` of its own, and vectors compute lanes whose results are thrown away.

use crate::ir::{BinaryOp, Block, Expr, Intrinsic, LoopKind, Stmt, Type};

fn is_fallible_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(function, ..) if function.may_set_errno())
}

/// Restores the caller's `errno` after each parallel loop, unless one of its threads has seen a function fail.
pub fn carry_errno(block: &mut Block) {
    let call = |intrinsic: Intrinsic| Stmt::Call(intrinsic, Vec::new());
    for stmt in block {
        let team = match &*stmt {
            Stmt::Team(body) => body.clone(),
            Stmt::For(each) if matches!(each.kind, LoopKind::Parallel { .. }) => vec![stmt.clone()],
            _ => {
                stmt.blocks_mut().into_iter().for_each(carry_errno);
                continue;
            }
        };
        if stmt.any_expr(&is_fallible_call) {
            *stmt = Stmt::Team([vec![call(Intrinsic::ClearErrno)], team, vec![call(Intrinsic::CollectErrno)]].concat());
        }
        *stmt = Stmt::Braces(vec![call(Intrinsic::WatchErrno), stmt.clone(), call(Intrinsic::PublishErrno)]);
    }
}

/// Gives each call that may fail harmless arguments wherever its result goes unused, so that all of `expr` may be
/// computed in every lane. `counts` says whether a lane is one of the loop's iterations, if not all are.
pub fn make_idle_calls_harmless(expr: &mut Expr, counts: Option<&Expr>) {
    let mut tests: Vec<(Expr, bool)> = counts.map(|test| (test.clone(), true)).into_iter().collect();
    shield(expr, &mut tests);
}

/// The value of `expr` is used only if each of `tests` has its outcome.
fn shield(expr: &mut Expr, tests: &mut Vec<(Expr, bool)>) {
    let mut under = |test: &Expr, outcome: bool, operand: &mut Expr| {
        tests.push((test.clone(), outcome));
        shield(operand, tests);
        tests.pop();
    };
    match expr {
        Expr::Select(test, then, otherwise) => {
            under(test, true, then);
            under(test, false, otherwise);
            shield(test, tests);
        }
        Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
            under(left, *op == BinaryOp::And, right);
            shield(left, tests);
        }
        _ => expr.operands_mut().into_iter().for_each(|operand| shield(operand, tests)),
    }
    if is_fallible_call(expr)
        && let Expr::Call(function, arguments, _) = expr
    {
        let in_domain = Expr::Int(if function.is_one_of(&["atanh"]) { 0 } else { 1 }, Type::I32);
        for argument in arguments {
            let harmless = in_domain.clone().cast(argument.ty());
            // The innermost test first, so that it is made only where those around it hold.
            for (test, outcome) in tests.iter().rev() {
                let (own, other) = (argument.clone(), harmless.clone());
                let (then, otherwise) = if *outcome { (own, other) } else { (other, own) };
                *argument = Expr::select(test.clone(), then, otherwise);
            }
        }
    }
}
