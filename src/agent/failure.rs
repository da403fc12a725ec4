//! The ways in which an agent fails, sorted by what should happen next.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::reset;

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

impl Failure {
    /// Sorts a model provider's error, as quoted in a CLI's error event.
    pub(super) fn from_provider(status: Option<u64>, message: &str) -> Self {
        let lowercase = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        let text = message.to_owned();
        match status {
            Some(401) => Self::Login(text),
            _ if says(&["usage limit", "quota will reset", "daily quota"]) => {
                Self::UsageLimit { resets_at: reset::after_delay(message, Timestamp::now()) }
            }
            Some(402) => Self::NoCredit(text),
            _ if says(&["credit balance", "insufficient_quota", "your current quota"]) => {
                Self::NoCredit(text)
            }
            _ if says(&["context window", "context length", "too long", "input token count"]) => {
                Self::ContextOverflow
            }
            Some(403) => Self::Login(text),
            Some(404) => Self::UnknownModel(text),
            Some(429) => match reset::after_delay(message, Timestamp::now()) {
                Some(time) if reset::is_far_off(time) => Self::UsageLimit { resets_at: Some(time) },
                _ => Self::Overloaded(text),
            },
            Some(408 | 500..) => Self::Overloaded(text),
            _ if says(&["api key not valid", "api key expired"]) => Self::Login(text),
            _ if says(&["model"])
                && says(&["not exist", "not found", "not supported", "not available"]) =>
            {
                Self::UnknownModel(text)
            }
            None if says(&[
                "connect",
                "network",
                "fetch failed",
                "stream",
                "timed out",
                "sending request",
            ]) =>
            {
                Self::Overloaded(text)
            }
            _ => Self::Other(text),
        }
    }

    /// The text that came from the CLI, if there is any.
    pub(super) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Overloaded(text)
            | Self::Login(text)
            | Self::NoCredit(text)
            | Self::UnknownModel(text)
            | Self::Other(text) => Some(text),
            _ => None,
        }
    }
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
