//! The endpoints that the stand-in serves.

use super::REPOSITORY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Meta,
    Graphql,
    Repository,
    Branch,
    Rules,
    Workflows,
    ListPulls,
    OpenPull,
    Pull,
    EditPull,
    Labels,
    Comment,
    Reviewers,
    Reviews,
    ReviewComments,
    Permission,
    /// Both `merge` and `merge-async`.
    Merge,
    MergeResult,
    Runs,
    Run,
    Jobs,
    Rerun,
    JobLog,
    /// Where `JobLog` redirects to, on another port.
    LogDownload,
    CheckRuns,
    CheckRun,
    Annotations,
    Statuses,
    Unknown,
}

/// Paths below the repository, spelled as in GitHub's OpenAPI description.
const IN_REPOSITORY: &[(&str, &str, Route)] = &[
    ("GET", "", Route::Repository),
    ("GET", "/branches/{branch}", Route::Branch),
    ("GET", "/rules/branches/{branch}", Route::Rules),
    ("GET", "/actions/workflows", Route::Workflows),
    ("GET", "/pulls", Route::ListPulls),
    ("POST", "/pulls", Route::OpenPull),
    ("GET", "/pulls/{pull_number}", Route::Pull),
    ("PATCH", "/pulls/{pull_number}", Route::EditPull),
    ("POST", "/issues/{issue_number}/labels", Route::Labels),
    ("POST", "/issues/{issue_number}/comments", Route::Comment),
    ("POST", "/pulls/{pull_number}/requested_reviewers", Route::Reviewers),
    ("GET", "/pulls/{pull_number}/reviews", Route::Reviews),
    ("GET", "/pulls/{pull_number}/reviews/{review_id}/comments", Route::ReviewComments),
    ("GET", "/collaborators/{username}/permission", Route::Permission),
    ("PUT", "/pulls/{pull_number}/merge", Route::Merge),
    ("PUT", "/pulls/{pull_number}/merge-async", Route::Merge),
    ("GET", "/pulls/{pull_number}/merge-async/{uuid}", Route::MergeResult),
    ("GET", "/actions/runs", Route::Runs),
    ("GET", "/actions/runs/{run_id}", Route::Run),
    ("GET", "/actions/runs/{run_id}/jobs", Route::Jobs),
    ("POST", "/actions/runs/{run_id}/rerun", Route::Rerun),
    ("POST", "/actions/runs/{run_id}/rerun-failed-jobs", Route::Rerun),
    ("GET", "/actions/jobs/{job_id}/logs", Route::JobLog),
    ("GET", "/commits/{ref}/check-runs", Route::CheckRuns),
    ("GET", "/check-runs/{check_run_id}", Route::CheckRun),
    ("GET", "/check-runs/{check_run_id}/annotations", Route::Annotations),
    ("GET", "/commits/{ref}/status", Route::Statuses),
];

impl Route {
    /// The method and OpenAPI path of everything that is served below the repository.
    pub fn operations() -> impl Iterator<Item = (String, String)> {
        IN_REPOSITORY.iter().map(|(method, path, _)| (method.to_string(), in_full(path)))
    }
}

fn in_full(template: &str) -> String {
    format!("/repos/{{owner}}/{{repo}}{template}")
}

/// A request's route, its path in the OpenAPI description, and the values in that path.
pub(super) fn find(method: &str, path: &str) -> (Route, Option<String>, Vec<String>) {
    match (method, path) {
        ("GET", "/api/v3/meta") => return (Route::Meta, Some("/meta".into()), Vec::new()),
        ("POST", "/api/graphql") => return (Route::Graphql, None, Vec::new()),
        _ => {}
    }
    if let Some(job) = path.strip_prefix("/logs/") {
        return (Route::LogDownload, None, vec![job.to_owned()]);
    }
    let below = path.strip_prefix(&format!("/api/v3/repos/{REPOSITORY}"));
    let mut candidates = IN_REPOSITORY.iter().filter(|(verb, ..)| *verb == method);
    let found = candidates.find_map(|(_, template, route)| {
        let values = values(template, below?)?;
        Some((*route, Some(in_full(template)), values))
    });
    found.unwrap_or((Route::Unknown, None, Vec::new()))
}

fn values(template: &str, path: &str) -> Option<Vec<String>> {
    let expected: Vec<&str> = template.split('/').collect();
    // A branch's name can hold slashes.
    let most = if template.ends_with("{branch}") { expected.len() } else { usize::MAX };
    let given: Vec<&str> = path.splitn(most, '/').collect();
    let pairs = || expected.iter().zip(&given);
    let fits = given.len() == expected.len() && pairs().all(|(e, g)| e == g || e.starts_with('{'));
    fits.then(|| pairs().filter(|(e, _)| e.starts_with('{')).map(|(_, g)| g.to_string()).collect())
}
