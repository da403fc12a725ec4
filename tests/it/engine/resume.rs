//! Going on from a state file: our own, one that a person has edited, or the prompt version's.

use testkit::{BOARD, STATE, story_path};

use super::*;

/// Three stories: the first merged, and the second blocked in dev.
fn halted() -> Sandbox {
    let sandbox = local(3);
    sandbox.on("dev 4-2 1", "echo begun >begun.txt; blocked 'Which currency?'");
    sandbox.run_epic().halts("Which currency?");
    sandbox
}

fn calls_since_the_halt(sandbox: &Sandbox) -> String {
    sandbox.calls()[3..].join(", ")
}

#[test]
fn merged_stories_are_not_run_again() {
    for words in [&[][..], &["Epic-4"]] {
        let sandbox = halted();
        sandbox.run(words).exits(0);
        assert_eq!(calls_since_the_halt(&sandbox), "dev 4-2, review 4-2, dev 4-3, review 4-3");
        assert_eq!(sandbox.read("begun.txt"), "begun\n");
        assert_eq!(sandbox.state()["halts"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn other_keys_are_refused_until_a_restart_archives_the_run() {
    let sandbox = halted();
    let unfinished = sandbox.read(STATE);
    sandbox.run(&["4-3", "--yes"]).exits(2).says("--restart").says("resume");
    assert_eq!(sandbox.read(STATE), unfinished);

    sandbox.run(&["4-3", "--yes", "--restart"]).exits(0);
    let mut archive = std::fs::read_dir(sandbox.repo.join(".git/bmad-dev-loop/archive")).unwrap();
    assert_eq!(sandbox.read(archive.next().unwrap().unwrap().path()), unfinished);
    assert!(sandbox.has_saved("begun") && !sandbox.project.join("begun.txt").exists());
}

#[test]
fn a_story_that_the_user_clarifies_is_carried_in_again() {
    let sandbox = halted();
    sandbox.edit(story_path(2), "It works.", "It works, in euros.");
    sandbox.on("dev 4-2 2", r#"grep euros "$DEV_LOOP_STORY_FILE" && usual"#).run(&[]).exits(0);
    assert!(sandbox.read(story_path(2)).contains("euros"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn hand_edits_of_the_state_file_are_obeyed() {
    let edits = [
        ("current_index: 1", "current_index: 2", "dev 4-3, review 4-3"),
        (
            "    status: blocked\n    started_at",
            "    status: merged\n    started_at",
            "dev 4-3, review 4-3",
        ),
        (
            "    status: blocked\n    started_at",
            "    status: Dev_Done\n    started_at",
            "review 4-2, dev 4-3, review 4-3",
        ),
        (
            "    status: blocked\n    started_at",
            "    status: ci-passed\n    started_at",
            "review 4-2, dev 4-3, review 4-3",
        ),
    ];
    for (from, to, calls) in edits {
        let sandbox = halted();
        sandbox.edit(STATE, from, to).run(&[]).exits(0);
        assert_eq!(calls_since_the_halt(&sandbox), calls, "{to}");
    }
}

#[test]
fn starting_over_by_hand_does_not_redo_what_the_base_has() {
    let sandbox = halted();
    sandbox.edit(STATE, "current_index: 1", "current_index: 0").edit(
        STATE,
        "status: merged",
        "status: pending",
    );
    sandbox.edit(
        STATE,
        "    status: blocked\n    started_at",
        "    status: pending\n    started_at",
    );
    sandbox.run(&[]).exits(0);
    assert_eq!(calls_since_the_halt(&sandbox), "dev 4-2, review 4-2, dev 4-3, review 4-3");
    assert!(sandbox.has_saved("begun") && !sandbox.project.join("begun.txt").exists());
}

#[test]
fn a_broken_state_file_is_named_and_left_alone() {
    let sandbox = halted();
    let broken = sandbox.edit(STATE, "status: merged", "status: [merged").read(STATE);
    sandbox.run_epic().exits(2).says("loop-status.yaml").says("line").says("--restart");
    assert_eq!(sandbox.read(STATE), broken);
}

#[test]
fn a_fix_made_by_hand_in_the_worktree_is_reviewed_and_merged() {
    for commits in [false, true] {
        let sandbox = local(1);
        sandbox
            .on("review", "finding high Wrong")
            .on("review 4-1 3", "approve")
            .run_epic()
            .halts("review failed");
        sandbox.write(sandbox.worktree(1).join("code-4-1.txt"), "mended by hand\n");
        if commits {
            sandbox.git_in(
                &sandbox.worktree(1),
                &["commit", "--quiet", "--all", "--message", "Mend it"],
            );
        }
        sandbox.run(&[]).exits(0);
        assert!(sandbox.prompt("review 4-1 3").contains("+mended by hand"));
        assert_eq!(
            (sandbox.read("code-4-1.txt").as_str(), sandbox.calls().len()),
            ("mended by hand\n", 5)
        );
    }
}

#[test]
fn a_deleted_worktree_is_made_again_from_the_branch() {
    let sandbox = local(1);
    sandbox.on("review 4-1 1", "exit 1").run_epic().halts("review failed");
    std::fs::remove_dir_all(sandbox.worktree(1)).unwrap();
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.calls(), ["dev 4-1", "review 4-1", "review 4-1"]);
}

#[test]
fn unfinished_work_is_found_under_another_home_and_after_the_project_moves() {
    let sandbox = halted();
    sandbox
        .set_env("XDG_DATA_HOME", sandbox.path("elsewhere").display().to_string())
        .run(&[])
        .exits(0);
    assert_eq!(sandbox.read("begun.txt"), "begun\n");

    let mut sandbox = halted();
    std::fs::rename(&sandbox.repo, sandbox.path("moved")).unwrap();
    (sandbox.repo, sandbox.project) = (sandbox.path("moved"), sandbox.path("moved"));
    sandbox.run(&[]).exits(0);
    assert!(sandbox.has_saved("begun"));
}

#[test]
fn locks_left_by_a_power_cut_are_cleared() {
    let sandbox = local(1);
    sandbox.on("dev 4-1 1", "exit 1").run_epic().exits(1);
    sandbox
        .write(".git/worktrees/1/index.lock", "")
        .write(".git/refs/heads/story/4-1-story-1.lock", "");
    sandbox.run(&[]).exits(0);
}

#[test]
fn a_lock_in_the_checkout_is_cleared_only_if_a_call_of_ours_died_holding_it() {
    let sandbox = local(1);
    sandbox.write(".git/index.lock", "").run_epic().halts("merge failed").says("index.lock");
    sandbox.write(".git/bmad-dev-loop/git-calls/cut-off", "x").write(".git/index.lock", "x");
    sandbox.run(&[]).exits(0);
}

#[test]
fn a_story_set_aside_keeps_its_work_and_the_rest_go_on() {
    let sandbox = halted();
    sandbox.run(&["skip", "4-2"]).exits(0).says("4-3");
    sandbox.run(&[]).exits(0).says("4-2");
    assert_eq!(calls_since_the_halt(&sandbox), "dev 4-3, review 4-3");
    assert!(
        sandbox.has_saved("begun") && sandbox.read(BOARD).contains("4-2-story-2: ready-for-dev")
    );
    assert_eq!(sandbox.state()["set_aside"][0]["key"], "4-2");
}

#[test]
fn a_fresh_clone_skips_what_is_merged_and_adopts_its_own_pull_request() {
    let (mut sandbox, github) = hosted(2);
    sandbox.run(&["4-1", "--yes"]).exits(0);
    sandbox.run(&["epic-4", "--yes", "--no-merge"]).halts("waiting for manual merge");

    let clone = sandbox.path("clone");
    sandbox.git(&[
        "clone",
        "--quiet",
        sandbox.path("remote.git").to_str().unwrap(),
        clone.to_str().unwrap(),
    ]);
    (sandbox.repo, sandbox.project) = (clone.clone(), clone);
    sandbox.set("workflow.jobs", 1).run_epic().exits(0);
    assert_eq!(sandbox.calls()[4..], ["review 4-2"]);
    assert_eq!((github.pulls().len(), github.merges().len()), (2, 2));
}

#[test]
fn the_prompt_versions_open_pull_request_is_adopted() {
    for has_verdict in [false, true] {
        let (sandbox, github) = hosted(3);
        sandbox
            .set("workflow.branch_prefix", "feature/")
            .run(&["4-2", "--yes", "--no-merge"])
            .exits(1);
        let verdict = format!("    commit: {:.7}\n    high_count: 0\n", github.pulls()[0].head);
        let stories = format!(
            "  - key: \"4-1\"\n    status: merged\n    files_changed: 4\n  - key: \"4-2\"\n    status: in-progress\n    \
             pr_number: 1\n{}  - key: \"4-3\"\n    status: pending\n",
            if has_verdict { &verdict } else { "" }
        );
        sandbox.write(
            STATE,
            format!(
                "# Loop Status\nstarted: \"2026-07-19\"\ntotal_stories: 3\nstories:\n{stories}"
            ),
        );
        sandbox.unset("workflow.branch_prefix").run(&["epic-4"]).exits(0);

        let reviews: &[&str] = if has_verdict { &[] } else { &["review 4-2"] };
        assert_eq!(sandbox.calls()[2..], [reviews, &["dev 4-3", "review 4-3"]].concat());
        assert_eq!((github.pulls().len(), github.merges().len()), (2, 2));
        assert_eq!(sandbox.state()["stories"][0]["files_changed"], 4);
    }
}

#[test]
fn the_prompt_versions_branch_is_taken_over_and_its_tracked_state_file_stays_out_of_commits() {
    let sandbox = local(2);
    sandbox.write(STATE, "stories:\n  - key: 4-1\n    status: pr-in-progress\n  - key: 4-2\n    status: pr-in-progress\n").commit("State");
    sandbox.git(&["switch", "--quiet", "--create", "story/4-1-story-1"]);
    sandbox
        .write("old.txt", "earlier work\n")
        .commit("feat(4-1): earlier")
        .git(&["switch", "--quiet", "main"]);
    sandbox.run(&[]).exits(0).says("dev starts again");
    assert_eq!(sandbox.calls(), ["review 4-1", "dev 4-2", "review 4-2"]);
    assert_eq!(sandbox.read("old.txt"), "earlier work\n");
    assert_eq!(sandbox.git(&["log", "--format=%s", "--", STATE]), "State");
}
