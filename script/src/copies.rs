//! The commands that copy arrays.

use super::{Arguments, Script};
use loopsmith_engine::scheduling::{Access, Name, Reference};
use loopsmith_engine::{Error, Memory, Result, refuse};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::Range;

const OPTIONS: &str = "extra_read=false fastest=-1 stride=1";

/// A copy around the neighbouring leaves that have it, inside their first `depth` levels.
#[derive(Clone, PartialEq)]
pub struct Staging {
    /// The first number that it took, which no other copy has.
    pub number: usize,
    /// Whether it has a statement that copies in, and one that copies out.
    pub statements: [bool; 2],
    pub line: usize,
    pub depth: usize,
    pub array: Name,
    pub into: Memory,
    pub fastest: Option<usize>,
    pub stride: i64,
    pub align: i64,
    /// For some leaves, the positions of the references to copy.
    pub references: BTreeMap<String, Vec<usize>>,
}

impl Script<'_> {
    pub(super) fn staging(&self, level: usize, array: Name, into: Memory, align: i64) -> Staging {
        let (number, line, depth) = (self.count, self.line, level.saturating_sub(1));
        let (statements, references) = Default::default();
        Staging { number, statements, line, depth, array, into, fastest: None, stride: 1, align, references }
    }

    fn with_options(&self, level: usize, array: Name, given: &Arguments) -> Result<Staging> {
        let into = match given.get("memory")? {
            0 => Memory::Buffer,
            1 => Memory::Shared,
            other => refuse!("`memory` is 0 for local or 1 for shared, not {other}"),
        };
        // It is a permission, and the copy has no need of it.
        given.get::<bool>("extra_read")?;
        let fastest = usize::try_from(given.get::<i64>("fastest")?).ok();
        Ok(Staging { fastest, stride: given.get("stride")?, ..self.staging(level, array, into, given.get("align")?) })
    }

    /// The references that the copy takes among `leaves`, each with its leaf.
    pub(super) fn copied(&self, leaves: Range<usize>, staging: &Staging) -> Vec<(usize, Reference)> {
        let chosen_in = |at: usize| {
            let all = self.leaf(at).spelt_references(self.model());
            let own = staging.references.iter().filter(move |(name, _)| self.leaf(at).is_called(name));
            own.flat_map(|(_, positions)| positions).filter_map(move |position| all.get(*position).cloned())
        };
        let chosen: Vec<Access> = leaves.clone().flat_map(chosen_in).collect();
        let is_taken = |it: &Reference| {
            self.model().arrays[&it.access.array].origin == staging.array
                && (chosen.is_empty() || chosen.contains(&it.access))
        };
        let all = leaves.flat_map(|at| self.leaf(at).references(self.model()).into_iter().map(move |it| (at, it)));
        all.filter(|(_, it)| is_taken(it)).collect()
    }

    fn stage(&mut self, number: usize, mut staging: Staging) -> Result<()> {
        let leaves = self.loop_of(number, staging.depth + 1)?;
        let copied = self.copied(leaves.clone(), &staging);
        if copied.is_empty() {
            let all = leaves.flat_map(|at| self.leaf(at).references(self.model()));
            let known = all.map(|it| &self.model().arrays[&it.access.array].origin);
            return Err(Error::unknown("array in this loop", &staging.array, known));
        }
        staging.statements = [false, true].map(|writes| copied.iter().any(|(_, it)| it.writes == writes));
        self.count += staging.statements.iter().filter(|it| **it).count();
        leaves.for_each(|at| self.part_mut(at).copies.push(staging.clone()));
        Ok(())
    }

    pub(super) fn datacopy_any(&mut self, given: &Arguments) -> Result<()> {
        let is_whole_array = given.listed.first().is_none_or(Value::is_number) && !given.named.contains_key("refs");
        let given = given
            .clone()
            .bind(&format!("{} {OPTIONS} align=4 memory=0", if is_whole_array { "s l array" } else { "refs l" }))?;
        let level = given.get("l")?;
        self.check_level(level)?;
        if is_whole_array {
            return self.stage(given.get("s")?, self.with_options(level, given.get("array")?, &given)?);
        }
        let pairs: Vec<Value> = match &given.named["refs"] {
            Value::Object(entries) => entries.iter().map(|(key, it)| json!([key.parse::<usize>().ok(), it])).collect(),
            _ => given.get("refs")?,
        };
        let (mut references, mut chosen) = (BTreeMap::<String, Vec<usize>>::new(), Vec::new());
        for pair in pairs {
            let pair = Arguments::of(pair.as_array().cloned().unwrap_or_default()).bind("s references")?;
            let number: usize = pair.get("s")?;
            let of_leaf = |at: usize| {
                self.leaf(at).spelt_references(self.model()).into_iter().enumerate().map(move |it| (at, it))
            };
            let all: Vec<_> = self.leaves_of(&[number])?.into_iter().flat_map(of_leaf).collect();
            for position in pair.get::<Vec<usize>>("references")? {
                let Some((at, (position, access))) = all.get(position) else {
                    refuse!("statement {number} has {} references, which count from 0", all.len())
                };
                references.entry(self.leaf(*at).name.clone()).or_default().push(*position);
                chosen.push((number, *at, access.array.clone()));
            }
        }
        let Some((number, _, array)) = chosen.first().cloned() else { refuse!("no reference is given") };
        let leaves = self.loop_of(number, level)?;
        if chosen.iter().any(|(_, at, own)| *own != array || !leaves.contains(at)) {
            refuse!("the references must all be to one array, and in one loop");
        }
        self.stage(number, Staging { references, ..self.with_options(level, array, &given)? })
    }

    /// `(s, l, array, k, k names, options…)`. The names label the copy loops.
    pub(super) fn datacopy_tuple(&mut self, mut all: Vec<Value>) -> Result<()> {
        let Some(names) = all.get(3).and_then(Value::as_u64).filter(|names| *names < all.len() as u64 - 3) else {
            refuse!("the tuple has a statement, a level, an array, a count, that many names, and the options")
        };
        let (names, first): (Vec<Value>, _) = (all.drain(3..=3 + names as usize).skip(1).collect(), self.count);
        all.iter_mut().skip(4).for_each(|it| *it = it.as_bool().map_or(it.clone(), |truth| u8::from(truth).into()));
        self.datacopy_any(&Arguments::of(all))?;
        (first..self.count).for_each(|number| self.label_copy_loops(number, names.iter().filter_map(Value::as_str)));
        Ok(())
    }

    pub(super) fn datacopy_privatized(&mut self, given: &Arguments) -> Result<()> {
        let given = match &given.listed[..] {
            [Value::Array(all)] if all.len() > 3 => Arguments::of([&all[..3], &[all[4..].into()]].concat()),
            _ => given.clone(),
        };
        let given = given.bind(&format!("s l array levels {OPTIONS} align=1 memory=0"))?;
        let number = given.get("s")?;
        let level_of = |value: &Value| match (value.as_str(), value.as_u64()) {
            (Some(label), _) => self.level_called(number, label),
            (_, level) => Ok(level.unwrap_or(0) as usize),
        };
        let level = level_of(&given.named["l"])?;
        let private = given
            .get::<Vec<Value>>("levels")
            .map(|all| all.into_iter().flat_map(|it| it.as_array().cloned().unwrap_or(vec![it])));
        let private = private?.map(|it| level_of(&it)).collect::<Result<Vec<_>>>()?;
        self.check_level(level)?;
        if !private.is_sorted() || private.iter().any(|it| !(level..=self.depth()).contains(it)) {
            refuse!("the private levels must ascend, from {level} to at most {}", self.depth());
        }
        let (mut staging, labels) = (self.with_options(level, given.get("array")?, &given)?, self.labels(number)?);
        // A level that stays a loop has the temporary to itself only inside its body.
        let is_loop = |level: &&usize| {
            !self.has_named_levels || !labels.get(**level - 1).is_some_and(|it| super::cuda::is_index(it))
        };
        let (leaves, inside) =
            (self.schedule().sharing(self.anchor(number)?, level), private.iter().rfind(is_loop).copied());
        if self.has_named_levels && staging.into == Memory::Buffer {
            staging.into = Memory::Registers;
        }
        self.stage(number, staging)?;
        for at in leaves {
            let part = self.part_mut(at);
            let depth = inside.map(|depth| depth.min(part.levels.len()));
            part.copies.last_mut().zip(depth).into_iter().for_each(|(copy, depth)| copy.depth = depth);
        }
        Ok(())
    }

    pub(super) fn copy_to(&mut self, given: &Arguments, into: Memory, align: i64) -> Result<()> {
        let number = given.get("s")?;
        let level = self.level_called(number, &given.get::<String>("start")?)?;
        self.stage(number, self.staging(level, given.get("array")?, into, align))
    }

    pub(super) fn place(&mut self, array: Name, into: Memory) -> Result<()> {
        let known = self.model().footprints.keys();
        if !known.clone().any(|own| *own == array) {
            return Err(Error::unknown("array", &array, known));
        }
        self.placed.push((self.line, array, into));
        Ok(())
    }
}
