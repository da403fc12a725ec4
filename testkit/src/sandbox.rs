//! A BMAD project in a temporary folder, and the real binary sealed inside it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use crate::github::{self, GitHub};
use crate::running::{Outcome, Running, wait_until};

pub const ARTIFACTS: &str = "_bmad-output/implementation-artifacts";
pub const BOARD: &str = "_bmad-output/implementation-artifacts/sprint-status.yaml";
pub const STATE: &str = "_bmad-output/implementation-artifacts/loop-status.yaml";

/// Epic 4, with stories `4-1-story-1` and so on, a scripted agent, and at first the local forge.
pub struct Sandbox {
    dir: tempfile::TempDir,
    binary: PathBuf,
    /// The user's checkout.
    pub repo: PathBuf,
    /// The BMAD project: the checkout, unless a test moves it into a subfolder.
    pub project: PathBuf,
    env: RefCell<BTreeMap<String, String>>,
    settings: RefCell<BTreeMap<String, String>>,
    rules: RefCell<Vec<(String, String)>>,
}

/// The path of story `4-{number}`'s file.
pub fn story_path(number: usize) -> String {
    format!("{ARTIFACTS}/4-{number}-story-{number}.md")
}

impl Sandbox {
    /// A repository in which the sprint file and `stories` story files are committed on `main`.
    pub fn new(binary: impl Into<PathBuf>, stories: usize) -> Self {
        let sandbox = Self::empty(binary);
        sandbox.write_epic(stories);
        sandbox.commit("Plan epic 4");
        sandbox
    }

    /// A repository with one commit and no BMAD files but our settings, which git ignores.
    pub fn empty(binary: impl Into<PathBuf>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for folder in ["home", "bin", "kit/prompts", "kit/signals", "my project"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        link_tools(&root.join("bin"));
        fs::write(root.join("kit/agent.sh"), include_str!("agent.sh")).unwrap();
        let identity =
            "[user]\nname = Tester\nemail = tester@example.invalid\n[init]\ndefaultBranch = main\n";
        fs::write(root.join("home/.gitconfig"), identity).unwrap();

        let text = |folder: &str| root.join(folder).display().to_string();
        let env =
            [("HOME", text("home")), ("PATH", text("bin")), ("GIT_CONFIG_NOSYSTEM", "1".into())];
        let sandbox = Self {
            binary: binary.into(),
            repo: root.join("my project"),
            project: root.join("my project"),
            env: RefCell::new(env.map(|(name, value)| (name.to_owned(), value)).into()),
            settings: RefCell::default(),
            rules: RefCell::default(),
            dir,
        };
        sandbox.git(&["init", "--quiet", "--template="]);
        sandbox
            .write(".gitignore", "*.user.toml\n")
            .write("README.md", "A project.\n")
            .commit("Start");
        sandbox
            .set("agent.kind", "command")
            .set("agent.command", ["sh", &text("kit/agent.sh"), &text("kit")]);
        sandbox.set("workflow.ci_command", "true").set("workflow.ci_poll_interval_seconds", 0.12);
        sandbox.set("workflow.ci_settle_seconds", 0).write_rules();
        sandbox
    }

    /// Writes the sprint file and the story files, without committing them.
    pub fn write_epic(&self, stories: usize) -> &Self {
        let mut board = String::from("# The board\ndevelopment_status:\n  epic-4: backlog\n");
        for number in 1..=stories {
            board += &format!("  4-{number}-story-{number}: ready-for-dev\n");
            let criteria = "## Acceptance Criteria\n\n1. It works.\n";
            self.write(
                story_path(number),
                format!("# Story 4.{number}\n\nStatus: ready-for-dev\n\n{criteria}"),
            );
        }
        self.write(BOARD, board)
    }

    /// Gives the repository a bare `origin` that holds its `main`, and returns where that is.
    pub fn add_remote(&self) -> PathBuf {
        let remote = self.path("remote.git");
        self.git(&["clone", "--quiet", "--bare", "--template=", ".", remote.to_str().unwrap()]);
        self.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
        self.git(&["fetch", "--quiet", "origin"]);
        remote
    }

    /// Moves the project from the local forge to a stand-in GitHub.
    pub fn github(&self) -> GitHub {
        let github = GitHub::start(self.add_remote());
        let (variable, token) = github.env();
        self.set("forge.kind", "github").set("forge.api_url", github.api_url());
        self.set("forge.repository", github::REPOSITORY).unset("workflow.ci_command");
        self.set_env(variable, token);
        github
    }

    /// Runs git in the bare repository behind `origin`.
    pub fn remote_git(&self, args: &[&str]) -> String {
        self.git_in(&self.path("remote.git"), args)
    }

    /// Sets a key such as `workflow.jobs` in the user's settings.
    pub fn set(&self, key: &str, value: impl serde::Serialize) -> &Self {
        self.settings.borrow_mut().insert(key.to_owned(), serde_json::to_string(&value).unwrap());
        self.write_settings()
    }

    pub fn unset(&self, key: &str) -> &Self {
        self.settings.borrow_mut().remove(key);
        self.write_settings()
    }

    fn write_settings(&self) -> &Self {
        let lines = self
            .settings
            .borrow()
            .iter()
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect::<String>();
        self.write("_bmad/custom/bmad-dev-loop.user.toml", lines)
    }

    pub fn set_env(&self, name: &str, value: impl Into<String>) -> &Self {
        self.env.borrow_mut().insert(name.to_owned(), value.into());
        self
    }

    pub fn unset_env(&self, name: &str) -> &Self {
        self.env.borrow_mut().remove(name);
        self
    }

    pub fn env(&self) -> BTreeMap<String, String> {
        self.env.borrow().clone()
    }

    /// Has the agent run `script` for calls that begin with `call`: `review`, `review 4-1`, or
    /// `review 4-1 2` for the second. `*` stands for any word, and the newest rule wins.
    pub fn on(&self, call: &str, script: &str) -> &Self {
        let words: Vec<&str> = call.split(' ').chain(["*", "*"]).take(3).collect();
        self.rules.borrow_mut().insert(0, (words.join("\\ "), script.to_owned()));
        self.write_rules()
    }

    fn write_rules(&self) -> &Self {
        let rules: String = self
            .rules
            .borrow()
            .iter()
            .map(|(call, script)| format!("{call})\n{script}\n;;\n"))
            .collect();
        fs::write(
            self.path("kit/rules.sh"),
            format!("case \"$call $n\" in\n{rules}*) usual ;;\nesac\n"),
        )
        .unwrap();
        self
    }

    /// The agent's calls so far, such as `dev 4-1`.
    pub fn calls(&self) -> Vec<String> {
        fs::read_to_string(self.path("kit/calls"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// The prompt of a call such as `review 4-1 2`.
    pub fn prompt(&self, call: &str) -> String {
        fs::read_to_string(self.path("kit/prompts").join(call)).unwrap()
    }

    /// The file behind the agent's `signal NAME` and `await NAME`.
    pub fn signal_file(&self, name: &str) -> PathBuf {
        self.path("kit/signals").join(name)
    }

    pub fn signal(&self, name: &str) {
        fs::write(self.signal_file(name), "").unwrap();
    }

    pub fn await_signal(&self, name: &str) {
        wait_until(name, || self.signal_file(name).exists());
    }

    /// A path beside the checkout.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    /// The loop's worktree with this number.
    pub fn worktree(&self, slot: usize) -> PathBuf {
        let mut projects =
            fs::read_dir(self.path("home/.local/share/bmad-dev-loop/worktrees")).unwrap();
        projects.next().unwrap().unwrap().path().join(slot.to_string())
    }

    /// Writes a file, given relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn write_script(&self, path: impl AsRef<Path>, script: &str) -> &Self {
        // By a child, since a file that this process holds open could not be executed by a sibling test's fork.
        let path = self.project.join(path);
        self.write(path.with_extension("text"), format!("#!/bin/sh\n{script}\n"));
        let install = r#"cp "$1" "$2" && rm "$1" && chmod +x "$2""#;
        let mut shell = self.program("sh", &self.repo);
        assert!(
            shell
                .args(["-c", install, "sh"])
                .arg(path.with_extension("text"))
                .arg(path)
                .status()
                .unwrap()
                .success()
        );
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    /// Replaces text that must be in the file.
    pub fn edit(&self, path: impl AsRef<Path>, from: &str, to: &str) -> &Self {
        let text = self.read(&path);
        assert!(text.contains(from), "no `{from}` in:\n{text}");
        self.write(path, text.replace(from, to))
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git(&["add", "--all"]);
        // A large commit would start git's housekeeping in the background.
        self.git(&["-c", "maintenance.auto=false", "commit", "-qn", "--message", message]);
        self
    }

    /// Runs git in the checkout, and returns its trimmed output.
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(&self.repo, args)
    }

    pub fn git_in(&self, dir: &Path, args: &[&str]) -> String {
        let output = self.program("git", dir).args(args).output().unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Whether any ref that the loop has saved holds this text.
    pub fn has_saved(&self, text: &str) -> bool {
        self.git(&["log", "--patch", "--glob=refs/bmad-dev-loop/saved"]).contains(text)
    }

    /// `loop-status.yaml`, with its frontmatter and its body as one object.
    pub fn state(&self) -> Value {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&self.read(STATE)).unwrap();
        documents.into_iter().flat_map(|document| document.as_object().unwrap().clone()).collect()
    }

    /// Any program, sealed.
    pub fn program(&self, program: impl AsRef<Path>, dir: &Path) -> Command {
        // A full path is started without a fork.
        let linked = Some(self.path("bin").join(&program)).filter(|linked| linked.exists());
        let mut command = Command::new(linked.as_deref().unwrap_or(program.as_ref()));
        command.env_clear().envs(self.env()).current_dir(dir).stdin(Stdio::null());
        command
    }

    /// Our binary, sealed, in the project.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary, &self.project);
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(args))
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.spawn(args).wait()
    }

    /// Runs `epic-4 --yes`, which starts the run or resumes it.
    pub fn run_epic(&self) -> Outcome {
        self.run(&["epic-4", "--yes"])
    }
}

/// A `PATH` of plain tools, on which no agent CLI or forge CLI of this machine can be found.
fn link_tools(bin: &Path) {
    let tools = "sh git cat cp mv rm mkdir chmod touch sleep grep sed head tail tr wc env ls yes basename dirname uname";
    for name in tools.split(' ') {
        std::os::unix::fs::symlink(tool(name), bin.join(name)).unwrap();
    }
}

/// Where the machine has a plain tool.
pub(crate) fn tool(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap();
    let found = env::split_paths(&path).map(|dir| dir.join(name)).find(|found| found.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH"))
}
