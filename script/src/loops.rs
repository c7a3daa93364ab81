//! The commands that reorder, remap and split loops, and those that pass a step on as it is.

use super::levels::{level_name, to_loops};
use super::{Arguments, Level, Script};
use loopsmith_engine::scheduling::{MAX_TILE, Name, Set, check_peeled, isl};
use loopsmith_engine::{Action, Cond, Error, Index, Result, Step, Target, refuse};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ops::Range;

impl Script<'_> {
    pub(super) fn known(&mut self, conditions: &[String]) -> Result<()> {
        // The inspector measures `lb` and `ub`, which needs no word of the user's.
        let is_measured = |text: &&String| {
            self.storage().is_some() && isl::read_condition(text).is_ok_and(|it| it.mentions("lb") || it.mentions("ub"))
        };
        let conditions: Vec<&String> = conditions.iter().filter(|text| !is_measured(text)).collect();
        conditions.iter().try_for_each(|text| self.apply(Action::Known(text.trim().to_owned()), self.schedule().all()))
    }

    pub(super) fn remove_dep(&mut self, from: usize, to: usize) -> Result<()> {
        let (sources, sinks) = (self.leaves_of(&[from])?, self.leaves_of(&[to])?);
        for (source, sink) in sources.iter().flat_map(|source| sinks.iter().map(move |sink| (*source, *sink))) {
            let [from, to] = [source, sink].map(|at| self.leaf(at).name.clone());
            self.apply(Action::RemoveDep { from, to }, self.schedule().all())?;
        }
        Ok(())
    }

    /// `step(name, argument, key=value…)`, where `within` or a second argument is the recipe's `in`.
    pub(super) fn step(&mut self, given: &Arguments) -> Result<()> {
        let (mut named, Some(Value::String(name))) = (given.named.clone(), given.listed.first()) else {
            refuse!("a step is a name with its arguments, as in step(\"tile\", {{\"i\": 32}})");
        };
        let within = named.shift_remove("within").or(given.listed.get(2).cloned());
        if given.listed.len() > 3 || (given.listed.len() > 1 && !named.is_empty()) {
            refuse!("give the arguments of a step as one value or by name, and then perhaps `within`");
        }
        let region = self.is_selected.then(|| self.program.regions[self.region].name.clone());
        let argument = given.listed.get(1).cloned().unwrap_or(named.into());
        let step = Step::from_value(json!({name: argument, "in": within.unwrap_or(json!(Vec::from_iter(region)))}))?;
        self.take_step(&step)
    }

    /// Applies a step that may do anything to the loops, so what is noted on the levels must be done first.
    pub(super) fn take_step(&mut self, step: &Step) -> Result<()> {
        *self = self.finish()?;
        if matches!(step.action, Action::Map(_)) {
            self.done.recipe.target = Target::Cuda;
        }
        self.done.push(self.line, step)?;
        self.placed.clear();
        if matches!(step.action, Action::Sparse(_)) {
            self.count = 0;
            self.number_statements();
        }
        self.adopt_pieces();
        self.relabel();
        Ok(())
    }

    pub(super) fn permute_any(&mut self, given: &Arguments) -> Result<()> {
        let given = match &given.listed[..] {
            [Value::Array(all)] if all.last().is_some_and(Value::is_string) => {
                Arguments::of(vec![all[0].clone(), all[1..].into()])
            }
            _ => given.clone(),
        };
        let given =
            given.clone().bind(["pi", "S pi", "s l pi"][(given.listed.len() + given.named.len()).clamp(1, 3) - 1])?;
        if let (Ok(number), Ok(labels @ [_, ..])) = (given.get("S"), given.get::<Vec<String>>("pi").as_deref()) {
            return self.permute_by_index(number, labels);
        }
        let order: Vec<usize> = given.get("pi")?;
        let leaves = match (given.get::<Vec<usize>>("S"), given.named.get("l").map(|_| given.get("l")).transpose()?) {
            (_, Some(level)) if order.iter().min() != Some(&usize::max(level, 1)) => {
                refuse!("the levels to permute must start at {level}")
            }
            (_, Some(level @ 1..)) => self.loop_of(given.get("s")?, level)?.collect(),
            (numbers, None) if given.named.contains_key("S") => self.leaves_of(&numbers?)?,
            _ => self.schedule().all().collect(),
        };
        self.permute(&leaves, &order)
    }

    pub(super) fn permute(&mut self, leaves: &[usize], order: &[usize]) -> Result<()> {
        let (Some(first), Some(last)) = (order.iter().min().copied(), order.iter().max().copied()) else {
            return Ok(());
        };
        self.check_level(first)?;
        if last - first + 1 != order.len() || BTreeSet::from_iter(order).len() != order.len() {
            refuse!("{order:?} must have each level from {first} to {last} once");
        }
        let names = self.unify(leaves, last)?;
        let span = leaves[0]..leaves[leaves.len() - 1] + 1;
        if self.schedule().shared_depth(span.clone()) < first - 1 {
            refuse!("these statements do not share the loops around level {first}");
        } else if !order.is_sorted() {
            self.apply(Action::Permute(order.iter().map(|level| names[level - 1].clone()).collect()), leaves.to_vec())?;
        }
        for at in leaves {
            let levels = &mut self.part_mut(*at).levels;
            let moved: Vec<Level> = order.iter().map(|level| levels[level - 1].clone()).collect();
            levels.splice(first - 1..last, moved);
        }
        self.regroup(span, first - 1)
    }

    pub(super) fn rebase(&mut self, leaves: impl IntoIterator<Item = usize>, level: usize) {
        leaves.into_iter().for_each(|at| self.part_mut(at).levels[level - 1].is_rebased = true);
    }

    pub(super) fn skew(&mut self, numbers: &[usize], level: usize, factors: &[i64]) -> Result<()> {
        self.check_level(level)?;
        let leaves = self.leaves_of(numbers)?;
        let names = self.unify(&leaves, level.max(factors.len()))?;
        if factors.iter().any(|factor| factor.unsigned_abs() > MAX_TILE as u64) {
            refuse!("a factor is at most {MAX_TILE}");
        } else if factors.get(level - 1).is_some_and(|own| own.abs() > 1) {
            self.rebase(leaves.clone(), level);
        }
        let value: Index = names.iter().zip(factors).map(|(name, factor)| Index::var(name) * *factor).sum();
        self.apply(Action::Remap([(names[level - 1].clone(), value.to_string())].into()), leaves)
    }

    /// Applies to the statements the step that `action` makes of the name of their loop at `level`.
    fn at_level(&mut self, numbers: &[usize], level: usize, action: impl Fn(Name) -> Action) -> Result<()> {
        let leaves = self.leaves_of(numbers)?;
        self.pad(&leaves, level)?;
        for name in BTreeSet::from_iter(leaves.iter().map(|at| self.loop_name(*at, level))) {
            let own: Vec<usize> = leaves.iter().copied().filter(|at| self.loop_name(*at, level) == name).collect();
            self.apply(action(name), own)?;
        }
        Ok(())
    }

    pub(super) fn scale(&mut self, numbers: &[usize], level: usize, by: i64) -> Result<()> {
        if by == -1 {
            return self.at_level(numbers, level, Action::Reverse);
        }
        self.at_level(numbers, level, |name| Action::Scale { r#loop: name, by })?;
        self.rebase(self.leaves_of(numbers)?, level);
        Ok(())
    }

    pub(super) fn shift(&mut self, numbers: &[usize], level: usize, by: i64) -> Result<()> {
        self.at_level(numbers, level, |name| Action::Shift { r#loop: name, by })
    }

    pub(super) fn shift_to(&mut self, number: usize, level: usize, start: i64) -> Result<()> {
        let leaves = self.loop_of(number, level)?;
        self.apply(Action::ShiftTo { r#loop: self.loop_name(leaves.start, level), start }, leaves)
    }

    pub(super) fn nonsingular(&mut self, matrix: Vec<Vec<i64>>) -> Result<()> {
        let (all, depth) = (self.schedule().all(), self.depth());
        if self.parts.values().flat_map(|part| &part.levels).any(|level| level.is_control) {
            refuse!("the matrix cannot apply to tiled loops; tile afterwards");
        }
        let loops = self.unify(&Vec::from_iter(all.clone()), depth)?;
        self.apply(Action::Nonsingular { loops, matrix }, all.clone())?;
        for level in 1..=depth {
            if self.space(all.clone(), |it| it <= level, &[].into()).stride(&level_name(level)).0 > 1 {
                self.rebase(all.clone(), level);
            }
        }
        self.regroup(all, 0)
    }

    pub(super) fn split(&mut self, number: usize, level: usize, text: &str) -> Result<()> {
        let test = isl::read_condition(text)?;
        let levels: Vec<Name> = (1..=self.depth()).map(level_name).collect();
        if let Some(name) = test.vars().iter().find(|name| !levels.contains(name) && !self.model().is_size(name)) {
            return Err(Error::unknown("level or size", name, &levels));
        }
        let sides = match test {
            Cond::Zero(value) => {
                let is_rising =
                    levels.iter().rev().filter_map(|it| value.coefficient(it)).find(|it| *it != 0) > Some(0);
                let value = if is_rising { value } else { -value };
                vec![Cond::non_negative(-value.clone()), Cond::non_negative(value)]
            }
            Cond::NonNegative(_) => vec![test],
            _ if test.is_true() || test.is_false() => vec![test],
            _ => refuse!("`{text}` must be one comparison"),
        };
        for side in sides {
            let deepest = side
                .operands()
                .iter()
                .flat_map(|value| levels.iter().filter_map(|it| value.coefficient(it)))
                .rfind(|it| *it != 0);
            if !self.is_generated(number) {
                self.cut(number, level, &side, deepest.is_none_or(|factor| factor < 0))?;
            }
        }
        Ok(())
    }

    /// Splits a loop so that its statements keep the part where `test` holds. Returns the numbers of the complements.
    pub(super) fn cut(&mut self, number: usize, level: usize, test: &Cond, comes_first: bool) -> Result<Range<usize>> {
        let (leaves, before) = (self.loop_of(number, level)?, self.schedule().leaves.len());
        let deepest = (level..=self.depth()).rfind(|it| test.mentions(&level_name(*it))).unwrap_or(level);
        let names = self.unify(&Vec::from_iter(leaves.clone()), deepest)?;
        let first =
            if comes_first { test.clone() } else { !test.clone() }.substitute(&to_loops(self.leaf(leaves.start)));
        self.apply(Action::Cut { r#loop: names[level - 1].clone(), first: first.to_string() }, leaves.clone())?;
        let pieces = leaves.start..leaves.end + self.schedule().leaves.len() - before;
        Ok(self.renumber(pieces.filter(|at| !Set::new(&self.instances(*at)).implies(test)).collect()))
    }

    /// Gives new numbers to the statements of `leaves`, unless the macros leave them empty.
    fn renumber(&mut self, mut leaves: Vec<usize>) -> Range<usize> {
        leaves.retain(|at| !Set::new(&self.instances(*at).substitute(&self.macros())).is_empty());
        let (old, first) = (BTreeSet::from_iter(leaves.iter().map(|at| self.part(*at).number)), self.count);
        for at in leaves {
            self.part_mut(at).number = first + old.range(..self.part(at).number).count();
        }
        self.count += old.len();
        first..self.count
    }

    pub(super) fn peel(&mut self, number: usize, level: usize, count: i64) -> Result<()> {
        let mut rest = self.loop_of(number, level)?;
        check_peeled(count)?;
        for _ in 0..count.abs() {
            let before = self.schedule().leaves.len();
            self.apply(
                Action::Peel { r#loop: self.loop_name(rest.start, level), count: count.signum() },
                rest.clone(),
            )?;
            let pieces = rest.start..rest.end + self.schedule().leaves.len() - before;
            rest = self.schedule().sharing(if count > 0 { pieces.end - 1 } else { pieces.start }, level);
            self.renumber(pieces.filter(|at| !rest.contains(at)).collect());
        }
        Ok(())
    }
}
