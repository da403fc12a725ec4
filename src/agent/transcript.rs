//! A step's log for people: plain, redacted, and of bounded size.
//!
//! Failing to write it never fails the step. On a full disk the work matters more.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;

use crate::process::Tail;
use crate::secrets::{Redactor, Secrets};
use crate::text;

/// Written as it comes. Of what follows, only the end is kept, and written when the run ends.
const HEAD_BYTES: u64 = 8 << 20;
const TAIL_BYTES: usize = 256 << 10;
/// What a line counts as at least, so that a flood of tiny ones ends the head soon.
const MIN_LINE_BYTES: u64 = 128;

pub struct Transcript<'a> {
    file: Option<File>,
    redactor: Redactor<'a>,
    room: u64,
    /// Not yet redacted, since most of it will be dropped.
    tail: Tail,
    bytes_past_head: usize,
}

impl<'a> Transcript<'a> {
    pub fn open(path: &Path, secrets: &'a Secrets) -> Self {
        let file = OpenOptions::new().create(true).append(true).open(path).ok();
        let used = path.metadata().map_or(0, |metadata| metadata.len());
        Self {
            file,
            redactor: secrets.line_by_line(),
            room: HEAD_BYTES.saturating_sub(used),
            tail: Tail::new(TAIL_BYTES),
            bytes_past_head: 0,
        }
    }

    pub fn line(&mut self, line: &str) {
        if self.room > 0 {
            self.room = self.room.saturating_sub(MIN_LINE_BYTES.max(line.len() as u64));
            self.write(line);
        } else {
            self.tail.push(line.as_bytes());
            self.tail.push(b"\n");
            self.bytes_past_head += line.len() + 1;
        }
    }

    fn write(&mut self, line: &str) {
        if let (Some(file), Some(line)) = (&mut self.file, self.redactor.redact(&text::plain(line)))
        {
            let _ = file.write_all((line + "\n").as_bytes());
        }
    }
}

impl Drop for Transcript<'_> {
    fn drop(&mut self) {
        let tail = self.tail.take();
        let mut lines = tail.lines();
        if self.bytes_past_head > TAIL_BYTES {
            // The first line has lost its start, and with it whatever marked a secret as one.
            let cut = self.bytes_past_head - TAIL_BYTES + lines.next().map_or(0, str::len);
            self.write(&format!("[{cut} bytes left out]"));
        }
        lines.for_each(|line| self.write(line));
    }
}
