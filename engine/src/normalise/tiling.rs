//! `for ii: for i from 32 * ii to 32 * ii + 31: S(i)` ⇒ `for i: S(i)`, and likewise for `S(32 * ii + i)`.
//!
//! A tile loop only says which block of another loop, its point loop, is at work. It goes if that is legal, and a plan
//! then chooses the tiles.

use super::loops::{self, Loop};
use super::simplify::condition_for;
use crate::ir::{Expr, Storage, for_each_access};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution, fresh_name};
use crate::model::{Model, Statement};
use crate::schedule::{Leaf, Schedule};

/// Fewer iterations than this are rather the components of an item.
const MIN_TILE: i64 = 4;

/// How one statement does without a tile loop.
struct Untiled {
    point: Name,
    /// The point's old counter, in terms of its new one and the tile's.
    old_point: Index,
    /// The tile's and the point's old counters, in terms of the point's new one.
    counters: Substitution,
    /// With both loops, and the point's new counter.
    statement: Statement,
}

pub fn rewrite(model: &Model) -> Option<Model> {
    loops::all(model).iter().find_map(|tile| remove(model, tile))
}

/// Whether the bounds of a loop inside the loop `name` move with it in steps of a tile.
pub fn is_tile_loop(statement: &Statement, name: &str) -> bool {
    let is_tile = |value: &&Index| value.coefficient(name).is_some_and(|size| size.abs() >= MIN_TILE);
    let has_other = |value: &Index| statement.counters.iter().any(|other| other != name && value.mentions(other));
    statement.domain.operands().into_iter().filter(is_tile).any(has_other)
}

fn remove(model: &Model, tile: &Loop) -> Option<Model> {
    let all: Vec<Untiled> = tile.body(model).iter().map(|it| untiled(model, it, tile)).collect::<Option<_>>()?;
    let private = tile.private_temporaries(model);
    let (mut result, mut schedule) = (model.for_other_statements(), Schedule::original(model));
    for (at, Untiled { point, old_point, counters, mut statement }) in tile.statements.clone().zip(all) {
        // A private temporary needs no subscript for the tile if it has one for the point.
        let (rebased, mut has_point) = (Expr::index(old_point), true);
        let place = statement.counters.iter().position(|name| *name == point)?;
        for_each_access(&mut statement.body, &mut |access| {
            if private.contains(&access.array) {
                has_point &= access.subscripts.get(place) == Some(&rebased);
                if has_point {
                    access.subscripts[place] = Expr::index(Index::var(&point));
                    access.subscripts.remove(tile.depth);
                }
            }
        });
        if !has_point || statement.body.iter().any(|stmt| stmt.mentions(&tile.counter)) {
            return None;
        }
        statement.domain = without_tiles(&mut result, &statement.domain, tile, &point);
        statement.remove_loop(tile.depth);
        let mut leaf = Leaf::plain(at, &statement.name, &statement.counters, &statement.serials);
        leaf.counters.extend(counters);
        schedule.leaves[at] = leaf;
        result.statements[at] = statement;
    }
    for array in result.arrays.values_mut().filter(|array| private.contains(&array.name)) {
        if !array.limits.is_empty() {
            return None;
        }
        array.strides.pop();
    }
    if super::is_legal(model, &schedule, tile.statements.clone()) { Some(result) } else { None }
}

/// The points that are in `domain` for some tile, in the plainest terms that can be found.
fn without_tiles(model: &mut Model, domain: &Cond, tile: &Loop, point: &str) -> Cond {
    let points = Set::new(domain).exists([&tile.counter]);
    let plain = condition_for(&points);
    let (own, others): (Vec<Cond>, Vec<Cond>) =
        domain.clone().conjuncts().into_iter().partition(|it| it.mentions(&tile.counter));
    let (within, tiles): (Vec<Cond>, Vec<Cond>) = own.into_iter().partition(|it| it.mentions(point));
    let (lower, upper, _) = Cond::all(tiles).bounds_on(&tile.counter);
    let (starts, ends, _) = Cond::all(within).bounds_on(point);
    let ([first], [last], [start], [end]) = (&lower[..], &upper[..], &starts[..], &ends[..]) else { return plain };
    // Where the last tile is whole, isl would say so by dividing the counter.
    let (start, end) = (start.substitute(&tile.at(first.clone())), end.substitute(&tile.at(last.clone())));
    let up_to = |end: Index| Cond::all(others.clone()) & Cond::between(start.clone(), Index::var(point), end);
    let is_plain = plain.operands().iter().all(|it| it.is_linear());
    if is_plain || !points.implies(&up_to(end.clone())) || !Set::new(&up_to(end.clone())).is_subset(&points) {
        return plain;
    }
    up_to(as_size(model, end + 1) - 1)
}

/// `value` as a size of its own if it divides others. Plans tell full tiles from partial ones by linear bounds.
fn as_size(model: &mut Model, value: Index) -> Index {
    if value.is_linear() || value.any_var(&|name| !model.arguments.iter().any(|it| it.name == *name)) {
        return value;
    }
    if let Some((name, _)) = model.derived.iter().find(|(_, known)| *known == value) {
        return Index::var(name);
    }
    let is_counter = |name: &str| model.statements.iter().flat_map(|it| &it.counters).any(|it| it == name);
    let name = fresh_name("tiled_size", |name| model.is_size(name) || is_counter(name));
    model.derived.push((name.clone(), value));
    Index::var(&name)
}

fn untiled(model: &Model, statement: &Statement, tile: &Loop) -> Option<Untiled> {
    let references = statement.references().into_iter().map(|it| it.access);
    let outside = references.filter(|access| model.arrays[&access.array].storage != Storage::Temporary);
    let subscripts: Vec<Index> = outside.filter_map(|access| access.affine()).flatten().collect();
    let moved = subscripts.iter().find(|subscript| subscript.mentions(&tile.counter));
    if moved.is_none() && !is_tile_loop(statement, &tile.counter) {
        return None;
    }
    statement.counters[tile.depth + 1..].iter().find_map(|point| {
        // The point loop counts from the start of its tile if subscripts add the two.
        let size = match moved {
            Some(subscript) if subscript.coefficient(point) == Some(1) => subscript.coefficient(&tile.counter)?,
            Some(_) => return None,
            None => 0,
        };
        let old_point = Index::var(point) - tile.var() * size;
        let mut statement = statement.clone();
        statement.substitute(&[(point.clone(), old_point.clone())].into());
        let others = statement.counters[tile.depth + 1..].iter().filter(|name| *name != point);
        let pairs = Set::new(&statement.domain).exists(others);
        let is_wide = (size == 0 || size >= MIN_TILE) && pairs.solve(std::slice::from_ref(point)).is_none();
        let old_tile = pairs.solve(std::slice::from_ref(&tile.counter)).filter(|_| is_wide)?.remove(0);
        let mut counters = tile.at(old_tile);
        counters.insert(point.clone(), old_point.substitute(&counters));
        Some(Untiled { point: point.clone(), old_point, counters, statement })
    })
}
