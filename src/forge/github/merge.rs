//! Merging, directly or through the queue.
//!
//! GitHub lets an administrator's token pass over protection rules without being asked to, so a
//! direct merge is only ever sent for a pull request that GitHub itself calls mergeable.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Github, rules};
use crate::forge::http::Call;
use crate::forge::rest::merging::{self, PAUSES};
use crate::forge::rest::pulls::{self, WirePull};
use crate::forge::rest::statuses;
use crate::forge::{ForgeError, Merge, MergeOutcome, PullState, Result};
use crate::text;

const BACKGROUND_DEADLINE: Duration = Duration::from_secs(120);

/// What GitHub said to a request to merge.
enum Said {
    Merged,
    Enqueued,
    No(String),
}

/// The state of a merge that runs in the background.
#[derive(Deserialize)]
struct Background {
    status: String,
    #[serde(default)]
    details: Details,
}

#[derive(Default, Deserialize)]
struct Details {
    uuid: Option<String>,
    message: Option<String>,
}

impl Github {
    pub(super) async fn merge_within_the_rules(&self, merge: &Merge) -> Result<MergeOutcome> {
        let standing = self.graphql.standing(&self.api, merge.number).await?;
        let queued = standing.is_merge_queue_enabled
            || rules::rulesets(&self.api, &merge.base).await?.merge_queue;
        self.queued_base.replace(queued.then(|| merge.base.clone()));

        let awaited = match standing.review_decision.as_deref() {
            Some("REVIEW_REQUIRED") => Some("an approving review is required"),
            Some("CHANGES_REQUESTED") => Some("a reviewer has requested changes"),
            _ => None,
        };
        let pull = match self.clear_to_merge(merge, awaited).await? {
            Ok(pull) => pull,
            Err(outcome) => return Ok(outcome),
        };
        let said = match self.merge_in_background(merge, queued).await? {
            Some(said) => said,
            None if queued => {
                let answer = self.graphql.enqueue(&self.api, &pull.node_id, &merge.head).await?;
                answer.map_or_else(Said::No, |()| Said::Enqueued)
            }
            None => self.merge_now(merge).await?,
        };
        self.confirm(merge, said).await
    }

    /// The pull request if nothing stands against its merge, else the outcome.
    async fn clear_to_merge(
        &self,
        merge: &Merge,
        awaited_review: Option<&str>,
    ) -> Result<Result<WirePull, MergeOutcome>> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let pull = pulls::get(&self.api, merge.number).await?;
            let state = pull.mergeable_state.as_deref().unwrap_or_default();
            let foregone = merging::foregone(&self.to_pull(&pull), merge);
            if matches!(foregone, None | Some(MergeOutcome::NeedsApproval(_))) {
                if let ("blocked", Some(why)) = (state, awaited_review) {
                    return Ok(Err(MergeOutcome::NeedsApproval(why.into())));
                }
                if matches!(state, "blocked" | "unstable")
                    && let Some(why) = self.check_in_the_way(&pull).await?
                {
                    return Ok(Err(MergeOutcome::TryAgain(why)));
                }
            }
            let Some(outcome) = foregone else { return Ok(Ok(pull)) };
            // A block outlasts the required check that caused it by a moment.
            let may_lift =
                matches!(outcome, MergeOutcome::TryAgain(_) | MergeOutcome::NeedsApproval(_));
            match pauses.next().filter(|_| may_lift) {
                Some(pause) => sleep(pause).await,
                None => return Ok(Err(outcome)),
            }
        }
    }

    /// Looks for a check behind GitHub's doubts: one that came after the gate had passed, or one on
    /// the trial merge. Often there is none, as GitHub also counts runs that were superseded.
    async fn check_in_the_way(&self, pull: &WirePull) -> Result<Option<String>> {
        let mut checks = self.read_checks(&pull.head.sha).await?;
        if let Some(trial) = &pull.merge_commit_sha {
            checks.extend(statuses::read(&self.api, trial).await?);
        }
        let is_unstable = pull.mergeable_state.as_deref() == Some("unstable");
        Ok(match checks.iter().find(|check| check.state.is_obstacle()) {
            Some(check) => Some(format!("the check {} has not passed", check.name)),
            None if is_unstable && self.blind_to_apps.get() => {
                Some("a check that the token cannot read is not green".into())
            }
            None => None,
        })
    }

    /// `None` from a server that has no such endpoint.
    async fn merge_in_background(&self, merge: &Merge, queued: bool) -> Result<Option<Said>> {
        let path = format!("pulls/{}/merge-async", merge.number);
        let mut body = if queued {
            json!({ "sha": merge.head, "merge_action": "merge_queue" })
        } else {
            direct(merge)
        };
        body["bypass_rules"] = false.into();
        let reply = self.api.send(Call::put(&path, body)).await?;
        let mut state: Background = match reply.status {
            _ if reply.is_missing() || reply.status == 405 => return Ok(None),
            200..=299 => reply.json()?,
            // A 409 names a request that is already under way, which is followed like our own.
            _ => match reply.parse::<Background>() {
                Ok(state) if matches!(state.status.as_str(), "pending" | "failed") => state,
                _ => return Ok(Some(Said::No(reply.message()))),
            },
        };

        let (started, mut pause) = (Instant::now(), Duration::ZERO);
        while let ("pending", Some(uuid)) = (state.status.as_str(), &state.details.uuid) {
            if started.elapsed() > BACKGROUND_DEADLINE {
                return Err(ForgeError::transient("GitHub is still working on the merge"));
            }
            if !pause.is_zero() {
                sleep(pause).await;
            }
            pause = (pause * 2).clamp(Duration::from_millis(100), Duration::from_secs(2));
            state = self.api.json(Call::get(&path).segment(uuid)).await?;
        }
        Ok(Some(match state.status.as_str() {
            "merged" => Said::Merged,
            "enqueued" => Said::Enqueued,
            _ => Said::No(text::line(&state.details.message.unwrap_or(state.status), 300)),
        }))
    }

    async fn merge_now(&self, merge: &Merge) -> Result<Said> {
        let call = Call::put(format!("pulls/{}/merge", merge.number), direct(merge));
        let reply = self.api.send(call).await?;
        Ok(if reply.is_success() { Said::Merged } else { Said::No(reply.message()) })
    }

    /// Only the pull request itself can say that it merged, and with which head.
    async fn confirm(&self, merge: &Merge, said: Said) -> Result<MergeOutcome> {
        let pull = self.to_pull(&pulls::get(&self.api, merge.number).await?);
        let foregone = merging::foregone(&pull, merge);
        let decided = pull.state != PullState::Open || pull.head != merge.head;
        Ok(match (foregone, said) {
            (Some(outcome), _) if decided => outcome,
            (_, Said::Enqueued) => MergeOutcome::Queued,
            (_, Said::Merged) => {
                MergeOutcome::TryAgain("GitHub does not show the merge yet".into())
            }
            (Some(outcome @ (MergeOutcome::Behind | MergeOutcome::Conflict)), _) => outcome,
            (_, Said::No(why)) if why.contains("already in the queue") => MergeOutcome::Queued,
            (_, Said::No(why)) => merging::refusal(why),
        })
    }
}

fn direct(merge: &Merge) -> Value {
    json!({
        "sha": merge.head,
        "merge_method": merge.strategy.to_string(),
        "commit_title": merge.title,
        "commit_message": merge.message,
    })
}
