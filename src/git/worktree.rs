//! Files in a working tree, and its index.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::call::{fields, joined, path_from};
use super::{GitError, Repo, Result};
use crate::files::write_durably;
use crate::process::Exit;

/// A path that differs from `HEAD`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub untracked: bool,
    /// The index holds a third version, neither `HEAD`'s nor the file's.
    pub partly_staged: bool,
}

/// Where `HEAD` is. It has no commit on an unborn branch, and no branch when detached.
pub struct Position {
    pub commit: Option<String>,
    branch: Option<String>,
}

impl Position {
    pub fn is(&self, branch: &str, commit: &str) -> bool {
        self.branch == Some(format!("refs/heads/{branch}"))
            && self.commit.as_deref() == Some(commit)
    }
}

#[derive(Clone, Copy)]
pub enum Listing {
    Tracked,
    /// Ignored files included.
    Untracked,
    Ignored,
}

impl Repo {
    /// Adds a linked worktree with nothing checked out yet.
    pub async fn add_worktree(&self, dir: &Path, commit: &str) -> Result<()> {
        // Forcing twice takes over the entry of a worktree that was deleted, or never finished.
        let add = ["worktree", "add", "--force", "--force", "--detach", "--no-checkout", "--"];
        self.git(add).args([dir]).args([commit]).run().await
    }

    pub async fn remove_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "remove", "--force", "--"]).args([dir]).run().await
    }

    /// Uncommitted changes; with `paths`, among those alone.
    pub async fn changes(&self, paths: &[PathBuf]) -> Result<Vec<Change>> {
        let status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"];
        let output = self.git(status).paths(paths).read().await?;
        let parse = |entry: &[u8]| {
            let (&[staged, unstaged, _], path) = entry.split_first_chunk()?;
            let untracked = staged == b'?';
            let partly_staged = !untracked && staged != b' ' && unstaged != b' ';
            Some(Change { path: path_from(path), untracked, partly_staged })
        };
        Ok(fields(&output).filter_map(parse).collect())
    }

    pub async fn list(&self, listing: Listing, under: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if under.is_empty() {
            return Ok(Vec::new());
        }
        let options: &[&str] = match listing {
            Listing::Tracked => &["--cached"],
            Listing::Untracked => &["--others", "--exclude=node_modules", "--exclude=__pycache__"],
            Listing::Ignored => &["--others", "--ignored", "--exclude-standard"],
        };
        self.git(["ls-files", "-z"]).args(options).paths(under).path_list().await
    }

    /// What is neither tracked nor ignored, with a wholly untracked folder as one entry.
    pub async fn untracked_roots(&self) -> Result<Vec<PathBuf>> {
        let options = ["--others", "--exclude-standard", "--directory", "--no-empty-directory"];
        self.git(["ls-files", "-z"]).args(options).path_list().await
    }

    /// Untracked files that match a file of `.gitignore` patterns.
    pub async fn list_matching(&self, patterns: &Path) -> Result<Vec<PathBuf>> {
        let list = self.git(["ls-files", "-z", "--others", "--ignored"]);
        list.args([joined("--exclude-from=", patterns)]).path_list().await
    }

    /// Tracked files among `under` whose working copy differs from `commit`.
    pub async fn edited_since(&self, commit: &str, under: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let diff = ["diff", "-z", "--name-only", "--no-renames", "--diff-filter=AM", commit];
        self.git(diff).paths(under).path_list().await
    }

    pub async fn is_ignored(&self, path: &Path) -> Result<bool> {
        Ok(self.git(["check-ignore", "-q", "--"]).args([path]).answer().await?.0)
    }

    /// Makes the working tree exactly `commit`, on `branch` or detached. Only ignored files survive.
    pub async fn force_checkout(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        for marker in self.unfinished_operations() {
            fs::remove_dir_all(&marker).or_else(|_| fs::remove_file(&marker))?;
        }
        let target = branch.map_or(vec!["--detach"], |branch| vec!["--no-track", "-B", branch]);
        let checkout =
            self.git(["checkout", "--quiet", "--force", "--ignore-other-worktrees"]).args(target);
        // Git LFS may have to download.
        checkout.args([commit, "--"]).with_credentials().run().await?;
        if self.has_submodules() {
            let update = ["submodule", "--quiet", "update", "--init", "--recursive"];
            self.git(update).with_credentials().run().await?;
        }
        Ok(())
    }

    pub async fn remove_untracked(&self) -> Result<()> {
        self.git(["clean", "--quiet", "--force", "-d"]).run().await
    }

    pub fn has_submodules(&self) -> bool {
        self.top.join(".gitmodules").exists()
    }

    /// A submodule with uncommitted changes of its own.
    pub async fn dirty_submodule(&self) -> Result<Option<PathBuf>> {
        if !self.has_submodules() {
            return Ok(None);
        }
        let diff = ["diff", "-z", "--name-only", "--ignore-submodules=untracked"];
        let unstaged = self.git(diff).path_list().await?;
        Ok(unstaged.into_iter().find(|path| self.top.join(path).is_dir()))
    }

    pub async fn position(&self) -> Result<Position> {
        let (commit, branch) = tokio::try_join!(self.resolve("HEAD"), self.symbolic_ref("HEAD"))?;
        Ok(Position { commit, branch })
    }

    pub fn is_rebasing(&self, branch: &str) -> bool {
        let name = |dir: &str| fs::read_to_string(self.git_dir.join(dir).join("head-name"));
        let names = ["rebase-merge", "rebase-apply"].into_iter().flat_map(name);
        names.into_iter().any(|name| name.trim_end().strip_prefix("refs/heads/") == Some(branch))
    }

    /// Whether a rebase, merge, cherry-pick or revert has been left half done.
    pub fn is_mid_operation(&self) -> bool {
        self.unfinished_operations().next().is_some()
    }

    fn unfinished_operations(&self) -> impl Iterator<Item = PathBuf> {
        [
            "rebase-merge",
            "rebase-apply",
            "sequencer",
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
        ]
        .into_iter()
        .map(|name| self.git_dir.join(name))
        .filter(|marker| marker.exists())
    }

    /// Where `HEAD` has been, newest first: each commit, and the action that led there.
    pub async fn head_moves(&self) -> Result<Vec<(String, String)>> {
        let log = ["log", "--walk-reflogs", "--no-show-signature", "-1000", "--format=%H %gs"];
        let moves = self.git(log).text().await?;
        let moves = moves.lines().filter_map(|line| line.split_once(' '));
        Ok(moves.map(|(commit, action)| (commit.to_owned(), action.to_owned())).collect())
    }

    /// Puts `HEAD` on `branch` at `commit`, and leaves the files as they are.
    pub async fn reattach(&self, branch: &str, commit: &str) -> Result<()> {
        let full = format!("refs/heads/{branch}");
        self.git(["symbolic-ref", "HEAD", &full]).run().await?;
        // By way of `HEAD`, so that its reflog shows the move.
        self.git(["update-ref", "-m", "commit: by the loop", "HEAD", commit]).run().await
    }

    pub async fn stage_all(&self) -> Result<()> {
        self.git(["add", "--all"]).run().await
    }

    /// Makes the index hold `commit`'s version of the paths, and leaves the files as they are.
    pub async fn stage_from(&self, commit: &str, paths: &[PathBuf]) -> Result<()> {
        self.git(["reset", "--quiet", "--no-refresh", commit]).paths(paths).run().await
    }

    /// Makes both the index and the files hold `commit`'s version of the paths.
    pub async fn restore_from(&self, commit: &str, paths: &[PathBuf]) -> Result<()> {
        self.git(["checkout", "--quiet", commit]).paths(paths).uninterrupted().run().await
    }

    /// The paths at which the index differs from `commit`.
    pub async fn staged_since(&self, commit: &str) -> Result<Vec<PathBuf>> {
        self.git(["diff-index", "--cached", "-z", "--name-only", commit, "--"]).path_list().await
    }

    pub async fn is_staged_from(&self, commit: &str, path: &Path) -> Result<bool> {
        Ok(self.git(["diff-index", "--cached", "--quiet", commit]).paths([path]).answer().await?.0)
    }

    pub async fn staged_tree(&self) -> Result<String> {
        Ok(self.git(["write-tree"]).supervised().await?.trim().to_owned())
    }

    /// Commits the index with the project's hooks on. A refusal comes back as its output.
    pub async fn commit(&self, message: &str) -> Result<Result<(), String>> {
        let commit = self.git(["commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
        let done = commit.stdin(message).capture().await?;
        match done.exit {
            Exit::Code(0) => Ok(Ok(())),
            // Git's own failures, such as a full disk, exit 128.
            Exit::Code(1) => Ok(Err(done.tail)),
            _ => Err(GitError::Failed { command: "commit".into(), output: done.tail }),
        }
    }

    /// Fast-forwards the checked-out branch. Git refuses if that would overwrite anything.
    pub async fn fast_forward(&self, commit: &str) -> Result<()> {
        let merge = ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash"];
        self.git(merge).args([commit]).with_credentials().uninterrupted().run().await
    }

    /// Hides a path from `git status` in every working tree of the repository.
    pub fn exclude(&self, path: &Path) -> io::Result<()> {
        let (info, pattern) = (self.common_dir.join("info"), ignore_pattern(path));
        let mut lines = fs::read(info.join("exclude")).unwrap_or_default();
        if !lines.split(|&byte| byte == b'\n').any(|line| line == pattern.as_bytes()) {
            lines.extend(lines.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
            lines.extend(pattern.bytes().chain([b'\n']));
            fs::create_dir_all(&info)?;
            write_durably(&info.join("exclude"), &lines)?;
        }
        Ok(())
    }
}

/// The `.gitignore` line that matches this one path.
pub fn ignore_pattern(path: &Path) -> String {
    let mut pattern = String::from("/");
    for c in path.to_string_lossy().chars() {
        match c {
            '\\' | '*' | '?' | '[' | ' ' => pattern.extend(['\\', c]),
            '\n' => pattern.push('?'),
            _ => pattern.push(c),
        }
    }
    pattern
}
