//! Sealed sandboxes and stand-in servers for testing `bmad-dev-loop`.

pub mod gitea;
pub mod github;
pub mod model;
pub mod real;
mod running;
mod sandbox;

pub use running::{Outcome, Running, send_signal, wait_until};
pub use sandbox::{ARTIFACTS, BOARD, STATE, Sandbox, story_path};
