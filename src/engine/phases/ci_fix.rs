//! What is done when CI is not green: a fix by an agent, one more run, or a HALT.

use super::checks::{self, Watch};
use super::ci::{next_attempt, settling_time, time_since_push};
use crate::agent::prompt::{Brief, FailedCheck};
use crate::engine::halt::{Condition, Halt};
use crate::engine::message;
use crate::engine::story::Story;
use crate::forge::{Check, CheckState};
use crate::state::{CiFailure, Record, Rerun};

/// A matrix fails many jobs in the same way, so only the first few come with logs.
const MAX_LOGS: usize = 6;

pub struct Red {
    pub failed: Vec<Check>,
    /// Why the merge queue threw the pull request out, if that is where it failed.
    pub ejected: Option<String>,
    /// Whether more of the commit's checks may yet fail.
    pub is_early: bool,
}

/// Deals with a red attempt: leaves the story with a fix to push or CI running again, or halts.
pub async fn fix(story: &Story<'_>, red: Red) -> Result<(), Halt> {
    let (record, commit) = (story.record(), story.head());
    let revision = record.work.revision;
    let failures = record.ci_failures.get(record.work.ci_failures_forgiven..).unwrap_or_default();
    let retries = failures.len();
    let names: Vec<&str> = red.failed.iter().map(|check| check.name.as_str()).collect();
    let cause = red.ejected.clone().unwrap_or_else(|| format!("{} failed", names.join(", ")));
    let failure =
        CiFailure { attempt: next_attempt(&record), cause, fix: None, revision: Some(revision) };
    let brief = describe_failures(story, &red.failed, red.ejected.clone()).await;

    if failures.last().is_some_and(|last| last.revision == Some(revision)) {
        // An agent has seen this and changed nothing. The re-run has failed, or a crash came first.
        let is_rerun = rerun_flaky(story, &red, red.failed.clone()).await?;
        return if is_rerun { Ok(()) } else { give_up(story, failure, retries, &brief) };
    }
    if retries + 1 >= story.run.workflow().ci_max_retries as usize {
        return give_up(story, failure, retries, &brief);
    }

    repair(story, &brief, &failure, true).await?;
    let mut seen = red.failed.clone();
    while red.is_early
        && let later = later_failures(story, &commit, &seen).await?
        && !later.is_empty()
    {
        repair(story, &describe_failures(story, &later, None).await, &failure, false).await?;
        seen.extend(later);
    }
    if story.record().work.revision == revision {
        story.notice("the agent changed nothing, so CI runs once more in case a test is flaky");
        rerun_flaky(story, &red, seen).await?;
    }
    Ok(())
}

async fn rerun_flaky(story: &Story<'_>, red: &Red, failed: Vec<Check>) -> Result<bool, Halt> {
    // The merge queue runs its checks afresh each time that it is joined.
    rerun_once(story, if red.ejected.is_some() { &[] } else { &failed }, true).await
}

async fn repair(
    story: &Story<'_>,
    brief: &Brief,
    failure: &CiFailure,
    is_first: bool,
) -> Result<(), Halt> {
    let result = story.ask_for_work(brief).await?;
    let cause = result.cause.unwrap_or_else(|| failure.cause.clone());
    let fix = result.fix.unwrap_or(result.summary);
    let subject = format!("address CI failure (attempt {})", failure.attempt);
    let message = message::fix(&story.record(), &subject, &format!("{cause}\n\n{fix}"));
    let note = |record: &mut Record| match record.ci_failures.last_mut().filter(|_| !is_first) {
        Some(entry) => {
            entry.cause += &format!("; {cause}");
            entry.fix.get_or_insert_default().push_str(&format!(" {fix}"));
        }
        None => record.ci_failures.push(CiFailure { cause, fix: Some(fix), ..failure.clone() }),
    };
    story.commit_work(message, note).await
}

/// Waits for the failed commit's other checks, so that one attempt covers all of its failures.
async fn later_failures(
    story: &Story<'_>,
    commit: &str,
    seen: &[Check],
) -> Result<Vec<Check>, Halt> {
    Watch::run(story, commit, async |watch| {
        loop {
            let settled = time_since_push(story) >= settling_time(story, false);
            let mut checks = watch.with_own_check(watch.forge_checks().await?);
            let is_over = settled && checks.iter().all(|check| check.state != CheckState::Pending);
            // By name, since an id may change as a run goes on.
            checks.retain(|check| {
                check.state == CheckState::Failed && seen.iter().all(|old| old.name != check.name)
            });
            if !checks.is_empty() || is_over || !watch.tick(None).await {
                return Ok(checks);
            }
        }
    })
    .await
}

async fn describe_failures(story: &Story<'_>, failed: &[Check], ejected: Option<String>) -> Brief {
    let on_base = story.run.site.forge.checks(&story.base_commit()).await.unwrap_or_default();
    let mut failures = Vec::new();
    for (place, check) in failed.iter().enumerate() {
        failures.push(FailedCheck {
            name: check.name.clone(),
            url: check.url.clone(),
            log: if place < MAX_LOGS {
                checks::failure_log(story, check).await
            } else {
                String::new()
            },
            red_on_base: on_base
                .iter()
                .any(|base| base.name == check.name && base.state == CheckState::Failed),
        });
    }
    Brief::CiFix { failures, ejected, ci_command: story.run.workflow().ci_command.clone() }
}

/// Running the loop again grants a fresh allowance of attempts, and keeps the history.
fn give_up(
    story: &Story<'_>,
    failure: CiFailure,
    retries: usize,
    brief: &Brief,
) -> Result<(), Halt> {
    let mut evidence = failure.cause.clone();
    if let Brief::CiFix { failures, .. } = brief
        && let Some(first) = failures.first()
    {
        evidence = format!("{evidence}\n{}", first.log);
    }
    story.update(|record| {
        record.ci_failures.push(failure);
        record.work.ci_failures_forgiven = record.ci_failures.len();
    })?;
    let remedy = "fix it in the story's worktree, or let the agent try again";
    Err(Condition::CiPersisted(story.subject(), retries).remedy(remedy).evidence(evidence))
}

/// A failure that is not the code's gets one more run, and no agent.
pub async fn rerun_interrupted(story: &Story<'_>, checks: &[Check]) -> Result<(), Halt> {
    let describe = |check: &Check| match &check.state {
        CheckState::Interrupted(why) | CheckState::Unknown(why) => format!("{}: {why}", check.name),
        _ => check.name.clone(),
    };
    let cause = checks.iter().map(describe).collect::<Vec<_>>().join(", ");
    if !rerun_once(story, checks, false).await? {
        return Err(Condition::CiDidNotRun(story.subject(), cause).remedy("see why on the forge"));
    }
    story.notice(format!("running CI again ({cause})"));
    Ok(())
}

/// Runs checks again, unless this code has had its one re-run of that kind. Then the allowance is
/// renewed for the next time that the loop is started.
async fn rerun_once(story: &Story<'_>, checks: &[Check], flaky: bool) -> Result<bool, Halt> {
    let record = story.record();
    let revision = record.work.revision;
    let is_same = |rerun: &Rerun| rerun.revision == revision && rerun.flaky == flaky;
    if record.work.reruns.iter().any(is_same) {
        story.update(|record| record.work.reruns.retain(|rerun| !is_same(rerun)))?;
        return Ok(false);
    }
    story.own_check.borrow_mut().take_if(|(check, _)| check.state == CheckState::Failed);
    let checks: Vec<Check> =
        checks.iter().filter(|check| !checks::is_own(check)).cloned().collect();
    let superseded = checks.iter().map(|check| check.id.clone()).collect();
    let note = |record: &mut Record| record.work.reruns.push(Rerun { revision, flaky, superseded });
    if checks.is_empty() || story.forge(async |forge| forge.rerun(&checks).await).await? {
        story.update(note)?;
    } else {
        // A new commit starts CI on any forge. The review stands, as the files are the same.
        let head = story.head();
        let tree = format!("{head}^{{tree}}");
        let empty = story.repo().commit_tree(&tree, &[&head], &message::rerun(&record)).await?;
        story.move_to_equivalent(&empty, note).await?;
    }
    Ok(true)
}
