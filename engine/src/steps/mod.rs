//! The transformations. Each rewrites a schedule without asking whether the result is legal.

mod affine;
mod assertions;
mod diamond;
mod expansion;
mod fusion;
mod isl_schedule;
mod mapping;
mod memory;
mod pieces;
mod remapping;
mod strip_mining;

pub use assertions::read_assumption;
pub use diamond::MAX_DIAMOND;
pub use isl_schedule::{check_isl_options, compute_tree};
pub use pieces::check_peeled;
pub use strip_mining::{MAX_TILE, MAX_UNROLLED_COPIES};

use crate::ir::LoopKind;
use crate::math::{Name, fresh_name};
use crate::model::Model;
use crate::recipe::{Action, Memory};
use crate::schedule::{Copy, Leaf, Loop, LoopRole, Schedule};
use crate::{Result, isl, refuse};
use std::ops::Range;

/// A schedule under change, with the leaves that the step is limited to.
pub struct Selection<'a> {
    pub model: &'a Model,
    pub schedule: &'a mut Schedule,
    pub chosen: Vec<usize>,
    /// The step's place in the recipe.
    pub step: usize,
}

impl Selection<'_> {
    /// `action` must be resolved: no `plan` or `place`, and a `schedule` with its tree, a `vectorize` with its width.
    pub fn apply(mut self, action: &Action) -> Result<()> {
        match action {
            Action::Schedule { tree: Some(tree), .. } => self.reschedule(tree),
            Action::SetSchedule(map) => self.set_schedule(map),
            Action::RemoveDep { from, to } => self.remove_dependences(from, to),
            Action::Scale { r#loop, by } => self.scale(r#loop, *by),
            Action::ShiftTo { r#loop, start } => self.shift_to(r#loop, *start),
            Action::Nonsingular { loops, matrix } => self.nonsingular(loops, matrix),
            Action::Remap(values) => self.remap(values),
            Action::Normalize(name) => self.normalize(name),
            Action::Cut { r#loop, first } => self.cut(r#loop, &isl::read_condition(first)?),
            Action::Peel { r#loop, count } => self.peel(r#loop, *count),
            Action::Pragma { r#loop, text } => self.pragma(r#loop, text),
            Action::Layout { array, at, references, stride, align } => {
                self.layout(array, at, references, *stride, *align)
            }
            Action::Permute(order) => self.permute(order),
            Action::Tile(sizes) => self.tile(sizes),
            Action::Skew { r#loop, by, factor } => self.skew(r#loop, by, *factor),
            Action::Shift { r#loop, by } => self.shift(r#loop, *by),
            Action::Reverse(name) => self.reverse(name),
            Action::Fuse(names) => self.fuse(names),
            Action::Distribute(name) => self.distribute(name),
            Action::Unroll(factors) => self.unroll(factors),
            Action::UnrollAndJam(factors) => self.unroll_and_jam(factors),
            Action::Vectorize { r#loop, width: Some(width) } => self.vectorize(r#loop, *width),
            Action::Simd { r#loop, width: Some(width), stream } => self.simd(r#loop, *width, *stream),
            Action::Parallel { r#loop, dynamic } => self.mark(r#loop, LoopKind::Parallel { dynamic: *dynamic }),
            Action::Map(mapping) => self.map(mapping),
            Action::Graph { r#loop, iterations } => self.record(r#loop, *iterations),
            Action::Block { r#loop, of, size, around } => self.block(r#loop, of, *size, around),
            Action::Split(test) => self.split(test),
            Action::Order(names) => self.order(names),
            Action::Rename(names) => self.rename(names),
            Action::Wrap { r#loop, inside, value } => self.wrap(r#loop, inside, *value),
            Action::Diamond { time, space, size, slope, lag } => self.diamond(time, space, *size, *slope, *lag),
            Action::Copy { into: Memory::Global, .. } => Ok(()),
            Action::Copy { array, at, into, pad, stages, fastest } => {
                let (array, step) = (array.clone(), self.step);
                self.copy(
                    at,
                    Copy {
                        array,
                        into: *into,
                        pad: *pad,
                        stages: stages.unwrap_or(1),
                        fastest: *fastest,
                        shape: None,
                        step,
                    },
                )
            }
            Action::CopyLoops { array, at, back, step } => self.change_copy_loops(array, at, *back, step),
            Action::Prefetch { array, at, ahead, locality } => self.prefetch(array, at, *ahead, *locality),
            _ => Err(crate::Error::internal("a step was applied before it was resolved")),
        }
    }

    fn leaves(&mut self) -> impl Iterator<Item = &mut Leaf> {
        self.schedule.leaves.iter_mut().enumerate().filter(|(at, _)| self.chosen.contains(at)).map(|(_, leaf)| leaf)
    }

    /// The same step, limited to `leaves`.
    fn within(&mut self, leaves: Range<usize>) -> Selection<'_> {
        Selection { model: self.model, schedule: self.schedule, chosen: leaves.collect(), step: self.step }
    }

    /// The leaves and the depth of each loop `name` around a chosen leaf, from the last to the first.
    fn loops_called(&self, name: &str) -> Vec<(Range<usize>, usize)> {
        let around = |at: &usize| {
            self.schedule.leaves[*at].position(name).map(|depth| (self.schedule.sharing(*at, depth + 1), depth))
        };
        let mut loops: Vec<_> = self.chosen.iter().rev().filter_map(around).collect();
        loops.dedup();
        loops
    }

    /// Calls `change` on each chosen leaf that has the loop `name`, with that loop's position.
    fn each_with(&mut self, name: &str, mut change: impl FnMut(&mut Leaf, usize) -> Result<()>) -> Result<()> {
        self.leaves().try_for_each(|leaf| leaf.position(name).map_or(Ok(()), |at| change(leaf, at)))
    }

    /// A loop with this role and its usual name, which is numbered if a chosen leaf has such a loop already.
    fn new_loop(&self, role: LoopRole) -> Loop {
        let is_taken = |name: &str| {
            self.model.is_size(name) || self.chosen.iter().any(|at| self.schedule.leaves[*at].position(name).is_some())
        };
        let name = fresh_name(&role.usual_name(), is_taken);
        Loop { role, ..Loop::new(&name, 0) }
    }

    fn mark(&mut self, name: &str, kind: LoopKind) -> Result<()> {
        let step = self.step;
        self.each_with(name, |leaf, at| {
            require_plain(&leaf.loops[at])?;
            (leaf.loops[at].kind, leaf.loops[at].marked_by) = (kind.clone(), step);
            Ok(())
        })
    }
}

fn require_plain(each: &Loop) -> Result<()> {
    if each.kind != LoopKind::Sequential {
        refuse!(
            "the loop `{}` is already parallel, unrolled, vectorised or mapped; put this step before that one",
            each.name
        );
    }
    Ok(())
}

impl Action {
    /// The loops that the step names.
    pub fn loops(&self) -> Vec<&Name> {
        match self {
            Action::Permute(names) | Action::Fuse(names) | Action::Nonsingular { loops: names, .. } => {
                names.iter().collect()
            }
            Action::Tile(factors) | Action::Unroll(factors) | Action::UnrollAndJam(factors) => factors.keys().collect(),
            Action::Skew { r#loop, by, .. } => vec![r#loop, by],
            Action::Shift { r#loop, .. }
            | Action::Scale { r#loop, .. }
            | Action::ShiftTo { r#loop, .. }
            | Action::Cut { r#loop, .. }
            | Action::Peel { r#loop, .. }
            | Action::Pragma { r#loop, .. }
            | Action::Vectorize { r#loop, .. }
            | Action::Simd { r#loop, .. }
            | Action::Parallel { r#loop, .. } => {
                vec![r#loop]
            }
            Action::Wrap { inside, .. } if inside.is_empty() => Vec::new(),
            Action::Reverse(name)
            | Action::Normalize(name)
            | Action::Layout { at: name, .. }
            | Action::CopyLoops { at: name, .. }
            | Action::Distribute(name)
            | Action::Copy { at: name, .. }
            | Action::Prefetch { at: name, .. } => vec![name],
            Action::Map(mapping) => mapping.grid.iter().chain(mapping.block.keys()).chain(mapping.run.keys()).collect(),
            Action::Graph { r#loop: name, .. }
            | Action::Wrap { inside: name, .. }
            | Action::Block { around: name, .. } => vec![name],
            Action::Rename(names) | Action::Remap(names) => names.keys().collect(),
            Action::Diamond { time, space, .. } => vec![time, space],
            Action::Split(_)
            | Action::Order(_)
            | Action::SetSchedule(_)
            | Action::Known(_)
            | Action::Sparse(_)
            | Action::Normalise(_)
            | Action::Expand(_)
            | Action::RemoveDep { .. } => Vec::new(),
            Action::Schedule { .. } | Action::Place(_) | Action::Plan(_) | Action::Choose(_) => Vec::new(),
        }
    }

    /// The statements that the step names, apart from those of `in`.
    pub fn statements(&self) -> Vec<&String> {
        match self {
            Action::Order(names) => names.iter().collect(),
            Action::RemoveDep { from, to } => vec![from, to],
            Action::Layout { references, .. } => references.keys().collect(),
            _ => Vec::new(),
        }
    }

    /// The arrays that the step names.
    pub fn arrays(&self) -> Vec<&Name> {
        match self {
            Action::Copy { array, .. }
            | Action::Prefetch { array, .. }
            | Action::Layout { array, .. }
            | Action::CopyLoops { array, .. } => vec![array],
            Action::Expand(expansion) => expansion.array.iter().collect(),
            Action::Place(placement) => placement.keys().collect(),
            Action::Plan(plan) | Action::Choose(plan) => plan.placement.keys().collect(),
            _ => Vec::new(),
        }
    }
}
