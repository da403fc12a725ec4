//! Talking to the remote. Every push names what it expects to replace.

use super::call::Call;
use super::{GitError, Repo, Result};
use crate::process::Exit;

#[derive(Debug, PartialEq, Eq)]
pub enum Push {
    Done,
    /// The branch is not where the lease said.
    Stale,
    /// The remote or a hook said no, in these words.
    Refused(String),
}

pub struct ConfiguredUrl {
    pub remote: String,
    pub url: String,
    pub is_for_pushes: bool,
}

impl Repo {
    /// The URL that fetches use, after `insteadOf` rewriting.
    pub async fn remote_url(&self, remote: &str) -> Result<Option<String>> {
        let known = self.remotes().await?.iter().any(|name| name == remote);
        if !known {
            return Ok(None);
        }
        self.git(["remote", "get-url", "--", remote]).text().await.map(Some)
    }

    pub async fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.git(["remote"]).text().await?.lines().map(str::to_owned).collect())
    }

    /// Each remote's URLs as they are configured, before any rewriting.
    pub async fn configured_urls(&self) -> Result<Vec<ConfiguredUrl>> {
        let set = self.git(["config", "--get-regexp", r"^remote\..*\.(push)?url$"]).text_if_found();
        let parse = |line: &str| {
            let (key, url) = line.strip_prefix("remote.")?.split_once(' ')?;
            let (remote, kind) = key.rsplit_once('.')?;
            Some(ConfiguredUrl {
                remote: remote.to_owned(),
                url: url.to_owned(),
                is_for_pushes: kind == "pushurl",
            })
        };
        Ok(set.await?.unwrap_or_default().lines().filter_map(parse).collect())
    }

    /// `main`, or the remote's default branch where it has no `main`.
    pub async fn remote_base(&self, remote: &str) -> Result<Option<String>> {
        let args = ["ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/main"];
        let listed = self.git(args).with_credentials().supervised().await?;
        let has_main = listed.lines().any(|line| line.ends_with("\trefs/heads/main"));
        let default = listed
            .lines()
            .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        Ok(if has_main { Some("main") } else { default }.map(str::to_owned))
    }

    /// Updates the remote-tracking refs of `base`, which must exist, and `branch`, which may not.
    pub async fn fetch(&self, remote: &str, base: &str, branch: Option<&str>) -> Result<()> {
        let refspec = |name: String| format!("+refs/heads/{name}:refs/remotes/{remote}/{name}");
        // A pattern may match nothing, and then `--prune` drops the stale copy.
        let names = [Some(base.to_owned()), branch.map(|branch| format!("{branch}*"))];
        let quiet = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        let fetch = self.git(["fetch", "--prune", "--no-prune-tags"]).args(quiet);
        let refspecs = names.into_iter().flatten().map(refspec);
        fetch.args(["--", remote]).args(refspecs).with_credentials().run().await
    }

    /// Makes the remote's `branch` be `commit`, if it is now `lease` (absent, for `None`).
    pub async fn push(
        &self,
        remote: &str,
        branch: &str,
        commit: &str,
        lease: Option<&str>,
    ) -> Result<Push> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", lease.unwrap_or_default());
        push(self.git(["push", "--recurse-submodules=check", &lease]), remote, commit, branch).await
    }

    /// Deletes the remote's `branch`, if it is still at `lease`.
    pub async fn push_deletion(&self, remote: &str, branch: &str, lease: &str) -> Result<Push> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{lease}");
        push(self.git(["push", "--no-verify", &lease]), remote, "", branch).await
    }

    /// Goes as far with a push as can be done without changing anything.
    pub async fn try_push(&self, remote: &str, branch: &str, commit: &str) -> Result<Push> {
        push(self.git(["push", "--dry-run", "--no-verify"]), remote, commit, branch).await
    }
}

/// An `Err` means that the remote could not be reached, or did not say what became of the push.
async fn push(call: Call<'_>, remote: &str, commit: &str, branch: &str) -> Result<Push> {
    let refspec = format!("{commit}:refs/heads/{branch}");
    let call = call.args(["--porcelain", "--no-follow-tags", "--", remote, &refspec]);
    let pushed = call.with_credentials().capture().await?;
    classify(pushed.exit, pushed.tail)
}

fn classify(exit: Exit, output: String) -> Result<Push> {
    let verdict = output.lines().find(|line| line.starts_with("!\t")).unwrap_or_default();
    // HTTP transports also exit 1 when they break off.
    let broke_off = verdict.contains("[remote failure]") || output.contains("error: RPC failed");
    match exit {
        Exit::Code(0) => Ok(Push::Done),
        Exit::Code(1) if verdict.contains("(stale info)") => Ok(Push::Stale),
        Exit::Code(1) if !broke_off => Ok(Push::Refused(output)),
        _ => Err(GitError::Failed { command: "push".into(), output }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_not_a_refusal() {
        let classify = |code, output: &str| classify(Exit::Code(code), output.into()).ok();
        assert_eq!(classify(1, "!\ta:b\t[rejected] (stale info)"), Some(Push::Stale));
        assert!(matches!(classify(1, "pre-push: tests failed"), Some(Push::Refused(_))));
        assert_eq!(classify(1, "error: RPC failed; HTTP 502"), None);
        assert_eq!(classify(128, "fatal: unable to access"), None);
    }
}
