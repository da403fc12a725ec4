//! Changes parts of a file's text and leaves every other byte as it was.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// Text to put in the place of a range.
pub type Splice = (Range<usize>, String);

/// Applies splices, in the order given where they start at one place. One that overlaps is dropped.
pub fn splice(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|(range, _)| range.start);
    let mut edited = String::with_capacity(text.len());
    let mut done = 0;
    for (range, replacement) in splices {
        if let Some(untouched) = text.get(done..range.start) {
            edited.push_str(untouched);
            edited.push_str(&replacement);
            done = range.end;
        }
    }
    edited + text.get(done..).unwrap_or_default()
}

/// Encodes text with the byte-order mark, and so the encoding, of the file that it came from.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let marked = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    match Encoding::for_bom(original) {
        Some((found, _)) if found == UTF_16LE => marked().flat_map(u16::to_le_bytes).collect(),
        Some((found, _)) if found == UTF_16BE => marked().flat_map(u16::to_be_bytes).collect(),
        Some(_) => format!("\u{feff}{text}").into_bytes(),
        None => text.into(),
    }
}

/// Each line with its offset, and without its ending: LF, CRLF or CR, as YAML and Markdown allow.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (offset, rest) = (next, text.get(next..).filter(|rest| !rest.is_empty())?);
        let (line, after) = rest.split_at(rest.find(['\r', '\n']).unwrap_or(rest.len()));
        next += line.len() + if after.starts_with("\r\n") { 2 } else { 1 };
        Some((offset, line))
    })
}

/// As [`lines`], without the offsets.
pub fn bare_lines(text: &str) -> impl Iterator<Item = &str> {
    lines(text).map(|(_, line)| line)
}

/// The line ending that the text uses.
pub fn newline(text: &str) -> &'static str {
    let after_first_line = text.trim_start_matches(|c| c != '\r' && c != '\n');
    ["\r\n", "\r"].into_iter().find(|ending| after_first_line.starts_with(ending)).unwrap_or("\n")
}

/// A range widened to whole lines, without the last line's ending.
pub fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    let before = text.get(..range.start).unwrap_or_default();
    let last = text.get(..range.end).unwrap_or_default().trim_end().len();
    let end = text.get(last..).and_then(|after| after.find(['\r', '\n']));
    before.rfind(['\r', '\n']).map_or(0, |at| at + 1)..end.map_or(text.len(), |at| last + at)
}
