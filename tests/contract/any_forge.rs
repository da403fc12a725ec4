//! Cases for every forge, the local one included.

use bmad_dev_loop::forge::{Merge, MergeOutcome, PullState, Queue};
use bmad_dev_loop::settings::MergeStrategy;

use super::{BRANCH, World, merge_of, new_pull};

pub async fn a_pull_request_is_opened_once_and_found_again<H>(world: &World<H>) {
    let forge = &world.forge;
    let head = world.work.push(BRANCH, "a.txt", "a");
    assert_eq!(forge.find_pull(BRANCH, "main").await, Ok(None));

    let pull = forge.open_pull(&new_pull()).await.unwrap();
    assert_eq!((&*pull.head, &*pull.branch, &*pull.base), (&*head, BRANCH, "main"));
    assert_eq!((pull.state, pull.draft, &*pull.body), (PullState::Open, false, "Adds `a`."));
    assert!(pull.url.contains(&format!("/{}", pull.number)), "{}", pull.url);
    assert_eq!(forge.open_pull(&new_pull()).await.unwrap().number, pull.number);
    assert_eq!(forge.find_pull("story/4-2", "main").await, Ok(None));
    assert_eq!(forge.find_pull(BRANCH, "release/1").await, Ok(None));

    forge.update_pull(pull.number, "feat(4-1): b", "Adds\n\n\"b\".").await.unwrap();
    let found = forge.find_pull(BRANCH, "main").await.unwrap().unwrap();
    assert_eq!((found.number, &*found.body), (pull.number, "Adds\n\n\"b\"."));
    assert_eq!(forge.checks(&head).await, Ok(Vec::new()));
    assert_eq!(forge.queue(pull.number).await, Ok(Queue::Absent));
}

pub async fn a_squash_lands_once<H>(world: &World<H>) {
    let (history, head) = lands_once(world, MergeStrategy::Squash).await;
    assert_eq!(history, format!("feat(4-1): a {head}|Start"));
}

pub async fn a_merge_commit_lands_once<H>(world: &World<H>) {
    let (history, head) = lands_once(world, MergeStrategy::Merge).await;
    assert_eq!(history, format!("feat(4-1): a {head}|Edit a.txt|Edit b.txt|Start"));
}

pub async fn a_rebase_lands_once<H>(world: &World<H>) {
    let (history, _) = lands_once(world, MergeStrategy::Rebase).await;
    assert_eq!(history, "Edit a.txt|Edit b.txt|Start");
}

/// The base's subjects and trailers after a merge of two commits, and the head that was merged.
async fn lands_once<H>(world: &World<H>, strategy: MergeStrategy) -> (String, String) {
    world.forge.inspect("main", strategy).await.unwrap();
    world.work.push(BRANCH, "b.txt", "b");
    let pull = world.open().await;
    let merge = Merge { strategy, ..merge_of(&pull) };
    assert_eq!(world.merge(&merge).await, MergeOutcome::Merged);
    let base = world.work.base();
    assert_eq!(world.work.git(&["diff", &base, &pull.head]), "");

    world.work.delete(BRANCH);
    assert_eq!(world.merge(&merge).await, MergeOutcome::Merged);
    assert_eq!(world.work.base(), base);
    let found = world.forge.find_pull(BRANCH, "main").await.unwrap().unwrap();
    assert_eq!((found.state, &found.head, &*found.branch), (PullState::Merged, &pull.head, BRANCH));

    let format = "--format=%s %(trailers:key=Dev-Loop-Head,valueonly,separator=)";
    let log = world.work.git(&["log", "--topo-order", format, &base]);
    (log.lines().map(str::trim).collect::<Vec<_>>().join("|"), pull.head)
}

pub async fn a_head_that_moved_is_not_merged<H>(world: &World<H>) {
    let (pull, base) = (world.open().await, world.work.base());
    let unreviewed = world.work.push(BRANCH, "a.txt", "unreviewed");
    assert_eq!(world.merge(&merge_of(&pull)).await, MergeOutcome::HeadMoved);
    assert_eq!(world.forge.pull(pull.number).await.unwrap().head, unreviewed);
    assert_eq!(world.work.base(), base);
}

pub async fn a_conflict_is_not_merged<H>(world: &World<H>) {
    let pull = world.open().await;
    let base = world.work.push("main", "a.txt", "other");
    // The local forge demands a current branch, so it never gets as far as the conflict.
    let expected =
        if world.work.remote.is_some() { MergeOutcome::Conflict } else { MergeOutcome::Behind };
    assert_eq!(world.merge(&merge_of(&pull)).await, expected);
    assert_eq!(world.work.base(), base);
}

pub async fn a_closed_pull_request_is_not_merged_and_gives_way_to_a_new_one<H>(world: &World<H>) {
    let (forge, base) = (&world.forge, world.work.base());
    let newest =
        async || forge.find_pull(BRANCH, "main").await.unwrap().map(|p| (p.number, p.state));
    let first = world.open().await;
    for _ in 0..2 {
        forge.close_landed(first.number, &base).await.unwrap();
        assert_eq!(newest().await, Some((first.number, PullState::Closed)));
    }
    assert!(matches!(world.merge(&merge_of(&first)).await, MergeOutcome::Refused(_)));
    assert_eq!(world.work.base(), base);

    let second = forge.open_pull(&new_pull()).await.unwrap();
    assert_eq!(newest().await, Some((first.number + 1, PullState::Open)));
    assert_eq!(world.merge(&merge_of(&second)).await, MergeOutcome::Merged);
    assert_eq!(newest().await, Some((second.number, PullState::Merged)));
}
