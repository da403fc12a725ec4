//! Sealed sandboxes and stand-in servers for testing `bmad-dev-loop`.

pub mod github;
pub mod model;
pub mod real;
