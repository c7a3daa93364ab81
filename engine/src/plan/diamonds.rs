//! Tiles the time loop of a stencil: diamonds along the outermost axis, and skewed tiles along the others.

use super::planner::{Fit, Nest, Planner, Unfit, require};
use super::stencil::Stencil;
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::primed;
use crate::recipe::{Action, Factors};
use crate::steps::MAX_DIAMOND;

/// The furthest that a value may travel along an axis in one iteration of the time loop.
const MAX_SLOPE: i64 = 8;
/// Enough for an interior with its faces, edges and corners in three dimensions.
const MAX_STATEMENTS: usize = 40;
const MAX_SKEWED_STATEMENTS: usize = 12;

const TOO_FAR: Unfit = Unfit("its values travel too far in one step");

/// The loops over the tiles of a stencil.
pub struct TimeTiles {
    /// Over the diamonds that can run at once.
    pub side_by_side: Name,
    /// The innermost.
    pub last_tile: Name,
}

/// The dependences of a nest within one iteration of the loops outside it, over its loops as they were when it was made.
pub struct Dependences {
    leaves: usize,
    /// Convex sets of pairs of instances, each with the leaves of its source and its sink, counted from the nest's first.
    pieces: Vec<(usize, usize, Set)>,
}

impl Dependences {
    pub fn of(planner: &Planner, nest: &Nest) -> Dependences {
        let (leaves, mut pieces) = (planner.leaves(nest), Vec::new());
        let outer = leaves[0].loops[..nest.depth].iter();
        let same = Cond::all(outer.map(|each| Cond::equal(Index::var(&each.name), Index::var(&primed(&each.name)))));
        for (source, first) in leaves.iter().enumerate() {
            for (sink, second) in leaves.iter().enumerate() {
                let dependences = planner.rules.model.dependences(first.statement, second.statement);
                let pairs = dependences.iter().flat_map(|each| first.pairs_with(second, &each.pairs));
                let pairs = pairs.map(|piece| Set::new(&(piece.with_named_quotients() & same.clone())));
                pieces.extend(pairs.filter(|pairs| !pairs.is_empty()).map(|pairs| (source, sink, pairs)));
            }
        }
        Dependences { leaves: leaves.len(), pieces }
    }

    /// Those of a stencil, after each of its statements has got all axes.
    pub fn of_stencil(planner: &mut Planner, nest: &Nest, stencil: &Stencil) -> Fit<Dependences> {
        require(nest.leaves.len() <= MAX_STATEMENTS, "it has too many statements")?;
        stencil.give_axes(planner, nest)?;
        let all = Dependences::of(planner, nest);
        let later = Cond::less(Index::var(&stencil.time), Index::var(&primed(&stencil.time)));
        let is_carried = all.pieces.iter().any(|(.., pairs)| !pairs.and(&later).is_empty());
        require(is_carried, "no step depends on an earlier one")?;
        Ok(all)
    }

    /// The same with groups in place of leaves. `owners` has the number of each leaf's group, in rising order.
    pub fn between_groups(self, owners: &[usize]) -> Dependences {
        let pieces = self.pieces.into_iter().map(|(source, sink, pairs)| (owners[source], owners[sink], pairs));
        Dependences { leaves: owners.last().map_or(0, |last| last + 1), pieces: pieces.collect() }
    }

    /// Whether the axis is periodic: some values travel far, and only between places whose sum is about `mirror`.
    pub fn wrap_around(&self, axis: &Name, mirror: &Index) -> bool {
        let (source, sink) = (Index::var(axis), Index::var(&primed(axis)));
        let is_small = |pairs: &Set, value: Index| {
            pairs.constant_range(&value).is_some_and(|(low, high)| (-low).max(high) <= 2 * MAX_SLOPE)
        };
        let all = self.pieces.iter().map(|(.., pairs)| pairs);
        let mut far = all.filter(|pairs| !is_small(pairs, source.clone() - sink.clone())).peekable();
        far.peek().is_some() && far.all(|pairs| is_small(pairs, source.clone() + sink.clone() - mirror.clone()))
    }

    /// The least offset for each leaf with which `height` never falls along a dependence, if there are such.
    pub fn offsets(&self, height: Index) -> Option<Vec<i64>> {
        let fall = height.clone() - height.map_vars(&|name| Some(Index::var(&primed(name))));
        let falls: Vec<i64> = self.pieces.iter().map(|(.., pairs)| pairs.greatest(&fall)).collect::<Option<_>>()?;
        let mut offsets = vec![0; self.leaves];
        for _ in 0..=self.leaves {
            let before = offsets.clone();
            for ((source, sink, _), fall) in self.pieces.iter().zip(&falls) {
                offsets[*sink] = offsets[*sink].max(offsets[*source] + fall);
            }
            if offsets == before {
                return Some(offsets);
            }
        }
        None
    }

    /// Whether no value travels further along the axis than some slope could follow.
    pub fn are_near(&self, axis: &Name) -> bool {
        let fall = Index::var(axis) - Index::var(&primed(axis));
        self.pieces.iter().all(|(.., pairs)| pairs.greatest(&fall).is_some_and(|it| it <= 2 * MAX_SLOPE))
    }
}

/// Cuts the outermost axis into diamonds of about `width`, and returns the loop over those that can run at once. With
/// an odd `lag`, most steps in a diamond have an even number of rows.
pub fn make_diamonds(
    planner: &mut Planner,
    nest: &Nest,
    Stencil { time, axes, .. }: &Stencil,
    dependences: &Dependences,
    width: i64,
    lag: i64,
) -> Fit<Name> {
    let offsets = |sign: i64, slope: i64| dependences.offsets(Index::var(&axes[0]) * sign + Index::var(time) * slope);
    let both_ways = |slope: i64| Some((slope, offsets(1, slope)?, offsets(-1, slope)?));
    let (slope, ahead, behind) = (1..=MAX_SLOPE).find_map(both_ways).ok_or(TOO_FAR)?;
    let size = (width.clamp(1, MAX_DIAMOND - 2 * MAX_SLOPE) + 2 * slope - 1) / (2 * slope) * 2 * slope;
    for (at, (ahead, behind)) in nest.leaves.clone().zip(ahead.into_iter().zip(behind)) {
        shift(planner, at, &axes[0], ahead)?;
        let (time, space, lag) = (time.clone(), axes[0].clone(), lag + ahead + behind);
        planner.apply([at], Action::Diamond { time, space, size, slope, lag })?;
    }
    Ok(planner.leaves(nest)[0].loops[nest.depth + 1].name.clone())
}

/// Skews a later axis by time, as little as lets no dependence run backwards along it.
pub fn skew_forwards(planner: &mut Planner, nest: &Nest, time: &Name, axis: &Name, dependences: &Dependences) -> Fit {
    let forwards = |slope: i64| Some((slope, dependences.offsets(Index::var(axis) + Index::var(time) * slope)?));
    let (factor, shifts) = (0..=MAX_SLOPE).find_map(forwards).ok_or(TOO_FAR)?;
    for (at, by) in nest.leaves.clone().zip(shifts) {
        shift(planner, at, axis, by)?;
    }
    planner.apply(nest.leaves.clone(), Action::Skew { r#loop: axis.clone(), by: time.clone(), factor })
}

/// Tiles an axis along which no dependence runs backwards. Returns the loop over the tiles, just outside the time loop.
pub fn tile_around_time(planner: &mut Planner, nest: &Nest, stencil: &Stencil, axis: &Name, size: i64) -> Fit<Name> {
    planner.apply(nest.leaves.clone(), Action::Tile(Factors::from([(axis.clone(), size)])))?;
    let tile = planner.tile_loop(nest, axis);
    let order = [&tile, &stencil.time].into_iter().chain(&stencil.axes).cloned().collect();
    planner.apply(nest.leaves.clone(), Action::Permute(order))?;
    if !planner.shared_loops(nest).contains(&tile) {
        planner.apply(nest.leaves.clone(), Action::Fuse(vec![tile.clone()]))?;
    }
    Ok(tile)
}

/// `width` is that of a diamond. `size` gives the tile size along each later axis, by how many follow it; 0 leaves it
/// whole.
pub fn tile_time(
    planner: &mut Planner,
    nest: &Nest,
    stencil: &Stencil,
    width: i64,
    size: impl Fn(usize) -> i64,
) -> Fit<TimeTiles> {
    let dependences = Dependences::of_stencil(planner, nest, stencil)?;
    let side_by_side = make_diamonds(planner, nest, stencil, &dependences, width, 0)?;
    let mut last_tile = side_by_side.clone();
    for (place, axis) in stencil.axes.iter().enumerate().skip(1) {
        let size = size(stencil.axes.len() - 1 - place);
        if size > 0 {
            skew_forwards(planner, nest, &stencil.time, axis, &dependences)?;
            last_tile = tile_around_time(planner, nest, stencil, axis, size)?;
        }
    }
    require(planner.is_legal(nest), "its dependences do not allow diamonds")?;
    Ok(TimeTiles { side_by_side, last_tile })
}

/// Skews the loops of a perfect nest by those outside them, as little as makes them a band.
pub fn skew_into_band(planner: &mut Planner, nest: &Nest) -> Fit {
    let loops = planner.shared_loops(nest);
    let is_perfect = planner.leaves(nest).iter().all(|leaf| leaf.loops.len() == nest.depth + loops.len());
    let is_small = (2..=4).contains(&loops.len()) && nest.leaves.len() <= MAX_SKEWED_STATEMENTS;
    require(is_perfect && is_small, "only small perfect nests are skewed")?;
    for (depth, name) in loops.iter().enumerate().skip(1) {
        let dependences = Dependences::of(planner, nest);
        // Each digit of a choice, in base 3, is the factor of one outer loop.
        let factors = |choice: i64| loops[..depth].iter().zip((0..).map(move |at| choice / 3i64.pow(at) % 3));
        let runs_forwards = |choice: &i64| {
            let skew: Index = factors(*choice).map(|(by, factor)| Index::var(by) * factor).sum();
            dependences.offsets(Index::var(name) + skew).is_some_and(|all| all.iter().all(|offset| *offset == 0))
        };
        let choice = (0..3i64.pow(depth as u32)).find(runs_forwards).ok_or(TOO_FAR)?;
        for (by, factor) in factors(choice).filter(|(_, factor)| *factor > 0) {
            planner.apply(nest.leaves.clone(), Action::Skew { r#loop: name.clone(), by: by.clone(), factor })?;
        }
    }
    Ok(())
}

pub fn shift(planner: &mut Planner, leaf: usize, axis: &Name, by: i64) -> Fit {
    if by == 0 { Ok(()) } else { planner.apply([leaf], Action::Shift { r#loop: axis.clone(), by }) }
}
