//! Why a run can stop short. Every such stop is a [`Halt`], and every `Halt` ends in `conclude`.

use std::{fmt, io};

use crate::git::GitError;
use crate::state::StateError;

/// A blocking condition. The first seven are the spec's, word for word.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Condition {
    #[error("no subagents — {0}")]
    NoSubagents(String),
    /// One of the three ways for the keys to come to nothing.
    #[error("{0}")]
    NothingToDo(crate::plan::Condition),
    #[error("story dev failed: {0} — {1}")]
    DevFailed(String, String),
    #[error("CI failures persisted after {1} retries for {0}")]
    CiPersisted(Subject, usize),
    #[error("CI timeout for {0}")]
    CiTimeout(Subject),
    #[error("merge failed for {0} — {1}")]
    MergeFailed(Subject, String),

    #[error("preflight failed — {0}")]
    Preflight(String),
    #[error("activation step failed — {0}")]
    ActivationFailed(String),
    #[error("setup failed for {0}")]
    SetupFailed(Subject),
    #[error("verify failed for {0} — {1}")]
    VerifyFailed(Subject, String),
    #[error("review failed for {0} — {1}")]
    ReviewFailed(Subject, String),
    #[error("secret found in {0} — {1}")]
    SecretFound(Subject, String),
    #[error("push failed for {0} — {1}")]
    PushFailed(Subject, String),
    #[error("no CI checks for {0}")]
    NoChecks(Subject),
    #[error("CI did not run for {0} — {1}")]
    CiDidNotRun(Subject, String),
    #[error("CI fix failed for {0} — {1}")]
    CiFixFailed(Subject, String),
    #[error("pull request closed for {0}")]
    PullClosed(Subject),
    #[error("waiting for manual merge of {0}")]
    ManualMerge(Subject),
    #[error("budget reached — {0}")]
    BudgetReached(String),
    #[error("forge failed — {0}")]
    Forge(String),
    #[error("git failed — {0}")]
    Git(String),
    #[error("file access failed — {0}")]
    Files(String),
    #[error("stopped")]
    Stopped,
    #[error("interrupted")]
    Interrupted { signal: i32 },
}

/// A story as conditions name it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub key: String,
    pub pull: Option<u64>,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "story {}", self.key)?;
        self.pull.map_or(Ok(()), |number| write!(f, " (PR #{number})"))
    }
}

#[derive(Clone, Debug)]
pub struct Halt {
    pub condition: Box<Condition>,
    pub evidence: Option<String>,
    /// What to do before running the loop again.
    pub remedy: Option<String>,
}

impl Condition {
    /// Whether `on_complete` can be given to an agent after this.
    pub fn leaves_agents_usable(&self) -> bool {
        !matches!(self, Self::NoSubagents(_) | Self::BudgetReached(_) | Self::Interrupted { .. })
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Halt {
        Halt { remedy: Some(remedy.into()), ..self.into() }
    }
}

impl Halt {
    pub fn evidence(self, evidence: impl Into<String>) -> Self {
        Self { evidence: Some(evidence.into()).filter(|text| !text.trim().is_empty()), ..self }
    }
}

impl From<Condition> for Halt {
    fn from(condition: Condition) -> Self {
        Self { condition: Box::new(condition), evidence: None, remedy: None }
    }
}

impl From<GitError> for Halt {
    fn from(error: GitError) -> Self {
        let halt = Condition::Git(error.to_string()).remedy("correct what git reports");
        match error {
            GitError::Failed { output, .. } if output.trim().contains('\n') => {
                halt.evidence(output)
            }
            _ => halt,
        }
    }
}

impl From<StateError> for Halt {
    fn from(error: StateError) -> Self {
        Condition::Files(error.to_string()).remedy(error.hint())
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Condition::Files(error.to_string()).remedy("check the disk's free space and permissions")
    }
}
