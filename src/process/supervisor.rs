//! The loop's side of running a job: starts its guardian, reads its output and keeps the time.

use std::cell::Cell;
use std::fs::File;
use std::future::pending;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::output::Lines;
use super::wire::{self, Order, Report};
use super::{Exit, Job, Stream, Tail, guardian};

const CAPTURED_BYTES: usize = 64 * 1024;

/// What to do with a job after a line of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Stop,
}

#[derive(Debug)]
pub struct Captured {
    pub exit: Exit,
    /// The end of both streams, in the order written.
    pub tail: String,
}

/// Runs jobs. When a call returns, nothing that its job started is left; when a call is dropped,
/// the clean-up goes on in the background, and [`Supervisor::quiet`] waits for it.
#[derive(Clone, Debug)]
pub struct Supervisor {
    guardian: PathBuf,
    lock: Option<Rc<File>>,
    /// Has one receiver for each live guardian.
    live: watch::Sender<()>,
}

impl Supervisor {
    /// `guardian` is a binary whose `main` starts with [`guardian::main_if_called`].
    pub fn new(guardian: PathBuf) -> Self {
        Self { guardian, lock: None, live: watch::Sender::new(()) }
    }

    /// Has each guardian keep this file open, and so locked, until its clean-up has ended.
    #[must_use]
    pub fn holding(self, lock: Rc<File>) -> Self {
        Self { lock: Some(lock), ..self }
    }

    /// Waits until every guardian started by this supervisor or a clone of it has exited.
    pub async fn quiet(&self) {
        self.live.closed().await;
    }

    /// Runs a job, handing over each line of its output, cut at one megabyte.
    pub async fn run(
        &self,
        job: Job,
        on_line: &mut dyn FnMut(Stream, &str) -> Flow,
    ) -> io::Result<Exit> {
        self.run_until(job, on_line, pending()).await
    }

    /// Like [`Supervisor::run`], but also stops the job once `stop` completes.
    pub async fn run_until(
        &self,
        job: Job,
        on_line: &mut dyn FnMut(Stream, &str) -> Flow,
        stop: impl Future<Output = ()>,
    ) -> io::Result<Exit> {
        let enough = Notify::new();
        let mut hand_over = |stream, line: &str| {
            if on_line(stream, line) == Flow::Stop {
                enough.notify_one();
            }
        };
        let (mut stdout, mut stderr) = (Lines::new(job.folds_long_lines), Lines::new(false));
        let on_output = |stream, bytes: &[u8]| {
            let lines = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
            lines.push(bytes, |line| hand_over(stream, line));
        };
        let stop = async {
            tokio::select! { biased; () = enough.notified() => {} () = stop => {} }
        };
        let exit = self.supervise(job, on_output, stop).await;
        stdout.flush(|line| hand_over(Stream::Stdout, line));
        stderr.flush(|line| hand_over(Stream::Stderr, line));
        exit
    }

    /// Runs a job and keeps the last 64 KB of its output.
    pub async fn capture(&self, job: Job) -> io::Result<Captured> {
        let mut tail = Tail::new(CAPTURED_BYTES);
        let exit = self.supervise(job, |_, bytes| tail.push(bytes), pending()).await?;
        Ok(Captured { exit, tail: tail.take() })
    }

    async fn supervise(
        &self,
        job: Job,
        mut on_output: impl FnMut(Stream, &[u8]),
        stop: impl Future<Output = ()>,
    ) -> io::Result<Exit> {
        let describe = |error: io::Error| {
            let (program, dir) = (job.program.display(), job.dir.display());
            io::Error::new(error.kind(), format!("could not run `{program}` in {dir}: {error}"))
        };
        let (mut lifeline, reports, exited) = self.start_guardian(&job).map_err(describe)?;
        lifeline.write_all(&job.stdin).await.map_err(describe)?;

        let last_output = Cell::new(Instant::now());
        let started = last_output.clone();
        let mut overrun = None;
        let keep_time = async {
            overrun = tokio::select! {
                biased;
                () = stop => None,
                () = expiry(job.timeout, &started) => Some(Exit::TimedOut),
                () = expiry(job.idle_timeout, &last_output) => Some(Exit::Idle),
            };
            // This fails only if the guardian has just finished.
            let _ = lifeline.write_all(wire::STOP).await;
            pending().await
        };
        let listen = read_reports(reports, |stream, bytes| {
            last_output.set(Instant::now());
            on_output(stream, bytes);
        });
        let exit = tokio::select! { biased; never = keep_time => never, exit = listen => exit };
        drop(lifeline);
        exited.await?;
        exit.map(|exit| overrun.unwrap_or(exit)).map_err(describe)
    }

    fn start_guardian(
        &self,
        job: &Job,
    ) -> io::Result<(pipe::Sender, pipe::Receiver, JoinHandle<()>)> {
        let order = Order {
            patience: job.patience,
            input_bytes: job.stdin.len(),
            program: job.program.clone(),
            args: job.args.clone(),
        };
        // Safe Rust can pass three descriptors, and a guardian has no other use for the third.
        let lock = self.lock.as_deref().map(File::try_clone).transpose()?;
        let ((its_lifeline, lifeline), (reports, its_reports)) = (io::pipe()?, io::pipe()?);
        let lifeline = pipe::Sender::from_owned_fd(lifeline.into())?;
        let reports = pipe::Receiver::from_owned_fd(reports.into())?;
        let mut guardian = Command::new(&self.guardian)
            .arg0(guardian::NAME)
            .arg(wire::FLAG)
            .args(order.into_args())
            .current_dir(&job.dir)
            .env_clear()
            .envs(job.env.iter())
            // Some programs trust an inherited `PWD` over their working directory.
            .env("PWD", std::path::absolute(&job.dir)?)
            .stdin(its_lifeline)
            .stdout(its_reports)
            .stderr(lock.map_or_else(Stdio::null, Stdio::from))
            .spawn()?;

        // A blocking wait reaps the guardian even if the job is dropped, and while it lasts a
        // paused clock does not jump ahead of the real process.
        let live = self.live.subscribe();
        let exited = tokio::task::spawn_blocking(move || {
            let _ = guardian.wait();
            drop(live);
        });
        Ok((lifeline, reports, exited))
    }
}

/// Completes once `limit` has passed since `since`, which may move on meanwhile.
async fn expiry(limit: Option<Duration>, since: &Cell<Instant>) {
    let Some(limit) = limit else { return pending().await };
    while since.get().elapsed() < limit {
        sleep(limit.saturating_sub(since.get().elapsed())).await;
    }
}

async fn read_reports(
    reports: pipe::Receiver,
    mut on_output: impl FnMut(Stream, &[u8]),
) -> io::Result<Exit> {
    let mut reports = BufReader::new(reports);
    let mut buffer = vec![0; wire::CHUNK_BYTES];
    let mut child = None;
    loop {
        match Report::read(&mut reports, &mut buffer).await {
            Ok(Report::Started { pid }) => child = Pid::from_raw(pid),
            Ok(Report::NotStarted { errno }) => return Err(io::Error::from_raw_os_error(errno)),
            Ok(Report::Output(stream, bytes)) => on_output(stream, bytes),
            Ok(Report::Ended(exit)) => return Ok(exit),
            Err(_) => {
                // Without its guardian, the child's group is all that can still be found.
                if let Some(group) = child {
                    let _ = kill_process_group(group, Signal::KILL);
                }
                return Err(io::Error::other("the process that supervised it was killed"));
            }
        }
    }
}
