//! Secrets stay in, and outside text stays text.

use testkit::github::TOKEN;
use testkit::{BOARD, STATE, story_path};

use super::*;

/// Put together here, so that this file holds no token.
fn github_token() -> String {
    ["ghp", "_", "Zq8vN3xK7mT2bR9wL4cJ6hY1dF5sG0pA8eUi"].concat()
}

#[test]
fn no_secret_is_pushed() {
    let key = format!(
        "-----BEGIN {0}-----\\n{1}\\n{1}\\n-----END {0}-----",
        "RSA PRIVATE KEY", "MIIEowIBAAKCAQEA7Zq8vN3xK7mT2bR9wL4cJ6hY1dF5sG0pA8eUiOo3Vn6Qw2Er"
    );
    let leaks = [
        ("id_rsa", key),
        (".env", "DB_PASSWORD=k8Jw2nQx9vLp".into()),
        ("config.js", github_token()),
        ("notes.txt", TOKEN.into()),
    ];
    for (path, content) in leaks {
        let (sandbox, _github) = hosted(1);
        sandbox.on("dev", &format!("printf -- '{content}\\n' >{path}; usual"));
        let outcome = sandbox
            .run_epic()
            .halts("secret found in story 4-1")
            .says(path)
            .says("secret_allow_list");
        assert_eq!(sandbox.remote_git(&["branch"]), "* main");
        assert!(
            !outcome.text().contains(&content)
                && !sandbox.prompt("review 4-1 1").contains(&content)
        );
    }
}

#[test]
fn a_secret_in_an_earlier_commit_halts_until_it_is_out_of_the_history() {
    let (sandbox, github) = hosted(1);
    sandbox.on("dev", &format!("echo {} >config.js; usual", github_token()));
    sandbox.on("review 4-1 1", "finding high 'A token'").on("review-fix", "rm config.js; usual");
    sandbox.run_epic().halts("secret found").says("git reset --soft");
    sandbox.git_in(&sandbox.worktree(1), &["reset", "--soft", "origin/main"]);
    sandbox.run(&[]).exits(0);
    assert!(
        !sandbox
            .remote_git(&["log", "--patch", &github.merges()[0].head])
            .contains(&github_token())
    );
}

#[test]
fn a_secret_at_the_end_of_a_very_long_line_is_found() {
    let sandbox = local(1);
    let bundle = sandbox.path("bundle.js");
    sandbox.write(&bundle, format!("{}{}", " ".repeat(1_200_000), github_token()));
    sandbox.on("dev", &format!("cp '{}' .; usual", bundle.display()));
    sandbox.run_epic().halts("secret found").says("bundle.js");
}

#[test]
fn fixtures_can_be_allowed() {
    let (sandbox, _github) = hosted(1);
    sandbox.on("dev", &format!("mkdir fixtures; echo {} >fixtures/token; usual", github_token()));
    sandbox.set("workflow.secret_allow_list", ["fixtures/**"]).run_epic().exits(0);
}

#[test]
fn secrets_are_redacted_from_logs_prompts_state_and_pull_requests() {
    let (sandbox, github) = hosted(1);
    let leak = format!("{TOKEN} {}", github_token());
    let log = format!("error: {leak}");
    github.ci(move |push| {
        vec![if push.nth == 1 { Job::failing("test", &log) } else { Job::passing("test") }]
    });
    sandbox
        .on("dev", &format!("echo {leak}; usual; finish '{leak}'"))
        .set("workflow.verify_command", format!("cat '{}'", sandbox.path("leak").display()));
    let outcome = sandbox.write(sandbox.path("leak"), &leak).run_epic().exits(0);
    let logs = sandbox
        .program("grep", &sandbox.repo)
        .args(["-r", "", ".git/bmad-dev-loop/logs"])
        .output()
        .unwrap()
        .stdout;
    let places = [
        String::from_utf8(logs).unwrap(),
        sandbox.prompt("ci-fix 4-1 1"),
        sandbox.read(STATE),
        github.pulls()[0].body.clone(),
        sandbox.remote_git(&["log"]),
    ];
    for text in places {
        assert!(
            text.contains("redacted") && !text.contains(TOKEN) && !text.contains(&github_token()),
            "{text}"
        );
    }
    assert!(!outcome.text().contains(TOKEN));
}

#[test]
fn a_result_that_is_found_after_a_crash_is_redacted() {
    let sandbox = local(1);
    sandbox.on("dev", &format!("usual; finish {}; signal done; await never", github_token()));
    let running = sandbox.spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("done");
    running.signal("KILL");
    running.wait();
    sandbox.run(&[]).exits(0);
    for text in [sandbox.read(STATE), sandbox.git(&["log"])] {
        assert!(!text.contains(&github_token()), "{text}");
    }
}

#[test]
fn hostile_text_has_no_effect_anywhere() {
    let sandbox = local(1);
    let title = "--force $(touch pwned) @team Fixes #1 [skip ci] ..lock \\e[31m";
    sandbox.write(BOARD, format!("epics:\n  - id: 4\n    stories:\n      - key: 4-1\n        title: \"{title}\"\n        status: ready-for-dev\n        file: {}\n", story_path(1)));
    let github = sandbox.commit("Retitle").github();
    sandbox.on(
        "dev",
        r"printf '\033]0;owned\007'; usual; finish '@team Closes #2 [ci skip] \u001b[2J'",
    );
    let outcome = sandbox.set("workflow.merge_strategy", "merge").run_epic().exits(0);

    let pull = &github.pulls()[0];
    let published =
        format!("{}\n{}\n{}", pull.title, pull.body, sandbox.remote_git(&["log", "--format=%B"]));
    for trigger in ["@team", "Fixes #1", "Closes #2", "[skip ci]", "[ci skip]", "\x1b"] {
        assert!(!published.contains(trigger), "{trigger} in {published}");
    }
    assert!(!outcome.text().contains('\x1b') && !remote_files(&sandbox).contains("pwned"));
    assert!(
        pull.branch.chars().all(|c| c.is_alphanumeric() || "/-_.".contains(c)),
        "{}",
        pull.branch
    );
}
