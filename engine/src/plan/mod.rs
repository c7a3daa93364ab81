//! Chooses plain steps for a region by analysis: what the `plan` and `place` steps resolve to.
//!
//! Strides and reuse say what would be good. Whether it is legal is never argued here: each step is tried against the
//! legality check and dropped if it fails, so a plan is always legal.

mod blocks;
mod cpu;
mod cpu_band;
mod distribution;
mod gpu;
mod gpu_kernel;
mod nest_shape;
mod panels;
mod pipelines;
mod pivots;
mod placement;
mod recurrences;
mod register_tile;
mod relevance;
mod streams;
mod time_tiles;

pub use relevance::idle_keys;

use crate::ir::{LoopKind, Reference};
use crate::legality::Rules;
use crate::math::{Name, fresh_name};
use crate::recipe::{Action, Memory, Plan, Recipe, Step, Target};
use crate::schedule::{Leaf, Schedule};
use crate::steps::Selection;
use crate::{Machine, lowering};
use nest_shape::Lead;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

/// Some neighbouring leaves, which share the loops outside `depth`.
#[derive(Clone)]
struct Nest {
    leaves: Range<usize>,
    depth: usize,
}

impl Nest {
    fn leaf(at: usize, depth: usize) -> Nest {
        Nest { leaves: at..at + 1, depth }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Carries {
    Nothing,
    Reductions,
    Dependences,
}

/// What a plan is made for.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub rules: Rules<'a>,
    pub machine: Machine,
    pub recipe: &'a Recipe,
    /// How many kernels there are before this plan's.
    pub first_kernel: usize,
}

#[derive(Clone)]
struct Planner<'a> {
    rules: Rules<'a>,
    setting: Setting<'a>,
    plan: Rc<Plan>,
    schedule: Schedule,
    steps: Vec<Step>,
}

/// The steps that `plan` stands for on the leaves `chosen` of `schedule`.
pub fn resolve(setting: Setting, schedule: &Schedule, chosen: &[usize], plan: &Plan) -> Vec<Step> {
    let mut planner = Planner::new(setting, schedule, plan.clone());
    let whole =
        schedule.children(schedule.all(), 0).into_iter().filter(|leaves| leaves.clone().all(|at| chosen.contains(&at)));
    let nests = whole.map(|leaves| Nest { leaves, depth: 0 }).collect();
    match setting.rules.target {
        Target::Cpu => planner.plan_region_for_cpu(nests),
        Target::Cuda => planner.each(nests, |planner, nest| planner.plan_for_gpu(nest)),
    }
    planner.steps
}

/// The `copy` steps that put each array of `placement` in its memory, in every kernel that uses it.
pub fn resolve_placement(
    setting: Setting,
    schedule: &Schedule,
    chosen: &[usize],
    placement: &BTreeMap<Name, Memory>,
) -> Vec<Step> {
    let mut planner = Planner::new(setting, schedule, Plan { placement: placement.clone(), ..Plan::default() });
    let mut pending = vec![Nest { leaves: schedule.all(), depth: 0 }];
    while let Some(Nest { leaves, depth }) = pending.pop() {
        for leaves in schedule.children(leaves, depth).into_iter().filter(|leaves| chosen.contains(&leaves.start)) {
            match schedule.leaves[leaves.start].loops.get(depth).map(|each| &each.kind) {
                Some(LoopKind::Grid { .. }) => planner.place_arrays(&Nest { leaves, depth }, false),
                Some(_) => pending.push(Nest { leaves, depth: depth + 1 }),
                None => {}
            }
        }
    }
    planner.steps
}

impl<'a> Planner<'a> {
    fn new(setting: Setting<'a>, schedule: &Schedule, plan: Plan) -> Self {
        Planner { rules: setting.rules, setting, plan: Rc::new(plan), schedule: schedule.clone(), steps: Vec::new() }
    }

    /// Calls `work` on each of `nests` in turn, allowing for the pieces that it makes of the earlier ones.
    fn each(&mut self, nests: Vec<Nest>, mut work: impl FnMut(&mut Self, Nest)) {
        let count = self.schedule.leaves.len();
        for Nest { leaves, depth } in nests {
            let added = self.schedule.leaves.len() - count;
            work(self, Nest { leaves: leaves.start + added..leaves.end + added, depth });
        }
    }

    fn leaves(&self, nest: &Nest) -> &[Leaf] {
        &self.schedule.leaves[nest.leaves.clone()]
    }

    /// `wanted`, numbered if it is a size or a loop of `nest` already.
    fn unused_name(&self, nest: &Nest, wanted: &str) -> Name {
        fresh_name(wanted, |name| {
            self.rules.model.is_size(name) || self.leaves(nest).iter().any(|leaf| leaf.position(name).is_some())
        })
    }

    fn references(&self, nest: &Nest) -> impl Iterator<Item = Reference> {
        self.leaves(nest).iter().flat_map(|leaf| leaf.references(self.rules.model))
    }

    /// Applies `action` to the leaves `chosen`, legal or not.
    fn apply(&mut self, chosen: impl IntoIterator<Item = usize>, action: Action) -> Option<()> {
        let chosen: Vec<usize> = chosen.into_iter().collect();
        let within = chosen.iter().map(|at| self.schedule.leaves[*at].name.clone()).collect();
        Selection { model: self.rules.model, schedule: &mut self.schedule, chosen, step: self.steps.len() }
            .apply(&action)
            .ok()?;
        self.steps.push(Step { action, within });
        Some(())
    }

    fn is_legal(&self, nest: &Nest) -> bool {
        self.rules.check_dependences(&self.schedule, nest.leaves.clone()).is_ok()
    }

    fn lead(&self, nest: &Nest) -> Lead {
        Lead::of(self.rules.model, &self.schedule, nest)
    }

    /// The planner after `actions` on `leaves`, and what its loops then carry, if that is legal for `nest`.
    fn after(&self, nest: &Nest, leaves: Range<usize>, actions: Vec<Action>) -> Option<(Self, Carries)> {
        let mut next = self.clone();
        actions.into_iter().try_for_each(|action| next.apply(leaves.clone(), action))?;
        let carried = self.rules.check_dependences(&next.schedule, nest.leaves.clone()).ok()?;
        Some((next, if carried.is_empty() { Carries::Nothing } else { Carries::Reductions }))
    }

    /// Takes `actions` if they are legal together.
    fn take(&mut self, nest: &Nest, actions: Vec<Action>) -> bool {
        self.after(nest, nest.leaves.clone(), actions).map(|(next, _)| *self = next).is_some()
    }

    /// Takes `action` if it is legal, and the copies and accumulators that it needs can be made. A copy that
    /// the user has asked for is taken even if shared memory overflows, so that the refusal says so.
    fn take_with_storage(&mut self, nest: &Nest, action: Action) -> bool {
        self.take_all_with_storage(nest, vec![action])
    }

    fn take_all_with_storage(&mut self, nest: &Nest, actions: Vec<Action>) -> bool {
        let is_asked_for = actions.iter().flat_map(Action::arrays).any(|array| self.plan.placement.contains_key(array));
        let Some((next, _)) = self.after(nest, nest.leaves.clone(), actions) else { return false };
        let alone = Schedule { leaves: next.schedule.leaves[nest.leaves.clone()].to_vec() };
        let carried = self.rules.check_dependences(&alone, alone.all());
        let fits = carried.is_ok_and(|carried| {
            lowering::check_copies(self.rules, &alone, &carried)
                .is_ok_and(|bytes| is_asked_for || bytes <= self.setting.machine.gpu.shared_bytes)
        });
        if fits {
            *self = next;
        }
        fits
    }

    /// What the loop `name` would carry if it were the outermost of `loops`.
    fn carries(&self, nest: &Nest, loops: &[Name], name: &Name) -> Carries {
        let mut probe = Planner { rules: Rules { target: Target::Cpu, ..self.rules }, ..self.clone() };
        let actions = vec![put_outermost(name, loops), Action::Parallel { r#loop: name.clone(), dynamic: false }];
        // Reductions that loops further out carry are no concern of this one.
        probe
            .schedule
            .leaves
            .iter_mut()
            .flat_map(|leaf| &mut leaf.loops)
            .for_each(|each| each.kind = LoopKind::Sequential);
        probe.after(nest, nest.leaves.clone(), actions).map_or(Carries::Dependences, |(_, carries)| carries)
    }

    /// Whether `loops` can be tiled, and so put in any order.
    fn is_band(&self, nest: &Nest, loops: &[Name]) -> bool {
        let is_legal_outermost =
            |name: &Name| self.after(nest, nest.leaves.clone(), vec![put_outermost(name, loops)]).is_some();
        loops.iter().skip(1).all(is_legal_outermost)
    }

    /// The loops directly inside the outermost loop of `nest`.
    fn inner_nests(&self, nest: &Nest) -> Vec<Nest> {
        let depth = nest.depth + 1;
        let children = self.schedule.children(nest.leaves.clone(), depth).into_iter();
        children
            .filter(|leaves| self.schedule.leaves[leaves.start].loops.len() > depth)
            .map(|leaves| Nest { leaves, depth })
            .collect()
    }

    /// The loops that all leaves of `nest` share, from its depth on.
    fn shared_loops(&self, nest: &Nest) -> Vec<Name> {
        self.schedule.leaves[nest.leaves.start].names()[nest.depth..self.schedule.shared_depth(nest.leaves.clone())]
            .to_vec()
    }

    /// The size that the plan gives the loop at `position` of `count`, if it lists sizes. A list that is longer than
    /// the loops here but fits the whole nest starts with the loops outside.
    fn listed_tile(&self, nest: &Nest, position: usize, count: usize) -> Option<i64> {
        let skipped = if self.plan.tile.len() == nest.depth + count { nest.depth } else { 0 };
        (!self.plan.tile.is_empty()).then(|| self.plan.tile.get(skipped + position).copied().unwrap_or(0))
    }

    /// The loop that the last `tile` step made for `name` in the lead of `nest`.
    fn tile_loop(&self, nest: &Nest, name: &str) -> Name {
        let names = self.schedule.leaves[nest.leaves.clone()].iter().flat_map(|leaf| leaf.names());
        names.filter(|own| own.starts_with(&format!("{name}_tile"))).max().unwrap_or_else(|| name.to_owned())
    }
}

fn put_outermost(name: &Name, loops: &[Name]) -> Action {
    Action::Permute(std::iter::once(name).chain(loops.iter().filter(|other| *other != name)).cloned().collect())
}
