//! An agent's claims are checked, and its accidents contained.

use testkit::{BOARD, story_path};

use super::*;

#[test]
fn work_on_planning_files_alone_is_no_work() {
    let sandbox = local(1);
    sandbox.on("dev", r#"echo ticked >>"$DEV_LOOP_STORY_FILE"; finish 'All done!'"#);
    sandbox
        .run_epic()
        .halts("story dev failed: 4-1 — the agent changed nothing outside the planning files");
    assert_eq!(sandbox.calls(), ["dev 4-1"]);
}

#[test]
fn a_malformed_result_gets_one_request_to_repair_it() {
    let sandbox = local(2);
    sandbox.on("review 4-1 1", r#"answer '{"summary": "Fine"}'"#).on("review 4-2", "answer LGTM");
    sandbox.run_epic().halts("review failed for story 4-2 — no valid result");
    assert_eq!(
        sandbox.calls(),
        ["dev 4-1", "review 4-1", "review 4-1", "dev 4-2", "review 4-2", "review 4-2"]
    );
    let repair = sandbox.prompt("review 4-1 2");
    assert!(repair.contains("`findings`"));
    // This agent remembers nothing, so all that it could hand in without a new review is a blank.
    assert!(repair.contains("do the whole review again"), "{repair}");
    assert!(!sandbox.project.join("code-4-2.txt").exists());
}

#[test]
fn a_reviewers_edits_never_land() {
    for meddle in ["", "git add -A; git commit -qm meddling;"] {
        let sandbox = local(1);
        sandbox.on(
            "review",
            &format!("echo meddled >code-4-1.txt; touch extra.txt; {meddle} approve"),
        );
        sandbox.run_epic().exits(0).says("the reviewer's edits were dropped");
        assert_eq!(sandbox.read("code-4-1.txt"), "dev 1\n");
        assert!(!sandbox.project.join("extra.txt").exists() && sandbox.has_saved("meddled"));
    }
}

#[test]
fn the_sprint_file_has_one_writer_and_the_story_file_keeps_the_agents_notes() {
    let sandbox = local(2);
    let work = format!(
        "echo '  9-9-mine: done' >>{BOARD}; echo notes >>\"$DEV_LOOP_STORY_FILE\"; usual; git commit -qam mine"
    );
    sandbox.on("dev", &work).run(&["4-1", "--yes"]).exits(0);
    assert!(sandbox.read(BOARD).ends_with("4-1-story-1: done\n  4-2-story-2: ready-for-dev\n"));
    assert!(sandbox.read(story_path(1)).ends_with("notes\n"));
}

#[test]
fn commits_and_branches_of_an_agents_own_become_the_loops_commit() {
    let sandbox = local(1);
    sandbox.on(
        "dev",
        "git switch -qc mine; usual; git add -A; git commit -qm 'Fixes #1'; echo more >more.txt",
    );
    sandbox
        .on("review 4-1 1", "finding high Wrong")
        .on("review-fix", "usual; git commit -qa --amend -m amended");
    sandbox.set("workflow.merge_strategy", "rebase").run_epic().exits(0);
    let subjects =
        "chore(4-1): mark the story done\nfix(4-1): address review findings\nfeat(4-1): story 1";
    assert_eq!(sandbox.git(&["log", "-3", "--format=%s"]), subjects);
    assert_eq!(sandbox.read("more.txt"), "more\n");
}

#[test]
fn an_agent_that_leaves_the_storys_history_cannot_make_us_ship_it() {
    for accident in [
        "git checkout -q other",
        "git reset -q --hard HEAD~1",
        "git merge -q --no-edit -X ours other",
        "git rebase other",
    ] {
        let sandbox = local(1);
        sandbox.git(&["switch", "--quiet", "--create", "other"]);
        sandbox
            .write("code-4-1.txt", "not ours\n")
            .write("other.txt", "")
            .commit("Other")
            .git(&["switch", "--quiet", "main"]);
        sandbox
            .on("review 4-1 1", "finding high Wrong")
            .on("review-fix 4-1 1", &format!("{accident}; echo stray >stray.txt; finish Done"));
        sandbox
            .run_epic()
            .halts("review failed for story 4-1 — the agent left the story's history");
        assert!(sandbox.has_saved("stray"), "{accident}");

        sandbox.run(&[]).exits(0);
        assert_eq!(sandbox.read("code-4-1.txt"), "dev 1\nreview-fix 2\n", "{accident}");
        assert!(!sandbox.project.join("other.txt").exists());
    }
}

#[test]
fn an_agent_can_neither_push_nor_see_the_forges_token() {
    for has_push_url in [false, true] {
        let (sandbox, _github) = hosted(1);
        if has_push_url {
            sandbox.git(&[
                "config",
                "remote.origin.pushurl",
                sandbox.path("remote.git").to_str().unwrap(),
            ]);
        }
        let elsewhere = r#"git init -q --bare "$kit/other.git"; git clone -q . "$kit/clone"; git -C "$kit/clone" push -q "$kit/other.git" HEAD"#;
        sandbox.on("dev", &format!("git push origin HEAD:sneaked && exit 1\nenv | grep TOKEN && exit 1\n{elsewhere} && usual"));
        sandbox.run_epic().exits(0);
        assert!(!sandbox.remote_git(&["branch"]).contains("sneaked"));
    }
}

#[test]
fn a_silent_or_endless_agent_is_stopped_and_its_work_kept() {
    let hangs = [
        ("idle_timeout_minutes", "await never", "silent"),
        ("timeout_minutes", "while :; do echo .; sleep 0.02; done", "still working"),
    ];
    for (setting, hang, cause) in hangs {
        let sandbox = local(1);
        sandbox
            .set(&format!("agent.{setting}"), 0.02)
            .on("dev 4-1 1", &format!("echo half >half.txt; {hang}"));
        sandbox.run_epic().halts("story dev failed: 4-1").says(cause);
        sandbox.unset(&format!("agent.{setting}")).run(&[]).exits(0);
        assert_eq!(sandbox.read("half.txt"), "half\n");
    }
}
