//! In which direction pairs of instances run along each loop around them, one loop after the other.
//!
//! A plan asks much the same after each step, and so does the next candidate of a search, so answers are remembered.

use super::{Model, primed};
use crate::isl::Set;
use crate::math::{Cond, Index, Name};
use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

const MAX_REMEMBERED: usize = 1 << 13;

/// By some loops and an order: whether a pair is equal in all of them but the last, and in that order there.
type Answers = Rc<RefCell<BTreeMap<(Vec<Name>, Ordering), bool>>>;

#[derive(Default)]
pub struct Remembered(RefCell<BTreeMap<Cond, Answers>>);

/// Those of some pairs that are in the same iteration of the loops passed so far.
pub struct Directions {
    pairs: Cond,
    passed: Vec<Name>,
    answers: Answers,
    /// Made only when an answer is missing, with the number of passed loops that it reflects.
    set: Option<(Set, usize)>,
}

impl Model {
    /// `pairs` is over the loops of a source and the primed loops of a sink.
    pub fn directions(&self, pairs: Cond) -> Directions {
        let mut remembered = self.directions.0.borrow_mut();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        Directions {
            answers: remembered.entry(pairs.clone()).or_default().clone(),
            pairs,
            passed: Vec::new(),
            set: None,
        }
    }
}

/// Holds where the source's value of the loop is in this `order` to the sink's.
fn in_order(name: &str, order: Ordering) -> Cond {
    let (source, sink) = (Index::var(name), Index::var(&primed(name)));
    match order {
        Ordering::Less => Cond::less(source, sink),
        Ordering::Equal => Cond::equal(source, sink),
        Ordering::Greater => Cond::less(sink, source),
    }
}

impl Directions {
    pub fn set(&mut self) -> Set {
        let (set, done) = self.set.take().unwrap_or_else(|| (Set::new(&self.pairs.with_named_quotients()), 0));
        let set = self.passed[done..].iter().fold(set, |set, name| set.and(&in_order(name, Ordering::Equal)));
        self.set.insert((set, self.passed.len())).0.clone()
    }

    /// The pairs whose source is in this `order` to their sink along the next loop, `name`.
    pub fn with(&mut self, name: &Name, order: Ordering) -> Set {
        self.set().and(&in_order(name, order))
    }

    /// Whether there are any such pairs. For `Equal`, where there mostly are, it only says whether there may be.
    pub fn has(&mut self, name: &Name, order: Ordering) -> bool {
        let question = ([&self.passed[..], std::slice::from_ref(name)].concat(), order);
        let known = self.answers.borrow().get(&question).copied();
        let answer = known.unwrap_or_else(|| {
            let pairs = self.with(name, order);
            !pairs.is_clearly_empty() && (order == Ordering::Equal || !pairs.is_empty())
        });
        self.answers.borrow_mut().insert(question, answer);
        answer
    }

    /// Goes inside the next loop. Returns whether any pairs may be left.
    pub fn pass(&mut self, name: &Name) -> bool {
        let are_left = self.has(name, Ordering::Equal);
        self.passed.push(name.clone());
        are_left
    }
}
