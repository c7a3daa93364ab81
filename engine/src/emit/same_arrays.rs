//! The parts of a guard that let two arguments be the very same array.

use super::extents::touched_span;
use super::parameters::{address, pointer_type};
use super::printer::Printer;
use crate::frontend::Region;
use crate::ir::Storage;
use crate::math::{Cond, Index};
use crate::model::{Footprint, Model, SameArrays};
use crate::names;

/// An array is copied only if its elements fill at least one in so many of the places between them.
const LEAST_DENSITY: i64 = 4;

/// An executor runs in another order than the original, so its model cannot tell.
pub fn pairs(region: &Region) -> &[SameArrays] {
    if region.is_executor { &[] } else { region.model.same_arrays() }
}

/// The variable that says whether this call has the two as one.
fn flag(pair: &SameArrays) -> String {
    names::helper(&format!("same{}", pair.read.len()), &format!("{}_{}", pair.read, pair.written))
}

pub fn is_same(pair: &SameArrays) -> Cond {
    Cond::less(0, Index::var(&flag(pair)))
}

/// Declares the flag of `pair`, which is set if the same subscripts, and only they, give the same element in both.
pub fn print_flag(out: &mut Printer, model: &Model, pair: &SameArrays) {
    let [(written, own), (read, theirs)] =
        [&pair.written, &pair.read].map(|it| (&model.arrays[it], &model.footprints[it]));
    let side = |pick: fn([Index; 2]) -> Index, own: &[Index], theirs: &[Index]| {
        own.iter().zip(theirs).map(|(own, theirs)| pick([own.clone(), theirs.clone()])).collect()
    };
    let (lower, upper) =
        (side(Index::least, &own.lower, &theirs.lower), side(Index::greatest, &own.upper, &theirs.upper));
    let mut test = own.is_used.clone()
        & theirs.is_used.clone()
        & Cond::all(
            written.strides.iter().zip(&read.strides).map(|(own, theirs)| Cond::equal(own.clone(), theirs.clone())),
        )
        & model.has_distinct_elements(written, &Footprint { lower, upper, ..own.clone() });
    if written.storage == Storage::RowPointers {
        // The test for overlap looks at each row.
        test = Cond::TRUE;
    } else if pair.needs_copy {
        let elements = Index::product(theirs.widths());
        test = test & Cond::less(theirs.last.clone() - theirs.first.clone(), elements * LEAST_DENSITY);
    }
    let (flag, [first, second]) = (names::integer(&flag(pair)), [&pair.written, &pair.read].map(|it| address(it)));
    out.line(format!("const long {flag} = {first} == {second} && ({});", out.cond(&test)));
}

/// Where the two are one, points the argument that is read at a copy. Returns the variable to free, and the C test
/// that there was memory.
pub fn print_copy(out: &mut Printer, model: &Model, pair: &SameArrays) -> (String, String) {
    let (array, copy) = (&model.arrays[&pair.read], names::array(&flag(pair)));
    let (first, last) = touched_span(array, &model.footprints[&pair.read], &model.footprint_elements(&pair.read));
    let in_bytes = |count: Index| out.index(&(count * array.element.bytes()));
    let (skipped, bytes) = (in_bytes(first.clone()), in_bytes(last - first + 1));
    let (is_same, name) = (names::integer(&flag(pair)), names::array(&pair.read));
    out.line(format!("void *{copy} = {is_same} ? __builtin_malloc({bytes}) : 0;"));
    out.line(format!("if ({copy}) {{"));
    out.line(format!("__builtin_memcpy({copy}, (const char *){name} + ({skipped}), {bytes});"));
    out.line(format!(
        "{name} = ({})((unsigned long){copy} - ({skipped}));",
        pointer_type(array, array.element.c_name(), false)
    ));
    out.line("}");
    let has_memory = format!("({copy} || !{is_same})");
    (copy, has_memory)
}
