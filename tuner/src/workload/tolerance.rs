//! Gives each floating number of each output a tolerance of its own, from how far it has moved in the probe's runs.
//!
//! A result in which large terms cancel may stay still in a few runs by chance. So a number may also borrow the
//! tolerance of its neighbours in memory, up to a multiple of its own that makes such a chance negligible.

use super::lanes::{Lane, STRETCH};
use super::{Call, Workload};
use loopsmith_engine::{Interface, Precision, Type};
use std::collections::BTreeMap;

/// Both the original and the candidate have a rounding error.
const MARGIN: f64 = 2.0;
/// For a number that is all rounding error, and for an array that has lost about half of its digits. There a disturbance
/// may move a result no further than rounding does.
const MARGIN_FOR_NOISE: f64 = 16.0;
/// An array has lost them if its tolerances, as a share of it, are this many times the root of its least share.
const HALF_OF_THE_DIGITS: f64 = 8.0;

/// Tolerances that add up to more than this share of the results say that those are mostly rounding error.
pub const MOSTLY_NOISE: f64 = 0.1;

/// What a number may be off by even if it never moves: these roundings, and one for so many terms of a sum.
const ROUNDINGS: f64 = 16.0;
const TERMS_PER_ROUNDING: f64 = 8.0;
/// The worst case of a long sum, which grows with its length, is believed only up to this share.
const MOST_ROUNDING: f64 = 0.01;

/// A number's neighbours are those in its group of this many, and in the groups on both sides.
const GROUP: usize = 32;
/// The chance that some number of a workload stays too still in all runs.
const RISK: f64 = 1e-5;
/// A run's disturbance is at least this many times the rounding that it stands for.
const EXCESS: f64 = 4.0;

pub fn epsilon(ty: Type) -> f64 {
    match ty.part() {
        Type::F16 => half::f16::EPSILON.into(),
        Type::BF16 => half::bf16::EPSILON.into(),
        Type::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// What underflow can cost. A GPU's atomic additions flush subnormal numbers to zero.
fn underflow(ty: Type) -> f64 {
    match ty {
        Type::F16 => 2.0 * f64::from(half::f16::MIN_POSITIVE_SUBNORMAL),
        Type::BF16 | Type::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

/// A distance in two bytes, rounded up: the exponent of an `f64` and five bits of its fraction. They order alike.
pub type Distance = u16;
const DROPPED_BITS: u32 = 47;

pub fn pack(distance: f64) -> Distance {
    distance.to_bits().div_ceil(1 << DROPPED_BITS) as Distance
}

pub fn unpack(distance: Distance) -> f64 {
    f64::from_bits(u64::from(distance) << DROPPED_BITS)
}

/// In place of a move: no run has given the number a finite value, or none has changed it.
const UNSEEN: Distance = 0;
const STILL: Distance = 1;

/// The furthest that each number of the outputs has moved.
pub struct Moves<'a> {
    pub interface: &'a Interface,
    pub precision: Option<Precision>,
    /// For each output, those of its floating lanes.
    outputs: BTreeMap<String, Vec<LaneMoves>>,
    runs: usize,
}

struct LaneMoves {
    lane: Lane,
    furthest: Vec<Distance>,
    /// Of the expected numbers.
    largest: f64,
    /// The share of itself that a number may be off by even if it never moves.
    rounding: f64,
    is_long_sum: bool,
}

impl<'a> Moves<'a> {
    /// Before any run. `workload` has its expected results.
    pub fn new(interface: &'a Interface, precision: Option<Precision>, workload: &Workload) -> Self {
        // The work of a kernel that is parameterised by hand is not known, but it reads its arrays.
        let longest = workload.arrays.values().map(|array| array.shape.count).max().unwrap_or(0);
        let work = if interface.has_reductions { interface.work(&workload.sizes).max(longest as f64) } else { 0.0 };
        let rounded_operands = if precision == Some(Precision::Tf32) { 2.0 * epsilon(Type::F16) } else { 0.0 };
        let mut outputs = BTreeMap::new();
        for (name, array) in workload.arrays.iter().filter(|(_, array)| !array.expected.is_empty()) {
            let terms = work / array.shape.count as f64;
            let begin = |lane: Lane| {
                let unit = epsilon(interface.precision).max(epsilon(lane.ty));
                let rounding = (unit * (ROUNDINGS + terms / TERMS_PER_ROUNDING)).min(MOST_ROUNDING).max(2.0 * unit);
                LaneMoves {
                    lane,
                    furthest: vec![UNSEEN; lane.count],
                    largest: lane.largest(&array.expected),
                    rounding: rounding + rounded_operands,
                    is_long_sum: terms * unit > MOST_ROUNDING && !lane.ty.is_half(),
                }
            };
            outputs.insert(name.clone(), array.shape.real_lanes().map(begin).collect());
        }
        Moves { interface, precision, outputs, runs: 0 }
    }

    /// Takes in the results of one run, in which all rounding went one way if it `is_directed`.
    pub fn add(&mut self, workload: &Workload, call: &Call, is_directed: bool) {
        for (name, lanes) in &mut self.outputs {
            for own in lanes {
                own.add(&workload.arrays[name].expected, call.buffers[name].data(), is_directed);
            }
        }
        self.runs += 1;
    }

    /// Whether there is no floating result to watch.
    pub fn is_empty(&self) -> bool {
        self.outputs.values().all(Vec::is_empty)
    }

    /// Sets tolerances that no run is needed for, and that runs could only widen: each number's own roundings.
    pub fn settle_strictly(self, workload: &mut Workload) {
        for (name, array) in &mut workload.arrays {
            for own in self.outputs.get(name).into_iter().flatten() {
                own.append_strict_tolerances(&array.expected, &mut array.tolerances);
            }
        }
    }

    /// Sets the workload's tolerances. Returns their sum as a share of that of the results, for the loosest lane.
    ///
    /// Where that is over [`MOSTLY_NOISE`], other numbers are computed from noise, and no few runs show how far another
    /// order of a sum can take them. If the workload `has_small_twin`, whose data is better conditioned, then that
    /// checks those numbers, and here they need only be of the right magnitude.
    pub fn settle(self, workload: &mut Workload, has_small_twin: bool) -> f64 {
        // The chance that one sample is under a share of its usual size is about that share. Each pair of runs is a
        // sample, and so is the number itself.
        let numbers: usize = self.outputs.values().flatten().map(|own| own.lane.count).sum();
        let borrowing = ((numbers as f64 / RISK).powf(1.0 / (self.runs / 2 + 1) as f64) / EXCESS).max(1.0);
        let mut loosest = 0f64;
        for (name, array) in &mut workload.arrays {
            array.tolerances.clear();
            for own in self.outputs.get(name).into_iter().flatten() {
                let looseness = own.append_tolerances(&array.expected, self.runs > 0, borrowing, &mut array.tolerances);
                loosest = loosest.max(looseness);
            }
        }
        if has_small_twin && loosest > MOSTLY_NOISE {
            for (name, array) in &mut workload.arrays {
                let mut tolerances = array.tolerances.iter_mut();
                for own in self.outputs.get(name).into_iter().flatten() {
                    own.free_what_noise_reaches(&array.expected, &mut tolerances);
                }
            }
        }
        loosest
    }
}

impl LaneMoves {
    fn add(&mut self, expected: &[u8], moved: &[u8], is_directed: bool) {
        let most = if is_directed && self.is_long_sum { MOST_ROUNDING / MARGIN * self.largest } else { f64::INFINITY };
        let (mut before, mut after) = ([0.0; STRETCH], [0.0; STRETCH]);
        for stretch in self.lane.stretches() {
            let before = self.lane.read(expected, &stretch, &mut before);
            let after = self.lane.read(moved, &stretch, &mut after);
            for (at, furthest) in self.furthest[stretch].iter_mut().enumerate() {
                let distance = (after[at] - before[at]).abs();
                if distance.is_finite() {
                    *furthest = pack(distance.min(most)).max(*furthest).max(STILL);
                }
            }
        }
    }

    /// What a number's own moves and size allow.
    fn own_tolerance(&self, number: f64, at: usize) -> f64 {
        let moved = if self.furthest[at] > STILL { unpack(self.furthest[at]) } else { 0.0 };
        if number.is_finite() { MARGIN * moved + self.rounding * number.abs() } else { 0.0 }
    }

    /// For each group, the greatest own tolerance among its neighbours. Where those are all zeros that never move, it is
    /// that of the last group before it that has one, or else of the first.
    fn tolerances_of_neighbours(&self, expected: &[u8]) -> Vec<f64> {
        let (mut groups, mut room) = (vec![0f64; self.lane.count.div_ceil(GROUP)], [0.0; STRETCH]);
        for stretch in self.lane.stretches() {
            for (&mut number, at) in self.lane.read(expected, &stretch, &mut room).iter_mut().zip(stretch) {
                groups[at / GROUP] = groups[at / GROUP].max(self.own_tolerance(number, at));
            }
        }
        let mut last = groups.iter().copied().find(|greatest| *greatest > 0.0).unwrap_or(0.0);
        let around = |at: usize| {
            let greatest = groups[at.saturating_sub(1)..groups.len().min(at + 2)].iter().copied().fold(0.0, f64::max);
            if greatest > 0.0 {
                last = greatest;
            }
            last
        };
        (0..groups.len()).map(around).collect()
    }

    /// Lets each number that has lost half of its digits be anywhere in the range of the lane.
    fn free_what_noise_reaches<'t>(&self, expected: &[u8], tolerances: &mut impl Iterator<Item = &'t mut Distance>) {
        let (whole_range, mut room) = (pack(2.0 * self.largest), [0.0; STRETCH]);
        for stretch in self.lane.stretches() {
            let numbers = self.lane.read(expected, &stretch, &mut room).iter().zip(stretch);
            for ((number, at), tolerance) in numbers.zip(&mut *tolerances) {
                if self.own_tolerance(*number, at) > self.rounding.sqrt() * number.abs() {
                    *tolerance = whole_range.max(*tolerance);
                }
            }
        }
    }

    fn append_strict_tolerances(&self, expected: &[u8], all: &mut Vec<Distance>) {
        let (least, mut room) = (underflow(self.lane.ty), [0.0; STRETCH]);
        let of = |number: &f64| if number.is_finite() { pack(least.max(self.rounding * number.abs())) } else { 0 };
        all.reserve_exact(self.lane.count);
        for stretch in self.lane.stretches() {
            all.extend(self.lane.read(expected, &stretch, &mut room).iter().map(of));
        }
    }

    /// Returns their sum as a share of that of the results.
    fn append_tolerances(&self, expected: &[u8], has_run: bool, borrowing: f64, all: &mut Vec<Distance>) -> f64 {
        let (of_neighbours, least) = (self.tolerances_of_neighbours(expected), underflow(self.lane.ty));
        let (first, mut allowed, mut total, mut room) = (all.len(), 0.0, 0.0, [0.0; STRETCH]);
        all.reserve_exact(self.lane.count);
        for stretch in self.lane.stretches() {
            for (&mut number, at) in self.lane.read(expected, &stretch, &mut room).iter_mut().zip(stretch) {
                if !number.is_finite() {
                    all.push(0);
                    continue;
                }
                let own = self.own_tolerance(number, at);
                // A zero that never moves says nothing about what has cancelled in it.
                let most = if own == 0.0 { f64::INFINITY } else { borrowing * own };
                let mut tolerance = of_neighbours[at / GROUP].min(most);
                if has_run && self.furthest[at] == UNSEEN {
                    tolerance = f64::INFINITY;
                } else if own > number.abs() {
                    tolerance = tolerance.max(MARGIN_FOR_NOISE * own);
                }
                all.push(pack(tolerance.max(least)));
                allowed += tolerance.min(self.largest);
                total += number.abs();
            }
        }
        let looseness = if total > 0.0 { allowed / total } else { 0.0 };
        if looseness > HALF_OF_THE_DIGITS * self.rounding.sqrt() {
            all[first..].iter_mut().for_each(|tolerance| *tolerance = pack(MARGIN_FOR_NOISE * unpack(*tolerance)));
        }
        looseness
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_frees_only_the_numbers_that_have_lost_half_of_their_digits() {
        let expected: Vec<u8> = [100.0f64, 3.0, 3.0].iter().flat_map(|number| number.to_ne_bytes()).collect();
        let moves = LaneMoves {
            lane: Lane::of_doubles(3),
            furthest: vec![STILL, pack(1e-12), pack(1e-2)],
            largest: 100.0,
            rounding: ROUNDINGS * f64::EPSILON,
            is_long_sum: false,
        };
        let mut tolerances = [pack(1e-9); 3];
        moves.free_what_noise_reaches(&expected, &mut tolerances.iter_mut());
        assert_eq!(tolerances, [pack(1e-9), pack(1e-9), pack(200.0)]);
    }
}
