//! Writing files so that a crash or a full disk cannot damage them.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// Replaces a file whole or not at all, and syncs both it and its folder.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Through a symlink, not over it.
    let mut file = AtomicWriteFile::open(fs::canonicalize(path).as_deref().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.commit()
}
