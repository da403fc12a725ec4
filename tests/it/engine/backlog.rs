//! Stories from the backlog, and BMAD's own workflows.

use testkit::{ARTIFACTS, BOARD, story_path};

use super::*;

fn install(sandbox: &Sandbox, skills: &[&str]) {
    for skill in skills {
        sandbox.write(format!(".claude/skills/{skill}/SKILL.md"), "Steps.\n");
    }
}

#[test]
fn a_backlog_story_is_written_just_before_its_turn_and_joins_its_pull_request() {
    let sandbox = local(1);
    sandbox.write(BOARD, sandbox.read(BOARD) + "  4-2-story-2: backlog\n");
    sandbox.write("_bmad-output/planning-artifacts/epics.md", "### Story 4.2\n");
    install(&sandbox, &["bmad-create-story"]);
    let _github = sandbox.github();
    sandbox.on(
        "story",
        "test -f _bmad-output/planning-artifacts/epics.md && test -f code-4-1.txt && usual",
    );
    sandbox.run(&["epic-4", "--yes", "--include-backlog"]).exits(0);

    assert_eq!(sandbox.calls()[2..], ["story 4-2", "dev 4-2", "review 4-2"]);
    let prompt = sandbox.prompt("story 4-2 1");
    assert!(
        prompt.contains("bmad-create-story/SKILL.md") && prompt.contains("epics.md"),
        "{prompt}"
    );
    assert!(on_remote_main(&sandbox, &story_path(2)).contains("Status: done"));
    assert!(on_remote_main(&sandbox, BOARD).contains("4-2-story-2: done"));
    assert!(!remote_files(&sandbox).contains("epics.md"));
}

#[test]
fn installed_workflows_are_followed_unless_a_setting_says_otherwise() {
    let sandbox = local(2);
    install(&sandbox, &["bmad-dev-story", "bmad-code-review"]);
    sandbox.write(
        "_bmad/bmm/config.yaml",
        "communication_language: French\ndocument_output_language: German\n",
    );
    sandbox.on("dev", "test -f .claude/skills/bmad-dev-story/SKILL.md && usual");
    sandbox.run(&["4-1", "--yes"]).exits(0).says("bmad-dev-story");
    let dev = sandbox.prompt("dev 4-1 1");
    assert!(
        dev.contains("bmad-dev-story/SKILL.md") && dev.contains("French") && dev.contains("German"),
        "{dev}"
    );
    assert!(sandbox.prompt("review 4-1 1").contains("bmad-code-review/SKILL.md"));

    sandbox.set("workflow.dev_method", "built-in").run(&["4-2", "--yes"]).exits(0);
    assert!(!sandbox.prompt("dev 4-2 1").contains("SKILL.md"));
}

#[test]
fn build_auto_is_judged_by_its_spec_and_resumed_by_that_path() {
    let sandbox = Sandbox::empty(BINARY);
    install(sandbox.write_epic(1), &["bmad-dev-auto"]);
    sandbox.set("workflow.dev_method", "build-auto");
    let spec = format!("{ARTIFACTS}/spec-4-1-story.md");
    let build = |status: &str| {
        format!(
            "test -z \"$(git status --porcelain)\" || exit 1\nprintf -- '---\\nstatus: {status}\\n---\\n' >{spec}\nusual\ngit add -A; git commit -qm built"
        )
    };
    sandbox.on("dev 4-1 1", &build("in-review")).on("dev 4-1 2", &build("done"));
    sandbox.run_epic().halts("story dev failed: 4-1").says("in-review");
    sandbox.run(&[]).exits(0);
    assert!(sandbox.prompt("dev 4-1 2").contains(&spec));
    assert_eq!(sandbox.calls(), ["dev 4-1", "dev 4-1", "review 4-1"]);
}

#[test]
fn what_build_auto_needs_is_checked_first() {
    let sandbox = local(1);
    sandbox
        .set("workflow.dev_method", "build-auto")
        .run_epic()
        .halts("preflight failed")
        .says("not installed");
    sandbox.write(
        ".claude/skills/bmad-build-auto/SKILL.md",
        "Run `uv run _bmad/scripts/render_skill.py`.\n",
    );
    sandbox.run_epic().halts("preflight failed").says("needs uv");
}
