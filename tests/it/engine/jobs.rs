//! Working ahead, and landing in order.

use super::*;

fn merged_files(sandbox: &Sandbox, commit: &str) -> Vec<String> {
    let files = sandbox.remote_git(&["show", "--name-only", "--format=", commit]);
    files.lines().filter(|file| !file.starts_with("_bmad-output")).map(str::to_owned).collect()
}

#[test]
fn a_chain_overlaps_and_each_pull_request_holds_one_story() {
    let (sandbox, github) = hosted(3);
    // The first story cannot leave review until the third has been built on top of it.
    sandbox.on("review 4-1", "await third; approve");
    sandbox.on("dev 4-3", "test -f code-4-1.txt && test -f code-4-2.txt && usual; signal third");
    sandbox.run(&["epic-4", "--yes", "--jobs", "3"]).exits(0);

    assert_eq!(sandbox.calls().len(), 6);
    for (number, merge) in (1..).zip(github.merges()) {
        assert!(merge.green && merge.number == number);
        assert_eq!(merged_files(&sandbox, &merge.commit), [format!("code-4-{number}.txt")]);
    }
    let review = sandbox.prompt("review 4-3 1");
    assert!(review.contains("code-4-3.txt") && !review.contains("code-4-2.txt"));
    let writes = github
        .requests()
        .into_iter()
        .map(|request| request.route)
        .filter(|route| [Route::OpenPull, Route::Merge].contains(route));
    assert_eq!(writes.collect::<Vec<_>>(), [Route::OpenPull, Route::Merge].repeat(3));
}

#[test]
fn declared_dependencies_free_a_story_to_start_sooner() {
    let sandbox = local(3);
    sandbox.set("dependencies.4-2", [""; 0]).set("dependencies.4-3", ["4-1", "4-2"]);
    sandbox
        .on("dev 4-1", "await second; usual")
        .on("dev 4-2", "test ! -f code-4-1.txt && usual; signal second");
    sandbox
        .on("dev 4-3", "test -f code-4-1.txt && test -f code-4-2.txt && usual; signal third")
        .on("review 4-1", "await third; approve");
    sandbox.run(&["epic-4", "--yes", "--jobs", "3"]).exits(0);
    assert_eq!(
        sandbox.git(&["log", "-3", "--reverse", "--format=%s"]),
        "feat(4-1): story 1 (#1)\nfeat(4-2): story 2 (#2)\nfeat(4-3): story 3 (#3)"
    );
}

#[test]
fn a_parents_fix_is_replayed_under_its_child_and_a_conflict_goes_to_an_agent() {
    let (sandbox, github) = hosted(2);
    sandbox
        .on("dev 4-2", "echo child >>code-4-1.txt; usual")
        .on("review 4-2 1", "approve; signal reviewed");
    sandbox.on("review 4-1 1", "await reviewed; finding high Wrong");
    // The parent stays unmerged until its child has been replayed.
    sandbox.on("review 4-1 2", "await resolved; approve");
    sandbox.on("conflict-fix", "grep -v '^[<=>]' code-4-1.txt >both; mv both code-4-1.txt; finish Resolved; signal resolved");
    sandbox.run(&["epic-4", "--yes", "--jobs", "2"]).exits(0);
    assert_eq!(on_remote_main(&sandbox, "code-4-1.txt"), "dev 1\nreview-fix 1\nchild");
    assert!(sandbox.prompt("review 4-2 2").contains("+child") && github.merges()[1].green);
}

#[test]
fn independent_stories_that_collide_go_to_an_agent() {
    let sandbox = local(2);
    sandbox
        .set("dependencies.4-2", [""; 0])
        .on("dev", r#"echo "$DEV_LOOP_STORY" >shared.txt; signal "$DEV_LOOP_STORY"; usual"#);
    sandbox
        .on("review 4-1", "await 4-2; approve")
        .on("conflict-fix", "echo both >shared.txt; finish Resolved");
    sandbox.run(&["epic-4", "--yes", "--jobs", "2"]).exits(0);
    assert_eq!(sandbox.read("shared.txt"), "both\n");
    assert_eq!(sandbox.calls()[4..], ["conflict-fix 4-2", "review 4-2"]);
}

#[test]
fn when_a_story_blocks_earlier_ones_land_and_later_work_is_kept() {
    let (sandbox, github) = hosted(3);
    sandbox
        .on("review 4-3", "signal third; approve")
        .on("review 4-2 1", "await third; signal failing; exit 1");
    sandbox.on("review 4-1", "await failing; approve");
    sandbox
        .run(&["epic-4", "--yes", "--jobs", "3"])
        .halts("review failed for story 4-2")
        .says("--jobs");
    assert_eq!((github.merges().len(), sandbox.state()["current_index"].as_u64()), (1, Some(1)));

    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.calls().iter().filter(|call| call.starts_with("dev")).count(), 3);
    assert_eq!(github.merges().len(), 3);
}

#[test]
fn work_built_on_a_story_that_is_set_aside_lands_without_it() {
    let (sandbox, _github) = hosted(2);
    sandbox.on("review 4-2", "signal second; approve").on("review 4-1", "await second; exit 1");
    sandbox.run(&["epic-4", "--yes", "--jobs", "2"]).exits(1);
    sandbox.run(&["skip", "4-1"]).exits(0);
    sandbox.run(&[]).exits(0);
    assert_eq!(merged_files(&sandbox, "main"), ["code-4-2.txt"]);
    assert!(!remote_files(&sandbox).contains("code-4-1.txt"));
}
