//! Reading and editing pull requests.

use serde::Deserialize;
use serde_json::{Value, json};

use super::User;
use crate::forge::http::{Api, Call};
use crate::forge::{Forge, ForgeError, NewPull, Pull, PullState, Readiness, Result};
use crate::text;

/// A pull request as the API gives it.
#[derive(Debug, Deserialize)]
pub struct WirePull {
    pub number: u64,
    pub head: Tip,
    pub base: Tip,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub node_id: String,
    pub draft: Option<bool>,
    pub mergeable: Option<bool>,
    /// GitHub only.
    pub mergeable_state: Option<String>,
    /// On GitHub, while the pull request is open: the trial merge of its head and its base.
    pub merge_commit_sha: Option<String>,
    /// Gitea only.
    pub merge_base: Option<String>,
    state: String,
    #[serde(default)]
    html_url: String,
    body: Option<String>,
    merged: Option<bool>,
    merged_at: Option<String>,
    user: Option<User>,
}

#[derive(Debug, Deserialize)]
pub struct Tip {
    #[serde(rename = "ref", default)]
    pub branch: String,
    #[serde(default)]
    pub sha: String,
    pub label: Option<String>,
    pub repo_id: Option<i64>,
}

impl WirePull {
    pub fn state(&self) -> PullState {
        if self.merged.unwrap_or(self.merged_at.is_some()) {
            PullState::Merged
        } else if self.state == "open" {
            PullState::Open
        } else {
            PullState::Closed
        }
    }

    pub fn to_pull(&self, readiness: Readiness) -> Pull {
        Pull {
            number: self.number,
            url: text::line(&self.html_url, 500),
            body: self.body.clone().unwrap_or_default(),
            head: self.head.sha.clone(),
            branch: self.head.branch.clone(),
            base: self.base.branch.clone(),
            state: self.state(),
            draft: self.draft.unwrap_or(false),
            readiness,
        }
    }
}

pub async fn get(api: &Api, number: u64) -> Result<WirePull> {
    api.json(Call::get(format!("pulls/{number}"))).await
}

pub async fn edit(api: &Api, number: u64, changes: Value) -> Result<()> {
    api.send(Call::patch(format!("pulls/{number}"), changes)).await?.success()
}

/// The open one, else the newest.
pub fn most_current(pulls: impl Iterator<Item = WirePull>) -> Option<WirePull> {
    pulls.max_by_key(|pull| (pull.state() == PullState::Open, pull.number))
}

/// The pull request that made the forge refuse another from the same branch.
pub async fn already_open(forge: &dyn Forge, wanted: &NewPull) -> Result<Pull> {
    let found = forge.find_pull(&wanted.branch, &wanted.base).await?;
    found.filter(|pull| pull.state == PullState::Open).ok_or_else(|| {
        let branch = &wanted.branch;
        ForgeError::transient(format!("a pull request from {branch} is open, but not listed yet"))
    })
}

/// Closes a pull request whose merge is on the base, and says why.
pub async fn close_landed(api: &Api, number: u64, merge_commit: &str) -> Result<()> {
    if get(api, number).await?.state() != PullState::Open {
        return Ok(());
    }
    edit(api, number, json!({ "state": "closed" })).await?;
    let note = format!(
        "This was merged as {merge_commit}, but the merge was cut short before it was recorded here."
    );
    // The note is a courtesy, so a token that may not comment is no failure.
    api.send(Call::post(format!("issues/{number}/comments"), json!({ "body": note })))
        .await
        .map(drop)
}

pub async fn assign(api: &Api, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
    let lacking = add_labels(api, number, labels).await?;
    request_reviews(api, number, reviewers).await?;
    // GitHub creates a label that it does not know; Gitea passes over it in silence.
    if lacking.is_empty() {
        return Ok(());
    }
    let cause = format!("the repository has no label named {}", lacking.join(" or "));
    Err(ForgeError::refused(cause, "create it, or take it out of `forge.labels`"))
}

/// Adds labels, and returns those that the pull request still lacks.
async fn add_labels(api: &Api, number: u64, labels: &[String]) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Label {
        name: String,
    }
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let call = Call::post(format!("issues/{number}/labels"), json!({ "labels": labels }));
    let present: Vec<Label> = api.json(call).await?;
    let lacks = |name: &&String| !present.iter().any(|label| label.name.eq_ignore_ascii_case(name));
    Ok(labels.iter().filter(lacks).cloned().collect())
}

/// Asks people and `org/team`s for reviews. The author is left out, or the forge would refuse all.
async fn request_reviews(api: &Api, number: u64, reviewers: &[String]) -> Result<()> {
    if reviewers.is_empty() {
        return Ok(());
    }
    let author = get(api, number).await?.user.map(|user| user.login).unwrap_or_default();
    let (mut people, mut teams) = (Vec::new(), Vec::new());
    for name in reviewers.iter().map(|name| name.trim_start_matches('@')) {
        match name.split_once('/') {
            Some((_, team)) => teams.push(team),
            None if name.eq_ignore_ascii_case(&author) => {}
            None => people.push(name),
        }
    }
    if people.is_empty() && teams.is_empty() {
        return Ok(());
    }
    let body = json!({ "reviewers": people, "team_reviewers": teams });
    api.send(Call::post(format!("pulls/{number}/requested_reviewers"), body)).await?.success()
}
