//! Tests that drive the real binary and real git, a module for each subject.

mod agents;
mod cli_reference;
mod commands;
#[path = "../contract/mod.rs"]
mod contract;
mod crash_sweep;
mod demo;
mod engine;
mod forge;
mod plan;
mod process;
mod simulation;
