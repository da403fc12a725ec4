//! Follows a pull request through the merge queue.

use super::Github;
use crate::forge::{CheckState, Queue, Result};
use crate::text;

impl Github {
    pub(super) async fn follow_queue(&self, number: u64) -> Result<Queue> {
        let pull = self.graphql.queue(&self.api, number).await?;
        if pull["state"] != "OPEN" {
            return Ok(Queue::Absent);
        }
        if pull["isInMergeQueue"] == true {
            return Ok(Queue::Waiting);
        }
        // Pushes are among the events asked for, so an earlier head's ejection is not the latest.
        let event = &pull["timelineItems"]["nodes"][0];
        let reason = event["reason"].as_str().unwrap_or("no reason given");
        match event["__typename"].as_str() {
            Some("AddedToMergeQueueEvent") => return Ok(Queue::Waiting),
            // A merge leaves the queue too, a moment before the pull request shows it.
            Some("RemovedFromMergeQueueEvent") if reason.eq_ignore_ascii_case("merged") => {
                return Ok(Queue::Waiting);
            }
            Some("RemovedFromMergeQueueEvent") => {}
            _ => return Ok(Queue::Absent),
        }

        // The checks that failed are on the merge group's commit, not on the head.
        let mut failed = match event["beforeCommit"]["oid"].as_str() {
            Some(group) => self.read_checks(group).await?,
            None => Vec::new(),
        };
        failed.retain(|check| check.state.is_obstacle() && check.state != CheckState::Pending);
        Ok(Queue::Ejected { reason: text::line(&reason.replace('_', " "), 200), failed })
    }
}
