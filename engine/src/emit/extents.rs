//! Where in the caller's memory the elements of an array lie, for the code that tests, copies or records them.

use super::printer::Printer;
use crate::ir::Array;
use crate::isl::Set;
use crate::math::Index;
use crate::model::{Footprint, element_names};
use crate::names;

/// The offsets of the first and the last of `elements`. The corners of their box may lie outside the user's memory.
pub fn touched_span(array: &Array, footprint: &Footprint, elements: &Set) -> (Index, Index) {
    let names = element_names(array.rank());
    let end = |found: Option<Vec<Index>>, corner: &Index| {
        Index::select(footprint.is_nested(array), array.offset(found.unwrap_or_default()), corner.clone())
    };
    if array.rank() < 2 {
        (footprint.first.clone(), footprint.last.clone())
    } else {
        (end(elements.first(&names), &footprint.first), end(elements.last(&names), &footprint.last))
    }
}

/// The part of one row of an array of row pointers that is used.
pub struct Row {
    /// The C expression for the row's pointer.
    pub pointer: String,
    pub leading: Vec<Index>,
    pub first: Index,
    pub last: Index,
}

/// The C expression for the pointer to a row, and the test that no pointer on the way is null, as those may be that
/// tests on data keep the original from following.
pub fn row_pointer(out: &Printer, array: &Array, leading: &[Index]) -> (String, String) {
    let mut pointer = names::array(&array.name);
    let mut exists = pointer.clone();
    for at in leading {
        pointer += &format!("[{}]", out.index(at));
        exists += &format!(" && {pointer}");
    }
    (pointer, exists)
}

/// Prints loops over the rows in which `elements` lie, around the line that `statement` makes for one.
pub fn print_for_each_row(
    out: &mut Printer,
    array: &Array,
    footprint: &Footprint,
    elements: &Set,
    statement: &dyn Fn(&Printer, &Row) -> String,
) {
    let (names, last) = (element_names(array.rank()), array.rank() - 1);
    let leading: Vec<Index> = (0..last).map(|at| Index::var(&format!("{at}_row"))).collect();
    let renaming = names.iter().cloned().zip(leading.iter().cloned()).collect();
    let (first, end) = elements.range(&Index::var(&names[last]), &names[last..]);
    let is_used = elements.exists(&names[last..]).coalesce().to_cond().substitute(&renaming);
    let (pointer, exists) = row_pointer(out, array, &leading);
    out.line(format!("if ({}) {{", out.cond(&footprint.is_used)));
    for (at, var) in leading.iter().enumerate() {
        let var = out.index(var);
        out.line(format!(
            "for (long {var} = {}; {var} <= {}; {var}++) {{",
            out.index(&footprint.lower[at]),
            out.index(&footprint.upper[at])
        ));
    }
    let row = Row { pointer, leading, first: first.substitute(&renaming), last: end.substitute(&renaming) };
    out.line(format!("if (({}) && {exists}) {}", out.cond(&is_used), statement(out, &row)));
    (0..=last).for_each(|_| out.line("}"));
}
