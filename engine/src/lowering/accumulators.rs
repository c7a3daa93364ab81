//! Private accumulators for the reductions that threads or vector lanes carry.

use super::Stager;
use super::atomics::guard_updates;
use super::buffers::Transfers;
use super::groups::Merge;
use super::layout::{Cells, Layout};
use super::nest::{Node, Use, uses};
use crate::ir::{Expr, LoopKind, Reduction};
use crate::math::Names;
use crate::recipe::Memory;
use crate::schedule::{Copy, Loop};
use crate::{Error, Result};

impl Stager<'_> {
    /// Each thread accumulates into a buffer of its own, and adds it to the array when it has no iterations left.
    pub(super) fn privatize_for_threads(&mut self, node: &mut Node, outer: &[Loop]) -> Result<()> {
        let Node::Loop { header, reduces, .. } = node else { return Ok(()) };
        let (header, arrays) = (header.clone(), std::mem::take(reduces));
        let mut team = vec![std::mem::replace(node, Node::Team(Vec::new()))];
        let (mut transfers, within) = (Transfers::default(), [outer, std::slice::from_ref(&header)].concat());
        for array in arrays {
            let groups = self.groups(&team, &[], Merge::Near, &|name| name == array);
            for group in groups.iter().filter(|group| group.reduction.is_some()) {
                let layout = Layout::by_subscripts(self.rules.model, &group.uses, &self.arrays[&array]);
                self.redirect(group, &layout, &Copy::plain(Memory::Buffer), &mut team, &within, &mut transfers);
            }
            let left = uses(&team, &|name| name == array);
            let may_be_atomic = |each: &Use| {
                let (own, is_sum) = (each.access(), each.reference.reduction == Some(Reduction::Sum));
                is_sum && own.affine().is_none() && own.ty.bytes() >= 4 && !own.ty.is_complex()
            };
            if self.rules.model.allows_atomics && left.iter().all(may_be_atomic) {
                guard_updates(&mut team, &[array].into(), &|target, value| {
                    Reduction::Sum.combine(Expr::Load(target.clone()), Reduction::Sum.part(target, value))
                });
            } else if left.iter().any(|each| each.reference.reduction.is_some()) {
                let (origin, name) = (&self.arrays[&array].origin, &header.name);
                let message = format!(
                    "iterations of `{name}` add to the same elements of `{origin}`, which cannot be made private to a thread: \
                     its subscripts depend on data, or the loop also uses those elements otherwise"
                );
                return Err(Error::refused(message).in_step(header.marked_by));
            }
        }
        transfers.after = vec![Node::Critical(transfers.after)];
        transfers.wrap(&mut team);
        *node = Node::Team(team);
        Ok(())
    }

    /// Gives each sum that runs along vector lanes a vector of accumulators, around the outermost sequential loop in
    /// which its target does not move. Lanes that would still collide run one after the other.
    pub(super) fn accumulate_in_lanes(&mut self, nodes: &mut Vec<Node>, outer: &[Loop]) {
        let mut at = 0;
        while at < nodes.len() {
            let (mut scope, mut transfers) = (vec![nodes.remove(at)], Transfers::default());
            let collides = lane_reductions(&scope);
            let is_in_reach = |each: &Use| !each.loops.iter().any(|it| it.is_parallel() || !it.copies.is_empty());
            for group in self.groups(&scope, &[], Merge::Equal, &|array| collides.contains(array)) {
                let layout = self.register_layout(&group);
                let is_lane = |each: &Loop| each.kind.is_one_vector() && !group.uses[0].access().mentions(&each.name);
                let Cells::ByLoops(loops) = &layout.cells else { continue };
                let fits = loops.iter().all(Loop::is_in_register_tile) && loops.iter().any(is_lane);
                let may_be_reordered = |each: &Use| {
                    let origin = &self.arrays[&each.access().array].origin;
                    each.reference.reduction.is_none_or(|it| it.rounds() || self.rules.may_reorder(it, origin))
                };
                if fits && group.uses.iter().all(may_be_reordered) && group.uses.iter().all(is_in_reach) {
                    self.redirect(&group, &layout, &Copy::plain(Memory::Registers), &mut scope, outer, &mut transfers);
                }
            }
            if let Node::Loop { header, reduces, body } = &mut scope[0] {
                let still_collides =
                    !uses(body, &|array| reduces.contains(array)).iter().all(|each| each.reference.reduction.is_none());
                if header.kind.is_one_vector() && still_collides {
                    header.kind = LoopKind::Unrolled;
                }
            }
            transfers.wrap(&mut scope);
            let added = scope.len();
            nodes.splice(at..at, scope);
            at += added;
        }
    }
}

/// The arrays that a vector loop in `nodes` reduces into.
fn lane_reductions(nodes: &[Node]) -> Names {
    let own = |node: &Node| match node {
        Node::Loop { header, reduces, .. } if header.kind.is_one_vector() => reduces.clone(),
        _ => lane_reductions(node.children()),
    };
    nodes.iter().flat_map(own).collect()
}
