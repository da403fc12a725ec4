//! What every story of a run shares.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::backoff::Backoff;
use super::crew::{Crew, Missing};
use super::halt::{Condition, Halt};
use super::herald::Herald;
use super::ledger::Ledger;
use super::upstream::Upstream;
use super::{Event, World};
use crate::forge::{Forge, ForgeError, Repository};
use crate::git::Repo;
use crate::process::Supervisor;
use crate::settings::{AgentKind, Workflow};
use crate::state::{Home, State};

/// With the default poll interval, an outage may last about an hour.
const OUTAGE_TRIES: u32 = 64;
pub const BRIEF_TRIES: u32 = 3;

/// What there is whether or not a run gets under way.
pub struct Office<'a> {
    pub world: &'a World,
    pub herald: Herald<'a>,
    pub supervisor: Supervisor,
    /// `None` outside a repository.
    pub home: Option<Home>,
    pub ledger: Ledger,
    pub crew: Result<Crew, Missing>,
    /// When each kind of agent may work again after hitting its usage limit.
    pub pauses: RefCell<BTreeMap<AgentKind, Timestamp>>,
}

impl Office<'_> {
    /// A usage limit outlasts a restart.
    pub fn restore_pauses(&self, crew: &Crew, state: &State) {
        let steps = state.stories.iter().filter_map(|story| story.work.step.as_ref());
        let paused = steps.filter_map(|step| {
            let kind = crew.agent(step.role).kind();
            let is_same_agent = step.conversation.as_ref().is_none_or(|talk| talk.is_with(kind));
            Some((kind, step.paused_until.filter(|_| is_same_agent)?))
        });
        let now = self.world.now();
        self.pauses.borrow_mut().extend(paused.filter(|&(_, until)| until > now));
    }
}

/// Everything that preflight found to be in order, bar the agents.
pub struct Site {
    /// The user's checkout.
    pub repo: Repo,
    pub home: Home,
    pub upstream: Upstream,
    pub forge: Rc<dyn Forge>,
    pub rules: Repository,
}

pub struct Run<'a> {
    pub office: &'a Office<'a>,
    pub site: Site,
    pub crew: &'a Crew,
    /// The folder that holds this project's worktrees.
    pub worktrees: PathBuf,
}

impl Run<'_> {
    pub fn workflow(&self) -> &Workflow {
        &self.office.world.settings.workflow
    }

    pub fn ledger(&self) -> &Ledger {
        &self.office.ledger
    }

    pub fn now(&self) -> Timestamp {
        self.office.world.now()
    }

    pub fn emit(&self, event: Event) {
        self.office.herald.emit(event);
    }

    /// Turns a path within the project into a path within its repository.
    pub fn in_repo(&self, path: &Path) -> PathBuf {
        self.site.repo.locate(path)
    }

    pub fn board(&self) -> PathBuf {
        self.in_repo(&self.office.world.project.sprint_file)
    }

    /// As of the last fetch; empty where the base has no sprint file.
    pub async fn board_on_base(&self) -> Vec<u8> {
        let board = self.site.repo.file(&self.site.upstream.base_ref(), &self.board()).await;
        board.ok().flatten().unwrap_or_default()
    }

    /// A sixth of the longest gap: 5 seconds by default, unless the forge's quota needs more.
    pub fn poll_gap(&self) -> Duration {
        let longest = self.workflow().ci_poll_interval;
        self.site.forge.poll_gap(longest / 6).min(longest)
    }

    /// Sits out an outage. `call` must be safe to repeat: a write looks before it acts.
    pub async fn persist<T>(
        &self,
        key: &str,
        call: impl AsyncFnMut() -> Result<T, ForgeError>,
    ) -> Result<T, Halt> {
        let backoff = Backoff::for_forge(self.workflow().ci_poll_interval, OUTAGE_TRIES);
        let announce =
            |cause: &str, pause| self.announce_wait(key, format!("retrying: {cause}"), pause);
        Ok(retry(backoff, announce, call).await?)
    }

    /// For a call that the run can do without.
    pub async fn try_briefly<T>(
        &self,
        call: impl AsyncFnMut() -> Result<T, ForgeError>,
    ) -> Result<T, ForgeError> {
        retry(Backoff::for_forge(self.workflow().ci_poll_interval, BRIEF_TRIES), |_, _| (), call)
            .await
    }

    pub fn announce_wait(&self, key: &str, reason: String, at_most: Duration) {
        let until = self.now().checked_add(at_most).ok();
        self.emit(Event::Waiting { key: key.to_owned(), reason, until });
    }
}

/// Repeats a call while it fails for a passing reason, never sooner than the forge asks.
pub async fn retry<T>(
    mut backoff: Backoff,
    announce: impl Fn(&str, Duration),
    mut call: impl AsyncFnMut() -> Result<T, ForgeError>,
) -> Result<T, ForgeError> {
    loop {
        let outcome = call().await;
        let Err(ForgeError::Transient { cause, retry_after }) = &outcome else { return outcome };
        let Some(pause) = backoff.next() else { return outcome };
        let pause = pause.max(retry_after.unwrap_or_default());
        announce(cause, pause);
        tokio::time::sleep(pause).await;
    }
}

impl From<ForgeError> for Halt {
    fn from(error: ForgeError) -> Self {
        match error {
            ForgeError::Refused { cause, hint } => Condition::Forge(cause).remedy(hint),
            ForgeError::Transient { cause, .. } => {
                Condition::Forge(cause).remedy("wait until the forge can be reached")
            }
        }
    }
}
