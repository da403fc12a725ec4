//! The run as a document: Markdown, or one self-contained HTML page.

use std::collections::BTreeMap;

use jiff::Timestamp;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value};
use serde::Serialize;

use super::board::last_sign_of_life;
use super::timeline::Axis;
use super::units;
use crate::state::{Activity, HaltEntry, Record, RunStatus, SkippedStory, Span, State, Summary};
use crate::text;
use crate::usage::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Html,
}

#[derive(Serialize)]
struct Document<'a> {
    project: &'a str,
    keys: String,
    status: RunStatus,
    dead: bool,
    started: Option<String>,
    elapsed: Option<String>,
    spent: Option<String>,
    #[serde(flatten)]
    bill: Bill,
    summary: Summary,
    planned: usize,
    stories: Vec<Story<'a>>,
    ticks: Vec<String>,
    shares: Vec<Share>,
    halt: Option<&'a HaltEntry>,
    earlier_halts: Vec<(String, &'a str)>,
    skipped: &'a [SkippedStory],
}

#[derive(Serialize)]
struct Story<'a> {
    record: &'a Record,
    status: String,
    link: Option<&'a str>,
    worked: Option<String>,
    spent: Option<String>,
    bars: Vec<Bar>,
}

/// A span, placed on the axis in percent.
#[derive(Serialize)]
struct Bar {
    activity: Activity,
    time: String,
    left: String,
    width: String,
}

/// What one kind of work took, over all stories.
#[derive(Serialize)]
struct Share {
    activity: Activity,
    time: String,
    percent: String,
    #[serde(flatten)]
    bill: Bill,
}

#[derive(Serialize)]
struct Bill {
    tokens: Option<String>,
    cost: Option<String>,
}

impl From<Usage> for Bill {
    fn from(usage: Usage) -> Self {
        let tokens = (usage.tokens > 0).then(|| units::tokens(usage.tokens));
        Self { tokens, cost: usage.cost_usd.map(units::dollars) }
    }
}

pub fn render(
    format: Format,
    project: &str,
    state: &State,
    running: bool,
) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    templates.set_syntax(
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
    );
    // Every value passes through here, so a template cannot forget to escape one.
    templates.set_formatter(move |out, _, value| {
        let text = text::plain(&value.to_string());
        Ok(match format {
            _ if value.is_safe() => out.write_str(&text),
            Format::Html => write!(out, "{}", minijinja::HtmlEscape(&text)),
            Format::Markdown => out.write_str(&inline_markdown(&text)),
        }?)
    });
    templates.set_auto_escape_callback(|_| AutoEscape::None);
    templates.add_filter("code_block", code_block);
    let template = match format {
        Format::Markdown => include_str!("templates/report.md"),
        Format::Html => include_str!("templates/report.html"),
    };
    templates.render_str(template, Serde(&Document::new(project, state, running)))
}

impl<'a> Document<'a> {
    fn new(project: &'a str, state: &'a State, running: bool) -> Self {
        let spans =
            || state.stories.iter().chain(&state.set_aside).flat_map(|story| &story.timeline);
        let axis = Axis::new(spans());
        let planned =
            state.stories.iter().map(|story| Story::new(story, story.status.to_string(), &axis));
        let set_aside =
            state.set_aside.iter().map(|story| Story::new(story, "set aside".into(), &axis));
        let mut halts: Vec<&HaltEntry> = state.halts.iter().collect();
        let halt = halts.pop_if(|_| state.status == RunStatus::Blocked);
        let recall =
            |halt: &'a HaltEntry| Some((utc(halt.at), halt.blocking_condition.as_deref()?));
        let lifetime = state.started.zip(last_sign_of_life(state));
        Self {
            project,
            keys: state.keys.join(" "),
            status: state.status,
            dead: state.status == RunStatus::InProgress && !running,
            started: state.started.map(utc),
            elapsed: lifetime
                .map(|(start, end)| units::duration(units::seconds_between(start, end))),
            spent: units::usage(state.usage()),
            bill: state.usage().into(),
            summary: state.summary(),
            planned: state.stories.len(),
            stories: planned.chain(set_aside).collect(),
            ticks: (1..=4)
                .map(|tick| units::duration(axis.seconds * f64::from(tick) / 4.0))
                .collect(),
            shares: shares(spans()),
            halt,
            earlier_halts: halts.into_iter().filter_map(recall).collect(),
            skipped: &state.skipped,
        }
    }
}

impl<'a> Story<'a> {
    fn new(record: &'a Record, status: String, axis: &Axis) -> Self {
        let bar = |span: &Span| Bar {
            activity: span.activity,
            time: units::duration(span.seconds),
            left: format!("{:.3}", percent(axis.place(span.started), axis.seconds)),
            width: format!("{:.3}", percent(span.seconds, axis.seconds)),
        };
        let worked = Axis::new(record.timeline.iter()).seconds;
        Self {
            record,
            status,
            link: record.pr_url.as_deref().filter(|url| is_link(url)),
            worked: (worked > 0.0).then(|| units::duration(worked)),
            spent: units::usage(record.usage()),
            bars: record.timeline.iter().map(bar).collect(),
        }
    }
}

/// Largest first.
fn shares<'a>(spans: impl Iterator<Item = &'a Span>) -> Vec<Share> {
    let mut totals = BTreeMap::<Activity, (f64, Usage)>::new();
    for span in spans {
        let (seconds, usage) = totals.entry(span.activity).or_default();
        *seconds += span.seconds;
        *usage += Usage { tokens: span.tokens, cost_usd: span.cost_usd };
    }
    let whole = totals.values().map(|(seconds, _)| seconds).sum();
    let mut totals = Vec::from_iter(totals);
    totals.sort_by(|(_, (one, _)), (_, (other, _))| other.total_cmp(one));
    let share = |(activity, (seconds, usage)): (Activity, (f64, Usage))| Share {
        activity,
        time: units::duration(seconds),
        percent: format!("{:.0}", percent(seconds, whole)),
        bill: usage.into(),
    };
    totals.into_iter().map(share).collect()
}

fn percent(part: f64, whole: f64) -> f64 {
    if part > 0.0 && whole > 0.0 { (100.0 * part / whole).min(100.0) } else { 0.0 }
}

fn utc(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// The state file can be edited, and `javascript:` must not become a link.
fn is_link(url: &str) -> bool {
    ["https://", "http://", "file:///"].iter().any(|scheme| url.starts_with(scheme))
}

/// One line that Markdown shows as it is. The joiner keeps `@name` from notifying anyone.
fn inline_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text::line(text, usize::MAX).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '#' | '$' => {
                escaped.extend(['\\', c]);
            }
            '@' => escaped += "@\u{2060}",
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Indented rather than fenced, so that nothing in the text can end the block.
fn code_block(text: &str) -> Value {
    let lines: Vec<String> = text::plain(text).lines().map(|line| format!("    {line}")).collect();
    Value::from_safe_string(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Finding, Severity};
    use crate::report::page::tests::at;
    use crate::state::{CiFailure, FilesChanged};

    const HOSTILE: &str = "<script>x</script>\"\x1b[2J|![a](b) @all\n```\n# heading";

    fn hostile_state() -> State {
        let text = || HOSTILE.to_owned();
        let finding = Finding {
            severity: Severity::Low,
            title: text(),
            detail: text(),
            location: Some(text()),
        };
        let story = Record {
            key: text(),
            title: text(),
            branch: Some(text()),
            pr_number: Some(1),
            pr_url: Some("javascript:alert(1)".into()),
            dev_summary: Some(text()),
            review_summary: Some(text()),
            warnings: vec![text()],
            files_changed: FilesChanged::Paths(vec![text()]),
            findings: vec![finding.clone()],
            fixed_findings: vec![finding],
            ci_failures: vec![CiFailure {
                cause: text(),
                fix: Some(text()),
                ..CiFailure::default()
            }],
            ..Record::default()
        };
        let halt = HaltEntry {
            at: at(0),
            status: RunStatus::Blocked,
            blocking_condition: Some(text()),
            story: Some(text()),
            evidence: Some(text()),
            work: vec![text()],
            next: Some(text()),
        };
        State {
            status: RunStatus::Blocked,
            keys: vec![text()],
            stories: vec![story.clone()],
            set_aside: vec![story],
            skipped: vec![SkippedStory { key: text(), reason: text() }],
            halts: vec![halt.clone(), halt],
            ..State::default()
        }
    }

    #[test]
    fn hostile_text_stays_text_in_html() {
        let page = render(Format::Html, HOSTILE, &hostile_state(), false).unwrap();
        assert!(page.contains("&lt;script&gt;x"));
        for live in ["<script", "javascript:", "\x1b"] {
            assert!(!page.contains(live), "{live}");
        }
    }

    #[test]
    fn hostile_text_stays_text_in_markdown() {
        let page = render(Format::Markdown, HOSTILE, &hostile_state(), false).unwrap();
        assert!(page.contains("\n\n    <script>x</script>"), "the evidence is a code block");
        for line in page.lines().filter(|line| !line.starts_with("    ")) {
            for live in
                ["<script>", "javascript:", "\x1b", "![", "@all", "```", " # heading", "\"|"]
            {
                assert!(!line.contains(live), "{live} in {line}");
            }
        }
    }
}
