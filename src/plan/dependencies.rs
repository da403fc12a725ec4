//! Works out what each story waits for, and refuses an order that cannot be kept.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::select::{Meaning, Selector};
use super::{PlanError, PlannedStory, words};
use crate::project::{Status, listed, story_file};
use crate::text;

const TABLE: &str = "[dependencies]";

/// The unfinished rows that a story says it needs, and where it says so.
struct Declared {
    rows: BTreeSet<usize>,
    source: String,
}

/// The stories with `depends_on` filled in, and a notice for each entry of `table` that is for none.
pub fn resolve(
    selector: &Selector<'_>,
    picked: Vec<(usize, PlannedStory)>,
    table: &BTreeMap<String, Vec<String>>,
) -> Result<(Vec<PlannedStory>, Vec<String>), PlanError> {
    let (table, notices) = by_row(selector, table);
    let declared = (picked.iter())
        .map(|(at, story)| declared(selector, *at, story, table.get(at)))
        .collect::<Result<Vec<_>, _>>()?;
    let (rows, mut stories): (Vec<_>, Vec<_>) = picked.into_iter().unzip();
    let order = Order { turns: rows.into_iter().zip(0..).collect(), declared };
    for turn in 0..stories.len() {
        let needed = order.needed_by(turn, selector, &stories)?;
        stories[turn].depends_on = needed.iter().map(|&turn| stories[turn].key.clone()).collect();
    }
    Ok((stories, notices))
}

fn by_row(
    selector: &Selector<'_>,
    table: &BTreeMap<String, Vec<String>>,
) -> (HashMap<usize, Vec<String>>, Vec<String>) {
    let mut by_row: HashMap<usize, Vec<String>> = HashMap::new();
    let mut notices = Vec::new();
    for (key, needs) in table {
        match selector.meaning(key) {
            Ok(Meaning::Story(at)) => by_row.entry(at).or_default().extend_from_slice(needs),
            _ => notices.push(format!(
                "{TABLE} has an entry for {}, which names no single story on the board",
                text::line(key, 200)
            )),
        }
    }
    (by_row, notices)
}

/// The settings outrank the story's frontmatter, and that outranks its row.
fn declared(
    selector: &Selector<'_>,
    at: usize,
    story: &PlannedStory,
    in_table: Option<&Vec<String>>,
) -> Result<Option<Declared>, PlanError> {
    let Selector { project, board, .. } = selector;
    let (keys, source) = if let Some(keys) = in_table {
        (keys.clone(), TABLE.into())
    } else if let Some(path) = &story.path
        && let Some(keys) = story_file::depends_on(&project.root, path)?
    {
        (keys, listed(&[path]))
    } else if let Some(keys) = &board.rows[at].details.depends_on {
        (keys.clone(), listed(&[&project.sprint_file]))
    } else {
        return Ok(None);
    };
    let mut rows = BTreeSet::new();
    for key in &keys {
        let found = rows_meant(selector, key)?.ok_or_else(|| PlanError::Dependency {
            story: story.key.clone(),
            dependency: text::line(key, 200),
            declared_in: source.clone(),
            fault: "is not on the board; correct or remove it".into(),
        })?;
        rows.extend(found.into_iter().filter(|&row| board.sure_status(row) != Some(&Status::Done)));
    }
    Ok(Some(Declared { rows, source }))
}

/// The rows in an entry such as `4-1`, `epic-3`, `4-1 4-2` or `Story 4.1 (the parser)`.
fn rows_meant(selector: &Selector<'_>, entry: &str) -> Result<Option<Vec<usize>>, PlanError> {
    let mut rows = Vec::new();
    for word in words::split(&[entry.into()]) {
        match selector.meaning(&word)? {
            Meaning::Story(at) => rows.push(at),
            Meaning::Epic(stories) => rows.extend(stories),
            Meaning::Absent(_) => return Ok(None),
            Meaning::NoKey => {}
        }
    }
    Ok(Some(rows).filter(|rows| !rows.is_empty()))
}

struct Order {
    /// For each planned row, its turn in the plan.
    turns: HashMap<usize, usize>,
    /// By turn.
    declared: Vec<Option<Declared>>,
}

impl Order {
    /// The earlier turns that this one waits for.
    fn needed_by(
        &self,
        turn: usize,
        selector: &Selector<'_>,
        stories: &[PlannedStory],
    ) -> Result<BTreeSet<usize>, PlanError> {
        let Some(Declared { rows, source }) = &self.declared[turn] else {
            return Ok(turn.checked_sub(1).into_iter().collect());
        };
        let earlier = |&row: &usize| {
            let fault = match self.turns.get(&row) {
                Some(&needed) if needed < turn => return Ok(needed),
                Some(_) => match self.cycle_through(turn) {
                    Some(cycle) => {
                        let keys = cycle.iter().map(|&turn| stories[turn].key.clone());
                        return Err(PlanError::Cycle(keys.collect()));
                    }
                    None => "comes later in the plan; name it first".into(),
                },
                None => format!(
                    "is neither done nor in the plan (its status is {}); finish it or name it first",
                    selector.board.sure_status(row).map_or("unclear".into(), Status::to_string)
                ),
            };
            Err(PlanError::Dependency {
                story: stories[turn].key.clone(),
                dependency: selector.board.key_and_title(row).0,
                declared_in: source.clone(),
                fault,
            })
        };
        rows.iter().map(earlier).collect()
    }

    /// The shortest way from a turn back to itself along declared dependencies.
    fn cycle_through(&self, start: usize) -> Option<Vec<usize>> {
        let mut reached_from = HashMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(turn) = queue.pop_front() {
            let rows = self.declared[turn].iter().flat_map(|declared| &declared.rows);
            for &next in rows.filter_map(|row| self.turns.get(row)) {
                if let Entry::Vacant(entry) = reached_from.entry(next) {
                    entry.insert(turn);
                    queue.push_back(next);
                }
            }
        }
        let mut cycle = vec![start, *reached_from.get(&start)?];
        while let Some(&turn) = cycle.last().filter(|&&turn| turn != start) {
            cycle.push(*reached_from.get(&turn)?);
        }
        cycle.reverse();
        Some(cycle)
    }
}
