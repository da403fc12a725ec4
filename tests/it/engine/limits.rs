//! Usage limits, overload and budgets, with a script that speaks Claude Code's event stream.

use super::*;

const FAKE_CLAUDE: &str = r#"
[ "$1" = auth ] && { echo '{"loggedIn": true}'; exit 0; }
kit=$(dirname "$0")/../kit
cat >/dev/null
echo "$*" | tr '\n' ' ' >>"$kit/claude-calls"; echo >>"$kit/claude-calls"
n=$(wc -l <"$kit/claude-calls" | tr -d ' ')
echo '{"type": "system", "subtype": "init", "session_id": "talk-'"$n"'"}'
if [ -f "$kit/claude-fault-$n" ]; then cat "$kit/claude-fault-$n"; exit 1; fi
case $* in
*findings*) answer='{"summary": "Fine.", "findings": []}' ;;
*) echo "$n" >>code.txt; answer='{"status": "done", "summary": "Done.", "warnings": [], "cause": "x", "fix": "y"}' ;;
esac
echo '{"type": "result", "subtype": "success", "is_error": false, "session_id": "talk-'"$n"'", "total_cost_usd": 1,
 "modelUsage": {"m": {"inputTokens": 900, "outputTokens": 100}}, "structured_output": '"$answer}" | tr -d '\n'; echo
"#;

fn with_claude(stories: usize) -> Sandbox {
    let sandbox = local(stories);
    sandbox
        .unset("agent.kind")
        .unset("agent.command")
        .write_script(sandbox.path("bin/claude"), FAKE_CLAUDE);
    sandbox
}

fn fail_call(sandbox: &Sandbox, call: usize, error: &str, status: u16, before: &str) {
    let events = [
        serde_json::json!({"type": "assistant", "error": error, "api_error_status": status, "message": {"content": []}}),
        serde_json::json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": status, "result": error}),
    ];
    sandbox.write(
        sandbox.path(&format!("kit/claude-fault-{call}")),
        format!("{before}{}\n{}\n", events[0], events[1]),
    );
}

fn hit_usage_limit(sandbox: &Sandbox, call: usize, seconds: i64) -> i64 {
    let resets_at = jiff::Timestamp::now().as_second() + seconds;
    let event = serde_json::json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}});
    fail_call(sandbox, call, "rate_limit", 429, &format!("{event}\n"));
    resets_at
}

fn claude_calls(sandbox: &Sandbox) -> Vec<String> {
    sandbox.read(sandbox.path("kit/claude-calls")).lines().map(str::to_owned).collect()
}

fn continues(call: &str) -> Option<&str> {
    call.split([' ', '=']).skip_while(|word| *word != "--resume").nth(1)
}

#[test]
fn a_usage_limit_is_waited_out_and_the_conversation_goes_on() {
    let sandbox = with_claude(1);
    hit_usage_limit(&sandbox, 1, 2);
    sandbox.run_epic().exits(0);
    assert_eq!(
        claude_calls(&sandbox).iter().map(|call| continues(call)).collect::<Vec<_>>(),
        [None, Some("talk-1"), None]
    );
}

#[test]
fn a_usage_limit_is_announced_and_survives_a_restart() {
    let sandbox = with_claude(1);
    let resets_at = jiff::Timestamp::from_second(hit_usage_limit(&sandbox, 1, 7200)).unwrap();
    sandbox
        .set("workflow.notify_command", "cat >../news.part; mv ../news.part ../kit/signals/news");
    for _ in 0..2 {
        let running = sandbox.spawn(&["epic-4", "--yes"]);
        sandbox.await_signal("news");
        running.signal("KILL");
        running.wait();
        assert!(sandbox.read(sandbox.signal_file("news")).contains(&resets_at.to_string()));
        std::fs::remove_file(sandbox.signal_file("news")).unwrap();
    }
    assert_eq!(claude_calls(&sandbox).len(), 1);

    // The limit is Claude's, so another agent need not wait for it.
    let kit = sandbox.path("kit");
    sandbox.set("agent.command", ["sh".into(), kit.join("agent.sh"), kit]).run(&[]).exits(0);
}

#[test]
fn overload_is_retried() {
    let sandbox = with_claude(1);
    (1..=2).for_each(|call| fail_call(&sandbox, call, "server_error", 529, ""));
    sandbox.run_epic().exits(0);
    assert_eq!(claude_calls(&sandbox).len(), 4);
}

#[test]
fn a_bad_login_no_credit_or_an_unknown_model_halts_at_once() {
    for (error, status) in
        [("authentication_failed", 401), ("billing_error", 400), ("model_not_found", 404)]
    {
        let sandbox = with_claude(1);
        fail_call(&sandbox, 1, error, status, "");
        sandbox
            .set("workflow.on_complete", "Wave goodbye")
            .run_epic()
            .halts("no subagents")
            .says("Wave goodbye");
        assert_eq!(claude_calls(&sandbox).len(), 1);
    }
}

#[test]
fn caps_count_across_resumes_and_waste_nothing() {
    for (cap, unit) in [("workflow.max_cost_usd", 1), ("workflow.max_tokens", 1000)] {
        let sandbox = with_claude(2);
        sandbox.set(cap, 3 * unit).run_epic().halts("budget reached");
        sandbox.run(&[]).halts("budget reached");
        assert_eq!(claude_calls(&sandbox).len(), 3);
        sandbox.set(cap, 9 * unit).run(&[]).exits(0);
        let summary = &sandbox.state()["summary"];
        assert_eq!(
            (summary["total_tokens"].as_u64(), summary["total_cost_usd"].as_f64()),
            (Some(4000), Some(4.0))
        );
    }
}

#[test]
fn stories_in_flight_share_what_is_left_of_the_cap() {
    let sandbox = with_claude(1);
    let stopped = serde_json::json!({
        "type": "result", "subtype": "error_max_budget_usd", "is_error": true,
        "total_cost_usd": 4, "modelUsage": {"m": {"inputTokens": 1}},
    });
    sandbox.write(sandbox.path("kit/claude-fault-1"), stopped.to_string());
    sandbox.set("workflow.max_cost_usd", 8).set("workflow.jobs", 2).run_epic().exits(0);
    let calls = claude_calls(&sandbox);
    assert!(calls[0].contains("--max-budget-usd=4 "), "{}", calls[0]);
    assert!(calls[1].contains("--max-budget-usd=2 ") && continues(&calls[1]).is_some());
}

#[test]
fn a_cost_cap_that_turns_out_to_be_unreported_halts() {
    let sandbox = with_claude(1);
    let unpriced = FAKE_CLAUDE.replace(r#""total_cost_usd": 1,"#, "");
    sandbox.write_script(sandbox.path("bin/claude"), &unpriced);
    sandbox.set("workflow.max_cost_usd", 8).run_epic().halts("budget reached").says("no cost");
    sandbox.unset("workflow.max_cost_usd").run(&[]).exits(0);
    assert_eq!(claude_calls(&sandbox).len(), 2);
}

#[test]
fn a_conversation_that_the_provider_rejects_is_given_up() {
    let sandbox = with_claude(1);
    (1..=2).for_each(|call| fail_call(&sandbox, call, "invalid_request", 400, ""));
    sandbox.run_epic().halts("story dev failed");
    sandbox.run(&[]).exits(0);
    assert_eq!(
        claude_calls(&sandbox).iter().map(|call| continues(call)).collect::<Vec<_>>(),
        [None, Some("talk-1"), None, None]
    );
}

#[test]
fn fix_agents_continue_the_devs_conversation_and_reviewers_start_fresh() {
    let sandbox = with_claude(1);
    sandbox.set("workflow.ci_command", "grep 3 code.txt").run_epic().exits(0);
    assert_eq!(
        claude_calls(&sandbox).iter().map(|call| continues(call)).collect::<Vec<_>>(),
        [None, None, Some("talk-1"), None]
    );
}
