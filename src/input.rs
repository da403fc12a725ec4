//! Reads the files that people write, within a size limit, and says where they are wrong.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use crate::text;

/// The largest settings, configuration or sprint file that is read.
pub const MAX_BYTES: usize = 8 << 20;

/// A fault in one of the user's files.
#[derive(Debug, thiserror::Error)]
pub struct FileError {
    pub path: PathBuf,
    pub line: Option<usize>,
    /// What is wrong, and what to do about it.
    pub cause: String,
}

impl FileError {
    pub fn new(path: &Path, line: Option<usize>, cause: impl fmt::Display) -> Self {
        Self { path: path.into(), line, cause: text::line(&cause.to_string(), 1000) }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = text::plain(&self.path.to_string_lossy());
        match self.line {
            Some(line) => write!(f, "{path}, line {line}: {}", self.cause),
            None => write!(f, "{path}: {}", self.cause),
        }
    }
}

/// The text of `root/path`, or `None` if there is no such file.
pub fn read(root: &Path, path: &Path) -> Result<Option<String>, FileError> {
    let fault = |cause: &dyn fmt::Display| FileError::new(path, None, cause);
    let full = root.join(path);
    let metadata = match fs::metadata(&full) {
        Err(error) if is_absence(&error) => return Ok(None),
        found => found.map_err(|error| fault(&error))?,
    };
    if !metadata.is_file() {
        return Err(fault(&"it is not a regular file"));
    }
    check_size(metadata.len()).map_err(|cause| fault(&cause))?;
    let bytes = fs::read(&full).map_err(|error| fault(&error))?;
    text::decode(&bytes).map(Some).map_err(|error| fault(&error))
}

/// Refuses a length above [`MAX_BYTES`].
pub fn check_size(bytes: u64) -> Result<(), String> {
    if bytes <= MAX_BYTES as u64 {
        return Ok(());
    }
    Err(format!("it is too large: the size limit is {} MB; move old entries out", MAX_BYTES >> 20))
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// The number of the line that holds a byte offset, counting from 1.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// Words a TOML syntax error.
pub fn toml_fault(path: &Path, text: &str, error: &toml::de::Error) -> FileError {
    let line = error.span().map(|span| line_of(text, span.start));
    FileError::new(path, line, format!("this is not valid TOML: {}; correct it", error.message()))
}
