//! Finds and sets a story file's status, in the forms in which people write it.

use std::ops::Range;

use super::frontmatter;
use crate::project::name::fold;
use crate::project::{Status, edit, yaml};
use crate::text;

const LABELS: [&str; 8] =
    ["status", "story-status", "current-status", "statut", "estado", "stato", "статус", "状态"];
const LONGEST_STATUS_WORDS: usize = 4;

/// Sets the status to `done`, in the frontmatter and in the text. Other bytes stay as they are.
pub fn mark_done(story: &[u8]) -> Vec<u8> {
    let Ok(text) = text::decode(story) else { return story.into() };
    let unfinished =
        places(&text).into_iter().filter(|place| status_at(&text, place) != Status::Done);
    let splices = unfinished.map(|place| (place, Status::Done.as_str().into())).collect();
    edit::encode_like(story, &edit::splice(&text, splices))
}

pub(super) fn status(text: &str) -> Option<Status> {
    places(text).first().map(|place| status_at(text, place))
}

fn status_at(text: &str, place: &Range<usize>) -> Status {
    Status::parse(text.get(place.clone()).unwrap_or_default())
}

fn places(text: &str) -> Vec<Range<usize>> {
    let front = frontmatter(text).map_or(0, |front| front.end);
    let in_front =
        text.get(..front).and_then(|front| yaml::cell(front, &yaml::field(front, "status").ok()??));
    let in_body = in_body(text, front, in_front.is_none());
    in_front.into_iter().chain(in_body).collect()
}

/// The first status in the text. Below the opening section, only one of BMAD's own counts.
fn in_body(text: &str, start: usize, look_past_opening: bool) -> Option<Range<usize>> {
    let mut in_opening = true;
    let mut expected = None;
    for (offset, line) in prose(text).filter(|(offset, _)| *offset >= start) {
        let is_heading = line.trim_start().starts_with('#');
        let value = match expected.take() {
            Some(Below::Line) if !is_heading => labelled(line).or(Some(0..line.len())),
            Some(Below::Column(column)) => cells(line).nth(column),
            _ => labelled(line),
        };
        if let Some(place) = value.and_then(|value| phrase(line, value, in_opening)) {
            return Some(offset + place.start..offset + place.end);
        }
        if is_label(line) {
            expected = Some(Below::Line);
        } else if line.trim_start().starts_with("##") {
            in_opening = false;
            look_past_opening.then_some(())?;
        } else if in_opening {
            let is_status = |cell| line.get(cell).is_some_and(is_label);
            expected = cells(line).position(is_status).map(Below::Column);
        }
    }
    None
}

/// Where the value is when a label stands alone: a heading, or the head of a table's column.
enum Below {
    Line,
    Column(usize),
}

/// The lines outside code fences and comments, other than blank ones and tables' rules.
fn prose(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut closer: Option<&str> = None;
    edit::lines(text).filter(move |(_, line)| {
        let line = line.trim_start();
        let was_inside = closer.is_some();
        closer = match closer {
            Some("-->") if line.contains("-->") => None,
            Some(fence) if line.starts_with(fence) => None,
            None if line.starts_with("<!--") && !line.contains("-->") => Some("-->"),
            None => ["```", "~~~"].into_iter().find(|fence| line.starts_with(fence)),
            inside => inside,
        };
        !was_inside
            && closer.is_none()
            && !line.starts_with("<!--")
            && line.contains(char::is_alphanumeric)
    })
}

fn is_label(text: &str) -> bool {
    text.len() < 64 && LABELS.contains(&fold(text).as_str())
}

/// The parts of a line between its bars.
fn cells(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.split('|').scan(0, |next, cell| {
        let start = std::mem::replace(next, *next + cell.len() + 1);
        Some(start..start + cell.len())
    })
}

/// What follows `Status:` in a line, or the cell after `| Status |` if that holds a status.
fn labelled(line: &str) -> Option<Range<usize>> {
    let mut cells = cells(line).peekable();
    while let Some(cell) = cells.next() {
        let text = line.get(cell.clone())?;
        if is_label(text) {
            return cells
                .peek()
                .cloned()
                .filter(|next| phrase(line, next.clone(), false).is_some());
        }
        if let Some((label, value)) = text.split_once([':', '：'])
            && is_label(label)
        {
            return Some(cell.end - value.len()..cell.end);
        }
    }
    None
}

/// The words of a value that are the status, without emphasis, emoji or a remark after them.
fn phrase(line: &str, value: Range<usize>, accept_unknown: bool) -> Option<Range<usize>> {
    let text = line.get(value.clone())?;
    let from_first_word = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let start = value.end - from_first_word.len();
    let is_wording = |c: char| c.is_alphanumeric() || " -_'".contains(c);
    let words = from_first_word.split(|c| !is_wording(c)).next()?.split(" -").next()?;
    let words = words.trim_end_matches(|c: char| !c.is_alphanumeric());
    let ends = words.match_indices(' ').map(|(end, _)| end).chain([words.len()]);
    let is_known =
        |end: &usize| words.get(..*end).is_some_and(|words| Status::parse(words).is_known());
    let is_short = (1..=LONGEST_STATUS_WORDS).contains(&words.split_whitespace().count());
    let end = match ends.take(LONGEST_STATUS_WORDS).filter(is_known).last() {
        // "Ready for QA" is one unknown status, where "review since Monday" is a known one.
        Some(end) if !words.get(end..)?.starts_with(" for ") => end,
        _ if accept_unknown && is_short => words.len(),
        _ => return None,
    };
    Some(start..start + end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn done(story: &str) -> String {
        String::from_utf8(mark_done(story.as_bytes())).unwrap()
    }

    #[test]
    fn only_the_status_changes_in_each_form() {
        for form in [
            "# Story 1.1\n\nStatus: @\n\n## Review\n\nStatus: review\n",
            "\u{feff}# Story\r\n\r\n**Status:** @\r\n",
            "- **Status**: `@` (since Monday)",
            "> **Status: @**",
            "Status: ✅ @ - see the notes",
            "**Epic:** 4 | **Status:** @ | **Points:** 3",
            "## Status\n\n<!-- one word -->\n_@_\n\n## Story\n",
            "## Status: @\n",
            "| Field | Value |\n|---|---|\n| **Status** | @ |\n",
            "| Epic | Status | Points |\n|---|---|---|\n| 4 | @ | 3 |\n",
            "---\ntitle: a: b\nstatus: '@' # or done\n---\n\nStatus: @\n",
            "---\nstatus: @\n---\n## Review\nStatus: review\n",
            "```\nStatus: review\n```\n## Details\nStatus: 200 OK\n\nStatus: @\n",
            "# Story\r\rStatut : @\r",
            "状态：@\n",
        ] {
            for status in ["ready-for-dev", "Ready for Review", "in_progress"] {
                assert_eq!(done(&form.replace('@', status)), form.replace('@', "done"));
            }
        }
    }

    #[test]
    fn an_unknown_status_is_replaced_only_at_the_top() {
        assert_eq!(done("Status: Ready for QA\n"), "Status: done\n");
        assert_eq!(done("# S\n## Status\nApproved\n"), "# S\n## Status\ndone\n");
    }

    #[test]
    fn a_file_with_nothing_to_set_is_unchanged() {
        for story in [
            "",
            "Status: Done\n",
            "# Story\n\n## API\n\nStatus: 404\n",
            "## Status\n\n## Story\n\nReady to go.\n",
            "# Story 2.1: Order status: review page\n",
        ] {
            assert_eq!(done(story), story);
        }
        assert_eq!(mark_done(b"Status: review \xff"), b"Status: review \xff");
    }
}
