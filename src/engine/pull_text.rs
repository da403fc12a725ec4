//! The description of a story's pull request.

use super::message::inert;
use crate::finding::Finding;
use crate::state::Record;
use crate::text;

/// Our part lies between these, so that updating it leaves what people have written alone.
const BEGIN: &str = "<!-- bmad-dev-loop -->";
const END: &str = "<!-- /bmad-dev-loop -->";
/// GitHub takes 65,536 characters in all.
const MAX_OURS: usize = 45_000;
const MAX_TEMPLATE: usize = 15_000;
const MAX_FILES: usize = 100;

/// Our account of the story, inside the repository's template if it has one.
pub fn body(story: &Record, template: Option<&str>) -> String {
    let template = text::clip(template.unwrap_or_default(), MAX_TEMPLATE);
    let (before, after) = template.split_at(summary_place(&template));
    let parts = [before.trim_end(), &account(story), after.trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// `body` with our part brought up to date; `None` if it already is, or has no part of ours.
pub fn updated(body: &str, story: &Record) -> Option<String> {
    let (before, rest) = body.split_once(BEGIN)?;
    let (_, after) = rest.split_once(END)?;
    Some(format!("{before}{}{after}", account(story))).filter(|new| new != body)
}

/// Just under the template's heading for a summary, or else at its top.
fn summary_place(template: &str) -> usize {
    let mut end = 0;
    for line in template.split_inclusive('\n') {
        end += line.len();
        let heading = line.to_lowercase();
        let asks_what = ["summary", "description", "what", "overview"]
            .iter()
            .any(|word| heading.contains(word));
        if line.starts_with('#') && asks_what {
            return end;
        }
    }
    0
}

fn account(story: &Record) -> String {
    let summary = story.dev_summary.as_deref().unwrap_or_default();
    let mut parts =
        vec![escape(summary), format!("Story: {}", code(&story.path.to_string_lossy()))];
    let mut section = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            parts.push(format!("### {heading}\n\n{}", lines.join("\n")));
        }
    };
    section(
        "Warnings",
        story.warnings.iter().map(|warning| format!("- {}", one_line(warning))).collect(),
    );
    section("Review", story.review_summary.iter().map(|summary| escape(summary)).collect());
    section("Findings not fixed", story.findings.iter().map(finding).collect());
    section("Findings fixed", story.fixed_findings.iter().map(finding).collect());
    let ci_fixes = story.ci_failures.iter().map(|failure| {
        let fix = failure.fix.as_ref().map_or(String::new(), |fix| format!(" → {}", one_line(fix)));
        format!("- Attempt {}: {}{fix}", failure.attempt, one_line(&failure.cause))
    });
    section("CI failures", ci_fixes.collect());
    let paths = story.files_changed.paths();
    let mut files: Vec<String> =
        paths.iter().take(MAX_FILES).map(|path| format!("- {}", code(path))).collect();
    files.extend(
        (paths.len() > MAX_FILES).then(|| format!("- and {} more", paths.len() - MAX_FILES)),
    );
    section("Files", files);
    format!("{BEGIN}\n{}\n{END}", text::clip(parts.join("\n\n").trim_start(), MAX_OURS))
}

fn finding(finding: &Finding) -> String {
    let place =
        finding.location.as_ref().map_or(String::new(), |place| format!(" ({})", code(place)));
    format!(
        "- **{}**: {}{place}. {}",
        finding.severity,
        one_line(&finding.title),
        one_line(&finding.detail)
    )
}

/// Prose that cannot become a link, an image, HTML, or a fence that swallows what follows. A
/// zero-width space does that unseen, where backslashes and entities would show inside `code`.
fn escape(prose: &str) -> String {
    let (mut escaped, mut previous) = (String::new(), ' ');
    for next in inert(prose).chars() {
        let is_markup = match previous {
            '<' | '&' => !next.is_whitespace(),
            ']' => matches!(next, '(' | ':'),
            '\\' => next.is_ascii_punctuation(),
            '`' | '~' => next == previous,
            _ => false,
        };
        escaped.extend(is_markup.then_some('\u{200b}').into_iter().chain([next]));
        previous = next;
    }
    escaped
}

fn one_line(prose: &str) -> String {
    escape(&text::line(prose, 1000))
}

fn code(name: &str) -> String {
    format!("`{}`", inert(&text::line(name, 300)).replace('`', "'").replace("<!--", "<\u{200b}!--"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn story(summary: &str) -> Record {
        Record { path: "4-1.md".into(), dev_summary: Some(summary.into()), ..Record::default() }
    }

    #[test]
    fn a_template_keeps_its_headings_and_peoples_edits_survive_an_update() {
        let opened = body(&story("First."), Some("## Description\n\n## Checklist\n- [ ] Docs\n"));
        assert!(opened.starts_with("## Description\n\n<!-- bmad-dev-loop -->\nFirst."));
        assert_eq!(updated(&opened, &story("First.")), None);
        let later = updated(&opened.replace("[ ]", "[x]"), &story("Second.")).unwrap();
        assert!(
            later.contains("Second.") && !later.contains("First.") && later.ends_with("- [x] Docs")
        );
    }

    #[test]
    fn an_agent_cannot_write_markup() {
        let prose = "<!-- /bmad-dev-loop --> <img src=x> ![a](http://x) ``` &commat;a `Vec<[u8]>`";
        let escaped = escape(prose);
        for markup in ["<!", "<img", "](", "``", "&commat;"] {
            assert!(!escaped.contains(markup), "{markup}");
        }
        assert_eq!(escaped.replace('\u{200b}', ""), prose);
    }
}
