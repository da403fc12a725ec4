//! Phase 5: the green commit, and no other, is merged once the forge's rules allow it.

use tokio::time::{Instant, sleep};

use super::ci::{Green, Red};
use super::{Detour, pr};
use crate::engine::halt::{Condition, Halt};
use crate::engine::story::Story;
use crate::engine::{Event, message};
use crate::forge::{ForgeError, Merge, MergeOutcome, Pull, PullState, Queue, Readiness};
use crate::state::{Activity, StoryStatus};

/// A forge's view of its rules can trail its checks by this many polls.
const STALE_POLLS: u32 = 3;
/// A merge queue runs CI for the pull requests ahead of ours too.
const QUEUE_TIMEOUTS: u32 = 8;

pub async fn merge(story: &Story<'_>, green: Green) -> Result<(), Detour> {
    let (workflow, pull) = (story.run.workflow(), green.pull());
    story.reach(StoryStatus::CiPassed)?;
    pr::refresh(story, pull).await;
    if pull.draft {
        story.forge(async |forge| forge.mark_ready(pull).await).await?;
        story.update(|record| record.work.pushed_at = Some(story.run.now()))?;
        return Err(Detour::again("marked ready for review, which may start more checks"));
    }
    if story.record().work.merge_requested.as_deref() == Some(green.commit()) {
        follow_queue(story, pull.number).await?;
    }
    if !workflow.merge {
        objection(story, pull).await?;
        let remedy = format!("merge {}", pull.url);
        return Err(Condition::ManualMerge(story.subject()).remedy(remedy).into());
    }
    story.reach(StoryStatus::MergeInProgress)?;
    if let Some(objection) = objection(story, pull).await? {
        return Err(await_approval(story, pull, objection).await);
    }

    let record = story.record();
    let request = Merge {
        number: pull.number,
        head: green.commit().to_owned(),
        base: pull.base.clone(),
        strategy: workflow.merge_strategy,
        title: format!("{} (#{})", message::title(&record), pull.number),
        message: message::merge(&record, green.commit()),
    };
    story.update(|record| record.work.merge_requested = Some(request.head.clone()))?;
    // Asked once. If the answer is lost, the next attempt starts by looking at what happened.
    let outcome = match story.run.site.forge.merge(&request).await {
        Err(ForgeError::Refused { cause, hint }) => return Err(refused(story, cause, hint)),
        outcome => outcome?,
    };
    match outcome {
        MergeOutcome::Merged => {
            note_landed(story, request.head);
            Ok(())
        }
        MergeOutcome::Queued => {
            follow_queue(story, pull.number).await?;
            Err(Detour::again("the pull request has left the merge queue"))
        }
        MergeOutcome::Behind | MergeOutcome::Conflict => Err(Detour::BaseMoved),
        MergeOutcome::HeadMoved => Err(Detour::again("the pull request's head has moved")),
        MergeOutcome::TryAgain(cause) => Err(Detour::again(cause)),
        MergeOutcome::NeedsApproval(cause) => Err(await_approval(story, pull, cause).await),
        MergeOutcome::Refused(cause) => Err(refused(story, cause, "put that right".into())),
    }
}

/// What stands in the way of a merge. A new request for changes is a detour.
async fn objection(story: &Story<'_>, pull: &Pull) -> Result<Option<String>, Detour> {
    let requests =
        story.forge(async |forge| forge.reviews(pull.number).await).await?.change_requests;
    let answered = story.record().work.answered_reviews;
    let (old, new): (Vec<_>, Vec<_>) =
        requests.into_iter().partition(|request| answered.contains(&request.id));
    if !new.is_empty() {
        return Err(Detour::ChangesRequested(new));
    }
    Ok(match (old.first(), &pull.readiness) {
        (Some(request), _) => {
            Some(format!("{} asked for changes and has yet to approve them", request.author))
        }
        (None, Readiness::Blocked(rule)) => Some(rule.clone()),
        (None, Readiness::Computing) => {
            Some("the forge has not said whether it can be merged".to_owned())
        }
        _ => None,
    })
}

/// Waits for an objection to be lifted. CI is then looked at again, since time has passed.
async fn await_approval(story: &Story<'_>, pull: &Pull, cause: String) -> Detour {
    let run = story.run;
    let stale_for =
        if pull.readiness == Readiness::Computing { STALE_POLLS * 8 } else { STALE_POLLS };
    let patience = run.workflow().approval_timeout.max(run.poll_gap() * stale_for);
    let deadline = Instant::now() + patience;
    run.announce_wait(&story.key, format!("{cause} ({})", pull.url), patience);
    let _stint = story.clock_in(Activity::Wait);
    let wait = async || {
        let mut cause = cause.clone();
        while Instant::now() < deadline {
            sleep(run.poll_gap()).await;
            match objection(story, &pr::follow(story).await?).await? {
                Some(standing) => cause = standing,
                None => return Ok(Detour::again(cause)),
            }
        }
        let remedy = format!(
            "approve {}; `approval_timeout_minutes` makes the loop wait for that",
            pull.url
        );
        Err(refused(story, cause, remedy))
    };
    wait().await.unwrap_or_else(|detour| detour)
}

/// Stays with the pull request for as long as it is in the merge queue.
async fn follow_queue(story: &Story<'_>, number: u64) -> Result<(), Detour> {
    let patience = story.run.workflow().ci_timeout * QUEUE_TIMEOUTS;
    let (deadline, mut stint) = (Instant::now() + patience, None);
    loop {
        let place = story.forge(async |forge| forge.queue(number).await).await?;
        pr::follow(story).await?;
        match place {
            Queue::Absent => return Ok(()),
            Queue::Ejected { reason, failed } => {
                story.update(|record| record.work.merge_requested = None)?;
                let ejected = Some(format!("ejected from the merge queue: {reason}"));
                return Err(Detour::Red(Red { failed, ejected, is_early: false }));
            }
            Queue::Waiting if Instant::now() >= deadline => {
                let halt = Condition::CiTimeout(story.subject())
                    .remedy("see what holds up the merge queue");
                return Err(halt.evidence("still in the merge queue").into());
            }
            Queue::Waiting => {}
        }
        stint.get_or_insert_with(|| {
            story.run.announce_wait(&story.key, "in the merge queue".into(), patience);
            story.clock_in(Activity::Wait)
        });
        sleep(story.run.poll_gap()).await;
    }
}

fn refused(story: &Story<'_>, cause: String, remedy: String) -> Detour {
    Condition::MergeFailed(story.subject(), cause).remedy(remedy).into()
}

/// Whether the story's pull request was merged while the loop was not running.
pub async fn has_merged(story: &Story<'_>) -> Result<bool, Halt> {
    if story.record().pr_number.is_none() {
        return Ok(false);
    }
    // Nothing more should be spent on a pull request that is closed. The rest can wait for its turn.
    match pr::follow(story).await {
        Err(Detour::Merged) => Ok(true),
        Err(Detour::Halt(_)) if has_landed_unnoticed(story).await? => Ok(true),
        Err(Detour::Halt(halt)) => Err(halt),
        _ => Ok(false),
    }
}

/// Looks on the base for a merge that we asked for. A forge can make the commit and then fail to
/// mark the pull request merged, and asking again would merge it twice.
pub async fn has_landed_unnoticed(story: &Story<'_>) -> Result<bool, Halt> {
    let record = story.record();
    let (Some(head), Some(number)) = (record.work.merge_requested, record.pr_number) else {
        return Ok(false);
    };
    let (repo, base) = (story.repo(), story.fetch().await?);
    let mut landed =
        repo.find_commit(&story.base_commit(), &base, &message::head_trailer(&head)).await?;
    // A rebase merge has no message of ours, but it does carry the status edit.
    if landed.is_none()
        && (repo.is_ancestor(&head, &base).await? || story.is_done_on(&base).await?)
    {
        landed = Some(base);
    }
    let Some(commit) = landed else { return Ok(false) };
    let close = story.forge(async |forge| match forge.pull(number).await?.state {
        PullState::Open => forge.close_landed(number, &commit).await,
        _ => Ok(()),
    });
    if let Err(halt) = close.await {
        story.warn(format!("the pull request is merged but still open: {}", halt.condition));
    }
    note_landed(story, head);
    Ok(true)
}

/// Notes the commit that the forge has merged.
pub fn note_landed(story: &Story<'_>, commit: String) {
    if story.record().work.merge_requested.as_ref() != Some(&commit) {
        story.notice("someone else has merged the pull request");
    }
    story.pencil_in(|record| record.work.landed_commit = Some(commit));
}

pub fn record_merge(story: &Story<'_>) -> Result<(), Halt> {
    story.update(|record| {
        record.reach(StoryStatus::Merged);
        record.merged_at = Some(story.run.now());
        if record.work.merge_requested.is_some() {
            record.merge_strategy = Some(story.run.workflow().merge_strategy.to_string());
        }
    })?;
    let record = story.record();
    story.run.emit(Event::Merged {
        key: record.key,
        title: record.title,
        number: record.pr_number,
        url: record.pr_url,
    });
    Ok(())
}
