//! A schedule under change, with the steps that have led to it. This is all that schemes have to work with.

use super::Setting;
use super::keys::Keys;
use super::shape::Shape;
use super::survey::Notes;
use crate::ir::{LoopKind, Reference};
use crate::isl::Set;
use crate::legality::Rules;
use crate::lowering;
use crate::math::{Name, fresh_name};
use crate::recipe::{Action, Plan, Step, Target};
use crate::schedule::{Leaf, LoopRole, Schedule};
use crate::steps::Selection;
use std::ops::Range;
use std::rc::Rc;

/// Some neighbouring leaves, which share the loops outside `depth`.
#[derive(Clone)]
pub struct Nest {
    pub leaves: Range<usize>,
    pub depth: usize,
    /// It gets no threads of its own: a loop outside it has them, or will, or it is too little work.
    pub is_threaded: bool,
}

/// Why a scheme does not suit a nest, in words for the user.
#[derive(Clone, Copy, Debug)]
pub struct Unfit(pub &'static str);

pub type Fit<T = ()> = Result<T, Unfit>;

pub fn require(holds: bool, otherwise: &'static str) -> Fit {
    if holds { Ok(()) } else { Err(Unfit(otherwise)) }
}

/// The dependences between the iterations of a loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Carries {
    Nothing,
    Reductions,
    Dependences,
}

#[derive(Clone)]
pub struct Planner<'a> {
    pub rules: Rules<'a>,
    pub setting: Setting<'a>,
    pub schedule: Schedule,
    pub steps: Vec<Step>,
    /// Those of the nest at hand.
    pub keys: Keys,
    /// The outermost nests before the one at hand that have no plan yet.
    pub unplanned: Vec<Nest>,
    /// A scheme is at work. The nests that it makes then share its keys, and take the first scheme that suits them.
    pub is_inside_scheme: bool,
    /// Only a survey takes notes.
    pub notes: Option<Rc<Notes>>,
    plan: &'a Plan,
    choices: &'a [Plan],
}

impl Nest {
    pub fn new(leaves: Range<usize>, depth: usize) -> Nest {
        Nest { leaves, depth, is_threaded: false }
    }

    /// Other leaves in the same place.
    pub fn with_leaves(&self, leaves: Range<usize>) -> Nest {
        Nest { leaves, ..self.clone() }
    }

    /// The leaf `at` by itself.
    pub fn only(&self, at: usize) -> Nest {
        self.with_leaves(at..at + 1)
    }

    /// The same leaves, inside `count` more of their loops.
    pub fn inside(&self, count: usize) -> Nest {
        Nest { depth: self.depth + count, ..self.clone() }
    }

    pub fn threaded(&self, is_threaded: bool) -> Nest {
        Nest { is_threaded, ..self.clone() }
    }
}

impl<'a> Planner<'a> {
    pub fn new(setting: Setting<'a>, schedule: &Schedule, plan: &'a Plan, choices: &'a [Plan]) -> Self {
        Planner {
            rules: setting.rules,
            setting,
            schedule: schedule.clone(),
            steps: Vec::new(),
            keys: Keys::new(setting.machine, plan.clone()),
            unplanned: Vec::new(),
            is_inside_scheme: false,
            notes: None,
            plan,
            choices,
        }
    }

    /// Makes the keys those of `nest`, unless a scheme is at work.
    pub fn enter(&mut self, nest: &Nest) {
        if self.is_inside_scheme {
            return;
        }
        let shape = self.shape(nest);
        let name = &self.rules.model.statements[shape.leaf.statement].name;
        let own = self.choices.iter().filter(|choice| choice.nest.as_ref() == Some(name));
        let given = own.fold(self.plan.clone(), Plan::overridden_by);
        self.keys = Keys::new(self.setting.machine, given).for_element(shape.element);
        if let Some(notes) = &mut self.notes {
            Rc::make_mut(notes).enter(self.rules.model, &shape, &self.keys);
        }
    }

    /// Calls `work` on each of `nests` in turn, allowing for the pieces that it makes of the earlier ones.
    pub fn each(&mut self, nests: Vec<Nest>, mut work: impl FnMut(&mut Self, Nest)) {
        let count = self.schedule.leaves.len();
        for nest in nests {
            let added = self.schedule.leaves.len() - count;
            work(self, nest.with_leaves(nest.leaves.start + added..nest.leaves.end + added));
        }
    }

    /// Keeps what `work` does only if it succeeds.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Fit) -> bool {
        let mut next = self.clone();
        let has_succeeded = work(&mut next).is_ok();
        if has_succeeded {
            *self = next;
        }
        has_succeeded
    }

    pub fn leaves(&self, nest: &Nest) -> &[Leaf] {
        &self.schedule.leaves[nest.leaves.clone()]
    }

    pub fn has_loops(&self, nest: &Nest) -> bool {
        self.leaves(nest)[0].loops.len() > nest.depth
    }

    pub fn shape(&self, nest: &Nest) -> Shape {
        Shape::of(self.rules.model, &self.schedule, nest)
    }

    pub fn references(&self, nest: &Nest) -> impl Iterator<Item = Reference> {
        self.leaves(nest).iter().flat_map(|leaf| leaf.references(self.rules.model))
    }

    /// The values of its loops at which the leaf `at` runs.
    pub fn domain(&self, at: usize) -> Set {
        Set::new(&self.schedule.leaves[at].domain(self.rules.model))
    }

    /// The user's name for an array of the model, by which steps know it.
    pub fn origin(&self, array: &str) -> &'a Name {
        &self.rules.model.arrays[array].origin
    }

    /// The elements of the nest's widest type in one vector of the CPU.
    pub fn width(&self, shape: &Shape) -> i64 {
        (self.setting.machine.vector_bytes / shape.element.bytes()).max(2)
    }

    /// `wanted`, numbered if it is a size or a loop of `nest` already.
    pub fn unused_name(&self, nest: &Nest, wanted: &str) -> Name {
        fresh_name(wanted, |name| {
            self.rules.model.is_size(name) || self.leaves(nest).iter().any(|leaf| leaf.position(name).is_some())
        })
    }

    /// The loops directly inside the outermost loop of `nest`.
    pub fn inner_nests(&self, nest: &Nest) -> Vec<Nest> {
        let children = self.schedule.children(nest.leaves.clone(), nest.depth + 1).into_iter();
        children.map(|leaves| nest.inside(1).with_leaves(leaves)).filter(|inner| self.has_loops(inner)).collect()
    }

    /// The loops that all leaves of `nest` share, from its depth on.
    pub fn shared_loops(&self, nest: &Nest) -> Vec<Name> {
        self.leaves(nest)[0].names()[nest.depth..self.schedule.shared_depth(nest.leaves.clone())].to_vec()
    }

    /// Whether the outermost loop of `nest` runs within a tile.
    pub fn is_tiled(&self, nest: &Nest) -> bool {
        self.leaves(nest)[0].loops[nest.depth].extent.is_some()
    }

    /// The innermost loop of `nest` with this role.
    pub fn loop_with_role(&self, nest: &Nest, role: &LoopRole) -> Option<Name> {
        let found = self.leaves(nest).iter().find_map(|leaf| leaf.loops.iter().rfind(|each| each.role == *role));
        found.map(|each| each.name.clone())
    }

    /// The loop over the tiles of the loop `name`, or that loop itself if it is not tiled.
    pub fn tile_loop(&self, nest: &Nest, name: &Name) -> Name {
        self.loop_with_role(nest, &LoopRole::TileOf(name.clone())).unwrap_or_else(|| name.clone())
    }

    /// Applies `action` to the leaves `chosen`, legal or not.
    pub fn apply(&mut self, chosen: impl IntoIterator<Item = usize>, action: Action) -> Fit {
        let chosen: Vec<usize> = chosen.into_iter().collect();
        let within = chosen.iter().map(|at| self.schedule.leaves[*at].name.clone()).collect();
        let (model, step) = (self.rules.model, self.steps.len());
        let applied = Selection { model, schedule: &mut self.schedule, chosen, step }.apply(&action);
        require(applied.is_ok(), "its loops do not allow one of the steps")?;
        self.steps.push(Step { action, within });
        Ok(())
    }

    /// Applies a `split` to the leaves `chosen`, which are among those of `nest`, and extends `nest` over the pieces.
    /// Returns how many leaves there are more.
    pub fn split(&mut self, nest: &mut Nest, chosen: Range<usize>, test: &crate::math::Cond) -> Fit<usize> {
        let before = self.schedule.leaves.len();
        self.apply(chosen, Action::Split(test.to_string()))?;
        let added = self.schedule.leaves.len() - before;
        if added == 0 {
            self.steps.pop();
        }
        nest.leaves.end += added;
        Ok(added)
    }

    pub fn is_legal(&self, nest: &Nest) -> bool {
        self.rules.check_dependences(&self.schedule, nest.leaves.clone()).is_ok()
    }

    /// The planner after `actions` on `nest`, and what its concurrent loops then carry, if that is legal.
    pub fn after(&self, nest: &Nest, actions: Vec<Action>) -> Option<(Self, Carries)> {
        let mut next = self.clone();
        for action in actions {
            next.apply(nest.leaves.clone(), action).ok()?;
        }
        let carried = self.rules.check_dependences(&next.schedule, nest.leaves.clone()).ok()?;
        Some((next, if carried.is_empty() { Carries::Nothing } else { Carries::Reductions }))
    }

    /// Takes `actions` if they are legal together.
    pub fn take(&mut self, nest: &Nest, actions: Vec<Action>) -> bool {
        let Some((next, _)) = self.after(nest, actions) else { return false };
        *self = next;
        true
    }

    /// Takes `actions` if they are legal together, and the copies and accumulators that they need can be made. A copy
    /// that the user has asked for is taken even if shared memory overflows, so that the refusal says so.
    pub fn take_with_storage(&mut self, nest: &Nest, actions: Vec<Action>) -> bool {
        let is_asked_for = actions.iter().flat_map(Action::arrays).any(|array| self.keys.placement(array).is_some());
        let Some((next, _)) = self.after(nest, actions) else { return false };
        let alone = Schedule { leaves: next.leaves(nest).to_vec() };
        let Ok(carried) = self.rules.check_dependences(&alone, alone.all()) else { return false };
        let Ok(shared_bytes) = lowering::check_copies(self.rules, &alone, &carried) else { return false };
        let fits = is_asked_for || shared_bytes <= self.setting.machine.gpu.shared_bytes;
        if fits {
            *self = next;
        }
        fits
    }

    /// What the loop `name` would carry if it were the outermost of `loops`.
    pub fn carries(&self, nest: &Nest, loops: &[Name], name: &Name) -> Carries {
        let mut probe = Planner { rules: Rules { target: Target::Cpu, ..self.rules }, ..self.clone() };
        // Reductions that loops further out carry are no concern of this one.
        for each in probe.schedule.leaves.iter_mut().flat_map(|leaf| &mut leaf.loops) {
            each.kind = LoopKind::Sequential;
        }
        let actions = vec![put_outermost(name, loops), Action::Parallel { r#loop: name.clone(), dynamic: false }];
        probe.after(nest, actions).map_or(Carries::Dependences, |(_, carries)| carries)
    }

    /// Whether `loops` can be tiled, and so put in any order.
    pub fn is_band(&self, nest: &Nest, loops: &[Name]) -> bool {
        loops.iter().skip(1).all(|name| self.after(nest, vec![put_outermost(name, loops)]).is_some())
    }

    /// Whether all of the leaf `early` can run before the leaf `late`, in each iteration of their `depth` outer loops.
    pub fn can_precede(&self, early: usize, late: usize, depth: usize) -> bool {
        let mut pair = Schedule { leaves: [early, late].map(|at| self.schedule.leaves[at].clone()).into() };
        if let Some(each) = pair.leaves[1].loops.get_mut(depth) {
            each.serial = self.schedule.unused_serial();
        }
        self.rules.keeps_order(&pair, 1, 0)
    }

    /// Tiles start at multiples of their size, so a loop that starts at 1 would begin with a partial one.
    pub fn start_at_zero(&mut self, nest: &Nest, name: &Name) {
        if let Some(start) = self.shape(nest).start(name).filter(|start| *start != 0) {
            self.take(nest, vec![Action::Shift { r#loop: name.clone(), by: -start }]);
        }
    }
}

fn put_outermost(name: &Name, loops: &[Name]) -> Action {
    Action::Permute(std::iter::once(name).chain(loops.iter().filter(|other| *other != name)).cloned().collect())
}
