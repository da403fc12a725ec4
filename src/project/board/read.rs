//! Finds the rows in each layout: the flat map, and stories nested under epics or sprints.

use super::{BoardError, Cell, Details, Row, Shape, Status, salvage};
use crate::project::name::{Name, StoryName, epic_id, fold};
use crate::project::story_file::declared_keys;
use crate::project::yaml::{self, Node, Value, YamlError};

pub const FLAT: &str = "development_status";
const NAME_FIELDS: [&str; 7] = ["key", "story_key", "id", "story_id", "epic_id", "number", "story"];
const TITLE_FIELDS: [&str; 3] = ["slug", "title", "name"];
const FILE_FIELDS: [&str; 4] = ["file", "path", "story_file", "file_path"];

/// Every row in file order, repeats included.
pub fn rows(source: &str) -> Result<Vec<Row>, BoardError> {
    let mut reader = Reader { source, rows: Vec::new(), primary: false };
    let fault =
        |error: YamlError| BoardError { line: error.line(source), ..BoardError::new(error) };
    match yaml::parse(source, 0) {
        Ok(documents) => documents.iter().for_each(|document| reader.document(document)),
        Err(error @ YamlError::TooBig) => return Err(fault(error)),
        Err(error) => {
            salvage::sections(&mut reader).map_err(fault)?;
            if reader.rows.is_empty() {
                return Err(fault(error));
            }
        }
    }
    Ok(reader.rows)
}

pub struct Reader<'a> {
    pub source: &'a str,
    pub rows: Vec<Row>,
    pub primary: bool,
}

/// What the surroundings say about an entry.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    holds: Holds,
    epic: Option<&'a str>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Holds {
    /// Rows whose names tell what they are.
    #[default]
    Rows,
    Epics,
    Stories,
    /// Sprints and the like, which matter only for what is inside them.
    Groups,
}

impl Holds {
    fn under(key: &str) -> Option<Self> {
        let is_group = |word| ["sprint", "sprints", "phase", "phases"].contains(&word);
        match fold(key).as_str() {
            "epics" => Some(Self::Epics),
            "stories" | "backlog" => Some(Self::Stories),
            key => key.split('-').any(is_group).then_some(Self::Groups),
        }
    }
}

/// True for the keys under which the nested layouts keep their stories.
pub fn is_nested(key: &str) -> bool {
    Holds::under(key).is_some()
}

impl Reader<'_> {
    pub fn document(&mut self, document: &Node<'_>) {
        let mut follows_flat = false;
        for (key, value) in document.entries() {
            let name = key.text().unwrap_or_default();
            // A row that lost its indentation is still valid YAML, and still a row.
            let strayed = follows_flat
                && match Name::parse(name) {
                    Name::Story(story) => story.has_epic_number(),
                    Name::Epic(_) | Name::Retrospective => {
                        has_digit(name) && value.text().is_some()
                    }
                };
            self.primary = strayed || yaml::is_key(name, FLAT);
            follows_flat = self.primary;
            if strayed {
                self.entry(Some(key), value, Context::default());
            } else if self.primary {
                self.members(value, Context::default());
            } else if matches!(Name::parse(name), Name::Epic(_)) && value.get("stories").is_some() {
                self.entry(Some(key), value, Context::default());
            } else if value.get(FLAT).is_some() {
                self.document(value);
            } else {
                self.collection(name, value, None);
            }
        }
    }

    /// The rows of a flat map.
    pub fn flat(&mut self, map: &Node<'_>) {
        self.members(map, Context::default());
    }

    fn collection(&mut self, key: &str, value: &Node<'_>, epic: Option<&str>) {
        match Holds::under(key) {
            Some(Holds::Groups) if value.get("stories").is_some() => self.inside(value, epic),
            Some(holds) => self.members(value, Context { holds, epic }),
            None => {}
        }
    }

    fn inside(&mut self, node: &Node<'_>, epic: Option<&str>) {
        for (key, value) in node.entries() {
            let name = key.text().unwrap_or_default();
            if StoryName::parse(name).has_epic_number() {
                self.entry(Some(key), value, Context { holds: Holds::Stories, epic });
            } else {
                self.collection(name, value, epic);
            }
        }
    }

    fn members(&mut self, collection: &Node<'_>, context: Context<'_>) {
        for (key, value) in collection.entries() {
            self.entry(Some(key), value, context);
        }
        for item in collection.items() {
            let mut entries = item.entries();
            match (entries.next(), entries.next()) {
                // `- 4-1-x: done`
                (Some((key, value)), None) if key.text().is_some_and(has_digit) => {
                    self.entry(Some(key), value, context);
                }
                (Some(_), _) => self.entry(None, item, context),
                (None, _) => {}
            }
        }
    }

    fn entry(&mut self, key: Option<&Node<'_>>, value: &Node<'_>, context: Context<'_>) {
        let is_map = matches!(value.value, Value::Map(_));
        let (shape, written) = match key {
            Some(key) => (if is_map { Shape::Entry } else { Shape::Pair }, key.text()),
            None => item_name(value),
        };
        let is_nameless = written.is_none();
        let Some((written, name)) = context.name(written, value) else {
            return self.inside(value, context.epic);
        };
        if context.holds == Holds::Rows && ["epics", "stories"].contains(&written.as_str()) {
            return self.collection(&written, value, context.epic);
        }
        let epic = match &name {
            Name::Epic(id) => Some(id.clone()),
            Name::Retrospective => None,
            Name::Story(story) if story.has_epic_number() && context.epic.is_none() => story.epic(),
            Name::Story(story) => (context.epic.map(String::from))
                .or_else(|| Some(epic_id(value.get("epic")?.text()?)))
                .or_else(|| story.epic()),
        };
        let start = key.unwrap_or(value).span.start;
        let end = if matches!(value.value, Value::Null) { start + 1 } else { value.span.end };
        let cells = if is_nameless && matches!(name, Name::Story(_)) {
            Vec::new()
        } else {
            self.cells(value, start)
        };
        let (details, primary) = (details(value), self.primary);
        let inner_epic = epic.clone().filter(|_| is_map);
        self.rows.push(Row {
            written,
            name,
            epic,
            cells,
            details,
            shape,
            span: start..end,
            primary,
        });
        self.inside(value, inner_epic.as_deref());
    }

    fn cells(&self, value: &Node<'_>, offset: usize) -> Vec<Cell> {
        let cell = |node: &Node<'_>| Cell {
            status: node.text().map(Status::parse),
            span: yaml::cell(self.source, node),
            offset,
        };
        let own: Vec<Cell> = value.all("status").map(cell).collect();
        match value.value {
            Value::Map(_) if own.is_empty() => value.get("status").map(cell).into_iter().collect(),
            Value::Map(_) => own,
            _ => vec![cell(value)],
        }
    }

    /// Records a line that is no YAML but starts like a row, so that a run which needs it stops.
    pub fn unreadable(&mut self, written: &str, offset: usize) {
        let name = Name::parse(written);
        let Name::Story(story) = &name else { return };
        self.rows.push(Row {
            written: written.into(),
            epic: story.epic(),
            name,
            cells: vec![Cell { status: None, span: None, offset }],
            details: Details::default(),
            shape: Shape::Pair,
            span: offset..offset + written.len(),
            primary: true,
        });
    }
}

impl Context<'_> {
    /// What an entry is called and what it is; `None` if it is no row.
    fn name(self, written: Option<&str>, value: &Node<'_>) -> Option<(String, Name)> {
        let written = match (self.holds, written, self.epic) {
            (Holds::Groups, ..) => return None,
            (Holds::Epics, written, _) => {
                let written = written.or_else(|| value.get("epic")?.text())?;
                match Name::parse(written) {
                    Name::Story(story) if story.has_epic_number() && value.text().is_some() => {
                        written.into()
                    }
                    Name::Retrospective => written.into(),
                    _ => format!("epic-{}", epic_id(written)),
                }
            }
            (Holds::Stories, Some(number), Some(epic)) if number.parse::<u32>().is_ok() => {
                format!("{epic}-{number}")
            }
            (Holds::Stories, None, Some(epic)) => format!("a story of epic {epic} with no id"),
            (_, written, _) => written?.into(),
        };
        let name = Name::parse(&written);
        Some((written, name))
    }
}

fn item_name<'n>(item: &'n Node<'_>) -> (Shape, Option<&'n str>) {
    let text = |field| Some((field, item.get(field)?.text()?));
    let numbered = |field| text(field).filter(|(_, name)| is_key_like(name));
    let named = NAME_FIELDS.into_iter().find_map(text);
    let named = named.or_else(|| TITLE_FIELDS.into_iter().find_map(numbered));
    (Shape::Item(named.map_or("key", |(field, _)| field)), named.map(|(_, name)| name))
}

fn details(row: &Node<'_>) -> Details {
    let text = |fields: &[&'static str]| {
        fields.iter().find_map(|field| row.get(field)?.text()).map(String::from)
    };
    // `dependencies` may as well list libraries or prose.
    let stories_only = |keys: &Vec<String>| keys.iter().all(|key| is_key_like(key));
    Details {
        title: text(&TITLE_FIELDS),
        file: text(&FILE_FIELDS),
        depends_on: (row.get("depends_on").and_then(declared_keys))
            .or_else(|| row.get("dependencies").and_then(declared_keys).filter(stories_only)),
    }
}

fn is_key_like(word: &str) -> bool {
    match Name::parse(word) {
        Name::Story(story) => story.has_epic_number(),
        Name::Epic(_) => true,
        Name::Retrospective => false,
    }
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
