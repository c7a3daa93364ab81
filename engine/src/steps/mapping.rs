//! Maps loops to a CUDA grid and block.

use super::Selection;
use crate::ir::{BlockOptions, LoopKind, WARP};
use crate::math::Name;
use crate::recipe::Mapping;
use crate::schedule::LoopRole;
use crate::{Result, refuse};

const MAX_THREADS: i64 = 1024;

/// The lanes along x in the results of one tensor-core instruction.
const TENSOR_WARP: i64 = 4;
const MAX_RESIDENT: i64 = 32;
const MAX_RECORDED: i64 = 1024;

/// A thread's share of a loop is unrolled up to this many iterations, so that it can index registers.
const MAX_REGISTER_TILE: i64 = 16;

impl Selection<'_> {
    /// `for i_tile, for k, for i` ⇒ `blocks i_tile, threads i_thread, for k, for i`, where neighbouring threads take
    /// neighbouring iterations. Of the grid loops and of the block loops, the innermost runs along x.
    pub(super) fn map(&mut self, mapping: &Mapping) -> Result<()> {
        let Mapping { grid, block, blocks, run, resident, reduce, segmented, tensor_cores, warpgroups, .. } = mapping;
        let warp = if *tensor_cores { Some(TENSOR_WARP) } else { mapping.warp };
        let options = BlockOptions {
            warp,
            resident: *resident,
            reduces: *reduce,
            is_segmented: *segmented,
            tensor_cores: *tensor_cores,
            warpgroups: *warpgroups,
        };
        let threads = block.values().fold(1, |product: i64, each| product.saturating_mul(*each));
        if !(1..=3).contains(&grid.len()) || !(1..=3).contains(&block.len()) {
            refuse!("`grid` and `block` each take one to three loops");
        } else if threads > MAX_THREADS {
            refuse!("a block of {threads} threads is over CUDA's limit of {MAX_THREADS}");
        } else if *segmented && (!reduce || threads % WARP != 0) {
            refuse!("`segmented` needs `reduce`, and a block of whole warps of {WARP} threads");
        } else if *warpgroups && (!tensor_cores || threads % (4 * WARP) != 0) {
            refuse!("`warpgroups` needs `tensor_cores`, and a block of 4 threads along x and a multiple of 32 along y");
        } else if !blocks.is_empty() && (blocks.len() != grid.len() || blocks.iter().any(|count| *count < 1)) {
            refuse!("`blocks` takes a positive count for each loop in `grid`");
        } else if run.keys().any(|name| !block.contains_key(name))
            || resident.is_some_and(|it| !(1..=MAX_RESIDENT).contains(&it))
        {
            refuse!("`run` takes loops of `block`, and `resident` is from 1 to {MAX_RESIDENT}");
        }
        let named: Vec<&Name> = grid.iter().chain(block.keys()).collect();
        self.chosen.retain(|at| named.iter().all(|name| self.schedule.leaves[*at].position(name).is_some()));
        let Some(first) = self.chosen.first().map(|at| self.schedule.leaves[*at].clone()) else { return Ok(()) };
        let axis = |name: &Name, among: &[&Name]| {
            among.iter().filter(|other| first.position(other) > first.position(name)).count()
        };
        let (grid_loops, block_loops) = named.split_at(grid.len());
        let mut mapped = grid.to_vec();
        let most_unrolled = if *warpgroups { 2 * MAX_REGISTER_TILE } else { MAX_REGISTER_TILE };
        for (name, count) in block {
            let axis = axis(name, block_loops);
            let fits = |width: i64| {
                let lanes = [width, WARP / width.max(1), 1][axis];
                width <= WARP
                    && width.count_ones() == 1
                    && width > 0
                    && count % lanes == 0
                    && (block.len() > 1 || width == WARP)
            };
            if let Some(width) = warp.filter(|width| !fits(*width)) {
                refuse!("warps of 32 lanes, {width} of them along x and the rest along y, do not fill this block");
            } else if let Some(length) = run.get(name) {
                self.split_off(name, LoopRole::RunOf, *length, LoopKind::Unrolled)?;
            }
            mapped.push(self.split_off(name, LoopRole::ThreadOf, *count, LoopKind::Thread { axis, options })?);
            if !grid.contains(name) {
                self.each_with(name, |leaf, at| {
                    if leaf.loops[at].extent.is_some_and(|extent| extent <= most_unrolled) {
                        leaf.loops[at].kind = LoopKind::Unrolled;
                    }
                    Ok(())
                })?;
            }
        }
        for (at, name) in grid.iter().enumerate() {
            self.mark(
                name,
                LoopKind::Grid {
                    axis: axis(name, grid_loops),
                    blocks: blocks.get(at).map(|count| (*count).into()),
                    covers: false,
                },
            )?;
        }
        for leaf in self.leaves() {
            let outermost = mapped.iter().filter_map(|name| leaf.position(name)).min().unwrap_or(0);
            leaf.loops[outermost..].sort_by_key(|each| (!grid.contains(&each.name), !mapped.contains(&each.name)));
        }
        Ok(())
    }

    /// Has the host record `iterations` of a loop as one graph.
    pub(super) fn record(&mut self, name: &str, iterations: i64) -> Result<()> {
        if !(1..=MAX_RECORDED).contains(&iterations) {
            refuse!("a graph holds from 1 to {MAX_RECORDED} iterations");
        }
        self.mark(name, LoopKind::Recorded { iterations })
    }
}
