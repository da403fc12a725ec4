//! Child processes under the real guardian.

use std::fs::{self, File};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use bmad_dev_loop::process::awake::KeepAwake;
use bmad_dev_loop::process::{Environment, Exit, Flow, Job, Stream, Supervisor};
use rustix::process::{Pid, test_kill_process};
use tempfile::tempdir;
use tokio::sync::Notify;

/// Starts descendants that are hard to find or to stop, and notes their ids in `pids`.
const BROOD: &str = if cfg!(target_os = "linux") {
    r#"mkfifo up; : > pids
       (setsid sh -c 'echo $$ >> pids; echo > up; exec sleep 600' &); read -r _ < up
       nohup sleep 600 > /dev/null 2>&1 & echo $! >> pids"#
} else {
    "nohup sleep 600 > /dev/null 2>&1 & echo $! > pids"
};

pub fn supervisor() -> Supervisor {
    Supervisor::new(env!("CARGO_BIN_EXE_bmad-dev-loop").into())
}

pub fn bare_environment() -> Environment {
    Environment::from_iter([("PATH", "/usr/bin:/bin")])
}

fn shell(script: &str, dir: &Path) -> Job {
    Job::shell(script, dir, bare_environment())
}

fn assert_brood_is_gone(dir: &Path) {
    let pids = fs::read_to_string(dir.join("pids")).unwrap();
    assert!(!pids.is_empty());
    for pid in pids.lines() {
        let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
        assert!(test_kill_process(pid).is_err(), "{pid:?} is still there");
    }
}

/// Drops the job at its first line of output. To its guardian, that is the loop being killed.
async fn abandon(supervisor: &Supervisor, job: Job) {
    let spoke = Notify::new();
    let mut on_line = |_, _: &str| {
        spoke.notify_one();
        Flow::Continue
    };
    tokio::select! {
        exit = supervisor.run(job, &mut on_line) => panic!("it ended by itself: {exit:?}"),
        () = spoke.notified() => {}
    }
}

#[tokio::test]
async fn a_job_gets_its_input_and_only_its_environment() {
    let dir = tempdir().unwrap();
    let job = shell(r#"echo $(wc -c); printf "$GIVEN${CARGO-}" >&2; exit 3"#, dir.path());
    let job = job.env("GIVEN", "yes").stdin(vec![b'x'; 300_000]);
    let mut lines = Vec::new();
    let mut on_line = |stream, line: &str| {
        lines.push((stream, line.to_owned()));
        Flow::Continue
    };
    assert_eq!(supervisor().run(job, &mut on_line).await.unwrap(), Exit::Code(3));
    assert_eq!(lines, [(Stream::Stdout, "300000".into()), (Stream::Stderr, "yes".into())]);
}

#[tokio::test]
async fn unread_input_blocks_nothing_and_a_signal_is_reported() {
    let dir = tempdir().unwrap();
    let job = shell("kill -9 $$", dir.path()).stdin(vec![b'x'; 300_000]);
    assert_eq!(supervisor().capture(job).await.unwrap().exit, Exit::Signal(9));
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let dir = tempdir().unwrap();
    let job = Job::new("no-such-program", dir.path(), bare_environment());
    let error = supervisor().capture(job).await.unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
    assert!(error.to_string().contains("`no-such-program`"), "{error}");
}

#[tokio::test]
async fn a_capture_keeps_the_end() {
    let dir = tempdir().unwrap();
    let job = shell("head -c 3000000 /dev/zero; echo end", dir.path());
    let tail = supervisor().capture(job).await.unwrap().tail;
    assert!(tail.len() == 64 * 1024 && tail.ends_with("end\n"));
}

#[tokio::test]
async fn nothing_outlives_a_normal_exit() {
    let dir = tempdir().unwrap();
    assert!(supervisor().capture(shell(BROOD, dir.path())).await.unwrap().exit.success());
    assert_brood_is_gone(dir.path());
}

#[tokio::test]
async fn what_ignores_a_polite_request_is_killed() {
    let dir = tempdir().unwrap();
    let job = shell(&format!("trap '' TERM; {BROOD}; echo up; sleep 600"), dir.path());
    assert_eq!(supervisor().run(job, &mut |_, _| Flow::Stop).await.unwrap(), Exit::Signal(9));
    assert_brood_is_gone(dir.path());
}

#[tokio::test]
async fn nothing_outlives_a_dropped_job() {
    let (dir, supervisor) = (tempdir().unwrap(), supervisor());
    abandon(&supervisor, shell(&format!("{BROOD}; echo up; sleep 600"), dir.path())).await;
    supervisor.quiet().await;
    assert_brood_is_gone(dir.path());
}

#[tokio::test]
async fn nothing_outlives_a_guardian_that_is_told_to_end() {
    let dir = tempdir().unwrap();
    let job = shell(&format!("{BROOD}; kill $PPID; sleep 600"), dir.path());
    assert!(!supervisor().capture(job).await.unwrap().exit.success());
    assert_brood_is_gone(dir.path());
}

#[tokio::test]
async fn a_killed_guardian_is_an_error() {
    let dir = tempdir().unwrap();
    let error = supervisor().capture(shell("kill -9 $PPID", dir.path())).await.unwrap_err();
    assert!(error.to_string().contains("was killed"), "{error}");
}

#[tokio::test]
async fn an_abandoned_job_with_patience_finishes_under_the_lock() {
    let dir = tempdir().unwrap();
    let lock = File::create(dir.path().join("lock")).unwrap();
    lock.lock().unwrap();
    let supervisor = supervisor().holding(Rc::new(lock));
    let script = "mkfifo go; echo up; read -r _ < go; head -c 300000 /dev/zero && : > finished";
    abandon(&supervisor, shell(script, dir.path()).patience(Duration::from_secs(600))).await;
    drop(supervisor);

    let next_run = File::open(dir.path().join("lock")).unwrap();
    assert!(next_run.try_lock().is_err());
    fs::write(dir.path().join("go"), "\n").unwrap();
    next_run.lock().unwrap();
    assert!(dir.path().join("finished").exists());
}

#[tokio::test]
async fn silence_and_overrun_are_told_apart() {
    let dir = tempdir().unwrap();
    let (short, long) = (Duration::from_millis(50), Duration::from_secs(600));
    let silent = shell("sleep 600", dir.path()).idle_timeout(short).timeout(long);
    let chatty = shell("yes", dir.path()).idle_timeout(long).timeout(short);
    assert_eq!(supervisor().capture(silent).await.unwrap().exit, Exit::Idle);
    assert_eq!(supervisor().capture(chatty).await.unwrap().exit, Exit::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_waits_for_a_live_child() {
    let dir = tempdir().unwrap();
    let job = shell("sleep 0.05", dir.path()).timeout(Duration::from_millis(1));
    assert!(supervisor().capture(job).await.unwrap().exit.success());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_is_in_the_guardians_session_and_has_no_terminal() {
    let dir = tempdir().unwrap();
    let script = "read -r _ _ _ _ _ session tty _ < /proc/$$/stat; echo $((session - PPID)) $tty";
    assert_eq!(supervisor().capture(shell(script, dir.path())).await.unwrap().tail, "0 0\n");
}

#[tokio::test]
async fn sleep_is_held_off_until_the_guard_is_dropped() {
    let dir = tempdir().unwrap();
    let stand_ins = r#"mkfifo pids
        printf '#!/bin/sh\necho $$ > "%s/pids"; exec /bin/cat\n' "$PWD" > caffeinate
        chmod +x caffeinate; cp caffeinate systemd-inhibit"#;
    assert!(supervisor().capture(shell(stand_ins, dir.path())).await.unwrap().exit.success());

    let guard = KeepAwake::start(&Environment::from_iter([("PATH", dir.path())]));
    let pid = fs::read_to_string(dir.path().join("pids")).unwrap().trim().parse().unwrap();
    let is_held = || test_kill_process(Pid::from_raw(pid).unwrap()).is_ok();
    assert!(is_held());
    drop(guard);
    assert!(!is_held());
}
