//! The private scalars of a model, and what happens to memory while one is alive.

use super::loops;
use crate::ir::{Access, Expr, Reference, Stmt, Storage, for_each_access};
use crate::isl::Set;
use crate::math::{Cond, Index};
use crate::model::{Model, Statement};
use std::ops::Range;

/// A temporary with one element for each iteration of some loops, which only that iteration uses.
pub struct Scalar {
    /// Every use is this one.
    pub access: Access,
    /// The statements that read or write it. The first is one assignment to it, directly in those loops, and runs in
    /// each iteration in which another does.
    pub users: Vec<usize>,
}

pub fn all(model: &Model) -> Vec<Scalar> {
    let temporaries = model.arrays.values().filter(|array| array.storage == Storage::Temporary);
    let mut found: Vec<Scalar> = temporaries.filter_map(|array| Scalar::of(model, &array.name)).collect();
    found.sort_by_key(|scalar| scalar.users[0]);
    found
}

impl Scalar {
    fn of(model: &Model, name: &str) -> Option<Scalar> {
        let is_user = |at: &usize| model.statements[*at].body.iter().any(|it| it.reads(name) || it.writes(name));
        let users: Vec<usize> = (0..model.statements.len()).filter(is_user).collect();
        let first = &model.statements[*users.first()?];
        let (access, value) = first.assignment()?;
        let subscripts = access.affine()?;
        let counts = |(subscript, counter): (&Index, &String)| {
            subscript.coefficient(counter).is_some_and(|factor| factor != 0)
                && first.counters.iter().all(|other| other == counter || !subscript.mentions(other))
        };
        let has_one_each =
            subscripts.len() == first.counters.len() && subscripts.iter().zip(&first.counters).all(counts);
        if access.array != name || value.reads(name) || !has_one_each {
            return None;
        }
        let is_plain_user = |at: &usize| {
            let (user, all) = (&model.statements[*at], model.statements[*at].references());
            user.common_depth(first) == first.counters.len()
                && all.iter().all(|it| it.access.array != name || it.access == *access)
                && all.iter().flat_map(|it| &it.access.subscripts).all(|subscript| !subscript.reads(name))
                && Set::new(&user.domain).implies(&first.domain)
        };
        if users.iter().all(is_plain_user) { Some(Scalar { access: access.clone(), users }) } else { None }
    }

    /// The number of those loops.
    pub fn depth(&self) -> usize {
        self.access.subscripts.len()
    }

    pub fn load(&self) -> Expr {
        Expr::Load(self.access.clone())
    }

    pub fn is_written_by(&self, statement: &Statement) -> bool {
        statement.body.iter().any(|stmt| stmt.writes(&self.access.array))
    }

    /// How often `statement` reads it.
    pub fn reads_in(&self, statement: &Statement) -> usize {
        statement.references().iter().filter(|it| !it.writes && it.access == self.access).count()
    }

    /// The statements that may run after the first user and before some instance of the user `at`, in one iteration.
    pub fn before(&self, model: &Model, at: usize) -> Range<usize> {
        let user = &model.statements[at];
        let end = if user.counters.len() > self.depth() {
            loops::sharing(model, at, self.depth() + 1).end
        } else {
            at + usize::from(user.assignment().is_none())
        };
        self.users[0] + 1..end
    }

    /// Has every user access `other` instead.
    pub fn replace(&self, model: &mut Model, other: &Access) {
        for at in &self.users {
            for_each_access(&mut model.statements[*at].body, &mut |access| {
                if *access == self.access {
                    *access = other.clone();
                }
            });
        }
    }
}

impl Statement {
    /// The target and the value, if it is one assignment.
    pub(super) fn assignment(&self) -> Option<(&Access, &Expr)> {
        match &self.body[..] {
            [Stmt::Assign { target, value, .. }] => Some((target, value)),
            _ => None,
        }
    }

    /// Makes it the assignment of `value` to `target`.
    pub(super) fn assign(&mut self, target: Access, value: Expr) {
        self.body = vec![Stmt::assign(target, value)];
    }

    /// The references that may touch `element` in the iteration whose counters that mentions.
    pub(super) fn references_to(&self, element: &Access) -> Vec<Reference> {
        let may_touch = |own: &Reference| {
            let pairs = own.access.subscripts.iter().zip(&element.subscripts);
            let equal = pairs.filter_map(|(a, b)| Some(Cond::equal(a.as_affine()?.clone(), b.as_affine()?.clone())));
            own.access.array == element.array
                && !Set::new(&(self.domain.clone() & own.when.clone() & Cond::all(equal))).is_empty()
        };
        self.references().into_iter().filter(may_touch).collect()
    }

    /// Whether the two are the same element wherever the statement runs and `when` holds.
    pub(super) fn is_same_element(&self, first: &Access, second: &Access, when: &Cond) -> bool {
        let (Some(own), Some(theirs)) = (first.affine(), second.affine()) else { return false };
        let equal = Cond::all(own.into_iter().zip(theirs).map(|(a, b)| Cond::equal(a, b)));
        first.array == second.array && first.ty == second.ty && Set::new(&self.domain).and(when).implies(&equal)
    }
}

pub fn loads(value: &Expr) -> Vec<Access> {
    let mut found = Vec::new();
    value.for_each(&mut |inner| {
        if let Expr::Load(access) = inner {
            found.push(access.clone());
        }
    });
    found
}

/// Whether none of `statements` may write what `value` reads, in the iteration whose counters that mentions.
pub fn is_unchanged(value: &Expr, statements: &[Statement]) -> bool {
    let is_written = |read: &Access| {
        let mut writers = statements.iter().filter(|it| it.body.iter().any(|stmt| stmt.writes(&read.array)));
        // Fields of different types overlap without having the same subscripts.
        writers.any(|statement| {
            statement.references().iter().any(|it| it.access.array == read.array && it.access.ty != read.ty)
                || statement.references_to(read).iter().any(|it| it.writes)
        })
    };
    !loads(value).iter().any(is_written)
}

/// Whether `value` reads one of the caller's arrays that the nest around the statement `at` writes.
pub fn reads_results(model: &Model, at: usize, value: &Expr) -> bool {
    let nest = &model.statements[loops::sharing(model, at, 1)];
    let is_written = |name: &str| nest.iter().flat_map(|it| &it.body).any(|stmt| stmt.writes(name));
    loads(value)
        .iter()
        .any(|it| it.subscripts.len() > 1 && model.arrays[&it.array].is_outside() && is_written(&it.array))
}
