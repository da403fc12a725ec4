//! Remembers a merge that was refused for want of approval, where the pull request cannot show it.
//!
//! Gitea's pull requests say nothing about approvals, and under a merge queue GitHub's can read as
//! blocked either way. So the refusal stands until the head or the reviews change.

use std::cell::RefCell;

use super::reviews::{self, Review};
use crate::forge::http::Api;
use crate::forge::{Merge, MergeOutcome, Pull, PullState, Readiness, Result};

#[derive(Default)]
pub struct Hold(RefCell<Option<Refusal>>);

#[derive(Clone)]
struct Refusal {
    number: u64,
    head: String,
    reviews: Vec<Review>,
    cause: String,
}

impl Hold {
    /// Makes an attempt to merge, and notes a refusal.
    pub async fn watch(
        &self,
        api: &Api,
        merge: &Merge,
        attempt: impl Future<Output = Result<MergeOutcome>>,
    ) -> Result<MergeOutcome> {
        self.0.take();
        // Read first, so that an approval given during the attempt counts as a change.
        let reviews = reviews::all(api, merge.number).await?;
        let outcome = attempt.await?;
        if let MergeOutcome::NeedsApproval(cause) = &outcome {
            let (number, head, cause) = (merge.number, merge.head.clone(), cause.clone());
            self.0.replace(Some(Refusal { number, head, reviews, cause }));
        }
        Ok(outcome)
    }

    /// Shows a refusal that still stands as a block.
    pub async fn apply(&self, api: &Api, mut pull: Pull) -> Result<Pull> {
        let refusal = self.0.borrow().clone();
        if let Some(Refusal { number, head, reviews, cause }) = refusal
            && (number, &head) == (pull.number, &pull.head)
            && (pull.state, &pull.readiness) == (PullState::Open, &Readiness::Ready)
            && reviews::all(api, number).await? == reviews
        {
            pull.readiness = Readiness::Blocked(cause);
        }
        Ok(pull)
    }
}
