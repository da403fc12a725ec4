//! The timestamped lines that a run leaves behind: its scrollback, or its log when piped.

use super::board::Board;
use super::{Line, Page, Tone, Viewport, units};
use crate::engine::Event;
use crate::finding::Finding;
use crate::forge::{Check, CheckState};
use crate::state::StoryStatus;
use crate::text;

const MAX_TEXT_CHARS: usize = 600;

struct Entry<'a> {
    key: &'a str,
    tone: Tone,
    label: String,
    text: String,
}

/// The lines for one event, given the board as it was before that event.
pub fn record(event: &Event, board: &Board, view: &Viewport) -> Page {
    let mut page = view.page();
    let entries = entries(event, board, view);
    if entries.is_empty() {
        return page;
    }
    let stamp = match view.columns {
        Some(_) => view.zone.to_datetime(view.now).strftime("%H:%M:%S ").to_string(),
        None => format!("{:.0} ", view.now),
    };
    let key_width = board.rows.iter().map(|row| row.key.chars().count()).max().unwrap_or(0);
    for Entry { key, tone, label, text } in entries {
        let head = Tone::Faint.of(&stamp).add(Tone::Strong, format!("{key:key_width$} "));
        page.hang(head.then(&tone.of(label).pad(12)).then(&Line::indent(1)), Tone::Plain, text);
    }
    page
}

fn entries<'a>(event: &'a Event, board: &Board, view: &Viewport) -> Vec<Entry<'a>> {
    let entry = |key: &'a str, tone, label: &str, text: &str| Entry {
        key,
        tone,
        label: label.to_owned(),
        text: text::line(text, MAX_TEXT_CHARS),
    };
    let about = |key: &'a Option<String>| key.as_deref().unwrap_or_default();
    // On a terminal the board shows what has started.
    let piped = view.columns.is_none();
    let one = match event {
        Event::StepStarted { key, activity, detail } if piped => {
            entry(key, Tone::Accent, &activity.to_string(), &format!("started: {detail}"))
        }
        Event::StepFinished { key, activity, seconds, summary } => {
            let mut entry = entry(key, Tone::Accent, &activity.to_string(), summary);
            let summary = if entry.text.is_empty() { "finished" } else { &entry.text };
            entry.text = format!("{summary} ({})", units::duration(*seconds));
            entry
        }
        Event::Reviewed { key, findings } => {
            let found = |finding: &Finding| {
                let tone = if finding.is_high() { Tone::Bad } else { Tone::Faint };
                entry(key, tone, "finding", &describe(finding))
            };
            return findings.iter().map(found).collect();
        }
        Event::PullRequest { key, number, url } => {
            // The local forge's are long paths, which the board shows while they matter.
            let link = if piped || !url.starts_with("file:") { url } else { "opened" };
            entry(key, Tone::Accent, "pull request", &format!("#{number} {link}"))
        }
        Event::Checks { key, attempt, checks } => {
            let before = board.row(key).map_or(&[][..], |row| &row.live.checks);
            let changed = checks.iter().filter(|&check| !before.contains(&check.into()));
            let shown = changed.filter(|check| piped || check.state != CheckState::Pending);
            let line = |check| {
                let (tone, outcome) = outcome(check);
                let again =
                    if *attempt > 1 { format!(" (attempt {attempt})") } else { String::new() };
                entry(key, tone, "check", &format!("{outcome}{again}"))
            };
            return shown.map(line).collect();
        }
        Event::Waiting { key, reason, until } => {
            let known = board.row(key).and_then(|row| row.live.waiting.as_ref());
            if known.is_some_and(|known| known.reason == *reason) {
                return Vec::new();
            }
            let until = until.map(|until| format!(" (until {})", view.time(until)));
            entry(key, Tone::Caution, "waiting", &format!("{reason}{}", until.unwrap_or_default()))
        }
        Event::Merged { key, title, .. } => {
            // A slug is one word, which cannot be wrapped.
            let room =
                view.columns.map_or(usize::MAX, |columns| columns.saturating_sub(32).max(20));
            entry(key, Tone::Good, "merged", &text::clip(title, room))
        }
        Event::Status { key, status: StoryStatus::Blocked } => {
            entry(key, Tone::Bad, "blocked", board.row(key).map_or("", |row| &row.title))
        }
        Event::Notice { key, text } => entry(about(key), Tone::Faint, "note", text),
        Event::Warning { key, text } => entry(about(key), Tone::Caution, "warning", text),
        // Someone has to carry it out, so none of it is cut.
        Event::Instruction { text } => {
            Entry { text: text.clone(), ..entry("", Tone::Caution, "instruction", "") }
        }
        _ => return Vec::new(),
    };
    vec![one]
}

fn describe(finding: &Finding) -> String {
    let place = finding.location.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
    format!("{}: {}{place}", finding.severity, finding.title)
}

fn outcome(check: &Check) -> (Tone, String) {
    let (tone, words) = match &check.state {
        CheckState::Pending => (Tone::Accent, "is running".to_owned()),
        CheckState::Passed => (Tone::Accent, "passed".to_owned()),
        CheckState::Skipped => (Tone::Faint, "was skipped".to_owned()),
        CheckState::Failed => (Tone::Bad, "failed".to_owned()),
        CheckState::Interrupted(why) => (Tone::Caution, format!("was cut short: {why}")),
        CheckState::NeverStarted(why) => (Tone::Bad, format!("never started: {why}")),
        CheckState::Unknown(word) => (Tone::Caution, format!("ended as {word}")),
    };
    (tone, format!("{} {words}", check.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::board::Row;
    use crate::report::page::tests::{at, shown, viewport};

    fn piped(events: &[Event]) -> String {
        let mut board = Board::default();
        board.rows.push(Row { key: "4-1".into(), ..Row::default() });
        let mut lines = Vec::new();
        for event in events {
            lines.push(shown(&record(event, &board, &viewport(None, 0))));
            board.apply(event, at(0));
        }
        lines.join("|")
    }

    #[test]
    fn only_news_is_logged() {
        let checks = |state| Event::Checks {
            key: "4-1".into(),
            attempt: 1,
            checks: vec![
                Check::new("1", "lint", CheckState::Passed),
                Check::new("2", "test", state),
            ],
        };
        let wait =
            Event::Waiting { key: "4-1".into(), reason: "approval".into(), until: Some(at(60)) };
        let log =
            piped(&[checks(CheckState::Pending), checks(CheckState::Failed), wait.clone(), wait]);
        assert_eq!(
            log.replace("2027-01-15T08:00:00Z 4-1 ", ""),
            "check        lint passed\ncheck        test is running|check        test failed|\
             waiting      approval (until 08:01)|"
        );
    }

    #[test]
    fn outside_text_cannot_forge_a_line() {
        let warning = Event::Warning { key: None, text: "a\n::error::b".into() };
        assert_eq!(piped(&[warning]), "2027-01-15T08:00:00Z     warning      a ::error::b");
    }
}
