//! The six phases, as the spec describes them.

use serde_json::json;
use testkit::github::{Job, Route};
use testkit::{BOARD, STATE, story_path};

use super::*;

#[test]
fn an_epic_becomes_merged_pull_requests() {
    let (sandbox, github) = hosted(3);
    sandbox
        .on("review 4-1", "finding low 'A long name'")
        .on("review 4-2 1", "finding high 'Wrong total'");
    github.ci(|push| match push.branch.contains("4-3") && push.nth == 1 {
        true => vec![Job::failing("test", "error: wrong sum"), Job::passing("lint")],
        false => vec![Job::passing("test"), Job::passing("lint")],
    });
    sandbox.run_epic().exits(0);

    let calls = "dev 4-1, review 4-1, dev 4-2, review 4-2, review-fix 4-2, review 4-2, \
                 dev 4-3, review 4-3, ci-fix 4-3, review 4-3";
    assert_eq!(sandbox.calls().join(", "), calls);
    assert_eq!(
        landed(&sandbox),
        ["feat(4-1): story 1 (#1)", "feat(4-2): story 2 (#2)", "feat(4-3): story 3 (#3)"]
    );
    assert!(github.merges().iter().all(|merge| merge.green && merge.method == "squash"));
    assert_eq!(sandbox.remote_git(&["branch", "--format=%(refname:short)"]), "main");
    assert_eq!(sandbox.git(&["branch", "--format=%(refname:short)"]), "main");
    assert_eq!(sandbox.git(&["rev-parse", "HEAD"]), sandbox.remote_git(&["rev-parse", "main"]));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    let board = "# The board\ndevelopment_status:\n  epic-4: in-progress\n  4-1-story-1: done\n  \
                 4-2-story-2: done\n  4-3-story-3: done\n";
    assert_eq!(sandbox.read(BOARD), board);
    assert!(sandbox.read(story_path(1)).contains("Status: done"));

    let body = &github.pulls()[0].body;
    for part in ["Did dev 4-1.", "code-4-1.txt", "**low**: A long name"] {
        assert!(body.contains(part), "{body}");
    }
    assert!(github.pulls()[2].body.contains("Attempt 1: A bad value"));
    assert!(sandbox.prompt("ci-fix 4-3 1").contains("error: wrong sum"));

    let state = sandbox.state();
    assert!(sandbox.read(STATE).starts_with("---\n# Loop Status\nstarted: "));
    assert_eq!(
        json!([state["status"], state["total_stories"], state["current_index"], state["dry_run"]]),
        json!(["done", 3, 3, false])
    );
    assert!(state["finished"].is_string());
    let story = &state["stories"][2];
    let fields = "key title path status started_at merged_at branch pr_number pr_url commit files_changed \
                  review_summary high_count medium_count low_count ci_attempts ci_total_seconds ci_failures merge_strategy";
    for field in fields.split_whitespace() {
        assert!(!story[field].is_null(), "no {field} in {story}");
    }
    assert_eq!(
        json!([story["branch"], story["commit"], story["ci_attempts"]]),
        json!(["story/4-3-story-3", github.merges()[2].head, 2])
    );
    let failure = &story["ci_failures"][0];
    assert_eq!(
        json!([failure["attempt"], failure["cause"], failure["fix"]]),
        json!([1, "A bad value", "Did ci-fix 4-3."])
    );
    let summary = &state["summary"];
    assert_eq!(
        json!([
            summary["total_prs_merged"],
            summary["total_ci_failures"],
            summary["total_ci_retries"]
        ]),
        json!([3, 1, 1])
    );
    assert_eq!(summary["total_review_issues"], json!({"high": 0, "medium": 0, "low": 1}));
}

#[test]
fn a_story_passes_through_every_status_in_order() {
    let (sandbox, _github) = hosted(1);
    let events = sandbox.run(&["4-1", "--yes", "--json"]).exits(0).events();
    let statuses: Vec<&str> = events
        .iter()
        .filter(|event| event["event"] == "status")
        .filter_map(|event| event["status"].as_str())
        .collect();
    let expected = "dev-in-progress dev-done review-in-progress review-done pr-in-progress pr-created \
                    ci-in-progress ci-passed merge-in-progress merged";
    assert_eq!(statuses.join(" "), expected);
    assert_eq!(events.last().unwrap()["event"], "halted");
}

#[test]
fn each_merge_strategy_leaves_its_own_history() {
    let commits = [
        "feat(4-1): story 1",
        "fix(4-1): address review findings",
        "chore(4-1): mark the story done",
    ];
    for (strategy, own, parents) in [("squash", 0, 1), ("merge", 3, 2), ("rebase", 3, 1)] {
        for is_hosted in [true, false] {
            let sandbox = local(1);
            let _github = is_hosted.then(|| sandbox.github());
            sandbox
                .set("workflow.merge_strategy", strategy)
                .on("review 4-1 1", "finding high Wrong");
            sandbox.run_epic().exits(0);
            let log = sandbox.git(&["log", "--reverse", "--topo-order", "--format=%s"]);
            assert_eq!(
                log.lines().filter(|line| commits.contains(line)).collect::<Vec<_>>(),
                commits[..own],
                "{strategy}"
            );
            assert_eq!(
                sandbox.git(&["log", "-1", "--format=%P"]).split(' ').count(),
                parents,
                "{strategy}"
            );
            assert_eq!(sandbox.read("code-4-1.txt"), "dev 1\nreview-fix 1\n");
        }
    }
}

#[test]
fn a_second_review_sees_the_earlier_findings_and_only_the_delta() {
    let sandbox = local(1);
    sandbox
        .on("review 4-1 1", "finding high 'Wrong total'")
        .on("review-fix", "echo mended >fix.txt; finish Mended");
    sandbox.run_epic().exits(0);
    assert!(sandbox.prompt("review 4-1 1").contains("+dev 1"));
    assert!(sandbox.prompt("review-fix 4-1 1").contains("Wrong total"));
    let again = sandbox.prompt("review 4-1 2");
    assert!(
        again.contains("Wrong total") && again.contains("+mended") && !again.contains("+dev 1"),
        "{again}"
    );
}

#[test]
fn medium_and_low_findings_are_recorded_and_do_not_block() {
    let sandbox = local(1);
    sandbox.on("review", "finding medium 'Thin test'").run_epic().exits(0);
    assert_eq!(sandbox.calls(), ["dev 4-1", "review 4-1"]);
    assert_eq!(sandbox.state()["stories"][0]["medium_count"], 1);
}

#[test]
fn a_story_that_is_not_ready_is_skipped_aloud() {
    let sandbox = local(2);
    sandbox.edit(BOARD, "4-1-story-1: ready-for-dev", "4-1-story-1: review");
    sandbox.run(&["4-1", "4-2", "--yes"]).exits(0).says("status is review");
    assert_eq!(sandbox.calls(), ["dev 4-2", "review 4-2"]);
    assert_eq!(sandbox.state()["skipped"][0]["key"], "4-1");
}

#[test]
fn an_existing_branch_is_recreated_after_its_tip_is_saved() {
    let (sandbox, _github) = hosted(1);
    sandbox.git(&["switch", "--quiet", "--create", "story/4-1-story-1"]);
    sandbox.write("old.txt", "an old attempt\n").commit("Try").git(&["switch", "--quiet", "main"]);
    sandbox.run_epic().exits(0);
    assert!(!remote_files(&sandbox).contains("old.txt"));
    assert!(sandbox.has_saved("an old attempt"));
}

#[test]
fn pull_requests_go_to_main_unless_another_base_is_named() {
    let (sandbox, github) = hosted(2);
    sandbox.git(&["push", "--quiet", "origin", "main:develop"]);
    sandbox.remote_git(&["symbolic-ref", "HEAD", "refs/heads/develop"]);
    sandbox.run(&["4-1", "--yes"]).exits(0);
    sandbox.run(&["4-2", "--yes", "--base", "develop"]).exits(0);
    assert_eq!(
        github.pulls().iter().map(|pull| &pull.base).collect::<Vec<_>>(),
        ["main", "develop"]
    );
}

#[test]
fn the_base_is_the_remotes_default_where_there_is_no_main() {
    let (sandbox, github) = hosted(1);
    sandbox.remote_git(&["branch", "--move", "main", "trunk"]);
    sandbox.run_epic().exits(0);
    assert_eq!(github.pulls()[0].base, "trunk");
}

#[test]
fn the_base_is_never_pushed_to() {
    let (sandbox, _github) = hosted(2);
    let log = sandbox.path("pushes");
    sandbox.write_script(
        sandbox.path("remote.git/hooks/update"),
        &format!("echo \"$1\" >>'{}'", log.display()),
    );
    sandbox.run_epic().exits(0);
    let pushes = sandbox.read(log);
    assert!(
        pushes.lines().count() >= 2
            && pushes.lines().all(|name| name.starts_with("refs/heads/story/")),
        "{pushes}"
    );
}

#[test]
fn one_agent_works_at_a_time() {
    let sandbox = local(3);
    let alone = r#"mkdir "$kit/busy" || exit 1; usual; rm -r "$kit/busy""#;
    sandbox.on("*", alone).run_epic().exits(0);
    assert_eq!(
        sandbox.calls(),
        ["dev 4-1", "review 4-1", "dev 4-2", "review 4-2", "dev 4-3", "review 4-3"]
    );
}

#[test]
fn a_dry_run_touches_nothing_but_the_state_file() {
    let (sandbox, github) = hosted(2);
    sandbox
        .set("workflow.on_complete", "Wave goodbye")
        .set("workflow.activation_steps_prepend", ["Say hello"]);
    let refs = sandbox.git(&["for-each-ref"]);
    sandbox
        .run(&["epic-4", "--dry-run"])
        .exits(0)
        .says("4-2")
        .says("Say hello")
        .says("Wave goodbye");
    assert!(sandbox.calls().is_empty() && github.requests().is_empty());
    assert!(
        !sandbox.repo.join(".git/bmad-dev-loop").exists() && sandbox.git(&["for-each-ref"]) == refs
    );
    let state = sandbox.state();
    assert_eq!(
        json!([state["status"], state["dry_run"], state["stories"][1]["status"], state["summary"]]),
        json!(["halted_dry_run", true, "pending", null])
    );
    assert!(sandbox.read(STATE).contains("# DRY RUN"));

    sandbox.run(&["--yes"]).exits(0);
    assert_eq!(github.requests_to(Route::OpenPull).len(), 2);
}

#[test]
fn a_dry_run_needs_no_repository_and_spares_an_unfinished_run() {
    let sandbox = local(1);
    sandbox.on("dev", "exit 1").run_epic().exits(1);
    let unfinished = sandbox.read(STATE);
    std::fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
    sandbox.set("workflow.dry_run", true).run(&["epic-4"]).exits(0);
    sandbox.run(&["4-1", "--restart"]).exits(0);
    assert_eq!(sandbox.read(STATE), unfinished);
}

#[test]
fn without_a_terminal_a_new_run_needs_yes() {
    let sandbox = local(1);
    sandbox.run(&["epic-4"]).exits(2).says("--yes");
    assert!(sandbox.calls().is_empty() && !sandbox.project.join(STATE).exists());
}
