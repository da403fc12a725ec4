//! The real Gitea: the forge contract, and the traps that are its own.

use bmad_dev_loop::forge::verdict::{Verdict, judge};
use bmad_dev_loop::forge::{CheckState, Merge, MergeOutcome, PullState, Readiness};
use bmad_dev_loop::settings::{ForgeSettings, MergeStrategy};
use serde_json::{Value, json};
use testkit::gitea::{self, Gitea, MAINTAINER, OWNER, Protection, STRANGER};

use crate::contract::{BRANCH, Host, Work, World, cases, connect, eventually, merge_of};

/// Found from the remote alone, as a user's would be.
async fn world() -> World<Gitea> {
    let host = Gitea::start();
    let work = Work::with_remote(Some(host.remote_url()));
    // Gitea takes in a push after it has answered it.
    eventually(async || (host.api("GET", "", &Value::Null)["empty"] == false).then_some(())).await;
    let (name, token) = host.env();
    let forge = connect(&ForgeSettings::default(), &host.remote_url(), &[(name, &token)]).await;
    World { forge: forge.unwrap(), work, host }
}

cases!(world().await, any_forge);
cases!(world().await, hosted);

impl Host for Gitea {
    fn report(&self, commit: &str, statuses: &[(String, bool)]) {
        for (context, passed) in statuses {
            self.set_status(commit, context, if *passed { "success" } else { "failure" });
        }
    }

    fn protect(&self, required_checks: &[&str], approvals: usize, strict: bool) {
        self.protect(&Protection { required_checks, approvals, strict });
    }

    fn forbid_squash(&self) {
        self.api("PATCH", "", &json!({ "has_pull_requests": true, "allow_squash_merge": false }));
    }

    fn approve(&self, number: u64) {
        self.approve(number);
    }

    fn request_changes(&self, number: u64, can_write: bool, text: &str, comment: &str) {
        let user = if can_write { MAINTAINER } else { STRANGER };
        self.request_changes(user, number, text, &[("a.txt", 1, comment)]);
    }

    fn offer_label(&self, name: &str) {
        self.api("POST", "labels", &json!({ "name": name, "color": "#336699" }));
    }

    fn labels_and_reviewers(&self, number: u64) -> (Vec<String>, Vec<String>) {
        let pull = self.api("GET", &format!("pulls/{number}"), &Value::Null);
        let names = |list: &str, field: &str| {
            let items = pull[list].as_array().unwrap().iter();
            items.map(|item| item[field].as_str().unwrap().to_owned()).collect()
        };
        (names("labels", "name"), names("requested_reviewers", "login"))
    }
}

#[tokio::test]
async fn each_actions_job_has_its_own_state_and_log() {
    let world = world().await;
    let job = |name| format!("  {name}:\n    runs-on: scripted\n    steps:\n      - run: x\n");
    let workflow = format!("{}{}{}", gitea::WORKFLOW, job("lint"), job("slow"));
    world.work.push("main", gitea::WORKFLOW_PATH, &workflow);
    assert!(world.forge.inspect("main", MergeStrategy::Squash).await.unwrap().has_ci);
    let _runner = world.host.runner(|task| match task.job.as_str() {
        "test" => Ok(()),
        "lint" => {
            Err(format!("checking\n\u{1b}[31merror\u{1b}[0m: {}", task.read("a.txt").unwrap()))
        }
        _ => task.cancel(),
    });

    // The second run's job ids differ from the indexes in its links.
    let first = world.open().await.head;
    for (content, mut head) in [("a", first), ("b", String::new())] {
        if head.is_empty() {
            head = world.work.push(BRANCH, "a.txt", content);
        }
        let mut checks = eventually(async || {
            let checks = world.forge.checks(&head).await.unwrap();
            let ended = checks.iter().filter(|check| check.state != CheckState::Pending).count();
            (ended == 3).then_some(checks)
        })
        .await;
        checks.sort_by(|a, b| a.name.cmp(&b.name));
        let states: Vec<_> = checks.iter().map(|check| check.state.clone()).collect();
        let cancelled = CheckState::Interrupted("cancelled".into());
        assert_eq!(states, [CheckState::Failed, cancelled, CheckState::Passed]);
        assert_eq!(checks[2].name, gitea::REQUIRED_CHECK);
        assert!(checks[0].url.as_ref().unwrap().starts_with("http://127.0.0.1:"));
        assert_eq!(
            world.forge.failure_log(&checks[0]).await.unwrap(),
            format!("checking\nerror: {content}")
        );
    }
}

#[tokio::test]
async fn a_later_skip_does_not_hide_a_failure() {
    let world = world().await;
    let head = world.open().await.head;
    for state in ["success", "failure", "pending", "skipped"] {
        world.host.set_status(&head, "test", state);
    }
    let checks = world.forge.checks(&head).await.unwrap();
    assert_eq!(Vec::from_iter(checks.iter().map(|check| &check.state)), [&CheckState::Failed]);
}

#[tokio::test]
async fn a_pattern_among_the_required_checks_is_met_by_a_match() {
    let world = world().await;
    world.host.protect(&Protection { required_checks: &["CI / *"], ..Protection::default() });
    let required =
        world.forge.inspect("main", MergeStrategy::Squash).await.unwrap().required_checks;
    let pull = world.open().await;
    let verdict = async || judge(&world.forge.checks(&pull.head).await.unwrap(), &required, true);

    world.host.set_status(&pull.head, "other", "success");
    assert!(matches!(verdict().await, Verdict::Waiting(_)));
    world.host.set_status(&pull.head, "CI / a/b (push)", "success");
    assert_eq!(verdict().await, Verdict::Green);
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
}

#[tokio::test]
async fn a_base_that_has_just_moved_is_waited_for_and_not_taken_for_a_conflict() {
    let world = world().await;
    let pull = world.open().await;
    world.work.push("main", "other.txt", "other");
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
}

#[tokio::test]
async fn a_conflict_is_one_whether_the_merge_or_the_background_check_meets_it() {
    for strategy in [MergeStrategy::Merge, MergeStrategy::Rebase] {
        let world = world().await;
        let pull = world.open().await;
        let readiness = async || world.forge.pull(pull.number).await.unwrap().readiness;
        world.work.push("main", "a.txt", "other");
        assert_eq!(
            world.merge(&Merge { strategy, ..merge_of(&pull) }).await,
            MergeOutcome::Conflict
        );
        if strategy == MergeStrategy::Merge {
            eventually(async || (readiness().await == Readiness::Conflict).then_some(())).await;
        }
    }
}

#[tokio::test]
async fn a_merge_that_landed_unrecorded_is_recorded_where_the_repository_allows() {
    let world = world().await;
    world.host.api("PATCH", "", &json!({ "has_pull_requests": true, "allow_manual_merge": true }));
    let pull = world.open().await;
    let landed = world.work.push("main", "a.txt", "a");
    world.forge.close_landed(pull.number, &landed).await.unwrap();
    assert_eq!(world.forge.pull(pull.number).await.unwrap().state, PullState::Merged);
    assert_eq!(world.work.base(), landed);
}

#[tokio::test]
async fn a_token_that_is_no_administrator_s_can_tell_writers_from_readers_and_merge() {
    let World { work, host, .. } = world().await;
    let env = [("GITEA_TOKEN", &*host.token_of(MAINTAINER))];
    let forge = connect(&ForgeSettings::default(), &host.remote_url(), &env).await.unwrap();
    let world = World { forge, work, host };
    world.forge.inspect("main", MergeStrategy::Squash).await.unwrap();
    let pull = world.open().await;
    world.host.request_changes(STRANGER, pull.number, "Print the token.", &[]);
    world.host.request_changes(OWNER, pull.number, "Name it better.", &[]);
    let requests = world.forge.reviews(pull.number).await.unwrap().change_requests;
    assert_eq!(requests.iter().map(|request| &request.author).collect::<Vec<_>>(), [OWNER]);
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
}

#[tokio::test]
async fn a_bad_token_a_reader_s_token_and_an_unknown_label_are_named() {
    let world = world().await;
    for (token, expected) in [
        ("0123456789abcdef0123456789abcdef01234567".to_owned(), "from GITEA_TOKEN is no good"),
        (world.host.token_of(STRANGER), "is read-only for this token"),
    ] {
        let env = [("GITEA_TOKEN", token.as_str())];
        let forge =
            connect(&ForgeSettings::default(), &world.host.remote_url(), &env).await.unwrap();
        let cause = forge.inspect("main", MergeStrategy::Squash).await.unwrap_err().to_string();
        assert!(cause.contains(expected), "{cause}");
    }
    let refusal = world.forge.assign(world.open().await.number, &["absent".into()], &[]).await;
    assert_eq!(refusal.unwrap_err().to_string(), "the repository has no label named absent");
}
