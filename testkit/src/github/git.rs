//! The bare repository: its branches, and real merges made without a working tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

#[derive(Clone, Debug)]
pub(super) struct Bare(PathBuf);

impl Bare {
    pub fn new(path: &Path) -> Self {
        Self(path.canonicalize().expect("the bare repository should exist"))
    }

    /// Reads the ref's file where it can, as starting git for each poll would show in benchmarks.
    pub fn tip(&self, branch: &str) -> Option<String> {
        let name = format!("refs/heads/{branch}");
        match fs::read_to_string(self.0.join(&name)) {
            Ok(commit) => Some(commit.trim().to_owned()),
            Err(_) => self.line(&["rev-parse", "--verify", "--quiet", &name]),
        }
    }

    pub fn pushed_at(&self, branch: &str) -> SystemTime {
        let file = fs::metadata(self.0.join("refs/heads").join(branch));
        file.and_then(|file| file.modified()).unwrap_or_else(|_| SystemTime::now())
    }

    /// Moves a branch unless it has moved already. An empty `old` is a branch that is not there.
    pub fn advance(&self, branch: &str, old: &str, new: &str) -> bool {
        self.line(&["update-ref", &format!("refs/heads/{branch}"), new, old]).is_some()
    }

    pub fn delete(&self, branch: &str) {
        self.line(&["update-ref", "-d", &format!("refs/heads/{branch}")]);
    }

    pub fn read(&self, commit: &str, path: &str) -> Option<String> {
        output(self.git().args(["cat-file", "blob", &format!("{commit}:{path}")]))
    }

    pub fn merge_base(&self, a: &str, b: &str) -> Option<String> {
        self.line(&["merge-base", a, b])
    }

    /// The merged tree, or `None` for a conflict.
    pub fn merged_tree(&self, ours: &str, theirs: &str) -> Option<String> {
        let merge = self.git().args(["merge-tree", "--write-tree", ours, theirs]).output().unwrap();
        assert!(merge.status.code() != Some(129), "the stand-in GitHub needs git 2.38 or later");
        merge.status.success().then(|| String::from_utf8_lossy(&merge.stdout).trim().to_owned())
    }

    /// The commit that `base` would move to, or `None` for a conflict.
    pub fn merge(&self, method: &str, base: &str, head: &str, message: &str) -> Option<String> {
        match method {
            "squash" => Some(self.commit(&self.merged_tree(base, head)?, &[base], message)),
            "merge" => Some(self.commit(&self.merged_tree(base, head)?, &[base, head], message)),
            _ => self.rebase(base, head),
        }
    }

    fn rebase(&self, base: &str, head: &str) -> Option<String> {
        let commits =
            self.line(&["rev-list", "--reverse", "--no-merges", &format!("{base}..{head}")])?;
        commits.lines().try_fold(base.to_owned(), |onto, commit| {
            // Giving `onto`'s files the commit's own parent makes the merge a cherry-pick.
            let sibling =
                self.commit(&format!("{onto}^{{tree}}"), &[&format!("{commit}^")], "onto");
            let message = self.line(&["log", "-1", "--format=%B", commit])?;
            Some(self.commit(&self.merged_tree(&sibling, commit)?, &[&onto], &message))
        })
    }

    /// A child of `parent` in which one file is written.
    pub fn commit_file(&self, parent: &str, path: &str, content: &str, author: &str) -> String {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("content");
        fs::write(&file, content).unwrap();
        let git = |args: &[&str]| {
            let mut git = self.git();
            git.env("GIT_INDEX_FILE", scratch.path().join("index")).env("GIT_AUTHOR_NAME", author);
            output(git.args(args)).expect("git should succeed").trim().to_owned()
        };
        let blob = git(&["hash-object", "-w", file.to_str().unwrap()]);
        git(&["read-tree", parent]);
        git(&["update-index", "--add", "--cacheinfo", "100644", &blob, path]);
        git(&["commit-tree", &git(&["write-tree"]), "-p", parent, "-m", &format!("Edit {path}")])
    }

    fn commit(&self, tree: &str, parents: &[&str], message: &str) -> String {
        let mut args = vec!["commit-tree", tree, "-m", message];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.line(&args).expect("git should commit")
    }

    fn line(&self, args: &[&str]) -> Option<String> {
        output(self.git().args(args)).map(|text| text.trim().to_owned())
    }

    /// Git with no configuration but the repository's, and without its hooks.
    fn git(&self) -> Command {
        let mut git = Command::new(crate::sandbox::tool("git"));
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DIR", &self.0);
        git.args(["-c", "user.name=GitHub", "-c", "user.email=noreply@github.invalid"]);
        git.args(["-c", "core.hooksPath=/dev/null"]);
        git
    }
}

fn output(git: &mut Command) -> Option<String> {
    let output = git.output().expect("git should start");
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
