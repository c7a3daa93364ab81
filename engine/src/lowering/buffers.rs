//! Moves a group of references to a buffer: a body `B` becomes `declare; fill; B on the buffer; write back`.

use super::Stager;
use super::atomics::Lanes;
use super::groups::Group;
use super::layout::{Cells, Layout};
use super::nest::{Leaf, Node, Purpose, Use, for_each_leaf_mut, rewrite_accesses};
use super::temporaries::rename_reductions;
use crate::ir::{
    Access, Expr, Function, LoopKind, Reduction, SWIZZLED_ROW, Stmt, Storage, Type, map_exprs, substitute,
};
use crate::isl::Set;
use crate::machine::CUDA;
use crate::math::{Cond, Index, Name};
use crate::model::element_names;
use crate::recipe::{Memory, Target};
use crate::schedule::{self, Copy, Loop, copy_loop};

/// What goes around the body of a loop.
#[derive(Default)]
pub struct Transfers {
    pub before: Vec<Node>,
    pub after: Vec<Node>,
}

impl Transfers {
    pub fn wrap(self, body: &mut Vec<Node>) {
        // Declarations of temporaries stay in front, since a copy may read them.
        let declarations = body.iter().take_while(|node| matches!(node, Node::Plain(Stmt::Declare(_)))).count();
        body.splice(declarations..declarations, self.before);
        body.extend(self.after);
    }
}

/// Loops over the cells of a buffer.
struct Sweep {
    loops: Vec<Loop>,
    /// The cell, and the element that it holds, in terms of the loops.
    cell: Access,
    element: Access,
    /// What steps have made of the loops for filling, and of those for writing back.
    changed: [Option<schedule::Leaf>; 2],
    /// Data decides whether the original stores to the elements, so they may be in memory that cannot be written.
    stores_only_changes: bool,
}

impl Sweep {
    fn new(group: &Group, layout: &Layout, buffer: &str, copy: &Copy, outer: &[Loop]) -> Sweep {
        let (first, into) = (group.uses[0].access(), copy.into);
        let (mut loops, element) = match &layout.cells {
            Cells::ByLoops(loops) => {
                let kind =
                    |each: &Loop| if each.is_in_register_tile() { each.kind.clone() } else { LoopKind::Sequential };
                let plain = |each: &Loop| Loop {
                    role: each.role.clone(),
                    extent: each.extent,
                    kind: kind(each),
                    ..Loop::new(&each.name, 0)
                };
                (loops.iter().map(plain).collect::<Vec<_>>(), first.clone())
            }
            Cells::BySubscripts | Cells::Transposed(_) => {
                let kind = if into == Memory::Shared { LoopKind::Cooperative } else { LoopKind::Sequential };
                let over = |(at, extent): (usize, &Index)| Loop {
                    kind: kind.clone(),
                    extent: extent.as_constant(),
                    ..Loop::new(&format!("{at}_{buffer}"), 0)
                };
                let mut loops: Vec<Loop> = layout.extents.iter().enumerate().map(over).collect();
                let subscripts = (0..loops.len())
                    .map(|at| layout.starts[at].clone() + Index::var(&loops[at].name) * layout.steps[at]);
                let mut element = Access::new(&first.array, subscripts, first.ty);
                if let Cells::Transposed(transposition) = &layout.cells {
                    element = transposition.shear(&element, -1);
                }
                // One thread copies a scalar to shared memory, not all of them.
                if loops.is_empty() && into == Memory::Shared {
                    loops.push(over((0, &1.into())));
                }
                (loops, element)
            }
        };
        let feeds_threads = !outer.iter().any(Loop::is_parallel)
            && group.uses.iter().any(|each| each.loops.iter().any(Loop::is_parallel));
        if let Some(outermost) = loops.first_mut().filter(|each| feeds_threads && each.kind == LoopKind::Sequential) {
            outermost.kind = LoopKind::Parallel { dynamic: false };
        }
        let mut changed = copy.shape.as_ref().map_or([None, None], |shape| shape.loops.clone());
        for nest in &mut changed {
            *nest = nest.take().filter(|it| it.counters.len() == loops.len()).map(|it| in_place_of(&loops, it, outer));
        }
        Sweep { loops, cell: layout.cell(buffer, &element), element, changed, stores_only_changes: false }
    }

    /// The cells that some of `uses` touch.
    fn touched_by<'a>(&self, uses: impl IntoIterator<Item = &'a Use>) -> Cond {
        let mut distinct: Vec<(Cond, Vec<&Name>)> = Vec::new();
        for each in uses {
            let others = each.loop_names().filter(|name| !self.loops.iter().any(|own| own.name == **name)).collect();
            let cells =
                (each.domain.clone() & each.reference.touches(self.element.affine().unwrap_or_default()), others);
            distinct.extend((!distinct.contains(&cells)).then_some(cells));
        }
        let touched = Set::union_of(distinct.into_iter().map(|(cells, others)| Set::new(&cells).exists(others)));
        touched.to_cond() & Cond::all(self.loops.iter().filter_map(Loop::within_extent))
    }

    fn node(&self, domain: Cond, target: &Access, value: Expr, purpose: Purpose) -> Node {
        let mut body = vec![Stmt::assign(target.clone(), value.clone())];
        if self.stores_only_changes && *target == self.element {
            let test = Expr::Call(Function::Differs, vec![Expr::Load(target.clone()), value], Type::I32);
            body = vec![Stmt::If { test, then: body, otherwise: Vec::new() }];
        }
        let Some(nest) = &self.changed[usize::from(purpose == Purpose::WriteBack)] else {
            return Node::nest(self.loops.clone(), Leaf { domain, body, purpose });
        };
        substitute(&mut body, &nest.counters);
        let domain = domain.substitute(&nest.counters) & nest.constraints.clone();
        Node::nest(nest.loops.clone(), Leaf { domain, body, purpose })
    }

    /// Starts every cell from the identity, and folds the cells into their elements at the end.
    /// The `lanes` of a warp that share their elements fold their cells among themselves first.
    fn accumulate(
        mut self,
        reduction: Reduction,
        group: &Group,
        layout: &Layout,
        lanes: Option<Lanes>,
        transfers: &mut Transfers,
    ) {
        let mut touched = self.touched_by(&group.uses);
        let (mut every_cell, in_buffer) = every_cell(layout, &self.loops, &touched);
        let mut shuffles = Vec::new();
        if let Some(Lanes { x, width, threads }) = lanes {
            every_cell = Set::new(&every_cell).shadow(&threads).to_cond();
            let is_first = Cond::equal(Index::var(&x).floor_div(width) * width, Index::var(&x));
            touched = Set::new(&touched).exists([&x]).coalesce().to_cond() & is_first;
            let total = Expr::Call(
                Function::AcrossLanes { reduction, width },
                vec![Expr::Load(self.cell.clone())],
                self.cell.ty,
            );
            shuffles = vec![
                Node::Plain(Stmt::warp_barrier()),
                self.node(every_cell.clone(), &self.cell, total, Purpose::WriteBack),
            ];
        }
        transfers.before.push(self.node(every_cell, &self.cell, reduction.identity(self.cell.ty), Purpose::Fill));
        let mut summed = Vec::new();
        for each in self
            .loops
            .iter_mut()
            .filter(|each| matches!(layout.cells, Cells::ByLoops(_)) && !self.element.mentions(&each.name))
        {
            each.kind = LoopKind::Unrolled;
            summed.push(each.name.clone());
        }
        let domain = Set::new(&touched).exists(&summed).coalesce().to_cond() & in_buffer;
        let total = reduction.combine(Expr::Load(self.element.clone()), Expr::Load(self.cell.clone()));
        transfers
            .after
            .splice(0..0, shuffles.into_iter().chain([self.node(domain, &self.element, total, Purpose::WriteBack)]));
    }
}

impl Stager<'_> {
    /// Points the group's references at a new buffer, and adds the statements that fill it and write it back.
    pub(super) fn redirect(
        &mut self,
        group: &Group,
        layout: &Layout,
        copy: &Copy,
        body: &mut [Node],
        outer: &[Loop],
        transfers: &mut Transfers,
    ) {
        let (first, into) = (group.uses[0].access(), copy.into);
        let load = Expr::Load(first.clone());
        // Neither an asynchronous copy nor a transposition can compute.
        let mut stored = if into == Memory::Registers || copy.stages > 1 || copy.fastest.is_some() {
            load.clone()
        } else {
            group.widest_invariant_expression(body, into == Memory::Buffer)
        };
        let (ty, buffer) = (stored.ty(), self.allocate(group, layout, copy, outer));
        self.arrays.entry(buffer.clone()).and_modify(|array| array.element = ty);
        let mut sweep = Sweep::new(group, layout, &buffer, copy, outer);
        sweep.cell.ty = ty;
        sweep.stores_only_changes = self.rules.target == Target::Cpu
            && self.arrays[&first.array].is_outside()
            && group.reduction.is_none()
            && group.may_leave_unwritten();

        let in_buffer = Expr::Load(Access { ty, ..layout.cell(&buffer, first) });
        for_each_leaf_mut(body, &mut Vec::new(), &mut |leaf, _| {
            map_exprs(&mut leaf.body, &mut |expr| expr.replace(&stored, &in_buffer))
        });
        rewrite_accesses(body, &mut |access| {
            if group.contains(access) {
                *access = layout.cell(&buffer, access);
            }
        });
        let has_own_lanes = sweep.loops.iter().any(|each| each.kind.is_one_vector() && !first.mentions(&each.name));
        if !has_own_lanes {
            rename_reductions(body, &first.array, &buffer);
        }
        transfers.before.push(Node::Plain(Stmt::Declare(buffer)));
        if let Some(reduction) = group.reduction {
            let lanes = self.lanes_that_share(first, outer).filter(|_| into == Memory::Registers);
            return sweep.accumulate(reduction, group, layout, lanes, transfers);
        }
        if copy.fastest.is_some() {
            return self.transpose(group, layout, &sweep, transfers);
        }
        if !group.uses.iter().all(|each| each.reference.surely_writes()) {
            stored.replace(&load, &Expr::Load(sweep.element.clone()));
            let superset = self.whole_box(group, layout, &sweep).filter(|_| into == Memory::Shared);
            if superset.is_some() && self.written.contains(&self.arrays[&first.array].origin) {
                stored = Expr::Call(Function::Peek, vec![Expr::Load(sweep.element.clone())], first.ty);
            }
            let filled = superset.unwrap_or_else(|| sweep.touched_by(&group.uses));
            transfers.before.push(sweep.node(filled, &sweep.cell, stored, Purpose::Fill));
        }
        if group.is_written() {
            let written = sweep.touched_by(group.uses.iter().filter(|each| each.reference.writes));
            transfers
                .after
                .insert(0, sweep.node(written, &sweep.element, Expr::Load(sweep.cell.clone()), Purpose::WriteBack));
        }
    }

    pub(super) fn allocate(&mut self, group: &Group, layout: &Layout, copy: &Copy, outer: &[Loop]) -> Name {
        let (first, into, mut shape) = (&group.uses[0], copy.into, layout.shape());
        let source = self.arrays[&first.access().array].clone();
        let per_thread = outer.iter().any(Loop::is_parallel);
        let spacing = copy.shape.as_ref().map_or(1, |own| own.stride.max(1));
        let is_swizzled = into == Memory::Shared
            && (copy.pad, copy.shape.is_none()) == (None, true)
            && source.element.is_half()
            && first.loops.iter().filter_map(Loop::block_options).any(|options| options.warpgroups)
            && is_whole_strips(&shape);
        if let (Some(own), Some(row)) = (&copy.shape, shape.last_mut()) {
            *row = aligned(row.clone() * spacing, own.align);
        } else if let (Memory::Shared, [_, .., row], false) = (into, &mut shape[..], is_swizzled) {
            *row = row.clone() + copy.pad.unwrap_or_else(|| padding(first, row.as_constant().unwrap_or(1)));
        }
        let suffix = match into {
            Memory::Registers => "register",
            Memory::Shared => "shared",
            Memory::Recomputed => "tile",
            _ => "packed",
        };
        let buffer = self.add_buffer(&source, suffix, &shape, |size| match (into, size.as_constant()) {
            (Memory::Shared, Some(size)) => Storage::Shared { size, stages: copy.stages },
            (Memory::Registers, Some(size)) | (_, Some(size @ ..=64)) => {
                Storage::Local { size, zeroed: into != Memory::Registers }
            }
            _ => Storage::Heap { size, per_thread },
        });
        if let Some(last) = self.arrays.get_mut(&buffer).and_then(|array| array.strides.last_mut()) {
            *last = spacing.into();
        }
        self.arrays.entry(buffer.clone()).and_modify(|array| array.is_swizzled = is_swizzled);
        self.copies.insert(buffer.clone());
        if layout.holds_full_tiles {
            self.holding_full_tiles.insert(buffer.clone());
        }
        buffer
    }

    /// Moves convex pieces, whose loops need no tests and so can go by whole vectors. The fill is not cut to the outline
    /// of a stencil: it also takes neighbouring elements that the region touches elsewhere, and that nothing here uses.
    fn transpose(&self, group: &Group, layout: &Layout, sweep: &Sweep, transfers: &mut Transfers) {
        let (model, array) = (self.rules.model, &sweep.element.array);
        let names = element_names(sweep.element.subscripts.len());
        let at_element = names.iter().cloned().zip(sweep.element.affine().unwrap_or_default()).collect();
        let cells = |elements: Set| Set::new(&elements.to_cond().substitute(&at_element));
        let (touched, overwritten) = (Set::new(&sweep.touched_by(&group.uses)), cells(group.overwritten(&names)));
        let mut filled = touched.subtract(&overwritten);
        if model.footprints.contains_key(array) && !filled.is_empty() {
            let outline = touched.hull().and(&every_cell(layout, &sweep.loops, &touched.to_cond()).0);
            filled = outline.intersect(&cells(model.footprint_elements(array))).subtract(&overwritten);
        }
        let written = Set::new(&sweep.touched_by(group.uses.iter().filter(|each| each.reference.writes)));
        let moves = |cells: Set, target: &Access, source: &Access, purpose: Purpose| -> Vec<Node> {
            let pieces = cells.convex_pieces().into_iter();
            pieces.map(|piece| sweep.node(piece, target, Expr::Load(source.clone()), purpose)).collect()
        };
        transfers.before.extend(moves(filled, &sweep.cell, &sweep.element, Purpose::Fill));
        transfers.after.splice(0..0, moves(written, &sweep.element, &sweep.cell, Purpose::WriteBack));
    }

    /// On the device every element of an array's box is allocated, so the tile of a stencil is filled whole: its corners
    /// cost less than the tests that would leave them out. Other blocks may be changing those corners meanwhile.
    fn whole_box(&self, group: &Group, layout: &Layout, sweep: &Sweep) -> Option<Cond> {
        let footprint = self.rules.model.footprints.get(&sweep.element.array)?;
        group.uses.iter().find(|each| each.access() != group.uses[0].access())?;
        let runs = Set::union_of(group.uses.iter().map(|each| Set::new(&each.domain).shadow(each.loop_names())));
        let in_array = footprint.is_used.clone() & footprint.contains(sweep.element.affine()?).without_extremes();
        Some(every_cell(layout, &sweep.loops, &runs.to_cond()).0 & in_array)
    }
}

/// `nest`, with the `plain` loops of a sweep as its counters, and with names that no step can have used.
fn in_place_of(plain: &[Loop], mut nest: schedule::Leaf, outer: &[Loop]) -> schedule::Leaf {
    nest.rename_loops(&|name| format!("{}_{name}", plain[0].name));
    nest.counters =
        plain.iter().enumerate().map(|(at, each)| (each.name.clone(), nest.counters[&copy_loop(at)].clone())).collect();
    // Threads are dealt out once.
    let mut is_threaded = outer.iter().any(Loop::is_parallel);
    for each in &mut nest.loops {
        if each.is_parallel() && std::mem::replace(&mut is_threaded, true) {
            each.kind = LoopKind::Sequential;
        }
    }
    nest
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

/// Whether a tile with these extents can be swizzled.
fn is_whole_strips(shape: &[Index]) -> bool {
    let [outer @ .., rows, columns] = shape else { return false };
    let is_multiple = |extent: &Index, unit: i64| extent.as_constant().is_some_and(|it| it % unit == 0);
    outer.iter().all(|extent| *extent == 1.into()) && is_multiple(rows, 8) && is_multiple(columns, SWIZZLED_ROW)
}

/// `length`, grown to a multiple of `align`, or if that is negative until they have no common factor.
fn aligned(length: Index, align: i64) -> Index {
    let is_coprime = |length: &i64| (2..=-align).all(|factor| align % factor != 0 || length % factor != 0);
    match length.as_constant() {
        _ if align > 0 => length.ceil_div(align) * align,
        Some(least) => (least..=least - align).find(is_coprime).unwrap_or(least).into(),
        None => (length - 1).ceil_div(-align) * -align + 1,
    }
}

/// The elements to add to rows of `length` in shared memory. Where neighbouring threads read down a column, rows of an
/// odd number of accesses put its elements in different banks.
fn padding(reader: &Use, length: i64) -> i64 {
    let (access, vector) = (reader.access(), CUDA.access_bytes / reader.access().ty.bytes());
    let Some((last, others)) = access.subscripts.split_last() else { return 0 };
    // A quarter of a warp shares the banks when each lane takes a vector.
    let is_across_lanes = |each: &&Loop| match each.kind {
        LoopKind::Thread { axis, options } => axis == 0 || options.warp.is_some_and(|width| width < 8),
        _ => false,
    };
    let reads_columns =
        reader.loops.iter().filter(is_across_lanes).any(|x| others.iter().any(|it| it.mentions(&x.name)));
    let is_vector = |each: &Loop| {
        each.kind == LoopKind::Unrolled && last.as_affine().and_then(|it| it.coefficient(&each.name)) == Some(1)
    };
    match (reads_columns, length % vector == 0 && reader.loops.iter().any(is_vector)) {
        (false, _) => 0,
        (true, true) => (1 - length / vector % 2) * vector,
        (true, false) => 1 - length % 2,
    }
}
