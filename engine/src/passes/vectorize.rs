//! Turns loops over lanes into statements on vectors: whole ones, and masked or narrower ones at the edges.
//!
//! What vectors cannot express (branches, scattered stores) stays a loop, which the printer marks `omp simd`.

mod windows;

use super::unroll;
use super::widen::Widener;
use crate::ir::{Access, Arrays, Block, For, Intrinsic, LoopKind, Reference, Stmt, Storage, references};
use crate::math::{Cond, Index};
use crate::names;

/// Processors with vectors this wide load and store under a mask at full speed.
const MASKED_BYTES: i64 = 64;
/// On the others, the first and widest of the vectors for the lanes of a partial one.
const PARTIAL_BYTES: i64 = 32;

/// Loops inside whole aligned vectors, as over the taps of a filter, are written out up to this many copies.
const MOST_COPIES: i64 = 50;

/// Unless `exact`, math functions may be vector versions that round differently.
pub fn vectorize(block: &mut Block, arrays: &mut Arrays, exact: bool) {
    Vectorizer { arrays, exact }.block(block);
}

struct Vectorizer<'a> {
    arrays: &'a mut Arrays,
    exact: bool,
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
    width * widest_bytes(lanes) == MASKED_BYTES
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
        masked.or_else(|| self.narrower(lanes, PARTIAL_BYTES / widest_bytes(lanes)))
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
        (width >= 4 && !references(&lanes.body).iter().any(|each| in_registers(&each.access))).then_some(())?;
        let (count, part) = (Index::greatest([lanes.trips(), 0.into()]), names::helper("part", &lanes.var));
        let after = |width: i64| lanes.lower.clone() + count.floor_div(width) * width;
        let wide = self.whole(lanes, lanes.lower.clone() + Index::var(&part) * width, width)?;
        let mut parts = vec![For::sequential(&part, 0, count.floor_div(width) - 1, wide)];
        let half = self.whole(lanes, after(width), width / 2)?;
        parts.extend(Stmt::when(Cond::less(after(width), after(width / 2)), half));
        parts.push(For::sequential(&lanes.var, after(width / 2), lanes.upper.clone(), lanes.body.clone()));
        Some(parts)
    }

    /// A partial vector up to where the first store is aligned, whole ones, and a partial one for the rest.
    fn aligned(&mut self, each: &For, width: i64, streams: bool) -> Option<Block> {
        let [begin, end, start, count, vector] =
            ["begin", "end", "start", "vectors", "vector"].map(|role| names::helper(role, &each.var));
        let part = |lower: Index, end: Index| For { lower, upper: end - 1, ..each.clone() };
        let whole = part(Index::var(&start) + Index::var(&vector) * width, Index::var(&end));
        let mut whole = self.widen(&whole, width, None, streams)?;
        unroll_short_loops(&mut whole, MOST_COPIES);
        unroll(&mut whole);
        let prologue =
            if has_masks(each, width) { windows::slide_windows(&mut whole, &vector, self.arrays) } else { Vec::new() };
        let mut edge = |lanes: For| {
            self.partial(&lanes, width).unwrap_or(vec![Stmt::For(For { kind: LoopKind::Sequential, ..lanes })])
        };
        let tail = edge(part(Index::var(&start) + Index::var(&count) * width, Index::var(&end)));
        let head = edge(part(Index::var(&begin), Index::var(&start)));
        let skipped = self.lanes_to_alignment(each, width);
        let mut body = if skipped == 0.into() { Vec::new() } else { head };
        let whole = For::sequential(&vector, 0, Index::var(&count) - 1, whole);
        let is_reached = if prologue.is_empty() { Cond::TRUE } else { Cond::less(0, Index::var(&count)) };
        body.extend(Stmt::when(is_reached, [prologue, vec![whole]].concat()));
        body.extend(tail);
        body.extend(streams.then(|| Stmt::Call(Intrinsic::FinishStores, Vec::new())));
        let values = [
            (&begin, each.lower.clone()),
            (&end, Index::greatest([each.upper.clone() + 1, Index::var(&begin)])),
            (&start, Index::least([Index::var(&begin) + skipped, Index::var(&end)])),
            (&count, (Index::var(&end) - Index::var(&start)).floor_div(width)),
        ];
        Some(values.into_iter().rev().fold(body, |body, (name, value)| vec![For::binding(name, value, body)]))
    }

    /// How many iterations come before the first whose store to an array is aligned to a vector.
    fn lanes_to_alignment(&self, each: &For, width: i64) -> Index {
        let place = |store: Reference| {
            let array = Some(&self.arrays[&store.access.array]).filter(|it| it.storage != Storage::RowPointers)?;
            (store.writes && array.step(&store.access, &each.var) == Some(1)).then_some(())?;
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
