//! Follows the file in which a CLI records a session, for the usage that its events leave out.
//!
//! These files are no public interface. If one moves or changes, usage is only reported later.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use serde_json::Value;

/// A longer line is a tool's output, and is skipped.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// The file appears with the first reply. Looking for it can mean walking a large folder.
const MAX_SEARCHES: u32 = 5;

#[derive(Default)]
pub struct Journal {
    folder: PathBuf,
    searches: u32,
    file: Option<BufReader<File>>,
    partial_line: Vec<u8>,
}

impl Journal {
    pub fn under(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    /// Hands over the lines added since the last call to the file whose name ends in `-{id}.jsonl`.
    pub fn catch_up(&mut self, id: &str, mut on_line: impl FnMut(&Value)) {
        if self.file.is_none() && self.searches < MAX_SEARCHES {
            self.searches += 1;
            self.file = self.find(&format!("-{id}.jsonl")).map(BufReader::new);
        }
        let Some(file) = &mut self.file else { return };
        let line = &mut self.partial_line;
        while let Ok(1..) = file.take(MAX_LINE_BYTES).read_until(b'\n', line) {
            if line.ends_with(b"\n") || line.len() as u64 >= MAX_LINE_BYTES {
                if let Ok(value) = serde_json::from_slice(line) {
                    on_line(&value);
                }
                line.clear();
            }
        }
    }

    /// Names start with a date, so the walk goes backwards.
    fn find(&self, ending: &str) -> Option<File> {
        let mut walk = ignore::WalkBuilder::new(&self.folder);
        walk.standard_filters(false).max_depth(Some(4)).sort_by_file_name(|a, b| b.cmp(a));
        let mut entries = walk.build().flatten();
        let found = entries.find(|entry| entry.file_name().to_string_lossy().ends_with(ending))?;
        File::open(found.path()).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn each_line_is_read_once_and_only_when_whole() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = File::create(folder.path().join("session-abc.jsonl")).unwrap();
        let (mut journal, mut seen) = (Journal::under(folder.path().into()), Vec::new());
        let too_long = format!("\"{}\"\n", "x".repeat(MAX_LINE_BYTES as usize));
        for addition in ["1\n2", "3\n", &too_long, "4\n"] {
            file.write_all(addition.as_bytes()).unwrap();
            journal.catch_up("abc", |line| seen.push(line.clone()));
        }
        assert_eq!(seen, [1, 23, 4]);
    }
}
