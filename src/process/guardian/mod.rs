//! The process between the loop and each child, which cleans up however either of them ends.
//!
//! It sits in a session of its own, so the terminal's signals pass it by and its children have no
//! terminal to prompt on. It relays their output, so they never meet a broken pipe.

mod family;
mod table;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, SetOnce};

use self::family::Family;
use super::Stream;
use super::wire::{self, Order, Report};

/// Unlike the loop's name, so that killing the loop by name leaves its guardians to clean up.
pub(super) const NAME: &str = "loop-guardian";

/// The most that a pipe holds on Linux, in chunks.
const CHUNKS_IN_A_PIPE: usize = 16;

/// Acts as a guardian if `args`, the program's name included, ask for one.
pub fn main_if_called(args: impl IntoIterator<Item = OsString>) -> Option<ExitCode> {
    let mut args = args.into_iter().skip(1);
    if args.next()? != wire::FLAG {
        return None;
    }
    let order = Order::from_args(args)?;
    let outcome = detach()
        .and_then(|()| tokio::runtime::Builder::new_current_thread().enable_all().build())
        .and_then(|runtime| runtime.block_on(guard(order)));
    Some(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        // Orphans become our children instead of init's. Where a kernel or an emulator refuses,
        // the sweep still finds what it would on macOS.
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let _ = std::fs::write("/proc/self/comm", NAME);
    }
    Ok(())
}

async fn guard(order: Order) -> io::Result<()> {
    let mut lifeline = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let reports = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
    let reports = Reports(Mutex::new(reports));
    let mut input = vec![0; order.input_bytes];
    lifeline.read_exact(&mut input).await?;

    let mut terminate = signal(SignalKind::terminate())?;
    let child_ended = signal(SignalKind::child())?;
    let (pid, mut stdin, stdout, stderr) = match start(&order) {
        Ok(started) => started,
        Err(error) => {
            let errno = error.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error());
            reports.send(Report::NotStarted { errno }).await;
            return Ok(());
        }
    };
    let mut family = Family::new(pid, child_ended);
    reports.send(Report::Started { pid: pid.as_raw_pid() }).await;

    let swept = SetOnce::new();
    let feed = async {
        // A child is free not to read its input.
        tokio::select! { _ = stdin.write_all(&input) => {} _ = swept.wait() => {} }
        drop(stdin);
    };
    let watch = async {
        tokio::select! {
            () = family.leader_ended() => {}
            () = dismissal(&mut lifeline, order.patience) => {}
            _ = terminate.recv() => {}
        }
        let exit = family.sweep().await;
        let _ = swept.set(());
        exit
    };
    let (exit, ..) = tokio::join!(
        watch,
        feed,
        reports.relay(Stream::Stdout, stdout, &swept),
        reports.relay(Stream::Stderr, stderr, &swept),
    );
    reports.send(Report::Ended(exit)).await;
    Ok(())
}

/// Starts the child as the leader of a new process group.
fn start(order: &Order) -> io::Result<(Pid, pipe::Sender, pipe::Receiver, pipe::Receiver)> {
    let (its_stdin, stdin) = io::pipe()?;
    let stdin = pipe::Sender::from_owned_fd(stdin.into())?;
    let ((stdout, its_stdout), (stderr, its_stderr)) = (output_pipe()?, output_pipe()?);
    let child = Command::new(&order.program)
        .args(&order.args)
        .process_group(0)
        .stdin(its_stdin)
        .stdout(its_stdout)
        .stderr(its_stderr)
        .spawn()?;
    Ok((Pid::from_child(&child), stdin, stdout, stderr))
}

fn output_pipe() -> io::Result<(pipe::Receiver, Stdio)> {
    let (ours, theirs) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(OwnedFd::from(ours))?, theirs.into()))
}

/// Completes when the loop says stop, or `patience` after it has gone.
async fn dismissal(lifeline: &mut pipe::Receiver, patience: Duration) {
    if lifeline.read_u8().await.is_err() {
        tokio::time::sleep(patience).await;
    }
}

struct Reports(Mutex<pipe::Sender>);

impl Reports {
    /// The loop may be gone, which changes nothing about the work here.
    async fn send(&self, report: Report<'_>) {
        let _ = self.0.lock().await.write_all(&report.encode()).await;
    }

    async fn relay(&self, stream: Stream, mut output: pipe::Receiver, swept: &SetOnce<()>) {
        let mut buffer = vec![0; wire::CHUNK_BYTES];
        loop {
            tokio::select! {
                biased;
                _ = swept.wait() => break,
                read = output.read(&mut buffer) => match read {
                    Ok(count @ 1..) => self.send(Report::Output(stream, &buffer[..count])).await,
                    _ => return,
                },
            }
        }
        // A process outside the family, such as a shared ssh connection, may hold the pipe open
        // for ever: take what is there and do not wait for its end.
        for _ in 0..CHUNKS_IN_A_PIPE {
            let Ok(count @ 1..) = rustix::io::read(&output, &mut buffer[..]) else { return };
            self.send(Report::Output(stream, &buffer[..count])).await;
        }
    }
}
