//! Prints loops that list exactly the elements of a set, as pieces for the mover of mover.h.
//!
//! A piece is a number of equally long runs of neighbouring elements, a fixed distance apart.

use crate::emit::printer::Printer;
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution};

/// One subscript of the set's elements.
pub struct Axis {
    pub name: Name,
    /// The distance in elements between neighbours along it; `None` if a table of pointers leads to them.
    pub stride: Option<Index>,
}

/// In elements.
pub struct Piece {
    /// The subscripts of its first element.
    pub corner: Vec<Index>,
    pub width: Index,
    pub rows: Index,
    pub pitch: Index,
}

/// The values of one variable, in terms of the others.
struct Progression {
    first: Index,
    count: Index,
    step: i64,
}

/// `None` if the values of `name` in `set` are not always evenly spaced.
fn progression(set: &Set, name: &Name) -> Option<Progression> {
    let own = Index::var(name);
    let ((first, last), (step, _)) = (set.range(&own, [name]), set.stride(name));
    let distance = own.clone() - first.clone();
    let filled =
        Cond::between(first.clone(), own, last.clone()) & Cond::equal(distance.floor_div(step) * step, distance);
    let count = (last - first.clone()).floor_div(step) + 1;
    set.exists([name]).and(&filled).is_subset(set).then_some(Progression { first, count, step })
}

/// Takes as many of the last `axes` into one piece as it can. Returns that piece in terms of the other axes, how many
/// those are, and the values that they take.
fn largest_piece(elements: &Set, axes: &[Axis]) -> (Piece, usize, Set) {
    let corner = axes.iter().map(|axis| Index::var(&axis.name)).collect();
    let mut piece = Piece { corner, width: 1.into(), rows: 1.into(), pitch: 0.into() };
    let (mut left, mut rest) = (axes.len(), elements.clone());
    for (at, Axis { name, stride }) in axes.iter().enumerate().rev().take(2) {
        let moves_runs = piece.corner[at + 1..].iter().chain([&piece.width]).any(|it| it.mentions(name));
        let Some(stride) = stride.as_ref().filter(|_| !moves_runs) else { break };
        let Some(Progression { first, count, step }) = progression(&rest, name) else { break };
        (piece.corner[at], left, rest) = (first, at, rest.exists([name]).coalesce());
        let pitch = stride.clone() * step;
        if at + 1 < axes.len() || pitch != 1.into() {
            (piece.rows, piece.pitch) = (count, pitch);
            break;
        }
        piece.width = count;
    }
    (piece, left, rest)
}

/// Prints the loops, around the line that `statement` makes for one piece.
pub fn print_for_each_piece(
    out: &mut Printer,
    elements: &Set,
    axes: &[Axis],
    statement: &dyn Fn(&Printer, &Piece) -> String,
) {
    if elements.is_empty() {
        return;
    }
    let (piece, looped, corners) = largest_piece(elements, axes);
    let names: Vec<&Name> = axes[..looped].iter().map(|axis| &axis.name).collect();
    let counter = |(at, name): (usize, &&Name)| ((*name).clone(), Index::var(&format!("{at}_row")));
    let counters: Substitution = names.iter().enumerate().map(counter).collect();
    let (mut known, mut opened) = (Set::new(&Cond::TRUE), 0);
    for depth in 0..=looped {
        let reached = corners.exists(names[depth..].iter().copied()).coalesce();
        let test = reached.given(&known).substitute(&counters);
        if !test.is_true() {
            out.line(format!("if ({}) {{", out.cond(&test)));
            opened += 1;
        }
        let Some(name) = names.get(depth) else { break };
        let (first, last) = corners.range(&Index::var(name), names[depth..].iter().copied());
        known = reached.and(&Cond::between(first.clone(), Index::var(name), last.clone()));
        let [var, first, last] = [Index::var(name), first, last].map(|it| out.index(&it.substitute(&counters)));
        out.line(format!("for (long {var} = {first}; {var} <= {last}; {var}++) {{"));
        opened += 1;
    }
    let corner = piece.corner.iter().map(|it| it.substitute(&counters)).collect();
    let [width, rows, pitch] = [piece.width, piece.rows, piece.pitch].map(|it| it.substitute(&counters));
    out.line(statement(out, &Piece { corner, width, rows, pitch }));
    (0..opened).for_each(|_| out.line("}"));
}
