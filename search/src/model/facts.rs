//! Facts about a candidate are known only once it is built, so they are predicted for the points not yet tried.
//!
//! Footprints, threads and registers are close to products of parameters, so a linear fit of their logarithms does
//! well. Each prediction becomes a channel, in which points with like resources are near.

use super::encoding::{Channel, Kind};
use crate::domain::Point;
use crate::history::Observation;
use nalgebra::{DMatrix, DVector};
use std::collections::BTreeSet;

/// There are always this many channels for facts, and those without one stay at 0.
pub const MAX_FACTS: usize = 6;
const RIDGE: f64 = 0.05;
const MAX_INDICATORS: usize = 8;

/// For each fact, a coefficient for each term.
#[derive(Default)]
pub struct Estimates(Vec<DVector<f64>>);

fn terms(channels: &[Channel], point: &Point) -> DVector<f64> {
    let mut terms = vec![1.0];
    for channel in channels {
        let level = f64::from(channel.at(point));
        match channel.kind {
            Kind::Scale => terms.push(level),
            Kind::Choice => {
                terms.extend((1..channel.levels.len().min(MAX_INDICATORS)).map(|it| f64::from(level == it as f64)))
            }
            Kind::Identity | Kind::Trait => {}
        }
    }
    terms.into()
}

impl Estimates {
    pub fn fit(channels: &[Channel], data: &[(Point, &Observation)]) -> Estimates {
        let names: BTreeSet<&String> = data.iter().flat_map(|(_, observation)| observation.facts.keys()).collect();
        let fit = |name: &String| {
            let known = data.iter().filter_map(|(point, it)| Some((terms(channels, point), it.facts.get(name)?)));
            let (columns, values): (Vec<_>, Vec<f64>) = known.map(|(terms, it)| (terms, it.max(1e-3).ln())).unzip();
            let (design, values) = (DMatrix::from_columns(&columns), DVector::from(values));
            let range = Some(values.max() - values.min()).filter(|range| *range > 0.0)?;
            let normal = &design * design.transpose() + DMatrix::identity(design.nrows(), design.nrows()) * RIDGE;
            Some(normal.cholesky()?.solve(&(design * values.add_scalar(-values.mean()))) / range)
        };
        Estimates(names.into_iter().filter_map(fit).take(MAX_FACTS).collect())
    }

    pub fn at(&self, channels: &[Channel], point: &Point) -> [f32; MAX_FACTS] {
        let terms = (!self.0.is_empty()).then(|| terms(channels, point));
        std::array::from_fn(|at| self.0.get(at).zip(terms.as_ref()).map_or(0.0, |(it, terms)| it.dot(terms) as f32))
    }
}
