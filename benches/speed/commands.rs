//! The commands that only read, on small and large projects.

use std::process::Stdio;
use std::time::Instant;

use testkit::{ARTIFACTS, BOARD, Sandbox};

use crate::BINARY;
use crate::measure::{Report, deliver, median};

pub fn read_only(report: &mut Report) {
    let small = Sandbox::new(BINARY, 3);
    time(report, &small, "--version", "", Some(10.0));
    time(report, &small, "plan epic-4", "3 stories", Some(10.0));
    time(report, &small, "plan epic-4 --json", "3 stories", Some(10.0));
    time(report, &small, "doctor", "local forge", None);
    deliver(&small);
    after_a_run(report, &small, "3 stories", Some(20.0));

    for (rows, at_most) in [(5_000, 100.0), (50_000, 1000.0)] {
        let large = Sandbox::empty(BINARY);
        let mut board = String::from("development_status:\n");
        for number in 1..=rows {
            let row = format!("4-{number}-let-the-user-do-thing-number-{number}");
            board += &format!("  {row}: ready-for-dev  # a note\n");
            large.write(format!("{ARTIFACTS}/{row}.md"), "# Story\n\nStatus: ready-for-dev\n");
        }
        large.write(BOARD, board).commit("Plan");
        time(
            report,
            &large,
            "plan epic-4 --json",
            &format!("all of {rows} stories"),
            Some(at_most),
        );
        time(report, &large, "plan 4-77", &format!("one of {rows} stories"), Some(at_most));
    }
}

pub fn after_a_run(report: &mut Report, sandbox: &Sandbox, size: &str, at_most: Option<f64>) {
    for command in ["status", "status --json", "logs 4-2", "report", "report --html"] {
        time(report, sandbox, command, size, at_most);
    }
}

fn time(report: &mut Report, sandbox: &Sandbox, command: &str, size: &str, at_most: Option<f64>) {
    let args: Vec<&str> = command.split(' ').collect();
    let once = |_| {
        let mut process = sandbox.command(&args);
        let began = Instant::now();
        assert!(
            process.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
            "{command}"
        );
        began.elapsed().as_secs_f64() * 1000.0
    };
    report.figure(&format!("{command:<22}{size}"), median((0..15).map(once)), "ms", at_most);
}
