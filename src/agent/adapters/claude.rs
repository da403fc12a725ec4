//! Claude Code.

use std::io;

use jiff::Timestamp;
use serde_json::Value;

use crate::agent::adapter::{
    Adapter, Fields, Handover, Profile, Record, chosen_args, reviewers_git_commands,
};
use crate::agent::probe::Probe;
use crate::agent::{Failure, Meters, Task, Usage, reset, result};
use crate::process::{Exit, Job};
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Claude,
    meters: Meters { tokens: true, cost: true },
    handover: Handover::Tool,
    attaches_mentions: true,
    advice: None,
    install: "install Claude Code: npm install -g @anthropic-ai/claude-code",
    login: "run `claude auth login`, or set ANTHROPIC_API_KEY",
    probe: |_, settings| {
        // A settings file can bring a key of its own, which the question would not be told of.
        let brings_settings = settings.args.iter().any(|arg| arg.starts_with("--settings"));
        Some(if brings_settings { Probe::version() } else { Probe::login(&["auth", "status"]) })
    },
    adapter: || Box::<Claude>::default(),
};

/// Claude retries a refused key for three minutes. The first retries may renew a token.
const LOGIN_RETRIES: u64 = 3;

#[derive(Default)]
struct Claude {
    /// A message comes as one event for each of its blocks, each with the same usage.
    recent_messages: Vec<String>,
    /// The class of the last message, if that was an API error.
    error: String,
    resets_at: Option<Timestamp>,
}

impl Adapter for Claude {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        let job = job
            .args([
                "--print",
                "--output-format=stream-json",
                "--verbose",
                "--permission-mode=dontAsk",
            ])
            .arg(format!("--json-schema={}", result::schema(task.role)));
        let job = if task.is_read_only() {
            let git = Vec::from_iter(reviewers_git_commands().map(|git| format!("Bash({git} *)")));
            job.args(["--tools=Read,Grep,Glob,Bash", "--strict-mcp-config"])
                .arg(format!("--allowedTools=Read,{}", git.join(",")))
        } else {
            job.arg("--allowedTools=Read,Edit(./**),Bash")
        };
        // It takes no budget of zero.
        let budget = task.cost_left_usd.map(|left| left.max(0.0001));
        Ok(job
            .args(budget.map(|dollars| format!("--max-budget-usd={dollars}")))
            .args(task.resume.map(|conversation| format!("--resume={}", conversation.id)))
            .args(chosen_args(settings)))
    }

    fn read(&mut self, event: &Value, record: &mut Record) {
        match (event["type"].text(), event["subtype"].text()) {
            ("system", "init") => record.identify(&event["session_id"]),
            ("system", "api_retry") => retrying(event, record),
            ("assistant", _) if event["parent_tool_use_id"].is_null() => {
                // A finished background task can start another turn after a result.
                record.outcome = None;
                event["error"].text().clone_into(&mut self.error);
                self.reply(&event["message"], record);
            }
            ("assistant", _) => record.aside(|record| self.reply(&event["message"], record)),
            ("user", _) => {
                for block in event["message"]["content"].items() {
                    record.saw(block["content"].text());
                }
            }
            ("rate_limit_event", _) => {
                let limit = &event["rate_limit_info"];
                self.resets_at =
                    reset::from_epoch(&limit["resetsAt"]).filter(|_| limit["status"] == "rejected");
            }
            ("result", _) => self.result(event, record),
            _ => {}
        }
    }

    fn finish(&mut self, _: Exit, stderr: &str, record: &mut Record) {
        if record.outcome != Some(Ok(())) && stderr.contains("No conversation found") {
            record.fail(Failure::UnknownConversation);
        }
    }
}

impl Claude {
    fn reply(&mut self, message: &Value, record: &mut Record) {
        let id = message["id"].text();
        if !self.recent_messages.iter().any(|seen| seen == id) {
            self.recent_messages.insert(0, id.to_owned());
            self.recent_messages.truncate(16);
            record.spend(Usage::tokens(message["usage"].sum(&[
                "input_tokens",
                "cache_read_input_tokens",
                "cache_creation_input_tokens",
                "output_tokens",
            ])));
        }
        for block in message["content"].items() {
            match block["type"].text() {
                "text" => record.said(block["text"].text()),
                "tool_use" => record.called(block["name"].text(), &block["input"]),
                _ => {}
            }
        }
    }

    fn result(&mut self, event: &Value, record: &mut Record) {
        let counters =
            ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"];
        let tokens: Usage =
            event["modelUsage"].members().map(|model| Usage::tokens(model.sum(&counters))).sum();
        record.running_total(Usage { cost_usd: event["total_cost_usd"].as_f64(), ..tokens });

        if event["is_error"] == false {
            match &event["structured_output"] {
                Value::Null => event["result"].text().clone_into(&mut record.message),
                answer => record.said(&answer.to_string()),
            }
            record.succeed();
        } else if event["subtype"] == "error_max_structured_output_retries" {
            // The work is done and only its answer is missing, which can be asked for again.
            record.message.clear();
            record.succeed();
        } else {
            record.fail(self.classify(event));
        }
    }

    /// An API error comes with the subtype `success`; the last message has its class.
    fn classify(&self, result: &Value) -> Failure {
        let text = result["result"].as_str().unwrap_or(result["errors"][0].text()).to_owned();
        match self.error.as_str() {
            _ if result["subtype"] == "error_max_budget_usd" => Failure::OverBudget,
            _ if result["terminal_reason"] == "prompt_too_long" => Failure::ContextOverflow,
            "rate_limit"
                if self.resets_at.is_some() || result["api_error"] == "usage_limit_reached" =>
            {
                Failure::UsageLimit { resets_at: self.resets_at }
            }
            "rate_limit" | "server_error" | "overloaded" => Failure::Overloaded(text),
            "authentication_failed" => Failure::Login(text),
            "billing_error" => Failure::NoCredit(text),
            "model_not_found" => Failure::UnknownModel(text),
            "" => Failure::Other(format!(
                "claude stopped early ({}): {text}",
                result["subtype"].text()
            )),
            _ => Failure::from_provider(result["api_error_status"].as_u64(), &text),
        }
    }
}

fn retrying(event: &Value, record: &mut Record) {
    let (error, attempt) = (event["error"].text(), event.sum(&["attempt"]));
    record.notice(format!("retry {attempt} after {error}"));
    if error == "authentication_failed" && attempt >= LOGIN_RETRIES {
        record.give_up(Failure::Login(format!("the API answered {}", event["error_status"])));
    }
}
