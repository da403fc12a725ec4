//! Commit statuses. The entries are judged, never the forge's summary of them.

use serde::Deserialize;

use crate::forge::http::{Api, Call};
use crate::forge::{Check, CheckState, Result, Source};
use crate::text;

#[derive(Deserialize)]
struct Status {
    #[serde(default)]
    id: u64,
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

/// The latest status of each context on a commit.
pub async fn read(api: &Api, commit: &str) -> Result<Vec<Check>> {
    let call = Call::get(format!("commits/{commit}/status"));
    let listing = api.list::<Status>(call, Some("statuses")).await?;
    let unread = listing.shifted(|status| &status.context).then(unread);
    Ok(listing
        .if_offered()?
        .into_iter()
        .map(|status| status.into_check(commit))
        .chain(unread)
        .collect())
}

/// Gitea Actions reports every run of a job under one context, so a run that skips the job, as for
/// a new label, replaces its result. This puts the last real result back.
pub async fn see_through_skips(api: &Api, commit: &str, checks: &mut [Check]) -> Result<()> {
    if checks.iter().all(|check| check.state != CheckState::Skipped) {
        return Ok(());
    }
    let call = Call::get(format!("commits/{commit}/statuses"));
    let mut history = api.list::<Status>(call, None).await?.required()?;
    history.sort_by_key(|status| status.id);
    let mut results: Vec<Check> =
        history.into_iter().map(|status| status.into_check(commit)).collect();
    results.retain(|result| !matches!(result.state, CheckState::Skipped | CheckState::Pending));
    for check in checks.iter_mut().filter(|check| check.state == CheckState::Skipped) {
        if let Some(result) = results.iter().rfind(|result| result.name == check.name) {
            check.clone_from(result);
        }
    }
    Ok(())
}

/// Stands for checks that slipped between two pages, and holds the verdict until the next poll.
pub fn unread() -> Check {
    Check::new("unread", "checks that changed while they were being read", CheckState::Pending)
}

impl Status {
    fn into_check(self, commit: &str) -> Check {
        let description = text::line(&self.description.unwrap_or_default(), 500);
        // Gitea Actions has only its description for these two.
        let state = match (self.state.as_str(), description.as_str()) {
            ("failure" | "error", "Has been cancelled") => {
                CheckState::Interrupted("cancelled".into())
            }
            ("success", "Has been skipped") | ("skipped" | "warning", _) => CheckState::Skipped,
            ("success", _) => CheckState::Passed,
            ("pending", _) => CheckState::Pending,
            ("failure" | "error", _) => CheckState::Failed,
            (other, _) => CheckState::Unknown(text::line(other, 50)),
        };
        let source = Source::Status { commit: commit.to_owned(), description };
        Check::reported(
            format!("status-{}", self.id),
            &self.context,
            state,
            self.target_url,
            source,
        )
    }
}
