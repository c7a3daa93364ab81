//! Tiles the time loop of a stencil: diamonds along the outermost axis, and skewed tiles along the others.

use super::description::Stencil;
use super::planner::{Fit, Nest, Planner, Unfit, require};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::primed;
use crate::recipe::{Action, Factors};
use crate::steps::MAX_DIAMOND;

/// The furthest that a value may travel along an axis in one iteration of the time loop.
const MAX_SLOPE: i64 = 8;
const MAX_STATEMENTS: usize = 12;

const TOO_FAR: Unfit = Unfit("its values travel too far in one step");

/// The loops over the tiles of a stencil.
pub struct TimeTiles {
    /// Over the diamonds that can run at once.
    pub side_by_side: Name,
    /// The innermost.
    pub last_tile: Name,
}

/// The pairs of instances between two leaves, counted from the nest's first.
type Edge = (usize, usize, Set);

/// `width` is that of a diamond. `size` gives the tile size along each later axis, by how many follow it; 0 leaves it
/// whole.
pub fn tile_time(
    planner: &mut Planner,
    nest: &Nest,
    Stencil { time, axes }: &Stencil,
    width: i64,
    size: impl Fn(usize) -> i64,
) -> Fit<TimeTiles> {
    require(nest.leaves.len() <= MAX_STATEMENTS, "it has too many statements")?;
    for at in nest.leaves.clone() {
        give_axes(planner, &nest.only(at), axes)?;
    }
    let edges = edges(planner, nest);
    let later = Cond::less(Index::var(time), Index::var(&primed(time)));
    require(edges.iter().any(|(.., pairs)| !pairs.and(&later).is_empty()), "no step depends on an earlier one")?;
    let offsets = |axis: &Name, sign: i64, slope: i64| {
        offsets(&edges, nest.leaves.len(), Index::var(axis) * sign + Index::var(time) * slope)
    };
    let both_ways = |slope: i64| Some((slope, offsets(&axes[0], 1, slope)?, offsets(&axes[0], -1, slope)?));
    let (slope, ahead, behind) = (1..=MAX_SLOPE).find_map(both_ways).ok_or(TOO_FAR)?;
    let width = (width.clamp(1, MAX_DIAMOND - 2 * MAX_SLOPE) + 2 * slope - 1) / (2 * slope) * 2 * slope;
    for (at, (ahead, behind)) in nest.leaves.clone().zip(ahead.iter().zip(behind)) {
        shift(planner, at, &axes[0], *ahead)?;
        let (time, space, lag) = (time.clone(), axes[0].clone(), ahead + behind);
        planner.apply([at], Action::Diamond { time, space, size: width, slope, lag })?;
    }
    let side_by_side = planner.leaves(nest)[0].loops[nest.depth + 1].name.clone();
    let mut last_tile = side_by_side.clone();
    for (place, axis) in axes.iter().enumerate().skip(1) {
        let size = size(axes.len() - 1 - place);
        if size == 0 {
            continue;
        }
        let forwards = |slope: i64| Some((slope, offsets(axis, 1, slope)?));
        let (factor, shifts) = (0..=MAX_SLOPE).find_map(forwards).ok_or(TOO_FAR)?;
        for (at, by) in nest.leaves.clone().zip(shifts) {
            shift(planner, at, axis, by)?;
        }
        planner.apply(nest.leaves.clone(), Action::Skew { r#loop: axis.clone(), by: time.clone(), factor })?;
        planner.apply(nest.leaves.clone(), Action::Tile(Factors::from([(axis.clone(), size)])))?;
        last_tile = planner.tile_loop(nest, axis);
        let order = [&last_tile, time].into_iter().chain(axes).cloned().collect();
        planner.apply(nest.leaves.clone(), Action::Permute(order))?;
        if !planner.shared_loops(nest).contains(&last_tile) {
            planner.apply(nest.leaves.clone(), Action::Fuse(vec![last_tile.clone()]))?;
        }
    }
    require(planner.is_legal(nest), "its dependences do not allow diamonds")?;
    Ok(TimeTiles { side_by_side, last_tile })
}

/// Skews the loops of a perfect nest by those outside them, as little as makes them a band.
pub fn skew_into_band(planner: &mut Planner, nest: &Nest) -> Fit {
    let loops = planner.shared_loops(nest);
    let is_perfect = planner.leaves(nest).iter().all(|leaf| leaf.loops.len() == nest.depth + loops.len());
    let is_small = (2..=4).contains(&loops.len()) && nest.leaves.len() <= MAX_STATEMENTS;
    require(is_perfect && is_small, "only small perfect nests are skewed")?;
    for (depth, name) in loops.iter().enumerate().skip(1) {
        let edges = edges(planner, nest);
        // Each digit of a choice, in base 3, is the factor of one outer loop.
        let factors = |choice: i64| loops[..depth].iter().zip((0..).map(move |at| choice / 3i64.pow(at) % 3));
        let runs_forwards = |choice: &i64| {
            let skew: Index = factors(*choice).map(|(by, factor)| Index::var(by) * factor).sum();
            let offsets = offsets(&edges, nest.leaves.len(), Index::var(name) + skew);
            offsets.is_some_and(|all| all.iter().all(|offset| *offset == 0))
        };
        let choice = (0..3i64.pow(depth as u32)).find(runs_forwards).ok_or(TOO_FAR)?;
        for (by, factor) in factors(choice).filter(|(_, factor)| *factor > 0) {
            planner.apply(nest.leaves.clone(), Action::Skew { r#loop: name.clone(), by: by.clone(), factor })?;
        }
    }
    Ok(())
}

fn shift(planner: &mut Planner, leaf: usize, axis: &Name, by: i64) -> Fit {
    if by == 0 { Ok(()) } else { planner.apply([leaf], Action::Shift { r#loop: axis.clone(), by }) }
}

/// Gives a leaf the loops `axes` inside its time loop. One that sets an edge gets a loop at that edge.
fn give_axes(planner: &mut Planner, leaf: &Nest, axes: &[Name]) -> Fit {
    const NO_SWEEP: Unfit = Unfit("one of its statements is neither a sweep nor an edge at a constant place");
    let shape = planner.shape(leaf);
    let (time, own) = shape.loops.split_first().ok_or(NO_SWEEP)?;
    let edges: Vec<Option<i64>> = if own.len() == axes.len() {
        vec![None; axes.len()]
    } else {
        let subscripts = shape.target.as_ref().and_then(|target| target.affine()).ok_or(NO_SWEEP)?;
        subscripts.iter().map(Index::as_constant).collect()
    };
    let free = axes.iter().zip(&edges).filter(|(_, edge)| edge.is_none());
    let free: Vec<Name> = free.map(|(axis, _)| axis.clone()).collect();
    require(edges.len() == axes.len() && free.len() == own.len(), NO_SWEEP.0)?;
    if free != own {
        planner.apply(leaf.leaves.clone(), Action::Rename(own.iter().cloned().zip(free).collect()))?;
    }
    for ((axis, inside), edge) in axes.iter().zip(std::iter::once(time).chain(axes)).zip(edges) {
        if let Some(value) = edge {
            planner.apply(leaf.leaves.clone(), Action::Wrap { r#loop: axis.clone(), inside: inside.clone(), value })?;
        }
    }
    Ok(())
}

/// The dependences within one iteration of the loops outside the nest.
fn edges(planner: &Planner, nest: &Nest) -> Vec<Edge> {
    let (leaves, mut edges) = (planner.leaves(nest), Vec::new());
    let outer = leaves[0].loops[..nest.depth].iter();
    let same = Cond::all(outer.map(|each| Cond::equal(Index::var(&each.name), Index::var(&primed(&each.name)))));
    for (source, sink) in (0..leaves.len()).flat_map(|source| (0..leaves.len()).map(move |sink| (source, sink))) {
        let dependences = planner.rules.model.dependences(leaves[source].statement, leaves[sink].statement);
        let pairs = dependences.iter().flat_map(|each| leaves[source].pairs_with(&leaves[sink], &each.pairs));
        let pairs = pairs.map(|piece| Set::new(&(piece & same.clone())));
        edges.extend(pairs.filter(|pairs| !pairs.is_empty()).map(|pairs| (source, sink, pairs)));
    }
    edges
}

/// The least offset for each leaf with which `height` never falls along a dependence, if there are such.
fn offsets(edges: &[Edge], leaves: usize, height: Index) -> Option<Vec<i64>> {
    let fall = height.clone() - height.map_vars(&|name| Some(Index::var(&primed(name))));
    let falls: Vec<i64> = edges.iter().map(|(.., pairs)| pairs.greatest(&fall)).collect::<Option<_>>()?;
    let mut offsets = vec![0; leaves];
    for _ in 0..=leaves {
        let before = offsets.clone();
        for ((source, sink, _), fall) in edges.iter().zip(&falls) {
            offsets[*sink] = offsets[*sink].max(offsets[*source] + fall);
        }
        if offsets == before {
            return Some(offsets);
        }
    }
    None
}
