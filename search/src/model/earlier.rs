//! What a run on another device or size says about each point: its own time where it has one, else a prediction.

use super::encoding::Channel;
use super::process::{Inputs, Kernel, Posterior};
use super::{Scale, merit, representatives};
use crate::domain::{Domain, Point, Random};
use nalgebra::DVector;
use rustc_hash::FxHashMap;

/// How many of its fastest points are candidates for each proposal.
const LEADERS: usize = 300;

pub struct Precedent {
    merits: FxHashMap<Point, f64>,
    pub leaders: Vec<Point>,
    pub kernel: Kernel,
    posterior: Posterior,
    scale: Scale,
}

fn inputs(channels: &[Channel], points: &[&Point]) -> Inputs {
    Inputs::from_fn(points.len(), channels.len(), |row, channel| channels[channel].at(points[row]))
}

impl Precedent {
    /// `ranked` has the fastest first. `None` if nothing in it was timed.
    pub fn new(
        domain: &dyn Domain,
        channels: &[Channel],
        mut kernel: Kernel,
        ranked: &[(Point, Option<f64>)],
        random: &mut Random,
    ) -> Option<Precedent> {
        let best = ranked.first()?.1?;
        let all: Vec<(Point, f64)> =
            ranked.iter().map(|(point, seconds)| (domain.canonical(point), merit(*seconds, best))).collect();
        let (points, merits): (Vec<&Point>, Vec<f64>) =
            representatives(all.iter().collect(), random).into_iter().map(|(point, merit)| (point, *merit)).unzip();
        let (inputs, merits) = (inputs(channels, &points), DVector::from(merits));
        let scale = Scale::of(&merits);
        let targets = merits.map(|merit| scale.standardise(merit));
        kernel.fit(&inputs, &targets);
        let leaders = ranked.iter().map(|(point, _)| point).filter(|point| domain.allows(point));
        Some(Precedent {
            posterior: kernel.given(inputs, &targets)?,
            leaders: leaders.take(LEADERS).cloned().collect(),
            merits: all.into_iter().rev().collect(),
            kernel,
            scale,
        })
    }

    /// `points` are canonical.
    pub fn merits(&self, channels: &[Channel], points: &[Point]) -> Vec<f64> {
        let unknown: Vec<&Point> = points.iter().filter(|point| !self.merits.contains_key(*point)).collect();
        let predicted = self.posterior.predict(&inputs(channels, &unknown));
        let mut predicted = predicted.into_iter().map(|(mean, _)| self.scale.restore(mean));
        points.iter().filter_map(|point| self.merits.get(point).copied().or_else(|| predicted.next())).collect()
    }
}
