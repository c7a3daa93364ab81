//! Turns what is noted on the levels into steps, and checks the result.

use super::copies::Staging;
use super::cuda::{BLOCKS, THREADS, is_index};
use super::{Level, Mark, Script};
use crate::Result;
use crate::lowering;
use crate::math::Name;
use crate::recipe::{Action, Factors, Mapping, Memory, Target};
use std::ops::Range;

/// The threads along each index whose extent the sizes decide, by the number of indices. They take turns.
const THREADS_FOR_ANY_SIZE: [i64; 3] = [256, 16, 8];

/// A loop of one iteration around the statements of a copy.
struct Scope {
    name: Name,
    leaves: Range<usize>,
    copies: Vec<Staging>,
}

impl Script<'_> {
    /// Notes whether the schedule is legal, and fails if it `must` be so now and was before.
    pub(super) fn check(&mut self, must: bool) -> Result<()> {
        let Err(error) = self.finish()?.check_finished() else {
            self.illegal = None;
            return Ok(());
        };
        for mut other in self.alternatives() {
            if other.finish().is_ok_and(|it| it.check_finished().is_ok()) {
                other.illegal = None;
                *self = other;
                return Ok(());
            }
        }
        if must && self.illegal.is_none() {
            return Err(error);
        }
        let line = self.illegal.as_ref().and_then(|it| it.step).unwrap_or(self.line);
        self.illegal = Some(crate::Error { step: Some(line), ..error });
        Ok(())
    }

    /// The other ways to read the script: with barriers between the steps of a kernel, and with macros as the constants
    /// that they are to CHiLL.
    fn alternatives(&self) -> Vec<Self> {
        let has_kernel = self.parts.values().flat_map(|part| &part.levels).any(|level| is_index(&level.label));
        let mut all = Vec::from_iter(has_kernel.then(|| Script { has_inner_threads: true, ..self.clone() }));
        let facts: Vec<String> = self
            .macros()
            .iter()
            .filter(|(name, _)| self.model().argument(name).is_some())
            .map(|(name, value)| format!("{name} = {value}"))
            .collect();
        for facts in facts.chunks(1).chain((facts.len() > 1).then_some(&facts[..])) {
            let mut fixed = self.clone();
            fixed.notes.push(format!(
                "this is possible only for {}, so any other value gets the original loops",
                facts.join(" and ")
            ));
            all.extend(fixed.known(facts).ok().map(|()| fixed));
        }
        all
    }

    fn check_finished(&self) -> Result<()> {
        let (rules, schedule) = (self.done.rules(self.region), self.schedule());
        let carried = rules.check(schedule)?;
        // Before `cudaize`, a copy for a kernel cannot be judged.
        if self.has_named_levels && rules.target == Target::Cpu {
            return Ok(());
        }
        lowering::check_copies(rules, schedule, &carried).map(drop)
    }

    /// Each loop, as its leaves and its level, outer ones first.
    fn loops(&self) -> Vec<(Range<usize>, usize)> {
        let at_level = |level: usize| {
            let starts = self.schedule().all().filter(move |at| self.leaf(*at).loops.len() >= level);
            starts
                .map(move |at| (at, self.schedule().sharing(at, level)))
                .filter(|(at, own)| *at == own.start)
                .map(move |(_, own)| (own, level))
        };
        (1..=self.depth()).flat_map(at_level).collect()
    }

    fn levels_of(&self, leaves: Range<usize>, level: usize) -> impl Iterator<Item = &Level> {
        leaves.map(move |at| &self.part(at).levels[level - 1])
    }

    /// The script with those steps applied. Only its `done` is of use, since its loops no longer match its levels.
    pub(super) fn finish(&self) -> Result<Self> {
        let (mut next, loops) = (self.clone(), self.loops());
        for (leaves, level) in loops.iter().cloned() {
            if self.levels_of(leaves.clone(), level).any(|it| it.is_rebased) {
                next.apply(Action::Normalize(self.loop_name(leaves.start, level)), leaves)?;
            }
        }
        let scopes = self.add_scopes(&mut next)?;
        for (leaves, level) in loops.iter().cloned() {
            let is_outermost = !self.part(leaves.start).levels[..level - 1].iter().any(|it| is_index(&it.label));
            if is_outermost && is_index(&self.part(leaves.start).levels[level - 1].label) {
                self.map_kernel(&mut next, leaves, level)?;
            }
        }
        for (leaves, level) in loops {
            self.apply_marks(&mut next, leaves, level)?;
        }
        for scope in &scopes {
            scope.copies.iter().try_for_each(|copy| next.add_copy(scope, copy))?;
        }
        next.line = self.line;
        Ok(next)
    }

    fn apply_marks(&self, next: &mut Self, leaves: Range<usize>, level: usize) -> Result<()> {
        let mut marks: Vec<&(usize, Mark)> = Vec::new();
        for mark in self.levels_of(leaves.clone(), level).flat_map(|it| &it.marks) {
            marks.extend((!marks.contains(&mark)).then_some(mark));
        }
        marks.sort_by_key(|(_, mark)| !matches!(mark, Mark::Unroll { .. }));
        let is_mapped = self.levels_of(leaves.clone(), level).any(|it| is_index(&it.label));
        for (line, mark) in marks {
            let name = self.loop_name(leaves.start, level);
            let action = match mark.clone() {
                Mark::Mapped => continue,
                Mark::Unroll { .. } if is_mapped => continue,
                Mark::Unroll { factor, jams: true } if self.has_loops_inside(leaves.start, level) => {
                    Action::UnrollAndJam([(name, factor)].into())
                }
                Mark::Unroll { factor, .. } => Action::Unroll([(name, factor)].into()),
                Mark::Parallel { dynamic } => Action::Parallel { r#loop: name, dynamic },
                Mark::Pragma(text) => Action::Pragma { r#loop: name, text },
                Mark::Prefetch { array, ahead } => Action::Prefetch { array, at: name, ahead },
            };
            next.line = *line;
            next.apply(action, leaves.clone())?;
        }
        Ok(())
    }

    fn has_loops_inside(&self, at: usize, level: usize) -> bool {
        self.part(at).levels[level..].iter().any(|it| !it.label.is_empty())
    }

    fn add_scopes(&self, next: &mut Self) -> Result<Vec<Scope>> {
        let mut scopes: Vec<Scope> = Vec::new();
        for at in self.schedule().all() {
            for own in &self.part(at).copies {
                // Loops around the blocks run on the host, so a copy for a kernel goes inside them.
                let labels = || self.part(at).levels.iter().map(|level| level.label.as_str());
                let in_blocks =
                    labels().rposition(|it| BLOCKS.contains(&it)).map(|last| last + 1).or(labels().position(is_index));
                let copy = &Staging { depth: own.depth.max(in_blocks.unwrap_or(0)), ..own.clone() };
                let parent = self.schedule().sharing(at, copy.depth);
                let has_it = |other: &usize| parent.contains(other) && self.part(*other).copies.contains(own);
                if at.checked_sub(1).is_some_and(|last| has_it(&last)) {
                    continue;
                }
                let leaves = at..at + (at..).take_while(has_it).count();
                match scopes.iter_mut().find(|it| it.leaves == leaves && it.copies[0].depth == copy.depth) {
                    Some(scope) => scope.copies.push(copy.clone()),
                    None => scopes.push(Scope { name: Name::new(), leaves, copies: vec![copy.clone()] }),
                }
            }
        }
        // A later scope at the same depth goes around an earlier one.
        scopes.sort_by_key(|scope| scope.leaves.len());
        for scope in &mut scopes {
            scope.name = self.wrap(next, "copy", scope.leaves.clone(), scope.copies[0].depth)?;
        }
        Ok(scopes)
    }

    fn wrap(&self, next: &mut Self, wanted: &str, leaves: Range<usize>, depth: usize) -> Result<Name> {
        let (name, inside) =
            (next.unused_name(wanted), if depth == 0 { Name::new() } else { self.loop_name(leaves.start, depth) });
        next.apply(Action::Wrap { r#loop: name.clone(), inside, value: 0 }, leaves).map(|()| name)
    }

    fn add_copy(&mut self, scope: &Scope, copy: &Staging) -> Result<()> {
        let Staging { array, stride, align, mut references, .. } = copy.clone();
        let uses_it = |at: usize| {
            self.leaf(at)
                .references(self.model())
                .iter()
                .any(|it| self.model().arrays[&it.access.array].origin == array)
        };
        if !scope.leaves.clone().any(uses_it) {
            return Ok(());
        }
        let into = if copy.into == Memory::Buffer && self.done.recipe.target == Target::Cuda {
            Memory::Registers
        } else {
            copy.into
        };
        let (at, fastest) = (scope.name.clone(), copy.fastest.filter(|_| into == Memory::Buffer));
        self.line = copy.line;
        self.apply(
            Action::Copy { array: array.clone(), at: at.clone(), into, pad: None, stages: None, fastest },
            scope.leaves.clone(),
        )?;
        references.retain(|name, _| scope.leaves.clone().any(|at| self.leaf(at).is_called(name)));
        match into {
            Memory::Registers => Ok(()),
            _ => self.apply(Action::Layout { array, at, references, stride, align }, scope.leaves.clone()),
        }
    }

    /// Maps the loop at `level`, which is the outermost with a block or thread index, and those inside it.
    fn map_kernel(&self, next: &mut Self, leaves: Range<usize>, level: usize) -> Result<()> {
        next.done.recipe.target = Target::Cuda;
        next.line = self.part(leaves.start).levels[level - 1]
            .marks
            .iter()
            .rfind(|(_, it)| *it == Mark::Mapped)
            .map_or(self.line, |it| it.0);
        let named = |at: usize, labels: &[&'static str]| -> Vec<(&str, Name)> {
            let name = |label: &str| {
                Some(self.loop_name(at, self.part(at).levels.iter().position(|it| it.label == label)? + 1))
            };
            labels.iter().rev().filter_map(|label| Some((*label, name(label)?))).collect()
        };
        let has_blocks = !named(leaves.start, &BLOCKS).is_empty();
        let only_block = (!has_blocks).then(|| self.wrap(next, "block", leaves.clone(), level - 1)).transpose()?;
        let all = Vec::from_iter(leaves.clone());
        for run in all.chunk_by(|a, b| named(*a, &THREADS) == named(*b, &THREADS)) {
            let (threads, grid) = (named(run[0], &THREADS), named(run[0], &BLOCKS).into_iter().map(|(_, name)| name));
            let grid: Vec<Name> = grid.chain(only_block.clone()).collect();
            let count =
                |label: &str| self.extent_in(leaves.clone(), label).unwrap_or(THREADS_FOR_ANY_SIZE[threads.len() - 1]);
            let mut block: Factors = threads.iter().map(|(label, name)| (name.clone(), count(label))).collect();
            if block.is_empty() {
                block.extend(grid.last().map(|name| (name.clone(), 1)));
            }
            // `map` gives x to the innermost loop of each kind.
            let threads: Vec<Name> = threads.into_iter().map(|(_, name)| name).collect();
            for order in
                [&grid, &threads].into_iter().filter(|it| !it.is_sorted_by_key(|name| self.leaf(run[0]).position(name)))
            {
                next.apply(Action::Permute(order.clone()), run.to_vec())?;
            }
            let around: Vec<Name> =
                next.leaf(run[0]).names().into_iter().take_while(|it| !threads.contains(it)).collect();
            next.apply(
                Action::Map(Mapping { grid: grid.clone(), block, reduce: true, ..Mapping::default() }),
                run.to_vec(),
            )?;
            if self.has_inner_threads {
                let inside = next.leaf(run[0]).loops.iter().skip_while(|it| !it.is_thread());
                let (mapped, others): (Vec<_>, Vec<_>) =
                    inside.filter(|it| it.is_thread() || around.contains(&it.name)).partition(|it| it.is_thread());
                let order = others.into_iter().chain(mapped).map(|it| it.name.clone()).collect();
                next.apply(Action::Permute(order), run.to_vec())?;
            }
        }
        for (line, array, into) in self.placed.iter().filter(|(_, array, _)| {
            all.iter().any(|at| self.leaf(*at).spelt_references(self.model()).iter().any(|it| it.array == *array))
        }) {
            let innermost = next.leaf(leaves.start).loops.iter().rfind(|it| it.is_grid()).map(|it| it.name.clone());
            next.line = *line;
            next.apply(Action::copy(array, &innermost.unwrap_or_default(), *into), leaves.clone())?;
        }
        Ok(())
    }
}
