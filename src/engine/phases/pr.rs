//! Phase 3: the story goes onto the real base, is marked done, and becomes a pull request.

use super::{Detour, merge, push, review};
use crate::engine::halt::{Condition, Halt};
use crate::engine::story::{Foundation, Story};
use crate::engine::{Event, message, pull_text};
use crate::forge::{NewPull, Pull, PullState, Readiness};
use crate::project::{Project, board, story_file};
use crate::state::StoryStatus;

pub async fn publish(story: &Story<'_>) -> Result<(), Detour> {
    let pull = match story.record().pr_number {
        Some(_) if merge::has_landed_unnoticed(story).await? => return Err(Detour::Merged),
        Some(_) => Some(follow(story).await?),
        None => {
            story.reach(StoryStatus::PrInProgress)?;
            move_onto_base(story).await?;
            None
        }
    };
    mark_done(story).await?;
    let pushed = push::push(story).await?;
    match pull {
        None => open(story).await?,
        Some(pull) if pushed => refresh(story, &pull).await,
        Some(_) => {}
    }
    Ok(())
}

/// Finds a pull request that was opened just before a crash, whatever has become of it since.
pub async fn recover_pull(story: &Story<'_>) -> Result<(), Halt> {
    let record = story.record();
    let (None, Some(earlier)) = (record.pr_number, record.work.pull_after) else { return Ok(()) };
    match newest_pull(story).await? {
        Some(pull) if pull.number > earlier => adopt(story, pull).await,
        _ => Ok(()),
    }
}

/// Reads the pull request, and turns whatever has happened to it meanwhile into a detour.
pub async fn follow(story: &Story<'_>) -> Result<Pull, Detour> {
    let record = story.record();
    let number = record.pr_number.unwrap_or_default();
    let pull = story.forge(async |forge| forge.pull(number).await).await?;
    let base = &story.run.site.upstream.base;
    match pull.state {
        PullState::Open if pull.base == *base => {}
        PullState::Closed => return Err(story.pull_closed().into()),
        PullState::Merged if pull.base == *base => {
            merge::note_landed(story, pull.head);
            return Err(Detour::Merged);
        }
        _ => {
            let cause = format!("its base has been changed from {base} to {}", pull.base);
            return Err(Condition::MergeFailed(story.subject(), cause)
                .remedy("change it back")
                .into());
        }
    }
    if Some(&pull.head) != record.work.pushed_commit.as_ref() {
        // Either someone has pushed, or the forge has yet to notice that we have. Git knows which.
        story.fetch().await?;
        push::reconcile(story).await?;
    } else if pull.head == story.head()
        && matches!(pull.readiness, Readiness::Behind | Readiness::Conflict)
    {
        return Err(Detour::BaseMoved);
    }
    Ok(pull)
}

async fn move_onto_base(story: &Story<'_>) -> Result<(), Detour> {
    let base = story.fetch().await?;
    push::reconcile(story).await?;
    if let Err(conflict) = story.rebase(Foundation::base(base.clone())).await? {
        // A pull request shows a conflict best, if it can hold this story alone.
        if !story.repo().is_ancestor(&story.base_commit(), &base).await? {
            return Err(story.halt_on(&conflict).into());
        }
    }
    Ok(review::review(story).await?)
}

/// The loop's own status edit: the one change that is not reviewed.
async fn mark_done(story: &Story<'_>) -> Result<(), Halt> {
    let (repo, record, head) = (story.repo(), story.record(), story.head());
    let (board_path, story_path) = (story.run.board(), story.file());
    let (board, file) =
        tokio::try_join!(repo.file(&head, &board_path), repo.file(&head, &story_path))?;
    let mut blobs = Vec::new();
    if let Some(board) = board {
        let marked = board::mark_done(&board, &record.row).map_err(|error| {
            let cause = format!("cannot edit {}: {error}", board_path.display());
            Condition::Files(cause)
                .remedy("correct the file in the story's worktree, and commit it there")
        })?;
        if marked != board {
            blobs.push((board_path.as_path(), repo.store_blob(marked).await?));
        }
    }
    if let Some(marked) =
        file.and_then(|file| Some(story_file::mark_done(&file)).filter(|new| *new != file))
    {
        blobs.push((story_path.as_path(), repo.store_blob(marked).await?));
    }
    if blobs.is_empty() {
        return Ok(());
    }
    let tree = repo.tree_with(Some(&head), &blobs).await?;
    let commit = repo.commit_tree(&tree, &[&head], &message::status_edit(&record)).await?;
    story.move_to_equivalent(&commit, |_| ()).await
}

async fn open(story: &Story<'_>) -> Result<(), Halt> {
    let settings = &story.run.office.world.settings.forge;
    let (title, body) = text(story);
    let (branch, base) = (story.branch(), story.run.site.upstream.base.clone());
    let new = NewPull { branch, base, title, body, draft: settings.draft };
    let earlier = match newest_pull(story).await? {
        Some(pull) if pull.state == PullState::Open => return adopt(story, pull).await,
        earlier => earlier.map_or(0, |pull| pull.number),
    };
    story.update(|record| record.work.pull_after = Some(earlier))?;
    let mut is_retry = false;
    let (forge, key) = (&story.run.site.forge, &story.key);
    let pull = story.run.persist(key, async || {
        // The last request may have gone through, and a person may even have merged it since.
        if std::mem::replace(&mut is_retry, true)
            && let Some(pull) = forge.find_pull(&new.branch, &new.base).await?
            && pull.number > earlier
        {
            return Ok(pull);
        }
        forge.open_pull(&new).await
    });
    adopt(story, pull.await?).await
}

async fn newest_pull(story: &Story<'_>) -> Result<Option<Pull>, Halt> {
    let (branch, base) = (story.branch(), &story.run.site.upstream.base);
    story.forge(async |forge| forge.find_pull(&branch, base).await).await
}

/// Makes a pull request the story's.
async fn adopt(story: &Story<'_>, pull: Pull) -> Result<(), Halt> {
    let settings = &story.run.office.world.settings.forge;
    refresh(story, &pull).await;
    if !(settings.labels.is_empty() && settings.reviewers.is_empty()) {
        let assign = story.forge(async |forge| {
            forge.assign(pull.number, &settings.labels, &settings.reviewers).await
        });
        if let Err(halt) = assign.await {
            story.warn(format!("labels or reviewers were not set: {}", halt.condition));
        }
    }
    story.update(|record| {
        (record.pr_number, record.pr_url) = (Some(pull.number), Some(pull.url.clone()));
        // Most workflows start when the pull request opens, not at the push.
        record.work.pushed_at = Some(story.run.now());
        record.reach(StoryStatus::PrCreated);
    })?;
    story.run.emit(Event::PullRequest {
        key: story.key.clone(),
        number: pull.number,
        url: pull.url,
    });
    Ok(())
}

/// Brings our part of the description up to date. Nothing depends on it, so a failure only warns.
pub async fn refresh(story: &Story<'_>, pull: &Pull) {
    let record = story.record();
    let Some(body) = pull_text::updated(&pull.body, &record) else { return };
    if let Err(error) =
        story.run.site.forge.update_pull(pull.number, &message::title(&record), &body).await
    {
        story.warn(format!("the pull request's description was not updated: {error}"));
    }
}

fn text(story: &Story<'_>) -> (String, String) {
    let (record, template) = (story.record(), Project::pull_request_template(story.repo().top()));
    (message::title(&record), pull_text::body(&record, template.as_deref()))
}
