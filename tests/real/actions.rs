//! The GitHub Actions files: linted, and the action's script run as a runner would run it.

use std::fs;
use std::path::Path;

use testkit::github::{GitHub, REPOSITORY, TOKEN};
use testkit::{Running, Sandbox, real};

const BINARY: &str = env!("CARGO_BIN_EXE_bmad-dev-loop");

fn source(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn the_workflows_and_the_action_pass_actionlint() {
    let sandbox = Sandbox::empty(BINARY);
    sandbox.set_env("PATH", real::path());
    for path in ["action.yml", ".github/workflows/ci.yml", ".github/workflows/release.yml"] {
        sandbox.write(path, source(path));
    }
    // actionlint reads an action, and checks the inputs that it is given, only when it is local.
    sandbox.write(".github/workflows/example.yml", source("docs/example-workflow.yml"));
    sandbox.edit(
        ".github/workflows/example.yml",
        concat!("OWNER/bmad-dev-loop@v", env!("CARGO_PKG_VERSION")),
        "./",
    );
    let lint =
        || Running::start(sandbox.program(real::program("actionlint"), &sandbox.repo)).wait();
    lint().exits(0);
    sandbox.edit("action.yml", "  token:", "  renamed:");
    lint().exits(1).says("renamed");
}

#[test]
fn no_input_of_the_action_is_part_of_a_script() {
    let action: serde_json::Value = serde_saphyr::from_str(&source("action.yml")).unwrap();
    for step in action["runs"]["steps"].as_array().unwrap() {
        assert!(!step["run"].as_str().unwrap().contains("${{"), "{step}");
    }
}

/// A fresh clone of a repository on the stand-in GitHub, with a runner's variables.
fn runner(stories: usize) -> (Sandbox, GitHub) {
    let sandbox = Sandbox::new(BINARY, stories);
    let github = GitHub::start(sandbox.add_remote());
    sandbox.set("forge.kind", "github").set("forge.api_url", github.api_url());
    sandbox.set("forge.repository", REPOSITORY).unset("workflow.ci_command");
    fs::remove_file(sandbox.path("home/.gitconfig")).unwrap();
    std::os::unix::fs::symlink(BINARY, sandbox.path("bin/bmad-dev-loop")).unwrap();
    let path = |name| sandbox.path(name).display().to_string();
    for (name, value) in [
        ("PATH", format!("{}:/usr/bin:/bin", path("bin"))),
        ("GITHUB_SERVER_URL", "https://forge.invalid".into()),
        ("GITHUB_STEP_SUMMARY", path("summary")),
        ("GITHUB_OUTPUT", path("output")),
        ("LOOP_KEYS", "epic-4".into()),
        ("LOOP_ARGS", String::new()),
        ("LOOP_TOKEN", TOKEN.into()),
        ("LOOP_TOKEN_IS_THE_JOBS", "false".into()),
    ] {
        sandbox.set_env(name, value);
    }
    (sandbox, github)
}

fn start_action(sandbox: &Sandbox) -> Running {
    let mut bash = sandbox.program("bash", &sandbox.project);
    bash.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/.github/action/run.sh"));
    Running::start(bash)
}

#[test]
fn the_action_delivers_stories_and_summarises_them() {
    let (sandbox, github) = runner(2);
    sandbox
        .set_env("LOOP_KEYS", "4-1\n4-2 $(touch${IFS}injected) --restart")
        .set_env("LOOP_ARGS", "--jobs 2");
    sandbox.on("dev", "env >\"$kit/agent-env\"; usual");
    let credential = sandbox.path("credential");
    let ask = "echo url=https://forge.invalid/acme/shop.git | git credential fill";
    sandbox.write_script(".git/hooks/pre-push", &format!("{ask} >'{}'", credential.display()));

    start_action(&sandbox).wait().exits(0).says("::stop-commands::").says("up to 2 stories");
    assert_eq!(github.merges().len(), 2);
    assert!(sandbox.read(sandbox.path("summary")).contains("**done**: 2 of 2 merged"));
    assert_eq!(sandbox.read(sandbox.path("output")), "status=done\n");
    assert!(sandbox.read(credential).contains(&format!("password={TOKEN}")));
    assert!(!sandbox.read(sandbox.path("kit/agent-env")).contains(TOKEN));
    assert!(!sandbox.project.join("injected").exists());
}

#[test]
fn the_action_refuses_the_jobs_own_token() {
    let (sandbox, github) = runner(1);
    sandbox.set_env("LOOP_TOKEN_IS_THE_JOBS", "true");
    start_action(&sandbox).wait().exits(2).says("GITHUB_TOKEN");
    assert!(github.requests().is_empty());
}

#[test]
fn a_cancelled_job_still_gets_its_summary() {
    let (sandbox, _github) = runner(1);
    sandbox.on("dev", "signal busy; await never");
    let job = start_action(&sandbox);
    sandbox.await_signal("busy");
    job.signal("TERM");
    job.wait().exits(143);
    assert!(sandbox.read(sandbox.path("summary")).contains("Condition: interrupted"));
    assert_eq!(sandbox.read(sandbox.path("output")), "status=blocked\n");
}

#[test]
fn a_new_runner_skips_what_merged_and_adopts_the_open_pull_request() {
    let (sandbox, github) = runner(2);
    start_action(sandbox.set_env("LOOP_KEYS", "4-1")).wait().exits(0);
    sandbox.set_env("LOOP_KEYS", "epic-4").set_env("LOOP_ARGS", "--no-merge");
    start_action(&sandbox).wait().halts("waiting for manual merge of story 4-2");

    fs::remove_dir_all(sandbox.path("home/.local")).unwrap();
    fs::remove_dir_all(&sandbox.repo).unwrap();
    sandbox.git_in(&sandbox.path("home"), &["clone", "--quiet", "../remote.git", "../my project"]);
    // Writes the settings again, which git ignores.
    sandbox.set("workflow.jobs", 1).set_env("LOOP_ARGS", "");
    start_action(&sandbox).wait().exits(0).says("4-1: status is done");
    assert_eq!((github.pulls().len(), github.merges().len()), (2, 2));
    assert_eq!(sandbox.calls().iter().filter(|call| call.starts_with("dev")).count(), 2);
}
