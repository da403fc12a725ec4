//! The commands. Help, completions, the man page and `docs/cli.md` are generated from these.

use std::path::PathBuf;

use clap::builder::styling::{AnsiColor, Styles};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueHint};

use super::commands::{
    completions, demo, doctor, init, logs, plan, report, run, skill, skip, status, stop,
};
use crate::settings::AgentKind;

const STYLES: Styles = Styles::styled()
    .header(AnsiColor::Green.on_default().bold())
    .usage(AnsiColor::Green.on_default().bold())
    .literal(AnsiColor::Cyan.on_default().bold())
    .placeholder(AnsiColor::Cyan.on_default());

const EXAMPLES: &str = "\
Examples:
  bmad-dev-loop demo                # watch a small epic being delivered
  bmad-dev-loop epic-4              # deliver the epic's ready stories
  bmad-dev-loop 4-1 4-3 --jobs 2    # two stories, the second worked ahead
  bmad-dev-loop epic-4 -y --detach  # go on after this terminal closes
  bmad-dev-loop                     # resume the unfinished run";

/// Takes BMAD stories through dev, review, pull request, CI and merge, unattended
///
/// Given story keys, it shows a plan, asks once, and delivers the stories in order. Given none, it
/// resumes the unfinished run.
///
/// The exit status is 0 when every story has merged, and after a dry run; 1 when the run is
/// blocked; 2 for bad usage, an unreadable or ambiguous file, or another loop running, all of
/// which leave the state untouched; and 128 + N after signal N.
#[derive(Parser)]
#[command(
    name = "bmad-dev-loop",
    version,
    styles = STYLES,
    max_term_width = 100,
    override_usage = "bmad-dev-loop [OPTIONS] [KEYS]...\n       bmad-dev-loop [-C <DIR>] <COMMAND>",
    after_help = EXAMPLES
)]
pub struct Cli {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) run: run::Args,
    /// Act as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath, display_order = 100)]
    pub(super) directory: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    Plan(plan::Args),
    Demo(demo::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Status(status::Args),
    Logs(logs::Args),
    Report(report::Args),
    Stop(stop::Args),
    Skip(skip::Args),
    Skill(skill::Args),
    Completions(completions::Args),
}

impl Cli {
    /// Exits on bad usage, `--help` and `--version`.
    pub(super) fn read() -> Self {
        let cli = Self::parse();
        // clap's own rule for this would also read `-C DIR status` as a story named "status".
        if cli.command.is_some() && cli.run != run::Args::default() {
            let message = "only -C can come before a command; put the command's options after it";
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        cli
    }

    /// The command that a word which named no story was probably meant to be.
    pub(super) fn command_like(word: &str) -> Option<String> {
        let cli = Self::command();
        let mut names = cli.get_subcommands().map(clap::Command::get_name);
        names.find(|name| strsim::jaro(name, word) > 0.85).map(str::to_owned)
    }
}

pub(super) fn agent_kind() -> impl TypedValueParser<Value = AgentKind> {
    PossibleValuesParser::new(AgentKind::ALL.map(AgentKind::as_str)).try_map(|word| word.parse())
}

pub(super) fn jobs() -> impl TypedValueParser<Value = u8> {
    clap::value_parser!(u8).range(1..=64)
}
