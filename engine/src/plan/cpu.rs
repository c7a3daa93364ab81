//! For the CPU: tells which kind of plan suits each nest, and puts threads on the loops around those that have none.

use super::{Carries, Lead, Nest, Planner};

use crate::math::Name;
use crate::recipe::{Action, Factors, Plan};
use crate::schedule::Leaf;
use std::collections::BTreeMap;
use std::rc::Rc;

impl Planner<'_> {
    /// The last nest goes first, since it may take in those that compute its inputs.
    pub(super) fn plan_region_for_cpu(&mut self, nests: Vec<Nest>) {
        let mut nests = self.fuse_streams(nests);
        while let Some(last) = nests.pop() {
            if self.plan_pipeline(&mut nests, &last).is_none() {
                self.plan_for_cpu(last, false);
            }
        }
    }

    /// `is_threaded` says that a loop further out is parallel already.
    pub(super) fn plan_for_cpu(&mut self, nest: Nest, is_threaded: bool) {
        if self.leaves(&nest)[0].loops.len() == nest.depth
            || self.stencil(&nest, is_threaded).is_some()
            || self.plan_independent_rows(&nest, is_threaded).is_some()
        {
            return;
        }
        let (lead, before) = (self.lead(&nest), self.clone());
        if self.plan.fuse && self.is_batch(&nest, &lead) && (is_threaded || self.thread(&nest, &lead.loops[..1], true))
        {
            return self.each(self.inner_nests(&nest), |this, inner| this.plan_for_cpu(inner, true));
        }
        let shares_stream =
            |first: &Leaf, second: &Leaf| before.streams(first).iter().any(|it| before.streams(second).contains(it));
        let stays = |first: &Leaf, second: &Leaf| first.loops == second.loops || shares_stream(first, second);
        // A contraction is worth a buffer of one row for the temporaries around it.
        let growing_rank =
            if lead.loops.len() > 2 && !lead.accumulators.is_empty() { nest.depth + 1 + nest.depth.min(1) } else { 0 };
        let parts = if self.plan.distribute { self.distribute(&nest, stays, growing_rank) } else { vec![nest] };
        self.each(parts, |this, nest| this.plan_cpu_part(nest, is_threaded));
    }

    fn plan_cpu_part(&mut self, mut nest: Nest, is_threaded: bool) {
        if self.plan_in_blocks(&nest, is_threaded).or_else(|| self.plan_in_panels(&nest, is_threaded)).is_some() {
            return;
        }
        if let Some(groups) = (nest.depth > 0).then(|| self.split_at_pivots(&nest)).flatten() {
            return self.each(groups, |this, group| {
                let pieces = this.distribute(&group, |_, _| false, 0);
                this.each(pieces, |this, piece| this.plan_cpu_part(piece, is_threaded));
            });
        }
        let mut next = self.clone();
        let (loops, shared) = (self.lead(&nest).loops, self.shared_loops(&nest));
        if (self.is_band(&nest, &loops) || next.skew_into_band(&nest).is_some())
            && self.has_one_inner_nest(&nest, &self.lead(&nest))
            && next.band(&nest, &next.lead(&nest), is_threaded)
        {
            return *self = next;
        }

        let is_deep = loops.len() > 3 && self.carries(&nest, &loops, &shared[0]) == Carries::Nothing;
        let is_threaded = is_threaded
            || (!is_deep && self.tile_outer_band(&mut nest, &shared))
            || self.thread(&nest, &shared[..1], false);
        self.each(self.inner_nests(&nest), |this, inner| this.plan_for_cpu(inner, is_threaded));
    }

    /// Whether each iteration of the outermost loop is a whole contraction on data of its own, which then stays in cache.
    fn is_batch(&self, nest: &Nest, lead: &Lead) -> bool {
        let outermost = &lead.loops[0];
        lead.loops.iter().filter(|name| !lead.is_short(name)).count() > 3
            && self.plan.tile.is_empty()
            && lead.accesses.iter().all(|(access, _)| access.mentions(outermost))
            && self.carries(nest, std::slice::from_ref(outermost), outermost) == Carries::Nothing
    }

    /// Diamonds on threads, and within each a plan for every sweep.
    fn stencil(&mut self, nest: &Nest, is_threaded: bool) -> Option<()> {
        let plan = self.plan.clone();
        // The plan's width is for two arrays of doubles. A tile takes as much of the cache whatever they are.
        let arrays: BTreeMap<Name, i64> = self
            .references(nest)
            .filter(|it| it.access.subscripts.len() > 1)
            .map(|it| (it.access.array, it.access.ty.bytes()))
            .collect();
        let bytes = Some(arrays.values().sum::<i64>()).filter(|sum| *sum > 0).unwrap_or(16);
        let width = |axes: usize| plan.diamond * [128, 16, 4][axes.min(3) - 1] / bytes;
        let size = |after: usize| if after > 0 { plan.tile_outer / 2 } else { 2 * plan.tile_inner };
        let tiles = (!is_threaded).then(|| self.tile_time(nest, width, size))??;
        self.thread(nest, &[tiles.side_by_side], true);
        let time = Nest { depth: self.leaves(nest)[0].position(&tiles.time)?, ..nest.clone() };
        self.plan = Rc::new(Plan { tile_inner: 0, tile_outer: 0, tile: Vec::new(), ..(*plan).clone() });
        self.each(self.inner_nests(&time), |this, sweep| this.plan_for_cpu(sweep, true));
        self.plan = plan;
        Some(())
    }

    /// Steps go by name, so each loop of the nest must be one that the lead has too.
    fn has_one_inner_nest(&self, nest: &Nest, lead: &Lead) -> bool {
        self.schedule.leaves[nest.leaves.clone()]
            .iter()
            .all(|leaf| leaf.names()[nest.depth..].iter().all(|name| lead.loops.contains(name)))
    }

    /// Tiles the loops that several inner nests share, and moves `nest` to the last tile loop. Returns whether
    /// they run on threads.
    fn tile_outer_band(&mut self, nest: &mut Nest, shared: &[Name]) -> bool {
        let length = (2..=shared.len()).rev().find(|length| self.is_band(nest, &shared[..*length]));
        let Some(band) = length.map(|length| &shared[..length]).filter(|_| !self.is_tiled(nest)) else { return false };
        let size = |at: usize| self.listed_tile(nest, at, band.len()).unwrap_or(self.plan.tile_outer);
        let sizes: Factors =
            band.iter().enumerate().map(|(at, name)| (name.clone(), size(at))).filter(|(_, size)| *size > 1).collect();
        if sizes.len() < band.len() || !self.take(nest, vec![Action::Tile(sizes)]) {
            return false;
        }
        let tiles: Vec<Name> = band.iter().map(|name| self.tile_loop(nest, name)).collect();
        let is_threaded = self.thread(nest, &tiles, true) || self.wavefront(nest, &tiles);
        nest.depth += tiles.len() - 1;
        is_threaded
    }

    pub(super) fn is_tiled(&self, nest: &Nest) -> bool {
        self.schedule.leaves[nest.leaves.start].loops[nest.depth].extent.is_some()
    }

    /// Runs the first of `candidates` on threads that can, preferring one that needs no private accumulators.
    pub(super) fn thread(&mut self, nest: &Nest, candidates: &[Name], dynamic: bool) -> bool {
        let parallel = |name: &Name| Action::Parallel { r#loop: name.clone(), dynamic };
        let is_free = |this: &Self, name: &Name| {
            this.after(nest, nest.leaves.clone(), vec![parallel(name)])
                .is_some_and(|(_, carries)| carries == Carries::Nothing)
        };
        self.plan.parallel
            && (candidates.iter().any(|name| is_free(self, name) && self.take(nest, vec![parallel(name)]))
                || candidates.iter().any(|name| self.take_with_storage(nest, parallel(name))))
    }

    /// Tiles on one anti-diagonal of a band are independent.
    pub(super) fn wavefront(&mut self, nest: &Nest, tiles: &[Name]) -> bool {
        let [first, second, ..] = tiles else { return false };
        let skew = Action::Skew { r#loop: first.clone(), by: second.clone(), factor: 1 };
        let mut skewed = self.clone();
        let is_parallel = skewed.take(nest, vec![skew]) && skewed.thread(nest, std::slice::from_ref(second), true);
        if is_parallel {
            *self = skewed;
        }
        is_parallel
    }
}
