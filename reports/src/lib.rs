//! Trials in, tables and pages out. This crate reads no file.

mod analysis;
mod estimate;
mod page;
mod roofline;
mod run;
mod summary;
mod t4;
mod table;
mod trial;
mod trials;
mod units;

pub use analysis::Analysis;
pub use estimate::{Estimate, KernelEstimate};
pub use page::{Comparison, Index, Listing, run_page};
pub use roofline::Roofline;
pub use run::{Run, SourceFile, State, Subject};
pub use summary::{Environment, Peer, RegionTimes, Spread, Summary};
pub use table::{FIXED_COLUMNS, parameter_of_column, text_of_cell};
pub use trial::{Costs, Outcome, Trial};
pub use trials::{Part, Trials};
pub use units::duration;
