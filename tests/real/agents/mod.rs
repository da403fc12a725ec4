//! One conformance suite, run against each real agent CLI and a scripted model.

mod bench;
mod conformance;
mod delivery;
mod particular;
mod processes;

/// Makes each case a test for each CLI, such as `agents::codex::a_refused_key_is_a_login_failure`.
macro_rules! for_every_cli {
    ($($module:ident::$case:ident),+ $(,)?) => {
        for_every_cli!(@one claude Claude $($module $case)+);
        for_every_cli!(@one codex Codex $($module $case)+);
        for_every_cli!(@one opencode Opencode $($module $case)+);
        for_every_cli!(@one gemini Gemini $($module $case)+);
        for_every_cli!(@one copilot Copilot $($module $case)+);
    };
    (@one $name:ident $cli:ident $($module:ident $case:ident)+) => {
        mod $name {
            $(#[tokio::test]
            async fn $case() {
                super::$module::$case(testkit::real::Cli::$cli).await;
            })+
        }
    };
}

for_every_cli!(
    conformance::a_developer_edits_tests_and_is_metered,
    conformance::a_reviewer_reads_history_but_cannot_write,
    conformance::a_malformed_result_is_repaired_in_the_same_conversation,
    conformance::a_stop_in_mid_command_leaves_nothing_and_can_be_continued,
    conformance::a_server_left_running_does_not_cost_the_result,
    conformance::a_refused_key_is_a_login_failure,
    conformance::a_lost_conversation_is_recognised,
    conformance::a_usage_limit_is_recognised,
    conformance::other_faults_are_told_apart,
    delivery::a_story_is_delivered,
    delivery::a_killed_loop_leaves_nothing_running_and_resumes,
);
