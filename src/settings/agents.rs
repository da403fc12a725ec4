//! The `[agent]` table, and how a role's own table changes it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AgentKind, Role, Settings, values};

/// The `[agent]` table with its role tables. [`Settings::agent_for`] combines them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agents {
    #[serde(flatten)]
    pub base: AgentSettings,
    #[serde(flatten)]
    pub roles: BTreeMap<Role, RoleSettings>,
}

/// How to run one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSettings {
    pub kind: AgentKind,
    /// The program and its first arguments; empty for the kind's usual program.
    pub command: Vec<String>,
    /// Empty for the agent's own default.
    pub model: String,
    pub args: Vec<String>,
    #[serde(rename = "timeout_minutes", with = "values::minutes")]
    pub timeout: Duration,
    #[serde(rename = "idle_timeout_minutes", with = "values::minutes")]
    pub idle_timeout: Duration,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            kind: AgentKind::Auto,
            command: Vec::new(),
            model: String::new(),
            args: Vec::new(),
            timeout: Duration::from_mins(90),
            idle_timeout: Duration::from_mins(20),
        }
    }
}

/// What one role does differently from `[agent]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RoleSettings {
    pub kind: Option<AgentKind>,
    pub command: Option<Vec<String>>,
    pub model: Option<String>,
    pub args: Option<Vec<String>>,
    #[serde(rename = "timeout_minutes", with = "values::optional_minutes")]
    pub timeout: Option<Duration>,
    #[serde(rename = "idle_timeout_minutes", with = "values::optional_minutes")]
    pub idle_timeout: Option<Duration>,
}

impl Settings {
    /// The agent for a role, with the role's table and the model overrides applied.
    pub fn agent_for(&self, role: Role) -> AgentSettings {
        let own = self.agent.roles.get(&role).cloned().unwrap_or_default();
        let base = self.agent.base.clone();
        let kind = own.kind.unwrap_or(base.kind);
        // One program's binary, model and arguments mean nothing to another.
        let inherited = if kind == base.kind { base.clone() } else { AgentSettings::default() };
        let model_override = match role {
            Role::Review => Some(&self.workflow.review_model_override),
            Role::CiFix => Some(&self.workflow.ci_fix_agent_model_override),
            _ => None,
        };
        let model_override = model_override.filter(|model| !model.is_empty()).cloned();
        AgentSettings {
            kind,
            command: own.command.unwrap_or(inherited.command),
            model: model_override.or(own.model).unwrap_or(inherited.model),
            args: own.args.unwrap_or(inherited.args),
            timeout: own.timeout.unwrap_or(base.timeout),
            idle_timeout: own.idle_timeout.unwrap_or(base.idle_timeout),
        }
    }
}
