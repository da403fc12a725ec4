//! The JSON of each resource: a subset of GitHub's fields, checked against its OpenAPI description.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::ci::{Kind, Run, Started};
use super::state::State;
use super::{Config, LOGIN, Outcome, REPOSITORY};

fn time(at: SystemTime) -> String {
    format!("{:.0}", jiff::Timestamp::try_from(at).unwrap())
}

fn conclusion(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "success",
        Outcome::Fail | Outcome::RunnerLost | Outcome::Billing | Outcome::Hang => "failure",
        Outcome::Skipped => "skipped",
        Outcome::Cancelled => "cancelled",
        Outcome::AwaitingApproval => "action_required",
        Outcome::Other(conclusion) => conclusion,
    }
}

fn progress(conclusion: Option<&str>) -> &'static str {
    if conclusion.is_some() { "completed" } else { "in_progress" }
}

pub(super) fn repository(config: &Config) -> Value {
    json!({
        "full_name": REPOSITORY,
        "default_branch": "main",
        "archived": config.archived,
        "permissions": { "admin": config.admin, "push": config.writable, "pull": true },
        "allow_squash_merge": config.methods.contains(&"squash"),
        "allow_merge_commit": config.methods.contains(&"merge"),
        "allow_rebase_merge": config.methods.contains(&"rebase"),
    })
}

pub(super) fn branch(config: &Config, name: &str, tip: &str) -> Value {
    let contexts = if config.rulesets { &[][..] } else { &config.required_checks };
    let checks: Vec<_> =
        contexts.iter().map(|name| json!({ "context": name, "app_id": null })).collect();
    let level = if contexts.is_empty() { "off" } else { "non_admins" };
    let required = json!({ "enforcement_level": level, "contexts": contexts, "checks": checks });
    json!({
        "name": name,
        "commit": { "sha": tip },
        "protection": { "enabled": !contexts.is_empty(), "required_status_checks": required },
    })
}

pub(super) fn rules(config: &Config) -> Vec<Value> {
    let checks: Vec<_> =
        config.required_checks.iter().map(|name| json!({ "context": name })).collect();
    let mut rules = vec![
        json!({ "type": "required_status_checks", "parameters": {
            "required_status_checks": checks,
            "strict_required_status_checks_policy": config.strict,
        }}),
        json!({ "type": "pull_request", "parameters": {
            "required_approving_review_count": config.approvals,
            "allowed_merge_methods": config.methods,
        }}),
    ];
    rules.extend(config.merge_queue.then(|| json!({ "type": "merge_queue" })));
    if config.rulesets { rules } else { Vec::new() }
}

pub(super) fn annotations(job: &Started) -> Vec<Value> {
    let message = match job.job.outcome {
        Outcome::Fail if job.job.kind == Kind::Actions => "Process completed with exit code 1.",
        Outcome::RunnerLost => "The hosted runner lost communication with the server.",
        Outcome::Billing => "The job was not started because recent account payments have failed.",
        _ => return Vec::new(),
    };
    vec![
        json!({ "path": ".github", "start_line": 1, "annotation_level": "failure", "message": message }),
    ]
}

impl State {
    fn link(&self, path: &str) -> String {
        format!("{}/{REPOSITORY}/{path}", self.addresses[0])
    }

    /// A pull request as lists show it.
    pub fn brief_pull(&self, index: usize) -> Value {
        let pull = &self.pulls[index].record;
        json!({
            "number": pull.number,
            "node_id": format!("PR_{}", pull.number),
            "html_url": self.link(&format!("pull/{}", pull.number)),
            "state": if pull.open { "open" } else { "closed" },
            "title": pull.title,
            "body": Some(&pull.body).filter(|body| !body.is_empty()),
            "draft": pull.draft,
            "user": { "login": LOGIN },
            "merged_at": pull.merged.then_some("2027-01-02T03:04:05Z"),
            "head": { "ref": pull.branch, "sha": pull.head },
            "base": { "ref": pull.base },
        })
    }

    pub fn full_pull(&mut self, index: usize) -> Value {
        let (mut json, mut state) = (self.brief_pull(index), self.mergeable_state(index));
        let pull = &mut self.pulls[index];
        if pull.stale.1 > 0 && pull.record.open {
            pull.stale.1 -= 1;
            json["head"]["sha"] = pull.stale.0.clone().into();
        } else if pull.computing_reads > 0 {
            pull.computing_reads -= 1;
            state = "unknown";
        }
        json["merged"] = pull.record.merged.into();
        json["mergeable"] = (state != "unknown").then_some(state != "dirty").into();
        json["mergeable_state"] = state.into();
        json
    }

    pub fn run(&self, run: &Run) -> Value {
        let jobs = self.ci.of_run(run);
        let outcomes: Option<Vec<_>> = jobs.iter().map(|job| job.outcome(self.now)).collect();
        let worst = outcomes.and_then(|outcomes| {
            let rank =
                |word: &&str| ["skipped", "success"].iter().position(|w| w == word).unwrap_or(2);
            outcomes.into_iter().map(conclusion).max_by_key(rank)
        });
        json!({
            "id": run.id,
            "name": "CI",
            "workflow_id": run.workflow,
            "check_suite_id": run.id,
            "event": if run.push.merge_group { "merge_group" } else { "pull_request" },
            "head_sha": run.push.commit,
            "run_attempt": run.push.attempt,
            "run_started_at": time(run.started),
            "status": progress(worst),
            "conclusion": worst,
            "html_url": self.link(&format!("actions/runs/{}", run.id)),
        })
    }

    fn job_or_check_run(&self, commit: &str, job: &Started) -> Value {
        let conclusion = job.outcome(self.now).map(conclusion);
        json!({
            "id": job.id,
            "name": job.job.name,
            "head_sha": commit,
            "status": progress(conclusion),
            "conclusion": conclusion,
            "completed_at": conclusion.map(|_| time(job.ends())),
            "html_url": self.link(&format!("runs/{}", job.id)),
        })
    }

    pub fn job(&self, commit: &str, job: &Started) -> Value {
        let mut json = self.job_or_check_run(commit, job);
        json["run_id"] = job.run.into();
        json
    }

    pub fn check_run(&self, commit: &str, job: &Started) -> Value {
        let mut json = self.job_or_check_run(commit, job);
        let by_app = job.job.kind == Kind::App;
        json["check_suite"] = json!({ "id": job.run.unwrap_or(1) });
        json["app"] = json!({ "slug": if by_app { "other-ci" } else { "github-actions" } });
        json["output"] =
            json!({ "title": null, "summary": by_app.then_some(&job.job.log), "text": null });
        json
    }

    pub fn status(&self, job: &Started) -> Value {
        let outcome = job.outcome(self.now);
        json!({
            "id": job.id,
            "context": job.job.name,
            "state": outcome.map_or("pending", conclusion),
            "description": outcome.map(|_| &job.job.log),
            "target_url": format!("{}/builds/{}", self.addresses[1], job.id),
        })
    }
}
