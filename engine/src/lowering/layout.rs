//! Where in a buffer each element goes that some references touch in one run of a subtree.

use super::nest::Use;
use crate::ir::{Access, Array, BinaryOp, Expr, Type};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names};
use crate::model::Model;
use crate::schedule::Loop;

/// A loop that no step has bounded counts as part of a tile if it is shorter than this, as over the taps of a filter.
const MAX_TAPS: i64 = 16;

/// A dimension of a buffer up to this long keeps its constant length.
const MAX_UNFITTED: i64 = 32;

pub struct Layout {
    pub cells: Cells,
    /// For each dimension of the buffer, the least value of its coordinate and how many there are.
    pub starts: Vec<Index>,
    pub extents: Vec<Index>,
    /// And how far apart they are: a box leaves out the elements that a stride skips.
    pub steps: Vec<i64>,
    /// There is a cell for every value of each loop's extent, whether or not a statement runs there.
    pub holds_full_tiles: bool,
}

pub enum Cells {
    /// The coordinates are loops, in the order of the nest, so the buffer is read from start to end: a packed panel.
    ByLoops(Vec<Loop>),
    /// The coordinates are the array's own subscripts: a box.
    BySubscripts,
    /// A box with one dimension moved last.
    Transposed(Transposition),
}

pub struct Transposition {
    pub fastest: usize,
    /// For each dimension, the multiple of the subscript of `fastest` that is added to its own. In a skewed nest, that
    /// leaves the lanes moving along `fastest` alone.
    pub shears: Vec<i64>,
}

impl Transposition {
    fn new(fastest: usize, first: &Use) -> Transposition {
        let lanes = first.loops.iter().find(|each| each.kind.has_lanes());
        let step = |at: usize| first.access().subscripts[at].as_affine()?.coefficient(&lanes?.name);
        let shear = |at: usize| Some(-step(at).filter(|_| at != fastest)? * step(fastest).filter(|it| it.abs() == 1)?);
        Transposition {
            fastest,
            shears: (0..first.access().subscripts.len()).map(|at| shear(at).unwrap_or(0)).collect(),
        }
    }

    /// From subscripts to coordinates for `sign` 1, and back for -1.
    pub fn shear(&self, access: &Access, sign: i64) -> Access {
        let all = access.affine().unwrap_or_default();
        let sheared =
            all.iter().zip(&self.shears).map(|(own, by)| own.clone() + all[self.fastest].clone() * (by * sign));
        Access { subscripts: sheared.map(Expr::index).collect(), ..access.clone() }
    }
}

/// The part of `subscript` that is fixed for one run of the subtree, without the constant; then the rest.
fn split(subscript: &Index, each: &Use) -> (Index, Index) {
    subscript.partition(|atom, _| !atom.any_var(&|name| each.loop_names().any(|own| own == name)))
}

/// The range of `value` from the constant ranges of the loops in it alone.
fn interval(value: &Index, at: &Use) -> Option<(i64, i64)> {
    value.terms().iter().try_fold((value.constant(), value.constant()), |(low, high), (atom, coefficient)| {
        let each = at.loops.iter().find(|each| Some(&each.name) == atom.as_var())?;
        let is_short = |(first, last): &(i64, i64)| last - first < MAX_TAPS;
        let by_domain = || Set::new(&at.domain).constant_range(&Index::var(&each.name)).filter(is_short);
        let (first, last) = each.extent.map(|extent| (0, extent - 1)).or_else(by_domain)?;
        let ends = [first, last].map(|end| end * coefficient);
        Some((low + ends[0].min(ends[1]), high + ends[0].max(ends[1])))
    })
}

const VALUE: &str = "#value";

/// What `values` can be, one for each use, as a set over [`VALUE`] and the sizes. `project` takes the loops out.
fn image(model: &Model, uses: &[Use], values: &[Index], project: fn(Set, &[Name]) -> Set) -> Set {
    Set::union_of(uses.iter().zip(values).map(|(each, value)| {
        let graph = each.domain.clone() & Cond::equal(Index::var(VALUE), value.clone());
        let loops: Vec<Name> = graph.vars().into_iter().filter(|name| !model.is_size(name) && name != VALUE).collect();
        project(Set::new(&graph), &loops)
    }))
}

/// The least value and the number of values that `values` take, one for each use, anywhere in the region; and
/// whether the extents of the loops sufficed to tell.
fn span(model: &Model, uses: &[Use], values: &[Index]) -> (Index, Index, bool) {
    let intervals: Option<Vec<(i64, i64)>> =
        uses.iter().zip(values).map(|(each, value)| interval(value, each)).collect();
    if let Some((low, high)) = intervals.and_then(|all| all.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))) {
        return (low.into(), (high - low + 1).into(), true);
    }
    let (coordinate, image) = (Index::var(VALUE), image(model, uses, values, |set, loops| set.exists(loops)));
    let (low, high) = match image.constant_range(&coordinate).filter(|(low, high)| high - low < 1 << 16) {
        Some((low, high)) => (low.into(), high.into()),
        None => image.range(&coordinate, &[VALUE.to_owned()]),
    };
    (low.clone(), Index::greatest([high - low + 1, 1.into()]), false)
}

impl Layout {
    /// A single cell, to which `push` adds coordinates.
    fn without_coordinates() -> Layout {
        Layout {
            cells: Cells::BySubscripts,
            starts: Vec::new(),
            extents: Vec::new(),
            steps: Vec::new(),
            holds_full_tiles: true,
        }
    }

    /// A layout by loops, if all `uses` have the same subscripts and different values of those loops are different
    /// elements, or nearly so for `is_read_only` data. `extra` loops get coordinates of their own as well.
    pub fn by_loops(model: &Model, uses: &[Use], is_read_only: bool, extra: &Names) -> Option<Layout> {
        let deepest = uses.iter().max_by_key(|each| each.loops.len())?;
        let subscripts = deepest.access().affine()?;
        let is_used = |each: &&Loop| deepest.access().mentions(&each.name) || extra.contains(&each.name);
        let loops: Vec<Loop> = deepest.loops.iter().filter(is_used).cloned().collect();
        let has_them = |each: &Use| {
            loops.iter().all(|own| {
                each.loops[..each.loops.len() - each.reference.inner.len()].iter().any(|it| it.name == own.name)
            })
        };
        if uses.iter().any(|each| each.access() != deepest.access() || !has_them(each)) {
            return None;
        }
        let mut layout = Layout::without_coordinates();
        for each in &loops {
            layout.push(span(model, uses, &vec![Index::var(&each.name); uses.len()]));
        }
        for subscript in &subscripts {
            let mut digits = Vec::new();
            for (each, extent) in loops.iter().zip(&layout.extents).filter(|(each, _)| subscript.mentions(&each.name)) {
                let is_elsewhere = subscripts.iter().filter(|other| other.mentions(&each.name)).count() > 1;
                digits.push((subscript.coefficient(&each.name).filter(|_| !is_elsewhere)?.abs(), extent.as_constant()));
            }
            digits.retain(|(_, extent)| *extent != Some(1));
            digits.sort();
            let mut reach = Some(0);
            for (weight, extent) in digits {
                let covered = reach.filter(|reach| *reach < if is_read_only { weight + weight / 2 } else { weight })?;
                reach = extent.map(|extent| covered + weight * (extent - 1));
            }
        }
        Some(Layout { cells: Cells::ByLoops(loops), ..layout })
    }

    /// Cuts long dimensions down to what the sizes let them reach, so that a small problem gets a small buffer.
    pub fn fit_to_sizes(mut self, model: &Model, uses: &[Use]) -> Layout {
        for at in 0..self.extents.len() {
            let coordinate = |each: &Use| match &self.cells {
                Cells::ByLoops(loops) => Some(Index::var(&loops[at].name)).filter(|_| !loops[at].is_in_register_tile()),
                Cells::BySubscripts => {
                    each.access().subscripts[at].as_affine().cloned().filter(|_| self.steps[at] == 1)
                }
                Cells::Transposed(_) => None,
            };
            let is_long = |extent: i64| extent > if matches!(self.cells, Cells::ByLoops(_)) { 4 } else { MAX_UNFITTED };
            let values =
                uses.iter().map(|each| Some(coordinate(each)? - self.starts[at].clone())).collect::<Option<Vec<_>>>();
            let Some(values) = values.filter(|_| self.extents[at].as_constant().is_some_and(is_long)) else { continue };
            let bounds =
                image(model, uses, &values, |set, loops| set.shadow(loops)).hull().to_cond().bounds_on(VALUE).1;
            // A partial register tile may run as a full one.
            let overhang = |(each, value): (&Use, &Index)| -> i64 {
                let in_tile = each.loops.iter().filter(|it| it.is_in_register_tile());
                in_tile.map(|it| value.coefficient(&it.name).unwrap_or(0).abs() * it.extent.unwrap_or(0)).sum()
            };
            let overhang = uses.iter().zip(&values).map(overhang).max().unwrap_or(0);
            if let Some(last) = bounds.into_iter().find(|it| it.as_constant().is_none()) {
                self.extents[at] =
                    Index::least([Index::greatest([last + 1 + overhang, 1.into()]), self.extents[at].clone()]);
            }
        }
        self
    }

    /// The bounding box. It moves with the outer loops where the subscripts of all `uses` move alike.
    pub fn by_subscripts(model: &Model, uses: &[Use], array: &Array) -> Layout {
        let mut layout = Layout::without_coordinates();
        for dimension in 0..array.rank() {
            let subscripts: Option<Vec<&Index>> =
                uses.iter().map(|each| each.access().subscripts[dimension].as_affine()).collect();
            let Some(subscripts) = subscripts else {
                let (low, high) = array.limits[&dimension].clone();
                layout.push((low.clone(), Index::greatest([high - low + 1, 1.into()]), false));
                continue;
            };
            let (mut fixed, mut moving): (Vec<Index>, Vec<Index>) =
                subscripts.iter().zip(uses).map(|(it, each)| split(it, each)).unzip();
            if fixed.iter().any(|part| *part != fixed[0]) {
                (fixed[0], moving) = (0.into(), subscripts.into_iter().cloned().collect());
            }
            let (step, phase) = (moving[0].content().max(1), moving[0].constant());
            let is_on_step = |it: &Index| it.content() % step == 0 && (it.constant() - phase) % step == 0;
            let (step, phase) = if moving.iter().all(is_on_step) { (step, phase.rem_euclid(step)) } else { (1, 0) };
            let (low, extent, holds_full_tiles) =
                span(model, uses, &moving.iter().map(|it| it.floor_div(step)).collect::<Vec<_>>());
            layout.push((fixed.swap_remove(0) + low * step + phase, extent, holds_full_tiles));
            layout.steps[dimension] = step;
        }
        layout
    }

    /// The same box, with cells for the elements that its strides skip.
    pub fn with_gaps(mut self) -> Layout {
        for (extent, step) in self.extents.iter_mut().zip(&mut self.steps) {
            (*extent, *step) = ((extent.clone() - 1) * *step + 1, 1);
        }
        self
    }

    /// The box with the dimension `fastest` last. Its rows are whole cache lines, and so are those of a written tile.
    pub fn transposed(model: &Model, uses: &[Use], array: &Array, fastest: usize) -> Layout {
        let (transposition, mut sheared) = (Transposition::new(fastest, &uses[0]), uses.to_vec());
        sheared.iter_mut().for_each(|each| each.reference.access = transposition.shear(each.access(), 1));
        let (mut layout, line) = (Layout::by_subscripts(model, &sheared, array), array.line());
        let written =
            uses.iter().find(|each| each.reference.writes).and_then(|it| it.access().subscripts[fastest].as_affine());
        if let Some(extent) =
            layout.extents[fastest].as_constant().filter(|it| *it > line && layout.steps[fastest] == 1)
        {
            let halo = written.map_or(0, |it| (it.constant() - layout.starts[fastest].constant()).max(0));
            let before = (-halo).rem_euclid(line);
            layout.starts[fastest] = layout.starts[fastest].clone() - before;
            layout.extents[fastest] = ((extent + before + line - 1) / line * line).into();
        }
        Layout { cells: Cells::Transposed(transposition), holds_full_tiles: false, ..layout }
    }

    /// One item for each coordinate, as one for each dimension of the buffer. It has none of length 1.
    fn in_buffer<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let is_kept = |(at, _): &(usize, T)| self.extents[*at].as_constant() != Some(1);
        let mut kept: Vec<(usize, T)> = items.into_iter().enumerate().filter(is_kept).collect();
        kept.sort_by_key(|(at, _)| matches!(&self.cells, Cells::Transposed(it) if it.fastest == *at));
        kept.into_iter().map(|(_, item)| item).collect()
    }

    fn push(&mut self, (start, extent, holds_full_tiles): (Index, Index, bool)) {
        self.starts.push(start);
        self.steps.push(1);
        self.extents.push(extent);
        self.holds_full_tiles &= holds_full_tiles;
    }

    pub fn constant_size(&self) -> Option<i64> {
        self.extents.iter().try_fold(1i64, |size, extent| size.checked_mul(extent.as_constant()?))
    }

    /// The extents of the buffer.
    pub fn shape(&self) -> Vec<Index> {
        self.in_buffer(self.extents.clone())
    }

    /// The cell of `buffer` that holds the element of `access`.
    pub fn cell(&self, buffer: &str, access: &Access) -> Access {
        let coordinates: Vec<Expr> = match &self.cells {
            Cells::ByLoops(loops) => loops.iter().map(|each| Expr::index(Index::var(&each.name))).collect(),
            Cells::BySubscripts => access.subscripts.clone(),
            Cells::Transposed(transposition) => transposition.shear(access, 1).subscripts,
        };
        let from_start = |(coordinate, (start, step)): (Expr, (&Index, &i64))| match coordinate {
            Expr::Index(value, _) => Expr::index((value - start.clone()).floor_div(*step)),
            other => Expr::binary(BinaryOp::Subtract, other.cast(Type::I64), Expr::index(start.clone())),
        };
        let subscripts =
            self.in_buffer(coordinates.into_iter().zip(self.starts.iter().zip(&self.steps)).map(from_start));
        Access { array: buffer.to_owned(), subscripts, ..access.clone() }
    }
}
