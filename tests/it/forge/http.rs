//! Finding a forge and its token, and getting on with its server.

use std::time::Duration;

use bmad_dev_loop::forge::ForgeError;
use bmad_dev_loop::settings::{ForgeSettings, MergeStrategy};
use serde_json::json;
use testkit::github::{Fault, Job, REPOSITORY, Route, TOKEN};

use super::{is_transient, refusal};
use crate::contract::{Work, connect, new_pull, stand_in};

const ALL_TOKENS: [(&str, &str); 3] =
    [("GH_TOKEN", "for-github.com"), ("GITEA_TOKEN", "for-gitea"), ("GH_ENTERPRISE_TOKEN", TOKEN)];

/// A folder for `PATH` that holds one shell script. A child writes it, since a file that this
/// process had open could not be executed while another test's fork held it too.
fn script(work: &Work, name: &str, body: &str) -> String {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#, name, body]);
    assert!(shell.current_dir(work.path()).status().unwrap().success());
    work.path().display().to_string()
}

#[tokio::test]
async fn an_unknown_host_is_identified_without_a_token_and_then_gets_its_own() {
    let world = stand_in::world(|_| ()).await;
    let remote = format!("http://user:embedded@{}/{REPOSITORY}.git", world.host.host());
    let forge = connect(&ForgeSettings::default(), &remote, &ALL_TOKENS).await.unwrap();
    assert_eq!(forge.name(), format!("GitHub {REPOSITORY} on {}", world.host.host()));
    let probes = world.host.requests();
    assert!(probes.len() == 2 && probes.iter().all(|probe| probe.token.is_none()));
    forge.inspect("main", MergeStrategy::Squash).await.unwrap();

    let cause = refusal(connect(&ForgeSettings::default(), &remote, &ALL_TOKENS[..2]).await);
    assert!(cause.starts_with("there is no token for 127.0.0.1:"), "{cause}");
    assert!(cause.ends_with("or set GH_ENTERPRISE_TOKEN"), "{cause}");

    world.host.fail(None, Fault::Status(502), 2);
    assert!(is_transient(&connect(&ForgeSettings::default(), &remote, &ALL_TOKENS).await));
    world.host.fail(None, Fault::Status(404), 2);
    let cause = refusal(connect(&ForgeSettings::default(), &remote, &ALL_TOKENS).await);
    assert!(cause.contains("is not a supported forge") && !cause.contains("embedded"), "{cause}");
}

#[tokio::test]
async fn an_ssh_alias_is_looked_up() {
    let work = Work::new();
    let path = script(&work, "ssh", r#"[ "$*" = "-G work" ] && echo "hostname gitlab.com""#);
    let found = connect(&ForgeSettings::default(), "git@work:o/r.git", &[("PATH", &path)]).await;
    assert!(refusal(found).starts_with("gitlab.com is GitLab, which is not supported"));
}

#[tokio::test]
async fn gh_is_asked_for_the_token_and_once_more_when_it_is_rejected() {
    let world = stand_in::world(|config| config.token = "first-token".into()).await;
    let gh = |token: &str| {
        let asked = format!("auth token --hostname {}", world.host.host());
        script(&world.work, "gh", &format!(r#"[ "$*$GH_TOKEN" = "{asked}" ] && echo {token}"#))
    };
    let env = [("PATH", &*gh("first-token")), ("GH_TOKEN", "for-github.com")];
    let forge = connect(&stand_in::settings(&world.host), "/path", &env).await.unwrap();
    assert_eq!(forge.find_pull("b", "main").await, Ok(None));

    world.host.configure(|config| config.token = "second-token".into());
    let cause = refusal(forge.find_pull("b", "main").await);
    assert!(cause.contains("Bad credentials; run `gh auth login --hostname 127.0.0.1:"), "{cause}");
    gh("second-token");
    assert_eq!(forge.find_pull("b", "main").await, Ok(None));
}

#[tokio::test]
async fn preflight_names_what_is_wrong_with_the_repository() {
    let world = stand_in::world(|config| config.writable = false).await;
    let inspect = async || world.forge.inspect("main", MergeStrategy::Squash).await;
    assert!(refusal(inspect().await).contains("is read-only for this token"));
    world.host.configure(|config| config.archived = true);
    assert!(refusal(inspect().await).contains("is archived"));
    world.host.fail(Route::Repository, Fault::Status(404), 1);
    assert!(refusal(inspect().await).contains("does not exist, or the token cannot see it"));
    world.host.fail(Route::Repository, Fault::Answer(401, json!({ "message": TOKEN })), 1);
    let cause = refusal(inspect().await);
    assert!(cause.contains("set GH_ENTERPRISE_TOKEN") && !cause.contains(TOKEN), "{cause}");

    let of_an_app = json!({ "permissions": { "pull": false, "push": false } });
    let free_plan = json!({ "message": "Upgrade to GitHub Pro" });
    world.host.fail(Route::Repository, Fault::Answer(200, of_an_app), 1);
    world.host.fail(Route::Rules, Fault::Answer(403, free_plan), 1);
    assert!(inspect().await.is_ok());
}

#[tokio::test]
async fn a_transferred_repository_s_pull_requests_are_found_under_its_new_owner() {
    let world = stand_in::world(|_| ()).await;
    world.host.fail(Route::Repository, Fault::Answer(200, json!({"owner": {"login": "new"}})), 1);
    world.forge.inspect("main", MergeStrategy::Squash).await.unwrap();
    world.forge.find_pull("b", "main").await.unwrap();
    assert_eq!(world.host.requests_to(Route::ListPulls)[0].query["head"], "new:b");
}

#[tokio::test]
async fn an_unchanged_poll_costs_no_quota() {
    let world = stand_in::world(|config| config.quota = Some(5000)).await;
    world.host.ci(|_| vec![Job::failing("test", "")]);
    let pull = world.open().await;
    let poll = async || (world.forge.pull(1).await, world.forge.checks(&pull.head).await);
    let (first, before) = (poll().await, world.host.requests().len());
    assert_eq!(poll().await, first);
    let statuses: Vec<u16> = world.host.requests()[before..].iter().map(|r| r.status).collect();
    assert_eq!(statuses, [304; 4]);

    let wanted = Duration::from_secs(5);
    assert_eq!(world.forge.poll_gap(wanted), wanted);
    world.host.configure(|config| config.quota = Some(8)).maintainer().close(1);
    assert_ne!(poll().await, first);
    assert!(world.forge.poll_gap(wanted) > wanted);
}

#[tokio::test]
async fn a_rate_limit_says_how_long_to_wait() {
    let world = stand_in::world(|_| ()).await;
    world.host.fail(Route::Pull, Fault::RateLimit(42), 1);
    let Err(ForgeError::Transient { retry_after, .. }) = world.forge.pull(1).await else {
        panic!("not transient");
    };
    assert_eq!(retry_after, Some(Duration::from_secs(42)));
}

#[tokio::test]
async fn a_redirect_keeps_the_token_at_home() {
    let (home, away) = (stand_in::world(|_| ()).await, stand_in::world(|_| ()).await);
    let pulls = |api_url: String| Fault::Redirect(format!("{api_url}/repos/{REPOSITORY}/pulls"));
    home.host.fail(Route::OpenPull, pulls(home.host.api_url()), 1);
    assert_eq!(home.open().await.number, 1);

    home.host.fail(Route::OpenPull, pulls(away.host.api_url()), 1);
    assert!(refusal(home.forge.open_pull(&new_pull()).await).contains("another server"));
    assert!(away.host.requests().is_empty());

    home.host.fail(Route::ListPulls, pulls(away.host.api_url()), 1);
    away.host.fail(Route::ListPulls, pulls(home.host.api_url()), 1);
    assert!(home.forge.find_pull("b", "main").await.is_err());
    assert_eq!(away.host.requests()[0].token, None);
    assert_eq!(home.host.requests().last().unwrap().token, None);

    home.host.fail(Route::ListPulls, pulls(home.host.api_url()), usize::MAX);
    assert!(is_transient(&home.forge.find_pull("b", "main").await));
}
