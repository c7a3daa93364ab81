//! What the CPU's schemes for bands have in common: the choice of the lanes, cache tiles, and threads on those.

use super::description::Description;
use super::diamonds::skew_into_band;
use super::keys::{Key, Values};
use super::planner::{Carries, Fit, Nest, Planner, require};
use super::shape::Shape;
use super::threads::{PARALLEL, thread, wavefront};
use crate::math::Name;
use crate::recipe::{Action, Factors};

pub static INNER: Key = Key {
    name: "inner",
    meaning: "Which loop gets the lanes of the vectors or the x threads: 0 has the best strides, 1 the next best.",
    values: Values::Numbers(&[0, 1, 2]),
};

pub static VECTORIZE: Key = Key { name: "vectorize", meaning: "Use vectors.", values: Values::Switch(true) };

/// What each loop of a band is for.
pub struct Roles {
    /// Innermost, and along the lanes of the vectors if there are any.
    pub inner: Name,
    /// Unrolled and jammed, so that its iterations share the loads along `inner`.
    pub outer: Option<Name>,
    /// Those along which the written element stays the same, `inner` apart.
    pub sums: Vec<Name>,
    /// The rest, `outer` among them.
    pub results: Vec<Name>,
}

impl Roles {
    /// With no `outer` yet.
    pub fn around(inner: &Name, shape: &Shape) -> Roles {
        let rest = shape.loops.iter().filter(|name| *name != inner).cloned();
        let (sums, results) = rest.partition(|name| shape.sums_over(name));
        Roles { inner: inner.clone(), outer: None, sums, results }
    }

    /// The long loop among `names` along which most accesses that move with `inner` stay the same.
    pub fn most_reused<'a>(&self, shape: &Shape, names: impl IntoIterator<Item = &'a Name>) -> Option<Name> {
        let long = names.into_iter().filter(|name| **name != self.inner && !shape.is_short(name));
        long.max_by_key(|name| shape.reuse(name, &self.inner)).cloned()
    }
}

/// Makes sure that the loops of `nest` can go in any order, by skewing them if need be.
pub fn make_band(planner: &mut Planner, nest: &Nest) -> Fit {
    // Steps go by name, so each loop of the nest must be one that the main statement has too.
    let loops = planner.shape(nest).loops;
    let mut all = planner.leaves(nest).iter().flat_map(|leaf| &leaf.loops[nest.depth..]);
    require(all.all(|each| loops.contains(&each.name)), "it has several inner nests")?;
    require(planner.is_band(nest, &loops) || skew_into_band(planner, nest).is_ok(), "its loops cannot be reordered")
}

/// Whether each term of the sum meets every result, as the bodies of an n-body problem do, and the loop with the best
/// strides is that of the sum. Lanes along the results are then better: they gather their own operands only once.
pub fn is_all_pairs(about: &Description) -> bool {
    let best = &by_strides(about)[0];
    about.sum.is_some() && about.shape.sums_over(best) && !gathers_once(&about.shape, best)
}

fn gathers_once(shape: &Shape, name: &Name) -> bool {
    let is_fine = |at: usize| {
        let is_summed = shape.loops.iter().any(|sum| shape.sums_over(sum) && shape.accesses[at].0.mentions(sum));
        !is_summed || shape.stride(at, name).is_some_and(|stride| stride.abs() <= 1)
    };
    !shape.is_short(name) && (0..shape.accesses.len()).all(is_fine)
}

fn by_strides(about: &Description) -> Vec<Name> {
    let (shape, mut ranked) = (&about.shape, about.shape.by_contiguity());
    // Packing gives a contraction any layout, and only lanes along its results let a register tile reuse both operands.
    if about.is_contraction() {
        let column = shape.target.as_ref().and_then(|target| target.subscripts.last());
        ranked.sort_by_key(|name| (shape.sums_over(name), !column.is_some_and(|it| it.mentions(name))));
    }
    ranked
}

/// The loops, the best for the innermost place first.
pub fn ranked_loops(nest: &Nest, about: &Description) -> Vec<Name> {
    let (shape, mut ranked) = (&about.shape, by_strides(about));
    if is_all_pairs(about) {
        ranked.sort_by_key(|name| !gathers_once(shape, name));
    }
    if nest.depth > 0 && ranked.len() > 1 {
        ranked.sort_by_cached_key(|name| shape.is_fixed(name));
    }
    ranked
}

/// The loops that could be the lanes of vectors, the best first. There are none if the loop with the best strides
/// cannot, and the others would store their lanes one by one: the nest is then a recurrence.
pub fn lanes<'a>(planner: &Planner, nest: &Nest, about: &'a Description) -> &'a [Name] {
    about.lanes.get_or_init(|| {
        let (shape, ranked) = (&about.shape, ranked_loops(nest, about));
        let is_able = |name: &&Name| {
            let order = shape.loops.iter().filter(|other| other != name).chain([*name]).cloned().collect();
            let lanes = Action::Vectorize { r#loop: (*name).clone(), width: Some(2) };
            !shape.is_short(name) && planner.after(nest, vec![Action::Permute(order), lanes]).is_some()
        };
        let mut able: Vec<Name> = ranked.iter().filter(is_able).cloned().collect();
        match able.iter().position(|name| *name == ranked[0] || !shape.scatters(name)) {
            Some(best) => able[..=best].rotate_right(1),
            None => able.clear(),
        }
        able
    })
}

/// Has the inner loop run up through memory.
pub fn run_forwards(planner: &mut Planner, nest: &Nest, shape: &Shape, inner: &Name) {
    if shape.runs_backwards(inner) {
        planner.take(nest, vec![Action::Reverse(inner.clone())]);
    }
}

/// The tile size of each loop that gets one: that of the plan's `tile` list, or else what `by_role` says.
pub fn tile_sizes(planner: &Planner, nest: &Nest, shape: &Shape, by_role: impl Fn(&Name) -> i64) -> Factors {
    let size = |at: usize, name: &Name| match planner.keys.listed_tile(nest.depth, at, shape.loops.len()) {
        Some(listed) => listed,
        None if planner.is_tiled(nest) || shape.is_short(name) => 0,
        None => by_role(name),
    };
    let sizes = shape.loops.iter().enumerate().map(|(at, name)| (name.clone(), size(at, name)));
    sizes.filter(|(_, size)| *size > 1).collect()
}

/// Whether the only long loop has the lanes. Threads cannot share that loop itself, so it then needs tiles for them.
pub fn needs_tiles_for_threads(planner: &Planner, nest: &Nest, shape: &Shape, inner: &Name) -> bool {
    let is_alone = shape.loops.iter().all(|name| name == inner || shape.is_short(name));
    is_alone && !nest.is_threaded && planner.keys.allows(&PARALLEL)
}

/// `size` rounded up to a multiple of `unit`. A size of 0 or 1 stands for no tile.
pub fn multiple(size: i64, unit: i64) -> i64 {
    let unit = unit.max(1);
    if size > 1 { (size + unit - 1) / unit * unit } else { 0 }
}

/// Puts the loops in the order of `points`, and tiles them by `sizes`.
pub fn tile(planner: &mut Planner, nest: &Nest, roles: &Roles, points: &[Name], sizes: &Factors) -> Fit {
    for name in std::iter::once(&roles.inner).chain(&roles.outer) {
        planner.start_at_zero(nest, name);
    }
    require(planner.take(nest, vec![Action::Permute(points.to_vec())]), "its loops cannot be reordered")?;
    require(sizes.is_empty() || planner.take(nest, vec![Action::Tile(sizes.clone())]), "its loops cannot be tiled")
}

/// Moves the tiles of the loops `order` outermost, or those loops themselves if they have none. Returns them.
pub fn order_tiles(planner: &mut Planner, nest: &Nest, order: &[&Name], points: &[Name]) -> Vec<Name> {
    let tiles: Vec<Name> = order.iter().map(|name| planner.tile_loop(nest, name)).collect();
    let inside = points.iter().filter(|name| !tiles.contains(name));
    planner.take(nest, vec![Action::Permute(tiles.iter().chain(inside).cloned().collect())]);
    tiles
}

/// For a band that is no contraction: tiles it with the loops in their own order but for `inner`, and runs the
/// outermost on threads. Returns the loops over tiles.
pub fn tile_in_order(
    planner: &mut Planner,
    nest: &Nest,
    shape: &Shape,
    roles: &Roles,
    sizes: &Factors,
) -> Fit<Vec<Name>> {
    let short_sums: Vec<&Name> = roles.sums.iter().filter(|name| shape.is_short(name)).collect();
    let outside = shape.loops.iter().filter(|name| **name != roles.inner && !short_sums.contains(name));
    let points: Vec<Name> = outside.chain([&roles.inner]).chain(short_sums.iter().copied()).cloned().collect();
    let mut order: Vec<&Name> = points.iter().filter(|name| sizes.contains_key(*name)).collect();
    if !nest.is_threaded && order.len() > 1 {
        order.sort_by_cached_key(|name| planner.carries(nest, &shape.loops, name) != Carries::Nothing);
    }
    tile(planner, nest, roles, &points, sizes)?;
    let tiles = order_tiles(planner, nest, &order, &points);
    let is_uneven = (!sizes.is_empty() && shape.loops.len() > 1) || (shape.is_triangular() && shape.loops.len() > 2);
    let outermost = if tiles.is_empty() { &points[..1] } else { &tiles[..1] };
    if !nest.is_threaded && !thread(planner, nest, outermost, is_uneven) {
        wavefront(planner, nest, &tiles);
    }
    Ok(tiles)
}

/// Without reuse between iterations, tiles would only shorten the streams that the prefetcher follows.
pub fn gains_by_tiles(planner: &Planner, nest: &Nest, shape: &Shape, inner: &Name) -> bool {
    let waits = || planner.carries(nest, &shape.loops, &shape.loops[0]) == Carries::Dependences;
    shape.loops.len() > 1 && (shape.gathers(inner) || waits())
}
