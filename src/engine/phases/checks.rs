//! Watching one commit's checks: the forge's, and `ci_command`, which we run ourselves.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::engine::Event;
use crate::engine::halt::Halt;
use crate::engine::story::Story;
use crate::engine::worktree::{FOR_CI, Worktree};
use crate::forge::{Check, CheckState};
use crate::state::Activity;

const OWN_CHECK: &str = "ci_command";

/// Polls for the checks of `commit`, and keeps `ci_command` running meanwhile.
pub struct Watch<'a> {
    story: &'a Story<'a>,
    commit: &'a str,
    deadline: Instant,
    own_check_ended: Notify,
    announced: RefCell<Vec<Check>>,
}

impl<'a> Watch<'a> {
    pub async fn run<T, E: From<Halt>>(
        story: &'a Story<'a>,
        commit: &'a str,
        watcher: impl AsyncFnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let deadline = Instant::now() + story.run.workflow().ci_timeout;
        let watch = Self {
            story,
            commit,
            deadline,
            own_check_ended: Notify::new(),
            announced: Default::default(),
        };
        let _stint = story.clock_in(Activity::Ci);
        let own_check = async {
            watch.run_own_check().await?;
            watch.own_check_ended.notify_one();
            std::future::pending::<Result<T, Halt>>().await
        };
        tokio::select! {
            biased;
            outcome = watcher(&watch) => outcome,
            failure = own_check => Ok(failure?),
        }
    }

    /// The forge's checks, in which a result that is being run again counts as pending.
    pub async fn forge_checks(&self) -> Result<Vec<Check>, Halt> {
        let mut checks = self.story.forge(async |forge| forge.checks(self.commit).await).await?;
        let reruns = self.story.record().work.reruns;
        for check in &mut checks {
            if reruns.iter().any(|rerun| rerun.superseded.contains(&check.id)) {
                check.state = CheckState::Pending;
            }
        }
        Ok(checks)
    }

    /// Adds our own check to the forge's, and announces any change.
    pub fn with_own_check(&self, mut checks: Vec<Check>) -> Vec<Check> {
        if self.story.run.workflow().has_ci_command() {
            checks.push(
                own_result(self.story, self.commit)
                    .unwrap_or_else(|| own_check(self.commit, CheckState::Pending)),
            );
        }
        if self.announced.replace(checks.clone()) != checks {
            let (key, attempt) = (self.story.key.clone(), self.story.record().ci_attempts);
            self.story.run.emit(Event::Checks { key, attempt, checks: checks.clone() });
        }
        checks
    }

    /// Waits for the next poll, at most `at_most`. Returns `false` once the attempt is out of time.
    pub async fn tick(&self, at_most: Option<Duration>) -> bool {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let gap = self.story.run.poll_gap().min(at_most.unwrap_or(Duration::MAX)).min(left);
        let _ = tokio::time::timeout(gap, self.own_check_ended.notified()).await;
        !left.is_zero()
    }

    async fn run_own_check(&self) -> Result<(), Halt> {
        let (story, command) = (self.story, &self.story.run.workflow().ci_command);
        if !story.run.workflow().has_ci_command() || own_result(self.story, self.commit).is_some() {
            return Ok(());
        }
        let clean = Worktree::open(story.run, FOR_CI).await?;
        clean.discard_for(self.commit).await?;
        clean.carry_in_included(story.run).await?;
        let outcome = match story.set_up(&clean).await? {
            Ok(()) => story.command(Activity::Ci, story.job(command, &clean)).await?,
            Err(output) => Err(format!("setup_command failed:\n{output}")),
        };
        let state = if outcome.is_ok() { CheckState::Passed } else { CheckState::Failed };
        story
            .own_check
            .replace(Some((own_check(self.commit, state), outcome.err().unwrap_or_default())));
        Ok(())
    }
}

/// How `ci_command` ended on this commit, if it has.
pub fn own_result(story: &Story<'_>, commit: &str) -> Option<Check> {
    let last = story.own_check.borrow().as_ref().map(|(check, _)| check.clone());
    last.filter(|check| check.id == own_check(commit, CheckState::Pending).id)
}

fn own_check(commit: &str, state: CheckState) -> Check {
    Check::new(format!("{OWN_CHECK} {commit}"), OWN_CHECK, state)
}

pub fn is_own(check: &Check) -> bool {
    check.id.starts_with(OWN_CHECK)
}

/// The failing part of a check's log. Without one, an agent can still work from the check's name.
pub async fn failure_log(story: &Story<'_>, check: &Check) -> String {
    if is_own(check) {
        return story.own_check.borrow().as_ref().map(|(_, log)| log.clone()).unwrap_or_default();
    }
    let log = story.run.try_briefly(async || story.run.site.forge.failure_log(check).await).await;
    story
        .run
        .office
        .herald
        .clean(&log.unwrap_or_else(|error| format!("(the log could not be read: {error})")))
}
