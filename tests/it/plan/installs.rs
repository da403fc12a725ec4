//! What the loop takes from the BMAD that is installed: skills, languages, folders and facts.

use std::path::PathBuf;

use bmad_dev_loop::project::{DevMethod, Need, Project, Workflow};
use bmad_dev_loop::settings::{AgentKind, DevMethodChoice, Settings};

use super::{Tree, expand};

fn with_files(paths: &[&str]) -> Tree {
    Tree::new(&paths.iter().map(|path| (*path, "text")).collect::<Vec<_>>())
}

fn paths<const N: usize>(paths: [&str; N]) -> [PathBuf; N] {
    paths.map(expand)
}

#[test]
fn an_agent_gets_its_own_copy_of_a_workflow_or_else_any() {
    let [command, skill] =
        [".claude/commands/bmad-bmm-dev-story.md", ".agents/skills/bmad-bmm-dev-story/SKILL.md"];
    let tree = with_files(&[command, skill]);
    let found = |agent| Project::assume(tree.root()).workflow(agent, Workflow::DevStory);
    assert_eq!(found(AgentKind::Claude), None, "the workflow that it points to is missing");

    tree.write("_bmad/bmm/workflows/4-implementation/dev-story/workflow.yaml", "");
    let found = [AgentKind::Claude, AgentKind::Codex, AgentKind::Command]
        .map(|agent| found(agent).unwrap());
    assert_eq!(found, paths([command, skill, command]));
}

#[test]
fn build_auto_is_used_only_when_chosen() {
    let skill = ".claude/skills/bmad-build-auto/SKILL.md";
    let tree =
        with_files(&[".claude/skills/bmad-dev-auto/SKILL.md", "_bmad/scripts/render_skill.py"]);
    tree.write(skill, "uv run render_skill.py");
    let project = Project::assume(tree.root());
    let method = |choice| project.dev_method(choice, AgentKind::Claude);

    assert_eq!(method(DevMethodChoice::Auto).unwrap(), DevMethod::BuiltIn);
    assert_eq!(method(DevMethodChoice::BuildAuto).unwrap(), DevMethod::BuildAuto(skill.into()));
    assert!(method(DevMethodChoice::DevStory).unwrap_err().to_string().contains("--shims"));
    let needs = project.build_auto_needs(skill.as_ref());
    assert!(
        matches!(needs[..], [Need::Program("uv"), Need::Missing { what, .. }] if what.contains("language"))
    );
}

#[test]
fn the_manifest_says_which_agents_bmad_was_installed_for() {
    let tree =
        with_files(&[".gemini/commands/bmad-help.toml", ".claude/skills/bmad-dev-loop/SKILL.md"]);
    assert_eq!(Project::assume(tree.root()).installed_for(), [AgentKind::Gemini]);
    tree.write("_bmad/_config/manifest.yaml", "ides:\n  - cursor\n  - opencode\n  - claude-code\n");
    assert_eq!(
        Project::assume(tree.root()).installed_for(),
        [AgentKind::Opencode, AgentKind::Claude]
    );
}

#[test]
fn languages_come_from_the_strongest_layer() {
    let tree = Tree::new(&[
        (
            "_bmad/bmm/config.yaml",
            "communication_language: English\ndocument_output_language: German\n",
        ),
        ("_bmad/config.user.toml", "[core]\ncommunication_language = 'French'\n"),
    ]);
    let languages = Project::assume(tree.root()).languages();
    assert_eq!(
        [languages.communication.unwrap(), languages.documents.unwrap()],
        ["French", "German"]
    );
}

#[test]
fn a_board_in_docs_does_not_make_all_of_docs_planning() {
    let planning = [
        "docs/1-1-a.md",
        "docs/CORE-001.md",
        "docs/epics.md",
        "docs/sprint-status.yaml",
        "docs/stories/x.md",
    ];
    let work = [
        "docs/guide.md",
        "docs/utf-8.md",
        "docs/site/1-1-intro.md",
        "docs/architecture.md",
        "src/main.rs",
    ];
    let tree = with_files(&[planning, work].concat());
    let project = Project::open(tree.root(), &Settings::default()).unwrap();

    assert_eq!(planning.map(|path| project.is_planning_file(path.as_ref())), [true; 5]);
    assert_eq!(work.map(|path| project.is_planning_file(path.as_ref())), [false; 5]);
    let carried =
        ["1-1-a.md", "CORE-001.md", "architecture.md", "epics.md", "sprint-status.yaml", "stories"];
    assert_eq!(project.carried_folders(), carried.map(|name| PathBuf::from("docs").join(name)));
}

#[test]
fn the_usual_layout_is_carried_as_whole_folders() {
    let epics = "_bmad-output/planning-artifacts/epics/epic-1.md";
    let others =
        ["@/epic-1-retro.md", "_bmad/x", ".claude/skills/mine/SKILL.md", ".claude/settings.json"];
    let tree = with_files(&[&["@/sprint-status.yaml", epics], &others[..]].concat());
    let project = Project::open(tree.root(), &Settings::default()).unwrap();

    assert_eq!(project.carried_folders(), paths([".claude/skills", "_bmad", "_bmad-output"]));
    assert_eq!(project.epics_documents(), paths([epics]));
    assert_eq!(
        others.map(|path| project.is_planning_file(&expand(path))),
        [true, true, false, false]
    );
}

#[test]
fn facts_are_found_in_ignored_bmad_folders_but_not_in_build_output() {
    let places = ["_bmad-output", "api", "generated", "node_modules/kit"];
    let tree =
        Tree::new(&[(".gitignore", "_bmad-output/\ngenerated/\n"), ("@/sprint-status.yaml", "")]);
    places.iter().for_each(|place| tree.write(&format!("{place}/project-context.md"), place));
    let mut settings = Settings::default();
    let more = ["Use tabs.", "file:api/*.md", "file:{project-root}/gone.md"];
    settings.workflow.persistent_facts.extend(more.map(String::from));
    let project = Project::open(tree.root(), &settings).unwrap();

    let facts = project.facts(&settings.workflow.persistent_facts).unwrap();
    let last_lines: Vec<_> = facts.iter().filter_map(|fact| fact.lines().last()).collect();
    assert_eq!(last_lines, ["_bmad-output", "api", "Use tabs."]);
    assert_eq!(project.notices, ["persistent_facts names gone.md, which is not a file"]);

    tree.write("api/huge.md", "x".repeat(300_000));
    let error = project.facts(&settings.workflow.persistent_facts).unwrap_err().to_string();
    assert!(error.contains("api/huge.md") && error.contains("256 KB"), "{error}");
}

#[test]
fn the_pull_request_template_is_found_in_any_case_but_never_through_a_link() {
    let tree = Tree::new(&[("private", "secret"), ("docs/PULL_REQUEST_TEMPLATE.md", "## Why\n")]);
    std::os::unix::fs::symlink("private", tree.root().join("pull_request_template.md")).unwrap();
    assert_eq!(Project::pull_request_template(tree.root()).unwrap(), "## Why");
}
