//! From statement numbers and levels to leaves and loops. In sets, the levels are called `L1`, `L2`…

use super::{Level, Part, Script};
use loopsmith_engine::scheduling::{Leaf, Name, Set, Stmt, Substitution, fresh_name, primed};
use loopsmith_engine::{Action, Cond, Index, Result, Role, refuse};
use std::collections::BTreeMap;
use std::ops::Range;

pub fn level_name(level: usize) -> Name {
    format!("L{level}")
}

pub fn level_value(level: usize) -> Index {
    Index::var(&level_name(level))
}

/// From the loops of `leaf` to its levels, with `spell` applied to the names on both sides.
pub fn to_levels(leaf: &Leaf, spell: fn(&str) -> Name) -> Substitution {
    leaf.loops
        .iter()
        .zip(1..)
        .map(|(each, level)| (spell(&each.name), Index::var(&spell(&level_name(level)))))
        .collect()
}

pub fn to_loops(leaf: &Leaf) -> Substitution {
    leaf.loops.iter().zip(1..).map(|(each, level)| (level_name(level), Index::var(&each.name))).collect()
}

/// Holds where a pair of instances agrees in the first `depth` levels.
pub fn in_same_iteration(depth: usize) -> Cond {
    Cond::all((1..=depth).map(|level| Cond::equal(level_value(level), Index::var(&primed(&level_name(level))))))
}

impl Script<'_> {
    pub(super) fn leaf(&self, at: usize) -> &Leaf {
        &self.schedule().leaves[at]
    }

    pub(super) fn part(&self, at: usize) -> &Part {
        &self.parts[&self.leaf(at).name]
    }

    pub(super) fn part_mut(&mut self, at: usize) -> &mut Part {
        self.parts.entry(self.leaf(at).name.clone()).or_default()
    }

    pub(super) fn loop_name(&self, at: usize, level: usize) -> Name {
        self.leaf(at).loops[level - 1].name.clone()
    }

    /// Whether the statement has a loop whose bounds come from data.
    pub(super) fn has_hidden_loop(&self, at: usize) -> bool {
        let body = &self.model().statements[self.leaf(at).statement].body;
        body.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::While { .. })))
    }

    /// Gives a number to each run of assignments that no loop and no test divides.
    pub(super) fn number_statements(&mut self) {
        self.parts.clear();
        for at in self.schedule().all() {
            let statements = &self.model().statements;
            let (own, last) = (
                &statements[self.leaf(at).statement],
                at.checked_sub(1).map(|it| &statements[self.leaf(it).statement]),
            );
            // The model adds statements that copy a private variable's last value, and that the text does not have.
            let is_added = matches!(own.body[..], [Stmt::Assign { origin: 0, .. }]) && self.storage().is_none();
            // A loop whose bounds come from data is a statement together with the start of its counter.
            let starts_loop = |first: usize| {
                let (own, next) = (self.leaf(first).statement, statements.get(self.leaf(first).statement + 1));
                matches!((&statements[own].body[..], next.map(|it| &it.body[..])), ([Stmt::Assign { target, .. }], Some([Stmt::While { test, .. }])) if test.reads(&target.array))
            };
            let is_divided = at > 0
                && !starts_loop(at - 1)
                && (starts_loop(at) || self.has_hidden_loop(at) || self.has_hidden_loop(at - 1));
            let goes_on = last.is_some_and(|last| {
                is_added || (!is_divided && last.serials == own.serials && last.domain == own.domain)
            });
            self.count += usize::from(!goes_on);
            self.part_mut(at).number = self.count - 1;
        }
        self.relabel();
    }

    /// Forgets all about the levels but the names of their loops.
    pub(super) fn relabel(&mut self) {
        self.transfers.clear();
        for at in self.schedule().all() {
            let levels = self.leaf(at).names().into_iter().map(|label| Level { label, ..Level::default() }).collect();
            *self.part_mut(at) = Part { number: self.part(at).number, levels, ..Part::default() };
        }
    }

    /// Before the first change, gives each loop with a step the values that it has in the text.
    pub(super) fn restore_strides(&mut self) -> Result<()> {
        for at in self.schedule().all() {
            let (leaf, statement) = (self.leaf(at), &self.model().statements[self.leaf(at).statement]);
            let is_untouched = leaf.names() == statement.counters
                && leaf.counters.iter().all(|(name, value)| value.as_var() == Some(name))
                && !self.part(at).levels.iter().any(|level| level.is_rebased);
            let spelt = |name: &Name| {
                let all = self.program.regions[self.region].counters.iter().filter(|_| self.storage().is_none());
                let value = &all.rev().find(|it| it.name == *name && it.line <= statement.line)?.value;
                let is_known = value.vars().iter().all(|it| self.model().is_size(it) || leaf.position(it).is_some());
                (is_known && value.as_var().is_none()).then(|| (name.clone(), value.to_string()))
            };
            let values: BTreeMap<Name, String> = leaf.names().iter().filter_map(spelt).collect();
            if is_untouched && !values.is_empty() {
                let strided: Vec<usize> = values.keys().filter_map(|name| leaf.position(name)).collect();
                strided.into_iter().for_each(|depth| self.part_mut(at).levels[depth].is_rebased = true);
                self.apply(Action::Remap(values), [at])?;
            }
        }
        Ok(())
    }

    pub(super) fn is_generated(&self, number: usize) -> bool {
        self.leaves_of(&[number]).is_ok_and(|leaves| leaves.is_empty())
    }

    pub(super) fn leaves_of(&self, numbers: &[usize]) -> Result<Vec<usize>> {
        if let Some(number) = numbers.iter().find(|number| **number >= self.count) {
            refuse!("there is no statement {number}; they count from 0 to {}", self.count - 1);
        }
        let numbers: Vec<&usize> = numbers.iter().map(|number| self.repeats.get(number).unwrap_or(number)).collect();
        Ok(self.schedule().all().filter(|at| numbers.contains(&&self.part(*at).number)).collect())
    }

    /// The leaf that stands for a statement: the first that runs with the macros as they are.
    pub(super) fn anchor(&self, number: usize) -> Result<usize> {
        let leaves = self.leaves_of(&[number])?;
        let runs =
            |at: &&usize| leaves.len() == 1 || !Set::new(&self.instances(**at).substitute(&self.macros())).is_empty();
        match leaves.iter().find(runs).or(leaves.first()) {
            Some(at) => Ok(*at),
            None => refuse!("statement {number} is empty, or is code that Loopsmith shapes itself"),
        }
    }

    pub(super) fn depth(&self) -> usize {
        self.schedule().leaves.iter().map(|leaf| leaf.loops.len()).max().unwrap_or(0)
    }

    pub(super) fn check_level(&self, level: usize) -> Result<()> {
        let depth = self.depth();
        if level > depth && self.storage().is_none() && self.schedule().all().any(|at| self.has_hidden_loop(at)) {
            refuse!(
                "level {level} is, or lies in, a loop whose bounds come from data; use `make_dense` or `coalesce` first"
            );
        } else if !(1..=depth).contains(&level) {
            refuse!("there is no level {level}; they count from 1 to {depth}");
        }
        Ok(())
    }

    /// The leaves of the loop `(number, level)`.
    pub(super) fn loop_of(&mut self, number: usize, level: usize) -> Result<Range<usize>> {
        let at = self.anchor(number)?;
        self.pad(&self.leaves_of(&[number])?, level)?;
        Ok(self.schedule().sharing(at, level))
    }

    /// Gives the shallow ones of `leaves` trailing levels that are 0.
    pub(super) fn pad(&mut self, leaves: &[usize], level: usize) -> Result<()> {
        self.check_level(level)?;
        for depth in 0..level {
            let shallow: Vec<usize> = leaves.iter().copied().filter(|at| self.leaf(*at).loops.len() == depth).collect();
            let are_together = |a: &usize, b: &usize| {
                self.part(*a).number == self.part(*b).number && self.schedule().sharing(*a, depth).contains(b)
            };
            for run in shallow.chunk_by(are_together).map(<[_]>::to_vec).collect::<Vec<_>>() {
                self.insert_constant(&run, depth)?;
            }
        }
        Ok(())
    }

    /// Puts a level that is 0 inside the first `depth` levels, which `leaves` share.
    pub(super) fn insert_constant(&mut self, leaves: &[usize], depth: usize) -> Result<()> {
        let inside = if depth == 0 { Name::new() } else { self.loop_name(leaves[0], depth) };
        self.apply(Action::Wrap { r#loop: self.unused_name("once"), inside, value: 0 }, leaves.to_vec())?;
        self.insert_level(leaves, depth, Level::default());
        Ok(())
    }

    pub(super) fn insert_level(&mut self, leaves: &[usize], depth: usize, level: Level) {
        for at in leaves {
            let part = self.part_mut(*at);
            part.levels.insert(depth, level.clone());
            part.copies.iter_mut().filter(|copy| copy.depth > depth).for_each(|copy| copy.depth += 1);
        }
    }

    pub(super) fn unused_name(&self, wanted: &str) -> Name {
        fresh_name(wanted, |name| {
            self.model().is_size(name) || self.schedule().leaves.iter().any(|it| it.position(name).is_some())
        })
    }

    /// Gives the first `level` loops of all `leaves` the same names, and returns those.
    pub(super) fn unify(&mut self, leaves: &[usize], level: usize) -> Result<Vec<Name>> {
        let Some(deepest) = leaves.iter().rev().copied().max_by_key(|at| self.leaf(*at).loops.len()) else {
            refuse!("no statement is given that has any loop to transform");
        };
        self.pad(leaves, level)?;
        let wanted = self.leaf(deepest).names()[..level].to_vec();
        let spare: BTreeMap<&Name, Name> =
            wanted.iter().map(|name| (name, self.unused_name(&format!("{name}_inner")))).collect();
        for at in leaves {
            let new_name = |(depth, old): (usize, Name)| {
                let new = wanted.get(depth).or(spare.get(&old)).filter(|new| **new != old)?;
                Some((old, new.clone()))
            };
            let names: BTreeMap<Name, Name> =
                self.leaf(*at).names().into_iter().enumerate().filter_map(new_name).collect();
            if !names.is_empty() {
                self.apply(Action::Rename(names), [*at])?;
            }
        }
        Ok(wanted)
    }

    /// The values of the sizes that are constants in the text, as they are to CHiLL.
    pub(super) fn macros(&self) -> Substitution {
        let mut values = Substitution::new();
        for argument in &self.model().arguments {
            if let Role::Integer { guess: Some(guess), shapes_loops: true, .. } = &argument.role {
                let value = Some(guess.substitute(&values)).filter(|it| it.as_constant().is_some());
                values.extend(value.map(|it| (argument.name.clone(), it)));
            }
        }
        for (name, definition) in &self.model().derived {
            let value = Some(definition.substitute(&values)).filter(|it| it.as_constant().is_some());
            values.extend(value.map(|it| (name.clone(), it)));
        }
        values
    }

    /// The values of the levels at which a leaf runs.
    pub(super) fn instances(&self, at: usize) -> Cond {
        self.leaf(at).domain(self.model()).substitute(&to_levels(self.leaf(at), str::to_owned))
    }

    /// The values of the levels that `keeps` accepts at which some of `leaves` run, with some sizes `fixed`.
    pub(super) fn space(
        &self,
        leaves: impl IntoIterator<Item = usize>,
        keeps: impl Fn(usize) -> bool,
        fixed: &Substitution,
    ) -> Set {
        let hidden: Vec<Name> = (1..=self.depth()).filter(|level| !keeps(*level)).map(level_name).collect();
        Set::union_of(leaves.into_iter().map(|at| Set::new(&self.instances(at).substitute(fixed)).exists(&hidden)))
    }
}
