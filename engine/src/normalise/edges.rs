//! `for i: S(max(i - 1, 0))` ⇒ `for i < 1: S(0); for i >= 1: S(i - 1)`.
//!
//! A loop is cut into its first iterations, its interior and its last, so that no clamp, wrap or test of an edge is left
//! in the interior. The instances keep their order.

use super::loops::{self, Copier, Loop};
use super::simplify;
use crate::ir::{Expr, for_each_stmt};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index};
use crate::model::{Model, Statement};

/// The most iterations in an edge. A loop of a constant length is cut only if it is several times as long.
const MAX_WIDTH: i64 = 16;

/// Something that changes where `value` passes zero.
enum Turn {
    NonNegative(Index),
    Zero(Index),
    /// The difference of two operands of a minimum or a maximum. Where it is zero either will do.
    Tie(Index),
}

pub fn rewrite(model: &Model) -> Option<Model> {
    loops::all(model).iter().find_map(|each| cut(model, each))
}

fn cut(model: &Model, each: &Loop) -> Option<Model> {
    if has_only_bounds(model, each) {
        return None;
    }
    let (first, last) = ends(model, each)?;
    let deepest = each.body(model).iter().map(|it| it.counters.len()).max()?;
    let (mut low, mut high) = (0, 0);
    for statement in each.body(model).iter().filter(|it| it.counters.len() == deepest && sweeps(model, it, each)) {
        for (after_low, before_high) in turns(statement).iter().filter_map(|turn| places(turn, statement, each)) {
            let width = |distance: Index| distance.as_constant().filter(|it| *it <= MAX_WIDTH).unwrap_or(0);
            low = low.max(width(after_low - first.clone()));
            high = high.max(width(last.clone() - before_high));
        }
    }
    if (low, high) == (0, 0) || !is_worth_cutting(model, each) {
        return None;
    }
    // Without an edge at one end there is no test, so that nothing rests on what `ends` has found.
    let past_low = if low > 0 { Cond::at_most(first + low, each.var()) } else { Cond::TRUE };
    let before_high = if high > 0 { Cond::at_most(each.var(), last - high) } else { Cond::TRUE };
    let (mut copier, mut statements) = (Copier::new(model, each), Vec::new());
    for part in [!past_low.clone(), past_low.clone() & before_high.clone(), past_low & !before_high] {
        for mut statement in copier.copy(each.depth) {
            statement.restrict(&part);
            simplify::statement(&mut statement);
            statements.push(statement);
        }
    }
    // A cut that sets nothing apart would be made again and again.
    let result = copier.finish(statements);
    let has_more =
        result.statements.len() > model.statements.len() || loops::all(&result).len() > loops::all(model).len();
    if has_more { Some(result) } else { None }
}

/// Whether all that turns with the counter is the same two bounds in each statement. Most loops then need no isl.
fn has_only_bounds(model: &Model, each: &Loop) -> bool {
    let own = |statement: &Statement| {
        let values = turns(statement).into_iter().map(|(Turn::NonNegative(it) | Turn::Zero(it) | Turn::Tie(it))| it);
        Vec::from_iter(values.filter(|value| value.mentions(&each.counter)))
    };
    let first = own(&each.body(model)[0]);
    first.len() <= 2 && each.body(model).iter().all(|statement| own(statement) == first)
}

/// Within an edge, only the row of one statement is, which can then go on vectors. Anything else is too little work to
/// pay for more statements.
fn is_worth_cutting(model: &Model, each: &Loop) -> bool {
    let (body, depth) = (each.body(model), each.depth);
    let is_edge = |outer: &Loop| {
        outer.depth < depth && outer.statements.contains(&each.statements.start) && is_at_end(model, outer)
    };
    let is_row = matches!(body, [only] if only.counters.len() == depth + 1);
    is_row || !loops::all(model).iter().any(is_edge)
}

/// Whether the loop is an edge: a few iterations, with a sibling that has the others.
fn is_at_end(model: &Model, each: &Loop) -> bool {
    let (values, next) = (each.values(model), each.at(each.var() + MAX_WIDTH));
    let is_sibling = |other: &Loop| {
        (other.depth, &other.counter) == (each.depth, &each.counter)
            && (other.statements.start == each.statements.end || other.statements.end == each.statements.start)
    };
    values.and(&values.to_cond().substitute(&next)).is_empty() && loops::all(model).iter().any(is_sibling)
}

/// The first and the last iteration of a long loop, if they depend on the sizes alone.
fn ends(model: &Model, each: &Loop) -> Option<(Index, Index)> {
    let values = each.values(model).shadow(&each.body(model)[0].counters[..each.depth]);
    let is_short = values.constant_range(&each.var()).is_some_and(|(low, high)| high - low < 4 * MAX_WIDTH);
    let (lower, upper) = values.bounds(&each.counter);
    let ([first], [last]) = (&lower[..], &upper[..]) else { return None };
    let has_middle =
        !values.and(&Cond::between(first.clone() + MAX_WIDTH, each.var(), last.clone() - MAX_WIDTH)).is_empty();
    if has_middle && !is_short { Some((first.clone(), last.clone())) } else { None }
}

/// Whether the loop moves along one of the caller's arrays in `statement`, as a loop over time does not.
fn sweeps(model: &Model, statement: &Statement, each: &Loop) -> bool {
    let divides = |value: &Index| value.terms().iter().any(|(atom, _)| matches!(atom, Atom::Floor(..)));
    let moves = |subscript: &Expr| subscript.as_affine().is_some_and(|it| it.mentions(&each.counter) && !divides(it));
    let references = statement.references();
    references.iter().any(|it| model.arrays[&it.access.array].is_outside() && it.access.subscripts.iter().any(moves))
}

fn turns(statement: &Statement) -> Vec<Turn> {
    let mut found = Vec::new();
    add_turns_of_test(&statement.domain, &mut found);
    for_each_stmt(&statement.body, &mut |stmt| {
        for expr in stmt.exprs() {
            expr.for_each(&mut |inner| match inner {
                Expr::Test(test) => add_turns_of_test(test, &mut found),
                Expr::Index(value, _) => add_turns_of_index(value, &mut found),
                _ => {}
            });
        }
    });
    found
}

fn add_turns_of_test(test: &Cond, found: &mut Vec<Turn>) {
    match test {
        Cond::All(parts) | Cond::Any(parts) => parts.iter().for_each(|part| add_turns_of_test(part, found)),
        Cond::NonNegative(value) => found.push(Turn::NonNegative(value.clone())),
        Cond::Zero(value) => found.push(Turn::Zero(value.clone())),
    }
}

fn add_turns_of_index(value: &Index, found: &mut Vec<Turn>) {
    for (atom, _) in value.terms() {
        match atom {
            Atom::Min(all) | Atom::Max(all) => {
                found.extend(all.windows(2).map(|pair| Turn::Tie(pair[0].clone() - pair[1].clone())));
            }
            Atom::Select(test, ..) => add_turns_of_test(test, found),
            _ => {}
        }
        atom.operands().into_iter().for_each(|operand| add_turns_of_index(operand, found));
    }
}

/// The first iteration from which on nothing changes at `turn`, and the last up to which nothing does. That is for all
/// iterations of the short loops inside, such as those over a filter.
fn places(turn: &Turn, statement: &Statement, each: &Loop) -> Option<(Index, Index)> {
    let (Turn::NonNegative(value) | Turn::Zero(value) | Turn::Tie(value)) = turn;
    let factor = value.coefficient(&each.counter).filter(|factor| *factor != 0)?;
    let scale = if value.content() == factor.abs() && value.constant() % factor == 0 { factor.abs() } else { 1 };
    if factor.abs() != scale {
        return None;
    }
    // The value of the counter at which `value` is zero.
    let zero = each.var() - value.floor_div(scale) * factor.signum();
    let inner = &statement.counters[each.depth + 1..];
    let (moving, fixed) = zero.partition(|atom, _| atom.any_var(&|name| inner.contains(name)));
    let (least, greatest) = match moving.as_constant() {
        Some(_) => (0, 0),
        None if moving.is_affine() => Set::new(&statement.domain).constant_range(&moving)?,
        None => return None,
    };
    let (after, before) = match turn {
        Turn::NonNegative(_) if factor > 0 => (0, 1),
        Turn::NonNegative(_) => (1, 0),
        Turn::Zero(_) => (1, 1),
        Turn::Tie(_) => (0, 0),
    };
    Some((fixed.clone() + greatest + after, fixed + least - before))
}
