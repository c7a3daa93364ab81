//! A steady-state genetic algorithm: the fastest points so far are the population.

use crate::Proposer;
use crate::domain::{Point, Random, mutate};
use crate::history::History;
use rand::RngExt;

const POPULATION: usize = 20;
const TOURNAMENT: usize = 3;
const TRIES: usize = 60;

pub struct Genetic;

impl Proposer for Genetic {
    fn propose(&mut self, history: &History, random: &mut Random) -> Option<Point> {
        let population: Vec<&Point> = history.ranked().take(POPULATION).map(|(point, _)| point).collect();
        if population.len() < POPULATION {
            return None;
        }
        (0..TRIES).find_map(|tries| {
            let mut parent = || (0..TOURNAMENT).map(|_| random.random_range(0..POPULATION)).min().unwrap_or(0);
            let (mother, father) = (population[parent()], population[parent()]);
            let child: Point = mother.iter().zip(father).map(|(a, b)| if random.random() { *a } else { *b }).collect();
            if history.is_open(&child) && random.random() {
                return Some(child);
            }
            // A population that has converged needs larger mutations to find anything new.
            mutate(history.domain, &child, 1 + tries / 15, random).filter(|child| history.is_new(child))
        })
    }
}
