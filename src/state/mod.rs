//! `loop-status.yaml`, the only state of a run, and the folder that holds its lock and logs.

mod file;
mod home;
mod lenient;
mod record;
mod status;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::file::{StateError, StateFile};
pub use self::home::{Home, Lock, LockError, Owner, StopRequest};
pub use self::record::{Activity, CiFailure, FilesChanged, Record, Rerun, Span, Step, Work};
pub use self::status::{RunStatus, StoryStatus};
use crate::usage::Usage;

/// A run: where it stands, and what each of its stories has been through.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct State {
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    pub status: RunStatus,
    /// The next story to land; those before it are never looked at again.
    pub current_index: usize,
    pub dry_run: bool,
    pub blocking_condition: Option<String>,
    /// The words that started the run, which are also the words that resume it.
    pub keys: Vec<String>,
    pub base: Option<String>,
    /// `--no-merge` is on record, so that a resume with no keys does not merge unasked.
    pub no_merge: bool,
    /// How many activation steps have been carried out.
    pub activation_steps_done: usize,
    /// What activation steps and `on_complete` have used.
    pub instruction_usage: Usage,
    pub stories: Vec<Record>,
    /// Stories that `skip` took out of the run. Their branches stay.
    pub set_aside: Vec<Record>,
    pub skipped: Vec<SkippedStory>,
    pub halts: Vec<HaltEntry>,
}

/// A story that was asked for and left out of the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedStory {
    pub key: String,
    pub reason: String,
}

/// One ending of the loop, as HALT records it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HaltEntry {
    pub at: Timestamp,
    pub status: RunStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocking_condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub story: Option<String>,
    /// The output, findings or files behind the condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// Where the story's work is: its worktree, branch and pull request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub work: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// The totals of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub total_prs_merged: usize,
    pub total_ci_failures: usize,
    pub total_ci_retries: u64,
    pub total_review_issues: IssueCounts,
    pub total_files_changed: usize,
    pub duration_seconds: i64,
    pub total_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct IssueCounts {
    pub high: u64,
    pub medium: u64,
    pub low: u64,
}

impl State {
    /// The spec's resume point: the first story from `current_index` on that is not merged.
    pub fn resume_index(&self) -> Option<usize> {
        (self.current_index..self.stories.len()).find(|&index| !self.stories[index].is_merged())
    }

    /// Whether a new run would abandon work that this one has yet to finish.
    pub fn is_unfinished(&self) -> bool {
        let cut_short = matches!(self.status, RunStatus::InProgress | RunStatus::Blocked);
        !self.dry_run && (self.resume_index().is_some() || cut_short && !self.stories.is_empty())
    }

    pub fn usage(&self) -> Usage {
        let stories = self.stories.iter().chain(&self.set_aside);
        stories.map(Record::usage).sum::<Usage>() + self.instruction_usage
    }

    /// Takes an unmerged story out of the run and returns the keys of those that depended on it.
    /// They inherit its dependencies, so a chain stays a chain.
    pub fn set_aside(&mut self, index: usize) -> Vec<String> {
        let story = self.stories.remove(index);
        self.current_index -= usize::from(index < self.current_index);
        let mut dependents = Vec::new();
        for other in self.stories.iter_mut().filter(|other| other.depends_on.contains(&story.key)) {
            other.depends_on.retain(|key| *key != story.key && !story.depends_on.contains(key));
            other.depends_on.extend(story.depends_on.iter().cloned());
            dependents.push(other.key.clone());
        }
        self.set_aside.push(story);
        dependents
    }

    /// The totals so far. An unfinished run is timed up to its latest HALT.
    pub fn summary(&self) -> Summary {
        let sum = |count: fn(&Record) -> u32| self.stories.iter().map(count).map(u64::from).sum();
        let end = self.finished.or(self.halts.last().map(|halt| halt.at));
        let usage = self.usage();
        Summary {
            total_prs_merged: self.stories.iter().filter(|story| story.is_merged()).count(),
            total_ci_failures: self.stories.iter().map(|story| story.ci_failures.len()).sum(),
            total_ci_retries: sum(|story| story.ci_attempts.saturating_sub(1)),
            total_review_issues: IssueCounts {
                high: sum(|story| story.high_count.unwrap_or(0)),
                medium: sum(|story| story.medium_count.unwrap_or(0)),
                low: sum(|story| story.low_count.unwrap_or(0)),
            },
            total_files_changed: self.stories.iter().map(|story| story.files_changed.count()).sum(),
            duration_seconds: Option::zip(self.started, end)
                .map_or(0, |(start, end)| end.duration_since(start).as_secs()),
            total_tokens: usage.tokens,
            total_cost_usd: usage.cost_usd,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn story(key: &str, status: StoryStatus, depends_on: &[&str]) -> Record {
        let depends_on = depends_on.iter().map(ToString::to_string).collect();
        Record { key: key.into(), status, depends_on, ..Record::default() }
    }

    #[test]
    fn resume_starts_at_the_first_unmerged_story_from_the_index() {
        let statuses = [StoryStatus::Blocked, StoryStatus::Merged, StoryStatus::Pending];
        let stories = statuses.map(|status| story("1-1", status, &[])).into();
        let mut state = State { stories, ..State::default() };
        assert_eq!(state.resume_index(), Some(0));
        state.current_index = 1;
        assert_eq!(state.resume_index(), Some(2));
        state.current_index = 99;
        assert_eq!(state.resume_index(), None);
    }

    #[test]
    fn setting_a_story_aside_closes_the_chain() {
        let pending = |key, depends_on| story(key, StoryStatus::Pending, depends_on);
        let stories = vec![pending("a", &[]), pending("b", &["a"]), pending("c", &["b"])];
        let mut state = State { stories, ..State::default() };
        assert_eq!(state.set_aside(1), ["c"]);
        assert_eq!(state.stories[1].depends_on, ["a"]);
        assert_eq!(state.set_aside[0].key, "b");
    }
}
