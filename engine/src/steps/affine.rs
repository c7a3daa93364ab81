//! Steps that reorder loops or change their variables.

use super::{Selection, require_plain};
use crate::math::{Cond, Index, Name, Substitution};
use crate::schedule::Loop;
use crate::{Result, names, refuse};
use std::collections::BTreeMap;

const MAX_SHIFT: u64 = 1 << 20;

/// The first of `names` that has come before.
fn repeated(names: &[Name]) -> Option<&Name> {
    let at = (0..names.len()).find(|at| names[..*at].contains(&names[*at]))?;
    Some(&names[at])
}

impl Selection<'_> {
    /// `for i, for j` ⇒ `for j, for i`. The named loops take each other's places, and the others keep theirs.
    pub(super) fn permute(&mut self, order: &[Name]) -> Result<()> {
        if let Some(twice) = repeated(order) {
            refuse!("the loop `{twice}` is named twice");
        }
        for leaf in self.leaves() {
            let sources: Vec<usize> = order.iter().filter_map(|name| leaf.position(name)).collect();
            let (mut slots, before) = (sources.clone(), leaf.loops.clone());
            slots.sort();
            slots.into_iter().zip(sources).for_each(|(slot, source)| leaf.loops[slot] = before[source].clone());
        }
        Ok(())
    }

    /// `for t, for i: S(t, i)` ⇒ `for t, for i: S(t, i - factor * t)`.
    pub(super) fn skew(&mut self, name: &str, by: &str, factor: i64) -> Result<()> {
        if name == by || factor.unsigned_abs() > MAX_SHIFT {
            refuse!("a loop is skewed by another loop, with a factor of at most {MAX_SHIFT}");
        }
        self.chosen.retain(|at| self.schedule.leaves[*at].position(by).is_some());
        self.redefine(name, Index::var(name) - Index::var(by) * factor)
    }

    /// `for i: S(i)` ⇒ `for i: S(i - by)`.
    pub(super) fn shift(&mut self, name: &str, by: i64) -> Result<()> {
        if by.unsigned_abs() > MAX_SHIFT {
            refuse!("a shift is at most {MAX_SHIFT}");
        }
        self.redefine(name, Index::var(name) - by)
    }

    /// `for i: S(i)` ⇒ `for i: S(-i)`.
    pub(super) fn reverse(&mut self, name: &str) -> Result<()> {
        self.redefine(name, -Index::var(name))
    }

    /// `for i: S(i)` ⇒ `for p: S(p)`, for all the loops at once.
    pub(super) fn rename(&mut self, names: &BTreeMap<Name, Name>) -> Result<()> {
        names.values().try_for_each(|name| self.check_new_name(name))?;
        for leaf in self.leaves() {
            leaf.rename_loops(&|old| names.get(old).unwrap_or(old).clone());
            if let Some(twice) = repeated(&leaf.names()) {
                refuse!("{} would have two loops `{twice}`", leaf.name);
            }
        }
        Ok(())
    }

    /// `for t: S(t)` ⇒ `for t, for i from value to value: S(t)`.
    pub(super) fn wrap(&mut self, name: &str, inside: &str, value: i64) -> Result<()> {
        self.check_new_name(name)?;
        let serial = self.schedule.unused_serial();
        self.leaves().try_for_each(|leaf| {
            let at = match leaf.position(inside) {
                Some(outer) => outer + 1,
                None if inside.is_empty() => 0,
                None => return Ok(()),
            };
            if leaf.position(name).is_some() || value.unsigned_abs() > MAX_SHIFT {
                refuse!("{} must not have a loop `{name}` yet, and the value is at most {MAX_SHIFT}", leaf.name);
            }
            leaf.loops.insert(at, Loop::new(name, serial));
            leaf.constraints = leaf.constraints.clone() & Cond::equal(Index::var(name), value);
            Ok(())
        })
    }

    pub(super) fn check_new_name(&self, name: &str) -> Result<()> {
        if !names::is_identifier(name) || self.model.is_size(name) {
            refuse!("`{name}` cannot name a loop: it is a size, or not a name in C");
        }
        Ok(())
    }

    pub(super) fn redefine(&mut self, name: &str, old_value: Index) -> Result<()> {
        self.each_with(name, |leaf, at| {
            require_plain(&leaf.loops[at])?;
            leaf.substitute(&Substitution::from([(name.to_owned(), old_value.clone())]));
            Ok(())
        })?;
        self.forget_extents(name);
        Ok(())
    }

    /// Statements that share the loop and are not chosen must go on sharing it.
    pub(super) fn forget_extents(&mut self, name: &str) {
        let changed: Vec<_> = self.leaves().filter_map(|leaf| Some(leaf.loops[leaf.position(name)?].clone())).collect();
        let all = self.schedule.leaves.iter_mut().flat_map(|leaf| &mut leaf.loops);
        all.filter(|each| changed.contains(each)).for_each(|each| each.extent = None);
    }
}
