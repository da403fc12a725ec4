//! What an adapter has to say about its program, and the record that it fills in from the events.

use std::io;

use serde_json::Value;

use super::probe::Probe;
use super::{Conversation, Failure, Meters, Task, Usage};
use crate::process::{Environment, Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

/// The git commands that a reviewer may run, where a CLI has to be given a list.
pub const REVIEWERS_GIT: [&str; 8] =
    ["diff", "log", "show", "status", "blame", "ls-files", "rev-parse", "merge-base"];

/// The same as whole commands, for a CLI that does not see through `--no-pager`.
pub fn reviewers_git_commands() -> impl Iterator<Item = String> {
    let spellings = |command| ["git", "git --no-pager"].map(|git| format!("{git} {command}"));
    REVIEWERS_GIT.into_iter().flat_map(spellings)
}

/// The fixed facts about one kind of agent.
pub struct Profile {
    pub kind: AgentKind,
    pub meters: Meters,
    pub handover: Handover,
    /// Whether it takes `@word` in a prompt for a file to attach, even inside a quoted log.
    pub attaches_mentions: bool,
    /// What the model has to know about this program, if anything.
    pub advice: Option<&'static str>,
    /// How to install it, and how to log in, as hints.
    pub install: &'static str,
    pub login: &'static str,
    pub probe: fn(&Environment, &AgentSettings) -> Option<Probe>,
    pub adapter: fn() -> Box<dyn Adapter>,
}

/// How an agent hands in its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// Through a tool that the CLI makes from the schema.
    Tool,
    FinalMessage,
    /// In the result file, which it writes itself. Its output is plain text.
    File,
}

/// One run of one program.
pub trait Adapter {
    /// Adds to the job all that makes the program do this task, the user's model and `args` included.
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job>;

    /// Takes in one event. Unknown events and fields are ignored.
    fn read(&mut self, event: &Value, record: &mut Record);

    /// Takes in what only shows once the program has ended.
    fn finish(&mut self, _exit: Exit, _stderr: &str, _record: &mut Record) {}
}

/// The user's choices, in the form that all five CLIs take.
pub fn chosen_args(settings: &AgentSettings) -> impl Iterator<Item = String> {
    let model = (!settings.model.is_empty()).then(|| format!("--model={}", settings.model));
    model.into_iter().chain(settings.args.iter().cloned())
}

/// What is known about a run so far.
#[derive(Debug, Default)]
pub struct Record {
    pub conversation: Option<Conversation>,
    /// What this run has spent.
    pub spent: Usage,
    /// The agent's latest message, which in the end is its answer.
    pub message: String,
    /// Set once the CLI has said how its work ended.
    pub outcome: Option<Result<(), Failure>>,
    /// Set when the CLI is retrying in vain and should be stopped.
    pub hopeless: bool,
    /// Not yet written to the transcript.
    pub entries: Vec<Entry>,
    /// The conversation's running total when this run began.
    counted_before: Usage,
}

#[derive(Debug, PartialEq)]
pub enum Entry {
    Said(String),
    Called(String),
    /// A tool's output.
    Saw(String),
    /// From the CLI itself, such as a retry.
    Notice(String),
}

impl Record {
    pub fn resuming(conversation: Option<&Conversation>) -> Self {
        let counted_before = conversation.map(|resumed| resumed.counted).unwrap_or_default();
        Self { conversation: conversation.cloned(), counted_before, ..Self::default() }
    }

    /// Notes the conversation's id, if the event has one.
    pub fn identify(&mut self, id: &Value) {
        // It comes back as an argument, and in file names.
        let is_plain = |id: &&str| {
            id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.len() <= 128
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let Some(id) = id.as_str().filter(is_plain) else { return };
        if self.conversation.as_ref().is_none_or(|known| known.id != id) {
            self.conversation = Some(Conversation::new(id));
            self.counted_before = Usage::default();
        }
    }

    /// Notes what one reply cost.
    pub fn spend(&mut self, usage: Usage) {
        self.spent += usage;
        if let Some(conversation) = &mut self.conversation {
            conversation.counted += usage;
        }
    }

    /// Notes a total that includes the conversation's earlier runs. Whatever a stopped run spent
    /// without reporting it is counted now.
    pub fn running_total(&mut self, total: Usage) {
        // A CLI that fails before it has loaded the conversation reports zero.
        if total.tokens == 0 {
            return;
        }
        let grown = total.since(self.counted_before);
        self.spent = Usage { tokens: grown.tokens.max(self.spent.tokens), ..grown };
        if let Some(conversation) = &mut self.conversation {
            conversation.counted = total;
        }
    }

    /// The conversation's id; empty until it is known.
    pub fn id(&self) -> String {
        self.conversation.as_ref().map(|conversation| conversation.id.clone()).unwrap_or_default()
    }

    pub fn said(&mut self, message: &str) {
        if !message.trim().is_empty() {
            message.clone_into(&mut self.message);
            self.entries.push(Entry::Said(message.to_owned()));
        }
    }

    /// Notes a tool call, by the argument that says most about it.
    pub fn called(&mut self, tool: &str, arguments: &Value) {
        let telling = ["command", "file_path", "filePath", "path", "pattern", "description"];
        let subject = telling.iter().find_map(|name| arguments[name].as_str()).unwrap_or_default();
        self.entries.push(Entry::Called(format!("{tool} {subject}")));
        // What it said before a tool call is not its answer.
        self.message.clear();
    }

    /// Notes what a subagent does, which neither is the agent's answer nor withdraws it.
    pub fn aside(&mut self, note: impl FnOnce(&mut Self)) {
        let message = std::mem::take(&mut self.message);
        note(self);
        self.message = message;
    }

    pub fn saw(&mut self, output: &str) {
        if !output.trim().is_empty() {
            self.entries.push(Entry::Saw(output.to_owned()));
        }
    }

    pub fn notice(&mut self, notice: impl Into<String>) {
        self.entries.push(Entry::Notice(notice.into()));
    }

    pub fn succeed(&mut self) {
        self.outcome = Some(Ok(()));
    }

    pub fn fail(&mut self, failure: Failure) {
        self.outcome = Some(Err(failure));
    }

    pub fn give_up(&mut self, failure: Failure) {
        self.fail(failure);
        self.hopeless = true;
    }

    /// Whether the CLI has yet to say how its work ended.
    pub fn is_open(&self) -> bool {
        self.outcome.is_none()
    }
}

/// Lenient access to events: what is missing or of another type is empty.
pub trait Fields {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// The sum of the named counters.
    fn sum(&self, names: &[&str]) -> u64;
    /// The values of an object.
    fn members(&self) -> impl Iterator<Item = &Value>;
}

impl Fields for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn sum(&self, names: &[&str]) -> u64 {
        names.iter().filter_map(|name| self[name].as_u64()).fold(0, u64::saturating_add)
    }

    fn members(&self) -> impl Iterator<Item = &Value> {
        self.as_object().into_iter().flat_map(|object| object.values())
    }
}
