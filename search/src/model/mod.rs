//! The default strategy: a Gaussian process predicts each point's speed, and the point with the greatest expected
//! improvement is next. The process sees a bounded sample of the trials, so a proposal's cost does not grow.

mod earlier;
mod encoding;
mod facts;
mod process;

use crate::Proposer;
use crate::domain::{Domain, Point, Random, mutate};
use crate::history::{History, Observation};
use earlier::Precedent;
use encoding::{Channel, Kind};
use facts::{Estimates, MAX_FACTS};
use nalgebra::DVector;
use process::{Inputs, Kernel, Posterior};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rustc_hash::FxHashSet;

/// The most trials that the process is given.
const SAMPLE: usize = 192;
/// The trials before the model is asked, where there is neither a start nor an earlier run.
const RANDOM_STARTS: usize = 5;
/// The kernel is fitted again when the trials have grown by this factor.
const GROWTH: f64 = 1.15;
/// A gain of less than this share of the best speed is none.
const MARGIN: f64 = 0.01;
/// Proposals take these turns. A factor multiplies the uncertainty, since tuning spaces are rougher than the process
/// believes, and `None` looks only around the two fastest points.
const TURNS: [Option<f64>; 3] = [None, Some(2.0), Some(3.0)];
/// The starts of a space are informed guesses, so more is to be gained near them.
const GUIDED_TURNS: [Option<f64>; 3] = [None, None, Some(2.0)];
/// So the promise of a point there is discounted by its distance from the best. The discount has halved its exponent
/// after this many trials, and fades from then on.
const GUIDED_TRIALS: f64 = 25.0;
/// How many points each round of a proposal scores, and how many are kept for the next.
const CANDIDATES: usize = 128;
const RUNNERS_UP: usize = 32;
const ROUNDS: usize = 3;
/// Keeps a few trials of about the same speed from saying that all points are alike.
const PRIOR_SPREAD: f64 = 0.09;
/// The spread of an earlier run's merits that it takes to halve the belief that they hold here too.
const DOUBT: f64 = 0.3;
/// After this many points with known code the model has run out of ideas. Ever larger changes to the best point
/// take over until one is new.
const MAX_REPEATS_IN_A_ROW: usize = 4;

pub struct Model {
    channels: Vec<Channel>,
    kernel: Kernel,
    estimates: Estimates,
    earlier: Option<Precedent>,
    has_starts: bool,
    /// How many trials had been told when the kernel was last fitted.
    fitted_at: usize,
    /// The best candidates of the last proposal, which are likely to be good again.
    runners_up: Vec<Point>,
}

/// What is modelled: the speed as a share of the best, and 0 for a failure. Slow points are then all alike, and the
/// process spends its freedom on the fast ones.
fn merit(seconds: Option<f64>, best: f64) -> f64 {
    seconds.map_or(0.0, |seconds| best.max(1e-12) / seconds.max(1e-12))
}

/// At most [`SAMPLE`] of `ranked`: the fastest, and others at random.
fn representatives<T>(mut ranked: Vec<T>, random: &mut Random) -> Vec<T> {
    if ranked.len() > SAMPLE {
        ranked[SAMPLE / 3..].shuffle(random);
        ranked.truncate(SAMPLE);
    }
    ranked
}

#[derive(Clone, Copy)]
struct Scale {
    mean: f64,
    deviation: f64,
}

impl Scale {
    fn of(values: &DVector<f64>) -> Scale {
        Scale { mean: values.mean(), deviation: (values.variance() + PRIOR_SPREAD / values.len() as f64).sqrt() }
    }

    fn standardise(self, value: f64) -> f64 {
        (value - self.mean) / self.deviation
    }

    fn restore(self, value: f64) -> f64 {
        self.mean + value * self.deviation
    }
}

/// The process after the trials so far. It models what is left of the merit once `trust` times the earlier run's
/// is taken off.
struct Belief {
    posterior: Posterior,
    scale: Scale,
    trust: f64,
    best: f64,
}

fn expected_improvement(gain: f64, deviation: f64) -> f64 {
    let z = gain / deviation;
    gain * libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
        + deviation * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

impl Model {
    /// `earlier` has the fastest first.
    pub fn new(domain: &dyn Domain, has_starts: bool, earlier: &[(Point, Option<f64>)], random: &mut Random) -> Model {
        let channels = encoding::channels(domain.parameters());
        let varied = domain.parameters().iter().filter(|parameter| parameter.values.len() > 1).count();
        // Before any data, points are expected to be alike as long as they differ in few of the parameters.
        let unit = 0.7 / varied.max(4) as f64;
        let weight = |channel: &Channel| match channel.kind {
            Kind::Scale => unit * 2.0,
            Kind::Choice => unit * 0.5,
            Kind::Identity => unit * 0.05,
            Kind::Trait => unit,
        };
        let own = || channels.iter().map(weight);
        let earlier = Precedent::new(domain, &channels, Kernel::new(own()), earlier, random);
        let mut kernel = Kernel::new(own().chain([unit * 3.0; MAX_FACTS]).chain([0.3]));
        earlier.iter().for_each(|earlier| kernel.adopt(&earlier.kernel));
        Model {
            channels,
            kernel,
            estimates: Estimates::default(),
            earlier,
            has_starts,
            fitted_at: 0,
            runners_up: Vec::new(),
        }
    }

    /// The channels of canonical points. The last is the earlier run's merit, which is also returned.
    fn encode(&self, points: &[Point]) -> (Inputs, Vec<f64>) {
        let earlier = self.earlier.as_ref().map_or(vec![0.0; points.len()], |it| it.merits(&self.channels, points));
        let row = |(point, earlier)| {
            let (own, earlier): (_, &f64) = (self.channels.iter().map(move |channel| channel.at(point)), earlier);
            own.chain(self.estimates.at(&self.channels, point)).chain([*earlier as f32])
        };
        let width = self.channels.len() + MAX_FACTS + 1;
        (Inputs::from_row_iterator(points.len(), width, points.iter().zip(&earlier).flat_map(row)), earlier)
    }

    fn believe(&mut self, history: &History, random: &mut Random) -> Option<Belief> {
        let (domain, told) = (history.domain, history.told.len());
        let sample = representatives(history.ranked().collect(), random);
        let data: Vec<(Point, &Observation)> = sample.iter().map(|(point, it)| (domain.canonical(point), it)).collect();
        let fastest = data.first()?.1.seconds?;
        let is_stale = told as f64 >= self.fitted_at as f64 * GROWTH;
        if is_stale {
            self.estimates = Estimates::fit(&self.channels, &data);
        }
        let pending = history.pending.iter().map(|point| domain.canonical(point));
        let (inputs, earlier) = self.encode(&data.iter().map(|it| it.0.clone()).chain(pending).collect::<Vec<_>>());
        let merits = DVector::from_iterator(data.len(), data.iter().map(|(_, it)| merit(it.seconds, fastest)));
        let earlier = DVector::from_column_slice(&earlier[..data.len()]);
        let centred = earlier.add_scalar(-earlier.mean());
        let trust = (centred.dot(&merits) + DOUBT) / (centred.norm_squared() + DOUBT);
        let rest = merits - &earlier * trust;
        let scale = Scale::of(&rest);
        let targets = rest.map(|it| scale.standardise(it));
        if is_stale {
            self.kernel.fit(&inputs.rows(0, data.len()).into_owned(), &targets);
            self.fitted_at = told;
        }
        let posterior = self.kernel.given(inputs, &targets)?;
        let best = (posterior.smoothed.map(|it| scale.restore(it)) + earlier * trust).max();
        Some(Belief { posterior, scale, trust, best })
    }

    /// How unlikely it is that an informed guess misses by so much. A step in a size is likelier than another choice.
    fn distance(&self, from: &Point, to: &Point) -> f64 {
        let along = |channel: &Channel| {
            let apart = f64::from((channel.at(from) - channel.at(to)).abs().min(1.0));
            match channel.kind {
                Kind::Scale => 3.0 * apart,
                Kind::Choice => 2.0 * apart,
                Kind::Identity => 0.3 * apart,
                Kind::Trait => 0.0,
            }
        };
        self.channels.iter().map(along).sum()
    }

    fn scores(&self, belief: &Belief, daring: f64, points: &[Point]) -> Vec<f64> {
        let (inputs, earlier) = self.encode(points);
        let score = |((mean, deviation), earlier): ((f64, f64), f64)| {
            let merit = belief.scale.restore(mean) + belief.trust * earlier;
            expected_improvement(merit - belief.best - MARGIN, daring * deviation * belief.scale.deviation)
        };
        belief.posterior.predict(&inputs).into_iter().zip(earlier).map(score).collect()
    }
}

impl Proposer for Model {
    /// Scores random points and neighbours of the fastest, and then climbs from those that score best.
    fn propose(&mut self, history: &History, random: &mut Random) -> Option<Point> {
        let is_repeat = |(_, observation): &&(Point, Observation)| observation.is_repeat;
        let (domain, repeats) = (history.domain, history.told.iter().rev().take_while(is_repeat).count());
        let turn = history.told.len() - history.told.iter().filter(is_repeat).count() + history.pending.len();
        if self.earlier.is_none() && !self.has_starts && turn < RANDOM_STARTS {
            return None;
        } else if repeats >= MAX_REPEATS_IN_A_ROW {
            let (best, changes) = (&history.ranked().next()?.0, repeats / 2);
            return mutate(domain, best, changes, random).filter(|it| changes < best.len() && history.is_new(it));
        }
        let warm = self.earlier.iter().flat_map(|earlier| &earlier.leaders);
        let mut candidates: Vec<Point> = warm.cloned().collect();
        let Some(belief) = self.believe(history, random) else {
            return candidates.into_iter().find(|point| history.is_new(point));
        };
        let daring = if self.has_starts { GUIDED_TURNS } else { TURNS }[turn % TURNS.len()];
        let is_local = daring.is_none();
        if !is_local {
            candidates.append(&mut self.runners_up);
            candidates.extend((0..CANDIDATES).map_while(|_| domain.draw(random)));
        }
        let (leaders, rounds) = if is_local { (2, 1) } else { (5, ROUNDS) };
        let mut parents: Vec<Point> = history.ranked().take(leaders).map(|(point, _)| point.clone()).collect();
        let best = domain.canonical(parents.first()?);
        let guidance = if self.has_starts { GUIDED_TRIALS / (GUIDED_TRIALS + turn as f64) } else { 0.0 };
        let (mut scored, mut known) = (Vec::<(f64, Point)>::new(), FxHashSet::default());
        for _ in 0..rounds {
            candidates.extend((0..CANDIDATES).filter_map(|_| {
                let parent = random.random_range(0..parents.len().max(1));
                let changes = *[1, 1, 1, 2, 2, 3].choose(random)?;
                mutate(domain, parents.get(parent / random.random_range(1..=2))?, changes, random)
            }));
            let keyed = candidates.drain(..).map(|point| (domain.canonical(&point), point));
            let (keys, points): (Vec<Point>, Vec<Point>) =
                keyed.filter(|(key, _)| !history.has_seen(key) && known.insert(key.clone())).unzip();
            let scores = self.scores(&belief, daring.unwrap_or(1.0), &keys).into_iter().zip(&keys);
            scored.extend(scores.map(|(score, key)| score * (-guidance * self.distance(&best, key)).exp()).zip(points));
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            scored.truncate(RUNNERS_UP);
            parents = scored.iter().take(RUNNERS_UP / 4).map(|(_, point)| point.clone()).collect();
        }
        self.runners_up = scored.into_iter().map(|(_, point)| point).collect();
        self.runners_up.first().cloned()
    }
}
