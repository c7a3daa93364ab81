//! Nests that only compute temporaries for a later one, which reads them nearby. They run in that one's tiles.

use super::{Carries, Lead, Nest, Planner};
use crate::ir::Reference;
use crate::math::{Name, Names};
use crate::recipe::{Action, Memory, Plan};
use std::rc::Rc;

impl Planner<'_> {
    /// Plans `consumer` with its producers, which it takes out of the `earlier` nests. None of those has a plan yet.
    /// Changes nothing if there are no producers.
    pub(super) fn plan_pipeline(&mut self, earlier: &mut Vec<Nest>, consumer: &Nest) -> Option<()> {
        let (lead, shared) = (self.lead(consumer), self.shared_loops(consumer));
        (self.plan.recompute && self.plan.tile.is_empty() && !shared.is_empty() && is_pointwise(&lead)).then_some(())?;
        let (mut stages, mut arrays) = (vec![consumer.clone()], Vec::new());
        for nest in earlier.iter().rev() {
            let feeds = self.feeds(nest, &stages).unwrap_or_default();
            stages.extend((!feeds.is_empty()).then(|| nest.clone()));
            arrays.extend(feeds);
        }
        let long: Vec<&Name> = lead.loops.iter().filter(|name| !lead.is_short(name)).collect();
        let is_free = |name: &&Name| self.carries(consumer, &lead.loops, name) == Carries::Nothing;
        (!arrays.is_empty() && long.iter().all(is_free)).then_some(())?;

        let (mut next, inner) = (self.clone(), lead.by_contiguity().remove(0));
        let size = |name: &Name| match long.contains(&name) {
            true if *name == inner => self.plan.tile_inner / if long.len() > 1 { 4 } else { 1 },
            true => self.plan.tile_outer / 2,
            false => 0,
        };
        next.plan = Rc::new(Plan { tile: lead.loops.iter().map(size).collect(), ..(*self.plan).clone() });
        next.band(consumer, &lead, false).then_some(())?;
        next.plan = self.plan.clone();
        let tiles: Vec<Name> = long.iter().map(|name| next.tile_loop(consumer, name)).collect();
        let at = next.shared_loops(consumer).into_iter().rfind(|name| tiles.contains(name) && !long.contains(&name))?;
        for producer in stages[1..].iter().filter(|_| self.plan.vectorize) {
            let own = self.lead(producer);
            let lanes =
                Action::Simd { r#loop: own.by_contiguity().remove(0), width: Some(self.width(&own)), stream: false };
            next.take(producer, vec![lanes]);
        }
        let whole = Nest { leaves: stages.last()?.leaves.start..consumer.leaves.end, depth: 0 };
        let copies = arrays.iter().map(|array| Action::copy(array, &at, Memory::Recomputed)).collect();
        next.take_all_with_storage(&whole, copies).then(|| *self = next)?;
        earlier.retain(|nest| !stages.iter().any(|stage| stage.leaves == nest.leaves));
        Some(())
    }

    /// The arrays that `nest` passes to `stages`, if nothing else needs what it computes.
    fn feeds(&self, nest: &Nest, stages: &[Nest]) -> Option<Vec<Name>> {
        let model = self.rules.model;
        let written: Names = self.references(nest).filter(|it| it.writes).map(|it| it.access.array).collect();
        let uses = |at: usize| -> Vec<Reference> {
            self.references(&Nest::leaf(at, 0)).filter(|it| written.contains(&it.access.array)).collect()
        };
        let is_inside = |at: &usize| stages.iter().chain([nest]).any(|it| it.leaves.contains(at));
        let is_dead =
            written.is_disjoint(&model.live) && self.schedule.all().all(|at| is_inside(&at) || uses(at).is_empty());
        (is_dead && self.leaves(nest)[0].loops.len() > nest.depth && is_pointwise(&self.lead(nest))).then_some(())?;
        let passed: Names =
            stages.iter().flat_map(|it| it.leaves.clone()).flat_map(uses).map(|it| it.access.array).collect();
        let has_rank = |name: &Name| model.arrays[name].rank() >= self.shared_loops(nest).len().min(2);
        // An element that a whole row of the consumer reads would be computed again for each tile of that row.
        let is_local = |stage: &Nest| {
            let lead = self.lead(stage);
            let mut reads = stage.leaves.clone().flat_map(uses);
            reads.all(|read| lead.loops.iter().all(|name| lead.is_short(name) || read.access.mentions(name)))
        };
        (passed.iter().all(has_rank) && stages.iter().all(is_local))
            .then(|| passed.iter().map(|name| model.arrays[name].origin.clone()).collect())
    }
}

/// Whether each result takes a fixed amount of work.
fn is_pointwise(lead: &Lead) -> bool {
    lead.loops.iter().all(|name| !lead.sums_over(name) || lead.is_short(name))
}
