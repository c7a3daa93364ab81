//! Trials in, tables out.

mod estimate;
mod table;
mod trial;

pub use estimate::{Estimate, KernelEstimate};
pub use table::write_csv;
pub use trial::{Costs, Outcome, Trial};
