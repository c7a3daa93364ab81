//! For loops that can go in any order on the CPU: cache tiles, threads outside, and a register tile of vectors inside.

use super::{Carries, Lead, Nest, Planner};
use crate::ir::Expr;
use crate::math::Name;
use crate::recipe::{Action, Factors};

/// What each loop of a band is for.
pub struct Roles {
    /// Along the vector lanes.
    pub inner: Name,
    /// Unrolled and jammed, so that its iterations share the loads along `inner`.
    pub outer: Option<Name>,
    pub rows: i64,
    pub columns: i64,
    /// Those along which the written element stays the same, `inner` apart.
    pub sums: Vec<Name>,
    others: Vec<Name>,
    /// The written elements form a tile along `outer` and `inner` that stays in registers all through `sums`.
    pub is_contraction: bool,
    /// Each iteration along `inner` waits for the last, so `outer` is jammed to have several chains under way.
    pub is_recurrence: bool,
    /// Each of those chains also waits for the one before.
    pub is_chained: bool,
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
        // Lanes along the results gather their own operands only once, and then share each term of the sum.
        let gathers_once = |name: &Name| {
            let is_fine = |at: usize| {
                let is_summed = lead.loops.iter().any(|sum| lead.sums_over(sum) && lead.accesses[at].0.mentions(sum));
                !is_summed || lead.stride(at, name).is_some_and(|stride| stride.abs() <= 1)
            };
            !lead.is_short(name) && (0..lead.accesses.len()).all(is_fine)
        };
        let is_all_pairs = !lead.accumulators.is_empty() && !gathers_once(&ranked[0]) && lead.sums_over(&ranked[0]);
        if is_all_pairs {
            ranked.sort_by_key(|name| !gathers_once(name));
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
        // In a filter's `in[i + k]`, neighbouring results share their operands although no loop leaves those in place.
        let slides = lead.accesses.iter().any(|(access, _)| {
            let is_window = |it: &Expr| it.mentions(&inner) && sums.iter().any(|sum| it.mentions(sum));
            access.subscripts.iter().any(is_window)
        });
        let is_contraction = !is_recurrence
            && !lead.accumulators.is_empty()
            && sums.iter().any(|sum| !lead.is_short(sum) || kept.iter().any(|it| lead.reuse(it, &inner) > 0))
            && !lead.sums_over(&inner)
            && (most_reused(&kept).is_some() || slides || (is_all_pairs && lead.reuse(&sums[0], &inner) > 0));
        let outer = if is_contraction {
            most_reused(&kept)
        } else {
            most_reused(&rest).filter(|name| lead.reuse(name, &inner) > 0)
        };
        let (outer, rows) = match outer {
            _ if is_recurrence => (kept.last().cloned(), self.plan.chains),
            None if has_neighbours && !is_contraction && lead.accumulators.iter().all(|it| it.mentions(&inner)) => {
                (kept.last().cloned(), self.plan.stream)
            }
            other => (other, self.plan.rows),
        };
        let others = kept.into_iter().filter(|name| Some(name) != outer.as_ref()).collect();
        let columns = self.plan.columns * if is_contraction && outer.is_none() && slides { 2 } else { 1 };
        let is_chained =
            is_recurrence && outer.iter().any(|it| self.carries(nest, &lead.loops, it) != Carries::Nothing);
        Roles { inner, outer, rows, columns, sums, others, is_contraction, is_recurrence, is_chained }
    }

    /// Plans a nest whose loops can go in any order. Returns false, having changed nothing, if they cannot after all.
    pub(super) fn band(&mut self, nest: &Nest, lead: &Lead, is_threaded: bool) -> bool {
        let (roles, mut next) = (self.roles(nest, lead), self.clone());
        let Roles { inner, outer, sums, others, is_contraction, .. } = &roles;
        if lead.runs_backwards(inner) {
            next.take(nest, vec![Action::Reverse(inner.clone())]);
        }
        if let Some(rows) = outer.as_ref().filter(|_| roles.is_chained && sums.len() + others.len() <= 1)
            && next.plan_skewed_rows(nest, [rows, inner], is_threaded).is_some()
        {
            *self = next;
            return true;
        }
        std::iter::once(inner).chain(outer).for_each(|name| next.start_at_zero(nest, name));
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
        let sizes = next.tile_sizes(nest, lead, &roles, is_threaded);
        if !next.take(nest, vec![Action::Permute(points.clone())])
            || (!sizes.is_empty() && !next.take(nest, vec![Action::Tile(sizes.clone())]))
        {
            return false;
        }
        // Further loops of the results belong to one operand, as `inner` and `outer` do, or to all of them.
        let beside = |name: Option<&Name>| -> Vec<&Name> {
            others.iter().filter(|other| name.is_some_and(|name| lead.move_together(other, name))).collect()
        };
        let (columns, rows) = (beside(Some(inner)), beside(outer.as_ref()));
        let batch: Vec<&Name> = others.iter().filter(|it| !columns.contains(it) && !rows.contains(it)).collect();
        let (along_inner, along_outer) = ([&columns[..], &[inner]].concat(), rows.iter().copied().chain(outer));
        let order: Vec<&Name> = match (is_contraction, self.plan.outer_first) {
            (true, false) => batch.into_iter().chain(along_inner).chain(&long_sums).chain(along_outer).collect(),
            (true, true) => batch.into_iter().chain(along_outer).chain(along_inner).chain(&long_sums).collect(),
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
            let shares_panel = |name: &Name| others.iter().chain(outer).any(|it| *name == next.tile_loop(nest, it));
            candidates.sort_by_key(|name| *is_contraction && !shares_panel(name));
            let candidates = if *is_contraction { &candidates[..] } else { &candidates[..1] };
            let dynamic = *is_contraction
                || (!sizes.is_empty() && lead.loops.len() > 1)
                || (lead.is_triangular() && lead.loops.len() > 2);
            let _ = next.thread(nest, candidates, dynamic) || next.wavefront(nest, &tiles);
        }
        next.register_tile(nest, lead, &roles, &tiles);
        *self = next;
        true
    }

    /// Tiles start at multiples of their size, so a loop that starts at 1 would begin with a partial one.
    pub(super) fn start_at_zero(&mut self, nest: &Nest, name: &Name) {
        if let Some(start) = self.lead(nest).start(name).filter(|start| *start != 0) {
            self.take(nest, vec![Action::Shift { r#loop: name.clone(), by: -start }]);
        }
    }

    fn tile_sizes(&self, nest: &Nest, lead: &Lead, roles: &Roles, is_threaded: bool) -> Factors {
        let (plan, last_sum) = (&self.plan, roles.sums.iter().rfind(|name| !lead.is_short(name)));
        let is_alone = lead.loops.iter().all(|name| *name == roles.inner || lead.is_short(name));
        let needs_threads = is_alone && plan.parallel && !is_threaded && !roles.is_recurrence;
        let is_transposed =
            plan.transpose > 0 && !roles.is_contraction && !roles.is_recurrence && lead.gathers(&roles.inner);
        // Without reuse between iterations, tiles would only shorten the streams that the prefetcher follows.
        let is_worth_it = roles.is_contraction
            || lead.gathers(&roles.inner)
            || self.carries(nest, &lead.loops, &lead.loops[0]) == Carries::Dependences;
        let multiple = |size: i64, of: i64| if size > 1 { (size + of - 1) / of.max(1) * of.max(1) } else { 0 };
        let size =
            |(at, name): (usize, &Name)| match self.listed_tile(nest, at, lead.loops.len()) {
                Some(listed) => listed,
                None if self.is_tiled(nest) || lead.is_short(name) => 0,
                // Threads cannot share the loop of the lanes itself.
                None if needs_threads && !lead.sums_over(name) => 4 * plan.tile_inner,
                None if !is_worth_it || lead.loops.len() < 2 => 0,
                None if *name == roles.inner && is_transposed => plan.tile_inner / 8,
                None if is_transposed => multiple(2 * plan.tile_outer, self.width(lead)),
                None if *name == roles.inner => multiple(plan.tile_inner, self.width(lead) * roles.columns),
                None if roles.is_contraction && Some(name) == last_sum => plan.tile_sum,
                None if roles.is_contraction && roles.sums.contains(name) => plan.tile_other,
                None if roles.is_contraction && roles.others.contains(name) => {
                    if lead.move_together(name, &roles.inner) { plan.tile_other } else { 0 }
                }
                None => multiple(plan.tile_outer, roles.rows),
            };
        lead.loops.iter().cloned().zip(lead.loops.iter().enumerate().map(size)).filter(|(_, size)| *size > 1).collect()
    }
}
