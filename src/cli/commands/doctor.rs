//! `doctor`: the run's preflight checks, and the settings that it would use.

use std::rc::Rc;

use crate::cli::exit::{Exit, Outcome};
use crate::cli::site::{Host, Site};
use crate::cli::terminal::Stream;
use crate::engine::{self, Diagnosis, Problem};
use crate::project::Project;
use crate::report::{Line, Page, Tone, units};
use crate::secrets::Secrets;
use crate::settings::{self, Effective, Flags, Layer};

pub async fn main(host: Host) -> Outcome {
    let loaded = settings::load(&host.root, &Flags::default())?;
    // The other checks are still of use without a sprint file.
    let (project, outcome) = match Project::open(&host.root, &loaded.settings) {
        Ok(project) => {
            let found =
                [&[project.sprint_file.display().to_string()], &project.notices[..]].concat();
            (project, Ok(found.join("\n")))
        }
        Err(error) => {
            let problem = Problem { cause: error.to_string(), hint: String::new() };
            (Project::assume(&host.root), Err(problem))
        }
    };
    let secrets = Secrets::from_env(&host.env);
    let world = Site { host, project, settings: loaded.settings }.into_world(Rc::new(drop)).await?;
    let mut diagnoses = vec![Diagnosis { subject: "sprint file", outcome }];
    diagnoses.extend(engine::diagnose(&world).await);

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
