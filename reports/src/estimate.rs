//! What the emulator expects of a CUDA candidate at full size. It is part of the journal, and never a time.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// Without a unit. It ranks the candidates of one run, the lowest first.
    pub cost: f64,
    pub launches: u64,
    /// The costliest first.
    pub kernels: Vec<KernelEstimate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelEstimate {
    pub name: String,
    pub cost: f64,
    pub launches: u64,
    /// In its largest launch.
    pub blocks: u64,
    pub registers: u32,
    /// The share of a multiprocessor's threads that can be resident.
    pub occupancy: f64,
    pub sectors_per_request: f64,
    /// The sectors that the requests need at least, as a share of those that they take.
    pub coalescing: f64,
    pub bank_conflicts: f64,
}

impl Estimate {
    pub fn of(mut kernels: Vec<KernelEstimate>) -> Estimate {
        kernels.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let (cost, launches) = (kernels.iter().map(|it| it.cost).sum(), kernels.iter().map(|it| it.launches).sum());
        Estimate { cost, launches, kernels }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cost {:.3e}, launches {}", self.cost, self.launches)?;
        let Some(main) = self.kernels.first() else { return Ok(()) };
        let (occupancy, coalescing) = (100.0 * main.occupancy, 100.0 * main.coalescing);
        write!(
            out,
            "; main kernel: {} blocks, {} registers, {occupancy:.0}% occupancy, ",
            main.blocks, main.registers
        )?;
        write!(out, "{} sectors a request ({coalescing:.0}% coalesced), ", main.sectors_per_request)?;
        write!(out, "{} bank conflicts", main.bank_conflicts)
    }
}
