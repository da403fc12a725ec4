//! What to run, and how it ended.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::Environment;

/// A program to run, with everything that it is given.
#[derive(Clone, Debug)]
pub struct Job {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Environment,
    /// Written to the program's standard input, which is then closed.
    pub stdin: Vec<u8>,
    pub timeout: Option<Duration>,
    /// The longest that it may go without any output.
    pub idle_timeout: Option<Duration>,
    /// How long it may take to finish by itself once the loop has died or dropped it.
    pub patience: Duration,
    /// Whether the rest of an overlong line of output is wanted too.
    pub folds_long_lines: bool,
}

impl Job {
    pub fn new(program: impl Into<OsString>, dir: impl Into<PathBuf>, env: Environment) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            dir: dir.into(),
            env,
            stdin: Vec::new(),
            timeout: None,
            idle_timeout: None,
            patience: Duration::ZERO,
            folds_long_lines: false,
        }
    }

    /// A command line from the user's settings, run by the POSIX shell.
    pub fn shell(command: &str, dir: impl Into<PathBuf>, env: Environment) -> Self {
        Self::new("/bin/sh", dir, env).args(["-c", command])
    }

    #[must_use]
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Self { env: self.env.with(name, value), ..self }
    }

    #[must_use]
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    #[must_use]
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    #[must_use]
    pub fn idle_timeout(self, limit: Duration) -> Self {
        Self { idle_timeout: Some(limit), ..self }
    }

    #[must_use]
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// For searching a diff: an overlong line comes as several that overlap, each with its first
    /// character.
    #[must_use]
    pub fn fold_long_lines(self) -> Self {
        Self { folds_long_lines: true, ..self }
    }
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Idle,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

/// Reads on from the program's name: "`npm test` exited with code 1".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Idle => f.write_str("was silent for too long"),
        }
    }
}
