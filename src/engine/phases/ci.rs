//! Phase 4: CI decides on the pushed commit.

use std::cell::Cell;
use std::time::Duration;

use super::checks::{self, Watch};
use super::ci_fix::Red;
use super::{Detour, pr, review};
use crate::engine::halt::Condition;
use crate::engine::story::Story;
use crate::forge::verdict::{Verdict, judge};
use crate::forge::{Check, CheckState, Pull};
use crate::state::{Record, StoryStatus};

/// Where a forge has CI, its first check gets this many settling times to appear.
const SLOW_START: u32 = 5;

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

pub async fn gate(story: &Story<'_>) -> Result<Green, Detour> {
    story.update(|record| {
        record.reach(StoryStatus::CiInProgress);
        record.ci_attempts = next_attempt(record);
    })?;
    let commit = story.head();
    let is_ci_over = Cell::new(false);
    let approval = async {
        review::judge(story).await?;
        if story.record().is_approved() { Ok(is_ci_over.get()) } else { Err(Detour::Findings) }
    };
    // Whatever CI says, a review that is under way is worth finishing.
    let verdict = async {
        let pull = Watch::run(story, &commit, async |watch| await_green(story, watch).await).await;
        is_ci_over.set(true);
        Ok(pull)
    };
    let (has_outlasted_ci, pull) = tokio::try_join!(biased; approval, verdict)?;
    let green = Green { commit, pull: pull? };
    if has_outlasted_ci { confirm(story, green).await } else { Ok(green) }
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
    let (required, mut announced) = (required_checks(story), None);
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
        let reason = why_idle(&checks).filter(|_| !settled);
        if let Some(reason) = reason.filter(|&reason| announced != Some(reason)) {
            story.run.announce_wait(&story.key, reason.to_owned(), unsettled);
        }
        announced = reason;
        if !watch.tick(Some(unsettled).filter(|_| !settled)).await {
            let halt = Condition::CiTimeout(story.subject())
                .remedy("see why CI has not finished, or raise `ci_timeout_minutes`");
            return Err(halt.evidence(format!("still waiting for {}", awaited.join(", "))).into());
        }
    }
}

/// A running check explains a wait by itself.
fn why_idle(checks: &[Check]) -> Option<&'static str> {
    match checks {
        [] => Some("for the first check to appear"),
        _ if checks.iter().any(|check| check.state == CheckState::Pending) => None,
        _ => Some("in case more checks appear"),
    }
}

pub fn time_since_push(story: &Story<'_>) -> Duration {
    let since = story.record().work.pushed_at.map(|pushed| story.run.now().duration_since(pushed));
    since.map_or(Duration::MAX, |since| since.try_into().unwrap_or_default())
}

/// How long after a push more checks may still appear.
pub fn settling_time(story: &Story<'_>, none_reported: bool) -> Duration {
    let (workflow, site) = (story.run.workflow(), &story.run.site);
    if site.upstream.remote().is_none() || !workflow.required_checks.is_empty() {
        Duration::ZERO
    } else if none_reported && site.rules.has_ci {
        (workflow.ci_settle * SLOW_START).min(workflow.ci_timeout / 2).max(workflow.ci_settle)
    } else {
        workflow.ci_settle
    }
}

pub fn next_attempt(record: &Record) -> u32 {
    u32::try_from(record.ci_failures.len() + 1).unwrap_or(u32::MAX)
}
