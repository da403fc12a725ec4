//! `completions`: shell completions and the man page.

use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::cli::Cli;
use crate::cli::exit::{Exit, Outcome, REPORT_A_BUG, Remedy};
use crate::cli::terminal::Stream;

/// Print shell completions or the man page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bmad-dev-loop completions bash >~/.local/share/bash-completion/completions/bmad-dev-loop
  bmad-dev-loop completions zsh >~/.zfunc/_bmad-dev-loop
  bmad-dev-loop completions fish >~/.config/fish/completions/bmad-dev-loop.fish
  bmad-dev-loop completions man >~/.local/share/man/man1/bmad-dev-loop.1")]
pub struct Args {
    /// What to print
    target: Target,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Bash,
    Zsh,
    Fish,
    Elvish,
    Powershell,
    Man,
}

pub fn main(args: Args) -> Outcome {
    let completions = |shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "bmad-dev-loop", &mut script);
        script
    };
    let text = match args.target {
        Target::Bash => completions(Shell::Bash),
        Target::Zsh => completions(Shell::Zsh),
        Target::Fish => completions(Shell::Fish),
        Target::Elvish => completions(Shell::Elvish),
        Target::Powershell => completions(Shell::PowerShell),
        Target::Man => man_page().or_fail("cannot make the man page", REPORT_A_BUG)?,
    };
    Stream::Out.write_raw(&text)?;
    Ok(Exit::Success)
}

/// One page for every command. clap_mangen's own list of commands refers to a page for each.
fn man_page() -> std::io::Result<Vec<u8>> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = Vec::new();
    let man = Man::new(cli.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    page.extend(verbatim(&cli.get_after_help().unwrap_or(&Default::default()).to_string()));
    page.extend(b".SH COMMANDS\n");
    for command in cli.get_subcommands() {
        page.extend(format!(".SS {}\n", command.get_name()).bytes());
        page.extend(verbatim(&command.clone().term_width(72).render_long_help().to_string()));
    }
    Ok(page)
}

fn verbatim(text: &str) -> Vec<u8> {
    let line = |line: &str| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-"));
    format!(".PP\n.nf\n{}.fi\n", text.lines().map(line).collect::<String>()).into_bytes()
}
