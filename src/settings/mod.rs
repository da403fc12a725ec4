//! The loop's settings: plain data, and the layers that it is loaded from.

mod agents;
mod choices;
mod file;
mod keys;
mod layers;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use agents::{AgentSettings, Agents, RoleSettings};
pub use choices::{AgentKind, DevMethodChoice, ForgeKind, MergeStrategy, Role, UnknownChoice};
pub use keys::{Key, keys};
pub use layers::{Effective, Flags, Layer, Loaded, SettingsError, TEAM_FILE, USER_FILE, load};

/// Everything that can be configured. `docs/configuration.md` describes each key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub workflow: Workflow,
    pub agent: Agents,
    pub forge: ForgeSettings,
    /// Story keys as the user wrote them, each with the keys that it waits for.
    pub dependencies: BTreeMap<String, Vec<String>>,
}

/// The `[workflow]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub dry_run: bool,
    #[serde(deserialize_with = "values::branch_prefix")]
    pub branch_prefix: String,
    pub merge_strategy: MergeStrategy,
    /// The longest gap between polls.
    #[serde(rename = "ci_poll_interval_seconds", with = "values::seconds")]
    pub ci_poll_interval: Duration,
    /// CI attempts, the first included.
    #[serde(deserialize_with = "values::count::<_, _, 0, 1000>")]
    pub ci_max_retries: u32,
    /// For each attempt.
    #[serde(rename = "ci_timeout_minutes", with = "values::minutes")]
    pub ci_timeout: Duration,
    pub review_model_override: String,
    pub ci_fix_agent_model_override: String,
    pub persistent_facts: Vec<String>,
    pub activation_steps_prepend: Vec<String>,
    pub activation_steps_append: Vec<String>,
    pub on_complete: String,
    #[serde(deserialize_with = "values::count::<_, _, 0, 1000>")]
    pub review_max_retries: u32,
    /// A shell command, `auto`, or empty for none.
    pub setup_command: String,
    pub verify_command: String,
    pub ci_command: String,
    pub required_checks: Vec<String>,
    /// The time from a push in which more checks may still appear.
    #[serde(rename = "ci_settle_seconds", with = "values::seconds_or_zero")]
    pub ci_settle: Duration,
    pub resolve_conflicts: bool,
    #[serde(rename = "approval_timeout_minutes", with = "values::minutes_or_zero")]
    pub approval_timeout: Duration,
    pub include_backlog: bool,
    #[serde(deserialize_with = "values::count::<_, _, 1, 64>")]
    pub jobs: usize,
    pub notify_command: String,
    #[serde(deserialize_with = "values::dollars")]
    pub max_cost_usd: Option<f64>,
    #[serde(deserialize_with = "values::tokens")]
    pub max_tokens: Option<u64>,
    #[serde(deserialize_with = "values::unset_if_empty")]
    pub sprint_file: Option<PathBuf>,
    pub dev_method: DevMethodChoice,
    /// Globs of files that may hold things that look like secrets.
    #[serde(deserialize_with = "values::globs")]
    pub secret_allow_list: Vec<String>,
    /// Off, the loop stops at a green pull request.
    pub merge: bool,
}

impl Workflow {
    pub fn has_ci_command(&self) -> bool {
        !self.ci_command.trim().is_empty()
    }
}

impl Default for Workflow {
    fn default() -> Self {
        Self {
            dry_run: false,
            branch_prefix: "story/".into(),
            merge_strategy: MergeStrategy::Squash,
            ci_poll_interval: Duration::from_secs(30),
            ci_max_retries: 3,
            ci_timeout: Duration::from_mins(30),
            review_model_override: String::new(),
            ci_fix_agent_model_override: String::new(),
            persistent_facts: vec!["file:{project-root}/**/project-context.md".into()],
            activation_steps_prepend: Vec::new(),
            activation_steps_append: Vec::new(),
            on_complete: String::new(),
            review_max_retries: 1,
            setup_command: "auto".into(),
            verify_command: String::new(),
            ci_command: String::new(),
            required_checks: Vec::new(),
            ci_settle: Duration::from_secs(60),
            resolve_conflicts: false,
            approval_timeout: Duration::ZERO,
            include_backlog: false,
            jobs: 1,
            notify_command: String::new(),
            max_cost_usd: None,
            max_tokens: None,
            sprint_file: None,
            dev_method: DevMethodChoice::Auto,
            secret_allow_list: Vec::new(),
            merge: true,
        }
    }
}

/// The `[forge]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    #[serde(deserialize_with = "values::remote")]
    pub remote: String,
    #[serde(deserialize_with = "values::api_url")]
    pub api_url: Option<String>,
    /// `owner/name`.
    #[serde(deserialize_with = "values::repository")]
    pub repository: Option<String>,
    pub draft: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        Self {
            kind: ForgeKind::Auto,
            remote: "origin".into(),
            api_url: None,
            repository: None,
            draft: false,
            labels: Vec::new(),
            reviewers: Vec::new(),
        }
    }
}
