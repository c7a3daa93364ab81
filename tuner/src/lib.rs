//! Spaces, workers, devices and the journal: everything around the engine that `tune` needs.

mod by_hand;
mod children;
pub mod cli;
pub mod commands;
mod device;
mod fault;
mod files;
mod host;
mod interrupt;
mod job;
mod jobs;
mod kernel;
mod machine;
mod recipe_file;
mod recorded;
mod report;
mod run;
mod schema;
mod scratch;
mod script;
mod space;
mod store;
mod strategy;
mod worker;
mod workload;
mod yaml;
