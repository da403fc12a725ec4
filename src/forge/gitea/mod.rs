//! Gitea, and Forgejo, which shares its API.

mod logs;
mod merge;

use std::time::Duration;

use async_trait::async_trait;
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;

use self::merge::Doubt;
use super::http::{Api, Call, Paging};
use super::rest::pulls::{self, WirePull};
use super::rest::{repository, reviews, statuses};
use super::{
    Check, Forge, ForgeError, Merge, MergeOutcome, NewPull, Pull, Repository, Result, Reviews,
};
use crate::settings::MergeStrategy;

pub const PAGING: Paging = Paging { parameter: "limit", size: 50 };

/// A draft is a pull request whose title starts with one of these.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

pub struct Gitea {
    name: String,
    api: Api,
    api_root: Url,
    doubt: Doubt,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Branch {
    commit: Option<Commit>,
    enable_status_check: bool,
    status_check_contexts: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

impl Gitea {
    pub fn new(name: String, api: Api, api_root: Url) -> Self {
        Self { name, api, api_root, doubt: Doubt::default() }
    }

    fn to_pull(&self, pull: &WirePull) -> Pull {
        let (branch, draft) = (head_branch(pull).to_owned(), is_draft(pull));
        Pull { branch, draft, ..pull.to_pull(self.doubt.readiness(pull)) }
    }

    /// The newest pull request in `state` from `branch` into `base`.
    async fn newest(&self, state: &str, branch: &str, base: &str) -> Result<Option<WirePull>> {
        let ours = |pull: &WirePull| {
            head_branch(pull) == branch
                && pull.base.branch == base
                && pull.head.repo_id == pull.base.repo_id
        };
        let listed =
            self.api.list_until(Call::get("pulls").query("state", state), None, ours).await?;
        Ok(pulls::most_current(listed.required()?.into_iter().filter(ours)))
    }
}

/// Once the branch is deleted, only the label still names it.
fn head_branch(pull: &WirePull) -> &str {
    pull.head.label.as_ref().unwrap_or(&pull.head.branch)
}

fn is_draft(pull: &WirePull) -> bool {
    pull.draft.unwrap_or_else(|| split_draft(&pull.title).is_some())
}

/// A draft's title without its prefix.
fn split_draft(title: &str) -> Option<&str> {
    DRAFT_PREFIXES.iter().find_map(|prefix| {
        let (start, rest) = title.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then(|| rest.trim_start())
    })
}

fn titled(title: &str, draft: bool) -> String {
    if draft { format!("{} {title}", DRAFT_PREFIXES[0]) } else { title.to_owned() }
}

#[async_trait(?Send)]
impl Forge for Gitea {
    fn name(&self) -> String {
        self.name.clone()
    }

    async fn inspect(&self, base: &str, strategy: MergeStrategy) -> Result<Repository> {
        let allowed = repository::check_access(&self.api, &self.name).await?.methods;
        repository::check_strategy(&self.name, strategy, &allowed)?;
        let branch = self.api.send(Call::get(format!("branches/{base}"))).await?;
        let branch: Branch = branch.optional()?.unwrap_or_default();

        let contexts = branch.status_check_contexts.filter(|_| branch.enable_status_check);
        let required_checks = contexts.unwrap_or_default();
        let tip = branch.commit.as_ref().map(|commit| commit.id.as_str());
        let has_ci =
            repository::shows_ci(self, &self.api, tip).await? || branch.enable_status_check;
        Ok(Repository { required_checks, has_ci })
    }

    async fn find_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        let mut found = self.newest("open", branch, base).await?;
        // Lists cannot be filtered by head. This lookup can, and spares us reading every closed
        // pull request in vain, but it picks any of several.
        let lookup = Call::get("pulls").segment(base).segment(branch);
        if found.is_none() && !self.api.send(lookup).await?.is_missing() {
            found = self.newest("closed", branch, base).await?;
        }
        Ok(found.map(|pull| self.to_pull(&pull)))
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.to_pull(&pulls::get(&self.api, number).await?))
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        let title = titled(&pull.title, pull.draft);
        let body =
            json!({ "head": pull.branch, "base": pull.base, "title": title, "body": pull.body });
        let reply = self.api.send(Call::post("pulls", body)).await?;
        match reply.status {
            409 => pulls::already_open(self, pull).await,
            _ => Ok(self.to_pull(&reply.json()?)),
        }
    }

    async fn update_pull(&self, number: u64, title: &str, body: &str) -> Result<()> {
        let title = titled(title, is_draft(&pulls::get(&self.api, number).await?));
        pulls::edit(&self.api, number, json!({ "title": title, "body": body })).await
    }

    async fn assign(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        pulls::assign(&self.api, number, labels, reviewers).await
    }

    async fn mark_ready(&self, pull: &Pull) -> Result<()> {
        let current = pulls::get(&self.api, pull.number).await?;
        match split_draft(&current.title) {
            Some(title) => pulls::edit(&self.api, pull.number, json!({ "title": title })).await,
            None if is_draft(&current) => Err(ForgeError::refused(
                "the pull request's title marks it as a draft in a way peculiar to this server",
                format!("take the prefix out of the title of {}, then run again", pull.url),
            )),
            None => Ok(()),
        }
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let mut checks = statuses::read(&self.api, commit).await?;
        statuses::see_through_skips(&self.api, commit, &mut checks).await?;
        // Gitea Actions links to its jobs by a path alone.
        for url in checks.iter_mut().filter_map(|check| check.url.as_mut()) {
            if let Ok(absolute) = self.api_root.join(url) {
                *url = absolute.into();
            }
        }
        Ok(checks)
    }

    async fn failure_log(&self, check: &Check) -> Result<String> {
        Ok(logs::of_job(&self.api, check).await?.unwrap_or_else(|| check.without_log()))
    }

    async fn rerun(&self, _checks: &[Check]) -> Result<bool> {
        Ok(false)
    }

    async fn reviews(&self, number: u64) -> Result<Reviews> {
        reviews::outstanding(&self.api, number).await
    }

    async fn merge(&self, merge: &Merge) -> Result<MergeOutcome> {
        self.merge_within_the_rules(merge).await
    }

    async fn close_landed(&self, number: u64, merge_commit: &str) -> Result<()> {
        // This records the merge, where the repository allows it, and changes no branch.
        let record = json!({ "Do": "manually-merged", "MergeCommitID": merge_commit });
        self.api.send(Call::post(format!("pulls/{number}/merge"), record)).await?;
        pulls::close_landed(&self.api, number, merge_commit).await
    }

    fn poll_gap(&self, wanted: Duration) -> Duration {
        self.api.poll_gap(wanted)
    }
}
