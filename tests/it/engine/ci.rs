//! What counts as green, and what is done about red.

use std::time::Duration;

use testkit::github::{Fault, Outcome};

use super::*;

#[test]
fn nothing_short_of_green_merges() {
    type Jobs = fn() -> Vec<Job>;
    let cases: [(Jobs, &str); 6] = [
        (Vec::new, "no CI checks for story 4-1 (PR #1)"),
        (|| vec![Job::new("test", Outcome::Skipped)], "`ci_command`"),
        (
            || vec![Job::passing("lint"), Job::new("test", Outcome::Cancelled)],
            "CI did not run for story 4-1 (PR #1)",
        ),
        (
            || vec![Job::passing("lint"), Job::new("test", Outcome::Other("stale")).from_app()],
            "CI did not run",
        ),
        (|| vec![Job::new("test", Outcome::Billing)], "payments"),
        (|| vec![Job::new("test", Outcome::AwaitingApproval)], "approv"),
    ];
    for (jobs, cause) in cases {
        let (sandbox, github) = hosted(1);
        github.ci(move |_| jobs());
        sandbox.run_epic().halts(cause);
        assert!(
            github.requests_to(Route::Merge).is_empty() && sandbox.calls().len() == 2,
            "{cause}"
        );
    }
}

#[test]
fn the_plan_warns_of_a_forge_with_no_ci_and_ci_command_is_the_remedy() {
    let (sandbox, github) = hosted(1);
    github.configure(|repo| repo.has_workflows = false).ci(|_| Vec::new());
    sandbox.run_epic().halts("no CI checks").says("no sign of CI");
    sandbox.set("workflow.ci_command", "test -f code-4-1.txt").run(&[]).exits(0);
}

#[test]
fn a_red_check_on_a_later_page_is_seen() {
    let (sandbox, github) = hosted(1);
    let passing = || (0..150).map(|number| Job::passing(format!("shard {number}")).from_app());
    github.ci(move |_| passing().chain([Job::failing("last", "error").from_app()]).collect());
    sandbox
        .set("workflow.ci_max_retries", 1)
        .run_epic()
        .halts("CI failures persisted after 0 retries");
}

#[test]
fn a_red_check_that_registers_late_is_seen() {
    let (sandbox, github) = hosted(1);
    github.ci(|_| {
        vec![Job::passing("quick"), Job::failing("slow", "error").late(Duration::from_millis(300))]
    });
    sandbox.set("workflow.ci_settle_seconds", 600).set("workflow.ci_max_retries", 1);
    sandbox.run_epic().halts("CI failures persisted");
}

#[test]
fn a_red_check_that_registers_during_the_review_of_a_fix_is_seen() {
    const DELAY: Duration = Duration::from_millis(400);
    let (sandbox, github) = hosted(1);
    github.ci(|push| match push.nth {
        1 => vec![Job::failing("test", "error")],
        _ => vec![Job::passing("test"), Job::failing("slow", "error").late(DELAY)],
    });
    sandbox.on("review 4-1 2", "signal reviewing; await red; approve");
    let running = sandbox.set("workflow.ci_max_retries", 2).spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("reviewing");
    testkit::wait_until("the fix's checks", || github.pulls()[0].heads.len() == 2);
    std::thread::sleep(DELAY);
    sandbox.signal("red");
    running.wait().halts("CI failures persisted").says("slow failed");
}

#[test]
fn a_required_check_that_never_reports_is_not_green() {
    for by_setting in [true, false] {
        let (sandbox, github) = hosted(1);
        match by_setting {
            true => _ = sandbox.set("workflow.required_checks", ["deploy"]),
            false => _ = github.configure(|repo| repo.required_checks = vec!["deploy".into()]),
        }
        sandbox
            .set("workflow.ci_timeout_minutes", 0.003)
            .run_epic()
            .halts("CI timeout")
            .says("deploy (not reported yet)");
    }
}

#[test]
fn a_full_list_of_checks_needs_no_settling() {
    let (sandbox, github) = hosted(1);
    github.ci(|_| vec![Job::passing("test")]);
    sandbox
        .set("workflow.ci_settle_seconds", 3600)
        .set("workflow.required_checks", ["test"])
        .run_epic()
        .exits(0);
}

#[test]
fn an_older_commits_checks_do_not_count() {
    let (sandbox, github) = hosted(1);
    github.configure(|repo| repo.stale_reads = 4);
    fail_at_first(&github, 1);
    sandbox.run_epic().exits(0);
    assert_eq!(sandbox.calls().len(), 4);
    assert!(github.merges()[0].green && github.merges()[0].head == github.pulls()[0].heads[1]);
}

#[test]
fn a_failure_that_is_not_the_codes_is_run_again_without_an_agent() {
    let cases: [fn() -> Job; 3] = [
        || Job::new("test", Outcome::Cancelled),
        || Job::new("test", Outcome::RunnerLost),
        || Job::new("test", Outcome::Cancelled).from_app(),
    ];
    for interrupted in cases {
        let (sandbox, github) = hosted(1);
        github.ci(move |push| {
            vec![if (push.nth, push.attempt) == (1, 1) {
                interrupted()
            } else {
                Job::passing("test")
            }]
        });
        sandbox.run_epic().exits(0);
        assert_eq!(sandbox.calls().len(), 2);
        assert_eq!(sandbox.state()["stories"][0]["ci_attempts"], 1);
    }
}

#[test]
fn when_the_fix_agent_changes_nothing_ci_runs_once_more() {
    for (red_attempts, code) in [(1, 0), (9, 1)] {
        let (sandbox, github) = hosted(1);
        github.ci(move |push| {
            vec![if push.attempt <= red_attempts {
                Job::failing("test", "error")
            } else {
                Job::passing("test")
            }]
        });
        sandbox.on("ci-fix", "finish 'It is flaky'").run_epic().exits(code);
        assert_eq!(sandbox.calls(), ["dev 4-1", "review 4-1", "ci-fix 4-1"]);
        assert_eq!(github.requests_to(Route::Rerun).len(), 1);
    }
}

#[test]
fn the_fix_agent_gets_the_failing_part_of_the_log_and_hears_of_a_red_base() {
    let (sandbox, github) = hosted(1);
    let red = || vec![Job::failing("test", "error: wrong sum").after_chatter(2_000_000)];
    github
        .base_ci(move |_| red())
        .ci(move |push| if push.nth == 1 { red() } else { vec![Job::passing("test")] });
    sandbox.run_epic().exits(0);
    let prompt = sandbox.prompt("ci-fix 4-1 1");
    assert!(
        prompt.contains("wrong sum")
            && prompt.contains("also red on the base")
            && prompt.len() < 40_000
    );
}

#[test]
fn one_attempt_covers_a_commits_later_failures() {
    let (sandbox, github) = hosted(1);
    github.ci(|push| {
        vec![if push.nth == 1 {
            Job::failing("lint", "error: unused")
        } else {
            Job::passing("lint")
        }]
    });
    // This check cannot end until the first fix has begun.
    let wait =
        format!("until test -e '{}'; do sleep 0.01; done", sandbox.signal_file("fixing").display());
    sandbox.set(
        "workflow.ci_command",
        format!("{wait}; grep 'ci-fix 2' code-4-1.txt || {{ echo 'error: late'; false; }}"),
    );
    sandbox.on("ci-fix", "signal fixing; usual").run_epic().exits(0);
    assert_eq!(sandbox.calls()[2..], ["ci-fix 4-1", "ci-fix 4-1", "review 4-1"]);
    assert!(sandbox.prompt("ci-fix 4-1 2").contains("error: late"));
    assert_eq!(github.pulls()[0].heads.len(), 2);
    assert_eq!(sandbox.state()["stories"][0]["ci_attempts"], 2);
}

#[test]
fn a_ci_fix_is_reviewed_while_its_ci_runs_and_can_be_turned_down() {
    let (sandbox, github) = hosted(1);
    fail_at_first(&github, 1);
    let is_pushed = r#"test "$(git rev-parse HEAD)" = "$(git rev-parse origin/story/4-1-story-1)""#;
    sandbox
        .on("review 4-1 2", &format!("{is_pushed} && finding high 'Deletes the test'"))
        .run_epic()
        .exits(0);
    assert_eq!(sandbox.calls()[2..], ["ci-fix 4-1", "review 4-1", "review-fix 4-1", "review 4-1"]);
    assert_eq!(on_remote_main(&sandbox, "code-4-1.txt"), "dev 1\nci-fix 1\nreview-fix 1");
}

#[test]
fn an_outage_is_never_red_ci() {
    let (sandbox, github) = hosted(1);
    let running =
        sandbox.on("review", "signal reviewing; await broken; approve").spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("reviewing");
    github.fail(Route::CheckRuns, Fault::Status(502), 5).fail(Route::Statuses, Fault::Garbage, 2);
    github.fail(Route::Pull, Fault::HangUp, 3).fail(Route::Runs, Fault::RateLimit(1), 1);
    sandbox.signal("broken");
    running.wait().exits(0).says("retrying");
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn unchanged_answers_cost_no_quota() {
    let (sandbox, github) = hosted(1);
    github.ci(|_| vec![Job::new("test", Outcome::Hang)]);
    let running = sandbox.spawn(&["epic-4", "--yes"]);
    testkit::wait_until("ten polls", || github.requests_to(Route::Runs).len() >= 10);
    drop(running);
    assert!(
        github.requests_to(Route::Runs).iter().filter(|request| request.status != 304).count() <= 3
    );
}
