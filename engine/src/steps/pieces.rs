//! Steps that split statements into pieces, and reorder them.

use super::Selection;
use crate::isl::{self, Set};
use crate::schedule::Leaf;
use crate::{Error, Result, refuse};

const MAX_PIECES: usize = 1000;

impl Selection<'_> {
    /// `for i: S(i)` ⇒ `for i: {if (test) Sa(i); if (!test) Sb(i)}`. A statement that is all on one side stays whole.
    pub(super) fn split(&mut self, text: &str) -> Result<()> {
        let (test, model) = (isl::read_condition(text)?, self.model);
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
