//! Refuses a step that names a statement, a loop or an array which the program does not have by then.

use super::Transformation;
use crate::math::Name;
use crate::recipe::{Action, Plan, Step};
use crate::{Error, Result, refuse};

impl Transformation<'_> {
    pub(super) fn check_names(&self, step: &Step) -> Result<()> {
        let require = |what: &str, names: Vec<&Name>, known: Vec<Name>| match names
            .into_iter()
            .find(|name| !known.contains(name))
        {
            Some(name) => Err(Error::unknown(what, name, known)),
            None => Ok(()),
        };
        match &step.action {
            Action::Choose(choice) => self.check_nest(step, choice)?,
            Action::Plan(plan) if plan.nest.is_some() => {
                refuse!("`nest` is a key of `choose`, which goes before `plan`")
            }
            _ => {}
        }
        let regions = self.regions();
        let statements =
            regions.iter().flat_map(|region| region.model.statements.iter().map(|it| &it.name).chain([&region.name]));
        let pieces = self.schedules.iter().flat_map(|schedule| &schedule.leaves).map(|leaf| &leaf.name);
        let pieces = pieces
            .flat_map(|name| (1..=name.len()).map(|length| &name[..length]).filter(|it| it.ends_with(['a', 'b'])));
        let named = step.within.iter().chain(step.action.statements());
        require(
            "statement or region",
            named.collect(),
            statements.cloned().chain(pieces.map(str::to_owned)).collect(),
        )?;

        let (mut loops, mut arrays) = (Vec::new(), Vec::new());
        for (leaf, model) in self.selected_leaves(step) {
            loops.extend(leaf.names());
            arrays.extend(
                model.statements[leaf.statement]
                    .references()
                    .iter()
                    .map(|it| model.arrays[&it.access.array].origin.clone()),
            );
        }
        let depth =
            self.schedules.iter().flat_map(|schedule| &schedule.leaves).map(|leaf| leaf.loops.len()).max().unwrap_or(0);
        if matches!(&step.action, Action::Plan(plan) if plan.tile.len() > depth) {
            let message =
                format!("`tile` has more entries than the {depth} loops of the deepest nest; give one for each loop");
            return Err(Error::missing(message));
        }
        require("loop", step.action.loops(), loops)?;
        require("array", step.action.arrays(), arrays)
    }

    /// The nest may be one of a normal form, which the `plan` is yet to take.
    fn check_nest(&self, step: &Step, choice: &Plan) -> Result<()> {
        let Some(nest) = &choice.nest else {
            refuse!("`choose` needs a `nest`, as in `choose: {{nest: S0, rows: 4}}`; `tune inspect` lists them")
        };
        let mut known: Vec<Name> = Vec::new();
        for (at, _) in self.selected(step) {
            let normal = self.program.regions[at].normalised(&self.recipe);
            let statements = [self.region(at), &normal.region].into_iter().flat_map(|it| &it.model.statements);
            known.extend(statements.map(|statement| statement.name.clone()));
        }
        if known.contains(nest) { Ok(()) } else { Err(Error::unknown("nest", nest, known)) }
    }
}
