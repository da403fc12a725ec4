//! Decides which rows run, and why the others do not.

use std::collections::{HashMap, HashSet};

use super::{PlanError, PlannedStory, Skipped, in_board};
use crate::input::FileError;
use crate::project::board::{Board, Found};
use crate::project::name::Name;
use crate::project::story_file::{Finder, Located};
use crate::project::{Project, Status, listed};
use crate::text;

/// Looks words up on one project's board.
pub struct Selector<'a> {
    pub project: &'a Project,
    pub board: &'a Board<'a>,
    pub epics: HashMap<String, Vec<usize>>,
    pub finder: Finder<'a>,
    /// Rows that only the base has as done.
    done_on_base: HashSet<usize>,
}

/// What one word stands for.
pub enum Meaning<'a> {
    Story(usize),
    Epic(&'a [usize]),
    /// Shaped like a key, with the reason why it has no story.
    Absent(String),
    NoKey,
}

#[derive(Default)]
pub struct Selection {
    /// Each story with its position on the board.
    pub picked: Vec<(usize, PlannedStory)>,
    pub skipped: Vec<Skipped>,
    pub any_key: bool,
    /// Whether a story was skipped for being in the backlog.
    pub any_backlog: bool,
}

impl<'a> Selector<'a> {
    pub fn new(project: &'a Project, board: &'a Board<'a>, done_on_base: HashSet<usize>) -> Self {
        Self {
            project,
            board,
            epics: board.epics(),
            finder: Finder::new(project, board),
            done_on_base,
        }
    }

    pub fn meaning(&self, word: &str) -> Result<Meaning<'_>, PlanError> {
        let board = &self.project.sprint_file;
        let story = match Name::parse(word) {
            Name::Story(story) => story,
            Name::Retrospective => {
                return Ok(Meaning::Absent("a retrospective is no story".into()));
            }
            Name::Epic(id) => {
                let absent = || Meaning::Absent(format!("has no stories in {}", listed(&[board])));
                return Ok(self.epics.get(&id).map_or_else(absent, |rows| Meaning::Epic(rows)));
            }
        };
        match self.board.find(&story) {
            Found::One(at) => Ok(Meaning::Story(at)),
            Found::Several(rows) => Err(in_board(self.project, self.board.ambiguity(word, rows))),
            Found::Nothing => {
                let absent = format!("is not in {}", listed(&[board]));
                Ok(match self.board.bearers(&story.whole_number().unwrap_or_default()) {
                    [similar, ..] => {
                        let similar = text::line(&self.board.rows[*similar].written, 200);
                        Meaning::Absent(format!("{absent}, which has {similar}"))
                    }
                    [] if story.has_epic_number() => Meaning::Absent(absent),
                    [] => Meaning::NoKey,
                })
            }
        }
    }

    pub fn select(&self, words: &[String], include_backlog: bool) -> Result<Selection, PlanError> {
        let mut repeats = HashSet::new();
        let words = words.iter().filter(|word| repeats.insert(*word));
        let meanings: Vec<_> =
            words.map(|word| Ok((word, self.meaning(word)?))).collect::<Result<_, PlanError>>()?;
        let named: HashSet<usize> = (meanings.iter())
            .filter_map(
                |(_, meaning)| if let Meaning::Story(at) = meaning { Some(*at) } else { None },
            )
            .collect();

        let mut selection = Selection::default();
        let mut seen = HashSet::new();
        for (word, meaning) in &meanings {
            selection.any_key |= !matches!(meaning, Meaning::NoKey);
            let rows = match meaning {
                Meaning::Story(at) => std::slice::from_ref(at),
                Meaning::Epic(rows) => rows,
                Meaning::Absent(reason) => {
                    selection.skip(word, reason);
                    continue;
                }
                Meaning::NoKey => {
                    selection.skip(word, "is no story key, such as 4-1 or epic-4");
                    continue;
                }
            };
            for &at in rows.iter().filter(|&&at| seen.insert(at)) {
                self.consider(at, named.contains(&at), include_backlog, &mut selection)?;
            }
        }
        Ok(selection)
    }

    fn consider(
        &self,
        at: usize,
        named: bool,
        include_backlog: bool,
        selection: &mut Selection,
    ) -> Result<(), PlanError> {
        let in_board = |error| in_board(self.project, error);
        let status = self.board.status(at).map_err(in_board)?;
        if let Some(reason) = reason_to_skip(status, named, include_backlog) {
            selection.any_backlog |= *status == Status::Backlog;
            let place = if self.done_on_base.contains(&at) { " on the base" } else { "" };
            selection.skip(&self.board.key_and_title(at).0, &format!("{reason}{place}"));
            return Ok(());
        }
        let story = describe(self.project, self.board, &self.finder, at)?;
        if story.path.is_none() && story.status != Status::Backlog {
            let expected = self.project.artifacts.join(format!("{}.md", story.row));
            selection
                .skip(&story.key, &format!("has no story file: expected {}", listed(&[expected])));
            return Ok(());
        }
        if story.path.is_none() && !is_file_name(&story.row) {
            let cause = format!("the row `{}` cannot be a story file's name; rename it", story.row);
            return Err(FileError::new(&self.project.sprint_file, None, cause).into());
        }
        self.board.check_writable(at).map_err(in_board)?;
        selection.picked.push((at, story));
        Ok(())
    }
}

impl Selection {
    fn skip(&mut self, key: &str, reason: &str) {
        self.skipped.push(Skipped { key: text::line(key, 200), reason: reason.into() });
    }
}

fn reason_to_skip(status: &Status, named: bool, include_backlog: bool) -> Option<String> {
    let way_in = match status {
        Status::ReadyForDev => return None,
        Status::InProgress if named => return None,
        Status::Backlog if include_backlog => return None,
        Status::InProgress => "; name its key to continue it",
        Status::Backlog => "; --include-backlog takes it too",
        _ => "",
    };
    Some(format!("status is {status}{way_in}"))
}

fn is_file_name(row: &str) -> bool {
    const LONGEST: usize = 250;
    row.len() <= LONGEST
        && !row.starts_with('.')
        && !row.contains(|c: char| c.is_control() || "/\\".contains(c))
}

/// A row and its file, with no dependencies yet.
pub fn describe(
    project: &Project,
    board: &Board<'_>,
    finder: &Finder<'_>,
    at: usize,
) -> Result<PlannedStory, PlanError> {
    let (key, title) = board.key_and_title(at);
    let status = board.status(at).map_err(|error| in_board(project, error))?.clone();
    let path = match finder.locate(at) {
        Located::At(path) => Some(path),
        Located::Nowhere => None,
        Located::Several(files) => {
            return Err(PlanError::SeveralFiles { key, files: listed(&files) });
        }
    };
    let row = board.rows[at].written.clone();
    Ok(PlannedStory { key, row, title, status, path, depends_on: Vec::new() })
}
