//! The statuses of a story, in the spellings that people use.

use std::fmt;

use serde::{Serialize, Serializer};

use super::name::fold;

/// Where a story stands on the board.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Backlog,
    ReadyForDev,
    InProgress,
    Review,
    Done,
    /// A status that BMAD does not know, as it is written.
    Other(String),
}

impl Status {
    pub fn parse(written: &str) -> Self {
        match fold(written).replace('-', "").as_str() {
            "backlog" | "todo" | "notstarted" | "pending" | "planned" => Self::Backlog,
            "readyfordev" | "readyfordevelopment" | "ready" | "drafted" => Self::ReadyForDev,
            "inprogress" | "indevelopment" | "contexted" => Self::InProgress,
            "review" | "inreview" | "readyforreview" | "codereview" => Self::Review,
            "done" | "complete" | "completed" | "merged" => Self::Done,
            _ => Self::Other(written.trim().into()),
        }
    }

    /// BMAD's own spelling.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Backlog => "backlog",
            Self::ReadyForDev => "ready-for-dev",
            Self::InProgress => "in-progress",
            Self::Review => "review",
            Self::Done => "done",
            Self::Other(written) => written,
        }
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Other(_))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::text::line(self.as_str(), 80))
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}
