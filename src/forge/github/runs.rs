//! Puts workflow runs and check runs together into one list of checks. Pure.

use serde::Deserialize;

use crate::forge::{Check, CheckState, Source};
use crate::text;

/// A run of an Actions workflow.
#[derive(Debug, Deserialize)]
pub struct Run {
    pub id: u64,
    pub head_sha: Option<String>,
    pub event: Option<String>,
    #[serde(default)]
    pub run_attempt: u64,
    pub check_suite_id: Option<u64>,
    name: Option<String>,
    workflow_id: Option<u64>,
    status: Option<String>,
    conclusion: Option<String>,
    run_started_at: Option<String>,
    html_url: Option<String>,
}

/// A check run, or an Actions job, which is one under the same id.
#[derive(Debug, Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub head_sha: Option<String>,
    name: String,
    status: Option<String>,
    conclusion: Option<String>,
    completed_at: Option<String>,
    html_url: Option<String>,
    check_suite: Option<Suite>,
    app: Option<App>,
    /// Jobs only.
    run_id: Option<u64>,
}

#[derive(Debug, Deserialize)]
struct Suite {
    id: u64,
}

#[derive(Debug, Deserialize)]
struct App {
    slug: Option<String>,
}

/// The checks that count: those of each workflow's newest run for each event, and other apps'.
///
/// An edited description or a new label can start a run that skips the jobs which do the work. What
/// it did not run again keeps its earlier result.
pub fn combine(runs: &[Run], check_runs: &[CheckRun]) -> Vec<Check> {
    let jobs_of = |run: &Run| -> Vec<Check> {
        check_runs.iter().filter(|job| run.owns(job)).map(|job| job.to_check(Some(run))).collect()
    };
    let mut checks = Vec::new();
    for run in runs {
        let later = || runs.iter().filter(|other| other.repeats(run));
        if later().any(|later| later.skipped_nothing(&jobs_of(later))) {
            continue;
        }
        let later_jobs: Vec<Check> = later().flat_map(jobs_of).collect();
        let mut jobs = jobs_of(run);
        let rest = run.beyond(&jobs);
        jobs.retain(|job| !later_jobs.iter().any(|later| replaces(later, job)));
        checks.extend(jobs.into_iter().chain(rest));
    }
    let others = check_runs.iter().filter(|check| !runs.iter().any(|run| run.owns(check)));
    checks.extend(others.map(|check| check.to_check(None)));
    checks
}

/// A matrix job that was cancelled before it began is named `test` or `test (${{ matrix.os }})`.
fn replaces(later: &Check, earlier: &Check) -> bool {
    let expanded_start = match earlier.name.split_once("${{") {
        Some((start, _)) if !start.is_empty() => start.to_owned(),
        _ => format!("{} (", earlier.name),
    };
    later.state != CheckState::Skipped
        && (later.name == earlier.name || later.name.starts_with(&expanded_start))
}

impl Run {
    pub fn is_over(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    fn repeats(&self, other: &Self) -> bool {
        self.id > other.id
            && self.workflow_id.is_some()
            && (self.workflow_id, &self.event) == (other.workflow_id, &other.event)
    }

    fn skipped_nothing(&self, jobs: &[Check]) -> bool {
        self.conclusion.as_deref() != Some("skipped")
            && jobs.iter().all(|job| job.state != CheckState::Skipped)
    }

    fn owns(&self, job: &CheckRun) -> bool {
        job.run_id == Some(self.id)
            || job.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == self.check_suite_id)
    }

    /// The run as a check of its own, when it says something that its jobs do not: that more jobs
    /// are to come, or that it ended badly before any could show it.
    fn beyond(&self, jobs: &[Check]) -> Option<Check> {
        let state = state(self.status.as_deref(), self.conclusion.as_deref());
        let is_held = self.status.as_deref() == Some("waiting");
        let shown = match state {
            _ if is_held => false,
            CheckState::Passed | CheckState::Skipped => true,
            CheckState::Pending => jobs.iter().any(|job| job.state == CheckState::Pending),
            _ => jobs.iter().any(|job| job.state.is_obstacle()),
        };
        let id = format!("run-{}-{}", self.id, self.run_attempt);
        let source = Source::Actions { run: self.id, attempt: self.run_attempt, job: None };
        let why = if is_held { ", held for an environment's approval or timer" } else { "" };
        let name = format!("{} (workflow{why})", self.name.as_deref().unwrap_or("unnamed"));
        (!shown).then(|| Check::reported(id, &name, state, self.html_url.clone(), source))
    }

    /// Whether a job ended before the re-run that is now under way began.
    fn is_rerunning(&self, job: &CheckRun) -> bool {
        let times = job.completed_at.as_ref().zip(self.run_started_at.as_ref());
        self.run_attempt > 1 && !self.is_over() && times.is_some_and(|(end, start)| end <= start)
    }
}

impl CheckRun {
    fn to_check(&self, run: Option<&Run>) -> Check {
        let mut state = state(self.status.as_deref(), self.conclusion.as_deref());
        if state != CheckState::Passed && run.is_some_and(|run| run.is_rerunning(self)) {
            state = CheckState::Pending;
        }
        let by_actions =
            self.app.as_ref().and_then(|app| app.slug.as_deref()) == Some("github-actions");
        let source = match run {
            Some(run) => {
                Source::Actions { run: run.id, attempt: run.run_attempt, job: Some(self.id) }
            }
            None => Source::CheckRun { id: self.id, by_actions },
        };
        let id = format!("check-{}", self.id);
        Check::reported(id, &self.name, state, self.html_url.clone(), source)
    }
}

fn state(status: Option<&str>, conclusion: Option<&str>) -> CheckState {
    let ended = status.is_none_or(|status| status == "completed");
    match conclusion.filter(|_| ended).or(status).unwrap_or("no status") {
        "success" if ended => CheckState::Passed,
        "skipped" | "neutral" => CheckState::Skipped,
        "failure" | "timed_out" => CheckState::Failed,
        "cancelled" => CheckState::Interrupted("cancelled".into()),
        "action_required" => CheckState::NeverStarted("it awaits approval on GitHub".into()),
        "startup_failure" => CheckState::NeverStarted(
            "GitHub could not start it; see the workflow file and the Actions settings".into(),
        ),
        _ if !ended => CheckState::Pending,
        other => CheckState::Unknown(text::line(other, 50)),
    }
}

/// What an annotation from GitHub reveals about a job that failed or was cancelled.
pub fn diagnose(annotation: &str) -> Option<CheckState> {
    let says = |phrase| annotation.contains(phrase);
    let why = text::line(annotation, 300);
    if annotation.starts_with("The job was not started because") {
        Some(CheckState::NeverStarted(why))
    } else if !annotation.starts_with("The ") {
        None
    } else if says("has exceeded the maximum execution time") && !says("awaiting a runner") {
        // GitHub calls this cancelled, but a hang is the code's.
        Some(CheckState::Failed)
    } else if says("lost communication with the server")
        || says("runner has received a shutdown signal")
        || says("job was not acquired by Runner")
    {
        Some(CheckState::Interrupted(why))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn with(mut base: Value, word: &str, more: Value) -> Value {
        let running = matches!(word, "queued" | "in_progress" | "waiting");
        base["status"] = if running { word } else { "completed" }.into();
        base["conclusion"] = (!running).then_some(word).into();
        base.as_object_mut().unwrap().extend(from_value::<serde_json::Map<_, _>>(more).unwrap());
        base
    }

    fn run(id: u64, word: &str, more: Value) -> Run {
        let base = json!({"id": id, "check_suite_id": id, "workflow_id": 1, "event": "push", "name": "CI"});
        from_value(with(base, word, more)).unwrap()
    }

    fn job(suite: u64, word: &str) -> CheckRun {
        let base = json!({"id": 9, "name": "t", "check_suite": {"id": suite}});
        from_value(with(base, word, json!({"completed_at": "2027-01-01T10:00:00Z"}))).unwrap()
    }

    fn combined(runs: &[Run], jobs: &[CheckRun]) -> String {
        let kind =
            |check: &Check| format!("{:?}", check.state).split('(').next().unwrap().to_owned();
        let shown: Vec<_> =
            combine(runs, jobs).iter().map(|c| format!("{} {}", c.name, kind(c))).collect();
        shown.join(", ")
    }

    #[test]
    fn only_the_newest_run_of_a_workflow_and_event_counts() {
        let (old, jobs) = (|| run(1, "failure", json!({})), [job(1, "failure"), job(2, "success")]);
        assert_eq!(combined(&[old(), run(2, "success", json!({}))], &jobs), "t Passed");
        for other in [json!({"event": "pull_request"}), json!({"workflow_id": 2})] {
            assert_eq!(combined(&[old(), run(2, "success", other)], &jobs), "t Failed, t Passed");
        }
        assert_eq!(combined(&[old(), run(2, "skipped", json!({}))], &jobs[..1]), "t Failed");
    }

    #[test]
    fn a_job_that_a_later_run_skipped_still_counts() {
        let named = |name: &str, suite, word| CheckRun { name: name.into(), ..job(suite, word) };
        let after_an_edit = |word, old_name, new| {
            let jobs =
                [named(old_name, 1, word), named("t", 2, "skipped"), named(new, 2, "success")];
            combined(&[run(1, word, json!({})), run(2, "success", json!({}))], &jobs)
        };
        assert_eq!(after_an_edit("failure", "t", "title"), "t Failed, t Skipped, title Passed");
        assert!(after_an_edit("cancelled", "t", "title").starts_with("t Interrupted"));
        assert!(after_an_edit("in_progress", "t", "title").starts_with("t Pending"));
        for old_name in ["os (linux)", "os (${{ matrix.os }})", "os"] {
            let checks = after_an_edit("cancelled", old_name, "os (linux)");
            assert_eq!(checks, "t Skipped, os (linux) Passed");
        }
    }

    #[test]
    fn a_run_speaks_when_its_jobs_do_not() {
        let passed = [job(1, "success")];
        let alone = |word, jobs: &[CheckRun]| combined(&[run(1, word, json!({}))], jobs);
        assert_eq!(alone("in_progress", &passed), "t Passed, CI (workflow) Pending");
        assert_eq!(alone("failure", &passed), "t Passed, CI (workflow) Failed");
        assert_eq!(alone("action_required", &[]), "CI (workflow) NeverStarted");
        assert_eq!(alone("startup_failure", &[]), "CI (workflow) NeverStarted");
        assert_eq!(alone("cancelled", &[]), "CI (workflow) Interrupted");
        assert_eq!(alone("success", &[]), "");
        assert!(alone("waiting", &[job(1, "waiting")]).contains("environment's approval"));
    }

    #[test]
    fn a_failure_that_is_being_run_again_is_pending() {
        let again = |at| run(1, "queued", json!({"run_attempt": 2, "run_started_at": at}));
        assert_eq!(combined(&[again("2027-01-01T10:05:00Z")], &[job(1, "failure")]), "t Pending");
        let failed_again = combined(&[again("2027-01-01T09:55:00Z")], &[job(1, "failure")]);
        assert!(failed_again.starts_with("t Failed"));
    }

    #[test]
    fn only_a_completed_success_passes() {
        assert_eq!(state(Some("completed"), Some("stale")), CheckState::Unknown("stale".into()));
        assert_eq!(state(Some("completed"), None), CheckState::Unknown("completed".into()));
        assert_eq!(state(Some("queued"), Some("success")), CheckState::Pending);
        assert_eq!(state(None, None), CheckState::Unknown("no status".into()));
    }

    #[test]
    fn annotations_tell_the_code_from_its_surroundings() {
        let kind = |annotation| format!("{:?}", diagnose(annotation));
        assert!(
            kind("The job was not started because your account is locked").contains("NeverStarted")
        );
        assert!(
            kind("The hosted runner lost communication with the server.").contains("Interrupted")
        );
        assert_eq!(kind("The job has exceeded the maximum execution time of 5m0s"), "Some(Failed)");
        assert_eq!(kind("assert failed: lost communication with the server"), "None");
    }
}
