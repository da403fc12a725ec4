//! Running the project's own commands for a story, and getting a worktree ready for them.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::Story;
use crate::agent::TRANSCRIPT_FILE;
use crate::checkout::CARRIED;
use crate::engine::halt::{Condition, Halt};
use crate::engine::worktree::{Worktree, edited_by_user};
use crate::files::copy;
use crate::forge::excerpt::Excerpt;
use crate::git::ref_component;
use crate::process::{Flow, Job};
use crate::state::Activity;

/// The most that is kept on disk of one command's output.
const MAX_LOG_BYTES: usize = 16 << 20;

impl Story<'_> {
    /// Carries in what agents and hooks need, and runs setup, unless that is already done.
    pub async fn furnish(&self) -> Result<(), Halt> {
        if self.tree.furnished.get() {
            return Ok(());
        }
        let (record, file) = (self.record(), self.file());
        let untouched = record.work.step.is_none()
            && !record.timeline.iter().any(|span| matches!(span.activity, Activity::Agent(_)));
        let joins = !self.repo().is_ignored(&file).await?;
        self.tree.carry_in(self.run, joins.then_some(&file)).await?;
        if joins && record.dev_summary.is_none() {
            self.bring_story_file(&file, untouched).await?;
        }
        match self.set_up(&self.tree).await? {
            Ok(()) => {}
            Err(output) if untouched => {
                let remedy = "correct `setup_command`, or set it to \"\" for none";
                return Err(Condition::SetupFailed(self.subject()).remedy(remedy).evidence(output));
            }
            // The story's own changes may be the cause, and then an agent is the cure.
            Err(_) => {
                self.warn("setup_command failed; going on, since the story may have broken it");
            }
        }
        self.tree.furnished.set(true);
        Ok(())
    }

    /// Copies in the user's version of the story, at first and whenever they edit it before dev is
    /// done. Its ref tells the checkout's advance that this version is safe to replace.
    async fn bring_story_file(&self, file: &Path, untouched: bool) -> Result<(), Halt> {
        let (repo, only) = (self.repo(), [file.to_owned()]);
        let (theirs, ours) = (repo.top().join(file), self.tree.git.top().join(file));
        if !theirs.is_file() {
            return Ok(());
        }
        let carried = format!("{CARRIED}{}", ref_component(&self.key));
        let version = repo.store_file(file).await?;
        if !untouched && ours.exists() && repo.resolve(&carried).await?.as_ref() == Some(&version) {
            return Ok(());
        }
        // Unless the user has changed it, the base's copy is as new or newer.
        if !ours.exists()
            || !repo.changes(&only).await?.is_empty()
            || !edited_by_user(self.run, &only).await?.is_empty()
        {
            if !untouched {
                self.tree.save_changes(&self.key, "uncommitted").await?;
            }
            copy(&theirs.canonicalize()?, &ours)?;
        }
        Ok(repo.set_ref(&carried, &version).await?)
    }

    pub async fn set_up(&self, tree: &Worktree) -> Result<Result<(), String>, Halt> {
        let execute =
            async |command: &str| self.timed_command(Activity::Setup, command, tree).await;
        tree.set_up(self.run, &self.key, execute).await
    }

    /// As [`Self::command`], on the story's timeline and within the time allowed for CI.
    pub async fn timed_command(
        &self,
        activity: Activity,
        command: &str,
        tree: &Worktree,
    ) -> Result<Result<(), String>, Halt> {
        let stint = self.clock_in(activity);
        stint.announce(command.to_owned());
        let limit = self.run.workflow().ci_timeout;
        let outcome = self.command(activity, self.job(command, tree).timeout(limit)).await?;
        stint.finish(if outcome.is_ok() { "passed" } else { "failed" }.to_owned());
        Ok(outcome)
    }

    /// The code that such commands run was written by agents, so it gets no forge token.
    pub fn job(&self, command: &str, tree: &Worktree) -> Job {
        let env = self.run.office.world.env.without_forge_tokens().without_repository();
        let env =
            env.with("DEV_LOOP_STORY", &self.key).with("DEV_LOOP_SLOT", self.slot.to_string());
        Job::shell(command, &tree.project_dir, env)
    }

    /// Runs and logs a command. If it fails, returns the failing part of its output.
    pub async fn command(&self, activity: Activity, job: Job) -> Result<Result<(), String>, Halt> {
        let (office, home) = (self.run.office, &self.run.site.home);
        let folder = home.story_logs(&self.key).join(home.new_step_log(&self.key, activity)?);
        let mut log = BufWriter::new(File::create(folder.join(TRANSCRIPT_FILE))?);
        let (secrets, mut excerpt, mut logged) = (&office.herald.secrets, Excerpt::new(), 0);
        let mut redactor = secrets.line_by_line();
        let mut on_line = |_, line: &str| {
            let Some(line) = redactor.redact(line) else { return Flow::Continue };
            excerpt.push(&line);
            if logged < MAX_LOG_BYTES {
                logged += line.len() + 1;
                // Losing the log must not fail the command.
                let _ = writeln!(log, "{line}");
            }
            Flow::Continue
        };
        let exit = office.supervisor.run(job, &mut on_line).await?;
        if exit.success() {
            return Ok(Ok(()));
        }
        Ok(Err(office.herald.clean(format!("{}\n({exit})", excerpt.finish()).trim_start())))
    }
}
