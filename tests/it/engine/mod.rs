//! The loop as a user runs it: the real binary and real git, a scripted agent, and either the local
//! forge or the stand-in GitHub.

mod agents;
mod backlog;
mod checkout;
mod ci;
mod delivery;
mod halts;
mod jobs;
mod limits;
mod merging;
mod people;
mod resume;
mod secrets;
mod settings;
mod worktrees;

use testkit::Sandbox;
use testkit::github::{GitHub, Job, Moment, Request, Route, Then};

const BINARY: &str = env!("CARGO_BIN_EXE_bmad-dev-loop");

fn local(stories: usize) -> Sandbox {
    Sandbox::new(BINARY, stories)
}

fn hosted(stories: usize) -> (Sandbox, GitHub) {
    let sandbox = local(stories);
    let github = sandbox.github();
    (sandbox, github)
}

/// CI that fails for each branch's first `times` heads.
fn fail_at_first(github: &GitHub, times: usize) {
    github.ci(move |push| match push.nth <= times {
        true => vec![Job::failing("test", "error: wrong sum")],
        false => vec![Job::passing("test")],
    });
}

/// Does something once, just before the first request to `route` takes effect.
fn before_first(github: &GitHub, route: Route, action: impl FnOnce() + Send + 'static) {
    let mut action = Some(action);
    github.hook(move |moment, request: &Request| {
        if let Some(action) = action.take_if(|_| moment == Moment::Before && request.route == route)
        {
            action();
        }
        Then::Proceed
    });
}

/// The subjects of the commits on the remote's `main` since the project was planned, oldest first.
fn landed(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.remote_git(&["log", "--reverse", "--topo-order", "--format=%s", "main"]);
    log.lines().skip(2).map(str::to_owned).collect()
}

fn on_remote_main(sandbox: &Sandbox, path: &str) -> String {
    sandbox.remote_git(&["show", &format!("main:{path}")])
}

fn remote_files(sandbox: &Sandbox) -> String {
    sandbox.remote_git(&["ls-tree", "-r", "--name-only", "main"])
}
