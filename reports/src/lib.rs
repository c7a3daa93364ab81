//! Trials in, tables out.

mod table;
mod trial;

pub use table::write_csv;
pub use trial::{Outcome, Trial};
