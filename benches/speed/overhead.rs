//! Our own time and memory, with an instant agent and instant CI.

use testkit::Sandbox;
use testkit::github::Job;

use crate::BINARY;
use crate::measure::{Report, deliver};

pub fn small_repository(report: &mut Report) {
    for (forge, is_hosted) in [("GitHub", true), ("local", false)] {
        for (planning, is_committed) in [("committed", true), ("uncommitted", false)] {
            let sandbox = Sandbox::new(BINARY, if is_committed { 20 } else { 0 });
            let _github = is_hosted.then(|| sandbox.github());
            let run = deliver(sandbox.write_epic(20));
            report.figure(
                &format!("per story, {forge} forge, stories {planning}"),
                run.seconds / 20.0,
                "s",
                Some(0.3),
            );
            report.figure("  memory", run.megabytes, "MB", Some(30.0));
        }
    }
}

pub fn large_repository(report: &mut Report) {
    let sandbox = Sandbox::empty(BINARY);
    for number in 0..50_000 {
        let path = format!("packages/{}/src/{}/module-{number}.ts", number % 50, number % 1000);
        sandbox.write(path, format!("export const value = {number};\n"));
    }
    sandbox.write_epic(8).commit("Plan epic 4").git(&["gc", "--quiet"]);
    let _github = sandbox.github();
    let run = deliver(&sandbox);
    report.figure(
        "first story among 50,000 files, with its worktree made",
        run.merges[0],
        "s",
        None,
    );
    report.figure("each later story", run.per_story(0..8), "s", Some(1.5));
}

pub fn long_run(report: &mut Report) {
    let sandbox = Sandbox::new(BINARY, 500);
    let _github = sandbox.github();
    let run = deliver(&sandbox);
    let (first, last) = (run.per_story(0..50), run.per_story(450..500));
    report.figure("per story, the first 50 of 500", first, "s", Some(0.3));
    report.figure("per story, the last 50", last, "s", Some(0.3));
    report.figure("growth", last / first, "x", Some(1.5));
    report.figure("memory", run.megabytes, "MB", Some(50.0));
    crate::commands::after_a_run(report, &sandbox, "500 stories", None);
}

pub fn flood(report: &mut Report) {
    const GIGABYTE: u64 = 1 << 30;
    for (shape, source) in [
        ("in lines", "yes 'a line of chatter from an agent that is working very hard on it'"),
        ("in one line", "cat /dev/zero"),
    ] {
        let sandbox = Sandbox::new(BINARY, 1);
        let run = deliver(sandbox.on("dev", &format!("{source} | head -c {GIGABYTE}; usual")));
        report.figure(&format!("1 GB from an agent, {shape}"), run.seconds, "s", None);
        report.figure("  memory", run.megabytes, "MB", Some(50.0));
    }
    let sandbox = Sandbox::new(BINARY, 1);
    let github = sandbox.github();
    let red = || Job::failing("test", "error: wrong sum").after_chatter(GIGABYTE);
    github.ci(move |push| vec![if push.nth == 1 { red() } else { Job::passing("test") }]);
    let run = deliver(&sandbox);
    assert!(sandbox.prompt("ci-fix 4-1 1").contains("wrong sum"));
    report.figure("1 GB of CI log", run.seconds, "s", None);
    report.figure("  memory", run.megabytes, "MB", Some(50.0));
}
