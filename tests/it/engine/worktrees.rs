//! Setup, hooks and checks in the loop's worktrees.

use super::*;

#[test]
fn auto_setup_runs_when_the_lockfile_changes_and_its_output_is_never_committed() {
    let sandbox = local(3);
    sandbox.write("package.json", "{}").write("package-lock.json", "{}").commit("Use npm");
    let (_github, log) = (sandbox.github(), sandbox.path("installs"));
    let npm = format!(
        "echo \"$1 $DEV_LOOP_STORY\" >>'{}'; mkdir -p node_modules; touch node_modules/x; echo >>README.md",
        log.display()
    );
    sandbox.write_script(sandbox.path("bin/npm"), &npm);
    sandbox
        .on("dev", "test -f node_modules/x && usual")
        .on("dev 4-2", "echo '{ }' >package-lock.json; usual");
    sandbox.run_epic().exits(0).says("npm ci");
    assert_eq!(sandbox.read(log), "ci 4-1\nci 4-3\n");
    assert!(!remote_files(&sandbox).contains("node_modules"));
    assert_eq!(on_remote_main(&sandbox, "README.md"), "A project.");
}

#[test]
fn a_failed_setup_halts_before_the_agent() {
    let sandbox = local(1);
    sandbox.set("workflow.setup_command", "echo 'no registry'; false");
    sandbox.run_epic().halts("setup failed for story 4-1").says("no registry");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn a_hooks_refusal_goes_to_a_fix_agent() {
    let sandbox = local(1);
    sandbox.write_script(
        ".git/hooks/pre-commit",
        "grep -q verify-fix code-4-1.txt || { echo 'lint: too plain'; exit 1; }",
    );
    sandbox.set("workflow.merge_strategy", "rebase").run_epic().exits(0);
    assert_eq!(sandbox.calls(), ["dev 4-1", "verify-fix 4-1", "review 4-1"]);
    assert!(sandbox.prompt("verify-fix 4-1 1").contains("lint: too plain"));
    assert_eq!(
        sandbox.git(&["log", "-1", "--format=%s", "--", "code-4-1.txt"]),
        "feat(4-1): story 1"
    );
}

#[test]
fn verify_command_gets_two_fixes() {
    let sandbox = local(1);
    sandbox.set("workflow.verify_command", "touch report.txt; grep 'verify-fix 3' code-4-1.txt");
    sandbox.run_epic().halts("story dev failed: 4-1 — verify_command failed");
    sandbox.run(&[]).exits(0);
    assert_eq!(
        sandbox.calls(),
        ["dev 4-1", "verify-fix 4-1", "verify-fix 4-1", "verify-fix 4-1", "review 4-1"]
    );
    assert!(!sandbox.project.join("report.txt").exists());
}

#[test]
fn a_pre_push_hook_is_obeyed() {
    let (sandbox, github) = hosted(1);
    sandbox.write_script(".git/hooks/pre-push", "echo 'not on a Friday'; exit 1");
    sandbox.run_epic().halts("push failed for story 4-1").says("not on a Friday");
    assert!(github.pulls().is_empty());
}

#[test]
fn ci_command_sees_only_what_is_committed() {
    let sandbox = local(1);
    sandbox.write(".gitignore", "*.user.toml\n*.local\n").commit("Ignore");
    sandbox.set("workflow.ci_command", "test -f needed.local || test -f needed.txt");
    sandbox
        .on("dev", "touch needed.local; usual")
        .on("ci-fix", "touch needed.txt; usual")
        .run_epic()
        .exits(0);
    assert_eq!(sandbox.calls(), ["dev 4-1", "review 4-1", "ci-fix 4-1", "review 4-1"]);
}

#[test]
fn submodules_are_checked_out_and_edits_inside_them_halt() {
    let (library, sandbox) = (local(0), local(2));
    sandbox.git(&["config", "--global", "protocol.file.allow", "always"]);
    sandbox.git(&["submodule", "--quiet", "add", library.repo.to_str().unwrap(), "library"]);
    sandbox.commit("Add a library").on("dev", "test -f library/README.md && usual");
    sandbox.on("dev 4-2", "echo edit >>library/README.md; usual");
    sandbox.run_epic().halts("story dev failed: 4-2").says("inside the submodule library");
    assert_eq!(sandbox.state()["stories"][0]["status"], "merged");
}

#[test]
fn worktrees_are_reused_and_spare_ones_removed() {
    let sandbox = local(4);
    sandbox.run(&["4-1", "4-2", "4-3", "--yes", "--jobs", "3"]).exits(0);
    assert!(sandbox.worktree(3).exists());
    sandbox.run(&["4-4", "--yes"]).exits(0);
    assert_eq!([1, 2, 3].map(|slot| sandbox.worktree(slot).exists()), [true, false, false]);
    assert!(!sandbox.worktree(1).starts_with(&sandbox.repo));
}

#[test]
fn the_users_own_push_rule_does_not_let_an_agent_push() {
    let (sandbox, _github) = hosted(1);
    let folder = sandbox.path("");
    let folder = folder.to_str().unwrap();
    sandbox.git(&["config", "--global", &format!("url.{folder}.pushInsteadOf"), folder]);
    sandbox.on("dev", "git push origin HEAD:sneaked || usual").run_epic().exits(0);
}
