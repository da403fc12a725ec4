//! Sets statuses and adds rows, then reads the result back to see that nothing else changed.

use std::collections::HashMap;

use super::read::FLAT;
use super::{Board, BoardError, Row, Shape, Status, decode, row_id};
use crate::project::edit::{self, Splice};
use crate::project::name::Name;

/// Sets a story's row to `done`, adding it if need be, and starts its epic if that is in the backlog.
pub fn mark_done(board: &[u8], row: &str) -> Result<Vec<u8>, BoardError> {
    let source = decode(board)?;
    let parsed = Board::parse(&source)?;
    let found = parsed.same_row(row)?.map(|at| &parsed.rows[at]);
    let epic = found.map_or_else(|| epic_of(&Name::parse(row)), |row| row.epic.clone());
    let mut wanted = vec![(found.map_or(row, |row| &row.written), &Status::Done)];
    let is_its_epic = |row: &Row| matches!(&row.name, Name::Epic(id) if Some(id) == epic.as_ref());
    if let Some(at) = parsed.rows.iter().position(is_its_epic)
        && parsed.sure_status(at) == Some(&Status::Backlog)
        && parsed.check_writable(at).is_ok()
    {
        wanted.push((&parsed.rows[at].written, &Status::InProgress));
    }
    Ok(edit::encode_like(board, &with_statuses(&parsed, &wanted)?))
}

/// The board's text with these rows at these statuses.
pub(super) fn with_statuses(
    board: &Board<'_>,
    wanted: &[(&str, &Status)],
) -> Result<String, BoardError> {
    let mut splices = Vec::new();
    let mut missing = Vec::new();
    let mut changes = HashMap::new();
    for &(written, status) in wanted {
        let name = Name::parse(written);
        let id = row_id(&name, written);
        match board.position(&id) {
            Some(at) if board.sure_status(at) == Some(status) => continue,
            Some(at) => {
                board.check_writable(at)?;
                let spans = board.rows[at].cells.iter().filter_map(|cell| cell.span.clone());
                splices.extend(spans.map(|span| (span, status.as_str().to_owned())));
            }
            None => missing.push((written, epic_of(&name), status)),
        }
        changes.insert(id, status);
    }
    if changes.is_empty() {
        return Ok(board.source.into());
    }
    splices.extend(additions(board, &missing));
    let edited = edit::splice(board.source, splices);
    if Board::parse(&edited).is_ok_and(|after| differs_only_by(board, &after, changes)) {
        return Ok(edited);
    }
    let row = wanted.first().map_or("", |(row, _)| row);
    Err(BoardError::new(format!(
        "the row `{row}` cannot be written without harm to others; give each row a line of its own"
    )))
}

fn epic_of(name: &Name) -> Option<String> {
    match name {
        Name::Story(story) => story.epic(),
        Name::Epic(id) => Some(id.clone()),
        Name::Retrospective => None,
    }
}

/// Puts each row after the last of its epic, else after the flat map's last, else in a new flat map.
fn additions(board: &Board<'_>, missing: &[(&str, Option<String>, &Status)]) -> Vec<Splice> {
    if missing.is_empty() {
        return Vec::new();
    }
    let (source, newline) = (board.source, edit::newline(board.source));
    let can_be_followed = |row: &&Row| row.story().is_some() || matches!(row.shape, Shape::Pair);
    let mut last_of_epic = HashMap::new();
    for row in board.rows.iter().filter(can_be_followed) {
        last_of_epic.extend(row.epic.as_ref().map(|epic| (epic, row)));
    }
    let last_flat = board.rows.iter().filter(can_be_followed).rfind(|row| row.primary);
    let mut splices = Vec::new();
    let mut flat_start = None;

    for (written, epic, status) in missing {
        let (name, status) = (scalar(written), scalar(status.as_str()));
        let sibling = epic.as_ref().and_then(|epic| last_of_epic.get(epic).copied());
        let (at, lines) = match sibling.or(last_flat) {
            Some(row) => like(source, row, &name, &status),
            None => {
                let at = *flat_start.get_or_insert_with(|| open_flat_map(source, &mut splices));
                (at, format!("\n  {name}: {status}"))
            }
        };
        splices.push((at..at, lines.replace('\n', newline)));
    }
    splices
}

/// Where the first row of the flat map goes, once its heading is there and holds no `{}`.
fn open_flat_map(source: &str, splices: &mut Vec<Splice>) -> usize {
    for (offset, line) in edit::lines(source) {
        let Some(rest) = line.strip_prefix(FLAT).and_then(|rest| rest.strip_prefix(':')) else {
            continue;
        };
        let end = offset + line.len();
        if let Some(remark) = rest.trim_start().strip_prefix("{}") {
            splices.push((end - rest.len()..end - remark.len(), String::new()));
        }
        return end;
    }
    let end = source.trim_end().len();
    let newline = if end == 0 { "" } else { edit::newline(source) };
    splices.push((end..end, format!("{newline}{FLAT}:")));
    end
}

/// Where a row that follows `sibling` goes, and its lines in the sibling's style.
fn like(source: &str, sibling: &Row, name: &str, status: &str) -> (usize, String) {
    let lines = edit::whole_lines(source, &sibling.span);
    let lead = source.get(lines.start..sibling.span.start).unwrap_or_default();
    let lead = lead.split(|c| !" \t-".contains(c)).next().unwrap_or_default();
    let indent = " ".repeat(lead.len());
    let text = match sibling.shape {
        Shape::Pair => format!("\n{lead}{name}: {status}"),
        Shape::Entry => format!("\n{lead}{name}:\n{indent}  status: {status}"),
        Shape::Item(field) => format!("\n{lead}{field}: {name}\n{indent}status: {status}"),
    };
    (lines.end, text)
}

/// Quotes text that YAML would not read back as the same string.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && text.parse::<f64>().is_err();
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}

fn differs_only_by(
    before: &Board<'_>,
    after: &Board<'_>,
    mut changes: HashMap<String, &Status>,
) -> bool {
    let mut survivors = 0;
    let as_expected = after.rows.iter().all(|row| {
        let id = row.id();
        let old = before.position(&id).map(|at| &before.rows[at]);
        survivors += usize::from(old.is_some());
        let mut statuses = row.cells.iter().map(|cell| cell.status.as_ref());
        match changes.remove(&id) {
            Some(wanted) => statuses.all(|status| status == Some(wanted)),
            None => old.is_some_and(|old| statuses.eq(old.cells.iter().map(|c| c.status.as_ref()))),
        }
    });
    as_expected && changes.is_empty() && survivors == before.rows.len()
}
