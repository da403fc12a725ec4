//! Signals: the first asks the run to stop, and a Ctrl-C after that exits at once.

use std::process::{self, Command, Stdio};
use std::{io, thread};

use rustix::process::Signal;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::exit::{Exit, Failure, Remedy};

const RAISE_THE_LIMITS: &str = "close some programs, or raise `ulimit -n`";

pub fn runtime() -> Result<Runtime, Failure> {
    Builder::new_current_thread().enable_all().build().or_fail("cannot start", RAISE_THE_LIMITS)
}

pub struct Signals(watch::Receiver<Option<i32>>);

impl Signals {
    /// Listens on a thread of its own, which hears Ctrl-C even while the run's thread is blocked.
    pub fn listen() -> Result<Self, Failure> {
        let (tell, first) = watch::channel(None);
        let listener = listener(tell).or_fail("cannot listen for signals", RAISE_THE_LIMITS)?;
        thread::spawn(listener);
        Ok(Self(first))
    }

    /// The number of the first signal, whether it has arrived already or not.
    pub async fn first(&self) -> i32 {
        let first = self.0.clone().wait_for(Option::is_some).await.ok().and_then(|first| *first);
        match first {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }
}

fn listener(tell: watch::Sender<Option<i32>>) -> io::Result<impl FnOnce() + Send> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    let entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
    drop(entered);
    Ok(move || {
        runtime.block_on(async {
            let first = tokio::select! {
                _ = interrupt.recv() => Signal::INT,
                _ = terminate.recv() => Signal::TERM,
                Some(()) = async { hangup.as_mut()?.recv().await } => Signal::HUP,
            };
            tell.send_replace(Some(first.as_raw()));
            // Only Ctrl-C: a closing terminal often sends its hang-up twice.
            interrupt.recv().await;
            process::exit(Exit::Signal(Signal::INT.as_raw()).code().into());
        });
    })
}

/// Whether we were started under `nohup`. Asking the kernel takes `unsafe`, but a child inherits
/// an ignored signal, so it is enough to see whether one survives a hang-up.
fn ignores_hangup() -> bool {
    let mut probe = Command::new("/bin/sh");
    probe.args(["-c", "kill -s HUP $$"]).env_clear();
    probe.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    probe.status().is_ok_and(|status| status.success())
}
