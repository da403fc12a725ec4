//! Phase 6: clear up after a merge, bring the user's checkout along, and move to the next story.

use std::fs;
use std::path::Path;

use crate::checkout;
use crate::engine::halt::{Condition, Halt};
use crate::engine::run::Run;
use crate::engine::story::Story;
use crate::files::write_durably;
use crate::git::Push;
use crate::project::{board, story_file};
use crate::state::Work;

/// Our git calls have git's own housekeeping turned off, so a long run has to do some.
const STORIES_BETWEEN_PACKS: usize = 25;

/// The story is merged whatever happens here, so trouble is reported and the run goes on.
pub async fn advance(story: &Story<'_>) -> Result<(), Halt> {
    story.run.ledger().wait_for(|state| (state.current_index == story.index).then_some(())).await;
    let (branches, checkout) = tokio::join!(delete_branches(story), update_checkout(story));
    for halt in [branches, checkout].into_iter().filter_map(Result::err) {
        story.warn(halt.condition.to_string());
    }
    if (story.index + 1).is_multiple_of(STORIES_BETWEEN_PACKS) {
        // Only speed depends on it.
        let _ = story.repo().pack().await;
    }
    pass(story.run, story.index).await
}

/// A story that was merged while the loop was down may have had changes that were never committed.
pub async fn keep_leftovers(story: &Story<'_>) -> Result<(), Halt> {
    if let Some(saved) = story.tree.save_changes(&story.key, "uncommitted").await? {
        story.warn(format!("it was merged without its worktree's changes, now saved at {saved}"));
    }
    Ok(())
}

/// Moves `current_index` past a merged story, which frees its worktree.
pub async fn pass(run: &Run<'_>, index: usize) -> Result<(), Halt> {
    run.ledger().wait_for(|state| (state.current_index == index).then_some(())).await;
    run.ledger().update(|state| {
        state.current_index = index + 1;
        let work = &mut state.stories[index].work;
        // Stories built on this one still compare revisions.
        *work = Work { revision: work.revision, ..Work::default() };
    })
}

async fn delete_branches(story: &Story<'_>) -> Result<(), Halt> {
    let (repo, branch, upstream) = (story.repo(), story.branch(), &story.run.site.upstream);
    let Some(landed) = story.record().work.landed_commit else { return Ok(()) };
    if let Some((tip, place)) = repo.branch(&branch).await? {
        let saved = repo.save(&story.key, "merged", &tip).await?;
        if tip != landed && !repo.is_ancestor(&tip, &landed).await.unwrap_or(false) {
            story.warn(format!(
                "what was merged lacks some of our commits, which are saved at {saved}"
            ));
        }
        let is_ours = place.as_deref() == Some(story.tree.git.top());
        if is_ours {
            story.tree.git.set_ref("HEAD", &tip).await?;
        }
        if is_ours || place.is_none() {
            repo.delete_ref(&format!("refs/heads/{branch}"), &tip).await?;
        }
    }
    // A stale lease means that the forge has deleted the branch, or that someone is still using it.
    if let Push::Refused(output) =
        story.run.try_briefly(async || upstream.delete(&branch, &landed).await).await?
    {
        story.warn(format!("the remote branch {branch} was not deleted: {output}"));
    }
    Ok(())
}

async fn update_checkout(story: &Story<'_>) -> Result<(), Halt> {
    let (run, repo, upstream) = (story.run, story.repo(), &story.run.site.upstream);
    let base = run.try_briefly(async || upstream.fetch(None).await).await?;
    let (board_path, story_path, row) = (run.board(), story.file(), story.record().row);

    // What the base does not hold exists only in the checkout, so it is marked done there.
    if repo.file(&base, &board_path).await?.is_none() {
        edit(&repo.top().join(&board_path), |board| {
            board::mark_done(board, &row).map_err(|error| error.to_string())
        })?;
    }
    if repo.file(&base, &story_path).await?.is_none() {
        edit(&repo.top().join(&story_path), |file| Ok(story_file::mark_done(file)))?;
    }
    if let Err(obstacle) = checkout::advance(repo, &upstream.base, &base, &board_path).await? {
        story.warn(format!("your {} was left as it is, because {obstacle}", upstream.base));
    }
    Ok(())
}

fn edit(path: &Path, change: impl FnOnce(&[u8]) -> Result<Vec<u8>, String>) -> Result<(), Halt> {
    let Ok(before) = fs::read(path) else { return Ok(()) };
    let after = change(&before)
        .map_err(|cause| Condition::Files(format!("cannot edit {}: {cause}", path.display())))?;
    if after == before { Ok(()) } else { Ok(write_durably(path, &after)?) }
}
