//! The sparse commands. Each chooses a format, and starts the region afresh from the executor for it.

use super::levels::level_name;
use super::{Arguments, Script};
use loopsmith_engine::scheduling::{Format, Rows, Set, Sparse, Substitution, Transformation, primed};
use loopsmith_engine::{Action, Index, Result, Step, refuse};

impl Script<'_> {
    /// The compressed rows, whose entries must be the level `level` of statement `number`.
    fn rows(&self, number: usize, level: usize) -> Result<Rows> {
        let hidden = self.leaves_of(&[number])?.into_iter().find(|at| self.has_hidden_loop(*at));
        match (hidden, self.program.regions[self.region].compressed_rows()) {
            (Some(at), Some(rows)) if self.leaf(at).loops.len() + 1 == level && self.storage().is_none() => Ok(rows),
            _ => refuse!(
                "level {level} of statement {number} is no loop over a compressed row, as in `for (p = start[r]; p < start[r + 1]; p++)`"
            ),
        }
    }

    pub(super) fn storage(&self) -> Option<Format> {
        self.done.executors[self.region].as_ref().map(|it| it.storage.format)
    }

    /// Drops the region's steps, but for what the user has said is known, and stores the matrix in another way.
    fn restart(&mut self, storage: Sparse) -> Result<()> {
        let region = self.program.regions[self.region].name.clone();
        let mut done = Transformation::new(self.program, &self.done.recipe, self.done.machine)?;
        let is_kept = |(at, (_, step)): &(usize, &(usize, Step))| {
            *at < self.inherited_steps || matches!(step.action, Action::Known(_))
        };
        self.done
            .resolved
            .iter()
            .enumerate()
            .filter(is_kept)
            .try_for_each(|(_, (line, step))| done.push(*line, step))?;
        done.push(self.line, &Step { action: Action::Sparse(storage), within: vec![region] })?;
        let count = std::mem::take(&mut self.count);
        self.done = done;
        self.repeats.clear();
        self.number_statements();
        self.count = count;
        Ok(())
    }

    /// Gives the next number to all statements in loops called `name`, and returns it.
    fn number_executor(&mut self, name: &str) -> usize {
        let leaves: Vec<usize> = self.schedule().all().filter(|at| self.leaf(*at).position(name).is_some()).collect();
        leaves.into_iter().for_each(|at| self.part_mut(at).number = self.count);
        self.count = self.count.max(self.parts.values().map(|part| part.number).max().unwrap_or(0)) + 1;
        self.count - 1
    }

    pub(super) fn make_dense(&mut self, number: usize, level: usize, index: String) -> Result<()> {
        self.rows(number, level)?;
        self.restart(Sparse { index: Some(index), ..Sparse::plain(Format::Dense) })
    }

    /// The format follows from which rows and columns share an iteration of the levels up to `l`.
    pub(super) fn compact(&mut self, given: &Arguments) -> Result<()> {
        let (number, level, data): (usize, usize, String) =
            (given.get("s")?, given.get("l")?, given.get("data_array")?);
        let Some(dense) = self.done.executors[self.region].clone().filter(|it| it.storage.format == Format::Dense)
        else {
            refuse!("there is no guard to compact by; use `make_dense` first");
        };
        self.check_level(level)?;
        let Some(at) = self.leaves_of(&[number])?.into_iter().find(|at| self.has_hidden_loop(*at)) else {
            refuse!("statement {number} has no guard")
        };
        if given.get::<f64>("zero")? != 0.0 || !dense.product.iter().any(|it| it.value.reads(&data)) {
            refuse!("padding is harmless only if it is 0, in the array whose entries are a factor of each term");
        }
        let (leaf, counters) = (self.leaf(at), &self.model().statements[self.leaf(at).statement].counters);
        let value = |name: &String| leaf.counters[name].substitute(&super::levels::to_levels(leaf, str::to_owned));
        let (row, column) = (value(&counters[counters.len() - 2]), value(&counters[counters.len() - 1]));
        let other: Substitution =
            (level + 1..=self.depth()).map(|it| (level_name(it), Index::var(&primed(&level_name(it))))).collect();
        let instances = leaf.constraints.substitute(&super::levels::to_levels(leaf, str::to_owned));
        let pairs = Set::new(&(instances.substitute(&other) & instances));
        let spread = |value: &Index| pairs.greatest(&(value.substitute(&other) - value.clone())).map(|it| it + 1);
        let storage = match (spread(&row), spread(&column), spread(&(column.clone() - row.clone()))) {
            (Some(height), Some(width), _) => Sparse { block: [height, width], ..Sparse::plain(Format::Bcsr) },
            (.., Some(1)) => Sparse::plain(Format::Dia),
            _ => refuse!("the levels inside {level} must span a block of constant size, or one diagonal"),
        };
        self.restart(storage)?;
        self.number_executor(&dense.rows.each.var);
        Ok(())
    }

    /// Returns the number of the executor.
    pub(super) fn coalesce(&mut self, number: usize, index: String, levels: &[usize]) -> Result<usize> {
        let [outer, inner] = levels[..] else {
            refuse!("give two levels: that of the rows, and that of their entries")
        };
        let rows = self.rows(number, inner)?;
        if outer + 1 != inner
            || self.model().is_size(&index)
            || self.schedule().leaves.iter().any(|it| it.position(&index).is_some())
        {
            refuse!("the levels must be consecutive, and `{index}` a new name");
        }
        self.restart(Sparse { index: Some(index.clone()), ..Sparse::plain(Format::Coo) })?;
        let executor = self.number_executor(&index);
        let leaves = self.leaves_of(&[executor])?;
        for label in [self.model().arrays[&rows.position.array].origin.clone(), rows.each.var] {
            self.insert_constant(&leaves, outer - 1)?;
            leaves.iter().for_each(|at| self.part_mut(*at).levels[outer - 1].label.clone_from(&label));
        }
        Ok(executor)
    }

    pub(super) fn coalesce_by_index(&mut self, number: usize, index: String, labels: &[String]) -> Result<usize> {
        let outer = self.level_called(number, labels.first().map_or("", String::as_str))?;
        self.coalesce(number, index, &Vec::from_iter(outer..outer + labels.len()))
    }
}
