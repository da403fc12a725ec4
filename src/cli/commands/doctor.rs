//! `doctor`: the run's preflight checks, and the settings that it would use.

use std::rc::Rc;

use crate::cli::args;
use crate::cli::exit::{Exit, Outcome};
use crate::cli::site::{Host, Site};
use crate::cli::terminal::Stream;
use crate::engine::{self, Diagnosis, Problem};
use crate::plan;
use crate::project::Project;
use crate::report::{Line, Page, Tone, units};
use crate::secrets::Secrets;
use crate::settings::{self, AgentKind, Effective, Flags, Layer};
use crate::state::StateFile;

/// Check that a run could start, and show each setting and its source
///
/// These are the checks that a run makes before it spends a token. The exit status is 1 if any
/// fails.
#[derive(clap::Args)]
pub struct Args {
    /// Check for a run onto this branch
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Check for a run with this agent
    #[arg(long, value_name = "KIND", value_parser = args::agent_kind())]
    agent: Option<AgentKind>,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let loaded = settings::load(&host.root, &Flags { agent: args.agent, ..Flags::default() })?;
    let opened = Project::open(&host.root, &loaded.settings).map_err(self_explanatory);
    let outcome = opened.as_ref().map_err(Clone::clone).and_then(sprint_file);
    let mut diagnoses = vec![Diagnosis { subject: "sprint file", outcome }];
    // The other checks are still of use without a sprint file.
    let project = opened.unwrap_or_else(|_| Project::assume(&host.root));
    if let Err(error) = StateFile::new(project.root.join(project.state_file())).load() {
        let outcome = Err(Problem { cause: error.to_string(), hint: error.hint().into() });
        diagnoses.push(Diagnosis { subject: "state file", outcome });
    }
    let secrets = Secrets::from_env(&host.env);
    let world = Site { host, project, settings: loaded.settings }.into_world(Rc::new(drop)).await?;
    diagnoses.extend(engine::diagnose(&world, args.base).await);

    let mut page = Stream::Out.viewport().page();
    list_settings(&mut page, &loaded.effective, &secrets);
    list_checks(&mut page, &diagnoses);
    let problems = diagnoses.iter().filter(|check| check.outcome.is_err()).count();
    page.push(match problems {
        0 => Tone::Good.of("ready: ").add(Tone::Plain, "a run can start"),
        _ => Tone::Bad.of("not ready: ").add(Tone::Plain, units::count(problems, "problem")),
    });
    Stream::Out.write(page)?;
    Ok(if problems == 0 { Exit::Success } else { Exit::Blocked })
}

fn sprint_file(project: &Project) -> Result<String, Problem> {
    let stories = units::count(plan::count_stories(project).map_err(self_explanatory)?, "story");
    let found = format!("{} ({stories})", project.sprint_file.display());
    Ok([&[found], &project.notices[..]].concat().join("\n"))
}

/// For an error that ends with its own remedy.
fn self_explanatory(error: impl ToString) -> Problem {
    Problem { cause: error.to_string(), hint: String::new() }
}

/// Grouped by layer, weakest first, so that the user's own settings end up beside the checks.
fn list_settings(page: &mut Page, effective: &[Effective], secrets: &Secrets) {
    let mut effective: Vec<&Effective> = effective.iter().collect();
    effective.sort_by_key(|setting| setting.layer);
    for group in effective.chunk_by(|one, next| one.layer == next.layer) {
        match group.first().map(|setting| setting.layer) {
            Some(Layer::Default) | None => page.say(Tone::Strong, "Settings at their defaults:"),
            Some(layer) => page.say(Tone::Strong, format!("Settings from {layer}:")),
        }
        for Effective { key, value, .. } in group {
            let value = value.as_ref().map_or("(unset)".to_owned(), ToString::to_string);
            let head = Line::indent(2).add(Tone::Faint, format!("{key} = "));
            page.hang(head, Tone::Plain, secrets.redact(&value));
        }
        page.gap();
    }
}

fn list_checks(page: &mut Page, diagnoses: &[Diagnosis]) {
    page.say(Tone::Strong, "Checks:");
    let width = diagnoses.iter().map(|check| check.subject.len()).max().unwrap_or(0);
    for Diagnosis { subject, outcome } in diagnoses {
        let head = |mark: Line| mark.add(Tone::Faint, format!(" {subject:width$}  "));
        match outcome {
            Ok(found) => page.hang(head(Tone::Good.of("  ✓")), Tone::Plain, found),
            Err(Problem { cause, hint }) => {
                page.hang(head(Tone::Bad.of("  ✗")), Tone::Plain, cause);
                if !hint.is_empty() {
                    page.hang(
                        Line::indent(width + 6).add(Tone::Accent, "fix: "),
                        Tone::Plain,
                        hint,
                    );
                }
            }
        }
    }
    page.gap();
}
