//! What only some CLIs do.

use std::fs;

use bmad_dev_loop::agent::Failure;
use bmad_dev_loop::agent::result::WorkResult;
use bmad_dev_loop::settings::Role;
use serde_json::json;
use testkit::model::{Fault, Step, TOKENS_PER_REPLY};
use testkit::real::Cli;

use super::bench::Bench;

#[tokio::test]
async fn a_missing_login_shows_before_any_work() {
    for (cli, key) in [
        (Cli::Claude, "ANTHROPIC_API_KEY"),
        (Cli::Codex, "SCRIPTED_KEY"),
        (Cli::Gemini, "GEMINI_API_KEY"),
    ] {
        let mut bench = Bench::new(cli);
        let empty_home = bench.worktree.with_file_name("empty-home");
        fs::create_dir(&empty_home).unwrap();
        bench.env = bench.env.clone().without(key).with("HOME", empty_home);
        assert_eq!(
            bench.agent().check().await.unwrap_err().cause,
            format!("{} is not logged in", cli.name())
        );
    }
}

#[tokio::test]
async fn opencode_is_asked_about_its_provider_and_model_beforehand() {
    let mut bench = Bench::new(Cli::Opencode);
    for (model, complaint) in
        [("openai/any", "not logged in"), ("scripted/third", "does not know the model")]
    {
        bench.settings.model = model.into();
        let cause = bench.agent().check().await.unwrap_err().cause;
        assert!(cause.contains(complaint), "{cause}");
    }
}

#[tokio::test]
async fn copilot_is_not_logged_in_by_the_forges_token() {
    let mut bench = Bench::new(Cli::Copilot);
    let own_provider = ["COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY", "COPILOT_OFFLINE"];
    bench.env = own_provider.into_iter().fold(bench.env.clone(), |env, name| env.without(name));
    let outcome = bench.run(Role::Dev, "Build the story.").await;
    assert!(
        matches!(&outcome, Err(Failure::Login(why)) if why.contains("it has none")),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn claude_stops_itself_at_the_cost_that_is_left() {
    let mut bench = Bench::new(Cli::Claude);
    bench.cost_left_usd = Some(0.01);
    bench.model.play([Step::shell("true")]);
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Err(Failure::OverBudget));
    assert!(bench.spent.borrow()[0].cost_usd >= Some(0.01));
}

#[tokio::test]
async fn claude_counts_the_cost_that_is_left_from_where_it_continues() {
    let mut bench = Bench::new(Cli::Claude);
    bench.model.play(std::iter::repeat_n(Step::shell("true"), 5).chain([Step::done("Built")]));
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
    let six_replies = bench.spent.borrow()[0].cost_usd.unwrap();

    bench.cost_left_usd = Some(six_replies / 2.0);
    bench.model.play([Step::shell("true"), Step::done("Fixed")]);
    assert_eq!(bench.run(Role::Dev, "Fix it.").await, Ok(()));
}

#[tokio::test]
async fn claude_works_when_the_loop_was_started_by_another_claude() {
    let mut bench = Bench::new(Cli::Claude);
    bench.env = bench.env.clone().with("CLAUDECODE", "1").with("CLAUDE_CODE_ENTRYPOINT", "cli");
    bench.model.play([Step::done("Built")]);
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
    assert_eq!(bench.run(Role::Dev, "Go on.").await, Ok(()));
}

/// Claude holds its results back until its subagents have ended, and then prints them all.
#[tokio::test]
async fn claude_s_last_result_is_the_one_that_counts() {
    let bench = Bench::new(Cli::Claude);
    let task = json!({"prompt": "A side task", "description": "Tests", "run_in_background": true});
    bench.model.when(&["A side task"], [Step::shell("sleep 1"), Step::say("They fail.")]);
    bench
        .model
        .when(&["Build"], [Step::Call("Agent", task), Step::done("Early"), Step::done("Last")]);
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
    assert_eq!(bench.answer::<WorkResult>(Role::Dev).unwrap().summary, "Last");
}

#[tokio::test]
async fn opencode_spends_nothing_unseen_through_a_subagent() {
    let bench = Bench::new(Cli::Opencode);
    let task = json!({"prompt": "A side task", "description": "Tests", "subagent_type": "general"});
    bench.model.play([Step::Call("task", task), Step::done("Built")]);
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
    let replies = bench.model.requests().len() as u64;
    assert_eq!(bench.spent.borrow()[0].tokens, replies * TOKENS_PER_REPLY);
}

#[tokio::test]
async fn codex_is_offered_no_subagents() {
    let bench = Bench::new(Cli::Codex);
    bench.model.play([Step::done("Built")]);
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
    assert!(!bench.model.requests()[0].tools().contains(&"spawn_agent"));
}

#[tokio::test]
async fn opencode_is_stopped_when_it_spins_on_broken_replies() {
    let bench = Bench::new(Cli::Opencode);
    bench.model.play([Step::Fail(Fault::BrokenOff)]);
    let outcome = bench.run(Role::Dev, "Build the story.").await;
    assert!(matches!(outcome, Err(Failure::Overloaded(_))), "{outcome:?}");
}

/// The recipes in `docs/agents.md`.
#[tokio::test]
async fn a_sandboxed_agent_cannot_write_outside_its_worktree() {
    let claudes =
        r#"{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}"#;
    for (cli, args) in
        [(Cli::Claude, vec!["--settings".into(), claudes.into()]), (Cli::Codex, vec![])]
    {
        let mut bench = Bench::new(cli);
        bench.settings.args = args;
        bench.model.play([Step::shell("touch inside.txt ../outside.txt"), Step::done("Tried")]);
        assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
        assert!(bench.worktree.join("inside.txt").exists());
        assert!(!bench.worktree.with_file_name("outside.txt").exists());
    }
}
