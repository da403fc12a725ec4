//! Reads the three places where GitHub keeps a commit's CI: runs, check runs and statuses.

use super::runs::{self, CheckRun, Run};
use super::{Github, actions};
use crate::forge::http::Call;
use crate::forge::rest::statuses;
use crate::forge::{Check, CheckState, Result, Source};

const MAX_DIAGNOSES: usize = 2000;

impl Github {
    pub(super) async fn read_checks(&self, commit: &str) -> Result<Vec<Check>> {
        let elsewhere = |sha: &Option<String>| sha.as_deref().is_some_and(|sha| sha != commit);

        // Runs come first, so that a run seen as over has all its jobs in the later read.
        let call = Call::get("actions/runs").query("head_sha", commit);
        // An old server ignores the filter, and would list every run that it ever had.
        let unfiltered = |run: &Run| elsewhere(&run.head_sha);
        let runs = self.api.list_until(call, Some("workflow_runs"), unfiltered).await?;
        let call = Call::get(format!("commits/{commit}/check-runs"));
        let check_runs = self.api.list::<CheckRun>(call, Some("check_runs")).await?;

        let blind = check_runs.unavailable().filter(|reply| !reply.is_missing());
        if let (Some(reply), Some(_)) = (blind, runs.unavailable()) {
            return Err(reply.refusal());
        }
        self.blind_to_apps.set(check_runs.unavailable().is_some());
        let shifted = check_runs.shifted(|check| check.id)
            || (runs.shifted(|run| run.id) && !runs.items.iter().any(unfiltered));

        let (mut runs, mut check_runs) = (runs.items, check_runs.items);
        runs.retain(|run| !elsewhere(&run.head_sha));
        if self.blind_to_apps.get() {
            for run in &runs {
                let call = Call::get(format!("actions/runs/{}/jobs", run.id));
                check_runs.extend(self.api.list(call, Some("jobs")).await?.required()?);
            }
        }
        check_runs.retain(|check| !elsewhere(&check.head_sha));

        let mut checks = runs::combine(&runs, &check_runs);
        for check in &mut checks {
            self.diagnose(check).await?;
        }
        checks.extend(statuses::read(&self.api, commit).await?);
        checks.extend(shifted.then(statuses::unread));
        Ok(checks)
    }

    /// An unpaid bill and a lost runner both read as a plain failure, but for an annotation.
    async fn diagnose(&self, check: &mut Check) -> Result<()> {
        let (Source::Actions { job: Some(job), .. }
        | Source::CheckRun { id: job, by_actions: true }) = check.source
        else {
            return Ok(());
        };
        if !matches!(check.state, CheckState::Failed | CheckState::Interrupted(_)) {
            return Ok(());
        }
        if !self.diagnoses.borrow().contains_key(&job) {
            let annotations = actions::annotations(&self.api, job).await?;
            let found =
                annotations.iter().find_map(|note| runs::diagnose(note.message.as_deref()?));
            let mut diagnoses = self.diagnoses.borrow_mut();
            if diagnoses.len() >= MAX_DIAGNOSES {
                diagnoses.clear();
            }
            diagnoses.insert(job, found);
        }
        if let Some(Some(state)) = self.diagnoses.borrow().get(&job) {
            check.state = state.clone();
        }
        Ok(())
    }
}
