//! Steps that give loops new values, as any invertible function of the old ones.

use super::strip_mining::MAX_TILE;
use super::{Selection, require_plain};
use crate::isl::{self, Set};
use crate::math::{Cond, Index, Name, Substitution};
use crate::{Error, Result, refuse};
use std::collections::BTreeMap;

impl Selection<'_> {
    /// `for i: S(i)` ⇒ `for i: S(f⁻¹(i))`, where each named loop takes the value of its expression `f`.
    pub(super) fn remap(&mut self, texts: &BTreeMap<Name, String>) -> Result<()> {
        let read = |(name, text): (&Name, &String)| Ok((name.clone(), isl::read_expression(text)?));
        self.take_values(&texts.iter().map(read).collect::<Result<_>>()?)
    }

    /// `for i: S(i)` ⇒ `for i in steps of by: S(i / by)`.
    pub(super) fn scale(&mut self, name: &str, by: i64) -> Result<()> {
        check_coefficient(by)?;
        self.take_values(&Substitution::from([(name.to_owned(), Index::var(name) * by)]))
    }

    /// The vector of the `loops` becomes its product with `matrix`, whose rows may end in an offset.
    pub(super) fn nonsingular(&mut self, loops: &[Name], matrix: &[Vec<i64>]) -> Result<()> {
        let count = loops.len();
        if matrix.len() != count || matrix.iter().any(|row| !(count..=count + 1).contains(&row.len())) {
            refuse!("the matrix needs {count} rows, each of {count} numbers and perhaps an offset");
        }
        matrix.iter().flatten().try_for_each(|entry| check_coefficient(*entry))?;
        let value = |row: &Vec<i64>| {
            let terms = loops.iter().zip(row).map(|(name, factor)| Index::var(name) * *factor);
            terms.sum::<Index>() + row.get(count).copied().unwrap_or(0)
        };
        self.take_values(&loops.iter().cloned().zip(matrix.iter().map(value)).collect())
    }

    /// `for i from a: S(i)` ⇒ `for i from start: S(i - start + a)`.
    pub(super) fn shift_to(&mut self, name: &str, start: i64) -> Result<()> {
        check_coefficient(start)?;
        for (leaves, depth) in self.loops_called(name) {
            let (first, _) =
                self.schedule.values_of(self.model, leaves.clone(), depth).range(&Index::var(name), [&name.to_owned()]);
            self.within(leaves).redefine(name, Index::var(name) + first - start)?;
        }
        Ok(())
    }

    /// `for i from a in steps of s: S(i)` ⇒ `for i from 0: S(a + s * i)`. Inside a tile, `a` is the tile's start.
    pub(super) fn normalize(&mut self, name: &str) -> Result<()> {
        let var = Index::var(name);
        for (leaves, depth) in self.loops_called(name) {
            let (stride, offset) = self.schedule.values_of(self.model, leaves.clone(), depth).stride(name);
            self.within(leaves.clone()).redefine(name, var.clone() * stride + offset)?;
            let values = self.schedule.values_of(self.model, leaves.clone(), depth);
            let (starts, _) = values.bounds(name);
            let extent = |start: &Index| Some((values.greatest(&(var.clone() - start.clone()))? + 1, start.clone()));
            let tightest = starts.iter().filter_map(extent).filter(|(extent, _)| *extent <= MAX_TILE).min();
            let (extent, start) = tightest.unzip();
            let mut own = self.within(leaves);
            own.redefine(name, var.clone() + start.unwrap_or_else(|| Index::greatest(starts)))?;
            for leaf in own.leaves() {
                leaf.loops[depth].extent = extent;
                leaf.constraints = leaf.constraints.clone() & Cond::all(leaf.loops[depth].within_extent());
            }
        }
        Ok(())
    }

    fn take_values(&mut self, values: &Substitution) -> Result<()> {
        let model = self.model;
        self.chosen.retain(|at| values.keys().all(|name| self.schedule.leaves[*at].position(name).is_some()));
        let old_names: Vec<Name> = values.keys().map(|name| format!("#old {name}")).collect();
        let old: Substitution = values.keys().cloned().zip(old_names.iter().map(|it| Index::var(it))).collect();
        let graph = |old: &Substitution| {
            Cond::all(values.iter().map(|(name, value)| Cond::equal(Index::var(name), value.substitute(old))))
        };
        for leaf in self.leaves() {
            let mut used = values.values().flat_map(Index::vars);
            if let Some(unknown) = used.find(|it| !model.is_size(it) && leaf.position(it).is_none()) {
                return Err(Error::unknown("loop or size", &unknown, leaf.names()));
            }
            leaf.loops.iter().filter(|each| values.contains_key(&each.name)).try_for_each(require_plain)?;
            // The inverse without the domain has no case distinctions, but exists only if the function is one to one.
            let relation = Set::new(&graph(&old));
            let on_domain = || relation.and(&leaf.domain(model).substitute(&old)).solve(&old_names);
            let Some(inverse) = relation.solve(&old_names).or_else(on_domain) else {
                refuse!("the new values are not invertible: two iterations of {} would get the same ones", leaf.name);
            };
            let inverse: Substitution = values.keys().cloned().zip(inverse).collect();
            leaf.substitute(&inverse);
            leaf.constraints = leaf.constraints.clone() & graph(&inverse);
        }
        values.keys().for_each(|name| self.forget_extents(name));
        Ok(())
    }
}

fn check_coefficient(value: i64) -> Result<()> {
    if value.unsigned_abs() > MAX_TILE as u64 {
        refuse!("{value} is over the limit of {MAX_TILE}");
    }
    Ok(())
}
