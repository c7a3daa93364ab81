//! Maps loops to a CUDA grid and block.

use super::Selection;
use crate::ir::LoopKind;
use crate::math::Name;
use crate::recipe::Factors;
use crate::{Result, refuse};

const MAX_THREADS: i64 = 1024;
const MAX_THREADS_IN_Z: i64 = 64;

/// A thread's share of a loop is unrolled up to this many iterations, so that it can index registers.
const MAX_REGISTER_TILE: i64 = 16;

impl Selection<'_> {
    /// `for i_tile, for k, for i` ⇒ `blocks i_tile, threads i_thread, for k, for i`, where neighbouring threads take
    /// neighbouring iterations. Of the grid loops and of the block loops, the innermost runs along x.
    pub(super) fn map(&mut self, grid: &[Name], block: &Factors, blocks: &[i64]) -> Result<()> {
        let threads = block.values().fold(1, |product: i64, each| product.saturating_mul(*each));
        if !(1..=3).contains(&grid.len()) || !(1..=3).contains(&block.len()) {
            refuse!("`grid` and `block` each take one to three loops");
        } else if threads > MAX_THREADS {
            refuse!("a block of {threads} threads is over CUDA's limit of {MAX_THREADS}");
        } else if !blocks.is_empty() && (blocks.len() != grid.len() || blocks.iter().any(|count| *count < 1)) {
            refuse!("`blocks` takes a positive count for each loop in `grid`");
        }
        let named: Vec<&Name> = grid.iter().chain(block.keys()).collect();
        self.chosen.retain(|at| named.iter().all(|name| self.schedule.leaves[*at].position(name).is_some()));
        let Some(first) = self.chosen.first().map(|at| self.schedule.leaves[*at].clone()) else { return Ok(()) };
        let axis = |name: &Name, among: &[&Name]| {
            among.iter().filter(|other| first.position(other) > first.position(name)).count()
        };
        let (grid_loops, block_loops) = named.split_at(grid.len());
        let mut mapped = grid.to_vec();
        for (name, count) in block {
            let axis = axis(name, block_loops);
            if axis == 2 && *count > MAX_THREADS_IN_Z {
                refuse!("a block has at most {MAX_THREADS_IN_Z} threads along z, which `{name}` is");
            }
            mapped.push(self.split_off(name, "thread", *count, LoopKind::Thread { axis })?);
            if !grid.contains(name) {
                self.each_with(name, |leaf, at| {
                    if leaf.loops[at].extent.is_some_and(|extent| extent <= MAX_REGISTER_TILE) {
                        leaf.loops[at].kind = LoopKind::Unrolled;
                    }
                    Ok(())
                })?;
            }
        }
        for (at, name) in grid.iter().enumerate() {
            self.mark(
                name,
                LoopKind::Grid { axis: axis(name, grid_loops), blocks: blocks.get(at).map(|count| (*count).into()) },
            )?;
        }
        for leaf in self.leaves() {
            let outermost = mapped.iter().filter_map(|name| leaf.position(name)).min().unwrap_or(0);
            leaf.loops[outermost..].sort_by_key(|each| (!grid.contains(&each.name), !mapped.contains(&each.name)));
        }
        Ok(())
    }
}
