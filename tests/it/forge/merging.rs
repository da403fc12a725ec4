//! GitHub's merges: races, lost answers and the merge queue.

use bmad_dev_loop::forge::{MergeOutcome, Queue};
use serde_json::json;
use testkit::github::{Config, Fault, GitHub, Job, LOGIN, Moment, Outcome, Route, Then};

use super::is_transient;
use crate::contract::{BRANCH, World, merge_of, stand_in};

/// A server with `merge-async`, and one without.
async fn both(configure: fn(&mut Config)) -> [World<GitHub>; 2] {
    let (new, old) = (stand_in::world(configure).await, stand_in::world(configure).await);
    old.host.configure(|config| config.merge_async = false);
    [new, old]
}

#[tokio::test]
async fn a_push_at_the_last_instant_is_stopped_by_the_pin() {
    for world in
        both(|_| ()).await.into_iter().chain(both(|config| config.merge_queue = true).await)
    {
        let (pull, person) = (world.open().await, world.host.maintainer());
        let mut pushed = false;
        world.host.hook(move |moment, request| {
            if moment == Moment::Before && request.writes() && !std::mem::replace(&mut pushed, true)
            {
                person.push(BRANCH, "late.txt", "unreviewed");
            }
            Then::Proceed
        });
        assert_eq!(world.forge.merge(&merge_of(&pull)).await, Ok(MergeOutcome::HeadMoved));
        assert_eq!(world.host.merges(), []);
    }
}

#[tokio::test]
async fn a_stale_view_of_the_head_is_stopped_by_the_pin() {
    for world in both(|config| config.stale_reads = 10).await {
        let pull = world.open().await;
        world.work.push(BRANCH, "late.txt", "unreviewed");
        assert_eq!(world.forge.merge(&merge_of(&pull)).await, Ok(MergeOutcome::HeadMoved));
        assert_eq!(world.host.merges(), []);
    }
}

#[tokio::test]
async fn a_merge_whose_answer_is_lost_is_not_sent_again() {
    for fault in [Fault::LostReply, Fault::StatusAfterEffect(502)] {
        let world = stand_in::world(|config| config.computing_reads = 2).await;
        let merge = merge_of(&world.open().await);
        world.host.fail(Route::Merge, fault, 1);
        assert!(is_transient(&world.forge.merge(&merge).await));
        assert_eq!(world.forge.merge(&merge).await, Ok(MergeOutcome::Merged));
        assert_eq!((world.host.requests_to(Route::Merge).len(), world.host.merges().len()), (1, 1));
    }
}

#[tokio::test]
async fn a_claim_to_have_merged_is_checked() {
    let world = stand_in::world(|_| ()).await;
    let merge = merge_of(&world.open().await);
    world.host.fail(Route::Merge, Fault::Answer(200, json!({ "status": "merged" })), 1);
    assert!(matches!(world.forge.merge(&merge).await, Ok(MergeOutcome::TryAgain(_))));
}

#[tokio::test]
async fn a_person_s_merge_of_another_head_is_not_ours() {
    let world = stand_in::world(|_| ()).await;
    let pull = world.open().await;
    world.host.maintainer().push(BRANCH, "more.txt", "more");
    world.host.maintainer().merge(pull.number);
    assert_eq!(world.forge.merge(&merge_of(&pull)).await, Ok(MergeOutcome::HeadMoved));
}

#[tokio::test]
async fn a_red_check_that_the_token_cannot_see_still_stops_the_merge() {
    let world = stand_in::world(|config| config.check_runs_readable = false).await;
    world.host.ci(|_| vec![Job::passing("test"), Job::failing("scan", "").from_app()]);
    let pull = world.open().await;
    assert_eq!(world.forge.checks(&pull.head).await.unwrap().len(), 1);
    assert!(matches!(world.forge.merge(&merge_of(&pull)).await, Ok(MergeOutcome::TryAgain(_))));
    assert_eq!(world.host.merges(), []);
}

#[tokio::test]
async fn a_check_that_has_changed_since_the_gate_stops_the_merge() {
    for (outcome, is_required) in [(Outcome::Fail, false), (Outcome::Hang, true)] {
        let required = Vec::from_iter(is_required.then(|| "late".to_owned()));
        let world = stand_in::world(|config| config.required_checks = required).await;
        world.host.ci(move |_| vec![Job::passing("test"), Job::new("late", outcome)]);
        let merged = world.forge.merge(&merge_of(&world.open().await)).await;
        assert_eq!(merged, Ok(MergeOutcome::TryAgain("the check late has not passed".into())));
    }
}

#[tokio::test]
async fn an_administrator_goes_through_the_queue_once_approved() {
    for world in both(|config| (config.merge_queue, config.approvals) = (true, 1)).await {
        let pull = world.open().await;
        assert!(matches!(world.merge(&merge_of(&pull)).await, MergeOutcome::NeedsApproval(_)));

        world.host.maintainer().approve(pull.number);
        assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
        let [merge] = &world.host.merges()[..] else { panic!("not one merge") };
        assert!(merge.by == "queue" && !merge.bypassed);
    }
}

#[tokio::test]
async fn a_queued_pull_request_waits_until_someone_takes_it_out() {
    for world in both(|config| (config.merge_queue, config.rulesets) = (true, true)).await {
        let outcome = |in_queue| if in_queue { Outcome::Hang } else { Outcome::Pass };
        world.host.ci(move |push| vec![Job::new("test", outcome(push.merge_group))]);
        let pull = world.open().await;
        for _ in 0..2 {
            assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Queued);
            assert_eq!(world.forge.queue(pull.number).await, Ok(Queue::Waiting));
        }
        world.host.maintainer().dequeue(pull.number);
        let ejected = Queue::Ejected { reason: "manual".into(), failed: Vec::new() };
        assert_eq!(world.forge.queue(pull.number).await, Ok(ejected));
    }
}

#[tokio::test]
async fn an_ejection_brings_the_merge_group_s_failures_and_ends_with_a_push() {
    let world = stand_in::world(|config| config.merge_queue = true).await;
    world.host.ci(|push| match push.read("other.txt") {
        Some(_) => vec![Job::passing("lint"), Job::failing("test", "error: together")],
        None => vec![Job::passing("test")],
    });
    let pull = world.open().await;
    world.work.push("main", "other.txt", "other");
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Queued);

    let Ok(Queue::Ejected { reason, failed }) = world.forge.queue(pull.number).await else {
        panic!("not ejected");
    };
    assert_eq!((&*reason, failed.len()), ("failed checks", 1));
    assert_eq!(world.forge.failure_log(&failed[0]).await.unwrap(), "error: together");
    assert_eq!(world.forge.rerun(&failed).await, Ok(false));

    world.work.push(BRANCH, "fix.txt", "fix");
    assert_eq!(world.forge.queue(pull.number).await, Ok(Queue::Absent));
}

#[tokio::test]
async fn a_server_with_only_the_basics_can_merge() {
    for world in both(|config| config.graphql_and_rules = false).await {
        let pull = world.open().await;
        assert_eq!(world.forge.queue(pull.number).await, Ok(Queue::Absent));
        assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
    }
}

#[tokio::test]
async fn the_author_is_not_asked_to_review_and_teams_go_by_their_slug() {
    let world = stand_in::world(|_| ()).await;
    let reviewers = [LOGIN, "@maintainer", "acme/core"].map(String::from);
    world.forge.assign(world.open().await.number, &[], &reviewers).await.unwrap();
    assert_eq!(world.host.pulls()[0].reviewers, ["maintainer", "core"]);
}
