//! One agent step from start to validated result, through limits, outages and a repair request.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;

use super::backoff::Backoff;
use super::crew::Crew;
use super::halt::{Condition, Halt};
use super::run::Office;
use super::{Event, budget};
use crate::agent::prompt::{self, Brief, Followup, Setting};
use crate::agent::result::{self, Answer, Malformed};
use crate::agent::{Failure, Progress, RESULT_FILE, Task};
use crate::settings::Role;
use crate::state::{Home, Step};
use crate::usage::{Conversation, Usage};

const OVERLOAD_TRIES: u32 = 8;
/// A provider's clock and ours may differ a little.
const RESET_MARGIN: Duration = Duration::from_secs(1);

/// Whoever a step is for, and keeps its progress.
pub trait Client {
    fn save_step(&self, step: &Step) -> Result<(), Halt>;
    fn usage(&self) -> Usage;
    fn set_usage(&self, usage: Usage);
    /// Whether to sit out a usage limit or an overloaded provider.
    fn can_wait(&self) -> bool;
}

pub struct Session<'a> {
    pub office: &'a Office<'a>,
    pub crew: &'a Crew,
    pub home: &'a Home,
    pub client: &'a dyn Client,
    pub key: &'a str,
    pub setting: Setting,
    pub dir: PathBuf,
    pub slot: usize,
    pub step: RefCell<Step>,
    /// A conversation to continue if the step has none of its own yet.
    pub inherited: Option<Conversation>,
}

pub enum StepError {
    /// The agent did not do its job, for this reason.
    Failed(String),
    Halt(Halt),
}

impl<E: Into<Halt>> From<E> for StepError {
    fn from(error: E) -> Self {
        Self::Halt(error.into())
    }
}

impl Session<'_> {
    /// `resumed` says that the step was begun earlier, and may even have finished.
    pub async fn run<T: Answer>(mut self, brief: &Brief, resumed: bool) -> Result<T, StepError> {
        let interval = self.office.world.settings.workflow.ci_poll_interval;
        let mut overload = Backoff::for_agent(interval, OVERLOAD_TRIES);
        let mut unknown_reset = Backoff::for_agent(interval, u32::MAX);
        let mut followup = resumed.then_some(Followup::Interrupted);
        let mut repair_requested = false;
        if resumed && let Ok(result) = self.result() {
            return Ok(result);
        }
        loop {
            self.sit_out_usage_limit().await;
            let failure = match self.invoke(brief, followup.as_ref()).await? {
                Err(failure) => failure,
                Ok(()) => match self.result() {
                    Ok(result) => return Ok(result),
                    Err(fault) if repair_requested => {
                        return Err(StepError::Failed(format!("no valid result: {fault}")));
                    }
                    Err(fault) => {
                        repair_requested = true;
                        followup = Some(Followup::Repair(fault.to_string()));
                        continue;
                    }
                },
            };
            followup.get_or_insert(Followup::Interrupted);
            match failure {
                Failure::UsageLimit { resets_at } if self.client.can_wait() => {
                    let now = self.office.world.now();
                    let guess = || now.checked_add(unknown_reset.next()?).ok();
                    self.pause_until(resets_at.filter(|&reset| reset > now).or_else(guess))?;
                }
                Failure::Overloaded(_) if self.client.can_wait() => {
                    let pause = overload.next().ok_or_else(|| self.give_up(&failure))?;
                    let until = self.office.world.now().checked_add(pause).ok();
                    self.announce_wait(format!("retrying: {failure}"), until);
                    tokio::time::sleep(pause).await;
                }
                // The files hold the work so far, so a fresh conversation can go on from them.
                Failure::ContextOverflow | Failure::UnknownConversation
                    if self.conversation().is_some() && overload.next().is_some() =>
                {
                    self.inherited = None;
                    self.change_step(|step| step.conversation = None)?;
                }
                _ => return Err(self.give_up(&failure)),
            }
        }
    }

    async fn invoke(
        &self,
        brief: &Brief,
        followup: Option<&Followup>,
    ) -> Result<Result<(), Failure>, Halt> {
        let Office { world, herald, ledger, .. } = self.office;
        let workflow = &world.settings.workflow;
        let within_budget = || budget::check(workflow, ledger.state().usage());
        within_budget()?;

        let remembers = self.step.borrow().conversation.is_some();
        let prompt = prompt::render(brief, &self.setting, followup, remembers)
            .map_err(std::io::Error::other)?;
        let conversation = self.conversation();
        let task = Task {
            role: self.role(),
            story: &self.setting.key,
            story_file: Path::new(&self.setting.story_file),
            dir: &self.dir,
            slot: self.slot,
            prompt: &herald.clean(&prompt),
            resume: conversation.as_ref(),
            folder: &self.folder(),
            env: &[],
            cost_left_usd: budget::dollars_left(workflow, ledger.state().usage()),
        };
        let (spent_before, overspent, unsaved) =
            (self.client.usage(), Notify::new(), Cell::new(None));
        let observe = |progress| match progress {
            Progress::Activity(text) => {
                herald.emit(Event::AgentActivity { key: self.key.to_owned(), text });
            }
            Progress::Conversation(conversation) => {
                unsaved.set(self.change_step(|step| step.conversation = Some(conversation)).err());
            }
            Progress::Spent(usage) => {
                self.client.set_usage(spent_before + usage);
                if within_budget().is_err() {
                    overspent.notify_one();
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = self.crew.agent(self.role()).run(&task, &observe) => outcome,
            // The last tokens of a step and its result arrive together; keep what was paid for.
            () = overspent.notified() => {
                if task.result_file().exists() { Ok(()) } else { Err(Failure::OverBudget) }
            }
        };
        unsaved.take().map_or(Ok(outcome), Err)
    }

    fn give_up(&self, failure: &Failure) -> StepError {
        let agent = self.crew.describe(self.role());
        let unusable =
            |remedy: &str| Condition::NoSubagents(format!("{agent}: {failure}")).remedy(remedy);
        StepError::Halt(match failure {
            Failure::Login(_) => unusable("log in to the agent"),
            Failure::NoCredit(_) => unusable("add credit to the agent's account"),
            Failure::UnknownModel(_) => unusable("correct the model's name in the settings"),
            Failure::OverBudget => {
                let workflow = &self.office.world.settings.workflow;
                budget::reached(workflow, self.office.ledger.state().usage())
            }
            _ => return StepError::Failed(failure.to_string()),
        })
    }

    /// A limit belongs to the account, so it holds back every story on that agent.
    fn pause_until(&self, until: Option<Timestamp>) -> Result<(), Halt> {
        let kind = self.crew.agent(self.role()).kind();
        self.office.pauses.borrow_mut().extend(until.map(|until| (kind, until)));
        self.change_step(|step| step.paused_until = until)
    }

    async fn sit_out_usage_limit(&self) {
        let kind = self.crew.agent(self.role()).kind();
        let left =
            |until: Timestamp| Duration::try_from(until.duration_since(self.office.world.now()));
        let until = self.office.pauses.borrow().get(&kind).copied();
        let Some(until) = until.filter(|&until| left(until).is_ok() && self.client.can_wait())
        else {
            return;
        };
        self.announce_wait(format!("{kind} has reached its usage limit"), Some(until));
        // In short naps, because the reset is by the wall clock and timers stop during a suspend.
        while let Ok(left) = left(until) {
            tokio::time::sleep(left.min(Duration::from_secs(30)) + RESET_MARGIN).await;
        }
    }

    fn announce_wait(&self, reason: String, until: Option<Timestamp>) {
        self.office.herald.emit(Event::Waiting { key: self.key.to_owned(), reason, until });
    }

    fn result<T: Answer>(&self) -> Result<T, Malformed> {
        let answer = fs::read_to_string(self.folder().join(RESULT_FILE)).unwrap_or_default();
        result::parse(self.role(), &answer)
    }

    fn change_step(&self, change: impl FnOnce(&mut Step)) -> Result<(), Halt> {
        change(&mut self.step.borrow_mut());
        self.client.save_step(&self.step.borrow())
    }

    fn conversation(&self) -> Option<Conversation> {
        self.step.borrow().conversation.clone().or_else(|| self.inherited.clone())
    }

    fn role(&self) -> Role {
        self.step.borrow().role
    }

    fn folder(&self) -> PathBuf {
        self.home.story_logs(self.key).join(&self.step.borrow().log)
    }
}
