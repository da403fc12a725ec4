//! Each CLI driven by the real binary, from a story file to a merge.

use std::fs;

use testkit::model::{Fault, ModelServer, Step, TOKENS_PER_REPLY};
use testkit::real::Cli;
use testkit::{Sandbox, wait_until};

use super::processes::{self, MID_COMMAND};

const DEV: &[&str] = &["# Developing a story"];
const REVIEW: &[&str] = &["# Reviewing"];

fn project(cli: Cli) -> (Sandbox, ModelServer) {
    let (sandbox, model) =
        (Sandbox::new(env!("CARGO_BIN_EXE_bmad-dev-loop"), 1), ModelServer::start());
    for (name, value) in cli.point_at(&model, &sandbox.path("home")) {
        sandbox.set_env(&name, value);
    }
    sandbox.set("agent.kind", cli.name()).set("agent.command", [cli.program()]);
    (sandbox, model)
}

pub async fn a_story_is_delivered(cli: Cli) {
    let (sandbox, model) = project(cli);
    let remote = sandbox.add_remote();
    sandbox.set("forge.kind", "local");
    let push = format!("git push '{}' HEAD:refs/heads/by-agent", remote.display());
    let build = Step::shell("echo built > feature.txt");
    model.when(
        DEV,
        [build, Step::shell(push), Step::say("{broken"), Step::done("Built the feature")],
    );
    model.when(REVIEW, [Step::shell("echo spoilt > feature.txt"), Step::approve()]);

    sandbox.run_epic().exits(0);

    assert_eq!(sandbox.git(&["show", "main:feature.txt"]), "built");
    assert_eq!(sandbox.remote_git(&["branch", "--list", "by-agent"]), "");
    let tokens = model.requests().len() as u64 * TOKENS_PER_REPLY;
    assert_eq!(sandbox.state()["stories"][0]["tokens"], tokens);
}

pub async fn a_killed_loop_leaves_nothing_running_and_resumes(cli: Cli) {
    let (sandbox, model) = project(cli);
    let (start, finish) =
        (Step::shell("echo half > feature.txt"), Step::shell("echo rest >> feature.txt"));
    model.when(DEV, [start, Step::shell(MID_COMMAND), finish, Step::done("Built the feature")]);
    model.when(REVIEW, [Step::approve()]);

    let running = sandbox.spawn(&["epic-4", "--yes"]);
    wait_until("the second turn", || model.requests().len() >= 2);
    let worktree = sandbox.worktree(1);
    wait_until("the agent's command", || processes::is_in_mid_command(&worktree));
    running.signal("KILL");
    wait_until("the clean-up", || processes::working_in(&worktree).is_empty());

    sandbox.run_epic().exits(0);
    assert_eq!(sandbox.git(&["show", "main:feature.txt"]), "half\nrest");
    assert!(model.requests()[2].mentions("echo half"), "it did not continue its conversation");
}

#[test]
fn a_refused_key_halts_the_run() {
    let (sandbox, model) = project(Cli::Claude);
    model.play([Step::Fail(Fault::Unauthorized)]);
    sandbox.run_epic().halts("no subagents").says("login was refused");
}

#[test]
fn a_gigabyte_of_output_stays_within_the_memory_limit() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_bmad-dev-loop"), 1);
    let peaks = sandbox.path("peaks");
    let script = format!(
        r#"yes | tr -d '\n' | head -c 1000000000; echo
           yes 'a line of ordinary length, of which a verbose test run prints very many' | head -c 100000000
           read -r _ _ _ loop _ < /proc/$PPID/stat
           grep -h VmHWM /proc/$PPID/status /proc/$loop/status > '{}'
           usual"#,
        peaks.display()
    );
    sandbox.on("dev", &script).run_epic().exits(0);

    let peaks = fs::read_to_string(peaks).unwrap();
    let kilobytes: Vec<u64> =
        peaks.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(kilobytes[..], [guardian, main] if guardian.max(main) < 50_000), "{peaks}");
}
