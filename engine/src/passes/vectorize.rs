//! Turns loops over lanes into statements on vectors: whole ones, and masked, overlapping or narrower ones
//! at the edges.
//!
//! What vectors cannot express (branches, scattered stores) stays a loop, which the printer marks `omp simd`.

mod aliasing;
mod overlaps;
mod shared_loads;
mod windows;

use super::unroll;
use super::widen::Widener;
use crate::ir::{Access, Arrays, Block, Expr, For, Intrinsic, LoopKind, Reference, Stmt, Storage, references};
use crate::machine::VectorUnit;
use crate::math::{Cond, Index};
use crate::names;
use overlaps::{Counted, can_overlap, has_any_order, keep_other_lanes};
use shared_loads::share_loads;
use windows::slide_windows;

/// Loops inside whole aligned vectors, as over the taps of a filter, are written out up to this many copies.
const MOST_COPIES: i64 = 50;

/// Half of the 16 registers may hold loads that statements share. Processors with masks have twice as many.
const SHARED_LOADS: usize = 8;

/// Unless `exact`, math functions may be vector versions that round differently.
pub fn vectorize(block: &mut Block, arrays: &mut Arrays, exact: bool) {
    Vectorizer { arrays, exact }.block(block);
}

struct Vectorizer<'a> {
    arrays: &'a mut Arrays,
    exact: bool,
}

/// The iterations of a loop: a head from `begin`, aligned vectors from `start`, and a tail from `stop` up to `end`.
#[derive(Clone)]
struct Row {
    begin: Index,
    start: Index,
    stop: Index,
    end: Index,
}

/// `simd j: for i: S` ⇒ `for i: simd j: S`, where `i` is over the rows that a partial tile has left of those that were
/// jammed. Their number is not known, so they would share no loads, and only put a short loop inside a long one.
fn with_rows_outside(lanes: &For) -> Option<Stmt> {
    let [Stmt::For(rows)] = &lanes.body[..] else { return None };
    let is_rolled = |each: &For| each.kind == LoopKind::Sequential && each.constant_trips().is_none();
    let has_rolled = is_rolled(rows) || matches!(&rows.body[..], [Stmt::For(inner)] if is_rolled(inner));
    let all = references(&rows.body);
    let mut stores = all.iter().filter(|it| it.writes && !it.access.subscripts.is_empty());
    let has_own_results = stores.all(|it| it.access.mentions(&rows.var));
    if !matches!(lanes.kind, LoopKind::Simd { .. })
        || !has_rolled
        || !has_own_results
        || rows.range().mentions(&lanes.var)
    {
        return None;
    }
    let row = Stmt::For(For { body: rows.body.clone(), ..lanes.clone() });
    Some(For::sequential(&rows.var, rows.lower.clone(), rows.upper.clone(), vec![row]))
}

/// Vectors keep a dependence from one statement to a later one, but `omp simd` says that there is none.
fn may_pass_values(lanes: &For) -> bool {
    let all = references(&lanes.body);
    let is_near =
        |write: &Reference| all.iter().any(|it| it.access.array == write.access.array && it.access != write.access);
    all.iter().any(|each| each.writes && (is_near(each) || each.access.affine().is_none() || !each.inner.is_empty()))
}

fn widest_bytes(lanes: &For) -> i64 {
    references(&lanes.body).iter().map(|each| each.access.ty.bytes()).max().unwrap_or(1)
}

fn has_masks(lanes: &For, width: i64) -> bool {
    VectorUnit::of_bytes(width * widest_bytes(lanes)).has_masks
}

fn unroll_short_loops(block: &mut Block, copies: i64) {
    for stmt in block {
        let mut copies = copies;
        if let Stmt::For(each) = stmt
            && let Some(trips) = each.constant_trips().filter(|trips| (1..=copies).contains(trips))
        {
            (each.kind, copies) = (LoopKind::Unrolled, copies / trips);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| unroll_short_loops(inner, copies));
    }
}

impl Vectorizer<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            if let Stmt::For(each) = &stmt {
                stmt = with_rows_outside(each).unwrap_or(stmt);
            }
            match &mut stmt {
                Stmt::For(each) if each.kind.has_lanes() => {
                    let is_whole = each.constant_trips().is_some_and(|trips| trips.count_ones() == 1);
                    let vectors = match each.kind {
                        LoopKind::Simd { width, streams } => self.aligned(each, width, streams),
                        LoopKind::Vector { width } if !is_whole => self.partial(each, width),
                        _ => self.whole(each, each.lower.clone(), each.trips().constant()),
                    };
                    if let Some(body) = vectors {
                        block.extend(body);
                        continue;
                    } else if (each.kind.is_one_vector() && !is_whole) || may_pass_values(each) {
                        each.kind = LoopKind::Sequential;
                    }
                }
                _ => stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner)),
            }
            block.push(stmt);
        }
    }

    fn widen(&mut self, lanes: &For, width: i64, count: Option<Index>, streams: bool) -> Option<Block> {
        let Vectorizer { arrays, exact } = self;
        let mut widener = Widener { lanes, width, count, streams, arrays, exact: *exact, private: Vec::new() };
        widener.block(&lanes.body).map(Stmt::braced)
    }

    /// `width` iterations of `lanes` from `lower` on.
    fn whole(&mut self, lanes: &For, lower: Index, width: i64) -> Option<Block> {
        self.widen(&For { lower, ..lanes.clone() }, width, None, false)
    }

    /// At most `width` iterations, perhaps none.
    fn partial(&mut self, lanes: &For, width: i64) -> Option<Block> {
        let masked = has_masks(lanes, width).then(|| self.masked(lanes, width)).flatten();
        masked.or_else(|| self.narrower(lanes, VectorUnit::WIDEST_UNMASKED / widest_bytes(lanes)))
    }

    /// The first lane is a variable even where it is known, which keeps a register tile from being addressed in parts.
    fn masked(&mut self, lanes: &For, width: i64) -> Option<Block> {
        let [first, count] = ["first", "count"].map(|role| names::helper(role, &lanes.var));
        let from_first = For { lower: Index::var(&first), ..lanes.clone() };
        let body = self.widen(&from_first, width, Some(Index::var(&count)), false)?;
        let counted = For::binding(&count, lanes.trips(), Stmt::when(Cond::less(0, Index::var(&count)), body));
        Some(vec![For::binding(&first, lanes.lower.clone(), vec![counted])])
    }

    /// Vectors of `width` and of half that, and then single lanes. Registers hold whole vectors, so they rule that out.
    fn narrower(&mut self, lanes: &For, width: i64) -> Option<Block> {
        let in_registers = |access: &Access| {
            matches!(self.arrays[&access.array].storage, Storage::Local { .. }) && !access.subscripts.is_empty()
        };
        if width < 4 || references(&lanes.body).iter().any(|each| in_registers(&each.access)) {
            return None;
        }
        let (count, part) = (Index::greatest([lanes.trips(), 0.into()]), names::helper("part", &lanes.var));
        let after = |width: i64| lanes.lower.clone() + count.floor_div(width) * width;
        let wide = self.whole(lanes, lanes.lower.clone() + Index::var(&part) * width, width)?;
        let mut parts = vec![For::sequential(&part, 0, count.floor_div(width) - 1, wide)];
        let half = self.whole(lanes, after(width), width / 2)?;
        parts.extend(Stmt::when(Cond::less(after(width), after(width / 2)), half));
        parts.push(For::sequential(&lanes.var, after(width / 2), lanes.upper.clone(), lanes.body.clone()));
        Some(parts)
    }

    /// Whole vectors from where the first store is aligned, with a head before them and a tail after them.
    fn aligned(&mut self, each: &For, width: i64, streams: bool) -> Option<Block> {
        let [begin, end, start, count] =
            ["begin", "end", "start", "vectors"].map(|role| names::helper(role, &each.var));
        let row = Row {
            begin: Index::var(&begin),
            start: Index::var(&start),
            stop: Index::var(&start) + Index::var(&count) * width,
            end: Index::var(&end),
        };
        let skipped = self.lanes_to_alignment(each, width);
        let has_head = skipped != 0.into();
        let middle = self.middle(each, &row.start, Index::var(&count), width, streams)?;
        let may_overlap =
            width * widest_bytes(each) <= VectorUnit::WIDEST_UNMASKED && !streams && can_overlap(each, self.arrays);
        let mut body = match may_overlap {
            true => self.with_overlapping_ends(each, &row, has_head, middle, width)?,
            false => self.with_partial_ends(each, &row, has_head, middle, width),
        };
        if streams {
            body.push(Stmt::Call(Intrinsic::FinishStores, Vec::new()));
        }
        let values = [
            (&begin, each.lower.clone()),
            (&end, Index::greatest([each.upper.clone() + 1, row.begin.clone()])),
            (&start, Index::least([row.begin + skipped, row.end.clone()])),
            (&count, (row.end - row.start).floor_div(width)),
        ];
        Some(values.into_iter().rev().fold(body, |body, (name, value)| vec![For::binding(name, value, body)]))
    }

    /// `count` whole vectors from the iteration `start` on.
    fn middle(&mut self, each: &For, start: &Index, count: Index, width: i64, streams: bool) -> Option<Block> {
        let vector = names::helper("vector", &each.var);
        let lanes = For { lower: start.clone() + Index::var(&vector) * width, ..each.clone() };
        let mut body = self.widen(&lanes, width, None, streams)?;
        unroll_short_loops(&mut body, MOST_COPIES);
        unroll(&mut body);
        let is_wide = has_masks(each, width);
        let prologue = if is_wide { slide_windows(&mut body, &vector, self.arrays) } else { Vec::new() };
        share_loads(&mut body, &vector, if is_wide { 2 * SHARED_LOADS } else { SHARED_LOADS }, self.arrays);
        let is_reached = if prologue.is_empty() { Cond::TRUE } else { Cond::less(0, count.clone()) };
        Some(Stmt::when(is_reached, [prologue, vec![For::sequential(&vector, 0, count - 1, body)]].concat()))
    }

    fn with_partial_ends(&mut self, each: &For, row: &Row, has_head: bool, middle: Block, width: i64) -> Block {
        let mut partial = |lower: &Index, end: &Index| {
            let lanes = For { lower: lower.clone(), upper: end.clone() - 1, ..each.clone() };
            self.partial(&lanes, width).unwrap_or(vec![Stmt::For(For { kind: LoopKind::Sequential, ..lanes })])
        };
        let head = if has_head { partial(&row.begin, &row.start) } else { Vec::new() };
        [head, middle, partial(&row.stop, &row.end)].concat()
    }

    /// A row that is shorter than a vector runs lane by lane.
    fn with_overlapping_ends(
        &mut self,
        each: &For,
        row: &Row,
        has_head: bool,
        middle: Block,
        width: i64,
    ) -> Option<Block> {
        let Row { begin, start, stop, end } = row.clone();
        let mut head = self.whole(each, begin.clone(), width)?;
        keep_other_lanes(&mut head, &Counted::Below(start.clone() - begin.clone()));
        let head = Stmt::when(Cond::from(has_head) & Cond::less(begin.clone(), start), head);
        let mut tail = self.whole(each, end.clone() - width, width)?;
        keep_other_lanes(&mut tail, &Counted::From(stop.clone() + width - end.clone()));
        let tail = Stmt::when(Cond::less(stop, end.clone()), tail);
        // A load waits long for a recent store that it only overlaps, so each end goes as far from its neighbour as it may.
        let then = if has_any_order(each) { [tail, middle, head] } else { [head, middle, tail] }.concat();
        let otherwise = vec![For::sequential(&each.var, begin.clone(), end.clone() - 1, each.body.clone())];
        Some(vec![Stmt::If { test: Expr::Test(Cond::at_most(begin + width, end)), then, otherwise }])
    }

    /// How many iterations come before the first whose store to an array is aligned to a vector.
    fn lanes_to_alignment(&self, each: &For, width: i64) -> Index {
        let place = |store: Reference| {
            let array = Some(&self.arrays[&store.access.array]).filter(|it| it.storage != Storage::RowPointers)?;
            if !store.writes || array.step(&store.access, &each.var) != Some(1) {
                return None;
            }
            let first = |name: &str| match store.inner.iter().any(|own| own == name) {
                true => Some(0.into()),
                false => (name == each.var).then(|| each.lower.clone()),
            };
            let offset = array.offset(store.access.affine()?.iter().map(|it| it.map_vars(&first)));
            Some(if array.is_outside() { offset + Index::var(&names::phase(&array.name)) } else { offset })
        };
        let place = references(&each.body).into_iter().find_map(place).unwrap_or_default();
        place.ceil_div(width) * width - place
    }
}
