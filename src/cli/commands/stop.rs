//! `stop`: ends a run from another terminal.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Duration, sleep, timeout};

use crate::cli::bulletin::Bulletin;
use crate::cli::exit::{CHECK_THE_DISK, Exit, Failure, Outcome, Remedy};
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::report::Tone;
use crate::state::{Home, Owner, StopRequest};

/// Longer than an agent is given to exit.
const PATIENCE: Duration = Duration::from_secs(60);

/// Stop the running loop, now or after the current story
///
/// The work so far is kept, and `bmad-dev-loop` resumes it.
#[derive(clap::Args)]
pub struct Args {
    /// Let the current story merge first
    #[arg(long)]
    after_story: bool,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let home = host.home().await;
    let running = home.and_then(|home| home.owner().map(|owner| (home, owner)));
    let (label, text) = match running {
        None => ("not running", "there is no loop to stop in this project".to_owned()),
        Some((home, owner)) if args.after_story => {
            request(&home, StopRequest::AfterStory)?;
            (
                "stopping",
                format!("process {} will stop once the current story has merged", owner.pid),
            )
        }
        Some((home, owner)) => {
            stop_now(&home, owner).await?;
            let resume = Bulletin::read(Some(&home)).resume;
            ("stopped", format!("the work so far is kept; `{resume}` resumes it"))
        }
    };
    let mut page = Stream::Out.viewport().page();
    page.hang(Tone::Strong.of(format!("{label}: ")), Tone::Plain, text);
    Stream::Out.write(page)?;
    Ok(Exit::Success)
}

fn request(home: &Home, request: StopRequest) -> Result<(), Failure> {
    home.request_stop(request).or_fail("cannot leave the request to stop", CHECK_THE_DISK)
}

async fn stop_now(home: &Home, owner: Owner) -> Result<(), Failure> {
    // On a full disk the signal alone still stops it, as `interrupted`.
    let _ = request(home, StopRequest::Now);
    let pid = i32::try_from(owner.pid).ok().and_then(Pid::from_raw).ok_or(Errno::SRCH);
    let signalled = pid.and_then(|pid| kill_process(pid, Signal::TERM));
    if home.owner() == Some(owner) {
        let hint = "run this as the user, and on the machine, that started the loop";
        signalled.or_fail(format!("cannot signal process {}", owner.pid), hint)?;
    }
    let gone = async {
        while home.owner() == Some(owner) {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(PATIENCE, gone).await.map_err(|_| {
        let hint = format!("`kill -9 {}` is safe: the run resumes from there", owner.pid);
        Failure::new("the loop was told to stop, and is still running", hint)
    })
}
