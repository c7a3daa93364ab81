//! `for t: v = f(u); u = v` ⇒ `for t: v = f(u); u = f(v)`, and one copy at the end.
//!
//! The copies may come before or after the sweeps. There may be one for each of several fields, or a chain such as
//! `old = now; now = next`. Each becomes an exchange of two arrays' roles, for the elements that the sweeps write. All
//! others, such as a border, stay in their own arrays.

use super::loops::{self, Copier, Loop, add_array};
use super::parity::in_phase;
use super::simplify::condition_for;
use crate::ir::{Access, Array, Expr, Reference, Stmt, Storage, map_exprs};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Substitution};
use crate::model::{Model, Statement, element_names};
use std::collections::BTreeMap;
use std::ops::Range;

const MAX_PHASES: usize = 3;

/// For each array of the text, the one that has its elements at the moment.
type Places = BTreeMap<Name, Name>;

/// A time loop with copies.
struct Steps<'a> {
    model: &'a Model,
    time: &'a Loop,
    first: Index,
    last: Index,
    /// The positions of the copies in the loop's body. They are neighbours.
    copies: Range<usize>,
    /// The target and the source of each copy.
    pairs: Vec<(Name, Name)>,
    /// The elements that each copy takes.
    copied: Set,
    /// Those of them that the sweeps write in each step.
    swept: Set,
    /// The sweeps come before the copies.
    sweeps_first: bool,
}

pub fn rewrite(model: &Model) -> Option<Model> {
    loops::all(model).iter().find_map(|time| {
        let direct = reading_copies(model, time);
        Steps::find(direct.as_ref().unwrap_or(model), time)?.without_copies()
    })
}

/// The target and the source, if `statement` copies elements of one array to the same places in another, in loops inside
/// `time`.
fn as_copy<'a>(model: &Model, statement: &'a Statement, time: &Loop) -> Option<(&'a Access, &'a Access)> {
    let (target, Expr::Load(source)) = statement.assignment()? else { return None };
    let is_plain = |access: &Access| {
        let array = &model.arrays[&access.array];
        array.is_outside() && array.limits.is_empty() && array.element == access.ty && model.overhang(&array.name) == 0
    };
    let is_copy = target.array != source.array
        && target.subscripts == source.subscripts
        && is_plain(target)
        && is_plain(source)
        && statement.counters.len() > time.depth + 1
        && has_own_element(statement, target, time);
    if is_copy { Some((target, source)) } else { None }
}

/// Whether `access` is the same in each step, and another element for each instance of `statement` within one.
fn has_own_element(statement: &Statement, access: &Access, time: &Loop) -> bool {
    let (Some(subscripts), counters) = (access.affine(), &statement.counters) else { return false };
    let is_alone = |name: &Name, subscript: &Index| {
        subscript.coefficient(name).is_some_and(|factor| factor != 0)
            && counters.iter().all(|other| other == name || !subscript.mentions(other))
    };
    !access.mentions(&time.counter)
        && counters[time.depth + 1..].iter().all(|name| subscripts.iter().any(|it| is_alone(name, it)))
}

/// `old = u; u[i] += f(old)` ⇒ `old = u; u[i] = old[i] + f(old)`, where that is the only assignment to `u`.
fn reading_copies(model: &Model, time: &Loop) -> Option<Model> {
    let (body, mut result) = (time.body(model), None);
    for (position, copy) in body.iter().enumerate() {
        let Some((target, source)) = as_copy(model, copy, time) else { continue };
        let writers =
            |name: &str| Vec::from_iter((0..body.len()).filter(|at| body[*at].body.iter().any(|it| it.writes(name))));
        let (&[at], [_]) = (&writers(&source.array)[..], &writers(&target.array)[..]) else { continue };
        let Some((own, _)) = body[at].assignment() else { continue };
        let is_copied =
            || in_step(&body[at], own, &Cond::TRUE, time).is_subset(&in_step(copy, source, &Cond::TRUE, time));
        let is_later = at > position && body[at].common_depth(copy) == time.depth + 1;
        if is_later && has_own_element(&body[at], own, time) && is_copied() {
            let copied = Expr::Load(Access { array: target.array.clone(), ..own.clone() });
            let changed = &mut result.get_or_insert_with(|| model.for_other_statements()).statements;
            map_exprs(&mut changed[time.statements.start + at].body, &mut |it| {
                it.replace(&Expr::Load(own.clone()), &copied)
            });
        }
    }
    result
}

/// The steps and the elements at which `statement` makes the affine `access` where `when` holds.
fn in_step(statement: &Statement, access: &Access, when: &Cond, time: &Loop) -> Set {
    let names = element_names(access.subscripts.len());
    let equal =
        names.iter().zip(access.affine().into_iter().flatten()).map(|(name, at)| Cond::equal(Index::var(name), at));
    Set::new(&(statement.domain.clone() & when.clone() & Cond::all(equal)))
        .exists(&statement.counters[time.depth + 1..])
}

impl<'a> Steps<'a> {
    fn find(model: &'a Model, time: &'a Loop) -> Option<Self> {
        let body = time.body(model);
        // A sweep may have copies too, for its edges. Those of whole arrays have as many loops as there are.
        let is_whole = |it: &Statement| {
            as_copy(model, it, time).is_some_and(|(target, _)| target.subscripts.len() + time.depth < it.counters.len())
        };
        let start = body.iter().position(is_whole)?;
        let copies = start..start + body[start..].iter().take_while(|it| is_whole(it)).count();
        let accesses = Vec::from_iter(body[copies.clone()].iter().filter_map(|it| as_copy(model, it, time)));
        let pairs: Vec<(Name, Name)> =
            accesses.iter().map(|(to, from)| (to.array.clone(), from.array.clone())).collect();
        let (lower, upper, _) = body[start].domain.bounds_on(&time.counter);
        let (Ok([first]), Ok([last])) = (<[Index; 1]>::try_from(lower), <[Index; 1]>::try_from(upper)) else {
            return None;
        };
        let copied = in_step(&body[start], accesses[0].0, &Cond::TRUE, time).exists([&time.counter]);
        let sweeps_first =
            body[..start].iter().flat_map(|it| &it.body).any(|stmt| stmt.writes(&pairs[pairs.len() - 1].1));
        let mut steps = Steps { model, time, first, last, copies, pairs, swept: copied.clone(), copied, sweeps_first };
        if !steps.has_plain_copies() {
            return None;
        }
        steps.swept = steps.written(steps.roots().first()?).intersect(&steps.copied).exists([&time.counter]);
        let is_right = !steps.swept.is_empty()
            && steps.roots().iter().all(|root| steps.is_overwritten(root))
            && steps.only_copies_change_targets();
        if is_right { Some(steps) } else { None }
    }

    fn body(&self) -> &'a [Statement] {
        self.time.body(self.model)
    }

    fn range(&self) -> Cond {
        Cond::between(self.first.clone(), self.time.var(), self.last.clone())
    }

    fn takes_part(&self, array: &str) -> bool {
        self.pairs.iter().any(|(target, source)| target == array || source == array)
    }

    /// The sources that are no copy's target.
    fn roots(&self) -> Vec<&Name> {
        let sources = self.pairs.iter().map(|(_, source)| source);
        sources.filter(|source| self.pairs.iter().all(|(target, _)| target != *source)).collect()
    }

    /// The references to `array` outside the copies, each with the position of its statement.
    fn uses(&self, array: &str) -> Vec<(usize, Reference)> {
        let others = self.body().iter().enumerate().filter(|(at, _)| !self.copies.contains(at));
        let all = others.flat_map(|(at, statement)| statement.references().into_iter().map(move |it| (at, it)));
        all.filter(|(_, reference)| reference.access.array == array).collect()
    }

    fn touched(&self, (at, reference): &(usize, Reference)) -> Set {
        in_step(&self.body()[*at], &reference.access, &reference.when, self.time).exists(&reference.inner)
    }

    fn written(&self, array: &str) -> Set {
        Set::union_of(self.uses(array).iter().filter(|(_, it)| it.writes).map(|it| self.touched(it)))
    }

    /// Whether `set`, of steps and elements, has just the `elements` in every step.
    fn is_in_every_step(&self, set: &Set, elements: &Set) -> bool {
        let wanted = elements.and(&self.range());
        set.is_subset(&wanted) && wanted.is_subset(set)
    }

    /// Whether the copies form chains, take the same elements in every step, and could each run alone and at once.
    fn has_plain_copies(&self) -> bool {
        let (body, inner) = (self.body(), &self.body()[self.copies.start].counters[self.time.depth..]);
        let is_chained = self.pairs.iter().enumerate().all(|(at, (target, source))| {
            self.pairs[..at]
                .iter()
                .all(|(earlier, its_source)| earlier != target && earlier != source && its_source != source)
        });
        let is_plain = |copy: &Statement| {
            let Some((own, _)) = copy.assignment() else { return false };
            let is_apart = |other: &Statement| {
                let is_in_step =
                    |it: &Reference| !self.takes_part(&it.access.array) || it.access.subscripts == own.subscripts;
                other.common_depth(copy) == self.time.depth + 1
                    || (other.serials == copy.serials && other.references().iter().all(is_in_step))
            };
            own.subscripts.len() == body[self.copies.start].references()[0].access.subscripts.len()
                && body.iter().all(is_apart)
                && self.is_in_every_step(&in_step(copy, own, &Cond::TRUE, self.time), &self.copied)
        };
        is_chained
            && !inner.iter().any(|name| self.first.mentions(name) || self.last.mentions(name))
            && body[self.copies.clone()].iter().all(is_plain)
            && body.iter().all(|statement| Set::new(&statement.domain).implies(&self.range()))
    }

    /// Whether each step writes the swept elements of `root` before it reads them, so that old values do not matter.
    fn is_overwritten(&self, root: &str) -> bool {
        let sweeps = if self.sweeps_first { 0..self.copies.start } else { self.copies.end..self.body().len() };
        let start = self.time.statements.start;
        self.uses(root).iter().all(|(at, it)| sweeps.contains(at) && (!it.writes || it.surely_writes()))
            && self.is_in_every_step(&self.written(root).intersect(&self.copied), &self.swept)
            && !self.model.has_exposed_read(root, start + sweeps.start..start + sweeps.end, self.time.depth + 1)
    }

    fn only_copies_change_targets(&self) -> bool {
        self.pairs.iter().all(|(target, _)| self.written(target).intersect(&self.copied).is_empty())
    }

    fn exchange(&self, places: &mut Places) {
        for (target, source) in &self.pairs {
            let (freed, filled) = (places[target].clone(), places[source].clone());
            places.extend([(target.clone(), filled), (source.clone(), freed)]);
        }
    }

    /// The places at the start of each phase.
    fn cycle(&self) -> Option<Vec<Places>> {
        let names = self.pairs.iter().flat_map(|(target, source)| [target, source]);
        let mut all: Vec<Places> = vec![names.map(|name| (name.clone(), name.clone())).collect()];
        while all.len() <= MAX_PHASES {
            let mut next = all.last()?.clone();
            self.exchange(&mut next);
            if next == all[0] {
                return Some(all);
            }
            all.push(next);
        }
        None
    }

    fn without_copies(&self) -> Option<Model> {
        let (cycle, mut copier) = (self.cycle()?, Copier::new(self.model, self.time));
        let (phases, has_border) = (cycle.len() as i64, !self.copied.is_subset(&self.swept));
        let (mut statements, mut first) = (Vec::new(), self.first.clone());
        // A border that is copied is the same in both arrays after the first copy, so that one is made.
        if has_border {
            if phases > 2 {
                return None;
            }
            let mut once = copier.copy(self.time.depth);
            if self.copies.start == 0 {
                once.truncate(self.copies.end);
            } else {
                first = first + 1;
            }
            statements.extend(self.at_step(once, &self.first));
        }
        for (phase, before) in (0..).zip(&cycle) {
            let after = &cycle[(phase as usize + 1) % cycle.len()];
            let mut own = copier.copy(self.time.depth + 1);
            for (at, statement) in own.iter_mut().enumerate().filter(|(at, _)| !self.copies.contains(at)) {
                self.redirect(statement, if at < self.copies.start { before } else { after })?;
            }
            own.drain(self.copies.clone());
            let step = first.clone() + self.time.var() * phases + phase;
            statements.extend(in_phase(own, self.time, step, &Cond::at_most(first.clone(), self.time.var())));
        }
        let count = self.last.clone() - first + 1;
        for (phase, places) in (0..).zip(&cycle) {
            let ends_here = Cond::equal(count.clone() - count.floor_div(phases) * phases, phase);
            let mut moves = self.moves_home(places, &mut copier.model);
            moves.iter_mut().for_each(|it| it.restrict(&(ends_here.clone() & Cond::less(0, count.clone()))));
            copier.separate(&mut moves, self.time.depth);
            statements.extend(self.at_step(moves, &self.last));
        }
        Some(copier.finish(statements))
    }

    /// `statements` out of the time loop, as they are in one `step`.
    fn at_step(&self, statements: Vec<Statement>, step: &Index) -> Vec<Statement> {
        let mut statements = in_phase(statements, self.time, step.clone(), &Cond::TRUE);
        statements.iter_mut().for_each(|statement| statement.remove_loop(self.time.depth));
        statements
    }

    /// Has `statement` use the swept elements where they are. Fails if it may write both such and others.
    fn redirect(&self, statement: &mut Statement, places: &Places) -> Option<()> {
        let moved = |access: &Access| Access { array: places[&access.array].clone(), ..access.clone() };
        let (mut whole, mut partly) = (Vec::new(), Vec::new());
        for reference in statement.references() {
            let access = reference.access;
            if places.get(&access.array).is_none_or(|place| *place == access.array) {
                continue;
            }
            access.affine()?;
            // Without its tests, since the same access may stand under others too.
            let touched = in_step(statement, &access, &Cond::TRUE, self.time).exists(&reference.inner);
            if touched.is_subset(&self.copied) {
                whole.push(access);
            } else if !touched.intersect(&self.swept).is_empty() {
                if reference.writes || !reference.inner.is_empty() {
                    return None;
                }
                partly.push(access);
            }
        }
        let (domain, swept) = (Set::new(&statement.domain), condition_for(&self.swept));
        // Each access is looked at once, since its new name may be the old name of another.
        let chosen = |access: &Access| {
            let names = element_names(access.subscripts.len()).into_iter();
            let element: Substitution = names.zip(access.affine().into_iter().flatten()).collect();
            let test = Expr::Test(Set::new(&swept.substitute(&element)).given(&domain));
            Expr::Select(Box::new(test), Box::new(Expr::Load(moved(access))), Box::new(Expr::Load(access.clone())))
        };
        let mut body = statement.body.clone();
        map_exprs(&mut body, &mut |outermost| {
            outermost.rewrite(&mut |expr| match expr {
                Expr::Load(access) if partly.contains(access) => *expr = chosen(access),
                Expr::Load(access) if whole.contains(access) => *access = moved(access),
                _ => {}
            });
        });
        for_each_target(&mut body, &mut |target| {
            if whole.contains(target) {
                *target = moved(target);
            }
        });
        statement.body = body;
        Some(())
    }

    /// The statements, in the loops of a copy, that bring each array's elements from `places` back to it.
    fn moves_home(&self, places: &Places, model: &mut Model) -> Vec<Statement> {
        let copy = &self.body()[self.copies.start];
        let element = &copy.references()[0].access;
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for (name, place) in places {
            // After the copies, a root should be what was copied from it.
            let alias = self.pairs.iter().find(|(_, source)| source == name && self.roots().contains(&name));
            let place = alias.filter(|_| self.sweeps_first).map_or(place, |(target, _)| &places[target]);
            if place == name {
                continue;
            }
            let (ty, counters) = (model.arrays[name].element, &copy.counters[..]);
            let outer = counters.iter().filter(|it| **it != self.time.counter).map(|it| Index::var(it));
            let strides = vec![Index::default(); counters.len() - 1];
            let held = add_array(model, "held", |_| Array {
                strides: strides.clone(),
                ..Array::new("held", ty, Storage::Temporary)
            });
            let (held, at) =
                (Access::new(&held, outer, ty), |array: &Name| Access { array: array.clone(), ty, ..element.clone() });
            let (mut read, mut write) = (copy.clone(), copy.clone());
            read.assign(held.clone(), Expr::Load(at(place)));
            write.assign(at(name), Expr::Load(held));
            reads.push(read);
            writes.push(write);
        }
        [reads, writes].concat()
    }
}

fn for_each_target(block: &mut [Stmt], change: &mut dyn FnMut(&mut Access)) {
    for stmt in block {
        if let Stmt::Assign { target, .. } = stmt {
            change(target);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| for_each_target(inner, change));
    }
}
