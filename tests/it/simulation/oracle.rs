//! The six promises, judged from what the agent, the forge and people did and saw, and from the
//! repositories. The loop's own records are never taken as evidence.

use std::cell::RefCell;
use std::collections::HashMap;

use bmad_dev_loop::state::{HaltEntry, RunStatus};
use testkit::{BOARD, story_path};

use super::checkout::rows_done;
use super::dice::Fault;
use super::marks::{self, CODE, FLAW, Marks, SCRIBBLE};
use super::stage::{Stage, key};

/// What an agent is asked to do, in enough detail to know it when it is asked again.
#[derive(Clone, Debug, PartialEq)]
pub enum Errand {
    Develop,
    /// The story's marks in the worktree, and the marks in the prompt's diff.
    Review {
        work: Marks,
        shown: Marks,
    },
    AnswerReview,
    /// The failed runs.
    FixCi(Marks),
    /// The conflict markers.
    Resolve(Marks),
}

#[derive(Default)]
pub struct Oracle {
    stories: RefCell<HashMap<String, History>>,
    merged: RefCell<Vec<String>>,
    /// What people pushed.
    published: RefCell<Marks>,
    /// What finished agents, and people in a worktree, made.
    precious: RefCell<Marks>,
}

#[derive(Default)]
struct History {
    finished: Vec<Errand>,
    /// What finished agents other than reviewers made, the dev's first.
    made: Vec<String>,
    reviewed: Marks,
}

impl Oracle {
    pub fn merges(&self) -> usize {
        self.merged.borrow().len()
    }

    pub fn has_merged(&self, story: &str) -> bool {
        self.merged.borrow().iter().any(|merged| merged == story)
    }

    pub fn latest_work(&self, story: &str) -> Option<String> {
        self.stories.borrow().get(story)?.made.last().cloned()
    }

    pub fn person_pushes(&self, mark: String) {
        self.published.borrow_mut().insert(mark);
    }

    pub fn must_survive(&self, mark: String) {
        self.precious.borrow_mut().insert(mark);
    }

    pub fn agent_starts(&self, story: &str, errand: &Errand) {
        let mut stories = self.stories.borrow_mut();
        let finished = &stories.entry(story.to_owned()).or_default().finished;
        let is_repeat = match (errand, finished.last()) {
            (Errand::Review { work, .. }, Some(Errand::Review { work: last, .. })) => work == last,
            (Errand::Review { .. }, _) => false,
            (Errand::AnswerReview, last) => last == Some(errand),
            (Errand::Resolve(markers), Some(Errand::Resolve(_))) if markers.is_empty() => true,
            // With no log to read, one failure cannot be told from another.
            (Errand::FixCi(runs) | Errand::Resolve(runs), _) if runs.is_empty() => false,
            _ => finished.contains(errand),
        };
        assert!(!is_repeat, "a finished step of {story} is repeated: {errand:?}");
        if let Errand::Review { shown, .. } = errand {
            assert_eq!(&marks::of(story, shown), shown, "the review of {story} shows others' work");
        }
    }

    pub fn agent_finishes(&self, story: &str, errand: Errand, made: Vec<String>) {
        let mut stories = self.stories.borrow_mut();
        let history = stories.get_mut(story).unwrap();
        match &errand {
            Errand::Review { shown, .. } => history.reviewed.extend(shown.iter().cloned()),
            _ => history.made.extend(made),
        }
        history.finished.push(errand);
    }

    pub fn pull_opens(&self, stage: &Stage, story: &str) {
        let has_one = stage.hub.pulls.borrow().iter().any(|pull| pull.story == story);
        assert!(!has_one, "{story} gets a second pull request");
        assert_eq!(story, key(self.merges() + 1), "a pull request opens out of turn");
    }

    /// `head` is about to be merged at the loop's request, which moves the base to `commit`.
    pub fn loop_merges(&self, stage: &Stage, story: &str, head: &str, commit: &str) {
        let arriving = self.merges_onto_base(stage, story, commit);
        let unreviewed = &arriving - &self.stories.borrow()[story].reviewed;
        assert!(unreviewed.is_empty(), "{story} merges work that no reviewer saw: {unreviewed:?}");
        let flaws = marks::unmended(&arriving, FLAW);
        assert!(flaws.is_empty(), "{story} merges with high findings: {flaws:?}");
        assert!(stage.ci.is_green(head), "{story} merges a commit that is not green");
    }

    /// What must hold whoever presses the button. Returns the marks that arrive on the base.
    pub fn merges_onto_base(&self, stage: &Stage, story: &str, commit: &str) -> Marks {
        assert!(!self.has_merged(story), "{story} is merged twice");
        self.merged.borrow_mut().push(story.to_owned());
        let (origin, number) = (&stage.origin, self.merges());
        assert_eq!(story, key(number), "a story merges out of turn");

        let base = origin.base();
        let (before, after) = (origin.marks(&base), origin.marks(commit));
        assert!(after.is_superset(&before), "{story} removes {:?}", &before - &after);
        let arriving = &after - &before;
        assert_eq!(marks::of(story, &arriving), arriving, "{story} holds others' work");
        assert!(marks::unmended(&arriving, SCRIBBLE).is_empty(), "{story} holds a reviewer's edit");
        let dev = &self.stories.borrow()[story].made[0];
        assert!(arriving.contains(dev), "{story} lacks its dev's work, `{dev}`");

        for path in origin.changed_paths(&base, commit).lines() {
            let is_its_own = path.starts_with(CODE) || path == BOARD || path == story_path(number);
            assert!(is_its_own, "{story} changes {path}");
        }
        if let Some(board) = origin.read(commit, BOARD) {
            assert_eq!(rows_done(&board), Vec::from_iter(1..=number), "after {story}:\n{board}");
        }
        arriving
    }

    pub fn claims_merged(&self, story: &str) {
        assert!(self.has_merged(story), "the loop says that {story} is merged, and it is not");
    }

    /// An ending is typed, says how to go on, and has a fault to account for it.
    pub fn loop_ends(&self, stage: &Stage, halt: &HaltEntry) {
        if halt.status == RunStatus::Done {
            return (1..=stage.scenario.stories).for_each(|n| self.claims_merged(&key(n)));
        }
        assert_eq!(halt.status, RunStatus::Blocked);
        assert!(halt.next.is_some(), "a HALT does not say how to go on: {halt:?}");
        let condition = halt.blocking_condition.as_deref().expect("a HALT should have a cause");
        let has_cause = causes_of(condition).iter().any(|&fault| stage.dice.has_struck(fault));
        assert!(has_cause, "nothing that happened explains this HALT: {halt:?}");
    }

    /// Once the run is done, nothing is left in a worktree alone.
    pub fn assert_nothing_is_lost(&self, stage: &Stage) {
        let history = ["log", "--all", "--patch", "--format=", "--diff-merges=first-parent"];
        let on_origin = marks::added_by(&stage.sandbox.remote_git(&history));
        let overwritten = &*self.published.borrow() - &on_origin;
        assert!(overwritten.is_empty(), "a person's push was overwritten: {overwritten:?}");

        let lost = &(&*self.precious.borrow() - &on_origin)
            - &marks::added_by(&stage.sandbox.git(&history));
        assert!(lost.is_empty(), "no ref holds {lost:?}");
    }
}

/// The faults that can rightly lead to a blocking condition.
fn causes_of(condition: &str) -> &'static [Fault] {
    use Fault::*;
    let table: [(&str, &[Fault]); 13] = [
        ("interrupted", &[Interrupt]),
        ("the agent fell over", &[AgentGivesUp]),
        ("no valid result", &[Malformed]),
        ("left the story's history", &[AgentResets]),
        ("high findings remain", &[Flaw]),
        ("CI failures persisted", &[Bug, LateBug, FlakyTest]),
        ("CI did not run", &[CancelledCheck]),
        ("closed", &[PersonCloses]),
        ("conflict with main", &[BaseConflicts, PersonMerges]),
        ("CI timeout", &[Outage]),
        ("HTTP 503", &[Outage]),
        ("forge failed", &[Outage]),
        ("preflight failed", &[Outage]),
    ];
    table.into_iter().find(|(words, _)| condition.contains(words)).map_or(&[], |(_, causes)| causes)
}
