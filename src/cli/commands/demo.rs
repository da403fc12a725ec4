//! `demo`: a small BMAD project, delivered by the real engine on the local forge.

use std::path::Path;
use std::{fs, io};

use super::run;
use crate::cli::args;
use crate::cli::exit::{CHECK_THE_DISK, Exit, Failure, Outcome, Remedy};
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::process::Job;
use crate::report::{Line, Page, Tone};
use crate::settings::{AgentKind, TEAM_FILE};

macro_rules! asset {
    ($name:literal) => {
        include_str!(concat!("../assets/demo/", $name))
    };
}

/// Each file's path in the project, and its text.
const FILES: [(&str, &str); 7] = [
    ("todo", asset!("todo")),
    ("usage.txt", asset!("usage.txt")),
    ("test.sh", asset!("test.sh")),
    // Kept under another name, or this repository would be taken for a BMAD project.
    ("_bmad-output/implementation-artifacts/sprint-status.yaml", asset!("board.yaml")),
    ("_bmad-output/implementation-artifacts/1-1-add-tasks.md", asset!("add.md")),
    ("_bmad-output/implementation-artifacts/1-2-finish-tasks.md", asset!("finish.md")),
    ("_bmad-output/implementation-artifacts/1-3-search-tasks.md", asset!("search.md")),
];
const SETTINGS: &str = "[workflow]\nci_command = \"sh test.sh\"\n\n[agent]\n";
const REPLAY: (&str, &str) = ("_bmad/replay.sh", asset!("replay.sh"));
const REPLAY_SETTINGS: &str = "kind = \"command\"\ncommand = [\"sh\", \"_bmad/replay.sh\"]\n";

/// The repository's own settings, so that nothing of the user's identity, keys or hooks is needed.
/// The first line forgets any repository that the caller's environment points git at.
const GIT_SETUP: &str = "\
    unset $(git rev-parse --local-env-vars) &&
    git init --quiet --template= && git symbolic-ref HEAD refs/heads/main &&
    git config user.name 'bmad-dev-loop demo' && git config user.email demo@example.invalid &&
    git config commit.gpgSign false && git config core.hooksPath .git/hooks &&
    git config core.autocrlf false && git config core.excludesFile /dev/null &&
    git config bmad-dev-loop.worktrees \"$DEMO_WORKTREES\" &&
    git add --all && git commit --quiet --message 'Start the to-do list'";

/// Deliver a three-story epic in a temporary project
///
/// The engine, git and the tests are real, and nothing leaves this machine. The agent replays
/// prepared edits, with one mistake for review to catch and one for CI, unless --agent names a real
/// one. The project stays in the temporary folder for you to look at.
#[derive(clap::Args)]
pub struct Args {
    /// Use a real agent, which spends its tokens
    #[arg(long, value_name = "KIND", value_parser = args::agent_kind())]
    agent: Option<AgentKind>,
    /// Work on up to N stories at once
    #[arg(short, long, value_name = "N", value_parser = args::jobs())]
    jobs: Option<u8>,
}

pub async fn main(mut host: Host, args: Args) -> Outcome {
    let real_agent = args.agent.filter(|&kind| kind != AgentKind::Command);
    let folder = tempfile::Builder::new()
        .prefix("bmad-demo-")
        .tempdir()
        .or_fail("cannot make a temporary folder", "set TMPDIR to a writable folder")?;
    let place = fs::canonicalize(folder.path()).unwrap_or_else(|_| folder.path().to_owned());
    let project = place.join("todo");
    (host.root, host.directory) = (project.clone(), Some(project.clone()));
    write_project(&host.root, real_agent)
        .or_fail("cannot write the demo project", CHECK_THE_DISK)?;
    make_repository(&host, &place.join("worktrees")).await?;
    let _ = folder.keep();

    let mut page = Stream::Out.viewport().page();
    let agent = match real_agent {
        Some(kind) => format!("A real agent ({kind}) does the work, and spends tokens."),
        None => "No model runs: the agent replays prepared edits. The engine, git and the tests are real.".into(),
    };
    page.hang(
        Tone::Strong.of("Demo: "),
        Tone::Plain,
        format!("a to-do list in three stories. {agent}"),
    );
    page.gap();
    let _ = Stream::Out.write(page);

    let run = run::Args {
        keys: vec!["epic-1".into()],
        yes: true,
        jobs: args.jobs,
        ..run::Args::default()
    };
    let exit = run::deliver(host.open(&run.flags())?, &run).await?;
    if exit == Exit::Success {
        let _ = Stream::Out.write(where_to_look(&project));
    }
    Ok(exit)
}

fn write_project(dir: &Path, real_agent: Option<AgentKind>) -> io::Result<()> {
    let agent =
        real_agent.map_or(REPLAY_SETTINGS.to_owned(), |kind| format!("kind = \"{kind}\"\n"));
    let settings = format!("{SETTINGS}{agent}");
    let made = [Some((TEAM_FILE, settings.as_str())), real_agent.is_none().then_some(REPLAY)];
    for (name, text) in FILES.into_iter().chain(made.into_iter().flatten()) {
        let path = dir.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)?;
    }
    Ok(())
}

async fn make_repository(host: &Host, worktrees: &Path) -> Result<(), Failure> {
    const DOING: &str = "cannot make the demo's repository";
    const HINT: &str = "check that git is installed and on the PATH";
    let job = Job::shell(GIT_SETUP, &host.root, host.env.clone()).env("DEMO_WORKTREES", worktrees);
    let done = host.supervisor().capture(job).await.or_fail(DOING, HINT)?;
    if done.exit.success() { Ok(()) } else { Err(done.tail.trim()).or_fail(DOING, HINT) }
}

fn where_to_look(project: &Path) -> Page {
    let quote = |path: &Path| {
        let path = path.to_string_lossy();
        shlex::try_quote(&path).map_or_else(|_| path.to_string(), Into::into)
    };
    // Under `cargo run` the program is not on the PATH.
    let installed = which::which("bmad-dev-loop").is_ok();
    let own_path = std::env::current_exe().ok().filter(|_| !installed);
    let program = own_path.map_or("bmad-dev-loop".into(), |path| quote(&path));

    let mut page = Stream::Out.viewport().page();
    page.gap();
    page.say(Tone::Strong, "Look at the result:");
    for command in [
        format!("cd {}", quote(project)),
        "git log --stat".into(),
        format!("{program} logs 1-2"),
        format!("{program} report --html >../report.html"),
    ] {
        page.push(Line::indent(2).add(Tone::Accent, command));
    }
    page
}
