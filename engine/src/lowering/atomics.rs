//! Reductions that the threads or blocks of a kernel carry. Their updates of global memory become atomic, so they
//! are worth accumulating in registers first, which the lanes of a warp then fold by shuffles.

use super::Stager;
use super::nest::{Node, for_each_leaf_mut, uses};
use crate::ir::{Access, Block, LoopKind, Reduction, Stmt, WARP};
use crate::math::{Name, Names};
use crate::schedule::Loop;
use crate::{Result, refuse};

/// Runs of `width` threads along the loop `x`, each within one warp.
pub struct Lanes {
    pub x: Name,
    pub width: i64,
    /// All thread loops.
    pub threads: Vec<Name>,
}

fn reduced(node: &Node) -> Names {
    let own = if let Node::Loop { reduces, .. } = node { reduces.clone() } else { Names::new() };
    node.children().iter().flat_map(reduced).chain(own).collect()
}

impl Stager<'_> {
    /// `kernel` is its outermost grid loop.
    pub(super) fn enter_kernel(&mut self, kernel: &Node) {
        let all = uses(kernel.children(), &|_| true);
        let written = all.iter().filter(|each| each.reference.writes);
        self.written = written.map(|each| self.arrays[&each.access().array].origin.clone()).collect();
        self.contended = reduced(kernel);
    }

    /// The lanes that accumulate into the same `element`, if the thread loops among `outer` make whole warps of them.
    pub(super) fn lanes_that_share(&self, element: &Access, outer: &[Loop]) -> Option<Lanes> {
        let threads: Vec<&Loop> = outer.iter().filter(|each| each.is_thread()).collect();
        let x = threads.iter().find(|each| matches!(each.kind, LoopKind::Thread { axis: 0, .. }))?;
        let width = x.block_options()?.warp.unwrap_or(x.extent?.min(WARP));
        let count: i64 = threads.iter().filter_map(|each| each.extent).product();
        let are_whole = width > 1 && WARP % width == 0 && x.extent? % width == 0 && count % WARP == 0;
        let threads = threads.iter().map(|each| each.name.clone()).collect();
        (are_whole && self.contended.contains(&element.array) && !element.mentions(&x.name)).then(|| Lanes {
            x: x.name.clone(),
            width,
            threads,
        })
    }

    pub(super) fn make_atomic(&self, nodes: &mut [Node]) -> Result<()> {
        for each in uses(nodes, &|array| self.contended.contains(array)) {
            let (ty, name) = (each.access().ty, &self.arrays[&each.access().array].origin);
            if each.reference.reduction.is_some() && (ty.bytes() < 4 || ty.is_complex()) {
                refuse!(
                    "threads add to the same elements of `{name}`, and atomics take only real numbers of 4 or 8 bytes"
                );
            }
        }
        for_each_leaf_mut(nodes, &mut Vec::new(), &mut |leaf, _| self.guard_updates(&mut leaf.body));
        Ok(())
    }

    fn guard_updates(&self, block: &mut Block) {
        for stmt in block {
            match stmt {
                Stmt::Assign { target, value, .. } if self.contended.contains(&target.array) => {
                    if let Some((_, true)) = Reduction::of(target, value) {
                        *stmt = Stmt::Critical(vec![stmt.clone()]);
                    }
                }
                _ => stmt.blocks_mut().into_iter().for_each(|inner| self.guard_updates(inner)),
            }
        }
    }
}
