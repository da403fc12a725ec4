//! Runs child processes so that nothing they start outlives them.
//!
//! Every child is started by a [`guardian`], a second copy of our own binary. It survives the loop,
//! so even `kill -9` of the loop is followed by a clean-up.

pub mod awake;
mod environment;
pub mod guardian;
mod job;
mod output;
mod supervisor;
mod wire;

pub use environment::Environment;
pub use job::{Exit, Job};
pub use output::{Stream, Tail};
pub use supervisor::{Captured, Flow, Supervisor};
