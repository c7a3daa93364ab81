//! Which elements of an array a region touches, reads before writing, or surely writes.

use super::dependences::priming;
use super::{Model, Statement, primed};
use crate::ir::{Array, Reference, Storage, is_set_first};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The bounding box of a set of elements, as functions of the sizes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    /// The rest means nothing unless this holds.
    pub is_used: Cond,
    pub lower: Vec<Index>,
    pub upper: Vec<Index>,
    /// The offsets of the box's first and last corner.
    pub first: Index,
    pub last: Index,
}

/// The variables that stand for the subscripts in a set of elements.
pub fn element_names(rank: usize) -> Vec<Name> {
    (0..rank).map(|dimension| format!("#{dimension}")).collect()
}

impl Footprint {
    pub fn of(elements: &Set, array: &Array) -> Footprint {
        let names = element_names(array.rank());
        let (lower, upper): (Vec<Index>, Vec<Index>) =
            names.iter().map(|name| elements.range(&Index::var(name), &names)).unzip();
        let (first, last) = (array.offset(lower.clone()), array.offset(upper.clone()));
        Footprint { is_used: elements.exists(&names).coalesce().to_cond(), lower, upper, first, last }
    }

    pub fn widths(&self) -> Vec<Index> {
        self.upper.iter().zip(&self.lower).map(|(high, low)| high.clone() - low.clone() + 1).collect()
    }

    /// `array` with the strides that would hold the box densely.
    pub fn dense(&self, array: &Array) -> Array {
        Array { strides: Array::dense(&self.widths()).0, storage: Storage::Outside, ..array.clone() }
    }

    pub fn contains(&self, element: impl IntoIterator<Item = Index>) -> Cond {
        let sides = self.lower.iter().zip(&self.upper);
        Cond::all(element.into_iter().zip(sides).map(|(at, (low, high))| Cond::between(low.clone(), at, high.clone())))
    }
}

impl Model {
    fn touched_by(&self, statement: &Statement, reference: &Reference) -> Set {
        let (array, names) = (&self.arrays[&reference.access.array], element_names(reference.access.subscripts.len()));
        let by_data = array.limits.iter().filter(|(at, _)| reference.access.subscripts[**at].as_affine().is_none());
        let limits = by_data.map(|(at, (low, high))| Cond::between(low.clone(), Index::var(&names[*at]), high.clone()));
        Set::new(&(statement.touches(reference) & Cond::all(limits)))
    }

    /// The elements of `array` that the references accepted by `pick` may touch.
    pub fn elements(&self, array: &str, pick: impl Fn(&Reference) -> bool) -> Set {
        Set::union_of(self.statements.iter().flat_map(|statement| {
            let picked = statement.references().into_iter().filter(|it| it.access.array == array && pick(it));
            picked
                .map(|it| self.touched_by(statement, &it).exists(statement.counters.iter().chain(&it.inner)))
                .collect::<Vec<_>>()
        }))
    }

    /// The elements of an argument that the original may touch.
    pub fn footprint_elements(&self, array: &str) -> Set {
        self.touched[array].clone()
    }

    /// Whether the region may read what `array` holds on entry.
    pub fn is_live_in(&self, array: &str) -> bool {
        self.has_exposed_read(array, 0..self.statements.len(), 0)
    }

    /// Whether a read of `array` among `statements` may see a value that none of them has written in the same
    /// iteration of the `depth` outermost loops.
    pub fn has_exposed_read(&self, array: &str, statements: Range<usize>, depth: usize) -> bool {
        let uses: Vec<(usize, Reference)> = statements
            .flat_map(|at| self.statements[at].references().into_iter().map(move |reference| (at, reference)))
            .filter(|(_, reference)| reference.access.array == array)
            .collect();
        // Under a test on data no write is sure, and yet it may come before each read in its statement.
        let is_set_in_statement = |at: usize, read: &Reference| {
            let is_fixed = read.access.affine().is_some() && !read.inner.iter().any(|it| read.access.mentions(it));
            is_fixed
                && uses.iter().all(|(other, reference)| *other != at || reference.access == read.access)
                && is_set_first(&self.statements[at].body, array)
        };
        let mut reads = uses.iter().enumerate().filter(|(_, (at, it))| !it.writes && !is_set_in_statement(*at, it));
        reads.any(|(position, (reader, read))| {
            let sink = &self.statements[*reader];
            let own: Vec<Name> = sink.counters.iter().chain(&read.inner).cloned().collect();
            let mut exposed = Set::new(&self.touched_by(sink, read).to_cond().substitute(&priming(&own)));
            let writes = uses.iter().enumerate().filter(|(_, (_, write))| write.surely_writes());
            for (write_position, (writer, write)) in writes {
                let source = &self.statements[*writer];
                let comes_first = write_position < position && (writer != reader || write.inner.is_empty());
                let covers = source.touches(write) & source.precedes(sink, depth, comes_first);
                exposed = exposed.subtract(&Set::new(&covers).exists(source.counters.iter().chain(&write.inner)));
                if exposed.is_empty() {
                    return false;
                }
            }
            !exposed.is_empty()
        })
    }

    /// The elements of `array` that `statements` may write, with the iteration of the `depth` outermost loops.
    pub(super) fn written_in_iteration(
        &self,
        array: &str,
        statements: Range<usize>,
        depth: usize,
        surely: bool,
    ) -> Set {
        Set::union_of(self.statements[statements].iter().flat_map(|statement| {
            let writes = statement
                .references()
                .into_iter()
                .filter(|it| it.access.array == array && it.writes && (!surely || it.surely_writes()));
            writes
                .map(|it| self.touched_by(statement, &it).exists(statement.counters[depth..].iter().chain(&it.inner)))
                .collect::<Vec<_>>()
        }))
    }
}

/// Of `writes`, over `counters` and an element, those that a later iteration of the loops from `from` on repeats.
pub(super) fn overwritten(writes: &Set, around: &Statement, from: usize) -> Set {
    let later = writes.to_cond().substitute(&priming(&around.counters)) & around.precedes(around, from, false);
    writes.intersect(&Set::new(&later).exists(&around.counters.iter().map(|name| primed(name)).collect::<Vec<_>>()))
}
