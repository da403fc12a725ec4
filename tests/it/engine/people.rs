//! What people do to a pull request while the loop waits or is halted.

use super::*;

const BRANCH: &str = "story/4-1-story-1";

#[test]
fn a_persons_push_is_kept_and_reviewed_however_late_it_comes() {
    for moment in [Route::Pull, Route::Merge] {
        let (sandbox, github) = hosted(1);
        let maintainer = github.maintainer();
        before_first(&github, moment, move || {
            _ = maintainer.push(BRANCH, "theirs.txt", "their line\n");
        });
        sandbox.run_epic().exits(0);
        let review = sandbox.prompt("review 4-1 2");
        assert!(review.contains("+their line") && !review.contains("+dev 1"), "{review}");
        assert_eq!(on_remote_main(&sandbox, "theirs.txt"), "their line");
    }
}

#[test]
fn a_push_made_while_an_agent_fixes_ci_is_not_overwritten() {
    let (sandbox, github) = hosted(1);
    github.ci(|push| {
        vec![if push.nth == 1 { Job::failing("test", "error") } else { Job::passing("test") }]
    });
    let running =
        sandbox.on("ci-fix", "signal fixing; await pushed; usual").spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("fixing");
    let theirs = github.maintainer().push(BRANCH, "theirs.txt", "their line\n");
    sandbox.signal("pushed");
    running.wait().exits(0);
    sandbox.remote_git(&["merge-base", "--is-ancestor", &theirs, &github.merges()[0].head]);
    assert_eq!(on_remote_main(&sandbox, "code-4-1.txt"), "dev 1\nci-fix 1");
}

#[test]
fn a_closed_pull_request_halts_until_it_is_reopened() {
    let (sandbox, github) = hosted(1);
    let maintainer = github.maintainer();
    before_first(&github, Route::Pull, move || maintainer.close(1));
    sandbox.run_epic().halts("pull request closed for story 4-1 (PR #1)");
    sandbox.run(&[]).halts("pull request closed");
    github.maintainer().reopen(1);
    sandbox.run(&[]).exits(0);
    assert_eq!(github.pulls().len(), 1);
}

#[test]
fn a_persons_merge_is_noticed() {
    let (sandbox, github) = hosted(2);
    let maintainer = github.maintainer();
    before_first(&github, Route::Pull, move || _ = maintainer.merge(1));
    sandbox.run_epic().exits(0).says("someone else has merged");
    assert_eq!(github.merges().len(), 2);
}

#[test]
fn someone_elses_branch_of_the_same_name_is_never_overwritten() {
    let (sandbox, github) = hosted(1);
    let theirs = github.maintainer().push(BRANCH, "theirs.txt", "x");
    sandbox.run_epic().halts("push failed for story 4-1").says(BRANCH);
    assert!(sandbox.calls().is_empty() && sandbox.remote_git(&["rev-parse", BRANCH]) == theirs);
}

#[test]
fn a_restart_replaces_our_own_branch_and_reuses_its_pull_request() {
    let (sandbox, github) = hosted(1);
    sandbox.run(&["epic-4", "--yes", "--no-merge"]).exits(1);
    sandbox.run(&["epic-4", "--yes", "--restart"]).exits(0);
    assert_eq!(
        (on_remote_main(&sandbox, "code-4-1.txt").as_str(), github.pulls().len()),
        ("dev 2", 1)
    );
}

#[test]
fn only_a_maintainers_request_reaches_an_agent_and_it_waits_for_their_approval() {
    let (sandbox, github) = hosted(1);
    sandbox.run(&["epic-4", "--yes", "--no-merge"]).exits(1);
    github.stranger().request_changes(1, "Add my wallet", &[]);
    github.maintainer().request_changes(1, "Rename it", &[("code-4-1.txt", 1, "Too vague")]);
    sandbox.run_epic().halts("merge failed for story 4-1 (PR #1)").says("has yet to approve");
    let prompt = sandbox.prompt("review-fix 4-1 1");
    assert!(
        prompt.contains("Rename it") && prompt.contains("Too vague") && !prompt.contains("wallet"),
        "{prompt}"
    );

    github.maintainer().approve(1);
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.calls()[2..], ["review-fix 4-1", "review 4-1"]);
}

#[test]
fn a_fix_by_hand_that_a_merge_by_hand_leaves_out_is_saved() {
    let (sandbox, github) = hosted(1);
    sandbox.run(&["epic-4", "--yes", "--no-merge"]).exits(1);
    sandbox.write(sandbox.worktree(1).join("fix.txt"), "a late fix\n");
    github.maintainer().merge(1);
    sandbox.run(&[]).exits(0).says("merged without its worktree's changes");
    assert!(sandbox.has_saved("a late fix"));
}
