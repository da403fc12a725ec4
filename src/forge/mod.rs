//! Where pull requests live: one trait, in our own vocabulary, and an adapter per forge.

mod check;
mod connect;
mod error;
pub mod excerpt;
mod gitea;
mod github;
mod http;
pub mod local;
mod locate;
mod pull;
mod rest;
mod token;
pub mod verdict;

use std::time::Duration;

use async_trait::async_trait;

pub use self::check::{Check, CheckState, Source};
pub use self::connect::{Connection, connect};
pub use self::error::{ForgeError, Result};
pub use self::locate::{Hosted, Location, locate};
pub use self::pull::{
    ChangeRequest, Merge, MergeOutcome, NewPull, Pull, PullState, Queue, Readiness, Reviews,
};
use crate::settings::MergeStrategy;

/// What preflight learns about a repository.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repository {
    /// Checks that the base's rules demand: names, or on Gitea glob patterns.
    pub required_checks: Vec<String>,
    /// Whether there is any sign of CI: a rule, a workflow, or a check on the base.
    pub has_ci: bool,
}

/// One repository on one forge.
///
/// Adapters never retry. After a [`ForgeError::Transient`] from a write, the write may or may not
/// have happened, so the caller looks before it repeats one.
#[async_trait(?Send)]
pub trait Forge {
    /// The forge and the repository, such as `GitHub owner/name`.
    fn name(&self) -> String;

    /// Refuses unless the repository is reachable and writable, and allows `strategy` on `base`.
    async fn inspect(&self, base: &str, strategy: MergeStrategy) -> Result<Repository>;

    /// The open pull request from `branch` into `base`, else the newest one.
    async fn find_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>>;

    /// The pull request as it is now. Just after a push, its head can still be the previous one.
    async fn pull(&self, number: u64) -> Result<Pull>;

    /// Opens a pull request, or returns the one that is already open for the branch.
    async fn open_pull(&self, pull: &NewPull) -> Result<Pull>;

    /// Replaces the title and the body. A draft stays a draft.
    async fn update_pull(&self, number: u64, title: &str, body: &str) -> Result<()>;

    /// Adds labels and asks for reviews (`team` as `org/team`). Safe to repeat.
    async fn assign(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()>;

    /// Turns a draft into an ordinary pull request. Safe to repeat.
    async fn mark_ready(&self, pull: &Pull) -> Result<()>;

    /// Every check on exactly this commit, without those that a later run superseded.
    async fn checks(&self, commit: &str) -> Result<Vec<Check>>;

    /// The failing part of a check's log, or else what the forge says about the failure.
    async fn failure_log(&self, check: &Check) -> Result<String>;

    /// Runs these checks again; `false` when that cannot be done here. Safe to repeat.
    ///
    /// The old results can linger for a moment. The new ones have other ids.
    async fn rerun(&self, checks: &[Check]) -> Result<bool>;

    /// What people with write access have asked to be changed and not yet approved.
    async fn reviews(&self, number: u64) -> Result<Reviews>;

    /// Merges exactly `merge.head`. Never passes over a rule, even with a token that could.
    async fn merge(&self, merge: &Merge) -> Result<MergeOutcome>;

    /// Where a pull request stands with the merge queue.
    async fn queue(&self, _number: u64) -> Result<Queue> {
        Ok(Queue::Absent)
    }

    /// Closes a pull request that stayed open although its merge reached the base.
    async fn close_landed(&self, number: u64, merge_commit: &str) -> Result<()>;

    /// The time to leave between polls: `wanted`, or more to stay within a quarter of the quota.
    fn poll_gap(&self, wanted: Duration) -> Duration {
        wanted
    }
}
