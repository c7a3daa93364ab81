//! Tests of `tune` from outside, as users run it.

mod by_hand;
mod callers;
mod checks;
mod cpp;
mod cuda;
mod drop_in;
mod finals;
mod inputs;
mod jobs;
mod limits;
mod manual;
mod mutants;
mod overnight;
mod random_nests;
mod reading;
mod refusals;
mod replay;
mod reports;
mod scripts;
mod search;
mod shipping;
mod slurm;
mod sparse;
mod support;
mod users_files;
mod workers;
