//! Replays what the real CLIs printed, with the exit code that each gave.

use bmad_dev_loop::agent::{Failure, RESULT_FILE};
use bmad_dev_loop::settings::{AgentKind, Role};

use super::StandIn;

/// Each case is a capture, its exit code, and how the verdict on it starts.
async fn replay(kind: AgentKind, cases: &[(&str, i32, &str)]) {
    for (capture, exit, expected) in cases {
        let mut agent = StandIn::new(kind, &format!(r#"cat "$CAPTURE"; exit {exit}"#));
        let file = format!("{}/tests/captures/{kind}/{capture}.jsonl", env!("CARGO_MANIFEST_DIR"));
        assert!(std::fs::exists(&file).unwrap(), "{file}");
        agent.env = agent.env.with("CAPTURE", file);
        let outcome = agent.run(Role::Dev, "Build it.").await;
        let (answer, spent) = (agent.read(RESULT_FILE), agent.spent());
        assert!(outcome.is_ok() || answer.is_none(), "{capture} failed and left an answer");
        let verdict = match outcome {
            Ok(()) => {
                let cost = spent.cost_usd.map_or("no cost".into(), |cost| format!("${cost:.4}"));
                format!(
                    "{}, {} tokens, {cost}",
                    answer.as_deref().unwrap_or("no answer"),
                    spent.tokens
                )
            }
            Err(Failure::UsageLimit { resets_at: Some(time) }) => {
                format!("UsageLimit until {time}")
            }
            Err(failure) => format!("{failure:?}"),
        };
        assert!(verdict.starts_with(expected), "{kind} {capture}: {verdict}");
    }
}

#[tokio::test]
async fn claude() {
    let cases = [
        ("success", 0, "Done., 3150 tokens, $0.0127"),
        ("permission_denied", 0, "Done., 6300 tokens, $0.0254"),
        ("structured_ok", 0, r#"{"verdict":"pass"}, 1050 tokens"#),
        ("structured_missing", 0, "Done., 2100 tokens"),
        ("structured_invalid", 1, "no answer, 5250 tokens"),
        ("not_logged_in", 1, "Login"),
        ("auth_401", 1, "Login"),
        ("billing", 1, "NoCredit"),
        ("rate_limit_429", 1, "Overloaded"),
        ("overloaded_529", 1, "Overloaded"),
        ("usage_limit", 1, "UsageLimit until 2027-01-02T18:43:09Z"),
        ("unknown_model", 1, "UnknownModel"),
        ("context_overflow", 1, "ContextOverflow"),
        ("budget", 1, "OverBudget"),
        ("max_turns", 1, "Other"),
        ("sigint", 0, "Other"),
    ];
    replay(AgentKind::Claude, &cases).await;
}

#[tokio::test]
async fn codex() {
    let cases = [
        ("success", 0, "Done., 3150 tokens, no cost"),
        ("sandbox_denied", 0, "Done., 6300 tokens"),
        ("recovered_429", 0, "Done., 1050 tokens"),
        ("structured_ok", 0, r#"{"verdict":"pass"}"#),
        ("auth_401", 1, "Login"),
        ("rate_limit_429", 1, "Overloaded"),
        ("overloaded_503", 1, "Overloaded"),
        ("usage_limit", 1, "UsageLimit until"),
        ("usage_limit_weekly", 1, "UsageLimit until 2027-01-0"),
        ("unknown_model", 1, "UnknownModel"),
        ("context_overflow", 1, "ContextOverflow"),
    ];
    replay(AgentKind::Codex, &cases).await;
}

#[tokio::test]
async fn opencode() {
    let cases = [
        ("success", 0, "Done., 3150 tokens, $0.009"),
        ("recovered_overflow", 1, "Done., 3150 tokens"),
        ("permission_stop", 0, "Other"),
        ("auth_401", 1, "Login"),
        ("rate_limit_429", 1, "Overloaded"),
        ("usage_limit", 1, "UsageLimit until 2027-01-02T18:42:16Z"),
        ("unknown_model", 1, "Other"),
    ];
    replay(AgentKind::Opencode, &cases).await;
}

#[tokio::test]
async fn gemini() {
    let cases = [
        ("success", 0, "Done., 3150 tokens, no cost"),
        ("auth_401", 145, "Login"),
        ("rate_limit_429", 173, "Overloaded"),
        ("cut_stream", 0, "Overloaded"),
        ("usage_limit", 173, "UsageLimit until"),
        ("context_overflow", 144, "ContextOverflow"),
    ];
    replay(AgentKind::Gemini, &cases).await;
}

#[tokio::test]
async fn copilot() {
    let cases = [
        ("success", 0, "Done."),
        ("permission_denied", 0, "Done."),
        ("auth_401", 1, "Login"),
        ("rate_limit_429", 1, "Overloaded"),
        ("sigterm", 0, "Other"),
    ];
    replay(AgentKind::Copilot, &cases).await;
}
