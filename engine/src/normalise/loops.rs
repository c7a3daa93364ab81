//! The loops of a model, which has them only as the serials that neighbouring statements share.

use crate::ir::{Array, Expr, Storage, for_each_access};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names, Substitution, fresh_name};
use crate::model::{Model, Statement};
use std::ops::Range;

#[derive(Clone)]
pub struct Loop {
    pub statements: Range<usize>,
    /// How many loops are around it.
    pub depth: usize,
    pub counter: Name,
}

/// Each loop comes before those inside it.
pub fn all(model: &Model) -> Vec<Loop> {
    let (statements, mut found) = (&model.statements, Vec::new());
    for (start, first) in statements.iter().enumerate() {
        let continued = if start == 0 { 0 } else { first.common_depth(&statements[start - 1]) };
        for depth in continued..first.counters.len() {
            let length = statements[start..].iter().take_while(|it| it.common_depth(first) > depth).count();
            found.push(Loop { statements: start..start + length, depth, counter: first.counters[depth].clone() });
        }
    }
    found
}

/// The statements that share at least `depth` loops with the one at `at`.
pub fn sharing(model: &Model, at: usize, depth: usize) -> Range<usize> {
    let shares = |other: &&Statement| other.common_depth(&model.statements[at]) >= depth;
    let (before, after) = model.statements.split_at(at);
    at - before.iter().rev().take_while(shares).count()..at + after.iter().take_while(shares).count()
}

/// The loops around the deepest statement of the nest that has the one at `at`.
pub fn nest_depth(model: &Model, at: usize) -> usize {
    model.statements[sharing(model, at, 1)].iter().map(|it| it.counters.len()).max().unwrap_or(0)
}

/// It and all above it are free.
pub fn unused_serial(model: &Model) -> usize {
    model.statements.iter().flat_map(|statement| &statement.serials).max().map_or(0, |serial| serial + 1)
}

/// Numbers the loops from 1. Statements that are no neighbours then share no serial.
pub fn renumber(statements: &mut [Statement]) {
    let (old, mut count) = (statements.to_vec(), 0);
    for at in 0..old.len() {
        let shared = if at == 0 { 0 } else { old[at].common_depth(&old[at - 1]) };
        let added = old[at].serials.len() - shared;
        let kept = statements[at.saturating_sub(1)].serials[..shared].to_vec();
        statements[at].serials = kept.into_iter().chain(count + 1..=count + added).collect();
        count += added;
    }
}

impl Loop {
    pub fn body<'a>(&self, model: &'a Model) -> &'a [Statement] {
        &model.statements[self.statements.clone()]
    }

    pub fn var(&self) -> Index {
        Index::var(&self.counter)
    }

    /// The counter as `value`.
    pub fn at(&self, value: Index) -> Substitution {
        Substitution::from([(self.counter.clone(), value)])
    }

    /// The values of the counter, and of those around it, at which some statement runs.
    pub fn values(&self, model: &Model) -> Set {
        Set::union_of(self.body(model).iter().map(|it| Set::new(&it.domain).exists(&it.counters[self.depth + 1..])))
    }

    /// The temporaries that only this loop uses, and of which each iteration has its own.
    pub fn private_temporaries(&self, model: &Model) -> Names {
        let (mut private, mut shared) = (Names::new(), Names::new());
        for (at, statement) in model.statements.iter().enumerate() {
            for access in statement.references().into_iter().map(|it| it.access) {
                let is_private = model.arrays[&access.array].storage == Storage::Temporary
                    && self.statements.contains(&at)
                    && access.subscripts.get(self.depth) == Some(&Expr::index(self.var()));
                if is_private { &mut private } else { &mut shared }.insert(access.array);
            }
        }
        &private - &shared
    }
}

/// Makes copies of one loop's statements for a new model, each with loops and private temporaries of its own.
pub struct Copier<'a> {
    original: &'a [Statement],
    replaced: Range<usize>,
    private: Names,
    /// Above any serial so far.
    unused_serial: usize,
    pub model: Model,
}

impl<'a> Copier<'a> {
    pub fn new(model: &'a Model, each: &Loop) -> Self {
        Copier {
            original: each.body(model),
            replaced: each.statements.clone(),
            private: each.private_temporaries(model),
            unused_serial: unused_serial(model),
            model: model.for_other_statements(),
        }
    }

    /// The statements again, in the same `depth` outermost loops and in new ones inside those.
    pub fn copy(&mut self, depth: usize) -> Vec<Statement> {
        let mut statements = self.original.to_vec();
        self.separate(&mut statements, depth);
        for name in self.private.clone() {
            let own = add_array(&mut self.model, &name, |model| model.arrays[&name].clone());
            for statement in &mut statements {
                for_each_access(&mut statement.body, &mut |access| {
                    if access.array == name {
                        access.array = own.clone();
                    }
                });
            }
        }
        statements
    }

    /// Gives `statements` loops of their own inside the `depth` outermost.
    pub fn separate(&mut self, statements: &mut [Statement], depth: usize) {
        let offset = self.unused_serial;
        for serial in statements.iter_mut().flat_map(|statement| &mut statement.serials[depth..]) {
            *serial += offset;
            self.unused_serial = self.unused_serial.max(*serial + 1);
        }
    }

    /// The model with those of `statements` that ever run in the place of the loop.
    pub fn finish(mut self, mut statements: Vec<Statement>) -> Model {
        statements.retain(Statement::can_run);
        self.model.statements.splice(self.replaced, statements);
        self.model
    }
}

/// Adds the array from `make` under a free name like `wanted`, and returns that.
pub fn add_array(model: &mut Model, wanted: &str, make: impl Fn(&Model) -> Array) -> Name {
    let name = fresh_name(wanted, |name| model.arrays.contains_key(name) || model.argument(name).is_some());
    let array = Array { name: name.clone(), ..make(model) };
    model.arrays.insert(name.clone(), array);
    name
}

impl Statement {
    pub(super) fn substitute(&mut self, substitution: &Substitution) {
        self.domain = self.domain.substitute(substitution);
        crate::ir::substitute(&mut self.body, substitution);
    }

    pub(super) fn can_run(&self) -> bool {
        !self.body.is_empty() && !Set::new(&self.domain).is_empty()
    }

    pub(super) fn restrict(&mut self, test: &Cond) {
        self.domain = self.domain.clone() & test.clone();
    }

    /// Takes it out of the loop at `depth`, whose counter it no longer mentions.
    pub(super) fn remove_loop(&mut self, depth: usize) {
        self.counters.remove(depth);
        self.serials.remove(depth);
    }
}
