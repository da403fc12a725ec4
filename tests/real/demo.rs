//! `demo --agent claude`, with the real CLI and a scripted model.

use serde_json::json;
use testkit::Sandbox;
use testkit::model::{ModelServer, Step};
use testkit::real::Cli;

#[test]
fn the_demo_runs_on_a_real_agent() {
    let model = ModelServer::start();
    let done = json!({"status": "done", "summary": "Wrote a note."});
    for story in ["1-1-add-tasks.md", "1-2-finish-tasks.md", "1-3-search-tasks.md"] {
        let steps = [Step::shell("echo work >>notes.txt"), Step::Answer(done.clone())];
        model.when(&["# Developing a story", story], steps);
    }
    model.when(&["# Reviewing"], [Step::Answer(json!({"summary": "Fine.", "findings": []}))]);

    let sandbox = Sandbox::empty(env!("CARGO_BIN_EXE_bmad-dev-loop"));
    for (name, value) in Cli::Claude.point_at(&model, &sandbox.path("home")) {
        sandbox.set_env(&name, value);
    }
    let claude = Cli::Claude.program();
    let path = format!("{}:{}", claude.parent().unwrap().display(), sandbox.env()["PATH"]);
    let demo = sandbox.set_env("PATH", path).run(&["demo", "--agent", "claude"]).exits(0);
    demo.says("A real agent (claude)").says("done: 3 stories merged").says("k tokens, $");
}
