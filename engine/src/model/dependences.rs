//! Pairs of statement instances that touch the same element, at least one of them to write it.
//!
//! All such pairs count, not only those between which a value flows, so a schedule that keeps them needs no more
//! storage. Storage that would only be in the way has been privatised before.

use super::{Model, Statement, element_names};
use crate::ir::{Reduction, Reference};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution};
use serde::Serialize;
use std::rc::Rc;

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
        let order = first.precedes(second, 0, source < sink);
        let later_references = if order.is_false() { Vec::new() } else { second.references() };
        let mut conflicts: Vec<(Dependence, Vec<Cond>, Vec<Name>)> = Vec::new();
        for early in first.references() {
            for late in later_references.iter().filter(|late| late.access.array == early.access.array) {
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
                        Dependence { array: array.clone(), kind, reduction, pairs: Cond::FALSE },
                        Vec::new(),
                        Vec::new(),
                    ));
                    conflicts.len() - 1
                });
                conflicts[at].1.push(conflict);
                conflicts[at].2.extend(early.inner.iter().cloned().chain(late.inner.iter().map(|name| primed(name))));
            }
        }
        let instances = first.domain.clone() & second.domain.substitute(&priming(&second.counters));
        let solve = |(dependence, conflicts, inner): (Dependence, Vec<Cond>, Vec<Name>)| {
            let pairs = Set::new(&(instances.clone() & Cond::any(conflicts))).exists(&inner).and(&order);
            (!pairs.is_empty()).then(|| Dependence { pairs: pairs.coalesce().to_cond(), ..dependence })
        };
        conflicts.into_iter().filter_map(solve).collect()
    }
}
