//! Before the first run: `init`, `doctor`, `plan`, `skill`, `completions` and bad input.

use std::fs;

use serde_json::json;
use testkit::{BOARD, STATE, story_path};

use super::sandbox;

const SETTINGS: &str = "_bmad/custom/bmad-dev-loop.toml";
const SKILL: &str = ".claude/skills/bmad-dev-loop/SKILL.md";

#[test]
fn init_proposes_settings_that_load_and_never_overwrites() {
    let sandbox = sandbox(1);
    sandbox.write("package.json", r#"{"scripts": {"lint": "eslint", "test": "vitest"}}"#);
    sandbox.write("package-lock.json", "{}").write_script(sandbox.path("bin/codex"), "exit 0");
    sandbox.run(&["init", "--print"]).exits(0).says("auto runs: npm ci");
    assert!(!sandbox.project.join(SETTINGS).exists());

    let init = sandbox.run(&["init"]).exits(0).says(r#"kind = "codex""#);
    init.says(r#"ci_command = "npm run lint && npm run test""#);
    sandbox.run(&["doctor"]).exits(0).says(r#"workflow.verify_command = "npm run lint""#);

    sandbox.write(SETTINGS, "# mine\n[broken");
    sandbox.run(&["init"]).exits(0).says("is unchanged");
    assert_eq!(sandbox.read(SETTINGS), "# mine\n[broken");
}

#[test]
fn init_leaves_ci_to_a_forge_that_has_it() {
    let sandbox = sandbox(1);
    sandbox.write(".github/workflows/ci.yml", "");
    sandbox.git(&[
        "remote",
        "add",
        "origin",
        "https://me:invented-password@github.com/acme/shop.git",
    ]);
    let proposal = sandbox.run(&["init", "--print"]).exits(0).says("acme/shop").stdout;
    assert!(
        !proposal.contains("ci_command") && !proposal.contains("invented-password"),
        "{proposal}"
    );
}

#[test]
fn doctor_names_each_settings_layer_and_each_problems_fix() {
    let sandbox = sandbox(1);
    sandbox.write(SETTINGS, "[workflow]\njobs = 3\n");
    sandbox.set_env("GH_TOKEN", "invented-token-value");
    sandbox.set("workflow.notify_command", "notify invented-token-value");
    let healthy = sandbox.run(&["doctor"]).exits(0).says("ready: a run can start");
    let healthy = healthy.says(&format!("Settings from {SETTINGS}: workflow.jobs = 3"));
    assert!(!healthy.stdout.contains("invented-token-value"));

    sandbox.write(BOARD, "stories: [").write(STATE, "stories: [");
    let unready = sandbox.run(&["doctor", "--base", "develop"]).exits(1).says("✗ sprint file");
    unready.says("✗ state file").says("✗ base");

    fs::remove_file(sandbox.project.join(STATE)).unwrap();
    fs::remove_file(sandbox.project.join(BOARD)).unwrap();
    sandbox.unset("agent.kind").unset("agent.command");
    let sick = sandbox.run(&["doctor"]).exits(1).says("✗ sprint file").says("✗ agent");
    sick.says("fix: ").says("✓ repository").says("not ready: 2 problems");
}

#[test]
fn plan_prints_its_json_even_with_nothing_to_do() {
    let sandbox = sandbox(2);
    sandbox.edit(BOARD, "2: ready-for-dev", "2: review");
    let skipped = json!([{"key": "4-2", "reason": "status is review"}]);
    let story = json!({"key": "4-1", "row": "4-1-story-1", "title": "story-1",
        "status": "ready-for-dev", "path": story_path(1), "depends_on": []});
    let plan = sandbox.run(&["plan", "epic-4", "--json"]).exits(0);
    assert_eq!(plan.events(), [json!({"stories": [story], "skipped": skipped})]);

    let empty = sandbox.run(&["plan", "4-2", "--json"]);
    let empty = empty.halts("no ready-for-dev stories in input list");
    assert_eq!(empty.events(), [json!({"stories": [], "skipped": skipped})]);
    sandbox.run(&["plan", "epic-4"]).exits(0).says("4-1 story-1 Skipped: 4-2: status is review");
    sandbox.write("package.json", r#"{"dependencies": {"left-pad": "1"}}"#);
    let plan = sandbox.run(&["plan", "4-1"]).says("dev method built-in").says("ci_command true");
    plan.says("warning: package.json has no lockfile");
    assert!(!sandbox.project.join(STATE).exists());
}

#[test]
fn a_new_run_without_a_terminal_shows_the_plan_and_needs_yes() {
    let sandbox = sandbox(1);
    sandbox.set("workflow.verify_command", "make lint").set("agent.review.model", "large");
    let refused = sandbox.run(&["epic-4"]).exits(2).says("add --yes").says("squash into main");
    refused.says("verify_command make lint").says("model large, for review");
    assert!(sandbox.calls().is_empty() && !sandbox.project.join(STATE).exists());
}

#[test]
fn bad_input_is_named_and_starts_nothing() {
    let sandbox = sandbox(1);
    sandbox.run(&["epic-4", "--jobs", "0"]).exits(2).says("--jobs");
    sandbox.run(&["--yes", "status"]).exits(2).says("only -C can come before a command");
    sandbox.run(&["-C", "README.md", "status"]).exits(2).says("cannot go to README.md");
    sandbox.run(&["-C", "../home", "init"]).exits(2).says("is no git repository");
    sandbox.run(&["report"]).exits(2).says("there is no run to report on");
    sandbox.run(&["logs"]).exits(2).says("there are no logs yet");
    sandbox.write(SETTINGS, "[workflow]\njobs = \n");
    sandbox.run_epic().exits(2).says(&format!("{SETTINGS}, line 2"));
    assert!(sandbox.calls().is_empty() && !sandbox.project.join(STATE).exists());

    sandbox.write(SETTINGS, "");
    sandbox.run(&["stauts"]).halts("no valid story keys found").says("`bmad-dev-loop status`");
}

#[test]
fn each_halt_before_a_run_names_a_command_that_works() {
    let sandbox = sandbox(1);
    sandbox.run(&["epic-9", "--yes"]).halts("no ready-for-dev").says("`bmad-dev-loop epic-4`");
    sandbox.edit(BOARD, "ready-for-dev", "backlog");
    sandbox.run(&["plan"]).exits(1).says("`bmad-dev-loop plan epic-4 --include-backlog`");
    sandbox.edit(BOARD, "1: backlog", "1: ready-for-dev").unset("workflow.ci_command");
    sandbox.run_epic().halts("preflight failed").says("`bmad-dev-loop epic-4 --yes`");
    sandbox.run(&["status"]).says("preflight failed");
}

#[test]
fn the_skill_replaces_another_only_when_forced_and_gives_it_back() {
    let sandbox = sandbox(1);
    sandbox.write(SKILL, "the prompt version");
    sandbox.run(&["skill", "install"]).exits(2).says("--force");
    sandbox.run(&["skill", "uninstall"]).exits(0).says("not ours");
    assert_eq!(sandbox.read(SKILL), "the prompt version");
    assert!(!sandbox.project.join(".agents").exists());

    for _ in 0..2 {
        sandbox.run(&["skill", "install", "--force"]).exits(0);
        assert!(sandbox.read(SKILL).starts_with("---\nname: bmad-dev-loop\n"));
    }
    sandbox.run(&["skill", "uninstall"]).exits(0);
    assert_eq!(sandbox.read(SKILL), "the prompt version");
    assert!(!sandbox.project.join(".agents/skills/bmad-dev-loop").exists());

    sandbox.run(&["skill", "install", "--global"]).exits(0);
    assert!(sandbox.path("home").join(SKILL).exists());
}

#[test]
fn completions_and_the_man_page_know_every_command() {
    let sandbox = sandbox(0);
    for target in ["bash", "zsh", "fish", "elvish", "powershell", "man"] {
        let text = sandbox.run(&["completions", target]).exits(0).stdout.replace("\\-", "-");
        assert!(text.contains("after-story") && text.contains("include-backlog"), "{target}");
    }
}

#[test]
fn a_repository_can_keep_its_worktrees_elsewhere_but_not_in_the_checkout() {
    let sandbox = sandbox(1);
    sandbox.git(&["config", "bmad-dev-loop.worktrees", "trees"]);
    sandbox.run_epic().exits(2).says("outside the checkout");
    sandbox.git(&["config", "bmad-dev-loop.worktrees", "~/trees"]);
    sandbox.run_epic().exits(0);
    assert!(sandbox.path("home/trees").exists() && !sandbox.path("home/.local").exists());
}
