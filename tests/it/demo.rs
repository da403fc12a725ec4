//! The demo, on a machine with nothing but git and a shell.

use std::fs;

use testkit::{Running, Sandbox};

#[test]
fn the_demo_delivers_its_epic_whatever_the_users_git_is_like() {
    let sandbox = Sandbox::empty(env!("CARGO_BIN_EXE_bmad-dev-loop"));
    let temporary = sandbox.path("temporary files");
    fs::create_dir(&temporary).unwrap();
    let no_identity = "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n\
                       [init]\ndefaultBranch = trunk\n[core]\nautocrlf = true\n";
    fs::write(sandbox.path("home/.gitconfig"), no_identity).unwrap();
    let untouched = sandbox.git(&["for-each-ref"]);

    let mut demo = sandbox.command(&["demo"]);
    demo.env("TMPDIR", &temporary).env("GIT_DIR", sandbox.repo.join(".git"));
    let outcome = Running::start(demo).wait().exits(0).says("the agent replays prepared edits");
    let outcome = outcome.says("done: 3 stories merged").says("1-2 review-fix").says("1-3 ci-fix");

    let project = fs::read_dir(&temporary).unwrap().next().unwrap().unwrap().path().join("todo");
    outcome.says(&format!("cd '{}'", project.display()));
    let history = sandbox.git_in(&project, &["log", "--format=%s", "main"]);
    let kinds: Vec<&str> = history.lines().map(|subject| &subject[..9]).collect();
    assert_eq!(kinds, ["feat(1-3)", "feat(1-2)", "feat(1-1)", "Start the"]);
    assert_eq!(sandbox.git_in(&project, &["status", "--porcelain"]), "");
    let mut tests = sandbox.program("sh", &project);
    tests.arg("test.sh");
    Running::start(tests).wait().exits(0).says("ok tests/done-refused.sh");

    assert_eq!(sandbox.git(&["for-each-ref"]), untouched);
    assert!(!sandbox.path("home/.local").exists(), "worktrees belong in the demo's folder");
}
