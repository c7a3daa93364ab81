//! A rough count of what a block does, which generated code can evaluate before it starts threads.

use super::{Stmt, for_each_stmt};
use crate::math::{Atom, Index, Name};

/// Stands for the iterations of a loop whose bounds are not known outside, or depend on data.
const UNKNOWN_TRIPS: i64 = 256;

/// Factors whose product is the number of assignments that the deepest nest in `block` makes.
pub fn work(block: &[Stmt]) -> Vec<Index> {
    factors(block, &[])
}

fn factors(block: &[Stmt], inner: &[&Name]) -> Vec<Index> {
    let mut assignments = 0;
    for_each_stmt(block, &mut |stmt| assignments += i64::from(matches!(stmt, Stmt::Assign { .. })));
    let of = |stmt: &Stmt| match stmt {
        Stmt::For(each) => {
            let is_known = |bound: &&Index| !inner.iter().any(|name| bound.mentions(name));
            let known = |bound: &Index| -> Vec<Index> {
                let parts = if let Some(Atom::Min(all) | Atom::Max(all)) = bound.as_atom() {
                    all
                } else {
                    std::slice::from_ref(bound)
                };
                parts.iter().filter(is_known).cloned().collect()
            };
            let trips = match (known(&each.lower), known(&each.upper)) {
                (lower, upper) if lower.is_empty() || upper.is_empty() => {
                    each.constant_trips().unwrap_or(UNKNOWN_TRIPS).into()
                }
                (lower, upper) => Index::least(upper) - Index::greatest(lower) + 1,
            };
            [vec![trips], factors(&each.body, &[inner, &[&each.var]].concat())].concat()
        }
        Stmt::While { body, .. } => [vec![UNKNOWN_TRIPS.into()], factors(body, inner)].concat(),
        _ => {
            stmt.blocks().into_iter().rev().map(|block| factors(block, inner)).max_by_key(Vec::len).unwrap_or_default()
        }
    };
    block
        .iter()
        .rev()
        .map(of)
        .filter(|factors| factors.len() > 1)
        .max_by_key(Vec::len)
        .unwrap_or(vec![assignments.into()])
}
