//! Tests that drive the real binary and real git, a module for each subject.

mod agents;
mod cli_reference;
mod commands;
mod demo;
mod engine;
mod plan;
mod process;
