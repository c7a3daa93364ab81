//! Which parameters matter.
//!
//! A search tries good values together, so the plain mean at a value also credits it with its company. A forest is
//! therefore fitted to the logarithm of the score, and asked what changes when one parameter alone does.

mod forest;
mod levels;

use crate::trials::{Parameter, Trials};
use forest::{Forest, Sample};
pub(crate) use levels::Levels;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng as Random;
use std::rc::Rc;

/// The forest learns from an even sample of this many trials, and an expectation is the mean over so many of those.
const MOST_ROWS: usize = 3000;
const ROWS_TO_AVERAGE: usize = 60;

/// With fewer scores than this, or less of their variance explained, a ranking may be one of noise.
const FEWEST_ROWS: usize = 8;
const LEAST_EXPLAINED: f64 = 0.1;
/// A smaller share is not worth naming.
const LEAST_SHARE: f64 = 0.02;

pub struct Analysis<'a> {
    /// For each parameter that varies, the most important first.
    pub(crate) effects: Vec<Effect<'a>>,
    /// The share of the variance that the forest predicts for trials that it has not seen.
    pub(crate) explained: f64,
}

pub(crate) struct Effect<'a> {
    pub levels: Levels<'a>,
    /// Those that it decides, if they are not all, and their score in each trial.
    pub regions: &'a [String],
    pub scores: Rc<[Option<f64>]>,
    /// Of the importance of all parameters.
    pub share: f64,
    /// For each level, the multiple of the best level's score that the forest expects if nothing else changes.
    pub factors: Vec<Option<f64>>,
}

/// At most `most` of `all`, evenly spaced.
pub(crate) fn evenly<T: Copy>(all: &[T], most: usize) -> Vec<T> {
    let count = all.len().min(most);
    (0..count).map(|at| all[at * (all.len() - 1) / (count - 1).max(1)]).collect()
}

fn least(scores: &[Option<f64>]) -> f64 {
    scores.iter().flatten().copied().reduce(f64::min).unwrap_or(0.0)
}

impl<'a> Analysis<'a> {
    pub fn of(trials: &'a Trials) -> Analysis<'a> {
        let mut analysis = Analysis { effects: Vec::new(), explained: 0.0 };
        if trials.parts.is_empty() {
            analysis.add(trials.parameters.iter(), &[], trials.rows.iter().map(|row| row.score).collect(), 1.0);
        }
        let total: f64 = trials.parts.iter().map(|(_, scores)| least(scores)).sum();
        for (part, scores) in &trials.parts {
            let own = trials.parameters.iter().filter(|parameter| part.parameters.contains(&parameter.name));
            analysis.add(own, &part.regions, scores[..].into(), least(scores) / total);
        }
        let total: f64 = analysis.effects.iter().map(|effect| effect.share).sum();
        analysis.effects.iter_mut().filter(|_| total > 0.0).for_each(|effect| effect.share /= total);
        analysis.effects.sort_by(|a, b| b.share.total_cmp(&a.share));
        analysis
    }

    /// Adds the parameters of regions that take the share `weight` of the best time.
    fn add(
        &mut self,
        parameters: impl Iterator<Item = &'a Parameter>,
        regions: &'a [String],
        scores: Rc<[Option<f64>]>,
        weight: f64,
    ) {
        let rows = evenly(&(0..scores.len()).filter(|at| scores[*at].is_some()).collect::<Vec<_>>(), MOST_ROWS);
        if rows.is_empty() {
            return;
        }
        let varied: Vec<Levels> =
            parameters.map(|it| Levels::of(it, &scores)).filter(|it| it.labels.len() > 1).collect();
        let mut random = Random::seed_from_u64(0);
        // Where a parameter is off it gets a random level, lest it take the credit of the switch that turns it off.
        let factor = |levels: &Levels| {
            let active: Vec<u8> = rows.iter().filter_map(|row| levels.in_trial(*row)).collect();
            let mut any = || active.choose(&mut random).copied().unwrap_or(0);
            rows.iter().map(|row| levels.in_trial(*row).unwrap_or_else(&mut any)).collect()
        };
        let targets = rows.iter().filter_map(|row| Some(scores[*row]?.ln())).collect();
        let sample = Sample { factors: varied.iter().map(factor).collect(), targets };
        let forest = Forest::grow(&sample, &mut random);
        let explained = if rows.len() < FEWEST_ROWS { 0.0 } else { forest.explained() };
        self.explained += weight * explained;
        for (factor, levels) in varied.into_iter().enumerate() {
            let active: Vec<usize> = (0..rows.len()).filter(|at| levels.in_trial(rows[*at]).is_some()).collect();
            let expected = |level: u8| {
                let is_known =
                    explained >= LEAST_EXPLAINED && active.iter().any(|at| sample.factors[factor][*at] == level);
                is_known.then(|| forest.mean_with(factor, level, &evenly(&active, ROWS_TO_AVERAGE)).exp())
            };
            let expected: Vec<_> = (0..levels.labels.len() as u8).map(expected).collect();
            let factors = expected.iter().map(|own| own.map(|own| own / least(&expected))).collect();
            let share = forest.importance(factor, &mut random) * weight * weight;
            self.effects.push(Effect { levels, regions, scores: scores.clone(), share, factors });
        }
    }

    pub(crate) fn is_reliable(&self) -> bool {
        self.explained >= LEAST_EXPLAINED
    }

    /// The parameters that are known to matter, the most important first, each with its share.
    pub fn leaders(&self) -> Vec<(&'a str, f64)> {
        let leaders = self.effects.iter().filter(|effect| self.is_reliable() && effect.share >= LEAST_SHARE);
        leaders.map(|effect| (effect.levels.parameter.name.as_str(), effect.share)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;
    use serde_json::{Value, json};

    /// 300 trials, each made from its number and three random digits, with 5% of noise.
    fn trials(make: impl Fn(usize, [i32; 3]) -> (Value, Vec<&'static str>, f64)) -> Trials {
        let (mut trials, mut random) = (Trials::default(), Random::seed_from_u64(1));
        for at in 0..300 {
            let (parameters, inactive, seconds) = make(at, [(); 3].map(|()| random.random_range(0..4)));
            let trial = json!({"parameters": parameters, "inactive": inactive, "outcome": "correct",
                "seconds": seconds * random.random_range(1.0..1.05), "elapsed_seconds": at});
            trials.push(&serde_json::from_str(&trial.to_string()).unwrap());
        }
        trials
    }

    fn leaders(trials: &Trials) -> Vec<&str> {
        Analysis::of(trials).leaders().into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_value_that_the_search_only_kept_beside_a_good_one_gets_no_credit() {
        let trials = trials(|at, [a, b, _]| {
            let (real, idle) = if at < 60 { (a, b) } else { (0, 3) };
            (json!({"IDLE": idle, "REAL": real}), vec![], f64::from(1 + 3 * real))
        });
        assert_eq!(leaders(&trials), ["REAL"]);
        let factors: Vec<f64> = Analysis::of(&trials).effects[1].factors.iter().flatten().copied().collect();
        assert!(factors.len() == 4 && factors.iter().all(|it| *it < 1.1), "{factors:?}");
    }

    #[test]
    fn a_parameter_that_is_off_takes_no_credit_from_its_switch() {
        let trials = trials(|_, [a, b, _]| match a < 2 {
            true => (json!({"TILE": 1 + b, "ON": true}), vec![], 1.0),
            false => (json!({"TILE": 0, "ON": false}), vec!["TILE"], 5.0),
        });
        assert_eq!(leaders(&trials), ["ON"]);
    }

    #[test]
    fn a_pair_that_matters_only_together_is_found_and_noise_is_not() {
        let time = |a, b| if a == b { 1.0 } else { 3.0 };
        let paired = trials(|_, [a, b, c]| (json!({"C": c, "A": a, "B": b}), vec![], time(a, b)));
        assert!(matches!(leaders(&paired)[..], ["A", "B"] | ["B", "A"]), "{:?}", leaders(&paired));
        assert_eq!(leaders(&trials(|_, [a, b, c]| (json!({"A": a, "B": b, "C": c}), vec![], 1.0))), [""; 0]);
    }
}
