//! Preflight: whether a repository can take our pull requests.

use serde::Deserialize;

use super::User;
use crate::forge::http::{Api, Call};
use crate::forge::{Forge, ForgeError, Result};
use crate::settings::MergeStrategy;

#[derive(Deserialize)]
struct WireRepository {
    owner: Option<User>,
    archived: Option<bool>,
    permissions: Option<Permissions>,
    has_pull_requests: Option<bool>,
    allow_squash_merge: Option<bool>,
    #[serde(alias = "allow_merge_commits")]
    allow_merge_commit: Option<bool>,
    #[serde(alias = "allow_rebase")]
    allow_rebase_merge: Option<bool>,
}

#[derive(Deserialize)]
struct Permissions {
    pull: Option<bool>,
    push: Option<bool>,
}

pub struct Access {
    pub owner: Option<User>,
    /// The merge methods that the repository allows.
    pub methods: Vec<MergeStrategy>,
}

/// Refuses a repository that we cannot write to.
pub async fn check_access(api: &Api, name: &str) -> Result<Access> {
    let reply = api.send(Call::get("")).await?;
    if reply.is_missing() {
        return Err(ForgeError::refused(
            format!("{name} does not exist, or the token cannot see it"),
            "check the remote, `forge.repository` and the token's access",
        ));
    }
    let repository: WireRepository = reply.json()?;

    // An app's token is told that it may do nothing, not even read, whatever it may do.
    let read_only =
        matches!(repository.permissions, Some(Permissions { pull: Some(true), push: Some(false) }));
    let obstacle = if repository.archived == Some(true) {
        Some(("is archived", "unarchive it in its settings"))
    } else if repository.has_pull_requests == Some(false) {
        Some(("has pull requests turned off", "turn them on in its settings"))
    } else if read_only {
        Some(("is read-only for this token", "use a token of someone with write access"))
    } else {
        None
    };
    if let Some((obstacle, hint)) = obstacle {
        return Err(ForgeError::refused(format!("{name} {obstacle}"), hint));
    }

    let methods = [
        (MergeStrategy::Squash, repository.allow_squash_merge),
        (MergeStrategy::Merge, repository.allow_merge_commit),
        (MergeStrategy::Rebase, repository.allow_rebase_merge),
    ];
    let allowed = methods.into_iter().filter(|(_, on)| *on != Some(false));
    Ok(Access { owner: repository.owner, methods: allowed.map(|(method, _)| method).collect() })
}

pub fn check_strategy(name: &str, wanted: MergeStrategy, allowed: &[MergeStrategy]) -> Result<()> {
    if allowed.contains(&wanted) {
        return Ok(());
    }
    let hint = match allowed.first() {
        Some(other) => {
            format!("set `workflow.merge_strategy = \"{other}\"`, or allow {wanted} there")
        }
        None => format!("allow {wanted} merges in the repository's settings and rules"),
    };
    Err(ForgeError::refused(format!("{name} does not allow {wanted} merges"), hint))
}

/// Whether the repository has an active workflow, or else any check on the base's tip.
pub async fn shows_ci(forge: &dyn Forge, api: &Api, tip: Option<&str>) -> Result<bool> {
    #[derive(Deserialize)]
    struct Workflow {
        state: Option<String>,
    }
    let active = |workflow: &Workflow| workflow.state.as_deref().is_none_or(|s| s == "active");
    let workflows =
        api.list_until(Call::get("actions/workflows"), Some("workflows"), active).await?;
    // Reading checks now also finds a token that may not, before any work is done.
    let checks = match tip {
        Some(tip) => forge.checks(tip).await?,
        None => Vec::new(),
    };
    Ok(workflows.items.iter().any(active) || !checks.is_empty())
}
