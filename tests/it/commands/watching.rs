//! From another terminal: `status`, `logs`, `stop`, `skip`, `report` and `--detach`.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use testkit::github::Job;
use testkit::{Sandbox, wait_until};

use super::{busy_run, hold_dev, sandbox, status};

/// All that a command prints, when the run is let go after the command's first line.
fn across_the_run(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut child = sandbox.command(args).stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    output.read_line(&mut text).unwrap();
    sandbox.signal("go");
    output.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    text
}

#[test]
fn status_tells_a_running_loop_from_a_dead_one() {
    let sandbox = sandbox(2);
    sandbox.run(&["status"]).exits(0).says("no run yet");
    let run = busy_run(&sandbox);
    assert_eq!(status(&sandbox)["process"]["pid"], run.pid());
    wait_until("the agent's words", || sandbox.run(&["status"]).stdout.contains("thinking hard"));

    run.signal("KILL");
    run.wait();
    let dead = status(&sandbox);
    assert_eq!((&dead["running"], &dead["dead"]), (&false.into(), &true.into()));
    sandbox.run(&["status"]).exits(0).says("the loop died in mid-run");
    sandbox.run(&["report"]).exits(0).says("The loop died");
    sandbox.run(&["stop"]).exits(0).says("not running");
}

#[test]
fn status_shows_each_check_and_why_a_story_waits() {
    let sandbox = sandbox(1);
    let github = sandbox.github();
    github.configure(|repo| repo.approvals = 1);
    github.ci(|_| vec![Job::passing("lint"), Job::passing("test")]);
    sandbox.set("workflow.approval_timeout_minutes", 60);
    let run = sandbox.spawn(&["epic-4", "--yes", "--jobs", "2"]);
    wait_until("the wait", || status(&sandbox)["live"]["4-1"]["waiting"]["until"].is_string());
    sandbox.run(&["status"]).says("waiting until").says("approv").says("✓ lint ✓ test");

    run.signal("KILL");
    run.wait();
    let dead = sandbox.run(&["status"]).says("`bmad-dev-loop --jobs 2` resumes it");
    assert!(!dead.stdout.contains("waiting"), "{}", dead.stdout);
}

#[test]
fn status_watches_until_the_loop_ends() {
    let sandbox = sandbox(1);
    let _run = busy_run(&sandbox);
    let lines = across_the_run(&sandbox, &["status", "--watch", "--json"]);
    assert!(lines.starts_with(r#"{"running":true"#), "{lines}");
    let last: serde_json::Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!((&last["running"], &last["status"]), (&false.into(), &"done".into()));
}

#[test]
fn a_piped_watch_is_plain_text() {
    let sandbox = sandbox(1);
    let _run = busy_run(&sandbox);
    let text = across_the_run(&sandbox, &["status", "--watch"]);
    assert!(
        text.contains("running: ") && text.contains("done: ") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn logs_follow_the_run_and_keep_the_exact_prompt() {
    let sandbox = sandbox(2);
    sandbox.on("review 4-2", r"printf 'all \033[2Jclear\n'; usual");
    let _run = busy_run(&sandbox);
    let log = across_the_run(&sandbox, &["logs", "--follow"]);
    assert_eq!(log.matches("thinking hard").count(), 1, "{log}");
    assert!(log.contains("4-1 02-review") && log.contains("all clear"), "{log}");

    let prompt = sandbox.run(&["logs", "4-2-STORY-2", "--step", "review", "--prompt"]).exits(0);
    assert!(prompt.stdout.contains(sandbox.prompt("review 4-2 1").trim()));
    assert!(!prompt.stdout.contains("01-dev"));
    sandbox.run(&["logs", "4.2", "--step", "9"]).exits(2).says("its steps are 01-dev, 02-review");
    sandbox.run(&["logs", "../.."]).exits(2).says("has no logs");
}

#[test]
fn stop_ends_the_run_at_once_even_with_broken_settings() {
    let sandbox = sandbox(2);
    let run = busy_run(&sandbox);
    sandbox.write("_bmad/custom/bmad-dev-loop.toml", "[broken");
    sandbox.run(&["stop"]).exits(0).says("stopped");
    assert_eq!(status(&sandbox)["blocking_condition"], "stopped");
    run.wait().halts("blocked: stopped");
}

#[test]
fn stop_can_wait_for_the_current_story() {
    let sandbox = sandbox(2);
    let run = busy_run(&sandbox);
    sandbox.run(&["stop", "--after-story"]).exits(0);
    sandbox.run(&["status"]).exits(0).says("stopping after the current story");
    sandbox.signal("go");
    run.wait().halts("blocked: stopped");
    assert_eq!(sandbox.calls(), ["dev 4-1", "review 4-1"]);
}

#[test]
fn the_morning_after_shows_the_halt_and_the_ways_on() {
    let sandbox = sandbox(2);
    sandbox.on("review 4-1", "finding high 'Loses data'");
    let project = sandbox.project.to_str().unwrap();
    let halted = sandbox.run(&["-C", project, "epic-4", "--yes", "--jobs", "1"]);
    halted.halts("review failed").says(&format!("`bmad-dev-loop -C '{project}' --jobs 1`"));
    for view in [&["status"][..], &["report"], &["report", "--html"]] {
        let shown = sandbox.run(view).exits(0).says("review failed for story 4-1");
        shown.says("Loses data").says("then run").says("4-1-story-1");
    }

    let skipped = sandbox.run(&["skip", "4-1"]).exits(0).says("branch story/4-1-story-1");
    skipped.says("warning: 4-2 depended on it");
    sandbox.run(&[]).exits(0).says("set aside: 4-1");
    sandbox.run(&["report"]).exits(0).says("| 4-1 story-1 | set aside |").says("Earlier stops");
}

#[test]
fn a_detached_run_reports_refusals_and_outlives_its_starter() {
    let sandbox = sandbox(1);
    hold_dev(&sandbox);
    sandbox.run(&["epic-4", "--detach"]).exits(2).says("Plan: 1 story").says("add --yes");
    sandbox.run(&["epic-9", "--detach", "--yes"]).halts("blocked: ");

    sandbox.run(&["epic-4", "--detach", "--yes"]).exits(0).says("running: process");
    sandbox.await_signal("busy");
    let second = sandbox.run(&["--detach"]);
    let pid = status(&sandbox)["process"]["pid"].as_i64().unwrap();
    let pid = rustix::process::Pid::from_raw(pid.try_into().unwrap());
    let session = rustix::process::getsid(pid).ok();
    // Before any assertion, so that a failure leaves no loop behind.
    sandbox.signal("go");
    second.exits(2).says("another loop is running");
    assert_eq!(session, pid);

    sandbox.run(&["status", "--watch"]).exits(0).says("done: finished");
    let log = || sandbox.read(".git/bmad-dev-loop/detached.log");
    wait_until("the log's end", || log().contains("done: 1 story merged"));
    assert!(log().contains("Plan: 1 story"), "the refused start must not empty the log");
}
