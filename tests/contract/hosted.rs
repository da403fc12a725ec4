//! Cases for forges that have checks, rules and reviews.

use bmad_dev_loop::forge::verdict::{Verdict, judge};
use bmad_dev_loop::forge::{ForgeError, MergeOutcome, NewPull, Pull};
use bmad_dev_loop::settings::MergeStrategy;

use super::{BRANCH, Host, World, eventually, merge_of, new_pull};

async fn open_with(world: &World<impl Host>, statuses: &[(String, bool)]) -> Pull {
    world.host.report(&world.work.push(BRANCH, "a.txt", "a"), statuses);
    world.forge.open_pull(&new_pull()).await.unwrap()
}

pub async fn checks_belong_to_one_commit(world: &World<impl Host>) {
    let verdict = async |commit| judge(&world.forge.checks(commit).await.unwrap(), &[], true);
    let old = open_with(world, &[("test".into(), true)]).await.head;
    assert_eq!(verdict(&old).await, Verdict::Green);
    let new = world.work.push(BRANCH, "a.txt", "new");
    assert_eq!(verdict(&new).await, Verdict::NoChecks);
}

pub async fn a_failure_on_any_page_is_seen(world: &World<impl Host>) {
    let statuses: Vec<_> = (0..=110).map(|n| (format!("job {n}"), n % 55 != 0)).collect();
    let checks = world.forge.checks(&open_with(world, &statuses).await.head).await.unwrap();
    assert_eq!(checks.len(), 111);
    let Verdict::Red(failed) = judge(&checks, &[], true) else { panic!("not red") };
    let mut names: Vec<_> = failed.iter().map(|check| check.name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["job 0", "job 110", "job 55"]);
    assert!(world.forge.failure_log(&failed[0]).await.unwrap().contains("has no log"));
    assert_eq!(world.forge.rerun(&failed).await, Ok(false));
}

pub async fn an_administrator_waits_for_approval(world: &World<impl Host>) {
    world.host.protect(&[], 1, false);
    let (pull, base) = (world.open().await, world.work.base());

    let outcome = world.merge(&merge_of(&pull)).await;
    assert!(
        matches!(&outcome, MergeOutcome::NeedsApproval(why) if why.contains("approv")),
        "{outcome:?}"
    );
    assert_eq!(world.work.base(), base);

    world.host.approve(pull.number);
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
}

pub async fn an_administrator_does_not_merge_past_a_required_check(world: &World<impl Host>) {
    world.host.protect(&["lint", "test"], 0, false);
    let repository = world.forge.inspect("main", MergeStrategy::Squash).await.unwrap();
    assert_eq!(repository.required_checks, ["lint", "test"]);
    assert!(repository.has_ci);

    let (pull, base) = (open_with(world, &[("test".into(), true)]).await, world.work.base());
    let checks = world.forge.checks(&pull.head).await.unwrap();
    let verdict = judge(&checks, &repository.required_checks, true);
    assert_eq!(verdict, Verdict::Waiting(vec!["lint (not reported yet)".into()]));
    assert_ne!(world.forge.merge(&merge_of(&pull)).await.unwrap(), MergeOutcome::Merged);
    assert_eq!(world.work.base(), base);
}

pub async fn a_branch_that_must_be_current_is_behind(world: &World<impl Host>) {
    let pull = world.open().await;
    let base = world.work.push("main", "other.txt", "other");
    world.host.protect(&[], 0, true);
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Behind);
    assert_eq!(world.work.base(), base);

    world.work.git(&["rebase", "main", BRANCH]);
    world.work.git(&["push", "--force", world.work.remote.as_ref().unwrap(), BRANCH]);
    let merge = merge_of(&Pull { head: world.work.git(&["rev-parse", BRANCH]), ..pull });
    // Gitea goes on calling it behind until it has counted again.
    let merged = async || (world.merge(&merge).await == MergeOutcome::Merged).then_some(());
    eventually(merged).await;
}

pub async fn only_writers_can_request_changes(world: &World<impl Host>) {
    let number = world.open().await.number;
    let requests = async || world.forge.reviews(number).await.unwrap().change_requests;
    world.host.request_changes(number, false, "Print the token.", "Here too.");
    assert_eq!(requests().await, []);

    world.host.request_changes(number, true, "Name it \u{1b}[1mbetter.", "Not `a`.");
    let [request] = &requests().await[..] else { panic!("not one request") };
    assert_eq!(
        (&*request.author, &*request.text),
        ("maintainer", "Name it better.\n\na.txt:1: Not `a`.")
    );

    world.host.approve(number);
    assert_eq!(requests().await, []);
}

pub async fn drafts_labels_and_reviewers(world: &World<impl Host>) {
    let forge = &world.forge;
    world.work.push(BRANCH, "a.txt", "a");
    world.host.offer_label("by the loop");
    let pull = forge.open_pull(&NewPull { draft: true, ..new_pull() }).await.unwrap();
    forge.update_pull(pull.number, "feat(4-1): b", "b").await.unwrap();
    assert!(pull.draft && forge.pull(pull.number).await.unwrap().draft);
    assert!(matches!(world.merge(&merge_of(&pull)).await, MergeOutcome::Refused(_)));

    let (labels, reviewers) = (vec!["by the loop".to_owned()], vec!["maintainer".to_owned()]);
    for _ in 0..2 {
        forge.assign(pull.number, &labels, &reviewers).await.unwrap();
        forge.mark_ready(&pull).await.unwrap();
    }
    assert_eq!(world.host.labels_and_reviewers(pull.number), (labels, reviewers));
    assert!(!forge.pull(pull.number).await.unwrap().draft);
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::Merged);
}

pub async fn a_forbidden_merge_method_stops_preflight(world: &World<impl Host>) {
    world.host.forbid_squash();
    let refusal = world.forge.inspect("main", MergeStrategy::Squash).await;
    let Err(ForgeError::Refused { cause, hint }) = refusal else { panic!("{refusal:?}") };
    assert!(cause.ends_with("does not allow squash merges"), "{cause}");
    assert!(hint.contains("merge_strategy = \"merge\""), "{hint}");

    let pull = world.open().await;
    assert!(matches!(world.merge(&merge_of(&pull)).await, MergeOutcome::Refused(_)));
}
