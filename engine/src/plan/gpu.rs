//! For the GPU: sequential loops on the host, and a kernel for each band whose iterations can run at once.

use super::{Carries, Nest, Planner};
use crate::math::Name;
use crate::recipe::{Action, Factors, Mapping, Memory, count_kernels};
use crate::schedule::Leaf;

impl Planner<'_> {
    pub(super) fn plan_for_gpu(&mut self, nest: Nest) {
        if self.leaves(&nest)[0].loops.len() == nest.depth || self.stencil_kernel(&nest).is_some() {
            return;
        }
        let (lead, parallel) = (self.lead(&nest), self.parallel_loops(&nest, Carries::Nothing).len());
        // More threads are worth a buffer for a temporary. A sum gets threads only when it is alone in its kernel.
        let alone = |at: usize| self.parallel_loops(&Nest { leaves: at..at + 1, ..nest }, Carries::Nothing).len();
        let is_summing = self.plan.reduce && parallel < 2 && !lead.accumulators.is_empty();
        let grows =
            is_summing || (nest.leaves.len() > 1 && parallel < 3 && nest.leaves.clone().any(|at| alone(at) > parallel));
        // What starts or ends a sum over a tile of results stays in its kernel.
        let (depth, splits_sums) = (nest.depth, self.plan.split_sum > 0);
        let stays = |first: &Leaf, second: &Leaf| {
            let shared = first.loops.iter().zip(&second.loops).take_while(|(own, theirs)| own == theirs).count();
            let is_around_sum =
                shared == first.loops.len().min(second.loops.len()) && shared >= depth + 2 && !splits_sums;
            parallel > 0 && (first.loops == second.loops || is_around_sum)
        };
        let parts = match self.plan.distribute || parallel == 0 {
            true => self.distribute(&nest, stays, if grows { usize::MAX } else { 0 }),
            false => vec![nest],
        };
        self.each(parts, Self::plan_part);
    }

    fn plan_part(&mut self, nest: Nest) {
        if self.kernel(&nest) {
            return;
        }
        let has_kernels = |next: &Self| count_kernels(&next.steps[self.steps.len()..]) > 0;
        let mut split = self.clone();
        if let Some(groups) = split.split_at_pivots(&nest) {
            split.each(groups, |this, group| _ = this.kernel(&group));
            if has_kernels(&split) {
                return *self = split;
            }
        }
        let mut inside = self.clone();
        inside.each(self.inner_nests(&nest), Self::plan_for_gpu);
        // One launch for each front is fewer than one for each iteration of two loops.
        let is_one_level_in = inside.lead(&nest).leaf.loops.get(nest.depth + 1).is_some_and(|each| each.is_grid());
        let has_kernels = has_kernels(&inside);
        if (!is_one_level_in && self.wavefront_kernel(&nest)) || !has_kernels {
            return;
        }
        let added = inside.schedule.leaves.len() - self.schedule.leaves.len();
        *self = inside;
        self.record(&Nest { leaves: nest.leaves.start..nest.leaves.end + added, ..nest });
    }

    /// Makes the outermost loop of `nest` a graph, if kernels stand directly in it.
    fn record(&mut self, nest: &Nest) {
        let is_in_reach =
            |leaf: &Leaf| leaf.loops.iter().position(|each| each.is_grid()).is_none_or(|at| at == nest.depth + 1);
        if self.plan.graph > 0 && self.leaves(nest).iter().all(is_in_reach) {
            let name = self.leaves(nest)[0].loops[nest.depth].name.clone();
            self.take(nest, vec![Action::Graph { r#loop: name, iterations: self.plan.graph }]);
        }
    }

    /// The loops that every statement of the nest has and that carry no more than `most`, the best for x first.
    pub(super) fn parallel_loops(&self, nest: &Nest, most: Carries) -> Vec<Name> {
        let lead = self.lead(nest);
        let is_common = |name: &Name| self.leaves(nest).iter().all(|leaf| leaf.position(name).is_some());
        let is_fixed =
            |name: &Name| nest.leaves.clone().all(|at| self.lead(&Nest::leaf(at, nest.depth)).is_fixed(name));
        let mut loops = lead.by_contiguity();
        loops.retain(|name| {
            is_common(name)
                && !is_fixed(name)
                && [Carries::Nothing, most].contains(&self.carries(nest, &lead.loops, name))
        });
        let preferred = self.plan.inner % loops.len().max(1);
        loops.rotate_left(preferred);
        loops
    }

    /// In a band with no parallel loop, the iterations whose counters have the same sum are independent.
    fn wavefront_kernel(&mut self, nest: &Nest) -> bool {
        let shared = self.shared_loops(nest);
        let Some(length) = (2..=shared.len().min(3)).rev().find(|length| self.is_band(nest, &shared[..*length])) else {
            return false;
        };
        let skews =
            shared[1..length].iter().map(|by| Action::Skew { r#loop: shared[0].clone(), by: by.clone(), factor: 1 });
        let mut skewed = self.clone();
        if skewed.take(nest, skews.collect()) && skewed.kernel(&Nest { depth: nest.depth + 1, ..nest.clone() }) {
            *self = skewed;
            self.record(nest);
            return true;
        }
        false
    }

    /// The threads along each of `count` axes, x first. A block with more axes than that keeps its number of threads.
    pub(super) fn threads(&self, count: usize) -> Vec<i64> {
        let mut threads: Vec<i64> = self.plan.block.iter().rev().map(|count| (*count).clamp(1, 1 << 20)).collect();
        let spare: i64 = threads.split_off(count.min(threads.len())).into_iter().fold(1, i64::saturating_mul);
        threads.resize(count, 1);
        threads[0] = threads[0].saturating_mul(spare).min(1 << 20);
        threads
    }

    /// A block runs each diamond, with a barrier after each sweep of it.
    fn stencil_kernel(&mut self, nest: &Nest) -> Option<()> {
        let (mut next, plan, threads) = (self.clone(), self.plan.clone(), self.threads(2));
        let tiles = next.tile_time(
            nest,
            |_| plan.diamond,
            |after| threads.get(after).map_or(0, |count| count.saturating_mul([plan.columns, 1][after])),
        )?;
        let mapped = &tiles.axes[tiles.axes.len().saturating_sub(2)..];
        let block: Factors = mapped.iter().rev().cloned().zip(self.threads(mapped.len())).collect();
        next.apply(
            nest.leaves.clone(),
            Action::Map(Mapping { grid: vec![tiles.side_by_side], block, ..Mapping::default() }),
        )?;
        let (threads, others): (Vec<_>, Vec<_>) =
            next.lead(nest).leaf.loops[nest.depth + 2..].iter().cloned().partition(|it| it.is_thread());
        let (outer, inner) = others.split_at(others.iter().position(|each| each.name == tiles.time)? + 1);
        let order = Action::Permute(outer.iter().chain(&threads).chain(inner).map(|each| each.name.clone()).collect());
        (next.take(nest, vec![order]) && next.is_one_kernel(nest)).then_some(())?;
        let mut arrays: Vec<&Name> = Vec::new();
        for reference in
            self.leaves(nest).iter().flat_map(|leaf| leaf.references(self.rules.model)).filter(|it| it.writes)
        {
            let array = &self.rules.model.arrays[&reference.access.array].origin;
            let is_wanted = plan.placement.get(array).map_or(plan.pack, |memory| *memory == Memory::Shared);
            if is_wanted && !arrays.contains(&array) {
                arrays.push(array);
                next.take_with_storage(nest, Action::copy(array, &tiles.last_tile, Memory::Shared));
            }
        }
        next.record(nest);
        *self = next;
        Some(())
    }
}
