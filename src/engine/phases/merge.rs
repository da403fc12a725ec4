//! Phase 5: the green commit, and no other, is merged once the forge's rules allow it.

use tokio::time::{Instant, sleep};

use super::ci::{self, Green};
use super::ci_fix::Red;
use super::{Detour, pr};
use crate::engine::halt::{Condition, Halt};
use crate::engine::story::Story;
use crate::engine::{Event, message};
use crate::forge::{ForgeError, Merge, MergeOutcome, Pull, PullState, Queue};
use crate::settings::MergeStrategy;
use crate::state::{Activity, StoryStatus};

/// A merge queue runs CI for the pull requests ahead of ours too.
const QUEUE_TIMEOUTS: u32 = 8;
/// The reason for an ejection that is a veto, not a failure.
const BY_A_PERSON: &str = "manual";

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
    if !workflow.merge || story.run.ledger().state().no_merge {
        objection(story, pull).await?;
        let remedy = format!("merge {}", pull.url);
        return Err(Condition::ManualMerge(story.subject()).remedy(remedy).into());
    }
    story.reach(StoryStatus::MergeInProgress)?;

    let (mut green, began, mut wait) = (green, Instant::now(), None);
    loop {
        let pull = green.pull();
        let cause = match objection(story, pull).await? {
            Some(cause) => cause,
            None => match request(story, &green).await? {
                Some(cause) => cause,
                None => return Ok(()),
            },
        };
        let left = workflow.approval_timeout.saturating_sub(began.elapsed());
        if left.is_zero() {
            let remedy = format!(
                "get {} approved, or set `approval_timeout_minutes` to wait for that",
                pull.url
            );
            return Err(refused(story, cause, remedy));
        }
        wait.get_or_insert_with(|| {
            story.run.announce_wait(&story.key, format!("{cause} ({})", pull.url), left);
            story.clock_in(Activity::Wait)
        });
        sleep(left.min(workflow.ci_poll_interval)).await;
        green = ci::confirm(story, green).await?;
    }
}

/// Asks for the merge, once: if the answer is lost, the next attempt starts by looking at what
/// happened. Returns the rule that the forge is waiting for a person to satisfy, if it is.
async fn request(story: &Story<'_>, green: &Green) -> Result<Option<String>, Detour> {
    let (record, pull) = (story.record(), green.pull());
    let request = Merge {
        number: pull.number,
        head: green.commit().to_owned(),
        base: pull.base.clone(),
        strategy: story.run.workflow().merge_strategy,
        title: format!("{} (#{})", message::title(&record), pull.number),
        message: message::merge(&record, green.commit()),
    };
    story.update(|record| record.work.merge_requested = Some(request.head.clone()))?;
    let outcome = match story.run.site.forge.merge(&request).await {
        Err(ForgeError::Refused { cause, hint }) => return Err(refused(story, cause, hint)),
        outcome => outcome?,
    };
    match outcome {
        MergeOutcome::Merged => {
            note_landed(story, request.head);
            Ok(None)
        }
        MergeOutcome::Queued => {
            follow_queue(story, pull.number).await?;
            Err(Detour::again("the pull request has left the merge queue"))
        }
        MergeOutcome::NeedsApproval(cause) => Ok(Some(cause)),
        MergeOutcome::Behind | MergeOutcome::Conflict => Err(Detour::BaseMoved),
        MergeOutcome::HeadMoved => Err(Detour::again("the pull request's head has moved")),
        MergeOutcome::TryAgain(cause) => Err(Detour::again(cause)),
        MergeOutcome::Refused(cause) => Err(refused(story, cause, "put that right".into())),
    }
}

/// A request for changes holds the merge back even where no rule does. A new one is a detour.
async fn objection(story: &Story<'_>, pull: &Pull) -> Result<Option<String>, Detour> {
    let requests =
        story.forge(async |forge| forge.reviews(pull.number).await).await?.change_requests;
    let answered = story.record().work.answered_reviews;
    let (old, new): (Vec<_>, Vec<_>) =
        requests.into_iter().partition(|request| answered.contains(&request.id));
    if !new.is_empty() {
        return Err(Detour::ChangesRequested(new));
    }
    Ok(old
        .first()
        .map(|request| format!("{} asked for changes and has yet to approve them", request.author)))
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
                if reason.eq_ignore_ascii_case(BY_A_PERSON) {
                    let cause = "someone took it out of the merge queue".to_owned();
                    return Err(refused(story, cause, "find out why".into()));
                }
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
    pr::recover_pull(story).await?;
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
    // A rebase merge has no message of its own, and keeps those of our commits.
    let trailer = match story.run.workflow().merge_strategy {
        MergeStrategy::Rebase => message::story_trailer(&story.key),
        _ => message::head_trailer(&head),
    };
    let landed = repo.find_commit(&story.base_commit(), &base, &trailer).await?;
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
