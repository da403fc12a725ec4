//! Making trees and commits without a working tree. Nothing here can be left half done.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::call::{Call, fields, joined, path_from, text_from};
use super::{Commit, Repo, Result};

/// The result of a three-way merge. Files in conflict hold conflict markers.
pub struct MergedTree {
    pub tree: String,
    pub conflicts: Vec<PathBuf>,
}

/// An index of our own, so that the working tree's is never disturbed.
struct ScratchIndex<'a> {
    repo: &'a Repo,
    dir: tempfile::TempDir,
}

impl<'a> ScratchIndex<'a> {
    fn new(repo: &'a Repo) -> Result<Self> {
        Ok(Self { repo, dir: tempfile::tempdir()? })
    }

    fn path(&self) -> PathBuf {
        self.dir.path().join("index")
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Call<'_> {
        self.repo.git(args).env("GIT_INDEX_FILE", self.path())
    }
}

impl Repo {
    pub async fn store_blob(&self, bytes: impl Into<Vec<u8>>) -> Result<String> {
        self.git(["hash-object", "-w", "--stdin"]).stdin(bytes).text().await
    }

    /// Stores a file of the working tree as `git add` would.
    pub async fn store_file(&self, path: &Path) -> Result<String> {
        self.git(["hash-object", "-w", "--"]).args([path]).text().await
    }

    /// A stable name for any bytes.
    pub async fn digest(&self, bytes: impl Into<Vec<u8>>) -> Result<String> {
        self.git(["hash-object", "--stdin"]).stdin(bytes).text().await
    }

    /// `tree`, or an empty tree, with blobs put at the given paths.
    pub async fn tree_with(&self, tree: Option<&str>, blobs: &[(&Path, String)]) -> Result<String> {
        let index = ScratchIndex::new(self)?;
        if let Some(tree) = tree {
            index.git(["read-tree", tree]).read().await?;
        }
        let entries = blobs.iter().flat_map(|(path, blob)| {
            ["--cacheinfo".into(), joined(&format!("100644,{blob},"), path)]
        });
        index.git(["update-index", "--add"]).args(entries).read().await?;
        index.git(["write-tree"]).text().await
    }

    /// A commit on top of `HEAD` of everything in the working tree that is not ignored.
    pub async fn snapshot(&self, message: &str) -> Result<String> {
        let index = ScratchIndex::new(self)?;
        let real = self.git_dir.join("index");
        if fs::copy(&real, index.path()).is_ok() {
            // Git trusts an entry's timestamp only if the index is newer, so keep the index's age.
            File::open(index.path())?.set_modified(fs::metadata(&real)?.modified()?)?;
        }
        index.git(["add", "--all"]).run().await?;
        let tree = index.git(["write-tree"]).text().await?;
        self.private_commit(&tree, Some("HEAD"), message).await
    }

    /// Applies the change from `from` to `to` onto `onto`.
    pub async fn apply_change(&self, from: &str, to: &str, onto: &str) -> Result<MergedTree> {
        // Before 2.40, merge-tree picks the merge base itself. Giving both sides `from` as their
        // only parent leaves it one choice.
        let ours = self.private_commit(&format!("{onto}^{{tree}}"), Some(from), "ours").await?;
        let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, to];
        let (_, output) = self.git(merge).answer().await?;
        let mut fields = fields(&output);
        let tree = fields.next().map(text_from).unwrap_or_default();
        Ok(MergedTree { tree, conflicts: fields.map(path_from).collect() })
    }

    /// A commit that will be published, signed if the user signs their commits.
    pub async fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        self.sign(self.commit_call(tree, parents, message)).await
    }

    /// As [`Self::commit_tree`], with the message and author of `original`.
    pub async fn recommit(&self, original: &Commit, tree: &str, parent: &str) -> Result<String> {
        let [name, email, date] = &original.author;
        let call = self.commit_call(tree, &[parent], &original.message);
        let call = call.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email);
        self.sign(call.env("GIT_AUTHOR_DATE", date)).await
    }

    /// A commit that never leaves this repository.
    pub async fn private_commit(
        &self,
        tree: &str,
        parent: Option<&str>,
        message: &str,
    ) -> Result<String> {
        self.commit_call(tree, parent.as_slice(), message).text().await
    }

    fn commit_call(&self, tree: &str, parents: &[&str], message: &str) -> Call<'_> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        self.git(["commit-tree", tree]).args(parents).stdin(format!("{}\n", message.trim_end()))
    }

    async fn sign(&self, commit: Call<'_>) -> Result<String> {
        if self.config("commit.gpgSign", "bool").await?.as_deref() != Some("true") {
            return commit.text().await;
        }
        let mut id = String::new();
        commit.args(["-S"]).each_line(|line| line.clone_into(&mut id)).await?;
        Ok(id)
    }
}
