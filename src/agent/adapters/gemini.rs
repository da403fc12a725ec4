//! Google's Gemini CLI.

use std::{fs, io};

use serde_json::{Value, json};

use crate::agent::adapter::{
    Adapter, Fields, Handover, Probe, Profile, REVIEWERS_GIT, Record, chosen_args,
};
use crate::agent::result::MAX_ANSWER_BYTES;
use crate::agent::{Failure, Meters, Task, Usage};
use crate::process::{Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Gemini,
    meters: Meters { tokens: true, cost: false },
    handover: Handover::FinalMessage,
    install: "install Gemini CLI: npm install -g @google/gemini-cli",
    login: "run `gemini` and sign in, or set GEMINI_API_KEY",
    probe: |_| Probe::Version,
    adapter: || Box::<Gemini>::default(),
};

const NOT_LOGGED_IN: Exit = Exit::Code(41);
const BAD_INPUT: Exit = Exit::Code(42);

#[derive(Default)]
struct Gemini {
    /// The message that is arriving in pieces.
    saying: String,
    /// The last error's text.
    error: String,
}

impl Adapter for Gemini {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        let policy_file = task.folder.join("policy.toml");
        fs::write(
            &policy_file,
            toml::to_string(&policy(task.is_read_only())).map_err(io::Error::other)?,
        )?;
        Ok(job
            .args(["--output-format=stream-json", "--skip-trust", "--policy"])
            .arg(policy_file)
            .arg(if task.is_read_only() {
                "--approval-mode=default"
            } else {
                "--approval-mode=auto_edit"
            })
            .args(task.resume.map(|conversation| format!("--resume={}", conversation.id)))
            .args(chosen_args(settings)))
    }

    fn read(&mut self, event: &Value, record: &mut Record) {
        if event["type"] == "message" && event["role"] == "assistant" {
            if self.saying.len() > MAX_ANSWER_BYTES {
                record.said(&std::mem::take(&mut self.saying));
            }
            return self.saying.push_str(event["content"].text());
        }
        record.said(&std::mem::take(&mut self.saying));
        match event["type"].text() {
            "init" => record.identify(&event["session_id"]),
            "tool_use" => record.called(event["tool_name"].text(), &event["parameters"]),
            "tool_result" => {
                record.saw(event["output"].as_str().unwrap_or(event["error"]["message"].text()));
            }
            "error" => {
                event["message"].text().clone_into(&mut self.error);
                record.notice(&self.error);
            }
            "result" => {
                record.spent = Usage::tokens(event["stats"].sum(&["total_tokens"]));
                if event["status"] == "success" {
                    return record.succeed();
                }
                if let Some(message) = event["error"]["message"].as_str() {
                    message.clone_into(&mut self.error);
                }
                record.fail(Failure::from_provider(None, &self.error));
            }
            _ => {}
        }
    }

    fn finish(&mut self, exit: Exit, stderr: &str, record: &mut Record) {
        match (&record.outcome, exit) {
            (None, NOT_LOGGED_IN) => record.fail(Failure::Login(stderr.into())),
            (None, BAD_INPUT) if stderr.contains("resuming session") => {
                record.fail(Failure::UnknownConversation);
            }
            // The event has no HTTP status, but the exit code is that status modulo 256.
            (Some(Err(_)), Exit::Code(code @ 144..=255)) => {
                record.fail(Failure::from_provider(Some(code as u64 + 256), &self.error));
            }
            _ => {}
        }
    }
}

/// No approval mode is read-only, since the model can change modes; a policy holds.
fn policy(read_only: bool) -> Value {
    let shell = "run_shell_command";
    let modes = json!({"toolName": ["enter_plan_mode", "exit_plan_mode"], "decision": "deny", "priority": 900});
    let rules = if read_only {
        let git = REVIEWERS_GIT.map(|command| format!("git {command}"));
        json!([
            modes,
            {"toolName": shell, "commandPrefix": git, "decision": "allow", "priority": 900},
            {"toolName": [shell, "write_file", "replace"], "decision": "deny", "priority": 800},
        ])
    } else {
        json!([modes, {"toolName": shell, "decision": "allow", "allowRedirection": true, "priority": 1}])
    };
    json!({"rule": rules})
}
