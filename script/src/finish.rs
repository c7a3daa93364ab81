//! Turns what is noted on the levels into steps, and checks the result.

use super::copies::Staging;
use super::cuda::{BLOCKS, THREADS, is_index};
use super::{Level, Mark, Script};
use loopsmith_engine::CUDA;
use loopsmith_engine::scheduling::{Factors, Loop, Mapping, Name, check_copies};
use loopsmith_engine::{Action, Error, Memory, Result, Target};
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
        self.illegal = Some(Error { step: Some(line), ..error });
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

    /// Before `cudaize`, a copy for a kernel cannot be judged.
    pub(super) fn can_judge_copies(&self) -> bool {
        !self.has_named_levels || self.done.recipe.target == Target::Cuda
    }

    fn check_finished(&self) -> Result<()> {
        let (rules, schedule) = (self.done.rules(self.region), self.schedule());
        let carried = rules.check(schedule)?;
        if !self.can_judge_copies() {
            return Ok(());
        }
        check_copies(rules, schedule, &carried).map(drop)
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
        for (mut leaves, level) in loops.iter().cloned() {
            if leaves.start > 0 && self.shares_block_with_next(leaves.start - 1, level) {
                continue;
            }
            while self.shares_block_with_next(leaves.end - 1, level) {
                leaves.end = self.schedule().sharing(leaves.end, level).end;
            }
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
            if !marks.contains(&mark) {
                marks.push(mark);
            }
        }
        marks.sort_by_key(|(_, mark)| !matches!(mark, Mark::Unroll { .. }));
        let is_mapped = self.levels_of(leaves.clone(), level).any(|it| is_index(&it.label));
        for (line, mark) in marks.into_iter().filter(|(_, mark)| !is_mapped || !matches!(mark, Mark::Unroll { .. })) {
            next.line = *line;
            let action =
                mark.clone().action(self.loop_name(leaves.start, level), self.has_loops_inside(leaves.start, level));
            action.map_or(Ok(()), |action| next.apply(action, leaves.clone()))?;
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
        let (at, leaves) = (scope.name.clone(), scope.leaves.clone());
        self.line = copy.line;
        self.copies_made.push((at.clone(), copy.clone()));
        match copy.fastest.filter(|_| into == Memory::Buffer) {
            Some(fastest) => self.apply(Action::transposed_copy(&array, &at, fastest), leaves.clone())?,
            None => self.apply(Action::copy(&array, &at, into), leaves.clone())?,
        }
        references.retain(|name, _| leaves.clone().any(|at| self.leaf(at).is_called(name)));
        if into != Memory::Registers {
            self.apply(Action::Layout { array, at: at.clone(), references, stride, align }, leaves.clone())?;
        }
        for (line, action) in self.copy_steps(copy, &at).into_iter().filter(|_| into == Memory::Buffer) {
            self.line = line;
            self.apply(action, leaves.clone())?;
        }
        Ok(())
    }

    /// Whether the leaf fills a temporary in a loop of threads at `level`, for which the next one has the same block.
    fn shares_block_with_next(&self, at: usize, level: usize) -> bool {
        let label = |at: usize| self.part(at).levels.get(level - 1).map(|it| it.label.as_str());
        self.part(at).fills.is_some()
            && self.schedule().sharing(at, level - 1).contains(&(at + 1))
            && label(at) == label(at + 1)
            && label(at).is_some_and(|it| THREADS.contains(&it))
            && !self.part(at).levels.iter().any(|it| BLOCKS.contains(&it.label.as_str()))
    }

    /// Gives thread loops of their own to the leaves that share only some with the leaf before.
    fn separate_threads(&mut self, leaves: Range<usize>) -> Result<()> {
        for at in leaves.skip(1).rev() {
            let (shared, own) = self.leaf(at).loops.split_at(self.schedule().shared_depth(at - 1..at + 1));
            if let Some(first) = shared.iter().position(Loop::is_thread).filter(|_| own.iter().any(Loop::is_thread)) {
                let end = self.schedule().sharing(at, first + 1).end;
                self.apply(Action::Distribute(self.loop_name(at, first + 1)), at..end)?;
            }
        }
        Ok(())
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
        let only_block = if has_blocks { None } else { Some(self.wrap(next, "block", leaves.clone(), level - 1)?) };
        let all = Vec::from_iter(leaves.clone());
        let mut marks = all.iter().flat_map(|at| &self.part(*at).levels).flat_map(|it| &it.marks);
        let is_segmented = marks.any(|(_, mark)| *mark == Mark::Segmented);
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
            let count = block.values().fold(1, |all: i64, each| all.saturating_mul(*each));
            let segmented = is_segmented && count % CUDA.warp == 0;
            next.apply(
                Action::Map(Mapping { grid: grid.clone(), block, reduce: true, segmented, ..Mapping::default() }),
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
        next.separate_threads(leaves.clone())?;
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
