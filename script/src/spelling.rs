//! From the steps of a recipe back to commands.

use super::{Arguments, Script};
use loopsmith_engine::scheduling::isl;
use loopsmith_engine::{Action, Machine, Program, Recipe, Result, Step};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The name of a command, and its arguments.
pub type Call = (&'static str, Vec<Value>);

/// Commands that give the code of `recipe` when they work on `region`: CHiLL's own wherever they do, and else `step`.
pub fn as_commands(program: &Program, region: usize, recipe: &Recipe, machine: Machine) -> Result<Vec<Call>> {
    let settings = Recipe { steps: Vec::new(), ..recipe.clone() };
    let code = |recipe: &Recipe| {
        program.generate(recipe, machine).map(|it| (it.code.drop_in, it.code.cuda.map(|cuda| cuda.export)))
    };
    let (wanted, mut script) = (code(recipe)?, Script::new(program, region, &settings, machine, &[])?);
    let mut calls = Vec::new();
    for (at, step) in recipe.steps.iter().enumerate() {
        let gives_the_same = |(name, arguments): &Call| {
            let mut next = script.clone();
            let so_far = next.call(name, Arguments::of(arguments.clone()), 0).and_then(|_| next.finish());
            let steps = so_far
                .map(|it| it.done.resolved.into_iter().map(|(_, step)| step).chain(recipe.steps[at + 1..].to_vec()));
            steps
                .and_then(|steps| code(&Recipe { steps: steps.collect(), ..settings.clone() }))
                .is_ok_and(|own| own == wanted)
        };
        let call = script
            .as_command(step)
            .filter(|call| isl::limited(|| Ok(gives_the_same(call))).unwrap_or(false))
            .unwrap_or_else(|| generic(step));
        script.call(call.0, Arguments::of(call.1.clone()), 0)?;
        calls.push(call);
    }
    Ok(calls)
}

fn generic(step: &Step) -> Call {
    let action = json!(step.action);
    let parts = action.as_object().into_iter().flatten().flat_map(|(name, argument)| [json!(name), argument.clone()]);
    ("step", parts.chain((!step.within.is_empty()).then(|| json!(step.within))).collect())
}

impl Script<'_> {
    /// The command of CHiLL that is most like `step`.
    fn as_command(&self, step: &Step) -> Option<Call> {
        let (region, names) = (&self.program.regions[self.region].name, step.action.loops());
        let is_chosen = |at: &usize| {
            step.within.is_empty() || step.within.iter().any(|it| it == region || self.leaf(*at).is_called(it))
        };
        let has_loop =
            |at: &usize| names.is_empty() || names.iter().any(|name| self.leaf(*at).position(name).is_some());
        let leaves: Vec<usize> = self.schedule().all().filter(is_chosen).filter(has_loop).collect();
        let (all, first) =
            (json!(BTreeSet::from_iter(leaves.iter().map(|at| self.part(*at).number))), *leaves.first()?);
        let (one, level) = (json!(self.part(first).number), |name: &str| Some(self.leaf(first).position(name)? + 1));
        let number = |name: &str| Some(json!(self.parts.iter().find(|(own, _)| *own == name)?.1.number));
        Some(match &step.action {
            Action::Known(test) => ("known", vec![json!(test)]),
            Action::RemoveDep { from, to } => ("remove_dep", vec![number(from)?, number(to)?]),
            Action::Permute(order) => {
                ("permute", vec![all, json!(order.iter().filter_map(|it| level(it)).collect::<Vec<_>>())])
            }
            Action::Skew { r#loop, by, factor } => {
                let mut factors = vec![0; level(r#loop)?.max(level(by)?)];
                (factors[level(r#loop)? - 1], factors[level(by)? - 1]) = (1, *factor);
                ("skew", vec![all, json!(level(r#loop)?), json!(factors)])
            }
            Action::Shift { r#loop, by } => ("shift", vec![all, json!(level(r#loop)?), json!(by)]),
            Action::ShiftTo { r#loop, start } => ("shift_to", vec![one, json!(level(r#loop)?), json!(start)]),
            Action::Reverse(name) => ("reverse", vec![all, json!(level(name)?)]),
            Action::Fuse(names) => ("fuse", vec![all, json!(names.iter().filter_map(|it| level(it)).min()?)]),
            Action::Distribute(name) => ("distribute", vec![all, json!(level(name)?)]),
            Action::Peel { r#loop, count } => ("peel", vec![one, json!(level(r#loop)?), json!(count)]),
            Action::Parallel { r#loop, dynamic: false } => ("omp_for", vec![one, json!(level(r#loop)?)]),
            Action::Parallel { r#loop, .. } => {
                ("pragma", vec![one, json!(level(r#loop)?), json!("omp for schedule(dynamic)")])
            }
            Action::Pragma { r#loop, text } => ("pragma", vec![one, json!(level(r#loop)?), json!(text)]),
            _ => return None,
        })
    }
}
