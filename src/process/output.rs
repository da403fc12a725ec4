//! Holds a child's output in bounded memory, however much there is.

use std::collections::VecDeque;

/// A longer line is cut, or folded.
const MAX_LINE_BYTES: usize = 1 << 20;
/// How much the parts of a folded line have in common.
const OVERLAP_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Cuts a stream of bytes into lines, without their endings.
pub(super) struct Lines {
    partial: Vec<u8>,
    folds: bool,
}

impl Lines {
    pub fn new(folds: bool) -> Self {
        Self { partial: Vec::new(), folds }
    }

    pub fn push(&mut self, bytes: &[u8], mut on_line: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let kept = self.partial.len();
            if self.folds && kept > OVERLAP_BYTES && kept + piece.len() > MAX_LINE_BYTES {
                on_line(&String::from_utf8_lossy(&self.partial));
                self.partial.drain(1..kept - OVERLAP_BYTES);
            }
            let room = MAX_LINE_BYTES - self.partial.len();
            self.partial.extend_from_slice(piece.get(..room).unwrap_or(piece));
            if piece.ends_with(b"\n") {
                self.flush(&mut on_line);
            }
        }
    }

    /// Hands over a last line that has no ending.
    pub fn flush(&mut self, mut on_line: impl FnMut(&str)) {
        if !self.partial.is_empty() {
            on_line(String::from_utf8_lossy(&self.partial).trim_end_matches(['\r', '\n']));
            self.partial.clear();
        }
    }
}

/// The last bytes of a stream.
pub struct Tail {
    bytes: VecDeque<u8>,
    capacity: usize,
}

impl Tail {
    pub fn new(capacity: usize) -> Self {
        Self { bytes: VecDeque::new(), capacity }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.bytes.drain(..self.bytes.len().saturating_sub(self.capacity));
    }

    /// Empties the tail into text.
    pub fn take(&mut self) -> String {
        String::from_utf8_lossy(&Vec::from(std::mem::take(&mut self.bytes))).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(chunks: &[&[u8]]) -> Vec<String> {
        let (mut lines, mut seen) = (Lines::new(false), Vec::new());
        for chunk in chunks {
            lines.push(chunk, |line| seen.push(line.to_owned()));
        }
        lines.flush(|line| seen.push(line.to_owned()));
        seen
    }

    #[test]
    fn lines_and_characters_may_span_chunks() {
        assert_eq!(lines(&[b"caf\xc3", b"\xa9\r\n\nla", b"st"]), ["café", "", "last"]);
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_whole() {
        let long = vec![b'x'; MAX_LINE_BYTES - 1];
        let lengths: Vec<_> = lines(&[&long, &long, b"\nnext\n"]).iter().map(String::len).collect();
        assert_eq!(lengths, [MAX_LINE_BYTES, 4]);
    }

    #[test]
    fn a_folded_line_keeps_its_mark_and_splits_no_word() {
        let start = format!("+{}a wo", " ".repeat(MAX_LINE_BYTES - 5));
        let (mut lines, mut found) = (Lines::new(true), Vec::new());
        for chunk in [&start, "rd\n"] {
            lines.push(chunk.as_bytes(), |line| found.push(line.replace(' ', "")));
        }
        assert_eq!(found, ["+awo", "+aword"]);
    }

    #[test]
    fn a_tail_keeps_the_end() {
        let mut tail = Tail::new(4);
        tail.push(b"abc");
        tail.push(b"def");
        assert_eq!(tail.take(), "cdef");
    }
}
