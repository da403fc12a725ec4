//! Merging through lost answers, a moving base, protection rules and queues.

use testkit::BOARD;
use testkit::github::{Fault, Outcome};

use super::*;

#[test]
fn a_lost_answer_is_not_a_reason_to_write_twice() {
    for fault in [Fault::LostReply, Fault::StatusAfterEffect(502)] {
        let (sandbox, github) = hosted(1);
        github.fail(Route::OpenPull, fault.clone(), 1).fail(Route::Merge, fault, 1);
        sandbox.run_epic().exits(0);
        assert_eq!(
            [Route::OpenPull, Route::Merge].map(|route| github.requests_to(route).len()),
            [1, 1]
        );
        assert_eq!(landed(&sandbox).len(), 1);
    }
}

#[test]
fn a_failed_merge_is_tried_again_and_deletes_nothing() {
    let (sandbox, github) = hosted(1);
    github.fail(Route::Merge, Fault::Status(502), 99);
    sandbox.run_epic().halts("merge failed for story 4-1 (PR #1)");
    assert!(sandbox.remote_git(&["branch"]).contains("story/4-1"));
    github.recover();
    sandbox.run(&[]).exits(0);
}

#[test]
fn a_moved_base_is_rebased_onto_only_where_the_forge_demands_it() {
    for (strict, heads) in [(false, 1), (true, 2)] {
        let (sandbox, github) = hosted(1);
        github
            .configure(|repo| (repo.strict, repo.required_checks) = (strict, vec!["test".into()]))
            .ci(|_| vec![Job::passing("test")]);
        let maintainer = github.maintainer();
        before_first(&github, Route::OpenPull, move || {
            _ = maintainer.push("main", "theirs.txt", "x");
        });
        sandbox.run_epic().exits(0);
        assert_eq!((github.pulls()[0].heads.len(), sandbox.calls().len()), (heads, 2));
        assert!(github.merges()[0].green);
    }
}

#[test]
fn a_conflict_in_the_sprint_file_is_resolved_by_row() {
    let (sandbox, github) = hosted(2);
    let (maintainer, board) = (
        github.maintainer(),
        sandbox.read(BOARD).replace("story-2: ready-for-dev", "story-2: review"),
    );
    before_first(&github, Route::OpenPull, move || _ = maintainer.push("main", BOARD, &board));
    sandbox.run(&["4-1", "--yes"]).exits(0);
    assert!(on_remote_main(&sandbox, BOARD).ends_with("4-1-story-1: done\n  4-2-story-2: review"));
    assert_eq!(sandbox.calls().len(), 2);
}

/// A story whose file someone else writes on the base while it is in review.
fn in_conflict() -> (Sandbox, GitHub, testkit::Outcome) {
    let (sandbox, github) = hosted(1);
    sandbox.on("review 4-1 1", "signal reviewing; await pushed; approve");
    let running = sandbox.spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("reviewing");
    github.maintainer().push("main", "code-4-1.txt", "theirs\n");
    sandbox.signal("pushed");
    let outcome = running
        .wait()
        .halts("merge failed for story 4-1 (PR #1) — conflict with main in code-4-1.txt");
    (sandbox, github, outcome)
}

#[test]
fn a_conflict_can_be_resolved_by_hand_with_the_command_given() {
    let (sandbox, _github, _) = in_conflict();
    let next = sandbox.state()["halts"][0]["next"].as_str().unwrap().to_owned();
    let rebase = next.split('`').nth(1).unwrap();
    let resolve = format!(
        "{rebase}; echo both >code-4-1.txt; git add -A; git -c core.editor=: rebase --continue"
    );
    assert!(
        sandbox
            .program("sh", &sandbox.worktree(1))
            .args(["-c", &resolve])
            .output()
            .unwrap()
            .status
            .success()
    );
    sandbox.run(&[]).exits(0);
    assert_eq!(on_remote_main(&sandbox, "code-4-1.txt"), "both");
    assert!(sandbox.prompt("review 4-1 2").contains("+both"));
}

#[test]
fn a_conflict_goes_to_an_agent_review_and_ci_where_that_is_allowed() {
    let (sandbox, github, _) = in_conflict();
    sandbox.set("workflow.resolve_conflicts", true).set("workflow.merge_strategy", "rebase");
    sandbox
        .on("conflict-fix 4-1 1", "finish 'I did nothing'")
        .run(&[])
        .halts("conflict markers in code-4-1.txt");
    sandbox.on("conflict-fix 4-1 2", "echo both >code-4-1.txt; finish Resolved").run(&[]).exits(0);
    assert_eq!(sandbox.calls()[2..], ["conflict-fix 4-1", "conflict-fix 4-1", "review 4-1"]);
    assert!(
        github.merges()[0].green
            && !sandbox.remote_git(&["log", "--patch", "main"]).contains("<<<<<<<")
    );
}

#[test]
fn an_administrators_power_is_never_used() {
    let (sandbox, github) = hosted(1);
    github.configure(|repo| (repo.approvals, repo.admin) = (1, true));
    sandbox.run_epic().halts("merge failed for story 4-1 (PR #1)").says("/pull/1");
    assert!(github.merges().is_empty());
    github.maintainer().approve(1);
    sandbox.run(&[]).exits(0);
    assert!(!github.merges()[0].bypassed);
}

#[test]
fn an_approval_can_be_waited_for() {
    let (sandbox, github) = hosted(1);
    github.configure(|repo| repo.approvals = 1);
    let running = sandbox.set("workflow.approval_timeout_minutes", 60).spawn(&["epic-4", "--yes"]);
    testkit::wait_until("a second look", || github.requests_to(Route::Reviews).len() > 1);
    github.maintainer().approve(1);
    running.wait().exits(0);
}

#[test]
fn a_merge_queue_is_followed_and_an_ejection_is_a_ci_failure() {
    let (sandbox, github) = hosted(1);
    github.configure(|repo| repo.merge_queue = true);
    github.ci(|push| {
        vec![if push.merge_group && push.nth == 1 {
            Job::failing("test", "error: clash")
        } else {
            Job::passing("test")
        }]
    });
    sandbox.run_epic().exits(0);
    assert!(sandbox.prompt("ci-fix 4-1 1").contains("error: clash"));
    assert_eq!(github.merges()[0].by, "queue");
}

#[test]
fn a_person_who_takes_a_pull_request_out_of_the_queue_is_not_overruled() {
    let (sandbox, github) = hosted(1);
    let queued = sandbox.signal_file("queued");
    github.configure(|repo| repo.merge_queue = true).ci(move |push| {
        if !push.merge_group {
            return vec![Job::passing("test")];
        }
        std::fs::write(&queued, "").unwrap();
        vec![Job::new("test", Outcome::Hang)]
    });
    let running = sandbox.spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("queued");
    github.maintainer().dequeue(1);
    running.wait().halts("someone took it out of the merge queue");
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn no_merge_stops_at_a_green_pull_request_and_the_next_run_picks_up() {
    let (sandbox, github) = hosted(2);
    sandbox
        .run(&["epic-4", "--yes", "--no-merge"])
        .halts("waiting for manual merge")
        .says("bmad-dev-loop --no-merge");
    github.maintainer().merge(1);
    sandbox.run(&[]).halts("waiting for manual merge of story 4-2 (PR #2)");
    assert!(github.requests_to(Route::Merge).is_empty() && sandbox.calls().len() == 4);
    sandbox.run(&["epic-4"]).exits(0);
}
