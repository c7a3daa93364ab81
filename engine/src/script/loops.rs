//! The commands that transform loops.

use super::levels::{level_name, level_value, to_loops};
use super::{Arguments, Level, Mark, Script};
use crate::isl::{self, Set};
use crate::math::{Atom, Cond, Index, Name, Substitution};
use crate::recipe::{Action, Step, Target};
use crate::steps::MAX_TILE;
use crate::{Error, Result, refuse};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ops::Range;

/// One call of `tile`.
pub struct Tiling {
    pub level: usize,
    pub size: i64,
    /// Where the control level goes.
    pub outer: usize,
    pub is_counted: bool,
    /// The levels around `level` on which the start of the first tile must not depend.
    pub crossed: Vec<usize>,
    pub offset: i64,
    pub multiple: i64,
}

impl Tiling {
    pub fn new(level: usize, size: i64, outer: usize, method: i64) -> Tiling {
        Tiling {
            level,
            size,
            outer,
            is_counted: method != 0,
            crossed: (outer..level).collect(),
            offset: 0,
            multiple: 1,
        }
    }
}

/// How many `values` the variable `name` has, if that does not depend on the others.
pub fn constant_count(values: &Set, name: &str) -> Option<i64> {
    let (lower, upper) = values.bounds(name);
    Some((Index::least(upper) - Index::greatest(lower)).as_constant()? / values.stride(name).0 + 1)
}

/// Linear bounds miss a start such as that of a remainder, `8 * floor(n / 8)`, so the exact one is taken if it has no cases.
fn first_value(values: &Set, name: &Name) -> Index {
    let linear = values.bounds(name).0;
    let has_no_cases = |it: &Index| {
        it.terms().iter().all(|(atom, _)| {
            matches!(atom, Atom::Var(_) | Atom::Floor(..)) && atom.operands().iter().all(|it| it.is_linear())
        })
    };
    let exact = (linear.len() > 1).then(|| values.first(std::slice::from_ref(name))?.pop()).flatten();
    exact.filter(has_no_cases).unwrap_or_else(|| Index::greatest(linear))
}

/// How many copies of the body `unroll` makes when it is asked for `factor`, which may be 0 for all.
pub fn unrolled_copies(factor: i64, trips: Option<i64>) -> i64 {
    if factor == 0 { trips.unwrap_or(1) } else { factor.min(trips.unwrap_or(factor)) }
}

impl Mark {
    /// OpenMP's loop pragma is the `parallel` step, which is checked and names the private variables itself.
    pub fn of_pragma(text: String) -> Mark {
        let words: Vec<&str> = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        match words[..] {
            ["omp", "for", ..] | ["omp", "parallel", "for", ..] => {
                Mark::Parallel { dynamic: words.contains(&"dynamic") }
            }
            _ => Mark::Pragma(text),
        }
    }

    /// The step that does it to the loop `name`, if one step does.
    pub fn action(self, name: Name, has_loops_inside: bool) -> Option<Action> {
        Some(match self {
            Mark::Mapped | Mark::Segmented => return None,
            Mark::Unroll { factor, jams: true } if has_loops_inside => Action::UnrollAndJam([(name, factor)].into()),
            Mark::Unroll { factor, .. } => Action::Unroll([(name, factor)].into()),
            Mark::Parallel { dynamic } => Action::Parallel { r#loop: name, dynamic },
            Mark::Pragma(text) => Action::Pragma { r#loop: name, text },
            Mark::Prefetch { array, ahead, locality } => Action::Prefetch { array, at: name, ahead, locality },
        })
    }
}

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
        crate::steps::check_peeled(count)?;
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

    pub(super) fn tile_any(&mut self, given: &Arguments) -> Result<()> {
        let tiling = Tiling::new(given.get("l")?, given.get("size")?, given.get("outer_level")?, given.get("method")?);
        let (offset, multiple) = (given.get("alignment_offset")?, given.get("alignment_multiple")?);
        self.tile(given.get("s")?, &Tiling { offset, multiple, ..tiling }).map(drop)
    }

    /// Returns the leaves under the new level, and the start of each tile in terms of their loops.
    pub(super) fn tile(&mut self, number: usize, tiling: &Tiling) -> Result<(Vec<usize>, Index)> {
        let Tiling { level, size, outer, offset, multiple, .. } = *tiling;
        self.check_level(level)?;
        if !(1..=level).contains(&outer) || !(0..=MAX_TILE).contains(&size) {
            refuse!("the control level is from 1 to {level}, and the size from 0 to {MAX_TILE}");
        } else if !(0..=MAX_TILE).contains(&offset) || !(1..=MAX_TILE).contains(&multiple) {
            refuse!("the alignment's offset is from 0, and its multiple from 1, to {MAX_TILE}");
        }
        let leaves = Vec::from_iter(self.loop_of(number, outer)?);
        if size == 0 {
            return self.insert_constant(&leaves, outer - 1).map(|()| (leaves, 0.into()));
        }
        let names = self.unify(&leaves, level)?;
        let values = self.space(leaves.clone(), |it| it <= level && !tiling.crossed.contains(&it), &[].into());
        let lowest = first_value(&values, &level_name(level));
        let base = ((lowest - offset).floor_div(multiple) * multiple).substitute(&to_loops(self.leaf(leaves[0])));
        let (name, control) = (&names[level - 1], self.unused_name(&format!("{}_tile", names[level - 1])));
        let of = (Index::var(name) - base.clone()).to_string();
        self.apply(
            Action::Block { r#loop: control.clone(), of, size, around: names[outer - 1].clone() },
            leaves.clone(),
        )?;
        let mut start = base + Index::var(&control) * size;
        if !tiling.is_counted && start.as_var().is_none() {
            self.apply(Action::Remap([(control.clone(), start.to_string())].into()), leaves.clone())?;
            start = Index::var(&control);
        }
        self.insert_level(
            &leaves,
            outer - 1,
            Level { label: control, is_control: true, is_rebased: true, marks: Vec::new() },
        );
        self.rebase(leaves.clone(), level + 1);
        Ok((leaves, start))
    }

    /// The constant number of iterations of a loop, if it has one.
    pub(super) fn trips(&self, leaves: Range<usize>, level: usize) -> Option<i64> {
        constant_count(&self.space(leaves, |it| it <= level, &self.macros()), &level_name(level))
    }

    /// Holds in the whole runs of `length` iterations that a loop starts with.
    pub(super) fn in_whole_runs(&self, leaves: Range<usize>, level: usize, length: i64) -> Cond {
        let (values, name) = (self.space(leaves, |it| it <= level, &[].into()), level_name(level));
        let ((lower, upper), stride) = (values.bounds(&name), values.stride(&name).0);
        let (first, span) = (Index::greatest(lower), length * stride);
        let end = |last: Index| first.clone() + (last - first.clone() + stride).floor_div(span) * span;
        Cond::all(
            upper
                .into_iter()
                .map(|last| Cond::less(level_value(level), end(last)))
                .filter(|test| !values.implies(test)),
        )
    }

    pub(super) fn unroll(
        &mut self,
        number: usize,
        mut level: usize,
        factor: i64,
        cleanup: usize,
        extra: bool,
    ) -> Result<()> {
        // The levels of a block are unrolled already.
        if level > self.depth() && self.storage() == Some(crate::recipe::Format::Bcsr) {
            return Ok(());
        }
        self.check_level(level)?;
        if self.has_named_levels {
            level += self.labels(number)?.iter().skip(level - 1).position(|label| !label.is_empty()).unwrap_or(0);
        }
        if !(0..=MAX_TILE).contains(&factor) || cleanup > level {
            refuse!("the factor is from 0 to {MAX_TILE}, and the level of the remainder from 0 to {level}");
        }
        let leaves = self.loop_of(number, level)?;
        let trips = self.trips(leaves.clone(), level);
        let (is_whole, factor) = (factor == 0, unrolled_copies(factor, trips));
        if factor <= 1 {
            return Ok(());
        }
        let (jams, whole) = (self.can_jam(leaves.clone(), level), self.in_whole_runs(leaves.clone(), level, factor));
        let macros = self.macros();
        if !self.space(leaves.clone(), |it| it <= level, &macros).implies(&whole.substitute(&macros)) {
            if cleanup > 0 && (cleanup..level).any(|it| whole.mentions(&level_name(it))) {
                refuse!("the size of the remainder changes inside level {cleanup}, so it cannot be split off there");
            }
            self.count += usize::from(trips.is_none());
            let rest = self.cut(number, if cleanup == 0 { level } else { cleanup }, &whole, true)?;
            let left = trips.map_or(factor - 1, |trips| trips % factor);
            for first in rest.take(usize::from(extra && left > 1)) {
                let leaves = self.loop_of(first, level)?;
                self.repeat(leaves, level, left, jams);
            }
        }
        let leaves = self.loop_of(number, level)?;
        if is_whole && self.has_named_levels {
            leaves.clone().for_each(|at| self.part_mut(at).levels[level - 1].label.clear());
        }
        self.repeat(leaves, level, factor, jams);
        Ok(())
    }

    /// Whether all statements of a loop have the same inner loops and domain, and no inner bound uses its level.
    fn can_jam(&self, leaves: Range<usize>, level: usize) -> bool {
        let (all, depth) = (Set::new(&self.instances(leaves.start)), self.schedule().shared_depth(leaves.clone()));
        let space = |keeps: &dyn Fn(usize) -> bool| self.space([leaves.start], keeps, &Substitution::new());
        let is_alike = |at: usize| {
            let own = Set::new(&self.instances(at));
            self.leaf(at).loops.len() == depth && own.is_subset(&all) && all.is_subset(&own)
        };
        leaves.clone().all(is_alike) && space(&|it| it <= level).intersect(&space(&|it| it != level)).is_subset(&all)
    }

    /// Notes the unrolling, and gives numbers to the extra bodies.
    fn repeat(&mut self, leaves: Range<usize>, level: usize, factor: i64, jams: bool) {
        let numbers = BTreeSet::from_iter(leaves.clone().map(|at| self.part(at).number));
        for number in numbers.iter().cycle().take(if jams { 1 } else { numbers.len() * (factor as usize - 1) }) {
            self.repeats.insert(self.count, *number);
            self.count += 1;
        }
        self.rebase(leaves.clone(), level);
        self.mark(leaves, level, Mark::Unroll { factor, jams });
    }

    pub(super) fn mark(&mut self, leaves: impl IntoIterator<Item = usize>, level: usize, mark: Mark) {
        let line = self.line;
        leaves.into_iter().for_each(|at| self.part_mut(at).levels[level - 1].marks.push((line, mark.clone())));
    }

    pub(super) fn pragma(&mut self, number: usize, level: usize, text: String) -> Result<()> {
        let leaves = self.loop_of(number, level)?;
        self.mark(leaves, level, Mark::of_pragma(text));
        Ok(())
    }

    /// `reference` must be one of the statement's, some iterations of the loop ahead.
    pub(super) fn prefetch(
        &mut self,
        number: usize,
        level: usize,
        reference: &str,
        locality: Option<i64>,
    ) -> Result<()> {
        let (leaves, mut pieces) = (self.loop_of(number, level)?, reference.trim_start_matches('&').split('['));
        let array = pieces.next().unwrap_or_default().trim().to_owned();
        let subscripts =
            pieces.map(|it| isl::read_expression(it.trim().trim_end_matches(']'))).collect::<Result<Vec<_>>>()?;
        let name = self.loop_name(leaves.start, level);
        let ahead_of = |at: usize| {
            let wanted: Vec<Index> = subscripts.iter().map(|it| it.substitute(&self.leaf(at).counters)).collect();
            let own = self.leaf(at).spelt_references(self.model()).into_iter().filter(|access| access.array == array);
            own.filter_map(|access| access.affine()).find_map(|own| {
                let lead = |(own, wanted): (&Index, &Index)| {
                    (wanted.clone() - own.clone()).as_constant()?.checked_div(own.coefficient(&name)?)
                };
                let ahead = own.iter().zip(&wanted).find_map(lead).unwrap_or(0);
                let later = Substitution::from([(name.clone(), Index::var(&name) + ahead)]);
                own.iter().map(|it| it.substitute(&later)).eq(wanted.iter().cloned()).then_some(ahead)
            })
        };
        let Some(ahead) = leaves.clone().filter_map(ahead_of).filter(|it| *it >= 0).min() else {
            refuse!("`{reference}` is not what this loop uses of `{array}` a fixed number of iterations later");
        };
        self.mark(leaves, level, Mark::Prefetch { array, ahead, locality });
        Ok(())
    }
}
