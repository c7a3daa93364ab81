//! A Gaussian process over channels, with a Matérn-3/2 kernel that has a weight for each.

use nalgebra::{DMatrix, DVector};

/// The variance of the constant mean, in units of the targets' variance.
const MEAN_VARIANCE: f64 = 1.0;
const LEAST_NOISE: f64 = 1e-5;
/// The variances that are expected before any data, and how far a logarithm is expected to stray from its prior.
const SIGNAL: f64 = 2.0;
const NOISE: f64 = 0.004;
const STRAY: f64 = 1.5;
const FITTING_STEPS: usize = 12;

/// A row for each point and a column for each channel.
pub type Inputs = DMatrix<f32>;

/// The logarithms of each channel's weight, of the signal's variance and of the noise's.
#[derive(Clone)]
pub struct Kernel {
    logarithms: Vec<f64>,
    /// What they are believed to be before any data.
    expected: Vec<f64>,
}

pub struct Posterior {
    kernel: Kernel,
    inputs: Inputs,
    /// The inverse of the covariance's Cholesky factor.
    whitener: DMatrix<f64>,
    whitened_targets: DVector<f64>,
    /// The targets, with the noise taken out.
    pub smoothed: DVector<f64>,
}

fn apart(a: f32, b: f32) -> f32 {
    let square = (a - b) * (a - b);
    if square < 1.0 { square } else { 1.0 }
}

fn whitener(covariance: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let factor = covariance.cholesky()?.unpack();
    let mut inverse = DMatrix::identity(factor.nrows(), factor.nrows());
    for (at, mut column) in inverse.column_iter_mut().enumerate() {
        factor.view_range(at.., at..).solve_lower_triangular_mut(&mut column.rows_range_mut(at..));
    }
    Some(inverse)
}

impl Kernel {
    pub fn new(weights: impl Iterator<Item = f64>) -> Kernel {
        let expected: Vec<f64> = weights.chain([SIGNAL, NOISE]).map(f64::ln).collect();
        Kernel { logarithms: expected.clone(), expected }
    }

    /// Moves what is expected of the first channels halfway to what `other` has learnt of them.
    pub fn adopt(&mut self, other: &Kernel) {
        for (own, learnt) in self.expected.iter_mut().zip(&other.logarithms[..other.channels()]) {
            *own = own.midpoint(*learnt);
        }
        self.logarithms = self.expected.clone();
    }

    fn channels(&self) -> usize {
        self.logarithms.len() - 2
    }

    fn signal(&self) -> f64 {
        self.logarithms[self.channels()].exp()
    }

    fn noise(&self) -> f64 {
        self.logarithms[self.channels() + 1].exp() + LEAST_NOISE
    }

    /// √3 times the weighted distance from each of `rows` to each of `columns`.
    fn distances(&self, rows: &Inputs, columns: &Inputs) -> DMatrix<f32> {
        let weights: Vec<f32> = self.logarithms[..self.channels()].iter().map(|it| 3.0 * it.exp() as f32).collect();
        let (count, mut all) = (rows.nrows(), DMatrix::<f32>::zeros(rows.nrows(), columns.nrows()));
        for (column, sums) in all.as_mut_slice().chunks_mut(count).enumerate() {
            for (channel, (levels, weight)) in rows.as_slice().chunks(count).zip(&weights).enumerate() {
                let own = columns[(column, channel)];
                sums.iter_mut().zip(levels).for_each(|(sum, level)| *sum += weight * apart(*level, own));
            }
            sums.iter_mut().for_each(|sum| *sum = sum.sqrt());
        }
        all
    }

    fn covariance(&self, distances: &DMatrix<f32>) -> DMatrix<f64> {
        let signal = self.signal();
        distances.map(|r| signal * f64::from((1.0 + r) * (-r).exp()) + MEAN_VARIANCE)
    }

    fn with_noise(&self, mut covariance: DMatrix<f64>) -> DMatrix<f64> {
        covariance.set_diagonal(&covariance.diagonal().add_scalar(self.noise()));
        covariance
    }

    /// The slope of the log-likelihood in each logarithm.
    fn slopes(&self, inputs: &Inputs, targets: &DVector<f64>) -> Option<Vec<f64>> {
        let (distances, count) = (self.distances(inputs, inputs), inputs.nrows());
        let covariance = self.covariance(&distances);
        let whitener = whitener(self.with_noise(covariance.clone()))?;
        let inverse = whitener.transpose() * &whitener;
        let solved = &inverse * targets;
        let pull = (&solved * solved.transpose() - inverse) / 2.0;
        let signal = self.signal();
        let by_square = pull.zip_map(&distances, |pull, r| (-1.5 * signal * pull) as f32 * (-r).exp());
        let mut slopes = Vec::new();
        for (levels, logarithm) in inputs.as_slice().chunks(count).zip(&self.logarithms) {
            let mut sums = vec![0.0; count];
            for (column, own) in by_square.as_slice().chunks(count).zip(levels) {
                let terms = sums.iter_mut().zip(column).zip(levels);
                terms.for_each(|((sum, slope), level)| *sum += slope * apart(*level, *own));
            }
            slopes.push(f64::from(sums.iter().sum::<f32>()) * logarithm.exp());
        }
        slopes.extend([pull.dot(&covariance.add_scalar(-MEAN_VARIANCE)), pull.trace() * self.noise()]);
        Some(slopes)
    }

    /// Moves to the most probable logarithms, by steps that grow while their slope keeps its sign.
    pub fn fit(&mut self, inputs: &Inputs, targets: &DVector<f64>) {
        let mut steps = vec![(0.3f64, 0.0); self.logarithms.len()];
        for _ in 0..FITTING_STEPS {
            let Some(slopes) = self.slopes(inputs, targets) else { return };
            for (at, (step, last)) in steps.iter_mut().enumerate() {
                let slope = slopes[at] - (self.logarithms[at] - self.expected[at]) / STRAY.powi(2);
                *step = (*step * if slope * *last < 0.0 { 0.5 } else { 1.2 }).min(1.0);
                *last = slope;
                self.logarithms[at] += step.copysign(slope);
            }
        }
    }

    /// The rows of `inputs` beyond the targets are still being tried. They are believed to turn out as predicted,
    /// which leaves the mean as it is and takes the uncertainty from their surroundings.
    pub fn given(&self, inputs: Inputs, targets: &DVector<f64>) -> Option<Posterior> {
        let whitener = whitener(self.with_noise(self.covariance(&self.distances(&inputs, &inputs))))?;
        let known = whitener.view_range(..targets.len(), ..targets.len());
        let whitened = known * targets;
        let smoothed = targets - known.tr_mul(&whitened) * self.noise();
        let whitened_targets = whitened.resize_vertically(inputs.nrows(), 0.0);
        Some(Posterior { kernel: self.clone(), inputs, whitener, whitened_targets, smoothed })
    }
}

impl Posterior {
    /// The mean and the standard deviation at each row of `inputs`.
    pub fn predict(&self, inputs: &Inputs) -> Vec<(f64, f64)> {
        let whitened = &self.whitener * self.kernel.covariance(&self.kernel.distances(&self.inputs, inputs));
        let prior = self.kernel.signal() + MEAN_VARIANCE;
        let of = |column: nalgebra::DVectorView<f64>| {
            (column.dot(&self.whitened_targets), (prior - column.norm_squared()).max(1e-12).sqrt())
        };
        whitened.column_iter().map(of).collect()
    }
}
