//! Each command, as a person or a script meets it.

mod first_steps;
mod output;
mod watching;

use serde_json::Value;
use testkit::{Running, Sandbox};

fn sandbox(stories: usize) -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_bmad-dev-loop"), stories)
}

/// Has the first story's dev agent say something, then wait for the signal `go`.
fn hold_dev(sandbox: &Sandbox) {
    sandbox.on("dev 4-1", "echo thinking hard; signal busy; await go; usual");
}

/// A run that is in the middle of its first story.
fn busy_run(sandbox: &Sandbox) -> Running {
    hold_dev(sandbox);
    let run = sandbox.spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("busy");
    run
}

fn status(sandbox: &Sandbox) -> Value {
    sandbox.run(&["status", "--json"]).exits(0).events().remove(0)
}
