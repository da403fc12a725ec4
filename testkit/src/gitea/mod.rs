//! The real Gitea, with a fresh repository for each test.
//!
//! ```no_run
//! use testkit::gitea::{Gitea, Protection, REQUIRED_CHECK};
//!
//! let gitea = Gitea::start();
//! // Push `main`, holding `WORKFLOW` at `WORKFLOW_PATH`, to `gitea.remote_url()`, then:
//! gitea.protect(&Protection { required_checks: &[REQUIRED_CHECK], approvals: 1, strict: false });
//! let _runner = gitea.runner(|task| task.read("sum.txt").map(drop).ok_or("no sum".into()));
//! // Run the product with `gitea.env()`; it finds the forge from the remote.
//! gitea.approve(1);
//! ```

mod runner;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

pub use self::runner::{Runner, Task};
use self::server::Server;

/// The server's administrator, who owns the repositories and whose token the product gets.
pub const OWNER: &str = "dev";
/// Someone with write access.
pub const MAINTAINER: &str = "maintainer";
/// Someone with read access.
pub const STRANGER: &str = "stranger";

pub const WORKFLOW_PATH: &str = ".gitea/workflows/ci.yml";
/// A workflow for [`Gitea::runner`], which ignores its steps.
pub const WORKFLOW: &str = "name: CI\non: [pull_request]\njobs:\n  test:\n    runs-on: scripted\n    \
    steps:\n      - run: ./test\n";
/// The status that [`WORKFLOW`] reports.
pub const REQUIRED_CHECK: &str = "CI / test (pull_request)";

/// Rules for `main`. Nobody may push to it.
#[derive(Clone, Debug, Default)]
pub struct Protection<'a> {
    pub required_checks: &'a [&'a str],
    pub approvals: usize,
    /// A branch must be up to date with its base.
    pub strict: bool,
}

/// One private repository. Tests that overlap share a server, which stops with the last of them.
#[derive(Clone)]
pub struct Gitea {
    server: Arc<Server>,
    name: String,
}

impl Gitea {
    /// Makes an empty repository.
    pub fn start() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("project-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let gitea = Self { server: Server::shared(), name };
        let repository = json!({ "name": gitea.name, "private": true, "default_branch": "main" });
        gitea.server.api(OWNER, "POST", "user/repos", &repository);
        for (user, permission) in [(MAINTAINER, "write"), (STRANGER, "read")] {
            gitea.api(
                "PUT",
                &format!("collaborators/{user}"),
                &json!({ "permission": permission }),
            );
        }
        gitea
    }

    /// A URL for git, with the token in it.
    pub fn remote_url(&self) -> String {
        let (token, address) = (self.token_of(OWNER), self.server.address);
        format!("http://{OWNER}:{token}@{address}/{OWNER}/{}.git", self.name)
    }

    /// The variable that logs the product in.
    pub fn env(&self) -> (&'static str, String) {
        ("GITEA_TOKEN", self.token_of(OWNER))
    }

    pub fn token_of(&self, user: &str) -> String {
        self.server.tokens[user].clone()
    }

    /// Calls the API below this repository as its owner, and expects success.
    pub fn api(&self, method: &str, path: &str, body: &Value) -> Value {
        self.api_as(OWNER, method, path, body)
    }

    pub fn api_as(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        self.server.api(user, method, self.path(path).trim_end_matches('/'), body)
    }

    fn path(&self, below: &str) -> String {
        format!("repos/{OWNER}/{}/{below}", self.name)
    }

    /// A file as it is in a commit or on a branch.
    pub fn read(&self, commit: &str, path: &str) -> Option<String> {
        let path = format!("/api/v1/{}", self.path(&format!("raw/{path}?ref={commit}")));
        let (status, body) =
            self.server.call("GET", &path, &self.server.login(OWNER), &Value::Null);
        (status == 200).then_some(body)
    }

    /// The first 50 pull requests as the API gives them, oldest first.
    pub fn pulls(&self) -> Vec<Value> {
        let pulls = self.api("GET", "pulls?state=all&sort=oldest&limit=50", &Value::Null);
        serde_json::from_value(pulls).unwrap()
    }

    pub fn protect(&self, protection: &Protection) {
        let rule = json!({
            "rule_name": "main",
            "enable_status_check": !protection.required_checks.is_empty(),
            "status_check_contexts": protection.required_checks,
            "required_approvals": protection.approvals,
            "block_on_rejected_reviews": true,
            "block_on_outdated_branch": protection.strict,
        });
        self.api("POST", "branch_protections", &rule);
    }

    /// `state` is `pending`, `success`, `failure`, `error`, `warning` or `skipped`.
    pub fn set_status(&self, commit: &str, context: &str, state: &str) {
        self.api(
            "POST",
            &format!("statuses/{commit}"),
            &json!({ "context": context, "state": state }),
        );
    }

    /// Approves as the maintainer.
    pub fn approve(&self, number: u64) {
        self.api_as(
            MAINTAINER,
            "POST",
            &format!("pulls/{number}/reviews"),
            &json!({ "event": "APPROVED" }),
        );
    }

    /// Requests changes, with comments as path, line and text.
    pub fn request_changes(
        &self,
        user: &str,
        number: u64,
        text: &str,
        lines: &[(&str, u64, &str)],
    ) {
        let comment =
            |(path, line, text): &_| json!({ "path": path, "new_position": line, "body": text });
        let comments: Vec<Value> = lines.iter().map(comment).collect();
        let review = json!({ "event": "REQUEST_CHANGES", "body": text, "comments": comments });
        self.api_as(user, "POST", &format!("pulls/{number}/reviews"), &review);
    }

    /// Plays an Actions runner until the result is dropped. `run` gives a failed job's log.
    #[must_use]
    pub fn runner(&self, run: impl FnMut(&Task) -> Result<(), String> + Send + 'static) -> Runner {
        Runner::start(self.clone(), run)
    }
}
