//! Sealed sandboxes and stand-in servers for testing `bmad-dev-loop`.
