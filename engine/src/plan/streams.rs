//! Fuses neighbouring nests that each read all of one array once, so that it comes from memory only once.

use super::{Nest, Planner};
use crate::ir::Access;
use crate::math::Name;
use crate::recipe::Action;
use crate::schedule::Leaf;

impl Planner<'_> {
    /// The accesses of a leaf that have a different element in each iteration, if it has several loops.
    pub(super) fn streams(&self, leaf: &Leaf) -> Vec<Access> {
        let is_stream = |access: &Access| {
            self.plan.fuse && leaf.loops.len() > 1 && leaf.loops.iter().all(|it| access.mentions(&it.name))
        };
        leaf.references(self.rules.model).into_iter().map(|it| it.access).filter(is_stream).collect()
    }

    /// Returns the outermost nests afterwards.
    pub(super) fn fuse_streams(&mut self, nests: Vec<Nest>) -> Vec<Nest> {
        let mut fused: Vec<Nest> = Vec::new();
        for nest in nests {
            match fused.last_mut() {
                Some(last) if last.leaves.end == nest.leaves.start && self.fuse_pair(last, &nest).is_some() => {
                    last.leaves.end = nest.leaves.end
                }
                _ => fused.push(nest),
            }
        }
        fused
    }

    fn fuse_pair(&mut self, first: &Nest, second: &Nest) -> Option<()> {
        let (both, leads) =
            (Nest { leaves: first.leaves.start..second.leaves.end, depth: 0 }, [first, second].map(|it| self.lead(it)));
        let loops =
            |access: &Access| access.affine()?.iter().map(|it| it.as_var().cloned()).collect::<Option<Vec<Name>>>();
        let theirs = self.streams(&leads[1].leaf);
        let in_both = |own: Access| Some((loops(&own)?, loops(theirs.iter().find(|it| it.array == own.array)?)?));
        let (order, names) = self.streams(&leads[0].leaf).into_iter().find_map(in_both)?;
        let is_perfect = |nest: &Nest| self.shared_loops(nest).len() == order.len();
        (is_perfect(first) && is_perfect(second) && leads.iter().any(|lead| !lead.accumulators.is_empty()))
            .then_some(())?;
        let mut next = self.clone();
        if names != order {
            next.apply(second.leaves.clone(), Action::Rename(names.into_iter().zip(order.clone()).collect()))?;
        }
        next.apply(both.leaves.clone(), Action::Permute(order.clone()))?;
        next.take(&both, vec![Action::Fuse(order[..1].to_vec())]).then_some(())?;
        order[1..].iter().all(|name| next.take(&both, vec![Action::Fuse(vec![name.clone()])]));
        *self = next;
        Some(())
    }
}
