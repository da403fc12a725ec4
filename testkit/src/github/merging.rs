//! Branch protection, merges and the merge queue.

use super::ci::Push;
use super::person::MAINTAINER;
use super::state::{MergeRecord, Place, State};
use super::{Outcome, PullRecord};

/// A request to merge.
pub(super) struct Wish<'a> {
    pub sha: Option<&'a str>,
    pub method: &'a str,
    pub message: Option<String>,
    pub by: &'a str,
    pub admin: bool,
}

/// The status and message with which `PUT merge` refuses.
pub(super) type Refusal = (u16, String);

const HEAD_MOVED: &str = "Head branch was modified. Review and try the merge again.";

impl State {
    pub fn review_decision(&self, index: usize) -> Option<&'static str> {
        let mut reviews = self.pulls[index].reviews.iter().rev();
        let latest =
            reviews.find(|review| review.author == MAINTAINER && review.state != "COMMENTED");
        (self.config.approvals > 0).then_some(match latest.map(|review| review.state) {
            Some("CHANGES_REQUESTED") => "CHANGES_REQUESTED",
            Some("APPROVED") if self.config.approvals == 1 => "APPROVED",
            _ => "REVIEW_REQUIRED",
        })
    }

    /// The first rule about reviews or checks that the pull request does not meet.
    fn unmet_rule(&self, index: usize) -> Option<String> {
        if self.review_decision(index).is_some_and(|decision| decision != "APPROVED") {
            let count = self.config.approvals;
            return Some(format!("At least {count} approving review is required."));
        }
        let jobs = self.ci.visible(&self.pulls[index].record.head, self.now);
        let met =
            |name: &&String| jobs.iter().any(|job| job.job.name == **name && job.is_fine(self.now));
        let unmet = self.config.required_checks.iter().find(|name| !met(name))?;
        Some(format!("Required status check \"{unmet}\" is expected."))
    }

    pub fn mergeable_state(&mut self, index: usize) -> &'static str {
        let PullRecord { head, base, open, draft, .. } = self.pulls[index].record.clone();
        if !open {
            return "unknown";
        }
        let fit = self.fit(&head, &base);
        if fit.conflict {
            "dirty"
        } else if draft {
            "draft"
        } else if fit.behind && self.config.strict {
            "behind"
        } else if self.config.merge_queue || self.unmet_rule(index).is_some() {
            "blocked"
        } else if self.ci.visible(&head, self.now).iter().all(|job| job.is_fine(self.now)) {
            "clean"
        } else {
            "unstable"
        }
    }

    fn check_state(&self, index: usize, sha: Option<&str>) -> Result<(), Refusal> {
        let pull = &self.pulls[index].record;
        if !pull.open {
            Err((405, "Pull Request is not mergeable".into()))
        } else if pull.draft {
            Err((405, "Pull Request is still a draft".into()))
        } else if sha.is_some_and(|sha| sha != pull.head) {
            Err((409, HEAD_MOVED.into()))
        } else {
            Ok(())
        }
    }

    /// Merges at once, and gives the base's new commit.
    pub fn merge(&mut self, index: usize, wish: &Wish) -> Result<String, Refusal> {
        self.check_state(index, wish.sha)?;
        if !self.config.methods.contains(&wish.method) {
            return Err((
                405,
                format!("{} merges are not allowed on this repository.", wish.method),
            ));
        }
        let broken = match self.mergeable_state(index) {
            "behind" => Some("The head branch is not up to date with the base branch.".to_owned()),
            "blocked" => self
                .unmet_rule(index)
                .or(Some("Changes must be made through the merge queue".into())),
            _ => None,
        };
        if let Some(rule) = broken.clone().filter(|_| !wish.admin) {
            return Err((405, rule));
        }
        let (base, commit) = self.trial_merge(index, wish.method, wish.message.clone())?;
        if !self.land(index, &base, &commit, (wish.method, wish.by, broken.is_some())) {
            return Err((405, "Base branch was modified. Review and try the merge again.".into()));
        }
        Ok(commit)
    }

    pub fn enqueue(&mut self, index: usize, sha: Option<&str>) -> Result<(), Refusal> {
        self.check_state(index, sha)?;
        if !self.config.merge_queue {
            return Err((405, "No merge queue found for this branch.".into()));
        }
        if let Some(rule) = self.unmet_rule(index) {
            return Err((405, rule));
        }
        let (base, group) = self.trial_merge(index, "squash", None)?;
        let push = self.push(group.clone(), &self.pulls[index].record.branch);
        self.run_ci(&Push { merge_group: true, ..push }, self.now);
        self.pulls[index].queue = Place::Queued { group, base };
        Ok(())
    }

    pub fn move_queue(&mut self, index: usize) {
        let Place::Queued { group, base } = self.pulls[index].queue.clone() else { return };
        let (jobs, now) = (self.ci.all(&group), self.now);
        let reason = if jobs.iter().any(|job| job.outcome(now).is_some() && !job.is_fine(now)) {
            "failed_checks"
        } else if !jobs.iter().all(|job| job.is_fine(now)) {
            return;
        } else if self.land(index, &base, &group, ("squash", "queue", false)) {
            "merged"
        } else if self.enqueue(index, None).is_ok() {
            return;
        } else {
            "merge_conflict"
        };
        let group = Some(group).filter(|_| reason != "merge_conflict");
        self.pulls[index].queue = Place::Removed { reason, group };
    }

    /// The base's tip, and the commit that a merge would put on it.
    fn trial_merge(
        &self,
        index: usize,
        method: &str,
        message: Option<String>,
    ) -> Result<(String, String), Refusal> {
        let pull = &self.pulls[index].record;
        let base = self.bare.tip(&pull.base).expect("the base should exist");
        let message = message.unwrap_or_else(|| format!("{} (#{})", pull.title, pull.number));
        match self.bare.merge(method, &base, &pull.head, &message) {
            Some(commit) => Ok((base, commit)),
            None if method == "rebase" => Err((405, "This branch can't be rebased".into())),
            None => Err((405, "Pull Request has merge conflicts".into())),
        }
    }

    /// Moves the base, unless someone else just did, and records the merge.
    fn land(&mut self, index: usize, base: &str, commit: &str, how: (&str, &str, bool)) -> bool {
        let (pull, (method, by, bypassed)) = (&mut self.pulls[index].record, how);
        if !self.bare.advance(&pull.base, base, commit) {
            return false;
        }
        (pull.open, pull.merged) = (false, true);
        if self.config.delete_branch_on_merge {
            self.bare.delete(&pull.branch);
        }
        let jobs = self.ci.all(&pull.head);
        self.merges.push(MergeRecord {
            number: pull.number,
            branch: pull.branch.clone(),
            head: pull.head.clone(),
            commit: commit.to_owned(),
            method: method.to_owned(),
            by: by.to_owned(),
            green: jobs.iter().all(|job| job.is_fine(self.now))
                && jobs.iter().any(|job| job.job.outcome == Outcome::Pass),
            bypassed,
        });
        true
    }
}
