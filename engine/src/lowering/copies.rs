//! Makes the copies that a schedule asks for, and the private accumulators that its parallel reductions need.
//!
//! A copy at a loop turns its body `B` into `declare buffer; fill; B on the buffer; write back`.

use super::Stager;
use super::groups::Group;
use super::layout::{Cells, Layout};
use super::nest::{Leaf, Node, Purpose, Use, for_each_leaf_mut, is_thread, rewrite_accesses, uses};
use super::temporaries::rename_reductions;
use crate::ir::{Access, Expr, LoopKind, Stmt, Storage, map_exprs};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names};
use crate::recipe::{Memory, Target};
use crate::schedule::{Copy, Loop};
use crate::{Error, Result, refuse};

const MAX_REGISTER_ELEMENTS: i64 = 1024;

/// What goes around the body of a loop.
#[derive(Default)]
struct Transfers {
    before: Vec<Node>,
    after: Vec<Node>,
}

impl Transfers {
    fn wrap(self, body: &mut Vec<Node>) {
        // Declarations of temporaries stay in front, since a copy may read them.
        let declarations = body.iter().take_while(|node| matches!(node, Node::Plain(Stmt::Declare(_)))).count();
        body.splice(declarations..declarations, self.before);
        body.extend(self.after);
    }
}

fn is_parallel(each: &Loop) -> bool {
    matches!(each.kind, LoopKind::Parallel { .. })
}

fn is_register_loop(each: &Loop) -> bool {
    matches!(each.kind, LoopKind::Unrolled | LoopKind::Vector)
}

impl Stager<'_> {
    pub(super) fn insert_copies(&mut self, nodes: &mut Vec<Node>, outer: &mut Vec<Loop>) -> Result<()> {
        for node in nodes.iter_mut() {
            if matches!(node, Node::Loop { header, reduces, .. } if is_parallel(header) && !reduces.is_empty()) {
                self.privatize_for_threads(node, outer)?;
            }
        }
        self.accumulate_in_lanes(nodes, outer);
        for node in nodes {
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
            let mut copies = header.copies.clone();
            copies.sort_by_key(|copy| copy.into == Memory::Registers);
            for copy in copies {
                let transfers = if copy.into == Memory::Registers { &mut private } else { &mut shared };
                self.copy(&copy, body, outer, transfers).map_err(|error| error.in_step(copy.step))?;
            }
            self.insert_copies(body, outer)?;
            private.wrap(body);
            if self.rules.target == Target::Cuda && !shared.before.is_empty() {
                // The tile is whole before anyone reads it, and everyone is done with it before it changes.
                shared.before.push(Node::Plain(Stmt::Barrier));
                if !shared.after.is_empty() {
                    shared.after.insert(0, Node::Plain(Stmt::Barrier));
                }
                shared.after.push(Node::Plain(Stmt::Barrier));
            }
            shared.wrap(body);
            outer.pop();
        }
        Ok(())
    }

    fn copy(&mut self, copy: &Copy, body: &mut [Node], outer: &[Loop], transfers: &mut Transfers) -> Result<()> {
        let (name, at) = (&copy.array, &outer[outer.len() - 1].name);
        let all = uses(body, &|array| self.arrays[array].origin == *name);
        if all.is_empty() {
            return Ok(());
        }
        let has_inside = |test: fn(&Loop) -> bool| all.iter().any(|each| each.loops.iter().any(test));
        let in_grid = outer.iter().any(|each| matches!(each.kind, LoopKind::Grid { .. }))
            && !has_inside(|each| matches!(each.kind, LoopKind::Grid { .. }));
        let groups = match (self.rules.target, copy.into) {
            (Target::Cuda, Memory::Texture) if self.rules.model.writes(name) => {
                refuse!("`{name}` is written, so it cannot be a texture")
            }
            (Target::Cuda, Memory::Texture) => {
                self.textures.insert(name.clone());
                return Ok(());
            }
            (Target::Cpu, Memory::Shared | Memory::Texture) => {
                refuse!("this memory is for --target cuda; use `buffer`")
            }
            (Target::Cuda, Memory::Buffer) => refuse!("a packed buffer is for --target cpu; use `into: shared`"),
            (Target::Cuda, _) if !in_grid => refuse!("`{at}` is not inside all grid loops; copy at a loop further in"),
            (_, Memory::Registers)
                if has_inside(is_thread) || (has_inside(is_parallel) && !outer.iter().any(is_parallel)) =>
            {
                refuse!(
                    "registers belong to one thread, and `{at}` is around a parallel loop; copy at a loop further in"
                )
            }
            (_, Memory::Registers) => self.register_groups(name, body),
            _ if outer.iter().any(|each| each.kind == LoopKind::Vector) => {
                refuse!("a buffer cannot be filled inside vector lanes")
            }
            _ => self.buffer_groups(name, body, outer, copy.into),
        };
        if groups.is_empty() {
            refuse!(
                "`{name}` cannot be copied at `{at}`: what one iteration uses of it is too large or of no fixed size, \
                 depends on data, or overlaps what it writes by other subscripts; tile the loops inside"
            );
        }
        for (group, layout) in groups {
            self.redirect(&group, &layout, copy.into, body, outer, transfers);
        }
        Ok(())
    }

    /// Prefers the groups that only constants would index once the loops are unrolled.
    fn register_groups(&self, origin: &Name, body: &[Node]) -> Vec<(Group, Layout)> {
        let mut groups = Vec::new();
        for group in self.groups(body, &[], false, &|array| self.arrays[array].origin == *origin) {
            let layout = self.register_layout(&group);
            if layout.constant_size().is_some_and(|size| size <= MAX_REGISTER_ELEMENTS) {
                groups.push((group, layout));
            }
        }
        keep_best(
            &mut groups,
            |(_, layout)| matches!(&layout.cells, Cells::ByLoops(loops) if loops.iter().all(is_register_loop)),
        );
        keep_best(&mut groups, |(group, _)| group.is_written());
        groups
    }

    /// A sum along the lanes gets an accumulator in each lane, and in each unrolled copy if it has no others.
    fn register_layout(&self, group: &Group) -> Layout {
        let (model, first) = (self.rules.model, &group.uses[0]);
        let (kept, summed): (Vec<&Loop>, Vec<&Loop>) =
            first.loops.iter().partition(|each| first.access().mentions(&each.name));
        let has_lanes = group.reduction.is_some() && summed.iter().any(|each| each.kind == LoopKind::Vector);
        let is_split =
            |each: &&&Loop| has_lanes && (each.kind == LoopKind::Vector || (is_register_loop(each) && kept.is_empty()));
        let extra: Names = summed.iter().filter(is_split).map(|each| each.name.clone()).collect();
        Layout::by_loops(model, &group.uses, !group.is_written(), &extra)
            .unwrap_or_else(|| Layout::by_subscripts(model, &group.uses, &self.arrays[&first.access().array]))
    }

    /// Prefers groups that are only read, and of a fixed size.
    fn buffer_groups(&self, origin: &Name, body: &[Node], outer: &[Loop], into: Memory) -> Vec<(Group, Layout)> {
        let threads: Vec<Loop> = outer.iter().filter(|each| is_thread(each)).cloned().collect();
        let wanted = |array: &str| {
            let is_private = matches!(self.arrays[array].storage, Storage::Local { .. });
            self.arrays[array].origin == *origin && !self.copies.contains(array) && !is_private
        };
        let layout = |group: &Group| {
            let packed = (into == Memory::Buffer)
                .then(|| Layout::by_loops(self.rules.model, &group.uses, !group.is_written(), &Names::new()));
            packed.flatten().unwrap_or_else(|| {
                Layout::by_subscripts(self.rules.model, &group.uses, &self.arrays[&group.uses[0].access().array])
            })
        };
        let mut groups: Vec<(Group, Layout)> = self
            .groups(body, &threads, true, &wanted)
            .into_iter()
            .map(|group| (layout(&group), group))
            .map(|(a, b)| (b, a))
            .collect();
        groups.retain(|(_, layout)| into == Memory::Buffer || layout.constant_size().is_some());
        keep_best(&mut groups, |(group, _)| !group.is_written());
        keep_best(&mut groups, |(_, layout)| layout.constant_size().is_some());
        groups.iter_mut().for_each(|(group, _)| group.reduction = None);
        groups
    }

    /// Each thread accumulates into a buffer of its own, and adds it to the array when it has no iterations left.
    fn privatize_for_threads(&mut self, node: &mut Node, outer: &[Loop]) -> Result<()> {
        let Node::Loop { header, reduces, .. } = node else { return Ok(()) };
        let (header, arrays) = (header.clone(), std::mem::take(reduces));
        let mut team = vec![std::mem::replace(node, Node::Team(Vec::new()))];
        let (mut transfers, within) = (Transfers::default(), [outer, std::slice::from_ref(&header)].concat());
        for array in arrays {
            let groups = self.groups(&team, &[], true, &|name| name == array);
            for group in groups.iter().filter(|group| group.reduction.is_some()) {
                let layout = Layout::by_subscripts(self.rules.model, &group.uses, &self.arrays[&array]);
                self.redirect(group, &layout, Memory::Buffer, &mut team, &within, &mut transfers);
            }
            if uses(&team, &|name| name == array).iter().any(|each| each.reference.reduction.is_some()) {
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
    fn accumulate_in_lanes(&mut self, nodes: &mut Vec<Node>, outer: &[Loop]) {
        let mut at = 0;
        while at < nodes.len() {
            let (mut scope, mut transfers) = (vec![nodes.remove(at)], Transfers::default());
            let collides = lane_reductions(&scope);
            let is_in_reach = |each: &Use| !each.loops.iter().any(|it| is_parallel(it) || !it.copies.is_empty());
            for group in if collides.is_empty() {
                Vec::new()
            } else {
                self.groups(&scope, &[], false, &|array| collides.contains(array))
            } {
                let layout = self.register_layout(&group);
                let is_lane =
                    |each: &Loop| each.kind == LoopKind::Vector && !group.uses[0].access().mentions(&each.name);
                let fits = matches!(&layout.cells, Cells::ByLoops(loops) if loops.iter().all(is_register_loop) && loops.iter().any(is_lane));
                if fits && group.uses.iter().all(is_in_reach) {
                    self.redirect(&group, &layout, Memory::Registers, &mut scope, outer, &mut transfers);
                }
            }
            if let Node::Loop { header, reduces, body } = &mut scope[0] {
                let still_collides =
                    !uses(body, &|array| reduces.contains(array)).iter().all(|each| each.reference.reduction.is_none());
                if header.kind == LoopKind::Vector && still_collides {
                    header.kind = LoopKind::Unrolled;
                }
            }
            transfers.wrap(&mut scope);
            let added = scope.len();
            nodes.splice(at..at, scope);
            at += added;
        }
    }

    /// Points the group's references at a new buffer, and adds the statements that fill it and write it back.
    fn redirect(
        &mut self,
        group: &Group,
        layout: &Layout,
        into: Memory,
        body: &mut [Node],
        outer: &[Loop],
        transfers: &mut Transfers,
    ) {
        let first = group.uses[0].access().clone();
        let source = self.arrays[&first.array].clone();
        let buffer = self.allocate(group, layout, into, outer);
        let (loops, element, domain) = self.copy_nest(group, layout, &buffer, into, outer);
        let cell = layout.cell(&buffer, &element);

        let stored =
            if into == Memory::Registers { Expr::Load(first.clone()) } else { group.widest_invariant_expression(body) };
        for_each_leaf_mut(body, &mut Vec::new(), &mut |leaf, _| {
            let unfold = &mut |expr: &mut Expr| {
                if *expr == stored {
                    *expr = Expr::Load(first.clone());
                }
            };
            map_exprs(&mut leaf.body, &mut |expr| expr.rewrite(unfold));
        });
        rewrite_accesses(body, &mut |access| {
            if group.contains(access) {
                *access = layout.cell(&buffer, access);
            }
        });
        let has_own_lanes = matches!(&layout.cells, Cells::ByLoops(all) if all.iter().any(|it| it.kind == LoopKind::Vector && !first.mentions(&it.name)));
        if !has_own_lanes {
            rename_reductions(body, &source.name, &buffer);
        }

        let nest = |loops: Vec<Loop>, domain: Cond, stmt: Stmt, purpose: Purpose| {
            Node::nest(loops, Leaf { domain, body: vec![stmt], purpose })
        };
        transfers.before.push(Node::Plain(Stmt::Declare(buffer.clone())));
        if let Some(reduction) = group.reduction {
            let (every_cell, own) = every_cell(layout, &loops, &domain(&|_| true));
            transfers.before.push(nest(
                loops.clone(),
                every_cell,
                Stmt::assign(cell.clone(), reduction.identity(cell.ty)),
                Purpose::Fill,
            ));
            let mut loops = loops;
            let summed = loops.iter_mut().filter(|each| !element.mentions(&each.name)).map(|each| {
                each.kind = LoopKind::Unrolled;
                each.name.clone()
            });
            let touched = Set::new(&domain(&|_| true)).exists(&summed.collect::<Vec<_>>()).coalesce().to_cond();
            let total = reduction.combine(Expr::Load(element.clone()), Expr::Load(cell));
            transfers.after.insert(0, nest(loops, touched & own, Stmt::assign(element, total), Purpose::WriteBack));
            return;
        }
        if !group.uses.iter().all(|each| each.reference.surely_writes()) {
            let mut value = stored;
            value.rewrite(&mut |expr| {
                if matches!(expr, Expr::Load(_)) {
                    *expr = Expr::Load(element.clone());
                }
            });
            let filled = self.cheaper_superset(domain(&|_| true), layout, &loops, &element, into);
            transfers.before.push(nest(loops.clone(), filled, Stmt::assign(cell.clone(), value), Purpose::Fill));
        }
        if group.is_written() {
            transfers.after.insert(
                0,
                nest(
                    loops,
                    domain(&|each| each.reference.writes),
                    Stmt::assign(element, Expr::Load(cell)),
                    Purpose::WriteBack,
                ),
            );
        }
    }

    fn allocate(&mut self, group: &Group, layout: &Layout, into: Memory, outer: &[Loop]) -> Name {
        let (first, mut shape) = (&group.uses[0], layout.shape());
        let source = self.arrays[&first.access().array].clone();
        let per_thread = outer.iter().any(is_parallel);
        // Rows of odd length put the elements of a column, which neighbouring threads read, in different banks.
        let along_x = first.loops.iter().find(|each| each.kind == LoopKind::Thread { axis: 0 });
        let reads_columns =
            along_x.is_some_and(|x| first.access().subscripts.iter().rev().skip(1).any(|it| it.mentions(&x.name)));
        if let (true, [_, .., row]) = (reads_columns, &mut shape[..]) {
            *row = row.as_constant().map_or(row.clone(), |length| (length | 1).into());
        }
        let suffix = match into {
            Memory::Registers => "register",
            Memory::Shared => "shared",
            _ => "packed",
        };
        let buffer = self.add_buffer(&source, suffix, &shape, |size| match (into, size.as_constant()) {
            (Memory::Shared, Some(size)) => Storage::Shared { size },
            (Memory::Registers, Some(size)) | (_, Some(size @ ..=64)) => {
                Storage::Local { size, zeroed: into != Memory::Registers }
            }
            _ => Storage::Heap { size, per_thread },
        });
        self.copies.insert(buffer.clone());
        self.roomy.extend(layout.is_roomy.then(|| buffer.clone()));
        buffer
    }

    /// The loops over the buffer's cells, the element that a cell holds, and for a choice of the uses the cells that
    /// they touch.
    fn copy_nest<'g>(
        &self,
        group: &'g Group,
        layout: &Layout,
        buffer: &str,
        into: Memory,
        outer: &[Loop],
    ) -> (Vec<Loop>, Access, impl Fn(&dyn Fn(&Use) -> bool) -> Cond + use<'g>) {
        let first = group.uses[0].access();
        let (mut loops, element) = match &layout.cells {
            Cells::ByLoops(loops) => {
                let plain = |each: &Loop| Loop {
                    extent: each.extent,
                    kind: if is_register_loop(each) { each.kind.clone() } else { LoopKind::Sequential },
                    ..Loop::new(&each.name, 0)
                };
                (loops.iter().map(plain).collect::<Vec<_>>(), first.clone())
            }
            Cells::BySubscripts => {
                let kind = if into == Memory::Shared { LoopKind::Cooperative } else { LoopKind::Sequential };
                let over = |(at, extent): (usize, &Index)| Loop {
                    kind: kind.clone(),
                    extent: extent.as_constant(),
                    ..Loop::new(&format!("{at}_{buffer}"), 0)
                };
                let mut loops: Vec<Loop> = layout.extents.iter().enumerate().map(over).collect();
                let element = Access::new(
                    &first.array,
                    loops.iter().zip(&layout.starts).map(|(each, start)| start.clone() + Index::var(&each.name)),
                    first.ty,
                );
                // One thread copies a scalar to shared memory, not all of them.
                if loops.is_empty() && into == Memory::Shared {
                    loops.push(over((0, &1.into())));
                }
                (loops, element)
            }
        };
        let feeds_threads =
            !outer.iter().any(is_parallel) && group.uses.iter().any(|each| each.loops.iter().any(is_parallel));
        if let Some(outermost) = loops.first_mut().filter(|each| feeds_threads && each.kind == LoopKind::Sequential) {
            outermost.kind = LoopKind::Parallel { dynamic: false };
        }
        let (own, subscripts): (Names, _) =
            (loops.iter().map(|each| each.name.clone()).collect(), element.affine().unwrap_or_default());
        let in_range =
            Cond::all(loops.iter().filter_map(|each| Some(Cond::between(0, Index::var(&each.name), each.extent? - 1))));
        let domain = move |pick: &dyn Fn(&Use) -> bool| {
            let mut picked: Vec<(Cond, Vec<&Name>)> = Vec::new();
            for each in group.uses.iter().filter(|each| pick(each)) {
                let cells = (
                    each.domain.clone() & each.reference.touches(subscripts.clone()),
                    each.loop_names().filter(|name| !own.contains(*name)).collect(),
                );
                picked.extend((!picked.contains(&cells)).then_some(cells));
            }
            Set::union_of(picked.into_iter().map(|(cells, others)| Set::new(&cells).exists(others))).to_cond()
                & in_range.clone()
        };
        (loops, element, domain)
    }

    /// On the device every element of an array's box is allocated, so a tile in shared memory may be filled with a
    /// convex superset of what is read: a stencil's corners cost less than the tests that would leave them out.
    fn cheaper_superset(&self, cells: Cond, layout: &Layout, loops: &[Loop], element: &Access, into: Memory) -> Cond {
        match self.rules.model.footprints.get(&element.array) {
            Some(footprint)
                if into == Memory::Shared && cells.clone().conjuncts().iter().any(|it| matches!(it, Cond::Any(_))) =>
            {
                let in_array = footprint.contains(element.affine().unwrap_or_default()).without_extremes();
                every_cell(layout, loops, &cells).0 & in_array
            }
            _ => cells,
        }
    }
}

/// All cells of a buffer, in those runs of the subtree that may touch some `cells`; and the range of the cells alone.
fn every_cell(layout: &Layout, loops: &[Loop], cells: &Cond) -> (Cond, Cond) {
    let start =
        |at: usize| if matches!(layout.cells, Cells::ByLoops(_)) { layout.starts[at].clone() } else { 0.into() };
    let range = |(at, (each, extent)): (usize, (&Loop, &Index))| {
        Cond::between(start(at), Index::var(&each.name), start(at) + extent.clone() - 1)
    };
    let own = Cond::all(loops.iter().zip(&layout.extents).enumerate().map(range));
    let runs = Set::new(cells).shadow(loops.iter().map(|each| &each.name)).hull().to_cond();
    (runs & own.clone(), own)
}

/// The arrays that a vector loop in `nodes` reduces into.
fn lane_reductions(nodes: &[Node]) -> Names {
    let own = |node: &Node| match node {
        Node::Loop { header, reduces, .. } if header.kind == LoopKind::Vector => reduces.clone(),
        _ => lane_reductions(node.children()),
    };
    nodes.iter().flat_map(own).collect()
}

/// Keeps only the items that are `better`, if there are any.
fn keep_best<T>(items: &mut Vec<T>, better: impl Fn(&T) -> bool) {
    if items.iter().any(&better) {
        items.retain(better);
    }
}
