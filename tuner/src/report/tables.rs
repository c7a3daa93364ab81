//! The trials of a run, as the bytes of a table.

use super::read_run;
use anyhow::Result;
use std::path::Path;

pub fn csv(path: &Path) -> Result<Vec<u8>> {
    Ok(read_run(path)?.trials.to_csv()?)
}

pub fn parquet(path: &Path) -> Result<Vec<u8>> {
    Ok(read_run(path)?.trials.to_parquet()?)
}

pub fn t4(path: &Path) -> Result<Vec<u8>> {
    Ok(read_run(path)?.trials.to_t4()?)
}
