//! The few things that GitHub offers only through GraphQL. A server may lack any of them.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::http::{Api, Call};
use crate::forge::{ForgeError, Hosted, Result};

const STANDING: &str = "query Standing($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { reviewDecision isMergeQueueEnabled }
  }
}";

const QUEUE: &str = "query Queue($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      state
      isInMergeQueue
      timelineItems(last: 1, itemTypes: [ADDED_TO_MERGE_QUEUE_EVENT,
          REMOVED_FROM_MERGE_QUEUE_EVENT, PULL_REQUEST_COMMIT, HEAD_REF_FORCE_PUSHED_EVENT]) {
        nodes { __typename ... on RemovedFromMergeQueueEvent { reason beforeCommit { oid } } }
      }
    }
  }
}";

const ENQUEUE: &str = "mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}";

const MARK_READY: &str = "mutation MarkReady($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId }
}";

/// An operation's data, or GitHub's reason for declining it.
pub type Answer<T> = Result<T, String>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    pub review_decision: Option<String>,
    /// The only sign of a queue that classic branch protection demands.
    pub is_merge_queue_enabled: bool,
}

pub struct Graphql {
    root: Url,
    owner: String,
    name: String,
}

impl Graphql {
    pub fn new(api_root: &Url, hosted: &Hosted) -> Self {
        // Enterprise Server has `/api/graphql` beside `/api/v3`.
        let mut root = api_root.clone();
        let path = api_root.path().trim_end_matches('/');
        root.set_path(path.strip_suffix("/v3").unwrap_or(path));
        Self { root, owner: hosted.owner.clone(), name: hosted.name.clone() }
    }

    pub async fn standing(&self, api: &Api, number: u64) -> Result<Standing> {
        let pull = self.about_pull(api, STANDING, number).await?;
        Ok(serde_json::from_value(pull).unwrap_or_default())
    }

    /// The pull request's state, its place in the queue and the latest event that bears on it.
    pub async fn queue(&self, api: &Api, number: u64) -> Result<Value> {
        self.about_pull(api, QUEUE, number).await
    }

    pub async fn enqueue(&self, api: &Api, id: &str, head: &str) -> Result<Answer<()>> {
        Ok(self.run(api, ENQUEUE, json!({ "id": id, "head": head })).await?.map(drop))
    }

    pub async fn mark_ready(&self, api: &Api, id: &str) -> Result<Answer<()>> {
        Ok(self.run(api, MARK_READY, json!({ "id": id })).await?.map(drop))
    }

    /// Null from a server that cannot answer.
    async fn about_pull(&self, api: &Api, query: &str, number: u64) -> Result<Value> {
        let variables = json!({ "owner": self.owner, "name": self.name, "number": number });
        let data = self.run(api, query, variables).await?.unwrap_or_default();
        Ok(data["repository"]["pullRequest"].clone())
    }

    async fn run(&self, api: &Api, document: &str, variables: Value) -> Result<Answer<Value>> {
        let reply = api.send(Call::graphql(&self.root, document, variables)).await?;
        if !reply.is_success() {
            return Ok(Err(reply.summary()));
        }
        let body: Value = reply.json()?;
        let errors = reply.message();
        if errors.is_empty() {
            Ok(Ok(body["data"].clone()))
        } else if errors.contains("Something went wrong") || errors.contains("rate limit") {
            Err(ForgeError::transient(reply.summary()))
        } else {
            Ok(Err(errors))
        }
    }
}
