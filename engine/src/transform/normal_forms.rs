//! The `normalise` step, and when a `plan` takes one by itself.

use super::Transformation;
use crate::recipe::{Action, Rewrite, Step};
use crate::{Result, refuse};

impl Transformation<'_> {
    /// Puts a normal form in the place of each region of `step`.
    pub(super) fn normalise(&mut self, step: &Step, rewrites: &[Rewrite]) -> Result<()> {
        if let Some(rewrite) = rewrites.iter().find(|rewrite| self.recipe.exact && rewrite.changes_sums()) {
            refuse!("the rewrite {} changes sums, which `--exact` forbids", serde_json::json!(rewrite));
        }
        let mut idle = rewrites.to_vec();
        for (region, _) in self.selected(step) {
            if self.is_touched(region) {
                refuse!("`normalise` must come before the region's other steps, except `known`");
            }
            let form = self.program.regions[region].rewritten(rewrites);
            idle.retain(|rewrite| !form.rewrites.contains(rewrite));
            self.normal_forms[region] = Some(form);
            self.restart(region)?;
        }
        if let Some(rewrite) = idle.first() {
            refuse!("the rewrite {} finds nothing that it can change; leave it out", serde_json::json!(rewrite));
        }
        Ok(())
    }

    /// If the step at `number` in the recipe is a `plan`, normalises those of its regions whose loops and statements the
    /// recipe never counts or names.
    pub(super) fn normalise_for_plan(&mut self, number: usize) -> Result<()> {
        let plan = self.recipe.steps[number].clone();
        if !matches!(plan.action, Action::Plan(_)) || self.recipe.sizes.is_some() {
            return Ok(());
        }
        for (at, _) in self.selected(&plan) {
            let region = &self.program.regions[at];
            let mut later = self.recipe.steps[number..].iter().filter(|step| self.applies_to(step, at));
            if self.is_touched(at) || !later.all(suits_any_loops) {
                continue;
            }
            let rewrites = region.normalised(&self.recipe).rewrites.clone();
            if !rewrites.is_empty() {
                self.apply(number, Step { action: Action::Normalise(rewrites), within: vec![region.name.clone()] })?;
            }
        }
        Ok(())
    }
}

/// Whether `step` means the same whatever loops and statements its regions have.
fn suits_any_loops(step: &Step) -> bool {
    let is_for_whole = step.within.iter().all(|name| name.starts_with('R'));
    match &step.action {
        Action::Plan(plan) => is_for_whole && plan.tile.is_empty() && plan.placement.is_empty(),
        Action::Known(_) | Action::Choose(_) => is_for_whole,
        _ => false,
    }
}
