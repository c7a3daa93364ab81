//! Where in a buffer each element goes that some references touch in one run of a subtree.

use super::nest::Use;
use crate::ir::{Access, Array, BinaryOp, Expr, Type};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names};
use crate::model::Model;
use crate::schedule::Loop;

pub struct Layout {
    pub cells: Cells,
    /// For each dimension of the buffer, the least value of its coordinate and how many there are.
    pub starts: Vec<Index>,
    pub extents: Vec<Index>,
    /// And how far apart they are: a box leaves out the elements that a stride skips.
    pub steps: Vec<i64>,
    /// There is a cell for every value of each loop's extent, whether or not a statement runs there.
    pub is_roomy: bool,
}

pub enum Cells {
    /// The coordinates are loops, in the order of the nest, so the buffer is read from start to end: a packed panel.
    ByLoops(Vec<Loop>),
    /// The coordinates are the array's own subscripts: a box.
    BySubscripts,
}

/// The part of `subscript` that is fixed for one run of the subtree, without the constant; then the rest.
pub fn split(subscript: &Index, each: &Use) -> (Index, Index) {
    subscript.partition(|atom, _| !atom.any_var(&|name| each.loop_names().any(|own| own == name)))
}

/// The range of `value` from the extents of the loops in it alone.
fn interval(value: &Index, loops: &[Loop]) -> Option<(i64, i64)> {
    value.terms().iter().try_fold((value.constant(), value.constant()), |(low, high), (atom, coefficient)| {
        let reach = coefficient * (loops.iter().find(|each| Some(&each.name) == atom.as_var())?.extent? - 1);
        Some((low + reach.min(0), high + reach.max(0)))
    })
}

/// The least value and the number of values that `values` take, one for each use, anywhere in the region; and
/// whether the extents of the loops sufficed to tell.
fn span(model: &Model, uses: &[Use], values: &[Index]) -> (Index, Index, bool) {
    let intervals: Option<Vec<(i64, i64)>> =
        uses.iter().zip(values).map(|(each, value)| interval(value, &each.loops)).collect();
    if let Some((low, high)) = intervals.and_then(|all| all.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))) {
        return (low.into(), (high - low + 1).into(), true);
    }
    let coordinate = Index::var("#value");
    let image = Set::union_of(uses.iter().zip(values).map(|(each, value)| {
        let graph = each.domain.clone() & Cond::equal(coordinate.clone(), value.clone());
        let loops: Vec<Name> =
            graph.vars().into_iter().filter(|name| !model.is_size(name) && name != "#value").collect();
        Set::new(&graph).exists(&loops)
    }));
    let (low, high) = match image.constant_range(&coordinate).filter(|(low, high)| high - low < 1 << 16) {
        Some((low, high)) => (low.into(), high.into()),
        None => image.range(&coordinate, &["#value".to_owned()]),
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
            is_roomy: true,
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
            let (low, extent, is_roomy) =
                span(model, uses, &moving.iter().map(|it| it.floor_div(step)).collect::<Vec<_>>());
            layout.push((fixed.swap_remove(0) + low * step + phase, extent, is_roomy));
            layout.steps[dimension] = step;
        }
        layout
    }

    fn push(&mut self, (start, extent, is_roomy): (Index, Index, bool)) {
        self.starts.push(start);
        self.steps.push(1);
        self.extents.push(extent);
        self.is_roomy &= is_roomy;
    }

    pub fn constant_size(&self) -> Option<i64> {
        self.extents.iter().try_fold(1i64, |size, extent| size.checked_mul(extent.as_constant()?))
    }

    /// The extents of the buffer, which has no dimension of length 1.
    pub fn shape(&self) -> Vec<Index> {
        self.extents.iter().filter(|extent| extent.as_constant() != Some(1)).cloned().collect()
    }

    /// The cell of `buffer` that holds the element of `access`.
    pub fn cell(&self, buffer: &str, access: &Access) -> Access {
        let coordinates: Vec<Expr> = match &self.cells {
            Cells::ByLoops(loops) => loops.iter().map(|each| Expr::index(Index::var(&each.name))).collect(),
            Cells::BySubscripts => access.subscripts.clone(),
        };
        let from_start = |(coordinate, (start, step)): (Expr, (&Index, &i64))| match coordinate {
            Expr::Index(value, _) => Expr::index((value - start.clone()).floor_div(*step)),
            other => Expr::binary(BinaryOp::Subtract, other.cast(Type::I64), Expr::index(start.clone())),
        };
        let all = coordinates.into_iter().zip(self.starts.iter().zip(&self.steps)).map(from_start).zip(&self.extents);
        let subscripts =
            all.filter(|(_, extent)| extent.as_constant() != Some(1)).map(|(subscript, _)| subscript).collect();
        Access { array: buffer.to_owned(), subscripts, ..access.clone() }
    }
}
