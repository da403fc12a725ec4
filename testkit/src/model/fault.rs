//! The providers' errors.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::dialect::Dialect;
use super::step::Turn;
use super::{Reply, Request};

/// How long a [`Fault::UsageLimit`] says that it lasts.
pub const RESET_SECONDS: u64 = 7200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unauthorized,
    UsageLimit,
    NoCredit,
    Overloaded,
    UnknownModel,
    /// The stream ends half-way.
    BrokenOff,
    /// No script fits the prompt.
    Unscripted,
}

impl Fault {
    pub(super) fn reply(self, dialect: Dialect, request: &Request) -> Reply {
        let resets_at = UNIX_EPOCH.elapsed().unwrap().as_secs() + RESET_SECONDS;
        match dialect {
            _ if self == Self::BrokenOff => broken_off(dialect, request),
            Dialect::Anthropic => self.anthropic(resets_at),
            Dialect::Responses | Dialect::Chat => self.openai(resets_at),
            Dialect::Gemini => self.gemini(),
        }
    }

    fn anthropic(self, resets_at: u64) -> Reply {
        let (status, kind, message) = match self {
            Self::Unauthorized => (401, "authentication_error", "invalid x-api-key"),
            Self::UsageLimit => (429, "rate_limit_error", "This would exceed your rate limit."),
            Self::NoCredit => (400, "invalid_request_error", "Your credit balance is too low."),
            Self::Overloaded => (529, "overloaded_error", "Overloaded"),
            Self::UnknownModel => (404, "not_found_error", "model: unknown"),
            Self::BrokenOff | Self::Unscripted => (400, "invalid_request_error", UNSCRIPTED),
        };
        let reply = Reply::json(
            status,
            &json!({"type": "error", "error": {"type": kind, "message": message}}),
        );
        if self != Self::UsageLimit {
            return reply;
        }
        reply
            .with("anthropic-ratelimit-unified-status", "rejected")
            .with("anthropic-ratelimit-unified-reset", resets_at)
            .with("anthropic-ratelimit-unified-representative-claim", "five_hour")
    }

    fn openai(self, resets_at: u64) -> Reply {
        let (status, code, message) = match self {
            Self::Unauthorized => (401, "invalid_api_key", "Incorrect API key provided."),
            Self::UsageLimit => (429, "usage_limit_reached", "The usage limit has been reached"),
            Self::NoCredit => (429, "insufficient_quota", "You exceeded your current quota."),
            Self::Overloaded => (503, "server_is_overloaded", "The server is overloaded."),
            Self::UnknownModel => (404, "model_not_found", "The model does not exist."),
            Self::BrokenOff | Self::Unscripted => (400, "invalid_request_error", UNSCRIPTED),
        };
        let mut error = json!({"message": message, "type": code, "code": code});
        if self == Self::UsageLimit {
            error["plan_type"] = "plus".into();
            error["resets_at"] = resets_at.into();
        }
        // Shortens the CLIs' own retries, which would take minutes.
        Reply::json(status, &json!({"error": error})).with("retry-after-ms", 1)
    }

    fn gemini(self) -> Reply {
        let exhausted =
            "You have exhausted your capacity on this model. Your quota will reset after 2h0m0s.";
        let (code, status, message) = match self {
            Self::Unauthorized => (401, "UNAUTHENTICATED", "Invalid authentication credentials."),
            Self::UsageLimit => (429, "RESOURCE_EXHAUSTED", exhausted),
            Self::NoCredit => (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
            Self::Overloaded => (503, "UNAVAILABLE", "The model is overloaded."),
            Self::UnknownModel => {
                (404, "NOT_FOUND", "The model is not found for this API version.")
            }
            Self::BrokenOff | Self::Unscripted => (400, "INVALID_ARGUMENT", UNSCRIPTED),
        };
        let details = match self {
            Self::UsageLimit => json!([
                {
                    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                    "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com",
                },
                {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7200s"},
            ]),
            _ => json!([]),
        };
        Reply::json(
            code,
            &json!({"error": {"code": code, "status": status, "message": message, "details": details}}),
        )
    }
}

const UNSCRIPTED: &str = "No script fits this prompt.";

fn broken_off(dialect: Dialect, request: &Request) -> Reply {
    let (_, mut events) = dialect.render(0, request.model(), &Turn::Text("Half".into()));
    events.truncate((events.len() / 2).max(1));
    if let Some(Value::Object(candidate)) = events[0].pointer_mut("/candidates/0") {
        candidate.remove("finishReason");
    }
    Reply::stream(&events)
}
