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

/// Each line with its offset, and without its ending.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let offset = std::mem::replace(next, *next + line.len());
        Some((offset, line.trim_end_matches(['\r', '\n'])))
    })
}

/// The line ending that the text uses.
pub fn newline(text: &str) -> &'static str {
    let first_line = text.split_inclusive('\n').next().unwrap_or_default();
    if first_line.ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// A range widened to whole lines, without the last line's ending.
pub fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    let before = text.get(..range.start).unwrap_or_default();
    let last = text.get(..range.end).unwrap_or_default().trim_end().len();
    let end = text.get(last..).and_then(|after| after.find(['\r', '\n']));
    before.rfind(['\r', '\n']).map_or(0, |at| at + 1)..end.map_or(text.len(), |at| last + at)
}
