//! The settings, as they reach agents and commands.

use testkit::github::Job;

use super::*;

#[test]
fn models_and_facts_reach_the_agents() {
    let (sandbox, github) = hosted(1);
    fail_at_first(&github, 1);
    sandbox.write(
        "_bmad/custom/bmad-dev-loop.toml",
        "[workflow]\nreview_model_override = \"team\"\npersistent_facts = [\"Use tabs.\"]\n",
    );
    sandbox.write("docs/project-context.md", "We sell hats.\n");
    sandbox.set("agent.model", "usual").set("workflow.review_model_override", "careful");
    sandbox
        .set("workflow.ci_fix_agent_model_override", "quick")
        .set("workflow.branch_prefix", "wip/");
    sandbox
        .on("*", r#"echo "$DEV_LOOP_ROLE=$DEV_LOOP_MODEL" >>"$kit/models"; usual"#)
        .run_epic()
        .exits(0);

    assert_eq!(
        sandbox.read(sandbox.path("kit/models")),
        "dev=usual\nreview=careful\nci-fix=quick\nreview=careful\n"
    );
    for prompt in ["dev 4-1 1", "review 4-1 1", "ci-fix 4-1 1"].map(|call| sandbox.prompt(call)) {
        assert!(prompt.contains("Use tabs.") && prompt.contains("We sell hats."), "{prompt}");
    }
    assert_eq!(github.pulls()[0].branch, "wip/4-1-story-1");
}

#[test]
fn activation_steps_run_once_and_on_complete_at_each_halt() {
    let sandbox = local(1);
    sandbox
        .set("workflow.activation_steps_prepend", ["Say hello"])
        .set("workflow.activation_steps_append", ["Sit down"]);
    sandbox.set("workflow.on_complete", "Wave goodbye").on("dev 4-1 1", "exit 1");
    sandbox.run_epic().exits(1);
    sandbox.run(&[]).exits(0);
    let roles: Vec<String> =
        sandbox.calls().iter().map(|call| call.split(' ').next().unwrap().to_owned()).collect();
    assert_eq!(roles.join(" "), "instruction instruction dev instruction dev review instruction");
    let expected = [
        ["Say hello", "about to begin"],
        ["Sit down", ""],
        ["Wave goodbye", "story dev failed"],
        ["Wave goodbye", "`done`"],
    ];
    for (number, parts) in (1..).zip(expected) {
        let prompt = sandbox.prompt(&format!("instruction  {number}"));
        assert!(parts.iter().all(|part| prompt.contains(part)), "{prompt}");
    }
}

#[test]
fn a_story_cannot_change_the_settings_of_its_own_run() {
    let sandbox = local(2);
    sandbox.on("dev 4-1", r#"mkdir -p _bmad/custom; echo 'workflow.verify_command = "false"' >_bmad/custom/bmad-dev-loop.toml; usual"#);
    sandbox.run_epic().exits(0);
    assert_eq!(sandbox.calls().len(), 4);
}

#[test]
fn an_agent_named_by_a_relative_path_is_found_from_any_folder() {
    let sandbox = local(1);
    let kit = sandbox.path("kit").display().to_string();
    sandbox.write_script("tools/agent", &format!("exec sh '{kit}/agent.sh' '{kit}'"));
    sandbox.set("agent.command", ["tools/agent"]).run(&["-C", "tools", "epic-4", "--yes"]).exits(0);
}

#[test]
fn notify_command_hears_of_merges_and_the_halt_and_may_fail() {
    let sandbox = local(2);
    sandbox.set("workflow.notify_command", "cat >>../news; exit 1");
    sandbox.run_epic().exits(0).says("notify_command failed");
    let news = sandbox.read("../news");
    let events = news
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["event"].clone());
    assert_eq!(events.collect::<Vec<_>>(), ["merged", "merged", "halted"]);
}

#[test]
fn drafts_labels_reviewers_and_the_template_are_respected() {
    let (sandbox, github) = hosted(1);
    github.ci(|_| vec![Job::passing("test")]);
    sandbox.write(".github/pull_request_template.md", "## Summary\n\n## Checklist\n- [ ] Docs\n");
    sandbox
        .set("forge.draft", true)
        .set("forge.labels", ["bmad"])
        .set("forge.reviewers", ["maintainer"]);
    sandbox.run_epic().exits(0);
    let pull = &github.pulls()[0];
    assert_eq!(github.requests_to(Route::OpenPull)[0].body["draft"], true);
    assert!(pull.merged && pull.labels == ["bmad"] && pull.reviewers == ["maintainer"]);
    assert!(
        pull.body.starts_with("## Summary") && pull.body.ends_with("- [ ] Docs"),
        "{}",
        pull.body
    );
}
