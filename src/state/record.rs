//! What the state file knows about one story.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{StoryStatus, lenient};
use crate::finding::Finding;
use crate::settings::Role;
use crate::usage::{Conversation, Usage};

/// The schema's per-story record, then our additions to it.
#[serde_with::apply(
    Vec => #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::or_default")],
    u32 => #[serde(skip_serializing_if = "is_default", deserialize_with = "lenient::or_default")],
    u64 => #[serde(skip_serializing_if = "is_default", deserialize_with = "lenient::or_default")],
)]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub key: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub title: String,
    /// The story file, relative to the project root.
    #[serde(deserialize_with = "lenient::or_default")]
    pub path: PathBuf,
    #[serde(deserialize_with = "lenient::or_default")]
    pub status: StoryStatus,
    #[serde(deserialize_with = "lenient::time")]
    pub started_at: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::time")]
    pub merged_at: Option<Timestamp>,
    pub branch: Option<String>,
    #[serde(deserialize_with = "lenient::pull_number")]
    pub pr_number: Option<u64>,
    pub pr_url: Option<String>,
    /// The tip of the story's branch.
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "lenient::or_default")]
    pub files_changed: FilesChanged,
    pub review_summary: Option<String>,
    pub high_count: Option<u32>,
    pub medium_count: Option<u32>,
    pub low_count: Option<u32>,
    pub ci_attempts: u32,
    pub ci_total_seconds: Option<u64>,
    pub ci_failures: Vec<CiFailure>,
    pub merge_strategy: Option<String>,

    /// The story's key in the sprint file.
    pub row: String,
    pub depends_on: Vec<String>,
    /// The status that `blocked` replaced.
    pub blocked_in: Option<StoryStatus>,
    /// Set once dev has finished.
    pub dev_summary: Option<String>,
    pub warnings: Vec<String>,
    /// Findings that stand. Only the high ones block.
    pub findings: Vec<Finding>,
    pub fixed_findings: Vec<Finding>,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    pub timeline: Vec<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub work: Work,
}

/// What a resume needs to know about a story in flight. Cleared once the story has landed.
#[serde_with::apply(
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    u32 => #[serde(skip_serializing_if = "is_default")],
    usize => #[serde(skip_serializing_if = "is_default")],
)]
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The number of the worktree that holds the story.
    pub worktree: Option<usize>,
    /// The commit that the story's own commits sit on.
    pub base_commit: Option<String>,
    /// The commit that the findings describe.
    pub reviewed_commit: Option<String>,
    /// What the pull request's branch holds, as far as we know: the lease of the next push.
    pub pushed_commit: Option<String>,
    pub pushed_at: Option<Timestamp>,
    /// Set before a pull request is asked for: any of the branch with a higher number is ours.
    pub pull_after: Option<u64>,
    /// A commit whose merge was requested. The answer may have been lost.
    pub merge_requested: Option<String>,
    /// The commit that the forge says it has merged.
    pub landed_commit: Option<String>,
    /// Counts changes to the story's content; moving it onto a newer base is not one.
    pub revision: u32,
    /// The revisions of the unmerged stories under `base_commit`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub built_on: BTreeMap<String, u32>,
    pub step: Option<Step>,
    /// The commit message for finished work in the worktree that is not committed yet.
    pub uncommitted: Option<String>,
    /// The dev agent's conversation, which fix agents continue.
    pub conversation: Option<Conversation>,
    /// Files that `commit` holds with conflict markers.
    pub conflicts: Vec<String>,
    /// What the fix agent said about the findings, until a reviewer has weighed it.
    pub fix_note: Option<String>,
    pub review_fixes: u32,
    pub verify_fixes: u32,
    /// How many `ci_failures` came before the present allowance of attempts.
    pub ci_failures_forgiven: usize,
    pub reruns: Vec<Rerun>,
    /// Change requests that an agent has already acted on.
    pub answered_reviews: Vec<u64>,
}

/// An agent step that has begun and whose result has not been acted on.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub role: Role,
    /// The name of its folder among the story's logs.
    pub log: String,
    /// Whether the agent, rather than a person, was the last to touch the worktree.
    pub running: bool,
    pub conversation: Option<Conversation>,
    /// When the usage limit that paused it resets.
    pub paused_until: Option<Timestamp>,
}

/// A request to run CI again on unchanged code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rerun {
    pub revision: u32,
    /// Whether the checks failed outright, as opposed to being cut short.
    pub flaky: bool,
    /// The results to ignore from here on.
    pub superseded: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CiFailure {
    pub attempt: u32,
    pub cause: String,
    pub fix: Option<String>,
    /// The story's revision that failed.
    pub revision: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FilesChanged {
    Paths(Vec<String>),
    /// All that the prompt version sometimes records.
    Count(usize),
}

impl FilesChanged {
    pub fn count(&self) -> usize {
        match self {
            Self::Paths(paths) => paths.len(),
            Self::Count(count) => *count,
        }
    }

    pub fn paths(&self) -> &[String] {
        match self {
            Self::Paths(paths) => paths,
            Self::Count(_) => &[],
        }
    }
}

impl Default for FilesChanged {
    fn default() -> Self {
        Self::Paths(Vec::new())
    }
}

/// A stretch of a story's time, and what it cost.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub activity: Activity,
    pub started: Timestamp,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: u64,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Setup,
    Verify,
    Ci,
    /// A usage limit, an approval or a merge queue.
    Wait,
    #[serde(untagged)]
    Agent(Role),
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Record {
    pub fn is_merged(&self) -> bool {
        self.status == StoryStatus::Merged
    }

    /// Moves to `status` if that is a legal transition.
    pub fn reach(&mut self, status: StoryStatus) {
        if self.status.may_become(status) {
            self.blocked_in = (status == StoryStatus::Blocked).then_some(self.status);
            self.status = status;
        }
    }

    pub fn usage(&self) -> Usage {
        Usage { tokens: self.tokens, cost_usd: self.cost_usd }
    }

    pub fn set_usage(&mut self, usage: Usage) {
        (self.tokens, self.cost_usd) = (usage.tokens, usage.cost_usd);
    }

    pub fn high_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_high())
    }

    /// Whether the branch's tip has been reviewed and nothing high was found.
    pub fn is_approved(&self) -> bool {
        self.is_reviewed() && self.high_findings().next().is_none()
    }

    pub fn is_reviewed(&self) -> bool {
        let unanswered = self.work.fix_note.is_some();
        self.commit.is_some() && self.work.reviewed_commit == self.commit && !unanswered
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
