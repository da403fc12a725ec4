//! `init`: a first settings file, from what the project looks like.

mod checks;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use self::checks::Checks;
use crate::agent;
use crate::cli::exit::{CHECK_THE_DISK, Exit, Failure, Outcome, Remedy};
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::forge::{self, Location};
use crate::project::{Project, setup};
use crate::report::Tone;
use crate::secrets::Secrets;
use crate::settings::{self, Flags, Settings, TEAM_FILE};

/// Where a project that has CI on its forge says so.
const CI_FILES: [&str; 7] = [
    ".github/workflows",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".circleci",
    ".woodpecker",
    ".woodpecker.yml",
    ".buildkite",
];

/// Propose settings for this project, and write them
///
/// It writes _bmad/custom/bmad-dev-loop.toml. If that exists, it is left as it is and the proposal
/// is only printed.
#[derive(clap::Args)]
pub struct Args {
    /// Print the proposal and write nothing
    #[arg(long)]
    print: bool,
}

/// What was found, with each failure to find something in words.
struct Survey {
    agent: Result<String, String>,
    /// `None` for the local forge.
    forge: Result<Option<String>, String>,
    setup: Option<String>,
    checks: Checks,
    has_ci: bool,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let proposal = survey(&host).await.to_toml();
    if args.print {
        Stream::Out.write_raw(proposal.as_bytes())?;
        return Ok(Exit::Success);
    }
    // A `_bmad` folder here would make it the root of every project below it.
    if host.repo().await.is_err() && Project::open(&host.root, &Settings::default()).is_err() {
        let cause = format!("{} is no git repository and has no sprint file", host.root.display());
        return Err(Failure::new(cause, "run this in the project's folder, or name that with -C"));
    }
    let path = host.root.join(TEAM_FILE);
    let written = create(&path, &proposal)
        .or_fail(format!("cannot write {}", path.display()), CHECK_THE_DISK)?;

    let mut page = Stream::Out.viewport().page();
    if written {
        page.hang(Tone::Good.of("wrote: "), Tone::Plain, TEAM_FILE);
    } else {
        let text = format!("{TEAM_FILE} exists, and is unchanged. A new one would say:");
        page.hang(Tone::Caution.of("kept: "), Tone::Plain, text);
    }
    page.quote(&proposal);
    page.next("`bmad-dev-loop doctor` checks that a run can start");
    Stream::Out.write(page)?;
    Ok(Exit::Success)
}

/// Returns false if there is a file already.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).map(|()| true),
    }
}

async fn survey(host: &Host) -> Survey {
    // A faulty file is `doctor`'s to report; here it only means that there is less to go on.
    let loaded = settings::load(&host.root, &Flags::default());
    let settings = loaded.map_or_else(|_| Settings::default(), |loaded| loaded.settings);
    let installed_for = Project::assume(&host.root).installed_for();
    let secrets = Secrets::from_env(&host.env);
    let agent = agent::connect(
        &Default::default(),
        &installed_for,
        &host.env,
        &host.supervisor(),
        &secrets,
    );

    let repo = host.repo().await.ok();
    let remote = match &repo {
        Some(repo) => repo.remote_url(&settings.forge.remote).await.ok().flatten(),
        None => None,
    };
    let top = repo.as_ref().map_or(host.root.as_path(), |repo| repo.top());
    Survey {
        agent: agent.map(|agent| agent.kind().to_string()).map_err(|missing| missing.cause),
        forge: match forge::locate(&settings.forge, remote.as_deref(), &host.env) {
            Ok(Location::Local) => Ok(None),
            Ok(Location::Hosted(hosted)) => Ok(Some(hosted.to_string())),
            Err(error) => Err(error.to_string()),
        },
        setup: setup::detect(&host.root).map(|setup| setup.command),
        checks: Checks::of(&host.root),
        has_ci: CI_FILES.iter().any(|name| top.join(name).exists()),
    }
}

impl Survey {
    fn to_toml(&self) -> String {
        let setup = match &self.setup {
            Some(command) => format!("Prepares a worktree. Here, auto runs: {command}"),
            None => "Prepares a worktree. There is no lockfile, so auto runs nothing.".to_owned(),
        };
        let mut file = String::from(
            "# Settings for bmad-dev-loop; `bmad-dev-loop doctor` lists them all.\n\
             # Personal ones go in bmad-dev-loop.user.toml, beside this file.\n\n[workflow]\n",
        );
        file += &setting(&setup, "setup_command", "auto");
        let verify = "A quick check after each change; a failure goes to a fix agent.";
        file += &setting(verify, "verify_command", &self.checks.verify_command());
        if !self.has_ci || self.forge == Ok(None) {
            let command = self.checks.ci_command();
            let comment = match command.is_empty() {
                true => "Fill this in: no CI was found, and nothing merges unchecked.",
                false => "No CI was found, so this must pass on each commit before it merges.",
            };
            file += &setting(comment, "ci_command", &command);
        }

        file += "\n[agent]\n";
        file += &match &self.agent {
            Ok(kind) => {
                setting("claude, codex, opencode, gemini, copilot, command or auto.", "kind", kind)
            }
            Err(cause) => setting(&format!("For now, {cause}."), "kind", "auto"),
        };
        let forge = match &self.forge {
            Ok(Some(forge)) => format!("Here, auto means {forge}."),
            Ok(None) => {
                "With no remote, auto means local: merges move the local branch.".to_owned()
            }
            Err(cause) => format!("Set github, gitea or local: {cause}."),
        };
        file + "\n[forge]\n" + &setting(&forge, "kind", "auto")
    }
}

fn setting(comment: &str, key: &str, value: &str) -> String {
    format!("# {}\n{key} = {}\n", crate::text::line(comment, 200), toml::Value::from(value))
}
