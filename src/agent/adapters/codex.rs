//! OpenAI's Codex.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use serde_json::{Value, json};

use crate::agent::adapter::{Adapter, Fields, Handover, Probe, Profile, Record, chosen_args};
use crate::agent::{Failure, Meters, Task, Usage, reset, result};
use crate::process::{Environment, Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Codex,
    meters: Meters { tokens: true, cost: false },
    handover: Handover::FinalMessage,
    install: "install Codex: npm install -g @openai/codex",
    login: "run `codex login`, or set CODEX_API_KEY",
    probe,
    adapter: || Box::<Codex>::default(),
};

/// How far back from the end of a session's log to look for its usage.
const ROLLOUT_TAIL_BYTES: u64 = 256 * 1024;

/// `codex login status` knows only of logins stored for OpenAI.
fn probe(env: &Environment) -> Probe {
    let config = home(env).and_then(|home| fs::read_to_string(home.join("config.toml")).ok());
    let has_own_provider = config.is_some_and(|config| config.contains("model_provider"));
    if has_own_provider || env.get("CODEX_API_KEY").is_some() {
        Probe::Version
    } else {
        Probe::Login(&["login", "status"])
    }
}

fn home(env: &Environment) -> Option<PathBuf> {
    env.get("CODEX_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(env.get("HOME")?).join(".codex")))
}

#[derive(Default)]
struct Codex {
    home: Option<PathBuf>,
    /// Codex's own log of the session. Events have no usage until a turn has succeeded; this has.
    rollout: Option<PathBuf>,
}

impl Adapter for Codex {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        self.home = home(&job.env);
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
            self.count_from_rollout(record);
        }
    }

    fn finish(&mut self, _: Exit, stderr: &str, record: &mut Record) {
        if record.outcome != Some(Ok(())) {
            self.count_from_rollout(record);
        }
        if record.is_open() && stderr.contains("no rollout found") {
            record.fail(Failure::UnknownConversation);
        }
    }
}

impl Codex {
    fn count_from_rollout(&mut self, record: &mut Record) {
        if let (None, Some(home), Some(conversation)) =
            (&self.rollout, &self.home, &record.conversation)
        {
            self.rollout = find_rollout(&home.join("sessions"), &conversation.id);
        }
        if let Some(total) = self.rollout.as_deref().and_then(last_total) {
            record.running_total(total);
        }
    }
}

/// Looks in `sessions/YEAR/MONTH/DAY/`, newest first.
fn find_rollout(sessions: &Path, id: &str) -> Option<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(sessions);
    walk.standard_filters(false).max_depth(Some(4)).sort_by_file_name(|a, b| b.cmp(a));
    let ending = format!("-{id}.jsonl");
    let found =
        walk.build().flatten().find(|entry| entry.file_name().to_string_lossy().ends_with(&ending));
    found.map(ignore::DirEntry::into_path)
}

fn last_total(rollout: &Path) -> Option<Usage> {
    let (mut file, mut tail) = (File::open(rollout).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(ROLLOUT_TAIL_BYTES)))
        .ok()?;
    file.take(ROLLOUT_TAIL_BYTES).read_to_end(&mut tail).ok()?;
    tail.rsplit(|&byte| byte == b'\n').find_map(|line| {
        let line: Value = serde_json::from_slice(line).ok()?;
        line.pointer("/payload/info/total_token_usage").map(tokens)
    })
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
    match Failure::from_provider(status, message) {
        Failure::UsageLimit { resets_at: None } => {
            Failure::UsageLimit { resets_at: reset::at_local_time(message, &ZonedDateTime::now()) }
        }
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
