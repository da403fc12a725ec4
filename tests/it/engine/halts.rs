//! Every blocking condition of the spec, word for word, and the checks made before any agent starts.

use testkit::github::{Fault, Job, Outcome, Route};
use testkit::{BOARD, STATE};

use super::*;

#[track_caller]
fn assert_blocked(sandbox: &Sandbox, condition: &str) {
    let state = sandbox.state();
    assert_eq!(state["status"], "blocked");
    let recorded = state["blocking_condition"].as_str().unwrap();
    assert!(recorded.starts_with(condition), "{recorded}");
    let entry = state["halts"].as_array().unwrap().last().unwrap().clone();
    assert!(entry["blocking_condition"] == recorded && entry["next"].is_string(), "{entry}");
}

#[track_caller]
fn assert_halts(sandbox: &Sandbox, condition: &str) -> testkit::Outcome {
    let outcome = sandbox.run_epic().halts(condition);
    assert_blocked(sandbox, condition);
    outcome
}

#[test]
fn keys_that_come_to_nothing() {
    let sandbox = local(1);
    sandbox.run(&["--yes"]).halts("no story keys provided");
    assert_blocked(&sandbox, "no story keys provided");
    sandbox.run(&["ship", "it", "--yes"]).halts("no valid story keys found");
    sandbox.edit(BOARD, "ready-for-dev", "backlog");
    sandbox.run_epic().halts("no ready-for-dev stories in input list").says("--include-backlog");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), format!(" M {BOARD}"));
}

#[test]
fn no_subagents() {
    let sandbox = local(1);
    sandbox.unset("agent.kind").unset("agent.command");
    assert_halts(&sandbox, "no subagents");
}

#[test]
fn a_failed_dev_step_is_never_skipped() {
    let sandbox = local(2);
    sandbox.on("dev 4-1", "echo 'out of ideas' >&2; exit 3");
    assert_halts(&sandbox, "story dev failed: 4-1 — ");
    assert_eq!(sandbox.calls(), ["dev 4-1"]);
    let stories = &sandbox.state()["stories"];
    assert_eq!(
        [&stories[0]["status"], &stories[0]["blocked_in"], &stories[1]["status"]],
        ["blocked", "dev-in-progress", "pending"]
    );
}

#[test]
fn high_findings_that_survive_their_fix() {
    let (sandbox, github) = hosted(1);
    sandbox.on("review", "finding high 'Wrong total'");
    assert_halts(&sandbox, "review failed for story 4-1")
        .says("Wrong total")
        .says("story/4-1-story-1");
    assert_eq!(sandbox.calls(), ["dev 4-1", "review 4-1", "review-fix 4-1", "review 4-1"]);
    assert!(github.pulls().is_empty());
}

#[test]
fn ci_that_keeps_failing_gets_three_attempts_and_then_three_more() {
    let (sandbox, github) = hosted(1);
    fail_at_first(&github, 4);
    assert_halts(&sandbox, "CI failures persisted after 2 retries for story 4-1 (PR #1)")
        .says("wrong sum");
    let fixes = || sandbox.calls().iter().filter(|call| call.starts_with("ci-fix")).count();
    assert_eq!((fixes(), github.merges().len()), (2, 0));
    assert_eq!(sandbox.state()["stories"][0]["ci_attempts"], 3);

    sandbox.run(&[]).exits(0);
    assert_eq!(fixes(), 4);
    assert_eq!(sandbox.state()["stories"][0]["ci_failures"].as_array().unwrap().len(), 5);
}

#[test]
fn ci_that_never_ends() {
    let (sandbox, github) = hosted(1);
    github.ci(|_| vec![Job::passing("lint"), Job::new("test", Outcome::Hang)]);
    sandbox.set("workflow.ci_timeout_minutes", 0.003);
    assert_halts(&sandbox, "CI timeout for story 4-1 (PR #1)").says("still waiting for test");
    assert!(github.merges().is_empty());
}

#[test]
fn a_refused_merge_keeps_the_branch() {
    let (sandbox, github) = hosted(1);
    github.fail(Route::Merge, Fault::Answer(403, serde_json::json!({"message": "Not for you"})), 9);
    assert_halts(&sandbox, "merge failed for story 4-1 (PR #1)").says("Not for you");
    assert!(sandbox.remote_git(&["branch"]).contains("story/4-1-story-1"));
}

#[test]
fn preflight_stops_before_the_first_agent() {
    type Spoil = fn(&Sandbox, &GitHub);
    let faults: [(Spoil, &str); 8] = [
        (|sandbox, _| _ = sandbox.set_env("GH_ENTERPRISE_TOKEN", ""), "GH_ENTERPRISE_TOKEN"),
        (
            |sandbox, _| _ = sandbox.set_env("GH_ENTERPRISE_TOKEN", "a-token-that-has-expired"),
            "Bad credentials",
        ),
        (|_, github| _ = github.configure(|repo| repo.methods = vec!["merge"]), "squash"),
        (|sandbox, _| _ = sandbox.write("late.rs", "").commit("Unpushed"), "late.rs"),
        (|sandbox, _| _ = sandbox.git(&["config", "user.name", ""]), "user.name"),
        (|sandbox, _| _ = sandbox.git(&["config", "commit.gpgSign", "true"]), "cannot sign"),
        (
            |sandbox, _| _ = sandbox.git(&["config", "remote.origin.pushurl", "/nowhere"]),
            "cannot push",
        ),
        (|sandbox, _| _ = sandbox.set("workflow.max_cost_usd", 5), "does not report cost"),
    ];
    for (spoil, cause) in faults {
        let (sandbox, github) = hosted(1);
        spoil(&sandbox, &github);
        assert_halts(&sandbox, "preflight failed").says(cause).says("bmad-dev-loop epic-4");
        assert!(sandbox.calls().is_empty());
    }
}

#[test]
fn the_local_forge_needs_a_repository_and_a_ci_command() {
    let sandbox = local(1);
    sandbox.unset("workflow.ci_command");
    assert_halts(&sandbox, "preflight failed").says("ci_command");
    std::fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
    sandbox.run_epic().halts("preflight failed").says("git init");
}

#[test]
fn a_halt_before_a_run_leaves_the_earlier_state_alone() {
    let sandbox = local(1);
    sandbox.run_epic().exits(0);
    let finished = sandbox.read(STATE);
    sandbox.run_epic().halts("no ready-for-dev stories in input list");
    assert_eq!(sandbox.read(STATE), finished);
}

#[test]
fn a_signal_saves_the_work_and_the_same_command_goes_on_from_it() {
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let sandbox = local(1);
        sandbox.set("workflow.on_complete", "Wave goodbye");
        sandbox.on("dev 4-1 1", "echo 'half done' >half.txt; signal working; await never");
        let running = sandbox.spawn(&["epic-4", "--yes"]);
        sandbox.await_signal("working");
        running.signal(signal);
        running.wait().exits(code).says("Wave goodbye");
        assert_blocked(&sandbox, "interrupted");
        assert!(sandbox.has_saved("half done") && sandbox.calls() == ["dev 4-1"]);

        sandbox.run_epic().exits(0);
        assert!(sandbox.prompt("dev 4-1 2").contains("cut short"));
        assert_eq!(sandbox.read("half.txt"), "half done\n");
    }
}

#[test]
fn a_second_loop_is_refused_and_told_of_the_first() {
    let sandbox = local(1);
    sandbox.on("dev", "signal working; await go; usual");
    let first = sandbox.spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("working");
    sandbox.run_epic().exits(2).says(&format!("process {}", first.pid()));
    sandbox.signal("go");
    first.wait().exits(0);
}
