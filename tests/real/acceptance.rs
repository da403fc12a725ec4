//! Whole runs of the binary, in projects made by BMAD's own installer.

use serde_json::json;
use testkit::gitea::{self, Gitea, Protection};
use testkit::github::{Job, TOKEN};
use testkit::model::{ModelServer, Step};
use testkit::real::{self, Cli};
use testkit::{BOARD, Sandbox, story_path};

fn project() -> Sandbox {
    let sandbox = Sandbox::empty(env!("CARGO_BIN_EXE_bmad-dev-loop"));
    sandbox.set_env("PATH", real::path());
    sandbox
}

fn install_bmad(sandbox: &Sandbox, version: &str, extra: &[&str]) {
    // The installer takes a `_bmad` folder for an earlier installation.
    std::fs::remove_dir_all(sandbox.project.join("_bmad")).unwrap();
    let options = "install --directory . --modules bmm --tools claude-code --user-name Dev --yes";
    let mut installer = sandbox.program(real::bmad_installer(version), &sandbox.project);
    let output = installer.args(options.split(' ')).args(extra).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    sandbox.unset("agent.kind").unset("agent.command");
}

/// Puts the CLI on the sandbox's `PATH`, talking to the model.
fn add_cli(sandbox: &Sandbox, cli: Cli, model: &ModelServer) {
    let path = sandbox.env()["PATH"].clone();
    for (name, value) in cli.point_at(model, &sandbox.path("home")) {
        sandbox.set_env(&name, value);
    }
    sandbox.set_env("PATH", format!("{}:{path}", cli.program().parent().unwrap().display()));
}

fn script_stories(model: &ModelServer, stories: usize) {
    for number in 1..=stories {
        let work = Step::shell(format!("echo 'sum {number}' >sum-{number}.txt"));
        model.when(
            &["# Developing a story", &format!("Story 4-{number},")],
            [work, Step::done("Adds a sum.")],
        );
    }
    model.when(&["# Reviewing"], [Step::approve()]);
}

fn script_ci_fix(model: &ModelServer) {
    let result = json!({"status": "done", "summary": "Rounds.", "cause": "No rounding", "fix": "Rounded the sum"});
    model.when(
        &["# Fixing CI", "sum 2 is not rounded"],
        [Step::shell("echo rounded >>sum-2.txt"), Step::Answer(result)],
    );
}

fn run_ci(second_sum: Option<String>) -> Result<(), String> {
    match second_sum {
        Some(sum) if !sum.contains("rounded") => Err("error: sum 2 is not rounded".into()),
        _ => Ok(()),
    }
}

#[test]
fn claude_code_delivers_an_epic_through_github_with_the_token_from_gh() {
    let (sandbox, model) = (project(), ModelServer::start());
    install_bmad(&sandbox, "6.12", &["--shims"]);
    sandbox.write_epic(3).commit("Install BMAD and plan epic 4");
    add_cli(&sandbox, Cli::Claude, &model);
    let github = sandbox.github();
    let login = format!(
        "\"{}\":\n  user: loop\n  oauth_token: {TOKEN}\n  users:\n    loop:\n      oauth_token: {TOKEN}\n",
        github.host()
    );
    sandbox
        .write(sandbox.path("home/.config/gh/hosts.yml"), login)
        .write(sandbox.path("home/.config/gh/config.yml"), "version: \"1\"\n");
    sandbox
        .unset_env(github.env().0)
        .set("workflow.review_model_override", Cli::Claude.other_model());

    script_stories(&model, 3);
    script_ci_fix(&model);
    let finding = json!({"summary": "One fault.", "findings": [{"severity": "high", "title": "No total", "detail": "Add one."}]});
    model.when(
        &["Review the whole story", "Story 4-1,"],
        [Step::shell("echo meddled >sum-1.txt"), Step::Answer(finding)],
    );
    model.when(
        &["# Fixing review findings", "No total"],
        [Step::shell("echo total >>sum-1.txt"), Step::done("Adds a total.")],
    );
    github.ci(|push| {
        vec![
            run_ci(push.read("sum-2.txt"))
                .map_or_else(|log| Job::failing("test", log), |()| Job::passing("test")),
        ]
    });
    sandbox.run_epic().exits(0);

    assert!(github.merges().len() == 3 && github.merges().iter().all(|merge| merge.green));
    assert_eq!(
        [1, 2, 3].map(|number| sandbox.read(format!("sum-{number}.txt"))),
        ["sum 1\ntotal\n", "sum 2\nrounded\n", "sum 3\n"]
    );
    let (state, requests) = (sandbox.state(), model.requests());
    assert_eq!(state["stories"][1]["ci_failures"][0]["fix"], "Rounded the sum");
    assert!(state["summary"]["total_cost_usd"].as_f64() > Some(0.0));
    let asked =
        |marker: &str| requests.iter().find(|request| request.prompts().contains(marker)).unwrap();
    assert!(asked("# Developing a story").prompts().contains("bmad-dev-story/SKILL.md"));
    assert!(
        asked("# Fixing CI").mentions("# Developing a story"),
        "the fix continues dev's conversation"
    );
    let review = asked("# Reviewing");
    assert!(
        review.prompts().contains("bmad-code-review/SKILL.md")
            && review.model().contains(Cli::Claude.other_model())
    );
    assert!(requests.iter().all(|request| !request.mentions(TOKEN)));
}

#[test]
fn one_cli_writes_and_another_reviews_through_gitea_with_branch_protection() {
    let (sandbox, model, gitea) = (project(), ModelServer::start(), Gitea::start());
    install_bmad(&sandbox, "6.12", &[]);
    sandbox
        .write_epic(3)
        .write(gitea::WORKFLOW_PATH, gitea::WORKFLOW)
        .commit("Install BMAD and plan epic 4");
    sandbox.git(&["remote", "add", "origin", &gitea.remote_url()]);
    sandbox.git(&["push", "--quiet", "origin", "main"]);
    testkit::wait_until("Gitea to take in the push", || {
        gitea.api("GET", "", &json!(null))["empty"] == false
    });
    gitea.protect(&Protection {
        required_checks: &[gitea::REQUIRED_CHECK],
        approvals: 1,
        strict: true,
    });
    let _runner = gitea.runner(|task| run_ci(task.read("sum-2.txt")));

    add_cli(&sandbox, Cli::Claude, &model);
    add_cli(&sandbox, Cli::Codex, &model);
    script_stories(&model, 3);
    script_ci_fix(&model);
    let (variable, token) = gitea.env();
    sandbox
        .set_env(variable, &token)
        .set("agent.review.kind", "codex")
        .unset("workflow.ci_command");
    sandbox.set("workflow.ci_poll_interval_seconds", 1).set("workflow.approval_timeout_minutes", 5);

    let running = sandbox.spawn(&["epic-4", "--yes", "--jobs", "2"]);
    for number in 1..=3 {
        testkit::wait_until("the loop to need an approval", || {
            let has_begun = sandbox.project.join(testkit::STATE).exists();
            has_begun && {
                let state = sandbox.state();
                assert_ne!(state["status"], "blocked", "{}", state["halts"]);
                state["stories"][number - 1]["status"] == "merge-in-progress"
            }
        });
        gitea.approve(number as u64);
    }
    let outcome = running.wait().exits(0).says("codex");

    assert_eq!(
        gitea.pulls().iter().map(|pull| &pull["merged"]).collect::<Vec<_>>(),
        [true; 3].map(|merged| json!(merged)).each_ref()
    );
    assert_eq!(gitea.read("main", "sum-2.txt").unwrap(), "sum 2\nrounded\n");
    assert_eq!(sandbox.git(&["ls-remote", "--heads", "origin"]).lines().count(), 1);
    let mut reviews = model
        .requests()
        .into_iter()
        .filter(|request| request.prompts().contains("# Reviewing"))
        .peekable();
    assert!(
        reviews.peek().is_some() && reviews.all(|request| request.path.ends_with("/responses"))
    );
    assert!(!outcome.text().contains(&token));
}

#[test]
fn a_story_is_delivered_in_each_version_of_bmad() {
    let installs: [(&str, &[&str], Option<&str>); 4] = [
        ("6.0", &[], Some(".claude/commands/bmad-bmm-dev-story.md")),
        ("6.10", &[], Some(".claude/skills/bmad-dev-story/SKILL.md")),
        ("6.12", &["--shims"], Some(".claude/skills/bmad-dev-story/SKILL.md")),
        ("6.12", &[], None),
    ];
    for (version, extra, workflow) in installs {
        let (sandbox, model) = (project(), ModelServer::start());
        // Nothing of BMAD's is committed, so all of it has to be carried in.
        install_bmad(&sandbox, version, extra);
        add_cli(sandbox.write_epic(1), Cli::Claude, &model);
        let work =
            format!("test -f {} && echo sum >sum.txt", workflow.unwrap_or("_bmad/bmm/config.yaml"));
        model
            .play([Step::shell(work), Step::done("Adds a sum.")])
            .when(&["# Reviewing"], [Step::approve()]);
        sandbox.run_epic().exits(0);

        assert_eq!(
            sandbox.git(&["show", "--name-only", "--format="]),
            format!("{}\nsum.txt", story_path(1)),
            "{version}"
        );
        assert!(sandbox.read(BOARD).contains("4-1-story-1: done"));
        let prompt = model
            .requests()
            .iter()
            .map(|request| request.prompts())
            .find(|prompt| prompt.contains("# Developing"))
            .unwrap();
        assert!(
            prompt.contains(workflow.unwrap_or("Take the tasks in order")),
            "{version}: {prompt}"
        );
    }
}

#[test]
fn large_files_go_through_git_lfs() {
    let sandbox = project();
    sandbox.git(&["lfs", "install"]);
    sandbox.git(&["lfs", "track", "*.bin"]);
    sandbox.write_epic(2).commit("Track large files");
    let _github = sandbox.github();
    sandbox
        .on("dev 4-1", "echo pixels >image.bin; usual")
        .on("dev 4-2", "grep pixels image.bin && usual");
    sandbox.run_epic().exits(0);
    assert!(sandbox.remote_git(&["show", "main:image.bin"]).starts_with("version https://git-lfs"));
    assert!(sandbox.path("remote.git/lfs/objects").exists());
    assert_eq!(sandbox.read("image.bin"), "pixels\n");
}
