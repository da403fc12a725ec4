//! Picks the failing part out of a log of any length, in bounded memory.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use crate::text;

const MAX_LINE_BYTES: usize = 1000;
/// The size of each of an excerpt's three parts.
const PART_BYTES: usize = 8 * 1024;
const LINES_BEFORE: usize = 5;
const LINES_AFTER: usize = 15;

/// A word of failure, after a word boundary or the end of a colour code.
static FAILURE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = "error|fail|failed|failures?|fatal|panic|panicked|exception|traceback|not ok";
    Regex::new(&format!(r"(?-u:(?:\b|\dm)(?i:{words})\b|[a-z](?:Error|Exception)\b)|[✕✖✗●]")).ok()
});

/// A log's first failures, its last failures and its end: about 24 KB at most.
#[derive(Debug, Default)]
pub struct Excerpt {
    first_failures: Lines,
    last_failures: Lines,
    end: Lines,
    /// The number of lines seen.
    count: u64,
    /// The number of the last line that was kept as part of a failure.
    kept_through: u64,
    /// How many more lines belong to the latest failure.
    still_wanted: usize,
    /// A line whose end `push_bytes` has not seen yet.
    unfinished: Vec<u8>,
    step_failed: bool,
    cleaning_up: bool,
}

impl Excerpt {
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next line, without its line ending.
    pub fn push(&mut self, line: &str) {
        let line = without_timestamp(line);
        // After a failed step, GitHub Actions appends pages of its own housekeeping.
        self.step_failed |= line.starts_with("##[error]");
        self.cleaning_up |= self.step_failed && line.starts_with("Post job cleanup.");
        if self.cleaning_up {
            return;
        }

        self.count += 1;
        let text = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        self.end.slide(Line { number: self.count, text: text.into() });
        if FAILURE.as_ref().is_some_and(|failure| failure.is_match(text)) {
            self.still_wanted = LINES_AFTER;
            self.keep_latest(LINES_BEFORE + 1);
        } else if self.still_wanted > 0 {
            self.still_wanted -= 1;
            self.keep_latest(1);
        }
    }

    /// Takes the next piece of a stream, which may begin and end anywhere.
    pub fn push_bytes(&mut self, chunk: &[u8]) {
        let mut line = std::mem::take(&mut self.unfinished);
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            let room = (2 * MAX_LINE_BYTES).saturating_sub(line.len());
            line.extend_from_slice(piece.get(..room).unwrap_or(piece));
            if piece.ends_with(b"\n") {
                self.push(String::from_utf8_lossy(&line).trim_end());
                line.clear();
            }
        }
        self.unfinished = line;
    }

    /// The kept lines in their order, as plain text, with each gap marked.
    pub fn finish(mut self) -> String {
        if !self.unfinished.is_empty() {
            self.push_bytes(b"\n");
        }
        let parts = [self.first_failures, self.last_failures, self.end];
        let lines = parts.into_iter().flat_map(|part| part.lines);
        let kept: BTreeMap<u64, Rc<str>> = lines.map(|line| (line.number, line.text)).collect();

        let mut excerpt = Vec::new();
        let mut expected = 1;
        for (number, line) in kept {
            if number > expected {
                excerpt.push(format!("[… {} lines left out]", number - expected));
            }
            excerpt.push(text::plain(&line));
            expected = number + 1;
        }
        excerpt.join("\n")
    }

    fn keep_latest(&mut self, lines: usize) {
        let from = self.end.lines.len().saturating_sub(lines);
        for line in self.end.lines.range(from..).filter(|line| line.number > self.kept_through) {
            if self.first_failures.bytes < PART_BYTES {
                self.first_failures.push(line.clone());
            } else {
                self.last_failures.slide(line.clone());
            }
        }
        self.kept_through = self.count;
    }
}

#[derive(Clone, Debug)]
struct Line {
    number: u64,
    text: Rc<str>,
}

#[derive(Debug, Default)]
struct Lines {
    lines: VecDeque<Line>,
    bytes: usize,
}

impl Lines {
    fn push(&mut self, line: Line) {
        self.bytes += line.text.len() + 1;
        self.lines.push_back(line);
    }

    /// Adds a line, and drops the oldest ones to make room for it.
    fn slide(&mut self, line: Line) {
        self.push(line);
        while self.bytes > PART_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.text.len() + 1;
        }
    }
}

/// Drops the `2027-01-02T03:04:05.0000000Z ` that Actions runners put before each line.
fn without_timestamp(line: &str) -> &str {
    let line = line.trim_start_matches('\u{feff}');
    let (stamp, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_stamp = matches!(
        stamp.as_bytes(),
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', .., b'Z']
    );
    if is_stamp { rest } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(log: &str) -> String {
        let mut excerpt = Excerpt::new();
        log.as_bytes().chunks(7).for_each(|chunk| excerpt.push_bytes(chunk));
        excerpt.finish()
    }

    #[test]
    fn a_short_log_is_kept_whole_without_stamps_or_colours() {
        let log =
            "\u{feff}2027-01-02T03:04:05.1234567Z é\r\n2027-01-02T03:04:05Z \x1b[31mb\x1b[0m\nc";
        assert_eq!(excerpt(log), "é\nb\nc");
    }

    #[test]
    fn a_failure_deep_in_a_log_is_kept_with_its_surroundings() {
        let noise = "Compiling thiserror\n".repeat(2000);
        for failure in ["\x1b[31merror\x1b[0m: no", "--- FAIL: TestSum", "TypeError: x", "  ● sums"]
        {
            let found = excerpt(&format!("{noise}before\n{failure}\nafter\n{noise}the end"));
            assert!(found.starts_with("[… 1996 lines left out]\n"), "{found}");
            assert!(found.contains(&format!("before\n{}\nafter", text::plain(failure))));
            assert!(found.ends_with("the end"));
        }
    }

    #[test]
    fn early_noise_does_not_crowd_out_a_late_failure() {
        let (early, quiet) = ("error: retrying\n".repeat(3000), "ok\n".repeat(5000));
        let found = excerpt(&format!("error: first\n{early}test sum FAILED\n{quiet}"));
        assert!(found.starts_with("error: first") && found.contains("test sum FAILED"));
        assert!(found.len() < 26 * 1024, "{}", found.len());
    }

    #[test]
    fn housekeeping_after_the_failed_step_is_dropped() {
        let log = "##[error]Process completed with exit code 1.\nPost job cleanup.\ngit config";
        assert_eq!(excerpt(log), "##[error]Process completed with exit code 1.");
    }

    #[test]
    fn an_endless_line_is_cut() {
        let mut excerpt = Excerpt::new();
        (0..1000).for_each(|_| excerpt.push_bytes("搜".repeat(1000).as_bytes()));
        assert!(excerpt.unfinished.len() <= 2 * MAX_LINE_BYTES);
        assert_eq!(excerpt.finish(), "搜".repeat(333));
    }
}
