//! Gives each iteration its own copy of a scalar or scratch array that no value passes through between iterations.
//!
//! The copies are one array with a leading subscript for each loop, so they cause no dependence between iterations.
//! Lowering shrinks that array again as far as the schedule allows, usually back to a variable.

use super::footprint::overwritten;
use super::{Model, Statement, element_names};
use crate::ir::{Access, Array, Expr, Stmt, Storage, for_each_access};
use crate::math::{Cond, Index, Name, Names, fresh_name};
use std::collections::BTreeMap;
use std::ops::Range;

/// The body of a loop, in which a variable is private to each iteration.
struct Web {
    statements: Range<usize>,
    /// The number of loops around the body.
    depth: usize,
    /// The depth of the outermost loop whose iterations pass no value on in the variable.
    private_from: usize,
}

impl Model {
    pub(super) fn privatize(&mut self, declared_depths: &BTreeMap<Name, usize>) {
        let written: Vec<Name> = self
            .arrays
            .keys()
            .filter(|name| self.users(name, 0..self.statements.len()).next().is_some() && self.writes(name))
            .cloned()
            .collect();
        for name in written {
            let everything = 0..self.statements.len();
            let shallowest = self.users(&name, everything.clone()).map(|at| self.statements[at].counters.len()).min();
            let declared_depth = declared_depths.get(&name).copied();
            let is_read = self.statements.iter().flat_map(|it| &it.body).any(|stmt| stmt.reads(&name));
            if declared_depth != shallowest && (is_read || self.arrays[&name].rank() == 0) {
                self.split_into_webs(&name);
            }
            if let Some(depth) = declared_depth {
                self.expand(&name, &name, 0..self.statements.len(), depth);
            } else if self.arrays[&name].rank() == 0 && self.is_dead_on_both_sides(&name) {
                self.arrays.entry(name).and_modify(|array| array.storage = Storage::Temporary);
            } else if self.arrays[&name].rank() == 0 && self.arrays[&name].is_outside() {
                // The next run of the region may read it.
                self.live.insert(name);
            }
        }
    }

    fn is_dead_on_both_sides(&self, name: &str) -> bool {
        let is_inspected = self.inspector.iter().flat_map(|it| &it.body).any(|stmt| stmt.reads(name));
        !self.live.contains(name) && !is_inspected && !self.is_live_in(name)
    }

    fn users(&self, name: &str, among: Range<usize>) -> impl Iterator<Item = usize> {
        among.filter(move |at| self.statements[*at].body.iter().any(|stmt| stmt.reads(name) || stmt.writes(name)))
    }

    fn split_into_webs(&mut self, name: &Name) {
        let everything = 0..self.statements.len();
        let mut webs = Vec::new();
        self.find_webs(name, everything.clone(), 0, &mut webs);
        let is_outside_webs = |at: &usize| !webs.iter().any(|web| web.statements.contains(at));
        let is_read_elsewhere = self
            .users(name, everything)
            .filter(is_outside_webs)
            .any(|at| self.statements[at].body.iter().any(|it| it.reads(name)));
        let needs_last_value = self.live.contains(name) || is_read_elsewhere;
        // From the back, since each web may add a statement after itself.
        for web in webs.into_iter().rev() {
            let around = self.loop_around(&web.statements, web.depth);
            let writes = |surely: bool| self.written_in_iteration(name, web.statements.clone(), web.depth, surely);
            let (all, sure) = (writes(false), writes(true));
            let repeated = overwritten(&all, &around, web.private_from);
            let is_scratch = self.arrays[name].rank() == 0
                || self.statements[web.statements.clone()].iter().flat_map(|it| &it.body).any(|stmt| stmt.reads(name));
            if !is_scratch || repeated.is_empty() || (needs_last_value && !all.is_subset(&sure)) {
                continue;
            }
            let private = fresh_name(&format!("{name}_private"), |name| self.arrays.contains_key(name));
            self.expand(name, &private, web.statements.clone(), web.depth);
            if needs_last_value {
                let copy_out = self.copy_out(name, &private, around, all.subtract(&repeated).coalesce().to_cond());
                self.statements.insert(web.statements.end, copy_out);
            }
        }
    }

    /// A statement without a body, directly in the `depth` outermost loops of `statements`.
    fn loop_around(&self, statements: &Range<usize>, depth: usize) -> Statement {
        let last = &self.statements[statements.end - 1];
        let (counters, serials) = (last.counters[..depth].to_vec(), last.serials[..depth].to_vec());
        Statement { counters, serials, domain: Cond::TRUE, body: Vec::new(), ..last.clone() }
    }

    /// The loops at `depth` among `statements` that use `name`.
    fn loops_using(&self, name: &str, statements: Range<usize>, depth: usize) -> Vec<Range<usize>> {
        let serial = |at: usize| self.statements[at].serials.get(depth);
        let mut loops: Vec<Range<usize>> = Vec::new();
        for at in statements.filter(|at| serial(*at).is_some()) {
            match loops.last_mut() {
                Some(last) if serial(last.start) == serial(at) => last.end = at + 1,
                _ => loops.push(at..at + 1),
            }
        }
        loops.retain(|body| self.users(name, body.clone()).next().is_some());
        loops
    }

    fn find_webs(&self, name: &str, statements: Range<usize>, depth: usize, webs: &mut Vec<Web>) {
        for body in self.loops_using(name, statements, depth) {
            if self.is_private(name, &body, depth + 1) {
                self.innermost_webs(name, Web { statements: body, depth: depth + 1, private_from: depth }, webs);
            } else {
                self.find_webs(name, body, depth + 1, webs);
            }
        }
    }

    fn innermost_webs(&self, name: &str, web: Web, webs: &mut Vec<Web>) {
        let inner = self.loops_using(name, web.statements.clone(), web.depth);
        let all_inside = self.users(name, web.statements.clone()).all(|at| inner.iter().any(|body| body.contains(&at)));
        if all_inside && inner.iter().all(|body| self.is_private(name, body, web.depth + 1)) {
            inner.into_iter().for_each(|statements| {
                self.innermost_webs(name, Web { statements, depth: web.depth + 1, ..web }, webs)
            });
        } else {
            webs.push(web);
        }
    }

    /// Copies of an array cost memory, so it counts as private only where that could free the loop.
    fn is_private(&self, name: &str, body: &Range<usize>, depth: usize) -> bool {
        let is_carried_on = |other: &Name| {
            let around = self.loop_around(body, depth);
            self.has_exposed_read(other, body.clone(), depth)
                && !overwritten(&self.written_in_iteration(other, body.clone(), depth, false), &around, depth - 1)
                    .is_empty()
        };
        let references = self.statements[body.clone()].iter().flat_map(Statement::references);
        let others: Names =
            references.filter(|it| it.writes && it.access.array != name).map(|it| it.access.array).collect();
        !self.has_exposed_read(name, body.clone(), depth)
            && (self.arrays[name].rank() == 0
                || !others.iter().filter(|it| self.arrays[*it].is_outside()).any(is_carried_on))
    }

    /// Makes `statements` use the temporary `private` for `name`, with the `depth` outermost counters as subscripts.
    fn expand(&mut self, name: &Name, private: &Name, statements: Range<usize>, depth: usize) {
        let original = self.arrays[name].clone();
        let limits = original.limits.iter().map(|(at, limits)| (at + depth, limits.clone())).collect();
        let strides = vec![Index::default(); depth + original.rank()];
        self.arrays.insert(
            private.clone(),
            Array { name: private.clone(), strides, limits, storage: Storage::Temporary, ..original },
        );
        for Statement { counters, body, .. } in &mut self.statements[statements] {
            for_each_access(body, &mut |access| {
                if access.array == *name {
                    access.array = private.clone();
                    access
                        .subscripts
                        .splice(0..0, counters[..depth].iter().map(|counter| Expr::index(Index::var(counter))));
                }
            });
        }
    }

    /// The statement that copies the elements `last`, of the iterations in which they get their last value, to `name`.
    fn copy_out(&self, name: &Name, private: &Name, mut statement: Statement, last: Cond) -> Statement {
        let (array, depth) = (&self.arrays[name], statement.counters.len());
        let mut renaming = crate::math::Substitution::new();
        for element in element_names(array.rank()) {
            let counter = fresh_name("at", |name| statement.counters.iter().any(|it| it == name) || self.is_size(name));
            renaming.insert(element, Index::var(&counter));
            statement.counters.push(counter);
            let highest = self.statements.iter().chain([&statement]).flat_map(|it| &it.serials).max();
            statement.serials.push(highest.map_or(0, |serial| serial + 1));
        }
        let access = |name: &str, from: usize| {
            Access::new(name, statement.counters[from..].iter().map(|it| Index::var(it)), array.element)
        };
        let body = vec![Stmt::assign(access(name, depth), Expr::Load(access(private, 0)))];
        Statement { domain: last.substitute(&renaming), body, ..statement }
    }
}
