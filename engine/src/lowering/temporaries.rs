//! Gives each temporary the least storage that the schedule allows, in the innermost loop that no value of it outlives.

use super::Stager;
use super::layout::Layout;
use super::nest::{Node, Use, rewrite_accesses, uses};
use crate::ir::{Expr, LoopKind, Stmt, Storage};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::{element_names, primed, priming};
use crate::recipe::{Expansion, Target};
use crate::schedule::Loop;

/// Larger buffers go on the heap, or in a GPU's global memory.
const MAX_LOCAL_ELEMENTS: i64 = 512;

impl Stager<'_> {
    pub(super) fn place_temporaries(&mut self, nodes: &mut Vec<Node>) {
        let temporaries = self.arrays.values().filter(|array| array.storage == Storage::Temporary);
        for name in temporaries.map(|array| array.name.clone()).collect::<Vec<_>>() {
            if !uses(nodes, &|array| array == name).is_empty() {
                self.place(&name, nodes, &mut Vec::new());
            }
        }
    }

    /// Places `name`, all of whose uses are in `nodes`, there or deeper. Returns false if neither can hold it.
    fn place(&mut self, name: &Name, nodes: &mut Vec<Node>, outer: &mut Vec<Loop>) -> bool {
        let is_it = |array: &str| array == name;
        let mut users = nodes.iter_mut().filter(|node| !uses(std::slice::from_ref(node), &is_it).is_empty());
        if let (Some(Node::Loop { header, body, .. }), None) = (users.next(), users.next())
            && is_private_to(&header.name, &uses(body, &is_it))
        {
            outer.push(header.clone());
            let is_placed = self.place(name, body, outer);
            outer.pop();
            if is_placed {
                return true;
            }
        }
        let (all, array, model) = (uses(nodes, &is_it), self.arrays[name].clone(), self.rules.model);
        let layout = Layout::by_loops(model, &all, false, &Default::default())
            .unwrap_or_else(|| Layout::by_subscripts(model, &all, &array));
        let (expansion, mut shape) = (model.expansions.get(name), layout.shape());
        if let (Some(Expansion { align: align @ 2.., .. }), Some(row)) = (expansion, shape.last_mut()) {
            *row = row.ceil_div(*align) * *align;
        }
        let size = shape.iter().try_fold(1i64, |size, extent| size.checked_mul(extent.as_constant()?));
        let small = size.filter(|size| *size <= MAX_LOCAL_ELEMENTS);
        let is_inside = |test: fn(&LoopKind) -> bool| outer.iter().any(|each| test(&each.kind));
        let in_one_thread =
            outer.iter().any(Loop::is_thread) && !all.iter().any(|each| each.loops.iter().any(Loop::is_thread));
        let in_one_block =
            outer.iter().any(Loop::is_grid) && !all.iter().any(|each| each.loops.iter().any(Loop::is_grid));
        let shared = size
            .filter(|_| expansion.is_some_and(|it| it.shared) && in_one_block && !outer.iter().any(Loop::is_thread));
        let local = match self.rules.target {
            Target::Cuda if shared.is_some() => None,
            Target::Cpu if small.is_none() && is_inside(LoopKind::has_lanes) => return false,
            Target::Cpu => small,
            Target::Cuda if in_one_thread && small.is_some() => small,
            Target::Cuda if is_inside(|kind| matches!(kind, LoopKind::Grid { .. })) => return false,
            Target::Cuda => None,
        };
        let per_thread = is_inside(|kind| matches!(kind, LoopKind::Parallel { .. }));
        let storage = |size: Index| match (shared, local) {
            (Some(size), _) => Storage::Shared { size, stages: 1 },
            (_, Some(size)) => Storage::Local { size, zeroed: false },
            _ => Storage::Heap { size, per_thread },
        };
        let buffer = self.add_buffer(&array, "own", &shape, storage);
        if layout.holds_full_tiles {
            self.holding_full_tiles.insert(buffer.clone());
        }
        rewrite_accesses(nodes, &mut |access| {
            if access.array == *name {
                *access = layout.cell(&buffer, access);
            }
        });
        rename_reductions(nodes, name, &buffer);
        nodes.insert(0, Node::Plain(Stmt::Declare(buffer)));
        true
    }
}

/// Has the loops that reduce into `old` know that it is now `new`.
pub fn rename_reductions(nodes: &mut [Node], old: &Name, new: &Name) {
    for node in nodes {
        if let Node::Loop { reduces, body, .. } = node {
            reduces.extend(reduces.contains(old).then(|| new.clone()));
            rename_reductions(body, old, new);
        }
    }
}

/// Whether no element is touched in two iterations of the loop `var`, whose body has the `uses`.
pub fn is_private_to(var: &Name, uses: &[Use]) -> bool {
    let own = Expr::index(Index::var(var));
    let rank = uses[0].access().subscripts.len();
    if (0..rank).any(|dimension| uses.iter().all(|each| each.access().subscripts[dimension] == own)) {
        return true;
    }
    // What holds without the alternatives in the domains holds with them, and is far quicker to show.
    if uses.iter().any(|each| each.domain.alternatives() > 1) {
        let mut widened = uses.to_vec();
        widened.iter_mut().for_each(|each| each.domain = each.domain.clone().linear_part());
        if is_private_to(var, &widened) {
            return true;
        }
    }
    let touched = Set::union_of(uses.iter().map(|each| each.elements(&element_names(rank))));
    let later = touched.to_cond().substitute(&priming([var]));
    touched.and(&(later & Cond::less(Index::var(var), Index::var(&primed(var))))).is_empty()
}
