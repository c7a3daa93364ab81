//! What counts as the same result.
//!
//! Integers, and everything under `--exact`, must be equal. Otherwise each array has a tolerance made of two
//! parts: a multiple of how far the original's own result moves when its inputs change in their last digit, which is
//! large for ill-conditioned kernels, and the rounding that reordering a sum of the region's length can cause.

use super::data::epsilon;
use super::memory::read;
use super::{ArrayData, Call, Workload};
use loopsmith_engine::{Interface, Type};

const SENSITIVITY_MARGIN: f64 = 32.0;
const ROUNDINGS_ALLOWED: f64 = 16.0;

impl ArrayData {
    /// The numbers in which `actual` differs from what is expected: their place, their type, and both values.
    fn differences<'a>(&'a self, actual: &'a [u8]) -> impl Iterator<Item = (usize, Type, f64, f64)> + 'a {
        let numbers = (actual != self.expected).then(|| self.shape.numbers()).into_iter().flatten();
        let different = numbers.filter(|(place, ty)| {
            actual[*place..][..ty.bytes() as usize] != self.expected[*place..][..ty.bytes() as usize]
        });
        different.map(|(place, ty)| (place, ty, read(&actual[place..], ty), read(&self.expected[place..], ty)))
    }

    fn magnitude(&self) -> f64 {
        let numbers = self
            .shape
            .numbers()
            .filter(|(_, ty)| ty.is_real())
            .map(|(place, ty)| read(&self.expected[place..], ty).abs());
        numbers.filter(|number| number.is_finite()).fold(0.0, f64::max)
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
            let (place, .., value) = array.differences(&array.input).find(|(.., value)| !value.is_finite())?;
            Some(format!("{name}{} = {value}", array.shape.subscripts_at(place)))
        })
    }

    /// Sets the tolerances from `moved`, the original's result for perturbed inputs. Returns the largest, as a share
    /// of its array's magnitude.
    pub(super) fn derive_tolerances(&mut self, interface: &Interface, moved: &Call) -> f64 {
        let (work, mut loosest) = (interface.work(&self.sizes), 0f64);

        for (name, array) in self.arrays.iter_mut().filter(|(_, array)| !array.expected.is_empty()) {
            let moves = array
                .differences(moved.buffers[name].data())
                .filter(|(_, ty, ..)| ty.is_real())
                .map(|(.., a, b)| (a - b).abs());
            let sensitivity = moves.filter(|distance| distance.is_finite()).fold(0.0, f64::max);
            let terms = if interface.has_reductions { work / array.shape.count.max(1) as f64 } else { 0.0 };
            let unit = epsilon(interface.precision).max(epsilon(array.shape.element));
            let magnitude = array.magnitude();
            array.tolerance = SENSITIVITY_MARGIN * sensitivity
                + magnitude * (unit * (ROUNDINGS_ALLOWED + terms / 8.0)).min(0.01).max(2.0 * unit);
            loosest = loosest.max(array.tolerance / magnitude.max(f64::MIN_POSITIVE));
        }
        loosest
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
            let is_close = |ty: Type, a: f64, b: f64| {
                ty.is_real() && ((a.is_nan() && b.is_nan()) || (a - b).abs() <= leniency * array.tolerance)
            };
            let (place, _, got, wanted) = array.differences(actual).find(|(_, ty, a, b)| !is_close(*ty, *a, *b))?;
            let sizes = interface
                .loop_sizes
                .iter()
                .filter_map(|size| Some(format!(" {size}={}", self.sizes.get(size)?)))
                .collect::<String>();
            let at = if sizes.is_empty() { "" } else { " at" };
            Some(format!(
                "{name}{} is {got:e}, not {wanted:e} (tolerance {:.1e}){at}{sizes}",
                array.shape.subscripts_at(place),
                leniency * array.tolerance
            ))
        })
    }
}
