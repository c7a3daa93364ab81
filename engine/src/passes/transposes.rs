//! Hands each nest that only copies rows to columns to transpose.h, which does that by shuffling vectors.

use crate::ir::{Access, Arrays, Block, Expr, For, Intrinsic, LoopKind, Stmt, Storage};
use crate::math::{Atom, Index, Substitution};
use crate::names;

/// Shorter loops gain nothing.
const LEAST_TRIPS: i64 = 8;

/// Where the inner loop's bounds move with the outer, this many rows at a time have a common part.
const BAND: i64 = 16;

pub fn use_transposes(block: &mut Block, arrays: &Arrays) {
    for stmt in block {
        match Transposition::of(stmt, arrays) {
            Some(found) => *stmt = found.in_blocks(arrays),
            None => stmt.blocks_mut().into_iter().for_each(|inner| use_transposes(inner, arrays)),
        }
    }
}

/// A perfect nest around `target = source`, where one is contiguous along `outer` and the other along `inner`.
/// It fills a buffer or writes one back, as its lack of an origin shows, so its iterations may go in any order.
struct Transposition<'a> {
    outer: &'a For,
    between: Vec<&'a For>,
    inner: &'a For,
    target: &'a Access,
    source: &'a Access,
}

/// Whether the tightest that a bound gets over a range of `var` is at one of the ends.
fn is_tightest_at_ends(bound: &Index, var: &str, is_lower: bool) -> bool {
    match (bound.as_atom(), is_lower) {
        (Some(Atom::Max(all)), true) | (Some(Atom::Min(all)), false) => {
            all.iter().all(|it| it.coefficient(var).is_some())
        }
        _ => bound.coefficient(var).is_some(),
    }
}

impl<'a> Transposition<'a> {
    fn of(stmt: &'a Stmt, arrays: &Arrays) -> Option<Self> {
        let (mut loops, mut body) = (Vec::new(), std::slice::from_ref(stmt));
        while let [Stmt::For(each)] = body {
            loops.push(each);
            body = &each.body;
        }
        let ([Stmt::Assign { target, value: Expr::Load(source), origin: 0 }], [outer, between @ .., inner]) =
            (body, &loops[..])
        else {
            return None;
        };
        let is_plain = |access: &Access| {
            let array = &arrays[&access.array];
            let is_linear = |it: &Index| [outer, inner].iter().all(|each| it.coefficient(&each.var).is_some());
            access.affine().is_some_and(|all| all.iter().all(is_linear))
                && access.ty == array.element
                && matches!(array.storage, Storage::Outside | Storage::Heap { .. })
        };
        let runs_along = |access: &Access, each: &For| arrays[&access.array].step(access, &each.var) == Some(1);
        let crosses = |first: &For, second: &For| {
            runs_along(target, first) && !runs_along(source, first) && runs_along(source, second)
        };
        let is_fixed = |each: &&For| each.constant_trips().is_some() && each.lower.as_constant().is_some();
        let is_transposition = [target, source].into_iter().all(is_plain)
            && target.array != source.array
            && matches!(target.ty.bytes(), 4 | 8)
            && !loops.iter().any(|each| matches!(each.kind, LoopKind::Parallel { .. }))
            && (crosses(outer, inner) || crosses(inner, outer))
            && [outer, inner].iter().all(|each| each.constant_trips().is_none_or(|trips| trips >= LEAST_TRIPS))
            && between.iter().all(|each| is_fixed(each) && !inner.range().mentions(&each.var))
            && is_tightest_at_ends(&inner.lower, &outer.var, true)
            && is_tightest_at_ends(&inner.upper, &outer.var, false);
        is_transposition.then(|| Transposition { outer, between: between.to_vec(), inner, target, source })
    }

    /// The copy for the rows `first..=last` of the outer loop, and the columns `lower..=upper` of the inner.
    fn rectangle(&self, [first, last]: [Index; 2], [lower, upper]: [Index; 2], arrays: &Arrays) -> Stmt {
        let corner =
            Substitution::from([(self.outer.var.clone(), first.clone()), (self.inner.var.clone(), lower.clone())]);
        let mut sides = [(self.outer, last - first + 1), (self.inner, upper - lower + 1)];
        if arrays[&self.source.array].step(self.source, &self.inner.var) != Some(1) {
            sides.reverse();
        }
        let [(rows, height), (columns, width)] = sides;
        let describe = |access: &Access, across: &For| {
            let moves = access.subscripts.iter().map(|it| it.as_affine().and_then(|it| it.coefficient(&across.var)));
            let mut start = Expr::Load(access.clone());
            start.substitute(&corner);
            [start, Expr::index(arrays[&access.array].offset(moves.map(|by| by.unwrap_or(0).into())))]
        };
        let arguments = [describe(self.target, columns), describe(self.source, rows), [height, width].map(Expr::index)];
        Stmt::Call(Intrinsic::Transpose, arguments.concat())
    }

    fn in_blocks(&self, arrays: &Arrays) -> Stmt {
        let (outer, inner) = (self.outer, self.inner);
        let bounds = |each: &For| [each.lower.clone(), each.upper.clone()];
        let copy = match inner.range().mentions(&outer.var) {
            false => self.rectangle(bounds(outer), bounds(inner), arrays),
            true => {
                let [band, left, right] = ["band", "left", "right"].map(|role| names::helper(role, &outer.var));
                let first = outer.lower.clone() + Index::var(&band) * BAND;
                let rows = [first.clone(), Index::least([first + (BAND - 1), outer.upper.clone()])];
                let at_ends =
                    |bound: &Index| rows.clone().map(|row| bound.substitute(&[(outer.var.clone(), row)].into()));
                let (from, to) = (Index::var(&left), Index::var(&right));
                let ragged = [
                    (inner.lower.clone(), Index::least([inner.upper.clone(), from.clone() - 1])),
                    (Index::greatest([to.clone() + 1, from.clone()]), inner.upper.clone()),
                ];
                let ragged = ragged.map(|(lower, upper)| For::sequential(&inner.var, lower, upper, inner.body.clone()));
                let [first, last] = rows.clone();
                let body = vec![
                    self.rectangle(rows.clone(), [from, to], arrays),
                    For::sequential(&outer.var, first, last, ragged.to_vec()),
                ];
                let body = For::binding(&right, Index::least(at_ends(&inner.upper)), body);
                let body = For::binding(&left, Index::greatest(at_ends(&inner.lower)), vec![body]);
                For::sequential(&band, 0, (outer.trips() - 1).floor_div(BAND), vec![body])
            }
        };
        self.between
            .iter()
            .rev()
            .fold(copy, |body, each| For::sequential(&each.var, each.lower.clone(), each.upper.clone(), vec![body]))
    }
}
