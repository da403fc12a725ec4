//! The loop itself: ingest, preflight, the stories' phases, and the one way out.

mod backoff;
mod budget;
mod conclude;
mod crew;
mod event;
mod halt;
mod herald;
mod ingest;
mod instruction;
mod ledger;
mod message;
mod phases;
mod preflight;
mod proposal;
mod pull_text;
mod run;
mod schedule;
mod session;
mod sitting;
mod skip;
mod story;
mod upstream;
mod worktree;

use std::path::PathBuf;
use std::rc::Rc;

use async_trait::async_trait;
use jiff::Timestamp;

pub use self::event::{Ending, Event, Proposal, ProposedAgent, ProposedStory};
pub use self::ingest::last_seen_board;
pub use self::preflight::{Diagnosis, Problem, diagnose};
pub use self::sitting::run;
pub use self::skip::{SetAside, skip};
use crate::agent::{self, Agent, Unavailable};
use crate::forge::{self, Connection, ForgeError, Hosted};
use crate::process::{Environment, Supervisor};
use crate::project::Project;
use crate::secrets::Secrets;
use crate::settings::{AgentKind, AgentSettings, Settings};
use crate::state::{LockError, StateError};

/// Everything outside the engine, handed to it.
pub struct World {
    pub project: Project,
    pub settings: Settings,
    pub env: Environment,
    pub supervisor: Supervisor,
    /// The folder under which every project's worktrees are made.
    pub worktrees: PathBuf,
    /// The wall clock. Timeouts use tokio's, which stands still while the machine sleeps.
    pub clock: Rc<dyn Fn() -> Timestamp>,
    pub parts: Rc<dyn Parts>,
    pub events: Rc<dyn Fn(Event)>,
}

impl World {
    /// To the millisecond, which is all that anyone reading the state file wants.
    fn now(&self) -> Timestamp {
        let now = (self.clock)();
        now.round(jiff::Unit::Millisecond).unwrap_or(now)
    }
}

/// Where agents and hosted forges come from.
#[async_trait(?Send)]
pub trait Parts {
    fn agent(
        &self,
        settings: &AgentSettings,
        installed_for: &[AgentKind],
        env: &Environment,
        supervisor: &Supervisor,
        secrets: &Secrets,
    ) -> Result<Rc<dyn Agent>, Unavailable>;

    async fn forge(&self, hosted: &Hosted, env: &Environment) -> Result<Connection, ForgeError>;
}

/// The agent CLIs on this machine, and the forges on the network.
pub struct Installed;

#[async_trait(?Send)]
impl Parts for Installed {
    fn agent(
        &self,
        settings: &AgentSettings,
        installed_for: &[AgentKind],
        env: &Environment,
        supervisor: &Supervisor,
        secrets: &Secrets,
    ) -> Result<Rc<dyn Agent>, Unavailable> {
        agent::connect(settings, installed_for, env, supervisor, secrets)
    }

    async fn forge(&self, hosted: &Hosted, env: &Environment) -> Result<Connection, ForgeError> {
        forge::connect(hosted, env).await
    }
}

/// What the user asked for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Story and epic keys as typed. None means resume.
    pub words: Vec<String>,
    pub base: Option<String>,
    pub restart: bool,
    pub no_merge: bool,
    /// The flags that changed a setting, which a HALT's command for going on has to repeat.
    pub flags: Vec<String>,
}

/// An ending that leaves the state untouched.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the plan was not confirmed")]
    Declined,
    #[error("{cause}")]
    Unusable { cause: String, hint: String },
}

impl Refusal {
    fn unusable(cause: impl ToString, hint: impl Into<String>) -> Self {
        Self::Unusable { cause: cause.to_string(), hint: hint.into() }
    }
}

impl From<StateError> for Refusal {
    fn from(error: StateError) -> Self {
        Self::unusable(&error, error.hint())
    }
}

impl From<LockError> for Refusal {
    fn from(error: LockError) -> Self {
        match error {
            LockError::Held(_) => Self::unusable(
                error,
                "follow it with `bmad-dev-loop status --watch`, or end it with `bmad-dev-loop stop`",
            ),
            LockError::Io(_) => Self::unusable(error, "check that the git directory is writable"),
        }
    }
}
