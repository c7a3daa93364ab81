//! A random forest of regression trees over factors with a few levels each.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng as Random;

/// A set of levels is a mask of this many bits.
pub const MOST_LEVELS: usize = 12;

const MOST_DEPTH: usize = 16;
/// A node is split if it has this share of the rows.
const SMALLEST_SHARE: usize = 200;
/// Small samples get more trees.
const ROWS_IN_ALL_TREES: usize = 100_000;

pub struct Sample {
    /// For each factor, its level in each row.
    pub factors: Vec<Vec<u8>>,
    pub targets: Vec<f64>,
}

enum Node {
    Leaf(f64),
    Split { factor: usize, first_levels: u16, sides: Box<[Node; 2]> },
}

pub struct Forest<'a> {
    sample: &'a Sample,
    /// Each with the rows that it has not seen.
    trees: Vec<(Node, Vec<usize>)>,
}

pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    if count > 0.0 { sum / count } else { 0.0 }
}

impl Sample {
    /// The fall in the squared error under the best cut of a factor, and the levels on its first side. Levels that
    /// `rows` lack go with the larger side.
    fn best_cut(&self, factor: usize, rows: &[usize], centre: f64) -> (f64, u16) {
        let mut levels: [(f64, f64, usize); MOST_LEVELS] = std::array::from_fn(|level| (0.0, 0.0, level));
        for row in rows {
            let (sum, count, _) = &mut levels[self.factors[factor][*row] as usize];
            (*sum, *count) = (*sum + self.targets[*row] - centre, *count + 1.0);
        }
        let mut seen: Vec<_> = levels.into_iter().filter(|(_, count, _)| *count > 0.0).collect();
        seen.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        let (unseen, all) = (seen.iter().fold(u16::MAX, |mask, it| mask & !(1 << it.2)), rows.len() as f64);
        let (mut best, mut sum, mut count, mut mask) = ((0.0, 0), 0.0, 0.0, 0);
        for (own_sum, own_count, level) in &seen[..seen.len() - 1] {
            (sum, count, mask) = (sum + own_sum, count + own_count, mask | 1 << level);
            let gain = sum * sum * all / (count * (all - count));
            if gain > best.0 {
                best = (gain, if 2.0 * count > all { mask | unseen } else { mask });
            }
        }
        best
    }

    fn grow(&self, rows: Vec<usize>, depth: usize, random: &mut Random) -> Node {
        let centre = mean(rows.iter().map(|row| self.targets[*row]));
        if depth == MOST_DEPTH || rows.len() < (self.targets.len() / SMALLEST_SHARE).max(3) {
            return Node::Leaf(centre);
        }
        // Ties are common in small samples, and must not always go one way.
        let mut factors: Vec<usize> = (0..self.factors.len()).collect();
        factors.shuffle(random);
        let cuts = factors.into_iter().map(|factor| (factor, self.best_cut(factor, &rows, centre)));
        match cuts.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0)) {
            Some((factor, (gain, first_levels))) if gain > 1e-12 => {
                let (first, second) = rows.iter().partition(|row| first_levels >> self.factors[factor][**row] & 1 == 1);
                let sides = Box::new([first, second].map(|side| self.grow(side, depth + 1, random)));
                Node::Split { factor, first_levels, sides }
            }
            _ => Node::Leaf(centre),
        }
    }

    /// `change` gives one factor another level than the row has.
    fn predict(&self, mut node: &Node, row: usize, change: Option<(usize, u8)>) -> f64 {
        loop {
            match node {
                Node::Leaf(value) => return *value,
                Node::Split { factor, first_levels, sides } => {
                    let level = change.filter(|(own, _)| own == factor).map_or(self.factors[*factor][row], |it| it.1);
                    node = &sides[usize::from(first_levels >> level & 1 == 0)];
                }
            }
        }
    }
}

impl<'a> Forest<'a> {
    /// `sample` has at least one row.
    pub fn grow(sample: &'a Sample, random: &mut Random) -> Forest<'a> {
        let count = sample.targets.len();
        let tree = |_| {
            let (rows, mut is_seen): (Vec<usize>, _) =
                ((0..count).map(|_| random.random_range(0..count)).collect(), vec![false; count]);
            rows.iter().for_each(|row| is_seen[*row] = true);
            (sample.grow(rows, 0, random), (0..count).filter(|row| !is_seen[*row]).collect())
        };
        Forest { sample, trees: (0..(ROWS_IN_ALL_TREES / count).clamp(30, 150)).map(tree).collect() }
    }

    fn unseen(&self) -> impl Iterator<Item = (&Node, usize)> {
        self.trees.iter().flat_map(|(tree, rows)| rows.iter().map(move |row| (tree, *row)))
    }

    /// The share of the targets' variance that is predicted for each row by the trees that have not seen it.
    pub fn explained(&self) -> f64 {
        let targets = &self.sample.targets;
        let (mut votes, centre) = (vec![Vec::new(); targets.len()], mean(targets.iter().copied()));
        self.unseen().for_each(|(tree, row)| votes[row].push(self.sample.predict(tree, row, None)));
        let voted = votes.into_iter().zip(targets).filter(|(votes, _)| !votes.is_empty());
        let error = mean(voted.map(|(votes, target)| (mean(votes.into_iter()) - target).powi(2)));
        let variance = mean(targets.iter().map(|target| (target - centre).powi(2)));
        if variance > 1e-12 { (1.0 - error / variance).max(0.0) } else { 0.0 }
    }

    /// How much the squared error on unseen rows grows when each takes this factor's level from another row.
    pub fn importance(&self, factor: usize, random: &mut Random) -> f64 {
        let levels = &self.sample.factors[factor];
        let growth = |(tree, row): (&Node, usize)| {
            let error = |change| (self.sample.predict(tree, row, change) - self.sample.targets[row]).powi(2);
            error(Some((factor, levels[random.random_range(0..levels.len())]))) - error(None)
        };
        mean(self.unseen().map(growth)).max(0.0)
    }

    /// The mean prediction for `rows`, had they all had this level.
    pub fn mean_with(&self, factor: usize, level: u8, rows: &[usize]) -> f64 {
        let of_tree = |tree| mean(rows.iter().map(|row| self.sample.predict(tree, *row, Some((factor, level)))));
        mean(self.trees.iter().map(|(tree, _)| of_tree(tree)))
    }
}
