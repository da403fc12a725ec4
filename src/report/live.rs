//! What a story is doing at this moment, which the state file does not record.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::Event;
use crate::forge::{Check, CheckState};
use crate::state::Activity;
use crate::usage::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub step: Option<Step>,
    pub waiting: Option<Wait>,
    pub checks: Vec<CheckLight>,
    pub usage: Usage,
}

/// The agent or command at work, and its latest words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub activity: Activity,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub reason: String,
    pub until: Option<Timestamp>,
}

/// A CI check at a glance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckLight {
    pub id: String,
    pub name: String,
    pub state: Light,
}

/// What most needs attention comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Light {
    Failed,
    /// Cut short, never started, or ended in a way that we do not know.
    Inconclusive,
    Pending,
    Passed,
    Skipped,
}

impl From<&Check> for CheckLight {
    fn from(check: &Check) -> Self {
        let state = match check.state {
            CheckState::Failed => Light::Failed,
            CheckState::Pending => Light::Pending,
            CheckState::Passed => Light::Passed,
            CheckState::Skipped => Light::Skipped,
            _ => Light::Inconclusive,
        };
        Self { id: check.id.clone(), name: check.name.clone(), state }
    }
}

impl Live {
    pub(super) fn apply(&mut self, event: &Event) {
        self.waiting = None;
        match event {
            Event::StepStarted { activity, detail, .. } => {
                self.step = Some(Step { activity: *activity, text: detail.clone() });
            }
            Event::AgentActivity { text, .. } => {
                if let Some(step) = &mut self.step {
                    step.text.clone_from(text);
                }
            }
            Event::StepFinished { activity, .. } => {
                self.step.take_if(|step| step.activity == *activity);
            }
            Event::Spent { usage, .. } => self.usage = *usage,
            Event::Checks { checks, .. } => self.checks = checks.iter().map(Into::into).collect(),
            Event::Waiting { reason, until, .. } => {
                self.waiting = Some(Wait { reason: reason.clone(), until: *until });
            }
            _ => {}
        }
    }
}
