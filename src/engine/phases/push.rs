//! Pushing a story's branch: never a secret, and never over someone else's commits.

use std::collections::BTreeSet;
use std::path::Path;

use globset::{Glob, GlobSet};

use super::Detour;
use crate::engine::halt::{Condition, Halt};
use crate::engine::story::Story;
use crate::git::Push;

/// Pushes the story's tip unless it is already there. Returns whether it did.
pub async fn push(story: &Story<'_>) -> Result<bool, Detour> {
    let (head, branch, lease) = (story.head(), story.branch(), story.record().work.pushed_commit);
    if lease.as_ref() == Some(&head) {
        return Ok(false);
    }
    refuse_secrets(story).await?;
    let upstream = &story.run.site.upstream;
    let push = async || upstream.push(&story.tree.git, &branch, &head, lease.as_deref()).await;
    match story.run.persist(&story.key, push).await? {
        Push::Done => {}
        Push::Stale => {
            story.fetch().await?;
            reconcile(story).await?;
            return Err(Detour::again("the remote branch was not where we left it"));
        }
        Push::Refused(output) => {
            let halt =
                Condition::PushFailed(story.subject(), "a hook or the remote refused it".into());
            let halt = halt.remedy("correct what it reports, in the story's worktree if need be");
            return Err(halt.evidence(output).into());
        }
    }
    story.update(|record| {
        (record.work.pushed_commit, record.work.pushed_at) = (Some(head), Some(story.run.now()));
    })?;
    Ok(true)
}

/// After a fetch: brings the lease up to date, unless the published branch holds someone else's push.
pub async fn reconcile(story: &Story<'_>) -> Result<(), Detour> {
    let (upstream, branch, record) = (&story.run.site.upstream, story.branch(), story.record());
    let tip = upstream.tip(&branch).await?;
    if tip == record.work.pushed_commit {
        return Ok(());
    }
    let is_ours = tip == record.commit || tip == upstream.last_pushed(&branch).await?;
    match tip {
        Some(theirs) if !is_ours => Err(Detour::BranchMoved(theirs)),
        // On the local forge, the branch is the published one even before we have checked it.
        _ if upstream.remote().is_none() => Ok(()),
        tip => Ok(story.update(|record| {
            (record.work.pushed_commit, record.work.pushed_at) = (tip, Some(story.run.now()));
        })?),
    }
}

/// Goes on from someone else's push, with our own unpushed fixes on top if they still apply.
pub async fn take_their_commits(story: &Story<'_>, theirs: &str) -> Result<(), Halt> {
    let (repo, head, upstream) = (story.repo(), story.head(), &story.run.site.upstream);
    let Some(pushed) = story.record().work.pushed_commit else {
        let cause = format!("someone else has made the remote branch {}", story.branch());
        return Err(
            Condition::PushFailed(story.subject(), cause).remedy("delete or rename that branch")
        );
    };
    story.notice(format!("someone has pushed to {}; keeping their commits", story.branch()));
    let saved = repo.save(&story.key, "before-their-push", &head).await?;
    let mut tip = theirs.to_owned();
    if head != pushed && !repo.is_ancestor(&head, theirs).await? {
        let on_top = repo.is_ancestor(&pushed, &head).await?;
        match if on_top { story.replay_onto_theirs(&pushed, theirs).await? } else { None } {
            Some(replayed) => tip = replayed,
            None => story
                .warn(format!("our unpushed work does not fit on theirs; it is saved at {saved}")),
        }
    }
    story
        .adopt(&tip, &upstream.base_ref(), |record| {
            (record.work.pushed_commit, record.work.pushed_at) =
                (Some(theirs.to_owned()), Some(story.run.now()));
        })
        .await
}

/// Looks at every commit of the branch, since a secret that a later one removes is still pushed.
async fn refuse_secrets(story: &Story<'_>) -> Result<(), Halt> {
    let patterns =
        story.run.workflow().secret_allow_list.iter().flat_map(|pattern| Glob::new(pattern));
    let allowed = GlobSet::new(patterns).unwrap_or_default();
    let (secrets, prefix, base) =
        (&story.run.office.herald.secrets, story.repo().prefix(), story.base_commit());
    let mut found = BTreeSet::new();
    let scan = |path: &Path, line: &str| {
        if let Some(kind) = secrets.find(path, line)
            && !allowed.is_match(path)
            && !path.strip_prefix(prefix).is_ok_and(|in_project| allowed.is_match(in_project))
        {
            found.insert(format!("{}: {kind}", path.display()));
        }
    };
    story.repo().each_added_line(&base, &story.head(), scan).await?;
    let Some(first) = found.first() else { return Ok(()) };
    let remedy = format!(
        "list the path in `secret_allow_list` if it is a fixture; otherwise run `git reset --soft {base:.12}` \
         in the story's worktree, which takes it out of the history, and remove it from the files"
    );
    let halt = Condition::SecretFound(story.subject(), first.clone()).remedy(remedy);
    Err(halt.evidence(Vec::from_iter(found).join("\n")))
}
