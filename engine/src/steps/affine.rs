//! Steps that reorder loops or change their variables.

use super::{Selection, require_plain};
use crate::math::{Index, Name, Substitution};
use crate::{Result, refuse};

const MAX_SHIFT: u64 = 1 << 20;

impl Selection<'_> {
    /// `for i, for j` ⇒ `for j, for i`. The named loops take each other's places, and the others keep theirs.
    pub(super) fn permute(&mut self, order: &[Name]) -> Result<()> {
        if let Some(twice) = order.iter().enumerate().find_map(|(at, name)| order[..at].contains(name).then_some(name))
        {
            refuse!("the loop `{twice}` is named twice");
        }
        for leaf in self.leaves() {
            let sources: Vec<usize> = order.iter().filter_map(|name| leaf.position(name)).collect();
            let (mut slots, before) = (sources.clone(), leaf.loops.clone());
            slots.sort();
            slots.into_iter().zip(sources).for_each(|(slot, source)| leaf.loops[slot] = before[source].clone());
        }
        Ok(())
    }

    /// `for t, for i: S(t, i)` ⇒ `for t, for i: S(t, i - factor * t)`.
    pub(super) fn skew(&mut self, name: &str, by: &str, factor: i64) -> Result<()> {
        if name == by || factor.unsigned_abs() > MAX_SHIFT {
            refuse!("a loop is skewed by another loop, with a factor of at most {MAX_SHIFT}");
        }
        self.chosen.retain(|at| self.schedule.leaves[*at].position(by).is_some());
        self.redefine(name, Index::var(name) - Index::var(by) * factor)
    }

    /// `for i: S(i)` ⇒ `for i: S(i - by)`.
    pub(super) fn shift(&mut self, name: &str, by: i64) -> Result<()> {
        if by.unsigned_abs() > MAX_SHIFT {
            refuse!("a shift is at most {MAX_SHIFT}");
        }
        self.redefine(name, Index::var(name) - by)
    }

    /// `for i: S(i)` ⇒ `for i: S(-i)`.
    pub(super) fn reverse(&mut self, name: &str) -> Result<()> {
        self.redefine(name, -Index::var(name))
    }

    fn redefine(&mut self, name: &str, old_value: Index) -> Result<()> {
        self.each_with(name, |leaf, at| {
            require_plain(&leaf.loops[at])?;
            leaf.substitute(&Substitution::from([(name.to_owned(), old_value.clone())]));
            Ok(())
        })?;
        // Statements that share the loop and are not chosen must go on sharing it.
        let changed: Vec<_> = self.leaves().filter_map(|leaf| Some(leaf.loops[leaf.position(name)?].clone())).collect();
        let all = self.schedule.leaves.iter_mut().flat_map(|leaf| &mut leaf.loops);
        all.filter(|each| changed.contains(each)).for_each(|each| each.extent = None);
        Ok(())
    }
}
