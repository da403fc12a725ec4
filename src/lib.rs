//! Takes BMAD stories through dev, review, pull request, CI and merge, unattended.
//!
//! Code makes every decision; agents only write and review. `docs/architecture.md` is the map.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod agent;
pub mod checkout;
pub mod cli;
pub mod engine;
pub mod files;
pub mod finding;
pub mod forge;
pub mod git;
pub mod input;
pub mod plan;
pub mod process;
pub mod project;
pub mod report;
pub mod secrets;
pub mod settings;
pub mod state;
pub mod text;
pub mod usage;
