//! The six phases. Each looks at git and the forge, does what is missing and records it, so a
//! resume runs the same code as a first run.

mod advance;
mod checks;
mod ci;
mod ci_fix;
mod dev;
mod merge;
mod pr;
mod push;
mod review;

use std::time::Duration;

use super::Event;
use super::backoff::Backoff;
use super::halt::{Condition, Halt};
use super::run::Run;
use super::story::{Foundation, Story, is_built_on_stale_work};
use crate::forge::{ChangeRequest, Check, ForgeError};
use crate::git::GitError;

/// How often landing may start over for a reason that no agent can do anything about.
const FRESH_STARTS: u32 = 16;

/// Takes one story from wherever it stands to the base.
pub async fn deliver(run: &Run<'_>, index: usize) -> Result<(), Halt> {
    let record = run.ledger().record(index);
    if record.is_merged() && record.work.worktree.is_none() {
        return advance::pass(run, index).await;
    }
    let story = Story::open(run, index).await?;
    if record.is_merged() {
        advance::keep_leftovers(&story).await?;
    } else if story.take_stock().await? && !merge::has_merged(&story).await? {
        dev::develop(&story).await?;
        review::review(&story).await?;
        wait_for_turn(&story).await?;
        land(&story).await?;
        merge::record_merge(&story)?;
    } else {
        story.notice("already merged");
        advance::keep_leftovers(&story).await?;
        merge::record_merge(&story)?;
    }
    advance::advance(&story).await
}

/// Pull requests open and merge one at a time, in order. Until its turn, a story keeps up with
/// fixes to the stories under it.
async fn wait_for_turn(story: &Story<'_>) -> Result<(), Halt> {
    let mut follows = true;
    loop {
        announce_turn(story);
        let is_turn = story.run.ledger().wait_for(|state| {
            let is_turn = state.resume_index() == Some(story.index);
            (is_turn || follows && is_built_on_stale_work(state, story.index)).then_some(is_turn)
        });
        if is_turn.await {
            return Ok(());
        }
        // A conflict with other people's changes can wait for the story's turn.
        follows = story.rebase(story.foundation().await?).await?.is_ok();
        review::review(story).await?;
    }
}

fn announce_turn(story: &Story<'_>) {
    let state = story.run.ledger().state();
    let before = state.stories[state.current_index.min(story.index)..story.index].iter();
    let Some(ahead) = before.rev().find(|record| !record.is_merged()) else { return };
    let reason = format!("for {} to merge", ahead.key);
    story.run.emit(Event::Waiting { key: story.key.clone(), reason, until: None });
}

/// Why an attempt to land did not end in our own merge.
enum Detour {
    /// By a person, by the merge queue, or by a request whose answer was lost.
    Merged,
    /// The review of a CI fix has high findings.
    Findings,
    Red(ci_fix::Red),
    /// These checks ended without a result.
    Interrupted(Vec<Check>),
    ChangesRequested(Vec<ChangeRequest>),
    /// Someone else has pushed this commit to the story's branch.
    BranchMoved(String),
    /// The forge will not merge until the story is on the newest base.
    BaseMoved,
    /// Nothing to do but look again, no sooner than `after`.
    Again {
        cause: String,
        after: Duration,
    },
    Halt(Halt),
}

async fn attempt(story: &Story<'_>) -> Result<(), Detour> {
    pr::publish(story).await?;
    let green = ci::gate(story).await?;
    merge::merge(story, green).await
}

async fn land(story: &Story<'_>) -> Result<(), Halt> {
    let mut backoff = Backoff::for_forge(story.run.workflow().ci_poll_interval, FRESH_STARTS);
    let mut pause_for = |cause: &str| {
        let given_up = || Condition::MergeFailed(story.subject(), cause.to_owned());
        backoff.next().ok_or_else(|| given_up().remedy("look at the pull request"))
    };
    loop {
        match attempt(story).await {
            Ok(()) | Err(Detour::Merged) => return Ok(()),
            Err(Detour::Halt(halt)) => return Err(halt),
            Err(Detour::Red(red)) => {
                ci_fix::fix(story, red).await?;
                // This one change is pushed first, and reviewed while its CI runs.
                continue;
            }
            Err(Detour::Findings) => {}
            Err(Detour::Interrupted(checks)) => ci_fix::rerun_interrupted(story, &checks).await?,
            Err(Detour::ChangesRequested(requests)) => review::answer(story, requests).await?,
            Err(Detour::BranchMoved(theirs)) => push::take_their_commits(story, &theirs).await?,
            Err(Detour::BaseMoved) => {
                let pause = pause_for("the base keeps moving")?;
                let base = story.fetch().await?;
                if base == story.base_commit() {
                    // The forge has not caught up with our push.
                    tokio::time::sleep(pause).await;
                } else {
                    story.notice(format!(
                        "rebasing onto {}, which has moved",
                        story.run.site.upstream.base
                    ));
                }
                story
                    .rebase(Foundation::base(base))
                    .await?
                    .map_err(|conflict| story.halt_on(&conflict))?;
            }
            Err(Detour::Again { cause, after }) => {
                let pause = pause_for(&cause)?.max(after);
                story.run.announce_wait(&story.key, cause, pause);
                tokio::time::sleep(pause).await;
            }
        }
        review::review(story).await?;
    }
}

impl Detour {
    fn again(cause: impl Into<String>) -> Self {
        Self::Again { cause: cause.into(), after: Duration::ZERO }
    }
}

impl From<Halt> for Detour {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<GitError> for Detour {
    fn from(error: GitError) -> Self {
        Self::Halt(error.into())
    }
}

impl From<ForgeError> for Detour {
    fn from(error: ForgeError) -> Self {
        match error {
            ForgeError::Transient { cause, retry_after } => {
                Self::Again { cause, after: retry_after.unwrap_or_default() }
            }
            refusal => Self::Halt(refusal.into()),
        }
    }
}
