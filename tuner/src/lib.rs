//! Spaces, workers, devices and the journal: everything around the engine that `tune` needs.

mod by_hand;
pub mod cli;
pub mod commands;
mod device;
mod fault;
mod files;
mod job;
mod kernel;
mod machine;
mod recipe_file;
mod recorded;
mod run;
mod space;
mod strategy;
mod worker;
mod workload;
mod yaml;
