//! Maps loops to a CUDA grid and block.

use super::Selection;
use crate::ir::{BlockOptions, LoopKind};
use crate::machine::CUDA;
use crate::math::Name;
use crate::recipe::Mapping;
use crate::schedule::LoopRole;
use crate::{Result, refuse};

/// The lanes along x in the results of one tensor-core instruction.
const TENSOR_WARP: i64 = 4;
const MAX_RESIDENT: i64 = 32;
const MAX_RECORDED: i64 = 1024;

/// A thread's share of a loop is unrolled up to this many iterations, so that it can index registers.
const MAX_REGISTER_TILE: i64 = 16;

fn block_options(mapping: &Mapping) -> BlockOptions {
    BlockOptions {
        warp: if mapping.tensor_cores { Some(TENSOR_WARP) } else { mapping.warp },
        resident: mapping.resident,
        reduces: mapping.reduce,
        is_segmented: mapping.segmented,
        tensor_cores: mapping.tensor_cores,
        warpgroups: mapping.warpgroups,
    }
}

/// Refuses what is wrong with `mapping` whatever the loops are.
fn check_mapping(mapping: &Mapping) -> Result<()> {
    let Mapping { grid, block, blocks, run, resident, .. } = mapping;
    let threads = block.values().fold(1, |product: i64, each| product.saturating_mul(*each));
    if !(1..=3).contains(&grid.len()) || !(1..=3).contains(&block.len()) {
        refuse!("`grid` and `block` each take one to three loops");
    }
    if threads > CUDA.block_threads {
        refuse!("a block of {threads} threads is over CUDA's limit of {}", CUDA.block_threads);
    }
    if mapping.segmented && (!mapping.reduce || threads % CUDA.warp != 0) {
        refuse!("`segmented` needs `reduce`, and a block of whole warps of {} threads", CUDA.warp);
    }
    if mapping.warpgroups && (!mapping.tensor_cores || threads % CUDA.warpgroup != 0) {
        refuse!("`warpgroups` needs `tensor_cores`, and a block of 4 threads along x and a multiple of 32 along y");
    }
    if !blocks.is_empty() && (blocks.len() != grid.len() || blocks.iter().any(|count| *count < 1)) {
        refuse!("`blocks` takes a positive count for each loop in `grid`");
    }
    if run.keys().any(|name| !block.contains_key(name)) || resident.is_some_and(|it| !(1..=MAX_RESIDENT).contains(&it))
    {
        refuse!("`run` takes loops of `block`, and `resident` is from 1 to {MAX_RESIDENT}");
    }
    Ok(())
}

/// Whether warps with `width` lanes along x fill `threads` along one `axis` of a block that has so many `axes`.
fn warps_fill(width: i64, threads: i64, axis: usize, axes: usize) -> bool {
    if !(1..=CUDA.warp).contains(&width) || width.count_ones() != 1 {
        return false;
    }
    let lanes = [width, CUDA.warp / width, 1][axis];
    threads % lanes == 0 && (axes > 1 || width == CUDA.warp)
}

impl Selection<'_> {
    /// `for i_tile, for k, for i` ⇒ `blocks i_tile, threads i_thread, for k, for i`, where neighbouring threads take
    /// neighbouring iterations. Of the grid loops and of the block loops, the innermost runs along x.
    pub(super) fn map(&mut self, mapping: &Mapping) -> Result<()> {
        check_mapping(mapping)?;
        let Mapping { grid, block, blocks, .. } = mapping;
        let named: Vec<&Name> = grid.iter().chain(block.keys()).collect();
        self.chosen.retain(|at| named.iter().all(|name| self.schedule.leaves[*at].position(name).is_some()));
        let Some(first) = self.chosen.first().map(|at| self.schedule.leaves[*at].clone()) else { return Ok(()) };
        let axis = |name: &Name, among: &[&Name]| {
            among.iter().filter(|other| first.position(other) > first.position(name)).count()
        };
        let (grid_loops, block_loops) = named.split_at(grid.len());
        let mut mapped = grid.to_vec();
        for name in block.keys() {
            mapped.push(self.split_off_threads(name, axis(name, block_loops), mapping)?);
        }
        for (at, name) in grid.iter().enumerate() {
            let blocks = blocks.get(at).map(|count| (*count).into());
            self.mark(name, LoopKind::Grid { axis: axis(name, grid_loops), blocks, covers: false })?;
        }
        for leaf in self.leaves() {
            let outermost = mapped.iter().filter_map(|name| leaf.position(name)).min().unwrap_or(0);
            leaf.loops[outermost..].sort_by_key(|each| (!grid.contains(&each.name), !mapped.contains(&each.name)));
        }
        Ok(())
    }

    /// Deals out the loop `name` to the threads along `axis`, and returns the name of the loop that counts them.
    fn split_off_threads(&mut self, name: &Name, axis: usize, mapping: &Mapping) -> Result<Name> {
        let (count, options) = (mapping.block[name], block_options(mapping));
        if let Some(width) = options.warp
            && !warps_fill(width, count, axis, mapping.block.len())
        {
            refuse!("warps of 32 lanes, {width} of them along x and the rest along y, do not fill this block");
        }
        if let Some(length) = mapping.run.get(name) {
            self.split_off(name, LoopRole::RunOf, *length, LoopKind::Unrolled)?;
        }
        let threads = self.split_off(name, LoopRole::ThreadOf, count, LoopKind::Thread { axis, options })?;
        if !mapping.grid.contains(name) {
            let most_unrolled = if mapping.warpgroups { 2 * MAX_REGISTER_TILE } else { MAX_REGISTER_TILE };
            self.each_with(name, |leaf, at| {
                if leaf.loops[at].extent.is_some_and(|extent| extent <= most_unrolled) {
                    leaf.loops[at].kind = LoopKind::Unrolled;
                }
                Ok(())
            })?;
        }
        Ok(threads)
    }

    /// Has the host record `iterations` of a loop as one graph.
    pub(super) fn record(&mut self, name: &str, iterations: i64) -> Result<()> {
        if !(1..=MAX_RECORDED).contains(&iterations) {
            refuse!("a graph holds from 1 to {MAX_RECORDED} iterations");
        }
        self.mark(name, LoopKind::Recorded { iterations })
    }
}
