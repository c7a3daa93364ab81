//! For the GPU: sequential loops on the host, and a kernel for each band whose iterations can run at once.

use super::{Carries, Lead, Nest, Planner};
use crate::ir::{Type, VECTOR_BYTES};
use crate::math::Name;
use crate::passes::gpu::{WARP, factors};
use crate::ppcg;
use crate::recipe::{Action, Factors, Mapping, Memory};
use crate::schedule::Leaf;
use std::rc::Rc;

/// The most results of a sum that one thread keeps along an axis while it also sums along the other.
const MAX_KEPT: i64 = 8;

/// How a loop is dealt out in a block: each thread takes `own` iterations, in runs of `run`.
struct Axis {
    name: Name,
    threads: i64,
    own: i64,
    run: i64,
}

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
        let has_kernels =
            |next: &Self| next.steps[self.steps.len()..].iter().any(|step| matches!(step.action, Action::Map(_)));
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
    fn parallel_loops(&self, nest: &Nest, most: Carries) -> Vec<Name> {
        let lead = self.lead(nest);
        let is_common = |name: &Name| self.leaves(nest).iter().all(|leaf| leaf.position(name).is_some());
        let is_fixed = |name: &Name| {
            nest.leaves.clone().all(|at| self.lead(&Nest { leaves: at..at + 1, depth: nest.depth }).is_fixed(name))
        };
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
    fn threads(&self, count: usize) -> Vec<i64> {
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

    /// Maps the nest to one kernel. Returns false, having changed nothing, if no loop of it can run at once.
    fn kernel(&mut self, nest: &Nest) -> bool {
        let usual = self.plan.clone();
        let number =
            self.setting.first_kernel + self.steps.iter().filter(|step| matches!(step.action, Action::Map(_))).count();
        if let Some(Ok(own)) = self.setting.recipe.sizes.as_ref().map(|sizes| ppcg::with_sizes(&usual, sizes, number)) {
            self.plan = Rc::new(own);
        }
        let (lead, parallel) = (self.lead(nest), self.parallel_loops(nest, Carries::Nothing));
        let is_mapped = self.summing_kernel(nest, &lead, &parallel)
            || (1..=parallel.len().min(3)).rev().any(|count| {
                let mut mapped = parallel[..count].to_vec();
                // The loop that shares most operands with x gets the other side of the register tile.
                mapped[1..].sort_by_key(|name| std::cmp::Reverse(lead.reuse(name, &parallel[0])));
                [true, false].into_iter().any(|tiles_sums| self.parallel_kernel(nest, &lead, &mapped, tiles_sums))
            });
        self.plan = usual;
        is_mapped
    }

    /// The elements in the widest access along `name`, if some access is contiguous there.
    fn vector(&self, lead: &Lead, name: &Name) -> i64 {
        let is_contiguous = (0..lead.accesses.len()).any(|at| lead.stride(at, name) == Some(1));
        if self.plan.vectorize && is_contiguous && !lead.is_short(name) {
            VECTOR_BYTES / lead.element.bytes()
        } else {
            1
        }
    }

    /// Where the parallel loops are too few, or would leave a sum along the rows to each thread, threads share the sums.
    fn summing_kernel(&mut self, nest: &Nest, lead: &Lead, parallel: &[Name]) -> bool {
        if !self.plan.reduce || !self.plan.tile.is_empty() || lead.accumulators.is_empty() {
            return false;
        }
        let mut loops = self.parallel_loops(nest, Carries::Reductions);
        loops.retain(|name| !lead.is_short(name));
        loops.truncate(3);
        let is_contraction =
            parallel.iter().filter(|name| parallel.iter().any(|other| lead.reuse(name, other) > 0)).count() > 1;
        let is_needless = parallel.len() > 1 && (is_contraction || loops.first().is_some_and(|x| parallel.contains(x)));
        if is_needless || loops.iter().all(|name| parallel.contains(name)) {
            return false;
        }
        let count = self.threads(1)[0];
        let across = if loops.len() == 1 { count } else { self.threads(2)[0].max(WARP).min(count) };
        let axis = |(at, name): (usize, &Name)| {
            let run = if at == 0 { self.vector(lead, name) } else { 1 };
            let moves =
                |wanted: bool| lead.accumulators.iter().any(|it| it.affine().is_some() && it.mentions(name) == wanted);
            let own = match (moves(false), moves(true)) {
                (true, true) => self.plan.tile_sum.min(MAX_KEPT),
                (true, false) => self.plan.tile_sum.min(64),
                (false, _) => 1,
            };
            Axis { name: name.clone(), threads: [across, count / across, 1][at], own: (own / run).max(1) * run, run }
        };
        let axes: Vec<Axis> = loops.iter().enumerate().map(axis).collect();
        self.map(nest, lead, &axes, &Factors::new(), Mapping { reduce: true, ..Mapping::default() })
    }

    /// `mapped` starts with the loop along x. `tiles_sums` also tiles the other loops and runs them outside a thread's
    /// own iterations, which lets the block share operands and the thread keep results in registers.
    fn parallel_kernel(&mut self, nest: &Nest, lead: &Lead, mapped: &[Name], tiles_sums: bool) -> bool {
        let plan = self.plan.clone();
        let sums: Vec<&Name> =
            lead.loops.iter().filter(|name| !mapped.contains(name) && lead.sums_over(name)).collect();
        let is_contraction = mapped.len() > 1 && !sums.is_empty();
        // The register tile holds each of the sums.
        let rows = (plan.rows / lead.accumulators.len().max(1) as i64).max(1);
        let listed =
            |name: &Name| self.listed_tile(nest, lead.loops.iter().position(|own| own == name)?, lead.loops.len());
        let axis = |(at, (name, threads)): (usize, (&Name, i64))| {
            let vector = if at == 0 && (is_contraction || lead.loops.len() == mapped.len()) {
                self.vector(lead, name)
            } else {
                1
            };
            let streams = at > 0 && at + 1 == mapped.len() && lead.loops.len() == mapped.len();
            let usual = if is_contraction {
                [plan.columns, rows, 1][at]
            } else if streams {
                plan.stream
            } else {
                vector
            };
            let own = listed(name)
                .filter(|size| *size > 0)
                .map_or(usual, |size| (size + threads - 1) / threads)
                .clamp(1, 1 << 20);
            let run = if streams && plan.stream > 1 { own.min(16) } else { vector.min(own) };
            Axis { name: name.clone(), threads, own, run: if own % run == 0 { run } else { 1 } }
        };
        let mut axes: Vec<Axis> = mapped.iter().zip(self.threads(mapped.len())).enumerate().map(axis).collect();
        let size = |name: &&Name| {
            ((*name).clone(), listed(name).unwrap_or(if lead.is_short(name) { 0 } else { plan.tile_sum.min(64) }))
        };
        // Of several sums, only the innermost long one is worth a tile.
        let tiled = sums.iter().rfind(|name| !lead.is_short(name)).copied();
        let sums = sums.iter().filter(|name| !plan.tile.is_empty() || Some(**name) == tiled);
        let mut sums: Factors = sums.filter(|_| tiles_sums).map(size).filter(|(_, size)| *size > 1).collect();
        let mut mapping = Mapping::default();
        if is_contraction && tiles_sums {
            let is_whole = plan.warp > 0
                && WARP % plan.warp == 0
                && axes[0].threads % plan.warp == 0
                && axes[1].threads % (WARP / plan.warp) == 0;
            (mapping.warp, mapping.resident) =
                (is_whole.then_some(plan.warp), (plan.resident > 0).then_some(plan.resident));
        }
        if let (Some(ty), [x, y], 1) = (self.tensor_operand(lead), &mut axes[..], sums.len())
            && [x.threads % 4, y.threads % 8, x.own % 4, y.own % 2] == [0; 4]
        {
            (x.run, mapping.warp, mapping.tensor_cores) = (2, None, true);
            // As many bytes of the sum in a tile as `float` would take.
            sums.values_mut().for_each(|size| {
                *size = ((*size * if plan.tile.is_empty() { 4 / ty.bytes() } else { 1 }) + 15) / 16 * 16
            });
        }
        self.map(nest, lead, &axes, &sums, mapping)
    }

    /// The type of the lead's factors, if tensor cores may multiply them.
    fn tensor_operand(&self, lead: &Lead) -> Option<Type> {
        let (body, recipe) = (lead.leaf.body(self.rules.model), self.setting.recipe);
        let ty = factors(body.first().filter(|_| body.len() == 1)?)?[0].ty;
        let is_allowed = self.setting.machine.gpu.has_tensor_cores()
            && !recipe.exact
            && (ty.is_half() || recipe.precision.is_some());
        (is_allowed && self.plan.tensor_cores && self.plan.pack).then_some(ty)
    }

    /// Tiles the `axes`, x first, and the `sums`, maps them, and places the arrays. `mapping` has the options.
    fn map(&mut self, nest: &Nest, lead: &Lead, axes: &[Axis], sums: &Factors, mut mapping: Mapping) -> bool {
        let (plan, mut next) = (self.plan.clone(), self.clone());
        let mapped: Vec<Name> = axes.iter().rev().map(|axis| axis.name.clone()).collect();
        let rest: Vec<Name> = lead.loops.iter().filter(|name| !mapped.contains(name)).cloned().collect();
        let listed =
            |name: &Name| self.listed_tile(nest, lead.loops.iter().position(|own| own == name)?, lead.loops.len());
        let size = |axis: &Axis| {
            (axis.name.clone(), listed(&axis.name).filter(|size| *size > 0).unwrap_or(axis.threads * axis.own))
        };
        let sizes: Factors = axes.iter().map(size).chain(sums.clone()).collect();
        if !next.take(nest, vec![Action::Permute([&mapped[..], &rest].concat()), Action::Tile(sizes)]) {
            return false;
        }
        if !sums.is_empty() && rest.iter().all(|name| lead.sums_over(name)) {
            next.take(nest, vec![Action::Permute([&rest[..], &mapped].concat())]);
        }
        mapping.grid = mapped.iter().map(|name| next.tile_loop(nest, name)).collect();
        mapping.block = axes.iter().map(|axis| (axis.name.clone(), axis.threads)).collect();
        mapping.run = axes.iter().filter(|axis| axis.run > 1).map(|axis| (axis.name.clone(), axis.run)).collect();
        if !plan.grid.is_empty() {
            mapping.blocks =
                (0..axes.len()).rev().map(|axis| plan.grid.iter().rev().nth(axis).copied().unwrap_or(1)).collect();
        }
        let last_sum = lead.loops.iter().rev().find_map(|name| Some((name, *sums.get(name)?)));
        let is_split = last_sum.is_some_and(|(name, size)| next.map_with_split_sum(nest, name, size, &mapping));
        if !is_split && !next.take_mapping(nest, mapping) {
            return false;
        }
        if let Some((name, size)) = last_sum {
            next.take(nest, vec![Action::Unroll(Factors::from([(name.clone(), size.min(32))]))]);
        }
        next.place_arrays(nest, plan.pack);
        *self = next;
        true
    }

    /// Maps with one more axis in the grid, over stretches of the sum `name`, whose tiles have `size`.
    fn map_with_split_sum(&mut self, nest: &Nest, name: &Name, size: i64, mapping: &Mapping) -> bool {
        let (mut next, tiles) = (self.clone(), self.tile_loop(nest, name));
        let stretch = Action::Tile(Factors::from([(tiles.clone(), self.plan.split_sum / size)]));
        if self.plan.split_sum < size
            || mapping.grid.len() > 2
            || !mapping.blocks.is_empty()
            || !next.take(nest, vec![stretch])
        {
            return false;
        }
        let grid: Vec<Name> =
            std::iter::once(next.tile_loop(nest, &tiles)).chain(mapping.grid.iter().cloned()).collect();
        let is_taken = next.take(nest, vec![Action::Permute(grid.clone())])
            && next.take_mapping(nest, Mapping { grid, reduce: true, ..mapping.clone() });
        is_taken.then(|| *self = next).is_some()
    }

    fn take_mapping(&mut self, nest: &Nest, mapping: Mapping) -> bool {
        let mut next = self.clone();
        let is_taken = match mapping.reduce {
            true => next.take_with_storage(nest, Action::Map(mapping)),
            false => next.take(nest, vec![Action::Map(mapping)]),
        };
        (is_taken && next.is_one_kernel(nest)).then(|| *self = next).is_some()
    }

    /// Loops of one name that were not one loop make kernels of their own, which must each be whole.
    fn is_one_kernel(&self, nest: &Nest) -> bool {
        self.rules.check_mapping(&self.schedule, nest.leaves.clone()).is_ok()
    }
}
