//! The commands and helpers of CUDA-CHiLL, which call levels by name.

use super::levels::{level_name, level_value};
use super::tiling::Tiling;
use super::{Arguments, Mark, Script};
use loopsmith_engine::scheduling::{MAX_TILE, MAX_UNROLLED_COPIES};
use loopsmith_engine::{Action, Error, Index, Result, refuse};
use std::collections::{BTreeMap, BTreeSet};

pub const BLOCKS: [&str; 2] = ["bx", "by"];
pub const THREADS: [&str; 3] = ["tx", "ty", "tz"];

pub fn is_index(label: &str) -> bool {
    BLOCKS.contains(&label) || THREADS.contains(&label)
}

impl Script<'_> {
    pub(super) fn labels(&self, number: usize) -> Result<Vec<String>> {
        if let Some(labels) = self.copy_labels(number) {
            return Ok(labels);
        }
        let first = self.leaves_of(&[number])?.first().map(|_| self.anchor(number)).transpose()?;
        Ok(first.iter().flat_map(|at| &self.part(*at).levels).map(|level| level.label.clone()).collect())
    }

    pub(super) fn level_called(&self, number: usize, label: &str) -> Result<usize> {
        let labels = self.labels(number)?;
        let found = labels.iter().position(|own| own == label && !label.is_empty());
        found.map(|at| at + 1).ok_or_else(|| Error::unknown("index", label, labels.iter().filter(|it| !it.is_empty())))
    }

    pub(super) fn label(&mut self, leaves: impl IntoIterator<Item = usize> + Clone, level: usize, label: &str) {
        leaves.clone().into_iter().for_each(|at| self.part_mut(at).levels[level - 1].label = label.to_owned());
        if is_index(label) {
            self.rebase(leaves.clone(), level);
            self.mark(leaves, level, Mark::Mapped);
        }
    }

    pub(super) fn rename_index(&mut self, number: usize, old: &str, new: &str) -> Result<()> {
        let level = self.level_called(number, old)?;
        if old != new && self.level_called(number, new).is_ok() {
            refuse!("statement {number} has an index `{new}` already");
        }
        let leaves = self.loop_of(number, level)?;
        self.label(leaves, level, new);
        Ok(())
    }

    /// The named levels take each other's places.
    pub(super) fn permute_by_index(&mut self, number: usize, labels: &[String]) -> Result<()> {
        let levels = labels.iter().map(|label| self.level_called(number, label)).collect::<Result<Vec<_>>>()?;
        let slots = BTreeSet::from_iter(levels.iter().copied());
        let (Some(first), Some(last)) = (slots.first().copied(), slots.last().copied()) else { return Ok(()) };
        if slots.len() < levels.len() {
            refuse!("an index is named twice");
        }
        let moves: BTreeMap<usize, usize> = slots.into_iter().zip(levels).collect();
        let order: Vec<usize> = (first..=last).map(|level| moves.get(&level).copied().unwrap_or(level)).collect();
        let Some(start) = order.iter().zip(first..).position(|(old, new)| *old != new) else { return Ok(()) };
        let leaves = Vec::from_iter(self.loop_of(number, first + start)?);
        self.permute(&leaves, &order[start..])
    }

    pub(super) fn tile7(&mut self, given: &Arguments) -> Result<()> {
        let tiling = Tiling::new(given.get("l")?, given.get("size")?, given.get("outer")?, given.get("method")?);
        let (name, control): (String, String) = (given.get("name")?, given.get("control")?);
        let (leaves, _) = self.tile(given.get("s")?, &tiling)?;
        self.label(leaves.clone(), tiling.outer, if tiling.size == 1 { &name } else { &control });
        self.label(leaves, tiling.level + 1, if tiling.size == 1 { "" } else { &name });
        Ok(())
    }

    pub(super) fn tile3(&mut self, number: usize, level: usize, outer: usize) -> Result<()> {
        let label = self.labels(number)?.get(level.wrapping_sub(1)).cloned().unwrap_or_default();
        let (leaves, _) = self.tile(number, &Tiling::new(level, 1, outer, 1))?;
        self.label(leaves.clone(), level + 1, "");
        self.label(leaves, outer, &label);
        Ok(())
    }

    pub(super) fn normalize_index(&mut self, number: usize, label: &str) -> Result<()> {
        let level = self.level_called(number, label)?;
        self.tile3(number, level, level)
    }

    pub(super) fn tile_by_index(&mut self, given: &Arguments) -> Result<()> {
        let (number, names, sizes): (usize, Vec<String>, Vec<i64>) =
            (given.get("s")?, given.get("names")?, given.get("sizes")?);
        let (labels, order): (BTreeMap<String, String>, Vec<String>) = (given.get("labels")?, given.get("order")?);
        if names.len() != sizes.len() || sizes.contains(&0) {
            refuse!("each of the {} indices needs a size above 0", names.len());
        }
        let place = |label: &String| order.iter().position(|own| own == label);
        for ((name, size), count) in names.iter().zip(sizes).zip(1..) {
            let Some(control) = labels.get(&format!("l{count}_control")) else {
                refuse!("`l{count}_control` must name the control loop of `{name}`")
            };
            let (inner, level) =
                (labels.get(&format!("l{count}_tile")).unwrap_or(name), self.level_called(number, name)?);
            let is_cyclic = place(inner).zip(place(control)).is_some_and(|(inner, control)| inner < control);
            // The control starts where it will end up, outside the levels that `order` puts after it.
            let (current, first) = (self.labels(number)?, if is_cyclic { place(inner) } else { place(control) });
            let crossed: Vec<usize> =
                (1..level).filter(|it| first.is_some() && place(&current[it - 1]) > first).collect();
            let outer = crossed.first().copied().unwrap_or(level);
            let tiling = Tiling::new(level, size, outer, given.get::<i64>("method")?.max(is_cyclic.into()));
            let (leaves, start) = self.tile(number, &tiling)?;
            if is_cyclic {
                let name = self.loop_name(leaves[0], level + 1);
                self.apply(
                    Action::Remap([(name.clone(), (Index::var(&name) - start).to_string())].into()),
                    leaves.clone(),
                )?;
            }
            self.label(leaves.clone(), outer, control);
            self.label(leaves, level + 1, inner);
        }
        self.permute_by_index(number, &order)
    }

    pub(super) fn cudaize(&mut self, given: &Arguments) -> Result<()> {
        let number = given.get("s")?;
        let (blocks, threads): (Vec<String>, Vec<String>) =
            match given.named["blocks"].as_object().filter(|it| !it.is_empty()) {
                Some(table) => {
                    let table = Arguments { listed: Vec::new(), named: table.clone() }.bind("block=[] thread=[]")?;
                    (table.get("block")?, table.get("thread")?)
                }
                None => (given.get("blocks")?, given.get("threads")?),
            };
        if blocks.len() > BLOCKS.len() || threads.len() > THREADS.len() || blocks.len() + threads.len() == 0 {
            refuse!("a kernel has at most two block indices and three thread indices, and at least one of either");
        }
        let pairs: Vec<(&String, &str)> = blocks.iter().zip(BLOCKS).chain(threads.iter().zip(THREADS)).collect();
        let (numbers, mut all) = (self.map_levels(number, &pairs)?, BTreeSet::new());
        // What fills a temporary of these statements goes with them.
        let is_left_out = |part: &&super::Part| {
            part.fills.is_some_and(|it| numbers.contains(&it))
                && pairs.iter().all(|(label, _)| part.levels.iter().any(|it| it.label == **label))
        };
        while let Some(number) = self.parts.values().find(is_left_out).map(|part| part.number) {
            all.extend(self.map_levels(number, &pairs)?);
        }
        // Only loops of one name can be threads of one kernel.
        if !all.is_empty() {
            let last = self.labels(number)?.iter().rposition(|it| is_index(it)).map_or(1, |at| at + 1);
            self.unify(&self.leaves_of(&Vec::from_iter(&all | &numbers))?, last)?;
        }
        Ok(())
    }

    /// Renames levels of `number`, and of all statements in the outermost of those loops. Returns their numbers.
    fn map_levels(&mut self, number: usize, pairs: &[(&String, &str)]) -> Result<BTreeSet<usize>> {
        let levels_of = |script: &Self| {
            pairs.iter().map(|(label, _)| script.level_called(number, label)).collect::<Result<Vec<_>>>()
        };
        let levels = BTreeSet::from_iter(levels_of(self)?);
        if levels.len() < pairs.len() {
            refuse!("an index is named twice");
        }
        let leaves = Vec::from_iter(self.loop_of(number, levels.first().copied().unwrap_or(1))?);
        let numbers = BTreeSet::from_iter(leaves.iter().map(|at| self.part(*at).number));
        for (own, (label, _)) in
            [&number].into_iter().chain(&numbers).flat_map(|own| pairs.iter().map(move |it| (*own, it)))
        {
            let Ok(level) = self.level_called(own, label) else { continue };
            let leaves = self.loop_of(own, level)?;
            if self.space(leaves, |it| it <= level, &[].into()).bounds(&level_name(level)).0 != [0.into()] {
                self.tile3(own, level, level)?;
            }
        }
        let levels = levels_of(self)?;
        self.unify(&leaves, levels.iter().copied().max().unwrap_or(1))?;
        for at in leaves {
            let position =
                |label: &String| self.part(at).levels.iter().position(|it| it.label == *label).map(|it| it + 1);
            let own: Option<Vec<usize>> = pairs.iter().map(|(label, _)| position(label)).collect();
            own.as_ref()
                .unwrap_or(&levels)
                .iter()
                .zip(pairs)
                .for_each(|(level, (_, index))| self.label([at], *level, index));
        }
        Ok(numbers)
    }

    /// The most iterations of the levels called `label` among `leaves`: 1 if there is none, `None` if sizes decide.
    pub(super) fn extent_in(&self, mut leaves: impl Iterator<Item = usize>, label: &str) -> Option<i64> {
        leaves.try_fold(1, |most, at| {
            let Some(level) = self.part(at).levels.iter().position(|it| it.label == label).map(|it| it + 1) else {
                return Some(most);
            };
            let (low, high) = self.space([at], |it| it == level, &self.macros()).constant_range(&level_value(level))?;
            Some(most.max(high - low.min(0) + 1))
        })
    }

    pub(super) fn extent_of(&self, label: &str) -> Option<i64> {
        self.extent_in(self.schedule().all(), label)
    }

    pub(super) fn indices(&self, labels: &[&'static str]) -> Result<Vec<&'static str>> {
        Ok(labels.iter().copied().filter(|label| self.extent_of(label) != Some(1)).collect())
    }

    pub(super) fn hard_loop_bounds(&self, number: usize, level: usize) -> Result<[i64; 2]> {
        self.check_level(level)?;
        let values = self.space(self.leaves_of(&[number])?, |it| it == level, &self.macros());
        Ok([
            values.greatest(&-level_value(level)).map_or(-1, |it| -it),
            values.greatest(&level_value(level)).unwrap_or(-1),
        ])
    }

    pub(super) fn unroll_to_depth(&mut self, most: usize) -> Result<()> {
        for number in BTreeSet::from_iter(self.parts.values().map(|part| part.number)) {
            let (labels, mut copies) = (self.labels(number)?, 1i64);
            let Some(last) = labels.iter().rposition(|label| is_index(label)) else { continue };
            for level in (last + 2..=labels.len()).rev().filter(|level| !labels[level - 1].is_empty()).take(most) {
                let leaves = self.loop_of(number, level)?;
                copies = copies.saturating_mul(self.trips(leaves, level).unwrap_or(1));
                if copies <= MAX_UNROLLED_COPIES {
                    self.unroll(number, level, 0, 0, false)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn distribute_by_index(&mut self, numbers: &[usize], label: &str) -> Result<()> {
        let level = self.level_called(numbers.first().copied().unwrap_or(0), label)?;
        self.distribute(numbers, level)
    }

    /// Returns the number of the tail.
    pub(super) fn split_aligned(&mut self, number: usize, label: &str, multiple: i64) -> Result<usize> {
        if !(1..=MAX_TILE).contains(&multiple) {
            refuse!("the multiple is from 1 to {MAX_TILE}");
        }
        let level = self.level_called(number, label)?;
        let leaves = self.loop_of(number, level)?;
        let tail = self.cut(number, level, &self.in_whole_runs(leaves, level, multiple), true)?;
        self.count += usize::from(tail.is_empty());
        Ok(tail.start)
    }
}
