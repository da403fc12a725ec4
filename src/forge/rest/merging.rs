//! When not to send a merge, and what a refused one means.

use std::time::Duration;

use crate::forge::{Merge, MergeOutcome, Pull, PullState, Readiness};

/// How long to wait, step by step, for a forge that works things out in the background.
pub const PAUSES: [Duration; 5] = [
    Duration::from_millis(100),
    Duration::from_millis(250),
    Duration::from_millis(650),
    Duration::from_secs(1),
    Duration::from_secs(2),
];

/// The outcome that the pull request's own state dictates, if it dictates one.
pub fn foregone(pull: &Pull, merge: &Merge) -> Option<MergeOutcome> {
    let refused = |why: &str| Some(MergeOutcome::Refused(format!("the pull request {why}")));
    match (pull.state, &pull.readiness) {
        (PullState::Closed, _) => refused("was closed"),
        _ if pull.base != merge.base => refused(&format!("no longer targets {}", merge.base)),
        _ if pull.head != merge.head => Some(MergeOutcome::HeadMoved),
        (PullState::Merged, _) => Some(MergeOutcome::Merged),
        _ if pull.draft => refused("is a draft"),
        (_, Readiness::Ready) => None,
        (_, Readiness::Computing) => {
            Some(MergeOutcome::TryAgain("the forge is still checking for conflicts".into()))
        }
        (_, Readiness::Behind) => Some(MergeOutcome::Behind),
        (_, Readiness::Conflict) => Some(MergeOutcome::Conflict),
        (_, Readiness::Blocked(why)) => Some(MergeOutcome::NeedsApproval(why.clone())),
    }
}

/// Reads a refusal that the pull request's state does not explain. One status covers them all, so
/// there is only the wording to go by.
pub fn refusal(message: String) -> MergeOutcome {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if says(&["head branch was modified", "head out of date"]) {
        MergeOutcome::HeadMoved
    } else if says(&["try again", "base branch was modified", "push out of date", "in progress"]) {
        MergeOutcome::TryAgain(message)
    } else if says(&["approv", "review", "requested changes", "conversation"]) {
        MergeOutcome::NeedsApproval(message)
    } else if says(&["behind", "out of date", "not up to date"]) {
        MergeOutcome::Behind
    } else if says(&["conflict", "can't be rebased"]) {
        MergeOutcome::Conflict
    } else if says(&["status check"]) {
        MergeOutcome::TryAgain(message)
    } else {
        MergeOutcome::Refused(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_told_apart_by_their_wording() {
        for (message, expected) in [
            ("Head branch was modified. Review and try the merge again.", "HeadMoved"),
            ("Base branch was modified. Review and try the merge again.", "TryAgain"),
            ("Please try again later", "TryAgain"),
            (
                "At least 1 approving review is required by reviewers with write access.",
                "NeedsApproval",
            ),
            ("not allowed to merge [reason: The head branch is behind the base branch]", "Behind"),
            ("Required status check \"test\" is expected.", "TryAgain"),
            ("This branch can't be rebased", "Conflict"),
            ("Squash merges are not allowed on this repository.", "Refused"),
        ] {
            let outcome = format!("{:?}", refusal(message.into()));
            assert!(outcome.starts_with(expected), "{message}: {outcome}");
        }
    }
}
