//! The options that choose a strategy and end its search, which a live run and a replay share.

use super::duration;
use clap::{Args, ValueEnum, value_parser};
use loopsmith_search::{Goal, Strategy};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args)]
pub struct StrategyOptions {
    /// How the next candidate is chosen
    #[arg(long, value_enum, default_value = "model")]
    pub strategy: StrategyName,
    /// Fixes the random choices
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Learn first from a run directory or a table of times, from another device or size
    #[arg(long, value_name = "DIR|TABLE")]
    pub warm_start: Option<PathBuf>,
    /// The run's total number of candidates
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub trials: Option<u32>,
    /// Stop once a candidate takes at most this long, such as 1.5ms
    #[arg(long, value_parser = duration, value_name = "TIME")]
    pub stop_at: Option<Duration>,
    /// Stop after this many trials in a row that gain less than 1%
    #[arg(long, value_parser = value_parser!(u32).range(1..), value_name = "TRIALS")]
    pub patience: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StrategyName {
    /// The point that a model of the times so far expects most of
    Model,
    /// Every point, in order
    Exhaustive,
    /// Random points, none twice
    Random,
    /// Crossings and mutations of the fastest points
    Genetic,
    /// Small changes to one point, which may also move to a slower one
    Annealing,
}

impl StrategyOptions {
    pub fn strategy(&self) -> Strategy {
        use Strategy::*;
        [Model, Exhaustive, Random, Genetic, Annealing][self.strategy as usize]
    }

    pub fn goal(&self) -> Goal {
        let [trials, patience] = [self.trials, self.patience].map(|count| count.map(|count| count as usize));
        Goal { trials, patience, seconds: self.stop_at.map(|time| time.as_secs_f64()) }
    }
}
