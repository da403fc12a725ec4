//! The run itself: story keys to merged pull requests.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use crate::cli::exit::{Exit, Failure, Outcome};
use crate::cli::progress::Progress;
use crate::cli::signals::Signals;
use crate::cli::site::{Host, Site};
use crate::cli::terminal::{self, Stream};
use crate::cli::{Cli, args, detach};
use crate::engine::{self, Event, Refusal, Request};
use crate::report::Tone;
use crate::settings::{AgentKind, Flags};

/// How long a stalled reader may keep an interrupted run from exiting.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(clap::Args, Default, PartialEq)]
pub struct Args {
    /// Stories and epics, such as 4-1 or epic-4; none to resume
    pub keys: Vec<String>,
    /// Start without asking; needed when there is no terminal
    #[arg(short, long)]
    pub yes: bool,
    /// Show the plan and stop: no agent, no network, no git write
    #[arg(long)]
    pub dry_run: bool,
    /// The branch to merge into [default: main, else the remote's default]
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<String>,
    /// Archive an unfinished run and start afresh
    #[arg(long)]
    pub restart: bool,
    /// Take backlog stories too, and have an agent write their files
    #[arg(long)]
    pub include_backlog: bool,
    /// Work on up to N stories at once; they still merge in order
    #[arg(short, long, value_name = "N", value_parser = args::jobs())]
    pub jobs: Option<u8>,
    /// The agent to use, in place of the `[agent] kind` setting
    #[arg(long, value_name = "KIND", value_parser = args::agent_kind())]
    pub agent: Option<AgentKind>,
    /// Stop at each green pull request, for a person to merge
    #[arg(long)]
    pub no_merge: bool,
    /// Return once the run has started, and leave it going in the background
    #[arg(long)]
    pub detach: bool,
    /// Print one JSON event a line
    #[arg(long)]
    pub json: bool,
    /// This is the process that --detach started.
    #[arg(long, hide = true)]
    pub detached: bool,
}

impl Args {
    pub fn flags(&self) -> Flags {
        Flags {
            dry_run: self.dry_run,
            include_backlog: self.include_backlog,
            jobs: self.jobs.map(usize::from),
            agent: self.agent,
        }
    }

    fn request(&self, directory: Option<&Path>) -> Request {
        let switches = [
            ("--include-backlog", self.include_backlog),
            ("--no-merge", self.no_merge),
            ("--yes", self.yes),
        ];
        let options = [
            ("-C", directory.map(|dir| dir.to_string_lossy().into_owned())),
            ("--jobs", self.jobs.map(|jobs| jobs.to_string())),
            ("--agent", self.agent.map(|kind| kind.to_string())),
        ];
        let switches = switches.into_iter().filter(|&(_, on)| on).map(|(name, _)| name.to_owned());
        let options =
            options.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        Request {
            words: self.keys.clone(),
            base: self.base.clone(),
            restart: self.restart,
            no_merge: self.no_merge,
            flags: options.flatten().chain(switches).collect(),
        }
    }
}

pub async fn main(host: Host, args: Args) -> Outcome {
    if args.detached {
        detach::leave_the_session();
    } else if args.detach {
        return detach::start(host, args.json).await;
    }
    deliver(host.open(&args.flags())?, &args).await
}

pub async fn deliver(site: Site, args: &Args) -> Outcome {
    let signals = Signals::listen()?;
    let request = args.request(site.host.directory.as_deref());
    let asks = !args.yes && terminal::can_ask();
    let progress = Rc::new(Progress::new(args.json, asks));
    let planned = Rc::new(Cell::new(false));
    let events = {
        let (progress, planned, detached) =
            (Rc::clone(&progress), Rc::clone(&planned), args.detached);
        Rc::new(move |event| {
            progress.show(&event);
            match event {
                Event::Planned(_) => planned.set(true),
                Event::Started if detached => progress.screen.then(detach::report_started),
                _ => {}
            }
        })
    };
    let (home, resume) = (site.host.home().await, request.command_to_resume());
    let world = site.into_world(events).await?;

    let confirm =
        async |is_new: bool| args.yes || if asks { progress.confirm().await } else { !is_new };
    let interrupt = async {
        let signal = signals.first().await;
        progress.acknowledge_signal();
        signal
    };
    let ending = tokio::select! {
        ending = engine::run(&world, request, confirm, interrupt) => ending,
        never = progress.animate() => match never {},
        never = progress.post(home, resume) => match never {},
    };
    if let [word] = args.keys.as_slice()
        && !planned.get()
        && let Some(command) = Cli::command_like(word)
    {
        let mut page = Stream::Err.viewport().page();
        page.say(Tone::Plain, format!("Or did you mean `bmad-dev-loop {command}`?"));
        progress.print(Stream::Err, &page);
    }
    let impatience = async {
        let signal = signals.first().await;
        tokio::time::sleep(LAST_WORDS).await;
        signal
    };
    tokio::select! {
        () = progress.screen.drained() => {}
        signal = impatience => return Ok(Exit::Signal(signal)),
    }
    match ending {
        Ok(ending) => Ok(Exit::of(&ending)),
        Err(Refusal::Declined) if !asks => Err(Failure::new(
            "a new run needs confirming, and there is no terminal to ask on",
            "check the plan, then add --yes",
        )),
        Err(refusal) => Err(refusal.into()),
    }
}
