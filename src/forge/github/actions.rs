//! What can be done about a failed check: reading why, and running it again.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::runs::Run;
use crate::forge::excerpt::Excerpt;
use crate::forge::http::{Api, Call};
use crate::forge::{Check, Result, Source};

#[derive(Deserialize)]
pub struct Annotation {
    pub message: Option<String>,
    path: Option<String>,
    start_line: Option<u64>,
}

/// The first page of a check run's annotations, which is plenty.
pub async fn annotations(api: &Api, check_run: u64) -> Result<Vec<Annotation>> {
    let call = Call::get(format!("check-runs/{check_run}/annotations"));
    Ok(api.list_until(call, None, |_| true).await?.items)
}

pub async fn failure_log(api: &Api, check: &Check) -> Result<String> {
    let (id, is_job) = match check.source {
        Source::Actions { job: Some(job), .. } => (job, true),
        Source::CheckRun { id, by_actions } => (id, by_actions),
        Source::Actions { job: None, .. } => {
            let likely = "The workflow failed outside any job, so its file is probably invalid.";
            return Ok(format!("{likely}\n{}", check.without_log()));
        }
        Source::Status { .. } | Source::Opaque => return Ok(check.without_log()),
    };
    if is_job && let Some(log) = api.log(Call::get(format!("actions/jobs/{id}/logs"))).await? {
        return Ok(log);
    }

    let check_run = api.send(Call::get(format!("check-runs/{id}"))).await?;
    let check_run: Value = check_run.optional()?.unwrap_or_default();
    let mut excerpt = Excerpt::new();
    let mut add = |text: &str| text.lines().for_each(|line| excerpt.push(line));
    for part in ["title", "summary", "text"] {
        add(check_run["output"][part].as_str().unwrap_or_default());
    }
    for note in annotations(api, id).await? {
        let (path, message) = (note.path.unwrap_or_default(), note.message.unwrap_or_default());
        add(&format!("{path}:{}: {message}", note.start_line.unwrap_or(1)));
    }
    add(&check.without_log());
    Ok(excerpt.finish())
}

/// Only Actions can be asked: another app's check runs again at that app's request alone.
pub async fn rerun(api: &Api, checks: &[Check]) -> Result<bool> {
    let mut wanted = BTreeMap::new();
    for check in checks {
        let Source::Actions { run, attempt, job } = check.source else { return Ok(false) };
        wanted.insert(run, (attempt, if job.is_some() { "rerun-failed-jobs" } else { "rerun" }));
    }

    let mut calls = Vec::new();
    for (id, (attempt, action)) in wanted {
        let run = api.send(Call::get(format!("actions/runs/{id}"))).await?.optional::<Run>()?;
        match run {
            // An earlier request got through, although its answer did not.
            Some(run) if run.run_attempt > attempt => continue,
            // A run cannot be repeated before it ends, nor a merge group once it is dissolved.
            Some(run) if !run.is_over() || run.event.as_deref() == Some("merge_group") => {
                return Ok(false);
            }
            _ => calls.push(Call::post(format!("actions/runs/{id}/{action}"), json!({}))),
        }
    }
    for call in calls {
        if !api.send(call).await?.is_success() {
            return Ok(false);
        }
    }
    Ok(!checks.is_empty())
}
