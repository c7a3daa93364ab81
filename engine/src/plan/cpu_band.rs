//! For loops that can go in any order on the CPU: cache tiles, threads outside, and a register tile of vectors inside.

use super::{Carries, Lead, Nest, Planner};
use crate::math::Name;
use crate::recipe::{Action, Factors, Memory};

/// What each loop of a band is for.
struct Roles {
    /// Along the vector lanes.
    inner: Name,
    /// Unrolled and jammed, so that its iterations share the loads along `inner`.
    outer: Option<Name>,
    rows: i64,
    /// Those along which the written element stays the same, `inner` apart.
    sums: Vec<Name>,
    others: Vec<Name>,
    /// The written elements form a tile along `outer` and `inner` that stays in registers all through `sums`.
    is_contraction: bool,
    /// Each iteration along `inner` waits for the last, so `outer` is jammed to have several chains under way.
    is_recurrence: bool,
}

impl Planner<'_> {
    pub(super) fn width(&self, lead: &Lead) -> i64 {
        (self.setting.machine.vector_bytes / lead.element.bytes()).max(2)
    }

    fn roles(&self, nest: &Nest, lead: &Lead) -> Roles {
        let mut ranked = lead.by_contiguity();
        // Packing gives a contraction any layout, and only lanes along its results let a register tile reuse both operands.
        let is_shared = |name: &&Name| {
            !lead.sums_over(name)
                && !lead.is_short(name)
                && lead.loops.iter().any(|sum| lead.sums_over(sum) && lead.reuse(name, sum) > 0)
        };
        if self.plan.vectorize && !lead.accumulators.is_empty() && lead.loops.iter().filter(is_shared).count() > 1 {
            let column = lead.target.as_ref().and_then(|target| target.subscripts.last());
            ranked.sort_by_key(|name| (lead.sums_over(name), !column.is_some_and(|it| it.mentions(name))));
        }
        ranked.sort_by_key(|name| lead.loops.len() > 1 && nest.depth > 0 && lead.is_fixed(name));
        ranked.rotate_left(self.plan.inner % lead.loops.len());
        // Lanes that would be stored one by one are better off as separate chains.
        let scatters = |name: &Name| {
            (0..lead.accesses.len())
                .any(|at| lead.accesses[at].1 && lead.stride(at, name).is_none_or(|it| it.abs() > 1))
        };
        let can_be_lanes = |name: &&Name| {
            let order = lead.loops.iter().filter(|other| other != name).chain([*name]).cloned().collect();
            let lanes = Action::Vectorize { r#loop: (*name).clone(), width: Some(2) };
            self.after(nest, nest.leaves.clone(), vec![Action::Permute(order), lanes]).is_some()
        };
        let is_wanted =
            |name: &&Name| self.plan.vectorize && !lead.is_short(name) && (**name == ranked[0] || !scatters(name));
        let lanes = ranked.iter().filter(is_wanted).find(can_be_lanes);
        let (inner, is_recurrence) = (lanes.unwrap_or(&ranked[0]).clone(), lanes.is_none() && self.plan.vectorize);
        let rest: Vec<Name> = lead.loops.iter().filter(|name| **name != inner).cloned().collect();
        let (sums, kept): (Vec<Name>, Vec<Name>) = rest.iter().cloned().partition(|name| lead.sums_over(name));
        let most_reused = |names: &[Name]| {
            names.iter().filter(|name| !lead.is_short(name)).max_by_key(|name| lead.reuse(name, &inner)).cloned()
        };
        let has_neighbours = lead
            .accesses
            .iter()
            .any(|(own, _)| lead.accesses.iter().filter(|(it, _)| it.array == own.array).count() > 2);
        let is_contraction = !is_recurrence
            && !lead.accumulators.is_empty()
            && !sums.is_empty()
            && !lead.sums_over(&inner)
            && most_reused(&kept).is_some();
        let outer = if is_contraction {
            most_reused(&kept)
        } else {
            most_reused(&rest).filter(|name| lead.reuse(name, &inner) > 0)
        };
        let (outer, rows) = match outer {
            _ if is_recurrence => (kept.last().cloned(), self.plan.chains),
            None if has_neighbours && lead.accumulators.is_empty() => (kept.last().cloned(), self.plan.stream),
            other => (other, self.plan.rows),
        };
        let others = kept.into_iter().filter(|name| Some(name) != outer.as_ref()).collect();
        Roles { inner, outer, rows, sums, others, is_contraction, is_recurrence }
    }

    /// Plans a nest whose loops can go in any order. Returns false, having changed nothing, if they cannot after all.
    pub(super) fn band(&mut self, nest: &Nest, lead: &Lead, is_threaded: bool) -> bool {
        let (roles, mut next) = (self.roles(nest, lead), self.clone());
        let Roles { inner, outer, sums, others, is_contraction, .. } = &roles;
        if lead.runs_backwards(inner) {
            next.take(nest, vec![Action::Reverse(inner.clone())]);
        }
        for name in std::iter::once(inner).chain(outer) {
            // Tiles start at multiples of their size, so a loop that starts at 1 would begin with a partial one.
            if let Some(start) = next.lead(nest).start(name).filter(|start| *start != 0) {
                next.take(nest, vec![Action::Shift { r#loop: name.clone(), by: -start }]);
            }
        }
        let (short_sums, long_sums): (Vec<Name>, Vec<Name>) =
            sums.iter().cloned().partition(|name| lead.is_short(name));
        let points: Vec<Name> = match is_contraction {
            true => others.iter().chain([inner]).chain(outer).chain(sums).cloned().collect(),
            false => lead
                .loops
                .iter()
                .filter(|name| *name != inner && !short_sums.contains(name))
                .chain([inner])
                .chain(&short_sums)
                .cloned()
                .collect(),
        };
        let sizes = next.tile_sizes(nest, lead, &roles);
        if !next.take(nest, vec![Action::Permute(points.clone())])
            || (!sizes.is_empty() && !next.take(nest, vec![Action::Tile(sizes.clone())]))
        {
            return false;
        }
        let order: Vec<&Name> = match (is_contraction, self.plan.outer_first) {
            (true, false) => others.iter().chain([inner]).chain(&long_sums).chain(outer).collect(),
            (true, true) => others.iter().chain(outer).chain([inner]).chain(&long_sums).collect(),
            (false, _) => points.iter().collect(),
        };
        let is_outermost = |name: &&Name| sizes.contains_key(*name) || (*is_contraction && others.contains(name));
        let mut order: Vec<&Name> = order.into_iter().filter(is_outermost).collect();
        if !is_contraction && !is_threaded {
            order.sort_by_cached_key(|name| self.carries(nest, &lead.loops, name) != Carries::Nothing);
        }
        let tiles: Vec<Name> = order.into_iter().map(|name| next.tile_loop(nest, name)).collect();
        let inside = points.iter().filter(|name| !tiles.contains(name));
        next.take(nest, vec![Action::Permute(tiles.iter().chain(inside).cloned().collect())]);

        if !is_threaded {
            let mut candidates = if tiles.is_empty() { points[..1].to_vec() } else { tiles.clone() };
            // Threads that share the outer loop's tiles also share the panel packed for the inner one.
            let shares_panel = |name: &Name| {
                others.contains(name) || outer.as_ref().is_some_and(|outer| *name == next.tile_loop(nest, outer))
            };
            candidates.sort_by_key(|name| *is_contraction && !shares_panel(name));
            let candidates = if *is_contraction { &candidates[..] } else { &candidates[..1] };
            let dynamic = *is_contraction || !sizes.is_empty() || (lead.is_triangular() && lead.loops.len() > 2);
            let _ = next.thread(nest, candidates, dynamic) || next.wavefront(nest, &tiles);
        }
        next.register_tile(nest, lead, &roles, &tiles);
        *self = next;
        true
    }

    fn tile_sizes(&self, nest: &Nest, lead: &Lead, roles: &Roles) -> Factors {
        let plan = &self.plan;
        // Without reuse between iterations, tiles would only shorten the streams that the prefetcher follows.
        let is_worth_it = roles.is_contraction
            || (0..lead.accesses.len()).any(|at| lead.stride(at, &roles.inner).is_none())
            || self.carries(nest, &lead.loops, &lead.loops[0]) == Carries::Dependences;
        let multiple = |size: i64, of: i64| if size > 1 { (size + of - 1) / of.max(1) * of.max(1) } else { 0 };
        let size = |(at, name): (usize, &Name)| match self.listed_tile(nest, at, lead.loops.len()) {
            Some(listed) => listed,
            None if !is_worth_it || lead.loops.len() < 2 || self.is_tiled(nest) || lead.is_short(name) => 0,
            None if *name == roles.inner => multiple(plan.tile_inner, self.width(lead) * plan.columns),
            None if roles.is_contraction && roles.sums.contains(name) => plan.tile_sum,
            None if roles.is_contraction && roles.others.contains(name) => 0,
            None => multiple(plan.tile_outer, roles.rows),
        };
        lead.loops.iter().cloned().zip(lead.loops.iter().enumerate().map(size)).filter(|(_, size)| *size > 1).collect()
    }

    fn register_tile(&mut self, nest: &Nest, lead: &Lead, roles: &Roles, tiles: &[Name]) {
        let (plan, inner) = (self.plan.clone(), &roles.inner);
        let factor = |name: &Name, factor: i64| Factors::from([(name.clone(), factor)]);
        let lanes = Action::Vectorize { r#loop: inner.clone(), width: Some(self.width(lead)) };
        let is_vectorized = plan.vectorize
            && !roles.is_recurrence
            && !lead.is_short(inner)
            && (self.take(nest, vec![lanes.clone()]) || self.take_after_fission(nest, inner, lanes));
        // Rows that wait for the row before can run side by side if each starts a little later.
        let jam = |outer: &Name, lag: i64| {
            let skew = (lag > 0).then(|| Action::Skew { r#loop: inner.clone(), by: outer.clone(), factor: lag });
            skew.into_iter().chain([Action::UnrollAndJam(factor(outer, roles.rows))]).collect()
        };
        let is_chained =
            |outer: &Name| roles.is_recurrence && self.carries(nest, &lead.loops, outer) != Carries::Nothing;
        let lag = i64::from(roles.outer.iter().any(is_chained));
        let jams_outer = roles.rows > 1 && roles.outer.iter().any(|outer| self.take(nest, jam(outer, lag)));
        if plan.columns > 1 && is_vectorized && (roles.is_contraction || (lead.sums_over(inner) && !jams_outer)) {
            self.take(nest, vec![Action::UnrollAndJam(factor(inner, plan.columns))]);
        }
        if let (Some(sum), true) = (roles.sums.last(), roles.is_contraction && plan.unroll > 1) {
            self.take(nest, vec![Action::Unroll(factor(sum, plan.unroll))]);
        }
        let now = self.lead(nest);
        let origin = |array: &Name| self.rules.model.arrays[array].origin.clone();
        let mut copies: Vec<Action> = Vec::new();
        for (at, (access, is_written)) in now.accesses.iter().enumerate() {
            let is_reused = roles.is_contraction
                && [Some(inner), roles.outer.as_ref()].into_iter().flatten().any(|name| !access.mentions(name));
            let is_large = roles.sums.iter().any(|name| access.mentions(name) && !lead.is_short(name));
            let is_gathered = !tiles.is_empty()
                && lead.accesses.get(at).is_some()
                && lead.stride(at, inner).is_none()
                && roles.is_contraction;
            let wanted = plan
                .placement
                .get(&origin(&access.array))
                .map_or(plan.pack && is_large && (is_reused || is_gathered), |it| {
                    matches!(it, Memory::Buffer | Memory::Shared)
                });
            if let (Some(at), true) = (tiles.iter().rfind(|tile| access.mentions(tile)), wanted && !is_written) {
                copies.push(Action::copy(&origin(&access.array), at, Memory::Buffer));
            }
        }
        // The target stays in registers through the innermost run of loops along which it does not move.
        let lead_leaf =
            self.schedule.leaves[nest.leaves.clone()].iter().find(|leaf| leaf.names()[nest.depth..] == now.loops[..]);
        let rolled = lead_leaf.iter().flat_map(|leaf| &leaf.loops).filter(|each| !each.is_in_register_tile());
        let rolled: Vec<Name> = rolled.map(|each| each.name.clone()).collect();
        if let (Some(target), Some(at)) = (&now.target, rolled.iter().rposition(|name| !now.sums_over(name))) {
            let is_kept_out =
                plan.placement.get(&origin(&target.array)).is_some_and(|memory| *memory != Memory::Registers);
            if at + 1 < rolled.len() && at >= nest.depth && !is_kept_out {
                copies.push(Action::copy(&origin(&target.array), &rolled[at], Memory::Registers));
            }
        }
        copies.dedup();
        for copy in copies {
            self.take_with_storage(nest, copy);
        }
    }

    /// Takes `action` after giving each statement its own copy of the loop `name`.
    fn take_after_fission(&mut self, nest: &Nest, name: &Name, action: Action) -> bool {
        nest.leaves.len() > 1 && self.take(nest, vec![Action::Distribute(name.clone()), action])
    }
}
