//! Finds the time loop and the axes of a stencil, and gives each of its statements a loop along every axis.
//!
//! The *interior* is the statement that sweeps the whole grid. An *edge* is one that stays at a few places along some
//! axis, as a boundary condition or a point source does.

use super::planner::{Fit, Nest, Planner, Unfit, require};
use crate::ir::{Access, Expr};
use crate::isl::Set;
use crate::math::{Atom, Cond, Index, Name, Substitution};
use crate::model::{Model, primed};
use crate::recipe::Action;
use crate::schedule::Leaf;
use std::collections::BTreeMap;

/// A loop is *long* if it can have more iterations than this.
const FEW: i64 = 8;

const NO_SWEEP: Unfit = Unfit("one of its statements is neither a sweep nor an edge at a fixed place");

/// The outermost loop writes the same elements again and again, each time from what it wrote before.
pub struct Stencil {
    pub time: Name,
    /// In the order of the grid's dimensions, whatever that of the loops is.
    pub axes: Vec<Name>,
    /// What the interior writes.
    target: Access,
    /// The first and the last value of the outermost axis in the interior, if each is one expression of the sizes.
    ends: Option<(Index, Index)>,
}

pub fn is_long(model: &Model, leaf: &Leaf, name: &Name) -> bool {
    let (domain, other) = (leaf.domain(model), Index::var(&primed(name)));
    let twice = domain.substitute(&Substitution::from([(name.clone(), other.clone())])) & domain;
    Set::new(&twice).greatest(&(Index::var(name) - other)).is_none_or(|distance| distance >= FEW)
}

impl Stencil {
    pub fn of(planner: &Planner, nest: &Nest) -> Option<Stencil> {
        let model = planner.rules.model;
        let long_loops = |leaf: &Leaf| {
            leaf.loops.iter().skip(nest.depth + 1).filter(|each| is_long(model, leaf, &each.name)).count()
        };
        let counts: Vec<usize> = planner.leaves(nest).iter().map(long_loops).collect();
        let most = counts.iter().max()?;
        let largest = planner.leaves(nest).iter().zip(&counts).filter(|(_, count)| *count == most);
        largest.into_iter().find_map(|(leaf, _)| Stencil::with_interior(model, leaf, nest.depth))
    }

    fn with_interior(model: &Model, leaf: &Leaf, depth: usize) -> Option<Stencil> {
        let names = leaf.names();
        let (time, inner) = names[depth..].split_first()?;
        let target = leaf.references(model).into_iter().rfind(|it| it.writes)?.access;
        let domain = Set::new(&leaf.domain(model));
        // Buffers that take turns, as in `u[t % 2]`, are still the same few elements.
        let takes_turns = |subscript: &Expr| {
            let range = subscript.as_affine().filter(|it| !it.is_linear()).and_then(|it| domain.constant_range(it));
            range.is_some_and(|(low, high)| high - low < FEW)
        };
        let repeats = target.subscripts.iter().all(|it| !it.mentions(time) || takes_turns(it));
        let (axes, sums) = inner.split_at(inner.iter().take_while(|name| target.mentions(name)).count());
        let has_long_sum = || sums.iter().any(|name| target.mentions(name) || is_long(model, leaf, name));
        if !repeats || axes.is_empty() || has_long_sum() {
            return None;
        }
        let mut axes = axes.to_vec();
        axes.sort_by_key(|axis| target.subscripts.iter().position(|it| it.mentions(axis)));
        let (lower, upper) = domain.shadow(names.iter().filter(|name| **name != axes[0])).bounds(&axes[0]);
        let ends = match (&lower[..], &upper[..]) {
            ([first], [last]) => Some((first.clone(), last.clone())),
            _ => None,
        };
        Some(Stencil { time: time.clone(), axes, target, ends })
    }

    /// Gives each leaf of `nest` the loops `axes` inside its time loop. An edge gets a loop at its place.
    pub fn give_axes(&self, planner: &mut Planner, nest: &Nest) -> Fit {
        let along = |loops: &[Name]| loops.iter().cloned().map(Place::Along).collect();
        for at in nest.leaves.clone() {
            let own = planner.schedule.leaves[at].names().split_off(nest.depth + 1);
            let own = &own[..own.len().min(self.axes.len())];
            let places = match self.places(planner, &nest.only(at), own) {
                Ok(places) => places,
                Err(_) if self.axes.iter().all(|axis| own.contains(axis)) => along(&self.axes),
                Err(_) if own.len() == self.axes.len() => along(own),
                Err(unfit) => return Err(unfit),
            };
            self.put(planner, at, &places)?;
        }
        Ok(())
    }

    /// Where a leaf with the loops `own` is along each axis, by the element that it writes or else by one that it reads.
    fn places(&self, planner: &Planner, leaf: &Nest, own: &[Name]) -> Fit<Vec<Place>> {
        let on_grid = planner.references(leaf).filter(|it| it.access.subscripts.len() == self.target.subscripts.len());
        let element = on_grid.max_by_key(|it| it.writes).and_then(|it| it.access.affine()).ok_or(NO_SWEEP)?;
        let mut places = Vec::new();
        for axis in &self.axes {
            let dimension = self.target.subscripts.iter().position(|it| it.mentions(axis)).ok_or(NO_SWEEP)?;
            let subscript = &element[dimension];
            require(!subscript.mentions(&self.time), NO_SWEEP.0)?;
            places.push(match own.iter().find(|name| subscript.mentions(name)) {
                Some(name) => Place::Along(name.clone()),
                None => Place::At(for_positive_sizes(subscript)),
            });
        }
        let along = places.iter().filter_map(|place| if let Place::Along(name) = place { Some(name) } else { None });
        let along: Vec<&Name> = along.collect();
        require(along.len() == own.len() && own.iter().all(|name| along.contains(&name)), NO_SWEEP.0)?;
        Ok(places)
    }

    fn put(&self, planner: &mut Planner, leaf: usize, places: &[Place]) -> Fit {
        let mut renamed = BTreeMap::new();
        for (axis, place) in self.axes.iter().zip(places) {
            if let Place::Along(name) = place
                && name != axis
            {
                renamed.insert(name.clone(), axis.clone());
            }
        }
        if !renamed.is_empty() {
            planner.apply([leaf], Action::Rename(renamed))?;
        }
        let own: Vec<Name> = planner.schedule.leaves[leaf].names();
        if !own.iter().filter_map(|name| self.axes.iter().position(|axis| axis == name)).is_sorted() {
            let order = self.axes.iter().filter(|axis| own.contains(axis)).cloned().collect();
            planner.apply([leaf], Action::Permute(order))?;
        }
        let around = std::iter::once(&self.time).chain(&self.axes);
        for ((axis, inside), place) in self.axes.iter().zip(around).zip(places) {
            let Place::At(place) = place else { continue };
            let value = place.as_constant().unwrap_or(0);
            planner.apply([leaf], Action::Wrap { r#loop: axis.clone(), inside: inside.clone(), value })?;
            if place.as_constant().is_none() {
                planner.apply([leaf], remap(axis, Index::var(axis) + place.clone()))?;
            }
        }
        Ok(())
    }

    /// The sum of two values of the outermost axis that are equally far from its two ends.
    pub fn mirror(&self) -> Option<Index> {
        self.ends.clone().map(|(first, last)| first + last)
    }

    /// Folds the outermost axis in half, so that its two ends are neighbours. It extends `nest` over the halves.
    pub fn fold(&self, planner: &mut Planner, nest: &mut Nest) -> Fit {
        let (model, axis) = (planner.rules.model, &self.axes[0]);
        let (first, last) = self.ends.clone().ok_or(Unfit("its outermost axis has no plain ends"))?;
        let mirror = first + last.clone();
        let is_low = Cond::at_most(Index::var(axis) * 2, mirror.clone());
        for sweep in planner.inner_nests(nest).into_iter().rev() {
            if planner.leaves(&sweep).iter().any(|leaf| is_long(model, leaf, axis)) {
                let before = planner.schedule.leaves.len();
                planner.apply(sweep.leaves, Action::Cut { r#loop: axis.clone(), first: is_low.to_string() })?;
                nest.leaves.end += planner.schedule.leaves.len() - before;
            }
        }
        // In a tiny grid, an edge at the far end is in the lower half too. It stays one piece all the same.
        let is_high = |at: &usize| {
            let domain = planner.domain(*at);
            let is_at_far_end = domain.greatest(&(last.clone() - Index::var(axis))).is_some_and(|gap| gap < FEW);
            is_at_far_end || domain.and(&is_low).is_empty()
        };
        let high: Vec<usize> = nest.leaves.clone().filter(is_high).collect();
        planner.apply(high, remap(axis, mirror - Index::var(axis)))
    }
}

/// Where a statement is along one axis.
enum Place {
    Along(Name),
    At(Index),
}

/// C's `n / 2` is a choice by the sign of `n`, which a step cannot spell. An edge need only be near its place.
fn for_positive_sizes(place: &Index) -> Index {
    place.map_atoms(|atom| if let Atom::Select(_, positive, _) = atom { positive.clone() } else { atom.clone().into() })
}

fn remap(name: &Name, value: Index) -> Action {
    Action::Remap(BTreeMap::from([(name.clone(), value.to_string())]))
}
