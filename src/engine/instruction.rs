//! Activation steps and `on_complete`: the user's prose, carried out in their own checkout.

use super::Event;
use super::crew::Crew;
use super::halt::{Condition, Halt};
use super::run::{Office, Run};
use super::session::{Client, Session, StepError};
use crate::agent::prompt::{Brief, Setting};
use crate::agent::result::{Status, WorkResult};
use crate::settings::{Role, Workflow};
use crate::state::{Activity, HaltEntry, Home, Step};
use crate::usage::Usage;

/// Stands in for a story's key in events and among the logs.
const KEY: &str = "run";

pub fn activation_steps(workflow: &Workflow) -> impl Iterator<Item = &String> {
    let steps = workflow.activation_steps_prepend.iter().chain(&workflow.activation_steps_append);
    steps.filter(|step| !step.trim().is_empty())
}

/// Carries out the activation steps that this run has not done yet.
pub async fn activate(run: &Run<'_>) -> Result<(), Halt> {
    let office = run.office;
    let done = office.ledger.state().activation_steps_done;
    for step in activation_steps(&office.world.settings.workflow).skip(done) {
        carry_out(office, run.crew, &run.site.home, step, None).await.map_err(
            |error| match error {
                StepError::Halt(halt) => halt,
                StepError::Failed(cause) => Condition::ActivationFailed(cause)
                    .remedy("correct the step in the settings")
                    .evidence(step),
            },
        )?;
        office.ledger.update(|state| state.activation_steps_done += 1)?;
    }
    Ok(())
}

/// Returns whether the instruction was carried out. Its failure changes nothing about the ending.
pub async fn on_complete(office: &Office<'_>, text: &str, ending: &HaltEntry) -> bool {
    let (Ok(crew), Some(home)) = (&office.crew, &office.home) else { return false };
    let cause = match carry_out(office, crew, home, text, Some(ending)).await {
        Ok(()) => return true,
        Err(StepError::Failed(cause)) => cause,
        Err(StepError::Halt(halt)) => halt.condition.to_string(),
    };
    office.herald.warn(None, format!("on_complete was not carried out: {cause}"));
    false
}

async fn carry_out(
    office: &Office<'_>,
    crew: &Crew,
    home: &Home,
    text: &str,
    ending: Option<&HaltEntry>,
) -> Result<(), StepError> {
    let (role, project) = (Role::Instruction, &office.world.project);
    let log = home.new_step_log(KEY, role)?;
    let session = Session {
        office,
        crew,
        home,
        client: &Errand { office, can_wait: ending.is_none() },
        key: KEY,
        setting: Setting::new(project, &crew.facts),
        dir: project.root.clone(),
        slot: 0,
        step: Step { role, log, running: true, conversation: None, paused_until: None }.into(),
        inherited: None,
    };
    let brief = Brief::Instruction {
        text: text.to_owned(),
        state_file: project.state_file(),
        status: ending.map(|ending| ending.status.to_string()),
        condition: ending.and_then(|ending| ending.blocking_condition.clone()),
    };
    let (key, activity, began) =
        (KEY.to_owned(), Activity::Agent(role), tokio::time::Instant::now());
    let detail = crew.describe(role);
    office.herald.emit(Event::StepStarted { key: key.clone(), activity, detail });
    let WorkResult { status, summary, .. } = session.run(&brief, false).await?;
    let seconds = began.elapsed().as_secs_f64();
    office.herald.emit(Event::StepFinished { key, activity, seconds, summary: summary.clone() });
    if status == Status::Done { Ok(()) } else { Err(StepError::Failed(summary)) }
}

struct Errand<'a> {
    office: &'a Office<'a>,
    can_wait: bool,
}

impl Client for Errand<'_> {
    /// An instruction that is cut short starts afresh, so there is nothing to keep.
    fn save_step(&self, _: &Step) -> Result<(), Halt> {
        Ok(())
    }

    fn usage(&self) -> Usage {
        self.office.ledger.state().instruction_usage
    }

    fn set_usage(&self, usage: Usage) {
        self.office.ledger.pencil_in(|state| state.instruction_usage = usage);
    }

    fn can_wait(&self) -> bool {
        self.can_wait
    }
}
