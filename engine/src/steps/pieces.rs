//! Steps that split statements into pieces, and reorder them.

use super::Selection;
use crate::isl::{self, Set};
use crate::math::{Cond, Index};
use crate::schedule::Leaf;
use crate::{Error, Result, refuse};

const MAX_PEELED: u64 = 64;
const MAX_PIECES: usize = 1000;

pub fn check_peeled(count: i64) -> Result<()> {
    if count.unsigned_abs() > MAX_PEELED {
        refuse!("at most {MAX_PEELED} iterations can be peeled");
    }
    Ok(())
}

impl Selection<'_> {
    /// `for i: S(i)` ⇒ `for i: {if (test) Sa(i); if (!test) Sb(i)}`. A statement that is all on one side stays whole.
    pub(super) fn split(&mut self, text: &str) -> Result<()> {
        self.split_by(&isl::read_condition(text)?)
    }

    /// `for i: S(i)` ⇒ `for i: if (first) Sa(i); for i: if (!first) Sb(i)`.
    pub(super) fn cut(&mut self, name: &str, first: &Cond) -> Result<()> {
        for (leaves, depth) in self.loops_called(name) {
            let (before, serial, model) = (self.schedule.leaves.len(), self.schedule.unused_serial(), self.model);
            self.within(leaves.clone()).split_by(first)?;
            let end = leaves.end + self.schedule.leaves.len() - before;
            let pieces = &mut self.schedule.leaves[leaves.start..end];
            for piece in pieces.iter_mut().filter(|it| !Set::new(&it.domain(model)).implies(first)) {
                piece.loops[depth].serial = serial;
            }
            pieces.sort_by_key(|piece| piece.loops[depth].serial == serial);
        }
        Ok(())
    }

    /// `for i from a: S(i)` ⇒ `Sa(a); for i from a + 1: Sb(i)`, `count` times; from the other end if that is negative.
    pub(super) fn peel(&mut self, name: &str, count: i64) -> Result<()> {
        check_peeled(count)?;
        let var = Index::var(name);
        for (mut rest, depth) in self.loops_called(name) {
            for _ in 0..count.abs() {
                let values = self.schedule.values_of(self.model, rest.clone(), depth);
                let (low, high) = values.range(&var, [&name.to_owned()]);
                let first = if count > 0 { Cond::at_most(var.clone(), low) } else { Cond::less(var.clone(), high) };
                let before = self.schedule.leaves.len();
                self.within(rest.clone()).cut(name, &first)?;
                let last = rest.end + self.schedule.leaves.len() - before - 1;
                rest = self.schedule.sharing(if count > 0 { last } else { rest.start }, depth + 1);
            }
        }
        Ok(())
    }

    fn split_by(&mut self, test: &Cond) -> Result<()> {
        let model = self.model;
        let loops: Vec<String> = self.leaves().flat_map(|leaf| leaf.names()).collect();
        let named: Vec<String> = test.vars().into_iter().filter(|name| !model.is_size(name)).collect();
        if let Some(name) = named.iter().find(|name| !loops.contains(name)) {
            return Err(Error::unknown("loop or size", name, &loops));
        }
        for at in self.chosen.iter().rev().copied() {
            let whole = &self.schedule.leaves[at];
            let pieces = [("a", test.clone()), ("b", !test.clone())].map(|(letter, side)| Leaf {
                name: whole.name.clone() + letter,
                constraints: whole.constraints.clone() & side,
                ..whole.clone()
            });
            let has_loops = named.iter().all(|name| whole.position(name).is_some());
            if has_loops && pieces.iter().all(|piece| !Set::new(&piece.domain(model)).is_empty()) {
                self.schedule.leaves.splice(at..=at, pieces);
            }
        }
        if self.schedule.leaves.len() > MAX_PIECES {
            refuse!("a region has at most {MAX_PIECES} statements and pieces");
        }
        Ok(())
    }

    /// `A; B` ⇒ `B; A`. The named statements take each other's places, with their loops.
    pub(super) fn order(&mut self, names: &[String]) -> Result<()> {
        let rank = |leaf: &Leaf| names.iter().position(|name| leaf.is_called(name));
        let mut named: Vec<Leaf> = self.leaves().filter(|leaf| rank(leaf).is_some()).map(|leaf| leaf.clone()).collect();
        named.sort_by_key(rank);
        self.leaves().filter(|leaf| rank(leaf).is_some()).zip(named).for_each(|(place, leaf)| *place = leaf);
        Ok(())
    }
}
