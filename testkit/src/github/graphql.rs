//! GraphQL, answered by recognising the field that is asked for.

use serde_json::{Value, json};

use super::state::{Place, State};

pub(super) fn answer(state: &mut State, request: &Value) -> Value {
    match data(state, request["query"].as_str().unwrap_or_default(), &request["variables"]) {
        Ok(data) => json!({ "data": data }),
        Err(message) => json!({ "data": null, "errors": [{ "message": message }] }),
    }
}

fn data(state: &mut State, query: &str, variables: &Value) -> Result<Value, String> {
    let by_id = || variables["id"].as_str()?.strip_prefix("PR_")?.parse().ok();
    let number = variables["number"].as_u64().or_else(by_id);
    let index = number.and_then(|n| state.index(n)).ok_or("Could not resolve to a PullRequest")?;

    if query.contains("markPullRequestReadyForReview") {
        state.pulls[index].record.draft = false;
        return Ok(json!({ "markPullRequestReadyForReview": { "clientMutationId": null } }));
    }
    let pull = &state.pulls[index];
    let queued = matches!(pull.queue, Place::Queued { .. });
    if query.contains("enqueuePullRequest") {
        if queued {
            return Err("Pull request is already in the queue".into());
        }
        state.enqueue(index, variables["head"].as_str()).map_err(|(_, why)| why)?;
        return Ok(json!({ "enqueuePullRequest": { "clientMutationId": null } }));
    }

    let latest_event = match &pull.queue {
        Place::Outside => json!({ "__typename": "PullRequestCommit" }),
        Place::Queued { .. } => json!({ "__typename": "AddedToMergeQueueEvent" }),
        Place::Removed { reason, group } => json!({
            "__typename": "RemovedFromMergeQueueEvent",
            "reason": reason,
            "beforeCommit": group.as_ref().map(|oid| json!({ "oid": oid })),
        }),
    };
    let ended = if pull.record.merged { "MERGED" } else { "CLOSED" };
    let mut fields = json!({
        "state": if pull.record.open { "OPEN" } else { ended },
        "reviewDecision": state.review_decision(index),
        "isMergeQueueEnabled": state.config.merge_queue,
        "isInMergeQueue": queued,
        "timelineItems": { "nodes": [latest_event] },
    });
    fields.as_object_mut().unwrap().retain(|field, _| query.contains(field.as_str()));
    Ok(json!({ "repository": { "pullRequest": fields } }))
}
