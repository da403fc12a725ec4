//! opencode.

use std::io;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::agent::adapter::{
    Adapter, Fields, Handover, Profile, Record, chosen_args, reviewers_git_commands,
};
use crate::agent::probe::Probe;
use crate::agent::{Failure, Meters, Task, Usage, answer, reset};
use crate::process::{Environment, Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Opencode,
    meters: Meters { tokens: true, cost: true },
    handover: Handover::FinalMessage,
    attaches_mentions: false,
    advice: None,
    install: "install opencode: npm install -g opencode-ai",
    login: "run `opencode auth login` for the provider that `model` names",
    probe,
    adapter: || Box::<Opencode>::default(),
};

/// Configuration that outranks the user's files.
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const REVIEWER: &str = "bmad-dev-loop-reviewer";
/// opencode repeats a request whose reply broke off, without a pause and without end.
const MAX_BROKEN_REPLIES: u32 = 5;

/// In a run, a missing login and an unknown model are both just an "unexpected server error".
fn probe(_: &Environment, settings: &AgentSettings) -> Option<Probe> {
    Some(match settings.model.split_once('/') {
        Some((provider, _)) => {
            Probe { model: Some(settings.model.clone()), ..Probe::login(&["models", provider]) }
        }
        None => Probe::version(),
    })
}

#[derive(Default)]
struct Opencode {
    /// How the run ends if no step follows. No event says that it is over, and opencode goes on
    /// after a `stop` or an error when it compacts the conversation.
    ending: Option<Result<(), Failure>>,
    broken_replies: u32,
}

impl Adapter for Opencode {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        let config = configure(job.env.get(CONFIG))?;
        Ok(job
            .env(CONFIG, config.to_string())
            .args(["run", "--format=json", "--dir"])
            .arg(task.dir)
            // A title saves the model call that would make one up, which no event accounts for.
            .arg(format!("--title={} {}", task.role, task.story))
            .args(task.is_read_only().then(|| format!("--agent={REVIEWER}")))
            .args(task.resume.map(|conversation| format!("--session={}", conversation.id)))
            .args(chosen_args(settings)))
    }

    fn read(&mut self, event: &Value, record: &mut Record) {
        record.identify(&event["sessionID"]);
        let part = &event["part"];
        match event["type"].text() {
            "step_start" => (self.ending, record.outcome) = (None, None),
            "text" if part["synthetic"] != true => record.said(part["text"].text()),
            "tool_use" => {
                let state = &part["state"];
                record.called(part["tool"].text(), &state["input"]);
                record.saw(state["output"].as_str().unwrap_or(state["error"].text()));
            }
            "step_finish" => self.step_finished(part, record),
            "error" => self.ending = Some(Err(classify(&event["error"]))),
            _ => {}
        }
    }

    fn finish(&mut self, exit: Exit, stderr: &str, record: &mut Record) {
        if record.is_open() {
            let ended_by_itself = matches!(exit, Exit::Code(_));
            record.outcome = self.ending.take().filter(|ending| ended_by_itself || ending.is_err());
        }
        if record.is_open() && stderr.contains("Session not found") {
            record.fail(Failure::UnknownConversation);
        }
    }
}

impl Opencode {
    fn step_finished(&mut self, step: &Value, record: &mut Record) {
        let tokens = &step["tokens"];
        record.spent += Usage::tokens(tokens["cache"].sum(&["read", "write"]));
        record.spent += Usage {
            tokens: tokens.sum(&["input", "output", "reasoning"]),
            // Zero stands for a model whose price it does not know.
            cost_usd: step["cost"].as_f64().filter(|&cost| cost > 0.0),
        };
        let reason = step["reason"].text();
        self.broken_replies =
            if ["stop", "tool-calls"].contains(&reason) { 0 } else { self.broken_replies + 1 };
        if reason == "stop" {
            self.ending = Some(Ok(()));
            if answer::find(&record.message).is_some() {
                record.succeed();
            }
        } else if self.broken_replies >= MAX_BROKEN_REPLIES {
            record.give_up(Failure::Overloaded("the model's replies keep breaking off".into()));
        }
    }
}

/// Adds our settings to any that the user has in the same variable.
fn configure(users: Option<&str>) -> io::Result<Value> {
    let mut config: Map<String, Value> = serde_json::from_str(users.unwrap_or("{}"))
        .map_err(|error| io::Error::other(format!("{CONFIG} is not a JSON object: {error}")))?;
    let mut set = |table: &str, key: &str, value: Value| {
        let table = config.entry(table).or_insert(json!({}));
        table.as_object_mut().and_then(|table| table.insert(key.into(), value));
    };
    // Otherwise the first refused tool call ends the run.
    set("experimental", "continue_loop_on_deny", true.into());
    // What a subagent spends is in no event, and would pass every cap.
    set("permission", "task", "deny".into());

    // An agent's own rules come last, and the last rule that matches wins.
    let mut bash = json!({"*": "deny"});
    for command in reviewers_git_commands() {
        bash[format!("{command} *")] = "allow".into();
    }
    bash["*>*"] = "deny".into();
    let permission = json!({
        "*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "list": "allow", "bash": bash,
    });
    set("agent", REVIEWER, json!({"mode": "primary", "permission": permission}));
    Ok(config.into())
}

fn classify(error: &Value) -> Failure {
    let (name, data) = (error["name"].text(), &error["data"]);
    let message = data["message"].as_str().unwrap_or(name);
    let body: Value = serde_json::from_str(data["responseBody"].text()).unwrap_or_default();
    let resets_at = reset::from_epoch(&body["error"]["resets_at"]).or_else(|| {
        let seconds = data["responseHeaders"]["retry-after"].text().parse().ok()?;
        Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok()
    });
    match (name, Failure::from_provider(data["statusCode"].as_u64(), message)) {
        ("ContextOverflowError", _) => Failure::ContextOverflow,
        ("ProviderAuthError", _) => Failure::Login(message.into()),
        ("UnknownError", Failure::Other(text)) => {
            Failure::Other(format!("{text} (opencode says this for a missing login or model, too)"))
        }
        (_, Failure::Other(text)) if data["isRetryable"] == true => Failure::Overloaded(text),
        (_, failure) => failure.resetting_at(resets_at),
    }
}
