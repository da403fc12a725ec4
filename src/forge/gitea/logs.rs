//! Finds the Gitea Actions job behind a commit status, and reads its log.

use serde::Deserialize;

use crate::forge::http::{Api, Call};
use crate::forge::{Check, Result, Source};

/// A run or a job.
#[derive(Deserialize)]
struct Linked {
    id: u64,
    html_url: Option<String>,
}

/// `None` for another CI's status, and on a server whose API has no logs.
pub async fn of_job(api: &Api, check: &Check) -> Result<Option<String>> {
    let (Source::Status { commit, .. }, Some(link)) = (&check.source, place(&check.url)) else {
        return Ok(None);
    };
    // The link counts runs within the repository and jobs within the run; the API wants ids.
    let its_run = |run: &Linked| {
        place(&run.html_url).is_some_and(|run| link.starts_with(&format!("{run}/jobs/")))
    };
    let call = Call::get("actions/runs").query("head_sha", commit);
    let runs = api.list_until(call, Some("workflow_runs"), its_run).await?.items;
    let Some(run) = runs.into_iter().find(its_run) else { return Ok(None) };

    let call = Call::get(format!("actions/runs/{}/jobs", run.id));
    let jobs = api.list::<Linked>(call, Some("jobs")).await?.items;
    match jobs.iter().find(|job| place(&job.html_url) == Some(link)) {
        Some(job) => api.log(Call::get(format!("actions/jobs/{}/logs", job.id))).await,
        None => Ok(None),
    }
}

/// The `7` or `7/jobs/0` at the end of a link into Actions.
fn place(url: &Option<String>) -> Option<&str> {
    Some(url.as_deref()?.rsplit_once("/actions/runs/")?.1)
}
