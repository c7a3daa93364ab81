//! Commands on the statements that a copy appends.
//!
//! Such a statement shares its outer levels with the statements that it copies for, and has one more for each dimension
//! along which it takes several elements. Changes to those become `copy_loops` steps.

use super::copies::Staging;
use super::levels::{level_name, to_levels};
use super::unrolling::{constant_count, unrolled_copies};
use super::{Arguments, Mark, Script};
use loopsmith_engine::scheduling::{
    LoopRole, MAX_TILE, Name, Set, Substitution, check_peeled, copy_loop, element_names, fresh_name, primed,
};
use loopsmith_engine::{Action, Cond, Index, Memory, Result, refuse};
use serde_json::{Value, json};

const CHANGING_COMMANDS: [&str; 11] = [
    "unroll",
    "unroll_extra",
    "tile",
    "tile3",
    "tile7",
    "permute",
    "pragma",
    "omp_for",
    "split",
    "peel",
    "rename_index",
];

/// A statement that copies in or out.
#[derive(Clone)]
pub struct Transfer {
    /// The number of its [`Staging`].
    copy: usize,
    is_back: bool,
    /// It has been split off another, whose loops stand for it in the code.
    is_piece: bool,
    levels: Vec<CopyLevel>,
    /// Each with its line.
    steps: Vec<(usize, Action)>,
}

#[derive(Clone, Default)]
struct CopyLevel {
    /// Of the loop; empty for a constant level.
    name: Name,
    label: String,
    trips: Option<i64>,
}

impl Transfer {
    fn names(&self) -> Vec<Name> {
        self.levels.iter().map(|it| it.name.clone()).filter(|name| !name.is_empty()).collect()
    }

    fn mark(&mut self, at: usize, mark: Mark, line: usize) {
        let (name, inside) = (self.levels[at].name.clone(), &self.levels[at + 1..]);
        let action = mark.action(name.clone(), inside.iter().any(|it| !it.name.is_empty()));
        self.steps.extend(action.filter(|_| !name.is_empty()).map(|action| (line, action)));
    }
}

impl Script<'_> {
    /// The first leaf that has such a copy, and that copy.
    fn host(&self, is_it: impl Fn(&Staging) -> bool) -> Option<(usize, &Staging)> {
        self.schedule().all().find_map(|at| Some((at, self.part(at).copies.iter().find(|it| is_it(it))?)))
    }

    fn transfer(&self, number: usize) -> Option<Transfer> {
        if let Some(known) = self.transfers.get(&number) {
            return Some(known.clone());
        }
        let count = |copy: &Staging| copy.statements.iter().filter(|it| **it).count();
        let (at, copy) = self.host(|copy| (copy.number..copy.number + count(copy)).contains(&number))?;
        let sharing = self.schedule().sharing(at, copy.depth);
        let end = sharing.filter(|it| *it >= at).take_while(|it| self.part(*it).copies.contains(copy)).last()? + 1;
        let copied = self.copied(at..end, copy);
        let inner: Vec<Name> = (copy.depth + 1..=self.depth()).map(level_name).collect();
        let level = |(dimension, element): (usize, Name)| {
            let values = Set::union_of(copied.iter().filter_map(|(at, it)| {
                let subscript = it.access.subscripts.get(dimension)?.as_affine()?.clone();
                let touches = it.when.clone() & Cond::equal(Index::var(&element), subscript);
                let all = self.instances(*at) & touches.substitute(&to_levels(self.leaf(*at), str::to_owned));
                Some(Set::new(&all.substitute(&self.macros())).exists(inner.iter().chain(&it.inner)))
            }));
            let other = Index::var(&primed(&element));
            let pairs =
                values.and(&values.to_cond().substitute(&Substitution::from([(element.clone(), other.clone())])));
            let is_single = pairs.is_empty() || pairs.greatest(&(other - Index::var(&element))) == Some(0);
            let name = copy_loop(dimension);
            (!is_single).then(|| CopyLevel { label: name.clone(), name, trips: constant_count(&values, &element) })
        };
        let levels = element_names(copied.first()?.1.access.subscripts.len()).into_iter().enumerate().filter_map(level);
        let is_back = number > copy.number || !copy.statements[0];
        Some(Transfer { copy: copy.number, is_back, is_piece: false, levels: levels.collect(), steps: Vec::new() })
    }

    /// The names of the levels, if the statement is a copy's.
    pub(super) fn copy_labels(&self, number: usize) -> Option<Vec<String>> {
        let own = self.transfer(*self.repeats.get(&number).unwrap_or(&number))?;
        let (at, copy) = self.host(|it| it.number == own.copy)?;
        let outer = self.part(at).levels[..copy.depth].iter().map(|it| it.label.clone());
        Some(outer.chain(own.levels.into_iter().map(|it| it.label)).collect())
    }

    pub(super) fn label_copy_loops<'l>(&mut self, number: usize, labels: impl Iterator<Item = &'l str>) {
        if let Some(mut own) = self.transfer(number) {
            own.levels.iter_mut().zip(labels).for_each(|(level, label)| level.label = label.to_owned());
            self.transfers.insert(number, own);
        }
    }

    /// The steps for the loops of `copy`, which is at the loop `at`, each with its line.
    pub(super) fn copy_steps(&self, copy: &Staging, at: &str) -> Vec<(usize, Action)> {
        let step = |own: &Transfer, action: &Action| Action::CopyLoops {
            array: copy.array.clone(),
            at: at.to_owned(),
            back: own.is_back,
            step: json!(action),
        };
        let all = self.transfers.values().filter(|it| it.copy == copy.number && !it.is_piece);
        all.flat_map(|own| own.steps.iter().map(move |(line, action)| (*line, step(own, action)))).collect()
    }

    /// Runs the command if it is for a copy statement's own levels, and returns whether it was. If it is for a level that
    /// the statement shares, `given` then names a statement that the copy is for.
    pub(super) fn change_copy_statement(&mut self, name: &str, given: &mut Arguments) -> Result<bool> {
        let first = match (name, &given.listed[..]) {
            ("permute", [Value::Array(all), _]) if all.len() == 1 => all.first(),
            ("permute", listed) => listed.first(),
            _ => given.named.get("s"),
        };
        let Some(number) = first.and_then(Value::as_u64).filter(|_| CHANGING_COMMANDS.contains(&name)) else {
            return Ok(false);
        };
        let number = self.repeats.get(&(number as usize)).copied().unwrap_or(number as usize);
        let Some(mut own) = self.transfer(number) else { return Ok(false) };
        let Some((host, copy)) = self.host(|it| it.number == own.copy) else { return Ok(false) };
        let (depth, is_buffer) = (copy.depth, copy.into == Memory::Buffer);
        let named = match name {
            "permute" => given.listed[given.listed.len() - 1].as_array().cloned().unwrap_or_default(),
            "rename_index" => vec![given.named["old"].clone()],
            _ => vec![given.named["l"].clone()],
        };
        let level_of =
            |it: &Value| it.as_str().map_or(Ok(it.as_u64().unwrap_or(0) as usize), |it| self.level_called(number, it));
        let levels = named.iter().map(level_of).collect::<Result<Vec<_>>>()?;
        if levels.iter().all(|level| *level <= depth) && name != "permute" {
            given.named.insert("s".to_owned(), self.part(host).number.into());
            return Ok(false);
        }
        let last = depth + own.levels.len();
        if levels.is_empty() || levels.iter().any(|level| !(depth + 1..=last).contains(level)) {
            self.notes.push(format!(
                "only the {} levels after level {depth} are this copy's own loops, so nothing is done",
                own.levels.len()
            ));
            return Ok(true);
        }
        let (places, before): (Vec<usize>, _) =
            (levels.iter().map(|level| level - depth - 1).collect(), own.steps.len());
        match name {
            "unroll" | "unroll_extra" => {
                self.unroll_copy(number, &mut own, places[0], given.get("u")?, name != "unroll")?
            }
            "pragma" => own.mark(places[0], Mark::of_pragma(given.get("text")?), self.line),
            "omp_for" => own.mark(places[0], Mark::Parallel { dynamic: false }, self.line),
            "rename_index" => own.levels[places[0]].label = given.get("new")?,
            "permute" => self.permute_copy(&mut own, &places)?,
            "split" | "peel" => {
                let count = if name == "peel" { given.get("k")? } else { 1 };
                check_peeled(count)?;
                (0..count.abs()).for_each(|_| self.add_piece(&own));
                own.levels[places[0]].trips =
                    own.levels[places[0]].trips.filter(|_| name == "peel").map(|it| it - count.abs());
                self.notes.push("the pieces of a copy get their numbers, and stay in one loop".to_owned());
            }
            _ => self.tile_copy(&mut own, depth, places[0], given)?,
        }
        if own.steps.len() > before && (own.is_piece || !is_buffer) {
            let why = if is_buffer {
                "this piece runs in the loops of its copy"
            } else {
                "Loopsmith shapes the loops of this copy"
            };
            self.notes.push(format!("{why}, so only numbers and levels change"));
        }
        self.transfers.insert(number, own);
        Ok(true)
    }

    fn add_piece(&mut self, whole: &Transfer) {
        self.transfers.insert(self.count, Transfer { is_piece: true, ..whole.clone() });
        self.count += 1;
    }

    fn unroll_copy(&mut self, number: usize, own: &mut Transfer, at: usize, factor: i64, extra: bool) -> Result<()> {
        if !(0..=MAX_TILE).contains(&factor) {
            refuse!("the factor is from 0 to {MAX_TILE}");
        }
        let trips = own.levels[at].trips;
        let factor = unrolled_copies(factor, trips);
        if factor <= 1 {
            return Ok(());
        }
        let left = trips.map_or(factor - 1, |trips| trips % factor);
        let mut bodies = vec![number];
        if left > 0 {
            self.count += usize::from(trips.is_none());
            bodies.splice(0..0, (extra && left > 1).then_some(self.count));
            self.add_piece(own);
        }
        for repeated in bodies {
            self.repeats.insert(self.count, repeated);
            self.count += 1;
        }
        own.levels[at].trips = trips.map(|trips| trips / factor);
        own.mark(at, Mark::Unroll { factor, jams: true }, self.line);
        Ok(())
    }

    /// The levels at `places` take each other's places, in that order.
    fn permute_copy(&self, own: &mut Transfer, places: &[usize]) -> Result<()> {
        let (slots, old) = (std::collections::BTreeSet::from_iter(places), own.levels.clone());
        if slots.len() < places.len() {
            refuse!("a level is given twice");
        }
        slots.into_iter().zip(places).for_each(|(slot, from)| own.levels[*slot] = old[*from].clone());
        own.steps.push((self.line, Action::Permute(own.names())));
        Ok(())
    }

    /// For `tile`, `tile3` and `tile7`. The copy is inside `depth` levels.
    fn tile_copy(&mut self, own: &mut Transfer, depth: usize, at: usize, given: &Arguments) -> Result<()> {
        let size = given.get::<Option<i64>>("size")?.unwrap_or(1);
        let outer: usize = given.get("outer_level").or_else(|_| given.get("outer"))?;
        let Some(place) = outer.checked_sub(depth + 1) else {
            self.notes.push(format!("a copy's control level must come after level {depth}, so nothing is done"));
            return Ok(());
        };
        if place > at || !(0..=MAX_TILE).contains(&size) {
            refuse!("the control level is at most {}, and the size from 0 to {MAX_TILE}", depth + at + 1);
        }
        let (old, mut control) = (own.levels[at].clone(), CopyLevel { trips: Some(1), ..CopyLevel::default() });
        if size > 0 && !old.name.is_empty() {
            let is_taken = |name: &str| self.model().is_size(name) || own.levels.iter().any(|it| it.name == name);
            control.name = fresh_name(&LoopRole::TileOf(old.name.clone()).usual_name(), is_taken);
            control.trips = old.trips.map(|trips| (trips + size - 1) / size);
            let label = given.get::<Option<String>>("name")?.unwrap_or(old.label);
            let other = given.get::<Option<String>>("control")?.unwrap_or(control.name.clone());
            (control.label, own.levels[at].label) = if size == 1 { (label, String::new()) } else { (other, label) };
            own.levels[at].trips = (size == 1 || old.trips.is_some_and(|trips| trips % size == 0)).then_some(size);
            own.steps.push((self.line, Action::Tile([(old.name, size)].into())));
        }
        own.levels.insert(place, control);
        own.steps.push((self.line, Action::Permute(own.names())));
        Ok(())
    }
}
