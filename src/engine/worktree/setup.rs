//! Running `setup_command` in a worktree when it is due.

use std::fs;
use std::path::{Path, PathBuf};

use super::Worktree;
use crate::engine::halt::Halt;
use crate::engine::run::Run;
use crate::files::remove_if_present;
use crate::project::setup;

const LAST_SETUP: &str = "dev-loop-setup";

/// The command that a `setup_command` setting means in a project folder, and its lockfiles if `auto`.
pub fn setup_for(setting: &str, project_dir: &Path) -> Option<(String, Vec<PathBuf>)> {
    match setting.trim() {
        "" => None,
        "auto" => setup::detect(project_dir).map(|found| (found.command, found.lockfiles)),
        command => Some((command.to_owned(), Vec::new())),
    }
}

impl Worktree {
    /// `auto` runs when a lockfile has changed, and any other command once for each `occasion`.
    /// `execute` returns the output of a command that fails, and so does this.
    pub async fn set_up(
        &self,
        run: &Run<'_>,
        occasion: &str,
        execute: impl AsyncFnOnce(&str) -> Result<Result<(), String>, Halt>,
    ) -> Result<Result<(), String>, Halt> {
        let Some((command, lockfiles)) =
            setup_for(&run.workflow().setup_command, &self.project_dir)
        else {
            return Ok(Ok(()));
        };
        let mut input = if lockfiles.is_empty() { occasion.to_owned() } else { String::new() };
        for lockfile in lockfiles {
            input += &self.git.digest(fs::read(self.project_dir.join(lockfile))?).await?;
        }
        let fingerprint = format!("{input} {command}");
        if fs::read_to_string(self.private(LAST_SETUP)).is_ok_and(|last| last == fingerprint) {
            return Ok(Ok(()));
        }
        remove_if_present(&self.private(LAST_SETUP))?;

        let (before, folders_before) =
            (self.git.changes(&[]).await?, self.git.untracked_roots().await?);
        let outcome = execute(&command).await?;
        // Whatever setup leaves behind is not the story's work.
        let mut generated = self.git.untracked_roots().await?;
        generated.retain(|path| !folders_before.contains(path));
        self.hide(run, generated).await?;
        let changes = self.git.changes(&[]).await?.into_iter();
        let touched = changes.filter(|change| !change.untracked && !before.contains(change));
        let touched: Vec<PathBuf> = touched.map(|change| change.path).collect();
        if !touched.is_empty() {
            self.git.restore_from("HEAD", &touched).await?;
        }
        if outcome.is_ok() {
            fs::write(self.private(LAST_SETUP), fingerprint)?;
        }
        Ok(outcome)
    }
}
