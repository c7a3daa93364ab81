//! The inside of a band's cache tile on the CPU: vectors, jammed rows, and the copies that feed them.

use super::cpu_band::Roles;
use super::{Lead, Nest, Planner};
use crate::math::Name;
use crate::recipe::{Action, Factors, Memory};

/// Rows that only so many register tiles read do not repay their packing.
const FEW_USES: i64 = 4;

fn factor(name: &Name, factor: i64) -> Factors {
    Factors::from([(name.clone(), factor)])
}

impl Planner<'_> {
    pub(super) fn register_tile(&mut self, nest: &Nest, lead: &Lead, roles: &Roles, tiles: &[Name]) {
        let (plan, inner) = (self.plan.clone(), &roles.inner);
        let is_vectorizable = plan.vectorize && !roles.is_recurrence && !lead.is_short(inner);
        if is_vectorizable && !roles.is_contraction && self.aligned_rows(nest, lead, roles, tiles).is_some() {
            return;
        }
        let lanes = Action::Vectorize { r#loop: inner.clone(), width: Some(self.width(lead)) };
        let is_vectorized =
            is_vectorizable && (self.take(nest, vec![lanes.clone()]) || self.take_after_fission(nest, inner, lanes));
        // Rows that wait for the row before can run side by side if each starts a little later.
        let jam = |outer: &Name| {
            let skew = roles.is_chained.then(|| Action::Skew { r#loop: inner.clone(), by: outer.clone(), factor: 1 });
            skew.into_iter().chain([Action::UnrollAndJam(factor(outer, roles.rows))]).collect()
        };
        let jams_outer = roles.rows > 1 && roles.outer.iter().any(|outer| self.take(nest, jam(outer)));
        if roles.columns > 1 && is_vectorized && (roles.is_contraction || (lead.sums_over(inner) && !jams_outer)) {
            self.take(nest, vec![Action::UnrollAndJam(factor(inner, roles.columns))]);
        }
        if let (Some(sum), true) = (roles.sums.last(), roles.is_contraction && plan.unroll > 1) {
            self.take(nest, vec![Action::Unroll(factor(sum, plan.unroll))]);
        }
        let mut copies = self.packed_operands(nest, lead, roles, tiles);
        copies.extend(self.results_in_registers(nest, roles));
        copies.dedup();
        for copy in copies {
            self.take_with_storage(nest, copy);
        }
    }

    /// Where no iteration along the lanes needs another, vectors can start wherever the stores are aligned.
    fn aligned_rows(&mut self, nest: &Nest, lead: &Lead, roles: &Roles, tiles: &[Name]) -> Option<()> {
        let (mut next, inner) = (self.clone(), &roles.inner);
        let is_read = |array: &Name| self.references(nest).any(|it| !it.writes && it.access.array == *array);
        let stream = self.plan.bypass && nest.depth == 0 && lead.target.as_ref().is_some_and(|it| !is_read(&it.array));
        let lanes = Action::Simd { r#loop: inner.clone(), width: Some(self.width(lead)), stream };
        (next.take(nest, vec![lanes.clone()]) || next.take_after_fission(nest, inner, lanes)).then_some(())?;
        let is_transposed = self.plan.transpose > 0
            && tiles.len() > 1
            && tiles.last().is_some_and(|at| next.transpose_for(nest, inner, at));
        if let Some(outer) =
            roles.outer.as_ref().filter(|_| roles.rows > 1 && !stream && !(is_transposed && lead.gathers(inner)))
        {
            // Each copy keeps its own short loops, and so its own scalars.
            let short = roles.sums.iter().filter(|name| lead.is_short(name)).cloned();
            let order = Action::Permute([format!("{outer}_jam")].into_iter().chain(short).collect());
            next.take(nest, vec![Action::UnrollAndJam(factor(outer, roles.rows)), order]);
        }
        for copy in next.packed_operands(nest, lead, roles, tiles) {
            next.take_with_storage(nest, copy);
        }
        *self = next;
        Some(())
    }

    fn packed_operands(&self, nest: &Nest, lead: &Lead, roles: &Roles, tiles: &[Name]) -> Vec<Action> {
        let (now, mut copies) = (self.lead(nest), Vec::new());
        let is_narrow = self.plan.tile.is_empty()
            && (1..=FEW_USES * roles.columns * self.width(lead)).contains(&self.plan.tile_inner);
        for (at, (access, is_written)) in now.accesses.iter().enumerate() {
            let array = &self.rules.model.arrays[&access.array].origin;
            let is_reused = roles.outer.iter().any(|outer| !access.mentions(outer) || !access.mentions(&roles.inner));
            let is_large = roles.sums.iter().any(|name| access.mentions(name) && !lead.is_short(name));
            let is_gathered = lead.accesses.get(at).is_some() && lead.stride(at, &roles.inner).is_none();
            let runs_along_sum = roles.sums.last().is_some_and(|sum| now.stride(at, sum) == Some(1));
            let wanted = match self.plan.placement.get(array) {
                Some(memory) => matches!(memory, Memory::Buffer | Memory::Shared),
                None if is_narrow && !access.mentions(&roles.inner) && runs_along_sum => false,
                None => self.plan.pack && roles.is_contraction && is_large && (is_reused || is_gathered),
            };
            if let (Some(at), true) = (tiles.iter().rfind(|tile| access.mentions(tile)), wanted && !is_written) {
                copies.push(Action::copy(array, at, Memory::Buffer));
            }
        }
        copies
    }

    /// The target stays in registers through the innermost run of loops along which it does not move.
    fn results_in_registers(&self, nest: &Nest, roles: &Roles) -> Vec<Action> {
        let now = self.lead(nest);
        let rolled: Vec<&Name> =
            now.leaf.loops.iter().filter(|it| !it.is_in_register_tile()).map(|it| &it.name).collect();
        let (Some(target), Some(at)) = (&now.target, rolled.iter().rposition(|name| !now.sums_over(name))) else {
            return Vec::new();
        };
        let array = &self.rules.model.arrays[&target.array].origin;
        let is_kept_out = self.plan.placement.get(array).is_some_and(|memory| *memory != Memory::Registers);
        if at + 1 == rolled.len() || at < nest.depth || is_kept_out {
            return Vec::new();
        }
        let prefetch = Action::Prefetch { array: array.clone(), at: rolled[at].clone(), ahead: 0, locality: None };
        let prefetch = (self.plan.prefetch && roles.is_contraction).then_some(prefetch);
        [Action::copy(array, rolled[at], Memory::Registers)].into_iter().chain(prefetch).collect()
    }

    /// Takes `action` after giving each statement its own copy of the loop `name`.
    fn take_after_fission(&mut self, nest: &Nest, name: &Name, action: Action) -> bool {
        nest.leaves.len() > 1 && self.take(nest, vec![Action::Distribute(name.clone()), action])
    }
}
