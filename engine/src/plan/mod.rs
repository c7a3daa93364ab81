//! Chooses plain steps for a region by analysis: what the `plan` and `place` steps resolve to.
//!
//! - A *nest* is some neighbouring statements with the loops that they share. Its *main statement* is the one that does
//!   most of its work, and gives the nest its name.
//! - Its *description* says what the nest computes: a sum, time steps, streams.
//! - A *scheme* is one way to make a kind of nest fast. Each is a file in `schemes/`.
//! - A *key* is a choice that a scheme leaves open. A `plan` step may give it a value, and else it has its first guess.
//! - A *band* is a nest whose loops can go in any order, and so can be tiled.
//!
//! `cpu` and `gpu` divide a region into nests, and offer each to the schemes in turn. Strides and reuse say what would
//! be good. Whether it is legal is never argued here: each step is tried against the legality check and dropped if it
//! fails, so a plan is always legal.

mod band;
mod cpu;
mod description;
mod diamonds;
mod distribution;
mod fusion;
mod gpu;
mod kernel;
mod keys;
mod pivots;
mod placement;
mod planner;
mod register_tile;
mod scheme;
mod schemes;
mod shape;
mod stencil;
mod survey;
mod threads;
mod transposition;

pub use keys::{Key, Parameter};
pub use scheme::{NO_SPECIAL_SCHEME, Scheme};
pub use schemes::{all_keys, common_keys, schemes_for};
pub use survey::{NestSurvey, Offer};

use crate::Machine;
use crate::ir::LoopKind;
use crate::legality::Rules;
use crate::math::Name;
use crate::recipe::{Memory, Plan, Recipe, Step, Target};
use crate::schedule::Schedule;
use planner::{Nest, Planner};
use std::collections::BTreeMap;

/// What a plan is made for.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub rules: Rules<'a>,
    pub machine: Machine,
    pub recipe: &'a Recipe,
    /// How many kernels there are before this plan's.
    pub first_kernel: usize,
    /// Only the schemes and their parameters are wanted, so a scheme may leave out slow work that reads no key.
    pub is_sketch: bool,
}

/// The steps that `plan` stands for on the leaves `chosen` of `schedule`. Each of `choices` is for one nest, and goes
/// over `plan` there.
pub fn resolve(setting: Setting, schedule: &Schedule, chosen: &[usize], plan: &Plan, choices: &[Plan]) -> Vec<Step> {
    let mut planner = Planner::new(setting, schedule, plan, choices);
    plan_region(&mut planner, chosen);
    planner.steps
}

/// Plans a whole region at its first guess, and tells for each nest which schemes apply and what they leave open.
/// Also returns the steps of that guess.
pub fn survey(setting: Setting, schedule: &Schedule) -> (Vec<NestSurvey>, Vec<Step>) {
    let plan = Plan::default();
    let mut planner = Planner::new(setting, schedule, &plan, &[]);
    planner.notes = Some(Default::default());
    plan_region(&mut planner, &Vec::from_iter(schedule.all()));
    (planner.notes.map_or(Vec::new(), |notes| notes.finish()), planner.steps)
}

fn plan_region(planner: &mut Planner, chosen: &[usize]) {
    let outermost = planner.schedule.children(planner.schedule.all(), 0).into_iter();
    let whole = outermost.filter(|leaves| leaves.clone().all(|at| chosen.contains(&at)));
    let nests = whole.map(|leaves| Nest::new(leaves, 0)).collect();
    match planner.rules.target {
        Target::Cpu => cpu::plan_region(planner, nests),
        Target::Cuda => planner.each(nests, gpu::plan_nest),
    }
}

/// The `copy` steps that put each array of `placement` in its memory, in every kernel that uses it.
pub fn resolve_placement(
    setting: Setting,
    schedule: &Schedule,
    chosen: &[usize],
    placement: &BTreeMap<Name, Memory>,
) -> Vec<Step> {
    let plan = Plan { placement: placement.clone(), ..Plan::default() }.with(&placement::PACK, false);
    let plan = plan.with(&placement::STAGES, 1);
    let mut planner = Planner::new(setting, schedule, &plan, &[]);
    let mut pending = vec![Nest::new(schedule.all(), 0)];
    while let Some(Nest { leaves, depth, .. }) = pending.pop() {
        for leaves in schedule.children(leaves, depth).into_iter().filter(|leaves| chosen.contains(&leaves.start)) {
            match schedule.leaves[leaves.start].loops.get(depth).map(|each| &each.kind) {
                Some(LoopKind::Grid { .. }) => placement::place_arrays(&mut planner, &Nest::new(leaves, depth)),
                Some(_) => pending.push(Nest::new(leaves, depth + 1)),
                None => {}
            }
        }
    }
    planner.steps
}
