//! Coding agents behind one trait.
//!
//! An agent is given a prompt and a worktree, and leaves edits and a JSON answer. Retries, waits,
//! budgets and what the answer means are the engine's business.
//!
//! What differs between programs is in `adapters/`. All else is written once, around `runner`.

mod adapter;
mod adapters;
mod answer;
mod connect;
mod failure;
mod journal;
mod probe;
pub mod prompt;
mod reset;
pub mod result;
mod runner;
mod session;
mod transcript;

use std::path::{Path, PathBuf};

use async_trait::async_trait;

pub use self::answer::adopt as adopt_answer;
pub use self::connect::connect;
pub use self::failure::{Failure, Unavailable};
use crate::settings::{AgentKind, Role};
pub use crate::usage::{Conversation, Usage};

/// The files in a step's folder.
pub const PROMPT_FILE: &str = "prompt.md";
pub const TRANSCRIPT_FILE: &str = "transcript.log";
pub const RESULT_FILE: &str = "result.json";

#[async_trait(?Send)]
pub trait Agent {
    fn kind(&self) -> AgentKind;

    fn meters(&self) -> Meters;

    /// Whether the agent is installed and, as far as it will say, logged in. Spends no tokens.
    async fn check(&self) -> Result<(), Unavailable>;

    /// Does the task. On success its answer, if it gave one, is in [`Task::result_file`], not yet
    /// validated. The file appears as soon as the answer is final, so it outlives a crash.
    async fn run(&self, task: &Task<'_>, observe: &dyn Fn(Progress)) -> Result<(), Failure>;
}

/// What an agent reports about its own spending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meters {
    pub tokens: bool,
    pub cost: bool,
}

/// One request to an agent.
#[derive(Clone, Copy, Debug)]
pub struct Task<'a> {
    pub role: Role,
    /// The story's key, such as `4-1`.
    pub story: &'a str,
    pub story_file: &'a Path,
    /// Where the agent works.
    pub dir: &'a Path,
    /// The worktree's number.
    pub slot: usize,
    pub prompt: &'a str,
    /// The conversation to continue, as last reported by [`Progress::Conversation`].
    pub resume: Option<&'a Conversation>,
    /// This step's log folder, as an absolute path.
    pub folder: &'a Path,
    /// For agents that can stop themselves at a cost.
    pub cost_left_usd: Option<f64>,
}

impl Task<'_> {
    pub fn result_file(&self) -> PathBuf {
        self.folder.join(RESULT_FILE)
    }

    fn is_read_only(&self) -> bool {
        self.role == Role::Review
    }
}

/// News from a running agent.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Replaces any earlier report: it carries a running total.
    Conversation(Conversation),
    /// What it is doing, as one plain, redacted line.
    Activity(String),
    /// All that this call of [`Agent::run`] has spent so far.
    Spent(Usage),
}
