//! Everything that the engine has to say. Each view of a run is drawn from these alone.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::finding::Finding;
use crate::forge::Check;
use crate::settings::{AgentKind, MergeStrategy, Role};
use crate::state::{Activity, HaltEntry, SkippedStory, StoryStatus, Summary};
use crate::usage::Usage;

/// Text in an event has had secrets redacted, but may hold anything else.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// What the run will do. A new run asks for confirmation next.
    Planned(Box<Proposal>),
    /// The state file is written and work begins.
    Started,
    Status {
        key: String,
        status: StoryStatus,
    },
    /// An agent or a project command has started. `detail` names it.
    StepStarted {
        key: String,
        activity: Activity,
        detail: String,
    },
    /// What the story's agent is doing now. Frequent.
    AgentActivity {
        key: String,
        text: String,
    },
    StepFinished {
        key: String,
        activity: Activity,
        seconds: f64,
        summary: String,
    },
    /// The story's total so far. Frequent.
    Spent {
        key: String,
        usage: Usage,
    },
    Reviewed {
        key: String,
        findings: Vec<Finding>,
    },
    PullRequest {
        key: String,
        number: u64,
        url: String,
    },
    /// Sent whenever the checks of the commit under test change.
    Checks {
        key: String,
        attempt: u32,
        checks: Vec<Check>,
    },
    /// Lasts until the story's next event. `until` is when the wait ends at the latest.
    Waiting {
        key: String,
        reason: String,
        until: Option<Timestamp>,
    },
    Merged {
        key: String,
        title: String,
        number: Option<u64>,
        url: Option<String>,
    },
    Notice {
        key: Option<String>,
        text: String,
    },
    Warning {
        key: Option<String>,
        text: String,
    },
    /// An activation step or `on_complete` that no agent will carry out.
    Instruction {
        text: String,
    },
    /// Always the last event of a run.
    Halted(Box<Ending>),
}

/// The plan, with everything that a person should know before agreeing to it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Proposal {
    pub resumed: bool,
    pub dry_run: bool,
    pub sprint_file: PathBuf,
    pub stories: Vec<ProposedStory>,
    pub skipped: Vec<SkippedStory>,
    /// Empty in a dry run that finds no agent.
    pub agents: BTreeMap<Role, ProposedAgent>,
    pub dev_method: Option<String>,
    /// Unknown in a dry run outside a repository.
    pub forge: Option<String>,
    pub base: Option<String>,
    pub merge_strategy: MergeStrategy,
    /// False when the run stops at a green pull request.
    pub merges: bool,
    pub jobs: usize,
    /// Each command that the settings will run, by the name of its setting and in order of use.
    #[serde(serialize_with = "as_map")]
    pub commands: Vec<(&'static str, String)>,
    pub warnings: Vec<String>,
}

fn as_map<S: Serializer>(pairs: &[(&str, String)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ProposedStory {
    pub key: String,
    pub title: String,
    pub path: PathBuf,
    /// Whether an agent will write the story file first.
    pub from_backlog: bool,
    pub status: StoryStatus,
    pub depends_on: Vec<String>,
    pub pr_number: Option<u64>,
    pub pr_url: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ProposedAgent {
    pub kind: AgentKind,
    /// Empty for the agent's default.
    pub model: String,
    /// The `command` setting, if any.
    pub command: Vec<String>,
}

/// How a run ended.
#[derive(Clone, Debug, Serialize)]
pub struct Ending {
    #[serde(flatten)]
    pub halt: HaltEntry,
    /// The signal that interrupted the run.
    pub signal: Option<i32>,
    /// Absent if no run began, and in a dry run.
    pub summary: Option<Summary>,
    /// Stories of the run that it passed over: set aside, or before a hand-edited `current_index`.
    pub set_aside: Vec<String>,
}
