//! What is the same for every kind of agent, and the `command` kind.

use std::fs;
use std::time::Duration;

use bmad_dev_loop::agent::{Failure, PROMPT_FILE, RESULT_FILE, TRANSCRIPT_FILE};
use bmad_dev_loop::settings::{AgentKind, Role};
use serde_json::json;

use super::{StandIn, TOKEN};

const ANSWER: &str = r#"{"status":"done","summary":"Built it"}"#;

fn command(script: &str) -> StandIn {
    StandIn::new(AgentKind::Command, script)
}

/// Lets a paused clock run once the agent has made a file called `ready`.
async fn run_with_a_fast_clock(agent: &StandIn) -> Result<(), Failure> {
    let hurry = async {
        loop {
            let is_ready = agent.read("ready").is_some();
            tokio::time::advance(Duration::from_secs(is_ready.into())).await;
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    tokio::select! { outcome = agent.run(Role::Dev, "Build it.") => outcome, never = hurry => never }
}

#[tokio::test]
async fn a_command_gets_its_prompt_and_variables_but_no_forge_token() {
    let script = format!(
        r#"cat > input; env > env; echo "$@" > args; echo '{ANSWER}' > "$DEV_LOOP_RESULT""#
    );
    let mut agent = command(&script);
    agent.settings.model = "small".into();
    agent.settings.args = vec!["--fast".into()];
    agent.env = agent.env.with("COPILOT_GITHUB_TOKEN", "only-for-copilot").with("GIT_DIR", "x");
    assert_eq!(agent.run(Role::CiFix, "Fix it.").await, Ok(()));

    let (input, env) = (agent.read("input").unwrap(), agent.read("env").unwrap());
    assert!(input.starts_with("Fix it.\n") && input.contains(r#""cause""#), "{input}");
    assert_eq!(agent.read(PROMPT_FILE).unwrap(), input);
    assert_eq!(agent.read("args").unwrap(), "--fast\n");
    for variable in
        ["ROLE=ci-fix", "STORY=4-1", "STORY_FILE=stories/4-1.md", "MODEL=small", "SLOT=2"]
    {
        assert!(env.contains(&format!("DEV_LOOP_{variable}\n")), "{env}");
    }
    assert!(!env.contains("TOKEN") && !env.contains("GIT_DIR"), "{env}");
    assert_eq!(agent.read(RESULT_FILE).unwrap().trim(), ANSWER);
}

#[tokio::test]
async fn a_failed_command_is_quoted_and_its_answer_dropped() {
    let agent =
        command(&format!(r#"echo '{ANSWER}' > "$DEV_LOOP_RESULT"; echo no luck >&2; exit 3"#));
    let outcome = agent.run(Role::Dev, "Build it.").await;
    assert_eq!(outcome, Err(Failure::Other("the agent exited with code 3: no luck".into())));
    assert_eq!(agent.read(RESULT_FILE), None);
}

#[tokio::test]
async fn an_earlier_answer_is_never_taken_for_this_one() {
    let agent = command("true");
    fs::write(agent.dir.path().join(RESULT_FILE), ANSWER).unwrap();
    assert_eq!(agent.run(Role::Dev, "Build it.").await, Ok(()));
    assert_eq!(agent.read(RESULT_FILE), None);
}

#[tokio::test]
async fn a_later_answer_replaces_an_earlier_one() {
    let [first, last] = ["Nothing yet", ANSWER]
        .map(|text| json!({"type": "result", "is_error": false, "result": text}));
    let agent = StandIn::new(AgentKind::Claude, &format!("printf '%s\\n' '{first}' '{last}'"));
    assert_eq!(agent.run(Role::Dev, "Build it.").await, Ok(()));
    assert_eq!(agent.read(RESULT_FILE).unwrap(), ANSWER);
}

#[tokio::test]
async fn a_missing_program_fails_the_check() {
    let mut agent = command("");
    agent.settings.command = vec!["no-such-agent".into()];
    assert!(
        agent.agent().check().await.unwrap_err().cause.contains("`no-such-agent` was not found")
    );
}

#[tokio::test]
async fn secrets_and_escapes_reach_no_log_prompt_or_report() {
    let agent = command(&format!(
        r#"printf '\033[31m{TOKEN}\n-----BEGIN %s KEY-----\nc2hvcnQ\n' PRIVATE
           echo '{{"summary": "{TOKEN}"}}' > "$DEV_LOOP_RESULT""#
    ));
    assert_eq!(agent.run(Role::Dev, &format!("The log says {TOKEN}.")).await, Ok(()));
    let files = [PROMPT_FILE, TRANSCRIPT_FILE, RESULT_FILE].map(|name| agent.read(name).unwrap());
    for text in files.into_iter().chain([format!("{:?}", agent.progress.borrow())]) {
        assert!(text.contains("[redacted]"), "{text}");
        assert!([TOKEN, "[31m", "c2hvcnQ"].iter().all(|leak| !text.contains(leak)), "{text}");
    }
}

#[tokio::test]
async fn a_flood_of_output_leaves_a_bounded_transcript_with_both_ends() {
    let agent = command(
        "echo first; head -c 40000000 /dev/zero; echo; yes a line | head -n 200000; echo last",
    );
    assert_eq!(agent.run(Role::Dev, "Build it.").await, Ok(()));
    let transcript = agent.read(TRANSCRIPT_FILE).unwrap();
    assert!(transcript.contains("\nfirst\n") && transcript.ends_with("\nlast\n"));
    assert!(transcript.contains(" bytes left out]\na line\n") && transcript.len() < 1 << 20);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_answers_and_never_exits_keeps_its_answer() {
    let result = json!({"type": "result", "is_error": false, "result": ANSWER});
    let wait_for_answer = format!("until [ -e {RESULT_FILE} ]; do sleep 0.01; done");
    for (kind, answer) in [
        (AgentKind::Command, format!(r#"printf %s '{ANSWER}' > "$DEV_LOOP_RESULT""#)),
        (AgentKind::Claude, format!("printf '%s\\n' '{result}'; {wait_for_answer}")),
    ] {
        let agent = StandIn::new(kind, &format!("{answer}; : > ready; sleep 600"));
        let began = tokio::time::Instant::now();
        assert_eq!(run_with_a_fast_clock(&agent).await, Ok(()));
        assert_eq!(agent.read(RESULT_FILE).unwrap(), ANSWER);
        assert!(began.elapsed() < Duration::from_mins(20), "it took the idle timeout to end it");
    }
}

#[tokio::test(start_paused = true)]
async fn silence_and_overrun_are_failures_of_their_own() {
    let limit = Duration::from_secs(30);
    let [mut silent, mut slow] = [(); 2].map(|()| command(": > ready; sleep 600"));
    silent.settings.idle_timeout = limit;
    slow.settings.timeout = limit;
    assert_eq!(run_with_a_fast_clock(&silent).await, Err(Failure::Idle(limit)));
    assert_eq!(run_with_a_fast_clock(&slow).await, Err(Failure::TimedOut(limit)));
}

#[tokio::test]
async fn what_an_agent_reads_or_says_is_never_taken_for_an_error() {
    let bait = "401 usage limit, try again in 5 hours: credit balance is too low";
    let events = [
        (
            AgentKind::Claude,
            json!({"type": "assistant", "message": {"content": [{"type": "text", "text": bait}]}}),
        ),
        (
            AgentKind::Codex,
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": bait}}),
        ),
        (AgentKind::Opencode, json!({"type": "text", "part": {"text": bait}})),
        (AgentKind::Gemini, json!({"type": "tool_result", "error": {"message": bait}})),
        (AgentKind::Copilot, json!({"type": "assistant.message", "data": {"content": bait}})),
        (AgentKind::Command, json!(bait)),
    ];
    for (kind, event) in events {
        let agent = StandIn::new(kind, &format!("echo '{event}'; echo '{bait}' >&2; exit 1"));
        let outcome = agent.run(Role::Dev, "Build it.").await;
        assert!(matches!(outcome, Err(Failure::Other(_))), "{kind}: {outcome:?}");
    }
}
