//! Where the base and the stories' branches are published: a remote, or this very repository.

use tokio::sync::Mutex;

use crate::forge::ForgeError;
use crate::git::{GitError, Push, Repo};

type Result<T> = std::result::Result<T, ForgeError>;

/// Failures are [`ForgeError::Transient`]: preflight has shown that the remote works.
pub struct Upstream {
    repo: Repo,
    /// `None` on the local forge, where a branch is published by existing.
    remote: Option<String>,
    pub base: String,
    /// Two fetches at once would fight over the same refs.
    fetching: Mutex<()>,
}

impl Upstream {
    pub fn new(repo: Repo, remote: Option<String>, base: String) -> Self {
        Self { repo, remote, base, fetching: Mutex::default() }
    }

    pub fn remote(&self) -> Option<&str> {
        self.remote.as_deref()
    }

    /// Brings our copies of the base and of `branch` up to date, and returns the base's tip.
    pub async fn fetch(&self, branch: Option<&str>) -> Result<String> {
        if let Some(remote) = &self.remote {
            let _alone = self.fetching.lock().await;
            self.repo.fetch(remote, &self.base, branch).await.map_err(outage)?;
        }
        self.tip(&self.base).await?.ok_or_else(|| {
            let cause = format!("there is no branch `{}`", self.base);
            ForgeError::refused(cause, "make a first commit on it, or name another with --base")
        })
    }

    /// A branch's tip as of the last fetch.
    pub async fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.repo.resolve(&self.ref_of(branch)).await.map_err(outage)
    }

    pub fn base_ref(&self) -> String {
        self.ref_of(&self.base)
    }

    /// The ref that holds our copy of a published branch.
    pub fn ref_of(&self, branch: &str) -> String {
        match &self.remote {
            Some(remote) => format!("refs/remotes/{remote}/{branch}"),
            None => format!("refs/heads/{branch}"),
        }
    }

    /// The last commit that this clone set out to push to `branch`, in any run.
    pub async fn last_pushed(&self, branch: &str) -> Result<Option<String>> {
        self.repo.resolve(&pushed_ref(branch)).await.map_err(outage)
    }

    /// Pushes from `worktree`, where the project's hooks find their tools. Safe to repeat.
    pub async fn push(
        &self,
        worktree: &Repo,
        branch: &str,
        commit: &str,
        lease: Option<&str>,
    ) -> Result<Push> {
        let Some(remote) = &self.remote else { return Ok(Push::Done) };
        // Noted first: if the answer is lost, the commit is still known to be ours.
        self.repo.set_ref(&pushed_ref(branch), commit).await.map_err(outage)?;
        worktree.push(remote, branch, commit, lease).await.map_err(outage)
    }

    /// Deletes the published branch, unless someone has pushed to it since `commit`.
    pub async fn delete(&self, branch: &str, commit: &str) -> Result<Push> {
        let Some(remote) = &self.remote else { return Ok(Push::Done) };
        self.repo.push_deletion(remote, branch, commit).await.map_err(outage)
    }
}

fn pushed_ref(branch: &str) -> String {
    format!("refs/bmad-dev-loop/pushed/{branch}")
}

fn outage(error: GitError) -> ForgeError {
    ForgeError::transient(error.to_string())
}
