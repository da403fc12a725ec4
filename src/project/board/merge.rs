//! Merges two sets of changes to the board: statuses row by row, everything else line by line.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::write::with_statuses;
use super::{Board, BoardError, Status, decode};
use crate::project::edit;

/// Past this, the diff settles for larger hunks.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// Puts the changes that `edited` made since `ancestor` onto `onto`.
///
/// Where both changed the same thing `edited` wins, except that `done` in `onto` always stands.
/// `ancestor` may be empty. The result has the encoding and line endings of `edited`.
pub fn merge_rows(ancestor: &[u8], edited: &[u8], onto: &[u8]) -> Result<Vec<u8>, BoardError> {
    if edited == ancestor || edited == onto {
        return Ok(onto.into());
    }
    let texts = [decode(ancestor)?, decode(edited)?, decode(onto)?];
    let [ancestor, ours, theirs] = texts.each_ref().map(|text| Board::parse(text));
    let (ancestor, ours, theirs) = (ancestor?, ours?, theirs?);

    let text = if ancestor.source.trim().is_empty() {
        ours.source.into()
    } else {
        let theirs = without_rows_that_both_added(&ancestor, &ours, &theirs);
        merge_lines(&ancestor, &ours, &Board::parse(&theirs)?)
    };
    let merged = with_statuses(&Board::parse(&text)?, &statuses(&ancestor, &ours, &theirs))?;
    Ok(edit::encode_like(edited, &merged))
}

/// The rows that the merged board must have.
fn statuses<'a>(
    ancestor: &'a Board<'_>,
    ours: &'a Board<'_>,
    theirs: &'a Board<'_>,
) -> Vec<(&'a str, &'a Status)> {
    let only_theirs = theirs.rows.iter().filter(|row| ours.position(&row.id()).is_none());
    let decided = ours.rows.iter().chain(only_theirs).filter_map(|row| {
        let id = row.id();
        let [was, ours, theirs] = [ancestor, ours, theirs]
            .map(|board| board.position(&id).map(|at| board.sure_status(at)));
        let status = match (ours, theirs) {
            // A row that was done long ago may be cleared away.
            (None, _) if theirs == was => None,
            (_, Some(Some(Status::Done))) => theirs,
            _ if ours == was => theirs,
            _ => ours,
        };
        Some((row.written.as_str(), status??))
    });
    decided.collect()
}

/// Leaves such rows to our side, whose line may carry a comment or details.
fn without_rows_that_both_added(
    ancestor: &Board<'_>,
    ours: &Board<'_>,
    theirs: &Board<'_>,
) -> String {
    let twice = theirs.rows.iter().filter(|row| {
        let id = row.id();
        ancestor.position(&id).is_none() && ours.position(&id).is_some()
    });
    let source = theirs.source;
    let cuts = twice.map(|row| {
        let lines = edit::whole_lines(source, &row.span);
        let before = source.get(..lines.start).unwrap_or_default();
        let before = before.strip_suffix('\n').unwrap_or(before);
        (before.strip_suffix('\r').unwrap_or(before).len()..lines.end, String::new())
    });
    edit::splice(source, cuts.collect())
}

/// Lines that take the place of some of the ancestor's.
struct Hunk<'a> {
    old: Range<usize>,
    new: &'a [&'a str],
}

fn merge_lines(ancestor: &Board<'_>, ours: &Board<'_>, theirs: &Board<'_>) -> String {
    let [old_lines, our_lines, their_lines] =
        [ancestor, ours, theirs].map(|board| edit::bare_lines(board.source).collect::<Vec<_>>());
    let old = without_statuses(ancestor);
    let mut kept: Vec<Option<&str>> = vec![None; edit::bare_lines(&old).count()];
    let our_hunks = diff(&old, ours, &our_lines, |at, line| kept[at] = Some(line));
    let mut their_hunks = diff(&old, theirs, &their_lines, |at, line| {
        if kept[at] == old_lines.get(at).copied() {
            kept[at] = Some(line);
        }
    });
    their_hunks.retain(|hunk| {
        let repeats_ours = our_hunks
            .binary_search_by_key(&hunk.old.start, |ours| ours.old.start)
            .is_ok_and(|at| our_hunks[at].new == hunk.new);
        !repeats_ours && (hunk.new.is_empty() || kept[hunk.old.clone()].iter().all(Option::is_some))
    });
    their_hunks.iter().for_each(|hunk| kept[hunk.old.clone()].fill(None));

    // Before each old line come the hunks that end there: new rows stay below the one they follow.
    let mut hunks: Vec<Hunk<'_>> = their_hunks.into_iter().chain(our_hunks).collect();
    hunks.sort_by_key(|hunk| (hunk.old.end, hunk.old.start));
    let mut hunks = hunks.into_iter().peekable();
    let mut lines = Vec::new();
    for (at, line) in kept.into_iter().chain([None]).enumerate() {
        while let Some(hunk) = hunks.next_if(|hunk| hunk.old.end == at) {
            lines.extend(hunk.new);
        }
        lines.extend(line);
    }
    if ours.source.ends_with(['\r', '\n']) {
        lines.push("");
    }
    lines.join(edit::newline(ours.source))
}

/// How one side differs from `old`, statuses apart. `keep` gets its copy of each line that stays.
fn diff<'a>(
    old: &str,
    side: &Board<'_>,
    lines: &'a [&'a str],
    mut keep: impl FnMut(usize, &'a str),
) -> Vec<Hunk<'a>> {
    let new = without_statuses(side);
    let [old, new] = [old, &new].map(|text| edit::bare_lines(text).collect::<Vec<_>>());
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut hunks = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for step in similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, deadline) {
        // Counting lengths keeps the hunks in order, which the merge relies on.
        let (tag, old, new) = step.as_tag_tuple();
        let (old, new) = (old_at..old_at + old.len(), new_at..new_at + new.len());
        (old_at, new_at) = (old.end, new.end);
        let new = lines.get(new).unwrap_or_default();
        match tag {
            DiffTag::Equal => old.zip(new).for_each(|(at, line)| keep(at, line)),
            _ => hunks.push(Hunk { old, new }),
        }
    }
    hunks
}

/// The board with one mark in the place of each status, line for line.
fn without_statuses(board: &Board<'_>) -> String {
    let spans = board.rows.iter().flat_map(|row| &row.cells).filter_map(|cell| cell.span.clone());
    let on_one_line = |span: &Range<usize>| {
        board.source.get(span.clone()).is_some_and(|s| !s.contains(['\r', '\n']))
    };
    edit::splice(board.source, spans.filter(on_one_line).map(|span| (span, "?".into())).collect())
}
