//! One file for each program: its command line, its events, its failures and its usage.

mod claude;
mod codex;
mod command;
mod copilot;
mod gemini;
mod opencode;

use super::adapter::Profile;

/// In the order in which `auto` prefers them.
pub static CLIS: [&Profile; 5] =
    [&claude::PROFILE, &codex::PROFILE, &opencode::PROFILE, &gemini::PROFILE, &copilot::PROFILE];

pub use self::command::PROFILE as COMMAND;
