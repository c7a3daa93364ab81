//! Elimination with a search for pivots, in panels:
//!
//! `for k: {find p; swap rows k and p; …; for i, j: a[i][j] -= a[i][k] * a[k][j]}` ⇒ the same for the columns `j` of one
//! panel, and then its updates of all later columns.
//!
//! By dependences alone no update can pass a swap. But a swap of whole rows takes the multipliers `a[i][k]` along, so an
//! update that is put off finds each row beside its own multiplier. Each element gets the same terms in the same order.

use super::loops::{self, Loop};
use super::panels::{Panels, Update};
use crate::ir::{Access, Expr, Stmt, for_each_stmt};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution};
use crate::model::{Model, Statement, primed};
use crate::schedule::{Leaf, Schedule};

/// Three assignments that exchange `a[k][column]` and `a[other][column]`.
struct Swap {
    /// The last statement that has one of them.
    at: usize,
    /// A scalar that data decides.
    other: Access,
    column: Name,
    /// The steps and the columns. Data may skip a step as a whole.
    domain: Cond,
    /// The model without it.
    without: Model,
}

pub fn rewrite(model: &Model) -> Option<Model> {
    for steps in loops::all(model) {
        for update in Update::all_in(model, &steps) {
            let Some(swap) = find_swap(model, &steps, &update) else { continue };
            if swap.at < update.at
                && commutes(model, &steps, &update, &swap)
                && can_wait(&steps, &update, &swap, model)
                && let Some(panels) = Panels::around(model, &steps)
            {
                return Some(put_off(panels, model, &steps, &update));
            }
        }
    }
    None
}

fn find_swap(model: &Model, steps: &Loop, update: &Update) -> Option<Swap> {
    steps.statements.clone().find_map(|at| swap_at(model, steps, update, at))
}

/// Three statements from `at` on, in a loop over the columns.
fn swap_at(model: &Model, steps: &Loop, update: &Update, at: usize) -> Option<Swap> {
    let three = model.statements[at..steps.statements.end].get(..3)?;
    let [column] = &three[0].counters[steps.depth + 1..] else { return None };
    if three.iter().any(|it| it.serials != three[0].serials || it.domain != three[0].domain) {
        return None;
    }
    let (tests, assignments): (Vec<_>, Vec<&[Stmt]>) = three.iter().map(|it| under_tests(&it.body)).unzip();
    // As in `if (p != k)`, a test must hold for all of the swap or for none of it.
    let is_changed =
        |test: &&Expr| steps.body(model).iter().any(|it| changes_within(it, test, three[0].serials.last()));
    let is_uneven = |test: &&Expr| test.mentions(column) || is_changed(test);
    if tests.iter().any(|own| *own != tests[0] || own.iter().any(is_uneven)) {
        return None;
    }
    let other = other_row(&assignments.concat(), &update.element(&steps.counter, column))?;
    // The value that is held has yet to get its updates, so nothing else may see it.
    let Stmt::Assign { target: held, .. } = &assignments[0][0] else { return None };
    let in_loop = model.statements.iter().filter(|it| it.common_depth(&three[0]) > steps.depth + 1);
    let is_its_loop = |it: &Loop| it.depth == steps.depth + 1 && it.statements.contains(&at);
    let is_private = loops::all(model).into_iter().find(is_its_loop)?.private_temporaries(model).contains(&held.array);
    let readers = in_loop.filter(|it| it.body.iter().any(|stmt| stmt.reads(&held.array)));
    if !is_private || readers.count() > 1 {
        return None;
    }
    let mut without = model.for_other_statements();
    without.statements[at..at + 3].iter_mut().for_each(|statement| statement.body.clear());
    let domain = three[0].domain.clone();
    let is_other_changed =
        steps.body(model).iter().any(|it| changes_within(it, &Expr::Load(other.clone()), three[0].serials.last()));
    if is_other_changed { None } else { Some(Swap { at: at + 2, other, column: column.clone(), domain, without }) }
}

/// Whether `statement` is in the loop with this serial, and writes something that `value` reads.
fn changes_within(statement: &Statement, value: &Expr, serial: Option<&usize>) -> bool {
    let is_inside = serial.is_some_and(|serial| statement.serials.contains(serial));
    is_inside && statement.references().iter().any(|it| it.writes && value.reads(&it.access.array))
}

/// The tests that all of `body` stands under, and what is inside them.
fn under_tests(mut body: &[Stmt]) -> (Vec<&Expr>, &[Stmt]) {
    let mut tests = Vec::new();
    while let [Stmt::If { test, then, otherwise }] = body
        && otherwise.is_empty()
    {
        tests.push(test);
        body = then;
    }
    (tests, body)
}

/// The scalar `p`, if the assignments exchange `own` with the element of the same column in the row `p`.
fn other_row(assignments: &[Stmt], own: &Access) -> Option<Access> {
    let copy = |stmt: &Stmt| match stmt {
        Stmt::Assign { target, value: Expr::Load(source), .. } => Some((target.clone(), source.clone())),
        _ => None,
    };
    let copies: Vec<(Access, Access)> = assignments.iter().map(copy).collect::<Option<_>>()?;
    let [(held, first), (first_again, second), (second_again, held_again)] = &copies[..] else { return None };
    let is_swap = (held, first, second) == (held_again, first_again, second_again) && held.array != own.array;
    let theirs = [(first, second), (second, first)].into_iter().find(|(one, _)| *one == own)?.1;
    let is_same_column = theirs.array == own.array && theirs.ty == own.ty && theirs.subscripts[1] == own.subscripts[1];
    match theirs.subscripts[0].uncast() {
        Expr::Load(row) if is_swap && is_same_column && row.array != held.array => Some(row.clone()),
        _ => None,
    }
}

/// The steps, each with the values `row` that the scalar `other` can have in it. `None` if it is not simply one of some
/// counters, or outlives a step.
fn possible_rows(model: &Model, steps: &Loop, other: &Access, row: &Index) -> Option<Set> {
    fn outcomes(value: &Expr, own: &Access) -> Option<Vec<Index>> {
        match value {
            Expr::Select(_, then, otherwise) => Some([outcomes(then, own)?, outcomes(otherwise, own)?].concat()),
            Expr::Load(access) if access == own => Some(Vec::new()),
            Expr::Cast(inner, ty) if ty.is_integer() && ty.bytes() >= 4 => outcomes(inner, own),
            Expr::Index(index, ty) if index.is_affine() && ty.bytes() >= 4 => Some(vec![index.clone()]),
            _ => None,
        }
    }
    if !steps.private_temporaries(model).contains(&other.array) || other.subscripts.len() != steps.depth + 1 {
        return None;
    }
    let mut possible = Vec::new();
    for statement in steps.body(model) {
        let mut values = Vec::new();
        for_each_stmt(&statement.body, &mut |stmt| match stmt {
            Stmt::Assign { target, value, .. } if target.array == other.array => values.push(outcomes(value, other)),
            _ => {}
        });
        for value in values.into_iter().collect::<Option<Vec<_>>>()?.concat() {
            let pairs = Set::new(&(statement.domain.clone() & Cond::equal(row.clone(), value)));
            possible.push(pairs.exists(&statement.counters[steps.depth + 1..]));
        }
    }
    Some(Set::union_of(possible))
}

/// Whether an update gives the same after the swap of a later step as before it.
fn commutes(model: &Model, steps: &Loop, update: &Update, swap: &Swap) -> bool {
    let (statement, step) = (&model.statements[update.at], steps.var());
    let (later, other) = (Index::var(&primed(&steps.counter)), Index::var(&primed(&update.row)));
    let Some(rows) = possible_rows(model, steps, &swap.other, &other) else { return false };
    let Some(moved) = columns_read_in_own_row(statement, steps, update) else { return false };
    let is_below = Cond::less(step.clone(), Index::var(&update.row));
    if !rows.implies(&Cond::at_most(step.clone(), other.clone())) || !Set::new(&statement.domain).implies(&is_below) {
        return false;
    }
    let exchanges = rows.to_cond().substitute(&steps.at(later.clone())) & Cond::less(later.clone(), other.clone());
    let exchanges = Set::new(&(exchanges & Cond::less(step, later.clone())));
    let updates = |row: &Index| statement.domain.substitute(&Substitution::from([(update.row.clone(), row.clone())]));
    let is_swapped = |column: &Index| {
        let place = [(steps.counter.clone(), later.clone()), (swap.column.clone(), column.clone())];
        swap.domain.substitute(&place.into())
    };
    let both_are_whole = Cond::all(moved.iter().map(is_swapped)) & updates(&later) & updates(&other);
    [&later, &other].into_iter().all(|row| exchanges.and(&updates(row)).implies(&both_are_whole))
}

/// The columns that the update uses of its own row. `None` if it depends on that row in another way too, or reads a row
/// that a later swap may move.
fn columns_read_in_own_row(statement: &Statement, steps: &Loop, update: &Update) -> Option<Vec<Index>> {
    let (mut rest, mut columns) = (statement.assignment()?.1.clone(), Vec::new());
    for access in statement.references().into_iter().map(|it| it.access).filter(|it| it.array == update.target.array) {
        let [row, column] = <[Index; 2]>::try_from(access.affine()?).ok()?;
        if row.as_var() == Some(&update.row) && !column.mentions(&update.row) {
            columns.push(column);
            rest.replace(&Expr::Load(access.clone()), &Expr::zero(access.ty));
        } else if row != steps.var() {
            return None;
        }
    }
    if rest.mentions(&update.row) { None } else { Some(columns) }
}

/// Whether all else but the swap lets the updates wait.
fn can_wait(steps: &Loop, update: &Update, swap: &Swap, model: &Model) -> bool {
    let Some(mut panels) = Panels::around(model, steps) else { return false };
    let mut schedule = Schedule::original(&swap.without);
    let leaf = |(at, statement): (usize, Statement)| Leaf {
        constraints: statement.domain,
        counters: schedule.leaves[at].counters.clone(),
        ..Leaf::plain(at, &statement.name, &statement.counters, &statement.serials)
    };
    let leaves: Vec<Leaf> = pieces(&mut panels, model, steps, update).into_iter().map(leaf).collect();
    let places = steps.statements.start..steps.statements.start + leaves.len();
    schedule.leaves.splice(steps.statements.clone(), leaves);
    super::is_legal(&swap.without, &schedule, places)
}

/// The statements of a panel, each with the place of the one that it is from.
fn pieces(panels: &mut Panels, model: &Model, steps: &Loop, update: &Update) -> Vec<(usize, Statement)> {
    let mut pieces: Vec<_> = steps.statements.clone().map(|at| (at, panels.enclose(&model.statements[at]))).collect();
    let whole = panels.enclose(&model.statements[update.at]);
    let [is_in_columns, is_in_rows] = [&update.column, &update.row].map(|it| Cond::less(Index::var(it), panels.end()));
    pieces[update.at - steps.statements.start].1.restrict(&is_in_columns);
    // The panel's own rows are the operands of the others.
    for rows in [is_in_rows.clone(), !is_in_rows] {
        let mut later = whole.clone();
        later.restrict(&(rows & !is_in_columns.clone()));
        panels.place(&mut later, &[&update.row, &steps.counter, &update.column], &[]);
        pieces.push((update.at, later));
    }
    pieces
}

fn put_off(mut panels: Panels, model: &Model, steps: &Loop, update: &Update) -> Model {
    let statements = pieces(&mut panels, model, steps, update).into_iter().map(|(_, statement)| statement).collect();
    panels.finish(statements)
}
