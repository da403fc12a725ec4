//! `--detach`: the same command again, in a session of its own, with its output in a file.
//!
//! The new process's stdin is a socket. It writes a byte there once the run has started, so that a
//! refusal or a failed preflight still reaches whoever typed the command.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};

use super::exit::{Exit, Failure, Outcome, Remedy};
use super::site::Host;
use super::terminal::Stream;
use crate::engine::Refusal;
use crate::report::Tone;
use crate::state::LockError;

pub async fn start(host: Host, json: bool) -> Outcome {
    let home = host.home().await.ok_or_else(|| {
        Failure::new("--detach needs a git repository", "run it inside the project's repository")
    })?;
    // The engine would refuse too, but only after we had emptied the other loop's log.
    if let Some(owner) = home.owner() {
        return Err(Refusal::from(LockError::Held(Some(owner))).into());
    }
    let log = home.dir().join("detached.log");
    let (mut child, started) =
        spawn(&host, &log).or_fail("cannot start in the background", "run it without --detach")?;
    let ended = if started { None } else { child.wait().ok() };
    Stream::Out.write_raw(&fs::read(&log).unwrap_or_default())?;
    if !started {
        return Ok(Exit::from_code(ended.and_then(|status| status.code())));
    }

    let stream = if json { Stream::Err } else { Stream::Out };
    let mut page = stream.viewport().page();
    let text = format!("process {}, which logs to {}", child.id(), log.display());
    page.hang(Tone::Good.of("running: "), Tone::Plain, text);
    page.next("`bmad-dev-loop status --watch` follows it, and `bmad-dev-loop stop` ends it");
    stream.write(page)?;
    Ok(Exit::Success)
}

/// Returns once the run has started, or will never start.
fn spawn(host: &Host, log: &Path) -> io::Result<(Child, bool)> {
    log.parent().map_or(Ok(()), fs::create_dir_all)?;
    let output = File::create(log)?;
    let (mut ours, theirs) = UnixStream::pair()?;
    let child = Command::new(&host.program)
        .arg("--detached")
        .args(std::env::args_os().skip(1))
        .stdin(OwnedFd::from(theirs))
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()?;
    Ok((child, ours.read_exact(&mut [0]).is_ok()))
}

/// Puts us out of reach of the terminal's hang-up, and of an agent ending its command's group.
pub fn leave_the_session() {
    // Only the leader of a process group is refused, and a new child is not one.
    let _ = rustix::process::setsid();
}

pub fn report_started() {
    let _ = rustix::io::write(io::stdin(), b"\n");
}
