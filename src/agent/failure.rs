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

const USAGE_LIMIT: &[&str] = &["usage limit", "quota will reset", "daily quota"];
const NO_CREDIT: &[&str] = &["credit balance", "insufficient_quota", "your current quota"];
const OVERFLOW: &[&str] = &["context window", "context length", "too long", "input token count"];
const NO_SUCH_THING: &[&str] = &["not exist", "not found", "not supported", "not available"];
const BAD_KEY: &[&str] = &["api key not valid", "api key expired"];
const LOST_CONNECTION: &[&str] =
    &["connect", "network", "fetch failed", "stream", "timed out", "sending request"];

impl Failure {
    /// Sorts a model provider's error, as quoted in a CLI's error event.
    pub(super) fn from_provider(status: Option<u64>, message: &str) -> Self {
        let lowercase = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        let text = message.to_owned();
        let resets_at = reset::after_delay(message, Timestamp::now());
        match status {
            Some(401) => Self::Login(text),
            Some(408 | 500..) => Self::Overloaded(text),
            _ if says(USAGE_LIMIT) => Self::UsageLimit { resets_at },
            // Google words a rate limit like a lack of credit, but names a time.
            Some(429) if resets_at.is_some() => Self::Overloaded(text).resetting_at(resets_at),
            Some(402) => Self::NoCredit(text),
            _ if says(NO_CREDIT) => Self::NoCredit(text),
            Some(429) => Self::Overloaded(text),
            _ if says(OVERFLOW) => Self::ContextOverflow,
            _ if says(&["model"]) && says(NO_SUCH_THING) => Self::UnknownModel(text),
            Some(404) => Self::UnknownModel(text),
            Some(403) => Self::Login(text),
            _ if says(BAD_KEY) => Self::Login(text),
            None if says(LOST_CONNECTION) => Self::Overloaded(text),
            _ => Self::Other(text),
        }
    }

    /// Adds a reset time from another source. A long rate limit is waited out like a usage limit.
    pub(super) fn resetting_at(self, time: Option<Timestamp>) -> Self {
        match self {
            Self::UsageLimit { resets_at } => Self::UsageLimit { resets_at: resets_at.or(time) },
            Self::Overloaded(_) if time.is_some_and(reset::is_far_off) => {
                Self::UsageLimit { resets_at: time }
            }
            other => other,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_errors_are_sorted_by_what_would_help() {
        let cases = [
            (Some(429), "You exceeded your current quota.", "NoCredit"),
            (Some(429), "You exceeded your current quota. Please retry in 34.5s.", "Overloaded"),
            (
                Some(429),
                "Rate limited. Please try again in 51 hours.",
                "UsageLimit { resets_at: Some",
            ),
            (Some(504), "The request took too long.", "Overloaded"),
            (Some(400), "prompt is too long", "ContextOverflow"),
            (Some(400), "API key not valid. Please pass a valid API key.", "Login"),
            (Some(400), "The requested model is not supported.", "UnknownModel"),
            (None, "exception TypeError: fetch failed", "Overloaded"),
            (Some(400), "Unknown parameter: stream_options", "Other"),
        ];
        for (status, message, class) in cases {
            let failure = format!("{:?}", Failure::from_provider(status, message));
            assert!(failure.starts_with(class), "{message}: {failure}");
        }
    }
}
