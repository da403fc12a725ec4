//! The ways in which an agent fails, sorted by what should happen next.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// Why a run gave no answer. The texts are the CLI's own: one plain, redacted line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the agent reached its usage limit")]
    UsageLimit { resets_at: Option<Timestamp> },
    /// A fault that should pass: overload, a short rate limit, a lost connection.
    #[error("the model's service is overloaded or out of reach: {0}")]
    Overloaded(String),
    #[error("the agent's login was refused: {0}")]
    Login(String),
    #[error("the agent's account has no credit: {0}")]
    NoCredit(String),
    #[error("the agent does not know the model: {0}")]
    UnknownModel(String),
    #[error("the conversation outgrew the model's context window")]
    ContextOverflow,
    #[error("the agent no longer has the conversation that it was asked to continue")]
    UnknownConversation,
    #[error("the agent stopped at the cost limit")]
    OverBudget,
    #[error("the agent was still working after {:#}", readable(.0))]
    TimedOut(Duration),
    #[error("the agent was silent for {:#}", readable(.0))]
    Idle(Duration),
    #[error("{0}")]
    Other(String),
}

fn readable(duration: &Duration) -> SignedDuration {
    SignedDuration::try_from(*duration).unwrap_or(SignedDuration::MAX)
}

/// Why an agent cannot be used at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Unavailable {
    pub cause: String,
    /// What to do about it.
    pub hint: String,
}
