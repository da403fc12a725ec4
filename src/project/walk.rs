//! Lists a project's files without entering dependencies, build output or other checkouts.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

const NEVER_ENTERED: [&str; 12] = [
    "node_modules",
    "bower_components",
    "vendor",
    "venv",
    "site-packages",
    "__pycache__",
    "Pods",
    "target",
    "build",
    "dist",
    "out",
    "coverage",
];

/// A walk below one folder. Hidden folders and links to folders are not entered.
pub struct Walk {
    builder: WalkBuilder,
    root: PathBuf,
}

impl Walk {
    /// Covers `root/folder`, `depth` levels deep, in those subfolders whose names pass `enter`.
    pub fn new(root: &Path, folder: &Path, depth: usize, enter: fn(&str) -> bool) -> Self {
        let mut builder = WalkBuilder::new(root.join(folder));
        builder.standard_filters(false).max_depth(Some(depth)).filter_entry(move |entry| {
            let name = entry.file_name().to_string_lossy();
            if !is_folder(entry) {
                return !name.starts_with('.');
            }
            !name.starts_with('.')
                && !NEVER_ENTERED.contains(&&*name)
                && enter(&name)
                && !entry.path().join(".git").exists()
        });
        Self { builder, root: root.into() }
    }

    /// Also leaves out what `.gitignore` files name, which is how other build output is known.
    pub fn without_ignored(mut self) -> Self {
        self.builder.git_ignore(true).require_git(false);
        self
    }

    /// The files and folders, relative to the root, in no particular order.
    pub fn paths(self) -> impl Iterator<Item = PathBuf> {
        self.matching(|_| true)
    }

    /// As [`Self::paths`], without the files.
    pub fn folders(self) -> impl Iterator<Item = PathBuf> {
        self.matching(is_folder)
    }

    fn matching(self, wanted: fn(&DirEntry) -> bool) -> impl Iterator<Item = PathBuf> {
        let below = self.builder.build().flatten().filter(|entry| entry.depth() > 0).filter(wanted);
        below.filter_map(move |entry| Some(entry.path().strip_prefix(&self.root).ok()?.into()))
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// False for folders that hold copies or samples, and never the real thing.
pub fn is_live(folder: &str) -> bool {
    const STALE: [&str; 12] = [
        "archive",
        "archives",
        "archived",
        "backup",
        "backups",
        "old",
        "template",
        "templates",
        "fixtures",
        "testdata",
        "example",
        "examples",
    ];
    let first_word = folder.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
    !first_word.is_some_and(|word| STALE.iter().any(|stale| word.eq_ignore_ascii_case(stale)))
}

/// The last part of a path, or nothing if that is not text.
pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The name of a Markdown file without its extension.
pub fn markdown_stem(path: &Path) -> Option<&str> {
    let (stem, extension) = file_name(path).rsplit_once('.')?;
    ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}
