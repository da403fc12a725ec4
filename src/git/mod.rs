//! The user's own `git`, so that their hooks, credentials, signing and filters all apply.

mod call;
mod history;
mod locks;
mod objects;
mod refs;
mod remote;
mod worktree;

use std::path::{Component, Path, PathBuf};

pub use self::call::GitError;
pub use self::history::{Commit, first_version};
pub use self::objects::MergedTree;
pub use self::refs::ref_component;
pub use self::remote::{ConfiguredUrl, Push};
pub use self::worktree::{Change, Listing, Position, ignore_pattern};
use crate::process::{Environment, Supervisor};

pub type Result<T, E = GitError> = std::result::Result<T, E>;

/// The first version with `merge-tree --write-tree`, on which every replay rests.
pub const OLDEST_VERSION: (u32, u32) = (2, 38);

/// One working tree of a repository. Paths in its methods are relative to its top.
#[derive(Clone)]
pub struct Repo {
    /// In full: searching `PATH` for each call would take a fork, which copies our page tables.
    program: PathBuf,
    top: PathBuf,
    prefix: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    env: Environment,
    supervisor: Supervisor,
    journal: Option<PathBuf>,
}

impl Repo {
    /// Finds the working tree that holds `dir`.
    pub async fn discover(dir: &Path, env: &Environment, supervisor: &Supervisor) -> Result<Self> {
        let probe = Self::somewhere_in(dir, env, supervisor);
        let wanted = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix"];
        let found = probe.git(["rev-parse", "--path-format=absolute"]).args(wanted).read().await?;
        let mut paths = found.split(|&byte| byte == b'\n').map(call::path_from);
        let mut next = || paths.next().unwrap_or_default();
        Ok(Self { top: next(), git_dir: next(), common_dir: next(), prefix: next(), ..probe })
    }

    fn somewhere_in(dir: &Path, env: &Environment, supervisor: &Supervisor) -> Self {
        Self {
            program: env.which("git").unwrap_or_else(|| "git".into()),
            top: dir.to_owned(),
            prefix: PathBuf::new(),
            git_dir: PathBuf::new(),
            common_dir: PathBuf::new(),
            env: call::without_prompts(env),
            supervisor: supervisor.clone(),
            journal: None,
        }
    }

    /// Another working tree, handled in the same way as this one.
    pub async fn at(&self, dir: &Path) -> Result<Self> {
        let other = Self::discover(dir, &self.env, &self.supervisor).await?;
        Ok(Self { journal: self.journal.clone(), ..other })
    }

    pub fn supervised_by(self, supervisor: Supervisor) -> Self {
        Self { supervisor, ..self }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The folder that the repository was discovered from, relative to its top.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// Turns a path from the folder of discovery, which may begin with `..`, into one from the top.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let mut located: PathBuf = self.prefix.components().collect();
        for part in path.components() {
            if !(part == Component::ParentDir && located.pop()) {
                located.push(part);
            }
        }
        located
    }

    /// This working tree's private part of the git directory.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    pub async fn version(&self) -> Result<(u32, u32)> {
        let text = self.git(["version"]).text().await?;
        let mut numbers = text.split([' ', '.']).filter_map(|part| part.parse().ok());
        Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
    }

    /// A configuration value, read as one of git's types, such as `bool` or `path`.
    pub async fn config(&self, key: &str, kind: &str) -> Result<Option<String>> {
        self.git(["config", "--type", kind, "--get", key]).text_if_found().await
    }

    pub async fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", key, value]).run().await
    }
}
