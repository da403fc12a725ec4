//! Reading GitHub's checks and logs, and running them again.

use std::time::Duration;

use bmad_dev_loop::forge::verdict::{Verdict, judge};
use bmad_dev_loop::forge::{Check, CheckState};
use bmad_dev_loop::settings::MergeStrategy;
use serde_json::json;
use testkit::github::{Config, Fault, GitHub, Job, Outcome, Route};

use super::{is_transient, refusal};
use crate::contract::{World, stand_in};

async fn running(jobs: Vec<Job>, configure: impl FnOnce(&mut Config)) -> (World<GitHub>, String) {
    let world = stand_in::world(configure).await;
    world.host.ci(move |_| jobs.clone());
    let head = world.open().await.head;
    (world, head)
}

async fn verdict(world: &World<GitHub>, commit: &str) -> Verdict {
    judge(&world.forge.checks(commit).await.unwrap(), &[], true)
}

async fn failed(world: &World<GitHub>, commit: &str) -> Vec<Check> {
    match verdict(world, commit).await {
        Verdict::Red(checks) | Verdict::Interrupted(checks) => checks,
        other => panic!("nothing failed: {other:?}"),
    }
}

#[tokio::test]
async fn each_way_for_a_job_to_end_has_its_verdict() {
    for (outcome, expected) in [
        (Outcome::Pass, "Green"),
        (Outcome::Skipped, "NoChecks"),
        (Outcome::Fail, "Red"),
        (Outcome::Other("timed_out"), "Red"),
        (Outcome::Hang, "Waiting"),
        (Outcome::Cancelled, "Interrupted"),
        (Outcome::RunnerLost, "Interrupted"),
        (Outcome::Other("stale"), "Interrupted"),
        (Outcome::Billing, "NeverStarted(\"test: The job was not started because recent account"),
        (Outcome::AwaitingApproval, "NeverStarted(\"CI (workflow): it awaits approval"),
    ] {
        let (world, head) = running(vec![Job::new("test", outcome)], |_| ()).await;
        let verdict = format!("{:?}", verdict(&world, &head).await);
        assert!(verdict.starts_with(expected), "{outcome:?}: {verdict}");
    }
}

#[tokio::test]
async fn a_failure_on_the_last_page_of_check_runs_is_seen() {
    let mut jobs: Vec<Job> = (0..200).map(|n| Job::passing(format!("job {n}"))).collect();
    jobs.push(Job::failing("last", "").from_app());
    let (world, head) = running(jobs, |_| ()).await;
    assert_eq!(failed(&world, &head).await[0].name, "last");
}

#[tokio::test]
async fn a_check_that_slips_between_pages_holds_the_verdict() {
    let (world, head) = running(Vec::new(), |_| ()).await;
    let page = |ids: std::ops::Range<u64>| {
        let passed =
            |id| json!({"id": id, "name": "t", "status": "completed", "conclusion": "success"});
        Fault::Answer(
            200,
            json!({"total_count": 101, "check_runs": ids.map(passed).collect::<Vec<_>>()}),
        )
    };
    world.host.fail(Route::CheckRuns, page(0..100), 1).fail(Route::CheckRuns, page(99..100), 1);
    assert!(matches!(verdict(&world, &head).await, Verdict::Waiting(_)));
}

#[tokio::test]
async fn an_unreadable_source_of_checks_is_an_error_and_is_not_remembered() {
    let (world, head) = running(vec![Job::passing("test")], |_| ()).await;
    for route in [Route::Runs, Route::CheckRuns, Route::Statuses] {
        for fault in
            [Fault::Garbage, Fault::Status(502), Fault::HangUp, Fault::Answer(200, json!({}))]
        {
            world.host.fail(route, fault.clone(), 1);
            assert!(is_transient(&world.forge.checks(&head).await), "{route:?} {fault:?}");
            assert_eq!(verdict(&world, &head).await, Verdict::Green);
        }
    }
    world.host.fail(Route::Statuses, Fault::Status(403), 1);
    assert!(refusal(world.forge.checks(&head).await).contains("read its checks"));
}

#[tokio::test]
async fn a_server_without_actions_or_statuses_still_has_check_runs() {
    let (world, head) =
        running(vec![Job::passing("test").from_app()], |c| c.graphql_and_rules = false).await;
    for route in [Route::Runs, Route::Statuses, Route::Workflows, Route::Branch] {
        world.host.fail(route, Fault::Status(404), usize::MAX);
    }
    assert!(!world.forge.inspect("main", MergeStrategy::Squash).await.unwrap().has_ci);
    assert_eq!(verdict(&world, &head).await, Verdict::Green);
}

#[tokio::test]
async fn a_source_of_checks_that_has_answered_cannot_go_missing() {
    let (world, head) = running(vec![Job::passing("test")], |_| ()).await;
    assert_eq!(verdict(&world, &head).await, Verdict::Green);
    for route in [Route::Runs, Route::CheckRuns, Route::Statuses] {
        world.host.fail(route, Fault::Status(404), 1);
        assert!(is_transient(&world.forge.checks(&head).await), "{route:?}");
    }
}

#[tokio::test]
async fn a_token_that_cannot_read_check_runs_reads_jobs() {
    let jobs = vec![Job::failing("test", "error: sum")];
    let (world, head) = running(jobs, |config| config.check_runs_readable = false).await;
    let failed = failed(&world, &head).await;
    assert_eq!(world.forge.failure_log(&failed[0]).await.unwrap(), "error: sum");

    world.host.fail(Route::Runs, Fault::Status(403), 1);
    assert!(refusal(world.forge.checks(&head).await).contains("not accessible"));
}

#[tokio::test]
async fn checks_on_the_base_can_be_read_and_count_as_ci() {
    let world = stand_in::world(|config| config.has_workflows = false).await;
    let has_ci = async || world.forge.inspect("main", MergeStrategy::Squash).await.unwrap().has_ci;
    assert!(!has_ci().await);
    world.host.base_ci(|_| vec![Job::failing("test", "").as_status()]);
    assert!(has_ci().await);
    assert_eq!(failed(&world, &world.work.base()).await[0].name, "test");
}

#[tokio::test]
async fn a_log_comes_from_wherever_the_check_keeps_it() {
    let jobs = vec![
        Job::failing("job", "\u{1b}[31merror\u{1b}[0m: sum").after_chatter(2 << 20),
        Job::failing("job without a log", ""),
        Job::failing("app", "2 tests failed").from_app(),
        Job::failing("status", "build 7 broke").as_status(),
    ];
    let (world, head) = running(jobs, |_| ()).await;
    let mut logs = Vec::new();
    for check in failed(&world, &head).await {
        logs.push(world.forge.failure_log(&check).await.unwrap());
    }
    assert!(logs[0].ends_with("\nerror: sum") && logs[0].len() < 10_000, "{}", logs[0]);
    assert!(logs[1].starts_with(".github:1: Process completed with exit code 1."), "{}", logs[1]);
    assert!(logs[2].starts_with("2 tests failed\n"), "{}", logs[2]);
    assert!(logs[3].starts_with("build 7 broke\nDetails: http"), "{}", logs[3]);
    assert_eq!(world.host.requests_to(Route::LogDownload)[0].token, None);
}

#[tokio::test]
async fn a_rerun_happens_once_even_if_its_answer_is_lost() {
    let world = stand_in::world(|_| ()).await;
    world.host.ci(|push| {
        let outcome = if push.attempt == 1 { Outcome::RunnerLost } else { Outcome::Pass };
        vec![Job::new("test", outcome)]
    });
    let head = world.open().await.head;
    let lost = failed(&world, &head).await;

    world.host.fail(Route::Rerun, Fault::LostReply, 1);
    assert!(is_transient(&world.forge.rerun(&lost).await));
    assert_eq!(world.forge.rerun(&lost).await, Ok(true));
    assert_eq!(world.host.requests_to(Route::Rerun).len(), 1);
    let [again] = &world.forge.checks(&head).await.unwrap()[..] else { panic!("not one check") };
    assert!(again.state == CheckState::Passed && again.id != lost[0].id);
}

#[tokio::test]
async fn a_run_that_has_not_ended_cannot_be_run_again() {
    let jobs = vec![Job::failing("a", ""), Job::passing("b").taking(Duration::from_secs(3600))];
    let (world, head) = running(jobs, |_| ()).await;
    assert_eq!(world.forge.rerun(&failed(&world, &head).await).await, Ok(false));
}
