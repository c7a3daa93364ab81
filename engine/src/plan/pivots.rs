//! Splits off the row and the column that all iterations of a nest read, as in `p[i][j] = f(p[i][k], p[k][j])`.
//!
//! Those few iterations are all that keeps the others from running at once.

use super::{Nest, Planner};
use crate::math::{Cond, Index, Name};
use crate::recipe::Action;

const MAX_PIECES: usize = 27;

impl Planner<'_> {
    /// The loops of the nest, each with a value at which the lead writes what it reads in all their iterations.
    fn pivots(&self, nest: &Nest) -> Vec<(Name, Index)> {
        let (lead, mut pivots) = (self.lead(nest), Vec::new());
        let Some(target) = &lead.target else { return pivots };
        for (read, _) in lead.accesses.iter().filter(|(access, _)| access.array == target.array) {
            for (own, theirs) in target.affine().unwrap_or_default().iter().zip(read.affine().unwrap_or_default()) {
                let is_outer = !lead.loops.iter().any(|name| theirs.mentions(name));
                let pivot = own
                    .as_var()
                    .filter(|name| is_outer && lead.loops.contains(name))
                    .map(|name| (name.clone(), theirs));
                pivots.extend(pivot.filter(|pivot| !pivots.contains(pivot)));
            }
        }
        pivots
    }

    /// Splits a nest at its pivots, and orders the pieces in as few groups as their dependences allow. Returns the
    /// groups, in each of which no piece depends on another; `None`, having changed nothing, if there is no such order.
    pub(super) fn split_at_pivots(&mut self, nest: &Nest) -> Option<Vec<Nest>> {
        let (mut next, mut pieces, depth) = (self.clone(), nest.leaves.clone(), nest.depth);
        let (pivots, loops) = (self.pivots(nest), self.shared_loops(nest));
        (self.plan.split && self.leaves(nest).iter().all(|leaf| leaf.loops.len() == depth + loops.len()))
            .then_some(())?;
        for (name, value) in &pivots {
            for test in [Cond::less(Index::var(name), value.clone()), Cond::at_most(Index::var(name), value.clone())] {
                next.apply(pieces.clone(), Action::Split(test.to_string()))?;
                pieces.end = nest.leaves.end + next.schedule.leaves.len() - self.schedule.leaves.len();
            }
        }
        (nest.leaves.len() + 1..=MAX_PIECES).contains(&pieces.len()).then_some(())?;
        let waits = |late: usize, early: usize| late != early && !next.can_precede(late, early, depth);
        let waits: Vec<Vec<usize>> =
            pieces.clone().map(|late| pieces.clone().filter(|early| waits(late, *early)).collect()).collect();
        let (mut done, mut groups): (Vec<usize>, Vec<Nest>) = (Vec::new(), Vec::new());
        while done.len() < pieces.len() {
            let is_ready =
                |at: &usize| !done.contains(at) && waits[at - pieces.start].iter().all(|early| done.contains(early));
            let (start, ready) = (pieces.start + done.len(), pieces.clone().filter(is_ready).collect::<Vec<_>>());
            groups.push((!ready.is_empty()).then_some(Nest { leaves: start..start + ready.len(), depth })?);
            done.extend(ready);
        }
        let order = done.iter().map(|at| next.schedule.leaves[*at].name.clone()).collect();
        next.apply(pieces.clone(), Action::Order(order))?;
        for group in &groups[1..] {
            next.apply(group.leaves.start..pieces.end, Action::Distribute(loops[0].clone()))?;
        }
        groups.iter().for_each(|group| next.line_up(group, &loops));
        next.is_legal(&Nest { leaves: pieces, depth }).then(|| *self = next).map(|()| groups)
    }

    /// Puts the free loop of a row and that of a column under one name, so that they need no box around both.
    fn line_up(&mut self, group: &Nest, loops: &[Name]) {
        let [outer, inner] = loops else { return };
        let alone = |at: usize| self.lead(&Nest::leaf(at, group.depth));
        let shapes: Vec<[bool; 2]> =
            group.leaves.clone().map(|at| [outer, inner].map(|name| alone(at).is_fixed(name))).collect();
        if shapes.contains(&[false, false]) || !shapes.contains(&[true, false]) || !shapes.contains(&[false, true]) {
            return;
        }
        let columns =
            || group.leaves.clone().zip(&shapes).filter(|(_, shape)| **shape == [false, true]).map(|(at, _)| at);
        let mut next = self.clone();
        next.apply(columns(), Action::Permute(vec![inner.clone(), outer.clone()]));
        for names in [vec![outer.clone(), inner.clone()], vec![inner.clone(), outer.clone()]] {
            let shared = next.shared_loops(group);
            next.apply(
                group.leaves.clone(),
                Action::Fuse(names.into_iter().filter(|name| !shared.contains(name)).collect()),
            );
        }
        if next.shared_loops(group).len() == 2 {
            *self = next;
        }
    }
}
