//! Tests of `tune` from outside, as users run it.

mod by_hand;
mod cuda;
mod drop_in;
mod file_tests;
mod inputs;
mod jobs;
mod manual;
mod overnight;
mod random_nests;
mod refusals;
mod replay;
mod reports;
mod scripts;
mod search;
mod shipping;
mod slurm;
mod sparse;
mod support;
mod workers;
