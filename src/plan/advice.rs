//! What a person may have meant, beyond what they typed.

use std::collections::HashSet;

use super::select::{Selection, Selector};
use crate::project::Status;
use crate::project::name::{Name, StoryName};
use crate::project::story_file::Located;

/// What to do when a plan is empty and the board has nothing else to offer.
pub const NO_WORK_LEFT: &str =
    "the board has no story to start; add some with BMAD's sprint planning";
const BACKLOG_FLAG: &str = "--include-backlog";

/// For an empty selection, the arguments that would start something: the same words with the
/// backlog, else the board's first story that is ready, begun or in the backlog.
pub fn instead(
    selector: &Selector<'_>,
    words: &[String],
    selection: &Selection,
    include_backlog: bool,
) -> Option<Vec<String>> {
    let backlog_flag = (!include_backlog).then(|| BACKLOG_FLAG.to_owned());
    if selection.any_backlog {
        return Some(words.iter().cloned().chain(backlog_flag).collect());
    }
    let Selector { board, finder, .. } = selector;
    let first = |status: Status| {
        (0..board.rows.len()).find(|&at| {
            board.rows[at].story().is_some()
                && board.sure_status(at) == Some(&status)
                && (status == Status::Backlog || matches!(finder.locate(at), Located::At(_)))
        })
    };
    let key = |at| board.key_and_title(at).0;
    let epic = |at: usize| board.rows[at].epic.as_ref().map_or(key(at), |id| format!("epic-{id}"));
    match first(Status::ReadyForDev).map(epic).or_else(|| first(Status::InProgress).map(key)) {
        Some(word) => Some(vec![word]),
        None => Some([epic(first(Status::Backlog)?)].into_iter().chain(backlog_flag).collect()),
    }
}

/// A notice for each ready story that stands below a named epic without being in it.
pub fn passed_over(
    selector: &Selector<'_>,
    words: &[String],
    selection: &Selection,
) -> Vec<String> {
    let Selector { board, epics, .. } = selector;
    let epic_named = |word: &String| match Name::parse(word) {
        Name::Epic(id) => Some(id),
        _ => None,
    };
    let named: HashSet<String> = words.iter().filter_map(epic_named).collect();
    let picked: HashSet<usize> = selection.picked.iter().map(|&(at, _)| at).collect();
    let is_passed_over = |&(at, story, epic): &(usize, &StoryName, &String)| {
        named.contains(epic)
            && !picked.contains(&at)
            && !story.has_epic_number()
            && board.sure_status(at) == Some(&Status::ReadyForDev)
            && epics.get(epic).is_none_or(|rows| rows.binary_search(&at).is_err())
    };
    let notice = |(at, _, epic)| {
        let key = board.key_and_title(at).0;
        format!("{key} is ready and stands below epic-{epic}, but runs only when named")
    };
    board.headed().filter(is_passed_over).map(notice).collect()
}
