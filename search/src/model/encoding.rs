//! Turns a point into numbers, called channels, from the values of its parameters alone.
//!
//! Two points are apart in a channel by the square of their difference, but by at most 1. So a channel with values
//! from 0 to 1 is a scale, and one with whole numbers only tells equal from unequal.

use crate::domain::{Parameter, Point};

use serde_json::Value;

/// The parts of a list beyond this many get no channels of their own.
const MAX_ITEMS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scale,
    /// The only channel of its parameter.
    Choice,
    /// What is special to one value, beyond its place on a scale.
    Identity,
    Trait,
}

pub struct Channel {
    pub parameter: usize,
    pub kind: Kind,
    /// For each value of the parameter.
    pub levels: Vec<f32>,
}

impl Channel {
    pub fn at(&self, point: &Point) -> f32 {
        self.levels[point[self.parameter]]
    }
}

pub fn channels(parameters: &[Parameter]) -> Vec<Channel> {
    let mut all = Vec::new();
    for (parameter, Parameter { values, .. }) in parameters.iter().enumerate().filter(|(_, it)| it.values.len() > 1) {
        let mut own = if values.len() > 2 { describe(values) } else { Vec::new() };
        own.retain(|(_, levels)| levels.iter().any(|level| *level != levels[0]));
        let kind = if own.is_empty() { Kind::Choice } else { Kind::Identity };
        own.push((kind, (0..values.len()).map(|at| at as f32).collect()));
        all.extend(own.into_iter().map(|(kind, levels)| Channel { parameter, kind, levels }));
    }
    all
}

fn describe(values: &[Value]) -> Vec<(Kind, Vec<f32>)> {
    if let Some(numbers) = values.iter().map(Value::as_f64).collect::<Option<Vec<f64>>>() {
        return of_numbers(&numbers);
    }
    let Some(lists) = values.iter().map(Value::as_array).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let first = lists[0];
    let positions = |item| lists.iter().map(|list| Some(list.iter().position(|it| it == item)? as f64)).collect();
    let as_permutations: Option<Vec<Vec<f64>>> = first.iter().take(MAX_ITEMS).map(positions).collect();
    if let Some(positions) = as_permutations.filter(|_| lists.iter().all(|list| list.len() == first.len())) {
        // Of an order of loops, the ends matter most.
        let end = |end: usize| {
            let item_there = |list: &&Vec<Value>| first.iter().position(|item| Some(item) == list.get(end));
            (Kind::Choice, lists.iter().map(|list| item_there(list).unwrap_or(0) as f32).collect())
        };
        let ends = [0, first.len().saturating_sub(1)].map(end);
        return positions.iter().map(|positions| (Kind::Scale, spread(positions))).chain(ends).collect();
    }
    let column = |at: usize| lists.iter().map(|list| list.get(at).cloned().unwrap_or_default()).collect::<Vec<_>>();
    let mut all: Vec<_> = (0..first.len().min(MAX_ITEMS)).flat_map(|at| describe(&column(at))).collect();
    let products: Option<Vec<f64>> = lists.iter().map(|list| list.iter().map(Value::as_f64).product()).collect();
    all.extend(products.iter().flat_map(|products| of_numbers(products)));
    all
}

fn of_numbers(numbers: &[f64]) -> Vec<(Kind, Vec<f32>)> {
    let least = numbers.iter().map(|it| it.abs()).filter(|it| *it > 0.0).fold(f64::MAX, f64::min);
    let logarithm = |it: &f64| if *it == 0.0 { 0.0 } else { it.signum() * (1.0 + (it.abs() / least).log2()) };
    let is_power_of_two = |it: &f64| f32::from(it.log2().fract() == 0.0);
    let mut all = vec![
        (Kind::Scale, spread(&numbers.iter().map(logarithm).collect::<Vec<_>>())),
        (Kind::Trait, numbers.iter().map(is_power_of_two).collect()),
    ];
    if all[1].1.contains(&0.0) {
        // How often 2 divides a size decides its alignment with vectors, warps and cache lines.
        let twos: Vec<f64> = numbers.iter().map(|it| f64::from((*it as u64).trailing_zeros() % u64::BITS)).collect();
        all.push((Kind::Trait, spread(&twos)));
    }
    all
}

/// `numbers`, stretched to run from 0 to 1.
fn spread(numbers: &[f64]) -> Vec<f32> {
    let (low, high) = numbers.iter().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
    numbers.iter().map(|it| ((it - low) / (high - low).max(1e-12)) as f32).collect()
}
