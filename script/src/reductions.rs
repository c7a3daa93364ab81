//! The helpers of CUDA-CHiLL that stage values in temporaries, and fold sums across threads.

use super::cuda::{BLOCKS, THREADS};
use super::tiling::Tiling;
use super::{Arguments, Mark, Script};
use loopsmith_engine::scheduling::{Access, Expansion, Name, Reference};
use loopsmith_engine::{Action, Error, Memory, Result, refuse};

impl Script<'_> {
    /// The levels that the argument `key` names, outermost first.
    fn levels_called(&self, number: usize, given: &Arguments, key: &str) -> Result<Vec<usize>> {
        let labels: Vec<String> = given.get(key)?;
        let mut levels = labels.iter().map(|label| self.level_called(number, label)).collect::<Result<Vec<_>>>()?;
        levels.sort_unstable();
        Ok(levels)
    }

    fn outermost_called(&self, number: usize, given: &Arguments, key: &str) -> Result<usize> {
        let first = self.levels_called(number, given, key)?.first().copied();
        first.ok_or_else(|| Error::refused(format!("`{key}` must name an index")))
    }

    /// The last leaf of the statement that has a reference which is `wanted`, and that reference.
    fn leaf_with(&self, number: usize, wanted: impl Fn(&Reference) -> bool) -> Result<Option<(usize, Access)>> {
        let own = |at: usize| Some((at, self.leaf(at).references(self.model()).into_iter().find(&wanted)?.access));
        Ok(self.leaves_of(&[number])?.into_iter().rev().find_map(own))
    }

    /// The leaf of a statement that accumulates, and its target.
    fn reduction(&self, number: usize) -> Result<(usize, Access)> {
        let found = self.leaf_with(number, |it| it.reduction.is_some())?;
        found.ok_or_else(|| Error::refused(format!("statement {number} does not accumulate, as `y[r] += …` does")))
    }

    /// The array that a script calls `what`; `None` for the right-hand side. `z.r` is the inspector's list for the index `r`.
    fn array_called(&self, what: &str) -> Result<Option<Name>> {
        let (Some((_, index)), Some(executor)) = (what.split_once('.'), &self.done.executors[self.region]) else {
            return Ok((what != "RHS").then(|| what.to_owned()));
        };
        let position = &self.model().arrays[&executor.rows.position.array].origin;
        let lists = [(&executor.rows.each.var, "ls_offsets"), (position, "ls_positions")];
        let field = lists.iter().find(|(own, _)| *own == index).map(|(_, field)| field);
        match executor.fields.iter().find(|(_, own)| field == Some(&own.as_str())) {
            Some((array, _)) => Ok(Some(array.clone())),
            None => Err(Error::unknown("list of the inspector", index, lists.map(|(own, _)| own))),
        }
    }

    /// Has a new statement, just before `number` and in its loops, compute a part of it. Returns the leaf that is left.
    fn expand(&mut self, number: usize, expansion: Expansion) -> Result<usize> {
        let is_wanted = |it: &Reference| {
            expansion.array.as_ref().map_or(it.writes, |name| self.model().arrays[&it.access.array].origin == *name)
        };
        let Some((at, _)) = self.leaf_with(number, is_wanted)? else {
            refuse!("statement {number} does not use `{}`", expansion.array.unwrap_or_default())
        };
        let fills = Some(self.part(at).number);
        self.apply(Action::Expand(expansion), [at])?;
        (self.part_mut(at).number, self.part_mut(at).fills) = (self.count, fills);
        self.count += 1;
        Ok(at + 1)
    }

    /// The leaf `at` and those after it leave their loop at `level`.
    fn leave_loop(&mut self, at: usize, level: usize) -> Result<()> {
        let leaves = self.schedule().sharing(at, level);
        if at == leaves.start {
            Ok(())
        } else {
            self.apply(Action::Distribute(self.loop_name(at, level)), at..leaves.end)
        }
    }

    /// Sums into registers that start from zero, from `level` inwards and over the loops around it that add to the same
    /// elements. On a GPU the lanes of a warp then fold them by shuffles.
    fn accumulate(&mut self, at: usize, target: &Access, mut level: usize) {
        let array = self.model().arrays[&target.array].origin.clone();
        let may_include = |level: usize| {
            self.schedule().sharing(at, level) == self.schedule().sharing(at, level + 1)
                && !target.mentions(&self.loop_name(at, level))
                && !BLOCKS.contains(&self.part(at).levels[level - 1].label.as_str())
        };
        while level > 1 && may_include(level - 1) {
            level -= 1;
        }
        if !self.part(at).copies.iter().any(|copy| copy.array == array && copy.into == Memory::Registers) {
            let staging = self.staging(level, array, Memory::Registers, 1);
            self.schedule().sharing(at, level).for_each(|at| self.part_mut(at).copies.push(staging.clone()));
        }
    }

    /// Returns the number of the statement that fills the temporary.
    pub(super) fn scalar_expand(&mut self, given: &Arguments) -> Result<usize> {
        let number = given.get("s")?;
        let (level, array) =
            (self.outermost_called(number, given, "names")?, self.array_called(&given.get::<String>("what")?)?);
        if given.get("assign")? {
            let expansion = Expansion { array, shared: given.get("memory")?, align: given.get::<i64>("pad")?.max(1) };
            let at = self.expand(number, expansion)?;
            self.leave_loop(at, level)?;
        } else {
            let (at, target) = self.reduction(number)?;
            if array.is_some_and(|name| name != self.model().arrays[&target.array].origin) {
                refuse!("only the right-hand side can be accumulated");
            }
            self.accumulate(at, &target, level);
            self.count += 1;
        }
        Ok(self.count - 1)
    }

    /// Generates what the user's function would do, since that could not be checked.
    pub(super) fn reduce_by_index(&mut self, given: &Arguments) -> Result<()> {
        let number = given.get("s")?;
        let (level, (at, target)) = (self.outermost_called(number, given, "names")?, self.reduction(number)?);
        ["seq", "bound"].iter().try_for_each(|key| self.levels_called(number, given, key).map(drop))?;
        if target.affine().is_some() {
            self.accumulate(at, &target, level);
        } else if given.get::<Vec<String>>("names")?.iter().any(|it| THREADS.contains(&it.as_str())) {
            self.mark([at], level, Mark::Segmented);
        } else {
            refuse!(
                "data chooses the element of this sum, so it can be folded only across threads; use `cudaize` first"
            );
        }
        Ok(())
    }

    /// Returns the statement of the second phase, and the first that is peeled.
    pub(super) fn setup_for_segreduce(&mut self, given: &Arguments) -> Result<[usize; 2]> {
        let (number, first) = (given.get("s")?, self.count);
        let (outermost, target) = (
            self.outermost_called(number, given, "parallel")?,
            self.level_called(number, &given.get::<String>("target")?)?,
        );
        let (at, _) = self.reduction(number)?;
        self.mark([at], target, Mark::Segmented);
        let mut last = number;
        for level in target + 1..=self.leaf(at).loops.len() {
            let next = self.count;
            self.peel(last, level, -1)?;
            last = if self.count > next { self.count - 1 } else { last };
        }
        if last == number || outermost > target {
            refuse!("`target` must have loops inside it, and must not be outside all of `parallel`");
        }
        let (shared, align) = (given.get("shared")?, given.get::<i64>("pad")?.max(1));
        self.expand(last, Expansion { array: self.array_called(&given.get::<String>("segment")?)?, shared, align })?;
        let at = self.expand(last, Expansion { array: None, shared, align })?;
        // They stay in the first kernel.
        self.parts.values_mut().filter(|part| part.fills == Some(last)).for_each(|part| part.fills = None);
        let end = self.schedule().sharing(at, outermost).end;
        if at + 1 < end {
            let order = (at + 1..end).chain([at]).map(|it| self.leaf(it).name.clone()).collect();
            self.apply(Action::Order(order), at..end)?;
        }
        self.leave_loop(end - 1, outermost)?;
        let size = given.get("size")?;
        let (leaves, _) = self.tile(last, &Tiling::new(outermost, size, outermost, 1))?;
        self.label(leaves, outermost, &given.get::<String>("name")?);
        Ok([last, first])
    }
}
