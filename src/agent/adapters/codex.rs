//! OpenAI's Codex.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::ZonedDateTime;
use serde_json::{Value, json};

use crate::agent::adapter::{Adapter, Fields, Handover, Profile, Record, chosen_args};
use crate::agent::journal::Journal;
use crate::agent::probe::Probe;
use crate::agent::{Failure, Meters, Task, Usage, reset, result};
use crate::process::{Environment, Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Codex,
    meters: Meters { tokens: true, cost: false },
    handover: Handover::FinalMessage,
    attaches_mentions: false,
    advice: None,
    install: "install Codex: npm install -g @openai/codex",
    login: "run `codex login`, or set CODEX_API_KEY",
    probe,
    adapter: || Box::<Codex>::default(),
};

/// `codex login status` knows only of a stored login, and not of keys or other providers.
fn probe(env: &Environment, settings: &AgentSettings) -> Option<Probe> {
    let config = fs::read_to_string(home(env).join("config.toml")).unwrap_or_default();
    let may_need_none = config.contains("model_provider")
        || env.get("CODEX_API_KEY").is_some()
        || !settings.args.is_empty();
    Some(if may_need_none { Probe::version() } else { Probe::login(&["login", "status"]) })
}

fn home(env: &Environment) -> PathBuf {
    let usual = || Path::new(env.get("HOME").unwrap_or_default()).join(".codex");
    env.get("CODEX_HOME").map_or_else(usual, PathBuf::from)
}

#[derive(Default)]
struct Codex {
    /// Events have no usage until the whole turn has succeeded.
    journal: Journal,
}

impl Adapter for Codex {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        self.journal = Journal::under(home(&job.env).join("sessions"));
        let schema = task.folder.join("schema.json");
        fs::write(&schema, strict(result::schema(task.role)).to_string())?;
        let sandbox = if task.is_read_only() { "read-only" } else { "workspace-write" };
        // As settings and not as flags, which the user's `args` could not repeat.
        let config = [
            &format!("sandbox_mode=\"{sandbox}\""),
            "approval_policy=\"never\"",
            // Without it a test cannot even listen on localhost.
            "sandbox_workspace_write.network_access=true",
            "features.unbounded_connection_retries=false",
            // What a subagent spends is in no event, and would pass every cap.
            "agents.enabled=false",
        ];
        Ok(job
            .args(["exec", "--json", "--skip-git-repo-check", "--output-schema"])
            .arg(schema)
            .args(config.into_iter().flat_map(|setting| ["-c", setting]))
            .args(chosen_args(settings))
            .args(task.resume.into_iter().flat_map(|conversation| ["resume", &conversation.id]))
            .arg("-"))
    }

    fn read(&mut self, event: &Value, record: &mut Record) {
        let item = &event["item"];
        match (event["type"].text(), item["type"].text()) {
            ("thread.started", _) => record.identify(&event["thread_id"]),
            ("item.started", "command_execution") => record.called("shell", item),
            ("item.completed", "command_execution") => record.saw(item["aggregated_output"].text()),
            ("item.completed", "file_change") => {
                item["changes"]
                    .items()
                    .iter()
                    .for_each(|change| record.called(change["kind"].text(), change));
            }
            ("item.completed", "agent_message") => record.said(item["text"].text()),
            // These come in runs that recover, too.
            ("error", _) => record.notice(event["message"].text()),
            ("turn.completed", _) => {
                record.running_total(tokens(&event["usage"]));
                record.succeed();
            }
            ("turn.failed", _) => record.fail(classify(event["error"]["message"].text())),
            _ => {}
        }
        if !item.is_null() {
            self.count(record);
        }
    }

    fn finish(&mut self, _: Exit, stderr: &str, record: &mut Record) {
        if record.outcome != Some(Ok(())) {
            self.count(record);
        }
        if record.is_open() && stderr.contains("no rollout found") {
            record.fail(Failure::UnknownConversation);
        }
    }
}

impl Codex {
    fn count(&mut self, record: &mut Record) {
        self.journal.catch_up(&record.id(), |line| {
            record.running_total(tokens(&line["payload"]["info"]["total_token_usage"]));
        });
    }
}

/// The input count includes cached input.
fn tokens(usage: &Value) -> Usage {
    Usage::tokens(usage.sum(&["input_tokens", "output_tokens"]))
}

fn classify(message: &str) -> Failure {
    let says = |phrase| message.contains(phrase);
    let status = ["status ", "status: "]
        .iter()
        .find_map(|lead| message.split_once(lead)?.1.get(..3)?.parse().ok());
    let resets_at = reset::at_local_time(message, &ZonedDateTime::now());
    match Failure::from_provider(status, message).resetting_at(resets_at) {
        Failure::Other(text) if says("Missing environment variable") || says("sign in again") => {
            Failure::Login(text)
        }
        Failure::Other(text) if says("Quota exceeded") || says("out of credits") => {
            Failure::NoCredit(text)
        }
        Failure::Other(text) if says("at capacity") || says("high demand") => {
            Failure::Overloaded(text)
        }
        failure => failure,
    }
}

/// OpenAI's strict mode wants every property required, so the optional ones become nullable.
fn strict(mut schema: Value) -> Value {
    if let Some(items) = schema.get_mut("items") {
        *items = strict(items.take());
    }
    let required = schema["required"].clone();
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, property) in properties.iter_mut() {
            *property = strict(property.take());
            if !required.items().iter().any(|required| required == name) {
                property["type"] = json!([property["type"], "null"]);
            }
        }
        schema["required"] = properties.keys().cloned().collect();
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Role;

    #[test]
    fn a_strict_schema_requires_everything_and_lets_the_optional_be_null() {
        let finding = &strict(result::schema(Role::Review))["properties"]["findings"]["items"];
        assert_eq!(finding["required"], json!(["severity", "title", "detail", "location"]));
        assert_eq!(finding["properties"]["location"]["type"], json!(["string", "null"]));
        assert_eq!(finding["properties"]["title"]["type"], "string");
    }
}
