//! Keeps `docs/cli.md` in step with the argument definitions.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use bmad_dev_loop::cli::Cli;
use clap::{Arg, Command, CommandFactory};

const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test it cli_reference";
/// What follows this line of the page is generated; what precedes it is prose.
const MARKER: &str = "<!-- The rest of this page is generated from src/cli/";

#[test]
fn the_manual_matches_the_arguments() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cli.md");
    let page = fs::read_to_string(&path).unwrap();
    let (prose, _) = page.split_once(MARKER).expect("the page has its marker");

    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut wanted = format!("{prose}{MARKER} by `{REGENERATE}`. -->\n");
    describe(&mut wanted, &mut cli, "");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &wanted).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == wanted, "docs/cli.md is stale: run {REGENERATE}");
}

fn describe(page: &mut String, command: &mut Command, name: &str) {
    let heading = if name.is_empty() { "Running stories" } else { name };
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let about: Vec<String> =
        about.split("\n\n").map(|p| format!("{}.", p.trim_end_matches('.'))).collect();
    let usage =
        command.render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    write!(page, "\n## {heading}\n\n{}\n\n```\n{usage}\n```\n", about.join("\n\n")).unwrap();

    let everywhere =
        |arg: &Arg| !name.is_empty() && ["help", "directory"].contains(&arg.get_id().as_str());
    let arguments = command.get_arguments().filter(|arg| !arg.is_hide_set() && !everywhere(arg));
    let rows: String = arguments.map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    if let Some(examples) = command.get_after_help() {
        let examples = examples.to_string().replace("\n  ", "\n").replace("Examples:\n", "");
        write!(page, "\n```sh\n{examples}\n```\n").unwrap();
    }
    for child in command.get_subcommands_mut() {
        describe(page, child, format!("{name} {}", child.get_name()).trim());
    }
}

fn row(arg: &Arg) -> String {
    let short = arg.get_long().and(arg.get_short()).map(|short| format!("`-{short}`, "));
    let values: Vec<String> =
        arg.get_possible_values().iter().map(|v| format!("`{}`", v.get_name())).collect();
    let values = if values.is_empty() { String::new() } else { format!(": {}", values.join(", ")) };
    format!("| {}`{arg}` | {}{values} |\n", short.unwrap_or_default(), arg.get_help().unwrap())
}
