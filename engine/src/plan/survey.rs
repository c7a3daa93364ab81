//! What each nest of a region gets and why, for `tune inspect` and the automatic space.

use super::keys::{Keys, Parameter, Readings};
use super::planner::Unfit;
use super::scheme::{Rank, Scheme};
use super::shape::Shape;
use crate::model::Model;
use crate::recipe::Step;
use serde::Serialize;
use std::collections::BTreeMap;

/// The nests that have one main statement. There are several if its outer loops stay around a nest of their own.
#[derive(Clone, Serialize)]
pub struct NestSurvey {
    /// That of the main statement.
    pub name: String,
    pub line: usize,
    /// What it computes, in words.
    pub description: Option<String>,
    /// The scheme of the first guess. There is none if only its outer loops get steps.
    pub scheme: Option<&'static str>,
    /// False if it is a nest only when another has another scheme than its first guess.
    pub is_in_first_guess: bool,
    pub offers: Vec<Offer>,
    /// Why each other scheme does not apply.
    pub misses: Vec<(&'static str, &'static str)>,
    /// The loops around the main statement, but for those that are short at any size.
    #[serde(skip)]
    pub long_loops: usize,
    /// It reads no element but the one that it writes.
    #[serde(skip)]
    pub only_fills: bool,
}

/// Some parameters, and when they count.
#[derive(Clone, Serialize)]
pub struct Offer {
    /// They count when the nest has this scheme. `None` is for those that divide it and thread its outer loops.
    pub scheme: Option<&'static str>,
    /// The scheme is what the nest gets when no special one is named.
    #[serde(skip)]
    pub is_general: bool,
    /// The scheme is never the first guess.
    #[serde(skip)]
    pub is_on_request: bool,
    /// They do not count when one of these nests has the scheme beside it.
    pub unless: Vec<(String, &'static str)>,
    pub parameters: Vec<Parameter>,
    /// What the scheme does at its first guess.
    pub steps: Vec<Step>,
}

/// A survey in the making.
#[derive(Clone, Default)]
pub struct Notes {
    /// By main statement.
    nests: BTreeMap<usize, NestSurvey>,
    /// The parameters of each offer are still being read.
    offers: Vec<(usize, Offer, Readings)>,
    place: Place,
}

/// How the nest at hand was reached.
#[derive(Clone, Default)]
pub struct Place {
    /// The special schemes that were passed over on the way.
    unless: Vec<(String, &'static str)>,
    /// One of them is a first guess.
    is_alternative: bool,
}

impl Notes {
    /// `keys` are those that divide the nest and thread its outer loops.
    pub fn enter(&mut self, model: &Model, shape: &Shape, keys: &Keys) {
        let (statement, is_in_first_guess) = (&model.statements[shape.leaf.statement], !self.place.is_alternative);
        self.nests.entry(shape.leaf.statement).or_insert_with(|| NestSurvey {
            name: statement.name.clone(),
            line: statement.line,
            description: None,
            scheme: None,
            is_in_first_guess,
            offers: Vec::new(),
            misses: Vec::new(),
            long_loops: shape.leaf.loops.iter().filter(|each| !shape.is_short(&each.name)).count(),
            only_fills: shape.accumulators.is_empty() && shape.accesses.iter().all(|(_, is_written)| *is_written),
        });
        self.offer(shape.leaf.statement, None, keys.readings.clone(), &[]);
    }

    pub fn applies(&mut self, statement: usize, scheme: &'static Scheme, readings: Readings, steps: &[Step]) {
        self.offer(statement, Some(scheme), readings, steps);
    }

    /// `scheme` is the first that applies to a nest of `statement`, which `words` describe.
    pub fn guesses(&mut self, statement: usize, scheme: &'static Scheme, words: String) {
        self.nest(statement).description.get_or_insert(words);
        if !self.place.is_alternative {
            self.nest(statement).scheme.get_or_insert(scheme.name);
        }
    }

    pub fn rejects(&mut self, statement: usize, scheme: &'static Scheme, Unfit(reason): Unfit) {
        let misses = &mut self.nest(statement).misses;
        if misses.iter().all(|(name, _)| *name != scheme.name) {
            misses.push((scheme.name, reason));
        }
    }

    /// What is noted from now on holds only when `statement` has none of `schemes`. Returns what [`Notes::end_unless`]
    /// needs.
    pub fn begin_unless(&mut self, statement: usize, schemes: &[&'static str], has_first_guess: bool) -> Place {
        let (outer, name) = (self.place.clone(), self.nest(statement).name.clone());
        self.place.unless.extend(schemes.iter().map(|scheme| (name.clone(), *scheme)));
        self.place.is_alternative |= has_first_guess;
        outer
    }

    pub fn end_unless(&mut self, outer: Place) {
        self.place = outer;
    }

    fn nest(&mut self, statement: usize) -> &mut NestSurvey {
        self.nests.get_mut(&statement).expect("a nest is entered before it is offered to schemes")
    }

    fn offer(&mut self, statement: usize, scheme: Option<&'static Scheme>, readings: Readings, steps: &[Step]) {
        let offer = Offer {
            scheme: scheme.map(|it| it.name),
            is_general: scheme.is_some_and(Scheme::is_general),
            is_on_request: scheme.is_some_and(|it| matches!(it.rank, Rank::OnRequest(_))),
            unless: self.place.unless.clone(),
            parameters: Vec::new(),
            steps: steps.to_vec(),
        };
        self.offers.push((statement, offer, readings));
    }

    pub fn finish(&self) -> Vec<NestSurvey> {
        let mut nests = self.nests.clone();
        for (statement, offer, readings) in &self.offers {
            let Some(nest) = nests.get_mut(statement) else { continue };
            nest.misses.retain(|(name, _)| Some(*name) != offer.scheme);
            let is_same = |known: &Offer| known.scheme == offer.scheme && known.unless == offer.unless;
            let at = nest.offers.iter().position(is_same).unwrap_or_else(|| {
                nest.offers.push(offer.clone());
                nest.offers.len() - 1
            });
            let parameters = &mut nest.offers[at].parameters;
            for parameter in readings.borrow().iter() {
                if parameters.iter().all(|known| known.key != parameter.key) {
                    parameters.push(parameter.clone());
                }
            }
        }
        for nest in nests.values_mut() {
            nest.offers.retain(|offer| offer.scheme.is_some() || !offer.parameters.is_empty());
        }
        nests.into_values().collect()
    }
}
