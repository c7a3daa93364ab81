//! Runs the original under disturbances of the size of rounding errors, to see how far each result moves.
//!
//! Runs come in pairs that move each input by the same random share, once up and once down, so that a threshold near
//! a value is crossed by one of them. The first pair also rounds every operation up, and then down. That gives the
//! most that a long sum can lose, as on tensor cores, and shows what is cancelled inside an expression.

use super::lanes::{Lane, STRETCH};
use super::tolerance::{Moves, epsilon};
use super::{Call, Entry, Workload};
use anyhow::Result;
use libloading::Library;
use loopsmith_engine::{Interface, Precision, SHAKE_SEED, SHAKE_ULPS, Type};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::ffi::c_int;
use std::time::Instant;

/// There are as many pairs as run this many statement instances, within these bounds.
const WORK: f64 = 1e8;
const FEWEST_PAIRS: usize = 3;
const MOST_PAIRS: usize = 8;
/// What moving or comparing a number costs, in statement instances.
const WORK_OF_A_NUMBER: f64 = 10.0;

/// Whole numbers up to this are exact in every format, and may be flags or counts.
const LARGEST_COUNT: f64 = 2048.0;

/// `FE_UPWARD` and `FE_DOWNWARD` of fenv.h.
const DIRECTIONS: Option<[c_int; 2]> = if cfg!(target_arch = "x86_64") {
    Some([0x800, 0x400])
} else if cfg!(target_arch = "aarch64") {
    Some([0x40_0000, 0x80_0000])
} else {
    None
};
const STACK_BYTES: usize = 256 << 20;

unsafe extern "C" {
    fn fesetround(direction: c_int) -> c_int;
}

/// Code that computes what the original does.
#[derive(Clone, Copy)]
pub struct Probe {
    entry: Entry,
    /// Decides how far the results of math functions move, if they do.
    seed: Option<*mut u64>,
    directions: Option<[c_int; 2]>,
}

impl Probe {
    /// A CUDA kernel rounds to the nearest whatever its caller asks for, so it is not `on_cpu`.
    pub fn find(library: &'static Library, interface: &Interface, on_cpu: bool) -> Result<Probe> {
        let seed = unsafe { library.get::<*mut u64>(SHAKE_SEED.as_bytes()) }.ok().map(|symbol| *symbol);
        let directions = DIRECTIONS.filter(|_| on_cpu && !interface.reads_rounding_direction());
        Ok(Probe { entry: Entry::find(library, interface)?, seed, directions })
    }

    /// Adds what it sees to `moves`. After the first pair, it starts none that would end after `seconds`.
    pub fn survey(&self, workload: &Workload, moves: &mut Moves, seconds: f64) -> Result<()> {
        let (interface, start) = (moves.interface, Instant::now());
        let numbers: i64 = workload.arrays.values().map(|array| array.shape.count).sum();
        let work = 2.0 * (interface.work(&workload.sizes) + WORK_OF_A_NUMBER * numbers as f64);
        let mut call = Call::new(interface, workload, false)?;
        for pair in 0..((WORK / work) as usize).clamp(FEWEST_PAIRS, MOST_PAIRS) {
            if pair > 0 && start.elapsed().as_secs_f64() * (pair + 1) as f64 / pair as f64 > seconds {
                break;
            }
            for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
                call.restore(workload);
                self.move_inputs(workload, moves, &mut call, pair, sign);
                if let Some(seed) = self.seed {
                    unsafe { seed.write((2 * pair + side) as u64) };
                }
                let direction = self.directions.filter(|_| pair == 0).map(|both| both[side]);
                if run(&mut call, self.entry, direction)? {
                    moves.add(workload, &call, direction.is_some());
                }
            }
        }
        Ok(())
    }

    fn move_inputs(&self, workload: &Workload, moves: &Moves, call: &mut Call, pair: usize, sign: f64) {
        let (interface, mut random) = (moves.interface, ChaCha8Rng::seed_from_u64(pair as u64));
        for (name, buffer) in call.buffers.iter_mut().filter(|(name, _)| interface.arrays[*name].is_input) {
            let array = &workload.arrays[name];
            // A change in the last digits of `float` does not reach a 16-bit number.
            for lane in array.shape.lanes().into_iter().filter(|lane| matches!(lane.ty, Type::F32 | Type::F64)) {
                let share = match (lane.ty, moves.precision) {
                    (Type::F32, Some(Precision::Tf32)) => 2.0 * epsilon(Type::F16),
                    _ => SHAKE_ULPS * epsilon(lane.ty).max(epsilon(interface.precision)),
                };
                self.move_lane(lane, &array.input, buffer.data_mut(), sign * share, &mut random);
            }
        }
    }

    /// No number grows past the largest, since a kernel may turn it into a subscript.
    fn move_lane(&self, lane: Lane, input: &[u8], moved: &mut [u8], share: f64, random: &mut ChaCha8Rng) {
        let (largest, step) = (lane.largest(input), share / f64::from(i16::MAX));
        let (mut room, mut dice) = ([0.0; STRETCH], [[0; 2]; STRETCH]);
        for stretch in lane.stretches() {
            let numbers = lane.read(input, &stretch, &mut room);
            random.fill_bytes(dice[..numbers.len()].as_flattened_mut());
            for (number, die) in numbers.iter_mut().zip(&dice) {
                // Without directed rounding, only the inputs can show what is cancelled.
                let is_count =
                    self.directions.is_some() && number.abs() <= LARGEST_COUNT && f64::from(*number as i32) == *number;
                if number.is_finite() && !is_count {
                    *number = (*number + *number * step * f64::from(i16::from_le_bytes(*die))).clamp(-largest, largest);
                }
            }
            lane.write(moved, &stretch, numbers);
        }
    }
}

/// Returns whether the guard let it run. A directed run has a thread of its own, from which OpenMP's threads inherit the
/// direction, and with which they end.
fn run(call: &mut Call, entry: Entry, direction: Option<c_int>) -> Result<bool> {
    let Some(direction) = direction else { return Ok(call.run(entry).is_some()) };
    let directed = || {
        unsafe { fesetround(direction) };
        call.run(entry).is_some()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, directed)?;
        Ok(thread.join().unwrap_or(false))
    })
}
