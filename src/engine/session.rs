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
use crate::agent::{self, Failure, Progress, RESULT_FILE, Task};
use crate::settings::{AgentKind, Role, Workflow};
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

/// What came of starting the agent once.
struct Attempt {
    outcome: Result<(), Failure>,
    spent: Usage,
    spent_its_share: bool,
    /// Whether it was given a conversation to continue.
    was_continued: bool,
}

struct Retries {
    overload: Backoff,
    /// For a usage limit that does not say when it ends.
    unknown_reset: Backoff,
}

impl Retries {
    fn new(interval: Duration) -> Self {
        Self {
            overload: Backoff::for_agent(interval, OVERLOAD_TRIES),
            unknown_reset: Backoff::for_agent(interval, u32::MAX),
        }
    }
}

impl Session<'_> {
    /// `resumed` says that the step was begun earlier, and may even have finished.
    pub async fn run<T: Answer>(mut self, brief: &Brief, resumed: bool) -> Result<T, StepError> {
        if resumed {
            // A crash may have come between the agent's writing its result and our redacting it.
            agent::adopt_answer(&self.folder().join(RESULT_FILE), &self.office.herald.secrets)?;
            if let Ok(result) = self.result() {
                return Ok(result);
            }
        }
        self.forget_other_agents_conversations();
        let mut retries = Retries::new(self.workflow().ci_poll_interval);
        let mut followup = resumed.then_some(Followup::Interrupted);
        loop {
            self.sit_out_usage_limit().await;
            let attempt = self.invoke(brief, followup.as_ref()).await?;
            if let Err(failure) = &attempt.outcome {
                self.recover(failure, &attempt, &mut retries).await?;
                followup.get_or_insert(Followup::Interrupted);
                continue;
            }
            budget::check_metered(
                self.workflow(),
                &self.crew.describe(self.role()),
                attempt.spent,
            )?;
            match self.result() {
                Ok(result) => return Ok(result),
                Err(fault) if matches!(followup, Some(Followup::Repair(_))) => {
                    return Err(StepError::Failed(format!("no valid result: {fault}")));
                }
                Err(fault) => followup = Some(Followup::Repair(fault.to_string())),
            }
        }
    }

    /// Gets ready for another attempt, if one can help.
    async fn recover(
        &mut self,
        failure: &Failure,
        attempt: &Attempt,
        retries: &mut Retries,
    ) -> Result<(), StepError> {
        let now = self.office.world.now();
        match failure {
            Failure::UsageLimit { resets_at } if self.client.can_wait() => {
                let guess = || now.checked_add(retries.unknown_reset.next()?).ok();
                self.pause_until(resets_at.filter(|&reset| reset > now).or_else(guess))?;
            }
            Failure::Overloaded(_) if self.client.can_wait() => {
                let pause = retries.overload.next().ok_or_else(|| self.give_up(failure))?;
                self.announce_wait(format!("retrying: {failure}"), now.checked_add(pause).ok());
                tokio::time::sleep(pause).await;
            }
            // The next attempt gets another share, or finds that the cap is reached.
            Failure::OverBudget if attempt.spent_its_share => {}
            Failure::OverBudget => {
                budget::check(self.workflow(), self.office.ledger.state().usage())?;
                return Err(self.give_up(failure));
            }
            Failure::ContextOverflow | Failure::UnknownConversation
                if self.conversation().is_some() && retries.overload.next().is_some() =>
            {
                self.start_afresh()?;
            }
            // A provider can reject a conversation for good, for one image or one broken turn.
            Failure::Other(_) if attempt.was_continued && attempt.spent.tokens == 0 => {
                self.start_afresh()?;
            }
            _ => return Err(self.give_up(failure)),
        }
        Ok(())
    }

    async fn invoke(&self, brief: &Brief, followup: Option<&Followup>) -> Result<Attempt, Halt> {
        let Office { herald, ledger, .. } = self.office;
        let within_budget = || budget::check(self.workflow(), ledger.state().usage());
        within_budget()?;
        let share = self.crew.purse.share(self.workflow(), ledger.state().usage());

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
            cost_left_usd: share.as_ref().map(|share| share.dollars),
        };
        let (spent_before, spent) = (self.client.usage(), Cell::new(Usage::default()));
        let (overspent, unsaved) = (Notify::new(), Cell::new(None));
        let observe = |progress| match progress {
            Progress::Activity(text) => {
                herald.emit(Event::AgentActivity { key: self.key.to_owned(), text });
            }
            Progress::Conversation(conversation) => {
                let conversation = Conversation { agent: Some(self.kind()), ..conversation };
                unsaved.set(self.change_step(|step| step.conversation = Some(conversation)).err());
            }
            Progress::Spent(usage) => {
                spent.set(usage);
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
        let spent = spent.get();
        let spent_its_share = share.is_some_and(|share| spent.cost_usd >= Some(share.dollars));
        let attempt =
            Attempt { outcome, spent, spent_its_share, was_continued: task.resume.is_some() };
        unsaved.take().map_or(Ok(attempt), Err)
    }

    /// The files hold the work so far, so a new conversation can go on from them.
    fn start_afresh(&mut self) -> Result<(), Halt> {
        self.inherited = None;
        self.change_step(|step| step.conversation = None)
    }

    fn forget_other_agents_conversations(&mut self) {
        let kind = self.kind();
        for conversation in [&mut self.inherited, &mut self.step.get_mut().conversation] {
            conversation.take_if(|conversation| !conversation.is_with(kind));
        }
    }

    fn give_up(&self, failure: &Failure) -> StepError {
        let agent = self.crew.describe(self.role());
        let unusable =
            |remedy: &str| Condition::NoSubagents(format!("{agent}: {failure}")).remedy(remedy);
        StepError::Halt(match failure {
            Failure::Login(_) => unusable("log in to the agent"),
            Failure::NoCredit(_) => unusable("add credit to the agent's account"),
            Failure::UnknownModel(_) => unusable("correct the model's name in the settings"),
            _ => return StepError::Failed(failure.to_string()),
        })
    }

    /// A limit belongs to the account, so it holds back every story on that agent.
    fn pause_until(&self, until: Option<Timestamp>) -> Result<(), Halt> {
        let kind = self.kind();
        self.office.pauses.borrow_mut().extend(until.map(|until| (kind, until)));
        self.change_step(|step| step.paused_until = until)
    }

    async fn sit_out_usage_limit(&self) {
        let kind = self.kind();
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

    fn workflow(&self) -> &Workflow {
        &self.office.world.settings.workflow
    }

    fn kind(&self) -> AgentKind {
        self.crew.agent(self.role()).kind()
    }

    fn role(&self) -> Role {
        self.step.borrow().role
    }

    fn folder(&self) -> PathBuf {
        self.home.story_logs(self.key).join(&self.step.borrow().log)
    }
}
