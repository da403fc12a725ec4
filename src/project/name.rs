//! What the name of a row, a file or a typed word says: which epic, which story, which slug.

use std::ops::Range;

const SEPARATORS: [char; 4] = ['-', '_', '.', ' '];
/// Digits past this many parts belong to the slug.
const MAX_PARTS: usize = 4;
const MAX_EPIC_ID_CHARS: usize = 100;

/// A name, reduced to the form in which two spellings of it are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    /// `epic-4`, with its id: `4`.
    Epic(String),
    Retrospective,
    Story(StoryName),
}

impl Name {
    pub fn parse(name: &str) -> Self {
        let story = StoryName::parse(name);
        if story.has_epic_number() {
            return Self::Story(story);
        }
        let epic = strip_label(name, "epic");
        // Only an epic's name may go on after the word: `epic-4-retro-2`, but not `add-retro-theme`.
        let mut words = story.id.rsplit('-').take(if epic.is_some() { usize::MAX } else { 1 });
        if words.any(|word| ["retro", "retrospective"].contains(&word)) {
            return Self::Retrospective;
        }
        match epic {
            Some(rest) => Self::Epic(epic_id(rest)),
            None => Self::Story(story),
        }
    }
}

/// The id in an epic's name, however it is written: `4` for `Epic 04: Search`.
pub fn epic_id(name: &str) -> String {
    let folded = fold(strip_label(name, "epic").unwrap_or(name));
    let is_number = |part: &&str| part.split('.').all(is_numeral);
    let numbers: Vec<&str> = folded.split('-').take_while(is_number).map(unpadded).collect();
    // Each of the epic's rows keeps a copy.
    crate::text::clip(
        &if numbers.is_empty() { folded } else { numbers.join("-") },
        MAX_EPIC_ID_CHARS,
    )
}

/// A story's name: `4-1-dry-run`, `story-4.1`, `2.5-1-tidy`, `CORE-001` or `hotfix-login`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoryName {
    written: String,
    /// Where the parts of the number are in `written`. Empty when there is no number.
    parts: Vec<Range<usize>>,
    /// How many of the parts name the epic: two in `2.5-1`.
    epic_parts: usize,
    /// The number and the slug, the same for every spelling.
    pub id: String,
}

impl StoryName {
    pub fn parse(name: &str) -> Self {
        let name = name.trim();
        let labelled = ["story", "spec", "epic"].iter().find_map(|label| {
            let rest = strip_label(name, label)?;
            let parts = number_parts(rest);
            let is_story = *label != "epic" || fold(rest).contains("-story-");
            (is_story && !parts.is_empty()).then_some((rest, parts))
        });
        let (name, parts) = labelled.unwrap_or_else(|| (name, number_parts(name)));
        let separator = |part: usize| parts.get(part).and_then(|at| name.get(at.end..=at.end));
        let dotted_epic = parts.len() > 2 && separator(0) == Some(".") && separator(1) != Some(".");
        let epic_parts = if dotted_epic { 2 } else { 1 };
        let mut story = Self { written: name.into(), parts, epic_parts, id: String::new() };
        let pieces = [story.number(story.parts.len()), fold(story.slug())];
        story.id = pieces.join("-").trim_matches('-').into();
        story
    }

    fn parts(&self, count: usize) -> impl Iterator<Item = &str> {
        self.parts.iter().take(count).filter_map(|at| self.written.get(at.clone()))
    }

    /// How many parts of the number can stand for this story: `5-4` or `5-4-7` for `5-4-7-day-view`.
    pub fn depths(&self) -> Range<usize> {
        self.epic_parts + 1..self.parts.len() + 1
    }

    /// The first parts of the number, without padding or case.
    pub fn number(&self, depth: usize) -> String {
        self.parts(depth).map(unpadded).collect::<Vec<_>>().join("-").to_ascii_lowercase()
    }

    pub fn whole_number(&self) -> Option<String> {
        (!self.parts.is_empty()).then(|| self.number(self.parts.len()))
    }

    /// The first parts of the number as they are written, for use as a key.
    pub fn key(&self, depth: usize) -> String {
        self.parts(depth).collect::<Vec<_>>().join("-").replacen('-', ".", self.epic_parts - 1)
    }

    /// What follows the first parts of the number.
    pub fn after(&self, depth: usize) -> &str {
        let end = self.parts.iter().take(depth).next_back().map_or(0, |at| at.end);
        let rest = self.written.get(end..).unwrap_or_default();
        rest.trim_start_matches(|c| SEPARATORS.contains(&c) || c == ':')
    }

    pub fn slug(&self) -> &str {
        self.after(self.parts.len())
    }

    pub fn epic(&self) -> Option<String> {
        (!self.parts.is_empty()).then(|| self.number(self.epic_parts).replace('-', "."))
    }

    /// How many parts make a story of this epic, if the number starts with it: three for `2-5-1`
    /// in `2.5` or `2-5`.
    pub fn depth_below(&self, epic: &str) -> Option<usize> {
        let depth = epic.split(['-', '.']).count();
        let is_in_it = depth < self.parts.len()
            && self
                .parts(depth)
                .map(unpadded)
                .zip(epic.split(['-', '.']))
                .all(|(ours, its)| ours.eq_ignore_ascii_case(its));
        is_in_it.then_some(depth + 1)
    }

    /// True for `4-1` and `p4-1`; false for `CORE-001` and `oauth2-1`, which could be any word.
    pub fn has_epic_number(&self) -> bool {
        let is_letter = |c: char| c.is_ascii_alphabetic();
        self.parts(1).any(|epic| is_numeral(epic.strip_prefix(is_letter).unwrap_or(epic)))
    }
}

/// The leading parts that make up a number: any word for the epic, then one numeral or more.
fn number_parts(name: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = 0;
    for piece in name.split(SEPARATORS) {
        let part = piece.trim_end_matches(':');
        let fits = match parts.len() {
            0 => !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            1 => is_numeral(part.strip_prefix(['s', 'S']).unwrap_or(part)),
            count => count < MAX_PARTS && is_numeral(part),
        };
        if fits {
            parts.push(start..start + part.len());
        } else if parts.len() != 1 || !part.eq_ignore_ascii_case("story") {
            break;
        }
        start += piece.len() + 1;
    }
    if parts.len() < 2 { Vec::new() } else { parts }
}

/// Digits, with at most one letter after them: `1`, `01`, `1a`, but not `2fa`.
fn is_numeral(part: &str) -> bool {
    let digits = part.strip_suffix(|c: char| c.is_ascii_alphabetic()).unwrap_or(part);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn unpadded(mut part: &str) -> &str {
    while let Some(rest) = part.strip_prefix('0')
        && rest.starts_with(|c: char| c.is_ascii_digit())
    {
        part = rest;
    }
    part
}

/// What follows a leading word such as `epic` in `epic-4`, `Epic 4` or `epic4`.
fn strip_label<'a>(name: &'a str, label: &str) -> Option<&'a str> {
    let (head, rest) = name.trim().split_at_checked(label.len())?;
    let rest = rest.strip_prefix(SEPARATORS).or(rest.starts_with(char::is_numeric).then_some(rest));
    rest.filter(|rest| head.eq_ignore_ascii_case(label) && !rest.is_empty())
}

/// Lower-case words joined by dashes. A dot survives only between digits.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut gap = None;
    for c in text.chars() {
        if !c.is_alphanumeric() {
            gap = Some(if gap.is_none() { c } else { '-' });
            continue;
        }
        match gap.take() {
            Some('.') if c.is_numeric() && folded.ends_with(char::is_numeric) => folded.push('.'),
            Some(_) if !folded.is_empty() => folded.push('-'),
            _ => {}
        }
        folded.extend(c.to_lowercase());
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn story_names_give_epic_key_and_slug() {
        for (name, epic, key, slug) in [
            ("4-1-dry-run", "4", "4-1", "dry-run"),
            ("4-1a-list", "4", "4-1a", "list"),
            ("08a-01-cache", "8a", "08a-01", "cache"),
            ("2.5-1-tidy", "2.5", "2.5-1", "tidy"),
            ("4.10-archive", "4", "4-10", "archive"),
            ("Story 4.1: Dry run", "4", "4-1", "Dry run"),
            ("epic-4-story-2-flags", "4", "4-2", "flags"),
            ("1_2_2fa_setup", "1", "1-2", "2fa_setup"),
            ("p4-1-x", "p4", "p4-1", "x"),
            ("E1-S2", "e1", "E1-S2", ""),
            ("CORE-001", "core", "CORE-001", ""),
            ("4-5-retrospective", "4", "4-5", "retrospective"),
        ] {
            let Name::Story(story) = Name::parse(name) else { panic!("{name} is a story") };
            let found = (story.epic().unwrap(), story.key(story.depths().start), story.slug());
            assert_eq!(found, (epic.into(), key.into(), slug), "{name}");
        }
    }

    #[test]
    fn spellings_of_one_story_share_an_id() {
        for name in ["4-1-dry-run", "04.01 Dry Run", "story-4-1-dry_run", "spec-4.1-dry-run"] {
            assert_eq!(StoryName::parse(name).id, "4-1-dry-run");
        }
        assert_ne!(StoryName::parse("1-1").id, StoryName::parse("1-10").id);
    }

    #[test]
    fn epics_and_retrospectives_are_not_stories() {
        for (name, id) in
            [("Epic-04", "4"), ("epic4", "4"), ("epic-1-base", "1"), ("epic-2.5", "2.5")]
        {
            assert_eq!(Name::parse(name), Name::Epic(id.into()));
        }
        assert_eq!(Name::parse("epic-2-retrospective"), Name::Retrospective);
        assert!(matches!(Name::parse("epicure"), Name::Story(_)));
    }
}
