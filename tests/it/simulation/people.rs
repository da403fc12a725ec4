//! What people do while the loop runs, and after it halts.

use std::path::Path;

use bmad_dev_loop::forge::PullState;
use bmad_dev_loop::settings::MergeStrategy;
use bmad_dev_loop::state::HaltEntry;
use testkit::BOARD;

use super::checkout::Checkout;
use super::dice::Fault;
use super::forge::PullRecord;
use super::marks::{self, BASE, CODE, SHARED, SOUND};
use super::stage::Stage;

/// A chance for anyone to do anything to the base or to the open pull request.
pub fn meddle(stage: &Stage, about: &str, percent: u32) {
    if stage.strikes(Fault::BaseMoves, about, percent) {
        let n = stage.dice.count("base");
        if stage.scenario.checkout != Checkout::BoardUntracked && stage.dice.chance("board", 50) {
            stage.origin.append("main", BOARD, &format!("  6-{n}-idea: backlog"));
        } else {
            push(stage, "main", &format!("{CODE}/base.txt"), format!("{BASE} person-{n} {SOUND}"));
        }
    }
    if stage.strikes(Fault::BaseConflicts, about, percent) {
        push(stage, "main", SHARED, format!("{BASE} person-{} {SOUND}", stage.dice.count("base")));
    }
    push_to_pull(stage, Fault::PersonPushes, about, percent);
    if let Some(open) = open_pull(stage).filter(|open| !stage.oracle.has_merged(&open.story)) {
        if stage.strikes(Fault::PersonCloses, about, percent) {
            stage.set_state(open.pull.number, PullState::Closed);
        } else if stage.strikes(Fault::PersonMerges, about, percent) {
            merge(stage, &open);
        }
    }
}

/// The loop asks for reviews last of all before it merges.
pub fn race_the_merge(stage: &Stage) {
    push_to_pull(stage, Fault::PersonPushesBeforeMerge, "the last look", 50);
}

/// The loop reads the pull request last of all before it pushes a fix.
pub fn race_the_push(stage: &Stage) {
    let Some(PullRecord { story, pull, .. }) = open_pull(stage) else { return };
    let pushed = stage.origin.marks(&pull.head);
    if stage.oracle.latest_work(&story).is_some_and(|mark| !pushed.contains(&mark)) {
        push_to_pull(stage, Fault::PersonPushesBeforePush, &story, 50);
    }
}

fn open_pull(stage: &Stage) -> Option<PullRecord> {
    stage.catch_up();
    stage.hub.pulls.borrow().iter().find(|record| record.pull.state == PullState::Open).cloned()
}

fn push_to_pull(stage: &Stage, fault: Fault, about: &str, percent: u32) {
    let Some(PullRecord { story, pull, .. }) = open_pull(stage) else { return };
    if stage.strikes(fault, about, percent) {
        let who = format!("{story} person");
        let mark = format!("{who}-{} {}", stage.dice.count(&who), stage.quality(&who));
        // In the story's own file, it conflicts with any fix that is not pushed yet.
        let name = if stage.dice.chance("same file", 40) { "" } else { "-person" };
        push(stage, &pull.branch, &format!("{CODE}/{story}{name}.txt"), mark);
    }
}

fn push(stage: &Stage, branch: &str, path: &str, mark: String) {
    stage.log(format_args!("person: pushes `{mark}` to {path} on {branch}"));
    stage.origin.append(branch, path, &mark);
    stage.oracle.person_pushes(mark);
    stage.catch_up();
}

fn merge(stage: &Stage, PullRecord { story, pull, .. }: &PullRecord) {
    let strategy = stage.dice.pick("by hand", &[MergeStrategy::Squash, MergeStrategy::Merge]);
    if let Some(commit) = stage.origin.merge(strategy, &pull.head, "Merged by hand") {
        stage.oracle.merges_onto_base(stage, story, &commit);
        stage.origin.set_tip("main", &commit);
        stage.set_state(pull.number, PullState::Merged);
    }
}

/// Does what a HALT asks for, and sometimes more.
pub fn attend(stage: &Stage, halt: &HaltEntry) {
    let pulls = stage.hub.pulls.borrow().clone();
    for PullRecord { story, pull, .. } in pulls {
        if pull.state == PullState::Closed && !stage.oracle.has_merged(&story) {
            stage.set_state(pull.number, PullState::Open);
        }
    }
    let worktree = halt.work.iter().find_map(|place| place.strip_prefix("worktree "));
    let Some((story, dir)) = halt.story.as_ref().zip(worktree.map(Path::new)) else { return };
    let mut advice = halt.next.as_deref().unwrap_or_default().split('`');
    if let Some(rebase) = advice.find(|command| command.starts_with("git rebase ")) {
        if !(stage.dice.chance("resolves by hand", 50) && rebase_by_hand(stage, story, dir, rebase))
        {
            stage.log("person: sets resolve_conflicts");
            stage.sandbox.set("workflow.resolve_conflicts", true);
        }
    } else if dir.join(CODE).exists() && stage.strikes(Fault::PersonEditsWorktree, story, 60) {
        let mark = by_hand(stage, story);
        marks::append(&dir.join(format!("{CODE}/{story}-by-hand.txt")), &mark);
        stage.oracle.must_survive(mark);
    }
}

/// Gives up on a conflict in the board.
fn rebase_by_hand(stage: &Stage, story: &str, dir: &Path, command: &str) -> bool {
    stage.log(format_args!("person: {command}"));
    let git = |words: &str| {
        let mut git = stage.sandbox.program("git", dir);
        git.env("GIT_EDITOR", "true").args(words.split(' ').skip(1)).output().unwrap()
    };
    let (mut step, mut made) = (git(command), Vec::new());
    while !step.status.success() {
        let conflicts =
            String::from_utf8(git("git diff --name-only --diff-filter=U").stdout).unwrap();
        if conflicts.is_empty() || conflicts.contains(BOARD) {
            git("git rebase --abort");
            return false;
        }
        marks::resolve_conflicts(dir, story);
        made.push(by_hand(stage, story));
        marks::append(&dir.join(SHARED), made.last().unwrap());
        git("git add --all");
        step = git("git rebase --continue");
    }
    made.into_iter().for_each(|mark| stage.oracle.must_survive(mark));
    true
}

fn by_hand(stage: &Stage, story: &str) -> String {
    let who = format!("{story} by-hand");
    format!("{who}-{} {SOUND}", stage.dice.count(&who))
}
