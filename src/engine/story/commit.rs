//! Turning an agent's finished work into a commit that the project's hooks and checks accept.

use std::path::PathBuf;

use super::Story;
use crate::agent::prompt::Brief;
use crate::engine::halt::{Condition, Halt};
use crate::engine::message;
use crate::settings::Role;
use crate::state::{Activity, FilesChanged, Record, StoryStatus};

/// How often an agent may try to satisfy the hooks and `verify_command`, for one change.
const VERIFY_FIXES: u32 = 2;

impl Story<'_> {
    /// Closes the open step, records `outcome`, and commits the work with `message`.
    pub async fn commit_work(
        &self,
        message: String,
        outcome: impl FnOnce(&mut Record),
    ) -> Result<(), Halt> {
        self.update(|record| {
            outcome(record);
            record.work.step = None;
            record.work.uncommitted = Some(message);
        })?;
        self.settle().await
    }

    /// Commits and verifies whatever work is on record as uncommitted.
    pub async fn settle(&self) -> Result<(), Halt> {
        while let Some(message) = self.record().work.uncommitted {
            self.furnish().await?;
            let (gate, output) = match self.commit(&message).await? {
                Err(output) => ("a git hook refused the commit", output),
                Ok(()) => match self.verify().await? {
                    Err(output) => ("verify_command failed", output),
                    Ok(()) => break,
                },
            };
            self.fix_verification(gate, output).await?;
        }
        self.update(|record| {
            if record.work.uncommitted.take().is_some() {
                record.work.verify_fixes = 0;
                record.work.step.take_if(|step| step.role == Role::VerifyFix);
                record.reach(StoryStatus::DevDone);
            }
        })
    }

    async fn commit(&self, message: &str) -> Result<Result<(), String>, Halt> {
        let staged = self.tree.stage(&self.head()).await?;
        self.require_code(&staged)?;
        self.require_clean_submodules().await?;
        if !staged.is_empty() {
            if let Err(output) = self.tree.git.commit(message).await? {
                return Ok(Err(self.run.office.herald.clean(&output)));
            }
            self.record_commit(self.tree.git.head().await?).await?;
        }
        Ok(Ok(()))
    }

    /// Commits the worktree with no hooks or checks. The story's next commit passes through both.
    pub async fn commit_as_is(&self, message: &str) -> Result<(), Halt> {
        let head = self.head();
        if self.tree.stage(&head).await?.is_empty() {
            return Ok(());
        }
        let tree = self.tree.git.staged_tree().await?;
        let commit = self.repo().commit_tree(&tree, &[&head], message).await?;
        self.tree.git.reattach(&self.branch(), &commit).await?;
        self.record_commit(commit).await
    }

    async fn record_commit(&self, head: String) -> Result<(), Halt> {
        let files = self.files_between(&self.base_commit(), &head).await?;
        self.update(|record| {
            (record.commit, record.files_changed) = (Some(head), files);
            record.work.revision += 1;
        })
    }

    /// Also drops what is left over, such as an edit of the sprint file or a test's output.
    async fn verify(&self) -> Result<Result<(), String>, Halt> {
        let command = &self.run.workflow().verify_command;
        let mut outcome = Ok(());
        if !command.is_empty() {
            outcome = self.timed_command(Activity::Verify, command, &self.tree).await?;
        }
        if !self.tree.edits().await?.is_empty() {
            self.reset_worktree().await?;
        }
        Ok(outcome)
    }

    async fn fix_verification(&self, gate: &str, output: String) -> Result<(), Halt> {
        if self.record().work.verify_fixes >= VERIFY_FIXES {
            self.update(|record| record.work.verify_fixes = 0)?;
            let cause = format!("{gate}, after {VERIFY_FIXES} fixes");
            let halt =
                self.failure(Role::VerifyFix, cause).remedy("fix it in the story's worktree");
            return Err(halt.evidence(output));
        }
        let fix = self.ask_for_work(&Brief::VerifyFix { gate: gate.to_owned(), output }).await?;
        self.update(|record| {
            record.work.step = None;
            record.work.verify_fixes += 1;
            // A commit that a hook refused has yet to be made, under its own message.
            if record.commit != record.work.base_commit {
                record.work.uncommitted =
                    Some(message::fix(record, "pass the project's checks", &fix.summary));
            }
        })
    }

    /// Whatever the dev agent says, it has done nothing if only planning files changed.
    fn require_code(&self, staged: &[PathBuf]) -> Result<(), Halt> {
        let record = self.record();
        let (project, story_file) = (&self.run.office.world.project, self.file());
        let is_code = |path: PathBuf| {
            let in_project = path.strip_prefix(self.repo().prefix());
            path != story_file && !in_project.is_ok_and(|path| project.is_planning_file(path))
        };
        let committed = record.files_changed.paths().iter().map(PathBuf::from);
        if record.status != StoryStatus::DevInProgress
            || committed.chain(staged.to_vec()).any(is_code)
        {
            return Ok(());
        }
        self.update(|record| (record.dev_summary, record.work.uncommitted) = (None, None))?;
        let cause = "the agent changed nothing outside the planning files".to_owned();
        let remedy = format!(
            "make the story clearer, or set it aside with `bmad-dev-loop skip {}`",
            self.key
        );
        let halt = Condition::DevFailed(self.key.clone(), cause).remedy(remedy);
        Err(halt.evidence(record.dev_summary.unwrap_or_default()))
    }

    /// Edits inside a submodule cannot be staged, so the story would ship without them.
    async fn require_clean_submodules(&self) -> Result<(), Halt> {
        let git = &self.tree.git;
        let Some(submodule) = git.dirty_submodule().await? else { return Ok(()) };
        let cause = format!("there are changes inside the submodule {}", submodule.display());
        let remedy = "commit and push them in the submodule, or undo them";
        Err(self.failure(Role::VerifyFix, cause).remedy(remedy))
    }

    /// Makes the worktree the recorded commit again. Returns the ref that holds what was dropped.
    pub async fn reset_worktree(&self) -> Result<Option<String>, Halt> {
        self.tree.move_to(&self.key, Some(&self.branch()), &self.head(), || Ok(())).await
    }

    /// Makes `commit` the branch's tip, in the record and in the worktree.
    pub async fn move_to(
        &self,
        commit: &str,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), Halt> {
        let record = || {
            self.update(|record| {
                change(record);
                record.commit = Some(commit.to_owned());
                // A step that was under way began from files that are now gone.
                record.work.step = None;
            })
        };
        self.tree.move_to(&self.key, Some(&self.branch()), commit, record).await.map(drop)
    }

    /// As [`Self::move_to`], for a commit that holds no new work and so inherits the review.
    pub async fn move_to_equivalent(
        &self,
        commit: &str,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), Halt> {
        self.move_to(commit, |record| {
            let same_base = record.work.base_commit.clone();
            let was_reviewed = record.work.reviewed_commit == record.commit;
            change(record);
            if was_reviewed {
                record.work.reviewed_commit = Some(commit.to_owned());
            } else if record.work.base_commit != same_base {
                record.work.reviewed_commit = None;
            }
        })
        .await
    }

    /// What the story changes, apart from the sprint file, which is the loop's doing.
    pub async fn files_between(&self, base: &str, head: &str) -> Result<FilesChanged, Halt> {
        let changed = self.repo().changed_paths(base, head).await?.into_iter();
        let changed = changed.filter(|path| *path != self.run.board());
        Ok(FilesChanged::Paths(changed.map(|path| path.display().to_string()).collect()))
    }
}
