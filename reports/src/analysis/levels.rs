//! Sorts the values of a parameter into as many groups as a plot has room for.

use super::forest::MOST_LEVELS;
use crate::trials::{Parameter, spelling};

pub struct Levels<'a> {
    pub parameter: &'a Parameter,
    pub labels: Vec<String>,
    /// Neighbours are alike, so a line may join them.
    pub is_ordered: bool,
    of_value: Vec<u8>,
}

impl<'a> Levels<'a> {
    /// Too many numbers become ranges. Of too many other values, those with the best `scores` keep a level each.
    pub fn of(parameter: &'a Parameter, scores: &[Option<f64>]) -> Levels<'a> {
        let mut best = vec![None::<f64>; parameter.values.len()];
        for (trial, choice) in parameter.choices.iter().enumerate().filter(|(at, _)| parameter.is_active[*at]) {
            let (own, score) = (&mut best[*choice as usize], scores[trial].unwrap_or(f64::MAX));
            *own = Some(own.map_or(score, |own| own.min(score)));
        }
        let mut used: Vec<usize> = parameter.order().into_iter().filter(|at| best[*at].is_some()).collect();
        let is_ordered = used.iter().all(|at| parameter.values[*at].is_number());
        let groups: Vec<&[usize]> = if is_ordered || used.len() <= MOST_LEVELS {
            used.chunks(used.len().div_ceil(MOST_LEVELS).max(1)).collect()
        } else {
            used.sort_by(|a, b| best[*a].unwrap_or_default().total_cmp(&best[*b].unwrap_or_default()));
            let (own, others) = used.split_at(MOST_LEVELS - 1);
            own.chunks(1).chain([others]).collect()
        };
        let name = |at: &usize| spelling(&parameter.values[*at]);
        let label = |group: &&[usize]| match group {
            [only] => name(only),
            [first, .., last] if is_ordered => format!("{}–{}", name(first), name(last)),
            others => format!("{} others", others.len()),
        };
        let mut of_value = vec![0; parameter.values.len()];
        groups.iter().zip(0..).for_each(|(group, level)| group.iter().for_each(|at| of_value[*at] = level));
        Levels { parameter, labels: groups.iter().map(label).collect(), is_ordered, of_value }
    }

    /// `None` where the parameter has no effect.
    pub fn in_trial(&self, trial: usize) -> Option<u8> {
        self.parameter.is_active[trial].then(|| self.of_value[self.parameter.choices[trial] as usize])
    }
}
