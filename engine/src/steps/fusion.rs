//! Steps that merge and split loops.

use super::{Selection, require_plain};
use crate::math::Name;
use crate::schedule::Loop;
use crate::{Result, refuse};

impl Selection<'_> {
    /// `for i: A; for p: B` ⇒ `for i: {A; B}`, for neighbouring loops with any of the names.
    pub(super) fn fuse(&mut self, names: &[Name]) -> Result<()> {
        let before = self.loop_count();
        let mut fused: Vec<(usize, usize)> = Vec::new();
        for at in self.chosen.clone() {
            let leaf = &self.schedule.leaves[at];
            fused.extend(leaf.loops.iter().position(|each| names.contains(&each.name)).map(|depth| (at, depth)));
        }
        let loops: Vec<Loop> =
            fused.iter().map(|(at, depth)| self.schedule.leaves[*at].loops[*depth].clone()).collect();
        loops.iter().try_for_each(require_plain)?;
        let Some(first) = loops.first() else { return Ok(()) };
        let extent = loops.iter().map(|each| each.extent).try_fold(0, |widest, extent| Some(widest.max(extent?)));
        for (at, depth) in fused {
            let leaf = &mut self.schedule.leaves[at];
            // An inner loop that has the fused loop's name takes the name that is given up.
            let own = leaf.loops[depth].name.clone();
            leaf.rename_loops(&|name| match name {
                _ if *name == own => first.name.clone(),
                _ if *name == first.name => own.clone(),
                _ => name.clone(),
            });
            leaf.loops[depth] = Loop { extent, role: leaf.loops[depth].role.clone(), ..first.clone() };
        }
        if self.loop_count() == before {
            refuse!("no two of these loops are next to each other; fuse the loops around them first");
        }
        Ok(())
    }

    fn loop_count(&self) -> usize {
        let new_loops = |at: usize| {
            self.schedule.leaves[at].loops.len()
                - at.checked_sub(1).map_or(0, |last| self.schedule.shared_depth(last..at + 1))
        };
        self.schedule.all().map(new_loops).sum()
    }

    /// `for i: {A; B}` ⇒ `for i: A; for i: B`. If only some statements in the loop are chosen, they leave it together;
    /// otherwise each statement or loop directly in it gets a copy.
    pub(super) fn distribute(&mut self, name: &str) -> Result<()> {
        let (before, mut serial) = (self.schedule.clone(), self.schedule.unused_serial());
        for at in self.chosen.clone() {
            let Some(depth) = before.leaves[at].position(name) else { continue };
            let shares = |other: usize, depth: usize| before.shared_depth(at.min(other)..at.max(other) + 1) > depth;
            let is_whole = before.all().filter(|other| shares(*other, depth)).all(|other| self.chosen.contains(&other));
            if at == 0 || !shares(at - 1, depth + usize::from(is_whole)) {
                serial += 1;
            }
            self.schedule.leaves[at].loops[depth].serial = serial;
        }
        Ok(())
    }
}
