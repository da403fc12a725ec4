//! The two ways in which a forge call fails: for now, or until someone acts.

use std::time::Duration;

/// The result of a forge call.
pub type Result<T, E = ForgeError> = std::result::Result<T, E>;

/// Why a forge call failed. Neither kind says anything about the code under test.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ForgeError {
    /// An outage, a rate limit or an unreadable answer. A write's outcome is unknown.
    #[error("{cause}")]
    Transient { cause: String, retry_after: Option<Duration> },
    /// Asking again will not help; `hint` says what will.
    #[error("{cause}")]
    Refused { cause: String, hint: String },
}

impl ForgeError {
    pub fn transient(cause: impl Into<String>) -> Self {
        Self::Transient { cause: cause.into(), retry_after: None }
    }

    pub fn refused(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), hint: hint.into() }
    }
}
