//! GitHub's Copilot CLI.

use std::path::PathBuf;
use std::{fs, io};

use jiff::Timestamp;
use serde_json::Value;

use crate::agent::adapter::{
    Adapter, Fields, Handover, Profile, REVIEWERS_GIT, Record, chosen_args,
};
use crate::agent::probe::Probe;
use crate::agent::{Failure, Meters, Task, Usage, answer, reset};
use crate::files::remove_if_present;
use crate::process::{Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Copilot,
    meters: Meters { tokens: true, cost: false },
    handover: Handover::FinalMessage,
    attaches_mentions: false,
    advice: None,
    install: "install Copilot CLI: npm install -g @github/copilot",
    login: LOGIN,
    probe: |_, _| Some(Probe::version()),
    adapter: || Box::<Copilot>::default(),
};

const LOGIN: &str =
    "run `copilot login`, or set COPILOT_GITHUB_TOKEN to a token other than the forge's";

#[derive(Default)]
struct Copilot {
    /// The id that we chose for a new conversation, since events name it only at the end.
    new_id: Value,
    usage_file: PathBuf,
    /// An error, or an abort, which is followed by a result with exit code 0.
    failure: Option<Failure>,
    resets_at: Option<Timestamp>,
}

impl Adapter for Copilot {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        self.usage_file = task.folder.join("usage.json");
        remove_if_present(&self.usage_file)?;
        let conversation = match task.resume {
            Some(conversation) => format!("--resume={}", conversation.id),
            None => {
                self.new_id = uuid::Uuid::new_v4().to_string().into();
                format!("--session-id={}", self.new_id.text())
            }
        };
        let job = job
            .args(["--output-format=json", "--no-ask-user", &conversation])
            // The built-in servers and the variable would let the model act on GitHub.
            .args(["--disable-builtin-mcps", "--secret-env-vars=COPILOT_GITHUB_TOKEN"])
            .arg("--usage-output-file")
            .arg(&self.usage_file);
        let job = if task.is_read_only() {
            let git = REVIEWERS_GIT.map(|command| format!("--allow-tool=shell(git {command})"));
            job.arg("--deny-tool=write").args(git)
        } else {
            job.args(["--allow-tool=write", "--allow-tool=shell"])
        };
        Ok(job.args(chosen_args(settings)))
    }

    fn read(&mut self, event: &Value, record: &mut Record) {
        let data = &event["data"];
        if !(event["agentId"].is_null() && data["parentToolCallId"].is_null()) {
            return record.aside(|record| note_work(event, record));
        }
        note_work(event, record);
        match event["type"].text() {
            "user.message" => record.identify(&self.new_id),
            "assistant.turn_start" => record.outcome = None,
            "assistant.message" => {
                self.failure = None;
                // No `result` comes while a command that it left in the background still runs.
                if data["toolRequests"].items().is_empty()
                    && answer::find(data["content"].text()).is_some()
                {
                    record.succeed();
                }
            }
            "model.call_failure" => {
                let error: Value =
                    serde_json::from_str(data["errorMessage"].text()).unwrap_or_default();
                self.resets_at = reset::from_epoch(&error["resets_at"]);
            }
            "session.error" => self.failure = Some(classify(data).resetting_at(self.resets_at)),
            "abort" => self.failure = Some(Failure::Other("copilot was interrupted".into())),
            "result" if record.is_open() => {
                record.identify(&event["sessionId"]);
                match self.failure.take() {
                    Some(failure) => record.fail(failure),
                    None if event["exitCode"] == 0 => record.succeed(),
                    None => {}
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, _: Exit, stderr: &str, record: &mut Record) {
        if let Some(usage) = fs::read(&self.usage_file)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok())
        {
            record.running_total(
                usage["modelMetrics"].members().map(|model| tokens(&model["usage"])).sum(),
            );
        }
        if !record.is_open() {
            return;
        }
        if let Some(failure) = self.failure.take() {
            record.fail(failure);
        } else if stderr.contains("No session, task, or name matched") {
            record.fail(Failure::UnknownConversation);
        } else if stderr.contains("No authentication information") {
            record.fail(Failure::Login(format!("it has none; {LOGIN}")));
        } else if stderr.contains("--model flag is not available") {
            record.fail(Failure::UnknownModel(stderr.into()));
        }
    }
}

fn note_work(event: &Value, record: &mut Record) {
    let data = &event["data"];
    match event["type"].text() {
        "assistant.message" => record.said(data["content"].text()),
        "tool.execution_start" => record.called(data["toolName"].text(), &data["arguments"]),
        "tool.execution_complete" => {
            record
                .saw(data["result"]["content"].as_str().unwrap_or(data["error"]["message"].text()));
        }
        _ => {}
    }
}

/// The input count includes cached input.
fn tokens(usage: &Value) -> Usage {
    Usage::tokens(usage.sum(&["inputTokens", "outputTokens"]))
}

fn classify(error: &Value) -> Failure {
    let implied_status = match error["errorType"].text() {
        "authentication" => Some(401),
        "quota" => Some(402),
        "rate_limit" => Some(429),
        _ => None,
    };
    Failure::from_provider(implied_status.or(error["statusCode"].as_u64()), error["message"].text())
}
