//! How a command ends, and the exit status of each ending.

use std::fmt::Display;
use std::process::ExitCode;

use super::terminal::Stream;
use crate::engine::{Ending, Refusal};
use crate::plan::PlanError;
use crate::project::ProjectError;
use crate::report::Tone;
use crate::settings::SettingsError;
use crate::state::{RunStatus, StateError};

pub type Outcome = Result<Exit, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    Blocked,
    /// Nothing was started and the state is untouched.
    Refused,
    Signal(i32),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Blocked => 1,
            Self::Refused => 2,
            Self::Signal(signal) => u8::try_from(128 + signal).unwrap_or(u8::MAX),
        }
    }

    /// How another run of ours ended. One that was killed has no code.
    pub fn from_code(code: Option<i32>) -> Self {
        match code {
            Some(0) => Self::Success,
            Some(2) => Self::Refused,
            Some(code @ 129..) => Self::Signal(code - 128),
            _ => Self::Blocked,
        }
    }

    pub fn of(ending: &Ending) -> Self {
        match (ending.halt.status, ending.signal) {
            (RunStatus::Done | RunStatus::HaltedDryRun, _) => Self::Success,
            (_, Some(signal)) => Self::Signal(signal),
            (_, None) => Self::Blocked,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.code().into()
    }
}

/// Why a command could not do its job.
#[derive(Debug)]
pub enum Failure {
    Unusable {
        cause: String,
        hint: String,
    },
    /// The reader has seen enough, as in `logs | head`.
    ClosedPipe,
}

impl Failure {
    pub fn new(cause: impl Display, hint: impl Display) -> Self {
        Self::Unusable { cause: cause.to_string(), hint: hint.to_string() }
    }

    pub fn announce(self) -> Exit {
        let Self::Unusable { cause, hint } = self else { return Exit::Success };
        let mut page = Stream::Err.viewport().page();
        page.hang(Tone::Bad.of("error: "), Tone::Plain, cause);
        if !hint.is_empty() {
            page.next(hint);
        }
        let _ = Stream::Err.write(page);
        Exit::Refused
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unusable { cause, hint } => Self::Unusable { cause, hint },
            Refusal::Declined => Self::new(
                "the plan was not confirmed, so nothing was started",
                "run the same command and answer `y`, or add --yes",
            ),
        }
    }
}

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self::new(&error, error.hint())
    }
}

/// These errors end with their own remedy.
macro_rules! self_explanatory {
    ($($error:ty),+) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::new(error, "")
            }
        }
    )+};
}
self_explanatory!(SettingsError, ProjectError, PlanError);

/// Gives a library's error what it lacks: what we were doing, and what to do about it.
pub trait Remedy<T> {
    fn or_fail(self, doing: impl Display, hint: &str) -> Result<T, Failure>;
}

impl<T, E: Display> Remedy<T> for Result<T, E> {
    fn or_fail(self, doing: impl Display, hint: &str) -> Result<T, Failure> {
        self.map_err(|error| Failure::new(format!("{doing}: {error}"), hint))
    }
}

pub const CHECK_THE_DISK: &str = "free some disk space, or make the folder writable";
pub const REPORT_A_BUG: &str = "this is a bug in bmad-dev-loop; please report it";
