//! Tests that drive the real binary and real git, a module for each subject.

mod agents;
mod plan;
mod process;
