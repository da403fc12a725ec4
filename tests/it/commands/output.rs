//! A run's output and signals: pipes that close or stall, JSON, colour, Ctrl-C and `nohup`.

use std::io::{self, Read};
use std::process::Stdio;

use testkit::{Running, wait_until};
use tokio::signal::unix::{SignalKind, signal};

use super::{busy_run, hold_dev, sandbox, status};

#[test]
fn piped_output_is_plain_stamped_lines() {
    let sandbox = sandbox(1);
    sandbox.on("dev", r"echo x >code; finish 'Made \u001b[31mred\u001b]0;title\u0007\n::error::x'");
    let output = sandbox.run_epic().exits(0).says("Made red ::error::x").text();
    assert!(!output.contains(['\x1b', '\x07']) && !output.contains("\n::error"), "{output}");
    let merged = output.lines().find(|line| line.contains("4-1 merged")).unwrap();
    merged.split(' ').next().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn json_is_one_event_a_line_from_the_plan_to_the_halt() {
    let sandbox = sandbox(1);
    sandbox.on("dev", "blocked 'No database'");
    let outcome = sandbox.run(&["epic-4", "--yes", "--json"]).exits(1);
    let events = outcome.events();
    assert_eq!(events[0]["event"], "planned");
    let halt = events.last().unwrap();
    assert_eq!((&halt["event"], &halt["status"]), (&"halted".into(), &"blocked".into()));
    assert!(outcome.stderr.starts_with("blocked: story dev failed: 4-1"), "{}", outcome.stderr);
}

#[test]
fn a_closed_pipe_does_not_harm_the_run() {
    let sandbox = sandbox(2);
    for args in [&["epic-4", "--yes"][..], &["status"], &["logs"], &["report", "--html"]] {
        let (_, closed) = io::pipe().unwrap();
        let mut command = sandbox.command(args);
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        assert!(command.status().unwrap().success(), "{args:?}");
    }
    assert_eq!(sandbox.state()["summary"]["total_prs_merged"], 2);
}

#[test]
fn a_stalled_reader_holds_nothing_up_and_misses_nothing() {
    let sandbox = sandbox(1);
    // The plan alone is then more than any pipe holds.
    sandbox.set("workflow.ci_command", format!("true # {}", "x".repeat(100_000)));
    let mut command = sandbox.command(&["epic-4", "--yes", "--json"]);
    let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the run to finish", || status(&sandbox)["status"] == "done");

    let mut output = String::new();
    run.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    assert!(run.wait().unwrap().success());
    assert!(output.lines().last().unwrap().starts_with(r#"{"event":"halted""#));
}

#[test]
fn a_second_ctrl_c_exits_without_waiting_for_the_agent() {
    let sandbox = sandbox(1);
    sandbox.on("dev", "trap 'signal asked' TERM; signal busy; await go");
    let run = sandbox.spawn(&["epic-4", "--yes"]);
    sandbox.await_signal("busy");
    run.signal("INT");
    sandbox.await_signal("asked");
    run.signal("INT");
    let outcome = run.wait();
    sandbox.signal("go");
    assert!(!outcome.exits(130).text().contains("blocked: interrupted"));
}

#[tokio::test]
async fn a_hang_up_interrupts_the_run() {
    // Had the tests been started under nohup, the loop would inherit that; a handler is not passed on.
    let _handler = signal(SignalKind::hangup()).unwrap();
    let sandbox = sandbox(1);
    let run = busy_run(&sandbox);
    run.signal("HUP");
    run.wait().exits(129).says("blocked: interrupted");
}

#[test]
fn a_hang_up_stays_ignored_under_nohup() {
    let sandbox = sandbox(1);
    hold_dev(&sandbox);
    let mut nohup = sandbox.program("sh", &sandbox.project);
    nohup.args([
        "-c",
        r#"trap '' HUP; exec "$0" epic-4 --yes"#,
        env!("CARGO_BIN_EXE_bmad-dev-loop"),
    ]);
    let run = Running::start(nohup);
    sandbox.await_signal("busy");
    run.signal("HUP");
    sandbox.signal("go");
    run.wait().exits(0);
}
