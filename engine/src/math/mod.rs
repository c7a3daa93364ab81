//! Integer expressions and conditions over named variables, as plain data.
//!
//! Sizes, loop counters and the loops of a schedule are all just names. Substitution and arithmetic happen here;
//! questions that need integer programming go to the module `isl`.

mod condition;
mod graph;
mod index;

pub use condition::Cond;
pub use graph::components;
pub use index::{Atom, Index, gcd};

use std::collections::{BTreeMap, BTreeSet};

pub type Name = String;
pub type Names = BTreeSet<Name>;
pub type Substitution = BTreeMap<Name, Index>;
pub type Values = BTreeMap<Name, i64>;

/// `base`, or `base` with the lowest number from 2 up that makes it free.
pub fn fresh_name(base: &str, taken: impl Fn(&str) -> bool) -> Name {
    let numbered = (2..).map(|number| format!("{base}{number}"));
    std::iter::once(base.to_owned()).chain(numbered).find(|name| !taken(name)).expect("the numbers do not run out")
}
