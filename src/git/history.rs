//! Questions about commits.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::call::{joined, text_from};
use super::{GitError, Repo, Result};
use crate::process::{Environment, Supervisor};

/// Whatever the user's settings say, a diff shows git's own view of every change.
const PLAIN_DIFF: [&str; 6] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    /// Empty for a root commit.
    pub first_parent: String,
    pub message: String,
    pub(super) author: [String; 3],
}

/// A file, given from `dir`, as the first of `refs` that has it stores it. For when discovering the
/// repository first would take longer than the question.
pub async fn first_version(
    dir: &Path,
    env: &Environment,
    refs: &[String],
    path: &Path,
) -> Option<Vec<u8>> {
    // Reading needs no guardian.
    let repo = Repo::somewhere_in(dir, env, &Supervisor::new(PathBuf::new()));
    let names: Vec<_> = refs.iter().map(|name| joined(&format!("{name}:./"), path)).collect();
    repo.first_blob(&names).await.ok()?
}

impl Repo {
    /// The object that a name stands for, if there is one.
    pub async fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.git(["rev-parse", "-q", "--verify", "--end-of-options", name]).text_if_found().await
    }

    pub async fn head(&self) -> Result<String> {
        self.git(["rev-parse", "--verify", "HEAD"]).text().await
    }

    pub async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let args = ["merge-base", "--is-ancestor", "--end-of-options", older, newer];
        Ok(older == newer || self.git(args).answer().await?.0)
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        let found =
            self.git(["merge-base", "--end-of-options", one, other]).text_if_found().await?;
        let output = format!(
            "{one} and {other} share no history; in a shallow clone, run `git fetch --unshallow`"
        );
        found.ok_or(GitError::Failed { command: "merge-base".into(), output })
    }

    /// The commits in `from..to` that are not merges, oldest first; with `paths`, those that touch them.
    pub async fn commits(&self, from: &str, to: &str, paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let format = "--format=%H%n%P%n%an%n%ae%n%aI%n%B";
        let log = self.log(["-z", "--reverse", "--topo-order", "--no-merges", format], from, to);
        let parse = |entry: &str| {
            let mut lines = entry.splitn(6, '\n').map(str::to_owned);
            Some(Commit {
                id: lines.next()?,
                first_parent: lines.next()?,
                author: [lines.next()?, lines.next()?, lines.next()?],
                message: lines.next()?,
            })
        };
        Ok(log.paths(paths).text().await?.split('\0').filter_map(parse).collect())
    }

    /// The newest commit in `from..to` whose message has this line.
    pub async fn find_commit(&self, from: &str, to: &str, line: &str) -> Result<Option<String>> {
        let pattern = format!("^{}[[:space:]]*$", regex::escape(line).replace("\\-", "-"));
        let options = ["-1", "--format=%H", "--extended-regexp", "--grep", &pattern];
        Ok(Some(self.log(options, from, to).text().await?).filter(|id| !id.is_empty()))
    }

    pub async fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<PathBuf>> {
        let args = ["diff-tree", "-r", "-z", "--name-only", "--end-of-options", from, to];
        self.git(args).path_list().await
    }

    /// The patch between two commits, or `None` if it is longer than `max_bytes`.
    pub async fn patch(&self, from: &str, to: &str, max_bytes: usize) -> Result<Option<String>> {
        let mut patch = String::new();
        let diff = self.git(["diff"]).args(PLAIN_DIFF).args(["--end-of-options", from, to, "--"]);
        diff.each_line(|line| {
            if patch.len() <= max_bytes {
                patch.extend([line, "\n"]);
            }
        })
        .await?;
        Ok(Some(patch).filter(|patch| patch.len() <= max_bytes))
    }

    /// Visits every line that any commit in `from..to` adds, with the path of its file.
    pub async fn each_added_line(
        &self,
        from: &str,
        to: &str,
        mut visit: impl FnMut(&Path, &str),
    ) -> Result<()> {
        // With its own indicator, an added line cannot pass for a file header. `--text` sees
        // through `-diff` attributes, and `remerge` shows what a merge commit adds by hand.
        let options = ["--format=", "-U0", "--text", "--no-renames", "--diff-merges=remerge"];
        let options = options.into_iter().chain(PLAIN_DIFF).chain(["--output-indicator-new=>"]);
        let mut path = PathBuf::new();
        let log = self.log(options, from, to);
        log.each_line(|line| {
            if let Some(added) = line.strip_prefix('>') {
                visit(&path, added);
            } else if let Some(name) = line.strip_prefix("+++ ") {
                let name = name.trim_matches(['"', '\t']);
                path = name.strip_prefix("b/").unwrap_or(name).into();
            }
        })
        .await
    }

    /// A file's bytes as a commit stores them.
    pub async fn file(&self, commit: &str, path: &Path) -> Result<Option<Vec<u8>>> {
        self.first_blob(&[joined(&format!("{commit}:"), path)]).await
    }

    /// The content of the first of these objects that exists.
    async fn first_blob(&self, names: &[OsString]) -> Result<Option<Vec<u8>>> {
        let request: Vec<u8> =
            names.iter().flat_map(|name| name.as_bytes().iter().copied().chain([0])).collect();
        let batch = self.git(["cat-file", "--batch=%(objecttype) %(objectsize)", "-z"]);
        let reply = batch.stdin(request).read().await?;
        let mut rest = &reply[..];
        while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
            let header = text_from(&rest[..end]);
            rest = &rest[end + 1..];
            if let Some(size) = header.strip_prefix("blob ").and_then(|size| size.parse().ok()) {
                return Ok(rest.get(..size).map(<[u8]>::to_vec));
            }
        }
        Ok(None)
    }

    /// A file's bytes as checking it out would write them, line endings included.
    pub async fn file_as_checked_out(&self, commit: &str, path: &Path) -> Result<Vec<u8>> {
        if self.file(commit, path).await?.is_none() {
            return Ok(Vec::new());
        }
        self.git(["cat-file", "--filters"]).args([joined(&format!("{commit}:"), path)]).read().await
    }

    fn log<'a>(
        &self,
        options: impl IntoIterator<Item = &'a str>,
        from: &str,
        to: &str,
    ) -> super::call::Call<'_> {
        let range = format!("{from}..{to}");
        self.git(["log", "--no-show-signature"]).args(options).args(["--end-of-options", &range])
    }
}
