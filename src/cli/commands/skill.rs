//! `skill`: the thin skill behind `/bmad-dev-loop` inside an agent.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::cli::exit::{CHECK_THE_DISK, Exit, Failure, Outcome, Remedy};
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::files::write_durably;
use crate::report::Tone;

const SKILL: &str = include_str!("../assets/skill.md");
/// Tells our file, of any version, from the prompt version's or one of the user's own.
const MARK: &str = "<!-- Written by `bmad-dev-loop skill install`";
/// Between them, every supported agent looks in one of these.
const PLACES: [&str; 2] =
    [".claude/skills/bmad-dev-loop/SKILL.md", ".agents/skills/bmad-dev-loop/SKILL.md"];

/// Manage the skill that runs `/bmad-dev-loop epic-4` inside an agent
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// In your home folder, for every project
    #[arg(short, long, global = true)]
    global: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write SKILL.md under .claude/skills and .agents/skills
    Install {
        /// Replace another skill of that name, keeping it as SKILL.md.orig
        #[arg(long)]
        force: bool,
    },
    /// Remove it, and put back any skill that it replaced
    Uninstall,
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    Ours,
    Theirs,
}

pub fn main(host: Host, args: Args) -> Outcome {
    let base = if args.global { std::env::home_dir() } else { Some(host.root) };
    let base = base.ok_or_else(|| Failure::new("there is no home folder", "set HOME"))?;
    if let Action::Install { force } = args.action {
        for path in PLACES.map(|place| base.join(place)) {
            check_replaceable(&path, force)?;
        }
    }
    let mut page = Stream::Out.viewport().page();
    for place in PLACES {
        let path = base.join(place);
        let done = match args.action {
            Action::Install { .. } => install(&path),
            Action::Uninstall => uninstall(&path),
        };
        let done = done.or_fail(format!("cannot change {}", path.display()), CHECK_THE_DISK)?;
        let shown = if args.global { &path } else { Path::new(place) };
        page.push(Tone::Strong.of(format!("{done}: ")).add(Tone::Plain, shown.display()));
    }
    Stream::Out.write(page)?;
    Ok(Exit::Success)
}

fn check_replaceable(path: &Path, force: bool) -> Result<(), Failure> {
    let cause = format!("{} is another skill of the same name", path.display());
    match look(path) {
        Found::Theirs if !force => {
            Err(Failure::new(cause, "add --force to replace it; it is kept as SKILL.md.orig"))
        }
        Found::Theirs if original(path).exists() => {
            Err(Failure::new(cause, "move the SKILL.md.orig beside it away, so that both are kept"))
        }
        _ => Ok(()),
    }
}

fn install(path: &Path) -> io::Result<&'static str> {
    let found = look(path);
    match found {
        Found::Nothing => path.parent().map_or(Ok(()), fs::create_dir_all)?,
        Found::Theirs => fs::rename(path, original(path))?,
        Found::Ours => {}
    }
    write_durably(path, SKILL.as_bytes())?;
    Ok(if found == Found::Theirs { "replaced" } else { "installed" })
}

fn uninstall(path: &Path) -> io::Result<&'static str> {
    match look(path) {
        Found::Nothing => Ok("not installed"),
        Found::Theirs => Ok("not ours, so kept"),
        Found::Ours if original(path).exists() => {
            fs::rename(original(path), path).map(|()| "restored")
        }
        Found::Ours => {
            fs::remove_file(path)?;
            // Fails, as it should, when the folder holds anything else.
            let _ = path.parent().map(fs::remove_dir);
            Ok("removed")
        }
    }
}

fn look(path: &Path) -> Found {
    match fs::read_to_string(path) {
        Ok(text) if text.contains(MARK) => Found::Ours,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Found::Nothing,
        _ => Found::Theirs,
    }
}

fn original(path: &Path) -> PathBuf {
    path.with_added_extension("orig")
}
