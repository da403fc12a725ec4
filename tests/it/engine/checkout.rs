//! The user's checkout is theirs, in whatever state they keep it.

use testkit::{ARTIFACTS, BOARD, story_path};

use super::*;

#[test]
fn uncommitted_stories_and_board_edits_are_the_ordinary_case() {
    for is_hosted in [true, false] {
        let sandbox = local(0);
        let _github = is_hosted.then(|| sandbox.github());
        sandbox.write_epic(3).edit(
            BOARD,
            "4-3-story-3: ready-for-dev",
            "4-3-story-3: review  # mine",
        );
        sandbox.write("README.md", "My edit.\n").write("notes.txt", "Mine.\n");
        sandbox.run_epic().exits(0);

        let status = format!(" M README.md\n M {BOARD}\n?? {}\n?? notes.txt", story_path(3));
        assert_eq!(sandbox.git(&["status", "--porcelain"]), status);
        assert!(
            sandbox.read(BOARD).ends_with(
                "4-1-story-1: done\n  4-2-story-2: done\n  4-3-story-3: review  # mine\n"
            )
        );
        assert!(
            sandbox
                .git(&["show", &format!("HEAD:{BOARD}")])
                .ends_with("4-1-story-1: done\n  4-2-story-2: done")
        );
        let second = sandbox.git(&["show", "--name-only", "--format=", "HEAD"]);
        assert_eq!(second, format!("{}\n{BOARD}\ncode-4-2.txt", story_path(2)));
        assert!(sandbox.has_saved("# mine"));
    }
}

#[test]
fn ignored_planning_files_are_carried_in_and_copied_back() {
    let sandbox = Sandbox::empty(BINARY);
    sandbox
        .write(".gitignore", "_bmad*\n.claude\n.env\n")
        .write(".worktreeinclude", ".env\n")
        .commit("Ignore");
    sandbox
        .write_epic(2)
        .write(".env", "PORT=1\n")
        .write(".claude/skills/bmad-dev-story/SKILL.md", "Steps.\n");
    let _github = sandbox.github();
    let work = format!(
        "test -f .env && test -f .claude/skills/bmad-dev-story/SKILL.md || exit 1\n\
         echo ticked >>\"$DEV_LOOP_STORY_FILE\"; echo \"$DEV_LOOP_STORY\" >>{ARTIFACTS}/deferred-work.md\n\
         echo junk >{BOARD}; usual"
    );
    sandbox
        .on("dev", &work)
        .on("review", "echo scribble >>\"$DEV_LOOP_STORY_FILE\"; approve")
        .run_epic()
        .exits(0);

    assert_eq!(
        remote_files(&sandbox),
        ".gitignore\n.worktreeinclude\nREADME.md\ncode-4-1.txt\ncode-4-2.txt"
    );
    let story = sandbox.read(story_path(1));
    assert!(story.contains("Status: done") && story.ends_with("ticked\n"), "{story}");
    assert_eq!(sandbox.read(format!("{ARTIFACTS}/deferred-work.md")), "4-1\n4-2\n");
    assert!(sandbox.read(BOARD).ends_with("4-1-story-1: done\n  4-2-story-2: done\n"));
}

#[test]
fn another_branch_stays_checked_out_and_done_on_the_base_outranks_its_board() {
    let (sandbox, _github) = hosted(2);
    sandbox.git(&["switch", "--quiet", "--create", "mine"]);
    sandbox.write("mine.rs", "").commit("Mine").write("README.md", "Dirty.\n");
    sandbox.run(&["4-1", "--yes"]).exits(0);
    sandbox.run(&["plan", "epic-4"]).exits(0).says("done on the base");
    // Even when only a fetch can tell.
    sandbox.git(&["update-ref", "refs/remotes/origin/main", "origin/main~"]);
    sandbox.run_epic().exits(0).says("done on the base");

    assert_eq!(sandbox.calls().len(), 4);
    assert_eq!(sandbox.git(&["status", "--porcelain", "--branch"]), "## mine\n M README.md");
    assert_eq!(sandbox.git(&["rev-parse", "main"]), sandbox.remote_git(&["rev-parse", "main"]));
    assert!(!remote_files(&sandbox).contains("mine.rs"));
}

#[test]
fn a_checkout_with_changes_in_the_way_is_left_and_the_run_goes_on() {
    for in_the_way in ["code-4-1.txt".to_owned(), story_path(1)] {
        let (sandbox, github) = hosted(2);
        let (before, file) =
            (sandbox.git(&["rev-parse", "HEAD"]), sandbox.project.join(&in_the_way));
        sandbox.on("review 4-1", &format!("echo 'my edit' >'{}'; approve", file.display()));
        sandbox.run_epic().exits(0).says("left as it is").says(&in_the_way);
        assert_eq!((sandbox.git(&["rev-parse", "HEAD"]), github.merges().len()), (before, 2));
        assert_eq!(sandbox.read(file), "my edit\n");
    }
}

#[test]
fn on_the_local_forge_the_base_moves_only_with_its_files() {
    let sandbox = local(1);
    sandbox.write("code-4-1.txt", "mine\n");
    sandbox.run_epic().halts("merge failed for story 4-1 (PR #1)").says("code-4-1.txt");
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Plan epic 4");
    std::fs::remove_file(sandbox.project.join("code-4-1.txt")).unwrap();
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn on_the_local_forge_a_commit_made_meanwhile_is_tested_with_the_story() {
    let sandbox = local(1);
    let commit = format!(
        "cd '{}' && touch late.txt && git add late.txt && git commit -qm Late",
        sandbox.repo.display()
    );
    sandbox
        .set("workflow.ci_command", format!("test -f late.txt && touch ../tested || ({commit})"));
    sandbox.run_epic().exits(0);
    assert!(sandbox.worktree(1).with_file_name("tested").exists());
    assert_eq!(sandbox.git(&["log", "-2", "--format=%s"]), "feat(4-1): story 1 (#1)\nLate");
}

#[test]
fn unpushed_planning_is_carried_in() {
    let (sandbox, _github) = hosted(0);
    sandbox.write_epic(1).commit("Write a story").run_epic().exits(0).says("git pull --rebase");
    assert!(on_remote_main(&sandbox, &story_path(1)).contains("Status: done"));
}

#[test]
fn a_project_may_be_a_subfolder_of_its_repository() {
    let mut sandbox = Sandbox::empty(BINARY);
    std::fs::remove_dir_all(sandbox.repo.join("_bmad")).unwrap();
    sandbox.project = sandbox.repo.join("apps/the shop");
    sandbox.write_epic(0).commit("Plan").write_epic(1);
    let _github = sandbox.github();
    sandbox.run_epic().exits(0);
    assert_eq!(on_remote_main(&sandbox, "apps/the shop/code-4-1.txt"), "dev 1");
    assert!(sandbox.read(BOARD).contains("4-1-story-1: done"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn line_endings_that_git_converts_survive() {
    let sandbox = local(0);
    sandbox.git(&["config", "core.autocrlf", "true"]);
    sandbox.write_epic(2).write(BOARD, sandbox.read(BOARD).replace('\n', "\r\n"));
    sandbox.run(&["4-1", "--yes"]).exits(0);
    assert!(sandbox.read(BOARD).ends_with("4-1-story-1: done\r\n  4-2-story-2: ready-for-dev\r\n"));
}
