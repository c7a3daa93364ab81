//! Runs a recipe on a program: resolves each step, applies it, checks the result and lowers it.

mod known_names;
mod normal_forms;
mod tile_spans;

use crate::frontend::{Program, Region};
use crate::legality::Rules;
use crate::lowering::{self, Loops};
use crate::math::{Cond, Name};
use crate::model::{Model, Role};
use crate::normalise::NormalForm;
use crate::plan::Setting;
use crate::recipe::{Action, Plan, Recipe, Sparse, Step, count_kernels};
use crate::schedule::{Leaf, Schedule};
use crate::sparse::Executor;
use crate::steps::{self, Selection};
use crate::{Error, Machine, Result, isl, plan, ppcg};
use std::collections::BTreeMap;
use std::rc::Rc;

/// How many kernels' sizes are read at the start, to refuse what is wrong with them.
const CHECKED_KERNELS: usize = 32;

/// The statements of an executor count from a multiple of this, unless no later region needs the next numbers.
const EXECUTOR_NUMBERS: usize = 1000;

/// A recipe on its way through a program.
#[derive(Clone)]
pub struct Transformation<'a> {
    program: &'a Program,
    pub recipe: Recipe,
    pub machine: Machine,
    /// For each region, what stands in for it after a `sparse` step.
    pub executors: Vec<Option<Rc<Executor>>>,
    /// For each region, what stands in for it after a `normalise` step.
    normal_forms: Vec<Option<Rc<NormalForm>>>,
    /// For each region, its model after `expand` steps.
    expanded: Vec<Option<Rc<Model>>>,
    context: Cond,
    /// What `choose` steps have said so far.
    choices: Vec<Plan>,
    pub schedules: Vec<Schedule>,
    /// For each region, what `known` steps have said of its sizes.
    pub assumed: Vec<Cond>,
    /// The plain steps so far, each with the place in the recipe of the step that it came from.
    pub resolved: Vec<(usize, Step)>,
}

impl<'a> Transformation<'a> {
    /// Applies the steps, without checking that the result is legal.
    pub fn new(program: &'a Program, recipe: &Recipe, machine: Machine) -> Result<Self> {
        let schedules = program.regions.iter().map(|region| Schedule::original(&region.model)).collect();
        let context = recipe.context.as_deref().map_or(Ok(Cond::TRUE), isl::read_condition)?;
        let sizes = || {
            program
                .regions
                .iter()
                .flat_map(|it| it.model.arguments.iter().map(|it| &it.name).filter(|name| it.model.is_size(name)))
        };
        if let Some(name) = context.vars().iter().find(|name| !sizes().any(|own| own == *name)) {
            return Err(Error::unknown("size in the context", name, sizes()));
        }
        for (sizes, number) in recipe.sizes.iter().flat_map(|sizes| (0..CHECKED_KERNELS).map(move |at| (sizes, at))) {
            ppcg::with_sizes(&Default::default(), sizes, number)?;
        }
        let assumed = vec![Cond::TRUE; program.regions.len()];
        let mut this = Transformation {
            program,
            recipe: recipe.clone(),
            executors: vec![None; program.regions.len()],
            normal_forms: vec![None; program.regions.len()],
            expanded: vec![None; program.regions.len()],
            machine,
            context,
            choices: Vec::new(),
            schedules,
            assumed,
            resolved: Vec::new(),
        };
        for (number, step) in recipe.steps.iter().enumerate() {
            this.normalise_for_plan(number).map_err(|error| blame(error, number, step))?;
            this.push(number, step).map_err(|error| blame(error, number, step))?;
        }
        // Only a recipe that had no steps stands for the user's file as it is.
        if this.resolved.is_empty() && !recipe.steps.is_empty() {
            this.resolved.push((0, Step { action: Action::Permute(Vec::new()), within: Vec::new() }));
        }
        Ok(this)
    }

    /// Applies one more step, which comes from the place `origin` in the recipe.
    pub fn push(&mut self, origin: usize, step: &Step) -> Result<()> {
        self.check_names(step)?;
        if let Action::Choose(choice) = &step.action {
            choice.check_ranges()?;
            self.choices.push((**choice).clone());
            return Ok(());
        }
        self.resolve(step)?.into_iter().try_for_each(|plain| self.apply(origin, plain))
    }

    /// Finds what is malformed or misspelt. The slow steps at the end need not run for that, since they name no loop.
    pub fn check(program: &Program, recipe: &Recipe, machine: Machine) -> Result<()> {
        let is_slow =
            |step: &Step| matches!(step.action, Action::Plan(_) | Action::Choose(_) | Action::Schedule { .. });
        let quick = recipe.steps.iter().rposition(|step| !is_slow(step)).map_or(0, |last| last + 1);
        let prefix = Recipe { steps: recipe.steps[..quick].to_vec(), ..recipe.clone() };
        let this = Transformation::new(program, &prefix, machine)?;
        let mut rest = recipe.steps.iter().enumerate().skip(quick);
        rest.try_for_each(|(number, step)| this.check_names(step).map_err(|error| blame(error, number, step)))
    }

    /// The recipe in plain steps alone, which gives the same code on any machine.
    pub fn resolved(&self) -> Recipe {
        Recipe {
            steps: self.resolved.iter().map(|(_, step)| step.clone()).collect(),
            sizes: None,
            ..self.recipe.clone()
        }
    }

    /// Each region, or what stands in for it.
    pub fn regions(&self) -> Vec<&Region> {
        (0..self.program.regions.len()).map(|at| self.region(at)).collect()
    }

    fn region(&self, at: usize) -> &Region {
        match (&self.executors[at], &self.normal_forms[at]) {
            (Some(executor), _) => &executor.region,
            (_, Some(form)) => &form.region,
            _ => &self.program.regions[at],
        }
    }

    /// Whether a step other than `known` has applied to the region.
    fn is_touched(&self, region: usize) -> bool {
        let mut earlier = self.resolved.iter().map(|(_, it)| it).filter(|it| !matches!(it.action, Action::Known(_)));
        earlier.any(|step| self.applies_to(step, region))
    }

    fn applies_to(&self, step: &Step, region: usize) -> bool {
        step.within.contains(&self.program.regions[region].name)
            || self.schedules[region]
                .leaves
                .iter()
                .any(|leaf| step.within.is_empty() || step.within.iter().any(|name| leaf.is_called(name)))
    }

    /// Starts the schedule of a region again, for what now stands in for it.
    fn restart(&mut self, region: usize) -> Result<()> {
        let model = &self.region(region).model;
        let mut schedule = Schedule::original(model);
        Selection { model, schedule: &mut schedule, chosen: Vec::new(), step: 0 }.assume(&self.assumed[region])?;
        self.schedules[region] = schedule;
        Ok(())
    }

    /// Gives an executor to each region of `step` that has compressed rows.
    fn store_sparse(&mut self, step: &Step, storage: &Sparse) -> Result<()> {
        let (all, mut chosen) =
            (&self.program.regions, self.selected(step).map(|(region, _)| region).collect::<Vec<_>>());
        if chosen.iter().any(|region| all[*region].compressed_rows().is_some()) {
            chosen.retain(|region| all[*region].compressed_rows().is_some());
        }
        for region in chosen {
            if self.is_touched(region) {
                crate::refuse!("`sparse` must come before the region's other steps, except `known`");
            }
            let before: usize = all[..region].iter().map(Region::statement_count).sum();
            let first = if region + 1 == all.len() { before } else { EXECUTOR_NUMBERS * (region + 1) };
            let executor = Executor::new(&all[region], storage, self.recipe.exact, first)?;
            self.executors[region] = Some(Rc::new(executor));
            self.restart(region)?;
        }
        Ok(())
    }

    pub fn rules(&self, region: usize) -> Rules<'_> {
        let model = self.expanded[region].as_deref().unwrap_or(&self.region(region).model);
        Rules { model, target: self.recipe.target, exact: self.recipe.exact }
    }

    /// For each region, the leaves to which `step` applies.
    fn selected(&self, step: &Step) -> impl Iterator<Item = (usize, Vec<usize>)> + use<> {
        let of_region = |(at, (region, schedule)): (usize, (&Region, &Schedule))| {
            let is_chosen = |leaf: &usize| {
                step.within.is_empty()
                    || step.within.iter().any(|name| *name == region.name || schedule.leaves[*leaf].is_called(name))
            };
            (at, schedule.all().filter(is_chosen).collect::<Vec<_>>())
        };
        let all = self.regions().into_iter().zip(&self.schedules).enumerate().map(of_region);
        all.filter(|(_, leaves)| !leaves.is_empty()).collect::<Vec<_>>().into_iter()
    }

    fn selected_leaves(&self, step: &Step) -> impl Iterator<Item = (&Leaf, &Model)> {
        self.selected(step).flat_map(move |(region, leaves)| {
            leaves.into_iter().map(move |at| (&self.schedules[region].leaves[at], self.rules(region).model))
        })
    }

    fn resolve(&self, step: &Step) -> Result<Vec<Step>> {
        let mut plain = Vec::new();
        for (region, chosen) in self.selected(step) {
            let (rules, schedule) = (self.rules(region), &self.schedules[region]);
            let setting =
                Setting { rules, machine: self.machine, recipe: &self.recipe, first_kernel: 0, is_sketch: false };
            match &step.action {
                Action::Plan(choices) => {
                    choices.check_ranges()?;
                    let earlier = self.resolved.iter().map(|(_, step)| step).chain(&plain);
                    let setting = Setting { first_kernel: count_kernels(earlier), ..setting };
                    plain.extend(plan::resolve(setting, schedule, &chosen, choices, &self.choices));
                }
                Action::Place(placement) => {
                    plain.extend(plan::resolve_placement(setting, schedule, &chosen, placement))
                }
                Action::Schedule { isl, tree: None } => {
                    let action =
                        Action::Schedule { isl: BTreeMap::new(), tree: Some(steps::compute_tree(rules.model, isl)?) };
                    let names_statements = chosen.len() < schedule.leaves.len();
                    plain.push(Step {
                        action,
                        within: if names_statements {
                            step.within.clone()
                        } else {
                            vec![self.program.regions[region].name.clone()]
                        },
                    });
                }
                Action::Vectorize { r#loop, width: None } | Action::Simd { r#loop, width: None, .. } => {
                    let in_loop = self.selected_leaves(step).filter(|(leaf, _)| leaf.position(r#loop).is_some());
                    let references = in_loop.flat_map(|(leaf, model)| model.statements[leaf.statement].references());
                    let widest = references.map(|reference| reference.access.ty.bytes()).max().unwrap_or(8);
                    let mut step = step.clone();
                    if let Action::Vectorize { width, .. } | Action::Simd { width, .. } = &mut step.action {
                        *width = Some((self.machine.vector_bytes / widest).max(2));
                    }
                    return Ok(vec![step]);
                }
                _ => return Ok(vec![step.clone()]),
            }
        }
        Ok(plain)
    }

    fn apply(&mut self, origin: usize, step: Step) -> Result<()> {
        if let Action::Sparse(storage) = &step.action {
            return self.store_sparse(&step, storage).map(|()| self.resolved.push((origin, step.clone())));
        }
        if let Action::Normalise(rewrites) = &step.action {
            return self.normalise(&step, rewrites).map(|()| self.resolved.push((origin, step.clone())));
        }
        let arguments = self.selected(&step).flat_map(|(region, _)| &self.program.regions[region].model.arguments);
        let sizes: Vec<&Name> =
            arguments.filter(|it| matches!(it.role, Role::Integer { .. })).map(|it| &it.name).collect();
        for (region, chosen) in self.selected(&step) {
            let form = self.normal_forms[region].as_ref().map_or(&self.program.regions[region], |it| &it.region);
            let own = self.executors[region].as_ref().map_or(form, |it| &it.region);
            let expanded = self.expanded[region].clone();
            let (model, schedule) = (expanded.as_deref().unwrap_or(&own.model), &mut self.schedules[region]);
            let (mut selection, assumed) =
                (Selection { model, schedule, chosen, step: self.resolved.len() }, &mut self.assumed[region]);
            if let Action::Known(text) = &step.action {
                let test = steps::read_assumption(text, &sizes)?;
                if test.vars().iter().all(|name| model.argument(name).is_some()) {
                    *assumed = assumed.clone() & test.clone();
                    selection.assume(&test)?;
                }
                continue;
            }
            let replaces_loops = matches!(step.action, Action::Schedule { .. } | Action::SetSchedule(_));
            match &step.action {
                Action::Expand(expansion) => self.expanded[region] = Some(Rc::new(selection.expand(expansion)?)),
                _ if replaces_loops && expanded.is_some() => crate::refuse!("this step must come before `expand`"),
                other => selection.apply(other)?,
            }
            if replaces_loops && !assumed.is_true() {
                Selection { model, schedule, chosen: Vec::new(), step: 0 }.assume(assumed)?;
            }
        }
        self.resolved.push((origin, step));
        Ok(())
    }

    /// The loops of one region, if its schedule is legal.
    pub fn lower(&self, region: usize) -> Result<Loops> {
        let (rules, schedule) = (self.rules(region), &self.schedules[region]);
        let carried = rules.check(schedule).map_err(|error| error.in_step(self.first_of_illegal_run(region)));
        carried
            .and_then(|carried| lowering::lower(rules, schedule, &carried, &self.assumed[region], &self.context))
            .map_err(|error| match error.step.and_then(|step| self.resolved.get(step)) {
                Some((origin, step)) => blame(Error { step: None, ..error }, *origin, step),
                None => error,
            })
    }

    /// The step after which the region's schedule is illegal for good. A later step may mend what an earlier broke.
    fn first_of_illegal_run(&self, region: usize) -> usize {
        let is_legal_before = |step: &usize| {
            let prefix = Recipe {
                steps: self.resolved[..*step].iter().map(|(_, step)| step.clone()).collect(),
                ..self.recipe.clone()
            };
            Transformation::new(self.program, &prefix, self.machine)
                .is_ok_and(|it| it.rules(region).check(&it.schedules[region]).is_ok())
        };
        (0..self.resolved.len()).rev().find(is_legal_before).unwrap_or(0)
    }
}

fn blame(error: Error, number: usize, step: &Step) -> Error {
    Error { message: format!("step {} ({step}): {}", number + 1, error.message), ..error }.in_step(number)
}
