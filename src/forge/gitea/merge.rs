//! Merging on Gitea, which says the same thing for "wait" and for "conflict".

use std::cell::RefCell;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Gitea, is_draft};
use crate::forge::http::Call;
use crate::forge::rest::merging;
use crate::forge::rest::pulls::WirePull;
use crate::forge::{Forge, ForgeError, Merge, MergeOutcome, PullState, Readiness, Result};

/// How long a conflict check may take before "not mergeable" is taken for a conflict.
const PATIENCE: Duration = Duration::from_secs(8);
const PAUSE: Duration = Duration::from_millis(200);

/// Since when one pair of head and base has been "not mergeable".
#[derive(Default)]
pub struct Doubt(RefCell<Option<([String; 2], Instant)>>);

impl Doubt {
    pub fn readiness(&self, pull: &WirePull) -> Readiness {
        // A draft is never "mergeable", which says nothing about conflicts.
        if pull.mergeable != Some(false) || is_draft(pull) || pull.state() != PullState::Open {
            self.0.take();
            return Readiness::Ready;
        }
        let tips = [pull.head.sha.clone(), pull.base.sha.clone()];
        let same = self.0.take().filter(|(doubted, _)| *doubted == tips);
        let since = same.map_or_else(Instant::now, |(_, since)| since);
        self.0.replace(Some((tips, since)));

        let contains_base = pull.merge_base.as_ref() == Some(&pull.base.sha);
        if contains_base || since.elapsed() < PATIENCE {
            Readiness::Computing
        } else {
            Readiness::Conflict
        }
    }
}

impl Gitea {
    /// Gitea holds an administrator to the rules too, unless it is sent `force_merge`.
    pub(super) async fn merge_within_the_rules(&self, merge: &Merge) -> Result<MergeOutcome> {
        let started = Instant::now();
        let mut pull = self.pull(merge.number).await?;
        while pull.readiness == Readiness::Computing && started.elapsed() <= PATIENCE {
            sleep(PAUSE).await;
            pull = self.pull(merge.number).await?;
        }
        if let Some(outcome) = merging::foregone(&pull, merge) {
            return Ok(outcome);
        }
        if self.is_outdated(merge).await? {
            return Ok(MergeOutcome::Behind);
        }

        let body = json!({
            "Do": merge.strategy.to_string(),
            "head_commit_id": merge.head,
            "MergeTitleField": merge.title,
            "MergeMessageField": merge.message,
            "force_merge": false,
        });
        let reply =
            match self.api.send(Call::post(format!("pulls/{}/merge", merge.number), body)).await {
                // A squash that meets a conflict before the background check does is answered with 500.
                Err(ForgeError::Transient { cause, .. }) if cause.contains("CONFLICT (") => {
                    return Ok(MergeOutcome::Conflict);
                }
                reply => reply?,
            };
        let pull = self.pull(merge.number).await?;
        let decided = pull.state != PullState::Open || pull.head != merge.head;
        Ok(match merging::foregone(&pull, merge) {
            Some(outcome) if decided => outcome,
            _ if reply.is_success() => {
                MergeOutcome::TryAgain("Gitea does not show the merge yet".into())
            }
            // For the other methods, such a conflict is answered with git's output alone.
            _ if reply.status == 409 && reply.message().is_empty() => MergeOutcome::Conflict,
            _ => merging::refusal(reply.message()),
        })
    }

    /// Whether the head lacks commits of a base that demands them. Gitea counts those in the
    /// background, and meanwhile lets a merge through. It shows the rule to administrators only.
    async fn is_outdated(&self, merge: &Merge) -> Result<bool> {
        let read = async |call| -> Result<Value> {
            Ok(self.api.send(call).await?.optional()?.unwrap_or_default())
        };
        let base = read(Call::get(format!("branches/{}", merge.base))).await?;
        let name =
            base["effective_branch_protection_name"].as_str().filter(|name| !name.is_empty());
        let (Some(name), Some(tip)) = (name, base["commit"]["id"].as_str()) else {
            return Ok(false);
        };
        if read(Call::get("branch_protections").segment(name)).await?["block_on_outdated_branch"]
            != true
        {
            return Ok(false);
        }
        let lacking = read(Call::get(format!("compare/{}...{tip}", merge.head))).await?;
        Ok(lacking["total_commits"].as_u64().is_some_and(|count| count > 0))
    }
}
