//! One CI result on one commit.

use serde::Serialize;

use crate::text;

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

    /// A check from a forge, whose name and link anyone with a CI job can choose.
    pub(super) fn reported(
        id: String,
        name: &str,
        state: CheckState,
        url: Option<String>,
        source: Source,
    ) -> Self {
        let url = url.map(|url| text::line(&url, 500)).filter(|url| !url.is_empty());
        Self {
            id,
            name: text::clip(&text::plain(name).replace('\n', " "), 300),
            state,
            url,
            source,
        }
    }

    /// What can be said about a failure that has no log.
    pub(super) fn without_log(&self) -> String {
        let said = match &self.source {
            Source::Status { description, .. } if !description.is_empty() => description,
            _ => "The forge has no log for this check.",
        };
        match &self.url {
            Some(url) => format!("{said}\nDetails: {url}"),
            None => said.to_owned(),
        }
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

impl CheckState {
    /// Whether a check in this state keeps its commit from being green.
    pub(super) fn is_obstacle(&self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }
}

/// What an adapter needs to fetch a check's log or run it again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// Nothing more is known.
    #[default]
    Opaque,
    /// A GitHub Actions job, or with no `job` a whole run, in that run's given attempt.
    Actions { run: u64, attempt: u64, job: Option<u64> },
    /// A GitHub check run that belongs to no workflow run that we can see.
    CheckRun { id: u64, by_actions: bool },
    /// A commit status.
    Status { commit: String, description: String },
}
