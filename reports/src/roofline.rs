//! The two limits of a device, and where a run stands under them.

use crate::Summary;
use crate::units::with_prefix;
use serde::{Deserialize, Serialize};

/// Measured on the device of a run. It is part of a stored format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Roofline {
    /// A fused multiply-add counts as two.
    pub operations_per_second: f64,
    /// Those operations are on floats, and not on doubles.
    pub is_single_precision: bool,
    /// In reading `bytes` over and over.
    pub bytes_per_second: f64,
    pub bytes: u64,
}

impl Summary {
    /// The least time for the arithmetic, and for reading the arrays once.
    pub(crate) fn roofline_seconds(&self) -> Option<[f64; 2]> {
        let roof = self.roofline.filter(|_| self.data_bytes > 0)?;
        Some([self.operations / roof.operations_per_second, self.data_bytes as f64 / roof.bytes_per_second])
    }

    /// The winner's share of the limit that binds it, and its rate in words.
    pub fn roofline_share(&self) -> Option<(f64, String)> {
        // An original that wins runs on the CPU, whatever the device.
        let best = self.best_seconds.filter(|_| self.winner.is_some() || !self.is_cuda())?;
        let [computing, reading] = self.roofline_seconds()?;
        Some(match computing > reading {
            true => (computing / best, format!("arithmetic, at {}", with_prefix(self.operations / best, "FLOP/s"))),
            false => (reading / best, format!("bandwidth, at {}", with_prefix(self.data_bytes as f64 / best, "B/s"))),
        })
    }
}
