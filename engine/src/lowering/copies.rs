//! Carries out the copies that a schedule asks for: which references each takes, and where barriers go.

use super::Stager;
use super::buffers::Transfers;
use super::groups::{Group, Merge};
use super::layout::{Cells, Layout};
use super::nest::{Node, uses};
use crate::ir::{Stmt, Storage};
use crate::math::{Name, Names};
use crate::recipe::{Memory, Target};
use crate::schedule::{Copy, Loop};
use crate::{Result, refuse};

const MAX_REGISTER_ELEMENTS: i64 = 1024;

impl Stager<'_> {
    pub(super) fn insert_copies(&mut self, nodes: &mut Vec<Node>, outer: &mut Vec<Loop>) -> Result<()> {
        for node in nodes.iter_mut() {
            if matches!(node, Node::Loop { header, reduces, .. } if header.is_parallel() && !reduces.is_empty()) {
                self.privatize_for_threads(node, outer)?;
            }
        }
        self.accumulate_in_lanes(nodes, outer);
        for node in nodes {
            let starts_kernel =
                matches!(node, Node::Loop { header, .. } if header.is_grid() && !outer.iter().any(Loop::is_grid));
            if starts_kernel {
                self.enter_kernel(node);
            }
            let (header, body) = match node {
                Node::Loop { header, body, .. } => (header, body),
                Node::Team(body) => {
                    self.insert_copies(body, outer)?;
                    continue;
                }
                _ => continue,
            };
            outer.push(header.clone());
            let (mut shared, mut private) = (Transfers::default(), Transfers::default());
            let prefetches = self.prefetches(header, body)?;
            let mut copies = header.copies.clone();
            copies.sort_by_key(|copy| copy.into == Memory::Registers);
            for copy in copies {
                let transfers = if copy.into == Memory::Registers { &mut private } else { &mut shared };
                self.copy(&copy, body, outer, transfers).map_err(|error| error.in_step(copy.step))?;
            }
            self.insert_copies(body, outer)?;
            private.wrap(body);
            if self.rules.target == Target::Cuda && !shared.before.is_empty() {
                // Another thread may copy what this one has just written.
                if header.copies.iter().any(|copy| copy.into == Memory::Shared && self.written.contains(&copy.array)) {
                    shared.before.insert(0, Node::Plain(Stmt::Barrier));
                }
                // The tile is whole before anyone reads it, and everyone is done with it before it changes.
                shared.before.push(Node::Plain(Stmt::Barrier));
                if !shared.after.is_empty() {
                    shared.after.insert(0, Node::Plain(Stmt::Barrier));
                }
                shared.after.push(Node::Plain(Stmt::Barrier));
            }
            shared.wrap(body);
            Transfers { before: prefetches, after: Vec::new() }.wrap(body);
            outer.pop();
            if starts_kernel {
                self.make_atomic(body).map_err(|error| error.in_step(header.marked_by))?;
            }
        }
        Ok(())
    }

    fn is_written(&self, origin: &Name) -> bool {
        let model = self.rules.model;
        model.arrays.values().any(|array| array.origin == *origin && model.writes(&array.name))
    }

    fn copy(&mut self, copy: &Copy, body: &mut [Node], outer: &[Loop], transfers: &mut Transfers) -> Result<()> {
        let (name, at) = (&copy.array, &outer[outer.len() - 1].name);
        let all = uses(body, &|array| self.arrays[array].origin == *name);
        if all.is_empty() {
            return Ok(());
        }
        let has_inside = |test: fn(&Loop) -> bool| all.iter().any(|each| each.loops.iter().any(test));
        let in_grid = outer.iter().any(|each| each.is_grid()) && !has_inside(|each| each.is_grid());
        let groups = match (self.rules.target, copy.into) {
            (Target::Cuda, Memory::Constant)
                if self.is_written(name) || !self.rules.model.footprints.contains_key(name) =>
            {
                refuse!("`{name}` is written, so it cannot be constant")
            }
            (Target::Cuda, _) if (copy.into == Memory::Texture || copy.stages > 1) && self.written.contains(name) => {
                refuse!("`{name}` is written, so it can be neither a texture nor fetched ahead")
            }
            (Target::Cuda, Memory::Texture | Memory::Constant) => {
                if copy.into == Memory::Texture { &mut self.textures } else { &mut self.constants }
                    .insert(name.clone());
                return Ok(());
            }
            (Target::Cpu, Memory::Shared | Memory::Texture | Memory::Constant) => {
                refuse!("this memory is for --target cuda; use `buffer`")
            }
            (Target::Cuda, Memory::Buffer | Memory::Recomputed) => {
                refuse!("a packed buffer is for --target cpu; use `into: shared`")
            }
            (Target::Cuda, _) if !in_grid => refuse!("`{at}` is not inside all grid loops; copy at a loop further in"),
            (_, Memory::Registers)
                if has_inside(Loop::is_thread)
                    || (has_inside(Loop::is_parallel) && !outer.iter().any(Loop::is_parallel)) =>
            {
                refuse!(
                    "registers belong to one thread, and `{at}` is around a parallel loop; copy at a loop further in"
                )
            }
            _ if all.iter().all(|each| copy.fastest.is_some_and(|at| at >= each.access().subscripts.len())) => {
                refuse!("`fastest` counts the dimensions of `{name}` from 0, and it has no such")
            }
            (_, Memory::Registers) => self.register_groups(name, body),
            _ if outer.iter().any(|each| each.kind.has_lanes()) => {
                refuse!("a buffer cannot be filled inside vector lanes")
            }
            _ => self.buffer_groups(name, body, outer, copy),
        };
        if groups.is_empty() {
            refuse!(
                "`{name}` cannot be copied at `{at}`: what one iteration uses of it is too large or of no fixed size, \
                 depends on data, or overlaps what it writes by other subscripts; tile the loops inside"
            );
        }
        for (group, layout) in groups {
            let is_accumulated = group.uses.iter().any(|each| each.reference.reduction.is_some());
            if is_accumulated && group.reduction.is_none() && self.contended.contains(&group.uses[0].access().array) {
                refuse!(
                    "threads add to the same elements of `{name}`, so it can be copied only into registers, where it is only added to"
                );
            }
            self.redirect(&group, &layout, copy, body, outer, transfers);
        }
        Ok(())
    }

    /// Prefers the groups that only constants would index once the loops are unrolled.
    fn register_groups(&self, origin: &Name, body: &[Node]) -> Vec<(Group, Layout)> {
        let mut groups = Vec::new();
        for group in self.groups(body, &[], Merge::Equal, &|array| self.arrays[array].origin == *origin) {
            let layout = self.register_layout(&group);
            if layout.constant_size().is_some_and(|size| size <= MAX_REGISTER_ELEMENTS) {
                groups.push((group, layout));
            }
        }
        keep_best(
            &mut groups,
            |(_, layout)| matches!(&layout.cells, Cells::ByLoops(loops) if loops.iter().all(Loop::is_in_register_tile)),
        );
        keep_best(&mut groups, |(group, _)| group.is_written());
        groups
    }

    /// A sum along the lanes gets an accumulator in each lane, and in each unrolled copy if it has no others.
    pub(super) fn register_layout(&self, group: &Group) -> Layout {
        let (model, first) = (self.rules.model, &group.uses[0]);
        let (kept, summed): (Vec<&Loop>, Vec<&Loop>) =
            first.loops.iter().partition(|each| first.access().mentions(&each.name));
        let has_lanes = group.reduction.is_some() && summed.iter().any(|each| each.kind.is_one_vector());
        let is_split =
            |each: &&&Loop| has_lanes && (each.kind.is_one_vector() || (each.is_in_register_tile() && kept.is_empty()));
        let extra: Names = summed.iter().filter(is_split).map(|each| each.name.clone()).collect();
        Layout::by_loops(model, &group.uses, !group.is_written(), &extra)
            .unwrap_or_else(|| Layout::by_subscripts(model, &group.uses, &self.arrays[&first.access().array]))
    }

    /// Prefers groups that are only read, and of a fixed size.
    fn buffer_groups(&self, origin: &Name, body: &[Node], outer: &[Loop], copy: &Copy) -> Vec<(Group, Layout)> {
        let Copy { into, fastest, .. } = *copy;
        let threads: Vec<Loop> = outer.iter().filter(|each| each.is_thread()).cloned().collect();
        let wanted = |array: &str| {
            let is_private = matches!(self.arrays[array].storage, Storage::Local { .. });
            self.arrays[array].origin == *origin && !self.copies.contains(array) && !is_private
        };
        let layout = |group: &Group| {
            let (model, array) = (self.rules.model, &self.arrays[&group.uses[0].access().array]);

            if let Some(fastest) = fastest.filter(|at| *at < array.rank()) {
                return Layout::transposed(model, &group.uses, array, fastest);
            }
            if copy.shape.as_ref().is_some_and(|shape| shape.stride == 0) {
                return Layout::by_subscripts(model, &group.uses, array).with_gaps();
            }
            let packed = (into == Memory::Buffer && copy.shape.is_none())
                .then(|| Layout::by_loops(model, &group.uses, !group.is_written(), &Names::new()));
            packed.flatten().unwrap_or_else(|| Layout::by_subscripts(model, &group.uses, array))
        };
        let chosen = copy.shape.as_ref().map_or(&[][..], |shape| &shape.references);
        let merge = if fastest.is_some() && chosen.is_empty() { Merge::All } else { Merge::Near };
        let mut found = self.groups(body, &threads, merge, &wanted);
        found.retain(|group| chosen.is_empty() || chosen.iter().any(|access| group.contains(access)));
        if found.is_empty() && copy.shape.is_some() && chosen.is_empty() {
            found = self.groups(body, &threads, Merge::All, &wanted);
        }
        let layouts: Vec<Layout> = found.iter().map(layout).collect();
        let mut groups: Vec<(Group, Layout)> = found.into_iter().zip(layouts).collect();
        groups.retain(|(_, layout)| into == Memory::Buffer || layout.constant_size().is_some());
        if copy.shape.is_some() {
            return groups.into_iter().map(|(group, layout)| (Group { reduction: None, ..group }, layout)).collect();
        }
        keep_best(&mut groups, |(group, _)| !group.is_written());
        keep_best(&mut groups, |(_, layout)| layout.constant_size().is_some());
        let fit = |(group, layout): (Group, Layout)| {
            let layout =
                if into == Memory::Buffer { layout.fit_to_sizes(self.rules.model, &group.uses) } else { layout };
            (Group { reduction: None, ..group }, layout)
        };
        groups.into_iter().map(fit).collect()
    }
}

/// Keeps only the items that are `better`, if there are any.
fn keep_best<T>(items: &mut Vec<T>, better: impl Fn(&T) -> bool) {
    if items.iter().any(&better) {
        items.retain(better);
    }
}
