//! Story files: where they are, what they depend on, and their status.

mod find;
mod status;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

pub(crate) use find::{Finder, Located};
pub use status::mark_done;

use super::edit;
use super::yaml::{self, Node, Value};
use crate::input::FileError;

/// How much of a story file is looked at for its frontmatter and headings.
const HEAD_BYTES: u64 = 64 << 10;

/// The YAML between the `---` lines with which a Markdown file starts.
pub(super) fn frontmatter(text: &str) -> Option<Range<usize>> {
    let mut lines = edit::lines(text).skip_while(|(_, line)| line.trim().is_empty());
    let (start, opening) = lines.next().filter(|(_, line)| line.trim_end() == "---")?;
    let (end, _) = lines.find(|(_, line)| matches!(line.trim_end(), "---" | "..."))?;
    Some(start + opening.len()..end)
}

/// The stories that a file's frontmatter says it depends on; `None` if it does not say.
pub(crate) fn depends_on(root: &Path, path: &Path) -> Result<Option<Vec<String>>, FileError> {
    let may_have_frontmatter = |start: &str| start.trim_start().starts_with("---");
    let head = head(&root.join(path), may_have_frontmatter);
    let head = head.map_err(|error| FileError::new(path, None, error))?;
    let Some(front) = frontmatter(&head).and_then(|front| head.get(..front.end)) else {
        return Ok(None);
    };
    // Most frontmatter has no such key, and a plan may read thousands of files.
    if !front.to_ascii_lowercase().contains("depends") {
        return Ok(None);
    }
    match yaml::field(front, "depends_on") {
        Ok(declared) => Ok(declared.as_ref().and_then(declared_keys)),
        Err(error) => Err(FileError::new(path, error.line(front), error)),
    }
}

/// The keys in a `depends_on` value: a list, or text with commas. An empty value declares nothing.
pub(super) fn declared_keys(value: &Node<'_>) -> Option<Vec<String>> {
    let entries: Vec<&Node<'_>> = match &value.value {
        Value::Null => return None,
        Value::List(items) => items.iter().collect(),
        _ => vec![value],
    };
    // `- 4-1: the parser` is a key with a remark.
    let texts = entries.into_iter().flat_map(|entry| {
        entry.text().into_iter().chain(entry.entries().filter_map(|(key, _)| key.text()))
    });
    let keys = texts.flat_map(|text| text.split(',')).map(str::trim);
    let is_key =
        |key: &&str| !["", "none", "-", "n/a"].iter().any(|no| key.eq_ignore_ascii_case(no));
    Some(keys.filter(is_key).map(String::from).collect())
}

/// The start of a file: its first few bytes, and more if `wants_more` says so of those.
fn head(path: &Path, wants_more: impl Fn(&str) -> bool) -> io::Result<String> {
    let decode = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
    let mut file = File::open(path)?;
    let mut bytes = vec![0; 256];
    let count = file.read(&mut bytes)?;
    bytes.truncate(count);
    if wants_more(&decode(&bytes)) {
        // Room for a usual story, so that one more read takes it all.
        bytes.reserve(16 << 10);
        file.take(HEAD_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(decode(&bytes))
}
