//! The two limits of a device.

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
