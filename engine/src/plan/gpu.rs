//! For the GPU: sequential loops on the host, a kernel for each parallel band, and tiles in shared memory and registers.

use super::{Carries, Lead, Nest, Planner};

use crate::math::Name;
use crate::recipe::{Action, Factors, Memory};

impl Planner<'_> {
    pub(super) fn plan_for_gpu(&mut self, nest: Nest) {
        if self.schedule.leaves[nest.leaves.start].loops.len() == nest.depth {
            return;
        }
        let has_parallel_loop = !self.parallel_loops(&nest, &self.lead(&nest)).is_empty();
        let parts = if self.plan.distribute || !has_parallel_loop {
            self.distribute(&nest, !has_parallel_loop)
        } else {
            vec![nest]
        };
        for nest in parts {
            if self.kernel(&nest) {
                continue;
            }
            let mut inside = self.clone();
            self.inner_nests(&nest).into_iter().for_each(|inner| inside.plan_for_gpu(inner));
            let has_kernels =
                inside.steps[self.steps.len()..].iter().any(|step| matches!(step.action, Action::Map { .. }));
            if has_kernels {
                *self = inside;
            } else {
                self.wavefront_kernel(&nest);
            }
        }
    }

    /// The loops that every statement of the nest has and that could run at once, the best for the x axis first.
    fn parallel_loops(&self, nest: &Nest, lead: &Lead) -> Vec<Name> {
        let is_common =
            |name: &Name| self.schedule.leaves[nest.leaves.clone()].iter().all(|leaf| leaf.position(name).is_some());
        let mut loops = lead.by_contiguity();
        loops.retain(|name| is_common(name) && self.carries(nest, &lead.loops, name) == Carries::Nothing);
        let preferred = self.plan.inner % loops.len().max(1);
        loops.rotate_left(preferred);
        loops
    }

    /// In a band with no parallel loop, the iterations whose counters have the same sum are independent.
    fn wavefront_kernel(&mut self, nest: &Nest) {
        let shared = self.shared_loops(nest);
        let Some(length) = (2..=shared.len().min(3)).rev().find(|length| self.is_band(nest, &shared[..*length])) else {
            return;
        };
        let skews =
            shared[1..length].iter().map(|by| Action::Skew { r#loop: shared[0].clone(), by: by.clone(), factor: 1 });
        let mut skewed = self.clone();
        if skewed.take(nest, skews.collect()) && skewed.kernel(&Nest { depth: nest.depth + 1, ..nest.clone() }) {
            *self = skewed;
        }
    }

    /// Maps the nest to one kernel. Returns false, having changed nothing, if no loop of it can run at once.
    fn kernel(&mut self, nest: &Nest) -> bool {
        let lead = self.lead(nest);
        let parallel = self.parallel_loops(nest, &lead);
        (1..=parallel.len().min(3)).rev().any(|count| {
            let mapped: Vec<Name> = parallel[..count].iter().rev().cloned().collect();
            [true, false].into_iter().any(|tiles_sums| self.map(nest, &lead, &mapped, tiles_sums))
        })
    }

    /// `mapped` ends with the loop along x. `tiles_sums` also tiles the other loops and runs them outside a thread's
    /// own iterations, which lets the block share operands and the thread keep results in registers.
    fn map(&mut self, nest: &Nest, lead: &Lead, mapped: &[Name], tiles_sums: bool) -> bool {
        let (plan, mut next) = (self.plan, self.clone());
        let rest: Vec<Name> = lead.loops.iter().filter(|name| !mapped.contains(name)).cloned().collect();
        let listed = |name: &Name| {
            self.listed_tile(nest, lead.loops.iter().position(|own| own == name).unwrap_or(0), lead.loops.len())
        };
        // A block with more axes than the kernel has loops keeps its number of threads.
        let mut threads: Vec<i64> = plan.block.iter().rev().copied().collect();
        let spare: i64 = threads.split_off(mapped.len().min(threads.len())).iter().product();
        threads.resize(mapped.len(), 1);
        threads[0] = threads[0].saturating_mul(spare);
        let block: Factors = mapped.iter().rev().cloned().zip(threads).collect();
        let has_reuse = mapped.len() > 1 && rest.iter().any(|name| lead.sums_over(name));
        let own_iterations = |axis: usize| if has_reuse { [plan.columns, plan.rows, 1][axis] } else { 1 };
        let size = |(axis, name): (usize, &Name)| {
            (
                name.clone(),
                listed(name).filter(|size| *size > 0).unwrap_or(block[name].saturating_mul(own_iterations(axis))),
            )
        };
        let mut sizes: Factors = mapped.iter().rev().enumerate().map(size).collect();
        let sum_size = |name: &Name| {
            (name.clone(), listed(name).unwrap_or(if lead.is_short(name) { 0 } else { plan.tile_sum.min(64) }))
        };
        let sum_sizes: Factors = rest
            .iter()
            .filter(|name| tiles_sums && lead.sums_over(name))
            .map(sum_size)
            .filter(|(_, size)| *size > 1)
            .collect();
        sizes.extend(sum_sizes.clone());

        let order = Action::Permute(mapped.iter().chain(&rest).cloned().collect());
        if !next.take(nest, vec![order, Action::Tile(sizes)]) {
            return false;
        }
        let grid: Vec<Name> = mapped.iter().map(|name| next.tile_loop(nest, name)).collect();
        let blocks = if plan.grid.is_empty() {
            Vec::new()
        } else {
            (0..grid.len()).rev().map(|axis| plan.grid.iter().rev().nth(axis).copied().unwrap_or(1)).collect()
        };
        if !next.take(nest, vec![Action::Map { grid, block, blocks }]) || !next.is_one_kernel(nest) {
            return false;
        }
        if tiles_sums {
            let (sums, others): (Vec<Name>, Vec<Name>) = rest.into_iter().partition(|name| lead.sums_over(name));
            if others.is_empty() {
                next.take(nest, vec![Action::Permute(sums.into_iter().chain(mapped.iter().cloned()).collect())]);
            }
            if let Some((name, size)) = lead.loops.iter().rev().find_map(|name| Some((name, *sum_sizes.get(name)?))) {
                next.take(nest, vec![Action::Unroll(Factors::from([(name.clone(), size.min(32))]))]);
            }
        }
        next.place_arrays(nest, plan.pack);
        *self = next;
        true
    }

    /// Loops of one name that were not one loop make kernels of their own, which must each be whole.
    fn is_one_kernel(&self, nest: &Nest) -> bool {
        self.rules.check_mapping(&self.schedule, nest.leaves.clone()).is_ok()
    }

    /// Copies arrays as the plan's placement says. For those it leaves open, `by_reuse` lets reuse and coalescing decide.
    pub(super) fn place_arrays(&mut self, nest: &Nest, by_reuse: bool) {
        let (lead, model) = (self.lead(nest), self.rules.model);
        let Some(leaf) = self.schedule.leaves[nest.leaves.clone()]
            .iter()
            .find(|leaf| leaf.names()[nest.depth..] == lead.loops[..])
            .cloned()
        else {
            return;
        };
        let threads: Vec<&Name> = leaf.loops.iter().filter(|each| each.is_thread()).map(|each| &each.name).collect();
        let Some(last_thread) = threads.last().and_then(|name| leaf.position(name)) else { return };
        let inside = &leaf.loops[last_thread..];
        let mut accesses = lead.accesses.clone();
        accesses.extend(
            lead.target.clone().filter(|target| !model.arrays[&target.array].is_outside()).map(|target| (target, true)),
        );
        let mut copies: Vec<Action> = Vec::new();
        for (at, (access, is_written)) in accesses.iter().enumerate() {
            let array = model.arrays[&access.array].origin.clone();
            let is_summed = inside[1..].iter().any(|each| !access.mentions(&each.name) && each.extent != Some(1));
            let is_shared = || {
                let is_broadcast = threads.iter().any(|name| {
                    !access.mentions(name) && leaf.loops.iter().any(|it| it.name == **name && it.extent > Some(1))
                });
                let has_neighbours = accesses.iter().filter(|(other, _)| other.array == access.array).count() > 2;
                let is_uncoalesced = !matches!(lead.stride(at, threads[threads.len() - 1]), Some(-1..=1));
                !access.subscripts.is_empty()
                    && (is_uncoalesced
                        || has_neighbours
                        || (is_broadcast && inside.iter().any(|it| it.name.contains("_tile"))))
            };
            let into = match self.plan.placement.get(&array) {
                Some(Memory::Buffer) => Memory::Shared,
                Some(memory) => *memory,
                None if by_reuse && *is_written && is_summed => Memory::Registers,
                None if by_reuse && !is_written && is_shared() => Memory::Shared,
                None => Memory::Global,
            };
            // As far out as the copy has a fixed size: at the last loop of unknown length along which the access moves.
            let unbounded = inside.iter().rposition(|each| each.extent.is_none() && access.mentions(&each.name));
            let copy = Action::Copy { array, at: inside[unbounded.unwrap_or(0)].name.clone(), into };
            copies.extend((into != Memory::Global && !copies.contains(&copy)).then_some(copy));
        }
        for copy in copies {
            self.take_with_storage(nest, copy);
        }
    }
}
