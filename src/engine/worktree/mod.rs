//! A worktree that the loop owns: outside the checkout, and reused so that build caches stay warm.

mod guard;
mod luggage;
mod setup;

use std::cell::Cell;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub use self::guard::only_committed;
pub use self::luggage::edited_by_user;
pub use self::setup::setup_for;
use super::halt::Halt;
use super::run::Run;
use crate::git::{Repo, ref_component};
use crate::state::{Home, State};

/// The worktree of `ci_command`. One story is in CI at a time, so it serves them all.
pub const FOR_CI: &str = "ci";
/// Exists while the files are between two commits, and so are nobody's work.
const MOVING: &str = "dev-loop-moving";

pub struct Worktree {
    pub git: Repo,
    /// The project's folder within the worktree.
    pub project_dir: PathBuf,
    /// Whether uncommitted files have been carried in, and setup has run, since the last move.
    pub furnished: Cell<bool>,
}

/// The folder for a project's worktrees: its name for people, and a digest of where it is. While
/// a story holds a worktree the folder stays the same, even under another `HOME`, as from cron.
pub async fn folder_for(repo: &Repo, all_worktrees: &Path, state: &State) -> Result<PathBuf, Halt> {
    let place = repo.top().join(repo.prefix());
    let digest = repo.digest(place.as_os_str().as_encoded_bytes()).await?;
    let name = ref_component(&place.file_name().unwrap_or_default().to_string_lossy());
    let name = format!("{name}-{digest:.8}");

    let note = Home::new(repo.common_dir(), repo.prefix()).dir().join("worktrees");
    let is_held = state.stories.iter().any(|story| story.work.worktree.is_some());
    match fs::read(&note).map(|path| PathBuf::from(OsString::from_vec(path))) {
        Ok(last) if is_held && last.ends_with(&name) && last.is_dir() => Ok(last),
        _ => {
            let folder = all_worktrees.join(name);
            fs::write(note, folder.as_os_str().as_encoded_bytes())?;
            Ok(folder)
        }
    }
}

/// Makes the run's worktrees while nothing else is going on. Git does not wait for the lock on its
/// configuration, and any command that lists worktrees fails on one that is half made.
pub async fn make_all(run: &Run<'_>, stories: usize) -> Result<(), Halt> {
    let slots = (1..=stories.min(run.workflow().jobs)).map(|slot| slot.to_string());
    let has_own_check = stories > 0 && run.workflow().has_ci_command();
    for name in slots.chain(has_own_check.then(|| FOR_CI.to_owned())) {
        Worktree::open(run, &name).await?;
    }
    Ok(())
}

impl Worktree {
    /// Opens the worktree called `name`, making it if need be. A new one is empty until moved.
    pub async fn open(run: &Run<'_>, name: &str) -> Result<Self, Halt> {
        let dir = run.worktrees.join(name);
        let worktree = match Self::existing(&run.site.repo, &dir).await {
            Some(worktree) => worktree,
            None => Self::make(run, &dir).await?,
        };
        worktree.git.clear_own_locks(None);
        worktree.allow_pushes()?;
        worktree.configure().await?;
        Ok(worktree)
    }

    async fn make(run: &Run<'_>, dir: &Path) -> Result<Self, Halt> {
        if dir.exists() {
            let aside = dir.with_extension(format!("orphaned-{}", run.now().as_second()));
            fs::rename(dir, &aside)?;
            let text = format!("moved a worktree that git no longer knows to {}", aside.display());
            run.office.herald.warn(None, text);
        }
        fs::create_dir_all(&run.worktrees)?;
        let repo = &run.site.repo;
        repo.add_worktree(dir, &run.site.upstream.base_ref()).await?;
        Ok(Self::new(repo, repo.at(dir).await?))
    }

    pub async fn existing(repo: &Repo, dir: &Path) -> Option<Self> {
        let git = if dir.join(".git").is_file() { repo.at(dir).await.ok()? } else { return None };
        (git.common_dir() == repo.common_dir()).then(|| Self::new(repo, git))
    }

    fn new(repo: &Repo, git: Repo) -> Self {
        Self { project_dir: git.top().join(repo.prefix()), git, furnished: Cell::new(false) }
    }

    /// Whether a crash caught the files between two commits.
    pub fn was_moving(&self) -> bool {
        self.private(MOVING).exists()
    }

    /// Whether nothing has been checked out yet.
    pub fn is_empty(&self) -> bool {
        !self.private("index").exists()
    }

    /// Saves uncommitted changes to a ref, if there are any, and returns its name.
    pub async fn save_changes(&self, owner: &str, what: &str) -> Result<Option<String>, Halt> {
        if self.is_empty() || self.edits().await?.is_empty() {
            return Ok(None);
        }
        let snapshot = self.git.snapshot(&format!("{what} of {owner}")).await?;
        Ok(Some(self.git.save(owner, what, &snapshot).await?))
    }

    /// Makes the worktree exactly `commit`, saving whatever that would overwrite. `record` runs
    /// just before the files change, so that a crash cannot leave it looking like a person's edit.
    pub async fn move_to(
        &self,
        owner: &str,
        branch: Option<&str>,
        commit: &str,
        record: impl FnOnce() -> Result<(), Halt>,
    ) -> Result<Option<String>, Halt> {
        let saved = self.save_changes(owner, "uncommitted").await?;
        fs::write(self.private(MOVING), commit)?;
        record()?;
        self.git.force_checkout(branch, commit).await?;
        if saved.is_some() {
            self.git.remove_untracked().await?;
        }
        self.furnished.set(false);
        fs::remove_file(self.private(MOVING))?;
        Ok(saved)
    }

    /// As [`Self::move_to`], for a worktree in which nobody works.
    pub async fn discard_for(&self, commit: &str) -> Result<(), Halt> {
        self.git.force_checkout(None, commit).await?;
        Ok(self.git.remove_untracked().await?)
    }

    /// A file of ours in the worktree's own git directory, which goes when the worktree does.
    fn private(&self, name: &str) -> PathBuf {
        self.git.git_dir().join(name)
    }
}
