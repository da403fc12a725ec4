//! A sealed repository in which the cases make commits.

use std::path::PathBuf;
use std::process::Command;

pub struct Work {
    dir: tempfile::TempDir,
    /// `None` for the local forge, whose branches are this repository's own.
    pub remote: Option<String>,
}

impl Work {
    /// One commit on `main`, which is not checked out.
    pub fn new() -> Self {
        let work = Self { dir: tempfile::tempdir().unwrap(), remote: None };
        std::fs::create_dir(work.path()).unwrap();
        work.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        work.git(&["config", "user.name", "Tester"]);
        work.git(&["config", "user.email", "tester@example.invalid"]);
        work.git(&["commit", "--allow-empty", "--message=Start"]);
        work.git(&["checkout", "--detach"]);
        work
    }

    /// The same, with `main` pushed to `remote`, or else to a bare repository made for it.
    pub fn with_remote(remote: Option<String>) -> Self {
        let mut work = Self::new();
        let remote = remote.unwrap_or_else(|| {
            work.git(&["init", "--quiet", "--template=", "--bare", "../remote.git"]);
            work.dir.path().join("remote.git").display().to_string()
        });
        work.git(&["push", &remote, "main"]);
        work.remote = Some(remote);
        work
    }

    pub fn path(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    /// Commits one file to a branch, new ones starting from `main`, and returns the commit.
    pub fn push(&self, branch: &str, path: &str, content: &str) -> String {
        let exists = !self.git(&["branch", "--list", branch]).is_empty();
        self.git(&["checkout", "--detach", if exists { branch } else { "main" }]);
        let file = self.path().join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
        self.git(&["add", path]);
        self.git(&["commit", "--message", &format!("Edit {path}")]);
        self.git(&["branch", "--force", branch]);
        if let Some(remote) = &self.remote {
            self.git(&["push", remote, branch]);
        }
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn delete(&self, branch: &str) {
        self.git(&[
            "push",
            self.remote.as_deref().unwrap_or("."),
            &format!(":refs/heads/{branch}"),
        ]);
    }

    /// The forge's `main`.
    pub fn base(&self) -> String {
        if let Some(remote) = &self.remote {
            self.git(&["fetch", remote, "main:main"]);
        }
        self.git(&["rev-parse", "main"])
    }

    pub fn env(&self) -> [(&'static str, String); 3] {
        let (path, home) = (std::env::var("PATH").unwrap(), self.dir.path().display().to_string());
        [("PATH", path), ("HOME", home), ("GIT_CONFIG_NOSYSTEM", "1".into())]
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        let output =
            git.env_clear().envs(self.env()).current_dir(self.path()).args(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}
