//! Pull requests, their reviews and their merges.

use super::Check;
use crate::settings::MergeStrategy;

/// A pull request to open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

/// A pull request as the forge last reported it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub body: String,
    /// The head commit's SHA.
    pub head: String,
    /// The head branch's name.
    pub branch: String,
    /// The base branch's name.
    pub base: String,
    pub state: PullState,
    pub draft: bool,
    pub readiness: Readiness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    /// Closed without a merge.
    Closed,
    Merged,
}

/// What the forge holds against merging an open pull request: a veto, never proof of green CI.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// The forge has not worked it out yet.
    Computing,
    /// The base has moved, and the forge demands an update.
    Behind,
    Conflict,
    /// An approval or another rule. GitHub also says this while required checks are not green.
    /// On Gitea and under a merge queue, only a refused merge shows it.
    Blocked(String),
}

/// The reviews that stand in a pull request's way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reviews {
    pub change_requests: Vec<ChangeRequest>,
}

/// A review that requests changes, from someone with write access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangeRequest {
    pub id: u64,
    pub author: String,
    /// The review's text and its line comments, plain and bounded.
    pub text: String,
}

/// A merge of one exact commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merge {
    pub number: u64,
    /// The commit that was reviewed and is green.
    pub head: String,
    pub base: String,
    pub strategy: MergeStrategy,
    pub title: String,
    pub message: String,
}

/// How a forge answered a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeOutcome {
    /// Merged with the given head, now or earlier.
    Merged,
    /// In the merge queue, which is not yet merged.
    Queued,
    /// The pull request's head is another commit.
    HeadMoved,
    /// The forge is still working something out.
    TryAgain(String),
    /// An approval, or another rule that a person can satisfy.
    NeedsApproval(String),
    Behind,
    Conflict,
    Refused(String),
}

/// Where a pull request stands with the merge queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Not in a queue and not thrown out of one with its present head; merged, perhaps.
    Absent,
    Waiting,
    /// Thrown out. `failed` holds the merge group's checks that did not pass, if any.
    Ejected {
        reason: String,
        failed: Vec<Check>,
    },
}
