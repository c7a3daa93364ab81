//! Pairs of statement instances that touch the same element, at least one of them to write it.
//!
//! All such pairs count, not only those between which a value flows, so a schedule that keeps them needs no more
//! storage. Storage that would only be in the way has been privatised before.

use super::{Model, Statement, element_names};
use crate::ir::{Access, Reduction, Reference};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution, gcd};
use serde::Serialize;
use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// Each takes isl some hundred operations, in every candidate.
const MAX_CONFLICTS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DependenceKind {
    Flow,
    Anti,
    Output,
}

pub struct Dependence {
    pub array: Name,
    pub kind: DependenceKind,
    /// Both sides accumulate with this operation, so their order matters only for rounding.
    pub reduction: Option<Reduction>,
    /// Over the counters of the source and the [`primed`] counters of the sink.
    pub pairs: Cond,
    /// A superset of `pairs` that ignores where the statements run, if it has far fewer alternatives.
    pub outline: Option<Cond>,
}

/// Statements of one pattern ask isl the same. By a conflict, the loops inside the statements and their order, this has
/// the pairs in that order, if there are any.
#[derive(Default)]
pub(super) struct Solutions(RefCell<HashMap<Question, Option<Cond>>>);

type Question = (Cond, Vec<Name>, Cond);

impl Solutions {
    fn pairs(&self, conflict: Cond, inner: &[Name], order: &Cond) -> Option<Cond> {
        let solve = |(conflict, inner, order): &Question| {
            let pairs = Set::new(conflict).exists(inner).and(order);
            (!pairs.is_empty()).then(|| pairs.coalesce().to_cond())
        };
        self.0.borrow_mut().entry((conflict, inner.to_vec(), order.clone())).or_insert_with_key(solve).clone()
    }
}

/// False if the constants and the strides of their subscripts keep them apart, as those of `a[2 * i]` and
/// `a[2 * j + 1]` do.
fn may_meet(first: &Access, second: &Access) -> bool {
    let may_be_equal = |own: &Index, theirs: &Index| {
        let (step, gap) = (gcd(own.content(), theirs.content()), own.constant() - theirs.constant());
        if step == 0 { gap == 0 } else { gap % step == 0 }
    };
    let mut subscripts = first.subscripts.iter().zip(&second.subscripts);
    first.array == second.array
        && subscripts
            .all(|(own, theirs)| own.as_affine().zip(theirs.as_affine()).is_none_or(|(a, b)| may_be_equal(a, b)))
}

/// Fails with the reason if finding all dependences among `statements` would take too long.
pub(super) fn check_conflicts(statements: &[Statement]) -> Result<(), String> {
    let mut by_array: BTreeMap<Name, Vec<(usize, Reference)>> = BTreeMap::new();
    for (at, statement) in statements.iter().enumerate() {
        statement
            .references()
            .into_iter()
            .for_each(|it| by_array.entry(it.access.array.clone()).or_default().push((at, it)));
    }
    let mut count = 0;
    for (array, uses) in &by_array {
        for (writer, write) in uses.iter().filter(|(_, it)| it.writes) {
            for (other, access) in uses.iter().filter(|(_, it)| may_meet(&write.access, &it.access)) {
                let may_precede = |a: usize, b: usize| a < b || statements[a].common_depth(&statements[b]) > 0;
                count += usize::from(may_precede(*writer, *other));
                count += usize::from(!access.writes && may_precede(*other, *writer));
            }
            if count > MAX_CONFLICTS {
                return Err(format!(
                    "over {MAX_CONFLICTS} pairs of accesses may touch the same element, as those to `{array}` do; \
                     write repeated statements as a loop, or split the loop and mark its parts"
                ));
            }
        }
    }
    Ok(())
}

pub fn primed(name: &str) -> Name {
    format!("{name}'")
}

pub fn priming<'a>(names: impl IntoIterator<Item = &'a Name>) -> Substitution {
    names.into_iter().map(|name| (name.clone(), Index::var(&primed(name)))).collect()
}

impl Statement {
    /// Holds where `reference` may touch the element named by [`element_names`].
    pub(super) fn touches(&self, reference: &Reference) -> Cond {
        let element = element_names(reference.access.subscripts.len());
        self.domain.clone() & reference.touches(element.iter().map(|name| Index::var(name)))
    }

    /// Holds where an instance of this statement comes before one of `sink`, with primed counters, in an iteration of
    /// the loops from depth `from` on. `wins_tie` says whether it does within one iteration of all common loops.
    pub(super) fn precedes(&self, sink: &Statement, from: usize, wins_tie: bool) -> Cond {
        let pair = |name: &Name| (Index::var(name), Index::var(&primed(name)));
        let equal_to = |depth: usize| {
            Cond::all(self.counters[..depth].iter().map(pair).map(|(own, theirs)| Cond::equal(own, theirs)))
        };
        let common = self.common_depth(sink);
        let carried = (from..common).map(|depth| {
            let (own, theirs) = pair(&self.counters[depth]);
            equal_to(depth) & Cond::less(own, theirs)
        });
        Cond::any(carried.chain((wins_tie && common >= from).then(|| equal_to(common))))
    }
}

impl Model {
    /// The dependences from instances of the statement `source` to later instances of `sink`.
    pub fn dependences(&self, source: usize, sink: usize) -> Rc<[Dependence]> {
        if let Some(known) = self.dependences.borrow().get(&[source, sink]) {
            return known.clone();
        }
        let found: Rc<[Dependence]> = self.find_dependences(source, sink).into();
        self.dependences.borrow_mut().insert([source, sink], found.clone());
        found
    }

    fn find_dependences(&self, source: usize, sink: usize) -> Vec<Dependence> {
        let (first, second) = (&self.statements[source], &self.statements[sink]);
        if source >= sink && first.common_depth(second) == 0 {
            return Vec::new();
        }
        let later_references = second.references();
        let mut conflicts: Vec<(Dependence, Vec<Cond>, Vec<Name>)> = Vec::new();
        for early in first.references() {
            for late in later_references.iter().filter(|late| may_meet(&early.access, &late.access)) {
                let kind = match (early.writes, late.writes) {
                    (true, false) => DependenceKind::Flow,
                    (false, true) => DependenceKind::Anti,
                    (true, true) => DependenceKind::Output,
                    (false, false) => continue,
                };
                let prime = priming(second.counters.iter().chain(&late.inner));
                let subscripts = early.access.subscripts.iter().zip(&late.access.subscripts);
                let same = subscripts.filter_map(|(own, theirs)| {
                    Some(Cond::equal(own.as_affine()?.clone(), theirs.as_affine()?.substitute(&prime)))
                });
                let conflict = Cond::all(same) & early.when.clone() & late.when.substitute(&prime);
                if conflict.is_false() {
                    continue;
                }
                let (array, reduction) =
                    (early.access.array.clone(), early.reduction.filter(|_| early.reduction == late.reduction));
                let is_alike = |it: &Dependence| it.array == array && it.kind == kind && it.reduction == reduction;
                let at = conflicts.iter().position(|(known, ..)| is_alike(known)).unwrap_or_else(|| {
                    conflicts.push((
                        Dependence { array: array.clone(), kind, reduction, pairs: Cond::FALSE, outline: None },
                        Vec::new(),
                        Vec::new(),
                    ));
                    conflicts.len() - 1
                });
                conflicts[at].1.push(conflict);
                conflicts[at].2.extend(early.inner.iter().cloned().chain(late.inner.iter().map(|name| primed(name))));
            }
        }
        let order = LazyCell::new(|| first.precedes(second, 0, source < sink));
        let instances = LazyCell::new(|| first.domain.clone() & second.domain.substitute(&priming(&second.counters)));
        let solve = |(dependence, conflicts, inner): (Dependence, Vec<Cond>, Vec<Name>)| {
            let conflict = Cond::any(conflicts);
            let pairs = self.solutions.pairs(instances.clone() & conflict.clone(), &inner, &order)?;
            let mut outline = None;
            if pairs.alternatives() > 2 && (first.domain.alternatives() > 1 || second.domain.alternatives() > 1) {
                outline = self.solutions.pairs(conflict, &inner, &order);
            }
            let outline = outline.filter(|it| 2 * it.alternatives() < pairs.alternatives());
            Some(Dependence { pairs, outline, ..dependence })
        };
        conflicts.into_iter().filter_map(solve).collect()
    }
}
