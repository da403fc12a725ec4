//! The board, `sprint-status.yaml`: its rows, and edits that change nothing else.

mod index;
mod merge;
mod read;
mod salvage;
mod write;

use std::ops::Range;

pub(crate) use index::{Board, Found};
pub use merge::merge_rows;
pub(crate) use read::FLAT;
pub use write::mark_done;

use super::name::{Name, StoryName};
pub use super::status::Status;
use crate::{input, text};

/// Why the board cannot be read or changed as asked.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct BoardError {
    pub line: Option<usize>,
    pub cause: String,
}

impl BoardError {
    fn new(cause: impl ToString) -> Self {
        Self { line: None, cause: text::line(&cause.to_string(), 1000) }
    }

    fn at(source: &str, offset: usize, cause: impl ToString) -> Self {
        Self { line: Some(input::line_of(source, offset)), ..Self::new(cause) }
    }
}

/// The status of a row, named in full or by its number. `None` if the board lacks it.
pub fn status_of(board: &[u8], row: &str) -> Result<Option<Status>, BoardError> {
    let source = decode(board)?;
    let board = Board::parse(&source)?;
    board.same_row(row)?.map(|row| board.status(row).cloned()).transpose()
}

fn decode(board: &[u8]) -> Result<String, BoardError> {
    input::check_size(board.len() as u64).map_err(BoardError::new)?;
    text::decode(board).map_err(BoardError::new)
}

/// An epic, a story or a retrospective.
#[derive(Debug)]
pub(crate) struct Row {
    /// The name as the board has it.
    pub written: String,
    pub name: Name,
    /// The epic that a story belongs to, by its number or by where it is nested.
    pub epic: Option<String>,
    /// Each place that gives its status: several if the row is repeated, none if it has no status.
    cells: Vec<Cell>,
    pub details: Details,
    shape: Shape,
    span: Range<usize>,
    /// In `development_status`, which outranks the other layouts.
    primary: bool,
}

impl Row {
    pub fn story(&self) -> Option<&StoryName> {
        if let Name::Story(story) = &self.name { Some(story) } else { None }
    }

    /// The same for every spelling of this row, and for no other row.
    fn id(&self) -> String {
        row_id(&self.name, &self.written)
    }
}

fn row_id(name: &Name, written: &str) -> String {
    match name {
        Name::Story(story) => story.id.clone(),
        Name::Epic(_) | Name::Retrospective => format!(":{}", super::name::fold(written)),
    }
}

#[derive(Debug)]
struct Cell {
    /// `None` where it is missing or unreadable.
    status: Option<Status>,
    /// The bytes to replace; `None` where that would change more than this row.
    span: Option<Range<usize>>,
    offset: usize,
}

/// What only a nested row can say.
#[derive(Debug, Default)]
pub(crate) struct Details {
    pub title: Option<String>,
    pub file: Option<String>,
    pub depends_on: Option<Vec<String>>,
}

impl Details {
    /// Takes from another mention of the row what this one leaves out.
    fn complete(&mut self, other: Self) {
        self.title = self.title.take().or(other.title);
        self.file = self.file.take().or(other.file);
        self.depends_on = self.depends_on.take().or(other.depends_on);
    }
}

/// How a row is written, so that a new one can look like its neighbour.
#[derive(Clone, Copy, Debug)]
enum Shape {
    /// `4-1-x: done`
    Pair,
    /// `4-1-x:` above `status: done`
    Entry,
    /// A list item, with the field that names it.
    Item(&'static str),
}
