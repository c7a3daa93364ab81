//! Tells from subscripts alone that two accesses are to different memory. The C compiler cannot, since it does not know
//! that rows are apart.

use crate::ir::{Expr, Reference};
use crate::isl::Set;
use crate::math::Cond;

fn always_differ(first: &Expr, second: &Expr) -> bool {
    let (Some(first), Some(second)) = (first.as_affine(), second.as_affine()) else { return false };
    let difference = first.clone() - second.clone();
    match difference.as_constant() {
        Some(constant) => constant != 0,
        // As `t % 2` and `(t + 1) % 2` do.
        None => !difference.is_linear() && Set::new(&Cond::equal(difference, 0)).is_empty(),
    }
}

/// Whether they stay in different arrays or rows all through the loop `var` that they are in. A row is all that the last
/// subscript reaches.
pub fn are_in_different_rows(first: &Reference, second: &Reference, var: &str) -> bool {
    if first.access.array != second.access.array {
        return true;
    }
    let is_fixed = |at: &Expr| !at.mentions(var) && !first.inner.iter().chain(&second.inner).any(|it| at.mentions(it));
    let mut outer = first.access.subscripts.iter().zip(&second.access.subscripts).rev().skip(1);
    outer.any(|(own, other)| is_fixed(own) && is_fixed(other) && always_differ(own, other))
}
