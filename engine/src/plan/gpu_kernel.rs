//! Shapes one kernel: which loops its threads take, how many iterations each, and on which cores.

use super::{Carries, Lead, Nest, Planner};
use crate::ir::{SWIZZLED_ROW, VECTOR_BYTES, WARP};
use crate::lowering::{Loops, lower};
use crate::math::{Cond, Name};
use crate::passes::gpu::{Version, factors, tensor_types};
use crate::ppcg;
use crate::recipe::{Action, Factors, Mapping, count_kernels};
use crate::schedule::Schedule;
use std::rc::Rc;

/// The most results of a sum that one thread keeps along an axis while it also sums along the other.
const MAX_KEPT: i64 = 8;

/// How a loop is dealt out in a block: each thread takes `own` iterations, in runs of `run`.
#[derive(Clone)]
struct Axis {
    name: Name,
    threads: i64,
    own: i64,
    run: i64,
}

impl Planner<'_> {
    /// Maps the nest to one kernel. Returns false, having changed nothing, if no loop of it can run at once.
    pub(super) fn kernel(&mut self, nest: &Nest) -> bool {
        let usual = self.plan.clone();
        let number = self.setting.first_kernel + count_kernels(&self.steps);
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

    fn listed_size(&self, nest: &Nest, lead: &Lead, name: &Name) -> Option<i64> {
        self.listed_tile(nest, lead.loops.iter().position(|own| own == name)?, lead.loops.len())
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
            let moves =
                |wanted: bool| lead.accumulators.iter().any(|it| it.affine().is_some() && it.mentions(name) == wanted);
            // Atomics have no vectors, so runs along the results would leave gaps between those of neighbouring threads.
            let run = if at == 0 && !moves(true) { self.vector(lead, name) } else { 1 };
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
            let own = self
                .listed_size(nest, lead, name)
                .filter(|size| *size > 0)
                .map_or(usual, |size| (size + threads - 1) / threads)
                .clamp(1, 1 << 20);
            let run = if streams && plan.stream > 1 { own.min(16) } else { vector.min(own) };
            Axis { name: name.clone(), threads, own, run: if own % run == 0 { run } else { 1 } }
        };
        let axes: Vec<Axis> = mapped.iter().zip(self.threads(mapped.len())).enumerate().map(axis).collect();
        let size = |name: &&Name| {
            (
                (*name).clone(),
                self.listed_size(nest, lead, name).unwrap_or(if lead.is_short(name) {
                    0
                } else {
                    plan.tile_sum.min(64)
                }),
            )
        };
        // Of several sums, only the innermost long one is worth a tile.
        let tiled = sums.iter().rfind(|name| !lead.is_short(name)).copied();
        let sums = sums.iter().filter(|name| !plan.tile.is_empty() || Some(**name) == tiled);
        let sums: Factors = sums.filter(|_| tiles_sums).map(size).filter(|(_, size)| *size > 1).collect();
        let mut mapping = Mapping::default();
        if is_contraction && tiles_sums {
            let is_whole = plan.warp > 0
                && WARP % plan.warp == 0
                && axes[0].threads % plan.warp == 0
                && axes[1].threads % (WARP / plan.warp) == 0;
            (mapping.warp, mapping.resident) =
                (is_whole.then_some(plan.warp), (plan.resident > 0).then_some(plan.resident));
        }
        self.tensor_kernel(nest, lead, &axes, &sums, &mapping).is_some() || self.map(nest, lead, &axes, &sums, mapping)
    }

    /// As `map`, on tensor cores. Changes nothing if they could take none of the work.
    fn tensor_kernel(
        &mut self,
        nest: &Nest,
        lead: &Lead,
        axes: &[Axis],
        sums: &Factors,
        usual: &Mapping,
    ) -> Option<()> {
        let ([x, y], [product]) = (axes, &lead.leaf.body(self.rules.model)[..]) else { return None };
        let (ty, types) = (factors(product)?[0].ty(), tensor_types(self.setting.recipe, self.setting.machine.gpu));
        if sums.len() != 1 || !types.contains(&ty) || !self.plan.tensor_cores || !self.plan.pack {
            return None;
        }
        let mapping = Mapping { warp: None, tensor_cores: true, ..usual.clone() };
        let rounded = |factor: i64, unit: i64| -> Factors {
            sums.iter().map(|(name, size)| (name.clone(), (size * factor + unit - 1) / unit * unit)).collect()
        };
        let mut shapes: Vec<([Axis; 2], Factors, Mapping)> = Vec::new();
        // A warp of a warpgroup spans all columns. The block keeps its threads, and each thread its number of results.
        let (threads, results) = (x.threads * y.threads, x.own * y.own);
        let has_warpgroups = self.plan.warpgroups && self.setting.machine.gpu.has_warpgroups() && ty.is_half();
        if has_warpgroups && self.plan.tile.is_empty() && threads % (4 * WARP) == 0 && results % 32 == 0 {
            let axes = [
                Axis { threads: 4, own: results / 2, run: 2, ..x.clone() },
                Axis { threads: threads / 4, own: 2, ..y.clone() },
            ];
            shapes.push((axes, rounded(1, SWIZZLED_ROW), Mapping { warpgroups: true, ..mapping.clone() }));
        }
        if [x.threads % 4, y.threads % 8, x.own % 4, y.own % 2] == [0; 4] {
            // At least as many bytes of the sum in a tile as `float` would take.
            let factor = if self.plan.tile.is_empty() && ty.is_half() { 2 } else { 1 };
            shapes.push(([Axis { run: 2, ..x.clone() }, y.clone()], rounded(factor, 16), mapping));
        }
        *self = shapes.into_iter().find_map(|(axes, sums, mapping)| {
            let mut next = self.clone();
            let Loops { body, arrays, .. } =
                next.map(nest, lead, &axes, &sums, mapping).then(|| next.lowered(nest))??;
            Version::general(&body, arrays, types.clone()).suits_tensor_cores(body).then_some(next)
        })?;
        Some(())
    }

    /// The loops that `nest` would become if it stood alone.
    fn lowered(&self, nest: &Nest) -> Option<Loops> {
        let alone = Schedule { leaves: self.leaves(nest).to_vec() };
        let carried = self.rules.check_dependences(&alone, alone.all()).ok()?;
        lower(self.rules, &alone, &carried, &Cond::TRUE, &Cond::TRUE).ok()
    }

    /// Tiles the `axes`, x first, and the `sums`, maps them, and places the arrays. `mapping` has the options.
    fn map(&mut self, nest: &Nest, lead: &Lead, axes: &[Axis], sums: &Factors, mut mapping: Mapping) -> bool {
        let (plan, mut next) = (self.plan.clone(), self.clone());
        let mapped: Vec<Name> = axes.iter().rev().map(|axis| axis.name.clone()).collect();
        let rest: Vec<Name> = lead.loops.iter().filter(|name| !mapped.contains(name)).cloned().collect();

        let size = |axis: &Axis| {
            (
                axis.name.clone(),
                self.listed_size(nest, lead, &axis.name).filter(|size| *size > 0).unwrap_or(axis.threads * axis.own),
            )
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
        let most_unrolled = if mapping.warpgroups { SWIZZLED_ROW } else { 32 };
        let is_split = last_sum.is_some_and(|(name, size)| next.map_with_split_sum(nest, name, size, &mapping));
        if !is_split && !next.take_mapping(nest, mapping) {
            return false;
        }
        if let Some((name, size)) = last_sum {
            next.take(nest, vec![Action::Unroll(Factors::from([(name.clone(), size.min(most_unrolled))]))]);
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
    pub(super) fn is_one_kernel(&self, nest: &Nest) -> bool {
        self.rules.check_mapping(&self.schedule, nest.leaves.clone()).is_ok()
    }
}
