//! Arguments that may be the very same array, as in `axpy(x, x, p)`.
//!
//! If the original never reads through one argument what it has written through the other, it computes the same as if
//! the first were a copy made on entry. The model, in which the two are apart, is then right as it is.

use super::dependences::priming;
use super::{Contents, Model, Role, Statement};
use crate::ir::{Array, Reference, Stmt, Storage};
use crate::isl::Set;
use crate::math::Name;

/// With more pairs of references than this, two arguments are not examined.
const MOST_PAIRS: usize = 64;

#[derive(Clone)]
pub struct SameArrays {
    pub written: Name,
    pub read: Name,
    /// Otherwise each element is read only by the assignment that overwrites it, so no schedule can change their order.
    pub needs_copy: bool,
}

/// A reference, with the position of its statement.
type Use = (usize, Reference);

impl Model {
    pub fn same_arrays(&self) -> &[SameArrays] {
        self.same_arrays.get_or_init(|| {
            let candidates = || self.arrays.values().filter_map(|array| Some((array, self.plain_contents(array)?)));
            let mut all = Vec::new();
            for (written, own) in candidates().filter(|(array, _)| self.writes(&array.name)) {
                for (read, theirs) in candidates().filter(|(array, _)| !self.writes(&array.name)) {
                    let is_alike = written.element == read.element
                        && written.rank() == read.rank()
                        && written.storage == read.storage;
                    if is_alike && !(own.is_own_object && theirs.is_own_object) {
                        all.extend(self.as_same(&written.name, &read.name));
                    }
                }
            }
            all
        })
    }

    /// For a model that was rewritten from `original`: keeps only the pairs for which both compute as if on a copy.
    pub fn limit_same_arrays(&mut self, original: &Model) {
        let is_original = |pair: &&SameArrays| {
            original.same_arrays().iter().any(|it| it.written == pair.written && it.read == pair.read)
        };
        self.same_arrays = Vec::from_iter(self.same_arrays().iter().filter(is_original).cloned()).into();
    }

    /// Those of an argument that another may point into, and whose accesses the model has as the original makes them.
    fn plain_contents(&self, array: &Array) -> Option<&Contents> {
        let Role::Array(contents) = &self.argument(&array.name)?.role else { return None };
        let is_privatized = self.arrays.values().any(|other| other.origin == array.name && other.name != array.name);
        let is_plain = array.is_outside() && array.rank() > 0 && array.limits.is_empty();
        let is_open = contents.is_reachable && !contents.is_restrict && self.overhang(&array.name) == 0;
        (is_plain && is_open && !is_privatized && self.inspector.is_none()).then_some(contents)
    }

    fn as_same(&self, written: &Name, read: &Name) -> Option<SameArrays> {
        let uses = |name: &Name, writes: bool| -> Vec<Use> {
            let all = self
                .statements
                .iter()
                .enumerate()
                .flat_map(|(at, it)| it.references().into_iter().map(move |own| (at, own)));
            all.filter(|(_, own)| own.access.array == *name && own.writes == writes).collect()
        };
        let (writes, reads) = (uses(written, true), uses(read, false));
        let pairs = || writes.iter().flat_map(|write| reads.iter().map(move |read| (write, read)));
        if !(1..=MOST_PAIRS).contains(&pairs().count()) || pairs().any(|(write, read)| self.may_precede(write, read)) {
            return None;
        }
        let needs_copy =
            self.arrays[read].element.is_complex() || pairs().any(|(write, read)| self.may_precede(read, write));
        // Rows are not copied, and only those that are written are tested for overlap.
        let is_covered = || self.footprint_elements(read).is_subset(&self.footprint_elements(written));
        if self.arrays[read].storage == Storage::RowPointers && (needs_copy || !is_covered()) {
            return None;
        }
        // A copy must not reach where tests on data keep the original from reading.
        if needs_copy && !reads.iter().all(|(_, read)| read.is_sure()) {
            return None;
        }
        Some(SameArrays { written: written.clone(), read: read.clone(), needs_copy })
    }

    /// Whether `first` may come before `second` at the same subscripts, other than within one assignment.
    fn may_precede(&self, (source, first): &Use, (sink, second): &Use) -> bool {
        let (own, theirs): (&Statement, &Statement) = (&self.statements[*source], &self.statements[*sink]);
        let wins_tie = source < sink || (source == sink && !matches!(own.body[..], [Stmt::Assign { .. }]));
        let later = theirs.touches(second).substitute(&priming(theirs.counters.iter().chain(&second.inner)));
        !Set::new(&(own.touches(first) & later & own.precedes(theirs, 0, wins_tie))).is_empty()
    }
}
