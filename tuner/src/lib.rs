//! Spaces, workers, devices and the journal: everything around the engine that `tune` needs.

mod by_hand;
mod cgroup;
mod children;
mod clang;
pub mod cli;
pub mod commands;
mod deadline;
mod device;
mod expression;
mod fault;
mod files;
mod hashes;
mod host;
mod input;
mod interrupt;
mod job;
mod jobs;
mod kernel;
mod layout;
mod locks;
mod machine;
mod output;
mod recipe_file;
mod recorded;
mod report;
mod run;
mod schema;
mod scratch;
mod script;
mod space;
mod store;

mod worker;
mod workload;
mod yaml;
