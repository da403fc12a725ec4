//! GitHub: github.com, Enterprise Cloud and Enterprise Server.

mod actions;
mod checks;
mod graphql;
mod merge;
mod queue;
mod rules;
mod runs;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Url;
use serde_json::json;

use self::graphql::Graphql;
use super::http::{Api, Call, Paging};
use super::rest::pulls::{self, WirePull};
use super::rest::repository::{self, Access};
use super::rest::reviews;
use super::{
    Check, CheckState, Forge, ForgeError, Hosted, Merge, MergeOutcome, NewPull, Pull, Queue,
    Readiness, Repository, Result, Reviews,
};
use crate::settings::MergeStrategy;

pub const PAGING: Paging = Paging { parameter: "per_page", size: 100 };

pub struct Github {
    name: String,
    /// As GitHub names it. The remote of a repository that was transferred has the old name.
    owner: RefCell<String>,
    api: Api,
    graphql: Graphql,
    /// The base branch, if it was last seen to have a merge queue.
    queued_base: RefCell<Option<String>>,
    /// Whether the token was refused check runs, which leaves other apps' checks unseen.
    blind_to_apps: Cell<bool>,
    /// What finished jobs' annotations said, so that each is read once.
    diagnoses: RefCell<HashMap<u64, Option<CheckState>>>,
}

impl Github {
    pub fn new(name: String, api: Api, api_root: &Url, hosted: &Hosted) -> Self {
        Self {
            name,
            owner: hosted.owner.clone().into(),
            api,
            graphql: Graphql::new(api_root, hosted),
            queued_base: RefCell::default(),
            blind_to_apps: Cell::default(),
            diagnoses: RefCell::default(),
        }
    }

    fn to_pull(&self, pull: &WirePull) -> Pull {
        // A queue brings the branch up to date itself, and can read as a block on its own.
        let queued = self.queued_base.borrow().as_ref() == Some(&pull.base.branch);
        pull.to_pull(match pull.mergeable_state.as_deref() {
            _ if pull.mergeable == Some(false) => Readiness::Conflict,
            Some("behind" | "blocked") if queued => Readiness::Ready,
            None | Some("clean" | "has_hooks" | "unstable" | "draft") => Readiness::Ready,
            Some("unknown") => Readiness::Computing,
            Some("dirty") => Readiness::Conflict,
            Some("behind") => Readiness::Behind,
            Some(_) => Readiness::Blocked(
                "a branch rule is not met, such as an approval or an unresolved conversation"
                    .into(),
            ),
        })
    }
}

#[async_trait(?Send)]
impl Forge for Github {
    fn name(&self) -> String {
        self.name.clone()
    }

    async fn inspect(&self, base: &str, strategy: MergeStrategy) -> Result<Repository> {
        let Access { owner, mut methods } = repository::check_access(&self.api, &self.name).await?;
        if let Some(owner) = owner {
            self.owner.replace(owner.login);
        }
        let rules = rules::read(&self.api, base).await?;
        self.queued_base.replace(rules.merge_queue.then(|| base.to_owned()));
        // A queue merges by its own method.
        if !rules.merge_queue {
            methods.retain(|method| !rules.forbidden.contains(method));
            repository::check_strategy(&self.name, strategy, &methods)?;
        }
        let shows_ci = repository::shows_ci(self, &self.api, rules.tip.as_deref()).await?;
        let has_ci = shows_ci || !rules.required_checks.is_empty();
        Ok(Repository { required_checks: rules.required_checks, has_ci })
    }

    async fn find_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        let head = format!("{}:{branch}", self.owner.borrow());
        let call = Call::get("pulls").query("head", head).query("base", base).query("state", "all");
        let listed = self.api.list::<WirePull>(call, None).await?.required()?;
        let ours = |pull: &WirePull| pull.head.branch == branch && pull.base.branch == base;
        match pulls::most_current(listed.into_iter().filter(ours)) {
            // The list leaves out mergeability.
            Some(found) => self.pull(found.number).await.map(Some),
            None => Ok(None),
        }
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.to_pull(&pulls::get(&self.api, number).await?))
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        let NewPull { branch, base, title, body, draft } = pull;
        let body =
            json!({ "head": branch, "base": base, "title": title, "body": body, "draft": draft });
        let reply = self.api.send(Call::post("pulls", body)).await?;
        if reply.status == 422 && reply.message().contains("already exists") {
            return pulls::already_open(self, pull).await;
        }
        Ok(self.to_pull(&reply.json()?))
    }

    async fn update_pull(&self, number: u64, title: &str, body: &str) -> Result<()> {
        pulls::edit(&self.api, number, json!({ "title": title, "body": body })).await
    }

    async fn assign(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        pulls::assign(&self.api, number, labels, reviewers).await
    }

    async fn mark_ready(&self, pull: &Pull) -> Result<()> {
        let current = pulls::get(&self.api, pull.number).await?;
        if current.draft != Some(true) {
            return Ok(());
        }
        self.graphql.mark_ready(&self.api, &current.node_id).await?.map_err(|why| {
            let cause = format!("GitHub would not take the pull request out of draft: {why}");
            ForgeError::refused(
                cause,
                format!("mark {} ready for review, then run again", pull.url),
            )
        })
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        self.read_checks(commit).await
    }

    async fn failure_log(&self, check: &Check) -> Result<String> {
        actions::failure_log(&self.api, check).await
    }

    async fn rerun(&self, checks: &[Check]) -> Result<bool> {
        actions::rerun(&self.api, checks).await
    }

    async fn reviews(&self, number: u64) -> Result<Reviews> {
        reviews::outstanding(&self.api, number).await
    }

    async fn merge(&self, merge: &Merge) -> Result<MergeOutcome> {
        self.merge_within_the_rules(merge).await
    }

    async fn queue(&self, number: u64) -> Result<Queue> {
        self.follow_queue(number).await
    }

    async fn close_landed(&self, number: u64, merge_commit: &str) -> Result<()> {
        pulls::close_landed(&self.api, number, merge_commit).await
    }

    fn poll_gap(&self, wanted: Duration) -> Duration {
        self.api.poll_gap(wanted)
    }
}
