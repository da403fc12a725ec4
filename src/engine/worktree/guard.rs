//! Guards against an agent's accidents with git. None of them would stop one that meant harm.

use std::{fs, io};

use super::Worktree;
use super::luggage::EXCLUDES;
use crate::engine::halt::Halt;
use crate::files::remove_if_present;
use crate::git::ConfiguredUrl;

const CONFIG: &str = "dev-loop.config";
const NO_PUSH: &str = "dev-loop-no-push.config";
const NOWHERE: &str = r#""only-the-loop-pushes://""#;

impl Worktree {
    /// Makes `git push` fail in this worktree, and nowhere else, until [`Self::allow_pushes`].
    pub async fn forbid_pushes(&self) -> Result<(), Halt> {
        Ok(fs::write(self.private(NO_PUSH), dead_ends(&self.git.configured_urls().await?))?)
    }

    pub fn allow_pushes(&self) -> io::Result<()> {
        remove_if_present(&self.private(NO_PUSH))
    }

    /// Gives this worktree settings of its own: its ignore file, and the push guard.
    pub(super) async fn configure(&self) -> Result<(), Halt> {
        let excludes = quoted(&self.private(EXCLUDES).to_string_lossy());
        let config =
            format!("[core]\n\texcludesFile = {excludes}\n[include]\n\tpath = {NO_PUSH}\n");
        if fs::read_to_string(self.private(CONFIG)).is_ok_and(|present| present == config) {
            return Ok(());
        }
        // Both the condition and the path are relative, so they hold if the repository moves.
        let name = self.git.git_dir().file_name().unwrap_or_default().to_string_lossy();
        let key = format!("includeIf.gitdir:worktrees/{name}.path");
        self.git.set_config(&key, &format!("worktrees/{name}/{CONFIG}")).await?;
        Ok(fs::write(self.private(CONFIG), config)?)
    }
}

/// The configuration that sends every push nowhere. A user's own `pushInsteadOf` would outrank
/// ours, so each remote also gets a push URL, or has the one that it has rewritten.
fn dead_ends(urls: &[ConfiguredUrl]) -> String {
    let mut config = format!("[url {NOWHERE}]\npushInsteadOf = \"\"\n");
    for ConfiguredUrl { remote, url, is_for_pushes } in urls {
        config += &match is_for_pushes {
            true => format!("[url {NOWHERE}]\ninsteadOf = {}\n", quoted(url)),
            false => format!("[remote {}]\npushurl = {NOWHERE}\n", quoted(remote)),
        };
    }
    config
}

/// Whether `HEAD` has moved on from `start` by making commits and in no other way. If so, the files
/// are `start` plus the agent's own work. `moves` is the reflog, newest first.
pub fn only_committed(moves: &[(String, String)], start: &str) -> bool {
    let Some(since_start) = moves.iter().position(|(commit, _)| commit == start) else {
        return false;
    };
    moves.windows(2).take(since_start).all(|pair| {
        let [(commit, action), (previous, _)] = pair else { return false };
        commit == previous || action.starts_with("commit:") || action.starts_with("commit (amend):")
    })
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use super::only_committed;

    fn judge(moves: &[(&str, &str)]) -> bool {
        let moves: Vec<_> = moves.iter().map(|&(id, action)| (id.into(), action.into())).collect();
        only_committed(&moves, "start")
    }

    #[test]
    fn commits_are_fine_on_any_branch() {
        let start = ("start", "checkout: moving from x to story");
        let branched = ("a", "checkout: moving from story to mine");
        assert!(judge(&[("b", "commit (amend): x"), branched, ("a", "commit: x"), start]));
    }

    #[test]
    fn other_peoples_commits_are_not() {
        let start = ("start", "commit: feat");
        assert!(!judge(&[
            ("b", "commit: x"),
            ("a", "checkout: moving from story to other"),
            start
        ]));
        assert!(!judge(&[("a", "reset: moving to HEAD~1"), start]));
        assert!(!judge(&[("a", "commit (merge): x"), start]));
        assert!(!judge(&[("a", "commit: x")]));
    }
}
