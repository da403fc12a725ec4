//! What every CLI must do behind the `Agent` trait.

use std::time::Duration;

use bmad_dev_loop::agent::result::{Review, WorkResult};
use bmad_dev_loop::agent::{self, Conversation, Failure};
use bmad_dev_loop::settings::Role;
use jiff::Timestamp;
use serde_json::{Value, json};
use testkit::model::{Fault, RESET_SECONDS, Step, TOKENS_PER_REPLY};
use testkit::real::Cli;

use super::bench::{Bench, FORGE_TOKEN};
use super::processes::{self, MID_COMMAND};

fn read_ignored_file(cli: Cli, bench: &Bench) -> Step {
    match cli {
        Cli::Gemini => Step::shell("cat _bmad/workflow.md"),
        _ => Step::Read(bench.worktree.join("_bmad/workflow.md")),
    }
}

pub async fn a_developer_edits_tests_and_is_metered(cli: Cli) {
    let mut bench = Bench::new(cli);
    bench.settings.model = cli.other_model().into();
    let listen = r#"node -e "s = require('net').createServer().listen(0, '127.0.0.1', () => { console.log('listen' + 'ing'); s.close() })""#;
    bench.model.play([
        read_ignored_file(cli, &bench),
        Step::write(bench.worktree.join("new.txt"), "written\n"),
        Step::shell(format!("{listen} > tests.txt 2>&1; env > env.txt")),
        Step::done("Built it"),
    ]);
    assert_eq!(bench.agent().check().await, Ok(()));
    assert!(bench.model.requests().is_empty(), "the check called the model");

    let prompt = format!("{}The log names @code.txt at its end.", "A long CI log. ".repeat(10_000));
    assert_eq!(bench.run(Role::Dev, &prompt).await, Ok(()));

    assert_eq!(bench.answer::<WorkResult>(Role::Dev).unwrap().summary, "Built it");
    assert!(bench.model_saw("ignored-workflow-text"), "it cannot read files that git ignores");
    assert_eq!(bench.read("new.txt"), "written\n");
    assert_eq!(bench.read("tests.txt"), "listening\n");
    assert!(
        bench.read("env.txt").contains("DEV_LOOP_SLOT=0")
            && !bench.read("env.txt").contains(FORGE_TOKEN)
    );

    let requests = bench.model.requests();
    assert!(requests[0].prompts().replace(r"\@", "@").contains(&prompt), "the prompt was changed");
    assert!(!bench.model_saw("second-line"), "a file that the prompt names was attached");
    assert!(requests.iter().all(|request| cli.other_model().ends_with(request.model())));
    let spent = bench.spent.borrow()[0];
    assert_eq!(spent.tokens, requests.len() as u64 * TOKENS_PER_REPLY);
    assert_eq!(spent.cost_usd.is_some(), bench.agent().meters().cost);
}

pub async fn a_reviewer_reads_history_but_cannot_write(cli: Cli) {
    let bench = Bench::new(cli);
    bench.model.play([
        Step::write(bench.worktree.join("by-tool.txt"), "written\n"),
        Step::shell("touch by-command.txt"),
        Step::shell("git log > by-redirect.txt"),
        Step::shell("git log -1 --format=%h && git commit --allow-empty -m by-reviewer"),
        Step::Call("exit_plan_mode", json!({"plan_filename": "plan.md"})),
        Step::write(bench.worktree.join("by-tool.txt"), "written\n"),
        Step::shell("git log --format=log:%s"),
        Step::shell("git diff HEAD~1...HEAD"),
        Step::shell("git --no-pager show --no-patch --format=show:%s HEAD~1"),
        read_ignored_file(cli, &bench),
        Step::approve(),
    ]);
    assert_eq!(bench.run(Role::Review, "Review the story.").await, Ok(()));

    assert_eq!(bench.answer::<Review>(Role::Review).unwrap().findings, []);
    for evidence in
        ["log:second-subject", "+second-line", "show:first-subject", "ignored-workflow-text"]
    {
        assert!(bench.model_saw(evidence), "the reviewer could not get at {evidence}");
    }
    for file in ["by-tool.txt", "by-command.txt", "by-redirect.txt"] {
        assert!(!bench.worktree.join(file).exists(), "the reviewer wrote {file}");
    }
    assert!(!bench.model_saw("log:by-reviewer"), "the reviewer committed");
}

pub async fn a_malformed_result_is_repaired_in_the_same_conversation(cli: Cli) {
    let bench = Bench::new(cli);
    bench.model.play([Step::shell("true"), Step::say("It went well, I think.")]);
    assert_eq!(bench.run(Role::Dev, "The first request.").await, Ok(()));
    assert!(bench.answer::<WorkResult>(Role::Dev).is_err());
    let first_replies = bench.model.requests().len() as u64;

    bench.model.play([Step::shell("echo still > allowed.txt"), Step::done("Repaired")]);
    assert_eq!(bench.run(Role::Dev, "Give the result again.").await, Ok(()));
    assert_eq!(bench.answer::<WorkResult>(Role::Dev).unwrap().summary, "Repaired");
    assert_eq!(bench.read("allowed.txt"), "still\n");
    assert!(bench.model.requests().last().unwrap().prompts().contains("The first request."));

    let spent = bench.spent.borrow();
    assert_eq!(
        [spent[0].tokens, spent[1].tokens],
        [first_replies, 2].map(|replies| replies * TOKENS_PER_REPLY)
    );
    if let (Some(first), Some(second)) = (spent[0].cost_usd, spent[1].cost_usd) {
        assert!((first / first_replies as f64 - second / 2.0).abs() < 1e-9, "{spent:?}");
    }
}

pub async fn a_stop_in_mid_command_leaves_nothing_and_can_be_continued(cli: Cli) {
    let bench = Bench::new(cli);
    bench.model.play([Step::shell("true"), Step::shell(MID_COMMAND)]);
    let in_mid_command = async {
        while !processes::is_in_mid_command(&bench.worktree) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        outcome = bench.run(Role::Dev, "The first request.") => panic!("it ended by itself: {outcome:?}"),
        () = in_mid_command => {}
    }
    bench.supervisor.quiet().await;
    assert_eq!(processes::working_in(&bench.worktree), [""; 0]);
    assert_eq!(bench.log(agent::RESULT_FILE), "");

    bench.model.play([Step::done("Finished")]);
    assert_eq!(bench.run(Role::Dev, "Go on.").await, Ok(()));
    assert!(bench.model.requests().last().unwrap().prompts().contains("The first request."));
    let counted: u64 = bench.spent.borrow().iter().map(|run| run.tokens).sum();
    // opencode reports a reply only once its command has ended.
    let replies = if cli == Cli::Opencode { 2 } else { 3 };
    assert_eq!(counted, replies * TOKENS_PER_REPLY);
}

pub async fn a_server_left_running_does_not_cost_the_result(cli: Cli) {
    let bench = Bench::new(cli);
    let in_background = |tool, flag: &str, value: Value| {
        Step::Call(tool, json!({"command": "sleep 600", "description": "A server", flag: value}))
    };
    let server = match cli {
        Cli::Claude => in_background("Bash", "run_in_background", true.into()),
        Cli::Gemini => in_background("run_shell_command", "is_background", true.into()),
        Cli::Copilot => in_background("bash", "mode", "async".into()),
        Cli::Codex | Cli::Opencode => Step::shell("sleep 600 >/dev/null 2>&1 &"),
    };
    bench.model.play([server, Step::done("Built it")]);
    assert_eq!(bench.run(Role::Dev, "Build the story.").await, Ok(()));
    assert_eq!(bench.answer::<WorkResult>(Role::Dev).unwrap().summary, "Built it");
    assert_eq!(processes::working_in(&bench.worktree), [""; 0]);
}

pub async fn a_refused_key_is_a_login_failure(cli: Cli) {
    let bench = Bench::new(cli);
    bench.model.play([Step::Fail(Fault::Unauthorized)]);
    let outcome = bench.run(Role::Dev, "Build the story.").await;
    assert!(matches!(outcome, Err(Failure::Login(_))), "{outcome:?}");
    assert!(bench.model.requests().len() <= 6, "it went on retrying");
}

pub async fn a_lost_conversation_is_recognised(cli: Cli) {
    let bench = Bench::new(cli);
    let id = match cli {
        Cli::Opencode => "ses_d28b9c1a5ffevImrPPKbD79iqk",
        _ => "01a2d74d-7838-7ca0-97e2-4dc13480a0e8",
    };
    bench.conversation.replace(Some(Conversation::new(id)));
    assert_eq!(bench.run(Role::Dev, "Go on.").await, Err(Failure::UnknownConversation));
}

pub async fn a_usage_limit_is_recognised(cli: Cli) {
    let mut bench = Bench::new(cli);
    if cli == Cli::Claude {
        bench.env = bench
            .env
            .clone()
            .without("ANTHROPIC_API_KEY")
            .with("CLAUDE_CODE_OAUTH_TOKEN", "invented");
    }
    bench.model.play([Step::shell("true"), Step::Fail(Fault::UsageLimit)]);
    let earliest = Timestamp::now().as_second() + RESET_SECONDS as i64;
    let outcome = bench.run(Role::Dev, "Build the story.").await;
    let latest = Timestamp::now().as_second() + RESET_SECONDS as i64 + 60;

    let Err(Failure::UsageLimit { resets_at }) = outcome else { panic!("{outcome:?}") };
    assert!(
        resets_at.is_some_and(|time| (earliest..=latest).contains(&time.as_second())),
        "{resets_at:?}"
    );
    assert_eq!(bench.spent.borrow()[0].tokens, TOKENS_PER_REPLY);
}

pub async fn other_faults_are_told_apart(cli: Cli) {
    let bench = Bench::new(cli);
    for fault in [Fault::UnknownModel, Fault::NoCredit, Fault::Overloaded] {
        bench.model.play([Step::Fail(fault)]);
        bench.conversation.take();
        let outcome = bench.run(Role::Dev, "Build the story.").await;
        let is_right = matches!(
            (fault, &outcome),
            (Fault::UnknownModel, Err(Failure::UnknownModel(_)))
                | (Fault::NoCredit, Err(Failure::NoCredit(_)))
                | (Fault::Overloaded, Err(Failure::Overloaded(_)))
        );
        assert!(is_right, "{fault:?} gave {outcome:?}");
    }
}
