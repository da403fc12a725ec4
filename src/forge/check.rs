//! One CI result on one commit.

use serde::Serialize;

/// A job, a check run or a commit status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    /// Changes with each re-run, which tells a new result from the one it replaces.
    pub id: String,
    pub name: String,
    pub state: CheckState,
    pub url: Option<String>,
    #[serde(skip)]
    pub source: Source,
}

impl Check {
    pub fn new(id: impl Into<String>, name: impl Into<String>, state: CheckState) -> Self {
        Self { id: id.into(), name: name.into(), state, url: None, source: Source::default() }
    }
}

/// How far a check has got. Only `Passed` counts toward green.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Pending,
    Passed,
    /// Skipped or neutral: no obstacle, and no evidence either.
    Skipped,
    Failed,
    /// Ended for a reason other than the code: cancelled, or its runner was lost.
    Interrupted(String),
    /// Will not start until someone acts: billing, or a workflow awaiting approval.
    NeverStarted(String),
    /// A conclusion that we do not know, in the forge's words.
    Unknown(String),
}

/// What an adapter needs to fetch a check's log or run it again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// Nothing more is known.
    #[default]
    Opaque,
    /// A GitHub Actions job, or with no `job` a whole run, in that run's given attempt.
    Actions { run: u64, attempt: u64, job: Option<u64> },
    /// A check run that a GitHub app made.
    App { check_run: u64 },
    /// A commit status.
    Status { commit: String, description: String },
}
