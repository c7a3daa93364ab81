//! Measures at run time how far subscripts that depend on data reach, as in `x[column[k]]`.
//!
//! The inspector is the region's own control flow and index arithmetic, without its other work. It is valid as long
//! as the region writes none of the arrays that it reads, which the overlap test then confirms.

use super::{Argument, Draft, Role};
use crate::ir::{Access, Array, Arrays, BinaryOp, Block, Expr, Reduction, Stmt, Storage, Type};
use crate::ir::{arrays_read, for_each_access, is_set_first, references, remove_dead_stores, slice};
use crate::math::{Cond, Index, Name, Names, fresh_name};

#[derive(Clone, Default)]
pub struct Inspector {
    /// Leaves each of `results` in the scalar variable of the same name.
    pub body: Block,
    /// The variables that `body` declares.
    pub variables: Arrays,
    /// The sizes that stand for the least and the greatest subscripts, in pairs.
    pub results: Vec<Name>,
    /// The arrays that they bound.
    pub arrays: Names,
}

/// Sets the limits of each dimension in `draft.unbounded`.
pub fn bound_data_subscripts(draft: &mut Draft) -> Result<Option<Inspector>, String> {
    let mut measured = Vec::new();
    for (name, dimension, declared) in draft.unbounded.clone() {
        let taken = |name: &str| draft.arrays.contains_key(name) || draft.arguments.iter().any(|it| it.name == name);
        let [low, high] = ["least", "greatest"].map(|end| fresh_name(&format!("{name}_{end}{dimension}"), taken));
        let probe = Probe { array: name.clone(), dimension, low, high };
        let limits = match declared {
            _ if draft.arrays[&name].is_outside() && inspector(draft, std::slice::from_ref(&probe)).is_some() => {
                let limits = (Index::var(&probe.low), Index::var(&probe.high));
                measured.push(probe);
                limits
            }
            Some(extent) => {
                // At the end of a struct, a length of 0 or 1 stands for any length.
                if extent.as_var().is_some_and(|size| draft.arguments.iter().any(|it| is_first_extent(it, size))) {
                    draft.assumptions = draft.assumptions.clone() & Cond::less(1, extent.clone());
                }
                (0.into(), extent - 1)
            }
            None => {
                return Err(format!(
                    "a subscript of `{name}` depends on what the region computes, so its range is unknown; compute the \
                     subscripts in an earlier loop, or declare the array with its extent"
                ));
            }
        };
        draft.arrays.entry(name).and_modify(|array| drop(array.limits.insert(dimension, limits)));
    }
    Ok(if measured.is_empty() { None } else { inspector(draft, &measured) })
}

fn is_first_extent(argument: &Argument, name: &str) -> bool {
    argument.name == name && matches!(argument.role, Role::Extent { dimension: 0, .. })
}

struct Probe {
    array: Name,
    dimension: usize,
    low: Name,
    high: Name,
}

fn inspector(draft: &Draft, probes: &[Probe]) -> Option<Inspector> {
    let results: Vec<Name> = probes.iter().flat_map(|probe| [probe.low.clone(), probe.high.clone()]).collect();
    let watched = instrumented(&draft.body, &|access, _| probe_updates(access, probes));
    let body = remove_dead_stores(&watched, results.iter().cloned().collect());
    let mut body = slice(&body, &|stmt| !matches!(stmt, Stmt::Declare(_)));
    run_repeats_once(&mut body, &results);
    let (mut variables, mut prologue) = (Arrays::new(), Vec::new());
    let mut declare = |name: &Name, value: Expr| {
        variables.insert(name.clone(), Array::new(name, value.ty(), Storage::Local { size: 1, zeroed: false }));
        prologue.extend([Stmt::Declare(name.clone()), Stmt::assign(Access::scalar(name, value.ty()), value)]);
    };
    for (name, start) in results.iter().zip([1, -1].into_iter().cycle()) {
        declare(name, Expr::Int(start << 61, Type::I64));
    }
    // It works on copies of the scalars that it changes.
    for array in arrays_read(&body).iter().filter_map(|name| draft.arrays.get(name)) {
        if draft.body.iter().any(|stmt| stmt.writes(&array.name)) || !array.is_outside() {
            let copy = (array.rank() == 0)
                .then(|| fresh_name(&format!("{}_probe", array.name), |it| draft.arrays.contains_key(it)))?;
            let entry_value = Expr::Load(Access::scalar(&array.name, array.element));
            declare(
                &copy,
                if array.is_outside() && !is_set_first(&body, &array.name) {
                    entry_value
                } else {
                    Expr::zero(array.element)
                },
            );
            for_each_access(&mut body, &mut |access| {
                if access.array == array.name {
                    access.array = copy.clone();
                }
            });
        }
    }
    let arrays = probes.iter().map(|probe| probe.array.clone()).collect();
    Some(Inspector { body: [prologue, body].concat(), variables, results, arrays })
}

/// Cuts each loop whose iterations all measure the same, as those of a solver around its matrix do, down to its first.
fn run_repeats_once(block: &mut Block, results: &[Name]) {
    for stmt in block.iter_mut() {
        stmt.blocks_mut().into_iter().for_each(|inner| run_repeats_once(inner, results));
        let Stmt::For(each) = stmt else { continue };
        let mut written = references(&each.body).into_iter().filter(|it| it.writes).map(|it| it.access.array);
        let carries_nothing = written.all(|name| results.contains(&name) || is_set_first(&each.body, &name));
        if carries_nothing && !each.body.iter().any(|inner| inner.mentions(&each.var)) {
            each.upper = Index::least([each.upper.clone(), each.lower.clone()]);
        }
    }
}

/// The statements to run before an access, given whether it writes.
type Watcher<'a> = &'a dyn Fn(&Access, bool) -> Block;

/// `block`, with the statements of `watcher` before each access, and under the same tests.
pub(super) fn instrumented(block: &[Stmt], watcher: Watcher) -> Block {
    let mut result = Vec::new();
    for stmt in block {
        let mut updates = Vec::new();
        stmt.exprs().into_iter().for_each(|expr| observe(expr, watcher, &mut updates));
        if let Stmt::Assign { target, .. } = stmt {
            updates.extend(watcher(target, true));
        }
        let mut stmt = stmt.clone();
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = instrumented(inner, watcher));
        match &mut stmt {
            Stmt::While { head, .. } => head.extend(updates),
            _ => result.extend(updates),
        }
        result.push(stmt);
    }
    result
}

fn observe(expr: &Expr, watcher: Watcher, updates: &mut Block) {
    let apart = |operand: &Expr| {
        let mut own = Vec::new();
        observe(operand, watcher, &mut own);
        own
    };
    let (test, then, otherwise) = match expr {
        Expr::Select(test, then, otherwise) => (test, apart(then), apart(otherwise)),
        Expr::Binary(BinaryOp::And, test, then) => (test, apart(then), Vec::new()),
        Expr::Binary(BinaryOp::Or, test, otherwise) => (test, Vec::new(), apart(otherwise)),
        _ => {
            expr.operands().into_iter().for_each(|operand| observe(operand, watcher, updates));
            if let Expr::Load(access) = expr {
                updates.extend(watcher(access, false));
            }
            return;
        }
    };
    observe(test, watcher, updates);
    updates.push(Stmt::If { test: (**test).clone(), then, otherwise });
}

fn probe_updates(access: &Access, probes: &[Probe]) -> Block {
    let mut updates = Vec::new();
    for probe in probes.iter().filter(|probe| probe.array == access.array) {
        let subscript = &access.subscripts[probe.dimension];
        for (name, extreme) in [(&probe.low, Reduction::Min), (&probe.high, Reduction::Max)] {
            let variable = Access::scalar(name, Type::I64);
            let value = extreme.combine(Expr::Load(variable.clone()), subscript.clone().cast(Type::I64));
            updates.extend(subscript.as_affine().is_none().then(|| Stmt::assign(variable, value)));
        }
    }
    updates
}
