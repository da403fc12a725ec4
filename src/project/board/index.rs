//! Looks rows up by name, number and epic, and gives each story a key of its own.

use std::collections::{HashMap, HashSet};

use super::{BoardError, Row, Status, read};
use crate::project::name::{Name, StoryName, fold};
use crate::text;

/// A parsed board. Rows are referred to by their position in it.
pub(crate) struct Board<'a> {
    pub source: &'a str,
    pub rows: Vec<Row>,
    by_id: HashMap<String, usize>,
    by_number: HashMap<String, Bearers>,
}

/// The stories that a number could mean.
#[derive(Default)]
struct Bearers {
    exact: Vec<usize>,
    /// Those whose number goes on, as `5-4-7` does from `5-4`.
    longer: Vec<usize>,
}

/// What a story's name means on the board.
pub(crate) enum Found<'a> {
    Nothing,
    One(usize),
    Several(&'a [usize]),
}

impl<'a> Board<'a> {
    pub fn parse(source: &'a str) -> Result<Self, BoardError> {
        let (primary, others): (Vec<_>, Vec<_>) =
            read::rows(source)?.into_iter().partition(|row| row.primary);
        let by_id = HashMap::with_capacity(primary.len());
        let mut board = Self { source, rows: Vec::new(), by_id, by_number: HashMap::new() };
        primary.into_iter().for_each(|row| board.add(row));
        board.settle_epics();
        let flat_rows = board.rows.len();
        for row in others {
            match board.outranking(&row).filter(|&at| at < flat_rows) {
                Some(at) => board.rows[at].details.complete(row.details),
                // A list that only mentions stories, with no statuses, adds none to a flat map.
                None if flat_rows > 0 && row.cells.iter().all(|cell| cell.status.is_none()) => {}
                None => board.add(row),
            }
        }
        Ok(board)
    }

    /// Marks done the stories that are done on `other`, and returns those that this changes.
    /// A board or a row that cannot be read says nothing.
    pub fn take_done_from(&mut self, other: &[u8]) -> HashSet<usize> {
        let source = super::decode(other).unwrap_or_default();
        let parsed = (!source.is_empty() && source != self.source).then(|| Board::parse(&source));
        let Some(Ok(other)) = parsed else { return HashSet::new() };
        let done = Some(&Status::Done);
        let is_news = |&at: &usize| {
            let there = other.position(&self.rows[at].id());
            self.sure_status(at) != done
                && there.is_some_and(|there| other.sure_status(there) == done)
        };
        let changed: HashSet<usize> = (0..self.rows.len()).filter(is_news).collect();
        for &at in &changed {
            self.rows[at].cells.iter_mut().for_each(|cell| cell.status = Some(Status::Done));
        }
        changed
    }

    /// Each story below an epic's row, with that epic.
    pub fn headed(&self) -> impl Iterator<Item = (usize, &StoryName, &String)> {
        let mut heading = None;
        self.rows.iter().enumerate().filter_map(move |(at, row)| {
            match &row.name {
                Name::Epic(id) => heading = Some(id),
                Name::Retrospective => heading = None,
                Name::Story(story) => return Some((at, story, heading?)),
            }
            None
        })
    }

    /// Only the row above it can say that `2-5-1` is in `epic-2-5`, and not in `epic-2`.
    fn settle_epics(&mut self) {
        let claimed = self.headed().filter(|&(at, story, epic)| {
            self.rows[at].epic.as_ref() != Some(epic) && story.depth_below(epic).is_some()
        });
        let claimed: Vec<_> = claimed.map(|(at, _, epic)| (at, epic.clone())).collect();
        for (at, epic) in claimed {
            self.rows[at].epic = Some(epic);
        }
    }

    fn outranking(&self, row: &Row) -> Option<usize> {
        let by_number = || self.bearers(&row.story()?.whole_number()?).first().copied();
        self.position(&row.id()).or_else(by_number)
    }

    fn add(&mut self, row: Row) {
        let next = self.rows.len();
        let at = *self.by_id.entry(row.id()).or_insert(next);
        if let Some(earlier) = self.rows.get_mut(at) {
            earlier.details.complete(row.details);
            return earlier.cells.extend(row.cells);
        }
        if let Some(story) = row.story() {
            for depth in story.depths() {
                let bearers = self.by_number.entry(story.number(depth)).or_default();
                let is_whole = depth + 1 == story.depths().end;
                if is_whole { &mut bearers.exact } else { &mut bearers.longer }.push(at);
            }
        }
        self.rows.push(row);
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The stories with this number, or failing that those whose number starts with it.
    pub fn bearers(&self, number: &str) -> &[usize] {
        match self.by_number.get(number) {
            Some(bearers) if bearers.exact.is_empty() => &bearers.longer,
            Some(bearers) => &bearers.exact,
            None => &[],
        }
    }

    /// The story that a full name or a number stands for.
    pub fn find(&self, name: &StoryName) -> Found<'_> {
        if let Some(at) = self.position(&name.id) {
            return Found::One(at);
        }
        match (self.bearers(&name.whole_number().unwrap_or_default()), name.slug()) {
            (&[at], slug) if slug.is_empty() || self.may_have_slug(at, slug) => Found::One(at),
            (several @ [_, _, ..], "") => Found::Several(several),
            _ => Found::Nothing,
        }
    }

    fn may_have_slug(&self, at: usize, slug: &str) -> bool {
        let own = self.rows[at].story().map(StoryName::slug).unwrap_or_default();
        own.is_empty() || fold(own).starts_with(&format!("{}-", fold(slug)))
    }

    /// As [`Self::find`], for callers to whom several candidates are an error.
    pub fn row_named(&self, name: &str) -> Result<Option<usize>, BoardError> {
        match self.find(&StoryName::parse(name)) {
            Found::Nothing => Ok(None),
            Found::One(at) => Ok(Some(at)),
            Found::Several(rows) => Err(self.ambiguity(name, rows)),
        }
    }

    /// The row that another copy of the board calls `name`. Only a missing slug is overlooked.
    pub fn same_row(&self, name: &str) -> Result<Option<usize>, BoardError> {
        let theirs = StoryName::parse(name);
        let is_same = |ours: &StoryName| {
            let lacks_slug = ours.slug().is_empty() || theirs.slug().is_empty();
            ours.id == theirs.id || (lacks_slug && ours.whole_number() == theirs.whole_number())
        };
        Ok(self.row_named(name)?.filter(|&at| self.rows[at].story().is_some_and(is_same)))
    }

    pub fn ambiguity(&self, name: &str, rows: &[usize]) -> BoardError {
        let names: Vec<_> =
            rows.iter().take(10).map(|&at| self.rows[at].written.as_str()).collect();
        BoardError::new(format!(
            "`{name}` could mean any of {}; name one in full",
            names.join(", ")
        ))
    }

    /// The status of a row, unless it is missing or the row is repeated with another.
    pub fn sure_status(&self, at: usize) -> Option<&Status> {
        let (first, rest) = self.rows[at].cells.split_first()?;
        first.status.as_ref().filter(|_| rest.iter().all(|cell| cell.status == first.status))
    }

    /// As [`Self::sure_status`], saying what is wrong.
    pub fn status(&self, at: usize) -> Result<&Status, BoardError> {
        let Row { written, cells, span, .. } = &self.rows[at];
        let first = cells.first().and_then(|cell| cell.status.as_ref());
        let Some(first) = first else {
            let cause = format!("the status of `{written}` cannot be read; correct that row");
            return Err(BoardError::at(self.source, span.start, cause));
        };
        match cells.iter().find(|cell| cell.status.as_ref() != Some(first)) {
            None => Ok(first),
            Some(other) => {
                let second = other.status.as_ref().map_or("unreadable", Status::as_str);
                let line = crate::input::line_of(self.source, span.start);
                let cause = format!(
                    "`{written}` is {second} here, but {first} on line {line}; remove one of the two"
                );
                Err(BoardError::at(self.source, other.offset, cause))
            }
        }
    }

    /// Refuses a row whose status the loop could not change on its own.
    pub fn check_writable(&self, at: usize) -> Result<(), BoardError> {
        let row = &self.rows[at];
        if !row.cells.is_empty() && row.cells.iter().all(|cell| cell.span.is_some()) {
            return Ok(());
        }
        let cause = format!(
            "the status of `{}` is missing or has a YAML anchor; write it out plainly",
            row.written
        );
        Err(BoardError::at(self.source, row.span.start, cause))
    }

    /// The shortest number that means this story alone, and its title.
    ///
    /// Where no number does, the key is the whole name, made safe for paths and branches.
    pub fn key_and_title(&self, at: usize) -> (String, String) {
        let row = &self.rows[at];
        let Some(story) = row.story() else { return (fold(&row.written), String::new()) };
        let least = row.epic.as_ref().and_then(|epic| story.depth_below(epic)).unwrap_or(0);
        let mut depths = story.depths().filter(|&depth| depth >= least);
        let depth = depths.find(|&depth| self.bearers(&story.number(depth)) == [at]);
        let (key, slug) = match depth {
            Some(depth) => (story.key(depth), story.after(depth)),
            None if story.id.is_empty() => (format!("row-{at}"), story.slug()),
            None => (story.id.clone(), story.slug()),
        };
        let title = if slug.is_empty() { row.details.title.as_deref() } else { Some(slug) };
        (key, text::line(title.unwrap_or_default(), 200))
    }

    /// The stories of each epic, in file order.
    ///
    /// Below an epic's row, one such as `4-hotfix` belongs to it too. An epic that no row gives as
    /// its own has those there that are named or like `E4-S1`, and any that are nested elsewhere
    /// with its number.
    pub fn epics(&self) -> HashMap<String, Vec<usize>> {
        let mut epics: HashMap<String, Vec<usize>> = HashMap::new();
        let stories =
            || self.rows.iter().enumerate().filter_map(|(at, row)| Some((at, row.story()?)));
        for (at, _) in stories() {
            epics.entry(self.rows[at].epic.clone().unwrap_or_default()).or_default().push(at);
        }
        let is_unclaimed = |id: &String| !epics.contains_key(id);
        let nested_elsewhere = stories()
            .filter(|(_, story)| story.has_epic_number())
            .filter_map(|(at, story)| Some((at, story.epic().filter(is_unclaimed)?)));
        let below = self.headed().filter(|&(_, story, id)| {
            let first = story.id.split('-').next().unwrap_or_default();
            match story.has_epic_number() {
                true => is_unclaimed(id) && first.strip_prefix(char::is_alphabetic) == Some(id),
                false => is_unclaimed(id) || first == id,
            }
        });
        let below = below.map(|(at, _, id)| (at, id.clone()));
        for (at, id) in nested_elsewhere.chain(below).collect::<Vec<_>>() {
            epics.entry(id).or_default().push(at);
        }
        epics.values_mut().for_each(|rows| rows.sort_unstable());
        epics
    }
}
