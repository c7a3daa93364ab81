//! Splits a loop around several statements into as many loops as their dependences allow.

use super::{Nest, Planner};
use crate::ir::Storage;
use crate::math::{Name, components};
use crate::recipe::Action;
use crate::schedule::{Leaf, Schedule};
use std::ops::Range;

/// Sorting takes a test for each pair of statements.
const MAX_SORTED: usize = 10;

impl Planner<'_> {
    /// Splits the outermost loop of `nest` wherever that is legal, and no temporary of over `growing_rank` dimensions would grow.
    /// Neighbours for which `stays` holds are not parted.
    pub(super) fn distribute(
        &mut self,
        nest: &Nest,
        stays: impl Fn(&Leaf, &Leaf) -> bool,
        growing_rank: usize,
    ) -> Vec<Nest> {
        let mut sorted = self.clone();
        if sorted.sort_by_dependences(nest).is_some() {
            let parts = sorted.cut(nest, &stays, growing_rank);
            if sorted.is_legal(nest) {
                *self = sorted;
                return parts;
            }
        }
        self.cut(nest, &stays, growing_rank)
    }

    /// Moves each statement behind those that must precede it, if that changes their order.
    fn sort_by_dependences(&mut self, nest: &Nest) -> Option<()> {
        (3..=MAX_SORTED).contains(&nest.leaves.len()).then_some(())?;
        let must_precede = |early: usize, late: usize| !self.can_precede(late, early, nest.depth);
        let order = components(nest.leaves.clone().map(|at| vec![at]).collect(), must_precede).concat();
        let names = order.iter().map(|at| self.schedule.leaves[*at].name.clone()).collect();
        (!order.is_sorted()).then(|| self.apply(nest.leaves.clone(), Action::Order(names)))?
    }

    fn cut(&mut self, nest: &Nest, stays: impl Fn(&Leaf, &Leaf) -> bool, growing_rank: usize) -> Vec<Nest> {
        let name = self.schedule.leaves[nest.leaves.start].loops[nest.depth].name.clone();
        let mut whole = nest.clone();
        for cut in nest.leaves.clone().skip(1) {
            let temporaries = |leaves: Range<usize>| -> Vec<Name> {
                let references = self.schedule.leaves[leaves]
                    .iter()
                    .flat_map(|leaf| self.rules.model.statements[leaf.statement].references());
                references
                    .map(|it| it.access.array)
                    .filter(|array| self.rules.model.arrays[array].storage == Storage::Temporary)
                    .collect()
            };
            let (before, after) = (temporaries(whole.leaves.start..cut), temporaries(cut..nest.leaves.end));
            if !stays(&self.schedule.leaves[cut - 1], &self.schedule.leaves[cut])
                && !before
                    .iter()
                    .any(|array| after.contains(array) && self.rules.model.arrays[array].rank() > growing_rank)
                && self.can_cut(&whole, cut)
            {
                let step = self.after(
                    &Nest { leaves: 0..0, depth: 0 },
                    cut..nest.leaves.end,
                    vec![Action::Distribute(name.clone())],
                );
                step.into_iter().for_each(|(next, _)| *self = next);
                whole.leaves.start = cut;
            }
        }
        self.schedule
            .children(nest.leaves.clone(), nest.depth)
            .into_iter()
            .map(|leaves| Nest { leaves, depth: nest.depth })
            .collect()
    }

    /// Whether no dependence runs from the leaves after `cut` back to those before it, within the loops outside.
    fn can_cut(&self, nest: &Nest, cut: usize) -> bool {
        (nest.leaves.start..cut)
            .all(|early| (cut..nest.leaves.end).all(|late| self.can_precede(early, late, nest.depth)))
    }

    /// Whether all of the leaf `early` can run before the leaf `late`, in each iteration of their `depth` outer loops.
    pub(super) fn can_precede(&self, early: usize, late: usize, depth: usize) -> bool {
        let mut pair =
            Schedule { leaves: vec![self.schedule.leaves[early].clone(), self.schedule.leaves[late].clone()] };
        pair.leaves[1].loops.get_mut(depth).into_iter().for_each(|each| each.serial = self.schedule.unused_serial());
        self.rules.keeps_order(&pair, 1, 0)
    }
}
