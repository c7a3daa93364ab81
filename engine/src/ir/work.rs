//! A rough count of what a block does, which generated code can evaluate before it starts threads.

use super::{Stmt, for_each_stmt};
use crate::math::{Index, Name, Values};

/// What sizes, and the variables of the loops outside, are taken to be when nests are compared.
const TYPICAL_SIZE: i64 = 1001;
const TYPICAL_COUNTER: i64 = 1;
/// Stands for the iterations of a loop that depend on data.
const UNKNOWN_TRIPS: i64 = 16;

/// Factors whose product is about the number of assignments that the busiest nest in `block` makes. They mention only
/// sizes and the loops `outer`.
pub fn work(block: &[Stmt], outer: &[Name]) -> Vec<Index> {
    let typical = |value: &Index, inner: &Values| {
        let usual = |name: &str| if outer.iter().any(|own| own == name) { TYPICAL_COUNTER } else { TYPICAL_SIZE };
        value.map_vars(&|name| Some(inner.get(name).copied().unwrap_or(usual(name)).into())).constant()
    };
    busiest(block, &Values::new(), &typical).1
}

/// The typical product, and its factors. `inner` has a value in the middle of each loop so far.
fn busiest(block: &[Stmt], inner: &Values, typical: &dyn Fn(&Index, &Values) -> i64) -> (f64, Vec<Index>) {
    let repeated = |count: i64, trips: Index, (product, factors): (f64, Vec<Index>)| {
        (product * count as f64, [vec![trips], factors].concat())
    };
    let of = |stmt: &Stmt| match stmt {
        Stmt::For(each) => {
            let (first, trips) = (typical(&each.lower, inner), each.trips());
            let count = typical(&trips, inner).max(1);
            let inside =
                inner.clone().into_iter().chain([(each.var.clone(), first.saturating_add(count / 2))]).collect();
            let is_known = !inner.keys().any(|name| trips.mentions(name));
            repeated(
                count,
                if is_known { Index::greatest([trips, 1.into()]) } else { count.into() },
                busiest(&each.body, &inside, typical),
            )
        }
        Stmt::While { body, .. } => repeated(UNKNOWN_TRIPS, UNKNOWN_TRIPS.into(), busiest(body, inner, typical)),
        _ => most(stmt.blocks().into_iter().map(|block| busiest(block, inner, typical))),
    };
    let mut assignments = 0;
    for_each_stmt(block, &mut |stmt| assignments += i64::from(matches!(stmt, Stmt::Assign { .. })));
    most(block.iter().map(of).chain([(assignments as f64, vec![assignments.into()])]))
}

fn most(all: impl Iterator<Item = (f64, Vec<Index>)>) -> (f64, Vec<Index>) {
    all.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}
