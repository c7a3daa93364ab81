//! The strategies on made-up landscapes.

use loopsmith_search::{Domain, Earlier, Facts, Observation, Parameter, Point, Random, Search, Strategy};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use std::collections::HashSet;

const ALL: [Strategy; 5] =
    [Strategy::Model, Strategy::Exhaustive, Strategy::Random, Strategy::Genetic, Strategy::Annealing];

/// Every combination of values.
struct Grid(Vec<Parameter>);

impl Grid {
    fn of(all: impl IntoIterator<Item = Vec<Value>>) -> Grid {
        Grid(all.into_iter().map(|values| Parameter { name: String::new(), values }).collect())
    }

    fn sizes(parameters: usize, values: u32) -> Grid {
        Grid::of(vec![(0..values).map(|power| json!(1 << power)).collect(); parameters])
    }
}

impl Domain for Grid {
    fn parameters(&self) -> &[Parameter] {
        &self.0
    }

    fn allows(&self, _: &Point) -> bool {
        true
    }

    fn draw(&self, random: &mut Random) -> Option<Point> {
        Some(self.0.iter().map(|parameter| random.random_range(0..parameter.values.len())).collect())
    }

    fn after(&self, point: Option<&Point>) -> Option<Point> {
        let Some(point) = point else { return Some(vec![0; self.0.len()]) };
        let at = (0..point.len()).rfind(|at| point[*at] + 1 < self.0[*at].values.len())?;
        Some([&point[..at], &[point[at] + 1], &vec![0; point.len() - at - 1]].concat())
    }
}

fn timed(seconds: Option<f64>) -> Observation {
    Observation { seconds, ..Observation::default() }
}

/// 1 at `best`. Only the first parameters matter.
fn bowl(point: &Point, best: &[usize]) -> f64 {
    1.0 + point.iter().zip(best).map(|(a, b)| a.abs_diff(*b).pow(2) as f64).sum::<f64>() / 12.0
}

/// The points of a search, asked for `batch` at a time.
fn visits(
    mut search: Search,
    trials: usize,
    batch: usize,
    mut observe: impl FnMut(&Point) -> Observation,
) -> Vec<Point> {
    let mut all = Vec::new();
    for _ in 0..trials / batch {
        let points: Vec<Point> = (0..batch).map_while(|_| search.ask()).collect();
        points.iter().rev().for_each(|point| search.tell(point.clone(), observe(point)));
        all.extend(points);
    }
    all
}

fn median(of_seed: impl Fn(u64) -> f64) -> f64 {
    let mut all: Vec<f64> = (0..7).map(of_seed).collect();
    all.sort_by(f64::total_cmp);
    all[3]
}

fn least(points: &[Point], of: impl Fn(&Point) -> f64) -> f64 {
    points.iter().map(of).fold(f64::MAX, f64::min)
}

#[test]
fn every_strategy_visits_each_point_once_and_then_ends() {
    let grid = Grid::sizes(3, 4);
    for strategy in ALL {
        let search = Search::new(strategy, &grid, 1, vec![vec![3, 3, 3]], Vec::new());
        let points = visits(search, 90, 3, |point| timed((point[0] > 0).then(|| bowl(point, &[2, 1]))));
        assert_eq!((points.len(), points.iter().collect::<HashSet<_>>().len()), (64, 64), "{strategy:?}");
        assert_eq!(points[0], if strategy == Strategy::Exhaustive { [0; 3] } else { [3; 3] });
    }
}

#[test]
fn in_a_trillion_points_learning_beats_chance_and_the_model_bears_noise_and_batches() {
    let (grid, best) = (Grid::sizes(12, 10), [7, 2, 5, 8, 1, 4]);
    let reached = |strategy, trials| {
        median(|seed| {
            let mut noise = Random::seed_from_u64(seed);
            let observe = |point: &Point| timed(Some(bowl(point, &best) * noise.random_range(0.95..1.05)));
            least(&visits(Search::new(strategy, &grid, seed, vec![], vec![]), trials, 4, observe), |it| bowl(it, &best))
        })
    };
    let by_chance = reached(Strategy::Random, 300);
    assert!(by_chance > 1.5, "{by_chance}");
    for (strategy, trials) in [(Strategy::Model, 100), (Strategy::Genetic, 300), (Strategy::Annealing, 300)] {
        let own = reached(strategy, trials);
        assert!(own < 1.35, "{strategy:?} reached {own}");
    }
}

#[test]
fn the_model_learns_where_candidates_fail() {
    let (grid, fails) = (Grid::sizes(6, 8), |point: &&Point| point[0] + point[1] > 4);
    let failures = |strategy| {
        median(|seed| {
            let observe = |point: &Point| timed((!fails(&point)).then(|| bowl(point, &[1, 1, 5, 3])));
            visits(Search::new(strategy, &grid, seed, vec![], vec![]), 80, 1, observe)[30..]
                .iter()
                .filter(fails)
                .count() as f64
        })
    };
    let (model, chance) = (failures(Strategy::Model), failures(Strategy::Random));
    assert!(model < chance / 2.0, "{model} failures, and {chance} by chance");
}

#[test]
fn the_model_finds_an_order_among_thousands() {
    let mut orders: Vec<Vec<usize>> = vec![Vec::new()];
    for item in 0..7 {
        let with = |order: &Vec<usize>| {
            (0..=item).map(|at| [&order[..at], &[item], &order[at..]].concat()).collect::<Vec<_>>()
        };
        orders = orders.iter().flat_map(with).collect();
    }
    let (grid, time) = (Grid::of([orders.iter().map(|it| json!(it)).collect()]), |point: &Point| {
        let positions = (0..7).filter_map(|item| orders[point[0]].iter().position(|it| *it == item));
        bowl(&positions.collect(), &[3, 0, 6, 1, 5, 2, 4])
    });
    let reached = median(|seed| {
        let search = Search::new(Strategy::Model, &grid, seed, vec![], vec![]);
        least(&visits(search, 60, 1, |point| timed(Some(time(point)))), time)
    });
    assert_eq!(reached, 1.0);
}

#[test]
fn facts_lead_the_model_along_a_ridge_that_no_parameter_shows() {
    let (grid, footprint) = (Grid::sizes(10, 8), |point: &Point| point.iter().sum::<usize>() as f64);
    let time = |point: &Point| bowl(point, &[6, 1, 5]) + (footprint(point) - 28.0).powi(2) / 8.0;
    let reached = |has_facts: bool| {
        median(|seed| {
            let observe = |point: &Point| Observation {
                facts: Facts::from_iter(has_facts.then(|| ("bytes".to_owned(), footprint(point).exp2()))),
                ..timed(Some(time(point)))
            };
            let points = visits(Search::new(Strategy::Model, &grid, seed, vec![], vec![]), 35, 1, observe);
            least(&points, time)
        })
    };
    let (with, without) = (reached(true), reached(false));
    assert!(with - 1.0 < (without - 1.0) * 0.6, "{with} with facts, and {without} without");
}

#[test]
fn a_sample_of_a_like_device_shortens_the_search_and_one_of_an_unlike_device_does_not_trap_it() {
    let (grid, best) = (Grid::sizes(6, 8), [5, 2, 6, 1, 3, 4]);
    let reached = |other: Option<[usize; 6]>, trials| {
        median(|seed| {
            let mut random = Random::seed_from_u64(seed + 100);
            let sample = |other: [usize; 6]| {
                let points = (0..150).filter_map(|_| grid.draw(&mut random));
                points.map(|point| (point.clone(), Some(7.0 * bowl(&point, &other)))).collect::<Earlier>()
            };
            let search = Search::new(Strategy::Model, &grid, seed, vec![], other.map_or(Vec::new(), sample));
            least(&visits(search, trials, 1, |point| timed(Some(bowl(point, &best)))), |point| bowl(point, &best))
        })
    };
    let (warm, cold) = (reached(Some([5, 2, 5, 1, 3, 4]), 15), reached(None, 15));
    assert!(warm < 1.2 && cold > 1.4, "{warm} warm and {cold} cold");
    assert!(reached(Some([0, 7, 0, 7, 7, 0]), 90) < 1.2);
}
