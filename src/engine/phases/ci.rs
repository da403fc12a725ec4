//! Phase 4: CI decides on the pushed commit, and its failures are fixed or run again.

use std::time::Duration;

use super::checks::{self, Watch};
use super::{Detour, pr, review};
use crate::agent::prompt::{Brief, FailedCheck};
use crate::engine::halt::{Condition, Halt};
use crate::engine::message;
use crate::engine::story::Story;
use crate::forge::verdict::{Verdict, judge};
use crate::forge::{Check, CheckState, Pull};
use crate::state::{CiFailure, Record, Rerun, StoryStatus};

/// Where a forge has CI, its first check gets this many settling times to appear.
const SLOW_START: u32 = 5;
/// A matrix fails many jobs in the same way, so only the first few come with logs.
const MAX_LOGS: usize = 6;

/// Proof that a commit is both approved and green. Nothing merges without it.
pub struct Green {
    commit: String,
    pull: Pull,
}

impl Green {
    pub fn commit(&self) -> &str {
        &self.commit
    }

    pub fn pull(&self) -> &Pull {
        &self.pull
    }
}

pub struct Red {
    pub failed: Vec<Check>,
    /// Why the merge queue threw the pull request out, if that is where it failed.
    pub ejected: Option<String>,
    /// Whether more of the commit's checks may yet fail.
    pub is_early: bool,
}

pub async fn gate(story: &Story<'_>) -> Result<Green, Detour> {
    story.update(|record| {
        record.reach(StoryStatus::CiInProgress);
        record.ci_attempts = next_attempt(record);
    })?;
    let commit = story.head();
    let approval = async {
        review::judge(story).await?;
        if story.record().is_approved() { Ok(()) } else { Err(Detour::Findings) }
    };
    // Whatever CI says, a review that is under way is worth finishing.
    let verdict = async {
        Ok(Watch::run(story, &commit, async |watch| await_green(story, watch).await).await)
    };
    let ((), pull) = tokio::try_join!(biased; approval, verdict)?;
    Ok(Green { commit, pull: pull? })
}

/// Renews the proof after a wait, in which a person may have pushed or a check turned red.
pub async fn confirm(story: &Story<'_>, green: Green) -> Result<Green, Detour> {
    let pull = pr::follow(story).await?;
    let mut checks = story.forge(async |forge| forge.checks(&green.commit).await).await?;
    checks.extend(checks::own_result(story, &green.commit));
    if pull.head == green.commit && judge(&checks, &required_checks(story), true) == Verdict::Green
    {
        Ok(Green { pull, ..green })
    } else {
        Err(Detour::again("the pull request's checks have changed"))
    }
}

fn required_checks(story: &Story<'_>) -> Vec<String> {
    [&story.run.workflow().required_checks[..], &story.run.site.rules.required_checks].concat()
}

async fn await_green(story: &Story<'_>, watch: &Watch<'_>) -> Result<Pull, Detour> {
    let required = required_checks(story);
    loop {
        let pull = pr::follow(story).await?;
        // Taken before the checks are read, so that a slow answer cannot pass for a settled one.
        let since_push = time_since_push(story);
        let reported = watch.forge_checks().await?;
        let unsettled = settling_time(story, reported.is_empty()).saturating_sub(since_push);
        let checks = watch.with_own_check(reported);
        let settled = unsettled.is_zero();
        let awaited = match judge(&checks, &required, settled) {
            Verdict::Green if pull.head == story.head() => return Ok(pull),
            Verdict::Green => vec!["the pull request to show the pushed commit".to_owned()],
            Verdict::Waiting(awaited) => awaited,
            Verdict::Red(failed) => {
                let is_early =
                    !settled || checks.iter().any(|check| check.state == CheckState::Pending);
                return Err(Detour::Red(Red { failed, ejected: None, is_early }));
            }
            Verdict::Interrupted(checks) => return Err(Detour::Interrupted(checks)),
            Verdict::NeverStarted(cause) => {
                return Err(Condition::CiDidNotRun(story.subject(), cause)
                    .remedy("settle that on the forge")
                    .into());
            }
            Verdict::NoChecks => {
                let remedy = "add CI that runs on pull requests, or set `ci_command` to the command that tests the project";
                return Err(Condition::NoChecks(story.subject()).remedy(remedy).into());
            }
        };
        if !watch.tick(Some(unsettled).filter(|_| !settled)).await {
            let halt = Condition::CiTimeout(story.subject())
                .remedy("see why CI has not finished, or raise `ci_timeout_minutes`");
            return Err(halt.evidence(format!("still waiting for {}", awaited.join(", "))).into());
        }
    }
}

fn time_since_push(story: &Story<'_>) -> Duration {
    let since = story.record().work.pushed_at.map(|pushed| story.run.now().duration_since(pushed));
    since.map_or(Duration::MAX, |since| since.try_into().unwrap_or_default())
}

/// How long after a push more checks may still appear.
fn settling_time(story: &Story<'_>, none_reported: bool) -> Duration {
    let (workflow, site) = (story.run.workflow(), &story.run.site);
    if site.upstream.remote().is_none() || !workflow.required_checks.is_empty() {
        Duration::ZERO
    } else if none_reported && site.rules.has_ci {
        (workflow.ci_settle * SLOW_START).min(workflow.ci_timeout / 2).max(workflow.ci_settle)
    } else {
        workflow.ci_settle
    }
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
    let mut brief = describe_failures(story, &red.failed, red.ejected.clone()).await;

    let left_unchanged = failures.last().is_some_and(|last| last.revision == Some(revision));
    if !left_unchanged {
        if retries + 1 >= story.run.workflow().ci_max_retries as usize {
            return give_up(story, failure, retries, &brief);
        }
        let mut seen = red.failed.clone();
        let mut is_first = true;
        loop {
            repair(story, &brief, &failure, std::mem::take(&mut is_first)).await?;
            let later = if red.is_early {
                later_failures(story, &commit, &seen).await?
            } else {
                Vec::new()
            };
            if later.is_empty() {
                break;
            }
            brief = describe_failures(story, &later, None).await;
            seen.extend(later);
        }
        if story.record().work.revision != revision {
            return Ok(());
        }
        story.notice("the agent changed nothing, so CI runs once more in case a test is flaky");
        return rerun_flaky(story, &red, seen).await.map(drop);
    }
    // Either the re-run has failed too, or a crash came before it.
    if rerun_flaky(story, &red, red.failed.clone()).await? {
        Ok(())
    } else {
        give_up(story, failure, retries, &brief)
    }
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

fn next_attempt(record: &Record) -> u32 {
    u32::try_from(record.ci_failures.len() + 1).unwrap_or(u32::MAX)
}
