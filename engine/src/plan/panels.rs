//! Factorisations whose every step makes several sweeps down each later column, as an orthogonalisation does.
//!
//! The rows cannot be tiled, since one sweep needs the whole of the last. So a panel of columns takes a run of steps
//! while it is in cache.

use super::{Nest, Planner};
use crate::math::Index;
use crate::recipe::Action;

impl Planner<'_> {
    /// Changes nothing if the nest is not of this kind.
    pub(super) fn plan_in_panels(&mut self, nest: &Nest, is_threaded: bool) -> Option<()> {
        let (lead, mut next) = (self.lead(nest), self.clone());
        let [step] = &self.shared_loops(nest)[..] else { return None };
        let sweeps =
            self.leaves(nest).iter().filter(|leaf| leaf.loops.len() == nest.depth + 3 && leaf.loops != lead.leaf.loops);
        let is_wanted = self.plan.block_side > 0 && lead.loops.len() == 3 && !lead.accumulators.is_empty();
        (is_wanted && sweeps.count() > 0 && !self.is_tiled(nest)).then_some(())?;
        let size = (self.plan.block_side / 3 / self.width(&lead)).max(1) * self.width(&lead);
        let blocks = ["step_block", "panel"].map(|stem| self.unused_name(nest, stem));
        for at in nest.leaves.clone() {
            let target = self.lead(&Nest::leaf(at, nest.depth)).target?;
            let column = target.affine()?.pop().filter(|_| target.subscripts.len() == 2).unwrap_or(Index::var(step));
            for (name, of) in blocks.iter().zip([step.clone(), column.to_string()]) {
                next.apply([at], Action::Block { r#loop: name.clone(), of, size, around: step.clone() })?;
            }
        }
        // Panels that are independent need no blocks of steps, and the usual plan suits them.
        (next.is_legal(nest) && !next.clone().thread(nest, &blocks[1..], true)).then_some(())?;
        let is_threaded = is_threaded || next.wavefront(nest, &blocks);
        let steps = Nest { depth: nest.depth + 2, ..nest.clone() };
        next.each(next.inner_nests(&steps), |this, inner| this.plan_for_cpu(inner, is_threaded));
        // In place, the prefetchers of threads on neighbouring panels would take lines from each other.
        let updated = lead.accesses.iter().filter(|(it, _)| it.mentions(&lead.loops[1]) && it.mentions(&lead.loops[2]));
        for (access, _) in updated.filter(|_| self.plan.pack) {
            let array = &self.rules.model.arrays[&access.array].origin;
            next.take_with_storage(nest, Action::transposed_copy(array, &blocks[1], 1));
        }
        *self = next;
        Some(())
    }
}
