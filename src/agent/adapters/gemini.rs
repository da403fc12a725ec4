//! Google's Gemini CLI.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use crate::agent::adapter::{
    Adapter, Fields, Handover, Profile, Record, chosen_args, reviewers_git_commands,
};
use crate::agent::journal::Journal;
use crate::agent::probe::Probe;
use crate::agent::result::MAX_ANSWER_BYTES;
use crate::agent::{Failure, Meters, Task, Usage};
use crate::process::{Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Gemini,
    meters: Meters { tokens: true, cost: false },
    handover: Handover::FinalMessage,
    attaches_mentions: true,
    // BMAD's folders are often ignored.
    advice: Some("Your read_file tool refuses files that git ignores. Read those with `cat`."),
    install: "install Gemini CLI: npm install -g @google/gemini-cli",
    login: "run `gemini` and sign in, or set GEMINI_API_KEY",
    // Given no prompt, it checks its login before it complains.
    probe: |_, _| {
        Some(Probe {
            ready: BAD_INPUT,
            logged_out: Some(NOT_LOGGED_IN),
            ..Probe::login(&["--skip-trust"])
        })
    },
    adapter: || Box::<Gemini>::default(),
};

const NOT_LOGGED_IN: i32 = 41;
const BAD_INPUT: i32 = 42;

#[derive(Default)]
struct Gemini {
    /// The message that is arriving in pieces.
    saying: String,
    /// The last error's text.
    error: String,
    /// Events have no usage until the run has ended.
    journal: Journal,
    /// The journal repeats a reply each time that it changes.
    tokens_by_reply: HashMap<String, Usage>,
}

impl Adapter for Gemini {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        let policy_file = task.folder.join("policy.toml");
        fs::write(
            &policy_file,
            toml::to_string(&policy(task.is_read_only())).map_err(io::Error::other)?,
        )?;
        let home = job.env.get("GEMINI_CLI_HOME").or(job.env.get("HOME")).unwrap_or_default();
        self.journal = Journal::under(Path::new(home).join(".gemini/tmp"));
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
            "tool_use" => {
                record.called(event["tool_name"].text(), &event["parameters"]);
                self.count(record);
            }
            "tool_result" => {
                record.saw(event["output"].as_str().unwrap_or(event["error"]["message"].text()));
            }
            "error" => {
                event["message"].text().clone_into(&mut self.error);
                record.notice(&self.error);
            }
            "result" => {
                self.count(record);
                // This run's alone, but with the calls that the journal leaves out.
                record.spent.tokens =
                    record.spent.tokens.max(event["stats"].sum(&["total_tokens"]));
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
        if record.is_open() {
            self.count(record);
        }
        match (&record.outcome, exit) {
            (None, Exit::Code(NOT_LOGGED_IN)) => record.fail(Failure::Login(stderr.into())),
            (None, Exit::Code(BAD_INPUT)) if stderr.contains("resuming session") => {
                record.fail(Failure::UnknownConversation);
            }
            // The event has no HTTP status, but the exit code is that status modulo 256.
            (Some(Err(_)), Exit::Code(code @ 144..=248)) => {
                record.fail(Failure::from_provider(Some(code as u64 + 256), &self.error));
            }
            _ => {}
        }
    }
}

impl Gemini {
    fn count(&mut self, record: &mut Record) {
        let id: String = record.id().chars().take(8).collect();
        self.journal.catch_up(&id, |line| {
            if let Some(tokens) = line["tokens"]["total"].as_u64() {
                self.tokens_by_reply.insert(line["id"].text().to_owned(), Usage::tokens(tokens));
            }
        });
        record.running_total(self.tokens_by_reply.values().copied().sum());
    }
}

/// No approval mode is read-only, since the model can change modes; a policy holds.
fn policy(read_only: bool) -> Value {
    let shell = "run_shell_command";
    let modes = json!({"toolName": ["enter_plan_mode", "exit_plan_mode"], "decision": "deny", "priority": 900});
    let rules = if read_only {
        let git = Vec::from_iter(reviewers_git_commands());
        json!([
            modes,
            {"toolName": shell, "commandPrefix": git, "decision": "allow", "priority": 900},
            {"toolName": shell, "commandPrefix": "cat", "decision": "allow", "priority": 900},
            {"toolName": [shell, "write_file", "replace"], "decision": "deny", "priority": 800},
        ])
    } else {
        json!([modes, {"toolName": shell, "decision": "allow", "allowRedirection": true, "priority": 1}])
    };
    json!({"rule": rules})
}
