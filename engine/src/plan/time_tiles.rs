//! Tiles the time loop of a stencil: diamonds along the outermost axis, and skewed tiles along the others.

use super::{Nest, Planner};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use crate::model::primed;
use crate::recipe::{Action, Factors};
use crate::steps::MAX_DIAMOND;

/// The furthest that a value may travel along an axis in one iteration of the time loop.
const MAX_SLOPE: i64 = 8;
const MAX_STATEMENTS: usize = 12;

/// The loops of a tiled stencil, outermost first.
pub struct TimeTiles {
    /// Over the diamonds that can run at once.
    pub side_by_side: Name,
    /// The last loop over tiles.
    pub last_tile: Name,
    pub time: Name,
    pub axes: Vec<Name>,
}

/// The pairs of instances between two leaves, counted from the nest's first.
type Edge = (usize, usize, Set);

impl Planner<'_> {
    /// `width` gives that of a diamond, by the number of axes. `size` gives the tile size along each later axis, by how
    /// many follow it; 0 leaves it whole. Changes nothing if the nest is no stencil.
    pub(super) fn tile_time(
        &mut self,
        nest: &Nest,
        width: impl Fn(usize) -> i64,
        size: impl Fn(usize) -> i64,
    ) -> Option<TimeTiles> {
        let (mut next, lead) = (self.clone(), self.lead(nest));
        let (time, axes) = lead.loops.split_first()?;
        let repeats =
            lead.target.as_ref().is_some_and(|it| !it.mentions(time)) && !axes.iter().any(|axis| lead.sums_over(axis));
        (self.plan.diamond > 0 && repeats && !axes.is_empty() && nest.leaves.len() <= MAX_STATEMENTS).then_some(())?;
        nest.leaves.clone().try_for_each(|at| next.give_axes(at, nest.depth, axes))?;
        let edges = next.edges(nest);
        let is_carried =
            |(.., pairs): &Edge| !pairs.and(&Cond::less(Index::var(time), Index::var(&primed(time)))).is_empty();
        // A sum over the outermost loop whose terms need none of the results is a contraction.
        let is_written = |array: &Name| self.references(nest).any(|it| it.writes && it.access.array == *array);
        let feeds_itself =
            self.references(nest).any(|it| !it.writes && it.reduction.is_none() && is_written(&it.access.array));
        (feeds_itself && edges.iter().any(is_carried)).then_some(())?;
        let offsets = |axis: &Name, sign: i64, slope: i64| {
            offsets(&edges, nest.leaves.len(), Index::var(axis) * sign + Index::var(time) * slope)
        };
        let both_ways = |slope: i64| Some((slope, offsets(&axes[0], 1, slope)?, offsets(&axes[0], -1, slope)?));
        let (slope, ahead, behind) = (1..=MAX_SLOPE).find_map(both_ways)?;
        let width = (width(axes.len()).clamp(1, MAX_DIAMOND - 2 * MAX_SLOPE) + 2 * slope - 1) / (2 * slope) * 2 * slope;
        for (at, (ahead, behind)) in nest.leaves.clone().zip(ahead.iter().zip(behind)) {
            next.shift(at, &axes[0], *ahead)?;
            next.apply(
                [at],
                Action::Diamond { time: time.clone(), space: axes[0].clone(), size: width, slope, lag: ahead + behind },
            )?;
        }
        let side_by_side = next.leaves(nest)[0].loops[nest.depth + 1].name.clone();
        let mut last_tile = side_by_side.clone();
        for (place, axis) in axes.iter().enumerate().skip(1).filter(|(place, _)| size(axes.len() - 1 - place) > 0) {
            let (factor, shifts) = (0..=MAX_SLOPE).find_map(|slope| Some((slope, offsets(axis, 1, slope)?)))?;
            nest.leaves.clone().zip(shifts).try_for_each(|(at, by)| next.shift(at, axis, by))?;
            next.apply(nest.leaves.clone(), Action::Skew { r#loop: axis.clone(), by: time.clone(), factor })?;
            next.apply(
                nest.leaves.clone(),
                Action::Tile(Factors::from([(axis.clone(), size(axes.len() - 1 - place))])),
            )?;
            last_tile = next.tile_loop(nest, axis);
            next.apply(
                nest.leaves.clone(),
                Action::Permute([&last_tile, time].into_iter().chain(axes).cloned().collect()),
            )?;
            if !next.shared_loops(nest).contains(&last_tile) {
                next.apply(nest.leaves.clone(), Action::Fuse(vec![last_tile.clone()]))?;
            }
        }
        next.is_legal(nest).then(|| *self = next)?;
        Some(TimeTiles { side_by_side, last_tile, time: time.clone(), axes: axes.to_vec() })
    }

    /// Skews the loops of a perfect nest by those outside them, as little as makes them a band, if that can be done.
    pub(super) fn skew_into_band(&mut self, nest: &Nest) -> Option<()> {
        let (mut next, loops) = (self.clone(), self.shared_loops(nest));
        let is_perfect = self.leaves(nest).iter().all(|leaf| leaf.loops.len() == nest.depth + loops.len());
        (is_perfect && (2..=4).contains(&loops.len()) && nest.leaves.len() <= MAX_STATEMENTS).then_some(())?;
        for (depth, name) in loops.iter().enumerate().skip(1) {
            let edges = next.edges(nest);
            let factors = |choice: i64| loops[..depth].iter().zip((0..).map(move |at| choice / 3i64.pow(at) % 3));
            let runs_forwards = |choice: &i64| {
                let height =
                    Index::var(name) + factors(*choice).map(|(by, factor)| Index::var(by) * factor).sum::<Index>();
                offsets(&edges, nest.leaves.len(), height).is_some_and(|all| all.iter().all(|offset| *offset == 0))
            };
            for (by, factor) in
                factors((0..3i64.pow(depth as u32)).find(runs_forwards)?).filter(|(_, factor)| *factor > 0)
            {
                next.apply(nest.leaves.clone(), Action::Skew { r#loop: name.clone(), by: by.clone(), factor })?;
            }
        }
        *self = next;
        Some(())
    }

    fn shift(&mut self, leaf: usize, axis: &Name, by: i64) -> Option<()> {
        if by == 0 { Some(()) } else { self.apply([leaf], Action::Shift { r#loop: axis.clone(), by }) }
    }

    /// Gives a leaf the loops `axes` inside its time loop. One that sets an edge gets a loop at that edge.
    fn give_axes(&mut self, at: usize, depth: usize, axes: &[Name]) -> Option<()> {
        let lead = self.lead(&Nest::leaf(at, depth));
        let (time, own) = lead.loops.split_first()?;
        let edges: Vec<Option<i64>> = match own.len() == axes.len() {
            true => vec![None; axes.len()],
            false => lead.target.as_ref()?.affine()?.iter().map(Index::as_constant).collect(),
        };
        let free = axes.iter().zip(&edges).filter(|(_, edge)| edge.is_none()).map(|(axis, _)| axis.clone());
        (edges.len() == axes.len() && free.clone().count() == own.len()).then_some(())?;
        if !free.clone().eq(own.iter().cloned()) {
            self.apply([at], Action::Rename(own.iter().cloned().zip(free).collect()))?;
        }
        for ((axis, inside), edge) in axes.iter().zip(std::iter::once(time).chain(axes)).zip(edges) {
            edge.map_or(Some(()), |value| {
                self.apply([at], Action::Wrap { r#loop: axis.clone(), inside: inside.clone(), value })
            })?;
        }
        Some(())
    }

    /// The dependences within one iteration of the loops outside the nest.
    fn edges(&self, nest: &Nest) -> Vec<Edge> {
        let (leaves, mut edges) = (self.leaves(nest), Vec::new());
        let outer = leaves[0].loops[..nest.depth].iter();
        let same = Cond::all(outer.map(|each| Cond::equal(Index::var(&each.name), Index::var(&primed(&each.name)))));
        for (source, sink) in (0..leaves.len()).flat_map(|source| (0..leaves.len()).map(move |sink| (source, sink))) {
            let dependences = self.rules.model.dependences(leaves[source].statement, leaves[sink].statement);
            let pairs = dependences.iter().flat_map(|each| leaves[source].pairs_with(&leaves[sink], &each.pairs));
            let pairs = pairs.map(|piece| Set::new(&(piece & same.clone())));
            edges.extend(pairs.filter(|pairs| !pairs.is_empty()).map(|pairs| (source, sink, pairs)));
        }
        edges
    }
}

/// The least offset for each leaf with which `height` never falls along a dependence, if there are such.
fn offsets(edges: &[Edge], leaves: usize, height: Index) -> Option<Vec<i64>> {
    let fall = height.clone() - height.map_vars(&|name| Some(Index::var(&primed(name))));
    let falls: Vec<i64> = edges.iter().map(|(.., pairs)| pairs.greatest(&fall)).collect::<Option<_>>()?;
    let mut offsets = vec![0; leaves];
    (0..=leaves).find_map(|_| {
        let before = offsets.clone();
        edges
            .iter()
            .zip(&falls)
            .for_each(|((source, sink, _), fall)| offsets[*sink] = offsets[*sink].max(offsets[*source] + fall));
        (offsets == before).then_some(before)
    })
}
