//! Starting git: directly for quick questions, under a guardian for whatever takes a lock or runs
//! the project's code.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use super::{Repo, Result};
use crate::process::{Captured, Environment, Flow, Job, Stream};

/// Long enough for a hook that runs the test suite, or a first fetch of large files.
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Background helpers would outlive their step, and submodules are updated on their own.
const SETTINGS: [&str; 4] =
    ["gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false", "submodule.recurse=false"];

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    Io(#[from] io::Error),
    #[error("`git {command}` failed: {}", output.trim())]
    Failed { command: String, output: String },
}

/// Also forgets the repository of whichever hook or alias may have started us.
pub(super) fn without_prompts(env: &Environment) -> Environment {
    env.clone()
        .without_repository()
        .with("GIT_TERMINAL_PROMPT", "0")
        .with("GCM_INTERACTIVE", "never")
        .with("SSH_ASKPASS_REQUIRE", "never")
        .with("GIT_EDITOR", ":")
        .with("GIT_OPTIONAL_LOCKS", "0")
}

pub(super) struct Call<'a> {
    repo: &'a Repo,
    args: Vec<OsString>,
    env: Environment,
    stdin: Vec<u8>,
    patience: Duration,
}

impl Repo {
    pub(super) fn git(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Call<'_> {
        // Hooks run code that agents wrote, so only calls to the remote get the forge's token.
        let env = self.env.without_forge_tokens();
        Call { repo: self, args: Vec::new(), env, stdin: Vec::new(), patience: Duration::ZERO }
            .args(args)
    }
}

impl Call<'_> {
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Ends the arguments with paths that git takes literally.
    pub fn paths(self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        self.args(["--"]).args(paths.into_iter().map(|path| joined(":(literal)", path.as_ref())))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env = self.env.with(name, value.as_ref());
        self
    }

    pub fn with_credentials(mut self) -> Self {
        self.env = self.repo.env.clone();
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Lets the call finish even if the loop dies: half of it would be worse than all of it.
    pub fn uninterrupted(mut self) -> Self {
        self.patience = Duration::from_secs(60);
        self
    }

    /// Standard output of a quick call that takes no lock.
    pub async fn read(self) -> Result<Vec<u8>> {
        let command = self.name();
        let output = self.output().await?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(command, &output)) }
    }

    /// For calls whose exit code 1 is an answer. Returns whether it was 0, and the output.
    pub async fn answer(self) -> Result<(bool, Vec<u8>)> {
        let command = self.name();
        let output = self.output().await?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(failure(command, &output)),
        }
    }

    pub async fn text(self) -> Result<String> {
        Ok(text_from(&self.read().await?))
    }

    pub async fn text_if_found(self) -> Result<Option<String>> {
        let (found, output) = self.answer().await?;
        Ok(found.then(|| text_from(&output)))
    }

    /// The paths that a call with `-z` lists.
    pub async fn path_list(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.read().await?).map(path_from).collect())
    }

    /// Runs a supervised call that must succeed.
    pub async fn run(self) -> Result<()> {
        self.supervised().await.map(drop)
    }

    /// As [`Self::run`], returning the end of its output.
    pub async fn supervised(self) -> Result<String> {
        let command = self.name();
        let Captured { exit, tail } = self.capture().await?;
        if exit.success() {
            return Ok(tail);
        }
        let output = if tail.trim().is_empty() { exit.to_string() } else { tail };
        Err(GitError::Failed { command, output })
    }

    pub async fn capture(self) -> Result<Captured> {
        let _note = self.repo.note_call();
        Ok(self.repo.supervisor.capture(self.job()).await?)
    }

    /// Streams standard output, for calls whose output has no bound.
    pub async fn each_line(self, mut visit: impl FnMut(&str)) -> Result<()> {
        let (command, mut output) = (self.name(), String::new());
        let mut on_line = |stream, line: &str| {
            match stream {
                Stream::Stdout => visit(line),
                Stream::Stderr => line.clone_into(&mut output),
            }
            Flow::Continue
        };
        let exit = self.repo.supervisor.run(self.job().fold_long_lines(), &mut on_line).await?;
        if exit.success() { Ok(()) } else { Err(GitError::Failed { command, output }) }
    }

    fn name(&self) -> String {
        self.args.first().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
    }

    fn full_args(&self) -> impl Iterator<Item = &OsStr> {
        let settings = SETTINGS.into_iter().flat_map(|setting| ["-c", setting]).map(OsStr::new);
        settings.chain(self.args.iter().map(OsString::as_os_str))
    }

    fn job(&self) -> Job {
        Job::new(&self.repo.program, &self.repo.top, self.env.clone())
            .args(self.full_args())
            .stdin(self.stdin.clone())
            .timeout(TIMEOUT)
            .patience(self.patience)
    }

    async fn output(self) -> io::Result<Output> {
        let mut command = Command::new(&self.repo.program);
        command.args(self.full_args()).current_dir(&self.repo.top);
        // In a group of its own, Ctrl-C cannot pass for a failure of git.
        command.env_clear().envs(self.env.iter()).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let input = self.stdin;
        tokio::task::spawn_blocking(move || {
            let mut child = command.spawn()?;
            let stdin = child.stdin.take().filter(|_| !input.is_empty());
            thread::scope(|scope| {
                if let Some(mut stdin) = stdin {
                    scope.spawn(move || stdin.write_all(&input));
                }
                child.wait_with_output()
            })
        })
        .await?
    }
}

fn failure(command: String, output: &Output) -> GitError {
    GitError::Failed { command, output: text_from(&output.stderr) }
}

pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn text_from(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

pub(super) fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub(super) fn joined(prefix: &str, path: &Path) -> OsString {
    OsString::from_iter([prefix.as_ref(), path.as_os_str()])
}
