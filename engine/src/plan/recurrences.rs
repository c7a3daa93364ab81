//! Recurrences along the rows of an array. Vector lanes go across the rows instead, through a transposed tile.

use super::{Carries, Lead, Nest, Planner};
use crate::math::Name;
use crate::recipe::{Action, Factors};

/// A transposed tile is moved in convex pieces, and cutting more cases than this into those can take minutes.
const MAX_CASES: usize = 128;

impl Planner<'_> {
    /// The rows that a tile takes side by side.
    fn rows_across(&self, lead: &Lead) -> Option<i64> {
        let is_wanted = self.plan.vectorize && self.plan.transpose > 0 && matches!(lead.element.bytes(), 4 | 8);
        is_wanted.then(|| self.width(lead) * self.plan.transpose.min(16))
    }

    /// For a loop over rows that are independent, around any number of sweeps along each. Changes nothing otherwise.
    pub(super) fn plan_independent_rows(&mut self, nest: &Nest, is_threaded: bool) -> Option<()> {
        let (lead, mut next) = (self.lead(nest), self.clone());
        let ([rows, _], count) = (&lead.loops[..], self.rows_across(&lead)?) else { return None };
        let is_recurrence = |sweep: &Nest| {
            let own = self.lead(sweep);
            let scatters = |at: usize| own.accesses[at].1 && own.stride(at, rows).is_none();
            (0..own.accesses.len()).any(scatters)
                && self.carries(sweep, &own.loops, &own.loops[0]) == Carries::Dependences
        };
        (!lead.is_short(rows) && self.inner_nests(nest).iter().any(is_recurrence)).then_some(())?;
        (self.carries(nest, std::slice::from_ref(rows), rows) == Carries::Nothing).then_some(())?;
        next.start_at_zero(nest, rows);
        next.take(nest, vec![Action::Tile(Factors::from([(rows.clone(), count)]))]).then_some(())?;
        let tile = next.tile_loop(nest, rows);
        let _ = is_threaded || next.thread(nest, std::slice::from_ref(&tile), false);
        let lanes = Action::Vectorize { r#loop: rows.clone(), width: Some(self.width(&lead)) };
        let side_by_side = Action::UnrollAndJam(Factors::from([(rows.clone(), count / self.width(&lead))]));
        next.take(nest, vec![lanes, side_by_side]).then_some(())?;
        next.transpose_for(nest, rows, &tile).then(|| *self = next)
    }

    /// For a band in which each row also waits for the row before. Each starts an iteration later than that one.
    pub(super) fn plan_skewed_rows(&mut self, nest: &Nest, [rows, along]: [&Name; 2], is_threaded: bool) -> Option<()> {
        let (lead, mut next) = (self.lead(nest), self.clone());
        let (count, plan) = (self.rows_across(&lead)?, self.plan.clone());
        let size = |name: &Name| match name {
            _ if name == rows => 2 * count,
            _ if name == along => plan.tile_inner / 4,
            _ => plan.tile_outer / 2,
        };
        let sizes: Factors = lead.loops.iter().map(|name| (name.clone(), size(name).max(2))).collect();
        let order =
            lead.loops.iter().filter(|name| ![rows, along].contains(name)).chain([along, rows]).cloned().collect();
        (plan.tile.is_empty() && !self.is_tiled(nest)).then_some(())?;
        next.start_at_zero(nest, rows);
        let skew = Action::Skew { r#loop: along.clone(), by: rows.clone(), factor: 1 };
        let lanes = Action::Simd { r#loop: rows.clone(), width: Some(self.width(&lead)), stream: false };
        next.take(nest, vec![skew, Action::Tile(sizes), Action::Permute(order), lanes]).then_some(())?;
        let tiles: Vec<Name> = lead.loops.iter().map(|name| next.tile_loop(nest, name)).collect();
        let _ = is_threaded || next.thread(nest, &tiles[..1], true) || next.wavefront(nest, &tiles);
        next.transpose_for(nest, rows, tiles.last()?).then(|| *self = next)
    }

    /// At the loop `at`, transposes each array whose rows the loop `lanes` runs across. Returns whether all could be.
    pub(super) fn transpose_for(&mut self, nest: &Nest, lanes: &Name, at: &Name) -> bool {
        let (model, mut copies) = (self.rules.model, Vec::new());
        let cases = self.leaves(nest).iter().map(|leaf| model.statements[leaf.statement].domain.alternatives());
        let has_many_cases = cases.filter(|count| *count > 1).sum::<usize>() > MAX_CASES;
        for access in self.references(nest).map(|it| it.access).filter(|it| model.arrays[&it.array].is_outside()) {
            let Some((_, others)) = access.subscripts.split_last() else { continue };
            let Some(fastest) = others.iter().position(|it| it.mentions(lanes)) else { continue };
            let array = &model.arrays[&access.array].origin;
            let is_new = !copies.iter().any(|known: &Action| known.arrays().contains(&array));
            copies.extend(is_new.then(|| Action::transposed_copy(array, at, fastest)));
        }
        (copies.is_empty() || !has_many_cases) && self.take_all_with_storage(nest, copies)
    }
}
