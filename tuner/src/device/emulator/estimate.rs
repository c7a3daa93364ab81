//! Scales the counts of sampled warps up to all launches, and weighs them with occupancy into one cost.
//!
//! The weights are rough cycles of one multiprocessor. They have not been fitted to a device, and arithmetic is not
//! counted, so the cost only serves to rank the candidates of one kernel.

use super::blocks::WARP;
use super::counts::Counts;
use crate::device::calls::Launch;
use crate::device::nvrtc::Usage;
use loopsmith_engine::Gpu;
use loopsmith_reports::{Estimate, KernelEstimate};
use std::collections::BTreeMap;

/// At most: long warps are sampled less. In a triangular grid half of them do nothing.
const SAMPLED_WARPS: u64 = 24;
/// In accesses. Fewer of such warps are sampled.
pub const LONG_WARP: usize = 100_000;
const LAUNCH: f64 = 5000.0;
const LAUNCH_IN_GRAPH: f64 = 2000.0;
const FETCHED_SECTOR: f64 = 1.5;
/// What a warp waits for each, if no other hides it.
const GLOBAL_LATENCY: f64 = 80.0;
const SHARED_LATENCY: f64 = 8.0;
const BARRIER_LATENCY: f64 = 100.0;
/// A warp that was cut short is taken to be this many times longer than what was seen of it.
const CUT_SHORT: f64 = 1000.0;
/// The emulator sees no spills, so a kernel that spills as much as its registers hold counts so many times more.
const SPILLING: f64 = 4.0;
const REGISTERS: i64 = 64 << 10;
/// Registers go to a thread in multiples of this.
const REGISTER_UNIT: u32 = 8;

#[derive(Default)]
struct Kernel {
    launches: u64,
    next_sample: u64,
    /// For one warp of the last launch that was sampled.
    warp: Counts,
    total: Counts,
    most_blocks: u64,
    occupancy: f64,
    cost: f64,
}

pub struct Survey {
    gpu: Gpu,
    usages: BTreeMap<String, Usage>,
    kernels: BTreeMap<String, Kernel>,
}

/// The blocks of a launch, and the warps in each.
fn shape(launch: &Launch) -> (u64, u64) {
    let [blocks, threads] = [launch.grid, launch.block].map(|axes| axes.map(u64::from).iter().product::<u64>());
    (blocks, threads.div_ceil(WARP as u64))
}

impl Survey {
    pub fn new(gpu: Gpu, usages: BTreeMap<String, Usage>) -> Survey {
        Survey { gpu, usages, kernels: BTreeMap::new() }
    }

    /// Blocks, each with one of its warps, spread over the launch. Of a kernel's launches, ever fewer are sampled.
    pub fn warps_to_sample(&mut self, name: &str, launch: &Launch) -> Vec<(u64, usize)> {
        let (kernel, (blocks, warps)) = (self.kernels.entry(name.to_owned()).or_default(), shape(launch));
        if kernel.launches < kernel.next_sample {
            return Vec::new();
        }
        kernel.next_sample = kernel.launches * if kernel.warp.accesses > LONG_WARP { 8 } else { 3 } / 2 + 1;
        let spread = |turn: u64, count: u64| (((turn + 1) as f64 * 0.618034).fract() * count as f64) as u64;
        let turns = (0..SAMPLED_WARPS.min(blocks * warps)).map(|turn| turn + SAMPLED_WARPS * kernel.launches);
        turns.map(|turn| (spread(turn, blocks), (turn % warps) as usize)).collect()
    }

    pub fn add(&mut self, name: &str, launch: &Launch, samples: Vec<Counts>, is_in_graph: bool) {
        let (gpu, kernel, (blocks, warps)) =
            (self.gpu, self.kernels.entry(name.to_owned()).or_default(), shape(launch));
        if !samples.is_empty() {
            kernel.warp = Counts::default();
            samples.iter().for_each(|sample| kernel.warp.add(sample, 1.0 / samples.len() as f64));
        }
        let usage = self.usages.get(name).copied().unwrap_or_default();
        let (threads, registers) = (warps as i64 * WARP as i64, usage.registers.max(1));
        let spilled_share = f64::from(usage.spilled_bytes) / f64::from(4 * registers);
        let limits = [
            gpu.resident_blocks,
            gpu.resident_threads / threads,
            REGISTERS / (threads * i64::from(registers.next_multiple_of(REGISTER_UNIT))),
            gpu.resident_shared_bytes
                / (i64::from(launch.shared_bytes) + gpu.resident_shared_bytes - gpu.shared_bytes).max(1),
        ];
        let resident = limits.into_iter().min().unwrap_or(1).max(1) as u64;
        let (warp, in_turn) = (kernel.warp, blocks.div_ceil(gpu.multiprocessors as u64));
        let turns =
            (warp.sectors / 4.0).max(warp.global_requests) + warp.shared_turns + FETCHED_SECTOR * warp.fetched_sectors;
        let waits = GLOBAL_LATENCY * warp.global_requests
            + SHARED_LATENCY * warp.shared_requests
            + BARRIER_LATENCY * warp.barriers;
        let busy = (turns * (in_turn * warps) as f64).max(waits * in_turn.div_ceil(resident) as f64);
        kernel.cost += if is_in_graph { LAUNCH_IN_GRAPH } else { LAUNCH }
            + busy * (1.0 + SPILLING * spilled_share) * if warp.is_cut_short() { CUT_SHORT } else { 1.0 };
        kernel.total.add(&warp, (blocks * warps) as f64);
        kernel.launches += 1;
        kernel.most_blocks = kernel.most_blocks.max(blocks);
        kernel.occupancy = (resident as i64 * threads) as f64 / gpu.resident_threads as f64;
    }

    pub fn finish(self) -> Estimate {
        let round = |value: f64| (value * 100.0).round() / 100.0;
        let share = |part: f64, whole: f64, otherwise: f64| if whole > 0.0 { round(part / whole) } else { otherwise };
        let describe = |(name, kernel): (&String, &Kernel)| KernelEstimate {
            name: name.clone(),
            cost: kernel.cost.round(),
            launches: kernel.launches,
            blocks: kernel.most_blocks,
            registers: self.usages.get(name).map_or(0, |usage| usage.registers),
            occupancy: round(kernel.occupancy),
            sectors_per_request: share(kernel.total.sectors, kernel.total.global_requests, 0.0),
            coalescing: share(kernel.total.least_sectors, kernel.total.sectors, 1.0),
            bank_conflicts: kernel.total.conflicts.round(),
        };
        Estimate::of(self.kernels.iter().map(describe).collect())
    }
}
