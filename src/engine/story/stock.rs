//! Taking stock before any phase: starting a story's branch, or finding out what has become of it.

use super::Story;
use crate::engine::halt::{Condition, Halt};
use crate::engine::message;
use crate::forge::{Pull, PullState};
use crate::project::board;
use crate::settings::Role;
use crate::state::{Record, StoryStatus};

impl Story<'_> {
    /// Gets the branch and the worktree ready for the phases. Returns `false` if the story turns
    /// out to need none of them.
    pub async fn take_stock(&self) -> Result<bool, Halt> {
        self.tree.git.clear_own_locks(Some(&self.branch()));
        if self.record().work.base_commit.is_none() {
            return self.begin().await;
        }
        let base = self.fetch().await?;
        if self.record().pr_number.is_none() && self.is_done_on_base().await {
            return Ok(false);
        }
        self.claim_branch().await?;
        self.resume(&base).await?;
        Ok(true)
    }

    async fn begin(&self) -> Result<bool, Halt> {
        let record = self.record();
        let mut pull = None;
        if let Some(number) = record.pr_number {
            let found = self.forge(async |forge| forge.pull(number).await).await?;
            match found.state {
                PullState::Merged => return Ok(false),
                PullState::Closed => return Err(self.pull_closed()),
                PullState::Open => {
                    self.pencil_in(|record| record.branch = Some(found.branch.clone()));
                }
            }
            pull = Some(found);
        }
        let foundation = self.foundation().await?;
        let upstream = &self.run.site.upstream;
        let base = upstream.base_ref();
        if pull.is_none() && self.is_done_on_base().await {
            return Ok(false);
        }
        let local = self.claim_branch().await?;
        let published = upstream.tip(&self.branch()).await?.filter(|_| upstream.remote().is_some());
        for (what, tip) in [("replaced", &local), ("replaced-remote", &published)] {
            if let Some(tip) = tip {
                self.repo().save(&self.key, what, tip).await?;
            }
        }

        // The prompt version leaves its work on a branch, with little or nothing on record.
        let was_developed = record.status >= StoryStatus::DevDone || pull.is_some();
        let mut earlier = published.clone().or(local).filter(|_| was_developed);
        if let Some(tip) = published.as_ref().filter(|_| !was_developed) {
            earlier = self.work_of_another_clone(tip, &base).await?;
        }
        match earlier {
            Some(tip) if !self.repo().is_ancestor(&tip, &base).await? => {
                self.take_over(&tip, &base, pull, published).await?;
            }
            _ => {
                if was_developed {
                    self.warn("no branch holds the work on record, so dev starts again");
                }
                let commit = foundation.commit;
                self.move_to(&commit, |record| {
                    (record.status, record.dev_summary) = (StoryStatus::DevInProgress, None);
                    record.files_changed = Default::default();
                    (record.work.base_commit, record.work.built_on) =
                        (Some(commit.clone()), foundation.built_on);
                    record.work.pushed_commit = published;
                })
                .await?;
            }
        }
        Ok(true)
    }

    /// Decides about a published branch that this run did not push. `None`: it may be replaced.
    async fn work_of_another_clone(&self, tip: &str, base: &str) -> Result<Option<String>, Halt> {
        let (upstream, branch) = (&self.run.site.upstream, self.branch());
        let ours = upstream.last_pushed(&branch).await?.as_deref() == Some(tip);
        if ours || self.repo().is_ancestor(tip, base).await? {
            return Ok(None);
        }
        let pull = self.forge(async |forge| forge.find_pull(&branch, &upstream.base).await).await?;
        let by_the_loop =
            self.repo().find_commit(base, tip, &message::story_trailer(&self.key)).await?;
        if by_the_loop.is_some() && pull.is_none_or(|pull| pull.state == PullState::Open) {
            return Ok(Some(tip.to_owned()));
        }
        let cause = format!("the remote branch {branch} holds commits that are not this run's");
        let remedy = "delete or rename that branch, or choose another `branch_prefix`";
        Err(Condition::PushFailed(self.subject(), cause).remedy(remedy))
    }

    async fn take_over(
        &self,
        tip: &str,
        base: &str,
        pull: Option<Pull>,
        published: Option<String>,
    ) -> Result<(), Halt> {
        self.notice(format!("taking over the work on {}", self.branch()));
        let record = self.record();
        let same_commit =
            record.commit.is_some_and(|commit| commit.len() >= 7 && tip.starts_with(&commit));
        let approved = same_commit && record.high_count == Some(0);
        let commits = self.repo().commits(base, tip, &[]).await?;
        let summary = commits.first().map(|commit| message::body(&commit.message));
        self.adopt(tip, base, |record| {
            record.dev_summary = Some(summary.unwrap_or_default());
            record.work.reviewed_commit = approved.then(|| tip.to_owned());
            record.work.pushed_commit = published;
            record.pr_url = pull.map(|pull| pull.url);
            record.reach(StoryStatus::DevDone);
        })
        .await
    }

    /// Makes someone else's commit the story's tip. Whatever is new in it will be reviewed.
    pub async fn adopt(
        &self,
        tip: &str,
        base: &str,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), Halt> {
        let adoption = self.adoption(tip, base).await?;
        self.move_to(tip, |record| {
            adoption(record);
            change(record);
        })
        .await
    }

    async fn adoption(&self, tip: &str, base: &str) -> Result<impl FnOnce(&mut Record), Halt> {
        let repo = self.repo();
        let fork = repo.merge_base(base, tip).await?;
        // The recorded base still stands unless the branch has been rebased or merged since.
        let stands = match &self.record().work.base_commit {
            Some(old) => repo.is_ancestor(old, tip).await? && repo.is_ancestor(&fork, old).await?,
            None => false,
        };
        let fork = if stands { self.base_commit() } else { fork };
        let (files, tip) = (self.files_between(&fork, tip).await?, tip.to_owned());
        Ok(move |record: &mut Record| {
            (record.commit, record.files_changed) = (Some(tip), files);
            record.work.revision += 1;
            if !stands {
                (record.work.base_commit, record.work.reviewed_commit) = (Some(fork), None);
                record.work.built_on.clear();
            }
        })
    }

    /// Finds the worktree as a crash, a HALT or a person's own fix has left it.
    async fn resume(&self, base: &str) -> Result<(), Halt> {
        let (git, branch) = (&self.tree.git, self.branch());
        let tip = async || Ok::<_, Halt>(self.repo().branch(&branch).await?.map(|(tip, _)| tip));
        if self.tree.was_moving() {
            return self.move_to(&self.head(), |_| ()).await;
        }
        if self.tree.is_empty() {
            // Its uncommitted work went with the old worktree.
            let tip = tip().await?;
            self.move_to(&self.head(), |_| ()).await?;
            return match tip.filter(|tip| *tip != self.head()) {
                Some(tip) => self.adopt(&tip, base, |_| ()).await,
                None => Ok(()),
            };
        }
        self.rein_in().await?;
        if git.is_mid_operation() {
            let cause = format!("a rebase or merge is half done in {}", git.top().display());
            return Err(Condition::Git(cause).remedy("finish it or abort it"));
        }
        // Read only now, since reining in takes an agent's own commits off the branch.
        let tip = tip().await?.unwrap_or_else(|| self.head());
        let position = git.position().await?;
        if !position.is(&branch, &tip) {
            if let Some(elsewhere) = position.commit.filter(|commit| *commit != tip) {
                git.save(&self.key, "off-the-branch", &elsewhere).await?;
            }
            self.tree.move_to(&self.key, Some(&branch), &tip, || Ok(())).await?;
            self.update(|record| record.work.step = None)?;
        }

        let record = self.record();
        let is_moved = tip != self.head();
        // An unfinished step's files are its agent's to go on with.
        let agent_continues = record.dev_summary.is_none()
            || !record.work.conflicts.is_empty()
            || record.work.step.is_some_and(|step| step.role != Role::Review);
        let is_edited = !agent_continues && !self.tree.edits().await?.is_empty();
        if is_moved {
            let adoption = self.adoption(&tip, base).await?;
            self.pencil_in(adoption);
        }
        if (is_moved || is_edited) && !agent_continues && record.work.uncommitted.is_none() {
            self.notice("found changes in the worktree, which will be reviewed");
            self.update(|record| {
                record.work.step = None;
                record.work.uncommitted =
                    Some(message::fix(record, "changes made while halted", ""));
            })?;
        }
        Ok(())
    }

    /// Frees the branch from any other worktree of ours, and returns its tip if it exists.
    async fn claim_branch(&self) -> Result<Option<String>, Halt> {
        let branch = self.branch();
        if !self.repo().is_branch_name(&branch).await? || branch == self.run.site.upstream.base {
            let cause = format!("`{branch}` cannot be a story's branch");
            return Err(Condition::Git(cause).remedy("choose another `branch_prefix`"));
        }
        let Some((tip, place)) = self.repo().branch(&branch).await? else { return Ok(None) };
        // A working tree that has been deleted or moved holds nothing.
        if let Some(place) = place.filter(|place| place != self.tree.git.top())
            && let Ok(other) = self.repo().at(&place).await
        {
            if place.parent() != self.tree.git.top().parent() {
                let cause = format!("{branch} is checked out in {}", place.display());
                return Err(Condition::Git(cause).remedy("switch to another branch there"));
            }
            other.set_ref("HEAD", &tip).await?;
        }
        Ok(Some(tip))
    }

    /// `done` on the base outranks the user's copy of the sprint file.
    async fn is_done_on_base(&self) -> bool {
        let status = board::status_of(&self.run.board_on_base().await, &self.record().row);
        matches!(status, Ok(Some(board::Status::Done)))
    }

    pub fn pull_closed(&self) -> Halt {
        let remedy =
            format!("reopen it, or set the story aside with `bmad-dev-loop skip {}`", self.key);
        Condition::PullClosed(self.subject()).remedy(remedy)
    }
}
