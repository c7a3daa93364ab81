//! What counts as the same result.
//!
//! A floating number may be off by its own tolerance. Integers, and everything in a workload without tolerances, must
//! have the same bits. Any NaN is as good as another.

use super::lanes::{Lane, STRETCH};
use super::memory::read;
use super::tolerance::{Distance, unpack};
use super::{ArrayData, Call, Workload};
use loopsmith_engine::Interface;

/// A number that is not as expected.
struct Difference {
    /// In bytes.
    place: usize,
    got: f64,
    wanted: f64,
    tolerance: f64,
}

impl ArrayData {
    fn first_difference(&self, actual: &[u8], leniency: f64) -> Option<Difference> {
        let mut rest = &self.tolerances[..];
        let in_lane = |lane: Lane| {
            let tolerances = if lane.ty.is_real() { rest.split_off(..lane.count) } else { None };
            self.first_difference_in(lane, actual, tolerances, leniency)
        };
        self.shape.lanes().into_iter().filter_map(in_lane).min_by_key(|difference| difference.place)
    }

    fn first_difference_in(
        &self,
        lane: Lane,
        actual: &[u8],
        tolerances: Option<&[Distance]>,
        leniency: f64,
    ) -> Option<Difference> {
        let (mut got, mut wanted) = ([0.0; STRETCH], [0.0; STRETCH]);
        let are_equal = |bytes: std::ops::Range<usize>| actual[bytes.clone()] == self.expected[bytes];
        for stretch in lane.stretches().filter(|stretch| !are_equal(lane.bytes(stretch))) {
            let (got, wanted) =
                (lane.read(actual, &stretch, &mut got), lane.read(&self.expected, &stretch, &mut wanted));
            for ((&mut got, &mut wanted), at) in got.iter_mut().zip(wanted).zip(stretch) {
                let tolerance = tolerances.map(|all| leniency * unpack(all[at]));
                if tolerance.is_some_and(|most| (got - wanted).abs() <= most) || (got.is_nan() && wanted.is_nan()) {
                    continue;
                }
                let bytes = lane.bytes(&(at..at + 1));
                if !are_equal(bytes.clone()) {
                    return Some(Difference { place: bytes.start, got, wanted, tolerance: tolerance.unwrap_or(0.0) });
                }
            }
        }
        None
    }

    /// The place and the value of the first infinity or NaN that the original has written.
    fn first_non_finite(&self) -> Option<(usize, f64)> {
        let in_lane = |lane: Lane| {
            let mut room = [0.0; STRETCH];
            lane.stretches().find_map(|stretch| {
                let numbers = lane.read(&self.expected, &stretch, &mut room).iter().zip(stretch);
                let mut places = numbers.filter(|(it, _)| !it.is_finite()).map(|(_, at)| lane.bytes(&(at..at + 1)));
                let bytes = places.find(|bytes| self.expected[bytes.clone()] != self.input[bytes.clone()])?;
                Some((bytes.start, read(&self.expected[bytes], lane.ty)))
            })
        };
        self.shape.real_lanes().filter_map(in_lane).min_by_key(|(place, _)| *place)
    }
}

impl Workload {
    /// Takes what `call` has computed as the right result.
    pub(super) fn expect(&mut self, interface: &Interface, call: &Call) {
        for (name, array) in self.arrays.iter_mut().filter(|(name, _)| interface.arrays[*name].is_output) {
            array.expected = call.buffers[name].data().to_vec();
        }
    }

    /// The first output into which the original has written an infinity or a NaN.
    pub(super) fn non_finite_output(&self) -> Option<String> {
        self.arrays.iter().filter(|(_, array)| !array.expected.is_empty()).find_map(|(name, array)| {
            let (place, value) = array.first_non_finite()?;
            Some(format!("{name}{} = {value}", array.shape.subscripts_at(place)))
        })
    }

    /// What is wrong with the result in `call`, if anything. `leniency` multiplies the tolerances.
    pub fn fault_in(&self, interface: &Interface, call: &Call, leniency: f64) -> Option<String> {
        self.arrays.iter().find_map(|(name, array)| {
            let actual = call.buffers[name].data();
            if !call.buffers[name].slack_is_untouched() {
                return Some(format!("it wrote outside `{name}`"));
            } else if array.expected.is_empty() {
                return (!interface.arrays[name].is_written && actual != array.input)
                    .then(|| format!("it changed `{name}`, which is only read"));
            }
            let Difference { place, got, wanted, tolerance } = array.first_difference(actual, leniency)?;
            let sizes = interface
                .loop_sizes
                .iter()
                .filter_map(|size| Some(format!(" {size}={}", self.sizes.get(size)?)))
                .collect::<String>();
            let (element, at) = (array.shape.subscripts_at(place), if sizes.is_empty() { "" } else { " at" });
            Some(format!("{name}{element} is {got:e}, not {wanted:e} (tolerance {tolerance:.1e}){at}{sizes}"))
        })
    }
}
