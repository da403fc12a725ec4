//! Turns the words that the user typed into an ordered, validated list of stories.

mod advice;
mod dependencies;
mod select;
mod words;

use std::path::PathBuf;

use serde::Serialize;

pub use self::advice::NO_WORK_LEFT;
use self::select::Selector;
pub use self::words::{names, normalise};
use crate::input::{self, FileError};
use crate::project::board::{Board, BoardError, FLAT};
use crate::project::story_file::Finder;
use crate::project::{Project, Status};
use crate::settings::Settings;

/// What a run would do. Serialised, it is the output of `plan --json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Plan {
    pub stories: Vec<PlannedStory>,
    pub skipped: Vec<Skipped>,
    /// Why there is nothing to do. Set exactly when `stories` is empty.
    #[serde(skip)]
    pub halt: Option<Condition>,
    /// With nothing to do, the arguments of a plan that would have something, if there is one.
    #[serde(skip)]
    pub instead: Option<Vec<String>>,
    /// What the user should know, though it stops nothing.
    #[serde(skip)]
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlannedStory {
    /// Unique on the board, and safe in a path or a branch name.
    pub key: String,
    /// The row's name as the board has it.
    pub row: String,
    /// Free text; empty for a row that is only a number.
    pub title: String,
    pub status: Status,
    /// `None` for a backlog story, which is to be written at `{artifacts}/{row}.md`.
    pub path: Option<PathBuf>,
    /// The keys of earlier stories in this plan.
    pub depends_on: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub key: String,
    pub reason: String,
}

/// The conditions on which a run halts before its first story.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Condition {
    #[error("no story keys provided")]
    NoKeys,
    #[error("no valid story keys found")]
    NoValidKeys,
    #[error("no ready-for-dev stories in input list")]
    NothingReady,
}

/// Why no plan can be made without guessing.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("story {key} could be in any of {files}; rename or remove all but one")]
    SeveralFiles { key: String, files: String },
    #[error("these stories depend on each other in a cycle: {}; remove one of the links", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("story {story} depends on {dependency} ({declared_in}), which {fault}")]
    Dependency { story: String, dependency: String, declared_in: String, fault: String },
}

/// Plans the stories that `words` name, in that order. `on_base` is the base's sprint file, if it
/// has one: `done` there outranks the user's copy.
pub fn build(
    project: &Project,
    settings: &Settings,
    words: &[String],
    on_base: &[u8],
) -> Result<Plan, PlanError> {
    let source = read_board(project)?;
    let words = words::split(words);
    let mut board = parse_board(project, &source)?;
    let done_on_base = board.take_done_from(on_base);
    let selector = Selector::new(project, &board, done_on_base);
    let include_backlog = settings.workflow.include_backlog;
    let selection = selector.select(&words, include_backlog)?;
    let halt = selection.picked.is_empty().then_some(match (words.is_empty(), selection.any_key) {
        (true, _) => Condition::NoKeys,
        (false, false) => Condition::NoValidKeys,
        (false, true) => Condition::NothingReady,
    });
    let instead =
        halt.and_then(|_| advice::instead(&selector, &words, &selection, include_backlog));
    let passed_over = advice::passed_over(&selector, &words, &selection);
    let (stories, unused) =
        dependencies::resolve(&selector, selection.picked, &settings.dependencies)?;
    Ok(Plan {
        stories,
        skipped: selection.skipped,
        halt,
        instead,
        notices: [unused, passed_over].concat(),
    })
}

/// Finds stories by key or row, whatever their status; `None` for one that the board lacks.
///
/// Nothing is said of what they depend on.
pub fn look_up(project: &Project, names: &[&str]) -> Result<Vec<Option<PlannedStory>>, PlanError> {
    let source = read_board(project)?;
    let board = parse_board(project, &source)?;
    let finder = Finder::new(project, &board);
    let story = |name: &&str| {
        let at = board.row_named(name).map_err(|error| in_board(project, error))?;
        at.map(|at| select::describe(project, &board, &finder, at)).transpose()
    };
    names.iter().map(story).collect()
}

/// How many stories the board has, if it can be read.
pub fn count_stories(project: &Project) -> Result<usize, PlanError> {
    let source = read_board(project)?;
    Ok(parse_board(project, &source)?.rows.iter().filter_map(|row| row.story()).count())
}

fn parse_board<'a>(project: &Project, source: &'a str) -> Result<Board<'a>, PlanError> {
    let board = Board::parse(source).map_err(|error| in_board(project, error))?;
    if board.rows.is_empty() && !source.contains(FLAT) {
        let cause = format!("it has no `{FLAT}` block or `epics` list; run BMAD's sprint planning");
        return Err(FileError::new(&project.sprint_file, None, cause).into());
    }
    Ok(board)
}

fn read_board(project: &Project) -> Result<String, FileError> {
    let missing = || FileError::new(&project.sprint_file, None, "there is no such file");
    input::read(&project.root, &project.sprint_file)?.ok_or_else(missing)
}

fn in_board(project: &Project, error: BoardError) -> PlanError {
    FileError::new(&project.sprint_file, error.line, error.cause).into()
}
