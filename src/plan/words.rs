//! Splits what was typed into single keys.

use std::collections::HashSet;

use crate::project::name::{Name, fold};
use crate::state::Record;

/// The keys in one spelling and without repeats, so that two command lines can be compared.
pub fn normalise(typed: &[String]) -> Vec<String> {
    let canonical = split(typed).into_iter().map(|word| match Name::parse(&word) {
        Name::Epic(id) => format!("epic-{id}"),
        Name::Story(story) => story.id,
        Name::Retrospective => fold(&word),
    });
    let mut seen = HashSet::new();
    canonical.filter(|key| seen.insert(key.clone())).collect()
}

/// Whether a typed word is the story's key or row, in any spelling.
pub fn names(word: &str, story: &Record) -> bool {
    let normal = |word: &str| normalise(&[word.to_owned()]);
    [&story.key, &story.row]
        .into_iter()
        .any(|name| !name.is_empty() && normal(name) == normal(word))
}

/// Splits at spaces and commas, but keeps `epic 4` together. A file's path stands for its name.
pub fn split(typed: &[String]) -> Vec<String> {
    let pieces = typed.iter().flat_map(|argument| {
        let file = argument.strip_suffix(".md").and_then(|path| path.rsplit('/').next());
        file.unwrap_or(argument).split(|c: char| c.is_whitespace() || ",;，、".contains(c))
    });
    let mut pieces = pieces
        .map(|piece| piece.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|piece| !piece.is_empty())
        .map(|piece| piece.replace(['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}'], "-"))
        .peekable();
    let mut words = Vec::new();
    while let Some(word) = pieces.next() {
        let is_label = ["epic", "story"].iter().any(|label| word.eq_ignore_ascii_case(label));
        match pieces.next_if(|next| is_label && next.starts_with(|c: char| c.is_ascii_digit())) {
            Some(number) => words.push(format!("{word}-{number}")),
            None => words.push(word),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_command_line_compare_equal() {
        let plain = ["epic-4", "5-1", "5-2-cart"].map(String::from);
        let loose = ["Epic 04, story 5.1;", "5–1", "my docs/5-2-cart.md"].map(String::from);
        assert_eq!(normalise(&loose), plain);
        assert_eq!(normalise(&plain), plain);
    }
}
