//! Tests that drive the real binary and real git, a module for each subject.

mod plan;
mod process;
