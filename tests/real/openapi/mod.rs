//! Holds the GitHub adapter and the stand-in to GitHub's published OpenAPI description, so that
//! the two cannot agree on a mistake.

mod description;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bmad_dev_loop::forge::{CheckState, MergeOutcome, PullState};
use bmad_dev_loop::settings::{ForgeSettings, MergeStrategy};
use serde_json::json;
use testkit::github::{self, Config, Fault, Job, Outcome, Request, Route};

use self::description::Description;
use crate::contract::{connect, merge_of, new_pull, stand_in};

static DESCRIPTION: LazyLock<Description> =
    LazyLock::new(|| Description::load("api.github.com.json"));

/// Calls everything that the adapter has, and returns what passed between it and the stand-in.
async fn tour(configure: fn(&mut Config)) -> Vec<Request> {
    let world = stand_in::world(configure).await;
    let (forge, github) = (&world.forge, &world.host);
    let remote = format!("http://{}/{}", github.host(), github::REPOSITORY);
    connect(&ForgeSettings::default(), &remote, &[github.env()]).await.unwrap();
    github
        .configure(|config| (config.required_checks, config.approvals) = (vec!["test".into()], 1));
    forge.inspect("main", MergeStrategy::Squash).await.unwrap();

    github.ci(|push| {
        if push.attempt > 1 || push.nth > 1 || push.merge_group {
            return vec![Job::passing("test")];
        }
        let late = std::time::Duration::from_nanos(1);
        vec![
            Job::failing("test", "error"),
            Job::new("lost", Outcome::RunnerLost),
            Job::new("held", Outcome::AwaitingApproval).late(late),
            Job::new("running", Outcome::Hang).from_app(),
            Job::failing("app", "error").from_app(),
            Job::failing("status", "error").as_status(),
        ]
    });
    let pull = world.open().await;
    forge.open_pull(&new_pull()).await.unwrap();
    forge.update_pull(1, "title", "body").await.unwrap();
    forge.assign(1, &["label".into()], &["maintainer".into(), "acme/team".into()]).await.unwrap();
    for check in forge.checks(&pull.head).await.unwrap() {
        forge.failure_log(&check).await.unwrap();
        forge.rerun(&[check]).await.unwrap();
    }
    github.maintainer().request_changes(1, "text", &[("a.txt", 1, "text")]);
    assert_eq!(forge.reviews(1).await.unwrap().change_requests.len(), 1);
    forge.close_landed(1, &pull.head).await.unwrap();

    github.maintainer().reopen(1);
    github.maintainer().approve(1);
    github.configure(|config| config.check_runs_readable = true);
    forge.checks(&pull.head).await.unwrap();
    world.work.push(&pull.branch, "a.txt", "fixed");
    let pull = forge.pull(1).await.unwrap();
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
    forge.find_pull(&pull.branch, "main").await.unwrap();
    github.requests()
}

#[tokio::test]
async fn every_request_and_reply_is_as_described() {
    let mut requests = tour(|_| ()).await;
    requests.extend(tour(|config| (config.rulesets, config.merge_queue) = (true, true)).await);
    requests.extend(
        tour(|config| (config.merge_async, config.check_runs_readable) = (false, false)).await,
    );

    let objections: BTreeSet<_> = requests.iter().flat_map(|r| DESCRIPTION.objections(r)).collect();
    assert!(objections.is_empty(), "{objections:#?}");
    let mut unknown = requests.iter().filter(|request| request.route == Route::Unknown);
    assert!(unknown.all(|request| request.path == "/api/v1/version"), "only Gitea's probe may be");
    let answered = requests.iter().filter(|request| request.status < 304);
    let covered: BTreeSet<_> =
        answered.filter_map(|r| Some((r.method.clone(), r.template.clone()?))).collect();
    let missed: Vec<_> =
        Route::operations().filter(|operation| !covered.contains(operation)).collect();
    assert!(missed.is_empty(), "the tour left out {missed:#?}");
}

#[tokio::test]
async fn a_shared_mistake_would_be_caught() {
    let world = stand_in::world(|_| ()).await;
    world.open().await;
    let mut request = world.host.requests_to(Route::OpenPull).remove(0);
    request.query.insert("force".into(), "1".into());
    request.body = json!({ "head": "a", "target": "main" });
    request.reply["state"] = "merged".into();
    request.reply["head"]["commit"] = "0".into();
    let objections = DESCRIPTION.objections(&request);
    let reasons: Vec<_> = objections.iter().map(|text| text.split_once(": ").unwrap().1).collect();
    assert_eq!(
        reasons,
        [
            "no parameter force",
            "body has no field target",
            "body needs base",
            "reply.state cannot be \"merged\"",
            "reply.head has no field commit",
        ]
    );
}

#[tokio::test]
async fn the_adapter_reads_the_description_s_own_examples() {
    let world = stand_in::world(|_| ()).await;
    for (route, path) in [
        (Route::Rules, "/rules/branches/{branch}"),
        (Route::Branch, "/branches/{branch}"),
        (Route::Workflows, "/actions/workflows"),
        (Route::Runs, "/actions/runs"),
        (Route::CheckRuns, "/commits/{ref}/check-runs"),
        (Route::Statuses, "/commits/{ref}/status"),
        (Route::Pull, "/pulls/{pull_number}"),
        (Route::ListPulls, "/pulls"),
        (Route::Reviews, "/pulls/{pull_number}/reviews"),
    ] {
        world.host.fail(route, Fault::Answer(200, DESCRIPTION.example(path)), usize::MAX);
    }
    let forge = &world.forge;
    world.host.fail(Route::Repository, Fault::Answer(200, DESCRIPTION.example("")), 1);
    let refusal = forge.inspect("main", MergeStrategy::Squash).await.unwrap_err();
    assert!(refusal.to_string().ends_with("is read-only for this token"), "{refusal}");
    assert!(forge.inspect("main", MergeStrategy::Squash).await.unwrap().has_ci);
    let pull = forge.find_pull("new-topic", "master").await.unwrap().unwrap();
    assert_eq!((pull.number, pull.head.len()), (1347, 40));
    assert_ne!(pull.state, PullState::Closed);
    assert_eq!(forge.reviews(1347).await.unwrap().change_requests, []);

    let example = DESCRIPTION.example("/commits/{ref}/check-runs");
    let checks =
        forge.checks(example["check_runs"][0]["head_sha"].as_str().unwrap()).await.unwrap();
    let states: Vec<_> = checks.into_iter().map(|check| check.state).collect();
    assert_eq!(states, [CheckState::Skipped, CheckState::Passed, CheckState::Passed]);
}
