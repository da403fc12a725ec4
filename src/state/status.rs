//! The statuses of a run and of a story, and the moves between them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub enum RunStatus {
    #[default]
    Pending,
    InProgress,
    Done,
    Blocked,
    HaltedDryRun,
}

impl TryFrom<String> for RunStatus {
    type Error = String;

    /// Also takes the words that people and the prompt version write.
    fn try_from(word: String) -> Result<Self, String> {
        match dashed(&word).as_str() {
            "pending" => Ok(Self::Pending),
            "in-progress" | "running" => Ok(Self::InProgress),
            "done" | "complete" | "completed" => Ok(Self::Done),
            "blocked" | "halted" => Ok(Self::Blocked),
            "halted-dry-run" => Ok(Self::HaltedDryRun),
            _ => Err(format!(
                "`{word}` is not a run's status; use one of pending, in_progress, done, blocked, halted_dry_run"
            )),
        }
    }
}

fn dashed(word: &str) -> String {
    word.trim().to_lowercase().replace(['_', ' '], "-")
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A story's place in the pipeline. The order of the variants is the order of the phases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum StoryStatus {
    Blocked,
    #[default]
    Pending,
    DevInProgress,
    DevDone,
    ReviewInProgress,
    ReviewDone,
    PrInProgress,
    PrCreated,
    CiInProgress,
    CiPassed,
    MergeInProgress,
    Merged,
}

impl StoryStatus {
    const ALL: [Self; 12] = [
        Self::Pending,
        Self::DevInProgress,
        Self::DevDone,
        Self::ReviewInProgress,
        Self::ReviewDone,
        Self::PrInProgress,
        Self::PrCreated,
        Self::CiInProgress,
        Self::CiPassed,
        Self::MergeInProgress,
        Self::Merged,
        Self::Blocked,
    ];

    /// A story only moves forward, except that it may be blocked, and sent back to CI before it
    /// merges. Phases that a resume passes through again therefore leave its status alone.
    pub fn may_become(self, next: Self) -> bool {
        match (self, next) {
            (Self::Merged, _) => false,
            (Self::CiPassed | Self::MergeInProgress, Self::CiInProgress) => true,
            (_, Self::Blocked) => self != Self::Blocked,
            _ => next > self,
        }
    }
}

impl fmt::Display for StoryStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for StoryStatus {
    type Err = String;

    /// Also takes the words that people and the prompt version write.
    fn from_str(word: &str) -> Result<Self, String> {
        match dashed(word).as_str() {
            "ready-for-dev" | "backlog" => Ok(Self::Pending),
            "in-progress" => Ok(Self::DevInProgress),
            "review" | "in-review" => Ok(Self::ReviewInProgress),
            "done" | "completed" | "committed" => Ok(Self::Merged),
            "failed" | "halted" => Ok(Self::Blocked),
            name => {
                Self::ALL.into_iter().find(|known| known.to_string() == name).ok_or_else(|| {
                    let known = Self::ALL.map(|known| known.to_string()).join(", ");
                    format!("`{word}` is not a story status; use one of {known}")
                })
            }
        }
    }
}

impl TryFrom<String> for StoryStatus {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        word.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::RunStatus;
    use super::StoryStatus::{self, *};

    #[test]
    fn only_the_ci_gate_can_be_entered_twice() {
        assert!(Pending.may_become(DevInProgress));
        assert!(MergeInProgress.may_become(CiInProgress));
        assert!(!CiInProgress.may_become(ReviewInProgress));
        assert!(CiInProgress.may_become(Blocked));
        assert!(StoryStatus::ALL.into_iter().all(|next| !Merged.may_become(next)));
    }

    #[test]
    fn statuses_are_read_as_people_type_them() {
        assert_eq!("CI_In_Progress".parse(), Ok(CiInProgress));
        assert_eq!("in-progress".parse(), Ok(DevInProgress));
        assert_eq!(RunStatus::try_from("In Progress".to_owned()), Ok(RunStatus::InProgress));
        assert!("marged".parse::<StoryStatus>().unwrap_err().contains("merge-in-progress, merged"));
    }
}
